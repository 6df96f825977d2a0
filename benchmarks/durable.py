"""One durable call on SQLite, in WAL mode with synchronous=FULL for every contender."""

import random
import sqlite3
from pathlib import Path
from typing import TypedDict

from benchmarks import measure, work
from pursuant import Gate

BATCH = 100


def connect(path):
    db = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
    db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
    return db


def check_durability(name, db):
    """`db` is one of the contender's own connections."""
    settings = [db.exec_driver_sql(f"PRAGMA {n}").scalar() for n in ("journal_mode", "synchronous")]
    measure.agree(f"the durability of {name}", settings, ["wal", 2])


def open_gate(project, ledger, pay):
    facts, tools = {"charges": lambda id, charge=work.charge(): charge}, {"refund": pay}  # noqa: B008
    return Gate.open(project, ledger, facts=facts, tools=tools, clock=lambda: work.NOW)


def pursuant(folder, pay):
    gate = open_gate(work.write_project(folder), f"sqlite:///{folder / 'ledger.db'}", pay)
    with gate.transaction(lock=None) as db:
        check_durability("pursuant", db)
    return lambda id: gate.call("refund", {"charge_id": id}, actor=work.AGENT, case=id).value


def raw(folder, pay):
    db = connect(folder / "raw.db")
    db.execute("CREATE TABLE operations (id TEXT PRIMARY KEY, state TEXT, value TEXT)")

    def call(id):
        db.execute("INSERT INTO operations VALUES (?, 'running', NULL)", (id,))
        value = pay(id)
        db.execute("UPDATE operations SET state = 'done', value = ? WHERE id = ?", (value, id))
        return value

    return call


def dbos(folder, pay):
    from dbos import DBOS, SetWorkflowID

    connect(folder / "dbos.db").close()  # the mode stays with the file; FULL is SQLite's default
    url = f"sqlite:///{folder / 'dbos.db'}"
    instance = DBOS(config={"name": "bench", "system_database_url": url, "log_level": "ERROR"})
    step = DBOS.step(name="pay")(pay)

    @DBOS.workflow()
    def refund(id):
        return step(id)

    DBOS.launch()
    with instance._sys_db.engine.connect() as db:
        check_durability("DBOS", db)

    def call(id):
        with SetWorkflowID(id):
            return refund(id)

    return call


def langgraph(folder, pay):
    from langgraph.checkpoint.sqlite import SqliteSaver
    from langgraph.graph import START, StateGraph

    class State(TypedDict):
        id: str
        value: str

    graph = StateGraph(State).add_node("pay", lambda state: {"value": pay(state["id"])})
    saver = SqliteSaver(connect(folder / "langgraph.db"))
    invoke = graph.add_edge(START, "pay").compile(checkpointer=saver).invoke
    return lambda id: invoke({"id": id}, {"configurable": {"thread_id": id}}, durability="sync")[
        "value"
    ]


def batches(name, build, folder):
    """Each call is for a new charge, and must pay it exactly once."""
    paid, pick = [], random.Random(1)

    def pay(charge_id):
        paid.append(charge_id)
        return f"re_{charge_id}"

    call = build(folder, pay)

    def batch():
        paid.clear()
        ids = [f"ch_{pick.randbytes(6).hex()}" for _ in range(BATCH)]
        measure.agree(name, ([call(id) for id in ids], paid), ([f"re_{id}" for id in ids], ids))
        return BATCH

    return batch


def run(scratch: Path) -> None:
    from dbos import DBOS

    builders = {"pursuant": pursuant, "two raw commits": raw, "DBOS": dbos, "LangGraph": langgraph}
    timings = measure.interleave({n: batches(n, b, scratch) for n, b in builders.items()}, 21)
    DBOS.destroy()
    measure.show(timings, "pursuant")
    measure.target(
        "pursuant / raw", measure.ratio(timings, "pursuant", "two raw commits"), most=2.5
    )
    for peer in ("DBOS", "LangGraph"):
        measure.target(f"{peer} / pursuant", measure.ratio(timings, peer, "pursuant"), least=2)
