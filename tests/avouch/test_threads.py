"""An action is compiled at its first call, on whichever thread makes it."""

import ast
import gc
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

from pursuant.avouch import Ontology
from tests.avouch.shop import CLERK, NOW, decide, derived, lit, op, order, shop

CHAIN = {
    f"d{n}": {"of": "Order", "type": "boolean", "expr": op("not", derived(f"d{n + 1}", "self"))}
    for n in range(8)
} | {"d8": {"of": "Order", "type": "boolean", "expr": op("eq", "self.state", lit("OPEN"))}}
DATA = shop(derived("d0", "o"), derive=CHAIN)


def test_first_calls_made_at_once_all_get_their_verdict():
    def first_call(ontology):
        start.wait()
        return ontology.decide(
            "ACT", {"objects": {"Order": [order()]}}, None, {"o": "o1"}, CLERK, NOW
        )

    start, interval = Barrier(4), sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as pool:
            rounds = [list(pool.map(first_call, [Ontology(DATA)] * 4)) for _ in range(20)]
    finally:
        sys.setswitchinterval(interval)
    assert {outcome.result for outcomes in rounds for outcome in outcomes} == {"YES"}


def test_another_parse_during_a_garbage_collection_does_no_harm():
    """That is where another thread's parse gets in."""
    intruded = []

    def intrude(*_):
        if sys._getframe(1).f_code is ast.parse.__code__ and not intruded:
            intruded.append(ast.parse("x"))

    thresholds = gc.get_threshold()
    gc.callbacks.append(intrude)
    gc.set_threshold(5)
    try:
        assert decide(DATA).result == "YES"
    finally:
        gc.set_threshold(*thresholds)
        gc.callbacks.remove(intrude)
    assert intruded
