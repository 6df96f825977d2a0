"""Small projects, written for one test."""

import json

from pursuant import Actor, Policy, templates

AGENT = Actor("agent-7", kind="agent", keys=["refunds:pay"])
LEAD = Actor("lead", keys=["refunds:approve", "operations:settle"])
NOW = "2026-10-31T12:00:00Z"
REFUND = "billing.refund_charge"

# One sentence that supports any rule with a whole number up to 1,000, or a few fractions.
QUOTE = "Figures: " + " ".join(map(str, [0.1, 0.2, 0.3, 0.5, 1.5, 2.5, 2.675, 2.68, *range(1001)]))


def project(folder, actions, **keys):
    """Each rule is given a cite, and each action `otherwise: allow`, unless it has its own."""
    cite = {"doc": "policy", "quote": QUOTE}
    for action in actions.values():
        action.setdefault("otherwise", "allow")
        for rule in action.get("rules", {}).values():
            rule.setdefault("cite", cite)
    folder.mkdir(exist_ok=True)
    (folder / "policy.md").write_text(QUOTE)
    data = {"version": 1, "sources": {"policy": "policy.md"}, "actions": actions, **keys}
    (folder / "pursuant.yaml").write_text(json.dumps(data, indent=1))
    return folder


def policy(folder, rules, questions=None, **action):
    """A policy with the one action "act"."""
    actions = {"act": {"rules": rules, **action}}
    return Policy.load(project(folder, actions, questions=questions or {}))


def question(*readings):
    return {"ask": "Which?", "readings": [{"value": value} for value in readings]}


def starter(folder, old="", new="", file="pursuant.yaml"):
    """The project that `pursuant init` writes, with one edit."""
    templates.write_project(folder, templates.files_of("starter"))
    text = (folder / file).read_text()
    assert old in text
    (folder / file).write_text(text.replace(old, new, 1))
    return folder
