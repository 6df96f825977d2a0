"""Limits and approvals hold when amounts change, go negative or are paid elsewhere."""

import pytest

from pursuant import Money
from tests.gate.till import LARGE, Till, capped
from tests.projects import LEAD

CHARGE = {"charge": "facts.charges[args.charge]"}


@pytest.mark.parametrize(
    "keys",
    [{"amount": "money(charge.amount, charge.currency)"}, {"amount": "charge.amount"}, {}],
    ids=["money", "a number", "no amount"],
)
def test_an_approval_covers_the_amount_and_currency_that_were_shown(till, keys):
    charges = till.facts["charges"] = {}
    rules = {"large": {"approval": "charge.amount > 500", "by": "refunds:approve"}}
    gate = till.open(once=["charge"], let=CHARGE, rules=rules, **keys)
    for id, change in {"ch_1": {"amount": 60_000}, "ch_2": {"currency": "KWD"}}.items():
        charges[id] = {"amount": 600, "currency": "USD"}
        gate.approve(till.call(charge=id, amount=...).id, by=LEAD)
        charges[id] |= change
        again = till.call(charge=id, amount=...)
        assert (again.reason, gate.waiting()) == ("approval", [again])
        gate.approve(again.id, by=LEAD)
        charges[id]["email"] = "new@example.com"  # nothing that the approver went by
        assert till(charge=id, amount=...) == "paid"
    assert len(till.paid) == 2


def test_a_negative_amount_is_refused_unless_the_action_is_signed(till):
    limit = capped()
    till.open(totals=limit["totals"], rules=limit["rules"] | LARGE)
    assert {till(amount=each) for each in (-1_000_000, -0.01)} == {"negative"}
    till.deploy(args={"charge": "text", "amount": "money"})
    assert till(amount=Money(-5, "USD")) == "negative"
    till.deploy(amount="args.cents")
    assert (till(cents=-5), till.paid) == ("negative", [])
    till.deploy(signed=True)
    assert till(amount=-5) == "paid"


def test_a_negative_number_that_is_called_an_amount_waits_for_a_person(till):
    gate = till.open()
    calls = [{"amount_cents": -5}, {"refundAmount": "-$5"}, {"amount": "-0.01"}]
    calls += [{"items": [{"price": 9}, {"price": -8}]}, {"total": Money(-5, "USD")}]
    held = [till.call(**{"amount": ..., **each}) for each in calls]
    assert ({tuple(each.rules) for each in held}, till.paid) == ({("gate:negative",)}, [])
    gate.approve(held[0].id, by=LEAD)
    assert till(amount=..., amount_cents=-5) == till(amount=..., utc_offset=-5) == "paid"
    till.deploy(signed=True)
    assert till(amount=..., amount_cents=-6) == "paid"


def test_what_was_paid_before_a_hand_off_counts_at_the_new_ledger(till, tmp_path, sqlite_url):
    sender = Till(tmp_path / "sender", sqlite_url.replace("ledger.db", "sender.db"))
    (tmp_path / "sender").mkdir()
    with sender.open(**capped("customer")) as gate:
        assert sender(customer="cus_1", amount=90) == "paid"
        checkpoint = gate.checkpoint("t-1")

    till.open(**capped("customer")).restore(checkpoint, case="t-1")
    more = {"customer": "cus_1", "charge": "ch_2", "amount": 100}
    assert [till(**more), till(**more, case="t-2"), till.paid] == ["rule", "handed", []]
    assert [till(**more | {"amount": 10}), till(**more | {"customer": "cus_2"})] == ["paid"] * 2


def test_a_window_that_closes_while_a_fact_is_read_is_closed(till):
    ends = till.now.replace(minute=1)

    def slow(id):
        till.skip(seconds=40)
        return {"ends": ends}

    till.facts["charges"] = slow
    till.open(let=CHARGE, rules={"late": {"refuse": "now > time(charge.ends)"}})
    assert [till(), till(charge="ch_2"), len(till.paid)] == ["paid", "rule", 1]
