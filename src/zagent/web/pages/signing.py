"""The page on which a brand signs from a private link. No GET route changes the offer."""

from fastapi import APIRouter, Response
from fastapi.responses import HTMLResponse

from zagent.actions.agreements import signing_links
from zagent.domain.agreements.template import TITLE
from zagent.domain.core.blocks import SIGNATURE_LINES
from zagent.domain.core.errors import ProblemError
from zagent.domain.deals.offer import get_stage_line
from zagent.web.client import Client, CurrentClient
from zagent.web.forms import FORM_ERRORS, FormState, SubmittedForm
from zagent.web.layout import redirect_to
from zagent.web.templating import render_request_template

router = APIRouter()

_FIELD_NAMES = {
    "details.company.legal_name": "legal_name",
    "details.company.address": "address",
    "details.company.tax_id": "tax_id",
    "details.po_number": "po_number",
}


async def _render_signing_page(
    client: Client,
    secret: str,
    form: FormState | None = None,
    error: ProblemError | None = None,
    is_link_sent: bool = False,
    is_company_added: bool = False,
) -> Response:
    """Render without the layout's account, because the link alone says who is signing."""
    page = await client.services.db.read(signing_links.load_signing_page, secret)
    if page.agreement and page.agreement.pending:
        page = await client.services.db.write(signing_links.ensure_signing_page, secret)
    html = render_request_template(
        client.request,
        "deals/sign.html",
        page=page,
        get_stage_line=get_stage_line,
        document_title=TITLE,
        signature_lines=SIGNATURE_LINES,
        path=f"/sign/{secret}",
        form=form or FormState(),
        problem=error,
        is_link_sent=is_link_sent,
        is_company_added=is_company_added,
    )
    headers = {"Cache-Control": "no-store", "X-Robots-Tag": "noindex"}
    return HTMLResponse(html, error.status if error else 200, headers)


@router.get("/sign/{secret}")
async def show_signing_page(client: CurrentClient, secret: str) -> Response:
    return await _render_signing_page(client, secret)


@router.post("/sign/{secret}")
async def sign_offer(client: CurrentClient, secret: str, form: SubmittedForm) -> Response:
    form.require_field("name", "Type your full name to sign.")
    company = {name: form.get_text(name) for name in ("legal_name", "address", "tax_id")}
    details = {"company": company, "po_number": form.get_text("po_number")}
    try:
        data = {"name": form.get_text("name"), "details": details}
        signature = form.build_model(signing_links.LinkSignature, data, _FIELD_NAMES)
        is_signed = await client.services.db.write(
            signing_links.sign_from_link, secret, form.parse_version(), signature
        )
    except FORM_ERRORS as error:
        return await _render_signing_page(client, secret, form, error)
    if not is_signed:
        return await _render_signing_page(client, secret, form, is_company_added=True)
    return redirect_to(f"/sign/{secret}")


@router.post("/sign/{secret}/renew")
async def renew_signing_link(client: CurrentClient, secret: str) -> Response:
    try:
        await client.services.db.write(signing_links.renew_signing_link, secret)
    except FORM_ERRORS as error:
        return await _render_signing_page(client, secret, error=error)
    return await _render_signing_page(client, secret, is_link_sent=True)
