"""Deals that the talent's side starts with an email address, and the offers that it writes.

The brand is a placeholder account with no members, and the address is only the room's contact.
No user or handle is created for the address, and nothing depends on whether it has an account.
"""

from dataclasses import replace
from typing import Any

from pydantic import Field, StrictBool

from zagent.actions.accounts.accounts import build_account
from zagent.actions.accounts.credentials import hash_secret
from zagent.actions.channels.addresses import generate_email_token
from zagent.actions.channels.mail.contacts import assign_first_contact
from zagent.actions.channels.mail.threads import ensure_thread
from zagent.actions.core import rate_limits
from zagent.actions.core.authorization import (
    Actor,
    RoomAccess,
    authorize_room,
    authorize_talent,
    record_audit_entry,
    require_parties_not_deleted,
)
from zagent.actions.core.events import DealActivityRecorded, emit_event
from zagent.actions.core.idempotency import get_stored_response, run_idempotently
from zagent.actions.core.notifications import append_action_receipt, list_delivery_channels
from zagent.actions.deals.dispatches import send_dispatch
from zagent.actions.deals.guests import convert_guest_to_placeholder
from zagent.actions.deals.written_offers import OfferOptions, write_offer
from zagent.actions.rooms.cards import discard_drafts
from zagent.actions.rooms.rooms import create_room
from zagent.domain.accounts.accounts import Account, Email
from zagent.domain.core.errors import ForbiddenError, InvalidError
from zagent.domain.core.values import Name, Text, Value
from zagent.domain.terms.terms import Terms
from zagent.store.accounts import accounts
from zagent.store.channels import mail as mail_store
from zagent.store.core.columns import generate_id
from zagent.store.core.transaction import Transaction
from zagent.store.participants import find_placeholder_brand
from zagent.store.rooms import find_host_idempotency_record

MAX_PITCHES_PER_DAY = 50
MAX_PITCHES_PER_ADDRESS_PER_DAY = 10
MAX_RECORDED_DEALS_PER_DAY = 500
"""Each limit applies to the caller's own account, so an agency's covers its whole roster."""


class BrandContact(Value):
    name: Name
    email: Email


class NewDeal(Value):
    brand: BrandContact
    terms: Terms | None = None
    text: Text | None = Field(
        default=None, description="Emailed to the brand. With `signed_externally`, a private note."
    )
    signed_externally: StrictBool = False


def _consume_deal_quota(tx: Transaction, actor: Actor, deal: NewDeal) -> None:
    account_id = actor.account.id
    if deal.signed_externally:
        limits = [(f"recorded-deals:{account_id}", MAX_RECORDED_DEALS_PER_DAY, "recorded deals")]
    else:
        address_counter = f"pitches:{account_id}:{hash_secret(deal.brand.email)}"
        limits = [
            (f"pitches:{account_id}", MAX_PITCHES_PER_DAY, "new deals"),
            (address_counter, MAX_PITCHES_PER_ADDRESS_PER_DAY, "new deals with one address"),
        ]
    for counter_name, limit, label in limits:
        rate_limits.consume_rate_limit(tx, counter_name, limit, "day", label)


def _ensure_placeholder_brand(tx: Transaction, talent: Account, brand: BrandContact) -> Account:
    """Reuse an earlier deal's placeholder, because a brand's exclusivity does not block itself."""
    return find_placeholder_brand(tx, talent.id, brand.name, brand.email) or accounts.insert(
        tx, build_account(tx, brand.name, "brand", generate_id("brand"))
    )


def _open_deal(tx: Transaction, access: RoomAccess, deal: NewDeal, options: OfferOptions) -> None:
    room = access.room
    assign_first_contact(tx, room, deal.brand.email, deal.brand.name)
    if deal.signed_externally:
        mail_store.threads.update(tx, ensure_thread(tx, room, "visitor"), held=True)
        if deal.text:
            append_action_receipt(tx, access, f"Private note: “{deal.text}”")
    elif deal.terms is None and not deal.text:
        append_action_receipt(
            tx, access, f"{deal.brand.email} is not emailed until you send a message or an offer."
        )
    else:
        if deal.text:
            send_dispatch(
                tx, room, "visitor", "own_words", deal.text, attribution=access.attribution
            )
        note = f": “{deal.text}”" if deal.text else "."
        append_action_receipt(
            tx,
            access,
            f"Emailing {deal.brand.name} at {deal.brand.email}{note}"
            if list_delivery_channels(tx, room, "visitor")
            else f"This server sends no email, so {deal.brand.email} has not been told.",
        )
    if deal.terms:
        write_offer(tx, access, deal.terms, options)
    emit_event(tx, DealActivityRecorded(room))


