"""docs/desk.md as a new user would follow it, and the mistakes that they would make."""

import json
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from typer.testing import CliRunner

from pursuant import InputError, NotFound
from pursuant.cli import app
from tests.desk.support import edit, project
from tests.support import pursuant

PAGE = (Path(__file__).parents[2] / "docs/desk.md").read_text()


def run(*arguments):
    """In this process, as the page has some forty commands."""
    return CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)


def test_the_page_works_as_written(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for line in "".join(re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)).splitlines():
        program, *arguments = shlex.split(line, comments=True)
        if program == "cd":
            os.chdir(*arguments)
        elif program != "pursuant":
            subprocess.run(line, shell=True, check=True)
        else:
            result, stops = run(*arguments), re.search(r"# (held|refused)", line)
            assert result.exit_code == bool(stops), f"{line}\n{result.output}"
            assert result.output.startswith(stops[1] if stops else "")

    shown = json.loads(run("desk", "show", "request-2", "--json").output)
    assert shown["refund"]["amount"] == {"amount": 708, "currency": "USD"}
    assert (shown["team"]["plan"], shown["team"]["renews"]) == ("free", False)
    period = ("team-9", "ch_9", "49.00", "USD", "--starts", "2026-03-01", "--ends", "2126-04-01")
    assert "plan: team" in run("desk", "period", *period).output

    os.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], {})
    assert capsys.readouterr().out == "done: ISSUE_REFUND ran.\n"
    proof = ("order-9", "warehouse_receipt", "--by", "warehouse", "--key", "returns:record")
    assert run("desk", "return", *proof, "-p", "shop").exit_code == 0
    listed = json.loads(run("desk", "requests", "--json", "-p", "shop").output)
    assert [each["status"] for each in listed] == ["PAID", "DENIED", "PAID", "PAID"]


def test_a_bad_file_is_exit_2_with_its_row(folder):
    (folder / "bad.csv").write_text("id;customer;date;price\no;c;03/04/2026;9,50 €\n")
    result = pursuant("desk", "import", "bad.csv", cwd=folder)
    assert (result.returncode, result.stdout) == (2, "")
    assert "bad.csv:2" in result.stderr and "--dates" in result.stderr


def test_a_command_for_another_desk(folder, tmp_path):
    with pytest.raises(InputError, match="for a subscriptions desk, not a shop"):
        run("desk", "finance", "-p", folder)
    with pytest.raises(NotFound, match='no request "request-9"'):
        run("desk", "show", "request-9", "-p", folder)
    with pytest.raises(InputError, match="no desk"):
        run("desk", "requests", "-p", project(tmp_path / "starter", "starter"))


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ("kind: subscriptions", "kind: subscription", 'did you mean "subscriptions"'),
        ("provider: sandbox", "provider: stripe", "STRIPE_API_KEY is not set"),
        ("free: 3", "free: many", "a whole number"),
        ("version: 1", "version: 1\napp: mine:open", "cannot also have an app"),
    ],
)
def test_a_mistake_in_the_desk_key_has_its_place(tmp_path, monkeypatch, old, new, says):
    monkeypatch.delenv("STRIPE_API_KEY", raising=False)
    edit(project(tmp_path, "subscriptions") / "pursuant.yaml", old, new)
    with pytest.raises(InputError, match=r"pursuant\.yaml:\d") as caught:
        run("desk", "requests", "-p", tmp_path)
    assert says in str(caught.value)
    if "STRIPE" in says:  # `check` needs no secret
        assert run("check", "-p", tmp_path).output == "ok: 2 actions, 7 open questions\n"
    else:
        with pytest.raises(InputError, match=says):
            run("check", "-p", tmp_path)
