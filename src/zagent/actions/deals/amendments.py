"""Proposing amendments to a booked deal, and applying one that both sides have approved."""

from dataclasses import replace
from datetime import date
from typing import Any

from pydantic import ValidationError

from zagent.actions.campaigns.budgets import compute_amendment_warnings
from zagent.actions.core import rate_limits
from zagent.actions.core.authorization import (
    Actor,
    RoomAccess,
    authorize_room_row,
    has_deleted_party,
    set_audited_terms,
)
from zagent.actions.core.events import DealActivityRecorded, DealAmended, emit_event
from zagent.actions.core.idempotency import run_idempotently
from zagent.actions.core.notifications import append_receipt, get_party_name, send_notification
from zagent.actions.deals.confirmations import lock_parties, require_counterable
from zagent.actions.deals.counters import require_complete_terms
from zagent.actions.deals.offers import require_offer_version, update_offer
from zagent.actions.deals.reply_drafts import append_review_receipt, create_reply_draft
from zagent.actions.rooms.blockers import find_amendment_blockers
from zagent.actions.rooms.cards import discard_renewals
from zagent.domain.accounts.attribution import Attribution
from zagent.domain.billing.rescheduling import fit_schedule
from zagent.domain.core.errors import ConflictError, InvalidError, format_validation_error
from zagent.domain.core.money import format_money
from zagent.domain.core.values import Side, get_other_side
from zagent.domain.deals.amendment_blockers import derive_deal_commitments
from zagent.domain.deals.blockers import (
    BookingBlockers,
    format_breach_message,
    format_conflict_message,
)
from zagent.domain.deals.confirmations import Confirmation
from zagent.domain.deals.offer import Amendment, Basis, Offer
from zagent.domain.deals.reply_drafts import DeskRequest, PendingVerdict
from zagent.domain.desk import messages
from zagent.domain.desk.amendment_pricing import (
    calculate_fee_increase,
    count_expanded_past_months,
    has_added_work,
    list_additions,
    list_unpriced_additions,
)
from zagent.domain.desk.verdicts import Verdict
from zagent.domain.mandates.pricing import list_past_date_terms
from zagent.domain.rooms.message_data import NoticeFields
from zagent.domain.rooms.rooms import Room, format_message_id
from zagent.domain.terms.terms import (
    Terms,
    describe_differences,
    describe_term,
    diff_terms,
    format_differences,
    get_term_label,
)
from zagent.store import mandates
from zagent.store.accounts import accounts
from zagent.store.billing.invoices import list_deal_invoices
from zagent.store.commitments import delete_offer_commitments, insert_commitments
from zagent.store.core.transaction import CommitThenRaiseError, Transaction
from zagent.store.deals import offers
from zagent.store.desk import get_desk_secret
from zagent.store.rooms import append_pane_message

MAX_AMENDMENTS_PER_DAY = 20


def build_amendment_path(offer_id: str) -> str:
    return f"/offers/{offer_id}/amend"


def require_amendable(tx: Transaction, room: Room, offer: Offer) -> None:
    if offer.stage != "BOOKED":
        state, remedy = ("not booked", " Counter it instead.") if offer.is_open else ("closed", "")
        raise ConflictError(
            f"This offer is {state}, so it cannot be amended.{remedy}", code="not_booked"
        )
    if offer.status == "DISPUTED":
        raise ConflictError(
            "This deal is disputed. It can be amended once the dispute has ended.", code="disputed"
        )
    if has_deleted_party(tx, room):
        raise ConflictError(
            "The other side has deleted their account, so this deal cannot be amended.",
            code="account_deleted",
        )


def require_feasible_changes(tx: Transaction, room: Room, offer: Offer, terms: Terms) -> None:
    booked = offer.terms
    if offer.status == "COMPLETED" and has_added_work(booked, terms):
        raise InvalidError("This deal is completed, so more deliverables need a new deal.")
    for name in list_past_date_terms(terms, room.get_current_date(tx.now)):
        if getattr(terms, name) != getattr(booked, name):
            raise InvalidError(
                "An amendment cannot move a date into the past. "
                f"{get_term_label(name)}: {describe_term(terms, name)}."
            )


