"""What every action has, whether its rules are in the short form or in an Avouch ontology."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple

from pursuant.base.actor import DEFAULT_CASE, Actor
from pursuant.base.clock import read_now
from pursuant.base.money import Money
from pursuant.expr import functions, tree
from pursuant.expr.values import Cause, Missing, TooCostly, Unknown
from pursuant.policy.execution import Execution
from pursuant.policy.in_flight import Behind, Taken
from pursuant.policy.readings import Answers
from pursuant.policy.required_arguments import only_required
from pursuant.policy.scope import CitedLet, Formula, Program
from pursuant.policy.verdict import Need, Verdict, union
from pursuant.sources.cites import Cite

_NO_SCOPE, _NO_CASE = Missing(Cause("fact", "scope")), Missing(Cause("fact", "case"))


@dataclass(slots=True)
class Inputs:
    """All that a decision rests on. `facts` is a dict or an `expr.values.Source`."""

    arguments: Any
    actor: Actor
    facts: Any
    now: datetime | Unknown
    scope: str | None = None
    approved: Collection[Need] = ()  # each once for every person who has approved it
    signed: bool = False  # it was decided when any amount could be negative
    case: str | None = None

    def names(self, answers: dict[str, Any]) -> tuple[Any, ...]:
        """What `Program.run` takes."""
        scope, case = self.scope or _NO_SCOPE, self.case
        named = _NO_CASE if case is None or case == DEFAULT_CASE else case
        return self.arguments, self.facts, self.actor.record, self.now, answers, scope, named


class Field(NamedTuple):
    """A declared argument."""

    name: str
    kind: str
    optional: bool
    choices: tuple[str, ...]


class Figure(NamedTuple):
    """One line in the working of an amount. `formula` is empty for what was only read."""

    name: str
    formula: str
    value: Any


class Ground(NamedTuple):
    """Why a verdict is what it is: a clause to follow "because", and the quote that says so."""

    because: str
    cite: Cite | None = None


class CiteUse(NamedTuple):
    """A cite of a rule, or of an ontology's gap, with the answers and the figures beside it."""

    cite: Cite
    reads: Collection[str]
    fixed: frozenset[Decimal]
    is_gap: bool = False  # it shows what the documents left open, and supports no rule


