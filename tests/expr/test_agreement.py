from hypothesis import given, settings
from hypothesis import strategies as st

from pursuant.base.errors import Place
from pursuant.expr.compiler import compile_function
from pursuant.expr.parser import parse
from pursuant.expr.values import Missing, NoField, Unknown
from tests.expr import reference
from tests.expr.strategies import complete_facts, expressions, hidden_in, without


def in_reference_terms(value):
    if isinstance(value, Unknown):
        return {Missing: reference.MISSING, NoField: reference.NO_FIELD}.get(
            type(value), reference.UNKNOWN
        )
    if isinstance(value, list):
        return [in_reference_terms(item) for item in value]
    return reference.value_of(value)


@settings(max_examples=500)
@given(
    st.one_of(
        expressions("truth"),
        expressions("number"),
        expressions("truth", wild=True),
        expressions("list", wild=True),
    ),
    complete_facts,
    st.data(),
)
def test_the_compiled_function_agrees_with_a_plain_evaluator(text, facts, data):
    node = parse(text, {"facts": None}, Place("test")).node
    compiled = compile_function(["facts"], [node])
    for shown in (facts, without(facts, data.draw(hidden_in(facts)))):
        [value] = compiled(shown)
        # By repr, because Python takes True for 1.
        assert repr(in_reference_terms(value)) == repr(reference.evaluate(node, {"facts": shown}))
