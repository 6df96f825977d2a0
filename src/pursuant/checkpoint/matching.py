"""Whether a call is one of a checkpoint's operations."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from enum import IntEnum
from typing import Any

from pursuant.base.data import canonical, is_sane
from pursuant.checkpoint.model import Operation
from pursuant.checkpoint.settings import Settings

_GATE_KEY = re.compile(r"(op_[0-9a-f_]{32,45})(?:-[0-9]+)?")
GATE_PREFIX = "pursuant:"  # of a local id that is the gate's, where the key is another's


@dataclass(frozen=True, slots=True)
class Attempt:
    """A call, with what the gate's own policy says of its action."""

    action: str
    arguments: Mapping[str, Any]
    key: str | None = None
    once: tuple[str, ...] = ()
    repeatable: bool = False
    consequential: bool = True
    id: str | None = None  # that the gate gives its operation
    as_meant: Callable[[Any], Mapping[str, Any]] = dict  # one spelling for a time, say


class Match(IntEnum):
    NONE = 0
    ALIKE = 1  # it differs in spelling only, or the checkpoint says too little to tell
    KEYED = 2  # it has the operation's key, but its arguments do not bear that out
    SAME = 3  # the same operation by its `once` arguments, its id, or its key and its target
    EXACT = 4  # section 6.6: the same tool, and every recorded argument is equal


def match(attempt: Attempt, operation: Operation, target: str | None, settings: Settings) -> Match:
    """`target` is the key of the resource that the operation acts on."""
    same_key = attempt.key is not None and attempt.key == operation.get("idempotency_key")
    if "call" not in operation:
        if not attempt.consequential:  # reading causes no effect, whatever key it is given
            return Match.SAME if same_key and operation.get("effect") == "none" else Match.NONE
        if has_id_of(attempt, operation):
            return Match.SAME
        if same_key:
            return Match.SAME if target is None or mentions(attempt, target) else Match.KEYED
        return Match.ALIKE if mentions(attempt, target) else Match.NONE
    tool = operation["call"]["tool"]
    # A gate writes its own name for an action, even one that another system uses for another.
    action = tool if tool == attempt.action and gate_id(operation) else settings.action_for(tool)
    if short_name(action) != short_name(attempt.action):
        return Match.NONE
    names = operation["call"].get("arguments", {})
    recorded, given = attempt.as_meant(names), attempt.as_meant(attempt.arguments)

    def agree(names: Iterable[str], spell: Callable[[Any], str]) -> bool:
        return all(spell(recorded.get(name)) == spell(given.get(name)) for name in names)

    if is_told_apart(attempt, operation):
        return Match.ALIKE if agree(names, loosely) else Match.NONE
    if action == attempt.action:
        if agree(names, canonical):
            return Match.EXACT
        if has_id_of(attempt, operation):
            return Match.SAME
        if identifies(attempt.once, names) and agree(attempt.once, canonical):
            return Match.SAME
        if same_key:
            return Match.KEYED
    elif "." in action and "." in attempt.action:  # shop.refund is not billing.refund
        return Match.NONE
    # Only `once` arguments tell two calls apart. One that was left out may well be equal.
    telling = [name for name in attempt.once if name in names] if attempt.once else names
    return Match.ALIKE if agree(telling, loosely) else Match.NONE


def gate_id(operation: Operation) -> str | None:
    """The id that a gate gave the operation, if its local id or idempotency key is made of it.

    It is a digest of the `once` arguments or the caller's key, even those that were left out.
    """
    names = operation["id"].partition(GATE_PREFIX)[2], operation.get("idempotency_key", "")
    return next((found[1] for found in map(_GATE_KEY.fullmatch, names) if found), None)


def has_id_of(attempt: Attempt, operation: Operation) -> bool:
    return attempt.id is not None and attempt.id == gate_id(operation)


def is_told_apart(attempt: Attempt, operation: Operation) -> bool:
    """The checkpoint leaves out a `once` argument, but its id shows that this call has another."""
    if "call" not in operation or operation["call"]["tool"] != attempt.action:
        return False  # the id is made of the action's name too
    if not attempt.once or identifies(attempt.once, operation["call"].get("arguments", {})):
        return False
    return not attempt.repeatable and gate_id(operation) not in (None, attempt.id)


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
    digits = text.removeprefix("-").replace(".", "", 1)
    if len(text) < 60 and digits.isdecimal() and is_sane(Decimal(text)):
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
