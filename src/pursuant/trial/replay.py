"""Deciding a stored call again, by the version and on the facts that it recorded."""

from __future__ import annotations

from typing import Any, NamedTuple

from pursuant.expr.values import Unknown
from pursuant.gate.decision import decide_again, recorded_verdict
from pursuant.trial.past import Stored

# Not `message` or `errors`: a later release may word them better.
_COMPARED = ("verdict", "reason", "result", "rules", "cites", "questions", "missing", "approvals")


class Difference(NamedTuple):
    field: str
    recorded: Any
    replayed: Any


def differences(stored: Stored) -> list[Difference]:
    receipt, policy = stored.receipt, stored.version
    recorded, verdict = recorded_verdict(receipt), decide_again(receipt, policy)
    then, now = recorded.to_dict() if recorded else {}, verdict.to_dict()
    amount = stored.amount(policy)
    pairs = [
        Difference("version", receipt.version, policy.version),
        *(Difference(name, then.get(name), now[name]) for name in _COMPARED),
        Difference("amount", receipt.amount, None if isinstance(amount, Unknown) else amount),
    ]
    # The gate may be stricter than its policy, and never laxer.
    if receipt.status in ("done", "uncertain", "failed") and verdict.verdict != "allow":
        pairs.append(Difference("status", receipt.status, verdict.verdict))
    return [pair for pair in pairs if pair.recorded != pair.replayed]
