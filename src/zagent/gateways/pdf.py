"""Renders document blocks as PDF. Import it lazily, because fpdf2 is slow to load."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from itertools import accumulate, batched
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import assert_never

from fpdf import FPDF

from zagent.domain.core.blocks import (
    SIGNATURE_LINES,
    Appendix,
    Block,
    Fields,
    Heading,
    Note,
    Paragraph,
    Parties,
    Signatures,
    Stamp,
    Table,
    Totals,
    render_blocks_as_text,
)
from zagent.gateways.pdf_fonts import add_fonts
from zagent.gateways.pdf_layout import (
    BORDER_COLOR,
    CONTENT_WIDTH,
    FILL_COLOR,
    MARGIN,
    MUTED_COLOR,
    TEXT_COLOR,
    Cell,
    Layout,
    Row,
    TextStyle,
)

_BODY, _BOLD = TextStyle(), TextStyle(is_bold=True)
_TITLE, _HEADING = TextStyle(21, is_bold=True), TextStyle(11, is_bold=True)
_SMALL, _LABEL = TextStyle(8.5, color=MUTED_COLOR), TextStyle(8.5, True, MUTED_COLOR)
_SIGNATURE = TextStyle(14, color="#1d3f8f")
# The text color and the fill color of each tone.
_STAMP_COLORS = {
    "neutral": ("#3d4655", "#e6e9ee"),
    "good": ("#14603a", "#ddf3e6"),
    "warn": ("#7a4b00", "#fdefcf"),
    "bad": ("#ffffff", "#b3261e"),
}
_COLUMN_GAP = 24
_CELL_PADDING = 6
_FIXED_CREATION_DATE = datetime(2000, 1, 1, tzinfo=UTC)
_BANNER_COLOR, _BANNER_HEIGHT, _BANNER_PADDING = "#11352c", 150, 20
_BANNER_SUBTITLE = TextStyle(11, color="#d7f272")


@dataclass(frozen=True)
class Banner:
    """A colored panel that replaces the plain title. `photo` is a square JPEG."""

    subtitle: str
    photo: bytes | None


def render_pdf(title: str, blocks: Sequence[Block], banner: Banner | None = None) -> bytes:
    """Render a PDF. The output is deterministic for the same `title` and `blocks`."""
    pdf = FPDF(unit="pt", format="A4")
    pdf.c_margin = 0
    pdf.set_auto_page_break(False)
    pdf.alias_nb_pages("")  # Otherwise "{nb}" in a user's text becomes the page count.
    pdf.set_title(title.encode(errors="replace").decode())
    pdf.set_creator("zagent")
    pdf.set_creation_date(_FIXED_CREATION_DATE)
    stamp = next((block for block in blocks if isinstance(block, Stamp)), None)
    footer_text = f"{stamp.text} · {title}" if stamp else title

    def build_footer(page_number: int, page_count: int) -> list[Cell]:
        page_text = f"Page {page_number} of {page_count}"
        return [
            Cell(0, CONTENT_WIDTH - 90, [(footer_text, _SMALL)]),
            Cell(0, CONTENT_WIDTH, [(page_text, _SMALL)], "R"),
        ]

    with TemporaryDirectory(prefix="zagent-fonts-") as font_directory:
        text = f"{footer_text} {banner.subtitle if banner else ''} {render_blocks_as_text(blocks)}"
        add_fonts(pdf, text, Path(font_directory))
        pdf.add_page()
        layout = Layout(pdf)
        if banner:
            _add_banner(layout, title, banner)
        else:
            _add_title(layout, title, stamp)
        for block in blocks:
            _add_block(layout, block, stamp)
        layout.draw_pages(build_footer)
        return bytes(pdf.output())


def _add_banner(layout: Layout, title: str, banner: Banner) -> None:
    top, text_x = layout.y, _BANNER_PADDING
    layout.add_box(0, CONTENT_WIDTH, _BANNER_HEIGHT, _BANNER_COLOR, radius=12)
    if banner.photo:
        size = _BANNER_HEIGHT - 2 * _BANNER_PADDING
        x, y = MARGIN + _BANNER_PADDING, top + _BANNER_PADDING
        layout.pages[-1].append(partial(_draw_photo, layout.pdf, banner.photo, x, y, size))
        text_x += size + _BANNER_PADDING
    # Long text gets a smaller title and a higher position, so that it stays inside the panel.
    is_short = len(title) <= 20 and len(banner.subtitle) <= 100
    texts = [(title, TextStyle(26 if is_short else 13, True, "#ffffff"))]
    texts.append((banner.subtitle, _BANNER_SUBTITLE))
    layout.y += 42 if is_short else _BANNER_PADDING
    layout.add_row(Row([Cell(text_x, CONTENT_WIDTH - text_x - _BANNER_PADDING, texts)]))
    layout.y = max(layout.y, top + _BANNER_HEIGHT) + 16


def _draw_photo(pdf: FPDF, photo: bytes, x: float, y: float, size: float) -> None:
    with pdf.round_clip(x, y, size):
        pdf.image(io.BytesIO(photo), x, y, size, size)


def _add_title(layout: Layout, title: str, stamp: Stamp | None) -> None:
    top, title_width = layout.y, float(CONTENT_WIDTH)
    if stamp:
        text_color, fill_color = _STAMP_COLORS[stamp.tone]
        style = TextStyle(11, True, text_color)
        width = min(layout.measure_width(stamp.text, style) + 26, CONTENT_WIDTH / 2)
        layout.y += 3
        layout.add_box(CONTENT_WIDTH - width, width, style.line_height + 10, fill_color, radius=4)
        layout.add_row(Row([Cell(CONTENT_WIDTH - width, width, [(stamp.text, style)], "C")], 5))
        layout.y, title_width = top, CONTENT_WIDTH - width - 12
    layout.add_row(Row([Cell(0, title_width, [(title or " ", _TITLE)])]))
    layout.y += 10
    layout.add_rule(TEXT_COLOR, 1.2)
    layout.y += 12


def _add_text(layout: Layout, text: str, style: TextStyle, before: float, after: float) -> None:
    layout.y += before
    layout.add_row(Row([Cell(0, CONTENT_WIDTH, [(text, style)])]))
    layout.y += after


def _add_block(layout: Layout, block: Block, stamp: Stamp | None) -> None:
    match block:
        case Heading(text):
            layout.require_height(80)
            _add_text(layout, text, _HEADING, 9, 2)
        case Paragraph(text):
            _add_text(layout, text, _BODY, 0, 4)
        case Note(text):
            _add_text(layout, text, _SMALL, 4, 4)
        case Table():
            _add_table(layout, block)
        case Signatures():
            _add_signatures(layout, block)
        case Parties(parties):
            columns = [
                [(party.role, _LABEL), (party.name, _HEADING), (party.details, _BODY)]
                for party in parties
            ]
            layout.y += 6
            layout.add_row(Row(_build_even_cells(columns, _COLUMN_GAP)))
            layout.y += 10
        case Fields(rows):
            _add_fields(layout, rows)
        case Totals(rows):
            _add_totals(layout, rows)
        case Appendix(text):
            layout.add_page()
            _add_title(layout, text, stamp)
        case Stamp():
            pass  # Drawn with the title.
        case _:
            assert_never(block)


def _build_even_cells(columns: Sequence[Sequence[tuple[str, TextStyle]]], gap: float) -> list[Cell]:
    columns = columns or [[]]
    pitch = (CONTENT_WIDTH + gap) / len(columns)
    return [Cell(index * pitch, pitch - gap, texts) for index, texts in enumerate(columns)]


def _add_fields(layout: Layout, rows: Sequence[tuple[str, str]]) -> None:
    layout.y += 4
    for batch in batched(rows, 4 if len(rows) <= 4 else 3, strict=False):
        # Columns are even, except that a long value, such as an id, takes the width that it needs.
        widths = _calculate_column_widths(
            [max(layout.measure_width(value, _BOLD) + 18, 120) for _, value in batch]
        )
        cells = [
            Cell(sum(widths[:index]), widths[index], [(label, _SMALL), (value, _BOLD)])
            for index, (label, value) in enumerate(batch)
        ]
        layout.add_row(Row(cells, 8, FILL_COLOR))
    layout.y += 10


def _add_totals(layout: Layout, rows: Sequence[tuple[str, str]]) -> None:
    layout.require_height(24 * len(rows))
    for number, (label, amount) in enumerate(rows, 1):
        is_last = number == len(rows)
        style = _HEADING if is_last else _BODY
        cells = [
            Cell(CONTENT_WIDTH - 270, 150, [(label, style)]),
            Cell(CONTENT_WIDTH - 120, 120, [(amount, style)], "R"),
        ]
        if not is_last:
            layout.y -= 4
        layout.add_row(Row(cells, _CELL_PADDING, FILL_COLOR if is_last else None))
    layout.y += 10


def _calculate_column_widths(natural_widths: list[float]) -> list[float]:
    """Narrow only the widest columns until the table fits, then share the remaining width."""
    widths, remaining_width = list(natural_widths), float(CONTENT_WIDTH)
    for rank, index in enumerate(sorted(range(len(widths)), key=natural_widths.__getitem__)):
        widths[index] = min(widths[index], remaining_width / (len(widths) - rank))
        remaining_width -= widths[index]
    return [width * CONTENT_WIDTH / sum(widths) for width in widths]


def _add_table(layout: Layout, table: Table) -> None:
    if not table.all_rows:
        return
    column_count = max(map(len, table.all_rows))
    size = 10 if column_count <= 4 else 8.5
    body_style, bold_style = TextStyle(size), TextStyle(size, is_bold=True)
    natural_widths = []
    for index in range(column_count):
        texts = [row[index] for row in table.all_rows if index < len(row)]
        text_width = layout.measure_width(max(texts, key=len)[:200], bold_style)
        natural_widths.append(max(text_width, 20) + 2 * _CELL_PADDING + 4)
    widths = _calculate_column_widths(natural_widths)
    offsets = list(accumulate(widths, initial=0.0))

    def build_row(texts: Sequence[str], style: TextStyle, fill_color: str | None = None) -> Row:
        cells = [
            Cell(
                offsets[index],
                widths[index],
                [(text, style) for text in texts[index : index + 1]],
                "R" if table.has_amount_column and index == column_count - 1 else "L",
            )
            for index in range(column_count)
        ]
        return Row(cells, _CELL_PADDING, fill_color, BORDER_COLOR)

    layout.y += 4
    layout.require_height(60)
    if header := build_row(table.header, _LABEL, FILL_COLOR) if table.header else None:
        layout.add_row(header)
    else:
        layout.add_rule(BORDER_COLOR)
    for texts_in_row in table.rows:
        layout.add_row(build_row(texts_in_row, body_style), header)
    if table.total:
        layout.add_row(build_row(table.total, bold_style, FILL_COLOR), header)
    layout.y += 10


def _add_signatures(layout: Layout, block: Signatures) -> None:
    has_blank_lines = not any(signer.status for signer in block.signers)
    layout.require_height(160 if has_blank_lines else 100)
    layout.y += 6
    names = [[(signer.role, _LABEL), (signer.name, _BOLD)] for signer in block.signers]
    layout.add_row(Row(_build_even_cells(names, _COLUMN_GAP)))
    signature_lines = (
        [[("", label)] * len(block.signers) for label in SIGNATURE_LINES]
        if has_blank_lines
        else [[(signer.signed_name, signer.status) for signer in block.signers]]
    )
    for signature_line in signature_lines:
        layout.y += 4
        marks = [[(signed_name or " ", _SIGNATURE)] for signed_name, _ in signature_line]
        layout.add_row(Row(_build_even_cells(marks, _COLUMN_GAP)))
        captions = _build_even_cells([[(text, _SMALL)] for _, text in signature_line], _COLUMN_GAP)
        for cell in captions:
            layout.add_box(cell.x, cell.width, 0.5, MUTED_COLOR)
        layout.y += 3
        layout.add_row(Row(captions))
    layout.y += 8
