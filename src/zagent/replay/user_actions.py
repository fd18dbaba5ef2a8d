"""Maps each script step to the action that the corresponding page button calls.

A builder first reads the room, as a user reads the page, and returns the request to send. A request
that is retried after a crash therefore targets the same offer, draft or decision.
"""

from collections.abc import Callable
from dataclasses import dataclass

from zagent.actions.core.authorization import Actor
from zagent.actions.deals import approvals
from zagent.actions.queries.deals import CardKind, find_open_card
from zagent.actions.rooms.rooms import set_agent_paused, set_room_mode
from zagent.domain.core.errors import NotFoundError
from zagent.domain.terms.terms import Terms
from zagent.replay.script import Step
from zagent.store import rooms
from zagent.store.core.transaction import Transaction
from zagent.store.deals.deliverables import list_deal_items
from zagent.store.deals.drafts import list_open_decisions
lazy from zagent.actions.accounts.credentials import issue_session
lazy from zagent.actions.billing.publications import mark_item_live
lazy from zagent.actions.billing.sales import report_sales
lazy from zagent.actions.billing.steps import submit_fulfilment_step
lazy from zagent.actions.channels.mail.outreach import submit_talent_terms
lazy from zagent.actions.deals import (
    counters,
    deal_mandate_changes,
    decisions,
    drafts,
    guests,
    offers,
    proposals,
)
lazy from zagent.actions.deals.amendments import amend_offer
lazy from zagent.actions.deals.written_offers import OfferOptions

Request = Callable[[Transaction], object]


@dataclass(frozen=True)
class UserAction:
    step: Step
    actor: Actor
    room_id: str
    client_id: str

    @property
    def terms(self) -> Terms:
        return self.step.terms or Terms()


def _build_proposal_request(_: Transaction, action: UserAction) -> Request:
    return lambda tx: proposals.submit_proposal(
        tx, action.actor, action.room_id, action.terms, action.client_id, **action.step.value
    )


def _build_deal_mandate_request(_: Transaction, action: UserAction) -> Request:
    if action.step.value is None:
        return lambda tx: deal_mandate_changes.delete_deal_mandate(tx, action.actor, action.room_id)
    limits, should_send = action.step.value
    return lambda tx: deal_mandate_changes.set_deal_mandate(
        tx, action.actor, action.room_id, limits, should_send_counter=should_send
    )


def _build_approve_request(tx: Transaction, action: UserAction) -> Request:
    offer = offers.get_latest_offer(tx, action.actor, action.room_id)
    version, exception = action.step.value
    version = version or (offer.amendment or offer).version
    return lambda tx: approvals.approve_offer(tx, action.actor, offer.id, version, exception)


def _build_reject_request(tx: Transaction, action: UserAction) -> Request:
    offer = offers.get_latest_offer(tx, action.actor, action.room_id)
    version = (offer.amendment or offer).version
    return lambda tx: offers.reject_offer(tx, action.actor, offer.id, version)


def _build_write_offer_request(_: Transaction, action: UserAction) -> Request:
    options = OfferOptions(is_signed_externally=action.step.value)
    return lambda tx: submit_talent_terms(
        tx, action.actor, action.room_id, action.terms, action.client_id, options
    )


def _build_amend_request(tx: Transaction, action: UserAction) -> Request:
    offer = offers.get_latest_offer(tx, action.actor, action.room_id)
    return lambda tx: amend_offer(
        tx, action.actor, offer.id, offer.version, action.terms, action.client_id
    )


def _build_live_request(tx: Transaction, action: UserAction) -> Request:
    offer = offers.get_latest_offer(tx, action.actor, action.room_id)
    format_name, publication = action.step.value
    items = list_deal_items(tx, offer.id)
    item = next((item for item in items if item.format == format_name and not item.live_on), None)
    if item is None:
        raise NotFoundError(f"pending {format_name} item")
    return lambda tx: mark_item_live(tx, action.actor, item.id, publication)


def _build_sales_request(tx: Transaction, action: UserAction) -> Request:
    offer = offers.get_latest_offer(tx, action.actor, action.room_id)
    return lambda tx: report_sales(tx, action.actor, offer.id, action.step.value, action.client_id)


