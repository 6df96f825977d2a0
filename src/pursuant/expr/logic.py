"""Three-valued logic and equality."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from pursuant.base.data import describe, field_name
from pursuant.expr.values import (
    KINDS,
    LONG_TEXT,
    Budget,
    Missing,
    Source,
    Unknown,
    adopt,
    error,
    fetch,
    key_text,
    members,
    spend,
    unknown_among,
    weigh,
    whole,
)

Truth = bool | Unknown


def truth(value: Any) -> Truth:
    """SQL's 0 and 1 count, and a list is true if it has items. Other values are errors.

    The text "false" must not pass for true, nor an amount for a flag.
    """
    if value is True or value is False:
        return value
    if isinstance(value, Unknown):
        return Unknown(*value.causes)
    if type(value) in (list, frozenset) or (KINDS.get(type(value)) == "number" and value in (0, 1)):
        return bool(value)
    return error(f"expected true or false, and got {describe(value)}")


def negate(value: Any) -> Truth:
    value = truth(value)
    return value if isinstance(value, Unknown) else not value


def absent(value: Any) -> Truth:
    if isinstance(value, Unknown):
        return True if isinstance(value, Missing) else value
    return False


def combine(values: Iterable[Any], decisive: bool) -> Truth:
    """`or` when `decisive` is True, and `and` when it is False."""
    truths = []
    for value in values:
        if (each := truth(value)) is decisive:
            return decisive
        truths.append(each)
    unknown = unknown_among(truths)
    return not decisive if unknown is None else unknown


def mismatch(left: Any, right: Any) -> Unknown:
    return error(f"cannot compare {describe(left)} with {describe(right)}")


def comparable(left: Any, right: Any) -> tuple[Any, Any] | None:
    """The two as Python can compare them; None if they are of different kinds or currencies."""
    kinds = KINDS.get(type(left)), KINDS.get(type(right))
    if kinds == ("money", "money"):
        return (left.amount, right.amount) if left.currency == right.currency else None
    # Zero is the same in every currency.
    if kinds == ("money", "number") and right == 0:
        return left.amount, 0
    if kinds == ("number", "money") and left == 0:
        return 0, right.amount
    return (left, right) if kinds[0] == kinds[1] else None


def equal(left: Any, right: Any, budget: Budget) -> Truth:
    """Values of different kinds are an error, not unequal: "500" may well have meant 500."""
    left, right = whole(left), whole(right)
    if (unknown := unknown_among((left, right))) is not None:
        return unknown
    if (pair := comparable(left, right)) is None:
        return mismatch(left, right)
    if type(left) is list:
        if len(left) != len(right):
            return False
        pairs = zip(left, right, strict=True)
    elif type(left) is dict:
        if len(left) != len(right):
            return False
        if left.keys() != right.keys():
            spend(budget, len(left))
            left, right = ({field_name(k): v for k, v in each.items()} for each in (left, right))
            if left.keys() != right.keys():
                return False
        pairs = zip(left.values(), (right[key] for key in left), strict=True)
    elif type(left) is frozenset:
        return combine((subset(left, right, budget), subset(right, left, budget)), False)
    else:
        weigh(budget, pair)
        return bool(pair[0] == pair[1])
    spend(budget, len(left))
    return combine(
        (
            equal(adopt(a, ("an item",)), adopt(b, ("an item",)), budget)
            for a, b in pairs
            if a is not None or b is not None
        ),
        False,
    )


def contains(item: Any, within: Any, budget: Budget) -> Truth:
    """`item in within`: an item of a list or set, a part of a text, or a field that is present."""
    if type(item) is str and type(within) is list:
        if len(item) >= LONG_TEXT:
            weigh(budget, within)
        if len(within) < 100 and item in within:
            return True
    weigh(budget, (item,))
    if (unknown := unknown_among((item, within))) is not None:
        return unknown
    if type(within) is str and type(item) is str:
        spend(budget, len(within) // 100)
        return item in within
    if isinstance(within, dict | Source) and (key := key_text(item)) is not None:
        return negate(absent(adopt(fetch(within, item), (key,))))
    if type(within) not in (list, frozenset):
        return error(f"cannot look for {describe(item)} in {describe(within)}")
    if type(item) is str:
        spend(budget, len(within) // 100 + 1)
        if item in within:
            return True
        if {str}.issuperset(map(type, within)):
            return False
    items = members(within, budget)
    if isinstance(items, Unknown):
        return items
    return combine((equal(item, each, budget) for each in items), True)


def subset(left: frozenset[Any], right: frozenset[Any], budget: Budget) -> Truth:
    return combine([contains(item, right, budget) for item in left], False)
