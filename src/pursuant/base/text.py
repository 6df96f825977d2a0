"""Bytes to text, however the file was saved."""

from __future__ import annotations

import codecs
from dataclasses import dataclass
from pathlib import Path

from pursuant.base import limits
from pursuant.base.errors import Place, bad_input

_MARKS = (  # UTF-32 first: its little-endian mark begins with UTF-16's
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)

# An explicit table: NFKC leaves curly quotes alone, and turns 10² into 102.
_PLAIN = str.maketrans(
    {
        **dict.fromkeys("‘’‚‛′ʼ", "'"),
        **dict.fromkeys("“”„‟″«»", '"'),
        **dict.fromkeys("‐‑‒–—―−", "-"),
        **dict.fromkeys("\u00a0\u2002\u2003\u2007\u2008\u2009\u200a\u202f\u3000", " "),
        **dict.fromkeys("\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff", ""),
        "…": "...",
        "ﬀ": "ff",
        "ﬁ": "fi",
        "ﬂ": "fl",
        "ﬃ": "ffi",
        "ﬄ": "ffl",
    }
)


def plain_typography(text: str) -> str:
    """The text as it would be typed on a plain keyboard."""
    return text if text.isascii() else text.translate(_PLAIN)


@dataclass(frozen=True, slots=True)
class Encoding:
    """How a file was saved, so that it can be written back the same way."""

    name: str
    mark: bytes = b""


def encoding_of(data: bytes) -> Encoding:
    for mark, name in _MARKS:
        if data.startswith(mark):
            return Encoding(name, mark)
    head = data[:200]
    if head[1::2].count(0) > len(head) / 4:
        return Encoding("utf-16-le")
    if head[0::2].count(0) > len(head) / 4:
        return Encoding("utf-16-be")
    # Windows-1252 text is almost never valid UTF-8 in part. A file that is, is damaged UTF-8.
    readable = data.decode("utf-8", "ignore")
    return Encoding("cp1252" if readable.isascii() and not data.isascii() else "utf-8")


def decode(data: bytes, file: str) -> str:
    """The text of a file, with every line ending as a newline."""
    encoding = encoding_of(data)
    body = data[len(encoding.mark) :]
    try:
        text = body.decode(encoding.name)
    except UnicodeDecodeError as error:
        line = body[: error.start].decode(encoding.name, "ignore").count("\n") + 1
        message = f"byte {body[error.start]:#04x} is not {encoding.name} text"
        raise bad_input("bad-encoding", message, Place(file, line), "save it as UTF-8") from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise bad_input("not-text", "this is not a text file: it has a NUL", Place(file, line))
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_bytes(path: Path, place: Place | None = None) -> bytes:
    """The content of a file. `place` is where another file names it.

    A person may name a pipe on the command line. A file may not: opening it could wait for ever.
    """
    named_by_file, place = place is not None, place or Place(str(path))
    try:
        if named_by_file and path.exists() and not (path.is_file() or path.is_dir()):
            raise ValueError("it is a pipe or a device, and not a file")
        with path.open("rb") as stream:
            data = stream.read(limits.FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise bad_input("unreadable-file", f"cannot read {path}: {cause}", place) from None
    if len(data) > limits.FILE_BYTES:
        raise bad_input("too-large", f"{path} is over {limits.FILE_BYTES >> 20} MiB", place)
    return data
