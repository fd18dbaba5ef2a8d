"""Submits terms to the desk and applies its verdict."""

import zlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from zagent.actions.core import rate_limits
from zagent.actions.core.authorization import Actor, authorize_room, require_parties_not_deleted
from zagent.actions.core.events import DealActivityRecorded, emit_event
from zagent.actions.core.idempotency import run_idempotently
from zagent.actions.core.notifications import append_receipt, deliver_message, get_party_name
from zagent.actions.deals.escalation import escalate_to_talent, supersede_earlier_bid
from zagent.actions.deals.fraud_signs import list_fraud_notes
from zagent.actions.deals.instructions import (
    derive_instructions,
    end_deal_mandate_if_package_changed,
)
from zagent.actions.deals.offers import create_offer_version, ensure_negotiable_deal, needs_new_deal
from zagent.actions.deals.reply_drafts import (
    append_review_receipt,
    create_reply_draft,
    find_reply_draft,
    format_review_receipt,
)
from zagent.actions.rooms.blockers import list_room_mentions
from zagent.actions.rooms.cards import append_terms_message
from zagent.domain.core.errors import ForbiddenError
from zagent.domain.deals.offer import Basis
from zagent.domain.deals.reply_drafts import DeskRequest, PendingVerdict, remove_wording
from zagent.domain.desk.evaluation import decide_verdict
from zagent.domain.desk.verdicts import NegotiationContext, Round, Verdict
from zagent.domain.mandates.breaches import iter_ban_breaches
from zagent.domain.rooms.message_data import VerdictData
from zagent.domain.rooms.rooms import Room, format_message_id
from zagent.domain.terms.terms import Terms, summarize_terms
from zagent.store import mandates, rooms
from zagent.store.accounts import accounts
from zagent.store.commitments import list_room_commitments
from zagent.store.core.transaction import Transaction
from zagent.store.deals import drafts, offers
from zagent.store.desk import get_desk_secret, insert_round, list_rounds


def _has_talent_agreed(tx: Transaction, room: Room, terms: Terms) -> bool:
    def matches_terms(agreed: Terms | None) -> bool:
        """Billing details may differ, unless they name a banned company."""
        if agreed is None or agreed.remove_billing_terms() != terms.remove_billing_terms():
            return False
        if agreed.billing_name == terms.billing_name:
            return True
        mandate = mandates.find_room_mandate(tx, room)
        return not (mandate and any(iter_ban_breaches(mandate, Terms(), terms.billing_name or "")))

    offer = offers.find_current_offer(tx, room)
    if offer and offer.countered_by == "host":
        return matches_terms(offer.counter_terms)
    if offer and offer.excepted and matches_terms(offer.terms):
        return True
    pending_decisions = drafts.list_open_decisions(tx, room.id)
    return any(
        pending_decision.side == "visitor" and matches_terms(pending_decision.terms)
        for pending_decision in pending_decisions
    )


def _get_mandate_version(tx: Transaction, room: Room) -> int:
    """Return the number that changes when the room's quotes stop being valid.

    A deal mandate and a script's mandate have no version, so their checksum is used.
    """
    if document := room.instructions.deal_mandate or room.mandate:
        return zlib.crc32(document.model_dump_json(exclude={"default_room_mode"}).encode())
    return mandates.get_pricing_version(tx, accounts.get_or_raise(tx, room.host_id))


def _build_round(tx: Transaction, room: Room, terms: Terms, seq: int, verdict: Verdict) -> Round:
    today, version = room.get_current_date(tx.now), _get_mandate_version(tx, room)
    return Round(key=str(seq), proposal=terms, verdict=verdict, on=today, mandate_version=version)


def _is_repeated(rounds: Sequence[Round], seq: int, verdict: Verdict) -> bool:
    return bool(rounds) and rounds[-1].key == str(seq) and rounds[-1].verdict == verdict


def _is_chat_message(tx: Transaction, room: Room, seq: int) -> bool:
    message = rooms.messages.get(tx, room.id, "visitor", seq)
    return message is not None and message.kind == "chat"


