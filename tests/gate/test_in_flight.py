"""Calls on one record take turns, and allow for a payment that the record may not show yet."""

import copy
import itertools
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from pursuant import Actor, PolicyError
from tests.projects import AGENT, LEAD, project

CHARGE = {"charge": "facts.charges[args.charge]"}
REFUNDABLE = {"let": CHARGE, "rules": {"over": {"refuse": "args.amount > charge.refundable"}}}


@pytest.mark.parametrize("amounts", [(80, 81, 82, 83), (10, 20, 30, 40)], ids=["over", "within"])
@pytest.mark.usefixtures("patient")
def test_refunds_that_race_for_one_charge_pay_no_more_than_is_left(till, amounts):
    all_have_read, reads = Barrier(4), itertools.count()

    def charge(id):
        record = {"refundable": 100 - sum(each["amount"] for each in till.paid)}
        if next(reads) < 4:
            all_have_read.wait(30)
        return record

    def slowly(charge, amount):
        time.sleep(0.03)
        return till.pay(amount=amount)

    till.facts["charges"] = charge
    gates = [till.open(tool=slowly, **REFUNDABLE), till.open_folder(till.folder, tool=slowly)]
    with ThreadPoolExecutor(4) as threads:
        told = sorted(threads.map(lambda n: till(gate=gates[n % 2], amount=amounts[n]), range(4)))
    assert told == (["paid"] * 4 if sum(amounts) == 100 else ["paid", "rule", "rule", "rule"])
    assert len(till.paid) == told.count("paid")


def test_a_repeatable_call_with_no_amount_does_not_wait_for_its_own_lost_run(till):
    till.facts["charges"] = lambda id: {"status": "open"}
    rules = {"shut": {"refuse": "facts.charges[args.charge].status != 'open'"}}
    till.open("set_address", repeatable=True, rules=rules)
    till.errors.append(TimeoutError())
    tries = [till(amount=..., city=city) for city in ("Oslo", "Oslo", "Rome")]
    assert tries == ["uncertain", "paid", "in_flight"]


@pytest.mark.parametrize("history", [0, 30], ids=["a new record", "a busy one"])
def test_a_refund_that_the_record_may_not_show_yet_is_taken_off_what_is_left(till, history):
    till.facts["charges"] = lambda id: {"refundable": 100}
    gate = till.open(**REFUNDABLE)
    assert all(till(amount=30 + number) == "paid" for number in range(history))
    till.errors.append(TimeoutError())
    lost = till.call(amount=80)
    assert [till(amount=21), till(amount=90, charge="ch_2")] == ["in_flight", "paid"]
    assert till(amount=20) == "paid"
    gate.settle(lost.id, "failed", by=LEAD, force=True)
    assert till(amount=21) == "paid"


@pytest.mark.parametrize("by", [AGENT, Actor("another", kind="agent")], ids=lambda by: by.id)
@pytest.mark.parametrize(
    ("refuse", "most"),
    [
        ("args.amount > min(charge.refundable, 500 - totals.own.amount)", 20),
        ("args.amount > charge.refundable or totals.own.count >= 9", 20),
        ("totals.own.amount + args.amount > charge.refundable", 20),
        ("totals.on_charge.amount + args.amount > charge.refundable + 50", 70),
    ],
)
def test_a_rule_on_a_record_and_a_total_counts_a_lost_refund_once(till, by, refuse, most):
    till.facts["charges"] = lambda id: {"refundable": 100}
    totals = {"own": {"per": ["actor.id"]}, "on_charge": {"per": ["charge"]}}
    till.open(let=CHARGE, totals=totals, rules={"over": {"refuse": refuse}})
    till.errors.append(TimeoutError())
    assert till(amount=80, actor=by) == "uncertain"
    assert till(amount=most + 1) in ("in_flight", "rule")
    assert till(amount=most) == "paid"


PRICES = {"hat": 60, "coat": 50}
BALANCE = "due > charge.amount - charge.refunded"


@pytest.mark.parametrize(
    ("record", "refuse"),
    [
        ({"refunded": 0}, BALANCE),
        ({}, "due > charge.amount - default(charge.refunded, 0)"),
        ({"max_refundable": 100}, "due > charge.max_refundable"),
        ({"net": 100}, "due > charge.net"),
        ({"refundable": {"value": 100}}, "due > charge.refundable.value"),
        ({"refunds": {"data": []}}, "due + sum(x.amount for x in charge.refunds.data) > 100"),
        ({"history": []}, "due + sum(x.amount for x in charge.history) > charge.amount"),
        ({"items": [{"returned": False}]}, "any(x.returned for x in charge.items)"),
    ],
)
def test_amounts_whose_arguments_do_not_add_up_leave_the_balance_unknown(till, record, refuse):
    till.facts["charges"] = lambda id: {"amount": 100, "prices": PRICES, **record}
    let = {**CHARGE, "due": "charge.prices[args.item] * args.quantity"}
    till.open(let=let, amount="due", rules={"over": {"refuse": refuse}})
    till.errors.append(TimeoutError())
    calls = [("ch_1", "hat"), ("ch_1", "coat"), ("ch_2", "coat")]
    told = [till(charge=id, item=item, quantity=1, amount=...) for id, item in calls]
    assert told == ["uncertain", "in_flight", "paid"]


