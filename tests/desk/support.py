"""Desks on the shipped templates, with a clock and a provider that tests can steer."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from pursuant import Actor, Money, templates
from pursuant.connectors.sandbox import Sandbox
from pursuant.desk import Purchase

START = datetime(2026, 6, 15, 12, tzinfo=UTC)
CUSTOMER = Actor("customer-1", "customer")
AGENT = Actor("agent-1", "agent", ["refunds:review", "refunds:pay", "returns:record"])
MANAGER = Actor("manager-1", keys=["refunds:exception"])
OWNER = Actor("owner-1", keys=["policy:decide", "refunds:approve", "operations:settle"])
SHOP_ANSWERS = {
    "window": 30,
    "return_proof": "warehouse_receipt",
    "exception_role": "refunds:exception",
    "store_credit": "one_balance",
}


def usd(amount):
    return Money(Decimal(amount), "USD")


class Clock:
    def __init__(self):
        self.now = START

    def __call__(self):
        return self.now

    def advance(self, **how_long):
        self.now += timedelta(**how_long)


class Steered(Sandbox):
    """`before` and `after` run once, around the next refund."""

    before = after = None

    def refund(self, charge, amount, operation):
        before, after, self.before, self.after = self.before, self.after, None, None
        before and before()
        made = super().refund(charge, amount, operation)
        after and after()
        return made

    def standing(self, charge):
        return [each.amount for each in self.refunds(charge) if each.stands]


def drop():
    raise ConnectionError("the connection was lost")


def project(folder, template):
    templates.write_project(folder, templates.files_of(template))
    return folder


def edit(file, old, new):
    text = file.read_text()
    assert old in text
    file.write_text(text.replace(old, new))


def answer(desk, **answers):
    for id, value in answers.items():
        desk.gate.answer(id, value, by=OWNER)


def decided(folder, **answers):
    """Write all the answers in the register by hand, which is quicker than one at a time."""
    rows = "".join(f"| {id} | 2026-01-01 | {v} | owner-1 |\n" for id, v in answers.items())
    made = f"## Decisions made\n\n| Id | Date | Answer | Decided by |\n|---|---|---|---|\n{rows}"
    lines = (folder / "decisions.md").read_text().replace("## Decisions made\n\nNone.\n", "")
    still_open = [line for line in lines.splitlines() if line[2:].split(" |")[0] not in answers]
    (folder / "decisions.md").write_text("\n".join([*still_open, "", made]))
    return folder


def asked(shop, id="order-1", days=3, proof="warehouse_receipt", price=None, key=None):
    """The id of a new request for a purchase of $40.00 with $6.00 shipping."""
    price = price or usd("40.00")
    when, shipping = START - timedelta(days=days), Money(6, price.currency)
    shop.add_purchases([Purchase(id, CUSTOMER.id, when, price, shipping, f"ch_{id}")])
    if proof:
        assert shop.record_return(id, proof, actor=AGENT).status == "done"
    return shop.submit(id, "DAMAGED", actor=CUSTOMER, key=key).value["request_id"]


def approved(shop, *arguments, **options):
    id = asked(shop, *arguments, **options)
    assert shop.review(id, actor=AGENT).result == "REQUEST_APPROVED"
    return id


def webhook(desk, charge):
    assert desk.handle_webhook(b'{"charge": "%s"}' % charge.encode(), None)


def events(desk):
    return [each.type for each in desk.events()]


def sql(desk, statement):
    with desk.gate.transaction(lock="test") as db:
        result = db.exec_driver_sql(statement)
        return [tuple(row) for row in result] if result.returns_rows else None


def together(*calls):
    barrier = threading.Barrier(len(calls))
    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(lambda call: (barrier.wait(), call())[1], calls))
