"""Finding a quote whose figure has been changed, and nothing else."""

from __future__ import annotations

from decimal import Decimal
from itertools import groupby

from pursuant.base.errors import InputError, Place, shorten
from pursuant.sources.cites import Cite, Library
from pursuant.sources.numbers import numbers_in
from pursuant.sources.quotes import words

Term = str | frozenset[Decimal]  # a word, or a figure however it is spelt


def restated(library: Library, cite: Cite, old: set[Decimal], new: set[Decimal]) -> Place | None:
    """Where the cited section says the quote, but with a `new` figure for an `old` one."""
    try:
        document, section = library.section(cite.doc)
    except InputError:
        return None
    passages = document.passages[section.start : section.end] if old and new else ()
    said = [(term, passage) for passage in passages for term in terms(passage.text)]
    quoted = terms(cite.quote)

    def fits(was: Term, now: Term) -> bool:
        if isinstance(was, str) or isinstance(now, str):
            return was == now
        return was == now or (was <= old and now <= new)

    for start in range(len(said) - len(quoted) + 1 if quoted else 0):
        if not fits(quoted[0], said[start][0]):
            continue
        stretch = [term for term, _ in said[start : start + len(quoted)]]
        if stretch != quoted and all(map(fits, quoted, stretch)):
            passage = said[start][1]
            return document.place(passage.line, shorten(" ".join(passage.text.split())))
    return None


def terms(text: str) -> list[Term]:
    """The word after a figure loses its plural, so that "14 days" may become "1 day"."""
    found: list[Term] = []
    plain = (word for word in words(text) if word not in ("-", "*"))  # twenty-one, **30**
    for is_figure, run in groupby(plain, lambda word: bool(numbers_in(word))):
        if is_figure:
            found.append(frozenset(numbers_in(" ".join(run))))
        else:
            first, *rest = run
            found += [first.removesuffix("s") if found else first, *rest]
    return found
