"""Routes for an offer's agreement, and for comparing the talent's contracts with it."""

from datetime import datetime
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from fastapi.responses import JSONResponse

from zagent.actions.agreements import comparison, reading
from zagent.actions.agreements.comparison import ContractCandidate
from zagent.actions.agreements.reading import Agreement
from zagent.domain.agreements.contracts import ComparisonStatus, Finding
from zagent.domain.agreements.signatures import AgreementStatus, calculate_document_hash
from zagent.domain.core.documents import PDF_MEDIA_TYPE
from zagent.domain.core.values import Name, Side, Value
from zagent.web.api.assets import build_download_response
from zagent.web.api.schemas import ResponseSchema
from zagent.web.client import Client, CurrentClient

router = APIRouter(tags=["agreements"])

VersionQuery = Annotated[int | None, Query(ge=1, le=1_000_000)]


class AgreementOut(ResponseSchema):
    text: str
    fingerprint: str
    version: int
    written_by: Literal["model", "template"]
    pending: bool


class SignatureOut(ResponseSchema):
    side: Side
    signer: str | None
    masked_email: str | None
    signed_at: datetime
    document_hash: str | None


class SignatureRecord(ResponseSchema):
    version: int
    status: AgreementStatus
    signed_text: str | None
    document_hash: str | None
    signatures: list[SignatureOut]
    booked_versions: list[int]


class ComparisonOut(ResponseSchema):
    asset_id: str
    name: str
    status: ComparisonStatus
    note: str
    findings: list[Finding]


class Comparisons(ResponseSchema):
    comparisons: list[ComparisonOut]


class NewComparison(Value):
    asset_id: Name


def _serialize_comparison(contract: ContractCandidate) -> ComparisonOut:
    asset_fields = {"asset_id": contract.asset.id, "name": contract.asset.name}
    return ComparisonOut.from_record({**asset_fields, **dict(contract.outcome)})


async def load_agreement(client: Client, offer_id: str, version: int | None = None) -> Agreement:
    """Return the agreement, with wording that will not change for this version."""
    agreement = await client.read(reading.get_agreement, offer_id, version)
    if agreement.pending:
        return await client.write(reading.ensure_agreement, offer_id, version)
    return agreement


async def load_comparisons(client: Client, offer_id: str) -> list[ContractCandidate]:
    """Return the offer's contract comparisons, and re-enqueue any that are pending."""
    comparisons = await client.read(comparison.list_comparisons, offer_id)
    if any(contract.outcome.status == "pending" for contract in comparisons):
        await client.write(comparison.enqueue_pending_comparisons, offer_id)
    return comparisons


async def build_agreement_pdf_response(
    client: Client, agreement: Agreement, as_signed: bool
) -> Response:
    with client.meter_rendering():
        document = await reading.render_agreement(client.services, agreement, as_signed=as_signed)
    return build_download_response(document.content, document.filename, PDF_MEDIA_TYPE)


@router.get(
    "/offers/{offer_id}/agreement",
    summary="Get the agreement as text or PDF",
    response_model=AgreementOut,
    responses={200: {"content": {PDF_MEDIA_TYPE: {}}}},
)
async def get_agreement(
    client: CurrentClient, offer_id: str, version: VersionQuery = None, as_signed: bool = False
) -> Response:
    """`as_signed` selects the PDF that was issued at booking, whatever the deal's status is now."""
    agreement = await load_agreement(client, offer_id, version)
    if PDF_MEDIA_TYPE in client.request.headers.get("accept", "").lower():
        return await build_agreement_pdf_response(client, agreement, as_signed)
    return JSONResponse(AgreementOut.from_record(agreement).model_dump())


@router.get("/offers/{offer_id}/signatures", summary="List the agreement's signatures")
async def get_signatures(
    client: CurrentClient, offer_id: str, version: VersionQuery = None
) -> SignatureRecord:
    agreement = await client.read(reading.get_agreement, offer_id, version)
    presentation = agreement.presentation
    return SignatureRecord(
        version=agreement.version,
        status=presentation.status,
        signed_text=presentation.signed_text,
        document_hash=presentation.signed_text
        and calculate_document_hash(presentation.signed_text),
        signatures=[
            SignatureOut.from_record(
                {**dict(signature), "signer": signature.attribution and signature.attribution.label}
            )
            for signature in presentation.signatures
        ],
        booked_versions=agreement.booked_versions,
    )


@router.get("/offers/{offer_id}/comparisons", summary="List contract comparisons")
async def list_comparisons(client: CurrentClient, offer_id: str) -> Comparisons:
    """For the talent only."""
    comparisons = await load_comparisons(client, offer_id)
    return Comparisons(comparisons=[_serialize_comparison(contract) for contract in comparisons])


@router.post(
    "/offers/{offer_id}/comparisons",
    summary="Compare a contract with the terms",
    status_code=202,
    name="ask_comparison",
)
async def request_comparison(
    client: CurrentClient, offer_id: str, body: NewComparison
) -> ComparisonOut:
    return _serialize_comparison(
        await client.write(comparison.request_comparison, offer_id, body.asset_id)
    )
