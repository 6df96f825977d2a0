"""`handoff:` in pursuant.yaml: how a project's names and records line up with a checkpoint's."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import get_args

from pursuant.base.errors import InputError, PolicyError, bad_input, suggest
from pursuant.base.shape import Entry
from pursuant.checkpoint.model import OperationStatus

_FIELDS = ("status", "expires_at", "revision", "scope")


@dataclass(frozen=True, slots=True)
class RecordType:
    """Where the records of one `system.type` are, and what their fields are called."""

    source: str
    fields: Mapping[str, str] = field(default_factory=dict)
    states: Mapping[str, str] = field(default_factory=dict)  # the system's word, and the format's


@dataclass(frozen=True, slots=True)
class Exported:
    """How one action's operations are written into a checkpoint."""

    sensitive: Collection[str] = ()
    record: str = ""  # the `system.type` that shows the outcome
    record_key: str = ""  # the argument that is its key; without one, the idempotency key


@dataclass(frozen=True, slots=True)
class Settings:
    lifted_by: tuple[str, ...] = ()
    provides: Collection[str] = ()
    tools: Mapping[str, str] = field(default_factory=dict)  # another system's name, and ours
    records: Mapping[str, RecordType] = field(default_factory=dict)
    actions: Mapping[str, Exported] = field(default_factory=dict)

    def action_for(self, tool: str) -> str:
        return self.tools.get(tool, tool)


def read_settings(project: Entry | None, actions: Collection[str]) -> Settings:
    """Raises `PolicyError`."""
    if project is None or "handoff" not in project:
        return Settings()
    try:
        keys = ("lifted_by", "provides", "tools", "records", "actions")
        entry = project.entry("handoff", "handoff", keys)
        tools, records, exported = map(entry.section, ("tools", "records", "actions"))
        named = [(tools.text(name), tools.place(name)) for name in tools]
        for name, place in named + [(name, exported.map.key_place(name)) for name in exported]:
            if name not in actions:
                message = f'handoff names "{name}", which is not an action'
                raise bad_input("unknown-name", message, place, suggest(name, actions))
        return Settings(
            tuple(entry.texts("lifted_by")),
            tuple(entry.texts("provides")),
            {name: tools.text(name) for name in tools},
            {name: _record_type(records, name) for name in records},
            {name: _exported(exported, name) for name in exported},
        )
    except InputError as error:
        raise PolicyError(*error.problems) from None


def _record_type(records: Entry, name: str) -> RecordType:
    entry = records.entry(name, f"the record type {name}", ("source", "states", *_FIELDS))
    states = {}
    if "states" in entry:
        listed = entry.entry("states", f"the states of {name}", get_args(OperationStatus))
        states = {word.casefold(): status for status in listed for word in listed.texts(status)}
    fields = {each: entry.text(each) for each in _FIELDS if each in entry}
    return RecordType(entry.text("source", name), fields, states)


def _exported(actions: Entry, name: str) -> Exported:
    entry = actions.entry(name, f"the handoff of {name}", ("sensitive", "record", "record_key"))
    record = entry.text("record") if "record_key" in entry else entry.text("record", "")
    return Exported(tuple(entry.texts("sensitive")), record, entry.text("record_key", ""))
