"""The people on the brand's side of a deal room: its contact, its signer and those in Cc."""

from dataclasses import dataclass
from hashlib import sha256
from typing import Literal

from zagent.domain.accounts.users import User

DealRole = Literal["contact", "signer"]

MAX_PARTICIPANTS = 30


@dataclass(slots=True)
class Participant:
    """An address that the contact put in Cc, or that was named as contact or signer."""

    room_id: str
    email: str
    name: str
    token: str
    """Identifies the participant in their email's page link. It authenticates nobody."""
    is_removed: bool = False
    """The row outlives a removal, so that a later reply to all does not restore access."""


@dataclass(frozen=True)
class BrandPerson:
    """A member of the brand's account, a participant, or an address that only receives copies."""

    id: str
    """A member's user id, or else the result of `derive_participant_id`."""
    name: str
    email: str | None
    kind: Literal["member", "cc", "copy"]


def derive_participant_id(room_id: str, email: str) -> str:
    """Return an id for `email` in the room, so that URLs and logs contain no address."""
    return "cc_" + sha256(f"{room_id} {email}".encode()).hexdigest()[:24]


def list_person_ids(room_id: str, user: User) -> list[str]:
    """Return the values of `Room.contact_id` and `Room.signer_id` that refer to `user`."""
    return [user.id, derive_participant_id(room_id, user.email)] if user.email else [user.id]
