"""An agency's public roster page, and its shortlists."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from pydantic import Field

from zagent.domain.core.values import Line, Name, Value
from zagent.domain.media_kits.media_kit import MediaKit

MAX_SHORTLIST_TALENTS = 30
MAX_SHORTLISTS = 200


class RosterPageSettings(Value):
    is_published: bool = False
    introduction: Line = ""


class ShortlistRequest(Value):
    brand_name: Name
    note: Line = ""
    talents: Annotated[tuple[Name, ...], Field(min_length=1, max_length=MAX_SHORTLIST_TALENTS)]
    """The talents' handles, in the order in which they are shown."""


@dataclass(slots=True)
class Shortlist:
    id: str
    agency_id: str
    token: str
    """The secret part of the link. It is stored so that the agency can copy the link again."""
    brand_name: str
    note: str
    talent_ids: list[str]
    created_at: datetime

    @property
    def path(self) -> str:
        return f"/shortlists/{self.token}"


@dataclass(frozen=True, slots=True)
class TalentCard:
    """The public facts of a talent on a roster page or shortlist."""

    id: str
    handle: str
    name: str
    bio: str
    kit: MediaKit
    photo_digest: str | None
