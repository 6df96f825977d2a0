"""From stored rows to a typed snapshot: the specification's `projectSnapshot`."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, NoReturn

from pursuant.avouch.declarations import Declarations, mapping
from pursuant.avouch.results import CannotDecide
from pursuant.avouch.snapshot import Row
from pursuant.avouch.types import Type, fits

Decode = Callable[[Any, Type], Any]  # a stored value as a value of the type; None if it is not one


class Defect(NamedTuple):
    """A stored value that does not fit its property's type. `row` is the row's id."""

    object: str
    prop: str
    row: str
    value: Any


def project_snapshot(
    ontology: Any,
    stores: Mapping[str, Iterable[Row]],
    decode: Decode,
    link_columns: Mapping[str, Mapping[str, str]] | None = None,
) -> tuple[dict[str, Any], list[Defect]]:
    """`stores` holds rows by table name; `link_columns` gives each pure link's `from` and `to`.

    Do not decide on a snapshot that has defects. Raises `CannotDecide` for a missing store.
    """
    declared = Declarations(ontology)
    links = {}
    for link in declared.links.values():
        if link.pure:
            if (columns := (link_columns or {}).get(link.id)) is None:
                raise CannotDecide(f"pure link {link.id} is not projected")
            links[link.id] = [_link_row(row, columns) for row in _store(stores, link.table)]
    defects: list[Defect] = []
    objects = {
        name: [
            project_row(declared, name, row, decode, defects)
            for row in _store(stores, mapping(raw).get("datasource"))
        ]
        for name, raw in mapping(declared.data.get("objectTypes")).items()
    }
    return {"objects": objects, **({"links": links} if links else {})}, defects


def project_row(
    declared: Declarations, object: str, stored: Row, decode: Decode, defects: list[Defect]
) -> dict[str, Any]:
    """A value that does not decode stays as it is stored, and is added to `defects`."""
    row = dict(stored)
    properties = mapping(mapping(declared.data["objectTypes"].get(object)).get("properties"))
    typed = {name: type for name in properties if (type := declared.type_of(object, name))}
    origins = {
        name: mapping(properties[name]["from"]) for name in typed if "from" in properties[name]
    }

    def defect(name: str, value: Any) -> None:
        defects.append(Defect(object, name, str(stored.get("id")), value))

    for name, type in typed.items():
        if name not in origins and stored.get(name) is not None:
            if fits(value := decode(stored[name], type), type):
                row[name] = value
            else:
                defect(name, stored[name])
    for name, origin in origins.items():
        row.pop(name, None)
        if (column := str(origin.get("field"))) not in stored:
            continue
        if (members := _json_object(stored[column])) is None:
            defect(name, stored[column])
        elif (value := members.get(origin.get("key"))) is None or fits(value, typed[name]):
            row[name] = value
        else:
            defect(name, value)
    return row


def _json_object(raw: Any) -> dict[Any, Any] | None:
    if raw is None:
        return {}
    try:
        parsed = json.loads(raw, parse_constant=_not_json) if isinstance(raw, str) else raw
    except (ValueError, RecursionError):
        return None
    return parsed if isinstance(parsed, dict) else None


def _not_json(word: str) -> NoReturn:
    raise ValueError(word)


def _store(stores: Mapping[str, Iterable[Row]], name: Any) -> Iterable[Row]:
    if not isinstance(name, str) or stores.get(name) is None:
        raise CannotDecide(f"snapshot lacks store {name}", str(name))
    return stores[name]


def _link_row(stored: Row, columns: Mapping[str, str]) -> dict[str, Any]:
    ends = {end: stored[columns[end]] for end in ("from", "to") if columns.get(end) in stored}
    return {key: value for key, value in stored.items() if key not in ("from", "to")} | ends