def _compute_verdict(
    tx: Transaction,
    room: Room,
    terms: Terms,
    seq: int,
    rounds: list[Round],
    is_final: bool,
    budget: int | None,
) -> Verdict:
    talent = accounts.get_or_raise(tx, room.host_id)
    if _has_talent_agreed(tx, room, terms):
        acceptance_text = f"{talent.name} has agreed to {summarize_terms(terms)}."
        return Verdict(verdict="accept", terms=terms, message=acceptance_text, by_talent=True)
    context = NegotiationContext(
        brand=get_party_name(tx, room, "visitor"),
        brand_id=room.visitor_id,
        today=room.get_current_date(tx.now),
        key=str(seq),
        secret=get_desk_secret(tx, room),
        mandate_version=_get_mandate_version(tx, room),
        rounds=rounds,
        instructions=room.instructions,
        is_paused=room.paused or room.is_blocked,
        # Offer-Gen and a guest's sign-in evaluate a message again, without its flags.
        is_final=is_final
        or any(
            earlier_round.key == str(seq) and earlier_round.verdict.stalled
            for earlier_round in rounds
        ),
        is_chat=_is_chat_message(tx, room, seq),
        budget=budget,
    )
    mandate, commitments = mandates.find_room_mandate(tx, room), list_room_commitments(tx, room)
    verdict = decide_verdict(mandate, commitments, context, terms)
    # A guest's terms are evaluated again at sign-in. Checking them earlier would let anyone test
    # lists of names against the bans anonymously, without the talent being notified.
    if verdict.verdict != "accept":
        return verdict
    mentions = [] if room.guest else list_room_mentions(tx, room, verdict.terms)
    if notes := [*list_fraud_notes(tx, room), *(breach.text for breach in mentions)]:
        return decide_verdict(mandate, commitments, replace(context, mention_notes=notes), terms)
    return verdict


def evaluate_proposal(
    tx: Transaction,
    room: Room,
    terms: Terms,
    seq: int,
    *,
    is_final: bool = False,
    budget: int | None = None,
    should_notify: bool = False,
) -> Verdict:
    """Return the desk's verdict on the `terms` of the brand's message `seq`.

    The verdict is stored as a round, appended to the brand's pane, and escalated if necessary.
    """
    ensure_negotiable_deal(tx, room)
    end_deal_mandate_if_package_changed(tx, room, terms)
    rounds = list_rounds(tx, room)
    verdict = _compute_verdict(tx, room, terms, seq, rounds, is_final, budget)
    if _is_repeated(rounds, seq, verdict):
        return verdict
    data = VerdictData(verdict=verdict.verdict)
    if verdict.smaller:
        data["smaller"] = verdict.smaller.to_json()
    if verdict.rate_formats:
        data["rates"] = list(verdict.rate_formats)
    if verdict.bundle:
        data["bundle"] = verdict.bundle.to_json()
    if should_notify:
        verdict_message = deliver_message(
            tx, room, "visitor", "system", "verdict", verdict.message, data, verdict.terms
        )
    else:
        verdict_message = rooms.append_pane_message(
            tx, room.id, "visitor", "system", "verdict", verdict.message, data, terms=verdict.terms
        )
    insert_round(tx, room.id, verdict_message.seq, _build_round(tx, room, terms, seq, verdict))
    emit_event(tx, DealActivityRecorded(room))
    is_new_quote = verdict.verdict in ("counter", "ask") and all(
        earlier_round.verdict.reason != verdict.reason for earlier_round in rounds
    )
    if is_new_quote and verdict.reason and not room.guest:
        append_receipt(tx, room.id, "host", verdict.reason)
    if terms.fee is not None:
        supersede_earlier_bid(tx, room, terms, seq, verdict)
    if verdict.verdict == "escalate":
        escalate_to_talent(tx, room, verdict.terms, seq, verdict.reason)
    return verdict


def resolve_proposal(
    tx: Transaction,
    room: Room,
    terms: Terms,
    seq: int,
    cited_seqs: dict[str, int],
    *,
    is_final: bool = False,
    budget: int | None = None,
    should_notify: bool = False,
) -> Verdict:
    """Evaluate `terms` and create an offer version if they are accepted.

    A guest's offer is deferred.
    """
    basis: Basis = "talent" if _has_talent_agreed(tx, room, terms) else "desk"
    verdict = evaluate_proposal(
        tx, room, terms, seq, is_final=is_final, budget=budget, should_notify=should_notify
    )
    if verdict.verdict != "accept":
        return verdict
    if room.guest:
        drafts.delete_deferred_effects(tx, room.id, "offer", "decision")
        deferred_offer = {"terms": verdict.terms.to_json(), "seq": seq, "cited": cited_seqs}
        drafts.defer_effect(tx, room.id, "offer", deferred_offer)
        append_receipt(tx, room.id, "visitor", "Sign in to get this as a written offer.")
    else:
        create_offer_version(tx, room, verdict.terms, basis, cited_seqs, seq)
    return verdict


