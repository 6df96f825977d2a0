"""Whether a call is one of a checkpoint's operations."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from enum import IntEnum
from typing import Any

from pursuant.base.data import canonical, is_sane
from pursuant.checkpoint.model import Operation
from pursuant.checkpoint.settings import Settings


@dataclass(frozen=True, slots=True)
class Attempt:
    """A call, with what the gate's own policy says of its action."""

    action: str
    arguments: Mapping[str, Any]
    key: str | None = None
    once: tuple[str, ...] = ()
    repeatable: bool = False
    consequential: bool = True


class Match(IntEnum):
    NONE = 0
    ALIKE = 1  # it differs in spelling only, or the checkpoint says too little to tell
    KEYED = 2  # it has the operation's key, but its arguments do not bear that out
    SAME = 3  # the same operation by its `once` arguments, or by its key and its target
    EXACT = 4  # section 6.6: the same tool, and every recorded argument is equal


def match(attempt: Attempt, operation: Operation, target: str | None, settings: Settings) -> Match:
    """`target` is the key of the resource that the operation acts on."""
    same_key = attempt.key is not None and attempt.key == operation.get("idempotency_key")
    if "call" not in operation:
        if not attempt.consequential:  # reading causes no effect, whatever key it is given
            return Match.SAME if same_key and operation.get("effect") == "none" else Match.NONE
        if same_key:
            return Match.SAME if target is None or mentions(attempt, target) else Match.KEYED
        return Match.ALIKE if mentions(attempt, target) else Match.NONE
    action = settings.action_for(operation["call"]["tool"])
    if short_name(action) != short_name(attempt.action):
        return Match.NONE
    recorded, given = operation["call"].get("arguments", {}), attempt.arguments
    identifying = attempt.once if identifies(attempt.once, recorded) else ()

    def agree(names: Any, spell: Any) -> bool:
        return all(spell(recorded[name]) == spell(given.get(name)) for name in names)

    if action == attempt.action:
        if agree(recorded, canonical):
            return Match.EXACT
        if identifying and agree(identifying, canonical):
            return Match.SAME
        if same_key:
            return Match.KEYED
    elif "." in action and "." in attempt.action:  # shop.refund is not billing.refund
        return Match.NONE
    return Match.ALIKE if agree(identifying or recorded, loosely) else Match.NONE


def identifies(once: tuple[str, ...], recorded: Mapping[str, Any]) -> bool:
    return bool(once) and all(name in recorded for name in once)


def short_name(tool: str) -> str:
    """Without the prefix that a client or a project may have given it."""
    return tool.replace("__", ".").rpartition(".")[2]


def loosely(value: Any) -> str:
    """One spelling for what a tool might take as equal: "20.0" and 20, or " CH_2" and "ch_2"."""
    if not isinstance(value, str):
        return canonical(value)
    text = value.strip().casefold()
    if len(text) < 60 and text.replace(".", "", 1).isdecimal() and is_sane(Decimal(text)):
        return canonical(Decimal(text))
    return canonical(text)


def mentions(attempt: Attempt, key: str | None) -> bool:
    return key is not None and loosely(key) in map(loosely, leaves(attempt.arguments))


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, Mapping | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from leaves(item)
    else:
        yield value
