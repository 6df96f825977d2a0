"""Documents after an answer: those that still contradict it, and those corrected to agree.

An answer outranks the documents that it settles, so whoever corrects them must not stop the policy.
Any other change to a quoted sentence still does.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from decimal import Decimal
from itertools import groupby

from pursuant.base.data import exact
from pursuant.base.errors import InputError, Place, Problem, shorten
from pursuant.policy.argtypes import SCALARS
from pursuant.policy.project import Project
from pursuant.questions.model import Answer, Question, Reading
from pursuant.questions.values import same, spell
from pursuant.sources.cites import Cite
from pursuant.sources.numbers import numbers_in
from pursuant.sources.quotes import find_quote, words

Term = str | frozenset[Decimal]  # a word, or a figure however it is spelt


def has_lost(project: Project, question: Question, reading: Reading) -> bool:
    """Now or earlier: its document may have been corrected before it won again."""
    history = project.decisions.history.get(question.id, ())
    return any(not same(answer.value, reading.value) for answer in history)


def is_corrected(
    project: Project, cite: Cite, reads: Collection[str] = (), fixed: Collection[Decimal] = ()
) -> bool:
    """Whether an answer explains why `cite` is no longer in its document.

    Its owner `reads` the answers to some questions, and has `fixed` figures written into it.
    """
    answered = [project.questions[id] for id in project.answers]
    if _is_in_register(project, cite, any(question.id in reads for question in answered)):
        return True
    for question in answered:
        if question.id in reads or any(_overlap(cite, c) for c in _cites_of(question)):
            given = _figures(answer.value for answer in project.decisions.history[question.id])
            old = (_figures(r.value for r in question.readings) or numbers_in(cite.quote)) | given
            if _restated(project, cite, old - set(fixed), given):
                return True
    return False


def _is_in_register(project: Project, cite: Cite, rests_on_an_answer: bool) -> bool:
    """A register may also be a source, and answering moves its rows."""
    document = project.library.documents.get(cite.doc.partition("#")[0])
    if not (project.answers and document and document.file == project.decisions.register.file):
        return False
    return rests_on_an_answer or find_quote(document, document.whole, cite.quote) is not None


def contradictions(project: Project) -> Iterator[Problem]:
    for id, answer in project.answers.items():
        places = (
            place
            for reading in project.questions[id].readings
            for cite in reading.cites
            if (place := _contradiction(project, cite, reading, answer))
        )
        for place in dict.fromkeys(places):
            decided = f"{spell(answer.value)}, by {answer.by} on {answer.date}"
            yield Problem(
                "contradicts-answer",
                f"{place.file} still contradicts the answer to {id} ({decided})",
                place,
                "correct the document: its readers are told one thing, and the gate does another",
                rule="register",
                key=id,
                severity="warning",
            )


def _contradiction(project: Project, cite: Cite, reading: Reading, answer: Answer) -> Place | None:
    if found := project.library.locate(cite):
        document, span = found
        line = document.passages[span.first].line_of(span.start)
        lost = not same(reading.value, answer.value) and not _states(cite, answer)
        in_register = document.file == project.decisions.register.file
        place = Place(document.file, line, 0, shorten(cite.quote))
        return place if lost and not in_register else None
    earlier = _figures(each.value for each in project.decisions.history[answer.question])
    return _restated(project, cite, _figures([reading.value]), earlier - _figures([answer.value]))


def _states(cite: Cite, answer: Answer) -> bool:
    """One sentence may bear both readings, as "14 or 30 days" does."""
    return bool(_figures([answer.value]) & numbers_in(cite.quote))


def _cites_of(question: Question) -> list[Cite]:
    return [*question.cites, *(cite for reading in question.readings for cite in reading.cites)]


def _overlap(one: Cite, other: Cite) -> bool:
    shorter, longer = sorted((" ".join(words(cite.quote)) for cite in (one, other)), key=len)
    return one.doc.partition("#")[0] == other.doc.partition("#")[0] and shorter in longer


def _figures(values: Iterable[Decimal]) -> set[Decimal]:
    return {abs(exact(value)) for value in values if SCALARS["number"](value)}


def _restated(project: Project, cite: Cite, old: set[Decimal], new: set[Decimal]) -> Place | None:
    """Where the cited section says the quote, but with a `new` figure for an `old` one."""
    try:
        document, section = project.library.section(cite.doc)
    except InputError:
        return None
    passages = document.passages[section.start : section.end] if old and new else ()
    said = [(term, passage) for passage in passages for term in _terms(passage.text)]
    quoted = _terms(cite.quote)

    def fits(was: Term, now: Term) -> bool:
        if isinstance(was, str) or isinstance(now, str):
            return was == now
        return was == now or bool(was & old and now & new)

    for start in range(len(said) - len(quoted) + 1):
        stretch = said[start : start + len(quoted)]
        if quoted and all(fits(was, now) for was, (now, _) in zip(quoted, stretch, strict=True)):
            if quoted == [term for term, _ in stretch]:
                continue
            passage = stretch[0][1]
            return Place(document.file, passage.line, 0, shorten(" ".join(passage.text.split())))
    return None


def _terms(text: str) -> list[Term]:
    terms: list[Term] = []
    plain = (word for word in words(text) if word not in "-*")  # "twenty-one", "**30**"
    for is_figure, run in groupby(plain, lambda word: bool(numbers_in(word))):
        if is_figure:
            terms.append(frozenset(numbers_in(" ".join(run))))
        else:
            first, *rest = run
            terms += [first.removesuffix("s") if terms else first, *rest]  # 14 days, 1 day
    return terms
