"""Offer approval. A deal is booked only when both sides have approved the same version."""

from dataclasses import replace
from typing import NoReturn

from zagent.actions.core.authorization import Actor, RoomAccess, authorize_room_row
from zagent.actions.core.events import (
    ApprovalRecorded,
    BrandApprovalAccepted,
    DealBooked,
    emit_event,
)
from zagent.actions.core.notifications import (
    append_action_receipt,
    append_receipt,
    get_party_name,
    send_notification,
)
from zagent.actions.deals.confirmations import (
    load_confirmation,
    lock_parties,
    require_exception,
    require_no_conflicts,
)
from zagent.actions.deals.offers import (
    add_excepted_rules,
    require_offer_version,
    update_offer,
    update_offer_names,
)
from zagent.actions.rooms.blockers import find_booking_blockers
from zagent.actions.rooms.cards import clear_deal_cards, discard_drafts, withdraw_decisions
from zagent.domain.accounts.attribution import Attribution
from zagent.domain.commitments import derive_commitments
from zagent.domain.core.errors import ConflictError
from zagent.domain.core.values import get_other_side
from zagent.domain.deals.blockers import format_breach_message, format_conflict_message
from zagent.domain.deals.confirmations import Confirmation
from zagent.domain.deals.offer import (
    Amendment,
    Approval,
    Offer,
    derive_offer_status,
    format_recorded_line,
    require_open_offer,
)
from zagent.domain.rooms.rooms import Room
from zagent.domain.terms.terms import summarize_terms
from zagent.store.commitments import insert_commitments
from zagent.store.core.columns import generate_id
from zagent.store.core.transaction import CommitThenRaiseError, Transaction
from zagent.store.deals import offers
lazy from zagent.actions.deals.amendments import (
    apply_amendment,
    load_amendment_confirmation,
    notify_of_amendment,
    require_amendable,
    require_feasible_changes,
    require_still_approved,
)


def approve_offer(
    tx: Transaction,
    actor: Actor,
    offer_id: str,
    version: int,
    allow_exception: bool = False,
    warnings_digest: str | None = None,
) -> Offer:
    """Approve `version` of the offer for the actor's side.

    `allow_exception` lets the talent approve terms that breach their mandate. Repeating an
    approval is a no-op, except that it can add an exception to a rule that was added since.
    """
    access, offer = authorize_room_row(
        tx, actor, offers.offers, offer_id, "offer", "approved an offer"
    )
    access.require_permission("approve")
    if amendment := offer.find_amendment(version):
        return _approve_amendment(tx, access, offer, amendment, allow_exception, warnings_digest)
    require_offer_version(tx, offer, version)
    is_repeat = access.side in offer.approved_by and offer.stage not in ("CLOSED", "COUNTERED")
    if is_repeat and not (allow_exception and offer.is_open and access.side == "host"):
        return offer
    require_open_offer(offer)
    if offer.countered_by == get_other_side(access.side):
        raise ConflictError(
            f"{get_party_name(tx, access.room, get_other_side(access.side))} has countered this "
            "version. "
            "Answer the counter first.",
            code="countered",
        )
    confirmation = load_confirmation(tx, access, offer.terms, is_approval=True)
    if update_offer_names(tx, access.room):
        # The rename's job has not run yet.
        try:
            require_offer_version(tx, offer, version)
        except ConflictError as error:
            raise CommitThenRaiseError(error) from None
    if confirmation.blockers:
        require_no_conflicts(confirmation.blockers)
    if warnings_digest is not None:
        confirmation.require_shown(warnings_digest)
    _add_breach_exceptions(tx, access, offer, confirmation, allow_exception, warnings_digest)
    return offer if is_repeat else apply_approval(tx, access, offer)


def _add_breach_exceptions(
    tx: Transaction,
    access: RoomAccess,
    offer: Offer,
    confirmation: Confirmation,
    allow_exception: bool,
    warnings_digest: str | None,
) -> None:
    """Add the broken rules to the offer's exceptions, or raise unless the approval covers them."""
    if (blockers := confirmation.blockers) is None:
        return
    breaches = require_exception(
        access, confirmation, offer, allow_exception=allow_exception, digest=warnings_digest
    )
    add_excepted_rules(tx, access.room, offer, blockers.rule_keys)
    if breaches and "host" in offer.approved_by:
        _insert_approval(tx, access, offer, is_exception=True)


