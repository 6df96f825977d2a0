"""Words that a project keeps for one meaning, and the names that use them for another."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from pursuant.base.errors import Place, Problem, bad_input
from pursuant.base.shape import Entry
from pursuant.base.yamlfile import Map
from pursuant.policy.project import Project

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\WA-Z\d_]+")
_ENDINGS = ("", "s", "es", "d", "ed", "ing", "able")
# The mappings whose keys are names that the author chose, and what each of them names.
_SECTIONS = {
    "actions": "action",
    "args": "argument",
    "let": "let",
    "rules": "rule",
    "totals": "total",
    "questions": "question",
    "facts": "fact source",
    "actionTypes": "action",
    "objectTypes": "object",
    "dispositions": "result",
    "properties": "property",
    "parameters": "parameter",
}


@dataclass(frozen=True)
class Reserved:
    word: str
    means: str
    only: tuple[str, ...]  # patterns for the names that have that meaning
    instead: str

    def is_in(self, name: str) -> bool:
        stems = (self.word, self.word.removesuffix("e"), self.word + self.word[-1])
        forms = {self.word, *(stem + ending for stem in stems for ending in _ENDINGS[1:])}
        return any(word.lower() in forms for word in _WORD.findall(name))

    def allows(self, *names: str) -> bool:
        return any(fnmatchcase(name, pattern) for name in names for pattern in self.only)


def check_reserved(project: Project) -> Iterator[Problem]:
    """Raises `InputError` if `reserved` itself is malformed."""
    if project.entry is None:
        return
    section = project.entry.section("reserved")
    for reserved in [_read(section, word) for word in section]:
        for owner, noun, name, place in _all_names(project, project.entry):
            if reserved.is_in(name) and not reserved.allows(name, owner or name):
                other = f'"{reserved.instead}"' if reserved.instead else "another word"
                yield Problem(
                    "reserved-word",
                    f'{noun} {name} says "{reserved.word}", which is reserved for {reserved.means}',
                    place,
                    f"use {other}; or, if it has that meaning, list it under only",
                    rule="names",
                    key=f"{owner}:{name}" if owner else name,
                )


def _read(section: Entry, word: str) -> Reserved:
    entry = section.entry(word, f'the reserved word "{word}"', ("means", "only", "instead"))
    if not word.isalpha():
        raise bad_input("bad-name", f'"{word}" is not one word', entry.start)
    means = entry.text("means").strip().removesuffix(".")
    return Reserved(word.lower(), means, tuple(entry.texts("only")), entry.text("instead", ""))


def _all_names(project: Project, entry: Entry) -> Iterator[tuple[str, str, str, Place]]:
    yield from _names(entry.map, "")
    yield from (("", "action", name, place) for name, place in entry.texts("pass").items())
    yield from _names(project.ontology, "")


def _names(data: Any, owner: str) -> Iterator[tuple[str, str, str, Place]]:
    """Each name, with the action or object that it is part of."""
    for key, noun in _SECTIONS.items():
        if isinstance(data, Map) and isinstance(section := data.get(key), Map):
            for name, value in section.items():
                yield owner, noun, name, section.key_place(name)
                if not owner and noun in ("action", "object"):
                    yield from _names(value, name)
