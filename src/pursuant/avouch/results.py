"""What `decide` gives, and what it raises for input that has no result."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from typing import Any

from pursuant.base.errors import InputError, Problem

ENVELOPE_RESULTS = ("REPLAYED", "IDEMPOTENCY_CONFLICT")
INVOCATION_RESULTS = ("INVALID_BINDING", "PERMISSION_DENIED", "SCOPE_DENIED", *ENVELOPE_RESULTS)
INDETERMINATE = "INDETERMINATE"


class CannotDecide(InputError):
    """Where the specification throws: a malformed action or call, or a bad snapshot."""

    def __init__(self, message: str, missing: str = "") -> None:
        """`missing` names the part that an incomplete snapshot lacks."""
        super().__init__(Problem("cannot-decide", message))
        self.message, self.missing = message, missing
        self.args = (message, missing)

    def __str__(self) -> str:
        return self.message


@dataclass(frozen=True, slots=True)
class Outcome:
    """An invocation result, a domain result (which has a `row`), or INDETERMINATE."""

    result: str
    reason: str | None = None
    param: str | None = None
    path: str | None = None  # of the failing value inside a record parameter
    row: int | str | None = None  # an index, or "otherwise"
    result_class: str | None = None
    next: Any = None
    condition: str | None = None  # the one that is unspecified
    derived: str | None = None  # the property without an expr that it reached

    def external(self) -> Outcome:
        """As a caller may see it: another tenant's id is just an id that was not found."""
        if self.result == "SCOPE_DENIED" and self.row is None:
            return replace(self, result="INVALID_BINDING", reason="not_found")
        return self

    def to_dict(self) -> dict[str, Any]:
        fields = {k.removeprefix("result_"): v for k, v in asdict(self).items() if v is not None}
        if self.row is not None:
            return {"layer": "domain", **fields}
        return fields if self.result == INDETERMINATE else {"layer": "invocation", **fields}
