"""Teams, their paid periods, requests to refund a period, and what finance keeps."""

from functools import partial

import sqlalchemy as sa
from alembic.operations import Operations

revision = "0002"
down_revision = "0001"

_TIME = sa.DateTime(timezone=True)
_required = partial(sa.Column, nullable=False)


def upgrade(op: Operations) -> None:
    op.create_table(
        "desk_teams",
        _required("id", sa.Text, primary_key=True),
        *(_required(name, _TIME) for name in ("anchored_at", "paid_until", "counted_until")),
        _required("renews", sa.Boolean),
        _required("exports_used", sa.Integer, sa.CheckConstraint("exports_used >= 0")),
        sa.Column("stopped_until", _TIME),
    )
    op.create_table(
        "desk_periods",
        _required("id", sa.Text, primary_key=True),
        _required("team_id", sa.Text, sa.ForeignKey("desk_teams.id"), index=True),
        *(_required(name, _TIME) for name in ("starts_at", "ends_at")),
        _required("amount", sa.BigInteger, sa.CheckConstraint("amount > 0")),
        *(_required(name, sa.Text) for name in ("currency", "charge_id")),
    )
    op.create_table(
        "desk_period_requests",
        _required("id", sa.Text, primary_key=True),
        _required("number", sa.BigInteger, unique=True),
        _required("operation_id", sa.Text, unique=True),
        _required("period_id", sa.Text, sa.ForeignKey("desk_periods.id"), index=True),
        _required("status", sa.Text, index=True),
        *(_required(name, sa.Text) for name in ("case_id", "reason", "submitted_by")),
        _required("submitted_at", _TIME),
        sa.Column("entitlement", sa.Text, index=True),
        sa.CheckConstraint("status IN ('SUBMITTED', 'DENIED', 'PAID', 'MERGED')"),
    )
    op.create_table(
        "desk_finance_records",
        _required("payout", sa.BigInteger, sa.ForeignKey("desk_payouts.number"), primary_key=True),
        _required("record", sa.Text),
    )