def _require_no_past_work(booked: Terms, terms: Terms, today: date) -> None:
    if month_count := count_expanded_past_months(booked, terms, today):
        raise InvalidError(
            f"This retainer has the same work in every month, and {month_count} of its "
            f"{booked.month_count} months {'has' if month_count == 1 else 'have'} ended, so more "
            "monthly work would be charged for the past too. Start a new deal for the extra work."
        )


def _merge_changes(booked: Terms, changes: Terms) -> Terms:
    """Return the amended terms without a schedule, which depends on the final fee."""
    if changes.currency not in (None, booked.currency):
        raise InvalidError(
            f"The currency cannot change from {booked.currency} to {changes.currency}. "
            "Start a new deal instead."
        )
    no_schedule = {"payment_schedule": None}
    return booked.model_copy(update=no_schedule).merge(changes.model_copy(update=no_schedule))


def _add_schedule(tx: Transaction, offer: Offer, changes: Terms, terms: Terms) -> Terms:
    """Return `terms` with the schedule of `changes`, or else the booked one, fitted to the fee."""
    booked, schedule = offer.terms, changes.payment_schedule
    is_fee_from_desk = terms.fee != (booked.fee if changes.fee is None else changes.fee)
    if schedule is None and booked.payment_schedule:
        schedule = booked.merge(Terms(payment_days=changes.payment_days)).payment_schedule
    if not schedule:
        return terms
    # A schedule that the user wrote must sum to the fee that they knew.
    if is_fee_from_desk or not changes.payment_schedule:
        invoices = list_deal_invoices(tx, offer.id)
        schedule = tuple(fit_schedule(schedule, terms.fee or 0, booked.fee or 0, invoices))
    return terms.with_changes(payment_schedule=schedule or None, payment_days=None)


def build_amended_terms(
    tx: Transaction, room: Room, offer: Offer, side: Side, changes: Terms
) -> Terms:
    """Apply `changes` to the booked terms, price the additions and fit the schedule.

    The talent's fee is taken as written. The brand's is raised to the desk's price.
    """
    booked, booked_fee = offer.terms, offer.terms.fee or 0
    try:
        terms = _merge_changes(booked, changes)
        is_desk_active = side == "host" or not room.paused
        is_fee_final = side == "host" and changes.fee is not None
        if list_additions(booked, terms) and not is_fee_final:
            _require_no_past_work(booked, terms, room.get_current_date(tx.now))
            mandate = mandates.find_room_mandate(tx, room) if is_desk_active else None
            increase = calculate_fee_increase(mandate, get_desk_secret(tx, room), booked, terms)
            terms = terms.with_changes(fee=max(booked_fee + increase, changes.fee or 0))
        terms = _add_schedule(tx, offer, changes, terms)
    except ValidationError as error:
        raise InvalidError(format_validation_error(error)) from None
    if terms == booked:
        raise InvalidError("An amendment must change at least one term.")
    if set(terms.list_missing_terms()) - set(booked.list_missing_terms()):
        require_complete_terms(terms)
    require_feasible_changes(tx, room, offer, terms)
    return terms


def load_amendment_confirmation(
    tx: Transaction, access: RoomAccess, offer: Offer, terms: Terms
) -> Confirmation:
    """Return what `access.side` must be shown to confirm that `offer` changes to `terms`."""
    room, is_host = access.room, access.side == "host"
    lock_parties(tx, room)
    return Confirmation(
        get_party_name(tx, room, get_other_side(access.side)),
        terms,
        find_amendment_blockers(tx, room, offer, terms) if is_host else None,
        None if is_host else compute_amendment_warnings(tx, access.actor, [offer]).get(offer.id),
    )


def _find_decline_message(blockers: BookingBlockers) -> str | None:
    codes = {breach.code for breach in blockers.breaches}
    is_banned = any(code.startswith("banned_") for code in codes)
    if not (is_banned or "blackout" in codes or blockers.conflicts):
        return None
    message = messages.DECLINED_MESSAGE if is_banned else messages.DATES_UNAVAILABLE_MESSAGE
    return f"{message} The booked terms stand."


