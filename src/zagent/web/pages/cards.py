"""Card form handlers. Each redirects to `next`, or re-renders the card with the error."""

from collections.abc import Awaitable

from fastapi import APIRouter, Response

from zagent.actions.core.authorization import Actor
from zagent.actions.deals import approvals, decisions, drafts, offers
from zagent.actions.queries.deals import CardKind, find_open_card, find_replacement_card
from zagent.domain.core.errors import (
    InvalidError,
    NotFoundError,
    ProblemError,
    UnauthenticatedError,
)
from zagent.domain.core.values import Text, Value
from zagent.domain.deals.drafts import Answer
from zagent.store.core.transaction import Transaction
from zagent.web.client import Client, CurrentClient
from zagent.web.forms import FormState, SubmittedForm, sanitize_redirect_path
from zagent.web.layout import TemplateContext, redirect_to, render_page
from zagent.web.pages.counters import counter_decision

router = APIRouter()


class DecisionAnswerForm(Value):
    answer: Answer


class DraftEditForm(Value):
    text: Text | None


def _get_digest(form: FormState) -> str | None:
    return form.get_text("warnings_digest") or None


async def _run_card_action(
    client: Client, form: FormState, kind: CardKind, item_id: str, action: Awaitable[str]
) -> Response:
    """Await `action` and redirect with the flash message that it returns.

    On a domain error, render the card with that error instead.
    """
    return_path = sanitize_redirect_path(form.get_text("next"))
    try:
        return redirect_to(return_path, await action)
    except NotFoundError, UnauthenticatedError:
        raise
    except ProblemError as problem:
        error = problem

    def load_context(tx: Transaction, actor: Actor) -> TemplateContext:
        card = find_open_card(tx, actor, kind, item_id)
        kept_form: FormState | None = form
        if not card and kind == "draft" and (pair := find_replacement_card(tx, actor, item_id)):
            old_draft, card = pair
            if form.get_text("text").split() == old_draft.text.split():
                kept_form = None  # The agent's old text can state a price that no longer holds.
        return {"card": card, "problem": error, "back": return_path, "form": kept_form}

    return await render_page(client, "rooms/card_error.html", load_context, error.status)


@router.post("/decisions/{decision_id}/answer")
async def submit_decision_answer(
    client: CurrentClient, decision_id: str, form: SubmittedForm
) -> Response:
    if form.get_text("answer") == "counter":
        return await counter_decision(client, decision_id, form)

    async def run_action() -> str:
        answer = form.build_model(DecisionAnswerForm, {"answer": form.get_text("answer")}).answer
        await client.write(
            decisions.answer_decision, decision_id, answer, warnings_digest=_get_digest(form)
        )
        return "Accepted." if answer == "accept" else "Declined."

    return await _run_card_action(client, form, "decision", decision_id, run_action())


@router.post("/drafts/{draft_id}/send")
async def send_draft(client: CurrentClient, draft_id: str, form: SubmittedForm) -> Response:
    async def run_action() -> str:
        # A message draft is edited through `text`. The text of a terms draft is generated, and can
        # only be appended to through `added`.
        edited_text = form.get_text("text") if "text" in form else form.get_text("added") or None
        if edited_text == "":
            raise InvalidError("The message is empty. Write something, or discard the draft.")
        text = form.build_model(DraftEditForm, {"text": edited_text}).text
        should_drop_terms = "has_terms_choice" in form and not form.get_text("with_terms")
        await client.write(drafts.send_draft, draft_id, text, _get_digest(form), should_drop_terms)
        return "Sent."

    return await _run_card_action(client, form, "draft", draft_id, run_action())


@router.post("/drafts/{draft_id}/discard")
async def discard_draft(client: CurrentClient, draft_id: str, form: SubmittedForm) -> Response:
    async def run_action() -> str:
        await client.write(drafts.discard_draft, draft_id)
        return "Discarded. Nothing was sent."

    return await _run_card_action(client, form, "draft", draft_id, run_action())


@router.post("/offers/{offer_id}/approve")
async def approve_offer(client: CurrentClient, offer_id: str, form: SubmittedForm) -> Response:
    async def run_action() -> str:
        approval_arguments = (
            form.parse_version(),
            bool(form.get_text("exception")),
            _get_digest(form),
        )
        offer = await client.write(approvals.approve_offer, offer_id, *approval_arguments)
        if offer.find_amendment(approval_arguments[0]):
            return "Approved. The amendment applies once the other side approves too."
        if form.get_text("is_amendment"):
            return "Amended. You have both approved the new terms."
        if offer.stage == "BOOKED":
            return "Booked. You have both approved the offer."
        return "Approved. It is booked once the other side approves too."

    return await _run_card_action(client, form, "offer", offer_id, run_action())


@router.post("/offers/{offer_id}/reject")
async def reject_offer(client: CurrentClient, offer_id: str, form: SubmittedForm) -> Response:
    async def run_action() -> str:
        offer = await client.write(offers.reject_offer, offer_id, form.parse_version())
        if offer.stage == "BOOKED":
            return "The amendment is dropped. The booked terms stand."
        return "Rejected. Nothing is booked."

    return await _run_card_action(client, form, "offer", offer_id, run_action())
