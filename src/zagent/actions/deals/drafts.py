"""Sending and discarding drafts, and direct messages from the talent to the brand."""

from zagent.actions.assets.sharing import copy_draft_files_to_visitor
from zagent.actions.core import rate_limits
from zagent.actions.core.authorization import (
    Actor,
    RoomAccess,
    authorize_room,
    authorize_room_row,
    require_parties_not_deleted,
)
from zagent.actions.core.idempotency import run_idempotently
from zagent.actions.core.notifications import append_action_receipt
from zagent.actions.deals.confirmations import (
    load_confirmation,
    require_counterable,
    require_rules_shown,
)
from zagent.actions.deals.dispatches import format_dispatch_receipt, send_dispatch
from zagent.actions.deals.offers import require_offer_version
from zagent.actions.deals.reply_release import release_agent_draft
from zagent.domain.core.errors import ConflictError, ForbiddenError, InvalidError
from zagent.domain.core.values import get_other_side
from zagent.domain.deals.drafts import Answer, Decision, Dispatch, DispatchKind, Draft
from zagent.domain.deals.offer import require_open_offer
from zagent.domain.terms.terms import Terms
from zagent.store.core.transaction import Transaction
from zagent.store.deals import drafts, offers
lazy from zagent.actions.deals.counters import send_counter, validate_counter
lazy from zagent.actions.deals.decisions import (
    ShownWarnings,
    apply_decision_answer,
    require_open_decision,
)
lazy from zagent.actions.deals.renewals import send_renewal


def list_drafts(tx: Transaction, actor: Actor, room_id: str) -> list[Draft]:
    return drafts.list_open_drafts(tx, room_id, authorize_room(tx, actor, room_id).side)


def send_draft(
    tx: Transaction,
    actor: Actor,
    draft_id: str,
    text: str | None = None,
    warnings_digest: str | None = None,
    should_drop_terms: bool = False,
) -> Dispatch:
    """Release a draft, idempotently. `text` is the user's edited version of it, if any.

    `should_drop_terms` sends only the text of a reply that was drafted in review mode.
    """
    access, draft = authorize_room_row(tx, actor, drafts.drafts, draft_id, "draft", "sent a draft")
    access.require_permission("person")
    if draft.dispatch_id:
        return drafts.dispatches.get_or_raise(tx, draft.dispatch_id)
    if should_drop_terms and draft.terms and not draft.reply:
        raise InvalidError(f"drop_terms: a draft of kind {draft.kind} is sent with its terms.")
    return release_draft(
        tx,
        access,
        draft,
        text,
        warnings_digest=warnings_digest,
        should_drop_terms=should_drop_terms,
    )


def discard_draft(tx: Transaction, actor: Actor, draft_id: str) -> Draft:
    access, draft = authorize_room_row(
        tx, actor, drafts.drafts, draft_id, "draft", "discarded a draft"
    )
    if draft.reply:
        access.require_permission("person")  # The brand's message would go unanswered.
    if draft.state == "sent":
        raise ConflictError("This draft has already been sent.", code="draft_closed")
    if draft.state == "open":
        drafts.drafts.update(tx, draft, state="discarded")
        append_action_receipt(tx, access, "Draft discarded. Nothing was sent.")
    return draft


def _confirm_counter_draft(
    tx: Transaction, access: RoomAccess, draft: Draft, terms: Terms, warnings_digest: str | None
) -> list[str]:
    """Return the keys of the rules that `terms` break, or raise unless they were all shown."""
    validate_counter(tx, access.room, access.side, terms, draft.settle_from)
    confirmation = load_confirmation(tx, access, terms, is_counter=True)
    require_counterable(access, confirmation.blockers)
    return require_rules_shown(confirmation, warnings_digest, draft.rule_keys)