def record_reported_rules(
    tx: Transaction, actor: Actor, offer_id: str, version: int, rule_keys: list[str]
) -> None:
    """Store the `rule_keys` of an `outside_mandate` error, whose transaction was rolled back."""
    _, offer = authorize_room_row(tx, actor, offers.offers, offer_id, "offer")
    if amendment := offer.find_amendment(version):
        reported = amendment.model_copy(update={"reported_rules": tuple(rule_keys)})
        offers.offers.update(tx, offer, amendment=reported)
    elif offer.version == version:
        offers.offers.update(tx, offer, reported_rules=rule_keys)


def list_approvals(tx: Transaction, actor: Actor, offer_id: str) -> list[Approval]:
    """Return each side's approval of each version, without the other side's addresses."""
    access, _ = authorize_room_row(tx, actor, offers.offers, offer_id, "offer")
    # A repeated approval adds an exception, which the brand must not learn of, so it is merged.
    latest_approvals = {
        (approval.version, approval.side): approval
        for approval in offers.list_approvals(tx, offer_id)
    }
    return [
        approval if approval.side == access.side else replace(approval, user_email=None)
        for approval in latest_approvals.values()
    ]


def _insert_approval(
    tx: Transaction,
    access: RoomAccess,
    offer: Offer,
    *,
    is_exception: bool,
    version: int | None = None,
) -> None:
    approval = Approval(
        generate_id("ap"),
        offer.id,
        version or offer.version,
        access.side,
        access.actor.account.id,
        is_exception,
        tx.now,
        access.attribution,
        access.actor.user.email if access.actor.user else None,
    )
    offers.approvals.insert(tx, approval)
    emit_event(tx, ApprovalRecorded(offer, approval))


def apply_approval(tx: Transaction, access: RoomAccess, offer: Offer) -> Offer:
    """Record the approval of `access.side`, and book the deal if both sides have approved.

    For the talent, the caller has checked the blockers and stored the exceptions.
    """
    room = access.room
    lock_parties(tx, room)
    if access.side == "visitor" and "host" in offer.approved_by:
        blockers = find_booking_blockers(tx, room, offer.terms)
        if blockers.conflicts:
            _reset_blocked_offer(tx, room, offer, format_conflict_message(blockers.conflicts))
        if breaches := blockers.list_breaches_outside(offer.excepted_rules):
            _reset_blocked_offer(tx, room, offer, format_breach_message(breaches))

    if access.side == "visitor":
        emit_event(tx, BrandApprovalAccepted(room, offer))
    if offer.countered_by:
        clear_deal_cards(tx, room)
    discard_drafts(tx, room, access.side, "counter")
    approved_by = [*offer.approved_by, access.side]
    attribution = access.attribution
    is_exception = access.side == "host" and bool(offer.excepted_rules)
    _insert_approval(tx, access, offer, is_exception=is_exception)
    changes = {"approved_by": approved_by, "status": derive_offer_status(approved_by)}
    update_offer(tx, room, offer, countered_by=None, counter_terms=None, **changes)
    if offer.status == "ACCEPTED":
        _book_offer(tx, room, offer, attribution)
    else:
        approval_text = f"approved version {offer.version} of the offer"
        counterpart_name = get_party_name(tx, room, get_other_side(access.side))
        approver_name = attribution.sentence_subject if attribution.is_delegated else "You"
        append_action_receipt(
            tx,
            access,
            f"{approver_name} {approval_text}. It is booked once {counterpart_name} does too.",
        )
        notification_text = (
            f"{attribution.sentence_subject} {approval_text}. It is booked once you do too."
        )
        send_notification(
            tx,
            room,
            get_other_side(access.side),
            notification_text,
            attribution=attribution,
            offer=offer.id,
            email_text="Here are the terms, ready to sign:",
            asks_to_sign=True,
        )
    return offer


def _reset_blocked_offer(tx: Transaction, room: Room, offer: Offer, reason: str) -> NoReturn:
    """Clear the talent's approval because `reason` arose after it was given.

    Only the talent is notified of the reason. The brand gets a `not_bookable` error after the
    commit.
    """
    cleared_fields = {"countered_by": None, "counter_terms": None, "excepted": False}
    update_offer(
        tx, room, offer, approved_by=[], excepted_rules=[], status="DRAFT", **cleared_fields
    )
    brand_name = get_party_name(tx, room, "visitor")
    notification_text = (
        f"{brand_name} tried to approve, but it was not booked and your approval is cleared. "
        f"{reason}"
    )
    send_notification(tx, room, "host", notification_text, offer=offer.id)
    error_message = (
        f"This offer cannot be booked as it stands. {get_party_name(tx, room, 'host')} has been "
        "told."
    )
    append_receipt(tx, room.id, "visitor", error_message)
    raise CommitThenRaiseError(ConflictError(error_message, code="not_bookable"))