def _decline_if_blocked(
    tx: Transaction, room: Room, change_text: str, blockers: BookingBlockers
) -> None:
    """Raise for a ban, blackout or conflict, whose reason only the talent is told."""
    if not (message := _find_decline_message(blockers)):
        return
    reasons = " ".join(blockers.list_warnings())
    append_receipt(tx, room.id, "host", f"Your agent declined a change ({change_text}). {reasons}")
    raise CommitThenRaiseError(ConflictError(message, code="amendment_declined"))


def create_amendment(
    tx: Transaction,
    room: Room,
    offer: Offer,
    side: Side,
    terms: Terms,
    attribution: Attribution | None = None,
) -> Amendment:
    """Store `terms` as the next version, in place of any pending amendment, and notify both sides.

    For the talent's side, the caller has checked the blockers.
    """
    if offer.amendment and offer.amendment.terms == terms:
        return offer.amendment
    counter_name, unit_label = f"amendments:{offer.id}:{side}", "amendments to one deal"
    rate_limits.consume_rate_limit(tx, counter_name, MAX_AMENDMENTS_PER_DAY, "day", unit_label)
    booked, change_text = offer.terms, describe_differences(offer.terms, terms)
    notes: dict[Side, str] = {"visitor": "", "host": ""}
    is_priced = True
    if side == "visitor":
        blockers = find_amendment_blockers(tx, room, offer, terms)
        if not room.paused:
            _decline_if_blocked(tx, room, change_text, blockers)
        mandate = None if room.paused else mandates.find_room_mandate(tx, room)
        is_priced = not list_unpriced_additions(mandate, booked, terms)
        if not is_priced:
            notes = dict.fromkeys(room.sides, " The fee does not cover all that this adds yet.")
        elif list_additions(booked, terms) and (increase := (terms.fee or 0) - (booked.fee or 0)):
            notes["visitor"] = f" The fee rises by {format_money(increase, terms.currency)}."
        if blockers.conflicts:
            notes["host"] += f" {format_conflict_message(blockers.conflicts)}"
        if blockers.breaches:
            notes["host"] += f" {format_breach_message(blockers.breaches)}"

    replaced = offer.amendment
    number = offers.list_offer_versions(tx, offer.id)[-1].version + 1
    amendment = Amendment(
        version=number, terms=terms, proposed_by=side, proposed_at=tx.now, is_priced=is_priced
    )
    update_offer(tx, room, offer, amendment=amendment)
    discard_renewals(tx, offer)
    proposer = attribution.sentence_subject if attribution else get_party_name(tx, room, side)
    text = f"{proposer} proposes an amendment, version {number}: {change_text}."
    if replaced:
        text += f" It replaces version {replaced.version}."
    change_lines = "\n".join(format_differences([change]) for change in diff_terms(booked, terms))
    email_text = (
        f"Here is the change to our deal:\n{change_lines}\n\n"
        f"What we agreed before stands until we have both signed this.{notes['visitor']}"
    )
    seqs = {
        recipient: notify_of_amendment(
            tx,
            room,
            offer,
            recipient,
            f"{text}{notes[recipient]} The booked terms stand until you both approve it.",
            email_text,
            attribution,
        )
        for recipient in room.sides
    }
    version = offers.versions.get_or_raise(tx, offer.id, offer.version)
    message_id = format_message_id(room.id, "visitor", seqs["visitor"])
    citations = {
        name: version.citations.get(name, message_id)
        if getattr(terms, name) == getattr(booked, name)
        else message_id
        for name in terms.to_json()
    }
    version_fields: dict[str, Any] = {"terms": terms, "citations": citations, "created_at": tx.now}
    basis: Basis = "talent" if side == "host" else "desk"
    offers.versions.insert(tx, replace(version, version=number, basis=basis, **version_fields))
    emit_event(tx, DealActivityRecorded(room))
    return amendment


