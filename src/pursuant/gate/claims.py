"""The outcome of an operation whose caller runs its own tool."""

from __future__ import annotations

from typing import Any

from pursuant.base.actor import Actor
from pursuant.base.data import require_text
from pursuant.base.errors import NotPermitted, bad_input
from pursuant.ledger import outcomes, receipts
from pursuant.ledger.database import Ledger
from pursuant.ledger.outcomes import Outcome
from pursuant.ledger.receipt import Receipt


def report(ledger: Ledger, id: str, outcome: Outcome, by: Actor, value: Any, note: str) -> Receipt:
    if outcome not in ("done", "failed", "uncertain"):
        raise bad_input("bad-outcome", f"an outcome is done, failed or uncertain, not {outcome!r}")
    require_text(note, "a note")
    with ledger.read() as db:
        started = receipts.get(db, id)
    if not (
        isinstance(by, Actor) and by.id == started.actor.id and started._context.get("claimed")
    ):
        raise NotPermitted(f"only the actor who claimed {id} can report its outcome")
    if started.operation is None:
        raise NotPermitted(f"{id} was {started.status}, so its tool must not run")
    if started.status != "uncertain" and outcome != "done":
        return started
    # A caller who could not tell does not get to decide afterwards that it may try again.
    if outcome == "failed" and started.note:
        raise NotPermitted(f"{id} was reported as uncertain: it must be settled")
    note = note or ("its caller could not tell" if outcome == "uncertain" else "")
    return outcomes.record(ledger, started, outcome, value, note)
