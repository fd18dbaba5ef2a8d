"""The agreement page, which also shows the talent's contract comparisons."""

from typing import Annotated

from fastapi import APIRouter, Form, Response

from zagent.actions.agreements import comparison
from zagent.domain.agreements.contracts import NOT_A_CONTRACT, format_comparison_headline
from zagent.domain.agreements.template import TITLE
from zagent.domain.core.blocks import SIGNATURE_LINES
from zagent.web.api.agreements import (
    VersionQuery,
    build_agreement_pdf_response,
    load_agreement,
    load_comparisons,
)
from zagent.web.client import CurrentClient
from zagent.web.layout import redirect_to, render_page

router = APIRouter()


@router.get("/offers/{offer_id}/agreement")
async def show_agreement_page(
    client: CurrentClient, offer_id: str, version: VersionQuery = None
) -> Response:
    agreement = await load_agreement(client, offer_id, version)
    context = {
        "agreement": agreement,
        "contracts": await load_comparisons(client, offer_id) if agreement.side == "host" else [],
        "NOT_A_CONTRACT": NOT_A_CONTRACT,
        "format_comparison_headline": format_comparison_headline,
        "document_title": TITLE,
        "signature_lines": SIGNATURE_LINES,
    }
    return await render_page(client, "agreement.html", lambda *_: context)


@router.get("/offers/{offer_id}/agreement.pdf")
async def download_agreement_pdf(
    client: CurrentClient, offer_id: str, version: VersionQuery = None, as_signed: bool = False
) -> Response:
    agreement = await load_agreement(client, offer_id, version)
    return await build_agreement_pdf_response(client, agreement, as_signed)


@router.post("/offers/{offer_id}/comparisons")
async def request_comparison(
    client: CurrentClient, offer_id: str, asset_id: Annotated[str, Form()]
) -> Response:
    await client.write(comparison.request_comparison, offer_id, asset_id)
    return redirect_to(
        f"/offers/{offer_id}/agreement", "The result will appear in your conversation."
    )
