"""Avouch's types, and the values that fit them.

The format is defined over JSON as JavaScript reads it. So every number is a double (1.0 is an
integer, and 2**53 is not a safe one), true is not a number, and a time zone's case does not matter.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import tzinfo
from decimal import Decimal
from functools import cache
from typing import Any

from pursuant.base.clock import zone_named

ORDERED = ("timestamp", "date", "duration", "integer", "number")
SCALARS = (*ORDERED, "enum", "id", "timezone", "boolean", "string")
RESERVED_NAMES = ("now", "actor", "self")

SAFE_INTEGER = 2**53 - 1
TIMESTAMP_MIN = -62135510400000
TIMESTAMP_MAX = 253402214399999

_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_OFFSET = re.compile(r"([+-](?:[01][0-9]|2[0-3]))(?::?([0-5][0-9]))?")


@dataclass(frozen=True, slots=True)
class Ref:
    to: str

    def __str__(self) -> str:
        return f"{{ref: {self.to}}}"


@dataclass(frozen=True, slots=True)
class SetOf:
    element: Type

    def __str__(self) -> str:
        return f"{{set: {self.element}}}"


@dataclass(frozen=True, slots=True)
class Record:
    fields: Mapping[str, Type]
    optional: frozenset[str]

    def __str__(self) -> str:
        return f"a record of {', '.join(self.fields)}"


Type = str | Ref | SetOf | Record  # text is one of SCALARS


def parse_type(raw: Any) -> Type | None:
    """A type as an ontology writes it; None if it is absent or malformed."""
    if not isinstance(raw, dict):
        return raw if isinstance(raw, str) and raw in SCALARS else None
    if isinstance(raw.get("record"), dict):
        fields = {name: parse_type(each) for name, each in raw["record"].items()}
        known = {name: each for name, each in fields.items() if each is not None}
        optional = frozenset(texts(raw.get("optional")))
        return Record(known, optional) if len(known) == len(fields) else None
    if isinstance(raw.get("ref"), str):
        return Ref(raw["ref"])
    element = parse_type(raw.get("set"))
    return None if element is None or isinstance(element, SetOf) else SetOf(element)


def texts(raw: Any) -> list[str]:
    """The texts in what should be a list of them."""
    return [each for each in raw if isinstance(each, str)] if isinstance(raw, list) else []


def has_record(type: Type) -> bool:
    return isinstance(type.element if isinstance(type, SetOf) else type, Record)


def comparable(left: Type, right: Type) -> bool:
    """One type, or an id and any ref."""
    pair = (left, right)
    return left == right or ("id" in pair and any(isinstance(each, Ref) for each in pair))


def fits(value: Any, type: Type) -> bool:
    """The specification's `fitsType`. Null fits nothing."""
    if isinstance(type, SetOf | Record):
        return next(misfits(value, type), None) is None
    if isinstance(value, str):
        if type == "id" or isinstance(type, Ref):
            return bool(value)
        if type == "date":
            return _DATE.fullmatch(value) is not None
        return zone(value) is not None if type == "timezone" else type in ("enum", "string")
    if isinstance(value, bool):
        return type == "boolean"
    if (number := double(value)) is None:
        return False
    if type == "timestamp":
        return number.is_integer() and TIMESTAMP_MIN <= number <= TIMESTAMP_MAX
    if type in ("duration", "integer"):
        return number.is_integer() and abs(number) <= SAFE_INTEGER
    return type == "number"


def misfits(value: Any, type: Type, path: str = "") -> Iterator[str]:
    """The places in `value` that do not fit, such as `[1].ids[0]`, in declared order."""
    if isinstance(type, SetOf) and isinstance(value, list | tuple):
        for index, each in enumerate(value):
            yield from misfits(each, type.element, f"{path}[{index}]")
    elif isinstance(type, Record) and isinstance(value, Mapping):
        for name, field in type.fields.items():
            if value.get(name) is not None or name not in type.optional:
                yield from misfits(value.get(name), field, f"{path}.{name}")
    elif isinstance(type, SetOf | Record) or not fits(value, type):
        yield path


def double(value: Any) -> float | None:
    """A finite number as JavaScript holds it; None for anything else."""
    if isinstance(value, bool) or not isinstance(value, int | float | Decimal):
        return None
    try:
        number = float(value)
    except (OverflowError, ValueError):
        return None
    return number if math.isfinite(number) else None


def normal(value: Any, type: Type) -> Any:
    """A value that fits, in the one form that expressions compute with."""
    if value is None:
        return None
    if isinstance(type, SetOf):
        return [normal(each, type.element) for each in value]
    if isinstance(type, Record):
        return {name: normal(value.get(name), field) for name, field in type.fields.items()}
    if isinstance(value, str):
        return str.__str__(value)  # a subclass, such as an enum's member, as plain text
    if type == "boolean":
        return value
    # The shortest decimal of each double: these compare exactly as the doubles do.
    return Decimal(repr(float(value))) if type == "number" else int(float(value))


def zone(name: str) -> tzinfo | None:
    """An IANA zone in any case, or an offset."""
    if offset := _OFFSET.fullmatch(name):
        return zone_named(f"{offset[1]}:{offset[2] or '00'}")
    spelling = _zone_names().get(name.lower()) if name.isascii() else None
    return None if spelling is None else zone_named(spelling)


@cache
def _zone_names() -> dict[str, str]:
    from importlib.resources import files

    names = files("tzdata").joinpath("zones").read_text(encoding="ascii").split()
    return {name.lower(): name for name in names if name != "Factory"}


def code_units(text: str) -> bytes:
    """A sort key for JavaScript's order of strings."""
    return text.encode("utf-16-be", "surrogatepass")
