"""Runtime consistency: `decide`, what a runtime reported and what a scenario expects must agree."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from pursuant.avouch.deciding import Ontology
from pursuant.avouch.declarations import rows_of
from pursuant.avouch.results import (
    ENVELOPE_RESULTS,
    INDETERMINATE,
    INVOCATION_RESULTS,
    CannotDecide,
)
from pursuant.base.data import describe
from pursuant.base.errors import bad_input

_INPUTS = ("scope", "bindings", "actor", "now")


def reconcile(ontology: Ontology, case: Any) -> dict[str, Any]:
    """The `ReconcileRow` of one `RuntimeCase`. Raises `InputError` for what is not a case."""
    _check_case(case)
    return {"id": case["id"], "action": case["action"], **_compare(ontology, case)}


def _compare(ontology: Ontology, case: Mapping[str, Any]) -> dict[str, Any]:
    """The specification's nine steps, in its order."""
    reported, expected = _stated(case["reported"]), _stated(case["expected"])
    action = ontology.declared.actions.get(case["action"])
    if reported is None:
        return _cannot("runtime_missing")
    if reported["result"] in ENVELOPE_RESULTS:
        return _cannot("envelope")
    if action is not None and not _can_give(action, reported["result"]):
        return _cannot("runtime_unmapped", reported["result"])
    if expected is None:
        return _cannot("expectation_missing")
    if case["snapshot"] is None:
        return _cannot("snapshot_missing")
    try:
        inputs = (case["inputs"][name] for name in _INPUTS)
        outcome = ontology.decide(case["action"], case["snapshot"], *inputs).external()
    except CannotDecide as cause:
        return _cannot("evaluator_error", cause.message)
    if not _can_give(action, expected["result"]):
        return _cannot("expectation_unmapped", expected["result"])
    if outcome.result == INDETERMINATE:
        return _cannot("indeterminate", outcome.reason)
    evaluator = _stated({"result": outcome.result, "reason": outcome.reason})
    row = {} if outcome.row is None else {"row": outcome.row}
    if evaluator == reported == expected:
        return {"status": "match", "result": evaluator, **row}
    sides = {"evaluator": evaluator, "reported": reported, "expected": expected}
    return {"status": "mismatch", **sides, **row}


def _cannot(reason: str, detail: str | None = None) -> dict[str, Any]:
    more = {} if detail is None else {"detail": detail}
    return {"status": "cannot_reconcile", "reason": reason, **more}


def _stated(raw: Mapping[str, Any] | None) -> dict[str, Any] | None:
    if raw is None:
        return None
    return {key: raw[key] for key in ("result", "reason") if raw.get(key) is not None}


def _can_give(action: Any, result: str) -> bool:
    """SCOPE_DENIED is internal: a runtime that reports it reveals another tenant's id."""
    results = [*INVOCATION_RESULTS, *(row.get("result") for row in rows_of(action).values())]
    return result != "SCOPE_DENIED" and result in results


def is_stated(raw: Any) -> bool:
    """Whether it is `{result, reason?}`."""
    return (
        isinstance(raw, Mapping)
        and isinstance(raw.get("result"), str)
        and isinstance(raw.get("reason"), str | None)
    )


def _check_case(case: Any) -> None:
    if not isinstance(case, Mapping):
        raise bad_input("bad-case", f"a case must be a JSON object, not {describe(case)}")
    inputs, stated = case.get("inputs"), "{result, reason?} or null"
    demands = (
        ("id", isinstance(case.get("id"), str), "text"),
        ("action", isinstance(case.get("action"), str), "text"),
        ("snapshot", isinstance(case.get("snapshot"), Mapping | None), "an object or null"),
        (
            "inputs",
            isinstance(inputs, Mapping) and all(name in inputs for name in _INPUTS),
            "{bindings, actor, scope, now}",
        ),
        ("reported", case.get("reported") is None or is_stated(case["reported"]), stated),
        ("expected", case.get("expected") is None or is_stated(case["expected"]), stated),
    )
    for name, fine, wanted in demands:
        if name not in case or not fine:
            raise bad_input("bad-case", f'a case needs "{name}", as {wanted}')
