"""Which rows of the decision tables the reconciled cases verify, against a baseline."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from pursuant.avouch.declarations import Declarations, condition_of, mapping, rows_of
from pursuant.avouch.reconciling import is_stated
from pursuant.avouch.types import code_units
from pursuant.base.errors import bad_input

Entry = dict[str, Any]

FAILURES = ("uncovered", "unexempted", "unreasoned", "stale", "failed")
_NO_BASELINE: Entry = {"avouchCoverage": 1, "uncovered": [], "exempt": []}
_NAMED_DETAILS = ("no_row_matched", "no_decision_table", "permission_condition")
_REASONS = (
    *("envelope", "runtime_missing", "runtime_unmapped", "expectation_missing"),
    *("snapshot_missing", "evaluator_error", "expectation_unmapped", "indeterminate"),
)


@dataclass
class Coverage:
    """Units and gaps are in the form and the order of a baseline's entries."""

    verified: list[Entry] = field(default_factory=list)
    baselined: list[Entry] = field(default_factory=list)
    blocked: list[Entry] = field(default_factory=list)
    no_table: list[Entry] = field(default_factory=list)
    unasserted: list[Entry] = field(default_factory=list)
    uncovered: list[Entry] = field(default_factory=list)
    unexempted: list[Entry] = field(default_factory=list)
    unreasoned: list[Entry] = field(default_factory=list)
    stale: list[Entry] = field(default_factory=list)
    failed: list[Entry] = field(default_factory=list)

    @property
    def passes(self) -> bool:
        return not any(getattr(self, name) for name in FAILURES)


def unit_name(action: str, row: int | str) -> str:
    return f"{action}:{row if row == 'otherwise' else f'rows.{row}'}"


def verify_coverage(ontology: Any, rows: Iterable[Any], baseline: Any = None) -> Coverage:
    """`rows` are those of `reconcile`. Raises `InputError` for a malformed row or baseline."""
    baseline = check_baseline(_NO_BASELINE if baseline is None else baseline)
    actions, report = Declarations(ontology).actions, Coverage()
    matched = set()
    for row in map(check_row, rows):
        named = {"id": row["id"], "action": row["action"]}
        if why := _failure(row, actions):
            report.failed.append({**named, "why": why})
        elif row["status"] == "match":
            matched.add((row["action"], row.get("row")))
        elif row["reason"] == "expectation_missing":
            report.unasserted.append(named)
    open_units: list[Entry] = []
    gaps = []
    for name in sorted(actions, key=code_units):
        if actions[name].get("decision") is None:
            report.no_table.append({"action": name})
        unspecified: set[str] = set()
        for unit in _units(name, actions[name]):
            for id in map(str, mapping(unit["when"]).values()):
                if (condition := condition_of(actions[name], id)) and "expr" not in condition:
                    unspecified.add(id)
            if unspecified:
                report.blocked.append(unit)
            else:
                (report.verified if (name, unit["row"]) in matched else open_units).append(unit)
        gaps += [(name, id) for id in sorted(unspecified, key=code_units)]
    _apply_uncovered(report, open_units, baseline["uncovered"])
    _apply_exempt(report, gaps, baseline["exempt"])
    return report


def _units(name: str, action: Entry) -> Iterator[Entry]:
    for index, row in rows_of(action).items():
        yield {"action": name, "row": index, "when": row.get("when"), "result": row.get("result")}


def _failure(row: Mapping[str, Any], actions: Mapping[str, Entry]) -> str | None:
    if row["action"] not in actions:
        return "action_unknown"
    if row["status"] == "mismatch":
        return "mismatch"
    if row["status"] == "match":
        hit = rows_of(actions[row["action"]]).get(row.get("row", ""), {})
        known = "row" not in row or hit.get("result") == row["result"]["result"]
        return None if known else "row_unknown"
    reason, detail = str(row["reason"]), row.get("detail")
    if reason == "indeterminate":
        if detail in ("unspecified", "permission_unknown"):  # gaps that an ontology can declare
            return None
        return detail if detail in _NAMED_DETAILS else reason
    return None if reason in ("envelope", "expectation_missing") else reason


def _apply_uncovered(report: Coverage, open_units: list[Entry], entries: list[Entry]) -> None:
    groups = {"verified": report.verified, "blocked": report.blocked, "": open_units}
    units = {(u["action"], u["row"]): (why, u) for why, group in groups.items() for u in group}
    seen, accepted = set(), set()
    for entry in entries:
        key = entry["action"], entry["row"]
        why, unit = units.get(key, ("unknown", entry))
        if why := "duplicate" if key in seen else "moved" if unit != entry else why:
            report.stale.append({**entry, "why": why})
        else:
            accepted.add(key)
        seen.add(key)
    for unit in open_units:
        listed = (unit["action"], unit["row"]) in accepted
        (report.baselined if listed else report.uncovered).append(unit)


def _apply_exempt(report: Coverage, gaps: list[tuple[str, str]], entries: list[Entry]) -> None:
    seen = set()
    for entry in entries:
        key = entry["action"], entry["condition"]
        if key in seen or key not in gaps:
            report.stale.append({**entry, "why": "duplicate" if key in seen else "not_a_gap"})
        elif not entry.get("reason", "").strip():
            report.unreasoned.append(entry)
        seen.add(key)
    report.unexempted += [
        {"action": action, "condition": id, "kind": "unspecified"}
        for action, id in gaps
        if (action, id) not in seen
    ]


def _is_position(row: Any) -> bool:
    return row == "otherwise" or (type(row) is int and row >= 0)


def check_row(row: Any) -> Entry:
    raw = mapping(row)
    sides = ("evaluator", "reported", "expected")
    shapes = {
        "match": is_stated(raw.get("result")),
        "mismatch": all(is_stated(raw.get(side)) for side in sides),
        "cannot_reconcile": raw.get("reason") in _REASONS,
    }
    named = all(isinstance(raw.get(key), str) for key in ("id", "action", "status"))
    if not (named and shapes.get(raw["status"]) and _is_position(raw.get("row", 0))):
        help = "give the output of `pursuant reconcile`"
        raise bad_input("bad-row", "this is not a reconcile row", help=help)
    return raw


def check_baseline(baseline: Any) -> Entry:
    raw = mapping(baseline)
    lists = all(isinstance(raw.get(key), list) for key in ("uncovered", "exempt"))
    version = raw.get("avouchCoverage")
    if not lists or raw.keys() != _NO_BASELINE.keys() or version != 1 or version is True:
        message = 'a baseline is {"avouchCoverage": 1, "uncovered": [...], "exempt": [...]}'
        raise bad_input("bad-baseline", message)
    for key, fits, form in (
        ("uncovered", _is_unit, "{action, row, when, result}"),
        ("exempt", _is_exemption, '{action, condition, kind: "unspecified", reason}'),
    ):
        for index, entry in enumerate(raw[key]):
            if not fits(mapping(entry)):
                raise bad_input("bad-baseline", f"{key}[{index}] must be {form}")
    return raw


def _is_unit(entry: Entry) -> bool:
    if entry.keys() != {"action", "row", "when", "result"} or not _is_position(entry["row"]):
        return False
    when = mapping(entry["when"])
    words = [entry["action"], entry["result"], *when.values()]
    is_when = entry["when"] is None or list(when) in (["passes"], ["fails"])
    return is_when and all(isinstance(word, str) for word in words)


def _is_exemption(entry: Entry) -> bool:
    named = entry.keys() - {"reason"} == {"action", "condition", "kind"}
    words = all(isinstance(word, str) for word in entry.values())
    return named and words and entry["kind"] == "unspecified"
