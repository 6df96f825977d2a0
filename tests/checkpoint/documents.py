"""A checkpoint that uses every part of the format, and ways to vary it."""

import copy

NOON = "2026-03-02T12:00:00Z"
BEFORE, AFTER = "2026-03-02T11:00:00Z", "2026-03-02T13:00:00Z"
GONE = object()
_EXTENSION = {"org.example.shop/v1": {"tier": "gold", "weights": [1, 2.5, None, True]}}


def said(id, kind, origin, text="Some words.", **more):
    return {"id": id, "kind": kind, "text": text, "origin": {"type": origin}, **more}


def record(id, type, key, **more):
    locator = {"system": "shop", "type": type, "key": key}
    return {"id": id, "kind": "record", "locator": locator, **more}


def step(id, **more):
    return {"id": id, "description": f"About {id}.", **more}


_FULL = {
    "opencheckpoint": "0.1",
    "id": "urn:example:lamp-1",
    "created_at": NOON,
    "parent": {"id": "urn:example:lamp-0", "digest": {"algorithm": "sha-256", "value": "0a"}},
    "source": {
        "producer": {"name": "returns-bot", "version": "2", "uri": "https://example.org/bot"},
        "agent": {"name": "triage"},
        "model": {"name": "small", "provider": "local"},
        "session_refs": [{"protocol": "a2a", "id": "s1", "event": "e9", "uri": "urn:s1"}],
        "extensions": _EXTENSION,
    },
    "task": {
        "title": "Broken lamp",
        "objective": "Repay the buyer of a lamp that arrived broken.",
        "outcome": "The buyer is repaid.",
        "status": "active",
        "success_criteria": [step("paid", state="unmet", evidence=["order"])],
        "scope": {"includes": ["the lamp"], "excludes": ["the shade"]},
        "extensions": _EXTENSION,
    },
    "progress": {
        "completed": [step("looked", completed_at=BEFORE, evidence=["photo"])],
        "focus": {"description": "Waiting for a signature.", "refs": ["sign"]},
        "next": [step("then", blocked_by=["sign"], requires=["tool"], refs=["repay"])],
        "extensions": _EXTENSION,
    },
    "statements": [
        said("asked", "instruction", "user", recorded_at=BEFORE, extensions=_EXTENSION),
        said("limit", "constraint", "system", status="active"),
        said("chosen", "decision", "agent", rationale="It is cheaper."),
        said(
            "seen",
            "observation",
            "agent",
            evidence=["photo"],
            verification={
                "state": "verified",
                "method": "looked",
                "checked_at": BEFORE,
                "revalidate": "before_action",
            },
        ),
        said("guess", "hypothesis", "agent", status="superseded", superseded_by="seen"),
        said("open", "question", "agent"),
        said("closed", "question", "agent", status="resolved", resolution="No."),
        said("mail", "external", "external")
        | {"origin": {"type": "external", "name": "buyer", "ref": "photo"}},
        said("hunch", "hypothesis", "agent", verification={"state": "unverified"}),
    ],
    "resources": [
        record("order", "order", "A7", revision="3", observed_at=BEFORE, extensions=_EXTENSION),
        record("form", "form", "F1", availability="available", sensitivity="internal"),
        {
            "id": "photo",
            "kind": "file",
            "uri": "https://example.org/lamp.png",
            "title": "Photo",
            "description": "The lamp.",
            "media_type": "image/png; q=1",
            "digest": {"algorithm": "sha-256", "value": "ff"},
            "size": 12,
            "resolver": {"protocol": "https", "hint": {"region": "eu"}},
            "excerpt": "A cracked base.",
        },
    ],
    "application_context": [
        {
            "id": "desk",
            "application": {"name": "Desk"},
            "view": {"name": "Order", "uri": "desk://order"},
            "selections": [{"resource": "order", "role": "open", "detail": {"row": 1}}],
            "filters": {"open": True},
            "drafts": [
                step("reply", state="unsaved", target="order", content="Hi", content_ref="photo")
            ],
            "state": {"tab": 2},
            "state_schema": "urn:desk",
            "observed_at": BEFORE,
            "extensions": _EXTENSION,
        }
    ],
    "operations": [
        step("sign", kind="approval", status="awaiting", record="form", requested_from="lead")
        | {"requested_at": BEFORE, "expires_at": AFTER},
        step("repay", kind="action", status="planned", target="order", effect="non_idempotent")
        | {"call": {"tool": "repay", "arguments": {"order": "A7"}}, "idempotency_key": "k1"}
        | {"depends_on": ["sign"], "extensions": _EXTENSION},
        step("label", kind="action", status="uncertain", resume="ask", last_attempt_at=BEFORE),
        step("waive", kind="approval", status="approved")
        | {
            "approval": {
                "decided_by": "lead",
                "decided_at": BEFORE,
                "scope": "postage",
                "evidence": ["form"],
            }
        },
        step("wrote", kind="action", status="completed"),
    ],
    "continuation": {
        "requirements": [
            step("tool", kind="tool", name="repay", necessity="required", fallback="Ask.")
            | {"refs": ["repay"]}
        ],
        "preconditions": [step("same", on_failure="halt", refs=["order"])],
        "stop_conditions": [
            step("wait", applies_to=["repay"], refs=["limit"])
            | {"until": [{"operation": "sign", "status": "approved"}]}
        ],
        "recovery": [step("first", refs=["label"])],
        "incompatibilities": ["No shop access."],
        "extensions": _EXTENSION,
    },
    "derivation": {
        "method": "captured",
        "inputs": [{"checkpoint": "urn:example:lamp-0"}, {"session": {"protocol": "a", "id": "s"}}],
        "omissions": [{"description": "Logs.", "reason": "size", "recoverable_from": "order"}],
        "transformations": [{"description": "Shortened.", "affected": ["looked"]}],
    },
    "extensions": _EXTENSION,
}


def _unshared(value):
    if isinstance(value, dict):
        return {name: _unshared(item) for name, item in value.items()}
    return [_unshared(item) for item in value] if isinstance(value, list) else value


def full(changes=None):
    """The checkpoint, with the value at each JSON Pointer replaced, added or `GONE`."""
    return changed(_FULL, changes or {})


def changed(document, changes):
    document = _unshared(document)
    for pointer, value in changes.items():
        *steps, last = [step.replace("~1", "/") for step in pointer.split("/")[1:]]
        holder = document
        for name in steps:
            holder = holder[int(name) if isinstance(holder, list) else name]
        if last == "-":
            holder.append(value)
        elif value is GONE:
            del holder[int(last) if isinstance(holder, list) else last]
        else:
            holder[int(last) if isinstance(holder, list) else last] = copy.copy(value)
    return document


def child(changes=None, method="compacted"):
    lineage = {
        "/id": "urn:example:lamp-2",
        "/created_at": AFTER,
        "/parent": {"id": _FULL["id"]},
        "/derivation/method": method,
        "/derivation/inputs": [{"checkpoint": _FULL["id"]}],
    }
    return full(lineage | (changes or {}))


def found(findings):
    return [(finding.code, finding.path) for finding in findings]
