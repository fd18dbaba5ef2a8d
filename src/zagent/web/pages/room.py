"""The room page: the chat and, for a deal, the offer and each side's form."""

from collections.abc import Callable

from fastapi import APIRouter, Response

from zagent.actions.channels.mail import contacts
from zagent.actions.core.authorization import Actor
from zagent.actions.deals import deal_mandate_changes
from zagent.actions.queries.brand_history import find_room_brand_history
from zagent.actions.queries.deals import DealViewModel, load_deal_view_model
from zagent.actions.queries.panes import load_pane_view_model
from zagent.actions.rooms import rooms
from zagent.domain.core.errors import (
    ProblemError,
)
from zagent.domain.rooms.participants import DealRole
from zagent.domain.terms.terms import Terms
from zagent.store.core.transaction import Transaction
from zagent.web.api.messages import PaneSelector
from zagent.web.api.rooms import ModeChange
from zagent.web.client import Client, CurrentClient
from zagent.web.deal_mandate_form import (
    build_deal_mandate_form,
    parse_deal_limits,
    parse_shown_state,
)
from zagent.web.forms import FORM_ERRORS, FormState, SubmittedForm, sanitize_redirect_path
from zagent.web.layout import TemplateContext, redirect_to, render_page
from zagent.web.pages.panes import build_conversation_path, parse_client_id
from zagent.web.proposal_form import submit_proposal_form
from zagent.web.terms_form import build_terms_form

router = APIRouter()


def _build_proposal_form(deal: DealViewModel) -> FormState:
    """Prefill the form from the desk's last verdict, marking the missing terms as errors."""
    if deal.last_round is None:
        return build_terms_form(Terms(), deal.currency)
    verdict = deal.last_round.verdict
    form = build_terms_form(verdict.listed or verdict.terms, deal.currency)
    for name in () if verdict.listed else verdict.missing:
        form.errors["format.0" if name == "deliverables" else name] = "The agent needs this."
    return form


async def _render_room_page(
    client: Client,
    room_id: str,
    show_visitor_pane: bool = False,
    form: FormState | None = None,
    error: ProblemError | None = None,
    is_participant_form: bool = False,
) -> Response:
    status = error.status if error else 200
    participant_form, participant_error = (form, error) if is_participant_form else (None, None)
    if is_participant_form:
        form = error = None

    def load_context(tx: Transaction, actor: Actor) -> TemplateContext:
        pane = load_pane_view_model(tx, actor, room_id, show_visitor_pane)
        deal = load_deal_view_model(tx, actor, pane) if pane.room.kind == "deal" else None
        state = deal_mandate_changes.find_deal_mandate_state(tx, actor, room_id) if deal else None
        # Each side has one form here: the host's deal mandate, or the visitor's proposal.
        is_host = deal is not None and deal.side == "host"
        return {
            "pane": pane,
            "deal": deal,
            "brand_history": find_room_brand_history(tx, actor, room_id) if is_host else None,
            "path": build_conversation_path(room_id),
            "form": form or (deal and _build_proposal_form(deal)),
            "problem": None if is_host else error,
            "deal_mandate_state": state,
            "deal_mandate_form": form or (state and build_deal_mandate_form(state)),
            "deal_mandate_problem": error if is_host else None,
            "participant_listing": deal and contacts.list_room_participants(tx, actor, room_id),
            "participant_form": participant_form,
            "participant_problem": participant_error,
        }

    return await render_page(client, "rooms/room.html", load_context, status)


@router.get("/dashboard/conversations/{room_id}")
async def show_room_page(
    client: CurrentClient, room_id: str, pane: PaneSelector = None
) -> Response:
    return await _render_room_page(client, room_id, bool(pane))


@router.post("/rooms/{room_id}/proposals")
async def submit_proposal(client: CurrentClient, room_id: str, form: SubmittedForm) -> Response:
    try:
        await client.write(submit_proposal_form, room_id, form, parse_client_id(form))
    except FORM_ERRORS as error:
        if "terms" in form:
            raise
        return await _render_room_page(client, room_id, form=form, error=error)
    return redirect_to(
        sanitize_redirect_path(form.get_text("next"), f"{build_conversation_path(room_id)}#chat")
    )