def after_a_lost_refund(till, refuse, first=10, second=11, **keys):
    """What becomes of a second refund, with the facts as they were before the first."""
    till.open(let=CHARGE | keys.pop("let", {}), rules={"stop": {"refuse": refuse}}, **keys)
    till.errors.append(TimeoutError())
    assert till(amount=first) == "uncertain"
    return till(amount=second)


UNTOUCHED = {"amount": 100, "refunded": 0, "refunds": [], "refund_count": 0, "n": 0, "done": False}
UNTOUCHED |= {"phase": "open", "returned": {}, "tier": "gold", "disputed": False}
UNTOUCHED |= {"refunds_this_month": 0, "fee_waived": False, "tags": [], "gift_card_id": None}
UNTOUCHED |= {"receipt_id": ""}


@pytest.mark.parametrize(
    "refuse",
    [
        "charge.refunded > 0",
        "charge.refunded > 0 or args.amount > 50",
        "charge.refunded > 0 and args.amount > 5",
        "charge.refunded > 0 and args.amount < 15",
        "not (charge.refunded == 0 and args.amount <= charge.amount)",
        "is_second or args.amount > charge.amount - charge.refunded",
        "args.amount > (100 if charge.refunded == 0 else 0)",
        "args.amount > 100 - 95 * charge.refund_count",
        "args.amount > 100 - 95 * len(charge.refunds)",
        "args.amount > 100 - sum(95 for each in charge.refunds)",
        "args.amount > [100, 0][charge.n]",
        "args.amount * charge.n > 10",
        "any(each.amount < args.amount for each in charge.refunds)",
        "charge.refund_id is not None or args.amount > 50",
        "charge.transfer is not None",
        "charge.n > 0",
        "charge.done",
        "charge.refunds_this_month >= 1",
        "charge.fee_waived",
        "charge.receipt_id != ''",
        "facts.disputes[args.charge].status != 'open'",
        "facts.customer_flags['cus_1'].goodwill_paid",
        "facts.order.status != 'open'",
        "'refunded' in charge.tags",
        "charge.gift_card_id is not None",
        "args.amount < charge.amount and charge.refunded > 0",
        "max(0, args.amount + charge.refunded - 20) > 0",
        "args.amount / (charge.amount - charge.refunded) > 11 / 100",
        "charge.phase != 'open'",
        "'hat' in charge.returned",
        "facts.sent[args.charge] is not None",
    ],
)
def test_no_shape_of_rule_and_no_name_of_a_field_hides_a_lost_refund(till, refuse):
    till.facts |= {"charges": lambda id: UNTOUCHED, "sent": lambda id: None}
    till.facts |= {"disputes": lambda id: {"status": "open"}, "order": {"status": "open"}}
    till.facts["customer_flags"] = lambda id: {"goodwill_paid": False}
    let = {"is_second": "charge.refunded > 0"}
    assert (after_a_lost_refund(till, refuse, let=let), len(till.paid)) == ("in_flight", 1)


@pytest.mark.parametrize(
    "refuse",
    [
        "args.amount > 15 and charge.tier != 'platinum'",
        "charge.amount > 500 or charge.disputed",
        "args.amount > charge.amount - charge.refunded or args.amount > 15",
        "args.amount + sum(each.amount for each in charge.refunds) > charge.amount",
        "args.amount > facts.settings.max_refund or not facts.settings.refunds_enabled",
        "args.amount > facts.limits[charge.tier].refund",
        "not facts.products['sku_1'].returnable",
        "args.charge in facts.blocked or facts.users[actor.id].team != 'support'",
        "args.amount * facts.fx.EUR > 15",
        "facts.merchants['m_1'].status != 'active'",
        "args.amount > facts.merchants['m_1'].max_refund",
        "facts.maintenance.on or charge.tier in facts.embargo",
    ],
)
def test_a_lost_refund_does_not_hold_a_call_that_is_lawful_either_way(till, refuse):
    till.facts |= {
        "charges": lambda id: UNTOUCHED,
        "settings": {"max_refund": 15, "refunds_enabled": True},
        "limits": {"gold": {"refund": 15}},
        "products": {"sku_1": {"returnable": True}},
        "blocked": [],
        "users": {AGENT.id: {"team": "support"}},
        "fx": {"EUR": 1.1},
        "merchants": {"m_1": {"status": "active", "max_refund": 15}},
        "maintenance": {"on": False},
        "embargo": ["tin"],
    }
    assert after_a_lost_refund(till, refuse) == "paid"


