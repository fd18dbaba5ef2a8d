"""Extracts the visible text of a web page."""

from collections.abc import Mapping

lazy from lxml import etree

from zagent.domain.core.errors import InvalidError
from zagent.domain.core.struck_out_text import (
    STRUCK_OUT_PREFIX,
    is_struck_out_element,
    mark_struck_out,
)
from zagent.gateways.encodings import detect_codec

MAX_DEPTH = 1_000
MAX_ELEMENTS = 300_000

_HIDDEN_TAGS = {"script", "style", "template", "svg", "iframe"}
_BLOCK_TAGS = {
    "title",
    "p",
    "div",
    "br",
    "hr",
    "pre",
    "blockquote",
    "address",
    "figcaption",
    "form",
}
_BLOCK_TAGS |= {"h1", "h2", "h3", "h4", "h5", "h6", "ul", "ol", "li", "dt", "dd", "table", "tr"}
_BLOCK_TAGS |= {"header", "footer", "main", "nav", "aside", "section", "article", "summary"}
_BLOCK_TAGS |= {"button", "option", "caption"}
# On a profile page rendered by JavaScript, these are the only text.
_SUMMARY_META_NAMES = {"description", "og:title", "og:description"}


class _TextCollector:
    """An lxml parser target. It builds no tree, so memory use depends only on the text size."""

    def __init__(self) -> None:
        self._lines: list[list[str]] = [[]]
        self._summaries: set[str] = set()
        self._depth = self._hidden_depth = self._struck_out_depth = self._element_count = 0

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise InvalidError(f"The page nests its elements more than {MAX_DEPTH:,} deep.")
        self._element_count += 1
        if self._element_count > MAX_ELEMENTS:
            raise InvalidError(f"The page has more than {MAX_ELEMENTS:,} elements. Send a part.")
        self._hidden_depth += tag in _HIDDEN_TAGS
        if not self._struck_out_depth and is_struck_out_element(tag, attributes):
            self._struck_out_depth = self._depth
        if tag in _BLOCK_TAGS:
            self._start_line()
        elif tag in ("td", "th") and "".join(self._lines[-1][-3:]).strip():
            self.data(" | ")
        elif (
            tag == "meta"
            and (attributes.get("name") or attributes.get("property")) in _SUMMARY_META_NAMES
        ):
            summary = attributes.get("content", "")
            if summary not in self._summaries:
                self._summaries.add(summary)
                self._lines += [[summary], []]

    def end(self, tag: str) -> None:
        if self._struck_out_depth == self._depth:
            self._struck_out_depth = 0
        self._depth -= 1
        self._hidden_depth -= tag in _HIDDEN_TAGS
        if tag in _BLOCK_TAGS:
            self._start_line()

    def data(self, text: str) -> None:
        if not self._hidden_depth:
            if self._struck_out_depth:
                text = mark_struck_out(text)
            self._lines[-1].append(text)

    def close(self) -> str:
        lines = (" ".join("".join(parts).split()) for parts in self._lines)
        # The parser reports a text in several pieces, each of which was marked.
        return "\n".join(line.replace(f"]{STRUCK_OUT_PREFIX}", "") for line in lines if line)

    def _start_line(self) -> None:
        if self._lines[-1]:
            self._lines.append([])


def _decode_page(page: bytes) -> str:
    """Decode as UTF-8 if valid, else by the byte order mark, the declared charset or detection."""
    try:
        return page.decode("utf-8-sig")
    except UnicodeDecodeError:
        codec = detect_codec(page, include_legacy=True)
        return page.decode(codec, "replace").removeprefix("\ufeff")


def extract_page_text(page: str | bytes) -> str:
    markup = page if isinstance(page, str) else _decode_page(page)
    if not markup or markup.isspace():
        return ""
    parser = etree.HTMLParser(target=_TextCollector(), encoding="utf-8", huge_tree=True)
    return str(etree.fromstring(markup.encode(errors="replace"), parser))
