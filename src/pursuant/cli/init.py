"""`pursuant init`"""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import Annotated

import typer

from pursuant import templates
from pursuant.cli.options import HERE
from pursuant.cli.output import say

_NEXT = {
    "starter": ("pursuant decide < calls.jsonl", "python refund.py", "pursuant inbox"),
}


def init(
    folder: Annotated[Path, typer.Argument(help="Where to write it.")] = HERE,
    template: Annotated[str, typer.Option(help="starter, shop or subscriptions.")] = "starter",
    project: Annotated[Path | None, typer.Option("--project", "-p", help="The same.")] = None,
) -> None:
    """Write a working project to start from."""
    folder = project or folder
    files = templates.files_of(template)
    templates.write_project(folder, files)
    say(f"Wrote {', '.join(files)} in {folder}. Next:\n")
    enter = [] if folder == HERE else [f"cd {shlex.quote(str(folder))}"]
    for command in (*enter, "pursuant check", *_NEXT.get(template, ())):
        say(f"  {command}")