class Action(ABC):
    """Code outside `policy/` uses only what is here, and never asks which form an action has."""

    changes_nothing = False  # it is listed under `pass`
    runs: Sequence[str] | None = None  # the results that run the tool, if the project names them
    reads: Collection[str] = ()  # the questions whose answers its own rules give a meaning
    waits_for: Collection[str] = ()  # the questions that hold some of its calls until answered
    unplaced_effects: Collection[str] = ()  # those of them where nothing says which calls
    grouped_by: Sequence[Formula] = ()  # its lets that totals are kept per

    def __init__(self, name: str, execution: Execution, parameters: Collection[str] | None) -> None:
        self.name, self.execution = name, execution
        self.parameters = parameters  # the names of its arguments, if they are declared

    @abstractmethod
    def decide(self, call: Inputs, answers: Answers) -> Verdict:
        """Never raises for what a caller or a fact source gave it."""

    def decide_behind(self, call: Inputs, behind: Behind, answers: Answers) -> Verdict:
        """With other operations in flight on its records. See `policy/in_flight.py`."""
        return self.decide(replace(call, facts=behind.hidden), answers)

    def taken(self, call: Inputs, answers: Answers) -> Taken:
        """What a call in flight takes from the figures that its amount is compared with."""
        return {}

    def amount_of(self, call: Inputs, answers: Answers) -> Any:
        """The number or `Money` that the call would move; None if that is not known."""
        if not self.execution.amount:
            return None
        try:
            [amount] = self._amount.run(*call.names(answers.values))
        except TooCostly:
            return None
        if type(amount) is dict:  # an argument of type money
            amount = functions.call("money", [1], amount)
        return amount if type(amount) in (int, Decimal, Money) else None

    def working(self, call: Inputs, answers: Answers) -> list[Figure]:
        """What `amount_of` rests on: the answers and the numbers that it reads, then its lets."""
        if not (amount := self.execution.amount):
            return []
        steps = {name: (let.text, let) for name, let in amount.lets.items()}
        inputs = {
            f"{owner}.{name}": (
                "",
                replace(part, node=tree.Read(tree.Name(owner), tree.Const(name))),
            )
            for part in amount.parts
            for owner in ("answers", "args", *amount.lets)
            for name in sorted(filter(None, part.reads.get(owner, ())))
        }
        steps = {**dict(sorted(inputs.items())), **steps}
        program = Program([Formula(each, amount.lets) for _, each in steps.values()])
        values = program.run(*call.names(answers.values))
        return [
            Figure(name, formula, value)
            for (name, (formula, _)), value in zip(steps.items(), values, strict=True)
            if type(value) in (int, Decimal, Money)
            or (type(value) is str and name.startswith("answers."))
        ]

    def has_amount(self, arguments: Any) -> bool:
        """Whether the call moves anything. With no `args` to say, only some calls may."""
        amount = self.execution.amount
        if amount and self.parameters is None and not self.execution.totals:
            return amount.expression.text != "args.amount" or "amount" in (arguments or ())
        return amount is not None

    @cached_property
    def _amount(self) -> Program:
        return Program([self.execution.amount] if self.execution.amount else [])

    def refuse_if_negative(self, call: Inputs, answers: Answers) -> Verdict | None:
        """A negative amount slips under every cap and every threshold for approval."""
        amount = None if self.execution.signed or call.signed else self.amount_of(call, answers)
        if amount is None or getattr(amount, "amount", amount) >= 0:
            return None
        return Verdict("refuse", "negative", message=f"The amount of {self.name} is below zero.")

    @property
    def formulas(self) -> Sequence[Formula]:
        """All that it decides by, its amount, and what its payments are grouped by."""
        return [*filter(None, [self.execution.amount]), *self.grouped_by]

    @property
    def shown(self) -> Sequence[Formula]:
        """The values in its messages, which decide nothing."""
        return ()

    @cached_property
    def cited_lets(self) -> list[CitedLet]:
        return union(formula.cited for formula in (*self.formulas, *self.shown))

    @cached_property
    def arguments_read(self) -> frozenset[str]:
        """The arguments that a rule, the amount, a total or `once` names."""
        execution = self.execution
        named = [*(execution.once or ()), *(n for t in execution.looks_back for n in t.per)]
        read = (name for formula in self.formulas for name in formula.fields_of("args"))
        return frozenset([*read, *named, *(name.partition(".")[0] for name in named)])

    @cached_property
    def arguments_only_required(self) -> frozenset[str]:
        """Those that rules ask to be given, or long enough, whatever they say."""
        execution = self.execution
        named = {*(execution.once or ()), *(n for t in execution.looks_back for n in t.per)}
        parts = [part.node for formula in self.formulas for part in formula.parts]
        return frozenset(only_required(parts) - named)

    @cached_property
    def fields_read(self) -> frozenset[str] | None:
        """Every field that it names, of any record. None if it may read any."""
        return frozenset(name for formula in self.formulas for name in formula.fields)

    @cached_property
    def searched(self) -> frozenset[str]:
        """The fields that it looks in with `in`."""
        found = set()
        for node in (node for formula in self.formulas for node in formula.nodes):
            match node:
                case tree.Binary("in", _, tree.Read(_, tree.Const(str(name)))):
                    found.add(name)
        return frozenset(found)

    @property
    def declared_arguments(self) -> list[Field] | None:
        """None if it takes any."""
        return None

    @property
    def approvers(self) -> list[str]:
        """The keys that its rules ask for an approval."""
        return []

    @property
    def questions_named(self) -> Sequence[str]:
        """The questions that its short-form rules rest on."""
        return ()

    @property
    def rule_ids(self) -> list[str]:
        """Its rules, or the rows of its decision table."""
        return []

    def rules_at_work(self, verdict: Verdict) -> Iterable[str]:
        """Those of `rule_ids` that decided this verdict."""
        return ()

    def lets_at_work(self, call: Inputs, answers: Answers) -> Iterable[str]:
        """Those of its cited lets that come to something for this call: not 0, false or unknown."""
        try:
            found = self._cited_values.run(*call.names(answers.values))
        except (TooCostly, RecursionError):
            return
        for let, value in zip(self._with_values, found, strict=True):
            if not isinstance(value, Unknown) and getattr(value, "amount", value):
                yield let

    @cached_property
    def _with_values(self) -> dict[str, Formula]:
        """A let with parameters has a value only where it is called."""
        return {
            let.name: Formula(formula.lets[let.name], formula.lets)
            for formula in self.formulas
            for let in formula.cited
            if let.name in formula.lets
        }

    @property
    def let_ids(self) -> list[str]:
        """The lets that `lets_at_work` may give."""
        return list(self._with_values)

    @cached_property
    def _cited_values(self) -> Program:
        return Program(list(self._with_values.values()))

    def grounds(self, verdict: Verdict) -> list[Ground]:
        """What decided this verdict. Empty if it waits for a fact or an answer."""
        return []

    def cite_uses(self) -> Iterable[CiteUse]:
        """The cites that its expressions in pursuant.yaml rest on."""
        return ()

    @property
    def gap_questions(self) -> dict[tuple[str, tuple[str, ...]], str]:
        """The id of the question for each of its ontology's gaps, by the gap's kind and keys."""
        return {}

    def fields_approved(self, rule: str) -> Collection[str]:
        """The fields that made `rule` ask for an approval."""
        return ()

    @property
    def needs_totals_early(self) -> bool:
        """Whether its amount, or which facts it reads, may depend on a total."""
        return True

    def takes(self, name: str, value: Any) -> bool:
        """Whether the policy should be shown this default of the tool's."""
        return name in self.arguments_read

    def is_spelt_freely(self, path: str) -> bool:
        """Whether this argument is a time, a date or money, which all have several spellings."""
        return False

    def read_now(self, now: object) -> datetime:
        """`now`, as it is given with a call that is only decided. Raises `InputError`."""
        return read_now(now)

    def read_actor(self, actor: object) -> Actor:
        """`actor`, likewise."""
        return Actor.from_dict(actor)

    def as_meant(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """The arguments, with one spelling for each time, date and sum of money."""
        return arguments

    def conceals(self, verdict: Verdict) -> bool:
        """Whether the caller must learn nothing of the call's records beyond this verdict."""
        return False

    def for_gate(self, verdict: Verdict, key: str | None, answers: Answers | None) -> Verdict:
        """The verdict as the gate acts on it and shows it: `allow` only if the tool should run.

        `key` is the caller's idempotency key. With no `answers`, no open question adds a hold.
        """
        return verdict


class PassedAction(Action):
    """A tool under `pass`: no rule is for it, so it always runs."""

    changes_nothing = True

    def __init__(self, name: str) -> None:
        super().__init__(name, Execution(repeatable=True), None)
        self.verdict = Verdict("allow", message=f"{name} is listed under pass.")

    def decide(self, call: Inputs, answers: Answers) -> Verdict:
        return self.verdict
