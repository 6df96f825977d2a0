"""`pursuant check`"""

from __future__ import annotations

from typing import Annotated

import typer

from pursuant.cli.options import HERE, AsJson, Project
from pursuant.cli.output import counted, say, say_json
from pursuant.connectors.declared import read_declared
from pursuant.policy import checking
from pursuant.policy.coverage import Coverage, coverage
from pursuant.policy.loader import locate, read_project


def check(
    project: Project = HERE,
    as_json: AsJson = False,
    with_coverage: Annotated[
        bool,
        typer.Option("--coverage", help="List sentences that read like rules and are not cited."),
    ] = False,
) -> None:
    """Check that the documents still say what the policy quotes."""
    loaded = read_project(*locate(project))
    read_declared(loaded)
    if loaded.entry and "handoff" in loaded.entry:
        from pursuant.checkpoint.settings import read_settings

        read_settings(loaded.entry, loaded.actions)
    report = checking.check(loaded)
    covered = coverage(loaded) if with_coverage else None
    if as_json:
        say_json(report.to_dict() | ({"coverage": covered.to_dict()} if covered else {}))
    else:
        for problem in (*report.violations, *report.warnings):
            say(f"{problem}\n")
        _say_remainder(report)
        if covered:
            _say_coverage(covered)
        open_ones = [id for id in loaded.questions if id not in loaded.answers]
        found = counted(len(report.violations), "violation") if report.violations else "ok"
        actions = counted(len(loaded.actions), "action")
        counts = [actions, counted(len(open_ones), "open question")]
        counts += [f"{len(report.waived)} waived"] if report.waived else []
        counts += [f"{len(report.not_checked)} not checked"] if report.not_checked else []
        say(f"{found}: {', '.join(counts)}")
    if report.violations:
        raise typer.Exit(1)


def _say_remainder(report: checking.Report) -> None:
    """What is neither a pass nor a failure."""
    waived = [f"{each.rule} {each.kind} {each.key} ({each.place})" for each in report.waived]
    groups = {"waived": waived, "not checked": map(str, report.not_checked), "info": report.info}
    for title, lines in groups.items():
        if body := "".join(f"  {line}\n" for line in lines):
            say(f"{title}:\n{body}")


def _say_coverage(covered: Coverage) -> None:
    total = counted(covered.cited + len(covered.uncited), "rule-like sentence")
    say(f"coverage: {covered.cited:,} of {total} cited" + ("; not cited:" * bool(covered.uncited)))
    for sentence in covered.uncited:
        say(f'  {sentence.place} ({sentence.doc}) "{sentence.text}"')
    say()
