"""Routes for an account's legal name, address and tax id."""

from fastapi import APIRouter

from zagent.actions.accounts import legal_details
from zagent.domain.accounts.legal_details import LegalDetails
from zagent.web.client import CurrentClient

router = APIRouter(tags=["accounts"])


@router.get("/legal-details", summary="Get the legal name, address and tax id")
async def get_legal_details(client: CurrentClient) -> LegalDetails:
    return await client.read(legal_details.get_legal_details)


@router.put("/legal-details", summary="Replace the legal details")
async def set_legal_details(client: CurrentClient, body: LegalDetails) -> LegalDetails:
    return await client.write(legal_details.set_legal_details, body)
