"""Ten times the input, read and checked in this process, so that start-up hides nothing."""

import json
from pathlib import Path

from benchmarks import measure, work
from pursuant.checkpoint import validate
from pursuant.policy import checking
from pursuant.policy.loader import locate, read_project

ACTION = """
  refund_{n}:
    args: {{charge_id: text}}
    rules:
      above_limit:
        approval: facts.charges[args.charge_id].amount > {n}
        by: refunds:approve
        cite: {{doc: policy#plan-{n}, quote: "A refund above ${n} needs approval."}}
    otherwise: allow"""
ONTOLOGY = """
formatVersion: 1
contexts: {Billing: billing}
permission_rows_not_commands: []
knownSourceGaps: []
linkTypes: []
dispositions:
  PAID: {class: applied, cite: {doc: policy#plan-0, quote: Otherwise it is PAID}}
  REJECTED: {class: rejected, cite: {doc: policy#plan-0, quote: it is REJECTED}}
objectTypes: {}
actionTypes:"""
MODELLED = """
  REFUND_{n}:
    context: Billing
    doc: policy#plan-{n}
    doc_term: refund
    permission: {{keys: [pay], cite: {{doc: policy#plan-{n}, quote: Those who hold pay}}}}
    parameters:
      amount: {{type: integer, cite: {{doc: policy#plan-{n}, quote: name an amount}}}}
    conditions:
      - id: small
        expr: {{lte: [{{ref: amount}}, {{lit: {n}}}]}}
        cites: [{{cite: {{doc: policy#plan-{n}, quote: "A refund above ${n}"}}}}]
    decision:
      hitPolicy: first
      rows:
        - when: {{fails: small}}
          result: REJECTED
          cites: [{{cite: {{doc: policy#plan-{n}, quote: it is REJECTED}}}}]
      otherwise:
        result: PAID
        cites: [{{cite: {{doc: policy#plan-{n}, quote: Otherwise it is PAID}}}}]
    edits: []
    emits: []
    link_effects: {{}}"""
SECTION = """## Plan {n}
Those who hold pay name an amount. A refund above ${n} needs approval.
Without it, it is REJECTED. Otherwise it is PAID.
"""


def checked(folder, count, modelled):
    def repeated(template):
        return "".join(template.format(n=n) for n in range(count))

    rules = "avouch: model.yaml" if modelled else f"actions:{repeated(ACTION)}"
    work.write_project(folder, f"version: 1\nsources: {{policy: policy.md}}\n{rules}")
    (folder / "policy.md").write_text(repeated(SECTION))
    (folder / "model.yaml").write_text(ONTOLOGY + repeated(MODELLED))

    def check():
        project = read_project(*locate(folder))
        measure.agree(
            "check", (checking.check(project).violations, len(project.actions)), ([], count)
        )
        return 1

    return check


def checkpoint(objects):
    statement = {"kind": "observation", "text": "It was charged.", "origin": {"type": "agent"}}
    pairs = range(objects // 2)
    return {
        "opencheckpoint": "0.1",
        "id": "urn:example:case-1",
        "created_at": "2026-10-31T12:00:00Z",
        "source": {"producer": {"name": "benchmark"}},
        "task": {"objective": "Refund the duplicate charges.", "status": "active"},
        "statements": [{"id": f"s{n}", **statement, "evidence": [f"r{n}"]} for n in pairs],
        "resources": [{"id": f"r{n}", "kind": "record", "uri": f"urn:charge:{n}"} for n in pairs],
    }


def validated(objects):
    text = json.dumps(checkpoint(objects)).encode()
    return lambda: measure.agree("validate", validate(text).result, "valid") or 1


def run(scratch: Path) -> None:
    pairs = {
        "short-form actions": {n: checked(scratch / f"s{n}", n, False) for n in (100, 1000)},
        "Avouch actions": {n: checked(scratch / f"a{n}", n, True) for n in (100, 1000)},
        "checkpoint objects": {n: validated(n) for n in (1000, 10_000)},
    }
    for what, sizes in pairs.items():
        timings = measure.interleave({f"{n:,} {what}": each for n, each in sizes.items()}, 7)
        small, large = timings
        measure.show(timings, small)
        measure.target(
            "the time for ten times the size", measure.ratio(timings, large, small), most=12
        )
