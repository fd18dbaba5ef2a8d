"""Routes for deals that the talent's side starts, their signed files and signing links."""

from fastapi import APIRouter

from zagent.actions.agreements import signing_links
from zagent.actions.channels.mail import outreach
from zagent.actions.deals import written_offers
from zagent.domain.core.values import Line, Value
from zagent.web.api.deals import OfferFlags
from zagent.web.api.schemas import ClientId, ResponseSchema
from zagent.web.client import CurrentClient

router = APIRouter(tags=["deals"])


class NewDealRequest(outreach.NewDeal, OfferFlags):
    client_id: ClientId


class NewDealOut(ResponseSchema):
    room_id: str


class SignedFile(Value):
    asset_id: Line


class SignedFileOut(ResponseSchema):
    asset_id: str | None


@router.post("/deals", summary="Pitch, write an offer or record a deal", status_code=201)
async def start_deal(client: CurrentClient, body: NewDealRequest) -> NewDealOut:
    """Pitch a brand, write it an offer, or record a deal that was signed elsewhere."""
    deal = outreach.NewDeal(**{name: getattr(body, name) for name in outreach.NewDeal.model_fields})
    room_id = await client.write(outreach.start_deal, deal, body.client_id, body.to_options())
    return NewDealOut(room_id=room_id)


@router.get("/offers/{offer_id}/signed-file", summary="Download a contract signed elsewhere")
async def get_signed_file(client: CurrentClient, offer_id: str) -> SignedFileOut:
    _, offer = await client.read(written_offers.authorize_signed_file, offer_id)
    return SignedFileOut(asset_id=offer.signed_asset_id)


@router.put("/offers/{offer_id}/signed-file", summary="Attach a contract signed elsewhere")
async def attach_signed_file(
    client: CurrentClient, offer_id: str, body: SignedFile
) -> SignedFileOut:
    """`asset_id` comes from `POST /rooms/<id>/assets`."""
    offer = await client.write(written_offers.attach_signed_file, offer_id, body.asset_id)
    return SignedFileOut(asset_id=offer.signed_asset_id)


@router.post("/offers/{offer_id}/signing-link", summary="Email a new signing link", status_code=202)
async def resend_signing_link(client: CurrentClient, offer_id: str) -> dict[str, str]:
    await client.write(signing_links.resend_signing_link, offer_id)
    return {}
