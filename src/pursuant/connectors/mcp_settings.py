"""What pursuant.yaml says of the server behind the MCP proxy: `mcp`, and facts with a `tool`."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from pursuant.base import limits
from pursuant.base.data import describe
from pursuant.base.errors import Place, bad_input, suggest
from pursuant.base.jsontext import dump_json
from pursuant.base.shape import Entry
from pursuant.policy.action import PassedAction
from pursuant.policy.project import Project


@dataclass(frozen=True)
class Errors:
    """Some of a server's errors: those that contain a text, those with a JSON-RPC code, or all."""

    texts: tuple[str, ...] = ()
    codes: tuple[int, ...] = ()
    every: bool = False

    def include(self, text: str, code: int | None) -> bool:
        said = " ".join(text.split())
        return self.every or code in self.codes or any(each in said for each in self.texts)


@dataclass(frozen=True)
class ToolSettings:
    nothing_happened: Errors = Errors()
    idempotency_argument: str = ""
    idempotency_meta: str = ""


@dataclass(frozen=True)
class FactTool:
    tool: str
    key: str  # the argument that the record's key goes in
    arguments: dict[str, Any]
    field: tuple[str, ...]  # the way from the tool's result to the record
    absent: Errors
    timeout: float
    place: Place


@dataclass(frozen=True)
class Settings:
    timeout: float = 300
    legacy: bool = False
    tools: dict[str, ToolSettings] = field(default_factory=dict)
    facts: dict[str, FactTool] = field(default_factory=dict)

    def of(self, tool: str) -> ToolSettings:
        return self.tools.get(tool, _USUAL)


_USUAL = ToolSettings()


def read_settings(project: Project) -> Settings:
    if project.entry is None:
        return Settings()
    written, facts = project.entry.section("mcp"), project.entry.section("facts")
    entry = Entry(written.map, "mcp", written.start, ("timeout", "protocol", "tools"))
    tools = entry.section("tools")
    return Settings(
        _seconds(entry, Settings.timeout),
        entry.choice("protocol", ("auto", "legacy"), "auto") == "legacy",
        {name: _read_tool(tools, name, project) for name in tools},
        {name: _read_fact(facts, name, project) for name in facts if is_tool(facts, name)},
    )


def is_tool(facts: Entry, name: str) -> bool:
    return name != "totals" and "tool" in facts.entry(name, f"fact source {name}")


def _read_tool(section: Entry, name: str, project: Project) -> ToolSettings:
    keys = ("nothing_happened", "idempotency_argument", "idempotency_meta")
    entry = section.entry(name, f"tool {name}", keys)
    if (action := project.actions.get(name)) is None:
        message = f'mcp.tools names "{name}", which is not an action'
        raise bad_input("unknown-name", message, entry.start, suggest(name, project.actions))
    argument = entry.text("idempotency_argument", "")
    if argument in (*(action.parameters or ()), *(action.execution.once or ())):
        message = f'the gate fills in "{argument}", so the policy of {name} never sees it'
        place, help = entry.place("idempotency_argument"), "remove it from args and once"
        raise bad_input("conflicting-keys", message, place, help)
    every = entry.map.get("nothing_happened") is True
    errors = Errors(every=True) if every else _read_errors(entry, "nothing_happened")
    return ToolSettings(errors, argument, entry.text("idempotency_meta", ""))


def _read_fact(section: Entry, name: str, project: Project) -> FactTool:
    keys = ("tool", "key", "arguments", "field", "absent", "timeout")
    entry = section.entry(name, f"fact source {name}", keys)
    tool = entry.text("tool")
    if tool in project.actions and not isinstance(project.actions[tool], PassedAction):
        message = f"{tool} has rules, and reading a fact with it would run it without them"
        raise bad_input("conflicting-keys", message, entry.place("tool"), "name a read tool")
    return FactTool(
        tool,
        entry.text("key"),
        json.loads(dump_json(entry.section("arguments").map)),
        tuple(filter(None, entry.text("field", "").split("."))),
        _read_errors(entry, "absent"),
        _seconds(entry, 10),
        entry.place("tool"),
    )


def _read_errors(entry: Entry, key: str) -> Errors:
    items = entry.items(key)
    for item, place in items:
        if type(item) is not int and not (isinstance(item, str) and item.strip()):
            message = f"{key} in {entry.what} lists texts and error codes, not {describe(item)}"
            raise bad_input("wrong-type", message, place)
    texts = tuple(" ".join(item.split()) for item, _ in items if isinstance(item, str))
    return Errors(texts, tuple(item for item, _ in items if type(item) is int))


def _seconds(entry: Entry, default: float) -> float:
    value = entry.map.get("timeout", default)
    if type(value) not in (int, float, Decimal) or not 0 < value <= limits.MCP_SECONDS:
        raise entry.wrong("timeout", f"a number of seconds, above 0 and up to {limits.MCP_SECONDS}")
    return float(value)
