"""The mandate editor."""

from datetime import date, timedelta

from fastapi import APIRouter, Response

from zagent.actions.accounts import accounts
from zagent.actions.core.authorization import Actor
from zagent.actions.mandates import mandates
from zagent.actions.queries.mandates import (
    load_mandate_view_model,
    preview_verdict,
    resolve_room_actor,
)
from zagent.domain.core.errors import InvalidError, ProblemError
from zagent.domain.mandates.mandate import Mandate
from zagent.domain.terms.categories import CATEGORIES, is_related_category
from zagent.domain.terms.formats import get_format
from zagent.domain.terms.terms import Terms
from zagent.store.core.transaction import Transaction
from zagent.web.client import Client, CurrentClient
from zagent.web.forms import FORM_ERRORS, FormState, SubmittedForm, sanitize_redirect_path
from zagent.web.layout import TemplateContext, redirect_to, render_page
from zagent.web.mandate_form import CURRENCY_FIELD, build_mandate_form, parse_mandate_form
from zagent.web.terms_form import build_terms_form, parse_terms_form

MANDATE_PATH = "/dashboard/mandate"
router = APIRouter(prefix=MANDATE_PATH)


def _build_example_terms(mandate: Mandate, today: date) -> Terms:
    """Build terms for one deliverable of the mandate's first format, complete except the fee."""
    format_name = mandate.rates[0].format if mandate.rates else "instagram_reel"
    example_date = today + timedelta(days=30)
    default_terms = {
        "paid_usage_days": 0,
        "exclusivity_days": 0,
        "due_on": example_date,
        "starts_on": example_date,
    }
    default_terms |= {"location": "In town", "hours": 2}
    banned_categories = mandate.banned_categories
    candidate_categories = ("fashion", "fitness", *CATEGORIES)
    allowed_categories = (
        category
        for category in candidate_categories
        if not any(
            is_related_category(category, banned_category) for banned_category in banned_categories
        )
    )
    return Terms.model_validate(
        {
            "currency": mandate.currency,
            "category": next(allowed_categories, None),
            "deliverables": [{"format": format_name, "quantity": 1}],
            **{
                term_name: default_terms[term_name]
                for term_name in get_format(format_name).required_terms
            },
        }
    )


async def _render_editor_page(
    client: Client,
    form: FormState | None = None,
    error: ProblemError | None = None,
    trial_form: FormState | None = None,
) -> Response:
    def load_context(tx: Transaction, actor: Actor) -> TemplateContext:
        view_model = load_mandate_view_model(tx, actor)
        saved_mandate = view_model.mandate or Mandate(currency="USD")
        example_form = trial_form or build_terms_form(
            _build_example_terms(saved_mandate, tx.now.date())
        )
        trial_result: object
        try:
            # With JavaScript enabled, the trial form also submits the editor's unsaved fields.
            mandate = (
                parse_mandate_form(example_form)
                if CURRENCY_FIELD in example_form
                else view_model.mandate
            )
            trial_result = preview_verdict(tx, actor, mandate, parse_terms_form(example_form))
        except InvalidError as problem:
            trial_result = problem.detail
        return {
            "view_model": view_model,
            "form": form or build_mandate_form(saved_mandate),
            "problem": error,
            "example_form": example_form,
            "trial_result": trial_result,
            "public_url": tx.settings.public_url,
        }

    return await render_page(
        client, "mandate/editor.html", load_context, error.status if error else 200
    )


@router.get("")
async def show_mandate_editor_page(client: CurrentClient) -> Response:
    return await _render_editor_page(client)


@router.post("")
async def submit_mandate(client: CurrentClient, form: SubmittedForm) -> Response:
    try:
        await client.write(mandates.set_mandate, parse_mandate_form(form), form.parse_version())
    except FORM_ERRORS as error:
        return await _render_editor_page(client, form, error)
    return redirect_to(MANDATE_PATH, "Saved. Your agent follows it from its next answer.")


@router.post("/try")
async def preview_proposal_verdict(client: CurrentClient, form: SubmittedForm) -> Response:
    return await _render_editor_page(client, trial_form=form)


@router.post("/undo")
async def undo_mandate_change(client: CurrentClient, form: SubmittedForm) -> Response:
    def run_action(tx: Transaction, actor: Actor) -> None:
        room_id = form.get_text("room")
        talent_actor = resolve_room_actor(tx, actor, room_id) if room_id else actor
        mandates.undo_mandate_change(tx, talent_actor, form.parse_version())

    await client.write(run_action)
    return redirect_to(
        sanitize_redirect_path(form.get_text("next"), MANDATE_PATH),
        "Undone. The mandate is as it was before.",
    )


@router.post("/auto-release")
async def set_auto_release(client: CurrentClient, form: SubmittedForm) -> Response:
    is_allowed = bool(form.get_text("allowed"))
    await client.write(accounts.set_auto_release, is_allowed)
    flash = "Your agent may now send drafts." if is_allowed else "Only you can send drafts now."
    return redirect_to(MANDATE_PATH, flash)
