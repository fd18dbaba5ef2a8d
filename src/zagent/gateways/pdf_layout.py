"""Lays out rows of wrapped text on A4 pages. All lengths are in points."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from fpdf import FPDF

from zagent.gateways.pdf_fonts import MAIN_FAMILY, find_shaping_direction, sanitize_line

MARGIN = 56
CONTENT_WIDTH = 595 - 2 * MARGIN
CONTENT_BOTTOM = 842 - 68
TEXT_COLOR, MUTED_COLOR, BORDER_COLOR, FILL_COLOR = "#1a1f29", "#5a6372", "#d5d9e0", "#f3f5f8"
_MAX_UNSPLIT_HEIGHT = 200
"""A taller row may continue on the next page. A shorter one moves there whole."""


@dataclass(frozen=True)
class TextStyle:
    size: float = 10
    is_bold: bool = False
    color: str = TEXT_COLOR

    @property
    def line_height(self) -> float:
        return self.size * 1.45


@dataclass(frozen=True)
class Cell:
    x: float
    """The offset from the left margin."""
    width: float
    texts: Sequence[tuple[str, TextStyle]]
    align: str = "L"


@dataclass(frozen=True)
class Row:
    cells: Sequence[Cell]
    padding: float = 0
    """Inside each cell, on all sides."""
    fill_color: str | None = None
    rule_color: str | None = None
    """The color of a line under the row."""


@dataclass(frozen=True)
class _Line:
    text: str
    style: TextStyle
    direction: str | None


@dataclass
class Layout:
    """Collects drawing operations by page, because a footer needs the final page count."""

    pdf: FPDF
    pages: list[list[Callable[[], None]]] = field(default_factory=lambda: [[]])
    y: float = MARGIN

    def add_page(self) -> None:
        self.pages.append([])
        self.y = MARGIN

    def require_height(self, height: float) -> None:
        if self.y + height > CONTENT_BOTTOM and self.y > MARGIN:
            self.add_page()

    def measure_width(self, text: str, style: TextStyle) -> float:
        lines = self._wrap_text(text, style, CONTENT_WIDTH)
        return max((self._measure_line(line) for line in lines), default=0)

    def add_rule(self, color: str, thickness: float = 0.5) -> None:
        self.add_box(0, CONTENT_WIDTH, thickness, color)

    def add_box(self, x: float, width: float, height: float, color: str, radius: float = 0) -> None:
        y = self.y

        def draw_box() -> None:
            self.pdf.set_fill_color(color)
            self.pdf.rect(MARGIN + x, y, width, height, "F", bool(radius), radius)

        self.pages[-1].append(draw_box)

    def add_row(self, row: Row, header: Row | None = None) -> None:
        """Add `row`, repeating `header` at the top of each page that it starts."""
        columns = [
            [
                line
                for text, style in cell.texts
                for line in self._wrap_text(text, style, cell.width - 2 * row.padding)
            ]
            for cell in row.cells
        ]
        height = _measure_columns(columns) + 2 * row.padding
        needs_page = self.y + min(height, _MAX_UNSPLIT_HEIGHT) > CONTENT_BOTTOM
        while True:
            if needs_page:
                self.add_page()
                if header:
                    self.add_row(header)
            available_height = max(CONTENT_BOTTOM - self.y - 2 * row.padding, 0)
            page_columns = [_pop_fitting_lines(lines, available_height) for lines in columns]
            self._add_columns(row, page_columns)
            if not (needs_page := any(columns)):
                return

    def draw_pages(self, build_footer: Callable[[int, int], Sequence[Cell]]) -> None:
        for page_number, operations in enumerate(self.pages, 1):
            if page_number > 1:
                self.pdf.add_page()
            for operation in operations:
                operation()
            for cell in build_footer(page_number, len(self.pages)):
                for text, style in cell.texts:
                    for line in self._wrap_text(text, style, cell.width)[:1]:
                        self._draw_line(line, cell.x, CONTENT_BOTTOM + 26, cell.width, cell.align)

    def _add_columns(self, row: Row, columns: list[list[_Line]]) -> None:
        height = _measure_columns(columns) + 2 * row.padding
        left = row.cells[0].x
        width = row.cells[-1].x + row.cells[-1].width - left
        if row.fill_color:
            self.add_box(left, width, height, row.fill_color)
        for cell, lines in zip(row.cells, columns, strict=True):
            x, y = cell.x + row.padding, self.y + row.padding
            text_width = cell.width - 2 * row.padding
            for line in lines:
                self.pages[-1].append(partial(self._draw_line, line, x, y, text_width, cell.align))
                y += line.style.line_height
        self.y += height
        if row.rule_color:
            self.add_box(left, width, 0.5, row.rule_color)

    def _select_font(self, line: _Line) -> None:
        self.pdf.set_font(MAIN_FAMILY, "B" if line.style.is_bold else "", line.style.size)
        self.pdf.set_text_shaping(bool(line.direction), direction=line.direction)

    def _measure_line(self, line: _Line) -> float:
        self._select_font(line)
        return self.pdf.get_string_width(line.text)

    def _wrap_text(self, text: str, style: TextStyle, width: float) -> list[_Line]:
        lines = []
        for paragraph in map(sanitize_line, text.splitlines()):
            line = _Line(paragraph, style, find_shaping_direction(paragraph))
            if self._measure_line(line) <= width:
                lines.append(line)
                continue
            texts = self.pdf.multi_cell(
                width, text=paragraph, align="L", dry_run=True, output="LINES"
            )
            assert isinstance(texts, list)
            lines += [_Line(line_text, style, line.direction) for line_text in texts]
        return lines

    def _draw_line(self, line: _Line, x: float, y: float, width: float, align: str) -> None:
        self._select_font(line)
        self.pdf.set_text_color(line.style.color)
        self.pdf.set_xy(MARGIN + x, y)
        self.pdf.cell(width, line.style.line_height, line.text, align=align)


def _measure_columns(columns: list[list[_Line]]) -> float:
    return max(sum(line.style.line_height for line in lines) for lines in columns)


def _pop_fitting_lines(lines: list[_Line], height: float) -> list[_Line]:
    fitting_lines = []
    while lines and (height := height - lines[0].style.line_height) >= -0.01:
        fitting_lines.append(lines.pop(0))
    return fitting_lines
