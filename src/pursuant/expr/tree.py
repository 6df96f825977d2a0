"""The expression tree. Every node has a value, which may be an `Unknown`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from typing import Any


@dataclass(frozen=True, slots=True)
class Const:
    value: Any


@dataclass(frozen=True, slots=True)
class Name:
    """A parameter, a `let` or a loop variable."""

    id: str


@dataclass(frozen=True, slots=True)
class Read:
    """A field of a record, a record of a source, or an item of a list."""

    of: Node
    key: Node


@dataclass(frozen=True, slots=True)
class Absent:
    """`of is None`: whether a read found nothing there."""

    of: Node


@dataclass(frozen=True, slots=True)
class Not:
    of: Node


@dataclass(frozen=True, slots=True)
class Logic:
    """Kleene's `and` or `or`. An `eager` one evaluates every operand, as Avouch demands."""

    op: str
    operands: tuple[Node, ...]
    eager: bool = False


@dataclass(frozen=True, slots=True)
class Binary:
    """One of == != < <= > >= in + - * / // % & |. Unknown if either side is."""

    op: str
    left: Node
    right: Node


@dataclass(frozen=True, slots=True)
class If:
    test: Node
    then: Node
    otherwise: Node


@dataclass(frozen=True, slots=True)
class Items:
    """A list. Its length is known even where an item is not."""

    items: tuple[Node, ...]


@dataclass(frozen=True, slots=True)
class Each:
    """`[element for names in source if where]`. Several names unpack each item."""

    names: tuple[str, ...]
    source: Node
    element: Node
    where: Node | None = None


@dataclass(frozen=True, slots=True)
class Call:
    """A function of `functions.FUNCTIONS`. Unknown if an argument is, or if it fails."""

    function: str
    arguments: tuple[Node, ...]


@dataclass(frozen=True, slots=True)
class Apply:
    """A function of the host, which policy text cannot name.

    It is given unknowns as they are, and what it raises ends the evaluation. Avouch reads its
    snapshot through these.
    """

    function: Callable[..., Any]
    arguments: tuple[Node, ...]


Node = Const | Name | Read | Absent | Not | Logic | Binary | If | Items | Each | Call | Apply


def children(node: Node) -> Iterator[Node]:
    if not isinstance(node, Const):
        for field in fields(node):
            value = getattr(node, field.name)
            for each in value if isinstance(value, tuple) else (value,):
                if isinstance(each, Node):
                    yield each


def with_children(node: Node, change: Callable[[Node], Node]) -> Node:
    def changed(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(changed, value))
        return change(value) if isinstance(value, Node) else value

    if isinstance(node, Const):
        return node
    return replace(node, **{each.name: changed(getattr(node, each.name)) for each in fields(node)})


def walk(node: Node) -> Iterator[Node]:
    yield node
    for child in children(node):
        yield from walk(child)
