"""Opening a project with its own tools and facts, for the commands that run calls."""

from __future__ import annotations

import importlib
import sys
from dataclasses import dataclass
from pathlib import Path

from pursuant.base.errors import PursuantError, bad_input
from pursuant.base.shape import Entry
from pursuant.gate.facts import explain
from pursuant.gate.gate import Gate
from pursuant.policy.loader import locate
from pursuant.policy.policy import Policy

LEDGER_FILE = "ledger.db"


@dataclass(frozen=True)
class Hosted:
    gate: Gate


def ledger_url(project: Path, given: str | None) -> str:
    return given or f"sqlite:///{(project.parent if project.is_file() else project) / LEDGER_FILE}"


def open_project(project: Path, ledger: str | None = None) -> Hosted:
    """This runs the project's `app`, which loading or checking a policy never does."""
    policy, url = Policy.load(project), ledger_url(project, ledger)
    entry = policy._project.entry
    if entry and "app" in entry:
        return Hosted(_open_app(entry, locate(project)[0].root or project, url))
    return Hosted(Gate.open(policy, url))


def _open_app(entry: Entry, folder: Path, ledger: str) -> Gate:
    """`app: module:function` names a function of the folder and the ledger that opens the gate."""
    name = entry.text("app")
    module, _, function = name.partition(":")
    if not function:
        raise entry.wrong("app", "module:function")
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    try:
        gate = getattr(importlib.import_module(module), function)(folder, ledger)
    except PursuantError:
        raise
    except Exception as failure:
        raise bad_input(
            "bad-app", f"{name} raised {explain(failure)}", entry.place("app")
        ) from None
    if not isinstance(gate, Gate):
        raise bad_input("bad-app", f"{name} must return a Gate", entry.place("app"))
    return gate
