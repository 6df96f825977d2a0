"""Sample data for trying a desk. It answers no question: it leaves work for a person."""

from __future__ import annotations

from datetime import timedelta
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from pursuant import Actor, Money, NotFound
from pursuant.base.errors import bad_input
from pursuant.connectors.provider import Attempt, ProviderError, Refund
from pursuant.connectors.sandbox import Sandbox
from pursuant.desk.payouts import Payouts
from pursuant.desk.records import Purchase

if TYPE_CHECKING:
    from pursuant.desk.desk import Desk
    from pursuant.desk.shop import Shop
    from pursuant.desk.subscriptions import Subscriptions

_AGENT = Actor("agent-1", "agent", ["refunds:review", "refunds:pay"])
_WAREHOUSE = Actor("warehouse", "service", ["returns:record"])


def _dollars(amount: str) -> Money:
    return Money(Decimal(amount), "USD")


class _LostReply(Sandbox):
    def refund(self, charge: str, amount: Money, operation: Attempt) -> Refund:
        super().refund(charge, amount, operation)
        raise ProviderError("the connection closed before the provider replied")


def _sandbox(desk: Desk) -> Sandbox:
    if not isinstance(desk.provider, Sandbox):
        raise bad_input("not-sandbox", "sample data is only for a desk on the sandbox provider")
    return desk.provider


def _has(find: Any, id: str) -> bool:
    try:
        find(id)
    except NotFound:
        return False
    return True


def seed_shop(shop: Shop, payouts: Payouts) -> None:
    sandbox, now = _sandbox(shop), payouts.books.now()
    if _has(shop.purchase, "order-1"):
        return
    # In time under either window, under only the longer, and under neither.
    for n, (days, price) in enumerate([(5, "48.00"), (20, "129.00"), (45, "35.50")], 1):
        id, customer, when = f"order-{n}", f"customer-{n}", now - timedelta(days=days)
        bought = Purchase(id, customer, when, _dollars(price), _dollars("4.90"), f"ch_order_{n}")
        shop.add_purchases([bought])
        asked = shop.submit(id, "CHANGED_MIND", actor=Actor(customer, "customer"))
        shop.record_return(id, "warehouse_receipt", actor=_WAREHOUSE)
        if asked.status == "done":
            shop.review(asked.value["request_id"], actor=_AGENT)

    for first, customer, price in [(1, "customer-4", "960.00"), (3, "customer-5", "72.00")]:
        for retry in (0, 1):
            sandbox.add_charge(
                f"ch_{first + retry}",
                _dollars(price),
                created=now - timedelta(days=2) + retry * timedelta(seconds=30),
                customer=customer,
                description=f"invoice-{first}",
            )
    shop.refund_duplicate("ch_2", actor=_AGENT)
    payouts.provider = _LostReply(sandbox.path)
    try:
        shop.refund_duplicate("ch_4", actor=_AGENT)
    finally:
        payouts.provider = sandbox


def seed_subscriptions(desk: Subscriptions, payouts: Payouts) -> None:
    _sandbox(desk)
    if _has(desk.team, "team-1"):
        return
    start = payouts.books.now() - timedelta(days=10)
    for n, exports in [(1, 2), (2, 20)]:
        team, end = f"team-{n}", start + timedelta(days=365)
        desk.add_period(team, f"ch_team_{n}", _dollars("730.00"), starts_at=start, ends_at=end)
        desk.use_exports(team, exports)
        asked = desk.submit(team, "No longer needed", actor=Actor(team, "customer"))
        if asked.status == "done":
            desk.pay(asked.value["request_id"], actor=_AGENT)
