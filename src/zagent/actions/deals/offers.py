"""Creating offer versions and ending deals.

The desk or the talent must already have accepted the terms.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from zagent.actions.core.authorization import Actor, authorize_room, authorize_room_row
from zagent.actions.core.container import Services
from zagent.actions.core.events import BookedDealEnded, OfferVersionCreated, emit_event
from zagent.actions.core.jobs import UpdateOfferNames
from zagent.actions.core.notifications import append_receipt, get_party_name, send_notification
from zagent.actions.deals.instructions import save_instructions
from zagent.actions.rooms.cards import clear_deal_cards, discard_drafts, discard_renewals
from zagent.actions.rooms.goals import set_goal
from zagent.domain.core.errors import ConflictError, NotFoundError
from zagent.domain.core.values import Side, get_other_side
from zagent.domain.deals.offer import (
    Basis,
    Offer,
    OfferVersion,
    Status,
    build_party_fields,
    build_stale_offer_error,
    derive_offer_status,
    diff_parties,
    require_open_offer,
)
from zagent.domain.mandates.instructions import NO_INSTRUCTIONS, is_same_package
from zagent.domain.rooms.goals import NEW_OFFER
from zagent.domain.rooms.message_data import NoticeFields
from zagent.domain.rooms.rooms import Room, format_message_id
from zagent.domain.terms.terms import (
    Terms,
    describe_differences,
    format_differences,
    summarize_terms,
)
from zagent.store import rooms
from zagent.store.accounts import accounts
from zagent.store.commitments import delete_offer_commitments
from zagent.store.core.columns import generate_id
from zagent.store.core.jobs import JobRow
from zagent.store.core.transaction import Transaction
from zagent.store.deals import drafts, offers
from zagent.store.deals.losses import save_deal_loss
from zagent.store.desk import list_rounds


def _set_offer_goal(tx: Transaction, room: Room, status: str) -> None:
    for side in room.sides:
        set_goal(tx, room, side, NEW_OFFER, status)


def update_offer(tx: Transaction, room: Room, offer: Offer, **changes: Any) -> Offer:
    """Apply `changes`, sync the room's stage, and emit `BookedDealEnded` if a booked deal ended.

    Every change to an offer must go through this function.
    """
    offers.offers.update(tx, offer, updated_at=tx.now, **changes)
    if room.offer_id == offer.id and room.stage != offer.stage:
        rooms.rooms.update(tx, room, stage=offer.stage)
    if offer.booked_at and offer.stage == "CLOSED":
        offers.offers.update(tx, offer, amendment=None)
        discard_renewals(tx, offer)
    if offer.booked_at and offer.is_finished and "status" in changes:
        emit_event(tx, BookedDealEnded(room, offer))
    return offer


def clear_counter(tx: Transaction, room: Room, offer: Offer) -> None:
    """Remove a rejected counter, and restore the status that the remaining approvals imply."""
    status = derive_offer_status(offer.approved_by)
    update_offer(tx, room, offer, status=status, countered_by=None, counter_terms=None)


def ensure_negotiable_deal(tx: Transaction, room: Room) -> None:
    """Start a new deal if the room's offer has ended, or raise if it is booked and still active."""
    if needs_new_deal(tx, room):
        rooms.rooms.update(tx, room, offer_id=None, stage="NEGOTIATING")
        _set_offer_goal(tx, room, "open")


def needs_new_deal(tx: Transaction, room: Room) -> bool:
    """Return whether the room's deal has ended. Raise if it is booked and still active."""
    offer = offers.find_current_offer(tx, room)
    if room.stage == "CLOSED" or (offer and offer.is_finished):
        return True
    if offer and offer.stage == "BOOKED":
        raise ConflictError(
            "A deal is booked in this room. A new one can start here once it is completed or "
            "cancelled, or now in a new conversation from the talent's page.",
            code="booked",
        )
    return False


def _find_first_bid(tx: Transaction, room: Room, terms: Terms) -> int | None:
    """Return the first fee that the brand proposed for the same package as `terms`."""
    bids = (desk_round.proposal for desk_round in list_rounds(tx, room))
    return next((bid.fee for bid in bids if bid.fee and is_same_package(bid, terms)), None)


