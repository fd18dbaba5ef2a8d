"""Formatting that changes a term reaches the model: numbering, strikethrough, formats, fields."""

import zipfile
from datetime import date
from io import BytesIO
from pathlib import Path

import docx
import openpyxl
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.comments import Comment
from openpyxl.styles import Font
from reportlab.pdfbase.pdfdoc import PDFArray, PDFDictionary, PDFName, PDFString

from tests.support.files import build_pdf, build_zip, save_to_bytes
from zagent.gateways.documents import read_document

FILES_DIRECTORY = Path(__file__).parent / "files"
RELATIONSHIPS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def read_lines(data):
    return read_document("file", data).text.splitlines()


def build_run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def build_relationships(*links):
    items = "".join(
        f'<Relationship Id="r{index}" Type="{RELATIONSHIPS}/{kind}" Target="{target}"/>'
        for index, (kind, target) in enumerate(links)
    )
    namespace = "http://schemas.openxmlformats.org/package/2006/relationships"
    return f'<Relationships xmlns="{namespace}">{items}</Relationships>'


def create_word_document(*paragraphs):
    document = docx.Document()
    for paragraph in paragraphs:
        document.element.body.insert(-1, parse_xml(f"<w:p {nsdecls('w')}>{paragraph}</w:p>"))
    return document


def test_word_marks_deletions_and_gives_comments_boxes_headers_and_footers():
    document = create_word_document(
        f"{build_run('Fee: ')}<w:del><w:r><w:delText>$900</w:delText></w:r></w:del>"
        f"<w:ins>{build_run(' $500')}</w:ins>",
        build_run("Exclusive ", "<w:strike/>") + build_run("for ever", "<w:b/><w:dstrike/>"),
        f"<w:moveFrom>{build_run('Net 60')}</w:moveFrom>"
        f"<w:moveTo>{build_run(' Net 30')}</w:moveTo>",
        "<w:r><w:t>1</w:t><w:noBreakHyphen/><w:t>2 posts_a *week*</w:t></w:r>",
        '<w:r><w:fldChar w:fldCharType="begin"><w:ffData><w:checkBox><w:default w:val="0"/>'
        "<w:checked/></w:checkBox></w:ffData></w:fldChar></w:r>"
        '<w:r><w:fldChar w:fldCharType="end"/>'
        f"</w:r>{build_run(' Paid usage')}",
        '<w:r><w:pict><v:shape xmlns:v="urn:schemas-microsoft-com:vml"><v:textbox><w:txbxContent>'
        f"<w:p>{build_run('Boxed')}</w:p></w:txbxContent></v:textbox></v:shape></w:pict></w:r>",
    )
    document.add_comment(document.add_paragraph("Two edits").runs, "Try three", author="Lou")
    for cell, text in zip(document.add_table(1, 2).rows[0].cells, ("Reel", "2"), strict=True):
        cell.text = text
    document.sections[0].header.paragraphs[0].text = "Draft 4"
    document.sections[0].footer.paragraphs[0].text = "Valid for 7 days"

    assert read_lines(save_to_bytes(document.save)) == [
        "Fee: [struck out: $900] $500",
        "[struck out: Exclusive for ever]",
        "[struck out: Net 60] Net 30",
        "1-2 posts_a *week*",
        "☒ Paid usage",
        "Boxed",
        "Two edits [Comment by Lou: Try three]",
        "Reel | 2",
        *("[Header]", "Draft 4", "[Footer]", "Valid for 7 days"),
    ]


def test_word_clauses_keep_their_numbers_and_footnotes():
    document = create_word_document(
        *(
            f'<w:pPr><w:numPr><w:ilvl w:val="{level}"/><w:numId w:val="90"/></w:numPr></w:pPr>'
            + build_run("Term")
            for level in (0, 1, 2, 3, 1, 0)
        ),
        f'{build_run("Fee")}<w:r><w:footnoteReference w:id="7"/></w:r>',
    )
    levels = [
        ("decimal", "%1."),
        ("decimal", "%1.%2"),
        ("upperLetter", "%3."),
        ("lowerRoman", "%4."),
    ]
    definitions = "".join(
        f'<w:lvl w:ilvl="{level}"><w:start w:val="4"/><w:numFmt w:val="{style}"/>'
        f'<w:lvlText w:val="{pattern}"/></w:lvl>'
        for level, (style, pattern) in enumerate(levels)
    )
    archive = zipfile.ZipFile(BytesIO(save_to_bytes(document.save)))
    parts = {name: archive.read(name) for name in archive.namelist()} | {
        "word/numbering.xml": f'<w:numbering {nsdecls("w")}><w:abstractNum w:abstractNumId="1">'
        f'{definitions}</w:abstractNum><w:num w:numId="90"><w:abstractNumId w:val="1"/></w:num>'
        "</w:numbering>",
        "word/footnotes.xml": f'<w:footnotes {nsdecls("w")}><w:footnote w:id="7"><w:p>'
        f"{build_run('Before tax')}</w:p></w:footnote></w:footnotes>",
        "word/_rels/document.xml.rels": build_relationships(
            ("numbering", "numbering.xml"), ("footnotes", "footnotes.xml")
        ),
    }

    assert [line.strip() for line in read_lines(build_zip(parts))] == [
        *(f"{label} Term" for label in ("4.", "4.4", "D.", "iv.", "4.5", "5.")),
        "Fee[Note 1]",
        "[Note 1] Before tax",
    ]


