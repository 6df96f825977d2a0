"""The figures behind `totals`: earlier operations that have moved money, or may have."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime
from decimal import localcontext
from typing import Any

from sqlalchemy import Connection

from pursuant.base import limits
from pursuant.base.data import digest
from pursuant.base.money import Money
from pursuant.gate.call import Call, as_id
from pursuant.ledger import operations
from pursuant.policy.totals import PER_ACTOR, PER_CASE, PER_CURRENCY, Total


def _trait(per: str) -> str:
    return per if per in (PER_ACTOR, PER_CASE) else f"args.{per}"


def traits(call: Call) -> dict[str, Any]:
    """What an operation can be found by."""
    given = {f"args.{name}": as_id(x) for name, x in call.arguments.items() if x is not None}
    return {**given, PER_CASE: call.case, PER_ACTOR: call.actor.id, "action": call.action}


def _shared(total: Total, call: Call) -> dict[str, Any]:
    """The traits that counted operations share with this call, the most selective first."""
    own = traits(call)
    names = sorted((_trait(per) for per in total.per if per != PER_CURRENCY), reverse=True)
    return {name: own.get(name) for name in names}


def locks(totals: Iterable[Total], call: Call) -> list[str]:
    """Calls that count towards one total take turns, so that each sees those before it."""
    return [digest(["total", _shared(total, call)]) for total in totals]


def figures(db: Connection, total: Total, call: Call, amount: Any, now: datetime) -> dict[str, Any]:
    """`count`, and `amount` unless it cannot be known. `amount` is this call's own."""
    shared = _shared(total, call)
    if None in shared.values() or (PER_CURRENCY in total.per and not isinstance(amount, Money)):
        return {}
    since = now - total.within if total.within else None
    earlier = []
    for action in total.actions:
        having = [operations.term(*each) for each in (shared or {"action": action}).items()]
        earlier += operations.amounts(db, [action], having, since)
    if PER_CURRENCY in total.per:
        earlier = [x for x in earlier if getattr(x, "currency", amount.currency) == amount.currency]
    return {"count": len(earlier), "amount": _sum(earlier)}


def _sum(amounts: list[Any]) -> Any:
    """None if one is not known, or if they are not all in one currency."""
    currencies = {getattr(amount, "currency", None) for amount in amounts}
    if None in amounts or len(currencies) > 1:
        return None
    with localcontext(prec=4 * limits.NUMBER_DIGITS):
        # A negative amount must not make room under a limit.
        total = sum(max(x.amount if isinstance(x, Money) else x, 0) for x in amounts)
    currency = currencies.pop() if currencies else None
    return Money(total, currency) if currency else total  # type: ignore[arg-type]
