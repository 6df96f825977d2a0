"""Questions and answers."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import date
from typing import Any

from pursuant.base.errors import Place
from pursuant.sources.cites import Cite

DEFAULT_DECIDER = "policy:decide"  # the key that answers a question which names none


@dataclass(frozen=True, slots=True)
class Reading:
    """A value that the documents support."""

    value: Any
    cites: tuple[Cite, ...] = ()
    place: Place | None = field(default=None, compare=False)


@dataclass(frozen=True, slots=True)
class Question:
    id: str
    ask: str
    by: str = DEFAULT_DECIDER
    readings: tuple[Reading, ...] = ()
    type: str | None = None  # text, number, integer or boolean; None takes any of them
    options: tuple[Any, ...] = ()  # the only answers, if there are any
    blocks: tuple[str, ...] = ()  # actions that are held while it is open, whatever the call
    cites: tuple[Cite, ...] = ()
    place: Place | None = field(default=None, compare=False)
    concerns: tuple[str, ...] = ()  # actions with a gap here: only calls that reach it are held


@dataclass(frozen=True, slots=True)
class Answer:
    question: str
    value: Any
    date: date
    by: str
    reason: str = ""
    cite: Cite | None = field(default=None, compare=False)  # its row in the register
