"""Gates on one ledger, whose tool ignores idempotency keys and lists every payment."""

import copy
import itertools
from datetime import UTC, datetime, timedelta

from pursuant import Gate
from tests.projects import AGENT, project

LARGE = {"large": {"approval": "args.amount > 100", "by": "refunds:approve"}}


def capped(*per, limit=100, **total):
    """The keys of an action that pays at most `limit` in all."""
    rule = {"refuse": f"totals.paid.amount + args.amount > {limit}"}
    return {"totals": {"paid": {"per": list(per), **total}}, "rules": {"over": rule}}


def outcome(receipt):
    """One word: paid, repeat, uncertain, failed, or the reason that it was stopped for."""
    if receipt.status == "done":
        return "repeat" if receipt.repeat else "paid"
    return receipt.reason if receipt.status in ("held", "refused") else receipt.status


class Till:
    def __init__(self, folder, ledger):
        self.ledger, self.paid, self.gates = ledger, [], []
        self.folders = (folder / f"release-{n}" for n in itertools.count())
        self.now = datetime(2026, 10, 31, 12, tzinfo=UTC)
        self.facts, self.errors = {}, []  # the tool raises each of `errors` once, having paid

    def open(self, name="refund", *, tool=None, questions=None, fixed=(), **action):
        """One more gate, on a folder of its own with this one action."""
        actions = {name: copy.deepcopy(action)}
        self.folder = project(next(self.folders), actions, questions=questions or {}, fixed=fixed)
        return self.open_folder(self.folder, name, tool)

    def open_folder(self, folder, name="refund", tool=None):
        options = {"tools": {name: tool or self.pay}, "facts": self.facts}
        self.gate = Gate.open(folder, self.ledger, clock=lambda: self.now, **options)
        self.action = name
        self.gates.append(self.gate)
        return self.gate

    def deploy(self, name="refund", **action):
        """As `open`, in place of every gate that is open."""
        self.close()
        return self.open(name, **action)

    def close(self):
        while self.gates:
            self.gates.pop().close()

    def pay(self, **arguments):
        self.paid.append(arguments)
        if self.errors:
            raise self.errors.pop()
        return {"refund": len(self.paid)}

    def skip(self, **how_long):
        self.now += timedelta(**how_long)

    def call(self, *, gate=None, actor=AGENT, case="t-1", key=None, scope=None, **arguments):
        """By default, 20 on ch_1. An argument that is `...` is left out."""
        arguments = {"charge": "ch_1", "amount": 20} | arguments
        given = {name: value for name, value in arguments.items() if value is not ...}
        gate = gate or self.gate
        return gate.call(self.action, given, actor=actor, case=case, key=key, scope=scope)

    def __call__(self, **call):
        return outcome(self.call(**call))
