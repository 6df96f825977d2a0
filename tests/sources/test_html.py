import pytest

from pursuant.sources import read_document
from pursuant.sources.formats import read_here
from tests.sources.making import anchors, check, refusal, texts

HIDDEN = [
    '<p class="note hidden">X</p><p class=d-none>X</p><p><b class=sr-only>X</b></p>',
    '<p class="line-through">X</p><p class="d-none d-md-none">X</p>',
    "<p hidden>X</p>",
    "<!-- X -->",
    "<p><del>X</del><s>X</s><strike>X</strike></p>",
    "<script>X</script><template>X</template><noscript>X</noscript><dialog>X</dialog>",
    '<p style="DISPLAY : /* a */ none !important; display: block">X</p>',
    '<p style="d\\69splay:none">X</p>',
    '<div style="visibility:hidden"><p>X</p></div>',
    '<p style="opacity:0.0">X</p><p style="font-size:0"><b style="font-size:2em">X</b></p>',
    '<p style="color:rgba(0, 0, 0, 0)">X</p><p style="position:absolute;left:-9999px">X</p>',
    '<p style="text-decoration:underline line-through"><b style="text-decoration:none">X</b></p>',
    '<p class="a old">X</p><style>h1, .old { display: none }</style>',
    "<style>#a > p:first-child { display:none } p { display:block }</style><div id=a><p>X</div>",
    "<style>@media screen and (min-width: 40em) { .a { display:none } }</style><p class=a>X</p>",
    "<style>.a { .b { display: none } }</style><div class=a><p class=b>X</p></div>",
    "<style>.sr { position: absolute; clip: rect(0 0 0 0) }</style><p class=sr>X</p>",
    "<style>p::before, p:novel, .a { display: none }</style><p class=a>X</p>",
    "<div hidden><div>X</div>X</div>",
    "<div><span hidden/>X</div>",
    "<ul><li hidden>X</ul>",
]
SEEN = [
    '<p class="hidden md:block">X</p>',
    '<p class="d-none d-lg-flex">X</p>',
    '<p class="hidden-xs overflow-hidden">X</p>',
    "<p hidden>no<p>X</p>",
    '<p style="opacity:0.5;font-size:0.9em;color:rgb(0,0,0)">X</p>',
    '<div style="font-size:0"><p style="font-size:14px">X</p></div>',
    '<div style="visibility:hidden">no<p style="visibility:visible">X</p></div>',
    "<style>.a { display:none } .a.open { display:block }</style><p class='a open'>X</p>",
    "<style>@media print { p { display:none } }</style><p>X</p>",
    "<style>@media (max-width: 600px) { p { display:none } }</style><p>X</p>",
    "<style>/* p { display:none } */ p:hover, p::after { display:none }</style><p>X</p>",
    "<details><p>X</p></details>",
]


def test_a_quote_from_a_folded_answer_is_told_why_it_may_be_missing():
    page = b"<h3>Can I cash out?</h3><div hidden>Credits are never paid in cash.</div>"
    help = check(read_here(page, "p.html"), "Credits are never paid in cash.").help
    assert "`pursuant sources p`" in help and "folded away" in help


@pytest.mark.parametrize("file", ["p.html", "p.md"])
@pytest.mark.parametrize("markup", HIDDEN + SEEN)
def test_only_what_a_browser_shows_is_read(markup, file):
    document = read_here(f"<p>before</p>\n\n{markup}\n\n<p>after</p>".encode(), file)
    assert texts(document) == ["before", *["X"] * (markup in SEEN), "after"]


ARTICLE = """\
<!DOCTYPE html><html><head><title>Help</title><style>.old { display: none }</style></head>
<body><nav><a href="/">Home</a></nav>
<section id="h_01"><h2>Fees &amp; <em>limits</em><a href="#h_01">¶</a></h2>
<p>We re<b>fund</b> within
<span class=old>14</span> 30<sup><a href="#n1">[1]</a></sup>&nbsp;days<sup>2</sup>.
<table><tr><th>Plan<th>Days<tr><td><p>Team</p><td>30<sup>1</sup></table>
<ul><li>Ask<br>us<li>Wait</ul></section>
<div role="heading" aria-level="2"><a name="gifts"></a>Gift cards</div>Never.
"""


