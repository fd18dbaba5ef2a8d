"""The structure of every outbound email, and its plain-text and HTML renderings.

All strings are plain text: the HTML rendering escapes them.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

_URL = re.compile(r"https?://[^\s<>\"“”]*[^\s<>\"“”.,;:!?')\]]")

# No text or background colour is set, so that the client's own apply in light and dark mode.
_PAGE_STYLE = (
    "max-width:600px;font:16px/1.5 -apple-system,'Segoe UI',Roboto,Helvetica,Arial,sans-serif;"
    "overflow-wrap:anywhere;word-break:break-word"
)
_RULE = "1px solid #8888884d"
_BUTTON_STYLE = (
    "display:inline-block;padding:10px 18px;border-radius:6px;background:#2457d6;color:#fff;"
    "font-weight:600;text-decoration:none"
)


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Table:
    """Rows of a label and a value."""

    rows: Sequence[tuple[str, str]]
    caption: str = ""


@dataclass(frozen=True)
class Link:
    label: str
    url: str
    is_button: bool = False
    description: str = ""
    """A line under the label, for a link that is an entry of a list."""


type Block = str | Heading | Table | Link
"""A string is a paragraph. Its line breaks are kept, and its URLs become links."""


@dataclass(frozen=True, kw_only=True)
class EmailBody:
    greeting: str = ""
    blocks: Sequence[Block] = ()
    next_step: Sequence[Block] = ()
    sign_off: str = ""
    footer: Sequence[str | Link] = ()

    def list_main_blocks(self) -> list[Block]:
        blocks = (self.greeting, *self.blocks, *self.next_step, self.sign_off)
        return [block for block in blocks if block]


def render_text(body: EmailBody) -> str:
    paragraphs = [_render_text_block(block) for block in body.list_main_blocks()]
    if body.footer:
        paragraphs.append("\n".join(["-- ", *map(_render_text_block, body.footer)]))
    return "\n\n".join(paragraphs) + "\n"


def _render_text_block(block: Block) -> str:
    match block:
        case Heading(text):
            return f"{text}\n{'=' * min(len(text), 60)}"
        case Table(rows, caption):
            lines = [f"  {label}: {value}" for label, value in rows]
            return "\n".join([f"{caption}:", *lines] if caption else lines)
        case Link(label, url, description=description) if description:
            return f"{label}\n{description}\n{url}"
        case Link(label, url, is_button):
            return f"{label}:\n{url}" if is_button else f"{label}: {url}"
        case _:
            return block


def render_html(body: EmailBody) -> str:
    elements = [_render_html_block(block) for block in body.list_main_blocks()]
    if body.footer:
        lines = "<br>\n".join(map(_render_inline, body.footer))
        style = f"margin:24px 0 0;padding-top:12px;border-top:{_RULE};font-size:13px;opacity:.75"
        elements.append(f'<p style="{style}">{lines}</p>')
    return "\n".join(
        [
            '<!doctype html><html><head><meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width,initial-scale=1">',
            '<meta name="color-scheme" content="light dark"></head>',
            f'<body><div dir="auto" style="{_PAGE_STYLE}">',
            *elements,
            "</div></body></html>\n",
        ]
    )


def _render_html_block(block: Block) -> str:
    match block:
        case Heading(text):
            return f'<h2 style="margin:24px 0 8px;font-size:17px">{escape(text)}</h2>'
        case Table():
            return _render_html_table(block)
        case _:
            return f'<p style="margin:0 0 16px">{_render_inline(block)}</p>'


def _render_html_table(table: Table) -> str:
    cell_style = f"padding:6px 12px 6px 0;border-top:{_RULE};text-align:left;vertical-align:top"
    rows = "\n".join(
        f'<tr><th scope="row" style="{cell_style};width:38%;font-weight:400;opacity:.75">'
        f'{escape(label)}</th><td style="{cell_style}">{_render_inline(value)}</td></tr>'
        for label, value in table.rows
    )
    caption = ""
    if table.caption:
        caption_style = "padding-bottom:6px;text-align:left;font-weight:600"
        caption = f'<caption style="{caption_style}">{escape(table.caption)}</caption>'
    style = f"width:100%;margin:0 0 16px;border-collapse:collapse;border-bottom:{_RULE}"
    return f'<table style="{style};font-size:15px">{caption}\n{rows}</table>'


def _render_inline(content: str | Link) -> str:
    if isinstance(content, Link):
        if not content.url.startswith(("https://", "http://", "mailto:")):
            return escape(f"{content.label}: {content.url}")
        style = f' style="{_BUTTON_STYLE}"' if content.is_button else ""
        suffix = content.description and f"<br>\n{escape(content.description)}"
        return f'<a href="{escape(content.url)}"{style}>{escape(content.label)}</a>{suffix}'
    parts, offset = [], 0
    for match in _URL.finditer(content):
        parts += [escape(content[offset : match.start()]), _render_inline(Link(match[0], match[0]))]
        offset = match.end()
    return "".join([*parts, escape(content[offset:])]).replace("\n", "<br>\n")
