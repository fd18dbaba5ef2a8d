"""Converts HTML email to plain text, with blockquotes as `>` lines and link URLs inline."""

import re

from lxml import etree

from zagent.domain.core.errors import InvalidError
from zagent.domain.core.struck_out_text import is_struck_out_element, mark_struck_out
from zagent.gateways.mail.inline_images import ImageReferences

_HIDDEN_TAGS = {"script", "style", "title", "template"}
_PARAGRAPH_TAGS = {
    "p",
    "h1",
    "h2",
    "h3",
    "h4",
    "h5",
    "h6",
    "table",
    "ul",
    "ol",
    "pre",
    "blockquote",
}
_LINE_TAGS = {
    "div",
    "li",
    "tr",
    "hr",
    "dt",
    "dd",
    "section",
    "article",
    "header",
    "footer",
    "center",
}
_MAX_QUOTE_DEPTH = 8
# Limits parse time: the parser scans all open tags for each unmatched closing tag.
_MAX_TAGS, _MAX_OPEN_TAGS = 200_000, 2_000


def convert_html_to_text(html: str, images: ImageReferences) -> str:
    """Return the text of `html`, adding its `img` elements to `images`."""
    if html.count("<") > _MAX_TAGS:
        raise InvalidError(f"The email's HTML has more than {_MAX_TAGS:,} tags.")
    parser = etree.HTMLParser(target=_TextWriter(images), encoding="utf-8", huge_tree=True)
    return str(etree.fromstring(html.encode(), parser)) if html.strip() else ""


class _TextWriter:
    def __init__(self, images: ImageReferences) -> None:
        self.images = images
        self.lines: list[str] = []
        self.fragments: list[str] = []
        self.blockquotes: list[bool] = []
        self.open_tag_count = self.quote_depth = self.hidden_depth = self.preformatted_depth = 0
        self.link_url = ""
        # The `open_tag_count` of the outermost such element, or 0 outside one.
        self.struck_out_level = self.signature_level = 0
        self.struck_out_fragments: list[str] = []

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self.open_tag_count += 1
        if self.open_tag_count > _MAX_OPEN_TAGS:
            raise InvalidError(f"The email's HTML is nested more than {_MAX_OPEN_TAGS:,} deep.")
        if tag == "br":
            self._end_line(even_if_empty=True)
        elif tag in _PARAGRAPH_TAGS or tag in _LINE_TAGS:
            self._end_line()
        if is_struck_out_element(tag, attributes):
            self.struck_out_level = self.struck_out_level or self.open_tag_count
        if "signature" in f"{attributes.get('class')} {attributes.get('id')}".lower():
            self.signature_level = self.signature_level or self.open_tag_count
        self.hidden_depth += tag in _HIDDEN_TAGS
        self.preformatted_depth += tag == "pre"
        if tag == "blockquote":
            self.blockquotes.append(not _is_indent_blockquote(attributes))
            self.quote_depth += self.blockquotes[-1]
        elif tag == "a":
            self.link_url = attributes.get("href", "").strip()
        elif tag in ("td", "th"):
            self._append_text(" ")
        elif tag == "img" and not (self.quote_depth or self.signature_level):
            self.images.add_image(attributes)

    def end(self, tag: str) -> None:
        if tag == "a":
            if (
                self.link_url.startswith(("http://", "https://"))
                and self.link_url not in (self.struck_out_fragments or self.fragments)[-1:]
            ):
                self._append_text(f" <{self.link_url}>")
            self.link_url = ""
        elif tag in _PARAGRAPH_TAGS or tag in _LINE_TAGS:
            self._end_line()
        self.hidden_depth -= tag in _HIDDEN_TAGS
        self.preformatted_depth -= tag == "pre"
        if tag == "blockquote":
            self.quote_depth -= self.blockquotes.pop()
        if tag in _PARAGRAPH_TAGS:
            self._end_line(even_if_empty=True)
        if self.struck_out_level == self.open_tag_count:
            self.struck_out_level = 0
        if self.signature_level == self.open_tag_count:
            self.signature_level = 0
        self.open_tag_count -= 1

    def data(self, text: str) -> None:
        if self.hidden_depth:
            return
        first_line, *other_lines = text.split("\n") if self.preformatted_depth else [text]
        self._append_text(first_line)
        for line in other_lines:
            self._end_line(even_if_empty=True)
            self._append_text(line)

    def close(self) -> str:
        self._end_line()
        return re.sub(r"\n{3,}", "\n\n", "\n".join(self.lines)).strip()

    def _append_text(self, text: str) -> None:
        if self.struck_out_level:
            self.struck_out_fragments.append(text)
        else:
            self._flush_struck_out_text()
            self.fragments.append(text)

    def _flush_struck_out_text(self) -> None:
        self.fragments.append(mark_struck_out("".join(self.struck_out_fragments)))
        self.struck_out_fragments.clear()

    def _end_line(self, even_if_empty: bool = False) -> None:
        self._flush_struck_out_text()
        text = " ".join("".join(self.fragments).split())
        self.fragments.clear()
        if text or even_if_empty:
            self.lines.append((">" * min(self.quote_depth, _MAX_QUOTE_DEPTH) + " " + text).strip())


def _is_indent_blockquote(attributes: dict[str, str]) -> bool:
    """Detect Gmail's indent button, which wraps unquoted text in a borderless blockquote."""
    style = attributes.get("style", "").replace(" ", "")
    is_citation = "type" in attributes or "class" in attributes
    return (
        not is_citation
        and "40px" in style
        and "border:none" in style
        and "border-left" not in style
    )
