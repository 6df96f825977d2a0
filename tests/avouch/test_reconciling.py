"""Runtime consistency: reconciling cases, covering decision rows, and projecting stored rows."""

import json

import pytest

from pursuant import InputError
from pursuant.avouch import CannotDecide, Ontology, project_snapshot, reconcile, verify_coverage
from tests.avouch.shop import CLERK, NOW, order, ref, shop
from tests.support import pursuant, write

SHOP = shop(ref("o.paid"), scoped=True)
NOT_FOUND = {"result": "INVALID_BINDING", "reason": "not_found"}


def case(result="YES", paid=True, o="o1", **changes):
    stated = {"result": result} if isinstance(result, str) else result
    return {
        "id": "c",
        "action": "ACT",
        "snapshot": {"objects": {"Order": [order(paid=paid), order("theirs", store_id="s2")]}},
        "inputs": {"bindings": {"o": o}, "actor": CLERK, "scope": "s1", "now": NOW},
        "reported": stated,
        "expected": stated,
        **changes,
    }


def row(*arguments, data=SHOP, **changes):
    return reconcile(Ontology(data), case(*arguments, **changes))


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"reported": {"result": "REPLAYED"}, "snapshot": None}, ["envelope"]),
        ({"reported": None, "expected": None}, ["runtime_missing"]),
        ({"reported": {"result": "OK"}, "expected": None}, ["runtime_unmapped", "OK"]),
        ({"result": "SCOPE_DENIED", "o": "theirs"}, ["runtime_unmapped", "SCOPE_DENIED"]),
        ({"expected": None, "snapshot": None}, ["expectation_missing"]),
        ({"snapshot": None, "action": "GONE"}, ["snapshot_missing"]),
        ({"action": "GONE"}, ["evaluator_error", "unknown action GONE"]),
        ({"expected": {"result": "OK"}}, ["expectation_unmapped", "OK"]),
        (
            {"data": shop(ref("o.paid"), scoped=True, permission="unknown")},
            ["indeterminate", "permission_unknown"],
        ),
    ],
)
def test_why_a_case_cannot_be_reconciled(changes, said):
    assert list(row(**changes).values())[2:] == ["cannot_reconcile", *said]


def test_matches_and_mismatches():
    named, yes, no = {"id": "c", "action": "ACT"}, {"result": "YES"}, {"result": "NO"}
    assert row() == {**named, "status": "match", "result": yes, "row": 0}
    assert row(NOT_FOUND, o="theirs") == {**named, "status": "match", "result": NOT_FOUND}
    assert row("INVALID_BINDING", o="theirs")["status"] == "mismatch"
    sides = {"evaluator": no, "reported": no, "expected": yes}
    assert row("NO", False, expected=yes) == {**named, "status": "mismatch", **sides, "row": 1}


EVERY_ROW = [row(), row("NO", False), row("MAYBE", None)]
LAST = {"action": "ACT", "row": "otherwise", "when": None, "result": "MAYBE"}


def baseline(uncovered=(), exempt=()):
    return {"avouchCoverage": 1, "uncovered": list(uncovered), "exempt": list(exempt)}


def reasons(entries):
    return [entry["why"] for entry in entries]


def test_each_row_needs_a_match_or_a_current_baseline_entry():
    assert verify_coverage(SHOP, EVERY_ROW).passes
    assert verify_coverage(SHOP, EVERY_ROW[:2]).uncovered == [LAST]
    assert not verify_coverage(SHOP, EVERY_ROW[:2]).passes
    assert verify_coverage(SHOP, EVERY_ROW[:2], baseline([LAST])).passes
    stale = baseline([LAST, LAST, {**LAST, "row": 1}, {**LAST, "row": 9}])
    found = verify_coverage(SHOP, EVERY_ROW, stale).stale
    assert reasons(found) == ["verified", "duplicate", "moved", "unknown"]


def test_a_gap_blocks_the_rows_from_it_on_and_needs_a_reason():
    data = shop(ref("o.paid"), scoped=True)
    data["actionTypes"]["ACT"]["conditions"][1] = {"id": "not_c", "unspecified": "nobody says"}
    rows = [row(data=data), row("NO", False, data=data)]
    report = verify_coverage(data, rows)
    assert ([unit["row"] for unit in report.blocked], report.uncovered) == ([1, "otherwise"], [])
    [gap] = report.unexempted
    assert verify_coverage(data, rows, baseline(exempt=[{**gap, "reason": "open"}])).passes
    exempt = [{**gap, "reason": " "}, gap, {**gap, "condition": "c"}]
    report = verify_coverage(data, rows, baseline([LAST], exempt))
    assert report.unreasoned == exempt[:1]
    assert reasons(report.stale) == ["blocked", "duplicate", "not_a_gap"]


