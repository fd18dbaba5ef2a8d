"""The page on which either side reviews a booked deal's amendment, or proposes one."""

from fastapi import APIRouter, Response

from zagent.actions.core.authorization import Actor, authorize_room
from zagent.actions.deals import amendments, offers
from zagent.actions.queries.deals import load_amendment_card
from zagent.domain.core.errors import ProblemError
from zagent.domain.deals.offer import Offer
from zagent.domain.terms.terms import Terms
from zagent.store.core.transaction import Transaction
from zagent.web.client import Client, CurrentClient
from zagent.web.forms import FORM_ERRORS, FormState, SubmittedForm
from zagent.web.layout import TemplateContext, redirect_to, render_page
from zagent.web.pages.panes import build_conversation_path, parse_client_id
from zagent.web.terms_form import build_terms_form, parse_counter_form

router = APIRouter()


def _remove_amounts(terms: Terms) -> Terms:
    """The fee and the schedule follow from the other changes unless the user writes them."""
    return terms.model_copy(update={"fee": None, "payment_schedule": None})


async def _render_amendment_page(
    client: Client, offer_id: str, form: FormState | None = None, error: ProblemError | None = None
) -> Response:
    def load_context(tx: Transaction, actor: Actor) -> TemplateContext:
        card = load_amendment_card(tx, actor, offer_id)
        offer = card.item
        assert isinstance(offer, Offer)
        return {
            "card": card,
            "form": form or build_terms_form(_remove_amounts((offer.amendment or offer).terms)),
            "problem": error,
            "back": f"{build_conversation_path(offer.room_id)}#offer",
        }

    return await render_page(
        client, "rooms/amend.html", load_context, error.status if error else 200
    )


@router.get("/offers/{offer_id}/amend")
async def show_amendment_page(client: CurrentClient, offer_id: str) -> Response:
    return await _render_amendment_page(client, offer_id)


@router.post("/offers/{offer_id}/amend")
async def amend_offer(client: CurrentClient, offer_id: str, form: SubmittedForm) -> Response:
    offer = await client.read(offers.get_offer, offer_id)
    try:
        changes = parse_counter_form(form, _remove_amounts(offer.terms))
        arguments = offer_id, form.parse_version(), changes, parse_client_id(form)
        await client.write(amendments.amend_offer, *arguments)
    except FORM_ERRORS as error:
        return await _render_amendment_page(client, offer_id, form, error)
    access = await client.read(authorize_room, offer.room_id)
    if access.side == "visitor" and access.room.mode == "review":
        return redirect_to(build_conversation_path(offer.room_id), "Sent. It waits for an answer.")
    return redirect_to(
        amendments.build_amendment_path(offer_id), "Proposed. Now review and approve it."
    )
