"""Naming a deal's contact and signer, and adding and removing the people in Cc."""

from dataclasses import dataclass, replace
from typing import Self

from pydantic import model_validator

from zagent.actions.channels.addresses import find_server_addresses, generate_email_token
from zagent.actions.channels.mail.preparation import is_valid_recipient, sanitize_email_text
from zagent.actions.channels.mail.threads import MAX_CC, ensure_thread, list_copy_addresses
from zagent.actions.channels.outbox import route_replies_to_channel
from zagent.actions.channels.recipients import list_talent_addresses
from zagent.actions.core import rate_limits
from zagent.actions.core.authorization import (
    Actor,
    RoomAccess,
    authorize_room,
    require_parties_not_deleted,
)
from zagent.actions.core.brand_people import (
    BrandPeople,
    is_brand_owner,
    is_same_person,
    load_brand_people,
)
from zagent.actions.core.notifications import append_receipt, get_party_name, send_notification
from zagent.domain.accounts.accounts import Email
from zagent.domain.core.errors import ConflictError, ForbiddenError, InvalidError, NotFoundError
from zagent.domain.core.values import Line, Name, Value
from zagent.domain.memory.entries import is_real_room
from zagent.domain.rooms.message_data import NoticeFields
from zagent.domain.rooms.participants import (
    MAX_PARTICIPANTS,
    BrandPerson,
    DealRole,
    Participant,
    derive_participant_id,
)
from zagent.domain.rooms.rooms import Room
from zagent.gateways.mail.inbound import InboundMail
from zagent.store import rooms
from zagent.store.channels.mail import threads
from zagent.store.core.transaction import Transaction
from zagent.store.participants import list_participants, participants

MAX_ROLE_CHANGES_PER_DAY = 50
"""Per account, because each change sends an email to an address that the caller may choose."""


class PersonSelector(Value):
    """A person's `id` from the room's participants, or their `email`. `name` is for a new one."""

    id: Line | None = None
    email: Email | None = None
    name: Name | None = None

    @model_validator(mode="after")
    def _require_id_or_email(self) -> Self:
        if bool(self.id) == bool(self.email):
            raise ValueError("give either `id` or `email`")
        return self


@dataclass(frozen=True)
class ParticipantListing:
    participants: list[BrandPerson]
    contact_id: str | None
    signer_id: str | None
    can_manage: bool


def _supports_participants(room: Room) -> bool:
    return room.kind == "deal" and not room.guest and is_real_room(room)


def _can_manage(tx: Transaction, access: RoomAccess, brand_people: BrandPeople) -> bool:
    room, user = access.room, access.actor.user
    return (
        access.side == "host"
        or user is None
        or is_same_person(room, brand_people.contact, user)
        or is_brand_owner(tx, room, user)
    )


def _list_visible_people(
    tx: Transaction, access: RoomAccess, brand_people: BrandPeople
) -> list[BrandPerson]:
    """Return the people whom the caller may see, with the addresses that only receive copies.

    Other members, and the addresses of members, are visible only to the brand's own account.
    """
    room = access.room
    thread = threads.get(tx, room.id, "visitor", "")
    copy_addresses = list_copy_addresses(tx, room, thread) if thread else []
    known_addresses = {person.email for person in brand_people.people}
    copy_recipients = [
        BrandPerson(derive_participant_id(room.id, address), address, address, "copy")
        for address in copy_addresses
        if address not in known_addresses
    ]
    if access.side == "visitor" and not access.is_participant:
        return [*brand_people.people, *copy_recipients]
    participant_addresses = {participant.email for participant in list_participants(tx, room.id)}
    visible_people = [
        replace(person, email=None) if person.kind == "member" else person
        for person in brand_people.people
        if person.email in participant_addresses
        or person in (brand_people.contact, brand_people.signer)
    ]
    return [*visible_people, *copy_recipients]


def _build_listing(tx: Transaction, access: RoomAccess) -> ParticipantListing:
    brand_people = load_brand_people(tx, access.room)
    return ParticipantListing(
        _list_visible_people(tx, access, brand_people),
        brand_people.contact.id if brand_people.contact else None,
        brand_people.signer.id if brand_people.signer else None,
        access.has_permission("person") and _can_manage(tx, access, brand_people),
    )


def list_room_participants(tx: Transaction, actor: Actor, room_id: str) -> ParticipantListing:
    """Return the people on the brand's side. The list is empty for a guest's or a demo room."""
    access = authorize_room(tx, actor, room_id)
    if not _supports_participants(access.room):
        return ParticipantListing([], None, None, False)
    return _build_listing(tx, access)


