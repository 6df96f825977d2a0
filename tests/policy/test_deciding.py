import json
from decimal import Decimal

import pytest

from pursuant import Policy
from tests.projects import AGENT, NOW, REFUND, policy, project, question, starter
from tests.support import pursuant


def decide(loaded, facts=None, **arguments):
    return loaded.decide("act", arguments, actor=AGENT, facts=facts, now=NOW)


def assert_expectations_are_met(folder):
    lines = (folder / "calls.jsonl").read_text()
    done = pursuant("decide", "-p", folder, stdin=lines)
    assert (done.returncode, done.stderr) == (0, "")
    for call, verdict in zip(lines.splitlines(), done.stdout.splitlines(), strict=True):
        expected = json.loads(call)["expect"]
        assert {key: json.loads(verdict)[key] for key in expected} == expected, call


def test_every_call_of_the_sample_gives_what_it_expects(shared):
    assert_expectations_are_met(shared / "samples" / "starter")


def test_every_call_of_the_template_gives_what_it_expects(tmp_path):
    assert_expectations_are_met(starter(tmp_path))


@pytest.mark.parametrize("hidden", ["amount", "currency", "refunded", "created"])
def test_a_missing_field_holds(tmp_path, hidden):
    charge = {"amount": 1, "currency": "USD", "refunded": False, "created": NOW}
    del charge[hidden]
    facts = {"charges": {"ch_1": charge}}
    held = Policy.load(starter(tmp_path)).decide(
        REFUND, {"charge_id": "ch_1"}, actor=AGENT, facts=facts, now=NOW
    )
    assert (held.verdict, held.reason, held.questions) == ("hold", "fact", [])
    assert held.missing == [f"facts.charges.ch_1.{hidden}"]


def test_a_certain_refusal_wins_then_a_fact_then_a_question_then_an_approval(tmp_path):
    rules = {
        "big": {"approval": "args.big", "by": "lead"},
        "odd": {"hold": "args.odd", "question": "q"},
        "gone": {"refuse": "args.gone and facts.gone"},
        "bad": {"refuse": "args.bad"},
    }
    loaded = policy(tmp_path, rules, {"q": {"ask": "May it?"}})
    flags = dict.fromkeys(rules, False)
    reasons = [decide(loaded, **flags).reason]
    for name in rules:
        flags[name] = True
        reasons.append(decide(loaded, **flags).reason)
    assert reasons == [None, "approval", "question", "fact", "rule"]
    assert decide(loaded, **flags).rules == ["bad"]


@pytest.mark.parametrize("otherwise", ["allow", "refuse", "hold"])
def test_otherwise_applies_when_no_rule_does(tmp_path, otherwise):
    verdict = decide(policy(tmp_path, {"r": {"refuse": False}}, otherwise=otherwise))
    assert verdict.verdict == otherwise
    assert verdict.questions == (["act.otherwise"] if otherwise == "hold" else [])


def test_only_the_questions_that_change_the_verdict_are_named(tmp_path):
    rules = {"late": {"refuse": "args.day > answers.days"}, "big": {"refuse": "args.n > answers.n"}}
    loaded = policy(tmp_path, rules, {"days": question(14, 30), "n": question(5, 10)})
    assert decide(loaded, day=20, n=1).questions == ["days"]
    assert decide(loaded, day=1, n=7).questions == ["n"]
    assert decide(loaded, day=20, n=7).questions == ["days", "n"]
    assert decide(loaded, day=20, n=11).verdict == "refuse"


def test_different_rules_may_refuse_under_different_readings(tmp_path):
    rules = {"a": {"refuse": "answers.q"}, "b": {"refuse": "not answers.q"}}
    verdict = decide(policy(tmp_path, rules, {"q": question(True, False)}))
    assert (verdict.verdict, verdict.rules, verdict.questions) == ("refuse", ["a", "b"], [])


def test_a_question_that_only_a_reading_leads_to_is_tried_too(tmp_path):
    rules = {"r": {"refuse": "args.n > answers.inner if answers.outer else False"}}
    loaded = policy(tmp_path, rules, {"outer": question(True, False), "inner": question(5, 10)})
    assert decide(loaded, n=1).verdict == "allow"
    assert decide(loaded, n=7).questions == ["outer", "inner"]


def test_only_the_questions_that_a_call_reads_count_towards_the_cap(tmp_path):
    rules = {f"r{i}": {"refuse": f"args.n > {i} and answers.q{i} > 5"} for i in range(20)}
    loaded = policy(tmp_path, rules, {f"q{i}": question(1, 2) for i in range(20)})
    assert decide(loaded, n=8).verdict == "allow"
    over = decide(loaded, n=9)
    assert (over.verdict, over.reason, len(over.questions)) == ("hold", "question", 9)
    assert "over 256 combined readings" in over.message


def test_an_open_question_is_not_an_absent_value(tmp_path):
    loaded = policy(tmp_path, {"r": {"refuse": "answers.q is not None"}}, {"q": {"ask": "What?"}})
    assert decide(loaded).questions == ["q"]


def test_without_a_time_only_the_rules_that_read_it_hold(tmp_path):
    loaded = policy(tmp_path, {"r": {"refuse": 'args.timed and now > time("2000-01-01T00:00Z")'}})
    assert loaded.decide("act", {"timed": True}, actor=AGENT).missing == ["now"]
    assert loaded.decide("act", {"timed": False}, actor=AGENT).verdict == "allow"


def test_lets_may_come_in_any_order_and_from_the_project(tmp_path):
    action = {"let": {"total": "net + tax", "tax": 1}, "rules": {"r": {"refuse": "total == 3"}}}
    loaded = Policy.load(project(tmp_path, {"act": action}, let={"net": "args.n", "tax": 100}))
    assert [decide(loaded, n=n).verdict for n in (1, 2)] == ["allow", "refuse"]


TYPES = {
    "id": "text",
    "n": "number?",
    "count": "integer?",
    "how?": "card | credit",
    "lines?": [{"sku": "text", "gift": "boolean?"}],
    "at": "time?",
    "price": "money?",
}


@pytest.mark.parametrize(
    ("arguments", "mistake"),
    [
        ({"n": Decimal("1.5"), "count": 2.0, "how": "card", "lines": [{"sku": "a"}]}, None),
        ({"at": NOW, "price": {"amount": 5, "currency": "usd"}, "n": None}, None),
        ({"id": None}, "id is missing"),
        ({"id": 5}, "id must be text, not the number 5"),
        ({"n": "5"}, 'n must be number, not the text "5"'),
        ({"n": True}, "n must be number, not true"),
        ({"n": float("nan")}, "n must be number, not a number that is out of range"),
        ({"count": 1.5}, "count must be integer"),
        ({"how": "cash"}, "how must be card or credit"),
        ({"lines": [{"sku": "a"}, {}]}, "lines[1].sku is missing"),
        ({"lines": [{"sku": "a", "free": True}]}, "lines[0].free is not declared"),
        ({"at": "2026-10-31T12:00:00"}, "at must be time"),
        ({"price": {"amount": 5}}, "price must be money"),
        ({"approved_by": "manager"}, "approved_by is not declared"),
    ],
)
def test_arguments_are_closed_and_typed(tmp_path, arguments, mistake):
    verdict = decide(policy(tmp_path, {}, args=TYPES), **{"id": "a", **arguments})
    assert verdict.verdict == ("refuse" if mistake else "allow")
    assert (mistake or "") in verdict.message


def test_a_call_that_lacks_its_once_argument_is_refused(tmp_path):
    assert "id is missing" in decide(policy(tmp_path, {}, once=["id"])).message
