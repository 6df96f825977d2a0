import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.limits.hostile import CASES


def test_input_past_a_limit_is_refused_within_a_cap_on_memory_and_time():
    """One test, so that the cases run once however the suite is spread over processes."""
    command, root = [sys.executable, "-m", "tests.limits.hostile"], Path(__file__).parents[2]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True, timeout=400)
    said = dict(map(json.loads, done.stdout.splitlines()))
    wrong = [
        f"{name}: {said.get(name, 'crashed, or passed the cap')}"
        for name, (_, expected) in CASES.items()
        if expected not in said.get(name, "")
    ]
    if wrong or done.stderr:
        pytest.fail("\n".join([*wrong, done.stderr]))
