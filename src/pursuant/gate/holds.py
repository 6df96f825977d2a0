"""The gate's own reasons to stop a call.

A preview shows these too, so none says that the call waits. A receipt adds it: ledger/wording.py.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from pursuant.base.actor import SETTLE_KEY
from pursuant.base.data import counted
from pursuant.gate.call import Call
from pursuant.gate.deployment import Neighbour
from pursuant.gate.twins import Respelling, Twin
from pursuant.ledger.calls import Known
from pursuant.ledger.operations import StoredOperation
from pursuant.policy.verdict import Need, Verdict

# The rules that a person can lift for one call.
DUPLICATE, SPELLING = "gate:duplicate", "gate:spelling"
RESTORED, HANDED, RENAMED = "gate:restored", "gate:handed", "gate:renamed"
NEGATIVE, UNGROUPED = "gate:negative", "gate:ungrouped"

_RESPELL = "Use that spelling. If they do differ, a person must approve it."
# Not a permission: it records a payment that the reconciler found, and no tool runs.
FOUND = Verdict("allow", message="The target system shows that it ran after the ledger's backup.")

_STATES = {
    "done": "was carried out",
    "running": "was started, and has not reported its outcome,",
    "uncertain": "may have been carried out",
}


def conflict(call: Call, earlier: StoredOperation, now: datetime, *, by_key: bool) -> Verdict:
    """`by_key` if a key is all that makes them one operation: they may be for different things."""
    when = f"{_ago(now - earlier.started_at)} (receipt {earlier.receipt_id})"
    what = f"This operation of {call.action}"
    if earlier.state == "done" and by_key:
        message = (
            f"This call of {call.action} was not run: its key was used {when} for other arguments. "
            "That earlier call was carried out. If this one is owed as well, tell a person."
        )
    elif earlier.state == "done":
        message = (
            f"{what} was already paid or carried out {when}, with other arguments. "
            "It was not run again. Treat it as done, and do not look for another way."
        )
    elif earlier.state == "failed":
        message = (
            f"{what} was tried {when} with other arguments, and failed. Nothing was done. "
            "Call again with those arguments; to change them, a person must first void it."
        )
    else:
        message = (
            f"{what} was started {when} with other arguments, and may have been carried out. "
            "It was not sent again. Repeat that first call to learn its outcome."
        )
    return Verdict("refuse", "conflict", message=message)


def duplicate(twin: Twin | None, respelling: Respelling | None, now: datetime) -> Verdict:
    """Each doubt has its own rule: "this is a second payment" does not lift a limit."""
    doubts = {}
    if twin:
        doubts[DUPLICATE] = (
            f"This looks like {_told(twin.earlier, now)}. "
            "If it is a second one, a person must approve it."
        )
    if respelling:
        advice = "Approve it only if they do differ." if twin else _RESPELL
        doubts[SPELLING] = (
            f'"{respelling.argument}" is spelt another way in {_told(respelling.earlier, now)}, '
            f"so the two would not share a limit. {advice}"
        )
    needs, message = [Need(rule, SETTLE_KEY) for rule in doubts], " ".join(doubts.values())
    return Verdict("hold", "duplicate", rules=list(doubts), approvals=needs, message=message)


def like_a_rejected_call(earlier: Known, now: datetime) -> Verdict:
    message = (
        f"This looks like the call of {earlier.action} that was made {_ago(now - earlier.at)} and "
        f"rejected (receipt {earlier.receipt_id}). If it is another one, a person must approve it."
    )
    needs = [Need(DUPLICATE, SETTLE_KEY)]
    return Verdict("hold", "duplicate", rules=[DUPLICATE], approvals=needs, message=message)


def in_flight(ahead: Known, sources: Sequence[str], rules: Sequence[str], now: datetime) -> Verdict:
    record = f"record ({', '.join(f'facts.{name}' for name in sources)})" if sources else "record"
    which = f"rule {rules[0]}" if rules else "the policy"
    message = (
        f"It draws on the same {record} as {_told(ahead, now)}, and {which} may not allow both."
    )
    return Verdict("hold", "in_flight", message=message)


def other_version(neighbour: Neighbour, theirs: Verdict | None) -> Verdict:
    """`theirs` is None if that version cannot be read."""
    node = neighbour.node
    other = f"Another gate on this ledger (process {node.pid}) has another version of the policy"
    said = (
        f"which does not allow this call: {theirs.message}" if theirs else "which this cannot read."
    )
    message = f"{other}, {said}"
    if theirs is None:
        return Verdict("hold", "version", message=message)
    return Verdict(
        "hold",
        "version",
        rules=theirs.rules,
        cites=theirs.cites,
        questions=theirs.questions,
        approvals=theirs.approvals,
        people=theirs.people,
        message=message,
    )


def renamed(call: Call, gone: str) -> Verdict:
    message = (
        f"{call.action} is new to this ledger, and {gone}, which has run, is gone from the policy. "
        f"The project's owner must add `was: {gone}` to {call.action} in pursuant.yaml if it was "
        f"renamed, or `was: []` if it is new."
    )
    return Verdict("hold", "renamed", message=message)


def renamed_argument(if_counted: Verdict) -> Verdict:
    message = (
        "An argument that a total is kept per seems to have been renamed. If the payments made "
        f"under its other name count, this call is not allowed: {if_counted.message} "
        "If they do not, a person must approve it."
    )
    return _for_a_person("renamed", RENAMED, message)


def ungrouped(if_counted: Verdict) -> Verdict:
    message = (
        "A total is kept per something that is not known for some earlier payments. If they count, "
        f"this call is not allowed: {if_counted.message} If they do not, a person must approve it."
    )
    return _for_a_person("approval", UNGROUPED, message)


def negative(call: Call, argument: str) -> Verdict:
    message = (
        f'"{argument}" looks like the amount of {call.action}, and is below zero. '
        "Give it as a positive number. If it is meant, a person must approve it, or the project's "
        "owner must give the action `signed: true`."
    )
    return _for_a_person("approval", NEGATIVE, message)


def paused(otherwise: Verdict) -> Verdict:
    """A refusal stands, and so does a warning. What people can decide meanwhile, they still can."""
    message = "A person has paused calls like this one."
    if otherwise.verdict == "allow":
        return Verdict("hold", "paused", message=message)
    if otherwise.verdict == "hold" and otherwise.reason in ("approval", "question", "fact"):
        return replace(otherwise, reason="paused", message=f"{message} {otherwise.message}")
    return otherwise


def restored() -> Verdict:
    message = (
        "The ledger was restored from a backup, and may have forgotten that this call was paid. "
        "Until the restore is finished, it runs only if a person approves it."
    )
    return _for_a_person("restored", RESTORED, message)


def handed(if_counted: Verdict, keys: list[str]) -> Verdict:
    message = (
        "A checkpoint tells of payments that were made elsewhere. If they count, this call is not "
        f"allowed: {if_counted.message} A person must approve it."
    )
    needs = [Need(HANDED, key) for key in keys]
    rules, cites = [HANDED, *if_counted.rules], if_counted.cites
    return Verdict("hold", "handed", rules=rules, cites=cites, approvals=needs, message=message)


def _for_a_person(reason: str, rule: str, message: str) -> Verdict:
    needs = [Need(rule, SETTLE_KEY)]
    return Verdict("hold", reason, rules=[rule], approvals=needs, message=message)


def _told(earlier: Known, now: datetime) -> str:
    what, when = f"the call of {earlier.action} that", _ago(now - earlier.at)
    if earlier.kind == "lowered":
        return f"{what} a person allowed at a lower amount {when} (receipt {earlier.receipt_id})"
    if earlier.is_from_elsewhere:
        return f"{what} was carried out {when} (this ledger has no receipt of it)"
    return f"{what} {_STATES.get(earlier.state or '', 'ran')} {when} (receipt {earlier.receipt_id})"


def _ago(elapsed: timedelta) -> str:
    for unit, seconds in (("day", 86_400), ("hour", 3_600), ("minute", 60)):
        if (count := int(elapsed.total_seconds() // seconds)) >= 1:
            return f"{counted(count, unit)} ago"
    return "just now"
