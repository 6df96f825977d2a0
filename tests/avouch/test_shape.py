"""Our model of the file's shape against the public schema, and the errors that it gives."""

import json
import random
from decimal import Decimal

import jsonschema
import pytest

from pursuant.avouch.shape import validate
from pursuant.base.yamlfile import load_yaml

CITE = {"doc": "a", "quote": "b"}
KEYS = {"keys": ["a", "b"], "cite": CITE, "principals": {"kinds": ["human"], "cite": CITE}}
ONE = {"lit": 1}
RECORD = {"record": {"a": "id", "b": {"set": {"record": {"c": {"ref": "A"}}}}}, "optional": ["a"]}
ROW = {"result": "R", "cites": [{"cite": CITE}]}
ACTION = {"doc": "a", "doc_term": "a", "context": "C", "permission": "unknown"} | {
    "conditions": [],
    "edits": [],
    "emits": [],
    "link_effects": {},
}
FILE = {"formatVersion": 1, "contexts": {"C": "c"}, "permission_rows_not_commands": []} | {
    "objectTypes": {},
    "linkTypes": [],
    "actionTypes": {},
    "knownSourceGaps": [],
}


def action(**keys):
    return {"actionTypes": {"A": ACTION | keys}}


def thing(**keys):
    return {"objectTypes": {"A": {"context": "C", "datasource": "a", "doc": "a", **keys}}}


def derived(expr):
    entry = {"of": "A", "doc": "a", "doc_term": "a", "reads": ["a"], "cite": CITE, "type": "id"}
    return {"derivedProperties": {"d": entry | {"expr": expr}}}


def parameter(**keys):
    return action(parameters={"p": {"cite": CITE, **keys}})


def condition(**keys):
    return action(conditions=[{"id": "c", "cites": [{"cite": CITE}], **keys}])


def prop(kind, **keys):
    return thing(properties={"p": {"class": kind, "cite": CITE, **keys}})


def row(**keys):
    return action(decision={"hitPolicy": "first", "rows": [ROW | {"when": {"fails": "c"}} | keys]})


# Small files, since the reference validator is slow. Between them they use every key.
SEEDS = [
    {"infrastructureStores": ["a"], "outOfScopeObjectTypes": {"X": "x"}},
    {"permission_rows_not_commands": [{"name": "a", "reason": "b", "cite": CITE}]},
    {"scope": {"by": "a", "cite": CITE, "global": [{"type": "A", "cite": CITE}]}},
    {"scope": {"by": "a", "cite": CITE, "root": {"type": "A", "cite": CITE}}},
    {"dispositions": {"R": {"class": "pending", "cite": CITE}}},
    thing(
        properties={"p": {"class": "unknown"}}, non_link_fields={"a": {"reason": "r", "cite": CITE}}
    ),
    prop("derived", type={"set": {"ref": "A"}}, canonical_values={"values": ["a"], "cite": CITE}),
    prop("canonical", materializedFrom={"reads": ["A.a"], "cites": [{"cite": CITE}]}),
    prop("opaque", type={"set": "id"}, **{"from": {"field": "a", "key": "b"}}),
    {
        "stateMachines": {
            "A": {"doc": "a", "property": "s", "initial": "X", "terminal": ["Y"]}
            | {
                "transitions": [
                    {
                        "from": "X",
                        "to": "Y",
                        "by": ["A"],
                        "out_of_scope": "x",
                        "bind": {"A": {"cite": CITE}},
                    }
                ]
            }
        }
    },
    {
        "linkTypes": [
            {
                "id": "l",
                "from": "A",
                "to": "B",
                "cardinality": "N:M",
                "via": "v",
                "doc": "a",
                "table": "t",
            }
            | {
                "create_rule": {
                    "context": "C",
                    "with_creates": ["B"],
                    "cite": CITE,
                    "exceptions": {"commands": ["A"], "cite": CITE},
                }
            }
        ]
    },
    {
        "knownSourceGaps": [
            {
                "id": "G",
                "rule": "R2",
                "kind": "k",
                "keys": ["k"],
                "doc_line": "d",
                "conflict": "c",
                "proposed": "p",
            }
        ]
    },
    derived({"and": [{"not": [{"isNull": [{"ref": "a"}]}]}, {"in": [ONE, {"lit": ["a", 2.5]}]}]}),
    derived(
        {
            "all": {
                "as": "x",
                "in": {"nav": {"from": {"ref": "a"}, "link": "l", "dir": "forward"}},
                "where": ONE,
            }
        }
    ),
    derived({"exists": {"as": "x", "in": {"lookup": {"type": "A", "id": {"ref": "a"}}}}}),
    derived({"lte": [{"plus": [ONE, ONE]}, {"derived": {"id": "d", "of": {"ref": "a"}}}]}),
    action(
        permission=KEYS
        | {"conditional_keys": ["c"], "conditional_cite": CITE, "conditional_when": ONE}
    ),
    action(permission={"any_of": [KEYS, KEYS]}),
    action(permission={"none": "n", "cite": CITE, "principals": KEYS["principals"]}),
    action(creates=["A"], deletes=["A"], edit_cites={"a": {"cite": CITE}}, evidence="e"),
    action(
        idempotencyKey={"required": True, "cite": CITE}, crossContext={"via": "v", "cite": CITE}
    ),
    action(crossContext={"unspecified": "u", "cite": CITE}, link_effects={"l": {"none": "n"}}),
    action(
        link_effects={
            "l": {"effect": "e", "cite": CITE, "scenarios": ["S"]},
            "m": {"unspecified": "u", "cite": CITE},
        }
    ),
    action(
        decision={
            "hitPolicy": "first",
            "order": {"cite": CITE},
            "rows": [],
            "otherwise": ROW | {"next": {"unspecified": "u"}},
        }
    ),
    row(next={"actions": ["A"]}, effects={"edits": ["a", "b"], "links": []}),
    row(next={"external": "e", "cite": CITE}, when={"passes": "c"}),
    parameter(type=RECORD, optional=True),
    parameter(type="enum", values=["a", "b"]),
    parameter(type={"ref": "A"}, projectedFrom=["a"]),
    parameter(type={"ref": "A"}, unresolved="domain"),
    condition(expr=ONE, scenarios=["S"]),
    condition(
        unspecified="u",
        reads_unspecified="u",
        reads=[
            "a",
            {"prop": "a", "values": ["v"]},
            {"param": "p", "values": ["v"]},
            {"actor": "id"},
        ],
    ),
]
ODD = [None, True, False, 0, 1, 1.0, 2.5, "", "x", [], {}, [""], ["a", "a"], [1, True], [[]], [{}]]
ODD += ["N:1\n", "R2\n", "R٢", "a\n", "unknown", "enum", "canonical", "opaque", "domain", "now"]
ODD_NAMES = ["", "__proto__", "now", "self", "a\n", "1a", "é", "nowhere"]


