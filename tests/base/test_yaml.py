from decimal import Decimal

import pytest

from pursuant import InputError
from pursuant.base.yamlfile import load_yaml


@pytest.mark.parametrize("text", ["NO", "on", "yes", "1:1", "2026-10-31", "1_000", ".inf", "0b1"])
def test_what_older_yaml_would_convert_stays_text(text):
    assert load_yaml(f"{text}: {text}", "f") == {text: text}


def test_numbers_are_exact():
    assert load_yaml("[0.1, 010, 1e3, '5']", "f") == [Decimal("0.1"), 10, 1000, "5"]


def test_aliases_and_merges_keep_the_place_where_a_value_was_written():
    data = load_yaml("a: &a {x: 1, y: 2}\nb:\n  <<: *a\n  y: 3", "f")
    assert data["b"] == {"x": 1, "y": 3}
    assert [str(data["b"].place(key)) for key in "xy"] == ["f:1:11", "f:4:6"]


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("a: 1\n'a': 2", "duplicate-key"),
        ("a: 1\n---\nb: 2", "bad-yaml"),
        ("a: &a [*a]", "bad-yaml"),
        ("a: \x07", "bad-yaml"),
        ("a: 1e99999", "too-large"),
        ("[" * 200 + "]" * 200, "too-deep"),
        ("[" * 100_000, "bad-yaml"),
        (BOMB, "too-large"),
    ],
    ids=lambda value: value[:12],
)
def test_what_cannot_be_read_safely_is_refused_with_its_line(text, kind):
    with pytest.raises(InputError) as raised:
        load_yaml(text, "f")
    [problem] = raised.value.problems
    assert (problem.kind, problem.place.line > 0) == (kind, True)