async def _submit_deal_mandate_form(
    client: Client, room_id: str, form: FormState, action: Callable[[Transaction, Actor], object]
) -> Response:
    try:
        await client.write(action)
    except FORM_ERRORS as error:
        return await _render_room_page(client, room_id, form=form, error=error)
    return redirect_to(f"{build_conversation_path(room_id)}#offer")


@router.post("/rooms/{room_id}/mandate")
async def save_deal_mandate(client: CurrentClient, room_id: str, form: SubmittedForm) -> Response:
    def set_limits(tx: Transaction, actor: Actor) -> None:
        shown = parse_shown_state(form)
        deal_mandate_changes.set_deal_mandate(
            tx,
            actor,
            room_id,
            parse_deal_limits(form, shown.package.currency),
            shown,
            should_send_counter=bool(form.get_text("send_counter")),
        )

    return await _submit_deal_mandate_form(client, room_id, form, set_limits)


@router.post("/rooms/{room_id}/mandate/remove")
async def remove_deal_mandate(client: CurrentClient, room_id: str, form: SubmittedForm) -> Response:
    def remove_limits(tx: Transaction, actor: Actor) -> None:
        deal_mandate_changes.delete_deal_mandate(tx, actor, room_id, parse_shown_state(form))

    return await _submit_deal_mandate_form(client, room_id, form, remove_limits)


async def _submit_participant_form(
    client: Client, room_id: str, form: FormState, action: Callable[[Transaction, Actor], object]
) -> Response:
    try:
        await client.write(action)
    except FORM_ERRORS as error:
        return await _render_room_page(
            client, room_id, form=form, error=error, is_participant_form=True
        )
    return redirect_to(f"{build_conversation_path(room_id)}#offer", "Saved.")


@router.post("/rooms/{room_id}/participants")
async def assign_deal_role(client: CurrentClient, room_id: str, form: SubmittedForm) -> Response:
    def assign_role(tx: Transaction, actor: Actor) -> None:
        role: DealRole = "signer" if form.get_text("role") == "signer" else "contact"
        fields = {name: form.get_text(name) or None for name in ("id", "email")}
        selector = form.build_model(contacts.PersonSelector, fields)
        contacts.assign_deal_role(tx, actor, room_id, role, selector)

    return await _submit_participant_form(client, room_id, form, assign_role)


@router.post("/rooms/{room_id}/signer/remove")
async def clear_signer(client: CurrentClient, room_id: str, form: SubmittedForm) -> Response:
    return await _submit_participant_form(
        client, room_id, form, lambda tx, actor: contacts.clear_signer(tx, actor, room_id)
    )


@router.post("/rooms/{room_id}/participants/{participant_id}/remove")
async def remove_participant(
    client: CurrentClient, room_id: str, participant_id: str, form: SubmittedForm
) -> Response:
    def remove_person(tx: Transaction, actor: Actor) -> None:
        contacts.remove_participant(tx, actor, room_id, participant_id)

    return await _submit_participant_form(client, room_id, form, remove_person)


@router.post("/rooms/{room_id}/mode")
async def set_room_mode(client: CurrentClient, room_id: str, form: SubmittedForm) -> Response:
    mode = form.build_model(ModeChange, {"mode": form.get_text("mode")}).mode
    await client.write(rooms.set_room_mode, room_id, mode)
    return redirect_to(
        sanitize_redirect_path(form.get_text("next"), build_conversation_path(room_id))
    )


@router.post("/rooms/{room_id}/pause")
async def set_agent_paused(client: CurrentClient, room_id: str, form: SubmittedForm) -> Response:
    await client.write(rooms.set_agent_paused, room_id, bool(form.get_text("paused")))
    return redirect_to(
        sanitize_redirect_path(form.get_text("next"), build_conversation_path(room_id))
    )
