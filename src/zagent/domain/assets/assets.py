"""Files and links shared in a room. An asset belongs to one side and is immutable."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal
lazy import mimetypes

from zagent.domain.core.values import Side, Value, sanitize_text

MAX_PER_MESSAGE = 10
MAX_NAME_CHARS = 120
MAX_INDEX_CHARS = 12_000
SCANNED_PAGE_MARKER = "is a picture: its words could not be read."
"""Marks a scanned page in the text extracted from a PDF."""
CHECKBOXES = {False: "☐", True: "☒"}
KEPT_FILE_NOTE = "The file is kept, and people can still download it."

# Documents, media and archives. A file with another suffix might run when it is opened.
_SAFE_SUFFIX = re.compile(
    r"\.(pdf|docx?|xlsx?|pptx?|ppsx?|od[tsp]|rtf|pages|numbers|key|epub|txt|[ct]sv|md|json|ics|vcf"
    r"|srt|vtt|eml|msg|png|jpe?g|gif|webp|hei[cf]|avif|tiff?|bmp|psd|ai|eps|indd|fig|[ot]tf"
    r"|mp[34]|m4[av]|mov|avi|mkv|webm|wav|aac|flac|ogg|zip|rar|7z|bin)\Z",
    re.IGNORECASE,
)

AssetStatus = Literal["reading", "ready", "failed"]


class Detail(Value):
    fact: str
    passage: str | None = None
    """The verbatim source passage. None for an image, whose details cannot be verified."""


class Summary(Value):
    what: str = ""
    purpose: str = ""
    is_contract: bool = False
    details: tuple[Detail, ...] = ()
    gaps: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Upload:
    """The result of processing uploaded bytes, before they are attached to a room."""

    name: str
    size: int = 0
    media_type: str = ""
    text: str = ""
    native: bool = False
    media_key: str | None = None
    error: str | None = None
    lease_id: str | None = None
    """Identifies the lease that keeps the stored bytes until an asset references them."""


@dataclass(slots=True)
class Asset:
    id: str
    room_id: str
    side: Side
    name: str
    status: AssetStatus
    created_at: datetime
    url: str | None = None
    size: int = 0
    media_type: str = ""
    native: bool = False
    media_key: str | None = None
    error: str | None = None
    number: int | None = None
    """Its ordinal among its side's assets. None until sent; only its side sees it until then."""
    seq: int = 0
    """The `seq` of the last message that it was attached to."""
    deal: int = 0
    """The room's `deal_start` when it was last sent."""
    from_host: bool = False
    """The visitor's copy of a file that the talent released."""
    summary: Summary | None = None

    @property
    def label(self) -> str:
        """The identifier used in prompts. It does not reveal the other side's asset count."""
        return f"{self.side[0]}{self.number}"

    @property
    def is_image(self) -> bool:
        return self.media_type.startswith("image/")

    @property
    def downloadable(self) -> bool:
        return self.media_key is not None

    @property
    def download_name(self) -> str:
        """The name with a suffix that matches the content, so that it is never an executable's."""
        name = "page" if self.url else self.name
        has_exact_type = self.is_image or self.media_type in ("application/pdf", "text/html")
        if has_exact_type:
            if mimetypes.guess_file_type(name) == (self.media_type, None):
                return name
        elif _SAFE_SUFFIX.search(name):
            return name
        return name + (mimetypes.guess_extension(self.media_type) or ".bin")

    def is_visible_to(self, side: Side) -> bool:
        return self.side == side or (side == "host" and self.number is not None)


def sanitize_filename(name: str | None) -> str:
    """Strip directories, and control characters that could disguise the extension."""
    basename = re.split(r"[/\\]", sanitize_text(name or ""))[-1]
    filename = "".join(
        character
        for character in " ".join(basename.split())
        if unicodedata.category(character)[0] != "C"
    )
    if len(filename) > MAX_NAME_CHARS:
        filename = f"{filename[: MAX_NAME_CHARS - 13]}…{filename[-12:]}"
    return filename.strip(" .") or "file"


def format_attachment_line(asset: Asset) -> str:
    """Return the line added to a draft's text, so that every channel shows the attachment."""
    return f"Attached: {asset.name}"


def build_asset_index(assets: Sequence[Asset]) -> list[dict[str, Any]]:
    """Return a prompt's asset list. Past `MAX_INDEX_CHARS`, the oldest lose their summaries."""
    return list(_iter_index_entries(assets))[::-1]


def _iter_index_entries(assets: Sequence[Asset]) -> Iterator[dict[str, Any]]:
    """Yield an entry for each distinct asset, newest first."""
    remaining_chars, seen_identities = MAX_INDEX_CHARS, set()
    for asset in reversed(assets):
        if (identity := asset.url or asset.id) in seen_identities:
            continue
        seen_identities.add(identity)
        is_from_brand = asset.side == "visitor" and not asset.from_host
        entry: dict[str, Any] = {
            "asset": asset.label,
            "name": asset.name,
            "shared_by": "brand" if is_from_brand else "talent" if asset.from_host else "principal",
        }
        if not asset.from_host:
            entry["with_message"] = asset.seq
        if asset.status != "ready":
            entry["not_read"] = asset.error or "It is still being fetched."
            if asset.downloadable:
                entry["kept"] = "People can download it, and it can be attached to a relay."
        elif asset.summary and (summary := _serialize_summary(asset.summary)):
            remaining_chars -= len(str(summary))
            if remaining_chars >= 0:
                entry["summary"] = summary
        yield entry


def _serialize_summary(summary: Summary) -> dict[str, Any]:
    parts = {
        "what": summary.what,
        "purpose": summary.purpose,
        "details": [detail.fact for detail in summary.details],
        "unclear_or_missing": summary.gaps,
    }
    return {name: value for name, value in parts.items() if value}
