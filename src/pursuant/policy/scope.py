"""An action's expressions, with the `let` names that they use."""

from __future__ import annotations

import graphlib
import keyword
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import Any

from pursuant.base.errors import Place, bad_input
from pursuant.base.models import Section
from pursuant.expr import tree
from pursuant.expr.compiler import compile_function
from pursuant.expr.parser import BUILT_IN, Definition, Expression, parse
from pursuant.policy.lets import Passage, WrittenLet, read_let
from pursuant.policy.spec import ActionSpec, ProjectSpec
from pursuant.policy.totals import OF_THE_LEDGER, Total, read_earlier, read_total
from pursuant.policy.verdict import union
from pursuant.sources.cites import Cite

PARAMETERS = ("args", "facts", "actor", "now", "answers")
OF_THE_HOST = ("scope", "case")  # a let or an ontology's parameter may take one of these names
_SIGNATURE = re.compile(r"(\w+) *\((.+)\)")


@dataclass(frozen=True)
class Formula:
    """An expression and the lets that it needs, each after those that it needs in turn."""

    expression: Expression
    lets: dict[str, Expression]
    cited: tuple[CitedLet, ...] = field(default=(), compare=False)  # of those, at any depth

    @cached_property
    def cites(self) -> list[Cite]:
        """Those of its lets."""
        return union(let.cites for let in self.cited)

    @property
    def parts(self) -> list[Expression]:
        return [self.expression, *self.lets.values()]

    @property
    def nodes(self) -> Iterator[tree.Node]:
        return (node for part in self.parts for node in tree.walk(part.node))

    def fields_of(self, name: str) -> list[str]:
        """The fields of `name` that it reads; "" stands for any that are picked at run time."""
        return sorted({each for part in self.parts for each in part.reads.get(name, ())})

    @property
    def fields(self) -> set[str]:
        """The fields that it names, whatever they are fields of."""
        reads = (node for node in self.nodes if isinstance(node, tree.Read))
        keys = (read.key.value for read in reads if isinstance(read.key, tree.Const))
        return {key for key in keys if isinstance(key, str)}

    @property
    def tests_absence(self) -> bool:
        """Whether it has `is None`, `default` or `key in facts.source`."""
        for node in self.nodes:
            match node:
                case tree.Absent() | tree.Binary("in", _, tree.Read(tree.Name("facts"), _)):
                    return True
        return False


@dataclass(frozen=True, eq=False)
class CitedLet:
    """A let that has its own cites. One that changes on a date has one of these for each value."""

    name: str
    cites: tuple[Cite, ...]
    formula: Formula
    numbers: tuple[tuple[Decimal, Place], ...]


class Program:
    """Formulas that are evaluated together, sharing their lets."""

    def __init__(self, formulas: Sequence[Formula], more: Sequence[str] = ()) -> None:
        self.formulas, self.more = formulas, more

    @cached_property
    def lets(self) -> dict[str, tree.Node]:
        """Each after those that it needs."""
        lets = {name: let.node for each in self.formulas for name, let in each.lets.items()}
        for name in OF_THE_LEDGER:
            if name not in lets and any(each.fields_of(name) for each in self.formulas):
                lets = {name: tree.Read(tree.Name("facts"), tree.Const(name)), **lets}
        return lets

    @cached_property
    def run(self) -> Callable[..., tuple[Any, ...]]:
        """A function of `PARAMETERS`, `OF_THE_HOST` and `more`, compiled on first use."""
        results = [each.expression.node for each in self.formulas]
        parameters = (*PARAMETERS, *OF_THE_HOST, *self.more)
        return compile_function(parameters, results, list(self.lets.items()))


