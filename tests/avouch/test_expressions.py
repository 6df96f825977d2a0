"""Types, the type check, and what each kind of node evaluates to."""

import itertools
from decimal import Decimal

import pytest

from pursuant.avouch import CannotDecide
from tests.avouch.shop import (
    NOW,
    decide,
    derived,
    lit,
    lookup,
    nav,
    op,
    optional,
    order,
    over,
    ref,
    shop,
    truth,
)

FIRST, LAST = -62135510400000, 253402214399999
FITS = {
    "id": (["a"], ["", 1]),
    "enum": (["", "A"], [1, True, ["A"]]),
    "string": ([""], [0]),
    "boolean": ([True, False], [0, 1, "true"]),
    "integer": ([1.0, Decimal("2.0"), 2**53 - 1, 1 - 2**53], [True, 1.5, 2**53, "1", 10**400]),
    "duration": ([-5], [0.5]),
    "number": ([1, 2.5, 2**53], [True, float("nan"), float("inf"), Decimal("1e400"), "1"]),
    "timestamp": ([FIRST, LAST], [FIRST - 1, LAST + 1, 0.5, "2027-01-01T00:00:00Z"]),
    "date": (["2027-01-15", "2027-13-45"], ["2027-1-5", "2027-01-15\n", "٢٠٢٧-01-15"]),
    "timezone": (["Asia/Tokyo", "asia/TOKYO", "utc"], ["", "Mars/Base", "../UTC", "localtime"]),
}


@pytest.mark.parametrize("kind", FITS)
def test_what_fits_each_type(kind):
    for declared, wrap in ((kind, lambda x: x), ({"set": kind}, lambda x: [x])):
        data = shop(parameters={"a": {"type": declared}})
        for values, reason in zip(FITS[kind], (None, "type"), strict=True):
            for value in values:
                assert decide(data, {"a": wrap(value)}).reason == reason, value


@pytest.mark.parametrize(
    ("kind", "small", "large"),
    [
        ("integer", 9, 10.0),
        ("duration", -1, 0),
        ("timestamp", NOW, NOW + 1),
        ("number", 0.1, Decimal("0.2")),
        ("date", "0999-12-31", "2027-01-15"),
    ],
)
def test_comparisons(kind, small, large):
    pairs = [(small, large), (small, small), (large, small), (None, small), (small, None)]
    expected = {"lt": "TFF", "lte": "TTF", "gt": "FFT", "gte": "FTT", "eq": "FTF", "neq": "TFT"}
    for name, results in expected.items():
        data = shop(op(name, "a", "b"), optional(a=kind, b=kind))
        assert "".join(truth(data, {"a": a, "b": b}) for a, b in pairs) == results + "UU"


def test_numbers_compare_as_doubles():
    data = shop(op("eq", "a", lit(Decimal("0.1"))), optional(a="number"))
    assert truth(data, {"a": Decimal("0.10000000000000000001")}) == "T"
    data = shop(op("in", "a", lit([0, 2**53])), optional(a="number"))
    assert [truth(data, {"a": a}) for a in (-0.0, 2**53 + 1, 5e-324)] == ["T", "T", "F"]


def test_kleene_logic():
    values = {"F": False, "U": None, "T": True}
    for name, pick in (("and", min), ("or", max)):
        data = shop(op(name, "a", "b", "c"), optional(a="boolean", b="boolean", c="boolean"))
        for three in itertools.product("FUT", repeat=3):
            given = dict(zip("abc", map(values.get, three), strict=True))
            assert truth(data, given) == pick(three, key="FUT".index)


SETS = optional(a="enum", s={"set": "enum"}, t={"set": "enum"}, b="boolean", bs={"set": "boolean"})


@pytest.mark.parametrize(
    ("condition", "given", "expected"),
    [
        (op("in", "a", "s"), {"a": "x", "s": ["y", "x"]}, "T"),
        (op("in", "a", "s"), {"a": "x", "s": []}, "F"),
        (op("in", "a", "s"), {"s": []}, "U"),
        (op("in", "a", "s"), {"a": "x"}, "U"),
        (op("in", "b", "bs"), {"b": False, "bs": [True, False]}, "T"),
        (op("in", lit("sell"), "actor.keys"), {}, "T"),
        (op("subsetOf", "actor.keys", lit(["a", "b"])), {}, "F"),
        (op("subsetOf", "s", "t"), {"s": ["x", "x"], "t": ["y", "x"]}, "T"),
        (op("subsetOf", "s", "t"), {"s": [], "t": []}, "T"),
        (op("subsetOf", "s", "t"), {"s": []}, "U"),
        (op("eq", "actor.kind", lit("human")), {}, "T"),
        (op("isNull", "a"), {"a": ""}, "F"),
        (op("isNull", "b"), {"b": False}, "F"),
        (op("isNotNull", "s"), {}, "F"),
        (over("all", ref("s"), op("eq", "x", "a")), {}, "T"),
        (over("none", ref("s")), {}, "T"),
        (over("exists", ref("s")), {}, "F"),
        (over("all", ref("s"), op("eq", "x", "a")), {"s": ["x"]}, "F"),
        (over("exists", ref("s"), op("eq", "x", "a")), {"s": ["x"]}, "F"),
        (over("none", ref("s"), op("eq", "x", "a")), {"s": ["x"]}, "T"),
        (over("exists", ref("bs"), ref("x")), {"bs": [False, True]}, "T"),
    ],
)
def test_sets_nulls_and_quantifiers(condition, given, expected):
    assert truth(shop(condition, SETS), given) == expected


