"""Choosing the reader for a document."""

from __future__ import annotations

from pathlib import PurePath

from pursuant.base.errors import Place, bad_input
from pursuant.base.text import decode
from pursuant.sources.document import Document
from pursuant.sources.markdown import read_markdown


def read_document(data: bytes, file: str) -> Document:
    """Raises `InputError` for a file that cannot be read as its author sees it."""
    suffix = PurePath(file).suffix.lower()
    if suffix in (".md", ".markdown"):
        return read_markdown(decode(data, file), file)
    message = f'cannot read a "{suffix}" document'
    raise bad_input("unknown-format", message, Place(file), "save it as Markdown")
