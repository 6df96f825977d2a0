"""Which values of a record a payment may change.

In the record of one charge or one customer, any value may change, except a few that identify it.
A record that many calls read goes by names instead, or one lost payment would hold them all. The
project can list more values that stay, under `fixed`.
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
from pursuant.policy.action import Action

_NOT_KNOWN = Unreadable("a value that an operation in flight may have changed")

# How a source's name ends.
_OF_REFERENCE = re.compile(
    r"(?:^| )(?:setting|config|configuration|policy|(?:return|refund) policies|rule|flag|feature"
    r"|limit|cap|threshold|tier|price|rate|fx|currenc(?:y|ies)|countr(?:y|ies)|region|reason|sku"
    r"|categor(?:y|ies)|product|variant|catalog|catalogue|calendar|holiday|blocklist|allowlist)s?$"
)
_OF_A_BUSINESS = re.compile(
    r"(?:^| )(?:merchant|seller|shop|store|tenant|agent|staff|plan|flight|event|hotel)s?$"
)
# The name of a field.
_IDENTIFIES = re.compile(
    r"(?!.*(?:last|refund|payout|credit|transfer))(?:.* )?id|currency|customer|tenant|owner|email"
    r"|(?:created|purchased|ordered|placed|delivered|submitted)(?: at| on)?|merchant|country|tier"
    r"|role|type|kind|category|sku|disputed|payment intent|payment method"
)
_A_PRICE = re.compile(r"(?:amount|total|subtotal|(?:unit )?prices?)(?: cents| minor)?")
_A_BOUND = re.compile(
    r"^(?:max|min)(?:imum)?\b(?!.*able)|^(?!.*(?:remaining|available|used))"
    r".*(?:\b(?:limit|threshold|cap|window|rate|price|fee)|(?<!\d )\bdays)$"
)
_A_BALANCE = re.compile(
    r"\b(?:remaining|left|available|outstanding|balance|stock|budget|refundable|today|this)\b"
)
_OF_PAYMENTS = re.compile(
    r"\b(?:used|spent|refunded|paid|redeemed|claimed|credited|processed|returned|exhausted|last)\b"
)
_A_STATUS = re.compile(r"\b(?:status|state)$")


class Use(Enum):
    OWN = auto()  # of one charge, order or customer
    COMMON = auto()  # its key does not depend on the call
    BUSINESS = auto()  # of a merchant, an agent or a flight, which has many customers
    REFERENCE = auto()  # settings, prices and the like


def use_of(source: str, *, is_common: bool) -> Use:
    if _OF_REFERENCE.search(_spaced(source)):
        return Use.REFERENCE
    if _OF_A_BUSINESS.search(_spaced(source)):
        return Use.BUSINESS
    return Use.COMMON if is_common else Use.OWN


@dataclass(frozen=True)
class Record:
    """One that a call has read."""

    source: str
    key: str
    value: Any
    use: Use
    action: Action
    fixed: Collection[str]  # the project's list

    @property
    def may_change(self) -> bool:
        if self.use is Use.OWN:  # a payment may add a field
            return not self._is_listed(())
        return self.has_changing_parts

    @property
    def has_changing_parts(self) -> bool:
        """Among those that it has now and that the rules read, apart from limits."""
        value, read = self.value, self.action.fields_read
        if read is not None and _has_fields(value):
            value = {name: value[name] for name in value if name in read} or value
            value = {name: value[name] for name in value if not _A_BOUND.search(_spaced(name))}
        return bool(self._blur((), value, prices_too=True, absent=()) != value)

    def blurred(self, *, prices_too: bool) -> Any:
        """Its value, with all that may change made unknown."""
        absent = self.action.fields_read or ()
        return self._blur((), self.value, prices_too=prices_too, absent=absent)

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
        if self.use is not Use.OWN:
            return not _has_fields(value) and self._stays_if_shared(path, value)
        is_set = value is False or value not in (None, "", 0)
        name = _spaced(path[0]) if len(path) == 1 and is_set else ""
        return bool(_IDENTIFIES.fullmatch(name) or (not prices_too and _A_PRICE.fullmatch(name)))

    def _stays_if_shared(self, path: tuple[str, ...], value: Any) -> bool:
        written = path[-1] if path else self.key or self.source
        name, is_figure = _spaced(written), _is_figure(value)
        if _A_BOUND.search(name):
            return True
        if is_figure and (_A_BALANCE.search(name) or _OF_PAYMENTS.search(name)):
            return False
        if self.use is Use.REFERENCE:  # `paid_plans` is a setting, and `goodwill_paid` is not
            return not _OF_PAYMENTS.search(name.rpartition(" ")[2])
        if _OF_PAYMENTS.search(name) or (self.use is Use.COMMON and _A_STATUS.search(name)):
            return False
        if isinstance(value, list):  # rows may be added, unless it is a list to look things up in
            return any(not isinstance(x, dict) for x in value) or written in self.action.searched
        return not is_figure and (value is not None or bool(path))  # a counter may start absent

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
