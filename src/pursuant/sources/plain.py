"""Plain text. It has no markup, so a heading is a short line that is set out like one."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pursuant.sources.document import Document, Passage

_UNDERLINE = re.compile(r"([=~*_-])\1{2,}")
_NUMBERED = re.compile(r"([0-9]{1,3}(?:\.[0-9]{1,3}){0,4})[.)]?\s+\w")
_HASHES = re.compile(r"(#{1,6}) +\S")
_HEADING_LENGTH = 80


def read_plain(text: str, file: str) -> Document:
    return Document.of(file, _passages(text))


def _passages(text: str) -> Iterator[Passage]:
    block: list[str] = []
    for number, line in enumerate([*map(str.strip, text.split("\n")), ""], 1):
        if line and (block or not _UNDERLINE.fullmatch(line)):
            block.append(line)
        elif block:
            yield from _block(block, number - len(block))
            block = []


def _block(lines: list[str], start: int) -> Iterator[Passage]:
    """Lines with no blank one among them: perhaps a heading, and then a paragraph."""
    first, level, used = lines[0], 0, 1
    if len(lines) > 1 and _UNDERLINE.fullmatch(lines[1]):
        level, used = 1 if lines[1][0] == "=" else 2, 2
    elif hashes := _HASHES.match(first):
        first, level = first.lstrip("# "), len(hashes[1])
    elif len(first) <= _HEADING_LENGTH and first[-1] not in ".,;!":
        numbered, alone = _NUMBERED.match(first), len(lines) == 1
        if first.isupper() and (alone or not lines[1].isupper()):
            level = 2
        if numbered and (alone or level):
            level = 2 + numbered[1].count(".")
        elif alone and first[0].isupper() and first[-1] != ":":
            level = level or 2
    if level:
        yield Passage(first, start, level)
    skipped = used if level else 0
    yield Passage("\n".join(lines[skipped:]), start + skipped)
