"""A policy as it would be if its questions were answered. Nothing is written."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

from pursuant.base.data import describe
from pursuant.base.errors import bad_input, suggest
from pursuant.policy.argtypes import SCALARS
from pursuant.policy.policy import Policy
from pursuant.questions.model import Answer, Question


def supposing(policy: Policy, values: Mapping[str, Any]) -> Policy:
    """Raises `InputError` for an answer that the question would not take."""
    questions = policy._project.questions
    for id, value in values.items():
        if id not in questions:
            message = f'there is no question "{id}"'
            raise bad_input("unknown-name", message, help=suggest(id, questions))
        kind, options = questions[id].type or "any", questions[id].options
        if value is None or not SCALARS[kind](value) or (options and value not in options):
            raise bad_input("wrong-type", f"{describe(value)} does not answer question {id}")
    supposed = {id: Answer(id, value, date.min, "supposed") for id, value in values.items()}
    return Policy(policy._project, {**policy._answers.given, **supposed})


def likely_answers(question: Question) -> Sequence[Any]:
    """Empty where the answer could be any number or text."""
    listed = [reading.value for reading in question.readings] or question.options
    return listed or ((True, False) if question.type == "boolean" else ())
