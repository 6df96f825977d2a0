"""The fact sources that a project declares. Nothing connects until a rule reads one."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from pursuant.connectors.declared import HttpFacts, SqlFacts
from pursuant.connectors.sql_facts import SqlSource

if TYPE_CHECKING:
    from pursuant.connectors.http_facts import HttpSource


def open_source(declared: SqlFacts | HttpFacts, folder: Path | None) -> SqlSource | HttpSource:
    if isinstance(declared, SqlFacts):
        return SqlSource(declared, (folder or Path()).absolute())
    from pursuant.connectors.http_facts import HttpSource

    return HttpSource(declared)
