"""`ast.parse`, for a program with threads."""

from __future__ import annotations

import ast
from contextlib import suppress
from typing import Any, Literal

_RETRIES = 5


def parse_python(source: str, mode: Literal["exec", "eval"] = "exec") -> Any:
    # Python 3.11.7, for one, keeps a single depth counter for all threads, and raises SystemError
    # if another parse runs during a garbage collection in this one (CPython's issue 106905).
    for _ in range(_RETRIES):
        with suppress(SystemError):
            return ast.parse(source, mode=mode)
    return ast.parse(source, mode=mode)
