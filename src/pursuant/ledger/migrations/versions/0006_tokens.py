"""Tokens, and who is in each case."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "pursuant_tokens",
        sa.Column("hash", sa.Text, primary_key=True),
        *(sa.Column(each, sa.Text, nullable=False) for each in ("id", "use", "actor", "scope")),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True)),
        sa.Column("revoked_at", sa.DateTime(timezone=True)),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "pursuant_members",
        *(sa.Column(each, sa.Text, primary_key=True) for each in ("case_id", "actor_id", "scope")),
        sa.Column("granted_by", sa.Text),
        sa.Column("joined_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("removed_at", sa.DateTime(timezone=True)),
        sqlite_with_rowid=False,
    )
    op.create_index("pursuant_members_by_actor", "pursuant_members", ["actor_id", "case_id"])
