"""Divides an email about several talents among their rooms.

A talent receives only their own part. Quoted text and files may contain another talent's price, so
they go to no room, and whatever cannot be divided waits for the agency as a `withheld` lead.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

from zagent.actions.channels.mail.posting import discard_uploads
from zagent.actions.channels.mail.preparation import (
    MAX_QUOTED_CHARS,
    PreparedEmail,
    derive_original_id,
)
from zagent.actions.channels.mail.public_leads import (
    FirstEmail,
    build_lead,
    consume_first_email_quota,
    get_reply_address,
    notify_within_limit,
    record_unassigned_lead,
)
from zagent.actions.channels.mail.routes import EmailRoute
from zagent.actions.channels.mail.threads import ensure_thread, find_thread_address
from zagent.actions.core import rate_limits
from zagent.actions.core.authorization import has_deleted_party
from zagent.domain.accounts.accounts import Account
from zagent.domain.channels.channels import MAX_TALENTS_PER_EMAIL, Lead
from zagent.domain.channels.quoted_email import ParsedReply
from zagent.domain.channels.talent_mentions import (
    TalentName,
    find_named_talents,
    list_mentioned_talents,
    list_other_priced_talents,
    list_prices,
    redact_prices,
    split_by_talent,
)
from zagent.domain.rooms.rooms import Room
from zagent.store import rooms
from zagent.store.accounts import accounts
from zagent.store.channels import leads as lead_store
from zagent.store.channels.handovers import list_jointly_handed_room_ids
from zagent.store.channels.mail import leads, originals
from zagent.store.core.columns import generate_id
from zagent.store.core.transaction import Transaction

_MAX_WITHHELD_EMAILS_PER_DAY = 20
_WITHHELD_NOTICE = "[Part of this email is about several talents, and is with their manager.]"
_HOST_OMITTED_NOTICE = "[Part of this email is about several talents, and was left out.]"
_OMITTED_NOTICE = (
    "[Part of this email, or a file, is about several talents and was left out. Ask the sender "
    "for it, for this talent alone.]"
)


def build_email_part(email: PreparedEmail, text: str, has_files: bool = False) -> PreparedEmail:
    """Return `email` with `text` as its only content."""
    mail = replace(email.mail, body=text, subject=redact_prices(email.subject), forwarded=())
    uploads = email.uploads if has_files else []
    return replace(email, mail=mail, parts=ParsedReply(text), uploads=uploads)


def build_room_route(tx: Transaction, room: Room, confirmed_address: str | None) -> EmailRoute:
    """Return the route to a room of a group. `confirmed_address` used a secret of that group."""
    thread = ensure_thread(tx, room, "visitor")
    if confirmed_address == thread.address == find_thread_address(tx, room, thread):
        return EmailRoute("reply", room.id, "visitor", thread.token)
    return EmailRoute("aside", room.id, "visitor")


def _load_talent_names(tx: Transaction, talent_ids: Sequence[str]) -> list[TalentName]:
    talents = (accounts.get_or_raise(tx, talent_id) for talent_id in talent_ids)
    return [TalentName(talent.id, talent.name, talent.handle) for talent in talents]


def _withhold_email(tx: Transaction, email: PreparedEmail, agency_id: str, group_id: str) -> Lead:
    mail_id = derive_original_id(email.mail, f"{group_id} withheld")
    email.save_original(tx, mail_id, "host", None, agency_id)
    lead = build_lead(tx, email, agency_id, mail_id, "withheld")
    lead.group_id = group_id
    lead.note = ", ".join(upload.name for upload in email.uploads)
    return leads.insert(tx, lead)


def _withhold_reply(
    tx: Transaction, email: PreparedEmail, route: EmailRoute, agency_id: str, group_id: str
) -> None:
    counter_name, label = f"withheld-mails:{group_id}", "emails for a manager to route"
    rate_limits.consume_rate_limit(tx, counter_name, _MAX_WITHHELD_EMAILS_PER_DAY, "day", label)
    room = rooms.lock_room(tx, route.target_id)
    lead = _withhold_email(tx, email, agency_id, group_id)
    if route.kind == "reply" and email.sender.email == ensure_thread(tx, room, "visitor").address:
        leads.update(tx, lead, verification="confirmed", address=email.sender.email)
    text = f"An email from {lead.name} about several talents waits in the agency's queue."
    notify_within_limit(tx, room, text)


def _find_other_priced_talents(
    tx: Transaction, text: str, talent_ids: Sequence[str]
) -> tuple[str | None, list[str]]:
    """Return the agency of `talent_ids`, and its other talents whose price `text` may contain."""
    agency_id = lead_store.find_common_agency_id(tx, talent_ids) if list_prices(text) else None
    roster = lead_store.list_roster_names(tx, agency_id) if agency_id else []
    return agency_id, list_other_priced_talents(text, roster, talent_ids)


def extract_talent_part(
    tx: Transaction, email: PreparedEmail, talent_id: str, room: Room | None = None
) -> tuple[PreparedEmail, str | None]:
    """Return what `talent_id` may read of an email to them alone, and who gets the rest, if any.

    `room` is the room that the email continues, or None for a first email.
    """
    bodies = (mail.body for mail in (email.mail, *email.mail.forwarded))
    full_text = re.sub(r"(?m)^[> ]+", "", "\n\n".join([email.subject, *bodies]))
    agency_id, other_ids = _find_other_priced_talents(tx, full_text, [talent_id])
    if not other_ids:
        return email, None
    talents = _load_talent_names(tx, [talent_id, *other_ids])
    has_unread_text = bool(email.parts.forwarded or email.parts.ambiguous_text)
    is_priced = list_other_priced_talents(email.new_text, talents, [talent_id])
    if room and not (is_priced or has_unread_text):  # Only the quotation or subject has the price.
        return build_email_part(email, email.new_text, has_files=True), None
    known_prices = {talent_id: _list_room_prices(tx, room)} if room else {}
    split_text = split_by_talent(email.new_text, talents, known_prices, talent_id if room else None)
    is_unsafe = split_text.has_withheld_text or has_unread_text
    # Part of a reply could read as an acceptance without its condition.
    text = "" if room and is_unsafe else split_text.parts.get(talent_id, "")
    if is_unsafe or email.uploads or not text:
        is_routable = room is None or lead_store.find_room_lead(tx, room.id)
        text = f"{text}\n\n{_WITHHELD_NOTICE if is_routable else _OMITTED_NOTICE}".strip()
    discard_uploads(tx, email)
    return build_email_part(email, text), agency_id


def withhold_first_email(tx: Transaction, email: PreparedEmail, room: Room, agency_id: str) -> None:
    """Queue the whole of the email that opened `room` for `agency_id`."""
    _withhold_email(tx, email, agency_id, _get_single_group_id(tx, room.id))


def withhold_single_reply(
    tx: Transaction, email: PreparedEmail, route: EmailRoute, agency_id: str
) -> None:
    """Queue the whole of a later email in one talent's thread for `agency_id`."""
    _withhold_reply(tx, email, route, agency_id, _get_single_group_id(tx, route.target_id))


