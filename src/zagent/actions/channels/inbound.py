"""Handles inbound email and SMS text as either a reply code or an ordinary message."""

from collections.abc import Collection, Sequence
from textwrap import shorten

from zagent.actions.accounts.brand_actors import ensure_contact_actor
from zagent.actions.channels.cards import Card, count_card_chars, list_open_cards
from zagent.actions.channels.outbox import route_replies_to_channel
from zagent.actions.channels.recipients import get_host_actor, get_user_id
from zagent.actions.conversations.messages import post_message
from zagent.actions.core import rate_limits
from zagent.actions.core.authorization import Actor, authorize_room
from zagent.actions.core.container import Services
from zagent.actions.core.jobs import ApplyReplyCode
from zagent.actions.core.notifications import append_receipt
from zagent.actions.deals.decisions import apply_decision_answer
from zagent.actions.deals.drafts import discard_draft, release_draft
from zagent.actions.rooms.cards import refuse_draft_command, repeat_drafts
from zagent.domain.channels.channels import DeliveryChannel
from zagent.domain.channels.reply_codes import ReplyCode, parse_reply_code
from zagent.domain.core.errors import InvalidError, ProblemError, UnavailableError
from zagent.domain.core.values import Side, get_other_side
from zagent.domain.deals.drafts import Draft
from zagent.domain.rooms.message_data import PersonData
from zagent.domain.rooms.rooms import Room
from zagent.domain.terms.terms import summarize_terms
from zagent.store import rooms
from zagent.store.accounts import accounts
from zagent.store.core import jobs
from zagent.store.core.jobs import JobRow
from zagent.store.core.transaction import CommitThenRaiseError, Transaction
from zagent.store.deals import drafts

_MAX_LISTED_CARDS = 5
_MAX_LISTED_DRAFT_CHARS = 200
_UNSEEN_DRAFT_REASONS: dict[DeliveryChannel, str] = {
    "email": "Nothing was done: the current draft is not in the email that you answered.",
    "sms": "Nothing was done: the current draft was not in the last text to you.",
}


def handle_inbound_text(
    tx: Transaction,
    actor: Actor,
    room: Room,
    side: Side,
    channel: DeliveryChannel,
    text: str,
    client_id: str,
    data: PersonData,
    shown_codes: Collection[int],
) -> None:
    """Enqueue the reply code in `text` for execution, or post `text` as an ordinary message.

    The caller must have verified that `actor` wrote `text`. `shown_codes` identifies
    the cards in the message that `text` answers.
    """
    reply_code = _parse_signed_reply_code(text, actor)
    recipient_id = get_user_id(actor) if (side, channel) == ("host", "email") else ""
    candidate_cards = (
        _list_candidate_cards(tx, room, side, channel, reply_code) if reply_code else []
    )
    if reply_code is None or not (candidate_cards or reply_code.number is not None):
        route_replies_to_channel(tx, room, side, channel, recipient_id)
        post_message(
            tx,
            actor,
            room.id,
            text,
            client_id,
            channel,
            data=data,
            shown_codes=shown_codes,
        )
        return
    rate_limits.consume_turn_quota(tx, actor.account.id)
    card = _find_target_card(reply_code, candidate_cards, shown_codes)
    sole_card = candidate_cards[0] if len(candidate_cards) == 1 else None
    sole_draft = sole_card if isinstance(sole_card, Draft) else None
    if subject_card := card or sole_draft:
        room = rooms.lock_room(tx, subject_card.room_id)
    route_replies_to_channel(tx, room, side, channel, recipient_id)
    data = {**data, "channel": channel}
    access = authorize_room(tx, actor, room.id)
    if access.grant:
        data |= {"by": actor.account.id, "name": actor.account.name}
    rooms.append_pane_message(
        tx, room.id, side, "person", "form", text, data, attribution=access.attribution
    )
    if card:
        jobs.enqueue_job(
            tx,
            ApplyReplyCode(
                room.id, side, card.id, reply_code.verb, get_user_id(actor) or None, reply_code.text
            ),
        )
    elif sole_draft:
        is_bare = reply_code.number is None
        reason = _UNSEEN_DRAFT_REASONS[channel] if is_bare else _format_unmatched_code(reply_code)
        refuse_draft_command(tx, [sole_draft], reason)
    else:
        append_receipt(
            tx,
            room.id,
            side,
            _format_clarification(tx, reply_code, candidate_cards),
            whole=True,
            terms=sole_card.terms if sole_card else None,
            email_text="We weren't sure which terms you meant, so nothing has changed.",
        )


def _parse_signed_reply_code(text: str, actor: Actor) -> ReplyCode | None:
    """Parse a code that is followed by the name of the actor's user or account, or by nothing."""
    user_code = parse_reply_code(text, actor.user.name) if actor.user else None
    return user_code or parse_reply_code(text, actor.account.name)


def _list_candidate_cards(
    tx: Transaction, room: Room, side: Side, channel: DeliveryChannel, reply_code: ReplyCode
) -> Sequence[Card]:
    """Return the open cards that `reply_code` could refer to.

    An email is scoped to its thread's room, while an SMS covers all the account's rooms.
    """
    cards: Sequence[Card]
    if channel == "email":
        cards = list_open_cards(tx, room, side)
    elif reply_code.is_for_draft:
        query = drafts.drafts.select_by("account_id", "state").order_by(drafts.drafts.c.code)
        cards = drafts.drafts.fetch_all(tx, query, account_id=room.host_id, state="open")
    else:
        cards = drafts.list_open_decisions_for_accounts(tx, [room.host_id])
    if reply_code.is_for_draft:
        return [card for card in cards if isinstance(card, Draft)]
    # Senders can be spoofed, so decisions that change the account must be answered on the page.
    return [card for card in cards if not isinstance(card, Draft) and card.terms]


