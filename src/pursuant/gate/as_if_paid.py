"""Deciding a call as if the records already showed the operations in flight ahead of it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection

from pursuant.base.secrets import is_masked
from pursuant.gate import holds
from pursuant.gate.decision import Decision
from pursuant.gate.facts import Facts, masks_as_unreadable
from pursuant.gate.turns import Place, records_drawn_on
from pursuant.ledger import fingerprint, receipts
from pursuant.ledger.calls import Known
from pursuant.ledger.receipt import Receipt
from pursuant.policy.action import Inputs
from pursuant.policy.in_flight import Behind, Taken
from pursuant.policy.verdict import Verdict, union


def hold_behind(db: Connection, decision: Decision, ahead: Sequence[Known]) -> Verdict | None:
    """None if the call is allowed whether or not they are paid."""
    assert decision.action is not None
    others = [receipts.get(db, each.receipt_id) for each in ahead]
    drawn = {
        place: record
        for place, record in records_drawn_on(decision).items()
        if any(_may_draw_on(other, place) for other in others)
    }
    # A call that pays out a record's own `amount` may well use it up.
    is_from_a_record = bool((amount := decision.execution.amount) and amount.fields_of("facts"))
    blurred = {
        place: record.blurred(prices_too=is_from_a_record) for place, record in drawn.items()
    }
    hidden = {place: record.blurred(prices_too=True) for place, record in drawn.items()}
    totals = {("totals", id): x for id, x in decision.totals_without(db, ahead).items()}
    taken = [_taken_by(other, decision) for other in others]
    behind = Behind(_facts_with(decision, hidden), _facts_with(decision, totals), taken)
    inputs = replace(decision.inputs, facts=_facts_with(decision, blurred))
    verdict = decision.action.decide_behind(inputs, behind, decision.policy.in_force)
    if verdict.verdict == "allow":
        return None
    sources = union([source] for source, _ in drawn)
    return holds.in_flight(ahead[0], sources, verdict.rules, decision.now)


def _may_draw_on(other: Receipt, place: Place) -> bool:
    """False only if it was decided on other records of that source, such as another charge."""
    source, key = place
    keys = [read.get("key") for read in other.facts if read["source"] == source]
    if not keys or None in (key, *keys) or is_masked(keys):
        return True
    return fingerprint.record_term(*place) in (fingerprint.record_term(source, x) for x in keys)


def _taken_by(other: Receipt, decision: Decision) -> Taken:
    policy = decision.policy
    action = policy.actions.get(decision.deployment.name_now(other.action, policy))
    if action is None:
        return {}
    arguments, facts = masks_as_unreadable(other.arguments), Facts.recorded(other.facts)
    inputs = Inputs(arguments, other.actor, facts, other.at, decision.call.scope, case=other.case)
    return action.taken(inputs, policy.in_force)


def _facts_with(decision: Decision, values: Mapping[Place, Any]) -> Facts:
    reads = decision.facts.to_list()
    for read in reads:
        if (place := (read["source"], read["key"])) in values and "value" in read:
            read["value"] = values[place]
    return Facts.recorded(reads)
