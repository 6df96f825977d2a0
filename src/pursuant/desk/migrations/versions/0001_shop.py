"""Payouts, the outbox, and the shop."""

from typing import Any

import sqlalchemy as sa
from alembic.operations import Operations

revision = "0001"
down_revision = None

_TIME = sa.DateTime(timezone=True)
_COUNTER = sa.BigInteger().with_variant(sa.Integer, "sqlite")
_LIVE = sa.text("status IN ('sending', 'pending', 'succeeded')")
_MOVES = (
    "'SUBMITTED>APPROVED', 'SUBMITTED>DENIED', 'SUBMITTED>NEEDS_REVIEW',"
    " 'NEEDS_REVIEW>APPROVED', 'NEEDS_REVIEW>DENIED', 'APPROVED>PAID'"
)
# The name of each guard, the write that it watches, when it stops it, and what it says.
_GUARDS = (
    (
        "desk_request_starts",
        "INSERT ON desk_refund_requests",
        "NEW.status <> 'SUBMITTED'",
        "a request starts as SUBMITTED",
    ),
    (
        "desk_request_moves",
        "UPDATE ON desk_refund_requests",
        f"NEW.status <> OLD.status AND OLD.status || '>' || NEW.status NOT IN ({_MOVES})",
        "a request cannot move between these states",
    ),
    (
        "desk_request_paid",
        "UPDATE ON desk_refund_requests",
        "NEW.status = 'PAID' AND NOT EXISTS (SELECT 1 FROM desk_refunds WHERE request_id = NEW.id)",
        "a request is PAID only with its refund",
    ),
    (
        "desk_refund_approved",
        "INSERT ON desk_refunds",
        "NOT EXISTS (SELECT 1 FROM desk_refund_requests"
        " WHERE id = NEW.request_id AND status = 'APPROVED')",
        "only an APPROVED request is paid",
    ),
)


def _column(name: str, kind: Any = sa.Text, *more: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, *more, nullable=False, **options)


def _texts(names: str) -> list[sa.Column[Any]]:
    return [_column(name) for name in names.split()]


def upgrade(op: Operations) -> None:
    _payouts(op)
    _orders(op)
    _refunds(op)
    for guard in _GUARDS:
        _guard(op, *guard)


def _payouts(op: Operations) -> None:
    op.create_table(
        "desk_payouts",
        _column("number", _COUNTER, primary_key=True),
        _column("receipt_id", unique=True),
        *_texts("operation_id idempotency_key case_id currency"),
        _column("attempt", sa.Integer),
        _column("claim", index=True),
        _column("status", index=True),
        _column("amount", sa.BigInteger, sa.CheckConstraint("amount > 0")),
        *(sa.Column(n, sa.Text, index=True) for n in ("request_id", "customer_id", "charge_id")),
        sa.Column("provider_id", sa.Text, unique=True),
        sa.Column("failure", sa.Text),
        _column("terms", sa.JSON),
        _column("created_at", _TIME),
    )
    live: dict[str, Any] = {"sqlite_where": _LIVE, "postgresql_where": _LIVE}
    op.create_index("desk_paid_once", "desk_payouts", ["claim"], unique=True, **live)
    op.create_table(
        "desk_events",
        _column("number", _COUNTER, primary_key=True),
        *_texts("type case_id data"),
        _column("at", _TIME),
        sqlite_autoincrement=True,
    )


def _orders(op: Operations) -> None:
    op.create_table(
        "desk_purchases",
        _column("id", primary_key=True),
        _column("customer_id", index=True),
        _column("purchased_at", _TIME),
        _column("price", sa.BigInteger, sa.CheckConstraint("price >= 0")),
        _column("shipping", sa.BigInteger, sa.CheckConstraint("shipping >= 0")),
        _column("currency"),
        sa.Column("charge_id", sa.Text, index=True),
    )
    op.create_table(
        "desk_returns",
        _column("operation_id", primary_key=True),
        _column("purchase_id", sa.Text, sa.ForeignKey("desk_purchases.id"), index=True),
        *_texts("proof reference recorded_by"),
        _column("recorded_at", _TIME),
    )
    op.create_table(
        "desk_refund_requests",
        _column("id", primary_key=True),
        _column("number", sa.BigInteger, unique=True),
        _column("operation_id", unique=True),
        _column("purchase_id", sa.Text, sa.ForeignKey("desk_purchases.id"), index=True),
        _column("status", index=True),
        *_texts("case_id reason submitted_by"),
        _column("submitted_at", _TIME),
    )


def _refunds(op: Operations) -> None:
    op.create_table(
        "desk_store_credits",
        _column("id", primary_key=True),
        _column("customer_id", index=True),
        _column("balance", sa.BigInteger, sa.CheckConstraint("balance >= 0")),
        _column("currency"),
        _column("pooled", sa.Boolean),
        _column("opened_at", _TIME),
    )
    pooled: dict[str, Any] = dict.fromkeys(("sqlite_where", "postgresql_where"), sa.text("pooled"))
    owner = ["customer_id", "currency"]
    op.create_index("desk_one_balance", "desk_store_credits", owner, unique=True, **pooled)
    op.create_table(
        "desk_refunds",
        _column("id", primary_key=True),
        _column("request_id", sa.Text, sa.ForeignKey("desk_refund_requests.id"), unique=True),
        _column("amount", sa.BigInteger, sa.CheckConstraint("amount > 0")),
        *_texts("currency method status"),
        sa.Column("store_credit_id", sa.Text, sa.ForeignKey("desk_store_credits.id"), index=True),
        _column("created_at", _TIME),
    )


def _guard(op: Operations, name: str, write: str, broken: str, message: str) -> None:
    trigger = f"CREATE TRIGGER {name} BEFORE {write} FOR EACH ROW"
    if op.get_bind().dialect.name == "sqlite":
        op.execute(f"{trigger} WHEN {broken} BEGIN SELECT RAISE(ABORT, '{message}'); END")
        return
    op.execute(
        f"CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN"
        f" IF {broken} THEN RAISE check_violation USING MESSAGE = '{message}'; END IF;"
        " RETURN NEW; END $$"
    )
    op.execute(f"{trigger} EXECUTE FUNCTION {name}()")
