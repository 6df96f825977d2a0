"""A project as it was read, before its quotes are checked."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from pursuant.base.folder import Folder
from pursuant.base.shape import Entry
from pursuant.policy.action import Action
from pursuant.questions.model import Answer, Question
from pursuant.sources.cites import Library

PROJECT_FILE = "pursuant.yaml"


@dataclass
class Project:
    folder: Folder
    file: str  # the file that it was opened by
    entry: Entry | None = None  # pursuant.yaml, for the keys that other packages read
    library: Library = field(default_factory=lambda: Library({}))
    actions: dict[str, Action] = field(default_factory=dict)
    questions: dict[str, Question] = field(default_factory=dict)
    answers: dict[str, Answer] = field(default_factory=dict)  # those in force in the register
    ontology: Any = None  # an Avouch file's data, as read: its shape may be wrong
    ontology_file: str = ""