def notify_of_amendment(
    tx: Transaction,
    room: Room,
    offer: Offer,
    side: Side,
    text: str,
    email_text: str = "",
    attribution: Attribution | None = None,
) -> int:
    """Notify `side`, with a link to the amendment's page, and return the message's `seq`."""
    fields = NoticeFields(offer=offer.id, path=build_amendment_path(offer.id))
    if side == "visitor":
        fields |= {"email_text": email_text, "asks_to_sign": True}
    return send_notification(tx, room, side, text, attribution=attribution, **fields).seq


def _price_brand_changes(tx: Transaction, room: Room, offer: Offer, changes: Terms) -> Terms:
    require_amendable(tx, room, offer)
    terms = build_amended_terms(tx, room, offer, "visitor", changes)
    # Agreeing to the talent's amendment must not replace its fee with the desk's.
    if (pending := offer.amendment) and pending.proposed_by == "host":
        amounts = {"fee": pending.terms.fee, "payment_schedule": pending.terms.payment_schedule}
        is_same_price = changes.fee in (None, pending.terms.fee) and not changes.payment_schedule
        if is_same_price and terms.model_copy(update=amounts) == pending.terms:
            return pending.terms
    return terms


def propose_brand_amendment(
    tx: Transaction,
    room: Room,
    offer: Offer,
    changes: Terms,
    attribution: Attribution | None = None,
) -> Amendment:
    """Have the desk price the brand's `changes`. Repeating the pending amendment keeps it."""
    terms = _price_brand_changes(tx, room, offer, changes)
    return create_amendment(tx, room, offer, "visitor", terms, attribution)


def preview_amendment(tx: Transaction, room: Room, request: DeskRequest) -> PendingVerdict:
    """Price the brand's changes and write nothing. Unpriced additions give `escalate`."""
    offer = offers.offers.get_or_raise(tx, request.offer_id, lock=True)
    terms = _price_brand_changes(tx, room, offer, request.terms)
    blockers = find_amendment_blockers(tx, room, offer, terms)
    reason = " ".join(blockers.list_warnings())
    if message := _find_decline_message(blockers):
        verdict = Verdict(verdict="decline", terms=terms, message=message, reason=reason)
    else:
        mandate = mandates.find_room_mandate(tx, room)
        is_priced = not list_unpriced_additions(mandate, offer.terms, terms)
        note = "" if is_priced else " The fee does not cover all that this adds yet."
        message = f"Amendment: {describe_differences(offer.terms, terms)}.{note}"
        verdict = Verdict(
            verdict="counter" if is_priced else "escalate",
            terms=terms,
            message=message,
            reason=reason,
        )
    return PendingVerdict(request=request, verdict=verdict)


def apply_amendment_request(tx: Transaction, room: Room, request: DeskRequest) -> None:
    offer = offers.offers.get_or_raise(tx, request.offer_id, lock=True)
    try:
        propose_brand_amendment(tx, room, offer, request.terms, request.attribution)
    except CommitThenRaiseError as refusal:
        send_notification(tx, room, "visitor", refusal.error.detail)


def _draft_amendment(tx: Transaction, access: RoomAccess, offer: Offer, changes: Terms) -> None:
    """Record the brand's request, and draft the desk's price for it."""
    room, attribution = access.room, access.attribution
    requested_terms = offer.terms.model_copy(
        update={name: value for name, value in changes if value is not None}
    )
    text = f"Amendment request: {describe_differences(offer.terms, requested_terms)}"
    seq = append_pane_message(
        tx, room.id, "visitor", "person", "form", text, attribution=attribution
    ).seq
    request = DeskRequest(
        kind="amendment", terms=changes, seq=seq, offer_id=offer.id, attribution=attribution
    )
    create_reply_draft(tx, room, seq, [preview_amendment(tx, room, request)])
    append_review_receipt(tx, room)


def _serialize_offer_state(offer: Offer) -> dict[str, Any]:
    """Omit the amendment's rule keys, because the brand's idempotency record stores the result."""
    amendment = offer.amendment and offer.amendment.model_copy(
        update={"excepted_rules": (), "reported_rules": None}
    )
    return {
        "version": offer.version,
        "status": offer.status,
        "terms": offer.terms.to_json(),
        "amendment": amendment and amendment.to_json(),
    }


