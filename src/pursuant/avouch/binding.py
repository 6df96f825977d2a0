"""A call's arguments: their shape, and the objects that they name."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from pursuant.avouch.declarations import Parameter
from pursuant.avouch.results import Outcome
from pursuant.avouch.snapshot import View
from pursuant.avouch.types import Record, Ref, SetOf, Type, code_units, has_record, misfits

Parameters = Mapping[str, Parameter]


def check_shape(parameters: Parameters, given: Mapping[str, Any]) -> Outcome | None:
    """Reads no snapshot. An unknown name comes first, then a missing one, then a wrong type."""
    if unknown := [str(name) for name in given if name not in parameters]:
        return Outcome("INVALID_BINDING", "unknown_param", min(unknown, key=code_units))
    for name, each in parameters.items():
        if name not in given if each.projected else given.get(name) is None and not each.optional:
            return Outcome("INVALID_BINDING", "missing", name)
    for name, each in parameters.items():
        if (value := given.get(name)) is not None and each.type is not None:
            if (place := next(misfits(value, each.type), None)) is not None:
                return Outcome("INVALID_BINDING", "type", name, _path(each, place))
            if each.values and value not in each.values:
                return Outcome("INVALID_BINDING", "type", name)
    return None


def bind(parameters: Parameters, arguments: dict[str, Any], view: View) -> dict[str, Any] | Outcome:
    """The arguments as conditions read them, or the first that names no visible object."""
    bound = dict(arguments)
    for name, each in parameters.items():
        if arguments[name] is None and not each.optional:  # projected, and nothing has the key
            return Outcome("INVALID_BINDING", "not_found", name)
        for object, id, place in _refs(arguments[name], each.type, ""):
            if view.row(object, id) is not None:
                continue
            if each.domain:
                bound[name] = None
            elif view.is_hidden(object, id):
                return Outcome("SCOPE_DENIED", None, name, _path(each, place))
            else:
                return Outcome("INVALID_BINDING", "not_found", name, _path(each, place))
    return bound


def _refs(value: Any, type: Type | None, place: str) -> Iterator[tuple[str, str, str]]:
    if value is None:
        return
    if isinstance(type, Ref):
        yield type.to, value, place
    elif isinstance(type, SetOf):
        for index, each in enumerate(value):
            yield from _refs(each, type.element, f"{place}[{index}]")
    elif isinstance(type, Record):
        for name, field in type.fields.items():
            yield from _refs(value[name], field, f"{place}.{name}")


def _path(parameter: Parameter, place: str) -> str | None:
    inside = place and parameter.type is not None and has_record(parameter.type)
    return parameter.name + place if inside else None
