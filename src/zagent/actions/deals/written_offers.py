"""Offers that the talent's side writes, and deals that it records as signed elsewhere."""

from dataclasses import dataclass
from typing import Any

from zagent.actions.core.authorization import (
    Actor,
    RoomAccess,
    authorize_room_row,
    set_audited_terms,
)
from zagent.actions.core.notifications import (
    append_action_receipt,
    get_party_name,
    send_notification,
)
from zagent.actions.deals.approvals import approve_offer, book_recorded_offer
from zagent.actions.deals.confirmations import load_confirmation, require_bookable
from zagent.actions.deals.counters import record_counter_instructions, require_complete_terms
from zagent.actions.deals.offers import (
    add_excepted_rules,
    create_offer_version,
    ensure_negotiable_deal,
    require_offer_version,
    update_offer,
)
from zagent.actions.rooms.cards import append_terms_message
from zagent.domain.core.errors import ConflictError, ForbiddenError, InvalidError, NotFoundError
from zagent.domain.deals.blockers import BookingBlockers, join_breach_texts
from zagent.domain.deals.offer import Offer
from zagent.domain.mandates.payment_terms import fill_default_terms
from zagent.domain.mandates.pricing import list_past_date_terms
from zagent.domain.terms.terms import (
    Terms,
    describe_differences,
    describe_term,
    get_term_label,
    summarize_terms,
)
from zagent.store import mandates, rooms
from zagent.store.assets import assets
from zagent.store.core.transaction import Transaction
from zagent.store.deals import offers

_NO_STANDARD_CLAUSES = dict.fromkeys(
    ("deposit_percent", "cancellation_fee_percent", "governing_law", "requires_ad_disclosure")
)
"""A contract that is already signed cannot gain them. The talent's tax rate still applies."""
_MISSING_RATE_CODES = ("no_mandate", "no_rate")


@dataclass(frozen=True)
class OfferOptions:
    is_signed_externally: bool = False
    should_approve: bool = False
    allow_exception: bool = False
    warnings_digest: str | None = None
    """If not None, the terms must have exactly the warnings that it covers, or only own rules."""
    base_version: int | None = None
    """The version that a form was rendered from."""

    def list_request_values(self) -> list[bool]:
        """Return the options that distinguish two requests with the same `client_id`."""
        return [self.is_signed_externally, self.should_approve]


def _require_future_dates(tx: Transaction, access: RoomAccess, terms: Terms) -> None:
    if names := list_past_date_terms(terms, access.room.get_current_date(tx.now)):
        dates = "; ".join(f"{get_term_label(name)}: {describe_term(terms, name)}" for name in names)
        raise InvalidError(f"An offer cannot have a date that has passed. {dates}.")


def _confirm_terms(
    tx: Transaction, access: RoomAccess, terms: Terms, options: OfferOptions
) -> BookingBlockers:
    confirmation = load_confirmation(tx, access, terms, is_counter=True)
    assert confirmation.blockers
    if options.is_signed_externally:
        access.require_permission("approve")
        require_bookable(access, confirmation.blockers)
    else:
        _require_future_dates(tx, access, terms)
    # A contract that is already signed breaks its rules whether or not they are confirmed here.
    is_confirmed = (
        options.is_signed_externally
        or options.allow_exception
        or options.warnings_digest is not None
    )
    # Writing a price supplies a missing rate, so that needs no second confirmation.
    rule_keys = [
        breach.key
        for breach in confirmation.blockers.breaches
        if is_confirmed or (breach.code in _MISSING_RATE_CODES and access.has_permission("loosen"))
    ]
    record_counter_instructions(tx, access, terms, None, rule_keys)
    digest = options.warnings_digest
    if digest is not None and confirmation.needs_confirmation(digest):
        confirmation.require_shown(digest)
    return confirmation.blockers


def _notify_brand(
    tx: Transaction, access: RoomAccess, offer: Offer, previous_terms: Terms | None
) -> None:
    description = (
        f"changed the offer ({describe_differences(previous_terms, offer.terms)})"
        if previous_terms
        else f"sent you an offer: {summarize_terms(offer.terms)}"
    )
    send_notification(
        tx,
        access.room,
        "visitor",
        f"{access.attribution.sentence_subject} {description}.",
        terms=offer.terms,
        attribution=access.attribution,
        offer=offer.id,
        written_offer=True,
        asks_to_sign=True,
        email_text=f"Here is our {'updated ' if previous_terms else ''}offer:",
    )


