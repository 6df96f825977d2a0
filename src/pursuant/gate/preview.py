"""What the gate would say of a call now. Nothing is run or stored."""

from __future__ import annotations

from dataclasses import replace

from pursuant.gate.admission import Admission, conflict
from pursuant.gate.call import Call
from pursuant.gate.decision import Decision
from pursuant.gate.handoff.guarding import Guarding
from pursuant.gate.tools import wait_here
from pursuant.ledger import approvals, operations
from pursuant.policy.verdict import Verdict


def preview(admission: Admission, call: Call) -> Verdict:
    ledger = admission.ledger
    decision = Decision(call, admission.versions.current(), ledger, admission.sources, wait_here)
    identity = decision.identity
    with ledger.read() as db:
        earlier = operations.get(db, identity.operation)
    if earlier and earlier.state != "void" and earlier.digest != identity.digest:
        return conflict(earlier)
    verdict, guard = decision.decide(), Guarding(admission.restored, decision)
    with ledger.read() as db:
        guard.is_current(db)
    guard.look()
    with ledger.read() as db:
        given = approvals.for_call(db, identity.subject, identity.digest)
        verdict = guard.restrict(decision.confirm(db, verdict, given))
    if earlier and earlier.state in operations.COUNTED:
        state = "has already run" if earlier.state == "done" else "has started, and may have run"
        told = f"This operation {state}: the call would get its first receipt, and run nothing."
        return replace(verdict, message=f"{verdict.message} {told}")
    return verdict
