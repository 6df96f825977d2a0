"""`pursuant inbox`, `receipts` and `explain`: what an operator reads."""

from __future__ import annotations

from typing import Annotated, Any, Literal

import typer

from pursuant.base.clock import stamp
from pursuant.base.errors import shorten
from pursuant.base.jsontext import dump_json
from pursuant.cli.opening import open_ledger
from pursuant.cli.options import HERE, AsJson, LedgerUrl, Project
from pursuant.cli.output import say, say_json, say_table
from pursuant.expr.values import spell
from pursuant.ledger import answers, approvals, audit, operations, outcomes
from pursuant.ledger import receipts as store
from pursuant.ledger.receipt import Receipt

Limit = Annotated[int, typer.Option(min=1, help="The most to list.")]


def inbox(
    project: Project = HERE, ledger: LedgerUrl = None, limit: Limit = 50, as_json: AsJson = False
) -> None:
    """List what waits for a person: held calls and uncertain operations."""
    opened = open_ledger(project, ledger)
    with opened.read() as db:
        uncertain = [store.get(db, each.receipt_id) for each in operations.unsettled(db, limit)]
        held = store.waiting(db, limit)
        log, now = answers.read(db), opened.clock()
        waits = [_waits_for(r, approvals.for_receipt(db, r), log, now) for r in held]
    if as_json:
        say_json(
            {"held": [r.to_dict() for r in held], "uncertain": [r.to_dict() for r in uncertain]}
        )
    elif not held and not uncertain:
        say("Nothing is waiting.")
    else:
        waits += ["its outcome"] * len(uncertain)
        rows = zip([*held, *uncertain], waits, strict=True)
        say_table((*_COLUMNS, "WAITS FOR"), [(*_row(receipt), wait) for receipt, wait in rows])


def _waits_for(
    receipt: Receipt, given: list[approvals.Approval], log: list[answers.Logged], now: Any
) -> str:
    if any(each.state == "rejected" for each in given):
        return "the call again (rejected)"
    granted = {each.need for each in given if each.stands(now)}
    # An answer from before the call is one that no longer fits: the question is open again.
    answered = {each.answer.question for each in log if each.at >= receipt.at}
    waits = [
        *(f"approval by {need.by}" for need in receipt.verdict.approvals if need not in granted),
        *(f"question {id}" for id in receipt.questions if id not in answered),
        *receipt.missing,
        *receipt.verdict.errors,
    ]
    if not waits and (granted or answered.intersection(receipt.questions)):
        return f"the call again ({'approved' if granted else 'answered'})"
    return ", ".join(waits) or receipt.reason or ""


def receipts(
    project: Project = HERE,
    ledger: LedgerUrl = None,
    case: Annotated[str | None, typer.Option(help="Only this case.")] = None,
    status: Literal["done", "refused", "held", "uncertain", "failed"] | None = None,
    before: Annotated[str | None, typer.Option(help="The last id of the page before.")] = None,
    limit: Limit = 50,
    as_json: AsJson = False,
) -> None:
    """List receipts, newest first."""
    with open_ledger(project, ledger).read() as db:
        found = store.latest(db, case=case, status=status, before=before, limit=limit)
    if as_json:
        say_json([receipt.to_dict() for receipt in found])
    elif found:
        say_table(_COLUMNS, map(_row, found))
    else:
        say("There are no such receipts.")


_COLUMNS = ("RECEIPT", "WHEN (UTC)", "STATUS", "CASE", "CALL", "AMOUNT")


def _row(receipt: Receipt) -> tuple[object, ...]:
    call = f"{receipt.action} {shorten(dump_json(receipt.arguments), 50)}"
    amount = "" if receipt.amount is None else receipt.amount
    return receipt.id, f"{receipt.at:%Y-%m-%d %H:%M}", receipt.status, receipt.case, call, amount


def explain(
    id: Annotated[str, typer.Argument(help="A receipt's id, or an operation's.")],
    project: Project = HERE,
    ledger: LedgerUrl = None,
    as_json: AsJson = False,
) -> None:
    """Show one call: the facts that were read, the rules and quotes, and what happened since."""
    opened = open_ledger(project, ledger)
    id = outcomes.find(opened, id)[1].id if id.startswith("op_") else id
    with opened.read() as db:
        receipt = store.get(db, id)
        history = [each for each in audit.entries(db, receipt.case) if each.get("receipt") == id]
    if as_json:
        say_json({**receipt.to_dict(), "facts": receipt.facts, "history": history})
        return
    lines = {
        "call": [f"{receipt.action} {dump_json(receipt.arguments)}"],
        "by": [f"{receipt.actor.id} ({receipt.actor.kind}) in case {receipt.case}"],
        "at": [f"{stamp(receipt.at)}, under policy version {receipt.version[:12]}"],
        "verdict": [f"{receipt.verdict.verdict}: {receipt.verdict.message}"],
        "facts": [_fact(read) for read in receipt.facts if "value" in read or "error" in read],
        "quotes": [str(cite) for cite in receipt.cites],
        "approved": [f"{rule} by {who}" for rule, _, who in receipt._context["approved"]],
        "operation": [receipt.operation] if receipt.operation else [],
        "value": [] if receipt.value is None else [dump_json(receipt.value)],
        "history": [_event(entry) for entry in history],
    }
    say(f"{receipt.id}: {receipt.status}")
    for label, values in lines.items():
        for index, value in enumerate(values):
            say(f"  {'' if index else label:<10}{' '.join(value.splitlines())}")


def _fact(read: dict[str, Any]) -> str:
    path = spell((read["source"],) if read["key"] is None else (read["source"], read["key"]))
    return read.get("error") or f"{path} = {shorten(dump_json(read['value']), 500)}"


def _event(entry: dict[str, Any]) -> str:
    said = entry.get("reason") or entry.get("note")
    return f"{entry['at']} {entry['event']} by {entry['by']}" + (f": {said}" if said else "")
