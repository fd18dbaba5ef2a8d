"""Runs the follow-ups of an inactive room. They derive from its state, so a reply cancels them."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial

from zagent.actions.core.authorization import has_deleted_party
from zagent.actions.core.container import Services
from zagent.actions.core.jobs import CheckFollowUps
from zagent.actions.core.notifications import get_party_name, send_notification
from zagent.actions.deals.escalation import create_terms_decision
from zagent.actions.deals.offers import end_deal
from zagent.actions.deals.reply_drafts import find_reply_draft, remind_brand
from zagent.actions.follow_ups.after_booking import iter_post_booking_follow_ups
from zagent.actions.follow_ups.amendments import iter_amendment_follow_ups
from zagent.actions.follow_ups.overdue_items import iter_item_reminders
from zagent.actions.follow_ups.timer import FollowUp, schedule_follow_up_check
from zagent.actions.rooms.blockers import find_booking_blockers
from zagent.domain.deals.drafts import Decision
from zagent.domain.deals.offer import Offer
from zagent.domain.desk.concession import SERIOUS_BID_RATIO
from zagent.domain.desk.price_negotiation import find_list_price
from zagent.domain.desk.verdicts import Round
from zagent.domain.mandates.payment_terms import fill_default_terms
from zagent.domain.rooms.goals import NEW_OFFER
from zagent.domain.rooms.rooms import Message, Room
from zagent.domain.terms.terms import format_long_date, summarize_terms
from zagent.store import mandates, rooms
from zagent.store.channels import channels
from zagent.store.core.jobs import JobRow
from zagent.store.core.transaction import Transaction
from zagent.store.deals import drafts, offers
from zagent.store.desk import list_rounds

NUDGE_DELAYS = (timedelta(days=3), timedelta(days=4))
"""Each delay is measured from the last activity in the brand's pane."""
REMINDER_DELAY = timedelta(days=1)
IDLE_BID_DELAY = timedelta(days=1)
OFFER_LIFETIME = timedelta(days=14)


@dataclass(frozen=True)
class _DealState:
    room: Room
    offer: Offer | None
    decisions: list[Decision]
    last_round: Round | None
    last_brand_message: Message
    """The brand's latest chat or form message, or else the first notice of a written offer."""

    @property
    def expires_at(self) -> datetime:
        changed_at = self.offer.updated_at if self.offer else self.last_brand_message.created_at
        return max(changed_at, self.last_brand_message.created_at) + OFFER_LIFETIME


async def run_follow_ups_job(services: Services, job: CheckFollowUps, job_row: JobRow) -> None:
    await services.worker.finish(
        job_row, lambda tx: run_due_follow_ups(tx, rooms.lock_room(tx, job.room_id))
    )


def run_due_follow_ups(tx: Transaction, room: Room) -> None:
    """Run each follow-up that is due, then schedule a check for the next one."""
    while pending_follow_ups := _list_pending_follow_ups(tx, room):
        due_follow_ups = [
            follow_up for follow_up in pending_follow_ups if follow_up.due_at <= tx.now
        ]
        if not due_follow_ups:
            schedule_follow_up_check(
                tx, room, min(follow_up.due_at for follow_up in pending_follow_ups) - tx.now
            )
            return
        channels.record_follow_up(tx, room.id, due_follow_ups[0].name)
        due_follow_ups[0].run()


def _list_pending_follow_ups(tx: Transaction, room: Room) -> list[FollowUp]:
    if room.is_blocked or has_deleted_party(tx, room):
        return []
    completed_names = channels.list_sent_follow_ups(tx, room.id)
    candidates = (
        *_list_pre_booking_follow_ups(tx, room, completed_names),
        *iter_post_booking_follow_ups(tx, room),
        *iter_item_reminders(tx, room),
        *iter_amendment_follow_ups(tx, room),
    )
    return [follow_up for follow_up in candidates if follow_up.name not in completed_names]