def create_offer_version(
    tx: Transaction,
    room: Room,
    terms: Terms,
    basis: Basis,
    cited_seqs: dict[str, int],
    seq: int,
    *,
    should_notify: bool = True,
) -> Offer:
    """Create the offer or its next version from `terms`.

    `cited_seqs` maps term names to the messages that state them. A changed term without an entry
    cites message `seq`.
    """
    ensure_negotiable_deal(tx, room)
    offer = offers.find_current_offer(tx, room)
    _set_offer_goal(tx, room, "met")
    if offer and offer.terms == terms:
        _keep_offer_version(tx, room, offer, basis)
    else:
        offer = _write_offer_version(tx, room, offer, terms, basis, cited_seqs, seq, should_notify)
    exception = room.instructions.counter_exception
    if exception and exception.terms == terms:
        add_excepted_rules(tx, room, offer, exception.rule_keys)
        save_instructions(tx, room, room.instructions.with_counter_exception(None))
    return offer


def add_excepted_rules(tx: Transaction, room: Room, offer: Offer, rule_keys: Iterable[str]) -> None:
    if new_keys := [key for key in rule_keys if key not in offer.excepted_rules]:
        excepted_rules = [*offer.excepted_rules, *new_keys]
        update_offer(tx, room, offer, excepted=True, excepted_rules=excepted_rules)


def _keep_offer_version(tx: Transaction, room: Room, offer: Offer, basis: Basis) -> None:
    """End any counter, because its own terms were agreed again. Approvals remain valid."""
    if basis == "talent":
        update_offer(tx, room, offer, excepted=True)
    if offer.countered_by:
        clear_counter(tx, room, offer)
        clear_deal_cards(tx, room)
        text = f"The offer stands as it was, at version {offer.version}."
        fields = NoticeFields(
            offer=offer.id, email_text="The terms stay as they were.", asks_to_sign=True
        )
        for side in room.sides:
            send_notification(tx, room, side, text, terms=offer.terms, **fields)


def _write_offer_version(
    tx: Transaction,
    room: Room,
    offer: Offer | None,
    terms: Terms,
    basis: Basis,
    cited_seqs: dict[str, int],
    seq: int,
    should_notify: bool,
) -> Offer:
    citations = {
        name: format_message_id(room.id, "visitor", cited_seqs.get(name, seq))
        for name in terms.to_json()
    }
    version_fields = {
        "terms": terms,
        "status": "DRAFT",
        "first_bid": _find_first_bid(tx, room, terms),
        "excepted": basis == "talent",
    }
    if offer:
        previous_version = offers.versions.get_or_raise(tx, offer.id, offer.version)
        for name in citations.keys() & previous_version.citations.keys():
            if getattr(terms, name) == getattr(previous_version.terms, name):
                citations[name] = previous_version.citations[name]
        change_summary = describe_differences(offer.terms, terms)
        version_fields |= {"countered_by": None, "counter_terms": None}
        notification_text = _increment_version(tx, room, offer, change_summary, version_fields)
    else:
        offer = _insert_offer(tx, room, version_fields)
        notification_text = f"The offer is written: {summarize_terms(terms)}."
    clear_deal_cards(tx, room)
    _publish_version(
        tx, room, offer, citations, basis, notification_text if should_notify else None
    )
    return offer


def _increment_version(
    tx: Transaction, room: Room, offer: Offer, change_summary: str, fields: dict[str, Any]
) -> str:
    """Clear the approvals and exceptions of `offer`, and return the notification text."""
    approvals_note = " Earlier approvals are cleared." if offer.approved_by else ""
    reset_fields: dict[str, Any] = {"approved_by": [], "excepted_rules": [], "reported_rules": None}
    update_offer(tx, room, offer, version=offer.version + 1, **reset_fields, **fields)
    return f"The offer is now version {offer.version} ({change_summary}).{approvals_note}"


def _load_party_fields(tx: Transaction, room: Room) -> dict[str, Any]:
    talent, brand = (accounts.get_or_raise(tx, room.get_account_id(side)) for side in room.sides)
    return build_party_fields(talent, brand)


