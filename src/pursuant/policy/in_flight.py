"""An action's rules, for a call whose records may not show the payments ahead of it yet.

Whatever a payment may have changed is taken as unknown. A comparison such as
`args.amount > charge.refundable` can do better. Its left side, worked out for each call ahead on
that call's own arguments and facts, is what that call takes, in the rule's own units. If moving
the balance by that much would not change the comparison, its result is known.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from pursuant.expr import functions, tree
from pursuant.expr.compiler import compile_function
from pursuant.expr.tree import Node
from pursuant.expr.values import Unknown, error
from pursuant.policy.scope import OF_THE_HOST, PARAMETERS, Formula, Program

# Each is added to the name of the facts, and of each let, in that view.
_BLURRED, _HIDDEN, _AS_READ = "", "@hidden", "@as_read"
_AHEAD = "@ahead"
_ORDERS = ("<", "<=", ">", ">=")
# It moves by one for a payment, and not by the amount.
_A_COUNT = re.compile(r"count(?!r)(?<!discount)(?<!account)|times|attempts|^n(?:um\w*)?_", re.I)
_PAID_BEFORE = re.compile(r"refunded|credited|spent|used|today|this_?(?:week|month|year)", re.I)
_IN_DOUBT = error("an operation in flight may change its result")

Taken = Mapping[str, Any]  # what one call takes, for each comparison of its amount


@dataclass(frozen=True)
class Behind:
    """More views of a call's facts. In its own, all that is likely to change is unknown."""

    hidden: Any  # a record's amount and price are unknown too, since either may be a balance
    as_read: Any  # the totals leave out the calls ahead
    ahead: Sequence[Taken]


class _Term(NamedTuple):
    sign: int
    node: Node


class ProgramBehind:
    def __init__(self, program: Program, amount: Formula | None) -> None:
        rewriter = _Rewriter(program.lets, amount.expression.node if amount else None)
        results = [rewriter.in_view(_BLURRED, each.expression.node) for each in program.formulas]
        lets = [
            (name + view, rewriter.in_view(view, node))
            for name, node in program.lets.items()
            for view in (_BLURRED, _HIDDEN, _AS_READ)
        ]
        names, more = (*PARAMETERS, *OF_THE_HOST), (f"facts{_HIDDEN}", f"facts{_AS_READ}", _AHEAD)
        self._run = compile_function((*names, *more), results, lets)
        self._comparisons, takes = list(rewriter.takes), list(rewriter.takes.values())
        self._take = compile_function(names, takes, list(program.lets.items()))

    def run(self, behind: Behind, *names: Any) -> tuple[Any, ...]:
        """As `Program.run`."""
        return self._run(*names, behind.hidden, behind.as_read, behind.ahead)

    def taken(self, *names: Any) -> Taken:
        return dict(zip(self._comparisons, self._take(*names), strict=True))


