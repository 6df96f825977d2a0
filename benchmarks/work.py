"""The four-rule refund policy that every contender decides."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from pursuant import Actor

NOW = datetime(2026, 10, 31, 12, tzinfo=UTC)
AGENT = Actor("agent-7", kind="agent", keys=["refunds:pay"])

DOCUMENT = """\
Only those who hold refunds:pay may refund. A charge is refunded once.
We refund a charge for 30 days. A refund above $500 needs approval.
"""
PROJECT = """\
version: 1
sources: {policy: policy.md}
actions:
  refund:
    args: {charge_id: text}
    once: [charge_id]
    let:
      charge: facts.charges[args.charge_id]
    amount: charge.amount
    rules:
      not_permitted:
        refuse: '"refunds:pay" not in actor.keys'
        cite: {doc: policy, quote: "Only those who hold refunds:pay may refund."}
      already_refunded:
        refuse: charge.refunded
        cite: {doc: policy, quote: "A charge is refunded once."}
      too_late:
        refuse: now > time(charge.created) + days(30)
        cite: {doc: policy, quote: "We refund a charge for 30 days."}
      above_limit:
        approval: charge.amount > 500
        by: refunds:approve
        cite: {doc: policy, quote: "A refund above $500 needs approval."}
    otherwise: allow
"""
# For a door with no fact source, so that each contender makes the same calls behind it.
ARGUMENTS_ONLY = """\
version: 1
sources: {policy: policy.md}
actions:
  refund:
    args: {charge_id: text, amount: number}
    once: [charge_id]
    rules:
      not_permitted:
        refuse: '"refunds:pay" not in actor.keys'
        cite: {doc: policy, quote: "Only those who hold refunds:pay may refund."}
      above_limit:
        approval: args.amount > 500
        by: refunds:approve
        cite: {doc: policy, quote: "A refund above $500 needs approval."}
    otherwise: allow
"""


def write_project(folder: Path, project: str = PROJECT) -> Path:
    folder.mkdir(exist_ok=True)
    (folder / "policy.md").write_text(DOCUMENT)
    (folder / "pursuant.yaml").write_text(project)
    return folder


def charge(amount: int = 120, age: int = 5, refunded: bool = False) -> dict[str, object]:
    created = (NOW - timedelta(days=age)).isoformat().replace("+00:00", "Z")
    return {"amount": amount, "refunded": refunded, "created": created}
