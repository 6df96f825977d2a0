"""An ontology's state machines and links as graphs, and graphs as Mermaid."""

from __future__ import annotations

import re
from dataclasses import asdict, dataclass
from typing import Any, Literal

from pursuant.avouch.outline import Outline, states_of

_PLAIN = re.compile(r"[A-Za-z][A-Za-z0-9]*(?:_[A-Za-z0-9]+)*")
# Mermaid reads some of these words as commands even inside a longer name or a quoted label.
_ANYWHERE = "direction|style|classDef"
_KEYWORD = re.compile(
    rf"(?:state|note|end|class|click|call|href|default|scale|hide|as|root|graph|flowchart|subgraph"
    rf"|interpolate|accTitle|accDescr|stateDiagram|n\d+)(?:_|\Z)|.*(?:{_ANYWHERE})",
    re.IGNORECASE,
)
_UNSAFE = re.compile(rf"(?={_ANYWHERE}).|[^\w ,()]|(?<![^\W_])_|_(?![^\W_])", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Edge:
    source: str
    target: str
    label: str
    actions: tuple[str, ...] = ()  # those that make a transition
    note: str = ""  # why no action makes it, or a link's cardinality


@dataclass(frozen=True, slots=True)
class Graph:
    kind: Literal["states", "links"]
    name: str  # the object type of a state machine
    nodes: tuple[str, ...]
    edges: tuple[Edge, ...]
    initial: str = ""
    terminal: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def state_machines(data: Any) -> dict[str, Graph]:
    """By object type."""
    graphs = {}
    for object, machine in Outline(data).machines.items():
        edges = []
        for each in machine["transitions"].items():
            by, note = tuple(each["by"].names()), each["out_of_scope"].text
            label = ", ".join(by) or "(out of scope)"
            edges.append(Edge(each["from"].text, each["to"].text, label, by, note))
        nodes, terminal = tuple(states_of(machine)), tuple(machine["terminal"].names())
        graphs[object] = Graph(
            "states", object, nodes, tuple(edges), machine["initial"].text, terminal
        )
    return graphs


def links(data: Any) -> Graph:
    ontology = Outline(data)
    edges = tuple(
        Edge(link["from"].text, link["to"].text, id, note=link["cardinality"].text)
        for id, link in ontology.links.items()
    )
    ends = (end for edge in edges for end in (edge.source, edge.target))
    return Graph("links", "", tuple(dict.fromkeys((*ontology.objects, *ends))), edges)


def mermaid(graph: Graph) -> str:
    """A name that Mermaid could take for syntax becomes the escaped label of a numbered node."""
    ends = (end for edge in graph.edges for end in (edge.source, edge.target))
    ids = {
        name: name if _PLAIN.fullmatch(name) and not _KEYWORD.match(name) else f"n{number}"
        for number, name in enumerate(dict.fromkeys((*graph.nodes, *graph.terminal, *ends)))
    }
    header, lines = _states(graph, ids) if graph.kind == "states" else _links(graph, ids)
    return "\n    ".join([header, *lines])


def _states(graph: Graph, ids: dict[str, str]) -> tuple[str, list[str]]:
    lines = [f'state "{escaped(name)}" as {id}' for name, id in ids.items() if id != name]
    lines += [f"[*] --> {ids[graph.initial]}"] if graph.initial else []
    lines += [f"{ids[e.source]} --> {ids[e.target]} : {escaped(e.label)}" for e in graph.edges]
    return "stateDiagram-v2", [*lines, *(f"{ids[name]} --> [*]" for name in graph.terminal)]


def _links(graph: Graph, ids: dict[str, str]) -> tuple[str, list[str]]:
    lines = [f'{id}["{escaped(name)}"]' for name, id in ids.items()]
    for edge in graph.edges:
        cardinality = edge.note if re.fullmatch("[1N]:[1NM]", edge.note) else escaped(edge.note)
        label = f"{escaped(edge.label)} ({cardinality})"
        lines.append(f'{ids[edge.source]} -->|"{label}"| {ids[edge.target]}')
    return "flowchart LR", lines


def escaped(text: str) -> str:
    return _UNSAFE.sub(lambda found: f"#{ord(found[0])};", text) or "#32;"
