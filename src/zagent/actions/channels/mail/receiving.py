"""Handles inbound email from both IMAP and the API."""

import asyncio
from dataclasses import replace

from zagent.actions.accounts.accounts import create_guest
from zagent.actions.channels.addresses import (
    find_server_addresses,
    generate_email_token,
    rotate_reply_token,
)
from zagent.actions.channels.mail.bounces import receive_bounce
from zagent.actions.channels.mail.cc_limits import limit_cc_recipients
from zagent.actions.channels.mail.contacts import add_cc_participants
from zagent.actions.channels.mail.host_receiving import receive_host_email
from zagent.actions.channels.mail.host_routes import remove_host_reply_to, resolve_host_routes
from zagent.actions.channels.mail.posting import post_email, save_automatic_email
from zagent.actions.channels.mail.preparation import (
    PreparedEmail,
    derive_original_id,
    format_sender_name,
    is_valid_recipient,
    list_cc_recipients,
    prepare_email,
    sanitize_email_text,
)
from zagent.actions.channels.mail.promotion import (
    find_continued_thread,
    promote_guest_to_brand,
    save_unverified_email,
)
from zagent.actions.channels.mail.public_leads import (
    FirstEmail,
    consume_first_email_quota,
    get_reply_address,
    record_room_lead,
)
from zagent.actions.channels.mail.quotas import EmailQuotaScope
from zagent.actions.channels.mail.routes import (
    MAX_TALENTS,
    EmailRoute,
    list_addressed_accounts,
    resolve_routes,
)
from zagent.actions.channels.mail.talent_groups import (
    extract_talent_part,
    plan_public_email,
    plan_thread_reply,
    withhold_first_email,
    withhold_single_reply,
)
from zagent.actions.channels.mail.threads import (
    MAX_CC,
    ensure_thread,
    find_thread_address,
)
from zagent.actions.channels.outbox import route_replies_to_channel
from zagent.actions.channels.recipients import (
    find_host_actor,
    list_talent_addresses,
)
from zagent.actions.channels.subscriptions import build_thread_mute_key, is_muted, set_muted
from zagent.actions.core.authorization import has_deleted_party
from zagent.actions.core.container import Services
from zagent.actions.core.notifications import append_receipt
from zagent.actions.deals.fraud_signs import add_fraud_signs
from zagent.actions.rooms.rooms import create_room
from zagent.domain.channels.channels import MailOutcome, Thread
from zagent.domain.channels.fraud_signs import iter_wording_signs
from zagent.domain.rooms.rooms import Room
from zagent.gateways.mail.address import Address
from zagent.gateways.mail.inbound import InboundMail, parse_mail
from zagent.store import rooms
from zagent.store.accounts import accounts
from zagent.store.channels import mail as mail_store
from zagent.store.channels.handovers import list_host_copy_addresses
from zagent.store.core.transaction import Transaction

_UNVERIFIED_LABEL = "[Unverified: anyone who has seen this thread could have sent this.]"


async def receive_email(services: Services, raw_email: bytes) -> MailOutcome:
    mail = await asyncio.to_thread(parse_mail, raw_email)
    server_addresses, sender = find_server_addresses(services.settings), mail.sender
    if mail.kind == "bounce":
        await receive_bounce(services, mail, raw_email)
        return "bounce"
    if mail.is_auto_reply or (
        server_addresses and sender and server_addresses.is_server_address(sender.email)
    ):
        return "automatic"
    if server_addresses and sender:
        if host_routes := await services.db.read(
            resolve_host_routes, server_addresses, mail, sender.email
        ):
            return await receive_host_email(
                services, server_addresses, mail, sender, raw_email, host_routes
            )
        if mail.reply_to:
            mail = await services.db.read(remove_host_reply_to, server_addresses, mail)
    routes = (
        await services.db.read(resolve_routes, server_addresses, mail, sender.email)
        if server_addresses and sender
        else []
    )
    is_automatic = mail.kind == "automatic"
    if is_automatic:
        routes = [route for route in routes if route.kind in ("reply", "aside")]
    outcome: MailOutcome = "duplicate" if routes else "unroutable"
    new_routes = await services.db.read(_list_unprocessed_routes, mail, routes)
    if server_addresses and sender and new_routes:
        quota_scope = await services.db.read(_load_quota_scope, routes)
        prepared_email = await prepare_email(
            services, mail, sender, raw_email, quota_scope=quota_scope
        )

        def deliver_email(tx: Transaction) -> MailOutcome:
            # An account may have been deleted while the attachments were parsed.
            current_routes = resolve_routes(tx, server_addresses, mail, sender.email)
            valid_routes = [route for route in routes if route in current_routes]
            return (
                _deliver_to_routes(tx, prepared_email, valid_routes)
                if valid_routes
                else "unroutable"
            )

        outcome = await services.db.write(deliver_email)
    return "automatic" if is_automatic else outcome


