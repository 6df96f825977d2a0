"""A project as it was read, before its quotes are checked."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import date
from typing import Any

from pursuant.base.errors import Problem
from pursuant.base.folder import Folder
from pursuant.policy.action import Action
from pursuant.policy.questions.model import Answer, Question
from pursuant.policy.questions.register import Register, Row
from pursuant.policy.scope import Scope
from pursuant.policy.spec import ProjectSpec
from pursuant.sources.cites import Library

PROJECT_FILE = "pursuant.yaml"


@dataclass(frozen=True)
class Doubt:
    """A question's newest rows, where they do not show which answer counts."""

    rows: list[Answer]
    problem: Problem


@dataclass
class Decisions:
    """The register, and how its rows stand to the project's questions."""

    register: Register = field(default_factory=lambda: Register(""))  # only pursuant.yaml has one
    declared: dict[str, Question] = field(default_factory=dict)  # before any row was joined
    aliases: dict[str, str] = field(default_factory=dict)  # a row's own id, to its question's
    open_rows: dict[str, list[Row]] = field(default_factory=dict)
    history: dict[str, list[Answer]] = field(default_factory=dict)  # oldest first
    incomplete: list[Problem] = field(default_factory=list)  # rows with no date or no decider
    mistakes: list[Problem] = field(default_factory=list)  # cells that cannot be read
    today: date = date.min  # the day that its rows were judged on
    changes_on: date = date.max  # the next day on which a row starts or stops counting
    set_aside: list[Answer] = field(default_factory=list)  # undecided, struck through or expired
    upcoming: list[Answer] = field(default_factory=list)  # decided, from a date that has not come
    scheduled: list[Answer] = field(default_factory=list)  # those of them that no row supersedes
    doubts: dict[str, Doubt] = field(default_factory=dict)
    joined: dict[str, Question] = field(default_factory=dict)  # before `carried` was added
    # Questions, with the actions that they blocked in rows that are now struck through or gone.
    carried: dict[str, Question] = field(default_factory=dict)

    def id_of(self, id: str) -> str:
        return self.aliases.get(id, id)


@dataclass
class Project:
    folder: Folder
    file: str  # the file that it was opened by
    spec: ProjectSpec | None = None  # pursuant.yaml, if that is what it was opened by
    library: Library = field(default_factory=lambda: Library({}))
    actions: dict[str, Action] = field(default_factory=dict)
    scopes: dict[str, Scope] = field(default_factory=dict)  # of those that change something
    questions: dict[str, Question] = field(default_factory=dict)
    answers: dict[str, Answer] = field(default_factory=dict)  # those in force in the register
    decisions: Decisions = field(default_factory=Decisions)
    fixed: frozenset[str] = frozenset()  # fact sources, and fields of them, that no call changes
    ontology: Any = None  # an Avouch file's data, as read: its shape may be wrong
    ontology_file: str = ""
