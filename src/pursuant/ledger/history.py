"""The calls that a ledger remembers: its receipts, and the shadows of calls made elsewhere."""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from typing import Any

from sqlalchemy import Connection, Row, Table, func, literal, null, select

from pursuant.ledger.database import Ledger
from pursuant.ledger.receipt import Receipt
from pursuant.ledger.receipts import record_of
from pursuant.ledger.schema import receipts, shadows

SHADOW = "shadow"  # a shadow's status, and the prefix of its id
_PAGE = 200


def add_shadow(db: Connection, receipt: Receipt) -> None:
    id = receipt.id.replace("rcpt", SHADOW, 1)
    row = {"id": id, "case_id": receipt.case, "action": receipt.action}
    db.execute(shadows.insert(), {**row, "record": record_of(receipt)})


class History:
    """Rows for `receipts.from_row`, oldest first, up to the moment that this was made."""

    def __init__(self, ledger: Ledger, *, only_shadows: bool = False) -> None:
        self.ledger, self.count = ledger, 0
        self._ends: dict[Table, str] = {}
        with ledger.read() as db:
            for table in (shadows,) if only_shadows else (receipts, shadows):
                count, last = db.execute(select(func.count(), func.max(table.c.id))).one()
                self._ends[table], self.count = last or "", self.count + count

    def __iter__(self) -> Iterator[Row[Any]]:
        return heapq.merge(*map(self._rows, self._ends), key=lambda row: row.id.partition("_")[2])

    def _rows(self, table: Table) -> Iterator[Row[Any]]:
        """A page at a time: one long transaction would stop the database from tidying up."""
        more = (literal(SHADOW).label("status"), null().label("outcome"))
        query = select(table, *more) if table is shadows else select(table)
        query = query.where(table.c.id <= self._ends[table]).order_by(table.c.id).limit(_PAGE)
        after = ""
        while True:
            with self.ledger.read() as db:
                page = db.execute(query.where(table.c.id > after)).all()
            if not page:
                return
            yield from page
            after = page[-1].id
