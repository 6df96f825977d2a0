"""One decision by a four-rule refund policy.

Every engine has its policy compiled beforehand, and is timed from input to verdict. The peers get
times as integers; Pursuant also checks the arguments, finds the charge and parses its time.
"""

import json
import random
from datetime import datetime
from pathlib import Path

import cedarpy
import regopy
import zen

from benchmarks import measure, work
from pursuant import Actor, Policy

WINDOW = 30 * 86_400
CEDAR = f"""
@id("otherwise") permit (principal, action, resource);
forbid (principal, action, resource) unless {{ context.keys.contains("refunds:pay") }};
forbid (principal, action, resource) when {{ context.refunded }};
forbid (principal, action, resource) when {{ context.now > context.created + {WINDOW} }};
forbid (principal, action, resource) when {{ context.amount > 500 }};
"""
REGO = f"""package refund
refuse if not "refunds:pay" in input.keys
refuse if input.refunded
refuse if input.now > input.created + {WINDOW}
verdict := "refuse" if refuse
else := "hold" if input.amount > 500
else := "allow"
"""
ZEN_ROWS = (
    ('not contains(held, "refunds:pay")', "refuse"),
    ("refunded", "refuse"),
    (f"now > created + {WINDOW}", "refuse"),
    ("amount > 500", "hold"),
)


def pursuant(folder, calls):
    decide = Policy.load(work.write_project(folder)).decide
    arguments, now = {"charge_id": "ch_1"}, work.NOW
    inputs = [(Actor("a", "agent", keys), {"charges": {"ch_1": charge}}) for keys, charge in calls]
    return lambda: [
        decide("refund", arguments, actor=a, facts=f, now=now).verdict for a, f in inputs
    ]


def by_hand(contexts):
    def decide(c):
        if "refunds:pay" not in c["keys"] or c["refunded"] or c["now"] > c["created"] + WINDOW:
            return "refuse"
        return "hold" if c["amount"] > 500 else "allow"

    return lambda: [decide(context) for context in contexts]


def cedar(contexts):
    policies, entities = cedarpy.PolicySet.from_str(CEDAR), cedarpy.Entities.from_json_str("[]")
    names = {"principal": "Agent", "action": "Action", "resource": "Charge"}
    who = {part: {"type": kind, "id": "x"} for part, kind in names.items()}
    requests = [{**who, "context": json.dumps(context)} for context in contexts]

    def decide(request):
        result = cedarpy.is_authorized(request, policies, entities)
        if result.allowed:
            return "allow"
        return "hold" if result.diagnostics.reasons == ["policy4"] else "refuse"

    return lambda: [decide(request) for request in requests]


def zen_table(contexts):
    rows = [*ZEN_ROWS, ("", "allow")]
    table = {
        "hitPolicy": "first",
        "inputs": [{"id": "when", "name": "when"}],
        "outputs": [{"id": "then", "name": "verdict", "field": "verdict"}],
        "rules": [{"_id": str(n), "when": w, "then": f'"{t}"'} for n, (w, t) in enumerate(rows)],
    }
    kinds = {"in": "inputNode", "table": "decisionTableNode", "out": "outputNode"}
    nodes = [{"id": id, "name": id, "type": kind} for id, kind in kinds.items()]
    nodes[1]["content"] = table
    edges = [
        {"id": a, "sourceId": a, "targetId": b} for a, b in (("in", "table"), ("table", "out"))
    ]
    decision = zen.ZenEngine().create_decision(json.dumps({"nodes": nodes, "edges": edges}))
    return lambda: [decision.evaluate(context)["result"]["verdict"] for context in contexts]


def zen_expression(contexts):
    text = "".join(f'({when}) ? "{then}" : ' for when, then in ZEN_ROWS) + '"allow"'
    expression = zen.compile_expression(text)
    return lambda: [expression.evaluate(context) for context in contexts]


def rego(contexts):
    builder, interpreter = regopy.Interpreter(), regopy.Interpreter()
    builder.add_module("refund.rego", REGO)
    bundle = builder.build(None, ["refund/verdict"])

    def decide(context):
        interpreter.set_input(context)
        output = interpreter.query_bundle_entrypoint(bundle, "refund/verdict")
        return json.loads(str(output))["expressions"][0]

    return lambda: [decide(context) for context in contexts]


def run(scratch: Path) -> None:
    pick = random.Random(1)
    calls = [
        (
            ["refunds:pay"] if pick.random() < 0.9 else ["refunds:read"],
            work.charge(pick.randrange(1, 700), pick.randrange(40), pick.random() < 0.1),
        )
        for _ in range(500)
    ]
    now = int(work.NOW.timestamp())
    contexts = [
        {
            **c,
            "keys": keys,
            "now": now,
            "created": int(datetime.fromisoformat(c["created"]).timestamp()),
        }
        for keys, c in calls
    ]
    # `keys` is a function in zen's language.
    renamed = [{"held" if name == "keys" else name: v for name, v in c.items()} for c in contexts]
    engines = {
        "pursuant": pursuant(scratch, calls),
        "cedarpy": cedar(contexts),
        "zen-engine, table": zen_table(renamed),
        "zen-engine, bare expression": zen_expression(renamed),
        "regopy": rego(contexts),
        "by hand": by_hand(contexts),
    }
    expected = engines["by hand"]()
    measure.agree("the mix of verdicts", set(expected), {"allow", "refuse", "hold"})
    for name, engine in engines.items():
        measure.agree(name, engine(), expected)
    timings = measure.interleave({name: lambda e=e: len(e()) for name, e in engines.items()}, 21)
    measure.show(timings, "pursuant")
    measure.target("cedarpy / pursuant", measure.ratio(timings, "cedarpy", "pursuant"), least=10)