def _authorize_management(
    tx: Transaction, actor: Actor, room_id: str, audit_action: str
) -> tuple[RoomAccess, BrandPeople]:
    access = authorize_room(tx, actor, room_id, audit_action)
    access.require_permission("person")
    require_parties_not_deleted(tx, access)
    if not _supports_participants(access.room):
        raise ConflictError(
            "Only a real deal with a brand that has signed in has a contact and a signer.",
            code="no_participants",
        )
    brand_people = load_brand_people(tx, access.room)
    if not _can_manage(tx, access, brand_people):
        raise ForbiddenError(
            f"Only the deal's contact, an owner of {access.account.name} or the talent's side can "
            "change who takes part in this deal.",
            code="needs_contact",
        )
    return access, brand_people


def _is_host_side_address(tx: Transaction, room: Room, email: str | None) -> bool:
    """Return whether `email` belongs to a user of the talent's account or of their agency."""
    return email in list_talent_addresses(tx, room.host_id)


def _insert_participant(tx: Transaction, room: Room, email: str, name: str) -> Participant:
    name = " ".join(sanitize_email_text(name).split())[:60] or email.partition("@")[0][:60]
    return participants.insert(tx, Participant(room.id, email, name, generate_email_token()))


def add_cc_participants(
    tx: Transaction, room: Room, mail: InboundMail, cc_addresses: list[str]
) -> None:
    """Give access to the `cc_addresses` of `mail`, which the caller verified is the contact's."""
    if not (cc_addresses and _supports_participants(room)):
        return
    known_addresses = {participant.email for participant in list_participants(tx, room.id)}
    new_addresses = [
        address
        for address in cc_addresses
        if address not in known_addresses and not _is_host_side_address(tx, room, address)
    ]
    names = {recipient.email: recipient.name for recipient in (*mail.to, *mail.cc)}
    for address in new_addresses[: max(0, MAX_PARTICIPANTS - len(known_addresses))]:
        _insert_participant(tx, room, address, names.get(address, ""))


def _ensure_participant(tx: Transaction, room: Room, email: str, name: str) -> Participant:
    if participant := participants.get(tx, room.id, email):
        return participants.update(tx, participant, is_removed=False)
    if len(list_participants(tx, room.id)) >= MAX_PARTICIPANTS:
        raise ConflictError(
            f"This deal has reached its limit of {MAX_PARTICIPANTS} addresses. Choose one of them.",
            code="too_many_participants",
        )
    return _insert_participant(tx, room, email, name)


def _require_brand_side_address(tx: Transaction, room: Room, email: str | None) -> None:
    if _is_host_side_address(tx, room, email):
        raise InvalidError(
            "That person is on the talent's side, and cannot also act for the brand.",
            code="host_side",
        )


def _require_external_address(tx: Transaction, email: str) -> None:
    server_addresses = find_server_addresses(tx.settings)
    if not is_valid_recipient(email) or (
        server_addresses and server_addresses.is_server_address(email)
    ):
        raise InvalidError(f"email: {email} cannot receive this deal's email")


def assign_first_contact(tx: Transaction, room: Room, email: str, name: str) -> None:
    """Make `email` the contact of a room whose brand has no members."""
    _require_brand_side_address(tx, room, email)
    _require_external_address(tx, email)
    _ensure_participant(tx, room, email, name)
    rooms.rooms.update(tx, room, contact_id=derive_participant_id(room.id, email))


def _resolve_person(
    tx: Transaction, access: RoomAccess, brand_people: BrandPeople, selector: PersonSelector
) -> BrandPerson:
    """Return the selected person. Only the brand's side can select one who has no access yet."""
    room = access.room
    visible_people = _list_visible_people(tx, access, brand_people)
    visible_ids = {person.id for person in visible_people}
    candidates = [
        person
        for person in (*brand_people.people, *visible_people)
        if person.id == selector.id or (selector.email and person.email == selector.email)
    ]
    person = next(iter(candidates), None)
    if access.side == "host" and not (
        person and person.id in visible_ids and person.kind != "copy"
    ):
        raise InvalidError(
            f"You can name only someone whom the contact of {get_party_name(tx, room, 'visitor')} "
            "has put in Cc.",
            code="not_in_cc",
        )
    if selector.id and selector.id not in visible_ids:
        raise NotFoundError("participant")
    email = person.email if person else selector.email
    _require_brand_side_address(tx, room, email)
    if person and person.kind != "copy":
        return person
    assert email
    _require_external_address(tx, email)
    participant = _ensure_participant(tx, room, email, selector.name or "")
    return BrandPerson(derive_participant_id(room.id, email), participant.name, email, "cc")


