"""Delivers a host-side user's email: to a brand's thread, to their own agent, or to their queue."""

import asyncio
from dataclasses import replace

from zagent.actions.channels.addresses import ServerAddresses, find_server_addresses
from zagent.actions.channels.mail import handover, leads, unconfirmed
from zagent.actions.channels.mail.host_routes import HostRoute, resolve_host_routes
from zagent.actions.channels.mail.posting import post_email
from zagent.actions.channels.mail.preparation import (
    PreparedEmail,
    derive_original_id,
    prepare_email,
)
from zagent.actions.channels.mail.quotas import EmailQuotaScope
from zagent.actions.channels.mail.routes import list_referenced_threads
from zagent.actions.channels.mail.talent_groups import extract_host_email_part
from zagent.actions.channels.mail.threads import ensure_thread, find_thread_address
from zagent.actions.channels.recipients import find_host_actor, find_member_actor, get_user_id
from zagent.actions.core.authorization import (
    Actor,
    ActorResolver,
    authorize_room,
    authorize_talent,
    has_deleted_party,
    require_parties_not_deleted,
)
from zagent.actions.core.container import Services
from zagent.actions.core.notifications import append_receipt, send_notification
from zagent.actions.rooms.rooms import get_or_create_home_room
from zagent.domain.channels.channels import MailOutcome
from zagent.domain.channels.handovers import UnconfirmedReason
from zagent.domain.channels.talent_mentions import find_named_talents
from zagent.domain.core.errors import InvalidError
from zagent.domain.rooms.rooms import Room
from zagent.gateways.mail.address import Address
from zagent.gateways.mail.inbound import InboundMail, parse_mail
from zagent.store import rooms
from zagent.store.accounts import accounts
from zagent.store.channels import mail as mail_store
from zagent.store.channels.handovers import delete_unconfirmed_email
from zagent.store.channels.leads import list_roster_names
from zagent.store.core.transaction import Transaction

_EXPOSED_ADDRESS_WARNING = (
    "Your private address was visible to the other recipients of that email. Replace it under "
    "Account, Email and texts, and copy the public address next time."
)


async def receive_host_email(
    services: Services,
    server_addresses: ServerAddresses,
    mail: InboundMail,
    sender: Address,
    raw_email: bytes,
    initial_routes: list[HostRoute],
) -> MailOutcome:
    if mail.kind == "automatic":
        return "automatic"
    quota_scope = EmailQuotaScope(
        next((route.user_id for route in initial_routes if route.is_private), None),
        [route.account_id for route in initial_routes],
    )
    prepared_email = await prepare_email(services, mail, sender, raw_email, quota_scope=quota_scope)

    def deliver_email(tx: Transaction) -> MailOutcome:
        # Resolved again, because access may have ended while the attachments were parsed.
        routes = resolve_host_routes(tx, server_addresses, mail, sender.email)
        outcomes = [_deliver_to_route(tx, prepared_email, route) for route in routes]
        return "message" if "message" in outcomes else next(iter(outcomes), "unroutable")

    return await services.db.write(deliver_email)


def _deliver_to_route(
    tx: Transaction, prepared_email: PreparedEmail, route: HostRoute
) -> MailOutcome:
    mail_id = derive_original_id(prepared_email.mail, route.destination)
    actor = find_member_actor(tx, accounts.get_or_raise(tx, route.account_id), route.user_id)
    room = rooms.lock_room(tx, route.room_id) if route.room_id else None
    if actor is None or (room and (room.is_blocked or has_deleted_party(tx, room))):
        return "unroutable"
    if mail_store.originals.get(tx, mail_id):
        return "duplicate"
    prepared_email = replace(prepared_email, user_id=route.user_id)
    addressees = _list_addressees(tx, prepared_email, route)
    if route.talent_id is None and addressees:
        route = replace(route, talent_id=_find_talent_id(tx, actor, prepared_email))
        addressees = _list_addressees(tx, prepared_email, route)
    reason: UnconfirmedReason
    if route.is_unknown_sender:
        reason = "alias"
    elif not route.is_private and not (
        # A signature does not stand in for the private address, which reaches the home room.
        prepared_email.verification.is_verified and (addressees or route.room_id)
    ):
        reason = "unverified"
    elif route.talent_id is None and addressees:
        reason = "talent"
    else:
        _apply_email(tx, actor, prepared_email, route, mail_id)
        return "message"
    unconfirmed.save_unconfirmed_email(tx, prepared_email, route, reason, addressees, mail_id)
    return "unroutable" if reason == "alias" else "message"


def _list_addressees(
    tx: Transaction, prepared_email: PreparedEmail, route: HostRoute
) -> list[Address]:
    """Return the third parties that the email is written to. A forward to the agent has none."""
    mail, server_addresses = prepared_email.mail, find_server_addresses(tx.settings)
    is_forward_to_agent = prepared_email.parts.forwarded and any(
        server_addresses and server_addresses.parse_tag(recipient.email) for recipient in mail.to
    )
    if is_forward_to_agent or (route.is_private and route.room_id):
        return []
    account_ids = dict.fromkeys(filter(None, (route.account_id, route.talent_id)))
    return handover.list_addressees(tx, mail, prepared_email.sender.email, list(account_ids))


