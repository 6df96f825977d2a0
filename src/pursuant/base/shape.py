"""Reading one mapping of a hand-written file, with an error at the place of each mistake."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import Any

from pursuant.base.data import describe
from pursuant.base.errors import InputError, Place, bad_input, suggest
from pursuant.base.yamlfile import Map, Seq


class Entry:
    """A mapping from `load_yaml`. `what` names it in errors; `keys`, if given, closes it."""

    def __init__(
        self, value: Any, what: str, place: Place, keys: Collection[str] | None = None
    ) -> None:
        if not isinstance(value, Map):
            message = f"{what} must be a mapping of names to values, not {describe(value)}"
            raise bad_input("wrong-type", message, place)
        self.map, self.what, self.start = value, what, place
        for key in value:
            if keys is not None and key not in keys:
                message = f'{what} has an unknown key "{key}"'
                raise bad_input("unknown-key", message, value.key_place(key), suggest(key, keys))

    def __contains__(self, key: str) -> bool:
        return key in self.map

    def __iter__(self) -> Iterator[str]:
        return iter(self.map)

    def place(self, key: str) -> Place:
        return self.map.place(key) if key in self.map else self.start

    def wrong(self, key: str, expected: str, help: str = "") -> InputError:
        message = f"{key} in {self.what} must be {expected}, not {describe(self.map[key])}"
        return bad_input("wrong-type", message, self.place(key), help)

    def value(self, key: str) -> Any:
        if key not in self.map:
            raise bad_input("missing-key", f'{self.what} needs "{key}"', self.start)
        return self.map[key]

    def text(self, key: str, default: str | None = None) -> str:
        if default is not None and key not in self.map:
            return default
        value = self.value(key)
        if not isinstance(value, str) or not value.strip():
            raise self.wrong(key, "text")
        return value

    def choice(self, key: str, options: Collection[str], default: str | None = None) -> str:
        value = self.text(key, default)
        if value not in options:
            raise self.wrong(key, " or ".join(options), suggest(value, options))
        return value

    def flag(self, key: str) -> bool:
        value = self.map.get(key, False)
        if not isinstance(value, bool):
            raise self.wrong(key, "true or false")
        return value

    def items(self, key: str) -> list[tuple[Any, Place]]:
        """A list with the place of each item. One item may be written without the brackets."""
        value = self.map.get(key)
        if isinstance(value, Seq):
            return [(item, value.place(index)) for index, item in enumerate(value)]
        return [] if value is None else [(value, self.place(key))]

    def texts(self, key: str) -> dict[str, Place]:
        items = self.items(key)
        for item, place in items:
            if not isinstance(item, str) or not item.strip():
                message = f"{key} in {self.what} lists names, and this is {describe(item)}"
                raise bad_input("wrong-type", message, place)
        return dict(items)

    def entry(self, key: str, what: str, keys: Collection[str] | None = None) -> Entry:
        return Entry(self.value(key), what, self.map.key_place(key), keys)

    def section(self, key: str) -> Entry:
        """A mapping of names that the author chooses. It may be absent or empty."""
        if self.map.get(key) is None or self.map[key] == []:
            return Entry(Map(), key, self.start)
        return self.entry(key, f"{key} in {self.what}")
