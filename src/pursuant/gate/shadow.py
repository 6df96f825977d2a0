"""Shadow mode: what the gate would have said of a call that is made elsewhere."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from pursuant.gate.admission import Admission
from pursuant.gate.call import Call
from pursuant.gate.decision import Decision
from pursuant.gate.handoff.guarding import Guarding
from pursuant.gate.tools import wait_here
from pursuant.ledger import history
from pursuant.policy.verdict import Verdict


def shadow(
    admission: Admission,
    call: Call,
    facts: Mapping[str, Any] | None = None,
    now: datetime | None = None,
) -> Verdict:
    """Decide and record. `facts` and `now` are those of a call that was made earlier.

    It takes no approvals and writes one row, which nothing on the path of a real call reads. That
    is why it may trust the facts that it is handed.
    """
    ledger, sources = admission.ledger, admission.sources if facts is None else facts
    decision = Decision(call, admission.versions.current(), ledger, sources, wait_here)
    if now:
        decision.now = decision.inputs.now = now
    verdict, guard = decision.decide(), Guarding(admission.restored, decision)
    with ledger.read() as db:
        guard.is_current(db)
    guard.look()
    verdict = guard.restrict(verdict)
    receipt = decision.receipt(verdict)
    receipt._context.update(guard.context())
    with ledger.write() as db:
        history.add_shadow(db, receipt)
    return verdict