def _format_receipt(
    tx: Transaction, access: RoomAccess, offer: Offer, blockers: BookingBlockers
) -> str:
    brand_name = get_party_name(tx, access.room, "visitor")
    sentences = [
        "The deal is recorded."
        if offer.recorded_by
        else f"Version {offer.version} of the offer is with {brand_name}."
    ]
    if breaches := blockers.list_breaches_outside(offer.excepted_rules):
        sentences.append(f"Approving it needs an exception: {join_breach_texts(breaches)}")
    elif blockers.breaches:
        sentences.append(f"It is an exception: {join_breach_texts(blockers.breaches)}")
    return " ".join([*sentences, *blockers.possible_conflicts])


def write_offer(
    tx: Transaction, access: RoomAccess, terms: Terms, options: OfferOptions
) -> dict[str, Any]:
    """Write the offer or its next version, and return it in the shape of a desk verdict.

    A broken rule that `options` does not confirm is confirmed when the offer is approved.
    """
    room = access.room
    ensure_negotiable_deal(tx, room)
    offer = offers.find_current_offer(tx, room)
    if offer and options.base_version is not None:
        require_offer_version(tx, offer, options.base_version)
    require_complete_terms(terms)
    mandate = mandates.find_room_mandate(tx, room)
    if mandate and options.is_signed_externally:
        mandate = mandate.model_copy(update=_NO_STANDARD_CLAUSES)
    terms = fill_default_terms(mandate, terms)
    blockers = _confirm_terms(tx, access, terms, options)
    set_audited_terms(tx, room.id, terms)
    label = "Signed elsewhere" if options.is_signed_externally else "Offer"
    terms_message = append_terms_message(tx, access, label, terms)
    previous_terms = offer.terms if offer else None
    notice_seq = rooms.get_pane(tx, room.id, "visitor").seq + 1
    offer = create_offer_version(tx, room, terms, "talent", {}, notice_seq, should_notify=False)
    if options.is_signed_externally:
        add_excepted_rules(tx, room, offer, blockers.rule_keys)
        book_recorded_offer(tx, access, offer)
    elif terms != previous_terms:
        _notify_brand(tx, access, offer, previous_terms)
    receipt_text = _format_receipt(tx, access, offer, blockers)
    append_action_receipt(tx, access, receipt_text, offer=offer.id)
    if options.should_approve and offer.is_open:
        approve_offer(tx, access.actor, offer.id, offer.version)
    return {
        "id": terms_message.id,
        "verdict": "accept",
        "terms": terms.to_json(),
        "message": receipt_text,
        "missing": [],
        "smaller": None,
        "bundle": None,
        "held": False,
    }


def authorize_signed_file(tx: Transaction, actor: Actor, offer_id: str) -> tuple[RoomAccess, Offer]:
    access, offer = authorize_room_row(
        tx, actor, offers.offers, offer_id, "offer", "attached a signed contract"
    )
    if access.side != "host":
        raise ForbiddenError("Only the talent's side can attach the signed contract.")
    access.require_permission("person")
    if not offer.recorded_by:
        raise ConflictError(
            "Only a deal that was signed elsewhere has a signed file.", code="not_recorded"
        )
    return access, offer


def attach_signed_file(tx: Transaction, actor: Actor, offer_id: str, asset_id: str) -> Offer:
    """Make the host pane's upload `asset_id` the contract of a deal that was signed elsewhere."""
    access, offer = authorize_signed_file(tx, actor, offer_id)
    asset = assets.get(tx, asset_id)
    if asset is None or (asset.room_id, asset.side) != (offer.room_id, "host") or asset.url:
        raise NotFoundError("asset")
    if not asset.media_key:
        raise InvalidError(asset.error or f"{asset.name} was not stored.")
    if offer.signed_asset_id != asset.id:
        update_offer(tx, access.room, offer, signed_asset_id=asset.id)
        append_action_receipt(
            tx,
            access,
            "The signed contract is attached.",
            assets=[{"id": asset.id, "name": asset.name}],
        )
    return offer
