"""From a call to its committed intent, or to the receipt that stops it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from sqlalchemy import Connection

from pursuant.gate import totals
from pursuant.gate.call import Call
from pursuant.gate.decision import Decision, wrong_arguments
from pursuant.gate.facts import Wait
from pursuant.gate.repeats import Reconciler, first_receipt
from pursuant.gate.tools import Operation, Tool
from pursuant.gate.versions import Versions
from pursuant.ledger import approvals, operations, receipts
from pursuant.ledger.database import Ledger
from pursuant.ledger.operations import Intent
from pursuant.ledger.receipt import Receipt
from pursuant.policy.verdict import Verdict


@dataclass
class Admission:
    ledger: Ledger
    versions: Versions
    sources: Mapping[str, Any]
    reconcilers: Mapping[str, Reconciler]
    lease: timedelta

    def admit(self, call: Call, tool: Tool | None, wait: Wait) -> Receipt | Operation:
        """An `Operation` means that the intent is durable, and that the caller must now run it.

        With no `tool`, the caller runs its own and will report the outcome.
        """
        while True:
            decision = Decision(call, self.versions.current(), self.ledger, self.sources, wait)
            with self.ledger.read() as db:
                earlier = operations.get(db, decision.identity.operation)

            # Repeats come before rules: the facts now show the refund, and would refuse its retry.
            if earlier and earlier.state != "void" and earlier.digest != decision.identity.digest:
                verdict = _conflict(earlier)
            elif earlier and earlier.state in operations.COUNTED:
                if first := first_receipt(self.ledger, earlier, call, self.reconcilers, wait):
                    return first
                continue
            else:
                verdict = decision.decide()

            with self.ledger.write(decision.locks) as db:
                if operations.get(db, decision.identity.operation) == earlier:
                    return self._commit(db, decision, verdict, earlier, tool)
            # Another caller got there while we read the facts. Ours is now a repeat.

    def _commit(
        self,
        db: Connection,
        decision: Decision,
        verdict: Verdict,
        earlier: Intent | None,
        tool: Tool | None,
    ) -> Receipt | Operation:
        call, identity = decision.call, decision.identity
        if decision.decided:
            given = approvals.for_call(db, identity.subject, identity.digest)
            verdict = decision.confirm(db, verdict, given)
        if verdict.verdict == "allow" and tool and (mistake := tool.mistake_in(call.keywords)):
            verdict = wrong_arguments(call, mistake)
        receipt = decision.receipt(verdict)
        if tool is None:
            receipt._context["claimed"] = True
        receipts.add(db, receipt)
        if verdict.verdict != "allow":
            return receipt
        # Commit the intent first: after a crash we must find "uncertain", never "not started".
        intent = self._intent(receipt, identity.digest, earlier)
        operations.start(db, intent, totals.traits(call))
        if decision.approvals:
            approvals.use(db, identity.subject, identity.digest, intent.id)
        return Operation.of(intent, receipt)

    def _intent(self, receipt: Receipt, digest: str, earlier: Intent | None) -> Intent:
        id, attempt = receipt.operation or "", earlier.attempt + 1 if earlier else 1
        key = earlier.idempotency_key if earlier else id
        if earlier and earlier.state == "void":  # the target would replay the old key's result
            key = f"{id}-{attempt}"
        now = self.ledger.clock()
        return Intent(
            id,
            receipt.action,
            digest,
            "running",
            attempt,
            key,
            receipt.id,
            receipt.amount,
            now,
            now + self.lease,
        )


def _conflict(earlier: Intent) -> Verdict:
    message = f"This operation ({earlier.id}) was already started with other arguments."
    return Verdict("refuse", "conflict", message=message)