def start_deal(
    tx: Transaction, actor: Actor, deal: NewDeal, client_id: str, options: OfferOptions
) -> str:
    """Create a room for a pitch, an offer or a recorded deal. Idempotent on `client_id`."""
    if actor.account.role == "agency" and not actor.acting_for:
        raise ForbiddenError("Choose the talent whom the deal is for, with `X-Acting-For`.")
    talent_access = authorize_talent(tx, actor)
    talent_access.require_permission("person")
    if deal.terms is None and deal.signed_externally:
        raise InvalidError("A deal that was signed elsewhere needs `terms`.")
    talent = accounts.get_or_raise(tx, talent_access.account.id, lock=True)
    options = replace(options, is_signed_externally=deal.signed_externally)
    key, request = f"deal {client_id}", [deal.to_json(), *options.list_request_values()]
    if record := find_host_idempotency_record(tx, talent.id, key):
        get_stored_response(record, request)
        return record.room_id
    _consume_deal_quota(tx, actor, deal)
    room = create_room(tx, "deal", talent, _ensure_placeholder_brand(tx, talent, deal.brand))
    access = RoomAccess(actor, talent, talent_access.grant, room, "host")
    audit_action = (
        "recorded a deal signed elsewhere" if deal.signed_externally else "started a deal"
    )
    record_audit_entry(tx, access, audit_action, room.id)
    _open_deal(tx, access, deal, options)
    run_idempotently(tx, access, key, request, dict)
    return room.id


def _adopt_guest_address(tx: Transaction, access: RoomAccess, is_silent: bool) -> None:
    """Make the address of a lead or an unverified sender the contact of a placeholder brand."""
    room = access.room
    thread = ensure_thread(tx, room, "visitor")
    if thread.address is None:
        raise ForbiddenError(
            "This brand has not signed in or given an email address, so it cannot get an offer. "
            "Ask for its address, and start a new deal.",
            code="guest",
        )
    if mail_store.find_lead_room_id(tx, room.host_id, thread.address) != room.id:
        # The email that named the Cc may be forged, so the terms go to the address alone.
        mail_store.threads.update(tx, thread, cc=[], cc_token=generate_email_token())
    if thread.held:
        discard_drafts(tx, room, "host", "own_words")
    mail_store.threads.update(tx, thread, held=is_silent and thread.held)
    brand = convert_guest_to_placeholder(tx, room)
    assign_first_contact(tx, room, thread.address, brand.name)


def submit_talent_terms(
    tx: Transaction, actor: Actor, room_id: str, terms: Terms, client_id: str, options: OfferOptions
) -> dict[str, Any]:
    """Write the offer of an existing room, or record it as signed. Idempotent on `client_id`."""
    is_recorded = options.is_signed_externally
    audit_action = "recorded a deal signed elsewhere" if is_recorded else "wrote an offer"
    access = authorize_offer_writer(tx, actor, room_id, audit_action)

    def write_terms() -> dict[str, Any]:
        rate_limits.consume_content_quota(tx, actor.account, terms)
        if access.room.guest:
            _adopt_guest_address(tx, access, is_recorded)
        elif not is_recorded:
            mail_store.threads.update(tx, ensure_thread(tx, access.room, "visitor"), held=False)
        return write_offer(tx, access, terms, options)

    request = ["offer", terms.to_json(), *options.list_request_values()]
    return run_idempotently(tx, access, client_id, request, write_terms)


def authorize_offer_writer(
    tx: Transaction, actor: Actor, room_id: str, audit_action: str | None = None
) -> RoomAccess:
    access = authorize_room(tx, actor, room_id, audit_action)
    if access.side != "host" or access.room.kind != "deal":
        raise ForbiddenError("Only the talent's side writes an offer, in a room with a brand.")
    access.require_permission("person")
    require_parties_not_deleted(tx, access)
    return access
