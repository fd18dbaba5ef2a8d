"""The page for an account's legal name, address and tax id."""

from fastapi import APIRouter, Response

from zagent.actions.accounts import legal_details
from zagent.actions.accounts.legal_details import LEGAL_DETAILS_PATH
from zagent.actions.core.authorization import Actor
from zagent.domain.accounts.legal_details import LegalDetails
from zagent.domain.core.errors import ForbiddenError, InvalidError, ProblemError
from zagent.store.core.transaction import Transaction
from zagent.web.client import Client, CurrentClient
from zagent.web.forms import FormState, SubmittedForm
from zagent.web.layout import TemplateContext, redirect_to, render_page

router = APIRouter(prefix=LEGAL_DETAILS_PATH)


async def _render_legal_details_page(
    client: Client, form: FormState | None = None, error: ProblemError | None = None
) -> Response:
    def load_context(tx: Transaction, actor: Actor) -> TemplateContext:
        access = legal_details.authorize_legal_details(tx, actor)
        return {
            "account": access.account,
            "can_edit": legal_details.can_edit_legal_details(tx, access),
            "form": form or FormState(access.account.legal_details.to_json().items()),
            "problem": error,
        }

    status = error.status if error else 200
    return await render_page(client, "account/legal_details.html", load_context, status)


@router.get("")
async def show_legal_details_page(client: CurrentClient) -> Response:
    return await _render_legal_details_page(client)


@router.post("")
async def save_legal_details(client: CurrentClient, form: SubmittedForm) -> Response:
    values = {name: form.get_text(name) for name in LegalDetails.model_fields}
    try:
        await client.write(legal_details.set_legal_details, form.build_model(LegalDetails, values))
    except (InvalidError, ForbiddenError) as error:
        return await _render_legal_details_page(client, form, error)
    return redirect_to(LEGAL_DETAILS_PATH, "Saved. New agreements and invoices use these details.")
