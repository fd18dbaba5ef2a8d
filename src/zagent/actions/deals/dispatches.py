"""Dispatches: messages between panes. Content leaves the host's pane only after it is released."""

from collections.abc import Sequence

from zagent.actions.assets.sharing import build_attachment_data
from zagent.actions.core.events import WakeScheduled, emit_event
from zagent.actions.core.jobs import WakePersona
from zagent.actions.core.model_selection import is_persona_enabled
from zagent.actions.core.notifications import deliver_message, get_party_name, send_notification
from zagent.domain.accounts.attribution import Attribution
from zagent.domain.core.values import Side, get_other_side
from zagent.domain.deals.drafts import Dispatch, DispatchKind
from zagent.domain.rooms.message_data import NoticeFields, PersonData
from zagent.domain.rooms.rooms import Room
from zagent.domain.terms.terms import Terms
from zagent.store.channels.leads import mark_lead_answered
from zagent.store.core import jobs
from zagent.store.core.columns import generate_id
from zagent.store.core.transaction import Transaction
from zagent.store.deals import drafts
from zagent.store.deals.drafts import dispatches


def send_dispatch(
    tx: Transaction,
    room: Room,
    to_side: Side,
    kind: DispatchKind,
    text: str,
    *,
    after_offer_job: bool = False,
    asset_ids: Sequence[str] = (),
    terms: Terms | None = None,
    attribution: Attribution | None = None,
    fields: NoticeFields | None = None,
) -> Dispatch:
    """Create a dispatch to `to_side` and route it.

    With `after_offer_job`, the caller routes it later. `fields` are for the notice of a counter
    or an answer.
    """
    dispatch = Dispatch(
        generate_id("dp"),
        room.id,
        to_side,
        kind,
        text,
        "waiting",
        tx.now,
        list(asset_ids),
        attribution=attribution,
    )
    if room.guest and to_side == "host":
        dispatch.state = "held"
    dispatches.insert(tx, dispatch)
    if to_side == "visitor":
        mark_lead_answered(tx, room.id)
    if not after_offer_job:
        route_dispatch(tx, room, dispatch, terms, fields)
    return dispatch


def route_dispatch(
    tx: Transaction,
    room: Room,
    dispatch: Dispatch,
    terms: Terms | None = None,
    fields: NoticeFields | None = None,
) -> None:
    """Defer a guest's dispatch, queue a relay for the recipient's persona, or deliver verbatim."""
    if room.guest and dispatch.to_side == "host":
        drafts.defer_effect(tx, room.id, "dispatch", {"id": dispatch.id})
        dispatches.update(tx, dispatch, state="held")
    elif (
        dispatch.kind == "relay"
        and is_persona_enabled(tx, room, dispatch.to_side)
        # In review mode, the persona's announcement would be text that nobody released.
        and (dispatch.to_side == "host" or room.mode == "auto")
    ):
        dispatches.update(tx, dispatch, state="queued")
        emit_event(tx, WakeScheduled(room, dispatch.to_side))
        jobs.enqueue_job(tx, WakePersona(room.id, dispatch.to_side))
    else:
        deliver_verbatim(tx, room, dispatch, terms, fields)


def route_waiting_dispatches(tx: Transaction, room: Room, dispatch_ids: Sequence[str]) -> None:
    for dispatch_id in dispatch_ids:
        route_dispatch(tx, room, dispatches.get_or_raise(tx, dispatch_id))


def deliver_verbatim(
    tx: Transaction,
    room: Room,
    dispatch: Dispatch,
    terms: Terms | None = None,
    fields: NoticeFields | None = None,
) -> None:
    """Append the dispatch's own text to the recipient's pane, and mark it as delivered."""
    attribution = dispatch.attribution
    sender_name = get_party_name(tx, room, get_other_side(dispatch.to_side))
    if attribution and attribution.is_delegated:
        sender_name = attribution.label
    data = build_attachment_data(tx, dispatch.asset_ids)
    if dispatch.kind == "own_words":
        own_words: PersonData = {"name": sender_name, **data}
        message = deliver_message(
            tx,
            room,
            dispatch.to_side,
            "person",
            "own_words",
            dispatch.text,
            own_words,
            attribution=attribution,
        )
    elif dispatch.kind in ("counter", "answer"):
        message = send_notification(
            tx,
            room,
            dispatch.to_side,
            dispatch.text,
            terms=terms,
            attribution=attribution,
            **(fields or {}),
        )
    else:
        fields = NoticeFields(quoted=True, **data)
        if dispatch.to_side == "visitor":
            fields |= {"email_text": "", "note": dispatch.text}
        elif dispatch.kind == "note":
            fields["needs_answer"] = True
        message = send_notification(
            tx,
            room,
            dispatch.to_side,
            f"From {sender_name}: “{dispatch.text}”",
            attribution=attribution,
            **fields,
        )
    dispatches.update(tx, dispatch, state="delivered", delivered_seq=message.seq)


def format_dispatch_receipt(tx: Transaction, room: Room, dispatch: Dispatch) -> str:
    recipient_name = get_party_name(tx, room, dispatch.to_side)
    if dispatch.state == "held":
        return f"Held for {recipient_name} until you sign in"
    return f"Sent to {recipient_name}"
