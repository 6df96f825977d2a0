"""Whether a quote states a name or a literal, by Avouch's rules."""

from __future__ import annotations

import re
from decimal import Decimal
from typing import Any

_WORD = re.compile("[A-Za-z0-9_]+")
_JOINER = r"\.(?=[A-Za-z0-9])|[+\-−](?=[0-9])|(?<=[0-9]),(?=[0-9]{3}(?![0-9]))"
_SPAN = re.compile(rf"(?:[.+\-−](?=[0-9]))?[A-Za-z0-9_]+(?:(?:{_JOINER})[A-Za-z0-9_]+)*")
_PLAIN = r"(?:0|[1-9][0-9]*)(?:\.[0-9]+)?"
_NUMBER = re.compile(rf"[+-]?{_PLAIN}(?:[eE][+-]?[0-9]+)?")
_RANGE = re.compile(rf"([+-]?{_PLAIN})-({_PLAIN})")


def identifiers(text: str) -> set[str]:
    return set(_WORD.findall(text))


def names(quote: str, name: str) -> bool:
    """With no ASCII letter, digit or underscore directly before or after it."""
    at = quote.find(name) if name else -1
    while at >= 0:
        end = at + len(name)
        if not _WORD.search(quote[max(at - 1, 0) : at] + quote[end : end + 1]):
            return True
        at = quote.find(name, at + 1)
    return False


def states(quote: str, literal: Any) -> bool:
    if isinstance(literal, str):
        return names(quote, literal)
    return float(literal) in _numbers(quote)


def _numbers(quote: str) -> set[float]:
    found = set()
    for span in _SPAN.findall(quote):
        text = span.replace("−", "-")
        if _NUMBER.fullmatch(text):
            found.add(float(text))
        elif pair := _RANGE.fullmatch(text):
            found.update(map(float, pair.groups()))
    return found


def literal_key(literal: Any) -> str:
    """As JavaScript writes it, since waivers are shared with upstream's checker."""
    if isinstance(literal, str):
        return literal
    shortest = Decimal(repr(float(literal) + 0.0)).normalize()
    return format(shortest, "f" if -7 < shortest.adjusted() < 21 else "e")