def _find_target_card(
    reply_code: ReplyCode, candidate_cards: Sequence[Card], shown_codes: Collection[int]
) -> Card | None:
    """Return the card with the code's number or, without a number, the sole card if shown."""
    if reply_code.number is not None:
        return next((card for card in candidate_cards if card.code == reply_code.number), None)
    is_unambiguous = len(candidate_cards) == 1 and candidate_cards[0].code in shown_codes
    return candidate_cards[0] if is_unambiguous else None


def _get_keyword(reply_code: ReplyCode) -> str:
    return {"accept": "YES", "decline": "NO"}.get(reply_code.verb, reply_code.verb.upper())


def _format_unmatched_code(reply_code: ReplyCode) -> str:
    code = f"{_get_keyword(reply_code)} {reply_code.number}"
    return f"Nothing was done: {code} matches nothing that is waiting."


def _format_clarification(
    tx: Transaction, reply_code: ReplyCode, candidate_cards: Sequence[Card]
) -> str:
    """Return the reply to an ambiguous or unmatched code, listing the codes that are valid."""
    keyword = _get_keyword(reply_code)

    def format_choice(card: Card) -> str:
        room = rooms.rooms.get_or_raise(tx, card.room_id)
        counterparty_name = accounts.get_or_raise(
            tx, room.get_account_id(get_other_side(card.side))
        ).name
        if isinstance(card, Draft):
            # A draft's code is offered only beside its full text.
            if count_card_chars(card) > _MAX_LISTED_DRAFT_CHARS:
                return f"{counterparty_name[:40]}: a longer draft, which is on the page."
            body = f"“{card.text}” {card.notice}".rstrip()
            return f"{keyword} {card.code}: {counterparty_name[:40]}, {body}"
        summary = summarize_terms(card.terms).partition(" (")[0] if card.terms else card.text
        return (
            f"{keyword} {card.code}: {counterparty_name[:40]}, "
            f"{shorten(summary, 60, placeholder='...')}"
        )

    if reply_code.number is not None:
        first_line = _format_unmatched_code(reply_code)
    else:
        first_line = "Which do you mean? Nothing is done yet."
    overflow_lines = (
        [f"{len(candidate_cards) - _MAX_LISTED_CARDS} more are on the page."]
        if len(candidate_cards) > _MAX_LISTED_CARDS
        else []
    )
    choices = [*map(format_choice, candidate_cards[:_MAX_LISTED_CARDS]), *overflow_lines]
    return "\n".join(
        [f"{first_line} Reply with its code." if candidate_cards else first_line, *choices]
    )


def _get_job_actor(tx: Transaction, job: ApplyReplyCode) -> Actor:
    """Return the sender of the code, checking that a host-side user still has access."""
    room = rooms.lock_room(tx, job.room_id)
    if job.side == "visitor":
        return ensure_contact_actor(tx, room)
    if job.user_id:
        return get_host_actor(tx, room, job.user_id)
    return Actor(accounts.get_or_raise(tx, room.host_id))


def _apply_reply_code(tx: Transaction, job: ApplyReplyCode) -> None:
    room_id, side, card_id, verb = job.room_id, job.side, job.card_id, job.verb
    actor = _get_job_actor(tx, job)
    access = authorize_room(tx, actor, room_id, "answered by a reply code")
    if verb == "discard":
        discard_draft(tx, actor, card_id)
    elif verb == "send":
        draft = drafts.drafts.get_or_raise(tx, card_id, lock=True)
        if job.text and not draft.is_editable:
            raise InvalidError(f"Draft {draft.code} states terms, so its text cannot be replaced.")
        if draft.state != "sent":
            try:
                release_draft(tx, access, draft, job.text, should_approve=False)
            except CommitThenRaiseError as refusal:
                # A stale draft's replacement must commit with this job.
                append_receipt(tx, room_id, side, refusal.error.detail)
                return
            if draft.decision_id:
                append_receipt(tx, room_id, side, "Sent.")
    elif (decision := drafts.decisions.get_or_raise(tx, card_id, lock=True)).answer != verb:
        apply_decision_answer(tx, access, decision, verb, None, should_approve=False)
        confirmation = (
            "Accepted. To approve the offer, open the page." if verb == "accept" else "Declined."
        )
        email_text = "" if verb == "accept" else "Understood, and thanks for letting us know."
        append_receipt(tx, room_id, side, confirmation, email_text=email_text)


def _report_rejection(tx: Transaction, job: ApplyReplyCode, reason: str) -> None:
    append_receipt(
        tx,
        job.room_id,
        job.side,
        f"Not done. {reason}",
        email_text=f"Sorry, that didn't go through. {reason}",
    )
    if job.verb == "send":
        repeat_drafts(tx, drafts.list_open_drafts(tx, job.room_id, job.side))


async def execute_reply_code(services: Services, job: ApplyReplyCode, job_row: JobRow) -> None:
    """Job handler: apply a reply code, and report any rejection in the pane.

    It runs in its own transaction, so a rejection does not roll back the inbound message.
    """
    try:
        await services.worker.finish(job_row, _apply_reply_code, job)
    except UnavailableError:
        raise
    except ProblemError as error:
        await services.worker.finish(job_row, _report_rejection, job, error.detail)
