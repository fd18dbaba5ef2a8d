"""Document blocks, from which PDF, HTML and plain text are rendered."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import cache
from typing import Any, ClassVar, Literal, get_args

from pydantic import TypeAdapter

SIGNATURE_LINES = ("Signature", "Name", "Date")


@dataclass(frozen=True)
class Heading:
    kind: ClassVar[str] = "heading"
    text: str


@dataclass(frozen=True)
class Paragraph:
    kind: ClassVar[str] = "paragraph"
    text: str


@dataclass(frozen=True)
class Note:
    """A disclaimer or footnote, rendered separately from the body."""

    kind: ClassVar[str] = "note"
    text: str


@dataclass(frozen=True)
class Table:
    kind: ClassVar[str] = "table"
    rows: tuple[tuple[str, ...], ...]
    header: tuple[str, ...] = ()
    total: tuple[str, ...] = ()
    has_amount_column: bool = False  # The last column is money, aligned right.

    @property
    def all_rows(self) -> list[tuple[str, ...]]:
        return [row for row in (self.header, *self.rows, self.total) if row]


@dataclass(frozen=True)
class Signer:
    role: str
    name: str
    signed_name: str = ""
    status: str = ""
    """Such as the time of signing. Without it, blank lines are printed for a signature in ink."""


@dataclass(frozen=True)
class Signatures:
    kind: ClassVar[str] = "signatures"
    signers: tuple[Signer, ...]


@dataclass(frozen=True)
class Party:
    role: str
    name: str
    details: str = ""
    """The address, tax id and contact, on separate lines."""


@dataclass(frozen=True)
class Parties:
    """Parties side by side, such as an invoice's issuer and recipient."""

    kind: ClassVar[str] = "parties"
    parties: tuple[Party, ...]


@dataclass(frozen=True)
class Fields:
    """Short labelled values in a strip, such as an invoice's dates and PO number."""

    kind: ClassVar[str] = "fields"
    rows: tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Totals:
    """Labelled amounts, aligned right. The last row is emphasized."""

    kind: ClassVar[str] = "totals"
    rows: tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Stamp:
    """The document's status, such as "Paid". A PDF has one, beside the title and in each footer."""

    kind: ClassVar[str] = "stamp"
    text: str
    tone: Literal["neutral", "good", "warn", "bad"] = "neutral"


@dataclass(frozen=True)
class Appendix:
    """A title that starts a new page."""

    kind: ClassVar[str] = "appendix"
    text: str


Block = (
    Heading | Paragraph | Note | Table | Signatures | Parties | Fields | Totals | Stamp | Appendix
)


def serialize_blocks(blocks: Iterable[Block]) -> list[dict[str, Any]]:
    return [{"kind": block.kind, **asdict(block)} for block in blocks]


@cache
def _get_block_adapters() -> dict[str, TypeAdapter[Block]]:
    return {block_type.kind: TypeAdapter(block_type) for block_type in get_args(Block)}


def parse_blocks(items: Iterable[dict[str, Any]]) -> list[Block]:
    return [_get_block_adapters()[item["kind"]].validate_python(item) for item in items]


def render_blocks_as_text(blocks: Iterable[Block]) -> str:
    return "\n\n".join(_render_block(block) for block in blocks)


def _render_block(block: Block) -> str:
    if isinstance(block, Table):
        return "\n".join(" | ".join(row) for row in block.all_rows)
    if isinstance(block, Fields | Totals):
        return "\n".join(" | ".join(row) for row in block.rows)
    if isinstance(block, Parties):
        return "\n".join(
            f"{party.role} | {party.name}\n{party.details}".rstrip() for party in block.parties
        )
    if isinstance(block, Signatures):
        return "\n\n".join(map(_render_signer, block.signers))
    return block.text


def _render_signer(signer: Signer) -> str:
    blank_lines = [f"{label}: {'_' * 24}" for label in SIGNATURE_LINES]
    lines = [signer.signed_name, signer.status] if signer.status else blank_lines
    return "\n".join([f"{signer.role}: {signer.name}", *filter(None, lines)])
