"""`${NAME}` in pursuant.yaml: a secret from the environment, which no message may repeat."""

from __future__ import annotations

import os
import re

from pursuant.base.errors import PursuantError

VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")


class Unavailable(PursuantError):
    """A source or a webhook cannot be used now. The text is ours, so it holds no secret."""


def secret(name: str) -> str:
    if value := os.environ.get(name, "").strip():  # a file's last newline is not part of it
        return value
    raise Unavailable(f"the environment variable {name} is not set")


def expand(template: str) -> str:
    return VARIABLE.sub(lambda found: secret(found[1]), template)
