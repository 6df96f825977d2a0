"""What pursuant.yaml declares beside its policy: fact sources and webhooks."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Mapping
from typing import Any

from pursuant.connectors.declared import read_declared
from pursuant.connectors.facts import open_source
from pursuant.ledger import outbox
from pursuant.ledger.database import Ledger
from pursuant.policy.action import PassedAction
from pursuant.policy.policy import Policy


class Wiring:
    def __init__(self, policy: Policy) -> None:
        project = policy._project
        self.declared = read_declared(project)
        self.reading = {n for n, each in project.actions.items() if isinstance(each, PassedAction)}
        self._sources = {
            name: open_source(each, project.folder.root)
            for name, each in self.declared.facts.items()
        }

    def sources(self, given: Mapping[str, Any] | None) -> Mapping[str, Any]:
        """What the program gives wins. Its mapping is not copied: it may change later."""
        own: Any = {} if given is None else given
        return ChainMap[str, Any](own, self._sources) if self._sources else own

    def subscribe(self, ledger: Ledger) -> None:
        wanted = {name: each.events for name, each in self.declared.webhooks.items()}
        outbox.subscribe(ledger, wanted, self.reading)

    def close(self) -> None:
        for source in self._sources.values():
            source.close()
