"""A fact source that is one SQL query. The database itself refuses to let it write."""

from __future__ import annotations

import os
import sqlite3
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, NullPool, create_engine, exc, make_url, text

from pursuant.base import limits
from pursuant.base.errors import shorten
from pursuant.base.extras import needs_extra
from pursuant.connectors.deadline import too_slow, within
from pursuant.connectors.declared import SqlFacts
from pursuant.connectors.environment import Unavailable, expand
from pursuant.expr.values import key_text

_EXPECTED = "the database must be sqlite:///FILE or postgresql://USER@HOST/DATABASE"
_CANCELLED = "57014"


class SqlSource:
    def __init__(self, declared: SqlFacts, folder: Path) -> None:
        self._declared, self._folder = declared, folder
        self._query = text(declared.sql)
        self._engines: dict[int, Engine] = {}  # by process: connections do not survive a fork

    def __call__(self, key: Any) -> Any:
        engine, in_use = self._engine(), []

        def read() -> list[dict[str, Any]]:
            with engine.connect() as db:
                in_use.append(db.connection.driver_connection)
                return self._rows(db, key)

        def interrupt() -> None:  # PostgreSQL has its own time-out
            if isinstance(in_use[0], sqlite3.Connection):
                in_use[0].interrupt()

        try:
            rows = within(self._declared.timeout, read, interrupt)
        except exc.SQLAlchemyError as error:
            raise self._failure(getattr(error, "orig", None)) from None
        if self._declared.many:
            return rows
        if len(rows) > 1:
            raise Unavailable("the query gave several rows: make it give one, or say many: true")
        return rows[0] if rows else None

    def _rows(self, db: Connection, key: Any) -> list[dict[str, Any]]:
        if db.dialect.name == "postgresql":
            milliseconds = max(round(self._declared.timeout * 1000), 1)
            db.exec_driver_sql("SET TRANSACTION READ ONLY")
            db.exec_driver_sql(f"SET LOCAL statement_timeout = {milliseconds}")
        if db.dialect.name == "postgresql" or type(key) is not int:
            key = key_text(key)  # PostgreSQL reads text as whatever type the column has
        with db.execute(self._query, {"key": key}, execution_options={"yield_per": 1000}) as result:
            names, rows = list(result.keys()), result.fetchmany(limits.FACT_ROWS + 1)
        if len(set(names)) < len(names):
            raise Unavailable("two of the query's columns have one name: rename one with AS")
        if len(rows) > limits.FACT_ROWS:
            raise Unavailable(f"the query gave over {limits.FACT_ROWS:,} rows")
        return [dict(zip(names, row, strict=True)) for row in rows]

    def _failure(self, cause: Any) -> Unavailable:
        """What a server says of a query is shown. A failure to connect may quote the address."""
        if isinstance(cause, sqlite3.Error):
            return Unavailable(f"the query failed: {shorten(str(cause))}")
        state = getattr(cause, "sqlstate", None)
        if state == _CANCELLED:
            return too_slow(self._declared.timeout)
        if state and state[:2] not in ("08", "28", "3D"):
            return Unavailable(f"the query failed: {shorten(cause.diag.message_primary)}")
        return Unavailable("the database cannot be reached, or refused the login or the key")

    def _engine(self) -> Engine:
        if (pid := os.getpid()) not in self._engines:
            try:
                self._engines.setdefault(pid, self._open(make_url(expand(self._declared.database))))
            except (exc.ArgumentError, ValueError):
                raise Unavailable(_EXPECTED) from None
            except ImportError:
                raise Unavailable(needs_extra("postgres", "PostgreSQL")) from None
        return self._engines[pid]

    def _open(self, url: URL) -> Engine:
        timeout = self._declared.timeout
        if url.get_backend_name() in ("postgres", "postgresql"):
            return create_engine(
                url.set(drivername="postgresql+psycopg"),
                connect_args={"connect_timeout": max(round(timeout), 2)},
                hide_parameters=True,
                pool_pre_ping=True,
                pool_timeout=timeout,
            )
        if url.get_backend_name() != "sqlite" or not url.database:
            raise Unavailable(_EXPECTED)
        file = (self._folder / url.database).as_uri()

        def connect() -> sqlite3.Connection:
            return sqlite3.connect(f"{file}?mode=ro", timeout, uri=True, check_same_thread=False)

        return create_engine("sqlite://", creator=connect, poolclass=NullPool)

    def close(self) -> None:
        if engine := self._engines.pop(os.getpid(), None):
            engine.dispose()