def _get_single_group_id(tx: Transaction, room_id: str) -> str:
    lead = lead_store.find_room_lead(tx, room_id)
    return lead.id if lead else room_id


def divide_first_email(
    tx: Transaction, email: PreparedEmail, talent_ids: Sequence[str], agency_id: str | None
) -> list[FirstEmail]:
    """Return what each talent receives of `email`. The rest is withheld for `agency_id`."""

    def build_first_email(talent_id: str, part: PreparedEmail, group_id: str | None) -> FirstEmail:
        mail_id = derive_original_id(email.mail, f"{talent_id} visitor")
        return FirstEmail(talent_id, mail_id, part, email, group_id)

    if len(talent_ids) == 1:
        return [build_first_email(talent_ids[0], email, None)]
    group_id = generate_id("lg")
    _, other_ids = _find_other_priced_talents(tx, email.new_text, talent_ids)
    talents = _load_talent_names(tx, [*talent_ids, *other_ids])
    split_text = split_by_talent(email.new_text, talents, {})
    notice = ""
    if other_ids or split_text.has_withheld_text or email.uploads or email.parts.quoted_text:
        notice = _WITHHELD_NOTICE if agency_id else _OMITTED_NOTICE
        if agency_id:
            _withhold_email(tx, email, agency_id, group_id)
    discard_uploads(tx, email)
    texts = {id: f"{split_text.parts.get(id, '')}\n\n{notice}".strip() for id in talent_ids}
    return [
        build_first_email(talent_id, build_email_part(email, text), group_id)
        for talent_id, text in texts.items()
    ]