def slots(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from slots(node[key])


def mutate(file, rng, donors):
    # Most of a seed is the same scaffolding, so look mostly at what is particular to it.
    inner = [(node, key) for node, key in slots(file) if node is not file and key not in CITE]
    node, key = rng.choice(inner if rng.random() < 0.85 and inner else list(slots(file)))
    name, value = rng.choice(donors)
    value = json.loads(json.dumps(value))
    move = rng.randrange(6)
    if move == 0:
        del node[key]
    elif move == 1:
        node[key] = json.loads(json.dumps(rng.choice(ODD)))
    elif move == 2:
        node[key] = json.loads(json.dumps(rng.choice([v for k, v in donors if k == key] or ODD)))
    elif isinstance(node, list):
        node.append(json.loads(json.dumps(node[key])) if move > 3 else value)
    elif move == 3:
        node[rng.choice([*ODD_NAMES, name])] = node.pop(key)
    else:  # a key that is at home beside this one
        homes = [other for seed in SEEDS for other, k in slots(seed) if k == key]
        name, value = rng.choice(list(rng.choice(homes or [{name: value}]).items()))
        node[name] = json.loads(json.dumps(value))


def with_ecma_patterns(node):
    """In a schema `$` is the very end; in Python it also matches before a last newline."""
    for holder, key in slots(node):
        if key == "pattern":
            holder[key] = holder[key].replace("$", r"\Z")
    return node


def test_accepts_and_rejects_what_the_public_schema_does(shared):
    schema = json.loads((shared / "conformance/avouch/ontology.schema.json").read_text())
    reference = jsonschema.Draft202012Validator(with_ecma_patterns(schema))
    donors = [(k, node[k]) for seed in SEEDS for node, k in slots(seed) if isinstance(k, str)]
    rng, verdicts = random.Random(1), []
    for number in range(4000):
        file = json.loads(json.dumps(FILE | SEEDS[number % len(SEEDS)]))
        for _ in range(rng.choice([1, 1, 1, 2])):
            mutate(file, rng, donors)
        verdicts.append(reference.is_valid(file))
        problems = validate(load_yaml(json.dumps(file), "o.yaml"), "o.yaml")
        assert (not problems) == verdicts[-1], file
        assert all(problem.place.line for problem in problems)
    assert 500 < sum(verdicts) < 3500


@pytest.mark.parametrize("seed", SEEDS)
def test_every_construct_is_accepted(seed):
    assert validate(FILE | seed, "o.yaml") == []


@pytest.mark.parametrize(
    ("version", "valid"), [(1, True), (Decimal("1.0"), True), (True, False), ("1", False)]
)
def test_the_version_is_the_number_one(version, valid):
    assert (validate(FILE | {"formatVersion": version}, "o.yaml") == []) == valid


@pytest.mark.parametrize(
    ("line", "message", "column", "help"),
    [
        (
            "linktypes: []",
            'the file has an unknown key "linktypes"',
            1,
            'did you mean "linkTypes"?',
        ),
        ("scope:", "scope must be a mapping, not nothing", 7, ""),
        ("scope: {by: a}", 'scope needs "cite"', 1, ""),
        ("infrastructureStores: [a, '']", "infrastructureStores.1 must not be empty", 27, ""),
        (
            "dispositions: {R: {class: aplied, cite: {doc: a, quote: b}}}",
            "dispositions.R.class must be rejected or recorded or pending or applied, "
            'not the text "aplied"',
            27,
            'did you mean "applied"?',
        ),
    ],
)
def test_an_error_names_its_cause_and_place(line, message, column, help):
    text = "".join(f"{key}: {json.dumps(value)}\n" for key, value in FILE.items()) + line
    [problem] = validate(load_yaml(text, "o.yaml"), "o.yaml")
    assert (problem.message, str(problem.place)) == (message, f"o.yaml:8:{column}")
    assert problem.help == help
