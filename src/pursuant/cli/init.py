"""`pursuant init`"""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import Annotated

import typer

from pursuant import templates
from pursuant.cli import mcp
from pursuant.cli.options import HERE
from pursuant.cli.output import say

_NEXT: dict[str, tuple[str, ...]] = {
    "starter": ("pursuant decide < calls.jsonl", "python refund.py", "pursuant inbox"),
    "shop": ("pursuant desk seed", "pursuant desk requests", "pursuant questions"),
    "subscriptions": ("pursuant desk seed", "pursuant questions"),
}


def init(
    folder: Annotated[Path, typer.Argument(help="Where to write it.")] = HERE,
    template: Annotated[str, typer.Option(help="starter, shop or subscriptions.")] = "starter",
    project: Annotated[Path | None, typer.Option("--project", "-p", help="The same.")] = None,
    server: Annotated[
        str | None,
        typer.Option(
            "--from-mcp",
            metavar="COMMAND|URL",
            help="Start from this MCP server's tools, and not from a template.",
        ),
    ] = None,
    headers: mcp.Headers = None,
) -> None:
    """Write a working project to start from."""
    folder = project or folder
    if server is None:
        files, then = templates.files_of(template), _NEXT.get(template, ())
    else:
        files, then = mcp.scaffold(server, headers, folder)
    files = templates.for_editors(files)
    templates.write_project(folder, files)
    say(f"Wrote {', '.join(files)} in {folder}. Next:\n")
    enter = [] if folder == HERE else [f"cd {shlex.quote(str(folder))}"]
    for command in (*enter, "pursuant check", *then):
        say(f"  {command}")
