"""A record is found by the text of its key, with or without a gate."""

from collections.abc import Mapping
from datetime import UTC, date, datetime
from decimal import Decimal
from enum import Enum
from types import MappingProxyType
from uuid import UUID

import pytest

from pursuant import Gate
from tests.projects import AGENT, policy

ID = "a8098c1a-f86e-11da-bd1a-00112444be1e"
Tier = Enum("Tier", {"GOLD": "gold", "FIFTH": 5})


class Lazy(Mapping):
    def __init__(self, get):
        self.get_one = get

    def __getitem__(self, key):
        return self.get_one(key)

    def __iter__(self):
        pytest.fail("it was scanned")

    __len__ = __iter__


@pytest.fixture
def verdicts(tmp_path, sqlite_url):
    def of(rule, records, x):
        loaded, facts = policy(tmp_path / "p", {"r": {"refuse": rule}}), {"b": records}
        with Gate.open(loaded, sqlite_url, facts=facts) as gate:
            gated = gate.preview("act", {"x": x}, actor=AGENT)
        return {gated.verdict, loaded.decide("act", {"x": x}, actor=AGENT, facts=facts).verdict}

    return of


@pytest.mark.parametrize(
    ("key", "x", "verdict"),
    [
        *((key, x, "refuse") for key in (5, "5", Decimal(5), Tier.FIFTH) for x in (5, "5")),
        *((UUID(ID), x, "refuse") for x in (ID, UUID(ID))),
        *((Tier.GOLD, x, "refuse") for x in ("gold", Tier.GOLD)),
        (-5, "-5", "refuse"),
        (Decimal("2.5"), "2.5", "refuse"),
        (date(2026, 10, 31), "2026-10-31", "refuse"),
        (datetime(2026, 10, 31, tzinfo=UTC), "2026-10-31 00:00:00+00:00", "refuse"),
        *((5, x, "allow") for x in ("05", "5.0", " 5", "+5", "٥", "6", "2026-13-45", "5" * 5000)),
        (Tier.GOLD, "GOLD", "allow"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_key_and_its_text_are_one_record(verdicts, key, x, verdict):
    records = {"other": {}, key: {}}
    assert verdicts("args.x in facts.b", records, x) == {verdict}
    assert verdicts("len(facts.b) > 0 and args.x in facts.b", records, x) == {verdict}
    assert verdicts("facts.b[args.x] is not None", MappingProxyType(records), x) == {verdict}
    assert verdicts("args.x in facts.b.inner", {"inner": records}, x) == {verdict}


def test_records_are_equal_whatever_the_type_of_their_keys(verdicts):
    assert verdicts('facts.b == {"5": 1}', {5: 1}, None) == {"refuse"}


def test_a_lazy_mapping_is_not_scanned_and_may_take_only_text(verdicts):
    rule = "args.x in facts.b"
    assert verdicts(rule, Lazy({5: {}}.__getitem__), "5") == {"refuse"}
    assert verdicts(rule, Lazy(lambda key: {}[key.lower()]), "5") == {"allow"}


def test_a_mapping_that_fails_on_the_second_spelling_holds(verdicts):
    def get(key):
        raise KeyError(key) if isinstance(key, str) else ConnectionError

    assert verdicts("args.x in facts.b", Lazy(get), "5") == {"hold"}
