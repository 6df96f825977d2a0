"""Expression trees to one Python function.

No policy text reaches Python's compiler. Statements are built from the fixed templates below and
generated names; every literal and field name goes into the function's globals as data. A template
handles the commonest types in line and leaves all else to the runtime, which defines the meaning.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any, assert_never

from pursuant.base import limits
from pursuant.expr import functions, logic, operators, tree, values
from pursuant.expr.syntax import parse_python
from pursuant.expr.tree import Node

_RUNTIME = {
    "READY": values.READY,
    "EQUATABLE": frozenset({str, int, bool}),
    "ORDERED": frozenset({int, Decimal, datetime, timedelta}),
    "Unknown": values.Unknown,
    "absent": logic.absent,
    "binary": operators.binary,
    "call": functions.call,
    "combine": logic.combine,
    "members": values.members,
    "negate": logic.negate,
    "read": values.read,
    "read_field": values.read_field,
    "time": functions.time,
    "truth": logic.truth,
    "unknown_among": values.unknown_among,
    "unpack": values.unpack,
}
_SAME_TYPE_IN = {
    **dict.fromkeys(("==", "!="), "EQUATABLE"),
    **dict.fromkeys(("<", "<=", ">", ">="), "ORDERED"),
}


@dataclass(frozen=True, slots=True)
class _Slot:
    """The variable that holds a node's value, and those that spell the path it was read by."""

    name: str
    path: tuple[str, ...] = ()

    def __str__(self) -> str:
        return self.name


Scope = Mapping[str, _Slot]


def compile_function(
    parameters: Sequence[str],
    results: Sequence[Node],
    lets: Sequence[tuple[str, Node]] = (),
    steps: int = limits.EXPRESSION_STEPS,
) -> Callable[..., tuple[Any, ...]]:
    """A function of `parameters` that computes `lets` in order and returns `results`.

    It raises `TooCostly` past `steps`, and whatever an `Apply` raises.
    """
    writer = _Writer()
    scope = {name: _Slot(f"p{i}", (writer.constant(name),)) for i, name in enumerate(parameters)}
    header = f"def evaluate({', '.join(slot.name for slot in scope.values())})"
    with writer.block(header):
        writer.emit(f"budget = [{steps:d}]")
        for name, node in lets:
            slot = writer.value(node, scope)
            scope[name] = _Slot(slot.name, slot.path or (writer.constant(name),))
        writer.emit(f"return ({''.join(f'{writer.value(node, scope)},' for node in results)})")
    module = ast.Module(writer.body, type_ignores=[])
    exec(compile(module, "<policy>", "exec"), writer.globals)
    function: Callable[..., tuple[Any, ...]] = writer.globals["evaluate"]
    return function


