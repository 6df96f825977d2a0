"""Calls that draw on one record take turns.

A record is read before the call's locks are taken, and shows a payment only once its tool has run.
So a call waits for the operations that drew on the same record, and then reads it again.

It waits up to 3 seconds for each, and 30 seconds in all.
"""

from __future__ import annotations

import time
from collections.abc import Collection, Sequence
from typing import Any

from pursuant.expr.values import key_text
from pursuant.gate.changeable import Record, use_of
from pursuant.gate.decision import Decision
from pursuant.gate.steps import Steps, while_true
from pursuant.ledger import calls, fingerprint
from pursuant.ledger.calls import Known
from pursuant.ledger.database import Ledger
from pursuant.policy.totals import OF_THE_LEDGER

PATIENCE = 3.0  # seconds that a call waits for one operation ahead of it
LONGEST_WAIT = 30.0  # for all of them
Place = tuple[str, Any]  # a source, and a key in it


class Turn:
    """How long one call has waited."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._ends = ledger, time.monotonic() + LONGEST_WAIT
        self.is_over = False

    def wait_for(self, ahead: Sequence[Known]) -> Steps[None]:
        running = yield from while_true(lambda: self._any_running(ahead), PATIENCE)
        self.is_over = running or time.monotonic() > self._ends

    def _any_running(self, ahead: Sequence[Known]) -> bool:
        with self._ledger.read() as db:
            now, latest = self._ledger.now(db), (calls.get(db, each.receipt_id) for each in ahead)
            return any(each and each.may_be_running(now) for each in latest)


def terms_of(decision: Decision) -> list[str]:
    """What finds the calls that were decided on the same records."""
    return [fingerprint.record_term(*place) for place in records_drawn_on(decision)]


def naming_terms(decision: Decision, records: Collection[str]) -> list[str]:
    """What finds those that name one of these records as it does, and may not have read it."""
    if not records or decision.comparison is None:
        return []
    sources, values = decision.facts.reads, decision.comparison.values
    return [
        fingerprint.term(path, value)
        for path, value in values.items()
        if path.startswith(fingerprint.ARGS)
        and any(fingerprint.term(f"facts.{source}", value) in records for source in sources)
    ]


def records_drawn_on(decision: Decision) -> dict[Place, Record]:
    """Those that a payment may change."""
    call, action, fixed = decision.call, decision.action, decision.policy.project.fixed
    if action is None or action.changes_nothing:
        return {}
    drawn, named = {}, action.fields_read
    for source, reads in decision.facts.reads.items():
        if source in OF_THE_LEDGER or source.startswith("pursuant."):
            continue
        for key, read in reads.items():
            text = key_text(key) or ""
            use = use_of(source, is_common=key is None or text in (call.scope, *(named or ())))
            if (record := Record(source, text, read.get("value"), use, named, fixed)).may_change:
                drawn[source, key] = record
    return drawn
