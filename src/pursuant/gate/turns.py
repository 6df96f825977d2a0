"""Calls that draw on one record take turns.

A record is read before the call's locks are taken, and shows a payment only once its tool has run.
So a call waits for the operations that drew on the same record, and then reads it again.

It waits up to 3 seconds for each, and 30 seconds in all.
"""

from __future__ import annotations

import time
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

from pursuant.expr.values import key_text
from pursuant.gate.changeable import Record, Use, use_of
from pursuant.gate.decision import Decision
from pursuant.gate.steps import Steps, while_true
from pursuant.ledger import calls, fingerprint
from pursuant.ledger.calls import Known
from pursuant.ledger.database import Ledger
from pursuant.ledger.fingerprint import ARGS, NUMBER
from pursuant.policy.action import Action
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
        if path.startswith(ARGS)
        and not (path == f"{ARGS}id" and NUMBER in value[2])  # 7 may be the id of anything
        and any(fingerprint.term(f"facts.{source}", value) in records for source in sources)
    ]


def records_drawn_on(decision: Decision) -> dict[Place, Record]:
    """Those that a payment may change."""
    if decision.action is None or decision.action.changes_nothing:
        return {}
    call, records = decision.call, dict(_records_read(decision, decision.action))
    if not any(record.use is Use.OWN for record in records.values()):
        # Then the call is about what it names, as a payout is about a seller, or about its caller.
        about = list(map(key_text, call.arguments.values()))
        if records and decision.comparison and not decision.comparison.payee_paths:
            about.append(call.actor.id)
        for place, record in records.items():
            is_about = record.key in about and record.use is not Use.REFERENCE
            if is_about and (own := replace(record, use=Use.OWN)).has_changing_parts:
                records[place] = own
    return {place: record for place, record in records.items() if record.may_change}


def _records_read(decision: Decision, action: Action) -> Iterator[tuple[Place, Record]]:
    call, fixed = decision.call, decision.policy.project.fixed
    for source, reads in decision.facts.reads.items():
        if source in OF_THE_LEDGER or source.startswith("pursuant."):
            continue
        for key, read in reads.items():
            text = key_text(key) or ""
            is_written = key is None or text in (action.fields_read or ())
            use = use_of(source, is_common=is_written or text in (call.scope, call.actor.id))
            yield (source, key), Record(source, text, read.get("value"), use, action, fixed)
