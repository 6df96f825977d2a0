"""Small DOCX and PDF files, written by the test that reads them."""

import io
import zipfile

import pytest

from pursuant import InputError
from pursuant.sources import Cite, Library, read_document

_SPACES = (
    'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" '
    'xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006"'
)


def zipped(parts):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def docx_parts(body, **related):
    def links(targets):
        each = (f'<Relationship Type="x/{kind}" Target="{to}"/>' for kind, to in targets.items())
        return f"<Relationships>{''.join(each)}</Relationships>"

    return {
        "_rels/.rels": links({"officeDocument": "/word/main.xml"}),
        "word/_rels/main.xml.rels": links({kind: f"{kind}.xml" for kind in related}),
        "word/main.xml": f"<w:document {_SPACES}><w:body>{body}</w:body></w:document>",
        **{f"word/{k}.xml": f"<w:{k} {_SPACES}>{xml}</w:{k}>" for k, xml in related.items()},
    }


def docx(body, **related):
    return zipped(docx_parts(body, **related))


def run(text, properties=""):
    return f"<w:r><w:rPr>{properties}</w:rPr><w:t>{text}</w:t></w:r>"


def paragraph(*runs, style=""):
    styled = f'<w:pPr><w:pStyle w:val="{style}"/></w:pPr>' if style else ""
    return f"<w:p>{styled}{''.join(r if r.startswith('<') else run(r) for r in runs)}</w:p>"


def shown(text, y, x=72, size=12, font="R", before=""):
    """One line of a PDF page. Fonts: R is regular, B is bold, and in L the byte 1 is a ligature."""
    return f"q {before} BT /{font} {size} Tf {x} {y} Td ({text}) Tj ET Q\n"


def pdf(*pages, outline=(), trailer="", page_keys=""):
    """`outline` is of (title, page index)."""
    font = "<</Type/Font/Subtype/Type1/BaseFont/{}>>".format
    ligature = font("Helvetica/Encoding<</Differences[1/fi]>>")
    fonts = f"/R{font('Helvetica')}/B{font('Helvetica-Bold')}/L{ligature}"
    kids, marks = [f"{4 + 2 * n} 0 R" for n in range(len(pages))], 4 + 2 * len(pages)
    objects = [
        "<</Type/Catalog/Pages 2 0 R/Outlines 3 0 R>>",
        f"<</Type/Pages/Count {len(pages)}/Kids[{' '.join(kids)}]>>",
        f"<</First {marks} 0 R>>" if outline else "<<>>",
    ]
    for content in pages:
        objects += [
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Contents {len(objects) + 2} 0 R"
            f"/Resources<</Font<<{fonts}>>/ExtGState<</Clear<</ca 0>>>>>>{page_keys}>>",
            f"<</Length {len(content)}>>stream\n{content}\nendstream",
        ]
    for number, (title, page) in enumerate(outline, 1):
        after = f"/Next {marks + number} 0 R" if number < len(outline) else ""
        objects.append(f"<</Title({title})/Parent 3 0 R/Dest[{kids[page]}/Fit]{after}>>")
    text, table = "%PDF-1.7\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(text):010} 00000 n \n"
        text += f"{number} 0 obj\n{content}\nendobj\n"
    end = f"trailer<</Size {len(objects) + 1}/Root 1 0 R{trailer}>>\nstartxref\n{len(text)}\n%%EOF"
    return (text + table + end).encode("latin-1")


def texts(document):
    return [" ".join(passage.text.split()) for passage in document.passages]


def anchors(document):
    return [anchor for section in document.sections for anchor in section.anchors]


def check(document, quote, doc="p"):
    """What is wrong with a cite of the document, or None."""
    return Library({"p": document}).check(Cite(doc, quote), "rule r")


def refusal(data, file, read=read_document):
    with pytest.raises(InputError) as raised:
        read(data, file)
    return raised.value.problems[0]
