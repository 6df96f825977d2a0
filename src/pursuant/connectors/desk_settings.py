"""`desk` in pursuant.yaml. Reading it opens no database, and needs no secret."""

from __future__ import annotations

from dataclasses import dataclass

from pursuant.base.errors import Place, bad_input
from pursuant.base.shape import Entry


@dataclass(frozen=True, slots=True)
class DeskSettings:
    provider: str
    provider_place: Place
    exports: dict[str, int] | None  # by plan; None for a shop


def read_desk(project: Entry) -> DeskSettings:
    if "app" in project:
        message = "a desk opens its own gate, so the project cannot also have an app"
        raise bad_input("conflicting-keys", message, project.place("app"))
    entry, exports = project.entry("desk", "desk", ("kind", "provider", "exports")), None
    if entry.choice("kind", ("shop", "subscriptions")) == "shop":
        entry = project.entry("desk", "a shop's desk", ("kind", "provider"))
    else:
        exports = _exports(entry.entry("exports", "exports", ("free", "team")))
    provider = entry.choice("provider", ("sandbox", "stripe"), "sandbox")
    return DeskSettings(provider, entry.place("provider"), exports)


def _exports(exports: Entry) -> dict[str, int]:
    for plan in ("free", "team"):
        if type(exports.value(plan)) is not int or not 0 <= exports.value(plan) <= 10**9:
            raise exports.wrong(plan, "a whole number, from 0 to a billion")
    return dict(exports.map)