@pytest.mark.parametrize(
    ("pots", "left"),
    [
        ({"marketing": 100}, "facts.pots.marketing"),
        ({AGENT.id: {"points": 100}}, "facts.pots[actor.id].points"),
        ({"gold": {"amount": 100}}, "facts.pots[charge.tier].amount"),
        ({"gold": {"USD": 100}}, "facts.pots.gold[upper('usd')]"),
        ({"ch_1": {"amount": 100}}, "facts.pots[args.charge].amount"),
        ({"marketing": "100.00"}, "number(facts.pots.marketing)"),
        ({"refunds_this_month": 0}, "100 - facts.pots.refunds_this_month"),
        ({}, "100 - default(facts.pots.marketing, 0)"),
        ({"ch_1": []}, "100 - sum(each.amount for each in facts.pots[args.charge])"),
        (
            {"ch_1": {"balance": {"amount": "100"}}},
            "number(facts.pots[args.charge].balance.amount)",
        ),
        ({"ch_1": {"limit": 100}}, "facts.pots[args.charge].limit"),
    ],
)
def test_a_figure_that_the_amount_is_compared_with_may_be_a_balance(till, pots, left):
    till.facts |= {"charges": lambda id: UNTOUCHED, "pots": pots}
    assert after_a_lost_refund(till, f"args.amount > {left}", 80, 21) == "in_flight"
    assert till(amount=20) == "paid"


@pytest.mark.parametrize(
    ("takes", "first", "over", "within"),
    [
        ("args.amount + 25", {"amount": 40}, {"amount": 11}, {"amount": 10}),
        ("min(args.amount, 60)", {"amount": 500}, {"amount": 41}, {"amount": 40}),
        ("number(args.amount)", {"amount": "60.00"}, {"amount": "40.01"}, {"amount": "40.00"}),
        (
            "args.amount + default(args.shipping, 0)",
            {"amount": 40, "shipping": 20},
            {"amount": 41},
            {"amount": 40},
        ),
        (
            "args.amount * facts.rates[args.currency]",
            {"amount": 90, "currency": "USD"},
            {"amount": 1001, "currency": "JPY"},
            {"amount": 1000, "currency": "JPY"},
        ),
        (
            "sum(each.price for each in args.lines)",
            {"lines": [{"price": 30}, {"price": 30}]},
            {"lines": [{"price": 41}]},
            {"lines": [{"price": 40}]},
        ),
    ],
)
@pytest.mark.parametrize("refuse", ["takes > charge.left", "not (charge.left - takes >= 0)"])
def test_a_lost_refund_takes_what_the_rule_says_of_its_own_arguments(
    till, refuse, takes, first, over, within
):
    till.facts |= {"charges": lambda id: {"left": 100}, "rates": {"USD": 1, "JPY": 0.01}}
    till.open(let=CHARGE | {"takes": takes}, rules={"over": {"refuse": refuse}})
    till.errors.append(TimeoutError())
    assert [till(**each) for each in (first, over, within)] == ["uncertain", "in_flight", "paid"]


@pytest.mark.parametrize(
    ("credit", "most"),
    [
        ("args.amount > charge.refundable", 60),
        ("args.amount * 2 > charge.refundable", 0),
        ("args.amount > 50", 0),
    ],
    ids=["the same rule", "other units", "it never read the charge"],
)
def test_a_lost_payment_of_another_action_counts_too(till, credit, most):
    till.facts["charges"] = lambda id: {"refundable": 100}
    actions = {"credit": {"let": CHARGE, "rules": {"over": {"refuse": credit}}}}
    folder = project(next(till.folders), copy.deepcopy(actions | {"refund": REFUNDABLE}))
    till.open_folder(folder, "credit")
    till.errors.append(TimeoutError())
    assert till(amount=40) == "uncertain"
    till.open_folder(folder)
    assert [till(amount=most + 1), till(amount=61, charge="ch_2")] == ["in_flight", "paid"]
    assert till(amount=60) == ("paid" if most else "in_flight")


@pytest.mark.parametrize("key", ["WELCOME", "ann@example.com", AGENT.id])
def test_a_record_whose_key_has_no_digit_may_change_as_any_does(till, key):
    till.facts["charges"] = lambda id: {"valid": True}
    till.open(let=CHARGE, rules={"used": {"refuse": "not charge.valid"}})
    till.errors.append(TimeoutError())
    assert [till(charge=key, amount=n) for n in (10, 11)] == ["uncertain", "in_flight"]


