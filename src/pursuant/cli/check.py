"""`pursuant check`"""

from __future__ import annotations

import typer

from pursuant.cli.options import HERE, AsJson, Project
from pursuant.cli.output import counted, say, say_json
from pursuant.policy import checking
from pursuant.policy.loader import locate, read_project


def check(project: Project = HERE, as_json: AsJson = False) -> None:
    """Check that the documents still say what the policy quotes."""
    loaded = read_project(*locate(project))
    report = checking.check(loaded)
    if as_json:
        say_json(report.to_dict())
    else:
        for problem in (*report.violations, *report.warnings):
            say(f"{problem}\n")
        open_ones = [id for id in loaded.questions if id not in loaded.answers]
        found = counted(len(report.violations), "violation") if report.violations else "ok"
        actions = counted(len(loaded.actions), "action")
        say(f"{found}: {actions}, {counted(len(open_ones), 'open question')}")
    if report.violations:
        raise typer.Exit(1)
