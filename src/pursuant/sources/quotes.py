"""Finding a quote in a document: the same words and punctuation, whatever the typesetting."""

from __future__ import annotations

import difflib
import re
import unicodedata
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from pursuant.base import limits
from pursuant.base.errors import InputError
from pursuant.base.text import plain_typography
from pursuant.sources.document import Document, Section
from pursuant.sources.markdown import read_markdown

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\u0e00-\u0e7f"  # scripts with no spaces between words
_LETTER = rf"(?:[^\W{_UNSPACED}]|[\u0300-\u036f\u00ad\u200c\u200d\u2060])"
_TOKEN = re.compile(rf"(?:{_LETTER}|(?<=\d)[.,](?=\d))+|[-‐‑‒–—―−]+|\.{{3}}|[^\s|`]")
# A quote may not stop inside "can't", "non-refundable" or "5–10".
_JOINT = re.compile(r"\w['’\-‐‑]\w|\d–\d")
_NOTE_MARK = re.compile("(?<![0-9⁰¹²³⁴-⁹])[⁰¹²³⁴-⁹]+")  # after a figure it may be a power
_SEARCH_STEPS = 20_000_000  # words compared for one quote, in a document that repeats itself
_HINT_WORDS = 200  # comparing two texts for a hint takes the square of their length, or more


@dataclass(frozen=True, slots=True)
class Span:
    """From offset `start` in passage `first` to offset `end` in passage `last`."""

    first: int
    start: int
    last: int
    end: int


def _tokens(text: str) -> Iterator[tuple[str, int, int]]:
    for found in _TOKEN.finditer(text):
        word = found[0]
        if not word.isascii():
            word = unicodedata.normalize("NFC", plain_typography(_NOTE_MARK.sub("", word)))
        if word:
            yield "-" if word[0] == "-" else word, found.start(), found.end()


def words(text: str) -> list[str]:
    """The words and punctuation marks that quotes are compared by."""
    return [word for word, _, _ in _tokens(text)]


def _broken(text: str) -> Iterator[tuple[str, str]]:
    """The two halves of each word that has one soft hyphen."""
    for found in _TOKEN.finditer(text) if "\u00ad" in text else ():
        halves = ["".join(words(half)) for half in found[0].split("\u00ad")]
        if len(halves) == 2 and halves[0][-1:].isalpha() and halves[1][:1].isalpha():
            yield halves[0], halves[1]


class _Index:
    """A document's words in order, with where each stands and where each occurs."""

    def __init__(self, document: Document) -> None:
        self.words: list[str] = []
        self.spots: list[tuple[int, int, int]] = []
        self.starts: list[int] = []
        self.occurs: dict[str, list[int]] = {}
        self.broken = {pair for passage in document.passages for pair in _broken(passage.text)}
        for number, passage in enumerate(document.passages):
            self.starts.append(len(self.words))
            for word, start, end in self.tokens(passage.text):
                self.occurs.setdefault(word, []).append(len(self.words))
                self.words.append(word)
                self.spots.append((number, start, end))
        self.starts.append(len(self.words))

    def tokens(self, text: str) -> Iterable[tuple[str, int, int]]:
        """A hyphen that ends a line may be the word's own or not, so there it does not count."""
        if not self.broken:
            return _tokens(text)
        found: list[tuple[str, int, int]] = []
        for word, start, end in _tokens(text):
            if len(found) > 1 and found[-1][0] == "-" and (found[-2][0], word) in self.broken:
                found[-2:] = [(found[-2][0] + word, found[-2][1], end)]
            else:
                found.append((word, start, end))
        return found

    def positions(self, word: str, section: Section) -> list[int]:
        all_of = self.occurs.get(word, [])
        low, high = self.starts[section.start], self.starts[section.end]
        return all_of[bisect_left(all_of, low) : bisect_left(all_of, high)]

    def span(self, first: int, last: int) -> Span:
        return Span(*self.spots[first][:2], self.spots[last][0], self.spots[last][2])


_INDEXES: WeakKeyDictionary[Document, _Index] = WeakKeyDictionary()


def _index(document: Document) -> _Index:
    if document not in _INDEXES:
        _INDEXES[document] = _Index(document)
    return _INDEXES[document]


def find_quote(document: Document, section: Section, quote: str) -> Span | None:
    """The first place in `section` that says `quote`, which may be pasted with its Markdown."""
    if len(quote) > limits.QUOTE_LENGTH:
        return None
    if found := _find(document, section, quote):
        return found
    if "~~" in quote or "<" in quote:  # rendering could drop words of the quote
        return None
    try:
        rendered = read_markdown(quote, "")
    except InputError:
        return None
    unmarked = rendered.text(rendered.whole)
    dropped = Counter(words(re.sub(r"\]\(.*?\)", "]", quote))) - Counter(words(unmarked))
    return None if any(map(str.isdigit, dropped)) else _find(document, section, unmarked)


def _find(document: Document, section: Section, quote: str) -> Span | None:
    index = _index(document)
    wanted = [word for word, _, _ in index.tokens(quote)]
    if not any(character.isalnum() for word in wanted for character in word):
        return None
    rarest = min(range(len(wanted)), key=lambda i: len(index.occurs.get(wanted[i], ())))
    for position in index.positions(wanted[rarest], section)[: _SEARCH_STEPS // len(wanted)]:
        start, end = position - rarest, position - rarest + len(wanted)
        inside = index.starts[section.start] <= start and end <= index.starts[section.end]
        if inside and index.words[start:end] == wanted:
            span = index.span(start, end - 1)
            before, after = document.passages[span.first].text, document.passages[span.last].text
            cuts_before = span.start >= 2 and _JOINT.match(before, span.start - 2)
            if not cuts_before and not _JOINT.match(after, span.end - 1):
                return span
    return None


def closest(document: Document, section: Section, quote: str) -> Span | None:
    """The stretch of `section` most like `quote`, if any is much like it."""
    index, wanted = _index(document), words(quote)
    if len(wanted) > _HINT_WORDS:
        return None
    votes = Counter(
        position - offset
        for offset, word in enumerate(wanted[:100])
        for position in index.positions(word, section)[:200]
    )
    if not votes:
        return None
    [(start, _)] = votes.most_common(1)
    low = max(start - 3, index.starts[section.start])
    nearby = index.words[low : min(start + len(wanted) + 3, index.starts[section.end])]
    blocks = difflib.SequenceMatcher(None, wanted, nearby, False).get_matching_blocks()[:-1]
    if sum(block.size for block in blocks) * 2 < len(wanted):
        return None
    first = max(blocks[0].b - blocks[0].a, 0)
    last = min(blocks[-1].b + len(wanted) - blocks[-1].a, len(nearby)) - 1
    return index.span(low + first, low + last)


def text_of(document: Document, span: Span) -> str:
    parts = [passage.text for passage in document.passages[span.first : span.last + 1]]
    parts[-1] = parts[-1][: span.end]
    parts[0] = parts[0][span.start :]
    return " ".join(" ".join(parts).split())
