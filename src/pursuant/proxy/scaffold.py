"""A first project from a server's tool list. Nothing in it runs until a person says so."""

from __future__ import annotations

import asyncio
import json
import re
from typing import Any

from mcp import types

from pursuant.base.errors import shorten
from pursuant.proxy.catalog import list_tools, listed_properties
from pursuant.proxy.target import Target
from pursuant.proxy.upstream import Upstream

_TYPES = {
    "string": "text",
    "number": "number",
    "integer": "integer",
    "boolean": "boolean",
    "array": "list",
    "object": "record",
}

_POLICY = """\
# Policy

Replace this page with the policy that your team follows. Each rule in pursuant.yaml quotes it.

## Approvals

A lead approves every change that an agent makes.
"""

_REGISTER = """\
# Decisions

## Decisions made

None.

## Decisions OPEN

| Date raised | Question | What it blocks |
|---|---|---|
"""

_START = """\
version: 1
sources:
  policy: policy.md
register: decisions.md

# Every call waits for a lead. Replace that rule with your own, one tool at a time, and add
# `once: [ARGUMENT]` where one argument names the thing that must happen only once.
"""

_RULES = """\
    rules:
      needs_a_lead:
        approval: "True"
        by: calls:approve
        cite: {doc: policy#approvals, quote: "A lead approves every change that an agent makes."}
    otherwise: allow
"""

_PASS = """\
# Tools that change nothing, and so always run. The server says so of those below, but only you
# can vouch for it. Each is refused until you remove its #.
pass:
"""


def fetch_tools(target: Target) -> list[types.Tool]:
    async def fetch() -> list[types.Tool]:
        async with Upstream(target) as upstream:
            return await list_tools(await upstream.link())

    return asyncio.run(fetch())


def project_files(listed: list[types.Tool]) -> dict[str, bytes]:
    tools = {tool.name: tool for tool in listed if tool.name.strip()}.values()
    reads = [tool for tool in tools if tool.annotations and tool.annotations.read_only_hint]
    actions = [_action(tool) for tool in tools if tool not in reads]
    passes = [f"  # - {_name(tool.name)}\n" for tool in reads]
    text = "".join([_START, "actions:\n", "\n".join(actions), "\n", _PASS, *passes])
    files = {"pursuant.yaml": text, "policy.md": _POLICY, "decisions.md": _REGISTER}
    return {name: content.encode() for name, content in files.items()}


def _action(tool: types.Tool) -> str:
    lines = [f"  # {said}\n"] if (said := _one_line(tool.description or "")) else []
    lines.append(f"  {_name(tool.name)}:\n")
    if (args := _arguments(tool.input_schema)) is not None:
        lines.append(f"    args: {{{args}}}\n")
    return "".join([*lines, _RULES])


def _arguments(schema: dict[str, Any]) -> str | None:
    """None where the schema allows names that it does not list, since `args` is closed."""
    properties, required = listed_properties(schema), schema.get("required") or ()
    if properties is None:
        return None
    if any(name.endswith("?") for name in properties):  # `args` would read it as "optional"
        return None
    return ", ".join(
        f"{_name(name)}: {json.dumps(kind) if '?' in kind else kind}"
        for name, each in properties.items()
        for kind in [_type(each, name in required)]
    )


def _type(schema: Any, required: bool) -> str:
    options = schema.get("anyOf") or [schema] if isinstance(schema, dict) else [{}]
    kinds = [each.get("type") if isinstance(each, dict) else None for each in options]
    names = {str(name) for kind in kinds for name in (kind if type(kind) is list else [kind])}
    real = names - {"null"}
    kind = _TYPES.get(real.pop(), "any") if len(real) == 1 else "any"
    return kind if required and "null" not in names else f"{kind}?"


def _name(name: str) -> str:
    """The server's text stays text, whatever YAML would make of it."""
    plain = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_.-]*", name)
    if plain and name.lower() not in ("true", "false", "null"):
        return name
    escaped = (c if c.isprintable() and c not in '"\\' else f"\\U{ord(c):08x}" for c in name)
    return f'"{"".join(escaped)}"'


def _one_line(text: str) -> str:
    return shorten(" ".join("".join(c if c.isprintable() else " " for c in text).split()), 96)