def preview_verdict(
    tx: Transaction, room: Room, request: DeskRequest, earlier: Sequence[PendingVerdict] = ()
) -> PendingVerdict:
    """Return the verdict that `request` would get after those in `earlier`, and write nothing."""
    room = replace(room, offer_id=None if needs_new_deal(tx, room) else room.offer_id)
    rounds = list_rounds(tx, room)
    for pending in earlier:
        terms, seq = pending.request.terms, pending.request.seq
        if pending.request.kind != "amendment" and not _is_repeated(rounds, seq, pending.verdict):
            room.instructions = derive_instructions(room, terms)
            rounds.append(_build_round(tx, room, terms, seq, pending.verdict))
    room.instructions = derive_instructions(room, request.terms)
    verdict = _compute_verdict(
        tx, room, request.terms, request.seq, rounds, request.is_final, request.budget
    )
    return PendingVerdict(request=request, verdict=verdict)


def apply_terms_request(tx: Transaction, room: Room, request: DeskRequest) -> None:
    """Answer `request` now. The brand may have left, so it is notified of the verdict."""
    ensure_negotiable_deal(tx, room)
    arguments = tx, room, request.terms, request.seq
    options: dict[str, Any] = {"is_final": request.is_final, "budget": request.budget}
    if request.kind == "offer":
        resolve_proposal(*arguments, request.cited_seqs, **options, should_notify=True)
    else:
        evaluate_proposal(*arguments, **options, should_notify=True)


def defer_unreleased_verdict(tx: Transaction, room: Room, request: DeskRequest) -> bool:
    """In review mode, draft the verdict on `request` and return True, unless the brand has it."""
    if room.mode != "review":
        return False
    pending, last_rounds = preview_verdict(tx, room, request), list_rounds(tx, room, limit=1)
    if last_rounds and remove_wording(last_rounds[0].verdict) == remove_wording(pending.verdict):
        return False
    draft = find_reply_draft(tx, room)
    drafted_verdicts = draft.reply.verdicts if draft and draft.reply else ()
    if all(drafted.request.seq <= request.seq for drafted in drafted_verdicts):
        create_reply_draft(tx, room, request.seq, [pending])
    return True


def _draft_verdict(tx: Transaction, room: Room, request: DeskRequest) -> Verdict:
    """Draft the verdict on a form proposal, and return the placeholder that the brand gets."""
    create_reply_draft(tx, room, request.seq, [preview_verdict(tx, room, request)])
    append_review_receipt(tx, room)
    return Verdict(verdict="escalate", terms=request.terms, message=format_review_receipt(tx, room))


def submit_proposal(
    tx: Transaction,
    actor: Actor,
    room_id: str,
    terms: Terms,
    client_id: str,
    *,
    is_final: bool = False,
    budget: int | None = None,
) -> dict[str, Any]:
    """Submit the brand's `terms` and return the serialized verdict. Idempotent on `client_id`."""
    access = authorize_room(tx, actor, room_id, "proposed terms")
    require_parties_not_deleted(tx, access)
    room = access.room
    if access.side != "visitor":
        raise ForbiddenError(
            "Only the brand proposes terms here. The talent's side writes an offer, in person."
        )

    def process_proposal() -> dict[str, Any]:
        rate_limits.consume_content_quota(tx, actor.account, terms)
        ensure_negotiable_deal(tx, room)
        terms_message = append_terms_message(tx, access, "Proposal", terms)
        seq, is_reviewed = terms_message.seq, room.mode == "review"
        if is_reviewed:
            desk_request = DeskRequest(
                kind="offer", terms=terms, seq=seq, is_final=is_final, budget=budget
            )
            verdict = _draft_verdict(tx, room, desk_request)
        else:
            verdict = resolve_proposal(tx, room, terms, seq, {}, is_final=is_final, budget=budget)
        return {
            # The stored response omits terms that repeat the request.
            **({} if verdict.terms == terms else {"terms": verdict.terms.to_json()}),
            "id": format_message_id(room.id, "visitor", terms_message.seq),
            "verdict": verdict.verdict,
            "message": verdict.message,
            "missing": list(verdict.missing),
            "smaller": verdict.smaller.to_json() if verdict.smaller else None,
            "bundle": verdict.bundle.to_json() if verdict.bundle else None,
            "held": room.guest and not is_reviewed and verdict.verdict in ("accept", "escalate"),
        }

    request = ["proposal", terms.to_json(), *filter(None, (is_final, budget))]
    response = run_idempotently(tx, access, client_id, request, process_proposal)
    return {"terms": terms.to_json(), **response}