class _Rewriter:
    def __init__(self, lets: Mapping[str, Node], amount: Node | None) -> None:
        self._lets, self._amount = lets, amount
        self.takes: dict[str, Node] = {}
        self._with_the_amount: set[str] = set()
        for name, node in lets.items():
            if self._has_the_amount(node):
                self._with_the_amount.add(name)

    def in_view(self, view: str, node: Node, bound: Collection[str] = ()) -> Node:
        """Only a figure is read in `view`. Tests, keys and counts are always blurred.

        `bound` are the variables of the loops around it.
        """

        def same(part: Node) -> Node:
            return self.in_view(view, part, bound)

        def blurred(part: Node) -> Node:
            return self.in_view(_BLURRED, part, bound)

        match node:
            case tree.Name(id) if (id == "facts" or id in self._lets) and id not in bound:
                return tree.Name(id + view)
            case tree.Binary(op, left, right) if op in (*_ORDERS, "==", "!="):
                if self._has_the_amount(left) or self._has_the_amount(right):
                    return self._comparison(node, bound)
            case tree.Binary("+" | "-" | "*" | "/" | "//") | tree.Items():
                return tree.with_children(node, same)
            case tree.Call(function) if function != "len":
                return tree.with_children(node, same)
            case tree.Read(of, key) if not _is_a_count(key):
                return tree.Read(same(of), blurred(key))
            case tree.If(tree.Absent(value), fallback, otherwise) if otherwise == value:
                return tree.If(tree.Absent(same(value)), same(fallback), same(value))
            case tree.If(test, then, otherwise):
                return tree.If(blurred(test), same(then), same(otherwise))
            case tree.Each(names, source, element, where):
                inner = (*bound, *names)
                self._with_the_amount.update(names if self._has_the_amount(source) else ())
                source = blurred(source) if isinstance(element, tree.Const) else same(source)
                where = where and self.in_view(_BLURRED, where, inner)
                return tree.Each(names, source, self.in_view(view, element, inner), where)
        return tree.with_children(node, blurred)

    def _comparison(self, node: tree.Binary, bound: Collection[str]) -> Node:
        def in_view(view: str) -> tree.Binary:
            left, right = (self._side(view, side, bound) for side in (node.left, node.right))
            return tree.Binary(node.op, left, right)

        is_left, is_right = self._has_the_amount(node.left), self._has_the_amount(node.right)
        if bound or (is_left and is_right) or node.op not in _ORDERS:
            return in_view(_HIDDEN)
        key, as_read = self._spelt_out(node), in_view(_AS_READ)
        sides = (node.left, node.right) if is_left else (node.right, node.left)
        self.takes[key] = tree.Call("sum", (tree.Items(tuple(self._parts_taken(*sides))),))
        taken = tree.Apply(_taken_by, (tree.Name(_AHEAD), tree.Const(key)))
        # A payment may move the balance either way.
        moved = (replace(as_read, left=tree.Binary(op, as_read.left, taken)) for op in "+-")
        return tree.Apply(_settle, (in_view(_HIDDEN), *moved))

    def _parts_taken(self, with_amount: Node, other_side: Node) -> Iterator[Node]:
        """What goes with the amount may be a fee, which each call pays."""
        terms = list(self._terms(with_amount))
        sign = next(term.sign for term in terms if self._has_the_amount(term.node))
        parts = [x.node for x in terms if x.sign == sign and not self._is_paid_before(x.node)]
        match self._through_lets(other_side):
            case tree.Binary("-", _, fee) if isinstance(self._through_lets(fee), tree.Const):
                parts.append(fee)
        return (tree.Call("abs", (part,)) for part in parts)

    def _side(self, view: str, node: Node, bound: Collection[str]) -> Node:
        """The amount itself, with what it is multiplied or capped by, is no balance."""
        if not self._has_the_amount(node):
            return self.in_view(view, node, bound)
        if not bound and (both := self._as_a_sum(node)):
            return tree.with_children(both, lambda part: self._side(view, part, bound))
        return self.in_view(_BLURRED, node, bound)

    def _terms(self, node: Node, sign: int = 1) -> Iterator[_Term]:
        if both := self._as_a_sum(node):
            yield from self._terms(both.left, sign)
            yield from self._terms(both.right, sign if both.op == "+" else -sign)
        else:
            yield _Term(sign, node)

    def _through_lets(self, node: Node) -> Node:
        while isinstance(node, tree.Name) and node.id in self._lets:
            node = self._lets[node.id]
        return node

    def _as_a_sum(self, node: Node) -> tree.Binary | None:
        """If the amount is one of its parts."""
        found = self._through_lets(node)
        if isinstance(found, tree.Binary) and found.op in ("+", "-"):
            return found if any(map(self._has_the_amount, (found.left, found.right))) else None
        return None

    def _is_paid_before(self, node: Node) -> bool:
        if self._has_the_amount(node):
            return False
        match self._through_lets(node):
            case tree.Read(tree.Read(tree.Name("totals"), _), _):
                return True
            case tree.Read(_, tree.Const(str(name))):
                return _PAID_BEFORE.search(name) is not None
        return False

    def _spelt_out(self, node: Node) -> str:
        """The same for two actions only if it means the same in both."""
        needed, waiting = dict[str, Node](), [node]
        while waiting:
            for each in tree.walk(waiting.pop()):
                if isinstance(each, tree.Name) and each.id in self._lets.keys() - needed.keys():
                    needed[each.id] = self._lets[each.id]
                    waiting.append(needed[each.id])
        return repr((node, needed))

    def _has_the_amount(self, node: Node) -> bool:
        """Whether it is worked out from the amount or an argument. A key only picks a value."""
        match node:
            case tree.Name(id):
                return id == "args" or id in self._with_the_amount or node == self._amount
            case tree.Const():
                return False
            case _ if node == self._amount:
                return True
            case tree.Read(of, _):
                return self._has_the_amount(of)
            case tree.If(_, then, otherwise):
                return self._has_the_amount(then) or self._has_the_amount(otherwise)
            case tree.Each(_, source, element):
                return self._has_the_amount(source) or self._has_the_amount(element)
            case tree.Binary("+" | "-" | "*" | "/" | "//") | tree.Items() | tree.Call():
                return any(map(self._has_the_amount, tree.children(node)))
        return False


def _is_a_count(key: Node) -> bool:
    return isinstance(key, tree.Const) and bool(_A_COUNT.search(str(key.value)))


def _taken_by(ahead: Sequence[Taken], comparison: str) -> Any:
    figures = [each.get(comparison, _IN_DOUBT) for each in ahead]
    return functions.call("sum", [len(figures) * 10 + 10], figures)


def _settle(hidden: Any, one_way: Any, other_way: Any) -> Any:
    if not isinstance(hidden, Unknown):
        return hidden
    return one_way if one_way is other_way or isinstance(one_way, Unknown) else _IN_DOUBT
