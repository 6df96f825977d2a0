"""`pursuant backtest` of 100,000 and of 1,000,000 calls, each in its own process."""

import json
import os
import random
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

from benchmarks import measure, work


def write_calls(path, count):
    """Returns how many should get each verdict."""
    pick, verdicts = random.Random(1), Counter()
    call = {"action": "refund", "actor": work.AGENT.to_dict(), "now": work.NOW.isoformat()}
    with path.open("w") as file:
        for number in range(count):
            id, amount, age = f"ch_{number}", pick.randrange(1, 700), pick.randrange(40)
            verdicts["refuse" if age > 30 else "hold" if amount > 500 else "allow"] += 1
            facts = {"charges": {id: work.charge(amount, age)}}
            print(json.dumps({**call, "arguments": {"charge_id": id}, "facts": facts}), file=file)
    return verdicts


def backtest(project, count):
    """Seconds, and the peak of memory in MB."""
    calls = project / "calls.jsonl"
    expected = write_calls(calls, count)
    # A process inherits its parent's peak, so a small one stands between.
    command = [sys.executable, "-m", "pursuant", "backtest", calls, "-p", project, "--json"]
    started = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", PEAK, *command], capture_output=True, check=True)
    seconds = time.perf_counter() - started
    outcomes = json.loads(done.stdout)["outcomes"]
    measure.agree("the backtest", {name: outcomes[name]["calls"] for name in expected}, expected)
    return seconds, int(done.stderr) * (1 if os.uname().sysname == "Darwin" else 1024) / 1e6


PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)
"""


def run(scratch: Path) -> None:
    results = {n: backtest(work.write_project(scratch), n) for n in (100, 100_000, 1_000_000)}
    for count, (seconds, peak) in results.items():
        print(f"  {count:>9,} calls: {seconds:.1f} s, {peak:.0f} MB")
    (start, _), (small, _), (large, peak) = results.values()
    measure.target(
        "ten times the calls, less start-up,", (large - start) / (small - start), most=12
    )
    measure.target("the peak of memory, in MB,", peak, most=200)