def _release_answer(
    tx: Transaction,
    access: RoomAccess,
    draft: Draft,
    decision: Decision,
    answer: Answer,
    note: str,
    should_approve: bool,
    warnings_digest: str | None,
) -> Dispatch | None:
    require_open_decision(decision)
    shown = ShownWarnings(warnings_digest, draft.rule_keys)
    if draft.terms:
        rule_keys = _confirm_counter_draft(tx, access, draft, draft.terms, warnings_digest)
        shown = ShownWarnings(rule_keys=rule_keys)
    return apply_decision_answer(
        tx,
        access,
        decision,
        answer,
        draft.terms,
        note,
        should_approve=should_approve,
        settle_from=draft.settle_from,
        shown=shown,
    )


def release_draft(
    tx: Transaction,
    access: RoomAccess,
    draft: Draft,
    text: str | None = None,
    *,
    should_approve: bool = True,
    warnings_digest: str | None = None,
    should_drop_terms: bool = False,
) -> Dispatch:
    """Send an open draft as a counter, a decision answer or a message, and mark it as sent."""
    room = access.room
    if draft.state != "open":
        raise ConflictError(
            "This draft was replaced or discarded, so it was not sent.", code="draft_closed"
        )
    if draft.reply:
        return release_agent_draft(tx, access, draft, text, should_drop_terms)
    # The terms text is generated by code, so only the text that the user added is sent with it.
    note = (text or "").replace(draft.text, "").strip()
    if draft.kind == "counter" and draft.terms and (offer := offers.find_current_offer(tx, room)):
        require_offer_version(tx, offer, draft.offer_version or 0)
        require_open_offer(offer)
        rule_keys = _confirm_counter_draft(tx, access, draft, draft.terms, warnings_digest)
        dispatch: Dispatch | None = send_counter(
            tx, access, draft.terms, note, settle_from=draft.settle_from, shown_rule_keys=rule_keys
        )
    elif draft.kind == "renewal":
        dispatch = send_renewal(
            tx, access, draft, note, should_approve=should_approve, warnings_digest=warnings_digest
        )
    elif draft.decision_id and draft.answer:
        decision = drafts.decisions.get_or_raise(tx, draft.decision_id)
        dispatch = _release_answer(
            tx, access, draft, decision, draft.answer, note, should_approve, warnings_digest
        )
    else:
        kind: DispatchKind = "own_words" if draft.kind == "own_words" else "relay"
        final_text = text or draft.text
        asset_ids = copy_draft_files_to_visitor(tx, room, draft, final_text)
        dispatch = send_dispatch(
            tx,
            room,
            get_other_side(access.side),
            kind,
            final_text,
            asset_ids=asset_ids,
            attribution=access.attribution,
        )
    if dispatch is None:
        raise InvalidError("This draft has nothing to send.")
    drafts.drafts.update(tx, draft, state="sent", dispatch_id=dispatch.id)
    if not draft.decision_id:
        receipt_text = f"{format_dispatch_receipt(tx, room, dispatch)}: “{dispatch.text}”"
        append_action_receipt(tx, access, receipt_text, sent=True, terms=draft.terms)
    return dispatch


def send_direct_message(
    tx: Transaction, actor: Actor, room_id: str, text: str, client_id: str
) -> Dispatch:
    """Send the talent's `text` to the brand verbatim, bypassing the persona.

    Idempotent on `client_id`.
    """
    access = authorize_room(tx, actor, room_id, "wrote to a brand")
    require_parties_not_deleted(tx, access)
    if access.side != "host" or access.room.kind != "deal":
        raise ForbiddenError(
            "Only the talent can write to the brand, in their conversation with it."
        )
    access.require_permission("person")

    def dispatch_text() -> dict[str, str]:
        rate_limits.consume_content_quota(tx, actor.account, text)
        final_text = f"{text}\n\n— {access.attribution.label}" if access.grant else text
        dispatch = send_dispatch(
            tx, access.room, "visitor", "own_words", final_text, attribution=access.attribution
        )
        append_action_receipt(
            tx,
            access,
            f"{format_dispatch_receipt(tx, access.room, dispatch)}: “{final_text}”",
            sent=True,
        )
        return {"id": dispatch.id}

    return drafts.dispatches.get_or_raise(
        tx, run_idempotently(tx, access, client_id, ["own_words", text], dispatch_text)["id"]
    )