class _Writer:
    def __init__(self) -> None:
        self.globals: dict[str, Any] = dict(_RUNTIME)
        self.body: list[ast.stmt] = []
        self.count = self.loops = 0

    def fresh(self, prefix: str = "v") -> str:
        self.count += 1
        return f"{prefix}{self.count}"

    def constant(self, value: Any) -> str:
        name = self.fresh("k")
        self.globals[name] = value
        return name

    def emit(self, statement: str) -> None:
        self.body += parse_python(statement).body

    def assign(self, expression: str) -> _Slot:
        slot = _Slot(self.fresh())
        self.emit(f"{slot} = {expression}")
        return slot

    @contextmanager
    def block(self, header: str) -> Iterator[None]:
        statement: Any = parse_python(f"{header}: pass").body[0]
        self.body.append(statement)
        outer, self.body = self.body, statement.body
        yield
        self.body = outer

    def values(self, nodes: Sequence[Node], scope: Scope) -> str:
        return ", ".join([self.value(node, scope).name for node in nodes])

    def value(self, node: Node, scope: Scope) -> _Slot:
        match node:
            case tree.Const(value):
                return _Slot(self.constant(value))
            case tree.Name(id):
                return scope[id]
            case tree.Read():
                return self.read(node, scope)
            case tree.Absent(of):
                return self.assign(f"absent({self.value(of, scope)})")
            case tree.Not(of):
                x = self.value(of, scope)
                return self.assign(f"not {x} if type({x}) is bool else negate({x})")
            case tree.Logic():
                return self.logic(node, scope)
            case tree.Binary():
                return self.binary(node, scope)
            case tree.If():
                return self.conditional(node, scope)
            case tree.Items(items):
                return self.assign(f"[{self.values(items, scope)}]")
            case tree.Each():
                return self.each(node, scope)
            case tree.Call():
                return self.call(node, scope)
            case tree.Apply(function, arguments):
                return self.assign(f"{self.constant(function)}({self.values(arguments, scope)})")
            case _:
                assert_never(node)

    def read(self, node: tree.Read, scope: Scope) -> _Slot:
        of, key = self.value(node.of, scope), self.value(node.key, scope)
        path = (*(of.path or (self.constant("(...)"),)), key.name)
        is_field = isinstance(node.key, tree.Const) and type(node.key.value) is str
        simple = f"type({of}) is dict" + ("" if is_field else f" and type({key}) is str")
        x = self.assign(f"{of}.get({key}) if {simple} else None")
        general = f"{'read_field' if is_field else 'read'}({of}, {key}, ({', '.join(path)}))"
        self.emit(f"if type({x}) not in READY: {x} = {general}")
        return _Slot(x.name, path)

    def binary(self, node: tree.Binary, scope: Scope) -> _Slot:
        a, b = self.value(node.left, scope), self.value(node.right, scope)
        general = f"binary({self.constant(node.op)}, {a}, {b}, budget)"
        if types := _SAME_TYPE_IN.get(node.op):
            simple = f"type({a}) is type({b}) and type({a}) in {types}"
            if self.loops and node.op in ("==", "!="):  # comparing long texts takes steps
                simple += f" and (type({a}) is not str or len({a}) < {values.LONG_TEXT:d})"
            return self.assign(f"{a} {node.op} {b} if {simple} else {general}")
        if special := operators.SPECIAL.get(node.op):
            return self.assign(f"{self.constant(special)}({a}, {b}, budget)")
        return self.assign(general)

    def logic(self, node: tree.Logic, scope: Scope) -> _Slot:
        decisive = node.op == "or"
        if node.eager:
            return self.assign(f"combine([{self.values(node.operands, scope)}], {decisive})")
        so_far = self.assign(f"{not decisive}")
        for operand in node.operands:
            with self.block(f"if {so_far} is not {decisive}"):
                x = self.value(operand, scope)
                self.emit(
                    f"if {x} is {decisive}: {so_far} = {decisive}\n"
                    f"elif {x} is not {not decisive}:"
                    f" {so_far} = combine(({so_far}, {x}), {decisive})"
                )
        return so_far

    def conditional(self, node: tree.If, scope: Scope) -> _Slot:
        test = self.assign(f"truth({self.value(node.test, scope)})")
        result = self.assign(test.name)
        for outcome, branch in ((True, node.then), (False, node.otherwise)):
            with self.block(f"if {test} is {outcome}"):
                self.emit(f"{result} = {self.value(branch, scope)}")
        return result

    def each(self, node: tree.Each, scope: Scope) -> _Slot:
        source = self.value(node.source, scope)
        path = ", ".join(source.path or (self.constant("(...)"),))
        result = self.assign(f"members({source}, budget, ({path},))")
        with self.block(f"if type({result}) is list"):
            kept, doubts, item = self.assign("[]"), self.assign("[]"), self.fresh()
            self.loops += 1
            with self.block(f"for {item} in {result}"):
                names = [item] if len(node.names) == 1 else [self.fresh() for _ in node.names]
                if len(names) > 1:
                    self.emit(f"{', '.join(names)} = unpack({item}, {len(names)}, budget)")
                bound = zip(node.names, names, strict=True)
                inner = {**scope, **{n: _Slot(v, (self.constant(n),)) for n, v in bound}}
                keep = self.assign(f"truth({self.value(node.where or tree.Const(True), inner)})")
                self.emit(f"if isinstance({keep}, Unknown): {doubts}.append({keep})")
                with self.block(f"if {keep} is True"):
                    self.emit(f"{kept}.append({self.value(node.element, inner)})")
            self.loops -= 1
            self.emit(f"{result} = unknown_among({doubts}) if {doubts} else {kept}")
        return result

    def call(self, node: tree.Call, scope: Scope) -> _Slot:
        known = [each.value for each in node.arguments if isinstance(each, tree.Const)]
        if len(known) == len(node.arguments):  # days(30) is computed once
            budget = [limits.EXPRESSION_STEPS]
            return _Slot(self.constant(functions.call(node.function, budget, *known)))
        if node.function == "time" and len(node.arguments) == 1:
            return self.assign(f"time({self.values(node.arguments, scope)}, budget)")
        name = self.constant(node.function)
        return self.assign(f"call({name}, budget, {self.values(node.arguments, scope)})")