def _find_talent_ids(
    tx: Transaction, email: PreparedEmail, addressed_ids: list[str], agency: Account | None
) -> list[str]:
    """Return the talents that `email` is about, or none if an agency must choose them."""
    text = f"{email.subject}\n{email.new_text}"
    agency_id = agency.id if agency else lead_store.find_common_agency_id(tx, addressed_ids)
    # In an email to a talent's own address, another name matters only if there is a price.
    if agency_id is None or not (agency or list_prices(text)):
        return addressed_ids
    named_ids = find_named_talents(text, lead_store.list_roster_names(tx, agency_id))
    talent_ids = list(dict.fromkeys([*addressed_ids, *(named_ids or ())]))
    return talent_ids if len(talent_ids) <= MAX_TALENTS_PER_EMAIL else addressed_ids


def plan_public_email(
    tx: Transaction, email: PreparedEmail, account_ids: Sequence[str]
) -> list[FirstEmail]:
    """Return what to post for an email to the public addresses of talents and agencies."""
    recipients = [accounts.get_or_raise(tx, account_id) for account_id in account_ids]
    agencies = [account for account in recipients if account.role == "agency"]
    addressed_ids = [account.id for account in recipients if account.role == "talent"]
    agency = agencies[0] if agencies else None
    talent_ids = _find_talent_ids(tx, email, addressed_ids, agency)
    senders = email.sender.email, get_reply_address(email)
    if not agencies and len(talent_ids) == 1:  # It may continue a thread, which has its own limits.
        return [replace(divide_first_email(tx, email, talent_ids, None)[0], is_counted=False)]
    consume_first_email_quota(tx, senders[1], [*account_ids, *talent_ids])
    for account in agencies:
        mail_id = derive_original_id(email.mail, f"{account.id} visitor")
        email.save_original(tx, mail_id, "host", None, account.id)
        if account is not agency or not talent_ids:
            record_unassigned_lead(tx, email, account, mail_id)
    if not talent_ids:
        discard_uploads(tx, email)
        return []
    agency_id = lead_store.find_common_agency_id(tx, talent_ids)
    return [
        first_email
        for first_email in divide_first_email(tx, email, talent_ids, agency_id)
        if not lead_store.is_sender_blocked(tx, first_email.talent_id, senders)
        and not originals.get(tx, first_email.mail_id)
    ]


def _list_room_prices(tx: Transaction, room: Room) -> set[str]:
    messages = rooms.list_visible_messages(tx, room.id, "visitor", 200, None)
    return {price for message in messages for price in list_prices(message.text)}


def _find_group(tx: Transaction, room_id: str) -> tuple[str | None, list[str]]:
    """Return the room's lead group, if any, and the rooms that share its email thread."""
    lead = lead_store.find_room_lead(tx, room_id)
    if lead is None or lead.group_id is None:
        return None, list_jointly_handed_room_ids(tx, room_id)
    group_leads = lead_store.list_group_leads(tx, [lead.group_id])
    return lead.group_id, [member.room_id for member in group_leads if member.room_id]


