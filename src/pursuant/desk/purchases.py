"""Adding purchases: all or none, and harmless to repeat."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from sqlalchemy import select

from pursuant import InputError
from pursuant.base.clock import moment
from pursuant.base.data import check_name
from pursuant.base.errors import Place, Problem, bad_input
from pursuant.desk.books import Books, units_of
from pursuant.desk.records import Purchase
from pursuant.desk.schema import purchases

LONGEST_ID = 200  # it must still fit in the name of a case
MOST_PROBLEMS = 20
_BATCH = 900  # under every database's limit on bound values


def add(books: Books, new: Iterable[Purchase]) -> int:
    """`new` may be a mapping to the place that each purchase was read from."""
    places: Mapping[Purchase, Place] = new if isinstance(new, Mapping) else {}
    rows: dict[str, tuple[dict[str, Any], Place | None]] = {}
    for purchase in new:
        place = places.get(purchase)
        row = _row(purchase, place)
        if rows.setdefault(purchase.id, (row, place))[0] != row:
            raise bad_input("repeated-id", f"{purchase.id} is given twice", place)
    ids = list(rows)
    # Not the desk's own lock: on PostgreSQL, refunds go on during a long import.
    with books.gate.transaction(lock="purchases") as db:
        problems = []
        for start in range(0, len(ids), _BATCH):
            known = select(purchases).where(purchases.c.id.in_(ids[start : start + _BATCH]))
            for stored in db.execute(known):
                row, place = rows.pop(stored.id)
                if stored.charge_id is None and row["charge_id"]:  # a blank may be filled in
                    blank = purchases.update().filter_by(id=stored.id)
                    db.execute(blank.values(charge_id=row["charge_id"]))
                problems += _differences(stored._asdict(), row, place)
        if problems:
            raise InputError(*problems[:MOST_PROBLEMS])
        if rows:
            db.execute(purchases.insert(), [row for row, _ in rows.values()])
    return len(rows)


def _row(purchase: Purchase, place: Place | None) -> dict[str, Any]:
    try:
        if len(check_name(purchase.id, "a purchase's id")) > LONGEST_ID:
            raise ValueError(f"its id is over {LONGEST_ID} characters")
        if purchase.price.currency != purchase.shipping.currency:
            raise ValueError("its price and its shipping are in different currencies")
        charge = purchase.charge_id
        return {
            "id": purchase.id,
            "customer_id": check_name(purchase.customer_id, "its customer"),
            "purchased_at": moment(purchase.purchased_at),
            "price": units_of(purchase.price),
            "shipping": units_of(purchase.shipping),
            "currency": purchase.price.currency,
            "charge_id": None if charge is None else check_name(charge, "its charge"),
        }
    except ValueError as error:
        why = error.problems[0].message if isinstance(error, InputError) else error
        raise bad_input("bad-purchase", f"purchase {purchase.id!r:.60}: {why}", place) from None


def _differences(stored: dict[str, Any], row: dict[str, Any], place: Place | None) -> list[Problem]:
    changed = [n for n in row if row[n] != stored[n] and None not in (row[n], stored[n])]
    if not changed:
        return []
    message = f"{row['id']} is already on record with another {' and '.join(changed)}"
    return [Problem("purchase-changed", message, place, "a purchase is never overwritten")]
