"""The base class of validated values, and shared field types."""

import hashlib
import json
import re
from datetime import date
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo

Side = Literal["host", "visitor"]
Role = Literal["talent", "brand", "agency", "operator", "guest"]

MAX_MESSAGE_CHARS = 20_000
MAX_DAYS = 3650
STORED = object()
"""The validation context of a value that is read from the store."""


def get_other_side(side: Side) -> Side:
    return "visitor" if side == "host" else "host"


def sanitize_text(text: str) -> str:
    """Remove NUL, which PostgreSQL rejects, and replace lone surrogates, which cannot be stored."""
    return text.replace("\x00", "").encode(errors="replace").decode()


def remove_control_characters(text: str) -> str:
    """Remove ANSI control sequences, and every control character that is not whitespace."""
    if text.isprintable():
        return text
    return re.sub(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f]", "", text)


def sanitize_line(text: str) -> str:
    """Return `text` as one line, without control characters or text direction overrides."""
    if not text.isprintable():
        text = re.sub("[\u202d\u202e]", "", remove_control_characters(sanitize_text(text)))
    return " ".join(text.split())


def _trim_text(value: object) -> object:
    return sanitize_text(value).strip() if isinstance(value, str) else value


def _normalize_line(value: object, info: ValidationInfo) -> object:
    # A stored value is read as it was written, because a fingerprint may cover it.
    return sanitize_line(value) if isinstance(value, str) and info.context is not STORED else value


def _reject_numeric_date(value: object) -> object:
    if isinstance(value, int | float):
        raise ValueError("write the date as YYYY-MM-DD")
    return value


def _validate_year_range(day: date) -> date:
    if not 2000 <= day.year <= 2100:
        raise ValueError("the year must be between 2000 and 2100")
    return day


Name = Annotated[str, Field(min_length=1, max_length=120), BeforeValidator(_normalize_line)]
OptionalName = Annotated[str, Field(max_length=120), BeforeValidator(_normalize_line)]
Line = Annotated[str, Field(max_length=500), BeforeValidator(_normalize_line)]
Prose = Annotated[str, Field(max_length=MAX_MESSAGE_CHARS), BeforeValidator(_trim_text)]
Text = Annotated[
    str, Field(min_length=1, max_length=MAX_MESSAGE_CHARS), BeforeValidator(_trim_text)
]
Day = Annotated[date, BeforeValidator(_reject_numeric_date), AfterValidator(_validate_year_range)]
Days = Annotated[int, Field(strict=True, ge=0, le=MAX_DAYS)]


class Value(BaseModel):
    # `defer_build` builds schemas on first use, which shortens CLI startup.
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_none=True)

    def calculate_fingerprint(self) -> str:
        """Return a SHA-256 digest of every field that is set. Agreements print it."""
        return hashlib.sha256(json.dumps(self.to_json(), sort_keys=True).encode()).hexdigest()
