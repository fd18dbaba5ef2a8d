"""Handlers for a persona's tool calls. A receipt records what each one did.

Each handler must validate before it writes, because a rejected call is not rolled back.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from zagent.actions.assets.sharing import append_attachment_lines, resolve_attachment_label
from zagent.actions.conversations import campaign_tools, onboarding_tools
from zagent.actions.core.authorization import Actor, RoomAccess
from zagent.actions.core.jobs import UpdateOffer, WriteOffer
from zagent.actions.core.notifications import append_receipt
from zagent.actions.deals.dispatches import (
    format_dispatch_receipt,
    route_waiting_dispatches,
    send_dispatch,
)
from zagent.actions.deals.drafts import release_draft
from zagent.actions.deals.fraud_signs import add_fraud_signs
from zagent.actions.deals.offers import abandon_deal, ensure_negotiable_deal
from zagent.actions.deals.reply_drafts import reword_reply_draft
from zagent.actions.mandates import mandates
from zagent.actions.rooms.cards import create_decision, create_draft, withdraw_decisions
from zagent.actions.rooms.goals import set_goal
from zagent.agents import persona_tools as tools
from zagent.agents import setup_tools
from zagent.domain.channels.fraud_signs import FraudSign
from zagent.domain.conversations.views import View
from zagent.domain.core.errors import ConflictError, InvalidError, ProblemError
from zagent.domain.deals.offer import get_offer_revision, require_open_offer
from zagent.domain.rooms.goals import NEW_OFFER, get_status_after_ruling
from zagent.domain.rooms.rooms import Room
from zagent.domain.terms.terms import summarize_terms
from zagent.store import rooms
from zagent.store.accounts import accounts
from zagent.store.core import jobs
from zagent.store.core.transaction import Transaction
from zagent.store.deals import drafts, offers
from zagent.store.users import users
lazy from zagent.actions.conversations import deal_mandate_tools
lazy from zagent.actions.deals.counters import build_counter_terms, create_counter_draft
lazy from zagent.actions.deals.rates import share_rates

_CONFIRMABLE_TOOLS = (tools.ChangeMandate, tools.SuggestBoundary)
"""The tools that can put their effect on a card. No other runs after a read of untrusted text."""


@dataclass
class ToolCallContext:
    """State shared by the tool calls of one reply.

    `view` is the input that the persona received.
    """

    room: Room
    view: View
    is_offer_stale: bool
    has_read_quoted_text: bool
    """If true, a call can come from untrusted text, so it must not take effect unconfirmed."""
    should_write_offer: bool = False
    relay_ids: list[str] = field(default_factory=list)


def apply_tool_calls(
    tx: Transaction,
    room: Room,
    view: View,
    calls: Sequence[tools.Tool],
    *,
    has_read_quoted_text: bool = False,
) -> None:
    """Run the handler of each call, then enqueue the offer job or route the relays."""
    if not calls:
        return
    context = ToolCallContext(
        room,
        view,
        get_offer_revision(offers.find_current_offer(tx, room)) != get_offer_revision(view.offer),
        has_read_quoted_text,
    )
    if has_read_quoted_text:
        calls = [call for call in calls if isinstance(call, _CONFIRMABLE_TOOLS)]
    if room.kind != "deal":
        # These goals depend on what the same reply notes, so apply rulings last, whatever the call
        # order.
        calls = sorted(calls, key=lambda call: isinstance(call, tools.RuleGoal))
    for call in calls:
        try:
            TOOL_HANDLERS[type(call)](tx, context, call)
        except ProblemError as error:
            append_receipt(
                tx, room.id, view.side, f"Not done. {error.detail}", email_text=error.detail
            )
    if context.should_write_offer:
        jobs.enqueue_job(tx, WriteOffer(room.id, context.relay_ids, room.deal_start))
    elif context.relay_ids and (room.offer_id or drafts.find_deferred_offer(tx, room)):
        jobs.enqueue_job(tx, UpdateOffer(room.id, context.relay_ids, room.deal_start))
    else:
        route_waiting_dispatches(tx, room, context.relay_ids)


def _require_signer_for_open_offer(view: View) -> None:
    """Abandoning a deal rejects its open offer, which someone who cannot sign must not cause."""
    is_from_non_signer = any(
        message.data.get("cannot_sign") for message in view.unanswered_messages
    )
    if is_from_non_signer and view.offer and view.offer.is_open:
        raise InvalidError(
            "The offer stays open: only someone who signs for the brand can reject it."
        )


def _require_offer_unchanged(context: ToolCallContext) -> None:
    if context.is_offer_stale:
        raise ConflictError("The offer changed while the agent was answering.")


def _handle_rule_goal(tx: Transaction, context: ToolCallContext, call: tools.RuleGoal) -> None:
    room, side = context.room, context.view.side
    if call.goal not in context.view.goals:
        raise InvalidError("This conversation has no such goal.")
    if call.goal != NEW_OFFER:
        apply_ruling = (
            campaign_tools.apply_campaign_ruling
            if room.kind == "campaign"
            else onboarding_tools.apply_setup_ruling
        )
        apply_ruling(tx, room, call.ruling)
        set_goal(tx, room, side, call.goal, get_status_after_ruling(call.ruling))
    elif call.ruling == "abandoned":
        _require_offer_unchanged(context)
        _require_signer_for_open_offer(context.view)
        context.should_write_offer = False
        abandon_deal(tx, room, side)
    else:
        offer = offers.find_current_offer(tx, room)
        if offer and offer.stage == "BOOKED" and not offer.is_finished:
            return
        if call.ruling != "blocked":
            # A reply must not reopen a deal that ended while it was being generated.
            if offer and offer.is_finished:
                _require_offer_unchanged(context)
            ensure_negotiable_deal(tx, room)
        set_goal(tx, room, side, NEW_OFFER, get_status_after_ruling(call.ruling))
        context.should_write_offer = call.ruling == "met"


def _handle_share_rates(tx: Transaction, context: ToolCallContext, call: tools.ShareRates) -> None:
    share_rates(tx, context.room, call.formats)


def _handle_relay(tx: Transaction, context: ToolCallContext, call: tools.Relay) -> None:
    """Create a draft from a talent's relay, or a dispatch from a brand's."""
    room = context.room
    files = resolve_attachment_label(context.view.assets, context.view.side, call.attach)
    asset_ids = [file.id for file in files]
    if context.view.side == "host":
        create_draft(
            tx,
            room,
            "host",
            "message",
            append_attachment_lines(call.text, files),
            asset_ids=asset_ids,
        )
        return
    dispatch = send_dispatch(
        tx, room, "host", "relay", call.text, after_offer_job=True, asset_ids=asset_ids
    )
    context.relay_ids.append(dispatch.id)
    append_receipt(
        tx,
        room.id,
        "visitor",
        f"{format_dispatch_receipt(tx, room, dispatch)}: “{call.text}”",
        sent=True,
    )


def _handle_report_fraud_sign(
    tx: Transaction, context: ToolCallContext, call: tools.ReportFraudSign
) -> None:
    sign = FraudSign(code="model_report", text=call.reason, basis="model", is_serious=True)
    add_fraud_signs(tx, context.room, [sign])


def _handle_keep_plan(tx: Transaction, context: ToolCallContext, call: tools.KeepPlan) -> None:
    rooms.panes.update(tx, rooms.get_pane(tx, context.room.id, context.view.side), plan=call.plan)


def _handle_answer_decision(
    tx: Transaction, context: ToolCallContext, call: tools.AnswerDecision
) -> None:
    """Draft the answer to a terms decision for the talent to send."""
    viewed_decision = next(
        (candidate for candidate in context.view.decisions if candidate.code == call.number), None
    )
    decision = viewed_decision and drafts.decisions.get_or_raise(tx, viewed_decision.id)
    if not decision or decision.state != "open":
        raise InvalidError("That decision is not waiting for an answer.")
    if decision.terms is None:
        raise InvalidError("That one needs your own tap, on its card.")
    terms = build_counter_terms(decision.terms, call.terms) if call.answer == "counter" else None
    verb = {"accept": "I accept", "decline": "I'll pass on", "counter": "I'd do"}[call.answer]
    text = f"{verb} {summarize_terms(terms or decision.terms)}."
    details = {"decision_id": decision.id, "answer": call.answer, "terms": terms}
    preface = "Sending this also approves these terms." if call.answer == "accept" else ""
    create_draft(tx, context.room, "host", "answer", text, preface, **details)


def _handle_counter_offer(
    tx: Transaction, context: ToolCallContext, call: tools.CounterOffer
) -> None:
    _require_offer_unchanged(context)
    offer = offers.find_current_offer(tx, context.room)
    if offer is None:
        raise InvalidError("There is no written offer to counter yet.")
    require_open_offer(offer)
    create_counter_draft(
        tx, context.room, "host", offer, build_counter_terms(offer.terms, call.terms)
    )


def _handle_set_deal_mandate(
    tx: Transaction, context: ToolCallContext, call: tools.SetDealMandate
) -> None:
    _require_offer_unchanged(context)
    deal_mandate_tools.draft_deal_mandate(tx, context.room, context.view, call)


def _handle_change_mandate(
    tx: Transaction, context: ToolCallContext, call: tools.ChangeMandate
) -> None:
    mandates.handle_chat_mandate_change(
        tx,
        context.room,
        call.change,
        call.quote,
        context.view.unanswered_messages,
        requires_confirmation=context.has_read_quoted_text,
    )


def _handle_suggest_boundary(
    tx: Transaction, context: ToolCallContext, call: tools.SuggestBoundary
) -> None:
    room = context.room
    if room.tape or not room.listed:
        raise InvalidError("A demo room cannot change a real profile.")
    if call.text not in context.view.host.profile.boundaries:
        withdraw_decisions(tx, room, "publish")
        text = f"Show this to every brand? “{call.text}”"
        decision = create_decision(tx, room, "host", "publish", text, boundary=call.text)
        append_receipt(
            tx, room.id, "host", f"Not published until you confirm: {text}", decision=decision.id
        )


def _handle_reword_reply(
    tx: Transaction, context: ToolCallContext, call: tools.RewordReply
) -> None:
    reword_reply_draft(tx, context.room, call.number, call.text)


def _handle_release_draft(
    tx: Transaction, context: ToolCallContext, call: tools.ReleaseDraft
) -> None:
    """Send a message draft that the talent has seen, if they enabled `auto_release`.

    A draft with terms always requires the user to send it.
    """
    view, talent = context.view, accounts.get_or_raise(tx, context.room.host_id)
    viewed_draft = next(
        (candidate for candidate in view.drafts if candidate.code == call.number), None
    )
    last_message = view.unanswered_messages[-1]
    was_reviewed = (
        viewed_draft
        and viewed_draft.shown_seq < last_message.seq
        and last_message.data.get("channel") != "assistant"
    )
    if (
        not viewed_draft
        or not was_reviewed
        or viewed_draft.kind != "message"
        or not talent.auto_release
    ):
        raise InvalidError("That draft is sent only when you tap Send or type “send”.")
    # The release is attributed to the user whose reply the persona took as consent.
    user_id = last_message.attribution and last_message.attribution.user_id
    actor = Actor(talent, user=users.get(tx, user_id) if user_id else None)
    access = RoomAccess(actor, talent, None, context.room, "host")
    release_draft(tx, access, drafts.drafts.get_or_raise(tx, viewed_draft.id))


def _wrap_room_handler(
    handler: Callable[[Transaction, Room, View, Any], None],
) -> Callable[[Transaction, ToolCallContext, Any], None]:
    return lambda tx, context, call: handler(tx, context.room, context.view, call)


TOOL_HANDLERS: dict[type[tools.Tool], Callable[[Transaction, ToolCallContext, Any], None]] = {
    setup_tools.RouteTo: _wrap_room_handler(onboarding_tools.append_onboarding_link),
    setup_tools.NoteProfile: _wrap_room_handler(onboarding_tools.save_profile_answers),
    setup_tools.NoteRules: _wrap_room_handler(onboarding_tools.save_mandate_answers),
    setup_tools.EstimateRate: _wrap_room_handler(onboarding_tools.estimate_rate),
    setup_tools.NoteCampaign: _wrap_room_handler(campaign_tools.save_campaign_notes),
    tools.RuleGoal: _handle_rule_goal,
    tools.Relay: _handle_relay,
    tools.ShareRates: _handle_share_rates,
    tools.ReportFraudSign: _handle_report_fraud_sign,
    tools.KeepPlan: _handle_keep_plan,
    tools.AnswerDecision: _handle_answer_decision,
    tools.CounterOffer: _handle_counter_offer,
    tools.SetDealMandate: _handle_set_deal_mandate,
    tools.ChangeMandate: _handle_change_mandate,
    tools.SuggestBoundary: _handle_suggest_boundary,
    tools.RewordReply: _handle_reword_reply,
    tools.ReleaseDraft: _handle_release_draft,
}