def plan_thread_reply(
    tx: Transaction, email: PreparedEmail, route: EmailRoute, mail_id: str, is_to_all: bool
) -> list[tuple[PreparedEmail, EmailRoute, str]]:
    """Return the email, route and id to post in each room that a reply concerns.

    `is_to_all` means that it answers the manager's hand-over, and not one talent's email.
    """
    if route.side != "visitor":
        return [(email, route, mail_id)]
    group_id, room_ids = _find_group(tx, route.target_id)
    if group_id is None and len(room_ids) < 2:
        room = rooms.lock_room(tx, route.target_id)
        part, agency_id = extract_talent_part(tx, email, room.host_id, room)
        if agency_id:
            withhold_single_reply(tx, email, route, agency_id)
        return [(part, route, mail_id)]
    locked_rooms = [rooms.lock_room(tx, room_id) for room_id in room_ids]
    room = rooms.lock_room(tx, route.target_id)
    group_rooms = {member.host_id: member for member in (*locked_rooms, room)}
    known_prices = {id: _list_room_prices(tx, group_rooms[id]) for id in group_rooms}
    _, other_ids = _find_other_priced_talents(tx, email.new_text, list(group_rooms))
    talents = _load_talent_names(tx, [*group_rooms, *other_ids])
    split_text = split_by_talent(
        email.new_text, talents, known_prices, None if is_to_all else room.host_id
    )
    is_unsafe = split_text.has_withheld_text or bool(
        other_ids or email.parts.forwarded or email.parts.ambiguous_text
    )
    address = ensure_thread(tx, room, "visitor").address
    is_confirmed = route.kind == "reply" and email.sender.email == address
    agency_id = (
        lead_store.find_common_agency_id(tx, group_rooms)
        if group_id and len(group_rooms) > 1
        else None
    )
    texts = {id: text for id, text in split_text.parts.items() if id in group_rooms}
    texts = texts or {room.host_id: ""}
    has_files = not (agency_id or is_unsafe) and list(texts) == [room.host_id]
    if group_id and agency_id and (is_unsafe or email.uploads):
        _withhold_reply(tx, email, route, agency_id, group_id)
        texts = {} if is_unsafe else split_text.parts
    elif is_unsafe or (email.uploads and not has_files):
        texts = {id: f"{text}\n\n{_OMITTED_NOTICE}".strip() for id, text in texts.items()}
    if not has_files:
        discard_uploads(tx, email)
    if room.host_id not in texts:
        email.save_original(tx, mail_id, "visitor", room.id)
    deliveries = []
    for talent_id, text in texts.items():
        part, target = build_email_part(email, text, has_files), group_rooms[talent_id]
        target_mail_id = derive_original_id(email.mail, f"{target.id} visitor")
        if target.id == room.id:
            deliveries.append((part, route, mail_id))
        elif can_post_to_room(tx, target, address) and not originals.get(tx, target_mail_id):
            target_route = build_room_route(tx, target, address if is_confirmed else None)
            deliveries.append((part, target_route, target_mail_id))
    return deliveries


def extract_host_email_part(
    tx: Transaction, email: PreparedEmail, room: Room, account_id: str, routed_ids: Sequence[str]
) -> PreparedEmail:
    """Return what the talent of `room` may read of an email from a user of `account_id`.

    `routed_ids` are the talents whom the email is delivered to.
    """
    if account_id == room.host_id:
        return email
    group_rooms = [rooms.rooms.get_or_raise(tx, id) for id in _find_group(tx, room.id)[1]]
    talent_ids = [room.host_id, *routed_ids, *(member.host_id for member in group_rooms)]
    text = f"{email.subject}\n{email.mail.body}"
    if list_prices(text):
        talent_ids += list_mentioned_talents(text, lead_store.list_roster_names(tx, account_id))
    talents = _load_talent_names(tx, list(dict.fromkeys(talent_ids)))
    if len(talents) == 1:
        return email
    known_prices = {member.host_id: _list_room_prices(tx, member) for member in group_rooms}
    replied_id = room.host_id if len(routed_ids) < 2 else None
    new_text = split_by_talent(email.new_text, talents, known_prices, replied_id)
    # A quotation can be from any talent's email, so it has no `replied_id`.
    quoted_text = split_by_talent(
        re.sub(r"(?m)^[> ]+", "", email.parts.quoted_text[:MAX_QUOTED_CHARS]), talents, known_prices
    )
    notice = _HOST_OMITTED_NOTICE if new_text.has_withheld_text else ""
    part = build_email_part(email, f"{new_text.parts.get(room.host_id, '')}\n\n{notice}".strip())
    discard_uploads(tx, email)
    parts = replace(part.parts, quoted_text=quoted_text.parts.get(room.host_id, ""))
    return replace(part, parts=parts, original_owner_id=account_id)


def can_post_to_room(tx: Transaction, room: Room, contact_address: str | None) -> bool:
    """Return whether `room` is open and still has the contact that its group's thread has."""
    if room.is_blocked or has_deleted_party(tx, room):
        return False
    return find_thread_address(tx, room, ensure_thread(tx, room, "visitor")) == contact_address
