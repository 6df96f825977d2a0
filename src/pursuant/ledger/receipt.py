"""What a caller gets back: what was asked, what was decided and why, and what came of it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from pursuant.base.actor import Actor
from pursuant.policy.verdict import Verdict
from pursuant.sources.cites import Cite

Status = Literal["done", "refused", "held", "uncertain", "failed"]

_AGAIN = "Tell the customer that the request is under review, and make the same call again later."
_WHAT_NEXT = {
    "refused": "Nothing was done. Tell the customer why, and do not look for a way around it.",
    "held": f"A person has been asked. Nothing was done. {_AGAIN}",
    "uncertain": (
        "It may or may not have happened. Do not try another way. "
        "The same call is safe to make again, and gives the outcome once it is known."
    ),
    "failed": "Nothing was done. The same call may be made again.",
}
_WHAT_NEXT_BY_REASON = {
    "arguments": "Nothing was done. Correct the arguments and call again.",
    "INVALID_BINDING": "Nothing was done. Correct the arguments and call again.",
    "fact": "Nothing was done. Check the ids in the call; if they are right, make it again later.",
}


@dataclass(frozen=True, slots=True)
class Receipt:
    id: str
    status: Status
    action: str
    arguments: dict[str, Any]
    actor: Actor
    case: str
    at: datetime
    verdict: Verdict
    version: str  # of the policy
    operation: str | None = None  # the id of the operation that this call started
    amount: Any = None
    value: Any = None
    note: str = ""  # what the tool, the reconciler or a person said of the outcome
    repeat: bool = False
    facts: Sequence[dict[str, Any]] = field(default=(), repr=False)  # {source, key, value | error}
    # The rest of what a replay or an approval needs: key, scope, subject, digest, approved.
    _context: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)

    @property
    def reason(self) -> str | None:
        return self.verdict.reason

    @property
    def result(self) -> str | None:
        return self.verdict.result

    @property
    def rules(self) -> list[str]:
        return list(self.verdict.rules)

    @property
    def cites(self) -> list[Cite]:
        return list(self.verdict.cites)

    @property
    def questions(self) -> list[str]:
        return list(self.verdict.questions)

    @property
    def missing(self) -> list[str]:
        return list(self.verdict.missing)

    @property
    def message(self) -> str:
        """Why, and what to do next, for an agent or a person."""
        if self.status == "done":
            told = "had already run, and was not run again" if self.repeat else "ran"
            return f"done: {self.action} {told}."
        if self.status in ("uncertain", "failed"):
            why = self.note or f"{self.action} was started, and has not reported its outcome"
            return f"{self.status}: {why.rstrip('.')}.\n{_WHAT_NEXT[self.status]}"
        special = _WHAT_NEXT_BY_REASON.get(self.result or self.reason or "")
        return f"{self.status}: {self.verdict.message}\n{special or _WHAT_NEXT[self.status]}"

    def __str__(self) -> str:
        return self.message

    def to_dict(self) -> dict[str, Any]:
        """Without `facts`, which a caller may have no right to see."""
        return {
            "id": self.id,
            "status": self.status,
            "repeat": self.repeat,
            "action": self.action,
            "arguments": self.arguments,
            "actor": self.actor.to_dict(),
            "case": self.case,
            "at": self.at,
            "version": self.version,
            "operation": self.operation,
            "amount": self.amount,
            "value": self.value,
            **self.verdict.to_dict(),
            "message": self.message,
        }
