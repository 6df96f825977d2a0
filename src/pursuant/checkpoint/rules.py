"""Level 2 (section 8.2): the document is consistent with itself, and with its parent."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pursuant.checkpoint import objects
from pursuant.checkpoint.findings import Finding
from pursuant.checkpoint.model import Checkpoint
from pursuant.checkpoint.objects import by_id, every, find, is_later

_USERINFO = re.compile(r"\s*+(?:[A-Za-z][A-Za-z0-9+.-]*+:)*+//[^/?#@]*+@")


def errors(checkpoint: Checkpoint) -> Iterator[Finding]:
    yield from _ids_and_references(checkpoint)
    if "parent" in checkpoint and checkpoint["parent"]["id"] == checkpoint["id"]:
        yield Finding("OCP-S004", "/parent/id", "a checkpoint cannot be its own parent")
    yield from _events_in_the_future(checkpoint)
    yield from _open_operations_of_a_completed_task(checkpoint)
    yield from _replacements(checkpoint)
    for at, uri in find(checkpoint, "resources/*/uri"):
        if _USERINFO.match(uri):
            yield Finding("OCP-S008", at, "this URI has a user or password before its host")
    yield from _decisions_awaited(checkpoint)


def _ids_and_references(checkpoint: Checkpoint) -> Iterator[Finding]:
    first: dict[str, str] = {}
    types: dict[str, tuple[str, ...]] = {}
    for at, what, value in objects.local_objects(checkpoint):
        id = value["id"]
        if first.setdefault(id, at) != at:
            yield Finding("OCP-S001", f"{at}/id", f'"{id}" is already the id of {first[id]}')
        if what not in types.get(id, ()):
            types[id] = (*types.get(id, ()), what)
    for at, id, allowed in objects.references(checkpoint):
        if id not in types:
            yield Finding("OCP-S002", at, f'nothing in the document has the id "{id}"')
        elif allowed and not any(what in allowed for what in types[id]):
            message = f"this must name one of the {'s or '.join(allowed)}s, not the {types[id][0]}"
            yield Finding("OCP-S003", at, f'{message} "{id}"')


def _events_in_the_future(checkpoint: Checkpoint) -> Iterator[Finding]:
    created = objects.instant(checkpoint["created_at"])
    for at, timestamp in objects.past_events(checkpoint):
        if created and (happened := objects.instant(timestamp)) and happened > created:
            message = f"{timestamp:.40} is after created_at, {checkpoint['created_at']:.40}"
            yield Finding("OCP-S005", at, message)


def _open_operations_of_a_completed_task(checkpoint: Checkpoint) -> Iterator[Finding]:
    if checkpoint["task"]["status"] == "completed":
        for at, status in find(checkpoint, "operations/*/status"):
            if status in objects.OPEN:
                yield Finding("OCP-S006", at, f"the task is completed, but this is {status}")


def _replacements(checkpoint: Checkpoint) -> Iterator[Finding]:
    statements = by_id(checkpoint, "statements/*")
    for at, old in find(checkpoint, "statements/*"):
        if (new := statements.get(old.get("superseded_by"))) is None:
            continue
        kinds = old["kind"], new["kind"]
        if new["id"] == old["id"]:
            yield Finding("OCP-S007", f"{at}/superseded_by", "a statement cannot replace itself")
        elif kinds[0] != kinds[1] and kinds != ("hypothesis", "observation"):
            message = f'this {kinds[0]} cannot be replaced by the {kinds[1]} "{new["id"]}"'
            yield Finding("OCP-S007", f"{at}/superseded_by", message)


def _decisions_awaited(checkpoint: Checkpoint) -> Iterator[Finding]:
    operations = by_id(checkpoint, "operations/*")
    for at, until in find(checkpoint, "continuation/stop_conditions/*/until/*"):
        named, status = operations.get(until["operation"]), until["status"]
        if named and named["kind"] != "approval" and status in ("approved", "rejected"):
            message = f'"{named["id"]}" is not an approval, so it will never be {status}'
            yield Finding("OCP-S009", f"{at}/status", message)


def warnings(checkpoint: Checkpoint) -> Iterator[Finding]:
    if checkpoint["task"]["status"] == "blocked" and not (
        every(checkpoint, "progress/next/*/blocked_by/*")
        or "awaiting" in every(checkpoint, "operations/*/status")
    ):
        message = 'the task is blocked, but no step has "blocked_by" and no operation is awaiting'
        yield Finding("OCP-W001", "/task/status", message)
    for at, statement in find(checkpoint, "statements/*"):
        from_agent = (statement["kind"], statement["origin"]["type"]) == ("observation", "agent")
        if from_agent and not statement.get("evidence"):
            yield Finding("OCP-W002", at, "an agent's observation should cite evidence")
    for at, operation in find(checkpoint, "operations/*"):
        expiry = operation.get("expires_at") if operation["status"] == "awaiting" else None
        if expiry and is_later(checkpoint["created_at"], expiry):
            yield Finding("OCP-W003", f"{at}/expires_at", "this is awaiting, but had expired")
    if objects.method_of(checkpoint) == "forked":
        yield from _actions_open_to_every_fork(checkpoint)


def _actions_open_to_every_fork(checkpoint: Checkpoint) -> Iterator[Finding]:
    stopped = {
        id
        for stop in objects.stop_conditions(checkpoint)
        for id in (*stop.get("refs", ()), *stop.get("applies_to", ()))
    }
    for at, operation in find(checkpoint, "operations/*"):
        if objects.is_pending_action(operation) and operation["id"] not in stopped:
            message = f'this fork may run "{operation["id"]}"; make sure that no other fork can'
            yield Finding("OCP-W004", at, message)


def transition_errors(child: Checkpoint, parent: Checkpoint) -> Iterator[Finding]:
    before = by_id(parent, "operations/*")
    for at, operation in find(child, "operations/*"):
        was, status = before.get(operation["id"], operation)["status"], operation["status"]
        if was in objects.TERMINAL and status != was:
            message = f'"{operation["id"]}" is {was} in the parent, and cannot become {status}'
            yield Finding("OCP-T001", f"{at}/status", message)
    if "parent" not in child:
        yield Finding("OCP-T002", "", f'"parent" is missing; it should name {parent["id"]}')
    elif child["parent"]["id"] != parent["id"]:
        yield Finding("OCP-T002", "/parent/id", f"the parent's id is {parent['id']}")
    if is_later(parent["created_at"], child["created_at"]):
        message = f"this is before the parent was made, at {parent['created_at']:.40}"
        yield Finding("OCP-T002", "/created_at", message)
