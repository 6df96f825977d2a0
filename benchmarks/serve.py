"""New refunds over HTTP on PostgreSQL, from 8 connections. Client and servers share the machine."""

import http.client
import json
import shutil
import socket
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from benchmarks import measure, work
from tests.postgres import Postgres

CONNECTIONS, CALLS = 8, 3000
APP = """
from pursuant import Gate

def open_gate(folder, ledger):
    return Gate.open(folder, ledger, tools={"refund": lambda charge_id, amount: f"re_{charge_id}"})
"""


@contextmanager
def server(pursuant, where, workers):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [*pursuant, "serve", *where, "--port", str(port), "--workers", str(workers)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        for _ in range(300):
            with socket.socket() as attempt:
                if attempt.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.1)
        yield port
    finally:
        process.terminate()
        process.wait()


def load(port, token, name, calls):
    """Each call's seconds."""
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}

    def client(number):
        connection, taken = http.client.HTTPConnection("127.0.0.1", port, timeout=60), []
        for id in (f"ch_{name}_{number}_{n}" for n in range(calls // CONNECTIONS)):
            call = {"action": "refund", "arguments": {"charge_id": id, "amount": 120}, "case": id}
            started = time.perf_counter()
            connection.request("POST", "/v1/calls", json.dumps(call).encode(), headers)
            receipt = json.load(connection.getresponse())
            taken.append(time.perf_counter() - started)
            measure.agree("the server", receipt.get("value", receipt), f"re_{id}")
        return taken

    with ThreadPoolExecutor(CONNECTIONS) as clients:
        return [seconds for each in clients.map(client, range(CONNECTIONS)) for seconds in each]


def run(scratch: Path) -> None:
    work.write_project(scratch, f"{work.ARGUMENTS_ONLY}app: billing:open_gate\n")
    (scratch / "billing.py").write_text(APP)
    postgres, pursuant = Postgres(fsync=True), [sys.executable, "-m", "pursuant"]
    try:
        for workers in (1, 2):
            where = ["-p", str(scratch), "--ledger", postgres.new_database()]
            create = [*pursuant, "tokens", "create", "agent-7", "--key", "refunds:pay", "--json"]
            token = json.loads(subprocess.check_output([*create, *where]))["secret"]
            with server(pursuant, where, workers) as port:
                load(port, token, "warm", 800)
                started = time.perf_counter()
                taken = load(port, token, "timed", CALLS)
                rate = len(taken) / (time.perf_counter() - started)
            p50, p99 = (measure.duration(statistics.quantiles(taken, n=100)[i]) for i in (49, 98))
            print(f"  --workers {workers}: {rate:.0f} calls a second, median {p50}, p99 {p99}")
    finally:
        postgres.stop()
        shutil.rmtree(postgres.folder)
