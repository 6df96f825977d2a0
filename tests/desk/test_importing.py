from datetime import UTC, datetime
from decimal import Decimal

import pytest

from pursuant import InputError, Money
from pursuant.desk import Purchase, read_purchases
from tests.desk.support import AGENT, START, usd

HEAD = "id,customer,date,price,shipping,currency,charge\n"
PLAIN = HEAD + "007,café,2026-03-14,1234.50,4.90,EUR,ch_1\n"
NOON = datetime(2026, 3, 14, 12, tzinfo=UTC)
BOUGHT = Purchase(
    "007", "café", NOON, Money(Decimal("1234.5"), "EUR"), Money(Decimal("4.9"), "EUR"), "ch_1"
)


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        file = tmp_path / "p.csv"
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_purchases(file, clock=lambda: START, **options)

    return read


def rows(*cells, column):
    usual = {"date": "2026-03-14", "price": "1", "currency": "USD"}
    lines = (
        'o{n},c,"{date}","{price}",,{currency},\n'.format(n=n, **{**usual, column: cell})
        for n, cell in enumerate(cells)
    )
    return HEAD + "".join(lines)


SAVED = {
    "byte-order mark": PLAIN.encode("utf-8-sig"),
    "UTF-16 with tabs": PLAIN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "Windows-1252": PLAIN.encode("cp1252"),
    "a German spreadsheet": (
        "sep=;\nOrders, March;;;\n;;;\n"
        "Order ID;Customer;Order date;Price;Shipping;Note;Charge ID;;\n"
        '="007";café;14.03.2026;1.234,50 €;4,90 €;"two\nlines";ch_1;;\n'
        ";;;;;;;;\nTotal;;;1.234,50 €;4,90 €;;;;\n"
    ),
    "currency in the heading": (
        'charge_id, price (EUR), shipping (EUR), id, customer_id, date\nch_1, "1,234.50", 4.9,'
        ' 007, café, "Sat, March 14th, 2026"'
    ),
    "JSON Lines": (
        '\n{"id": "007", "customer_id": "café", "purchased_at": 1773489600, "price": 1234.5,'
        ' "shipping": 4.900000000000001, "currency": "eur", "charge_id": "ch_1", "items": []}\n'
    ),
    "a JSON list": (
        '[{"id": "007", "customer": "café", "date": "14-Mar-26", "price": "EUR 1 234,50",'
        ' "shipping": "4,90", "charge": "ch_1"}]'
    ),
}


@pytest.mark.parametrize("how", SAVED)
def test_however_it_was_saved(read, how):
    assert list(read(SAVED[how])) == [BOUGHT]


def test_times(read):
    spelt = ["2026-03-14T13:00:00+01:00", "3/14/2026 8:00 AM", "14 March 2026 12:00 UTC"]
    found = read(rows(*spelt, column="date"), timezone="America/New_York")
    assert {each.purchased_at for each in found} == {NOON}


@pytest.mark.parametrize(
    ("others", "options", "month"),
    [
        (["25/01/2026"], {}, 4),
        (["01/25/2026", "2026-01-02"], {}, 3),
        ([], {"dates": "dmy"}, 4),
        ([], {"dates": "mdy"}, 3),
    ],
)
def test_a_clear_row_or_an_option_settles_a_date(read, others, options, month):
    first, *_ = read(rows("03/04/2026", *others, column="date"), **options)
    assert first.purchased_at.month == month


@pytest.mark.parametrize(
    ("others", "options", "price"),
    [
        (["9.99"], {}, 1500),
        (["9,99"], {}, "1.5"),
        ([], {"decimal": "."}, 1500),
        ([], {"decimal": ","}, "1.5"),
    ],
)
def test_a_clear_row_or_an_option_settles_an_amount(read, others, options, price):
    first, *_ = read(rows("1,500", *others, column="price"), **options)
    assert first.price == usd(price)


@pytest.mark.parametrize(("other", "yen"), [("1.500,,JPY", 500_000), ("0.750,,KWD", 500)])
def test_another_row_settles_whole_thousands_of_yen(read, other, yen):
    first, _ = read(f"{HEAD}o,c,2026-03-14,500.000,,JPY,\np,c,2026-03-14,{other},\n")
    assert first.price == Money(yen, "JPY")


def test_a_sign_that_many_currencies_share_needs_an_option(read):
    text = 'id,customer,date,Net\no,c,2026-03-14,"¥1,500"\n'
    with pytest.raises(InputError, match="could be CNY, JPY"):
        read(text, columns={"price": "Net"})
    [found] = read(text, columns={"price": "Net"}, currency="jpy")
    assert (found.price, found.charge_id) == (Money(1500, "JPY"), None)


