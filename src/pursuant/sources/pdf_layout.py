"""From a PDF's lines to its paragraphs and headings."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TYPE_CHECKING

from pursuant.sources.document import Passage, slug

if TYPE_CHECKING:
    from pursuant.sources.pdf_page import Line

_MARGIN = 0.12  # of the page's height, at its top and its foot
_NUMBER = re.compile(r"[0-9]{1,5}")
_PAGE_NUMBER = re.compile(r"\W*(?:page|p\.|seite|página)? ?([0-9]{1,5})(?: ?(?:/|of) ?[0-9]+)?\W*")
_BULLET = re.compile(r"[•◦▪■●○‣⁃\ue000-\uf8ff] *")
_ITEM = re.compile(r"(?:[0-9]{1,2}|[a-z])[.)] ")
_NUMBERING = re.compile(r"\A[0-9]+-+")
_SENTENCE_END = re.compile(r"[.!?:。][\"'”’)⁰¹²³⁴-⁹]*\Z")
_HEADING_LENGTH = 150


@dataclass(frozen=True, slots=True)
class Bookmark:
    title: str
    level: int
    page: int


@dataclass
class _Block:
    lines: list[Line]
    level: int = 0
    ids: list[str] = field(default_factory=list)

    def passage(self) -> Passage:
        """A newline stands for each turn of the page."""
        parts = [_BULLET.sub("", self.lines[0].text, count=1)]
        for before, line in pairwise(self.lines):
            turn = "\n" * (line.page - before.page)
            if not re.search(r"\w[-‐]\Z", before.text[-2:]):
                parts.append((turn or " ") + line.text)
                continue
            if before.text[-2].isalpha() and line.text[0].isalpha():
                parts[-1] = parts[-1][:-1] + "\u00ad"  # quotes may have this hyphen or not
            word, space, rest = line.text.partition(" ")
            parts.append(word + (turn or space) + rest)
        return Passage("".join(parts), self.lines[0].page, self.level, tuple(self.ids))


def lay_out(pages: list[list[Line]], outline: list[Bookmark]) -> Iterator[Passage]:
    lines = _without_furniture(pages)
    sizes: Counter[float] = Counter()
    for line in lines:
        sizes[_size(line)] += len(line.text)
    body = max(sizes, key=sizes.__getitem__, default=0)
    blocks = _across_pages(_blocks(lines), body)
    if not _apply_outline(blocks, outline):
        _guess_headings(blocks, body)
    return (block.passage() for block in blocks)


def _size(line: Line) -> float:
    return round(line.size * 2) / 2


def _without_furniture(pages: list[list[Line]]) -> list[Line]:
    """Drops page numbers, and lines that recur at one height in the margins of many pages."""
    recurring: dict[tuple[object, ...], list[Line]] = defaultdict(list)
    furniture = set()
    for line in (line for page in pages for line in _in_margins(page)):
        number = _PAGE_NUMBER.fullmatch(line.text.lower())
        if number and int(number[1]) == line.page:
            furniture.add(id(line))
        height = round(line.baseline * 100)
        recurring[height, line.text].append(line)
        # Only a number that keeps step with the pages may differ: "30 days" is not "14 days".
        for found in list(_NUMBER.finditer(line.text))[-8:]:
            around = line.text[: found.start()], line.text[found.end() :]
            recurring[height, *around, int(found[0]) - line.page].append(line)
    for same in recurring.values():
        if len({line.page for line in same}) >= max(2, min(len(pages) / 3, 3)):
            furniture.update(map(id, same))
    return [line for page in pages for line in page if id(line) not in furniture]


def _in_margins(page: list[Line]) -> Iterator[Line]:
    """Up to three lines at each end, if a gap parts them from the rest."""
    downward = sorted(page, key=lambda line: line.baseline)
    for lines in (downward, downward[::-1]):
        for count, line in enumerate(lines[:3], 1):
            if _MARGIN < line.baseline < 1 - _MARGIN:
                break
            if count == len(lines) or abs(lines[count].baseline - line.baseline) > 1.5 * line.step:
                yield from lines[:count]


def _blocks(lines: list[Line]) -> list[_Block]:
    pairs = list(pairwise(lines))
    steps = sorted(s for a, b in pairs if 0.9 < (s := (b.baseline - a.baseline) / b.step) < 2.5)
    leading = steps[len(steps) // 4] if steps else 1.2
    blocks = [_Block([line]) for line in lines[:1]]
    for before, line in pairs:
        near = 0 < (line.baseline - before.baseline) / line.step < leading * 1.15
        is_item = _BULLET.match(line.text) or _ITEM.match(line.text)
        if near and before.page == line.page and _alike(before, line) and not is_item:
            blocks[-1].lines.append(line)
        else:
            blocks.append(_Block([line]))
    return blocks


def _alike(one: Line, other: Line) -> bool:
    return abs(one.size - other.size) < one.size / 20 and one.bold == other.bold


def _across_pages(blocks: list[_Block], body: float) -> list[_Block]:
    """Joins a sentence that runs on to the next page or column, past any footnotes."""
    joined: list[_Block] = []
    last = None  # the latest block that is not in small print
    for block in blocks:
        first = block.lines[0]
        if last and _runs_on(last.lines[-1], first):
            last.lines += block.lines
            continue
        joined.append(block)
        last = block if first.size > body * 0.95 else last
    return joined


def _runs_on(end: Line, start: Line) -> bool:
    turns = start.page == end.page + 1 or (start.page == end.page and start.baseline < end.baseline)
    starts_item = _BULLET.match(start.text) or _ITEM.match(start.text)
    return turns and _alike(end, start) and not (starts_item or _SENTENCE_END.search(end.text))


def _apply_outline(blocks: list[_Block], outline: list[Bookmark]) -> bool:
    """A bookmark makes a heading of the block on its page that says the same."""
    titled: dict[tuple[int, str], list[_Block]] = defaultdict(list)
    for block in blocks:
        if len(block.lines) <= 3:
            titled[block.lines[0].page, _title(block.passage().text)].append(block)
    for bookmark in outline:
        if found := titled.get((bookmark.page, _title(bookmark.title))):
            block = found.pop(0)
            block.level = min(bookmark.level, 6)
            if slug(bookmark.title) != slug(block.passage().text):
                block.ids.append(slug(bookmark.title))
    return any(block.level for block in blocks)


def _title(text: str) -> str:
    return _NUMBERING.sub("", slug(text)).replace("-", "")


def _guess_headings(blocks: list[_Block], body: float) -> None:
    """With no outline, a heading is a short block in larger type, or all in bold."""

    def stands_out(block: _Block) -> bool:
        line, text = block.lines[0], block.passage().text
        bold = line.bold and line.size > body * 0.95 and not text.endswith((".", ","))
        short = len(text) <= _HEADING_LENGTH and any(map(str.isalpha, text))
        return short and (line.size > body * 1.12 or bold)

    headings = list(filter(stands_out, blocks))
    sizes = sorted({_size(block.lines[0]) for block in headings}, reverse=True)
    levels = {size: min(level, 6) for level, size in enumerate(sizes, 1)}
    for block in headings:
        block.level = levels[_size(block.lines[0])]
