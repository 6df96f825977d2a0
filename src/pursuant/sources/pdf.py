"""PDF documents. A passage's number is its page's."""

from __future__ import annotations

from typing import Any

import pypdfium2  # type: ignore[import-untyped]

from pursuant.base import limits
from pursuant.base.errors import Place, bad_input
from pursuant.sources.document import Document
from pursuant.sources.pdf_layout import Bookmark, lay_out
from pursuant.sources.pdf_page import Line, Page

_LOCKED = (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY)
_STAMP = 80  # characters that a scanner or a signing service may add to a picture of a page
_ORIGINAL = "use the file that it was made from, or save its text as Markdown"


def read_pdf(data: bytes, file: str) -> Document:
    try:
        with pypdfium2.PdfDocument(data) as pdf:
            if len(pdf) > limits.PDF_PAGES:
                message = f"this PDF has over {limits.PDF_PAGES:,} pages"
                raise bad_input("too-large", message, Place(file), "keep only the policy's pages")
            pages = _pages(pdf, file)
            return Document.of(file, lay_out(pages, _outline(pdf)), "page")
    except pypdfium2.PdfiumError as error:
        if getattr(error, "err_code", None) in _LOCKED:
            message, help = "this PDF is encrypted", "save a copy with no password"
            raise bad_input("encrypted-document", message, Place(file), help) from None
        message = "this PDF is damaged or cut short"
        raise bad_input("bad-document", message, Place(file), "export it again") from None


def _pages(pdf: Any, file: str) -> list[list[Line]]:
    pages, scanned = [], []
    for number, opened in enumerate(pdf, 1):
        page = Page(opened, number)
        pages.append(page.lines())
        if page.is_picture and sum(len(line.text) for line in pages[-1]) < _STAMP:
            scanned.append(number)
        opened.close()
    # One picture among pages of text is a cover or a figure.
    if len(scanned) * 2 > len(pages):
        message = "this PDF is scanned: its pages are pictures, and any text behind them is unseen"
        raise bad_input(
            "scanned-document", message, Place(file, scanned[0], unit="page"), _ORIGINAL
        )
    text = "".join(line.text for lines in pages for line in lines)
    if not text:
        message = "this PDF has no text that can be seen: it may be scanned, or drawn as outlines"
        raise bad_input("scanned-document", message, Place(file), _ORIGINAL)
    if sum(c == "\ufffd" or not c.isprintable() for c in text) * 5 > len(text):
        message = "the fonts of this PDF do not say which letters they draw"
        raise bad_input("bad-document", message, Place(file), _ORIGINAL)
    return pages


def _outline(pdf: Any) -> list[Bookmark]:
    found = []
    for item in pdf.get_toc():
        target = item.get_dest()
        if target and (index := target.get_index()) is not None:
            found.append(Bookmark(item.get_title(), item.level + 1, index + 1))
    return found
