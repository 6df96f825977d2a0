"""Deciding by short-form rules."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, partial
from typing import Any

from pursuant.base.data import describe, value_at, words
from pursuant.base.errors import Place
from pursuant.expr.logic import truth
from pursuant.expr.values import Cause, TooCostly, Unknown, error
from pursuant.policy import hold_causes
from pursuant.policy.action import Action, CiteUse, Field, Ground, Inputs
from pursuant.policy.argtypes import ArgType
from pursuant.policy.execution import Execution
from pursuant.policy.in_flight import Behind, ProgramBehind, Taken
from pursuant.policy.messages import Message
from pursuant.policy.readings import Answers, try_readings
from pursuant.policy.scope import Formula, Program
from pursuant.policy.verdict import Need, Verdict, union
from pursuant.sources.cites import Cite


@dataclass(frozen=True)
class Rule:
    id: str
    kind: str  # refuse, approval or hold
    when: Formula
    cites: tuple[Cite, ...]
    place: Place
    by: str = ""  # the key that approves
    people: int = 1  # how many of its holders must
    question: str = ""  # the question that a hold waits for
    message: str = ""
    reads: tuple[str, ...] = ()  # the questions that it rests on
    numbers: tuple[tuple[Decimal, Place], ...] = ()
    conceal: bool = False  # while it may refuse, a verdict tells nothing else
    shows: Message | None = None  # its message, if that has values in it

    def __str__(self) -> str:
        said = self.message or " ".join(map(str, self.cites))
        return f"Rule {self.id}: {said}"

    @property
    def approvers(self) -> str:
        return self.by if self.people == 1 else f"{self.people} people who hold {self.by}"

    @property
    def shows_a_correction(self) -> bool:
        """Whether its message may tell the caller what to ask for instead."""
        return bool(self.shows and self.kind == "refuse" and self.when.fields_of("args"))

    def is_approved(self, approved: Collection[Need]) -> bool:
        return list(approved).count(Need(self.id, self.by)) >= self.people


Say = Callable[[Rule], str]
Run = Callable[..., tuple[Any, ...]]


class RuleAction(Action):
    def __init__(
        self,
        name: str,
        execution: Execution,
        args: ArgType | None,
        rules: Sequence[Rule],
        otherwise: str,
        *,
        changes_nothing: bool = False,
    ) -> None:
        super().__init__(name, execution, args.fields if args else None)
        self.args, self.rules, self.otherwise = args, rules, otherwise
        self.changes_nothing = changes_nothing
        self._showing = [index for index, rule in enumerate(rules) if rule.shows]
        self._respelt = args and any(kind.has_spellings for kind in (args.fields or {}).values())
        # A declared type says whether an argument may be absent. Inside a bare record, none may.
        self._once_untyped = tuple(n for n in execution.once or () if args and not args.declares(n))
        self.program = Program([rule.when for rule in rules])
        self._concealing = {rule.id for rule in rules if rule.conceal}
        self.reads = {id for rule in rules for id in rule.when.fields_of("answers")}
        self.waits_for = {rule.question for rule in rules if rule.question}

    @property
    def default_question(self) -> str:
        """What `otherwise: hold` asks."""
        return f"{self.name}.otherwise"

    @property
    def formulas(self) -> Sequence[Formula]:
        return [*super().formulas, *(rule.when for rule in self.rules)]

    @property
    def shown(self) -> Sequence[Formula]:
        return [value for rule in self.rules if rule.shows for value in rule.shows.values]

    @property
    def declared_arguments(self) -> list[Field] | None:
        if not self.args or self.args.fields is None:
            return None
        return [Field(n, t.name, t.optional, t.choices) for n, t in self.args.fields.items()]

    @property
    def approvers(self) -> list[str]:
        return [rule.by for rule in self.rules if rule.by]

    @property
    def questions_named(self) -> Sequence[str]:
        return union([*(rule.reads for rule in self.rules), [self.default_question]])

    @property
    def rule_ids(self) -> list[str]:
        return [rule.id for rule in self.rules]

    def rules_at_work(self, verdict: Verdict) -> Iterable[str]:
        if verdict.reason != "fact":
            return verdict.rules
        # One missing record leaves every rule unknown, and tests none.
        holding = [rule.id for rule in self.rules if rule.question in verdict.questions]
        approving = [need.rule for need in verdict.approvals]
        return approving + [id for id in holding if id in verdict.rules]

    def grounds(self, verdict: Verdict) -> list[Ground]:
        if verdict.verdict == "allow":
            return [Ground("no rule stands in its way")]
        asking = [need.rule for need in verdict.approvals]
        certain = verdict.rules if verdict.verdict == "refuse" else asking
        return [
            Ground(f"the rule “{words(rule.id)}” applies", next(iter(rule.cites), None))
            for rule in self.rules
            if rule.id in certain and verdict.reason != "rejected"
        ]

    def cite_uses(self) -> Iterable[CiteUse]:
        for rule in self.rules:
            fixed = frozenset(number for number, _ in rule.numbers)
            yield from (CiteUse(cite, rule.reads, fixed) for cite in rule.cites)
        for let in self.cited_lets:
            fixed, reads = frozenset(n for n, _ in let.numbers), let.formula.fields_of("answers")
            yield from (CiteUse(cite, reads, fixed) for cite in let.cites)

    def fields_approved(self, rule: str) -> Collection[str]:
        return {name for each in self.rules if each.id == rule for name in each.when.fields}

    @cached_property
    def needs_totals_early(self) -> bool:
        def counts(formula: Formula) -> bool:
            by_facts = {"", "totals"}.intersection(formula.fields_of("facts"))
            return bool(by_facts or formula.fields_of("totals"))

        for rule in self.rules:
            parts = [rule.when, *(rule.shows.values if rule.shows else ())]
            leads_on = rule.conceal or any(each.fields_of("facts") for each in parts)
            if leads_on and any(map(counts, parts)):
                return True
        return False

    def takes(self, name: str, value: Any) -> bool:
        if self.args is None:
            return super().takes(name, value)
        if (declared := (self.args.fields or {}).get(name)) is None:
            return False
        # One that does not fit its type stops the call, if a rule would otherwise miss it.
        is_needed = super().takes(name, value) and not isinstance(value, dict | list)
        return is_needed or not declared.mistake(value)

    def is_spelt_freely(self, path: str) -> bool:
        return bool(self.args and self.args.is_spelt_freely(path))

    def as_meant(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return self.args.as_meant(arguments) if self.args and self._respelt else arguments

    def decide(self, call: Inputs, answers: Answers) -> Verdict:
        if mistake := self._mistake_in(call.arguments):
            message = f"The arguments do not fit {self.name}: {mistake}."
            return Verdict("refuse", "arguments", message=message)
        say: Say = partial(_with_values, call, answers, {}) if self._showing else str
        return self._by_readings(self.program.run, call, answers, say)

    def decide_behind(self, call: Inputs, behind: Behind, answers: Answers) -> Verdict:
        return self._by_readings(partial(self._program_behind.run, behind), call, answers, str)

    def taken(self, call: Inputs, answers: Answers) -> Taken:
        try:
            return self._program_behind.taken(*call.names(answers.values))
        except (TooCostly, RecursionError):
            return {}

    @cached_property
    def _program_behind(self) -> ProgramBehind:
        return ProgramBehind(self.program, self.execution.amount)

    def _by_readings(self, run: Run, call: Inputs, answers: Answers, say: Say) -> Verdict:
        verdict = self._decide(run, call, answers, say, answers.values)
        if not verdict.questions or self.conceals(verdict):
            return verdict
        return try_readings(verdict, partial(self._decide, run, call, answers, say), answers)

    def conceals(self, verdict: Verdict) -> bool:
        return not self._concealing.isdisjoint(verdict.rules)

    def _mistake_in(self, arguments: Any) -> str | None:
        once = self.execution.once or ()
        if self.args:
            if mistake := self.args.mistake({} if arguments is None else arguments):
                return mistake
            once = self._once_untyped
        elif not isinstance(arguments, dict):
            return f"they are {describe(arguments)}, not a record"
        for name in once:
            if value_at(arguments, name) is None:
                return f"{name} is missing"
        return None

    def _decide(
        self, run: Run, call: Inputs, answers: Answers, say: Say, values: dict[str, Any]
    ) -> Verdict:
        try:
            found = run(*call.names(values))
        except TooCostly as cause:
            found = (error(str(cause)),) * len(self.rules)
        except RecursionError:
            found = (error("the data is nested too deeply"),) * len(self.rules)
        # Most calls meet the same few rules in the same way, so their verdicts are kept.
        for value in found:
            if type(value) is not bool or call.approved:
                return self._judge(found, call, answers, say)
        if self._showing and any(found[index] for index in self._showing):
            return self._judge(found, call, answers, say)
        if (verdict := answers.verdicts.get((self, found))) is None:
            verdict = self._judge(found, call, answers, say)
            if len(answers.verdicts) < 10_000:
                answers.verdicts[self, found] = verdict
        return verdict

    def _judge(self, found: tuple[Any, ...], call: Inputs, answers: Answers, say: Say) -> Verdict:
        """A certain refusal wins; then anything unknown or waiting holds; then `otherwise`."""
        met = [
            (rule, kind, applies)
            for rule, value in zip(self.rules, found, strict=True)
            if (applies := truth(value)) is not False and (kind := self._force(rule, call, answers))
        ]
        for rule, _, applies in met:
            if rule.conceal:
                return _concealed(rule, applies, answers)
        if refusing := [
            rule for rule, kind, applies in met if kind == "refuse" and applies is True
        ]:
            return _refusal(refusing, answers, say)
        return _hold(met, answers, say) if met else self._fall_through(answers)

    def _force(self, rule: Rule, call: Inputs, answers: Answers) -> str | None:
        """What the rule does now, if it applies: an approval or an answer may have lifted it."""
        if rule.kind == "approval" and rule.is_approved(call.approved):
            return None
        if rule.kind == "hold" and rule.question in answers.given:
            # Where no rule gives the answer a meaning, it says whether such calls may run.
            return "refuse" if answers.forbids(rule.question, self.reads) else None
        return rule.kind

    def _fall_through(self, answers: Answers) -> Verdict:
        otherwise, asked = self.otherwise, []
        if otherwise == "hold":
            asked = [self.default_question]
            if (answer := answers.given.get(self.default_question)) is None:
                message = answers.describe(self.default_question)
                return Verdict("hold", "question", questions=asked, message=message)
            stated = answers.stated[self.default_question]
            is_released = stated == "release" if stated else answer.value is True
            otherwise = "allow" if is_released else "refuse"
        if otherwise == "refuse":
            message = f"No rule applies, and {self.name} is otherwise refused."
            return Verdict("refuse", "otherwise", cites=answers.cites(asked), message=message)
        cites = _cites(self.rules, answers) + answers.cites(asked)
        return Verdict("allow", cites=cites, message="No rule refuses or holds this call.")


def _with_values(call: Inputs, answers: Answers, said: dict[str, str], rule: Rule) -> str:
    """`said` keeps it from being worked out again under each reading."""
    if rule.shows and rule.id not in said:
        said[rule.id] = f"Rule {rule.id}: {rule.shows.fill(call, answers)}"
    return said.get(rule.id) or str(rule)


def _cites(rules: Sequence[Rule], answers: Answers) -> list[Cite]:
    return union([*rule.cites, *rule.when.cites, *answers.cites(rule.reads)] for rule in rules)


def _refusal(rules: Sequence[Rule], answers: Answers, say: Say = str) -> Verdict:
    ids, message = [rule.id for rule in rules], " ".join(map(say, rules))
    cites, correctable = _cites(rules, answers), all(rule.shows_a_correction for rule in rules)
    return Verdict("refuse", "rule", None, ids, cites, message=message, correctable=correctable)


def _concealed(rule: Rule, applies: bool | Unknown, answers: Answers) -> Verdict:
    """A record that is absent is refused as one that the caller may not see is."""
    causes = applies.causes if isinstance(applies, Unknown) else ()
    if not (doubts := [_vague(cause) for cause in causes if not _is_absent_record(cause)]):
        return _refusal([rule], answers)
    return _hold([(rule, rule.kind, Unknown(*doubts))], answers)


def _is_absent_record(cause: Cause) -> bool:
    return cause.kind == "fact" and hold_causes.of_missing(cause.text) in ("record", "field")


def _vague(cause: Cause) -> Cause:
    """An error or a path may spell out what a record holds."""
    if cause.kind == "question":
        return cause
    if cause.kind == "fact" and hold_causes.of_missing(cause.text) in ("arguments", "host"):
        return cause
    is_down = cause.kind == "error" and hold_causes.of_error(cause.text) == "source"
    return Cause("error", "a record could not be read" if is_down else "a rule has no result")


def _hold(
    met: Sequence[tuple[Rule, str, bool | Unknown]], answers: Answers, say: Say = str
) -> Verdict:
    rules = [rule for rule, _, _ in met]
    certain = [rule for rule, _, applies in met if applies is True]
    causes = sorted({c for _, _, x in met if isinstance(x, Unknown) for c in x.causes})
    missing, errors, open_ones = (
        [cause.text for cause in causes if cause.kind == kind]
        for kind in ("fact", "error", "question")
    )
    questions = union([open_ones, (rule.question for rule in certain if rule.question)])
    sentences = [
        *hold_causes.sentences(missing, errors),
        *map(answers.describe, questions),
        *(f"{say(x)} It needs approval by {x.approvers}." if x.by else say(x) for x in certain),
    ]
    return Verdict(
        "hold",
        "fact" if missing or errors else "question" if questions else "approval",
        rules=[rule.id for rule in rules],
        cites=_cites(rules, answers),
        questions=questions,
        missing=missing,
        errors=errors,
        approvals=[Need(rule.id, rule.by) for rule in certain if rule.by],
        people={rule.id: rule.people for rule in certain if rule.people > 1},
        message=" ".join(sentences),
    )
