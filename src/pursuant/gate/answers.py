"""Answering a question: first in the ledger, which every process reads, then in the register."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from pursuant.base.actor import Actor
from pursuant.base.errors import InputError, NotPermitted, bad_input
from pursuant.gate.questions import find
from pursuant.gate.standing import identity
from pursuant.gate.versions import Versions, log
from pursuant.ledger import answers
from pursuant.ledger.answers import Logged
from pursuant.ledger.approvals import require_person
from pursuant.policy.project import Project
from pursuant.policy.register import names_in, with_register
from pursuant.questions import editing, file
from pursuant.questions.model import Answer
from pursuant.questions.values import check_text, checked


def answer(versions: Versions, id: str, value: Any, by: Actor, reason: str) -> Answer:
    require_person(by, "answer a question")
    question, ledger = find(versions, id), versions.ledger
    if question.by not in by.keys:
        needs = f"answering {question.id} needs the key {question.by}"
        raise NotPermitted(f"{needs}, which {by.id} does not hold")
    value = checked(question, value)
    reason = check_text(reason, "a reason").replace("\r\n", "\n").replace("\r", "\n").strip()
    with ledger.write([answers.LOCK]) as db:
        standing, now = versions.take_in(db, versions.read_register()), ledger.clock()
        given = Answer(question.id, value, now.date(), by.id, reason)
        latest = standing.latest(question.id)
        if latest and (identity(latest.answer), latest.answer.reason) == (identity(given), reason):
            given = latest.answer  # the same form, sent twice
        else:
            given = _with_cite(standing.project, given, question.ask)
            answers.append(db, Logged(given, question.ask, now))
    # From here the answer is in force. After a crash, the next gate to open writes its row.
    write_register(versions)
    if needed := still_needed(standing.project, question.id):
        log.warning("%s", needed)
    return given


def still_needed(project: Project, id: str) -> str:
    if project.ontology is None:
        return ""
    from pursuant.policy.modelled import needs  # most projects have no ontology

    return needs.still_needed(project, id)


def _with_cite(project: Project, given: Answer, ask: str) -> Answer:
    """Tries the edit in memory, so that nothing is logged that the register could not hold."""
    if not project.decisions.register.file:
        return given
    row = _recorded(project, given, ask).answers.get(given.question)
    if row is None or identity(row) != identity(given):
        message = f'a row of the register cannot say that "{given.by}" gave this answer'
        raise bad_input("not-recordable", message, help="answer under your own name or id")
    return replace(given, cite=row.cite)


def _recorded(project: Project, given: Answer, ask: str, in_force: bool = True) -> Project:
    decisions, id = project.decisions, given.question
    name, closes = decisions.register.file, decisions.open_rows.get(id, ())
    # A row with a mistyped year must neither outrank this answer nor lend it its date.
    later = {each.date for each in decisions.history.get(id, ()) if each.date > given.date}
    data = editing.record(
        project.folder.files.get(name, editing.EMPTY),
        name,
        given,
        ask,
        closes,
        supersedes=later if in_force else (),
        # This answer, or a later one, may be a no, which has to know what it refuses.
        keep_blocks=any(each in project.actions for row in closes for each in names_in(row)),
    )
    return with_register(project, data)


def resume(versions: Versions) -> None:
    """Finish writing any answer that reached the ledger and no register."""
    entries = (entry for each in versions.latest().standing.log.values() for entry in each)
    if not all(entry.written for entry in entries):
        write_register(versions, only_unwritten=True)


def write_register(versions: Versions, *, only_unwritten: bool = False) -> None:
    """Add the ledger's answers that the register lacks. If that fails, they stand regardless."""
    if versions.path is None:
        return
    numbers: list[int] = []

    def edit(data: bytes | None) -> bytes | None:
        standing = versions.take_in(db, project := versions.with_register(data))
        numbers[:] = [entry.number for each in standing.log.values() for entry in each]
        lacking = [
            entry
            for id, entries in standing.log.items()
            if not (only_unwritten and all(entry.written for entry in entries))
            for entry in standing.lacking(id)
        ]
        for entry in sorted(lacking, key=lambda entry: entry.number):
            in_force = entry is standing.latest(entry.answer.question)
            project = _recorded(project, entry.answer, entry.ask, in_force)
        return project.folder.files.get(versions.name)

    with versions.ledger.write([answers.LOCK]) as db:
        try:
            file.update(versions.path, versions.name, edit)
        except (OSError, InputError) as error:
            cause = getattr(error, "strerror", None) or error
            told = "an answer is in force from the ledger, but %s cannot be written: %s"
            log.warning(told, versions.name, cause)
        else:
            answers.mark_written(db, numbers, versions.ledger.clock())
