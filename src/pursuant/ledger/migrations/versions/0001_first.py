"""Policy versions, receipts, operations, approvals and the audit trail."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_TIME = sa.DateTime(timezone=True)
_UNSETTLED = sa.text("state IN ('running', 'uncertain')")


def _table(name: str, key: str, required: str, optional: str = "", **options: Any) -> None:
    def column(column: str) -> sa.Column[Any]:
        kind: Any = _TIME if column.endswith("_at") else sa.Text
        if column in ("length", "seq", "attempt"):
            kind = sa.Integer
        elif column == "number":
            kind = sa.BigInteger().with_variant(sa.Integer, "sqlite")
        is_key = column in key.split()
        return sa.Column(column, kind, primary_key=is_key, nullable=column in optional.split())

    op.create_table(name, *map(column, f"{key} {required} {optional}".split()), **options)


def upgrade() -> None:
    _table("pursuant_folders", "digest", "files")
    _table("pursuant_versions", "digest", "folder file answers opened_at")
    _table("pursuant_cases", "id", "length head updated_at", sqlite_with_rowid=False)
    _table("pursuant_audit", "number", "case_id seq entry hash")
    _table("pursuant_receipts", "id", "case_id action actor_id status record", "outcome")
    _table(
        "pursuant_operations",
        "id",
        "action digest state attempt idempotency_key receipt_id started_at lease_ends_at",
        "amount",
        sqlite_with_rowid=False,
    )
    _table("pursuant_terms", "term started_at operation_id", "", sqlite_with_rowid=False)
    _table(
        "pursuant_holds",
        "subject digest actor_id",
        "first_receipt_id receipt_id reason questions",
        "amount",
        sqlite_with_rowid=False,
    )
    _table(
        "pursuant_approvals",
        "subject digest rule key",
        "state receipt_id actor_id reason",
        "expires_at used_by",
        sqlite_with_rowid=False,
    )
    op.create_index("pursuant_audit_by_case", "pursuant_audit", ["case_id", "seq"], unique=True)
    op.create_index("pursuant_receipts_by_case", "pursuant_receipts", ["case_id", "id"])
    op.create_index(
        "pursuant_operations_unsettled",
        "pursuant_operations",
        ["started_at"],
        sqlite_where=_UNSETTLED,
        postgresql_where=_UNSETTLED,
    )
    _forbid_changes_to_the_audit_trail()


def _forbid_changes_to_the_audit_trail() -> None:
    if op.get_bind().dialect.name == "sqlite":
        for change in ("UPDATE", "DELETE"):
            op.execute(
                f"CREATE TRIGGER pursuant_audit_no_{change.lower()} BEFORE {change} "
                "ON pursuant_audit BEGIN SELECT RAISE(ABORT, 'the audit trail is append-only'); END"
            )
        return
    op.execute(
        "CREATE FUNCTION pursuant_append_only() RETURNS trigger LANGUAGE plpgsql AS "
        "$$ BEGIN RAISE EXCEPTION 'the audit trail is append-only'; END $$"
    )
    op.execute(
        "CREATE TRIGGER pursuant_audit_append_only BEFORE UPDATE OR DELETE OR TRUNCATE "
        "ON pursuant_audit EXECUTE FUNCTION pursuant_append_only()"
    )