def test_a_help_centre_article():
    document = read_document(ARTICLE.encode(), "p.html")
    assert anchors(document) == ["h_01", "fees--limits", "gifts", "gift-cards"]
    assert texts(document)[2:7] == [
        *("We refund within 30 days².", "Plan | Days", "Team | 30¹", "Ask us", "Wait")
    ]
    assert check(document, "We refund within 30 days.", "p#h_01") is None
    assert check(document, "Team | 301") and check(document, "Never.", "p#h_01")
    assert check(document, "Gift cards Always.").notes[0].startswith("closest, p.html:8:")


@pytest.mark.parametrize(
    ("declared", "encoding", "text"),
    [
        ("Shift_JIS", "shift_jis", "返金は30日以内"),
        ("windows-1251", "cp1251", "Возврат 30 дней"),
        ("iso-8859-1", "cp1252", "“30 €”"),
        ("iso-8859-15", "iso-8859-15", "30 €"),
        ("windows-1252", "utf-8", "“30 €”"),
        ("utf-8", "utf-16", "“30 €”"),
    ],
)
def test_a_declared_encoding_is_used_unless_the_bytes_deny_it(declared, encoding, text):
    page = f'<meta http-equiv=Content-Type content="text/html; charset={declared}"><p>{text}'
    assert texts(read_document(page.encode(encoding), "p.htm")) == [text]


@pytest.mark.parametrize(
    ("data", "file", "cause"),
    [
        (b"<meta charset=hex><p>\xe9", "p.html", 'declares the encoding "hex"'),
        (b"<div id=root></div><script>start()</script>", "p.html", "may need scripts"),
        (b"<!DOCTYPE html><p>Sign in", "p.pdf", "its content is HTML"),
        (b"\xd0\xcf\x11\xe0....", "p.docx", "old .doc format"),
        (b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "p.docx", "encrypted"),
        (b"{\\rtf1 {\\v hidden}}", "p.txt", "Rich Text"),
        (b"version https://git-lfs.example/spec/v1", "p.pdf", "Git LFS pointer"),
        (b"text", "p.odt", 'a ".odt" document'),
    ],
)
def test_a_file_that_is_not_what_it_seems_is_named(data, file, cause):
    assert cause in refusal(data, file).message


def test_markdown_keeps_its_lines_past_what_is_hidden():
    text = (
        "# A\n\n<!-- a\nb -->\n\n{/* note */}\n\none ~~x\ny~~\ntwo\n\n<div>\n<p>three</p>\n</div>"
    )
    _, second, third = read_document(text.encode(), "p.md").passages
    assert (second.line_of(second.text.index("two")), third.line) == (10, 13)


def test_a_site_generators_comment_is_left_out():
    text = "a {/* x */} b\n\n{%- comment -%}\nx\n\n# x\n{% endcomment %}\n\nc {% comment %} d"
    passages = read_document(text.encode(), "p.md").passages
    assert [(p.text, p.line) for p in passages] == [("a  b", 1), ("c {% comment %} d", 9)]


def test_plain_text_has_headings_where_it_is_set_out_so():
    text = (
        "Refunds\n=======\n\n1. The window\n\nWe refund <for> *30*\ndays.\n\n1.1 Gifts\n\n"
        "1. Ask us.\n2. Wait.\n\nFEES\nThere are none.\n"
    )
    document = read_document(text.encode(), "p.txt")
    assert anchors(document) == ["refunds", "1-the-window", "11-gifts", "fees"]
    assert check(document, "We refund <for> *30* days. 1.1 Gifts", "p#1-the-window") is None
    assert check(document, "There are none.", "p#1-the-window").help == "the text is now in p#fees"