def _publish_version(
    tx: Transaction,
    room: Room,
    offer: Offer,
    citations: dict[str, str],
    basis: Basis,
    notification_text: str | None,
) -> None:
    party_fields = _load_party_fields(tx, room)
    version = OfferVersion(
        offer.id, offer.version, offer.terms, citations, basis, tx.now, **party_fields
    )
    offers.versions.insert(tx, version)
    email_text = (
        "Here are the terms, ready to sign:"
        if offer.version == 1
        else "Here are the updated terms, which replace the earlier ones:"
    )
    fields = NoticeFields(offer=offer.id, email_text=email_text, asks_to_sign=True)
    for side in room.sides if notification_text else ():
        text = f"{notification_text} It needs both approvals."
        send_notification(tx, room, side, text, terms=offer.terms, **fields)
    emit_event(tx, OfferVersionCreated(room, offer))


def update_offer_names(tx: Transaction, room: Room) -> bool:
    """Create a new version of the open offer if `diff_parties` finds a change, and return True."""
    offer = offers.find_current_offer(tx, room)
    if offer is None or not offer.is_open:
        return False
    version = offers.versions.get_or_raise(tx, offer.id, offer.version)
    if not (changes := diff_parties(version, replace(version, **_load_party_fields(tx, room)))):
        return False
    fields = {"status": "COUNTERED" if offer.countered_by else "DRAFT"}
    notification_text = _increment_version(tx, room, offer, format_differences(changes), fields)
    for side in room.sides:
        discard_drafts(tx, room, side, "counter")
    _publish_version(tx, room, offer, version.citations, version.basis, notification_text)
    return True


def set_contracting_name(tx: Transaction, room: Room, offer: Offer, company_name: str) -> None:
    """Create a version of `offer` in which `company_name` contracts as the brand."""
    version = offers.versions.get_or_raise(tx, offer.id, offer.version)
    terms = offer.terms.with_changes(billing_name=company_name)
    change_summary = describe_differences(offer.terms, terms)
    fields = {"terms": terms, "status": "DRAFT"}
    notification_text = _increment_version(tx, room, offer, change_summary, fields)
    for side in room.sides:
        discard_drafts(tx, room, side, "counter")
    citations = {name: id for name, id in version.citations.items() if name != "billing_name"}
    _publish_version(tx, room, offer, citations, version.basis, notification_text)


async def run_update_offer_names_job(
    services: Services, job: UpdateOfferNames, job_row: JobRow
) -> None:
    await services.worker.finish(
        job_row, lambda tx: update_offer_names(tx, rooms.lock_room(tx, job.room_id))
    )


def _insert_offer(tx: Transaction, room: Room, fields: dict[str, Any]) -> Offer:
    offer = Offer(
        id=generate_id("of"),
        room_id=room.id,
        talent_id=room.host_id,
        brand_id=room.get_account_id("visitor"),
        version=1,
        is_demo=bool(room.tape) or not room.listed,
        created_at=tx.now,
        updated_at=tx.now,
        **fields,
    )
    offers.offers.insert(tx, offer)
    rooms.rooms.update(tx, room, offer_id=offer.id, stage=offer.stage)
    return offer


def end_deal(
    tx: Transaction,
    room: Room,
    offer: Offer,
    status: Status,
    notification_text: str,
    email_text: str | None = None,
) -> Offer:
    """Reject, expire, cancel or complete the offer.

    The room's next deal inherits nothing from it.
    """
    update_offer(tx, room, offer, status=status, countered_by=None, counter_terms=None)
    if status != "COMPLETED":
        delete_offer_commitments(tx, offer.id)
        _set_offer_goal(tx, room, "abandoned")
    clear_deal_cards(tx, room)
    save_instructions(tx, room, NO_INSTRUCTIONS)
    send_notification(tx, room, "host", notification_text, offer=offer.id)
    rooms.rooms.update(
        tx,
        room,
        deal_start=send_notification(
            tx,
            room,
            "visitor",
            notification_text,
            offer=offer.id,
            email_text=email_text or notification_text,
        ).seq,
    )
    return offer


