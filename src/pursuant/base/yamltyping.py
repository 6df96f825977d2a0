"""What editors and JSON writers do to YAML, and how it is undone or named."""

from __future__ import annotations

import json
import re

SPACES = "\u00a0\u2007\u202f"  # they look like a space, and YAML takes them for letters
CURLY = "the editor made these quote marks typographic: type them as straight ones, \" or '"
FIXED_SPACE = "this line has a non-breaking space where YAML needs a plain one: type it again"

_CLOSERS = {"“": "”", "„": "“”", "”": "”", "«": "»", "‘": "’", "‚": "‘’"}
_LINE_START = re.compile(rf"^(?:[ {SPACES}]|-(?=[ {SPACES}]))*+(?:[\w.?-]++:[ {SPACES}]*+)?", re.M)
_PLAIN_SPACES = str.maketrans(dict.fromkeys(SPACES, " "))
_AS_SYNTAX = re.compile(rf"[{SPACES}]#|^\S+:[{SPACES}]")
_OPENS_VALUE = re.compile(rf"[:\[{{,-]\s?[{''.join(_CLOSERS)}]")
_ESCAPE = re.compile(r"\\\\|\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}")


def with_plain_indentation(text: str) -> str:
    """YAML that is copied from a web page or a chat is indented with non-breaking spaces."""
    if not any(space in text for space in SPACES):
        return text
    return _LINE_START.sub(lambda found: found[0].translate(_PLAIN_SPACES), text)


def without_surrogates(text: str) -> tuple[str, dict[str, str]]:
    """JSON writes an emoji as two escapes, and the parser takes only one long one.

    Also returns each new escape's old spelling, for text in which a backslash is no escape.
    """
    spellings: dict[str, str] = {}

    def join(found: re.Match[str]) -> str:
        if len(found[0]) == 2:
            return found[0]
        escape = f"\\U{ord(json.loads(chr(34) + found[0] + chr(34))):08X}"
        spellings[escape] = found[0]
        return escape

    return _ESCAPE.sub(join, text), spellings


def respelt(text: str, spellings: dict[str, str]) -> str:
    return re.sub(r"\\U[0-9A-F]{8}", lambda found: spellings.get(found[0], found[0]), text)


def as_meant(text: str) -> tuple[str, bool]:
    """An unquoted scalar as its author saw it, and whether it was in quotes after all.

    Raises `ValueError` with the help to give, where YAML has already read it otherwise.
    """
    text = text.strip(f" {SPACES}")
    closers = _CLOSERS.get(text[:1], "")
    inner = text[1:-1]
    if closers and len(text) > 1 and text[-1] in closers and _is_one_string(inner, text[0]):
        if "\\" in inner:
            raise ValueError(CURLY)
        return inner.replace("’’", "’") if text[0] == "‘" else inner, True
    # An apostrophe inside a word closes nothing.
    if closers and not re.search(rf"[{closers}](?!\w)", text[1:]):
        raise ValueError(CURLY)
    if _AS_SYNTAX.search(text):
        raise ValueError(FIXED_SPACE)
    return text, False


def _is_one_string(inner: str, opener: str) -> bool:
    """Not so in: “a” in x or y == “b”."""
    depth = 0
    for mark in re.findall(rf"{opener}|[{_CLOSERS[opener]}](?!\w)", inner.replace("’’", "")):
        depth += -1 if mark in _CLOSERS[opener] else 1
        if depth < 0:
            return opener == "‘" and "‘" not in inner  # the customers’ cards
    return True


def likely_cause(line: str) -> str:
    """Help for an error on this line, if it has a character that is easy to overlook."""
    if line.startswith("```"):
        return "remove the ``` lines, which are Markdown"
    if _OPENS_VALUE.search(line):
        return CURLY
    if any(space in line for space in SPACES):
        return FIXED_SPACE
    return "indent with spaces, not tabs" if "\t" in line else ""
