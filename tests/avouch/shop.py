"""A small ontology to decide on, and ways to write its expressions briefly."""

from pursuant.avouch import Ontology

NOW = 1_800_000_000_000  # 2027-01-15T08:00:00Z
CLERK = {"id": "p1", "keys": ["sell"], "kind": "human"}


def ref(path):
    return {"ref": path}


def lit(value):
    return {"lit": value}


def op(name, *operands):
    """Text is a ref."""
    return {name: [ref(each) if isinstance(each, str) else each for each in operands]}


def nav(start, link, direction="forward"):
    return {"nav": {"from": ref(start), "link": link, "dir": direction}}


def lookup(kind, path):
    return {"lookup": {"type": kind, "id": ref(path)}}


def over(quantifier, domain, where=None, name="x"):
    return {quantifier: {"as": name, "in": domain, **({"where": where} if where else {})}}


def derived(name, of):
    return {"derived": {"id": name, "of": ref(of)}}


def _object(store, **types):
    properties = {name: {"class": "canonical", "type": each} for name, each in types.items()}
    return {"datasource": store, "properties": properties}


def shop(condition=None, parameters=None, scoped=False, derive=None, **action):
    """ACT gives YES if `condition` is T, NO if it is F, and MAYBE if it is U."""
    conditions, rows = [], []
    if condition:
        conditions = [{"id": "c", "expr": condition}, {"id": "not_c", "expr": op("not", condition)}]
        rows = [
            {"when": {"passes": "c"}, "result": "YES"},
            {"when": {"passes": "not_c"}, "result": "NO"},
        ]
    data = {
        "objectTypes": {
            "Store": _object("stores", zone="timezone"),
            "Person": _object("people"),
            "Tag": _object("tags", label="enum"),
            "Order": _object(
                "orders",
                state="enum",
                placed="timestamp",
                paid="boolean",
                weight="number",
                note="string",
                buyer_id=ref("Person"),
            ),
            "Line": _object("lines", count="integer"),
        },
        "linkTypes": [
            {
                "id": "line_order",
                "from": "Line",
                "to": "Order",
                "via": "order_id",
                "table": "lines",
            },
            {"id": "order_buyer", "from": "Order", "to": "Person", "via": "buyer_id"},
            {"id": "order_store", "from": "Order", "to": "Store", "via": "store_id"},
            {"id": "tagged", "from": "Order", "to": "Tag", "via": "tag_id", "table": "order_tags"},
        ],
        "derivedProperties": derive or {},
        "dispositions": {
            "YES": {"class": "applied"},
            "NO": {"class": "rejected"},
            "MAYBE": {"class": "pending"},
        },
        "actionTypes": {
            "ACT": {
                "permission": {"none": "anyone"},
                "parameters": {"o": {"type": ref("Order")}} if parameters is None else parameters,
                "conditions": conditions,
                "decision": {"hitPolicy": "first", "rows": rows, "otherwise": {"result": "MAYBE"}},
                **action,
            }
        },
    }
    if scoped:
        data["scope"] = {
            "by": "store_id",
            "global": [{"type": "Person"}],
            "root": {"type": "Store"},
        }
    return data


def order(id="o1", **fields):
    usual = {"state": "OPEN", "placed": NOW, "paid": True, "weight": 2.5, "note": ""}
    return {"id": id, "store_id": "s1", "buyer_id": "p1", **usual, **fields}


def decide(data, given=None, objects=None, links=None, actor=CLERK, now=NOW):
    snapshot = {"objects": {"Order": [order()]} if objects is None else objects, "links": links}
    scope = "s1" if "scope" in data else None
    given = {"o": "o1"} if given is None else given
    return Ontology(data).decide("ACT", snapshot, scope, given, actor, now)


def truth(data, *arguments, **more):
    return {"YES": "T", "NO": "F", "MAYBE": "U"}[decide(data, *arguments, **more).result]


def optional(**types):
    return {name: {"type": each, "optional": True} for name, each in types.items()}
