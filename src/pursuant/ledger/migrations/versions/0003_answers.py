"""The log of answers, and the questions that agents raise."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    time = sa.DateTime(timezone=True)
    op.create_table(
        "pursuant_answers",
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("record", sa.Text, nullable=False),
        sa.Column("logged_at", time, nullable=False),
        sa.Column("written_at", time),
    )
    texts = ("question", "ask", "actor_id", "case_id")
    op.create_table(
        "pursuant_asked",
        sa.Column("number", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        *(sa.Column(name, sa.Text, nullable=False) for name in texts),
        sa.Column("asked_at", time, nullable=False),
    )
