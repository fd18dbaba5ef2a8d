"""Converts an Office, OpenDocument or RTF file to plain text. Call it only in the sandbox.

`anydoc` parses the file. Its Markdown output is not used, because emphasis and escapes would
prevent a quoted passage from matching the text.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import count, groupby

import anydoc

from zagent.domain.assets.assets import CHECKBOXES
from zagent.domain.core.struck_out_text import mark_struck_out
from zagent.gateways import office_markup

_ROMAN_NUMERALS = {"c": 100, "xc": 90, "l": 50, "xl": 40, "x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1}
# `anydoc` reads tracked deletions in these formats as ordinary text, so they become strikethrough.
_DELETION_REPLACEMENTS = {
    "rtf": (rb"(?<!\\)\\deleted(?![a-z])", rb"\\strike"),
    # [MS-DOC] sprmCFRMarkDel, recognized by the author or date property after it, to sprmCFStrike.
    "doc": (rb"(?s)\x00\x08(?=[\x01\x81].{0,60}?(?:\x63\x48.\x00|\x64\x68))", b"\x37\x08"),
}
_PARTLY_READ_FORMATS = ("doc", "rtf", "odt")
_PARTLY_READ_NOTICE = "[In this file format, headers, footers and some other parts are not read.]"


def extract_office_text(data: bytes, file_format: anydoc.Format) -> str:
    appendix: list[str] = []
    if replacement := _DELETION_REPLACEMENTS.get(file_format):
        data = re.sub(*replacement, data)
    elif data.startswith(b"PK"):
        data, appendix = office_markup.rewrite_package(data, file_format, _convert_to_text)
    slide_numbers = count(1)
    text = re.sub(
        office_markup.SLIDE_MARKER,
        lambda _: f"[Slide {next(slide_numbers)}]",
        _convert_to_text(data, file_format),
    )
    if text.strip() and file_format in _PARTLY_READ_FORMATS:
        appendix.append(_PARTLY_READ_NOTICE)
    return "\n".join([text, *appendix])


def _convert_to_text(data: bytes, file_format: anydoc.Format) -> str:
    document = anydoc.to_document(data, file_format)
    return "\n".join(_TextRenderer(document, file_format).iter_document_lines())


def _format_list_marker(style: str, number: int) -> str:
    if style == "bullet":
        return "-"
    label = str(number)
    if style.endswith("alpha") and 0 < number < 400:
        label = chr(ord("a") + (number - 1) % 26) * ((number - 1) // 26 + 1)
    elif style.endswith("roman") and 0 < number < 400:
        label = ""
        for numeral, value in _ROMAN_NUMERALS.items():
            repeat_count, number = divmod(number, value)
            label += numeral * repeat_count
    return f"{label.upper() if style.startswith('upper') else label}."


class _TextRenderer:
    def __init__(self, document: anydoc.Document, file_format: anydoc.Format) -> None:
        self._document = document
        self._is_workbook = file_format in ("xlsx", "ods")
        self._is_presentation = file_format in ("pptx", "ppt", "odp")
        self._note_labels = {
            note.id: f"[Note {number}]" for number, note in enumerate(document.notes, 1)
        }

    def iter_document_lines(self) -> Iterator[str]:
        yield from self._iter_lines(self._document.blocks)
        for note in self._document.notes:
            yield f"{self._note_labels[note.id]} {self._render_on_one_line(note.blocks)}"

    def _render_on_one_line(self, blocks: list[anydoc.Block]) -> str:
        return " ".join(" ".join(self._iter_lines(blocks)).split())

    def _iter_lines(self, blocks: list[anydoc.Block]) -> Iterator[str]:
        for block in blocks:
            if content := block.content:
                text = self._render_inlines(content)
                yield f"[Sheet: {text}]" if self._is_workbook and block.level else text
            elif item_list := block.list:
                for number, item in enumerate(item_list.items, item_list.start):
                    marker = item.marker_label or _format_list_marker(item_list.marker, number)
                    text = "\n".join(self._iter_lines(item.blocks))
                    yield f"{marker} {text}".replace("\n", "\n  ")
            elif table := block.table:
                for row in table.grid:
                    cells = (slot.cell for slot in row)
                    texts = (
                        self._render_on_one_line(cell.blocks if cell else []) for cell in cells
                    )
                    if line := " | ".join(texts).rstrip(" |"):
                        yield line
            elif quoted_blocks := block.blocks:
                if self._is_presentation:
                    yield "[Speaker notes]"
                yield from self._iter_lines(quoted_blocks)
            elif block.text:
                yield block.text

    def _render_inlines(self, inlines: Iterable[anydoc.Inline]) -> str:
        parts = []
        for is_struck_out, group in groupby(
            inlines, lambda inline: bool(inline.style and inline.style.strike)
        ):
            text = "".join(map(self._render_inline, group))
            parts.append(mark_struck_out(text.replace("\n", " ")) if is_struck_out else text)
        return "".join(parts)

    def _render_inline(self, inline: anydoc.Inline) -> str:
        match inline.kind:
            case "link":
                text, target = self._render_inlines(inline.content or ()), inline.target
                url = target.value if target and target.kind == "external" else ""
                return text if url.removeprefix("mailto:") in text else f"{text} ({url})"
            case "image":
                return f"[Picture: {inline.alt}]" if inline.alt else "[Picture]"
            case "note_ref":
                return self._note_labels.get(inline.note_id or "", "")
            case "line_break":
                return "\n"
            case "checkbox":
                return CHECKBOXES[bool(inline.checked)]
            case _:
                return inline.text or ""