@pytest.mark.parametrize(
    ("extra", "why"),
    [
        (row("NO"), ["mismatch"]),
        (row(action="GONE"), ["action_unknown"]),
        (row(reported=None), ["runtime_missing"]),
        ({**row(), "row": 1}, ["row_unknown"]),
        ({**row(reported=None), "reason": "indeterminate"}, ["indeterminate"]),
        (
            {**row(reported=None), "reason": "indeterminate", "detail": "no_row_matched"},
            ["no_row_matched"],
        ),
        (row("REPLAYED"), []),
        (row(expected=None), []),
        (row(NOT_FOUND, o="none"), []),
    ],
)
def test_which_rows_fail(extra, why):
    assert reasons(verify_coverage(SHOP, [*EVERY_ROW, extra]).failed) == why


@pytest.mark.parametrize(
    "bad", [[], {"avouchCoverage": 1}, {**baseline(), "more": 1}, baseline([{**LAST, "row": -1}])]
)
def test_a_malformed_baseline(bad):
    with pytest.raises(InputError, match="bad-baseline"):
        verify_coverage(SHOP, [], bad)


def test_the_commands(tmp_path):
    def run(*arguments):
        return pursuant(*arguments, "-f", "shop.json", cwd=tmp_path)

    (tmp_path / "shop.json").write_text(json.dumps(SHOP))
    cases = [json.dumps(case()), "", json.dumps(case("NO", False, note="ignored"))]
    (tmp_path / "cases.jsonl").write_text("\n".join(cases))
    ran = run("reconcile", "--cases", "cases.jsonl")
    assert (ran.returncode, [*map(json.loads, ran.stdout.splitlines())]) == (0, EVERY_ROW[:2])

    (tmp_path / "rows.jsonl").write_text(ran.stdout)
    ran = run("gate", "verify", "--rows", "rows.jsonl")
    assert (ran.returncode, ran.stdout.splitlines()[1]) == (1, "FAIL uncovered ACT:otherwise")
    (tmp_path / "baseline.json").write_text(json.dumps(baseline([LAST])))
    ran = run("gate", "verify", "--rows", "rows.jsonl", "--baseline", "baseline.json", "--json")
    assert (ran.returncode, json.loads(ran.stdout)["result"]["baselined"]) == (0, [LAST])

    (tmp_path / "cases.jsonl").write_text("\n".join([*cases, '{"id": "x"}']))
    ran = run("reconcile", "--cases", "cases.jsonl")
    assert (ran.returncode, ran.stdout) == (2, "")
    assert "cases.jsonl:4" in ran.stderr


def test_a_failing_check_fails_a_covered_ontology(tmp_path):
    config = {"ontology": "shop.json", "adapter": "markdown.json"}
    files = {"shop.json": SHOP, "avouch.config.json": config, "markdown.json": {"docs": ["a.md"]}}
    write(tmp_path, {name: json.dumps(data) for name, data in files.items()})
    write(tmp_path, {"a.md": "# Nothing", "rows.jsonl": "\n".join(map(json.dumps, EVERY_ROW))})
    for flags in (["--check"], ["--adapter", "markdown.json"]):
        ran = pursuant("gate", "verify", "--rows", "rows.jsonl", "--json", *flags, cwd=tmp_path)
        said = json.loads(ran.stdout)
        assert (ran.returncode, said["check"]["status"], said["result"]["pass"]) == (
            1,
            "fail",
            True,
        )


def test_projecting_stored_rows():
    data = shop()
    data["objectTypes"]["Line"]["properties"]["gift"] = {
        "type": "boolean",
        "from": {"field": "meta", "key": "gift"},
    }
    metas = ['{"gift": true}', {"gift": False}, "{}", None, "[]", "{", '{"gift": 1}']
    stores = {name: [] for name in ("stores", "people", "tags")} | {
        "orders": [{"id": "a", "paid": 1, "state": None, "other": 1}, {"id": "b", "paid": 2}],
        "lines": [{"id": "l", "gift": "stored"}, *({"id": "l", "meta": meta} for meta in metas)],
        "order_tags": [{"order_id": "a", "to": "stored", "store_id": "s1"}],
    }
    columns = {"tagged": {"from": "order_id", "to": "tag_id"}}

    def decode(raw, type):
        return {0: False, 1: True}.get(raw)

    snapshot, defects = project_snapshot(data, stores, decode, columns)
    assert snapshot["objects"]["Order"] == stores["orders"]
    assert snapshot["objects"]["Order"][0]["paid"] is True
    gifts = [line.get("gift", "unset") for line in snapshot["objects"]["Line"]]
    assert gifts == ["unset", True, False, None, None, "unset", "unset", "unset"]
    assert snapshot["links"] == {"tagged": [{"order_id": "a", "from": "a", "store_id": "s1"}]}
    assert defects == [
        ("Order", "paid", "b", 2),
        *(("Line", "gift", "l", x) for x in ("[]", "{", 1)),
    ]
    with pytest.raises(CannotDecide, match="pure link tagged is not projected"):
        project_snapshot(data, stores, decode)
    with pytest.raises(CannotDecide, match="snapshot lacks store order_tags"):
        project_snapshot(data, {}, decode, columns)
