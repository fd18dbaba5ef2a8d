"""The route that receives inbound email from the operator's mail server."""

from fastapi import APIRouter

from zagent.actions.core.authorization import require_operator
from zagent.domain.channels.channels import MailOutcome
from zagent.web.api.schemas import ResponseSchema
from zagent.web.client import CurrentClient
lazy from zagent.actions.channels.mail.receiving import receive_email

router = APIRouter(tags=["mail"])

_RAW_EMAIL_CONTENT = {"message/rfc822": {"schema": {"type": "string", "format": "binary"}}}


class Outcome(ResponseSchema):
    outcome: MailOutcome


@router.post(
    "/inbound/email",
    summary="Submit a raw email (operator)",
    openapi_extra={"requestBody": {"required": True, "content": _RAW_EMAIL_CONTENT}},
    name="inbound_email",
)
async def receive_inbound_email(client: CurrentClient) -> Outcome:
    await client.read(lambda _, actor: require_operator(actor))
    return Outcome(outcome=await receive_email(client.services, await client.request.body()))
