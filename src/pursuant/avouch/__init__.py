"""Avouch v1: an ontology whose every claim cites its source. It is usable on its own."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pursuant.avouch.coverage import verify_coverage
    from pursuant.avouch.deciding import Ontology
    from pursuant.avouch.projection import project_snapshot
    from pursuant.avouch.reconciling import reconcile
    from pursuant.avouch.results import CannotDecide, Outcome
    from pursuant.avouch.snapshot import Store

__all__ = [
    "CannotDecide",
    "Ontology",
    "Outcome",
    "Store",
    "project_snapshot",
    "reconcile",
    "verify_coverage",
]

# Imported on first use, so that the checker and the evaluator do not wait for each other.
_LATE = {
    "CannotDecide": "results",
    "Ontology": "deciding",
    "Outcome": "results",
    "Store": "snapshot",
    "project_snapshot": "projection",
    "reconcile": "reconciling",
    "verify_coverage": "coverage",
}


def __getattr__(name: str) -> Any:
    if name not in _LATE:
        raise AttributeError(f"module 'pursuant.avouch' has no attribute {name!r}")
    return getattr(importlib.import_module(f"pursuant.avouch.{_LATE[name]}"), name)
