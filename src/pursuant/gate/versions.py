"""The version of the policy that the next decision is made by."""

from __future__ import annotations

from pursuant.ledger import versions
from pursuant.ledger.database import Ledger
from pursuant.policy.policy import Policy


class Versions:
    def __init__(self, ledger: Ledger, policy: Policy) -> None:
        versions.store(ledger, policy)
        self.opened = policy  # its actions are those of every later version; its answers are not

    def current(self) -> Policy:
        return self.opened