@pytest.mark.parametrize(
    ("record", "refuse", "most"),
    [
        ({"refunded": 30}, "charge.refunded + args.amount > 100", 10),
        ({"balance": 100}, "args.amount > charge.balance - 5", 30),
        ({"balance": 0}, "charge.balance - args.amount < -70", 10),
    ],
)
def test_a_fee_counts_for_each_call_and_what_was_paid_before_once(till, record, refuse, most):
    till.facts["charges"] = lambda id: record
    assert after_a_lost_refund(till, refuse, 60, most + 1) == "in_flight"
    assert till(amount=most) == "paid"


@pytest.mark.parametrize(
    ("refuse", "keys"),
    [
        ("args.amount != charge.amount", {}),
        ("charge.amount <= 0", {"amount": "charge.amount"}),
        ("any(each > charge.amount for each in [args.amount])", {}),
        ("charge.debt + args.amount > 10", {}),
        ("facts.sellers[args.seller].payout_status != 'due'", {"let": {}}),
    ],
)
def test_a_second_payout_of_one_balance_is_held(till, refuse, keys):
    till.facts["charges"] = lambda id: {"amount": 60, "debt": -50}
    till.facts["sellers"] = lambda id: {"payout_status": "due"}
    till.open(**{"let": CHARGE, "once": ["payout"], "rules": {"stop": {"refuse": refuse}}} | keys)
    till.errors.append(TimeoutError())
    told = [till(payout=id, seller="s_1", amount=60) for id in ("po_1", "po_2")]
    assert (told, len(till.paid)) == (["uncertain", "in_flight"], 1)


def test_a_call_that_names_no_record_may_change_that_of_its_caller(till):
    till.facts["users"] = {AGENT.id: {"welcomed": False}}
    till.open(rules={"again": {"refuse": "facts.users[actor.id].welcomed"}})
    till.errors.append(TimeoutError())
    assert [till(charge=..., amount=n) for n in (10, 11)] == ["uncertain", "in_flight"]


def test_a_limit_of_the_caller_holds_no_other_customer(till):
    till.facts["users"] = {AGENT.id: {"refund_limit": 100}}
    till.open(rules={"over": {"refuse": "args.amount > facts.users[actor.id].refund_limit"}})
    till.errors.append(TimeoutError())
    assert [till(charge=id, amount=90) for id in ("ch_1", "ch_2")] == ["uncertain", "paid"]


def test_an_amount_that_is_called_a_count_is_added_up_too(till):
    till.facts["charges"] = lambda id: {"seats": 5}
    till.open(let=CHARGE, amount="args.count", rules={"x": {"refuse": "args.count > charge.seats"}})
    till.errors.append(TimeoutError())
    assert [till(amount=..., count=n) for n in (4, 2, 1)] == ["uncertain", "in_flight", "paid"]


def test_a_lost_refund_changes_the_customer_and_not_their_other_charges(till):
    till.facts["charges"] = lambda id: {"customer": "cus_1", "refunded": 0, "refundable": 100}
    till.facts["customers"] = lambda id: {"budget": 150}
    rules = {
        "over": {"refuse": "charge.refunded > 0 or args.amount > charge.refundable"},
        "spent": {"refuse": "args.amount > facts.customers[charge.customer].budget"},
    }
    till.open(let=CHARGE, rules=rules)
    till.errors.append(TimeoutError())
    assert till(amount=80) == "uncertain"
    held = till.call(charge="ch_2", amount=71)
    assert held.reason == "in_flight"
    assert "record (facts.customers)" in held.message and "rule spent" in held.message
    assert till(charge="ch_2", amount=70) == "paid"


@pytest.mark.parametrize(
    ("fixed", "second"),
    [
        ([], "in_flight"),
        (["charges.done"], "in_flight"),
        (["charges.done", "pots"], "paid"),
        (["charges", "pots.marketing"], "paid"),
    ],
)
def test_what_the_project_lists_as_fixed_holds_no_call(till, fixed, second):
    till.facts |= {"charges": lambda id: UNTOUCHED, "pots": {"marketing": 15}}
    refuse = "charge.done or args.amount > facts.pots.marketing"
    assert after_a_lost_refund(till, refuse, fixed=fixed) == second


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ("charges.refundible", 'no rule names "refundible"'),
        ("charge.refundable", "does not start with a fact source"),
        ("facts.charges", "does not start with a fact source"),
        ("refundable", "does not start with a fact source"),
    ],
)
def test_a_wrong_name_under_fixed_is_an_error(till, entry, said):
    with pytest.raises(PolicyError, match=said):
        till.open(fixed=[entry], **REFUNDABLE)
