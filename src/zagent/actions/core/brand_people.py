"""Resolves who is on the brand's side of a deal room, and which of them may sign."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from zagent.domain.accounts.users import User
from zagent.domain.rooms.participants import (
    BrandPerson,
    Participant,
    derive_participant_id,
    list_person_ids,
)
from zagent.domain.rooms.rooms import Room
from zagent.store.core.transaction import Transaction
from zagent.store.participants import list_participants, map_room_participants
from zagent.store.users import list_account_users, map_account_users, memberships


@dataclass(frozen=True)
class BrandPeople:
    people: list[BrandPerson]
    """The brand's members, owners first, and then the room's other participants."""
    contact: BrandPerson | None
    signer: BrandPerson | None

    @property
    def signing_link_recipient(self) -> BrandPerson | None:
        return self.signer or self.contact


def load_brand_people(tx: Transaction, room: Room) -> BrandPeople:
    """Return the people with access to the visitor pane.

    A contact or signer who has lost access is ignored, and the contact is then the first owner.
    """
    members = list_account_users(tx, room.get_account_id("visitor"))
    return _build_brand_people(room, members, list_participants(tx, room.id))


def map_contact_addresses(tx: Transaction, rooms: Collection[Room]) -> dict[str, str]:
    """Return the address of each room's contact, by room id, with a fixed number of queries."""
    members = map_account_users(tx, {room.visitor_id for room in rooms if room.visitor_id})
    participants = map_room_participants(tx, [room.id for room in rooms])
    addresses = {}
    for room in rooms:
        people = _build_brand_people(
            room, members.get(room.visitor_id or "", []), participants.get(room.id, [])
        )
        if people.contact and people.contact.email:
            addresses[room.id] = people.contact.email
    return addresses


def _build_brand_people(
    room: Room, members: Sequence[User], participants: Sequence[Participant]
) -> BrandPeople:
    people_by_id: dict[str, BrandPerson] = {}
    for user in members:
        member = BrandPerson(user.id, user.name, user.email, "member")
        people_by_id |= dict.fromkeys(list_person_ids(room.id, user), member)
    first_owner = next(iter(people_by_id.values()), None)
    for participant in participants:
        if not participant.is_removed:
            person_id = derive_participant_id(room.id, participant.email)
            people_by_id.setdefault(
                person_id, BrandPerson(person_id, participant.name, participant.email, "cc")
            )
    return BrandPeople(
        list(dict.fromkeys(people_by_id.values())),
        people_by_id.get(room.contact_id or "", first_owner),
        people_by_id.get(room.signer_id or ""),
    )


def is_same_person(room: Room, person: BrandPerson | None, user: User | None) -> bool:
    return bool(person and user and person.id in list_person_ids(room.id, user))


def is_brand_owner(tx: Transaction, room: Room, user: User) -> bool:
    membership = memberships.get(tx, room.get_account_id("visitor"), user.id)
    return membership is not None and membership.role == "owner"


def can_sign_for_brand(tx: Transaction, room: Room, user: User | None, is_member: bool) -> bool:
    """Return whether `user`, who has access to the visitor pane, may sign.

    If a signer is named, only they and the owners may. Otherwise the members and the contact may.
    A guest or a script has no `user`, and acts as the account itself.
    """
    if user is None or (is_member and room.signer_id is None):
        return True
    brand_people = load_brand_people(tx, room)
    if brand_people.signer:
        return is_same_person(room, brand_people.signer, user) or is_brand_owner(tx, room, user)
    return is_member or is_same_person(room, brand_people.contact, user)
