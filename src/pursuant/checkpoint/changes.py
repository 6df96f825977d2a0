"""What differs between two checkpoints. Objects are paired by id, wherever they stand."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from pursuant.base.data import canonical
from pursuant.checkpoint.findings import pointer
from pursuant.checkpoint.ijson import Document
from pursuant.checkpoint.validation import load_redacted


@dataclass(frozen=True, slots=True)
class Change:
    """`path` is like a JSON Pointer, with ids for positions: /operations/op-refund/status."""

    kind: Literal["added", "removed", "changed", "reordered"]
    path: str
    before: Any = None
    after: Any = None

    def __str__(self) -> str:
        before, after = (json.dumps(v, ensure_ascii=False) for v in (self.before, self.after))
        if self.kind == "added":
            return f"+ {self.path}: {after}"
        if self.kind == "removed":
            return f"- {self.path}: {before}"
        return f"~ {self.path}: {before} -> {after}"


def diff(before: Document, after: Document) -> list[Change]:
    return list(_compare(load_redacted(before)[0], load_redacted(after)[0], ""))


def _compare(before: Any, after: Any, at: str) -> Iterator[Change]:
    if (old := _by_id(before)) is not None and (new := _by_id(after)) is not None:
        orders = [id for id in old if id in new], [id for id in new if id in old]
        if orders[0] != orders[1]:
            yield Change("reordered", at, *orders)
        before, after = old, new
    if not (isinstance(before, dict) and isinstance(after, dict)):
        if canonical(before) != canonical(after):
            yield Change("changed", at, before, after)
        return
    for name in before | after:
        path = at + pointer(name)
        if name in before and name in after:
            yield from _compare(before[name], after[name], path)
        elif _by_id(before.get(name) or after.get(name)):  # a whole list came or went
            yield from _compare(before.get(name, []), after.get(name, []), path)
        elif name in after:
            yield Change("added", path, after=after[name])
        else:
            yield Change("removed", path, before=before[name])


def _by_id(items: Any) -> dict[str, Any] | None:
    if not isinstance(items, list):
        return None
    named = {i["id"]: i for i in items if isinstance(i, dict) and isinstance(i.get("id"), str)}
    return named if len(named) == len(items) else None