def _record_rejection(tx: Transaction, room: Room, deal_id: str, side: Side) -> None:
    cause = "rejected_by_talent" if side == "host" else "rejected_by_brand"
    save_deal_loss(tx, room.id, deal_id, cause=cause)


def _end_as_rejected(
    tx: Transaction, room: Room, offer: Offer, side: Side, rejecter_name: str
) -> Offer:
    _record_rejection(tx, room, offer.id, side)
    notification_text = f"{rejecter_name} rejected the offer. Nothing is booked."
    return end_deal(tx, room, offer, "REJECTED", notification_text)


def abandon_deal(tx: Transaction, room: Room, side: Side) -> None:
    """Apply a persona's `abandoned` ruling. A booked offer is never affected."""
    offer = offers.find_current_offer(tx, room)
    if offer and offer.stage == "BOOKED":
        append_receipt(
            tx, room.id, side, "The deal is booked, and stays so unless a person cancels it."
        )
    elif offer and offer.is_open:
        _end_as_rejected(tx, room, offer, side, get_party_name(tx, room, side))
    else:
        set_goal(tx, room, side, NEW_OFFER, "abandoned")
        if offer is None:
            _record_rejection(tx, room, room.id, side)
        if side == "visitor":
            drafts.delete_deferred_effects(tx, room.id, "offer", "decision")
            if any(
                decision.kind == "terms" for decision in drafts.list_open_decisions(tx, room.id)
            ):
                clear_deal_cards(tx, room)
                send_notification(
                    tx,
                    room,
                    get_other_side(side),
                    f"{get_party_name(tx, room, side)} has withdrawn its terms.",
                )


def require_offer_version(tx: Transaction, offer: Offer, version: int) -> None:
    if version == offer.version:
        return
    requested_version = offers.versions.get(tx, offer.id, version)
    current_number = offer.amendment.version if offer.amendment else offer.version
    if requested_version and version > current_number:
        raise ConflictError(
            f"The amendment in version {version} was withdrawn or declined, or has expired. "
            f"The deal stands at version {offer.version}.",
            code="stale_offer",
            version=offer.version,
        )
    current_version = offers.versions.get_or_raise(tx, offer.id, current_number)
    raise build_stale_offer_error(current_version, version, requested_version)


def drop_amendment(tx: Transaction, room: Room, offer: Offer, reason: str) -> Offer:
    """Remove the pending amendment, and notify both sides of `reason`."""
    update_offer(tx, room, offer, amendment=None)
    text = f"{reason} The deal stands as booked, at version {offer.version}."
    email_text = f"{reason} The deal stands as booked."
    for side in room.sides:
        send_notification(tx, room, side, text, offer=offer.id, email_text=email_text)
    return offer


def reject_offer(tx: Transaction, actor: Actor, offer_id: str, version: int) -> Offer:
    access, offer = authorize_room_row(
        tx, actor, offers.offers, offer_id, "offer", "rejected an offer"
    )
    access.require_permission("sign")
    if amendment := offer.find_amendment(version):
        verb = "withdrew" if amendment.proposed_by == access.side else "declined"
        reason = f"{access.attribution.sentence_subject} {verb} the amendment."
        return drop_amendment(tx, access.room, offer, reason)
    require_offer_version(tx, offer, version)
    if offer.status == "REJECTED":
        return offer
    require_open_offer(offer)
    return _end_as_rejected(
        tx, access.room, offer, access.side, access.attribution.sentence_subject
    )


def get_offer(tx: Transaction, actor: Actor, offer_id: str) -> Offer:
    return authorize_room_row(tx, actor, offers.offers, offer_id, "offer")[1]


def get_latest_offer(tx: Transaction, actor: Actor, room_id: str) -> Offer:
    room = authorize_room(tx, actor, room_id).room
    offer = offers.find_current_offer(tx, room) or next(
        iter(offers.list_room_offers(tx, room_id)), None
    )
    if offer is None:
        raise NotFoundError("offer")
    return offer


def list_offer_versions(tx: Transaction, actor: Actor, offer_id: str) -> list[OfferVersion]:
    authorize_room_row(tx, actor, offers.offers, offer_id, "offer")
    return offers.list_offer_versions(tx, offer_id)
