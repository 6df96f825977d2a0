"""The checkpoint guard on the path of one call."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection, Row

from pursuant.base import limits
from pursuant.base.data import digest
from pursuant.checkpoint.conditions import Objection
from pursuant.checkpoint.guard import Guard
from pursuant.checkpoint.matching import Attempt
from pursuant.checkpoint.model import Operation
from pursuant.checkpoint.plan import Plan
from pursuant.gate.decision import Decision
from pursuant.gate.restored import Restored, Run, call_terms
from pursuant.ledger import checkpoints, operations
from pursuant.ledger.operations import Intent
from pursuant.policy.action import PassedAction
from pursuant.policy.verdict import Need, Verdict

RULE = "checkpoint:"
_TOLD = 5  # objections in a message

Bearing = list[tuple[Row[Any], Plan, dict[str, Run]]]


class Guarding:
    """It starts by assuming that no checkpoint bears on the call, as is nearly always so.

    `is_current` tests that under the call's locks, with one indexed query. If it is wrong, the
    caller lets go of the locks, has it `look` at the systems of record, and asks again. So a
    checkpoint that is restored while a call is reading its facts still applies to that call.
    """

    def __init__(self, restored: Restored, decision: Decision) -> None:
        self.restored, self.decision = restored, decision
        self.bearing: Bearing = []
        self.objections: list[Objection] = []
        self.locks: list[str] = []  # the fingerprints of the operations that it would carry out
        self.key: str | None = None  # the idempotency key that a checkpoint gives it
        self.twin: Intent | None = None  # the same call, already started under another id

    def is_current(self, db: Connection) -> bool:
        if self.decision.decided is None:  # it was refused before the policy was asked
            return True
        seen, self.bearing = (
            self.bearing,
            [
                (
                    row,
                    plan := self.restored.plan(db, row),
                    self.restored.runs(db, plan, row.case_id),
                )
                for row in checkpoints.having(db, call_terms(self.decision.call))
            ],
        )
        return [(row, runs) for row, _, runs in seen] == [(r, runs) for r, _, runs in self.bearing]

    def look(self) -> None:
        """Each checkpoint objects on its own, so a later one cannot lift an earlier one's word."""
        decision, call, execution = self.decision, self.decision.call, self.decision.execution
        passed = isinstance(decision.action, PassedAction)
        once = execution.once or ()
        attempt = Attempt(
            call.action, call.arguments, call.key, once, execution.repeatable, not passed
        )
        self.objections, self.locks, self.key, self.twin = [], [], None, None
        for row, plan, runs in self.bearing:
            conditions = self.restored.conditions(row, plan, runs, decision.facts, decision.now)
            guard = Guard(conditions, attempt)
            if row.case_id != call.case:
                self.objections += guard.from_another_case()
                continue
            self.objections += guard.in_its_case()
            if guard.pending:
                self._carry_out(plan, guard.pending, runs)

    def _carry_out(self, plan: Plan, pending: Sequence[Operation], runs: dict[str, Run]) -> None:
        """A planned operation happens once, whichever fork, case or key asks for it."""
        call, identity = self.decision.call, self.decision.identity
        started = {
            id: run.id
            for id, run in runs.items()
            if run.state in operations.COUNTED and not self.decision.execution.repeatable
        }
        named = [op for op in pending if call.key and op.get("idempotency_key") == call.key]
        operation = min(named or pending, key=lambda op: op["id"] in started)
        id, key = operation["id"], operation.get("idempotency_key")
        self.locks.append(plan.fingerprints[id])
        if id in started:
            with self.restored.ledger.read() as db:
                first = operations.get(db, started[id])
            if first and first.digest == identity.digest:
                self.twin = first
            self.objections.append(Objection("refuse", id, f"{id} was already started"))
        elif key and not _is_usable(key):
            self.objections.append(Objection("ask", id, f"the key of {id} cannot be used"))
        self.key = self.key or (key if key and _is_usable(key) else None)

    def restrict(self, verdict: Verdict) -> Verdict:
        """The policy's verdict, made stricter. Never the other way."""
        if not self.objections or verdict.verdict == "refuse":
            return verdict
        approved = {approval.need.rule for approval in self.decision.approvals}
        standing = [each for each in dict.fromkeys(self.objections) if _need(each) not in approved]
        if not standing:
            return verdict
        if refusals := [each for each in standing if each.kind == "refuse"]:
            return Verdict("refuse", "checkpoint", rules=_rules(refusals), message=_tell(refusals))
        if verdict.verdict == "hold":
            # Not offered for approval yet: whoever approves for the policy lifts nothing else.
            message = f"{verdict.message} {_tell(standing)}"
            return replace(verdict, rules=[*verdict.rules, *_rules(standing)], message=message)
        needs = []
        if all(each.kind == "ask" for each in standing):
            keys = self.restored.lift_keys(self.decision.call.action)
            needs = [Need(_need(each), key) for each in standing for key in keys]
        rules, message = _rules(standing), _tell(standing)
        return Verdict("hold", "checkpoint", rules=rules, approvals=needs, message=message)

    def context(self) -> dict[str, Any]:
        """With the receipt's facts, all that the guard went by."""
        seen = [
            {
                "digest": row.digest,
                "case": row.case_id,
                "lifted": list(checkpoints.lifted(row)),
                "runs": {id: run.state for id, run in runs.items()},
            }
            for row, _, runs in self.bearing
        ]
        return {"checkpoints": seen} if seen else {}


def _is_usable(key: str) -> bool:
    return len(key) <= limits.NAME_LENGTH and key.isprintable()


def _need(objection: Objection) -> str:
    """An approval lifts this objection for this reason, and not another under the same id."""
    return f"{RULE}{objection.id}:{digest([objection.kind, objection.why])[:12]}"


def _rules(objections: Sequence[Objection]) -> list[str]:
    return list(dict.fromkeys(RULE + each.id for each in objections))


def _tell(objections: Sequence[Objection]) -> str:
    told = [f"Checkpoint, {each.id}: {each.why}." for each in objections[:_TOLD]]
    more = len(objections) - _TOLD
    return " ".join(told) + (f" And {more} more." if more > 0 else "")
