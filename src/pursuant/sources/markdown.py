"""Markdown documents. Comments, hidden elements and struck-through text are left out."""

from __future__ import annotations

import re
from collections.abc import Iterator
from html.parser import HTMLParser

from markdown_it import MarkdownIt
from markdown_it.token import Token

from pursuant.sources.document import Document, Passage

_PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
_FRONT_MATTER = re.compile(
    r"\A(---|\+\+\+)[ \t]*\n[\w\"'#].*?\n(\1|\.\.\.)[ \t]*(\n|\Z)", re.DOTALL
)
_EXPLICIT_ID = re.compile(r"\{:? ?#([\w.:-]+) ?\}\s*$")
_UNSEEN_TAGS = {"s", "del", "strike", "script", "style", "template"}
_UNSEEN_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden|line-through", re.I)
_INLINE_TAGS = {"a", "b", "code", "em", "i", "ins", "mark", "span", "strong", "sub", "sup", "u"}
_VOID_TAGS = {"br", "hr", "img", "input", "link", "meta", "wbr"}


def read_markdown(text: str, file: str) -> Document:
    return Document.of(file, _passages(parse_markdown(text)))


def parse_markdown(text: str) -> list[Token]:
    if front := _FRONT_MATTER.match(text):
        text = "\n" * front[0].count("\n") + text[front.end() :]
    return _PARSER.parse(text)


def visible_text(inline: Token) -> str:
    """What a reader sees of one heading or one cell, where a line ends with <br>."""
    seen = _Visible()
    for token in inline.children or ():
        is_break = token.type == "html_inline" and re.fullmatch(r"<br ?/?>", token.content, re.I)
        seen.inline([Token("hardbreak", "br", 0) if is_break else token])
    return "".join(seen.parts)


def _passages(tokens: list[Token]) -> Iterator[Passage]:
    seen = _Visible()
    line, in_row = 1, False
    for token in tokens:
        if token.map and not in_row:
            line = token.map[0] + 1
        if token.type == "inline":
            seen.inline(token.children or [])
        elif token.type in ("fence", "code_block"):
            seen.handle_data(token.content)
            yield seen.take(line + (token.type == "fence"))
        elif token.type == "html_block":
            seen.feed(token.content)
            yield seen.take(line)
        elif token.type == "tr_open":
            in_row = True
        elif token.type in ("td_close", "th_close"):
            seen.handle_data(" | ")
        elif token.type in ("paragraph_close", "tr_close", "heading_close"):
            in_row = False
            yield seen.take(line, int(token.tag[1]) if token.type == "heading_close" else 0)


class _Visible(HTMLParser):
    """Collects the text that a reader would see, through any HTML in the Markdown."""

    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self.ids: list[str] = []
        self.unseen: list[str] = []  # open tags, from the first that hides its content

    def inline(self, tokens: list[Token]) -> None:
        for token in tokens:
            if token.type in ("text", "code_inline"):
                self.handle_data(token.content)
            elif token.type in ("softbreak", "hardbreak"):
                self.parts.append("\n")
            elif token.type == "html_inline":
                self.feed(token.content)
            elif token.type in ("s_open", "s_close"):
                self.feed("<s>" if token.type == "s_open" else "</s>")

    def take(self, line: int, level: int = 0) -> Passage:
        text, ids = "".join(self.parts).rstrip().removesuffix(" |"), self.ids
        self.parts, self.ids = [], []
        if explicit := _EXPLICIT_ID.search(text):
            text = text[: explicit.start()].rstrip()
            ids.append(explicit[1])
        return Passage(text, line, level, tuple(ids))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        values = dict(attrs)
        hides = tag in _UNSEEN_TAGS or "hidden" in values
        if self.unseen or hides or _UNSEEN_STYLE.search(values.get("style") or ""):
            if tag not in _VOID_TAGS:
                self.unseen.append(tag)
            return
        if anchor := values.get("id") or (tag == "a" and values.get("name")):
            self.ids.append(anchor)
        if tag not in _INLINE_TAGS:
            self.parts.append(" ")

    def handle_endtag(self, tag: str) -> None:
        while tag in self.unseen and self.unseen.pop() != tag:
            pass

    def handle_data(self, data: str) -> None:
        self.parts.append("\n" * data.count("\n") if self.unseen else data)

    def handle_comment(self, data: str) -> None:
        self.parts.append("\n" * data.count("\n"))
