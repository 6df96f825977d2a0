"""Whole commands, each in a new process."""

import json
import statistics
import subprocess
import sys
from pathlib import Path

from benchmarks import growth, measure

COMMAND = Path(sys.executable).with_name("pursuant")


def command(*arguments):
    return lambda: subprocess.run(arguments, check=True, capture_output=True) and 1


def run(scratch: Path) -> None:
    command(COMMAND, "init", scratch)()
    (checkpoint := scratch / "case.json").write_text(json.dumps(growth.checkpoint(10)))
    timed = {
        "check": command(COMMAND, "check", "-p", scratch),
        "checkpoint validate": command(COMMAND, "checkpoint", "validate", checkpoint),
    }
    timings = measure.interleave({"python": command(sys.executable, "-c", ""), **timed}, 15)
    measure.show(timings, "python")
    for name in timed:
        measure.target(f"{name}, in seconds,", statistics.median(timings[name]), most=0.4)
