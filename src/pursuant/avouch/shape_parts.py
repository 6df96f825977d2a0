"""The parts that shapes are built from, and pydantic's findings as problems with places.

These are pydantic's core schemas rather than model classes, which take several times as long to
import and build. Nothing is converted: `true` is not 1, and null is not an absent key.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any

from pydantic_core import (
    CoreSchema,
    ErrorDetails,
    PydanticCustomError,
    SchemaValidator,
    ValidationError,
)
from pydantic_core import core_schema as core

from pursuant.avouch.paths import Path, dotted, place_of
from pursuant.base.data import describe
from pursuant.base.errors import Problem, suggest

Shape = CoreSchema
Fields = Mapping[str, Shape]

TEXT = core.str_schema(strict=True)
NAME = core.str_schema(strict=True, min_length=1)
FLAG = core.bool_schema(strict=True)

_TAG = "\0"  # marks the steps that pydantic adds to a path to say which form it tried
_EXPECTED = {
    "string_type": "text",
    "string_unicode": "text",
    "bool_type": "true or false",
    "list_type": "a list",
    "dict_type": "a mapping",
}


def fault(kind: str, message: str, help: str = "", at: str = "") -> PydanticCustomError:
    """For a check to raise. `message` follows the value's name; `at` is a key inside it."""
    return PydanticCustomError("fault", kind, {"message": message, "help": help, "at": at})


def checked(shape: Shape, check: Callable[[Any], None]) -> Shape:
    """`check` sees only values that have the shape."""

    def run(value: Any) -> Any:
        check(value)
        return value

    return core.no_info_after_validator_function(run, shape)


def satisfying(test: Callable[[Any], object], expected: str, words: tuple[str, ...] = ()) -> Shape:
    def check(value: Any) -> Any:
        if not test(value):
            help = suggest(value, words) if isinstance(value, str) else ""
            raise fault("wrong-type", f"must be {expected}, not {describe(value)}", help)
        return value

    return core.no_info_plain_validator_function(check)


def word(*words: str) -> Shape:
    expected = " or ".join(words) if len(words) < 6 else f"one of {', '.join(words)}"
    return satisfying(lambda value: value in words, expected, words)


def matching(pattern: str, expected: str) -> Shape:
    whole = re.compile(pattern).fullmatch
    return satisfying(lambda value: isinstance(value, str) and whole(value), expected)


def closed(required: Fields, optional: Fields | None = None) -> Shape:
    """A mapping with these keys and no others."""
    fields = {
        name: core.typed_dict_field(shape, required=name in required)
        for name, shape in {**required, **(optional or {})}.items()
    }

    def unknown(_: Any) -> Any:
        raise PydanticCustomError("unknown_key", "unknown key", {"known": tuple(fields)})

    extras = core.no_info_plain_validator_function(unknown)
    return core.typed_dict_schema(fields, strict=True, extra_behavior="allow", extras_schema=extras)


def by_name(value: Shape, name: Shape = NAME, at_least: int = 0) -> Shape:
    """A mapping whose keys the author chooses."""
    return core.dict_schema(name, value, strict=True, min_length=at_least)


def list_of(item: Shape, at_least: int = 0, at_most: int | None = None) -> Shape:
    return core.list_schema(item, strict=True, min_length=at_least, max_length=at_most)


def distinct(item: Shape, at_least: int = 0) -> Shape:
    def check(names: list[str]) -> None:
        seen = set()
        for name in names:
            if name in seen:
                raise fault("duplicate-item", f'lists "{name}" twice')
            seen.add(name)

    return checked(list_of(item, at_least), check)


def forms(pick: Callable[[Any], str], shapes: Fields) -> Shape:
    """The one of `shapes` that `pick` names, so that errors speak of the form that was meant."""
    choices = {_TAG + name: shape for name, shape in shapes.items()}
    return core.tagged_union_schema(choices, lambda value: _TAG + pick(value))


def by_key(shapes: Fields, plain: Shape | None = None) -> Shape:
    """Mappings that are told apart by one key each; `plain` is for what is not a mapping."""

    def pick(value: Any) -> str:
        if not isinstance(value, dict):
            return "plain" if plain else "neither"
        return next((key for key in shapes if key in value), "neither")

    def neither(value: Any) -> Any:
        given = list(value) if isinstance(value, dict) else []
        hints = (hint for key in given if (hint := suggest(str(key), shapes)).endswith("?"))
        message = f"must be a mapping with {' or '.join(shapes)}"
        raise fault("wrong-type", message, next(hints, ""))

    other = core.no_info_plain_validator_function(neither)
    return forms(pick, {**shapes, "plain": plain or other, "neither": other})


def problems_in(data: Any, validator: SchemaValidator, file: str) -> list[Problem]:
    try:
        validator.validate_python(data)
    except ValidationError as error:
        found = [_problem(each, data, file) for each in error.errors(include_url=False)]
        return sorted(found, key=lambda p: (p.place.line, p.place.column) if p.place else (0, 0))
    return []


def _problem(error: ErrorDetails, data: Any, file: str) -> Problem:
    path: Path = tuple(step for step in error["loc"] if not str(step).startswith(_TAG))
    is_name = path[-1:] == ("[key]",)
    if is_name:
        path = path[:-1]
    context = error.get("ctx", {})
    owner = dotted(path[:-1]) or "the file"
    subject = f"a name in {owner}" if is_name else dotted(path) or "the file"
    help = context.get("help", "")
    match error["type"]:
        case "missing":
            kind, message = "missing-key", f'{owner} needs "{path[-1]}"'
        case "unknown_key":
            kind, message = "unknown-key", f'{owner} has an unknown key "{path[-1]}"'
            help, is_name = _nearest(str(path[-1]), context["known"]), True
        case "fault":
            kind, message = error["msg"], f"{subject} {context['message']}"
            path += (context["at"],) if context["at"] else ()
        case _:
            kind, message = "wrong-type", f"{subject} {_demand(error)}"
    place = place_of(data, path, file, is_name)
    return Problem(kind, message, place, help, key=dotted(path))


def _nearest(name: str, known: tuple[str, ...]) -> str:
    """`suggest`, for keys that are written in camel case."""
    spelt = {key.lower(): key for key in known}
    hint = suggest(name, spelt)
    close = re.fullmatch(r'did you mean "(.*)"\?', hint)
    return f'did you mean "{spelt[close[1]]}"?' if close else suggest("", known)


def _demand(error: ErrorDetails) -> str:
    context = error.get("ctx", {})
    match error["type"]:
        case "string_too_short":
            return "must not be empty"
        case "too_short" if context["min_length"] == 1:
            return "must not be empty"
        case "too_short":
            return f"needs at least {context['min_length']} items"
        case "too_long":
            return f"has too many items: it takes {context['max_length']}"
        case other if other in _EXPECTED:
            return f"must be {_EXPECTED[other]}, not {describe(error['input'])}"
    return f"is not valid: {error['msg']}"