def test_plus_adds_seconds_within_the_bounds():
    data = shop(op("eq", op("plus", "t", "d"), "now"), optional(t="timestamp", d="duration"))
    assert truth(data, {"t": NOW - 2000, "d": 2}) == "T"
    assert truth(data, {"t": LAST}) == "U"
    with pytest.raises(CannotDecide, match="timestamp out of supported range"):
        decide(data, {"t": LAST, "d": 1})


@pytest.mark.parametrize(
    ("when", "zone", "day", "expected"),
    [
        (NOW - 1, "america/los_angeles", "2027-01-14", "T"),
        (NOW, "America/Los_Angeles", "2027-01-15", "T"),
        (FIRST, "America/New_York", "0001-01-01", "T"),
        (LAST, "Pacific/Kiritimati", "9999-12-31", "T"),
        (-1, "UTC", "1969-12-31", "T"),
        (NOW, None, "2027-01-15", "U"),
    ],
)
def test_date_in(when, zone, day, expected):
    data = shop(op("eq", op("dateIn", "t", "z"), lit(day)), optional(t="timestamp", z="timezone"))
    assert truth(data, {"t": when, "z": zone}) == expected


def definition(kind, expr=None):
    return {"of": "Order", "type": kind, **({"expr": expr} if expr else {})}


DERIVED = {
    "due": definition("timestamp", op("plus", "self.placed", lit(60))),
    "late": definition("boolean", op("gt", "now", derived("due", "self"))),
    "vague": definition("boolean"),
    "hazy": definition("boolean"),
    "wraps": definition("boolean", op("not", derived("hazy", "self"))),
}


def test_derived_properties():
    for condition, expected in (
        (derived("late", "o"), "TFU"),
        (op("isNull", derived("late", "o")), "FFT"),
        (op("eq", derived("late", "o"), "o.paid"), "TFU"),
    ):
        data = shop(condition, derive=DERIVED)
        rows = [order(placed=placed) for placed in (NOW - 60_001, NOW - 60_000, None)]
        assert "".join(truth(data, objects={"Order": [row]}) for row in rows) == expected


def test_the_first_undefined_property_is_named_though_another_operand_decides():
    condition = op("or", "o.paid", derived("wraps", "o"), derived("vague", "o"))
    outcome = decide(shop(condition, derive=DERIVED))
    assert (outcome.result, outcome.reason) == ("INDETERMINATE", "unspecified")
    assert (outcome.condition, outcome.derived) == ("c", "hazy")


def test_an_undefined_property_matters_only_when_it_is_reached():
    parameters = optional(o=ref("Order"), os={"set": ref("Order")})
    assert truth(shop(derived("vague", "o"), parameters, derive=DERIVED), {}) == "U"
    data = shop(over("all", ref("os"), derived("vague", "x")), parameters, derive=DERIVED)
    assert truth(data, {"os": []}) == "T"
    assert decide(data, {"os": ["o1"]}).derived == "vague"


@pytest.mark.parametrize(
    "first", [op("isNull", "o"), op("isNotNull", "o"), derived("vague", "o")], ids=str
)
@pytest.mark.parametrize("name", ["and", "or"])
def test_nothing_short_circuits_past_a_bad_snapshot(name, first):
    with pytest.raises(CannotDecide, match="paid of Order o1 is the number 1"):
        decide(shop(op(name, first, "o.paid"), derive=DERIVED), objects={"Order": [order(paid=1)]})


def test_every_element_is_evaluated():
    data = shop(over("exists", ref("os"), ref("x.paid")), optional(os={"set": ref("Order")}))
    with pytest.raises(CannotDecide, match="paid of Order o2"):
        decide(data, {"os": ["o1", "o2"]}, {"Order": [order(), order("o2", paid="yes")]})


def test_a_ladder_of_derived_properties_is_not_exponential():
    ladder = {"d0": definition("boolean", op("isNotNull", "self"))}
    for n in range(1, 41):
        ladder[f"d{n}"] = definition("boolean", op("and", *[derived(f"d{n - 1}", "self")] * 2))
    assert truth(shop(derived("d40", "o"), derive=ladder)) == "T"