def _build_fulfilment_step_request(tx: Transaction, action: UserAction) -> Request:
    offer = offers.get_latest_offer(tx, action.actor, action.room_id)
    return lambda tx: submit_fulfilment_step(tx, action.actor, offer.id, *action.step.value)


def _build_counter_request(tx: Transaction, action: UserAction) -> Request:
    offer = offers.get_latest_offer(tx, action.actor, action.room_id)
    return lambda tx: counters.counter_offer(
        tx, action.actor, offer.id, offer.version, action.terms, action.client_id
    )


def _find_warnings_digest(
    tx: Transaction, action: UserAction, kind: CardKind, item_id: str
) -> str | None:
    """A scripted user answers on a freshly loaded page, which shows the current warnings."""
    card = find_open_card(tx, action.actor, kind, item_id)
    return card.warnings_digest if card else None


def _get_latest_draft_id(tx: Transaction, action: UserAction) -> str:
    if not (pending_drafts := drafts.list_drafts(tx, action.actor, action.room_id)):
        raise NotFoundError("draft")
    return pending_drafts[-1].id


def _build_discard_request(tx: Transaction, action: UserAction) -> Request:
    draft_id = _get_latest_draft_id(tx, action)
    return lambda tx: drafts.discard_draft(tx, action.actor, draft_id)


def _build_mode_request(_: Transaction, action: UserAction) -> Request:
    return lambda tx: set_room_mode(tx, action.actor, action.room_id, action.step.value)


def _build_release_request(tx: Transaction, action: UserAction) -> Request:
    draft_id = _get_latest_draft_id(tx, action)
    digest = _find_warnings_digest(tx, action, "draft", draft_id)
    return lambda tx: drafts.send_draft(tx, action.actor, draft_id, action.step.value, digest)


def _build_decision_request(tx: Transaction, action: UserAction) -> Request:
    pending_decisions = [
        decision
        for decision in list_open_decisions(tx, action.room_id)
        if decision.side == action.step.side
    ]
    if not pending_decisions:
        raise NotFoundError("decision")
    answer = action.step.value, action.step.terms
    decision_id, digest = pending_decisions[-1].id, None
    if action.step.value == "accept":
        digest = _find_warnings_digest(tx, action, "decision", decision_id)
    return lambda tx: decisions.answer_decision(
        tx, action.actor, decision_id, *answer, warnings_digest=digest
    )


def _build_direct_message_request(_: Transaction, action: UserAction) -> Request:
    text = action.step.value
    return lambda tx: drafts.send_direct_message(
        tx, action.actor, action.room_id, text, action.client_id
    )


def _build_pause_request(_: Transaction, action: UserAction) -> Request:
    return lambda tx: set_agent_paused(
        tx, action.actor, action.room_id, action.step.verb == "pause"
    )


def _build_claim_request(tx: Transaction, action: UserAction) -> Request:
    guest_id = rooms.lock_room(tx, action.room_id).get_account_id("visitor")
    return lambda tx: guests.claim_room(
        tx, action.actor, action.room_id, issue_session(tx, guest_id)
    )


def _build_mandate_request(_: Transaction, action: UserAction) -> Request:
    return lambda tx: rooms.rooms.update(
        tx, rooms.lock_room(tx, action.room_id), mandate=action.step.value
    )


REQUEST_BUILDERS: dict[str, Callable[[Transaction, UserAction], Request]] = {
    "form": _build_proposal_request,
    "deal-mandate": _build_deal_mandate_request,
    "approve": _build_approve_request,
    "reject": _build_reject_request,
    "step": _build_fulfilment_step_request,
    "write-offer": _build_write_offer_request,
    "amend": _build_amend_request,
    "live": _build_live_request,
    "sales": _build_sales_request,
    "counter": _build_counter_request,
    "release": _build_release_request,
    "decide": _build_decision_request,
    "write": _build_direct_message_request,
    "pause": _build_pause_request,
    "resume": _build_pause_request,
    "mode": _build_mode_request,
    "discard": _build_discard_request,
    "claim": _build_claim_request,
    "mandate": _build_mandate_request,
}
