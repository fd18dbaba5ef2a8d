"""Routes for amending a booked deal. An amendment is approved and rejected like any version."""

from fastapi import APIRouter
from pydantic import Field

from zagent.actions.deals import amendments, offers
from zagent.domain.core.values import Value
from zagent.domain.terms.terms import Terms
from zagent.web.api.schemas import ClientId, OfferOut, Version
from zagent.web.client import CurrentClient

router = APIRouter(tags=["deals"])


class AmendmentRequest(Value):
    version: Version = Field(description="The booked version, or the pending amendment's.")
    terms: Terms = Field(description="The terms that differ from the booked ones.")
    client_id: ClientId


@router.get("/offers/{offer_id}", summary="Get an offer")
async def get_offer(client: CurrentClient, offer_id: str) -> OfferOut:
    return OfferOut.from_record(await client.read(offers.get_offer, offer_id))


@router.post("/offers/{offer_id}/amend", summary="Propose an amendment to a booked deal")
async def amend_offer(client: CurrentClient, offer_id: str, body: AmendmentRequest) -> OfferOut:
    return OfferOut.from_record(
        await client.write(
            amendments.amend_offer, offer_id, body.version, body.terms, body.client_id
        )
    )
