"""The shop on an ontology that was not written for it, and rule R7 on what it writes."""

import json
import shutil

import pytest
import yaml

from pursuant.desk import Shop
from pursuant.policy.checking import check
from pursuant.policy.loader import locate, read_project
from tests.desk.support import AGENT, MANAGER, SHOP_ANSWERS, answer, approved, asked, edit, usd
from tests.support import pursuant


@pytest.fixture
def sample(shared, folder):
    """The sample's three files as they are, with the template's way of filling their gaps."""
    for name in ("policy.md", "faq.md", "refund.ontology.yaml"):
        shutil.copy(shared / "samples/refund-policy" / name, folder)
    project = yaml.safe_load((folder / "pursuant.yaml").read_text())
    project["avouch"] = "refund.ontology.yaml"
    thirty, fourteen = project["questions"]["window"]["readings"]
    thirty["cite"] = {"doc": "policy#window", "quote": "30 days"}
    fourteen["cite"] = {"doc": "faq#how-long", "quote": "14 days"}
    del project["actions"]["DENY_EXCEPTION"]
    (folder / "pursuant.yaml").write_text(yaml.safe_dump(project))
    return folder


def findings(folder):
    return {
        (each.rule, each.kind, each.key) for each in check(read_project(*locate(folder))).violations
    }


def test_the_shop_runs_on_the_sample_ontology(sample, sqlite_url, bank, clock):
    with Shop(sample, sqlite_url, bank, clock=clock) as shop:
        late, between = asked(shop, "late", days=45), asked(shop, "between", days=20)
        assert shop.review(late, actor=AGENT).result == "REQUEST_DENIED"
        assert shop.pay(late, actor=AGENT).result == "REJECTED"
        assert set(shop.review(between, actor=AGENT).questions) == {"window", "return_proof"}

        answer(shop, window=30, return_proof="warehouse_receipt")
        shop.review(between, actor=AGENT)
        second = approved(shop, "between", days=20, key="again")
        assert shop.pay(between, "STORE_CREDIT", actor=AGENT).questions == ["store_credit"]
        assert "ORIGINAL_METHOD or" in shop.pay(between, "CASH", actor=AGENT).note
        assert shop.pay(between, actor=AGENT).result == "REFUND_PAID"

        kept = asked(shop, "kept", proof=None)
        assert shop.review(kept, actor=AGENT).result == "MANAGER_REVIEW"
        assert shop.grant_exception(kept, actor=MANAGER).questions == ["exception_role"]
        answer(shop, **SHOP_ANSWERS)
        assert shop.grant_exception(kept, actor=MANAGER).status == "done"
        assert shop.pay(kept, "STORE_CREDIT", actor=AGENT).status == "done"

        # This ontology has no rule against it. The desk's tables do.
        assert "refunded already" in shop.pay(second, "STORE_CREDIT", actor=AGENT).note
        assert [each.balance for each in shop.store_credits("customer-1")] == [usd(40)]
        assert (bank.standing("ch_between"), bank.standing("ch_late")) == ([usd(40)], [])


def test_r7_finds_the_writes_that_the_sample_does_not_declare(sample):
    ontology = sample / "refund.ontology.yaml"
    for action in ("SUBMIT_REQUEST", "REVIEW_REQUEST", "GRANT_EXCEPTION", "ISSUE_REFUND"):
        edit(ontology, f"\n  {action}:\n", f"\n  {action}:\n    evidence: {action}\n")
    (sample / "evidence.json").unlink()
    assert pursuant("desk", "evidence", "-p", sample).returncode == 0
    undeclared = {key for rule, _, key in findings(sample) if rule == "R7"}
    assert undeclared == {"ISSUE_REFUND:payouts", "ISSUE_REFUND:store_credits"}


def shape(file):
    """What each invocation wrote, without the ids that differ from run to run."""
    return {
        record["id"]: record["delta"]
        and {
            (store, kind, *sorted(row.get("changes", ())))
            for store, delta in record["delta"]["stores"].items()
            for kind, rows in delta.items()
            for row in rows
        }
        | set(record["delta"]["events"])
        for records in json.loads(file.read_text()).values()
        for record in records
    }


def test_the_templates_evidence_is_what_the_desk_writes_today(folder):
    shipped, register = shape(folder / "evidence.json"), (folder / "decisions.md").read_bytes()
    (folder / "evidence.json").write_text("{}")
    assert pursuant("desk", "evidence", "-p", folder).returncode == 0
    assert shape(folder / "evidence.json") == shipped
    assert (findings(folder), (folder / "decisions.md").read_bytes()) == (set(), register)

    edit(folder / "refunds.ontology.yaml", "emits: [RefundPaid]", "emits: []")
    edit(folder / "refunds.ontology.yaml", ", StoreCredit.balance]", "]")
    keys = {key for rule, _, key in findings(folder) if rule == "R7"}
    assert keys == {"ISSUE_REFUND:RefundPaid", "ISSUE_REFUND:StoreCredit.balance"}
