"""The gate between AI agents and the tools that move money."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from pursuant.base.actor import Actor
from pursuant.base.errors import (
    InputError,
    LedgerError,
    NotFound,
    NothingHappened,
    NotPermitted,
    PolicyError,
    PursuantError,
)
from pursuant.base.money import Money

if TYPE_CHECKING:
    from pursuant.policy.policy import Policy
    from pursuant.policy.verdict import Verdict

__all__ = [
    "Actor",
    "InputError",
    "LedgerError",
    "Money",
    "NotFound",
    "NotPermitted",
    "NothingHappened",
    "Policy",
    "PolicyError",
    "PursuantError",
    "Verdict",
]

# Imported on first use: checking a policy or a checkpoint should not wait for SQLAlchemy.
_LATE = {
    "Policy": "policy.policy",
    "Verdict": "policy.verdict",
}


def __getattr__(name: str) -> Any:
    if name not in _LATE:
        raise AttributeError(f"module 'pursuant' has no attribute {name!r}")
    return getattr(importlib.import_module(f"pursuant.{_LATE[name]}"), name)
