"""Generated documents, before and after rendering."""

from collections.abc import Sequence
from dataclasses import dataclass

from zagent.domain.core.blocks import Block

PDF_MEDIA_TYPE = "application/pdf"


@dataclass(frozen=True)
class Document:
    filename: str
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class RenderedDocument:
    filename: str
    content: bytes
