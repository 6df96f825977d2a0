"""The outbox of webhook events."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    time = sa.DateTime(timezone=True)
    op.create_table(
        "pursuant_outbox",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("webhook", sa.Text, primary_key=True),
        sa.Column("body", sa.Text, nullable=False),
        sa.Column("created_at", time, nullable=False),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("due_at", time),
        sa.Column("error", sa.Text),
    )
    op.create_index("pursuant_outbox_due", "pursuant_outbox", ["webhook", "due_at"])
    op.create_table(
        "pursuant_subscriptions",
        sa.Column("webhook", sa.Text, primary_key=True),
        sa.Column("events", sa.Text, nullable=False),
    )
    op.create_table(
        "pursuant_cursors",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("position", sa.BigInteger, nullable=False),
    )
