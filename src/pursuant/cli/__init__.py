"""The `pursuant` command. A command's module is imported only when that command runs."""

from __future__ import annotations

import importlib
import os
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from pursuant.base.errors import InputError, PursuantError
from pursuant.cli.output import warn

# In the order of --help: the name, and the module and function (or Typer app) behind it.
COMMANDS = {
    "demo": "demo:demo",
    "init": "init:init",
    "check": "check:check",
    "sources": "sources:sources",
    "decide": "decide:decide",
    "test": "test:test",
    "backtest": "backtest:backtest",
    "shadow": "shadow:shadow",
    "replay": "replay:replay",
    "mcp": "mcp:mcp",
    "serve": "serve:serve",
    "tokens": "tokens:app",
    "query": "query:query",
    "diagram": "diagram:diagram",
    "reconcile": "reconcile:reconcile",
    "gate": "reconcile:gate",
    "inbox": "receipts:inbox",
    "receipts": "receipts:receipts",
    "explain": "receipts:explain",
    "questions": "questions:questions",
    "answer": "questions:answer",
    "approve": "approvals:approve",
    "reject": "approvals:reject",
    "revoke": "approvals:revoke",
    "settle": "approvals:settle",
    "audit": "audit:app",
    "desk": "desk:app",
    "worker": "worker:worker",
    "soak": "soak:soak",
    "checkpoint": "checkpoint:app",
}


class _LazyCommands(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in COMMANDS:
            return None
        module, _, attribute = COMMANDS[cmd_name].partition(":")
        target = getattr(importlib.import_module(f"pursuant.cli.{module}"), attribute)
        holder = typer.Typer(add_completion=False)
        if isinstance(target, typer.Typer):
            holder.add_typer(target, name=cmd_name, no_args_is_help=True)
        else:
            holder.command(cmd_name)(target)
        return typer.main.get_group(holder).commands[cmd_name]


app = typer.Typer(
    cls=_LazyCommands, add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"pursuant {version('pursuant')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """The gate between AI agents and the tools that move money.

    Exit status: 0 for success, 1 for findings, 2 for unusable input.
    """


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors="backslashreplace")
    try:
        app(prog_name="pursuant")
    except PursuantError as error:
        warn(str(error) if isinstance(error, InputError) else f"error: {error}")
        sys.exit(2)
    except BrokenPipeError:  # `pursuant ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