def _load_quota_scope(tx: Transaction, routes: list[EmailRoute]) -> EmailQuotaScope:
    """Charge a reply to the owner of its secret address, whatever its From header says."""
    route, authenticated_id = routes[0], None
    if route.kind == "reply":
        thread = mail_store.threads.get(tx, route.target_id, route.side, route.user_id)
        authenticated_id = route.user_id or (thread.address if thread else None)
    return EmailQuotaScope(authenticated_id, [route.target_id for route in routes])


def _list_unprocessed_routes(
    tx: Transaction, mail: InboundMail, routes: list[EmailRoute]
) -> list[tuple[EmailRoute, str]]:
    """Return each route that has not yet stored this email, with the id to store it under."""
    routes_with_ids = (
        (route, derive_original_id(mail, f"{route.target_id} {route.side}")) for route in routes
    )
    return [
        (route, mail_id)
        for route, mail_id in routes_with_ids
        if not mail_store.originals.get(tx, mail_id)
    ]


def _deliver_to_routes(
    tx: Transaction, prepared_email: PreparedEmail, routes: list[EmailRoute]
) -> MailOutcome:
    new_routes = _list_unprocessed_routes(tx, prepared_email.mail, routes)
    if public_ids := [route.target_id for route, _ in new_routes if route.kind == "public"]:
        first_emails = plan_public_email(tx, prepared_email, public_ids)
        new_rooms = [room for email in first_emails if (room := _handle_public_email(tx, email))]
        if new_rooms:
            _report_omitted_recipients(tx, new_rooms[0], prepared_email.mail, first_emails)
        return "message"
    for route, mail_id in new_routes:
        if route.kind == "reply" and route.side == "host":
            # The grant or membership may have ended since the route was resolved.
            if not find_host_actor(tx, rooms.lock_room(tx, route.target_id), route.user_id):
                return "unroutable"
            prepared_email = replace(prepared_email, user_id=route.user_id)
        if not mail_store.originals.get(tx, mail_id):  # An earlier route may have divided it.
            handle_thread_reply(tx, prepared_email, route, mail_id, is_to_all=len(routes) > 1)
    return "message" if new_routes else "duplicate"


def _report_omitted_recipients(
    tx: Transaction, room: Room, mail: InboundMail, first_emails: list[FirstEmail]
) -> None:
    """Tell the sender which public addresses were over the limit on recipients."""
    server_addresses = find_server_addresses(tx.settings)
    assert server_addresses
    reached_ids = {first_email.talent_id for first_email in first_emails}
    excess_accounts = list_addressed_accounts(tx, server_addresses, mail)[MAX_TALENTS:]
    if names := [account.name for account in excess_accounts if account.id not in reached_ids]:
        text = (
            f"An email can have {MAX_TALENTS} recipients here, so yours did not reach "
            f"{', '.join(names)}. Write to them separately."
        )
        append_receipt(tx, room.id, "visitor", text, email_text=text)


def _handle_public_email(tx: Transaction, first_email: FirstEmail) -> Room | None:
    """Return the room that the email opens, or None if it continues a thread."""
    email, talent_id = first_email.email, first_email.talent_id
    address = get_reply_address(email)
    if first_email.group_id is None and _add_to_existing_thread(
        tx, email, talent_id, address, first_email.mail_id
    ):
        return None
    if not first_email.is_counted:
        consume_first_email_quota(tx, address, [talent_id])
    return post_first_email(tx, first_email)


