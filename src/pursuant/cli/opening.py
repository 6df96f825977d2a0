"""Opening the ledger alone: an operator can still work while the policy is broken."""

from __future__ import annotations

from pathlib import Path

from pursuant.base.errors import LedgerError
from pursuant.hosting import ledger_url
from pursuant.ledger.database import Ledger


def open_ledger(project: Path, given: str | None) -> Ledger:
    """A mistyped path is an error, and not a new ledger in which nothing is waiting."""
    url = ledger_url(project, given)
    file = url.removeprefix("sqlite:///").partition("?")[0]
    if url.startswith("sqlite:///") and not Path(file).exists():
        raise LedgerError(
            f"there is no ledger at {file}: name one with --ledger, or -p its project"
        )
    return Ledger(url)
