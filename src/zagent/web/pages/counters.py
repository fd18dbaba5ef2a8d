"""The counter form of a decision or an offer, and the page on which its draft is reviewed."""

from urllib.parse import urlencode

from fastapi import APIRouter, Response
from pydantic import ValidationError

from zagent.actions.core.authorization import Actor
from zagent.actions.deals import counters, decisions
from zagent.actions.queries.cards import Card
from zagent.actions.queries.deals import CardKind, find_counterable_card, find_open_card
from zagent.domain.core.errors import ConflictError, ProblemError
from zagent.domain.core.money import Amount
from zagent.domain.core.values import Value
from zagent.domain.terms.terms import Terms, diff_terms
from zagent.store.core.transaction import Transaction
from zagent.web.client import Client, CurrentClient
from zagent.web.forms import FORM_ERRORS, FormState, SubmittedForm, sanitize_redirect_path
from zagent.web.layout import TemplateContext, redirect_to, render_page
from zagent.web.pages.panes import build_conversation_path, parse_client_id
from zagent.web.terms_form import build_terms_form, parse_counter_form

router = APIRouter()


class CounterForm(Value):
    base_terms: Terms
    """The terms that the form was rendered from."""
    changes: Terms
    settle_from: Amount | None

    def apply_edits(self, terms: Terms) -> Terms:
        """Return `terms` with only the values that the user edited."""
        base_values = self.base_terms.to_json()
        changed_values = self.changes.to_json().items()
        edits = {name: value for name, value in changed_values if value != base_values.get(name)}
        try:
            return terms.merge(Terms(**edits))
        except ValidationError:
            return self.changes


async def _parse_counter(
    client: Client, kind: CardKind, item_id: str, form: FormState
) -> CounterForm:
    if "base_terms" in form:
        base_terms = Terms.model_validate_json(form.get_text("base_terms"))
    else:
        card = await client.read(find_open_card, kind, item_id)
        base_terms = (card and card.item.terms) or Terms()
    changes = parse_counter_form(form, base_terms)
    settle_from = form.parse_amount("settle_from", changes.currency)
    data = {"base_terms": base_terms, "changes": changes, "settle_from": settle_from}
    return form.build_model(CounterForm, data)


def _build_page_context(card: Card, form: FormState) -> TemplateContext:
    """Return the context of a form that is based on the current state of `card`."""
    confirmation = card.confirmation
    assert confirmation
    return {
        "form": form,
        "action": f"/{card.kind}s/{card.item.id}/counter",
        "warnings": confirmation.blockers.list_warnings() if confirmation.blockers else [],
        "state": {
            "version": getattr(card.item, "version", None),
            "base_terms": confirmation.terms.model_dump_json(exclude_none=True),
            "warnings_digest": confirmation.warnings_digest,
        },
    }


def _build_retry_context(
    card: Card, form: FormState, counter: CounterForm, error: ProblemError
) -> TemplateContext:
    """Return the context of a refused `counter`, with its edits applied to the current terms."""
    current_terms = card.item.terms or Terms()
    retry_form = build_terms_form(counter.apply_edits(current_terms))
    for name in ("settle_from", "all_terms"):
        retry_form.add_value(name, form.get_text(name))
    context = {**_build_page_context(card, retry_form), "problem": error}
    if differences := diff_terms(counter.base_terms, current_terms):
        return {**context, "problem": ConflictError(error.detail, differences=differences)}
    if error.code == "stale_warnings":
        context["warnings"] = error.extra["warnings"]
        context["has_new_warnings"] = bool(error.extra["warnings"])
        context["state"]["warnings_digest"] = error.extra["warnings_digest"]
    return context


async def _render_counter_page(
    client: Client,
    kind: CardKind,
    item_id: str,
    form: FormState | None = None,
    error: ProblemError | None = None,
    counter: CounterForm | None = None,
) -> Response:
    def load_context(tx: Transaction, actor: Actor) -> TemplateContext:
        card = (find_counterable_card if counter else find_open_card)(tx, actor, kind, item_id)
        if card is None or card.item.terms is None or getattr(card.item, "amendment", None):
            raise error or ConflictError("These terms are no longer open.", code="closed")
        if form and counter and error:
            context = _build_retry_context(card, form, counter, error)
        elif form:
            # The input could not be parsed, so it stays based on the state that it was typed for.
            context = {**_build_page_context(card, form), "problem": error}
            context["state"] |= {key: form.get_text(key) for key in context["state"] if key in form}
        else:
            context = _build_page_context(card, build_terms_form(card.item.terms))
        query_params = client.request.query_params
        return_path = form.get_text("next") if form else query_params.get("next")
        return {
            "problem": None,
            "has_new_warnings": False,
            **context,
            "card": card,
            "is_adding_term": "add" in query_params,
            "back": sanitize_redirect_path(return_path, build_conversation_path(card.item.room_id)),
        }

    return await render_page(
        client, "rooms/counter.html", load_context, error.status if error else 200
    )


@router.get("/decisions/{decision_id}/counter")
async def show_decision_counter_page(client: CurrentClient, decision_id: str) -> Response:
    return await _render_counter_page(client, "decision", decision_id)


@router.post("/decisions/{decision_id}/counter")
async def counter_decision(
    client: CurrentClient, decision_id: str, form: SubmittedForm
) -> Response:
    counter = None
    try:
        counter = await _parse_counter(client, "decision", decision_id, form)
        await client.write(
            decisions.answer_decision,
            decision_id,
            "counter",
            counter.changes,
            settle_from=counter.settle_from,
            warnings_digest=form.get_text("warnings_digest") or None,
        )
    except FORM_ERRORS as error:
        return await _render_counter_page(client, "decision", decision_id, form, error, counter)
    return redirect_to(sanitize_redirect_path(form.get_text("next")), "Your counter is sent.")


@router.get("/offers/{offer_id}/counter")
async def show_offer_counter_page(client: CurrentClient, offer_id: str) -> Response:
    return await _render_counter_page(client, "offer", offer_id)


@router.post("/offers/{offer_id}/counter")
async def counter_offer(client: CurrentClient, offer_id: str, form: SubmittedForm) -> Response:
    counter = None
    try:
        counter = await _parse_counter(client, "offer", offer_id, form)
        draft = await client.write(
            counters.counter_offer,
            offer_id,
            form.parse_version(),
            counter.changes,
            parse_client_id(form),
            counter.settle_from,
        )
    except FORM_ERRORS as error:
        return await _render_counter_page(client, "offer", offer_id, form, error, counter)
    return_path = sanitize_redirect_path(form.get_text("next"))
    if return_path.partition("?")[0].partition("#")[0] == "/dashboard":
        # The draft is the newest item in that list, so it may be on another page of it.
        return redirect_to(f"/drafts/{draft.id}?{urlencode({'next': return_path})}")
    # Redirect to the chat, where the counter awaits final review as a draft.
    return redirect_to(return_path.partition("#")[0].removesuffix("?pane=visitor"))


@router.get("/drafts/{draft_id}")
async def show_draft_page(client: CurrentClient, draft_id: str) -> Response:
    def load_context(tx: Transaction, actor: Actor) -> TemplateContext:
        if (card := find_open_card(tx, actor, "draft", draft_id)) is None:
            raise ConflictError("This draft was sent, replaced or discarded.", code="draft_closed")
        return_path = sanitize_redirect_path(client.request.query_params.get("next"))
        return {"card": card, "back": return_path}

    return await render_page(client, "rooms/draft.html", load_context)