def post_first_email(tx: Transaction, first_email: FirstEmail) -> Room:
    """Post an email sent to a talent's public address in a new room.

    An unverified sender is a guest even if the From header matches an account.
    """
    agency_id = None
    if first_email.group_id is None:
        part, agency_id = extract_talent_part(tx, first_email.email, first_email.talent_id)
        first_email = replace(first_email, email=part)
    prepared_email, mail_id = first_email.email, first_email.mail_id
    mail, talent = prepared_email.mail, accounts.get_or_raise(tx, first_email.talent_id)
    address = get_reply_address(prepared_email)
    excluded_addresses = address, prepared_email.sender.email, *list_talent_addresses(tx, talent.id)
    cc_addresses = list_cc_recipients(tx, mail, *excluded_addresses)
    is_verified = prepared_email.verification.is_verified
    guest = create_guest(tx, format_sender_name(Address(address, prepared_email.sender.name)))
    room = create_room(tx, "deal", talent, guest)
    thread = ensure_thread(tx, room, "visitor")
    status = prepared_email.verification.status
    mail_store.threads.update(tx, thread, address=address, cc=cc_addresses, verification=status)
    record_room_lead(tx, first_email, room, thread)
    if agency_id:
        withhold_first_email(tx, first_email.original, room, agency_id)
    if is_verified:
        promote_guest_to_brand(tx, room, thread, status)
        route_replies_to_channel(tx, room, "visitor", "email")
        mail_store.threads.update(
            tx, thread, cc=limit_cc_recipients(tx, room, address, cc_addresses)
        )
        add_cc_participants(tx, room, mail, thread.cc)
    text = f"{prepared_email.subject}\n\n{prepared_email.new_text or prepared_email.ambiguous_text}"
    is_pane_user = is_verified and bool(prepared_email.new_text)
    post_email(tx, prepared_email, room, thread, mail_id, sanitize_email_text(text), is_pane_user)
    return room


def _add_to_existing_thread(
    tx: Transaction, prepared_email: PreparedEmail, talent_id: str, address: str, mail_id: str
) -> bool:
    """Add an email to a public address to the thread that it continues, or return False."""
    thread = find_continued_thread(tx, prepared_email, talent_id, address)
    if thread is None:
        return False
    room = rooms.lock_room(tx, thread.room_id)
    if not prepared_email.verification.is_verified:
        part, agency_id = extract_talent_part(tx, prepared_email, talent_id, room)
        if agency_id:
            withhold_single_reply(
                tx, prepared_email, EmailRoute("aside", room.id, "visitor"), agency_id
            )
        save_unverified_email(tx, part, room, mail_id)
    elif has_deleted_party(tx, room) or find_thread_address(tx, room, thread) != address:
        return False
    else:
        handle_thread_reply(tx, prepared_email, EmailRoute("aside", room.id, "visitor"), mail_id)
    return True


def handle_thread_reply(
    tx: Transaction,
    prepared_email: PreparedEmail,
    route: EmailRoute,
    mail_id: str,
    is_to_all: bool = False,
) -> None:
    deliveries = plan_thread_reply(tx, prepared_email, route, mail_id, is_to_all)
    for part, part_route, part_id in deliveries:
        room = rooms.lock_room(tx, part_route.target_id)
        if route.side == "visitor":
            add_fraud_signs(tx, room, iter_wording_signs(part.new_text))
        if part.mail.kind == "automatic":
            save_automatic_email(tx, part, room, route.side, part_id)
        else:
            post_thread_reply(tx, part, part_route, part_id)
    if route.token and route.side == "visitor":
        _rotate_disclosed_token(tx, prepared_email, route)


