"""Rewrites the parts of a ZIP-based document that `anydoc` omits into text that it reads."""

import io
import re
import zipfile
from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Any

import anydoc
from lxml import etree

from zagent.domain.assets.assets import CHECKBOXES
from zagent.domain.core.struck_out_text import mark_struck_out

SLIDE_MARKER = "\ue000slide\ue000"
HIDDEN_CELLS_NOTICE = "[Hidden sheets, rows or columns were not read.]"

_WINGDINGS_CHECKBOXES = {"F06F": False, "F0A8": False, "F078": True, "F0FD": True, "F0FE": True}
_FALSE_VALUES = ("0", "false", "off")
_SLIDE_MARKER_SHAPE = f"""\
<sp xmlns="http://schemas.openxmlformats.org/presentationml/2006/main" \
xmlns:a="http://schemas.openxmlformats.org/drawingml/2006/main">\
<txBody><a:p><a:r><a:t>{SLIDE_MARKER}</a:t></a:r></a:p></txBody></sp>"""

type Element = Any
type Converter = Callable[[bytes, anydoc.Format], str]


class _Package:
    """A ZIP archive whose XML parts are parsed on first use and can be edited in place."""

    def __init__(self, data: bytes) -> None:
        self._archive = zipfile.ZipFile(io.BytesIO(data))
        self._roots: dict[str, Element] = {}

    def list_parts(self, name_pattern: str, content_pattern: bytes = b"") -> list[Element]:
        """Return the root of each part whose name and original content match the patterns."""
        parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
        roots = []
        for name in sorted(self._archive.namelist()):
            if re.fullmatch(rf"{name_pattern}\.xml", name) and re.search(
                content_pattern, content := self._archive.read(name)
            ):
                if name not in self._roots:
                    self._roots[name] = etree.fromstring(content, parser)
                roots.append(self._roots[name])
        return roots

    def has_content(self, name_pattern: str, content_pattern: bytes) -> bool:
        names = filter(re.compile(rf"{name_pattern}\.xml").fullmatch, self._archive.namelist())
        return any(re.search(content_pattern, self._archive.read(name)) for name in names)

    def serialize(self) -> bytes:
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as output:
            for name in dict.fromkeys(self._archive.namelist()):
                root = self._roots.get(name)
                content = self._archive.read(name) if root is None else etree.tostring(root)
                output.writestr(name, content)
        return buffer.getvalue()


def rewrite_package(
    data: bytes, file_format: anydoc.Format, convert: Converter
) -> tuple[bytes, list[str]]:
    """Return the rewritten package, and the lines to append to its text."""
    package = _Package(data)
    appendix = list(_iter_comment_lines(package))
    match file_format:
        case "docx":
            _rewrite_word_document(package)
        case "pptx":
            for slide in package.list_parts(r"ppt/slides/[^/]+"):
                slide.find("{*}cSld/{*}spTree").insert(0, etree.fromstring(_SLIDE_MARKER_SHAPE))
        case "odt":
            for part in package.list_parts("content", rb":annotation\b"):
                for comment in list(part.iter("{*}annotation")):
                    texts = ("".join(line.itertext()) for line in comment.iter("{*}p"))
                    comment.text = f" [Comment: {' '.join(texts)}] "
                    comment[:] = []
        case "xlsx":
            _mark_struck_out_runs(package)
            _mark_struck_out_cells(package, data, convert)
            if package.has_content(
                r"xl/(workbook|worksheets/[^/]+)", rb' hidden="(1|true)"| state="(veryH|h)idden"'
            ):
                appendix.append(HIDDEN_CELLS_NOTICE)
    return package.serialize(), appendix


def _append_child(parent: Element, tag: str, text: str | None = None) -> Element:
    """Append an element in the namespace of `parent`."""
    child = etree.SubElement(parent, etree.QName(etree.QName(parent).namespace, tag))
    child.text = text
    return child


def _get_attribute(element: Element, name: str, default: str = "") -> str:
    """Return the attribute `name`, which Word qualifies with a namespace and Excel does not."""
    values = (value for key, value in element.items() if key.rpartition("}")[2] == name)
    return str(next(values, default))


def _is_enabled(toggle: Element | None) -> bool:
    return toggle is not None and _get_attribute(toggle, "val") not in _FALSE_VALUES


def _extract_comment_text(comment: Element) -> str:
    paragraphs = comment.findall(".//{*}p") or [comment]
    texts = ("".join(paragraph.itertext("{*}t", "{*}text")) for paragraph in paragraphs)
    return " ".join(" ".join(texts).split())


def _iter_comment_lines(package: _Package) -> Iterator[str]:
    for part in package.list_parts(r"(xl|ppt)/comments[^.]*"):
        for comment in part.iter("{*}comment", "{*}cm"):
            location = f" on cell {cell}" if (cell := comment.get("ref")) else ""
            yield f"[Comment{location}: {_extract_comment_text(comment)}]"


