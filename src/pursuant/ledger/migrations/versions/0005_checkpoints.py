"""Checkpoints, what finds them, and the operations that were run for them."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "pursuant_checkpoints",
        sa.Column("number", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        *(
            sa.Column(each, sa.Text, nullable=False)
            for each in ("case_id", "id", "digest", "lifted")
        ),
        sa.Column("stored_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("document", sa.Text, nullable=False),
    )
    op.create_table(
        "pursuant_checkpoint_terms",
        sa.Column("term", sa.Text, primary_key=True),
        sa.Column("number", sa.BigInteger, primary_key=True),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "pursuant_checkpoint_runs",
        sa.Column("fingerprint", sa.Text, primary_key=True),
        sa.Column("operation_id", sa.Text, nullable=False),
        sqlite_with_rowid=False,
    )