def _rotate_disclosed_token(
    tx: Transaction, prepared_email: PreparedEmail, route: EmailRoute
) -> None:
    """Replace `route.token` if anyone but the contact sent or received this email.

    A reply to all shows the secret address to its recipients, who could forge the contact's From.
    """
    mail, server_addresses = prepared_email.mail, find_server_addresses(tx.settings)
    assert server_addresses
    thread = ensure_thread(tx, rooms.lock_room(tx, route.target_id), "visitor")
    is_disclosed = any(
        party.email != thread.address and not server_addresses.is_server_address(party.email)
        for party in (prepared_email.sender, *mail.to, *mail.cc)
    )
    if is_disclosed and thread.token == route.token:
        mail_store.threads.update(tx, thread, token=rotate_reply_token(thread.token))


def post_thread_reply(
    tx: Transaction, prepared_email: PreparedEmail, route: EmailRoute, mail_id: str
) -> None:
    room = rooms.lock_room(tx, route.target_id)
    thread, sender = ensure_thread(tx, room, route.side, route.user_id), prepared_email.sender
    address, text = find_thread_address(tx, room, thread), prepared_email.new_text
    if route.side == "visitor" and (route.token, address) != (thread.token, thread.address):
        route = replace(route, kind="aside")  # The contact may have changed before the lock.
    is_from_contact = route.side == "visitor" and sender.email == address
    if is_from_contact and prepared_email.verification.is_verified:
        route = replace(route, kind="reply")
    thread_mute_key = build_thread_mute_key(sender.email, room.id)
    if text.partition("\n")[0].strip(" .!").casefold() == "unsubscribe":
        prepared_email.save_original(tx, mail_id, route.side, room.id)
        # Anyone can add an address to Cc and then forge it, so an unverified sender is muted in
        # this thread only.
        is_verified = route.kind == "reply" and (
            sender.email == address or sender.email not in thread.cc
        )
        set_muted(tx, address if address and is_verified else thread_mute_key, True)
        return
    if is_from_contact and route.kind == "aside":
        # In a hand-over, the host side chose this address and has the email in its own mailbox.
        if room.guest and not list_host_copy_addresses(tx, room.id, room.host_id):
            save_unverified_email(tx, prepared_email, room, mail_id)
            return
        text = text and sanitize_email_text(f"{_UNVERIFIED_LABEL}\n\n{text}")
    if is_muted(tx, thread_mute_key):
        set_muted(tx, thread_mute_key, False)
    if route.side == "visitor" and route.kind == "reply":
        host_addresses = list_talent_addresses(tx, room.host_id)
        cc_addresses = list_cc_recipients(tx, prepared_email.mail, address, *host_addresses)
        if sender.email not in (address, *host_addresses) and is_valid_recipient(sender.email):
            cc_addresses = list(dict.fromkeys([sender.email, *cc_addresses]))[:MAX_CC]
        if room.guest:
            route_replies_to_channel(tx, room, "visitor", "email")
        cc_addresses = limit_cc_recipients(
            tx, room, address or sender.email, cc_addresses, () if room.guest else thread.cc
        )
        _set_thread_cc(tx, thread, cc_addresses, rotate_token=room.guest)
        if room.guest and address:
            promote_guest_to_brand(tx, room, thread, "confirmed")
        if sender.email == address:
            add_cc_participants(tx, room, prepared_email.mail, cc_addresses)
    if sender.email != address and (text or prepared_email.uploads):
        text = sanitize_email_text(f"{sender.name[:60]} <{sender.email}> writes:\n\n{text}")
    is_pane_user = route.kind == "reply" and sender.email == address
    post_email(tx, prepared_email, room, thread, mail_id, text, is_pane_user)


def _set_thread_cc(
    tx: Transaction, thread: Thread, cc_addresses: list[str], rotate_token: bool
) -> None:
    """Replace the thread's Cc list.

    With `rotate_token`, removing an address also replaces `cc_token`, because a forger may have
    added that address.
    """
    should_rotate = rotate_token and not set(thread.cc) <= set(cc_addresses)
    token = generate_email_token() if should_rotate else thread.cc_token
    mail_store.threads.update(tx, thread, cc=cc_addresses, cc_token=token)
