"""Which answer is in force, where the ledger's log and a folder's register may differ.

The log decides. A row that it has not seen is added to it; a row that is gone changes nothing.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta

from pursuant.base.data import canonical
from pursuant.base.errors import InputError
from pursuant.ledger.answers import Logged
from pursuant.policy.project import Project
from pursuant.questions.model import ASKED, Answer
from pursuant.questions.values import checked, spell


def identity(answer: Answer) -> object:
    """To reword a row's reason, or the question in it, is not to answer again."""
    return answer.question, canonical(answer.value), answer.date, answer.by.strip()


def day_of(entry: Logged) -> date:
    """A mistyped year must not outrank every later answer. A day is allowed for time zones."""
    return min(entry.answer.date, entry.at.date() + timedelta(days=1))


@dataclass(frozen=True)
class Standing:
    """One folder's view of the log."""

    project: Project
    log: dict[str, list[Logged]]  # by question

    @classmethod
    def of(cls, project: Project, log: Iterable[Logged]) -> Standing:
        entries: dict[str, list[Logged]] = {}
        for entry in log:  # a row may have been bound to a question since it was answered
            id = project.decisions.id_of(entry.answer.question)
            renamed = replace(entry, answer=replace(entry.answer, question=id))
            entries.setdefault(id, []).append(renamed)
        return cls(project, entries)

    def latest(self, id: str) -> Logged | None:
        return next((entry for entry in reversed(self.log.get(id, ())) if entry.supersedes), None)

    def answer(self, id: str) -> Answer | None:
        """None also if this folder's rules could not use the answer: then the question is open."""
        if (entry := self.latest(id)) is None:
            return None
        if self.is_in_register(entry):
            return self.project.answers[id]
        return None if self._mistake_in(entry.answer) else entry.answer

    def is_in_register(self, entry: Logged) -> bool:
        row = self.project.answers.get(entry.answer.question)
        return row is not None and identity(row) == identity(entry.answer)

    def _mistake_in(self, answer: Answer) -> str:
        if (question := self.project.questions.get(answer.question)) is None:
            return ""
        try:
            # "no" is text here. It must not pass for a yes-or-no answer, where only False refuses.
            fits = canonical(checked(question, answer.value)) == canonical(answer.value)
        except InputError as error:
            return error.problems[0].message
        return "" if fits else "it is text, and the question is now yes or no"

    def unseen(self, now: datetime) -> Iterator[Logged]:
        """Entries for the register's rows that the log lacks."""
        for id, rows in self.project.decisions.history.items():
            seen = Counter(identity(entry.answer) for entry in self.log.get(id, ()))
            latest, ask = self.latest(id), self.project.questions[id].ask
            for row in rows:
                seen[identity(row)] -= 1
                if seen[identity(row)] < 0:
                    wins = row is rows[-1] and (latest is None or row.date >= day_of(latest))
                    yield Logged(row, ask, now, by_hand=True, supersedes=wins, written=True)

    def lacking(self, id: str) -> list[Logged]:
        """What to add to the register so that it ends with the answer in force."""
        rows = Counter(map(identity, self.project.decisions.history.get(id, ())))
        latest, absent = self.latest(id), []
        for entry in self.log[id]:
            rows[identity(entry.answer)] -= 1
            if rows[identity(entry.answer)] < 0 and (entry is latest or not entry.by_hand):
                absent.append(entry)
        return absent if latest in absent and self.answer(id) and self._is_ours(id) else []

    def _is_ours(self, id: str) -> bool:
        """Another project may share the ledger. Its answers do not belong in this register."""
        return id in self.project.questions or id.startswith(ASKED)

    def warning(self, id: str) -> str:
        """What people must be told, if the folder and the ledger disagree on a question."""
        if (entry := self.latest(id)) is None or self.is_in_register(entry):
            return ""
        answer, file = entry.answer, self.project.decisions.register.file
        held = f"the ledger's answer to {id} ({spell(answer.value)}, by {answer.by}, {answer.date})"
        if mistake := self._mistake_in(answer):
            return f"{held} no longer fits, so the question is open again: {mistake}"
        if not file or not self._is_ours(id):
            return ""
        mend = "`pursuant questions --sync` adds it" if self.lacking(id) else "answer it again"
        return f"{held} is in force, but is not the latest in {file}: {mend}"
