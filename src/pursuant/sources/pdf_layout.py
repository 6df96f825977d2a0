"""From a PDF's lines to its paragraphs and headings."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import TYPE_CHECKING
from unicodedata import normalize

from pursuant.sources.document import Passage, raised, slug

if TYPE_CHECKING:
    from pursuant.sources.pdf_page import Line

_MARGIN = 0.12  # of the page's height, at its top and its foot
_NUMBER = re.compile(r"[0-9]{1,5}")
_PAGE_NUMBER = re.compile(r"\W*(?:page|p\.|seite|página)? ?([0-9]{1,5})(?: ?(?:/|of) ?[0-9]+)?\W*")
_BULLET = re.compile(r"[•◦▪■●○‣⁃\ue000-\uf8ff] *")
_ITEM = re.compile(r"(?:[0-9]{1,2}|[a-z])[.)] ")
_NUMBERING = re.compile(r"\A[0-9]+-+")
_SENTENCE_END = re.compile(r"[.!?:。][\"'”’)⁰¹²³⁴-⁹]*\Z")
_HYPHEN_END = re.compile(r"\w[-‐]\Z")
_SECTION_NUMBER = r"(?:[0-9]{1,2}(?:\.[0-9]{1,2}){0,5}[.)]?|(?:[IVX]{1,5}|[A-Z])[.)])"
_NUMBERED = re.compile(rf"{_SECTION_NUMBER} ([^a-z].*)")  # not "30 day returns"
_LABEL = re.compile(rf"(?:\S+ )?(?:{_SECTION_NUMBER}|[IVX]{{1,5}}):?")  # "2.1", "Article IV"
_MARK = re.compile("[⁰¹²³⁴-⁹]+")
_NOTE = re.compile(r"([⁰¹²³⁴-⁹]{1,3}|[0-9]{1,3})[.)]? ?(.+)")
_HEADING_LENGTH = 150
_DOUBLE_SPACING = 2.5  # from one baseline to the next, in sizes of the type
_SMALL_PRINT = 0.95  # of the body's size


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
            if not _HYPHEN_END.match(before.text[-2:]):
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
    lines, notes = _apart_from_footnotes(lines, body)
    blocks = _across_pages(_blocks(lines), body)
    if not _apply_outline(blocks, outline):
        _guess_headings(blocks, body)
    _name_without_numbers([block for block in blocks if block.level])
    return (block.passage() for block in (*blocks, *notes))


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


def _apart_from_footnotes(lines: list[Line], body: float) -> tuple[list[Line], list[_Block]]:
    """A footnote is small print that starts with a number which is raised earlier on its page."""
    rest: list[Line] = []
    notes: list[_Block] = []
    marks: set[tuple[int, str]] = set()
    note = None  # the one that the line before is in
    for line in lines:
        start = _NOTE.fullmatch(line.text) if line.size < body * _SMALL_PRINT else None
        mark = (line.page, raised(start[1])) if start else None
        # A number on the baseline may be a figure of the text, as in "1 day" or "1.5%".
        if start and mark in marks and (_MARK.match(start[1]) or start[2][0].isupper()):
            marks.remove(mark)
            note = _Block([replace(line, text=f"{start[1]} {start[2]}")])
            notes.append(note)
        elif note and _is_next(note.lines[-1], line, _DOUBLE_SPACING):
            note.lines.append(line)
        else:
            note = None
            rest.append(line)
            marks.update((line.page, each) for each in _MARK.findall(line.text))
    _name_notes(notes)
    return rest, notes


def _name_notes(notes: list[_Block]) -> None:
    """By their printed numbers, unless those start again on each page."""
    printed = [normalize("NFKC", note.lines[0].text.partition(" ")[0]) for note in notes]
    numbers = printed if len(set(printed)) == len(printed) else range(1, len(notes) + 1)
    for note, number in zip(notes, numbers, strict=True):
        note.ids.append(f"footnote-{number}")


def _blocks(lines: list[Line]) -> list[_Block]:
    """Tables, quotations and the body may each have a line spacing of their own."""
    pairs = [(a, b) for a, b in pairwise(lines) if 0.9 < _drop(a, b) < _DOUBLE_SPACING]
    wraps = sorted(_drop(a, b) for a, b in pairs if _is_wrapped(a, b))
    drops = sorted(_drop(a, b) for a, b in pairs) or [1.2]
    usual = wraps[len(wraps) // 2] if wraps else drops[len(drops) // 4]
    blocks = [_Block([line]) for line in lines[:1]]
    for before, line in pairwise(lines):
        so_far = blocks[-1].lines
        leading = _drop(*so_far[-2:]) if len(so_far) > 1 else usual
        reach = _DOUBLE_SPACING if _is_wrapped(before, line) else leading * 1.15
        if _is_next(before, line, reach) and not _starts_item(line):
            so_far.append(line)
        else:
            blocks.append(_Block([line]))
    return blocks


def _drop(before: Line, line: Line) -> float:
    return (line.baseline - before.baseline) / line.step


def _is_next(before: Line, line: Line, reach: float) -> bool:
    return before.page == line.page and _alike(before, line) and 0 < _drop(before, line) < reach


def _is_wrapped(before: Line, line: Line) -> bool:
    """Whether the words show that a sentence goes on, however the lines are spaced."""
    goes_on = line.text[:1].islower() and not _SENTENCE_END.search(before.text)
    return (goes_on or bool(_HYPHEN_END.match(before.text[-2:]))) and not _starts_item(line)


def _starts_item(line: Line) -> bool:
    return bool(_BULLET.match(line.text) or _ITEM.match(line.text))


def _alike(one: Line, other: Line) -> bool:
    return abs(one.size - other.size) < one.size / 20 and one.bold == other.bold


def _across_pages(blocks: list[_Block], body: float) -> list[_Block]:
    """Joins a sentence that runs on to the next page or column, past any small print."""
    joined: list[_Block] = []
    last = None  # the latest block that is not in small print
    for block in blocks:
        first = block.lines[0]
        if last and _runs_on(last.lines[-1], first):
            last.lines += block.lines
            continue
        joined.append(block)
        last = block if first.size > body * _SMALL_PRINT else last
    return joined


def _runs_on(end: Line, start: Line) -> bool:
    turns = start.page == end.page + 1 or (start.page == end.page and start.baseline < end.baseline)
    ends = _starts_item(start) or _SENTENCE_END.search(end.text)
    return turns and _alike(end, start) and not ends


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
    """With no outline, a heading is a short block in larger type, or all in bold.

    The top row of a table is bold too. It has gaps, which a heading has only after its number.
    """

    def stands_out(block: _Block) -> bool:
        line, text = block.lines[0], block.passage().text
        bold = line.bold and line.size > body * _SMALL_PRINT and not text.endswith((".", ","))
        is_row = any(x.before_gap and not _LABEL.fullmatch(x.before_gap) for x in block.lines)
        short = len(text) <= _HEADING_LENGTH and any(map(str.isalpha, text))
        return short and (line.size > body * 1.12 or (bold and not is_row))

    headings = list(filter(stands_out, blocks))
    sizes = sorted({_size(block.lines[0]) for block in headings}, reverse=True)
    levels = {size: min(level, 6) for level, size in enumerate(sizes, 1)}
    for block in headings:
        block.level = levels[_size(block.lines[0])]


def _name_without_numbers(headings: list[_Block]) -> None:
    """So that a cite outlives renumbering, and fits the DOCX that the PDF was made from."""

    def name(block: _Block) -> str:
        text = block.passage().text
        return slug(found[1] if (found := _NUMBERED.fullmatch(text)) else text)

    uses = Counter(each for block in headings for each in {name(block), *block.ids})
    for block in headings:
        if (short := name(block)) and uses[short] == 1:
            block.ids.insert(0, short)
