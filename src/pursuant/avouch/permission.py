"""Who may call an action."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pursuant.avouch.declarations import mapping
from pursuant.avouch.lowering import Compiled, Run
from pursuant.avouch.results import CannotDecide
from pursuant.avouch.types import texts


@dataclass(frozen=True, slots=True)
class Alternative:
    """One way to be permitted. The `{none}` form is one with no keys."""

    keys: frozenset[str]
    kinds: frozenset[str] | None
    conditional_keys: frozenset[str]
    needed_when: Compiled | None

    def admits(self, run: Run) -> bool | None:
        """None if it is undecided."""
        held = run.actor["keys"]
        if self.kinds is not None and run.actor["kind"] not in self.kinds:
            return False
        if not self.keys.issubset(held):
            return False
        if self.conditional_keys.issubset(held):
            return True
        needed = self.needed_when(run) if self.needed_when else None
        return not needed if isinstance(needed, bool) else None


def forms_of(permission: Any) -> list[Any]:
    alternatives = mapping(permission).get("any_of")
    return alternatives if isinstance(alternatives, list) and alternatives else [permission]


def read_permission(raw: Any, compile: Callable[[Any], Compiled]) -> list[Alternative] | None:
    """None for `unknown`. Anything malformed raises: it must not read as "no keys needed"."""
    if raw == "unknown":
        return None
    return [_alternative(mapping(form), compile) for form in forms_of(raw)]


def _alternative(form: dict[str, Any], compile: Callable[[Any], Compiled]) -> Alternative:
    if ("none" in form) == ("keys" in form):
        raise CannotDecide("a permission is unknown, or has one of none, keys and any_of")
    for key in ("conditional_when", "conditional_cite"):
        if key in form and "conditional_keys" not in form:
            raise CannotDecide(f"{key} needs conditional_keys")
    return Alternative(
        _names(form, "keys") if "keys" in form else frozenset(),
        _names(mapping(form["principals"]), "kinds") if "principals" in form else None,
        _names(form, "conditional_keys") if "conditional_keys" in form else frozenset(),
        compile(form["conditional_when"]) if "conditional_when" in form else None,
    )


def _names(owner: dict[str, Any], key: str) -> frozenset[str]:
    if not (names := texts(owner.get(key))) or names != owner[key]:
        raise CannotDecide(f"{key} in a permission must be a list of names")
    return frozenset(names)


def permitted(alternatives: list[Alternative], run: Run) -> bool | None:
    answers = [each.admits(run) for each in alternatives]
    return True if True in answers else None if None in answers else False
