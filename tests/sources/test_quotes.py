from decimal import Decimal

import pytest

from pursuant.sources import Cite, Library, numbers_in, read_document


def problem(document, quote, doc="p"):
    library = Library({"p": read_document(document.encode(), "p.md")})
    found = library.check(Cite(doc, quote), "rule r")
    return found and found.kind


@pytest.mark.parametrize(
    ("document", "quote"),
    [
        ("We don’t refund “gifts”.", 'We don\'t refund "gifts".'),
        ("within 30\u00a0days, non\u2011refundable", "within 30 days, non-refundable"),
        ("within **30 days** of _purchase_", "within 30 days of purchase"),
        ("within 30 days", "within **30 days**"),
        ("> within\n> 30   days", "within 30\ndays"),
        ("hold `refunds:pay` and see [the form](x.html)", "hold refunds:pay and see the form"),
        ("re\u00adfund the ﬁrst — always… cafe\u0301", "refund the first -- always... café"),
        ("Terms &amp; <b>con</b>ditions<br>apply", "Terms & conditions apply"),
        ("Steps:\n\n- ask\n- wait", "Steps: ask wait"),
        ("| Plan | Days |\n|---|---|\n| team | 30 |", "| team | 30 |"),
        ("within ~~14~~ 30 days", "within 30 days"),
        ("退款期限为30天。", "期限为30天"),
    ],
)
def test_typesetting_does_not_matter(document, quote):
    assert problem(document, quote) is None


@pytest.mark.parametrize(
    ("document", "quote"),
    [
        ("within 14 days", "within 30 days"),
        ("within 130 days", "30 days"),
        ("up to $500,000", "up to $500"),
        ("up to $500.50", "up to $500"),
        ("in 1.5 days", "5 days"),
        ("in 5–10 days", "10 days"),
        ("up to 10² units", "up to 102 units"),
        ("Gifts are non-refundable", "refundable"),
        ("Agents can’t refund", "Agents can"),
        ("We refunded it", "We refund"),
        ("Anything.", "."),
        ("within 14 days", "30. within 14 days"),
        ("within 14 days", "within ~~30~~ 14 days"),
        ("~~within 30 days~~", "within 30 days"),
        ("<!-- within 30 days -->", "within 30 days"),
        ("<div hidden>\n\nwithin 30 days\n\n</div>", "within 30 days"),
        ('a <span style="display: none">within 30 days</span>', "within 30 days"),
        ("---\nnote: within 30 days\n---\nText", "within 30 days"),
    ],
)
def test_a_quote_is_whole_words_that_a_reader_can_see(document, quote):
    assert problem(document, quote) == "quote-not-found"


SECTIONS = """\
Fees & limits
=============
one

## Cards {#plastic}
two

<a id="cash"></a>
## Notes
three

```
# Fenced
```

# Notes
four
"""


@pytest.mark.parametrize(
    ("anchor", "inside", "outside"),
    [
        ("fees--limits", "three", "four"),
        ("fees-limits", "one", "four"),
        ("plastic", "two", "three"),
        ("cards", "two", "one"),
        ("cash", "three", "two"),
        ("notes", "Fenced", "four"),
        ("notes-1", "four", "three"),
    ],
)
def test_a_section_runs_to_the_next_heading_of_its_rank(anchor, inside, outside):
    assert problem(SECTIONS, inside, f"p#{anchor}") is None
    assert problem(SECTIONS, outside, f"p#{anchor}") == "quote-not-found"


def test_an_id_that_is_used_twice_is_ambiguous():
    assert problem("# A {#x}\ntext\n# B {#x}\ntext", "text", "p#x") == "ambiguous-section"


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("$1,188.00 or 500", "1188 500"),
        ("a 14-day window of 5-10 days", "14 5 10"),
        ("Twenty-four hours, or two hundred and fifty", "24 250"),
        ("between five and ten, twice", "5 10 2"),
        ("15% of 1.5 million, or $5k", "15 0.15 1500000 5000"),
        ("1.250,50 € or 2\u202f000", "1250.50 2000"),
        ("often, someone attends version 1.2.3", ""),
    ],
)
def test_numbers_are_read_as_a_person_reads_them(text, numbers):
    assert numbers_in(text) == set(map(Decimal, numbers.split()))