EVERYTHING = {
    **optional(o=ref("Order"), p=ref("Person"), i="id", n="integer", z="timezone", s={"set": "id"}),
    **optional(r={"record": {"a": "enum"}}, rs={"set": {"record": {"a": "enum"}}}),
    "e": {"type": "enum", "values": ["A", "B"], "optional": True},
}
BROKEN = {
    **DERIVED,
    "loop": definition("boolean", op("not", derived("loop", "self"))),
    "value_root": definition("boolean", ref("self.paid")),
    "predicate_root": definition("enum", op("isNull", "self")),
    "other_type": definition("integer", ref("self.placed")),
    "nosy": definition("boolean", op("isNull", "o")),
    "untyped": {"of": "Order"},
}


@pytest.mark.parametrize(
    ("condition", "said"),
    [
        (op("lt", "n", "o.weight"), "$.lt: lt cannot take integer and number"),
        (op("lt", "e", "e"), "cannot take"),
        (op("eq", "n", lit(2.5)), "$.eq[1].lit: the number 2.5 does not fit"),
        (op("eq", lit(1), lit(1)), "only literals"),
        (op("eq", op("plus", lit(1), lit(1)), "now"), "only literals"),
        (op("eq", op("plus", "now", "n"), "now"), "expected duration"),
        (op("eq", "o.paid", lit(True)), "no literals of type boolean"),
        (op("eq", "o.note", "o.note"), "a string is read only by"),
        (op("eq", lit("a"), "o.note"), "no literals of type string"),
        (op("in", "o.note", "actor.keys"), "a string is read only by"),
        (op("eq", "z", "z"), "cannot take"),
        (op("eq", "s", "s"), "cannot take"),
        (op("eq", "o", "p"), "cannot take"),
        (op("eq", "r", "r"), "does not take a record"),
        (op("subsetOf", "rs", "rs"), "does not take a record"),
        (op("in", "i", "i"), "needs a set"),
        (op("in", "s", "s"), "cannot take"),
        (op("in", "n", lit([])), "never empty"),
        (op("in", "n", lit([1, "2"])), "does not fit"),
        (op("eq", lit("C"), "e"), "not among the values of e"),
        (op("in", "e", lit(["A", "C"])), "not among the values of e"),
        (op("isNull", lit(1)), "a literal has no type"),
        (op("isNull", op("isNull", "n")), "is a predicate"),
        (ref("n"), "expected a predicate"),
        (op("and", "o.paid"), "2 or more"),
        (op("isNull", "o.id"), "leave out .id"),
        (op("isNull", "o.buyer_id.name"), "one property at most"),
        (op("isNull", "o.colour"), 'no property "colour"'),
        (op("isNull", "r.b"), 'no field "b"'),
        (op("isNull", "actor"), "is not actor.id"),
        (op("isNull", "self"), "self is only"),
        (op("isNull", nav("o", "tagged")), "only the `in` of a quantifier"),
        (over("all", nav("p", "order_buyer")), "expected a Order"),
        (over("all", nav("o.buyer_id", "order_buyer", "reverse")), "reads a property"),
        (over("all", nav("o", "nowhere")), "not a link type"),
        (over("all", ref("actor.keys")), "not a parameter"),
        (over("all", ref("i")), "not a set"),
        (over("all", lookup("Order", "p")), "not the id of a Order"),
        (over("all", lookup("Person", "actor.id")), "not a parameter"),
        (over("all", ref("s"), name="o"), "already bound"),
        (over("all", ref("s"), name="now"), "reserved"),
        (op("and", "o.paid", over("none", ref("s"), over("all", ref("s")))), "$.and[1].none.where"),
        (derived("late", "p"), "expected a Order"),
        (derived("loop", "o"), "cycle: loop -> loop"),
        (derived("value_root", "o"), "a predicate defines a boolean"),
        (op("isNull", derived("predicate_root", "o")), "a predicate defines a boolean"),
        (op("isNull", derived("other_type", "o")), "expected integer"),
        (derived("nosy", "o"), '"o" is not a parameter'),
        (derived("untyped", "o"), "declares no type"),
        ({"passes": "c"}, "not a kind of expression"),
        ({"eq": 1, "neq": 2}, "one key"),
    ],
)
def test_ill_typed_conditions(condition, said):
    with pytest.raises(CannotDecide) as raised:
        decide(shop(condition, EVERYTHING, derive=BROKEN), {})
    assert said in str(raised.value)


@pytest.mark.parametrize(
    "condition",
    [
        op("eq", "i", "o"),
        op("in", "p", "s"),
        op("gt", "o.weight", lit(2)),
        op("neq", "e", "o.state"),
    ],
)
def test_well_typed_conditions(condition):
    assert truth(shop(condition, EVERYTHING), {}) == "U"


def test_quantifiers_nested_past_what_python_compiles_are_an_error():
    condition = None
    for depth in range(25):
        condition = over("all", ref("s"), condition, f"x{depth}")
    with pytest.raises(CannotDecide, match="nested too deeply"):
        decide(shop(condition, EVERYTHING), {})