MISTAKES = [
    (HEAD, 0, "has no purchases"),
    ("[]", 0, "has no purchases"),
    (HEAD + "o\a1,c,2026-03-14,1,,USD,\n", 2, "unseen character U+0007"),
    (HEAD + "o,c\u200b1,2026-03-14,1,,USD,\n", 2, "unseen character U+200B"),
    (rows("2026-01-01", "03/04/2026", column="date"), 3, '3 April 2026 (--dates "dmy") or 4 March'),
    (rows("25/01/2026", "01/25/2026", "03/04/2026", column="date"), 4, "could be"),
    (rows("25/01/26", column="date"), 2, '--dates "ymd"'),
    (rows("2026-02-30", column="date"), 2, "is not a date"),
    (rows("2026-03-14 25:00", column="date"), 2, "no such time"),
    (rows("2026-12-01", column="date"), 2, "in the future"),
    (rows("46095", column="date"), 2, "day number"),
    (rows("12", "1.234", column="price"), 3, '1.234 (--decimal ".") or 1234'),
    (HEAD + "o,c,2026-03-14,500.000,,JPY,\n", 2, "could be 500.000"),
    (rows("0.125", column="price"), 2, "more decimals than USD"),
    (rows("1.2E+03", column="price"), 2, "lost digits"),
    (rows("(5.00)", column="price"), 2, "is negative"),
    (rows("1,23.4", column="price"), 2, "is not an amount"),
    (rows("9" * 40, column="price"), 2, "too large"),
    (rows("", column="price"), 2, "the price is blank"),
    (rows("€5", column="price"), 2, "two currencies"),
    (rows("", column="currency"), 2, "the currency is not given"),
    (HEAD + "1.23457E+11,c,2026-03-14,1,,USD,\n", 2, "lost digits"),
    (HEAD + "o,c,2026-03-14,12,50,0,USD,ch\n", 2, "the header has 7 cells, and this row has 8"),
    (HEAD + "o,c,2026-03-14,12\n", 2, "this row has 4"),
    (HEAD + 'o,"c,2026-03-14,12,0,USD,ch\n', 2, "check its quotes"),
    (PLAIN + PLAIN.removeprefix(HEAD), 3, "007 is also at"),
    ("id,customer,date,total\n", 1, "--column price=HEADING"),
    ("id,order id,customer,date,price\n", 1, "could both be the id"),
    ('{"id": "o", "customer": true}\n', 1, "the customer is true"),
    (b"PK\x03\x04\0", 0, "save it as CSV"),
    ("\n", 0, "empty"),
]


@pytest.mark.parametrize(("content", "line", "says"), MISTAKES)
def test_a_mistake_is_an_error_with_its_row(read, content, line, says):
    with pytest.raises(InputError) as caught:
        read(content)
    [problem] = caught.value.problems
    assert (problem.place.line, says in str(problem)) == (line, True)


def test_an_import_is_all_or_nothing_and_harmless_to_repeat(any_shop, read):
    many = HEAD + "".join(f"o{n},c,2026-03-14,1.00,,USD,\n" for n in range(1000))
    assert any_shop.add_purchases(read(PLAIN)) == 1
    with pytest.raises(InputError, match=r"007 is already on record with another price\n.*:1002"):
        any_shop.add_purchases(read(many + PLAIN.replace("1234.50", "9.99").removeprefix(HEAD)))
    assert any_shop.purchases() == [BOUGHT]
    assert [any_shop.add_purchases(read(many)) for _ in range(2)] == [1000, 0]
    assert any_shop.add_purchases(read(SAVED["a German spreadsheet"])) == 0


def test_a_charge_that_was_left_out_can_be_added(shop):
    shop.add_purchases([Purchase("o", "customer-1", START, usd(40), usd(6))])
    shop.record_return("o", "warehouse_receipt", actor=AGENT)
    id = shop.submit("o", "OTHER", actor=AGENT).value["request_id"]
    shop.review(id, actor=AGENT)
    assert shop.pay(id, actor=AGENT).note == "o has no charge on record to refund to"
    shop.add_purchases([Purchase("o", "customer-1", START, usd(40), usd(6), "ch_o")])
    assert shop.pay(id, actor=AGENT).status == "done"


@pytest.mark.parametrize(
    ("more", "row", "says"),
    [
        ("shipping,charge", "1,200.00,5.00,", "needs quotes"),
        ("charge", "25,50,", "needs quotes"),
        ("charge", "25.00 net,", "no known currency"),
        ("currency", "25.00,UDS", "no known currency"),
        ("Discount (USD),total", "100.00,-30.00,70.00", "before or after its discount"),
        ("Qty", "10.00,3", "of one item or of all"),
    ],
)
def test_a_price_that_could_be_misread_is_an_error(read, more, row, says):
    with pytest.raises(InputError, match=says):
        read(f"id,customer,date,price,{more}\no,c,2026-06-01,{row}\n", currency="USD")


def test_a_discount_or_a_quantity_needs_only_the_price_to_be_named(read):
    head, row = "id,customer,date,price,discount,qty,currency\n", "o,c,2026-06-01,70,{},USD,\n"
    assert [each.price for each in read(head + row.format("0.00,1"))] == [usd(70)]
    named = read(head + row.format("5,2"), columns={"price": "price"})
    assert [each.price for each in named] == [usd(70)]
