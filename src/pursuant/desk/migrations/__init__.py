"""The desk's own Alembic history. Revisions are `versions/NNNN_name.py`, in order."""

from __future__ import annotations

from pathlib import Path

from sqlalchemy import Connection, inspect

from pursuant import LedgerError

_VERSION_TABLE = "desk_schema"
_HERE = Path(__file__).parent
REVISIONS = sorted(file.name[:4] for file in (_HERE / "versions").glob("[0-9]*.py"))


def current(db: Connection) -> str | None:
    found = None
    if inspect(db).has_table(_VERSION_TABLE):
        found = db.exec_driver_sql(f"SELECT version_num FROM {_VERSION_TABLE}").scalar()
    if found is not None and found not in REVISIONS:
        raise LedgerError(f"the desk's tables have schema {found}, from a later Pursuant: upgrade")
    return found


def upgrade(db: Connection, target: str = REVISIONS[-1]) -> None:
    """Inside the caller's transaction.

    Each revision is handed its `Operations`: `alembic.op` is a global, which the ledger's own
    migrations may be using in another thread.
    """
    from alembic.operations import Operations
    from alembic.runtime.migration import MigrationContext
    from alembic.script import ScriptDirectory

    history = ScriptDirectory(str(_HERE))
    context = MigrationContext.configure(db, opts={"version_table": _VERSION_TABLE})
    for revision in reversed(list(history.iterate_revisions(target, current(db)))):
        revision.module.upgrade(Operations(context))
    context.stamp(history, target)