def book_recorded_offer(tx: Transaction, access: RoomAccess, offer: Offer) -> None:
    """Book an offer that was signed elsewhere. The caller has checked the blockers."""
    room, attribution = access.room, access.attribution
    update_offer(tx, room, offer, approved_by=["host"], status="ACCEPTED", recorded_by=attribution)
    _book_offer(tx, room, offer, attribution)


def _book_offer(tx: Transaction, room: Room, offer: Offer, attribution: Attribution) -> None:
    update_offer(tx, room, offer, booked_at=tx.now)
    emit_event(tx, DealBooked(room, offer))
    if not offer.is_demo:
        brand_name, today = get_party_name(tx, room, "visitor"), tx.now.date()
        commitments = derive_commitments(offer.terms, brand_name, room.visitor_id, today)
        insert_commitments(tx, room.host_id, offer.id, commitments)
    clear_deal_cards(tx, room)
    withdraw_decisions(tx, room, "merge")
    if offer.recorded_by:
        text = f"{format_recorded_line(attribution)} The terms are {summarize_terms(offer.terms)}."
        for side in room.sides:
            send_notification(
                tx, room, side, text, offer=offer.id, terms=offer.terms, on_page=side == "visitor"
            )
        return
    notification_text = f"Booked. You both approved {summarize_terms(offer.terms)}."
    for approver in offers.map_approvers_by_side(tx, offer).values():
        if approver.is_delegated:
            notification_text += f" Approved by {approver.label}."
    for side in room.sides:
        send_notification(
            tx,
            room,
            side,
            notification_text,
            attribution=attribution,
            offer=offer.id,
            terms=offer.terms,
            email_text="We're booked. The signed agreement is attached, and we're looking forward "
            "to working with you.",
            documents=[{"kind": "agreement", "id": offer.id, "version": offer.version}],
        )


def _approve_amendment(
    tx: Transaction,
    access: RoomAccess,
    offer: Offer,
    amendment: Amendment,
    allow_exception: bool,
    warnings_digest: str | None,
) -> Offer:
    """Like `approve_offer`, a repeat can only add an exception to a rule that was added since."""
    is_repeat = access.side in amendment.approved_by
    if is_repeat and not (allow_exception and access.side == "host"):
        return offer
    require_amendable(tx, access.room, offer)
    require_feasible_changes(tx, access.room, offer, amendment.terms)
    confirmation = load_amendment_confirmation(tx, access, offer, amendment.terms)
    if confirmation.blockers:
        require_no_conflicts(confirmation.blockers)
    if warnings_digest is not None:
        confirmation.require_shown(warnings_digest)
    breaches = require_exception(
        access, confirmation, amendment, allow_exception=allow_exception, digest=warnings_digest
    )
    excepted_rules = (*amendment.excepted_rules, *(breach.key for breach in breaches))
    amendment = amendment.model_copy(update={"excepted_rules": excepted_rules})
    if is_repeat:
        return update_offer(tx, access.room, offer, amendment=amendment)
    return apply_amendment_approval(tx, access, offer, amendment)


def apply_amendment_approval(
    tx: Transaction, access: RoomAccess, offer: Offer, amendment: Amendment
) -> Offer:
    """Record the approval of `access.side`, and amend the deal if both sides have approved.

    The caller holds both account locks and, for the talent, has checked the blockers.
    """
    room, side, attribution = access.room, access.side, access.attribution
    if side == "visitor" and "host" in amendment.approved_by:
        require_still_approved(tx, room, offer, amendment)
    is_exception = side == "host" and bool(amendment.excepted_rules)
    _insert_approval(tx, access, offer, is_exception=is_exception, version=amendment.version)
    amendment = amendment.model_copy(update={"approved_by": (*amendment.approved_by, side)})
    other_side = get_other_side(side)
    if other_side in amendment.approved_by:
        apply_amendment(tx, room, offer, amendment, attribution)
        return offer
    update_offer(tx, room, offer, amendment=amendment)
    text = f"approved the amendment, version {amendment.version}. It applies once"
    approver_name = attribution.sentence_subject if attribution.is_delegated else "You"
    counterpart_name = get_party_name(tx, room, other_side)
    append_action_receipt(tx, access, f"{approver_name} {text} {counterpart_name} does too.")
    notification_text = f"{attribution.sentence_subject} {text} you do too."
    email_text = "Here are the amended terms, ready to sign:"
    notify_of_amendment(tx, room, offer, other_side, notification_text, email_text, attribution)
    return offer