class Scope:
    """The names that one action's expressions may use."""

    def __init__(
        self,
        action: str,
        spec: ActionSpec,
        project: ProjectSpec,
        parameters: Collection[str] | None,
        questions: Collection[str],
    ) -> None:
        """The action's own names win over the project's."""
        self._calendar, let_sections = project.calendar, (project.let, spec.let)
        written = {**project.earlier, **spec.earlier}
        self._earlier = {id: read_earlier(id, each) for id, each in written.items()}
        self.earlier: dict[str, Total] = {}  # those that the expressions parsed so far read
        self.names: dict[str, Collection[str] | None] = {
            **dict.fromkeys(PARAMETERS),
            "args": parameters,
            "actor": ("id", "kind", "keys"),
            "answers": questions,
            "totals": spec.totals,
            **({"earlier": written} if written else {}),
        }
        self._written: dict[str, Section[Any]] = {}
        self._defined: dict[str, Definition] = {}
        self._passages: dict[str, tuple[Passage, ...]] = {}
        self._cited: dict[str, list[CitedLet]] = {}
        for section in let_sections:
            for key in section:
                self._declare(key, section)
        self.names.update(dict.fromkeys([*OF_THE_HOST, *self._written]))
        self._lets: dict[str, Expression] = {}
        self.totals = {
            id: read_total(id, total, action, parameters, self._names_a_let)
            for id, total in spec.totals.items()
        }
        self._parameters = parameters
        # A project's let is read only where it is used: it may name arguments that others lack.
        own = spec.let
        self._needed_by([key for key in own if key in self._written])
        for key in own:
            if key not in self._written:
                name, *given = _names_in(key)
                self.parse(f"{name}({'0,' * len(given)})", own.place(key))

    def _declare(self, key: str, section: Section[Any]) -> None:
        """`key` is a name, or a name with parameters such as `status(leg)`."""
        name, *parameters = names = _names_in(key)
        if (
            any(n in self.names or not n.isidentifier() or keyword.iskeyword(n) for n in names)
            or len(set(parameters)) < len(parameters)
            or (parameters and name in BUILT_IN)
        ):
            message = f'"{key}" cannot be the name of a let'
            raise bad_input("bad-name", message, section.key_place(key))
        if parameters:
            let = self._read(name, section, key)
            is_cited = bool(let.passages)
            self._defined[name] = Definition(tuple(parameters), let.text, let.place, is_cited)
        else:
            self._written[name] = section

    def _read(self, name: str, section: Section[Any], key: str) -> WrittenLet:
        let = read_let(section, key)
        self._passages[name if key == name else f"{name}()"] = let.passages
        return let

    def has_let(self, name: str) -> bool:
        return name in self._written

    def _names_a_let(self, name: str) -> bool:
        """An argument wins over a let of its name, as in `charge: facts.charges[args.charge]`."""
        parts = self._needed_by([name]).values()
        return bool(parts) and not any(name in part.reads.get("args", ()) for part in parts)

    def parse(self, text: str, place: Place) -> Formula:
        formula = self._with_lets(parse(text, self.names, place, self._defined, self._calendar))
        for id, calls in named_by(formula.parts, "earlier", self._earlier).items():
            self._check_not_per_a_let(id, calls)
            self.earlier[id] = calls
        return formula

    def _check_not_per_a_let(self, id: str, calls: Total) -> None:
        """No call would have such an argument, so every one would be held."""
        for name in calls.arguments:
            first = name.partition(".")[0]
            if first not in (self._parameters or ()) and self._names_a_let(first):
                message = f'earlier.{id} cannot be kept per "{name}", which is a let'
                help = f"compare it in the rule, as in call.arguments.ID == {name}"
                raise bad_input("unknown-name", message, calls.place, help)

    def _with_lets(self, expression: Expression) -> Formula:
        lets = self._needed_by(expression.reads)
        called = {f"{name}()" for part in (expression, *lets.values()) for name in part.calls}
        cited = [each for name in (*lets, *sorted(called)) for each in self._cited_let(name)]
        return Formula(expression, lets, tuple(cited))

    def _cited_let(self, key: str) -> list[CitedLet]:
        """`key` ends in () for a let with parameters."""
        if key not in self._cited:
            self._cited[key], name = [], key.removesuffix("()")
            for text, place, cites in self._passages[key]:
                defined = self._defined
                if key != name:
                    parameters = defined[name].parameters
                    defined = {**defined, name: Definition(parameters, text, place)}
                    text = f"{name}({'0,' * len(parameters)})"
                expression = parse(text, self.names, place, defined, self._calendar)
                expression.calls.discard(name)
                formula = self._with_lets(expression)
                numbers = tuple(self.numbers_in(formula))
                self._cited[key].append(CitedLet(name, cites, formula, numbers))
        return self._cited[key]

    def _let(self, name: str) -> Expression:
        if name not in self._lets:
            let = self._read(name, self._written[name], name)
            parts: list[Passage | WrittenLet] = [*let.passages, let]
            for each in parts:  # the parts first, so that an error has its place
                given = (self.names, each.place, self._defined, self._calendar)
                self._lets[name] = parse(each.text, *given)
        return self._lets[name]

    def _needed_by(self, names: Collection[str]) -> dict[str, Expression]:
        needs: dict[str, list[str]] = {}
        waiting = [name for name in names if name in self._written]
        while waiting:
            if (name := waiting.pop()) not in needs:
                needs[name] = [other for other in self._let(name).reads if other in self._written]
                waiting += needs[name]
        try:
            return {
                name: self._let(name) for name in graphlib.TopologicalSorter(needs).static_order()
            }
        except graphlib.CycleError as error:
            cycle = error.args[1]
            message = f"let {cycle[0]} depends on itself: {' -> '.join(reversed(cycle))}"
            raise bad_input("let-cycle", message, self._let(cycle[0]).place) from None

    def numbers_in(self, formula: Formula) -> list[tuple[Decimal, Place]]:
        """Every number that the formula's own cites must state, and where it is written."""
        parts, seen = [formula.expression], set[str]()
        for part in parts:
            names = [name for name in part.reads if name in formula.lets and name not in seen]
            seen.update(names)
            parts += (formula.lets[name] for name in names if not self._passages[name])
        written = [(n, part.place) for part in parts for n in sorted(part.numbers)]
        totals, earlier = ("totals", self.totals), ("earlier", self._earlier)
        windows = [*named_by(parts, *totals).values(), *named_by(parts, *earlier).values()]
        place = formula.expression.place
        return union([written, ((n, place) for total in windows for n in total.numbers)])


def named_by(parts: Sequence[Expression], name: str, among: dict[str, Total]) -> dict[str, Total]:
    """The totals, or the lists of earlier calls, that these expressions may read under `name`."""
    read = {id for part in parts for id in part.reads.get(name, ())}
    return {id: each for id, each in among.items() if id in read or "" in read}


def _names_in(key: str) -> list[str]:
    found = _SIGNATURE.fullmatch(key)
    return [found[1], *map(str.strip, found[2].split(","))] if found else [key]
