"""What validation finds, and where."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any, Literal

from pursuant.base.errors import InputError, Place, Problem


@dataclass(frozen=True, slots=True)
class Finding:
    """One broken rule. `path` is a JSON Pointer; the empty one is the whole document."""

    code: str
    path: str
    message: str

    def __str__(self) -> str:
        return f"{self.code} at {self.path or 'the top level'}: {self.message}"


@dataclass(frozen=True, slots=True)
class Report:
    """`valid` means well-formed and consistent with itself. It says nothing of truth or safety."""

    result: Literal["valid", "schema", "semantic"]
    errors: tuple[Finding, ...] = ()
    warnings: tuple[Finding, ...] = ()

    @property
    def valid(self) -> bool:
        return self.result == "valid"

    def __bool__(self) -> bool:
        return self.valid  # so that `if validate(text):` cannot pass an invalid document

    def to_dict(self) -> dict[str, Any]:
        return {
            "result": self.result,
            "errors": [asdict(finding) for finding in self.errors],
            "warnings": [asdict(finding) for finding in self.warnings],
        }


class InvalidCheckpoint(InputError):
    """The document cannot be used. `report` has every finding."""

    def __init__(self, report: Report, file: str = "checkpoint") -> None:
        self.report, self.file = report, file
        super().__init__(
            *(
                Problem(error.code, error.message, Place(f"{file}#{error.path}".rstrip("#")))
                for error in report.errors[:20]
            )
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.report, self.file)


def pointer(*steps: str | int) -> str:
    return "".join(f"/{str(step).replace('~', '~0').replace('/', '~1')}" for step in steps)