def _add_to_cc(tx: Transaction, room: Room, person: BrandPerson | None) -> None:
    if person and person.email:
        if person.kind == "member" and len(list_participants(tx, room.id)) < MAX_PARTICIPANTS:
            # The row is what stops the copies if this member is later removed from the account.
            _ensure_participant(tx, room, person.email, person.name)
        thread = ensure_thread(tx, room, "visitor")
        threads.update(tx, thread, cc=list(dict.fromkeys([person.email, *thread.cc]))[:MAX_CC])


def _announce_change(tx: Transaction, access: RoomAccess, description: str) -> None:
    """Report the change in both panes. The brand's side is emailed even if its page is open."""
    room, actor = access.room, access.actor
    text = f"{(actor.user or actor.account).name} {description}."
    route_replies_to_channel(tx, room, "visitor", "email")
    # Naming the open offer makes its signing link follow the role.
    fields: NoticeFields = {"offer": room.offer_id} if room.offer_id else {}
    send_notification(tx, room, "visitor", text, **fields)
    if access.side == "host":
        append_receipt(tx, room.id, "host", text)
    else:
        send_notification(tx, room, "host", text)


def _describe_person(person: BrandPerson) -> str:
    """Include the address of someone outside the account, because anyone can choose a name."""
    return person.name if person.kind == "member" else f"{person.name} ({person.email})"


def _consume_change_quota(tx: Transaction, actor: Actor) -> None:
    rate_limits.consume_rate_limit(
        tx,
        f"deal-roles:{actor.account.id}",
        MAX_ROLE_CHANGES_PER_DAY,
        "day",
        "changes of contact or signer",
    )


def assign_deal_role(
    tx: Transaction, actor: Actor, room_id: str, role: DealRole, selector: PersonSelector
) -> ParticipantListing:
    """Name the brand's contact or signer. Naming the current one again is a no-op.

    A contact who is also the named signer hands over both roles, and stays in Cc.
    """
    access, brand_people = _authorize_management(tx, actor, room_id, f"named the brand's {role}")
    room, person = access.room, _resolve_person(tx, access, brand_people, selector)
    contact, signer = brand_people.contact, brand_people.signer
    if person == (contact if role == "contact" else signer):
        return _build_listing(tx, access)
    _consume_change_quota(tx, actor)
    role_text: str = role
    if role == "contact":
        rooms.rooms.update(tx, room, contact_id=person.id)
        _add_to_cc(tx, room, contact)
        if signer and signer == contact:
            rooms.rooms.update(tx, room, signer_id=person.id)
            role_text = "contact and signer"
    else:
        rooms.rooms.update(tx, room, signer_id=person.id)
        _add_to_cc(tx, room, person)
    brand_name = get_party_name(tx, room, "visitor")
    _announce_change(
        tx, access, f"made {_describe_person(person)} the {role_text} for {brand_name} in this deal"
    )
    return _build_listing(tx, access)


def clear_signer(tx: Transaction, actor: Actor, room_id: str) -> ParticipantListing:
    """Let the contact and every member of the brand sign again."""
    access, brand_people = _authorize_management(tx, actor, room_id, "cleared the brand's signer")
    rooms.rooms.update(tx, access.room, signer_id=None)
    if signer := brand_people.signer:
        _consume_change_quota(tx, actor)
        _announce_change(tx, access, f"removed {_describe_person(signer)} as this deal's signer")
    return _build_listing(tx, access)


def remove_participant(tx: Transaction, actor: Actor, room_id: str, person_id: str) -> None:
    """End the access, the roles and the copies of someone who is not a member of the brand."""
    access, brand_people = _authorize_management(tx, actor, room_id, "removed a participant")
    room = access.room
    visible_people = _list_visible_people(tx, access, brand_people)
    person = next((person for person in visible_people if person.id == person_id), None)
    if person is None:
        raise NotFoundError("participant")
    if person.kind == "member" or person.email is None:
        raise ConflictError(
            f"{person.name} is a member of the brand's account, with access to all its deals.",
            code="is_member",
        )
    participant = participants.get(tx, room.id, person.email)
    participant = participant or _insert_participant(tx, room, person.email, person.name)
    participants.update(tx, participant, is_removed=True)
    if room.contact_id == person.id:
        rooms.rooms.update(tx, room, contact_id=None)
    if room.signer_id == person.id:
        rooms.rooms.update(tx, room, signer_id=None)
    _announce_change(tx, access, f"removed {_describe_person(person)} from this deal")
