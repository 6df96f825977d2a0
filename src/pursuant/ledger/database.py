"""Connections, transactions and locks. All that differs between the databases is here."""

from __future__ import annotations

import hashlib
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

import filelock
from sqlalchemy import (
    URL,
    Connection,
    Engine,
    Executable,
    StaticPool,
    Table,
    create_engine,
    event,
    exc,
    make_url,
    text,
)

from pursuant.base.clock import utc_now
from pursuant.base.errors import LedgerError
from pursuant.ledger import migrations

DEFAULT_TIMEOUT = 10.0  # seconds to wait for a lock; `?timeout=` in the URL changes it
_LOCK = text("SELECT pg_advisory_xact_lock(:id)")


class Ledger:
    """One database. It is safe to share between threads, and to inherit across a fork."""

    def __init__(self, url: str, clock: Callable[[], datetime] = utc_now) -> None:
        self.clock = clock
        self._url, self._timeout = _parse(url)
        self.name = self._url.set(query={}).render_as_string(hide_password=True)
        self._is_sqlite = self._url.get_backend_name() == "sqlite"
        self._in_memory = self._is_sqlite and self._url.database in (None, "", ":memory:")
        self._engine = self._sqlite() if self._is_sqlite else self._postgresql()
        self._adopt_process()
        try:
            self._migrate()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A connection that takes no lock. Each statement sees the latest commit."""
        if os.getpid() != self._pid:
            self._engine.dispose(close=False)  # the parent still uses those connections
            self._adopt_process()
        try:
            with self._turn if self._in_memory else nullcontext(), self._engine.connect() as db:
                yield db
        except (exc.DBAPIError, exc.TimeoutError) as error:
            raise self._failure(getattr(error, "orig", error)) from error

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """A connection whose statements all see the ledger as of the first."""
        with self.read() as db:
            repeatable = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
            db.exec_driver_sql("BEGIN" if self._is_sqlite else repeatable)
            yield db

    @contextmanager
    def write(self, locks: Iterable[str] = ()) -> Iterator[Connection]:
        """A transaction that is durable on leaving, and excludes others that name the same locks.

        Append to one case's audit trail at most: its row is locked too, after these.
        """
        with self.read() as db, self._one_writer() if self._is_sqlite else nullcontext():
            try:
                if self._is_sqlite:
                    db.exec_driver_sql("BEGIN IMMEDIATE")
                else:
                    for id in sorted(set(map(_lock_id, locks))):  # in one order: no deadlock
                        db.execute(_LOCK, {"id": id})
                yield db
                db.commit()
            except BaseException:
                db.rollback()
                raise

    @contextmanager
    def _one_writer(self) -> Iterator[None]:
        # SQLite checkpoints after it has released its own write lock, and versions before 3.51.3
        # are reported to corrupt the log if another connection writes just then. This lock covers
        # the checkpoint too. It also hands over faster than SQLite's back-off under contention.
        if not self._turn.acquire(timeout=self._timeout):
            raise self._failure("database is locked")
        try:
            with self._file_lock():
                yield
        except filelock.Timeout:
            raise self._failure("database is locked") from None
        finally:
            self._turn.release()

    def _file_lock(self) -> AbstractContextManager[Any]:
        try:
            return nullcontext() if self._in_memory else self._lock.acquire(poll_interval=0.001)
        except filelock.Timeout:
            raise
        except OSError as error:
            raise self._failure(error) from error

    def _adopt_process(self) -> None:
        self._pid = os.getpid()
        self._turn = threading.RLock()
        if self._is_sqlite and not self._in_memory:
            path = f"{self._url.database}.lock"
            self._lock = filelock.FileLock(path, timeout=self._timeout, thread_local=False)

    def _failure(self, cause: object) -> LedgerError:
        return LedgerError(f"the ledger {self.name} cannot be used: {str(cause).strip()}")

    def _sqlite(self) -> Engine:
        options = {"timeout": self._timeout, "isolation_level": None, "check_same_thread": False}
        pool = {"poolclass": StaticPool} if self._in_memory else {"max_overflow": -1}
        engine = create_engine(self._url, connect_args=options, hide_parameters=True, **pool)

        @event.listens_for(engine, "connect")
        def durable(connection: Any, _: Any) -> None:
            connection.execute("PRAGMA synchronous = FULL")
            connection.execute("PRAGMA fullfsync = ON")  # on macOS, fsync alone is not durable

        return engine

    def _postgresql(self) -> Engine:
        try:
            engine = create_engine(
                self._url,
                connect_args={"connect_timeout": max(round(self._timeout), 2)},
                isolation_level="READ COMMITTED",
                hide_parameters=True,
                pool_pre_ping=True,
                pool_size=10,
                pool_timeout=self._timeout,
            )
        except ImportError:
            raise self._failure('PostgreSQL needs the "postgres" extra of pursuant') from None

        @event.listens_for(engine, "connect")
        def durable(connection: Any, _: Any) -> None:
            connection.execute(f"SET lock_timeout = {max(round(self._timeout * 1000), 1)}")
            if connection.execute("SHOW synchronous_commit").fetchone()[0] == "off":
                connection.execute("SET synchronous_commit = on")
            connection.commit()

        return engine

    def _migrate(self) -> None:
        with self.read() as db:
            if self._is_sqlite and db.exec_driver_sql("PRAGMA journal_mode").scalar() != "wal":
                with self._one_writer():
                    db.exec_driver_sql("PRAGMA journal_mode = WAL").close()
            if migrations.is_current(db):
                return
        with _MIGRATING, self.write(["schema"]) as db:
            migrations.upgrade(db)


_MIGRATING = threading.Lock()  # Alembic keeps its context in a global


def _parse(text: str) -> tuple[URL, float]:
    expected = "the ledger must be sqlite:///FILE or postgresql://USER@HOST/DATABASE"
    try:
        url = make_url(text)
        timeout = float(str(url.query.get("timeout", DEFAULT_TIMEOUT)))
    except (exc.ArgumentError, ValueError):
        raise LedgerError(expected) from None  # the text may hold a password, so it is not shown
    if not 0 <= timeout <= 86_400:
        raise LedgerError("the ledger's timeout must be from 0 to 86400 seconds")
    url = url.difference_update_query(["timeout"])
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg"), timeout
    if url.get_backend_name() != "sqlite" or url.host:
        raise LedgerError(expected)
    if url.database and url.database != ":memory:":
        # Fixed now: after a change of directory, a relative path would open an empty ledger.
        url = url.set(database=str(Path(url.database).resolve()))
    return url.set(drivername="sqlite"), timeout


def _lock_id(name: str) -> int:
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:8], signed=True)


def upsert(db: Connection, table: Table, rows: Any, update: tuple[str, ...] = ()) -> None:
    """Insert a row or a list of rows. Where the key exists, set only the `update` columns."""
    db.execute(_upsert(db.dialect.name, table, update), rows)


def insert_for(dialect: str, table: Table) -> Any:
    """An INSERT that has the dialect's ON CONFLICT."""
    if dialect == "sqlite":
        from sqlalchemy.dialects import sqlite

        return sqlite.insert(table)
    from sqlalchemy.dialects import postgresql

    return postgresql.insert(table)


@cache
def _upsert(dialect: str, table: Table, update: tuple[str, ...]) -> Executable:
    insert = insert_for(dialect, table)
    statement: Executable = insert.on_conflict_do_nothing()
    if update:
        values = {name: insert.excluded[name] for name in update}
        statement = insert.on_conflict_do_update(index_elements=table.primary_key, set_=values)
    return statement