def _restore_offer_state(offer: Offer, state: dict[str, Any]) -> Offer:
    return replace(
        offer,
        version=state["version"],
        status=state["status"],
        terms=Terms.model_validate(state["terms"]),
        amendment=state["amendment"] and Amendment.model_validate(state["amendment"]),
    )


def amend_offer(
    tx: Transaction, actor: Actor, offer_id: str, version: int, changes: Terms, client_id: str
) -> Offer:
    """Propose `changes` to the booked terms. Idempotent on `client_id`.

    `version` is the booked one, or that of the pending amendment, which this replaces.
    """
    access, offer = authorize_room_row(
        tx, actor, offers.offers, offer_id, "offer", "proposed an amendment"
    )
    room = access.room
    if access.side == "host":
        access.require_permission("person")

    def propose_changes() -> dict[str, Any]:
        require_amendable(tx, room, offer)
        if not offer.find_amendment(version):
            require_offer_version(tx, offer, version)
        rate_limits.consume_content_quota(tx, actor.account, changes)
        if access.side == "visitor" and room.mode == "review":
            _draft_amendment(tx, access, offer, changes)
        elif access.side == "visitor":
            propose_brand_amendment(tx, room, offer, changes, access.attribution)
        else:
            terms = build_amended_terms(tx, room, offer, "host", changes)
            set_audited_terms(tx, room.id, terms)
            confirmation = load_amendment_confirmation(tx, access, offer, terms)
            require_counterable(access, confirmation.blockers)
            create_amendment(tx, room, offer, "host", terms, access.attribution)
        return _serialize_offer_state(offer)

    request = ["amend", offer_id, version, changes.to_json()]
    state = run_idempotently(tx, access, client_id, request, propose_changes)
    return _restore_offer_state(offer, state)


def require_still_approved(tx: Transaction, room: Room, offer: Offer, amendment: Amendment) -> None:
    """Clear the talent's approval and raise, if a conflict or rule has arisen since then."""
    blockers = find_amendment_blockers(tx, room, offer, amendment.terms)
    if blockers.conflicts:
        reason = format_conflict_message(blockers.conflicts)
    elif breaches := blockers.list_breaches_outside(amendment.excepted_rules):
        reason = format_breach_message(breaches)
    else:
        return
    cleared = amendment.model_copy(update={"approved_by": (), "excepted_rules": ()})
    update_offer(tx, room, offer, amendment=cleared)
    brand_name, talent_name = (get_party_name(tx, room, side) for side in ("visitor", "host"))
    text = f"{brand_name} tried to approve the amendment, but your approval is cleared. {reason}"
    notify_of_amendment(tx, room, offer, "host", text)
    message = f"This amendment cannot be applied as it stands. {talent_name} has been told."
    raise CommitThenRaiseError(ConflictError(message, code="not_bookable"))


def apply_amendment(
    tx: Transaction, room: Room, offer: Offer, amendment: Amendment, attribution: Attribution
) -> None:
    """Make `amendment` the booked version. The caller holds both account locks."""
    previous_terms, terms = offer.terms, amendment.terms
    excepted_rules = [*dict.fromkeys((*offer.excepted_rules, *amendment.excepted_rules))]
    update_offer(
        tx,
        room,
        offer,
        version=amendment.version,
        terms=terms,
        approved_by=list(amendment.approved_by),
        excepted_rules=excepted_rules,
        amendment=None,
    )
    if not offer.is_demo:
        brand = accounts.get_or_raise(tx, offer.brand_id)
        delete_offer_commitments(tx, offer.id)
        insert_commitments(tx, room.host_id, offer.id, derive_deal_commitments(offer, terms, brand))
    text = (
        f"Amended. You both approved version {offer.version}: "
        f"{describe_differences(previous_terms, terms)}."
    )
    for side in room.sides:
        send_notification(
            tx,
            room,
            side,
            text,
            attribution=attribution,
            offer=offer.id,
            terms=terms,
            email_text="The amendment is signed on both sides, and a copy is attached.",
            documents=[{"kind": "agreement", "id": offer.id, "version": offer.version}],
        )
    emit_event(tx, DealAmended(room, offer, previous_terms))
