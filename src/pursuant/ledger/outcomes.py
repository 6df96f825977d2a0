"""Recording how an operation ended: from its tool, from its reconciler, or from a person."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import Connection

from pursuant.base.actor import Actor
from pursuant.base.data import describe, plain, require_text
from pursuant.base.errors import NotFound, NotPermitted, bad_input, shorten
from pursuant.ledger import approvals, audit, codec, operations, receipts
from pursuant.ledger.database import Ledger
from pursuant.ledger.operations import Intent
from pursuant.ledger.receipt import Receipt

SETTLE_KEY = "operations:settle"
Outcome = Literal["done", "failed", "uncertain"]
Settlement = Literal["done", "failed", "void"]
_OPEN = ("running", "uncertain")


def storable(value: Any) -> Any:
    """A tool has run: nothing about its result may stop that being recorded."""
    try:
        return plain(value, "the result", lenient=True)
    except Exception as error:
        return f"(not stored: {shorten(str(error))})"


def record(
    ledger: Ledger, started: Receipt, outcome: Outcome, value: Any = None, note: str = ""
) -> Receipt:
    """What the tool says of the attempt that `started` began."""
    ended = _ended(started, outcome, value, note)
    with ledger.write([started._context["subject"]]) as db:
        now = ledger.clock()
        on_time = operations.end(db, started.operation or "", started.id, outcome)
        if not on_time and (standing := _report_late(db, ended, now)):
            return standing
        receipts.set_outcome(db, ended, "finished", started.actor.id, now)
    return ended


def record_reconciled(
    ledger: Ledger, started: Receipt, outcome: Outcome, value: Any = None, note: str = ""
) -> Receipt:
    """What the reconciler says of it. This never overrules an outcome that is already known."""
    ended = _ended(started, outcome, value, note)
    with ledger.write([started._context["subject"]]) as db:
        intent, now = _intent_of(db, started), ledger.clock()
        # "Not there" proves nothing while the tool may still be about to act.
        if outcome == "failed" and intent.receipt_id == started.id and intent.may_be_running(now):
            return started
        if not operations.end(db, intent.id, started.id, outcome):
            return receipts.get(db, started.id)
        receipts.set_outcome(db, ended, "reconciled", "reconciler", now)
    return ended


def _ended(started: Receipt, outcome: Outcome, value: Any, note: str) -> Receipt:
    return replace(started, status=outcome, value=storable(value), note=shorten(note, 1000))


def _intent_of(db: Connection, receipt: Receipt) -> Intent:
    intent = operations.get(db, receipt.operation or "")
    assert intent is not None
    return intent


def _report_late(db: Connection, ended: Receipt, now: datetime) -> Receipt | None:
    """The attempt was settled before its tool reported. Gives the stored receipt if that stands."""
    intent = _intent_of(db, ended)
    if ended.status == "done" and intent.state != "done" and not _is_another(intent, ended):
        # It was settled as not having happened, and then it did. The tool knows best.
        call = {"receipt_id": ended.id, "digest": ended._context["digest"]}
        operations.set_state(db, intent.id, "done", **call, amount=codec.encode(ended.amount))
        return None
    late = {"receipt": ended.id, "outcome": ended.status, "note": ended.note}
    audit.append(db, ended.case, "reported_late", ended.actor.id, now, **late)
    stored = receipts.get(db, ended.id)
    stands = stored.status == "done" or (stored.status == "failed" and ended.status != "done")
    return stored if stands else None


def _is_another(intent: Intent, started: Receipt) -> bool:
    """Voided and begun again with other arguments: an old report cannot say how that ended."""
    return intent.state in _OPEN and intent.digest != started._context["digest"]


def find(ledger: Ledger, id: str) -> tuple[Intent, Receipt]:
    """An operation and its latest receipt, by the id of the operation or of any of its receipts."""
    receipts.check_id(id)
    with ledger.read() as db:
        operation = receipts.get(db, id).operation if id.startswith("rcpt_") else id
        intent = operations.get(db, operation) if operation and operation.isprintable() else None
        if intent is None:
            raise NotFound(f'"{shorten(id, 60)}" started no operation')
        return intent, receipts.get(db, intent.receipt_id)


def settle(
    ledger: Ledger,
    id: str,
    outcome: Settlement,
    by: Actor,
    value: Any = None,
    reason: str = "",
    *,
    force: bool = False,
) -> Receipt:
    approvals.require_person(by, "settle an operation")
    if SETTLE_KEY not in by.keys:
        raise NotPermitted(f"settling needs the key {SETTLE_KEY}, which {by.id} does not hold")
    if outcome not in ("done", "failed", "void"):
        raise bad_input("bad-outcome", f"an outcome is done, failed or void, not {outcome!r}")
    require_text(reason, "a reason")
    if not isinstance(force, bool):  # the text "false" is true, and would let a payment run again
        raise bad_input("wrong-type", f"force must be True or False, not {describe(force)}")
    seen, started = find(ledger, id)
    if id not in (seen.id, started.id):
        raise NotPermitted(f"{seen.id} has been tried again since: see {started.id}")
    with ledger.write([started._context["subject"]]) as db:
        intent, now = operations.get(db, seen.id), ledger.clock()
        if intent != seen:
            raise NotPermitted(f"{seen.id} changed just now: look at it again")
        _check_settlement(seen, outcome, force, running=seen.may_be_running(now))
        operations.set_state(db, seen.id, outcome)
        if outcome == "void":
            approvals.end_all(db, started._context["subject"])
        ended = replace(
            started,
            status="done" if outcome == "done" else "failed",
            value=storable(value),
            note=f"{by.id} settled it as {outcome}" + (f": {reason}" if reason else ""),
        )
        receipts.set_outcome(db, ended, "settled", by.id, now, outcome=outcome, forced=force)
    return ended


def _check_settlement(intent: Intent, outcome: str, force: bool, *, running: bool) -> None:
    """Anything that lets the call run again needs to be sure that it has not run."""
    if intent.state == outcome or (outcome == "failed" and intent.state in ("done", "void")):
        raise NotPermitted(f"{intent.id} is already {intent.state}")
    if outcome == "done" or force:
        return
    if running:
        ends = f"{intent.lease_ends_at:%H:%M:%S} UTC"
        message = f"{intent.id} may be running until {ends}: wait, or force it if its process died"
        raise NotPermitted(message)
    if intent.state == "done":
        raise NotPermitted(f"{intent.id} is done: force this only if the target system undid it")