@pytest.mark.parametrize(
    "load_file",
    [
        (FILES_DIRECTORY / "tracked-changes.doc").read_bytes,  # Saved by LibreOffice.
        lambda: rb"{\rtf1\ansi Fee: {\deleted \'a3900} \'a3500\par}",
    ],
)
def test_older_word_formats_mark_deletions_and_name_what_is_not_read(load_file):
    text, notice = read_lines(load_file())
    assert text == "Fee: [struck out: £900] £500"
    assert "headers, footers" in notice


def test_a_workbook_reads_as_displayed():
    workbook = openpyxl.Workbook()
    sheet = workbook.active
    sheet.append([1850, 0.125, 900, date(2027, 3, 1)])
    sheet.append([CellRichText(TextBlock(InlineFont(strike=True), "Net 60"), " Net 30")])
    sheet.append(["Internal budget"])
    for cell, code in zip(sheet[1], ("[$€-2]#,##0", "0.0%", '"£"0.00', "yyyy-mm-dd"), strict=True):
        cell.number_format = code
    sheet["C1"].font = sheet["D1"].font = Font(strike=True)
    sheet["A1"].comment = Comment("Per reel", "Lou")
    sheet.row_dimensions[3].hidden = True

    assert read_lines(save_to_bytes(workbook.save)) == [
        "€1,850 | 12.5% | [struck out: £900.00] | [struck out: 2027-03-01]",
        "[struck out: Net 60] Net 30",
        "[Comment on cell A1: Per reel]",
        "[Hidden sheets, rows or columns were not read.]",
    ]


def test_powerpoint_gives_slides_in_display_order_with_tables_and_notes():
    namespaces = (
        f'{nsdecls("a", "r")} xmlns:p="http://schemas.openxmlformats.org/presentationml/2006/main"'
    )

    def build_paragraph(text):
        return f"<a:p><a:r><a:t>{text}</a:t></a:r></a:p>"

    def build_slide(text, shapes="", tag="sld"):
        return (
            f"<p:{tag} {namespaces}><p:cSld><p:spTree><p:sp><p:nvSpPr><p:nvPr>"
            f'<p:ph type="body"/></p:nvPr></p:nvSpPr><p:txBody>{build_paragraph(text)}</p:txBody>'
            f"</p:sp>{shapes}</p:spTree></p:cSld></p:{tag}>"
        )

    cells = "".join(
        f"<a:tc><a:txBody>{build_paragraph(text)}</a:txBody></a:tc>" for text in ("Reel", "$700")
    )
    table = (
        f"<p:graphicFrame><a:graphic><a:graphicData><a:tbl><a:tr>{cells}</a:tr></a:tbl>"
        "</a:graphicData></a:graphic></p:graphicFrame>"
    )
    parts = {
        "_rels/.rels": build_relationships(("officeDocument", "ppt/presentation.xml")),
        "ppt/presentation.xml": f"<p:presentation {namespaces}><p:sldIdLst>"
        '<p:sldId r:id="r1"/><p:sldId r:id="r0"/></p:sldIdLst></p:presentation>',
        "ppt/_rels/presentation.xml.rels": build_relationships(
            ("slide", "slides/slide1.xml"), ("slide", "slides/slide2.xml")
        ),
        "ppt/slides/slide1.xml": build_slide("Budget", table),
        "ppt/slides/slide2.xml": build_slide("Spring launch"),
        "ppt/slides/_rels/slide1.xml.rels": build_relationships(("notesSlide", "../notes.xml")),
        "ppt/notes.xml": build_slide("Usage is extra", tag="notes"),
    }

    assert read_lines(build_zip(parts)) == [
        *("[Slide 1]", "Spring launch", "[Slide 2]", "Budget", "Reel | $700"),
        *("[Speaker notes]", "Usage is extra"),
    ]


def test_a_pdf_form_has_each_value_beside_its_label():
    def draw_form(canvas):
        form = canvas.acroForm
        canvas.drawString(50, 700, "Fee:")
        canvas.drawString(300, 700, "Term:")
        canvas.drawString(70, 650, "Paid usage")
        canvas.drawString(220, 650, "Exclusivity")
        canvas.drawString(50, 600, "Territory")
        canvas.drawString(50, 500, "Signed")
        form.choice(value="Europe", options=["Asia", "Europe"], x=50, y=575, height=18)
        form.checkbox(checked=False, x=200, y=647, size=14)
        form.checkbox(checked=True, x=50, y=647, size=14)
        form.textfield(value="90 days", x=340, y=695, height=18)
        form.textfield(value="$1,200", x=150, y=695, height=18)

    assert read_lines(build_pdf(draw_form)) == [
        "Fee: $1,200 Term: 90 days",
        "☒ Paid usage ☐ Exclusivity",
        "Territory Europe",
        "Signed",
    ]


def test_a_pdf_marks_strikethrough_but_not_underlines_or_grid_lines():
    def draw_redline(canvas):
        for y, text, line_offset in ((700, "Fee $900", 4), (650, "Underlined", -1.5)):
            canvas.drawString(50, y, text)
            canvas.line(50, y + line_offset, 50 + canvas.stringWidth(text), y + line_offset)
        canvas.drawString(200, 600, "Chart label")
        canvas.line(50, 604, 500, 604)
        canvas.drawString(50, 550, "Net 60")
        annotation = {
            "Subtype": PDFName("StrikeOut"),
            "Rect": PDFArray([50, 547, 86, 560]),
            "QuadPoints": PDFArray([50, 560, 86, 560, 50, 547, 86, 547]),
            "Contents": PDFString("Too late"),
        }
        canvas._addAnnotation(PDFDictionary(annotation))

    assert read_lines(build_pdf(draw_redline)) == [
        "[struck out: Fee $900]",
        "Underlined",
        "Chart label",
        "[struck out: Net 60] [Comment: Too late]",
    ]
