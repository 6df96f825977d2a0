"""Epoch seconds must not be read as a day in 1970, when every window is still open."""

import json
import time
from decimal import Decimal

import pytest

from pursuant import Gate, InputError, Policy
from tests.projects import AGENT, project
from tests.support import pursuant

SECONDS = 1793448000
SAID = "looks like epoch seconds"


@pytest.fixture
def folder(tmp_path):
    rules = {"late": {"refuse": 'now > time("2020-01-01T00:00:00Z")'}}
    return project(tmp_path / "p", {"act": {"rules": rules}})


@pytest.mark.parametrize("now", [SECONDS, SECONDS + 0.5, Decimal(SECONDS), 10**9, 10**11 - 1])
def test_seconds_are_an_error(folder, now):
    with pytest.raises(InputError, match=SAID):
        Policy.load(folder).decide("act", actor=AGENT, now=now)


@pytest.mark.parametrize(
    ("now", "verdict"),
    [(SECONDS * 1000, "refuse"), (0, "allow"), ("1970-02-01T00:00:00Z", "allow")],
)
def test_other_times_are_read(folder, now, verdict):
    assert Policy.load(folder).decide("act", actor=AGENT, now=now).verdict == verdict


def test_a_clock_in_seconds_runs_nothing(folder, sqlite_url):
    tools = {"act": lambda: pytest.fail("it ran")}
    with (
        pytest.raises(InputError, match=f"clock: .* {SAID}"),
        Gate.open(folder, sqlite_url, tools=tools, clock=time.time) as gate,
    ):
        gate.call("act", {}, actor=AGENT)
    with Gate.open(folder, sqlite_url, tools=tools, clock=lambda: time.time() * 1000) as gate:
        assert gate.call("act", {}, actor=AGENT).status == "refused"


@pytest.mark.parametrize("command", ["decide", "test", "backtest", "shadow"])
def test_every_command_says_so(folder, command):
    line = json.dumps({"action": "act", "actor": {"id": "a"}, "now": SECONDS, "expect": "allow"})
    (file := folder / "calls.jsonl").write_text(line)
    done = pursuant(command, "-p", folder, *[file] * (command != "decide"), stdin=line)
    assert (done.returncode, SAID in done.stdout + done.stderr) == (2, True)