def _find_talent_id(tx: Transaction, actor: Actor, prepared_email: PreparedEmail) -> str | None:
    """Return the talent of an agency's email: that of its thread, or else the one that it names."""
    for thread in list_referenced_threads(tx, prepared_email.mail):
        room = rooms.rooms.get_or_raise(tx, thread.room_id)
        if find_host_actor(tx, room, get_user_id(actor)):
            return room.host_id
    text = f"{prepared_email.subject}\n{prepared_email.new_text}"
    talent_ids = find_named_talents(text, list_roster_names(tx, actor.account.id)) or []
    return talent_ids[0] if len(talent_ids) == 1 else None


def _apply_email(
    tx: Transaction, actor: Actor, prepared_email: PreparedEmail, route: HostRoute, mail_id: str
) -> Room | None:
    """Act on an email that is known to be from `actor`, and return its deal room, if any."""
    mail, addressees = prepared_email.mail, _list_addressees(tx, prepared_email, route)
    room = None
    if route.room_id:
        access = authorize_room(tx, actor, route.room_id)
        require_parties_not_deleted(tx, access)
        room = access.room
    elif route.talent_id and addressees:
        talent = accounts.get_or_raise(tx, route.talent_id)
        room = handover.find_continued_room(tx, talent.id, mail, addressees)
        room = room or handover.create_handover_room(tx, actor, talent, addressees)
    if room is None:
        _handle_private_email(tx, prepared_email, actor, mail_id)
        return None
    routed_ids = _list_routed_talent_ids(tx, prepared_email)
    prepared_email = extract_host_email_part(tx, prepared_email, room, actor.account.id, routed_ids)
    contact_address = addressees and find_thread_address(
        tx, room, ensure_thread(tx, room, "visitor")
    )
    if any(addressee.email == contact_address for addressee in addressees):
        handover.post_email_to_brand(tx, actor, prepared_email, room, mail_id)
        if route.is_private and _has_visible_private_address(tx, mail):
            send_notification(tx, room, "host", _EXPOSED_ADDRESS_WARNING)
    else:
        # The brand did not receive it, so it stays on the host side.
        thread = ensure_thread(tx, room, "host", route.user_id)
        text = prepared_email.new_text
        post_email(tx, prepared_email, room, thread, mail_id, text, route.is_private)
    return room


def _list_routed_talent_ids(tx: Transaction, prepared_email: PreparedEmail) -> list[str]:
    server_addresses = find_server_addresses(tx.settings)
    mail, sender = prepared_email.mail, prepared_email.sender.email
    routes = resolve_host_routes(tx, server_addresses, mail, sender) if server_addresses else []
    return [route.talent_id for route in routes if route.talent_id]


def _has_visible_private_address(tx: Transaction, mail: InboundMail) -> bool:
    server_addresses = find_server_addresses(tx.settings)
    return server_addresses is not None and any(
        server_addresses.parse_secret(recipient.email) for recipient in (*mail.to, *mail.cc)
    )


def _handle_private_email(
    tx: Transaction, prepared_email: PreparedEmail, actor: Actor, mail_id: str
) -> None:
    """Create a lead from an email to an account's private address, or post it in its home room."""
    if not leads.create_lead_from_forward(tx, actor, prepared_email, mail_id):
        room = rooms.lock_room(tx, get_or_create_home_room(tx, actor).id)
        post_email(
            tx,
            prepared_email,
            room,
            ensure_thread(tx, room, "host", get_user_id(actor)),
            mail_id,
            prepared_email.new_text,
        )
        if prepared_email.parts.forwarded:
            receipt_text = "No lead was made: the brand's address is missing or blocked."
            append_receipt(
                tx, room.id, "host", f"{receipt_text} Forward the brand's own email to make one."
            )


async def confirm_email(
    services: Services,
    get_actor: ActorResolver,
    email_id: str,
    talent_handle: str | None = None,
    should_add_alias: bool = False,
) -> str | None:
    """Act on an unconfirmed email as the caller's own, and return the id of its room, if any."""

    def load_raw_email(tx: Transaction) -> bytes:
        unconfirmed.authorize_unconfirmed_email(tx, get_actor(tx), email_id)
        return mail_store.load_raw_email(tx, email_id)

    def apply_confirmation(tx: Transaction, prepared_email: PreparedEmail) -> str | None:
        actor, email = unconfirmed.authorize_unconfirmed_email(tx, get_actor(tx), email_id)
        talent_id = email.talent_id
        if actor.account.role == "agency" and (talent_id or email.addressees):
            handle = accounts.get_or_raise(tx, talent_id).handle if talent_id else talent_handle
            if not handle:
                raise InvalidError("talent: choose the talent whom this email is about")
            talent_id = authorize_talent(tx, replace(actor, acting_for=handle)).account.id
        if should_add_alias and email.reason == "alias":
            unconfirmed.add_alias(tx, email)
        delete_unconfirmed_email(tx, email)
        route = HostRoute(
            email.account_id, email.user_id, talent_id, email.room_id, email.is_private
        )
        prepared_email = replace(prepared_email, user_id=email.user_id)
        room = _apply_email(tx, actor, prepared_email, route, email_id)
        return room.id if room else None

    raw_email = await services.db.read(load_raw_email)
    mail = await asyncio.to_thread(parse_mail, raw_email)
    assert mail.sender
    prepared_email = await prepare_email(services, mail, mail.sender, raw_email, quota_scope=None)
    return await services.db.write(apply_confirmation, prepared_email)