def _list_pre_booking_follow_ups(
    tx: Transaction, room: Room, completed_names: set[str]
) -> list[FollowUp]:
    last_brand_message = channels.find_last_user_message(tx, room.id, "visitor")
    if room.stage in ("BOOKED", "CLOSED"):
        return []
    if last_brand_message is None and room.offer_id:
        last_brand_message = next(iter(rooms.list_messages_after(tx, room.id, "visitor", 0)), None)
    if last_brand_message is None:
        return []
    last_round = next(iter(list_rounds(tx, room, limit=1)), None)
    decisions = drafts.list_open_decisions(tx, room.id)
    deal = _DealState(
        room, offers.find_current_offer(tx, room), decisions, last_round, last_brand_message
    )
    # Expiry comes first, so that after long downtime no nudge is sent for an offer that has
    # expired.
    iterators = (
        _iter_offer_expiry(tx, deal),
        _iter_talent_reminders(tx, deal),
        _iter_idle_bid_escalation(tx, deal),
        _iter_brand_nudge(tx, deal, completed_names),
    )
    return [follow_up for iterator in iterators for follow_up in iterator]


def _iter_offer_expiry(tx: Transaction, deal: _DealState) -> Iterator[FollowUp]:
    if offer := deal.offer:
        notification_text = (
            f"The offer has expired after {OFFER_LIFETIME.days} days with no answer. "
            "Nothing is booked. New terms start a new deal."
        )
        email_text = (
            f"As we haven't heard back in {OFFER_LIFETIME.days} days, the offer has expired. "
            "If you'd like to pick this up again, just reply."
        )
        expire = partial(end_deal, tx, deal.room, offer, "EXPIRED", notification_text, email_text)
        yield FollowUp(f"expire:{offer.id}", deal.expires_at, expire)


def _iter_talent_reminders(tx: Transaction, deal: _DealState) -> Iterator[FollowUp]:
    notify_host = partial(send_notification, tx, deal.room, "host")
    for decision in deal.decisions:
        if decision.side == "host" and decision.terms:
            send_reminder = partial(
                notify_host, f"Still waiting for you: {decision.text}", decision=decision.id
            )
            yield FollowUp(
                f"remind:{decision.id}", decision.created_at + REMINDER_DELAY, send_reminder
            )
    if (offer := deal.offer) and offer.status == "APPROVED":
        text = (
            f"{get_party_name(tx, deal.room, 'visitor')} has approved "
            f"{summarize_terms(offer.terms)} and is "
            f"waiting for you. The offer expires on {format_long_date(deal.expires_at)}."
        )
        due_at = offer.updated_at + REMINDER_DELAY
        send_reminder = partial(notify_host, text, offer=offer.id)
        yield FollowUp(f"remind:{offer.id}:{offer.version}", due_at, send_reminder)


def _is_deal_abandoned(tx: Transaction, room: Room) -> bool:
    return any(
        rooms.get_pane(tx, room.id, side).goals.get(NEW_OFFER) == "abandoned" for side in room.sides
    )


def _iter_idle_bid_escalation(tx: Transaction, deal: _DealState) -> Iterator[FollowUp]:
    """Yield a follow-up that escalates the brand's last bid to the talent.

    It applies to a countered bid that is serious or breaks no rule, once the brand is idle.
    """
    room = deal.room
    last_round = deal.last_round
    mandate = mandates.find_room_mandate(tx, deal.room)
    if deal.offer or not (last_round and mandate) or last_round.verdict.verdict != "counter":
        return
    if any(prior_decision.terms for prior_decision in deal.decisions) or _is_deal_abandoned(
        tx, room
    ):
        return
    bid = fill_default_terms(mandate, last_round.proposal)
    list_price = find_list_price(mandate, room.instructions, bid)
    is_serious = list_price and (bid.fee or 0) >= list_price * SERIOUS_BID_RATIO
    blockers = find_booking_blockers(tx, room, bid)
    is_answered = any(
        prior_decision.terms == bid
        for prior_decision in drafts.list_answered_decisions(tx, room.id)
    )
    if blockers.conflicts or (blockers.breaches and not is_serious) or is_answered:
        return

    def escalate_bid() -> None:
        reason = f"The brand went quiet after this bid. {last_round.verdict.reason}"
        decision = create_terms_decision(
            tx, room, bid, int(last_round.key), reason, is_idle_bid=True
        )
        text = f"Do you want this one? {decision.text}"
        send_notification(tx, room, "host", text, decision=decision.id)

    yield FollowUp(
        f"bid:{last_round.key}", deal.last_brand_message.created_at + IDLE_BID_DELAY, escalate_bid
    )


