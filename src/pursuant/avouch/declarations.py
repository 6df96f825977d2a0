"""What an ontology declares, read from its raw data. A malformed part counts as undeclared."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from pursuant.avouch.types import Ref, Type, parse_type, texts


def mapping(raw: Any) -> dict[str, Any]:
    return raw if isinstance(raw, dict) else {}


def mappings(raw: Any) -> list[dict[str, Any]]:
    return [mapping(each) for each in raw] if isinstance(raw, list) else []


def rows_of(action: Any) -> dict[int | str, dict[str, Any]]:
    """An action's decision rows by their index, and then its "otherwise"."""
    table = mapping(mapping(action).get("decision"))
    rows: dict[int | str, dict[str, Any]] = dict(enumerate(mappings(table.get("rows"))))
    if table.get("otherwise") is not None:
        rows["otherwise"] = mapping(table["otherwise"])
    return rows


def condition_of(action: dict[str, Any], id: str) -> dict[str, Any]:
    """The first with this id, which is the one that `decide` evaluates."""
    return next((raw for raw in mappings(action.get("conditions")) if raw.get("id") == id), {})


@dataclass(frozen=True, slots=True)
class Link:
    """A `pure` link has rows of its own; any other follows the field `via` of its `source`."""

    id: str
    source: str
    target: str
    via: str
    table: str | None
    pure: bool


@dataclass(frozen=True, slots=True)
class Parameter:
    """`projected` and `domain` (`unresolved: domain`) are true only where they take effect."""

    name: str
    type: Type | None
    optional: bool
    values: tuple[str, ...]
    projected: bool
    domain: bool


def parameters_of(action: Any) -> dict[str, Parameter]:
    declared = mapping(mapping(action).get("parameters"))
    return {name: _parameter(name, mapping(raw)) for name, raw in declared.items()}


def _parameter(name: str, raw: dict[str, Any]) -> Parameter:
    type = parse_type(raw.get("type"))
    is_ref = isinstance(type, Ref)
    plain = "optional" not in raw and "projectedFrom" not in raw
    return Parameter(
        name,
        type,
        optional=raw.get("optional") is True,
        values=tuple(texts(raw.get("values"))) if type == "enum" else (),
        projected=is_ref and bool(texts(raw.get("projectedFrom"))),
        domain=is_ref and plain and raw.get("unresolved") == "domain",
    )


class Declarations:
    """`objects` gives the properties of each object type, with their types where declared."""

    def __init__(self, data: Any) -> None:
        self.data = mapping(data)
        objects = {k: mapping(v) for k, v in mapping(self.data.get("objectTypes")).items()}
        self.objects: dict[str, dict[str, Type | None]] = {
            name: {
                prop: parse_type(mapping(raw).get("type"))
                for prop, raw in mapping(each.get("properties")).items()
            }
            for name, each in objects.items()
        }
        self.derived = {
            id: mapping(raw) for id, raw in mapping(self.data.get("derivedProperties")).items()
        }
        self.actions = {
            id: mapping(raw) for id, raw in mapping(self.data.get("actionTypes")).items()
        }
        stores = texts([each.get("datasource") for each in objects.values()])
        self.links: dict[str, Link] = {}
        for raw in mappings(self.data.get("linkTypes")):
            if len(names := texts([raw.get(key) for key in ("id", "from", "to", "via")])) == 4:
                id, source, target, via = names
                table = raw["table"] if isinstance(raw.get("table"), str) else None
                pure = table is not None and table not in stores
                self.links.setdefault(id, Link(id, source, target, via, table, pure))

    def type_of(self, object: str, prop: str) -> Type | None:
        return self.objects.get(object, {}).get(prop)
