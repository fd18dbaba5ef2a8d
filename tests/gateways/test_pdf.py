import io
import re

import pypdfium2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from zagent.domain.core.blocks import (
    Appendix,
    Fields,
    Heading,
    Paragraph,
    Parties,
    Party,
    Signatures,
    Signer,
    Stamp,
    Table,
    Totals,
)
from zagent.gateways.pdf import render_pdf


def extract_page_texts(data):
    return [
        " ".join(page.get_textpage().get_text_range().split())
        for page in pypdfium2.PdfDocument(io.BytesIO(data))
    ]


def render_in_all_blocks(text):
    """Render a PDF with `text` as its title and in every kind of block."""
    blocks = [Heading(text), Paragraph(text), Table(((text,),)), Signatures((Signer("By", text),))]
    return render_pdf(text, blocks)


@pytest.mark.parametrize(
    "text",
    [
        "Łucja Nguyễn",
        "Жанна Ελένη",
        "山田さくら张伟김민수",
        "₹₩€★✓→",
        '<img src="x"/> &amp; <b> {nb}',
    ],
)
def test_names_symbols_and_markup_are_printed_as_typed(text):
    (page,) = extract_page_texts(render_in_all_blocks(text))
    assert page.replace(" ", "").count(text.replace(" ", "")) == 6  # Including the footer.


def list_glyph_offsets(text):
    """Return the horizontal position of each character that is drawn for the paragraph `text`."""
    document = pypdfium2.PdfDocument(render_pdf("", [Paragraph(text)]))
    text_page = document[0].get_textpage()
    return {
        text_page.get_text_range(index, 1): text_page.get_charbox(index)[0]
        for index in range(text_page.count_chars())
    }


@pytest.mark.parametrize("name", ["שרה כן", "نادر حسم"])
def test_right_to_left_names_run_from_right_to_left(name):
    offsets = list_glyph_offsets(f"For {name}")
    name_offsets = [offsets[letter] for letter in name.replace(" ", "")]
    assert name_offsets == sorted(name_offsets, reverse=True)
    assert offsets["F"] < min(name_offsets)


@pytest.mark.parametrize(
    ("shaped_text", "unshaped_text"), [("محمد", "م\u200cح\u200cم\u200cد"), ("क्षमा", "क्\u200cषमा")]
)
def test_arabic_letters_join_and_devanagari_conjuncts_form(shaped_text, unshaped_text):
    bitmaps = [
        pypdfium2.PdfDocument(render_pdf("", [Paragraph(text)]))[0].render().to_pil().tobytes()
        for text in (shaped_text, unshaped_text)
    ]
    assert bitmaps[0] != bitmaps[1]


def test_the_stamp_is_on_every_page_with_parties_fields_and_totals():
    blocks = [
        Stamp("Cancelled", "bad"),
        Parties((Party("From", "Mara", "1 Quay"), Party("To", "Nimbus"))),
        Fields((("PO number", "PO-7"),)),
        Totals((("Net", "$10"), ("Total", "$12"))),
        Appendix("Audit trail"),
    ]
    first_page, second_page = extract_page_texts(render_pdf("Invoice", blocks))
    for expected_text in ("Cancelled", "1 Quay", "Nimbus", "PO-7", "Total $12"):
        assert expected_text in first_page
    assert "Cancelled" in second_page and "Audit trail" in second_page


def test_no_name_depends_on_the_fonts_of_its_reader():
    data = render_in_all_blocks("Łucja 山田 김 ★")
    fonts = set(re.findall(rb"/BaseFont /(\S+)", data))
    assert len(fonts) == data.count(b"/FontFile") >= 3


def test_a_character_that_cannot_be_drawn_is_spelled_out():
    assert "Mia [U+1F984]" in extract_page_texts(render_in_all_blocks("Mia 🦄"))[0]


def test_a_long_table_runs_over_numbered_pages_and_loses_nothing():
    rows = (*((f"Reel {n}", f"${n}") for n in range(40)), ("word " * 1500, "$1"))
    blocks = [
        Table(rows, header=("Item", "Amount"), total=("Total", "$781"), has_amount_column=True)
    ]
    data = render_pdf("Invoice", blocks)
    pages = extract_page_texts(data)

    for number, page in enumerate(pages, 1):
        assert f"Page {number} of {len(pages)}" in page
        assert "Item Amount" in page
    assert " ".join(pages).count("word") == 1500
    assert "Total $781" in pages[-1]
    assert render_pdf("Invoice", blocks) == data


@settings(max_examples=10)
@given(st.text(max_size=20))
def test_any_text_can_be_printed(text):
    assert "Page 1 of" in extract_page_texts(render_in_all_blocks(text))[0]
