"""Level 1 (section 8.1): the document has the members and values that the format defines."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, get_args, get_type_hints

from pydantic import TypeAdapter, ValidationError
from typing_extensions import is_typeddict

from pursuant.base.data import describe
from pursuant.base.errors import shorten, suggest
from pursuant.checkpoint.findings import Finding, pointer
from pursuant.checkpoint.model import PATTERNS, Checkpoint, Operation, Statement
from pursuant.checkpoint.secrets import scrub

_MOST = 200  # findings; a document with more is not going to be repaired one at a time
_EXPECTED = {
    "string_type": "text",
    "dict_type": "an object",
    "list_type": "a list",
    "float_type": "a number",
}


@cache
def _adapter() -> TypeAdapter[Checkpoint]:
    return TypeAdapter(Checkpoint)


def check_shape(data: Any) -> list[Finding]:
    try:
        _adapter().validate_python(data)
    except ValidationError as failure:
        return [_explain(error) for error in failure.errors(include_url=False)[:_MOST]]
    return [Finding("schema", path, message) for path, message in _combinations(data)][:_MOST]


def _explain(error: Mapping[str, Any]) -> Finding:
    kind, at, context = error["type"], error["loc"], error.get("ctx", {})
    value = error["input"]
    found = describe(scrub(value) if isinstance(value, str) else value)
    found = {"nothing": "null", "a record": "an object"}.get(found, found)
    if kind == "missing":
        at, message = at[:-1], f'"{at[-1]}" is required'
    elif kind == "extra_forbidden":
        name = shorten(scrub(at[-1]), 60)
        message = f'"{name}" is not a member of this object; {suggest(name, _members(at[:-1]))}'
    elif kind == "string_pattern_mismatch":
        at = at[:-1] if at[-1] == "[key]" else at
        message = f"expected {PATTERNS[context['pattern']]}, not {found}"
    elif kind == "literal_error":
        message = f"expected {context['expected']}, not {found}".replace("'", '"')
    elif kind in ("string_too_short", "too_short"):
        message = "this must not be empty"
    elif kind == "string_too_long":
        message = f"this is over {context['max_length']:,} characters"
    elif kind in _EXPECTED:
        message = f"expected {_EXPECTED[kind]}, not {found}"
    else:
        message = str(context.get("error", error["msg"]))
    return Finding("schema", pointer(*at), message)


def _members(at: tuple[str | int, ...]) -> list[str]:
    shape: Any = Checkpoint
    for step in at:
        shape = get_type_hints(shape)[str(step)] if is_typeddict(shape) else get_args(shape)[0]
    return list(shape.__annotations__)


def _combinations(checkpoint: Checkpoint) -> Iterator[tuple[str, str]]:
    """The rules that tie one member to another."""
    for index, statement in enumerate(checkpoint.get("statements", ())):
        for member, message in _statement(statement):
            yield f"/statements/{index}{member}", message
    for index, resource in enumerate(checkpoint.get("resources", ())):
        if "uri" not in resource and "locator" not in resource:
            yield f"/resources/{index}", 'a resource needs a "uri" or a "locator"'
    for index, operation in enumerate(checkpoint.get("operations", ())):
        for member, message in _operation(operation):
            yield f"/operations/{index}{member}", message
    if "derivation" in checkpoint:
        for index, given in enumerate(checkpoint["derivation"].get("inputs", ())):
            if len(given) != 1:
                yield f"/derivation/inputs/{index}", 'an input is one "checkpoint" or one "session"'


def _statement(statement: Statement) -> Iterator[tuple[str, str]]:
    kind, status = statement["kind"], statement.get("status")
    has_authority = statement["origin"]["type"] in ("user", "system")
    if kind == "instruction" and not has_authority:
        yield "/origin/type", "only the user or the system instructs; record this as external"
    if kind == "external" and has_authority:
        yield "/origin/type", "external content cannot come from the user or the system"
    if kind == "decision" and "rationale" not in statement:
        yield "", 'a decision needs a "rationale"'
    checked = statement.get("verification")
    if kind == "hypothesis" and checked and checked["state"] == "verified":
        yield "/verification/state", "a hypothesis is never verified; add an observation instead"
    if status == "resolved" and kind != "question":
        yield "/status", "only a question can be resolved"
    elif status == "resolved" and "resolution" not in statement:
        yield "", 'a resolved question needs a "resolution"'
    if status == "superseded" and "superseded_by" not in statement:
        yield "", 'a superseded statement needs "superseded_by"'
    if status != "superseded" and "superseded_by" in statement:
        yield "/superseded_by", "only a superseded statement names a replacement"


def _operation(operation: Operation) -> Iterator[tuple[str, str]]:
    kind, status = operation["kind"], operation["status"]
    if "call" in operation and kind != "action":
        yield "/call", "only an action stands for a call"
    if status == "uncertain" and operation.get("effect") not in ("none", "idempotent"):
        message = 'it may have happened, so "resume" must be verify_first, ask or do_not_resume'
        if operation.get("resume", "retry") == "retry":
            yield "/resume" if "resume" in operation else "", message
    if status not in ("approved", "rejected"):
        if "approval" in operation:
            yield "/approval", "only an approved or rejected operation has an approval record"
    elif kind != "approval":
        yield "/status", f"only an approval can be {status}"
    elif "approval" not in operation:
        yield "", f'an operation that is {status} needs its "approval" record'
