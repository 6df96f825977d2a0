"""The files of one project, read once, so that the state that was loaded can be stored."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from pathlib import Path

from pursuant.base.errors import Place, bad_input
from pursuant.base.text import decode, read_bytes


class Folder:
    """Reads files by relative name and keeps them. With no `root`, `files` is all there is."""

    def __init__(self, root: Path | None, files: Mapping[str, bytes] | None = None) -> None:
        self.root = root
        self.files = dict(files or {})

    def has(self, name: str) -> bool:
        return name in self.files or (self.root is not None and (self.root / name).exists())

    def read(self, name: str, place: Place | None = None) -> bytes:
        if name not in self.files:
            if self.root is None:
                raise bad_input("unreadable-file", f"{name} is not in this version", place)
            self.files[name] = read_bytes(self.root / name, place)
        return self.files[name]

    def text(self, name: str, place: Place | None = None) -> str:
        return decode(self.read(name, place), name)

    def digest(self) -> str:
        """Of the names and contents of the files read so far."""
        total = hashlib.sha256()
        for name, data in sorted(self.files.items()):
            total.update(hashlib.sha256(name.encode()).digest() + hashlib.sha256(data).digest())
        return total.hexdigest()