def _build_nudge_text(tx: Transaction, deal: _DealState) -> str | None:
    """Return the reminder for the brand, or None if the next action is not the brand's."""
    offer, talent_name = deal.offer, get_party_name(tx, deal.room, "host")
    # Ignore escalated idle bids: if one stopped the nudges, the brand could infer that it met the
    # floor.
    terms_decisions = [
        decision
        for decision in deal.decisions
        if decision.terms and not decision.data.get("unasked")
    ]
    if terms_decisions:
        is_brand_next = all(decision.side == "visitor" for decision in terms_decisions)
        return (
            f"{terms_decisions[-1].text} It is waiting for your answer." if is_brand_next else None
        )
    if offer:
        if "visitor" in offer.approved_by or offer.countered_by == "visitor":
            return None
        return (
            f"The offer of {summarize_terms(offer.terms)} is waiting for your approval. "
            f"It expires on {format_long_date(deal.expires_at)}."
        )
    verdict = deal.last_round.verdict.verdict if deal.last_round else None
    recent_dispatches = drafts.list_recent_dispatches(tx, deal.room.id)
    is_talent_next = (
        recent_dispatches and recent_dispatches[-1].to_side == "host" and verdict != "counter"
    )
    if verdict in ("decline", "escalate") or is_talent_next or _is_deal_abandoned(tx, deal.room):
        return None
    if recent_dispatches and recent_dispatches[-1].kind == "answer":
        return None
    return f"Are you still interested in working with {talent_name}? Answer here to carry on."


def _build_nudge_email_text(tx: Transaction, deal: _DealState, is_last: bool) -> str:
    opening = "One last note from us." if is_last else "Just following up."
    if deal.offer:
        return f"{opening} These terms are open until {format_long_date(deal.expires_at)}:"
    talent_name = get_party_name(tx, deal.room, "host")
    return f"{opening} Are you still interested in working with {talent_name}?"


def _iter_brand_nudge(
    tx: Transaction, deal: _DealState, completed_names: set[str]
) -> Iterator[FollowUp]:
    names = [
        f"nudge:{deal.last_brand_message.seq}:{nudge_index}"
        for nudge_index in range(len(NUDGE_DELAYS))
    ]
    nudge_index = len(completed_names.intersection(names))
    # A nudge would restart the auto-reply loop.
    if deal.last_brand_message.data.get("past_the_limit"):
        return
    if (
        nudge_index == len(names)
        or deal.room.paused
        or (deal.room.is_reviewed and find_reply_draft(tx, deal.room))
        or not (nudge_text := _build_nudge_text(tx, deal))
    ):
        return
    suffix = " This is the last reminder." if nudge_index == len(names) - 1 else ""
    due_at = rooms.get_pane(tx, deal.room.id, "visitor").active_at + NUDGE_DELAYS[nudge_index]
    yield FollowUp(
        names[nudge_index],
        due_at,
        partial(
            remind_brand,
            tx,
            deal.room,
            nudge_text + suffix,
            reminder=True,
            email_text=_build_nudge_email_text(tx, deal, is_last=bool(suffix)),
        ),
    )
