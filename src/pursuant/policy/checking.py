"""Everything that `pursuant check` looks for, and the part of it that stops a policy running."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from pursuant.base.errors import Problem
from pursuant.policy.project import Project
from pursuant.policy.support import check_support


@dataclass
class Report:
    violations: list[Problem] = field(default_factory=list)
    waived: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)

    def add(self, problems: Iterable[Problem]) -> None:
        for problem in problems:
            (self.violations if problem.severity == "error" else self.warnings).append(problem)

    def to_dict(self) -> dict[str, Any]:
        return {
            "violations": [problem.to_dict() for problem in self.violations],
            "waived": [problem.to_dict() for problem in self.waived],
            "warnings": [problem.to_dict() for problem in self.warnings],
        }


def obstacles(project: Project) -> list[Problem]:
    """The violations with which a policy must not run."""
    problems = [problem for problem in check_support(project) if problem.severity == "error"]
    if project.ontology is not None:
        from pursuant.policy.modelled_support import check_supplied, ontology_obstacles

        problems += [*ontology_obstacles(project), *check_supplied(project)]
    return problems


def check(project: Project) -> Report:
    report = Report()
    report.add(check_support(project))
    if project.ontology is not None:
        from pursuant.policy.modelled_support import check_supplied

        report.add(check_supplied(project))
    return report