def _rewrite_word_document(package: _Package) -> None:
    comments = {
        _get_attribute(comment, "id"): (
            f" [Comment by {_get_attribute(comment, 'author')}: {_extract_comment_text(comment)}]"
        )
        for part in package.list_parts("word/comments")
        for comment in part
    }
    for part in package.list_parts(r"word/(document|header|footer|footnotes|endnotes)\d*"):
        _convert_deletions_to_strikethrough(part)
        for element, text in list(_iter_word_replacements(part, comments)):
            element.clear()
            element.tag, element.text = etree.QName(etree.QName(element).namespace, "t"), text
            element.set("{http://www.w3.org/XML/1998/namespace}space", "preserve")
    for document in package.list_parts(r"word/document\d*"):
        body = document.find("{*}body")
        for kind in ("header", "footer"):
            parts = package.list_parts(rf"word/{kind}\d*")
            parts_by_text = {"".join(part.itertext("{*}t")).strip(): part for part in parts}
            for part in (part for text, part in parts_by_text.items() if text):
                _append_child(
                    _append_child(_append_child(body, "p"), "r"), "t", f"[{kind.title()}]"
                )
                # Relationship ids are local to a part, so they would resolve to the wrong target.
                etree.strip_attributes(part, f"{{{part.nsmap.get('r')}}}*")
                body.extend(deepcopy(part))


def _convert_deletions_to_strikethrough(part: Element) -> None:
    for deletion in part.iter("{*}del", "{*}moveFrom"):
        for run in deletion.iter("{*}r"):
            etree.strip_elements(run, "{*}rPr")
            run.insert(0, properties := _append_child(run, "rPr"))
            _append_child(properties, "strike")
    for deleted_text in part.iter("{*}delText", "{*}delInstrText"):
        deleted_text.tag = deleted_text.tag.replace("delText", "t").replace("delInstr", "instr")
    for deletion in list(part.iter("{*}del", "{*}moveFrom")):
        if len(deletion):  # An empty element marks a deleted paragraph mark or table row.
            deletion.tag = etree.QName(etree.QName(deletion).namespace, "ins")


def _iter_word_replacements(
    part: Element, comments: dict[str, str]
) -> Iterator[tuple[Element, str]]:
    for element in part.iter("{*}commentReference"):
        yield element, comments.pop(_get_attribute(element, "id"), "")
    for element in part.iter("{*}noBreakHyphen"):
        yield element, "-"
    for element in part.iter("{*}sym"):
        is_checked = _WINGDINGS_CHECKBOXES.get(_get_attribute(element, "char").upper())
        if is_checked is not None and _get_attribute(element, "font") == "Wingdings":
            yield element, CHECKBOXES[is_checked]
    for field in part.iterfind(".//{*}fldChar/{*}ffData"):
        text = ""
        if (checkbox := field.find("{*}checkBox")) is not None:
            states = checkbox.findall("{*}checked") or checkbox.findall("{*}default")
            text = CHECKBOXES[any(map(_is_enabled, states))]
        elif entries := field.findall("{*}ddList/{*}listEntry"):
            results = field.findall("{*}ddList/{*}result")
            index = int(_get_attribute(results[0], "val")) if results else 0
            text = "".join(_get_attribute(entry, "val") for entry in entries[index : index + 1])
        if text:
            field_start = field.getparent()
            field_start.addprevious(placeholder := _append_child(field_start, "t"))
            yield placeholder, text


def _mark_struck_out_runs(package: _Package) -> None:
    for part in package.list_parts(r"xl/(sharedStrings|worksheets/[^/]+)", rb"[<:]strike\b"):
        for run in part.iter("{*}r"):
            if _is_enabled(run.find("{*}rPr/{*}strike")):
                for text in run.iter("{*}t"):
                    text.text = mark_struck_out(" ".join((text.text or "").split("\n")))


def _list_struck_out_cells(package: _Package) -> list[Element]:
    style_indexes = set()
    for styles in package.list_parts("xl/styles", rb"[<:]strike\b"):
        font_indexes = {
            str(index)
            for index, font in enumerate(styles.iterfind("{*}fonts/{*}font"))
            if _is_enabled(font.find("{*}strike"))
        }
        style_indexes = {
            str(index)
            for index, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
            if style.get("fontId") in font_indexes
        }
    sheets = package.list_parts(r"xl/worksheets/[^/]+") if style_indexes else []
    return [
        cell for sheet in sheets for cell in sheet.iter("{*}c") if cell.get("s") in style_indexes
    ]


def _mark_struck_out_cells(package: _Package, data: bytes, convert: Converter) -> None:
    """Replace each cell in a strikethrough font with its displayed text, marked as struck out."""
    if not (cells := _list_struck_out_cells(package)):
        return
    # To get each cell's displayed text, convert a workbook with one numbered row per cell.
    scratch_package = _Package(data)
    scratch_cells = _list_struck_out_cells(scratch_package)
    sheet_data_elements = [next(cell.iterancestors("{*}sheetData")) for cell in scratch_cells]
    for sheet in scratch_package.list_parts(r"xl/worksheets/[^/]+"):
        etree.strip_elements(sheet, "{*}row", "{*}cols", "{*}mergeCells")
    for number, (cell, sheet_data) in enumerate(
        zip(scratch_cells, sheet_data_elements, strict=True), 1
    ):
        row = _append_child(sheet_data, "row")
        _append_child(_append_child(row, "c"), "v", str(number))
        cell.attrib.pop("r", None)
        row.append(cell)
    scratch_text = convert(scratch_package.serialize(), "xlsx")
    for cell_number, text in re.findall(r"^(\d+) \| (.+)", scratch_text, re.MULTILINE):
        cell = cells[int(cell_number) - 1]
        cell[:] = []
        cell.attrib.pop("s")
        cell.set("t", "inlineStr")
        _append_child(_append_child(cell, "is"), "t", mark_struck_out(text))
