"""Which values of a record a payment may change.

In the record of one charge or one customer, any may, but for a few that say what it is. That would
be too much for a record that many calls read: one lost payment would hold them all. The project
can list more that stay, under `fixed`.
"""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum, auto
from functools import lru_cache
from typing import Any

from pursuant.base.data import Unreadable, words
from pursuant.base.money import Money
from pursuant.expr.functions import DECIMAL_TEXT

_NOT_KNOWN = Unreadable("a value that an operation in flight may have changed")

# The last word of a source's name.
_OF_REFERENCE = re.compile(
    r"(?:^| )(?:setting|config|configuration|policy|rule|flag|feature|limit|threshold|tier"
    r"|price|rate|fx|currenc(?:y|ies)|countr(?:y|ies)|region|categor(?:y|ies)|reason|product|sku"
    r"|variant|catalog|catalogue|calendar|holiday|blocklist|allowlist|dispute)s?$"
)
_OF_A_BUSINESS = re.compile(r"(?:^| )(?:merchant|shop|store|tenant|agent|staff|plan)s?$")
# The name of a field.
_IDENTIFIES = re.compile(
    r"(?:.* )?id|(?:created|purchased|ordered|placed|delivered|submitted)(?: at| on)?|currency"
    r"|customer|tenant|owner|merchant|email|country|tier|type|kind|category|sku|disputed"
    r"|payment intent|payment method"
)
_A_PRICE = re.compile(r"(?:amount|total|subtotal|(?:unit )?prices?)(?: cents| minor)?")
_A_BOUND = re.compile(
    r"^(?:max|min)(?:imum)?\b(?!.*able)"
    r"|^(?!.*(?:remaining|available|used)).*\b(?:limit|threshold|cap|window|rate|price|fee)$"
)
_RUNS_UP_OR_DOWN = re.compile(
    r"\b(?:remaining|left|available|balance|stock|budget|refundable|used|spent|today|this|refunded"
    r"|paid|redeemed|claimed|credited|processed|returned|exhausted)\b"
)


class Use(Enum):
    OWN = auto()  # of one charge, order or customer
    SHARED = auto()  # by all the calls of a caller, a scope or the project
    REFERENCE = auto()  # settings, prices and the like


def use_of(source: str, *, is_common: bool) -> Use:
    """`is_common` if the key does not depend on the call."""
    if _OF_REFERENCE.search(_spaced(source)):
        return Use.REFERENCE
    return Use.SHARED if is_common or _OF_A_BUSINESS.search(_spaced(source)) else Use.OWN


@dataclass(frozen=True)
class Record:
    """One that a call has read."""

    source: str
    key: str
    value: Any
    use: Use
    read: Collection[str] | None  # the fields that the rules name; None if they may read any
    fixed: Collection[str]  # the project's list

    @property
    def may_change(self) -> bool:
        if self.use is Use.OWN:
            return not self._is_listed(())
        value = self.value
        if self.read is not None and _has_fields(value):
            value = {name: value[name] for name in value if name in self.read} or value
        return bool(self._blur((), value, prices_too=False, absent=()) != value)

    def blurred(self, *, prices_too: bool) -> Any:
        """Its value, with all that may change made unknown."""
        return self._blur((), self.value, prices_too=prices_too, absent=self.read or ())

    def _blur(
        self, path: tuple[str, ...], value: Any, *, prices_too: bool, absent: Collection[str]
    ) -> Any:
        """`absent` are fields that a payment may add."""
        if self._is_listed(path) or self._stays(path, value, prices_too):
            return value
        is_a_table = self.use is Use.OWN and path and not self._has_listed_parts(path)
        if not _has_fields(value) or is_a_table:
            return _NOT_KNOWN
        return {
            name: self._blur((*path, name), each, prices_too=prices_too, absent=absent)
            for name, each in (dict.fromkeys(absent) | value).items()
        }

    def _stays(self, path: tuple[str, ...], value: Any, prices_too: bool) -> bool:
        if self.use is Use.OWN:
            name = _spaced(path[0]) if len(path) == 1 and value is not None else ""
            return bool(
                _IDENTIFIES.fullmatch(name) or (not prices_too and _A_PRICE.fullmatch(name))
            )
        if _has_fields(value):
            return False
        name = _spaced(path[-1] if path else self.key or self.source)
        is_figure = _is_figure(value)
        if _A_BOUND.search(name) or (self.use is Use.REFERENCE and type(value) is list):
            return True
        if _RUNS_UP_OR_DOWN.search(name):
            return self.use is Use.REFERENCE and not is_figure
        has_rows = isinstance(value, list) and all(isinstance(each, dict) for each in value)
        is_unwritten = value is None and not path  # a counter may start with the first payment
        return self.use is Use.REFERENCE or not (is_figure or has_rows or is_unwritten)

    def _is_listed(self, path: tuple[str, ...]) -> bool:
        return any(name in self.fixed for name in self._names(path))

    def _has_listed_parts(self, path: tuple[str, ...]) -> bool:
        starts = tuple(f"{name}." for name in self._names(path))
        return any(entry.startswith(starts) for entry in self.fixed)

    def _names(self, path: tuple[str, ...]) -> list[str]:
        return [".".join((start, *path)) for start in (self.source, f"{self.source}.{self.key}")]


@lru_cache(1024)
def _spaced(name: str) -> str:
    return words(name).lower()


def _is_figure(value: Any) -> bool:
    if isinstance(value, dict):
        return value.keys() == {"amount", "currency"}
    is_text = isinstance(value, str) and DECIMAL_TEXT.fullmatch(value) is not None
    return is_text or type(value) in (int, float, Decimal, Money)


def _has_fields(value: Any) -> bool:
    return isinstance(value, dict) and not _is_figure(value)
