"""A call as the gate received it, and which operation it is."""

from __future__ import annotations

import copy
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from pursuant.base.actor import Actor, require_actor
from pursuant.base.data import canonical, check_name, describe, digest, plain
from pursuant.base.errors import InputError
from pursuant.gate.facts import explain
from pursuant.ledger.outcomes import storable
from pursuant.policy.action import Action, Execution, PassedAction

DEFAULT_CASE = "default"
_IMMUTABLE = frozenset({str, int, float, bool, type(None)})


@dataclass(frozen=True, slots=True)
class Call:
    action: str
    arguments: dict[str, Any]  # as plain data, for the policy and the ledger
    keywords: dict[str, Any]  # the same, in the caller's own types, for the tool
    actor: Actor
    case: str
    key: str | None
    scope: str | None
    mistake: str | None  # why the arguments cannot be decided on

    @property
    def names_case(self) -> bool:
        """Strangers who both name no case do not share one."""
        return self.case != DEFAULT_CASE

    @classmethod
    def of(
        cls,
        action: str,
        arguments: Mapping[str, Any] | None,
        actor: Actor,
        case: str | None,
        key: str | None,
        scope: str | None,
    ) -> Call:
        """The arguments are copied: what the tool gets is what was decided on."""
        require_actor(actor, "actor")
        names = {"case": case, "key": key, "scope": scope}
        for what, name in names.items():
            if name is not None:
                check_name(name, what)
        keywords, data, mistake = _copy({} if arguments is None else arguments)
        case = case or DEFAULT_CASE
        return cls(check_name(action, "action"), data, keywords, actor, case, key, scope, mistake)


def _copy(arguments: Any) -> tuple[dict[str, Any], dict[str, Any], str | None]:
    if not isinstance(arguments, Mapping):
        return {}, {}, f"the arguments are {describe(arguments)}, not a record"
    keywords = dict(arguments)
    try:
        if not _IMMUTABLE.issuperset(map(type, keywords.values())):
            plain(keywords, "arguments")  # its bounds come before the unbounded copy
            keywords = copy.deepcopy(keywords)
        return keywords, plain(keywords, "arguments"), None
    except InputError as error:
        mistake = error.problems[0].message
    except Exception as failure:  # the caller's own objects, which may fail in any way
        mistake = f"they cannot be copied ({explain(failure)})"
    return {}, {str(name): storable(value) for name, value in keywords.items()}, mistake


@dataclass(frozen=True, slots=True)
class Identity:
    """`subject` is the same for every call that means the same operation.

    It is also the operation's id, except that each run of a repeatable action has its own.
    `digest` is of the exact call: the same subject with another digest is a conflict.
    """

    subject: str
    operation: str
    digest: str


def as_id(value: Any) -> Any:
    """Facts take 123 and "123" for one record, so they must not be two operations or two totals."""
    return canonical(value) if type(value) in (int, float, Decimal) else value


def identify(call: Call, action: Action | None) -> Identity:
    """Stored ids and the keys that providers have seen rest on this, so it can never change."""
    execution = action.execution if action else Execution()
    scope = call.scope if action and action.scoped else None  # tenants may reuse ids
    meant = action.as_meant(call.arguments) if action else call.arguments
    basis: list[Any]
    if execution.once:
        basis = ["once", {name: as_id(meant.get(name)) for name in execution.once}]
    elif call.key is not None:
        basis = ["key", call.key]
    else:  # a rule cannot tell a null from an absent argument, so they are one operation
        basis = ["case", call.case, {k: v for k, v in meant.items() if v is not None}]
    subject = "op_" + digest([call.action, scope, *basis])[:32]
    each_run = execution.repeatable and (call.key is None or isinstance(action, PassedAction))
    operation = f"{subject}_{secrets.token_hex(6)}" if each_run else subject
    return Identity(subject, operation, digest([call.action, call.arguments]))
