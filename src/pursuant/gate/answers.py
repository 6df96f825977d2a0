"""Answering a question: first in the ledger, which every process reads, then in the register."""

from __future__ import annotations

from dataclasses import replace
from datetime import date
from typing import Any

from pursuant.base.actor import Actor
from pursuant.base.errors import InputError, NotPermitted, bad_input
from pursuant.gate.questions import find
from pursuant.gate.standing import Standing, day_of, identity
from pursuant.gate.versions import Versions, log
from pursuant.ledger import answers
from pursuant.ledger.answers import Logged
from pursuant.ledger.approvals import require_person
from pursuant.policy.project import Project
from pursuant.policy.register import with_register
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
        given = Answer(question.id, value, _date(standing, question.id, now.date()), by.id, reason)
        latest = standing.latest(question.id)
        if latest and (identity(latest.answer), latest.answer.reason) == (identity(given), reason):
            given = latest.answer  # the same form, sent twice
        else:
            given = _with_cite(standing.project, given, question.ask)
            answers.append(db, Logged(given, question.ask, now))
    # From here the answer is in force. After a crash, the next gate to open writes its row.
    write_register(versions)
    return given


def _date(standing: Standing, id: str, today: date) -> date:
    """Today, unless an earlier answer bears a later date: the register must put this one last."""
    row, entry = standing.project.answers.get(id), standing.latest(id)
    return max(today, row.date if row else today, day_of(entry) if entry else today)


def _with_cite(project: Project, given: Answer, ask: str) -> Answer:
    """Tries the edit in memory, so that nothing is logged that the register could not hold."""
    if not project.decisions.register.file:
        return given
    row = _recorded(project, given, ask).answers.get(given.question)
    if row is None or identity(row) != identity(given):
        message = f'a row of the register cannot say that "{given.by}" gave this answer'
        raise bad_input("not-recordable", message, help="answer under your own name or id")
    return replace(given, cite=row.cite)


def _recorded(project: Project, given: Answer, ask: str) -> Project:
    name, closes = project.decisions.register.file, project.decisions.open_rows
    data = project.folder.files.get(name, editing.EMPTY)
    data = editing.record(data, name, given, ask, closes.get(given.question, ()))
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
            project = _recorded(project, entry.answer, entry.ask)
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
