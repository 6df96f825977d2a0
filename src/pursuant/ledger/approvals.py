"""Approvals. Each covers one rule's need for one exact call, and runs nothing."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, select

from pursuant.base.actor import Actor
from pursuant.base.data import require_text
from pursuant.base.errors import NotPermitted, bad_input
from pursuant.ledger import audit, codec, operations, outbox, receipts
from pursuant.ledger.database import Ledger
from pursuant.ledger.receipt import Receipt
from pursuant.ledger.schema import approvals
from pursuant.ledger.statements import run, upsert
from pursuant.policy.verdict import Need

DEFAULT_LIFETIME = timedelta(hours=24)
_FOR_CALL = select(approvals).where(
    approvals.c.subject == bindparam("subject"), approvals.c.digest == bindparam("digest")
)


@dataclass(frozen=True, slots=True)
class Approval:
    """A person's latest word on a need: approved, rejected, revoked or expired."""

    need: Need
    state: str
    by: str
    reason: str
    expires_at: datetime | None
    used_by: str | None  # the operation that it let start

    def stands(self, now: datetime) -> bool:
        return self.state == "approved" and self.expires_at is not None and now < self.expires_at

    def covers(self, operation: str, caller: Actor, now: datetime) -> bool:
        # Whoever approved a call cannot then make it on the strength of that approval.
        return self.stands(now) and self.by != caller.id and self.used_by in (None, operation)


def for_call(db: Connection, subject: str, digest: str) -> list[Approval]:
    return [
        Approval(
            Need(row.rule, row.key),
            row.state,
            row.actor_id,
            codec.decode(row.reason),
            row.expires_at,
            row.used_by,
        )
        for row in run(db, _FOR_CALL, {"subject": subject, "digest": digest})
    ]


def for_receipt(db: Connection, receipt: Receipt) -> list[Approval]:
    return for_call(db, receipt._context["subject"], receipt._context["digest"])


def use(db: Connection, subject: str, digest: str, operation: str) -> None:
    call = (approvals.c.subject == subject) & (approvals.c.digest == digest)
    db.execute(approvals.update().where(call, _is_approved()).values(used_by=operation))


def end_all(db: Connection, subject: str) -> None:
    """A released operation starts afresh, and needs its approvals afresh."""
    every = approvals.update().where(approvals.c.subject == subject, _is_approved())
    db.execute(every.values(state="revoked"))


def _is_approved() -> ColumnElement[bool]:
    return approvals.c.state == "approved"


def require_person(by: Actor, deed: str) -> None:
    if not isinstance(by, Actor):
        raise NotPermitted(f"only an Actor can {deed}: a name is not an identity")
    if by.kind.strip().lower() == "agent":
        raise NotPermitted(f"{by.id} is an agent, and an agent cannot {deed}")


def approve(
    ledger: Ledger, id: str, by: Actor, reason: str = "", lifetime: timedelta = DEFAULT_LIFETIME
) -> None:
    if not (isinstance(lifetime, timedelta) and timedelta(0) < lifetime <= timedelta(days=366)):
        message = "an approval must last for a positive timedelta, up to a year"
        raise bad_input("bad-duration", message)
    _record(ledger, id, by, "approved", reason, lifetime)


def reject(ledger: Ledger, id: str, by: Actor, reason: str = "") -> None:
    _record(ledger, id, by, "rejected", reason)


def revoke(ledger: Ledger, id: str, by: Actor, reason: str = "") -> None:
    _record(ledger, id, by, "revoked", reason)


def _record(
    ledger: Ledger, id: str, by: Actor, state: str, reason: str, lifetime: timedelta | None = None
) -> None:
    require_text(reason, "a reason")
    with ledger.read() as db:
        receipt = receipts.get(db, id)
    needs = _needs_open_to(by, receipt)
    call = {name: receipt._context[name] for name in ("subject", "digest")}
    # Under the call's own lock: a revocation either comes before the intent or is told it is late.
    with ledger.write([call["subject"]]) as db:
        _check_still_open(db, receipt, needs, state)
        now = ledger.clock()
        word: dict[str, Any] = {
            "state": state,
            "receipt_id": id,
            "actor_id": by.id,
            "reason": codec.encode(reason),
            "expires_at": now + lifetime if lifetime else None,
            "used_by": None,
        }
        rows = [{**call, "rule": need.rule, "key": need.by, **word} for need in needs]
        upsert(db, approvals, rows, tuple(word))
        details = {"rules": [need.rule for need in needs], "expires_at": word["expires_at"]}
        audit.append(db, receipt.case, state, by.id, now, receipt=id, reason=reason, **details)
        outbox.tell(db, state, receipt, now, by=by.id, reason=reason, **details)


def _needs_open_to(by: Actor, receipt: Receipt) -> list[Need]:
    require_person(by, "approve, reject or revoke")
    if receipt.status != "held" or not receipt.verdict.approvals:
        state = f"held for a {receipt.reason}" if receipt.status == "held" else receipt.status
        raise NotPermitted(f"{receipt.id} is not waiting for an approval: it is {state}")
    if by.id == receipt.actor.id:
        raise NotPermitted(f"{by.id} made this call, and so cannot decide its approval")
    if needs := [need for need in receipt.verdict.approvals if need.by in by.keys]:
        return needs
    keys = " or ".join(dict.fromkeys(need.by for need in receipt.verdict.approvals))
    raise NotPermitted(f"this approval needs the key {keys}, which {by.id} does not hold")


def _check_still_open(db: Connection, receipt: Receipt, needs: list[Need], state: str) -> None:
    given = [each for each in for_receipt(db, receipt) if each.need in needs]
    started = [operations.get(db, each.used_by) for each in given if each.used_by]
    if receipts.is_waiting(db, receipt):
        return
    if any(intent and intent.state in operations.COUNTED for intent in started):
        raise NotPermitted(f"the approval of {receipt.id} has been used: the call has started")
    # A call that was since refused, or failed, may come back: its approval can still be changed.
    if not given and state == "approved":
        raise NotPermitted(f"{receipt.id} is no longer waiting: the call was decided again")
