"""Storing receipts, and the list of calls that are waiting."""

from __future__ import annotations

import secrets
import threading
import time
from datetime import datetime
from typing import Any, get_args

from sqlalchemy import Connection, Row, bindparam, select

from pursuant.base.actor import Actor
from pursuant.base.data import check_name, describe
from pursuant.base.errors import NotFound, bad_input, shorten
from pursuant.ledger import audit, codec, outbox
from pursuant.ledger.receipt import Receipt, Status
from pursuant.ledger.schema import holds, receipts
from pursuant.ledger.statements import at_most, run, upsert
from pursuant.policy.verdict import Verdict

_INSERT = receipts.insert()
_BY_ID = select(receipts).where(receipts.c.id == bindparam("id"))
_SET_OUTCOME = receipts.update().where(receipts.c.id == bindparam("receipt"))
_END_ALL_HOLDS = holds.delete().where(holds.c.subject == bindparam("subject"))
_END_HOLD = _END_ALL_HOLDS.where(
    holds.c.digest == bindparam("digest"), holds.c.actor_id == bindparam("actor_id")
)
_last_tick = 0
_ticking = threading.Lock()


def new_id() -> str:
    """Ids sort in the order they were made, so the newest receipts share pages of the index."""
    global _last_tick
    with _ticking:
        tick = _last_tick = max(time.time_ns() // 1000, _last_tick + 1)
    return f"rcpt_{tick:014x}{secrets.token_hex(5)}"


def record_of(receipt: Receipt) -> str:
    """What was asked and decided, as it is stored."""
    return codec.encode(
        {
            "arguments": receipt.arguments,
            "actor": receipt.actor.to_dict(),
            "at": receipt.at,
            "verdict": receipt.verdict.to_dict(),
            "version": receipt.version,
            "operation": receipt.operation,
            "amount": receipt.amount,
            "facts": receipt.facts,
            "context": receipt._context,
        }
    )


def add(db: Connection, receipt: Receipt) -> None:
    """The receipt, its audit entry, and its effect on the waiting list."""
    record = record_of(receipt)
    row = {"id": receipt.id, "case_id": receipt.case, "action": receipt.action, "record": record}
    run(db, _INSERT, {**row, "actor_id": receipt.actor.id, "status": receipt.status})
    if not receipt.operation and outbox.is_watched(db, receipt):
        _announce(db, receipt)
    _update_holds(db, receipt)
    audit.append(
        db,
        receipt.case,
        "started" if receipt.operation else "decided",
        receipt.actor.id,
        receipt.at,
        receipt=receipt.id,
        action=receipt.action,
        status=receipt.status,
        record_sha256=audit.sha256(record),
    )


def _announce(db: Connection, receipt: Receipt) -> None:
    """A call that comes back to the same wait is not news."""
    if receipt.status == "held":
        call = {name: receipt._context[name] for name in ("subject", "digest")}
        before = db.scalar(select(holds.c.receipt_id).filter_by(**call, actor_id=receipt.actor.id))
        if before and waits_for(get(db, before).verdict) == waits_for(receipt.verdict):
            return
    outbox.tell(db, receipt.status, receipt, receipt.at)
    for question in receipt.questions if receipt.status == "held" else ():
        outbox.ask(db, question, receipt)


def waits_for(verdict: Verdict) -> tuple[Any, ...]:
    return verdict.reason, set(verdict.questions), set(verdict.approvals)


def _update_holds(db: Connection, receipt: Receipt) -> None:
    call = {name: receipt._context[name] for name in ("subject", "digest")}
    call["actor_id"] = receipt.actor.id
    if receipt.status != "held":
        # One actor's refusal says nothing about another's wait for the same call.
        run(db, _END_ALL_HOLDS if receipt.operation else _END_HOLD, call)
        return
    latest = {
        "receipt_id": receipt.id,
        "reason": "approval" if receipt.verdict.approvals else receipt.reason or "",
        "questions": codec.encode(receipt.questions),
        "amount": codec.encode(receipt.amount),
    }
    upsert(db, holds, {**call, **latest, "first_receipt_id": receipt.id}, tuple(latest))


def set_outcome(
    db: Connection, receipt: Receipt, event: str, by: str, at: datetime, **details: Any
) -> None:
    """Store the `status`, `value` and `note` that `receipt` now has."""
    outcome = codec.encode({"value": receipt.value, "note": receipt.note})
    run(db, _SET_OUTCOME, {"receipt": receipt.id, "status": receipt.status, "outcome": outcome})
    details |= {"receipt": receipt.id, "status": receipt.status, "note": receipt.note}
    audit.append(db, receipt.case, event, by, at, **details, outcome_sha256=audit.sha256(outcome))
    outbox.tell(db, receipt.status, receipt, at, by=by)


def check_id(id: Any) -> None:
    if not isinstance(id, str):
        raise bad_input("bad-name", f"an id is text, such as receipt.id, not {describe(id)}")


def get(db: Connection, id: str) -> Receipt:
    check_id(id)
    row = db.execute(_BY_ID, {"id": id}).first() if id.isprintable() else None
    if row is None:
        raise NotFound(f'there is no receipt "{shorten(id, 60)}"')
    return from_row(row)


def from_row(row: Row[Any]) -> Receipt:
    record = codec.decode(row.record)
    return Receipt(
        row.id,
        row.status,
        row.action,
        record["arguments"],
        Actor.from_dict(record["actor"]),
        row.case_id,
        record["at"],
        Verdict.from_dict(record["verdict"]),
        record["version"],
        record["operation"],
        record["amount"],
        facts=record["facts"],
        _context=record["context"],
        **(codec.decode(row.outcome) if row.outcome else {}),
    )


def latest(
    db: Connection,
    *,
    case: str | None = None,
    status: Status | None = None,
    before: str | None = None,
    limit: int | None = 50,
) -> list[Receipt]:
    """Newest first. `before` is the last id of the page before."""
    query = select(receipts).order_by(receipts.c.id.desc()).limit(at_most(limit))
    if case is not None:
        query = query.where(receipts.c.case_id == check_name(case, "case"))
    if status is not None:
        if status not in (known := get_args(Status)):
            message = f"a status is one of {', '.join(known)}, not {describe(status)}"
            raise bad_input("bad-status", message)
        query = query.where(receipts.c.status == status)
    if before is not None:
        query = query.where(receipts.c.id < check_name(before, "before"))
    return [from_row(row) for row in db.execute(query)]


def waiting(db: Connection, limit: int | None = None) -> list[Receipt]:
    """The latest receipt of each call that is held now, the longest wait first."""
    query = select(receipts).join(holds, holds.c.receipt_id == receipts.c.id)
    query = query.order_by(holds.c.first_receipt_id).limit(at_most(limit))
    return [from_row(row) for row in db.execute(query)]


def is_waiting(db: Connection, receipt: Receipt) -> bool:
    """Whether the wait that `receipt` was part of is still on."""
    query = select(holds.c.subject).where(
        holds.c.subject == receipt._context["subject"],
        holds.c.digest == receipt._context["digest"],
        holds.c.actor_id == receipt.actor.id,
        holds.c.first_receipt_id <= receipt.id,
    )
    return receipt.status == "held" and db.execute(query).first() is not None
