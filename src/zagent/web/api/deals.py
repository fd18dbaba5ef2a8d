"""Routes from proposal to booking: proposals, offers, decisions and drafts."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter
from pydantic import Field, StrictBool

from zagent.actions.campaigns.budgets import find_approval_warning
from zagent.actions.channels.mail import outreach
from zagent.actions.core.authorization import Actor, authorize_room
from zagent.actions.deals import approvals, counters, decisions, drafts, offers, proposals
from zagent.actions.deals.written_offers import OfferOptions
from zagent.actions.queries.deals import CardKind, find_confirmation
from zagent.domain.core.errors import ConflictError
from zagent.domain.core.money import Amount
from zagent.domain.core.values import Text, Value
from zagent.domain.deals.drafts import Answer
from zagent.domain.terms.terms import Terms
from zagent.store.core.transaction import Transaction
from zagent.web.api.schemas import (
    ApprovalOut,
    ClientId,
    DecisionOut,
    DispatchOut,
    DraftOut,
    OfferOut,
    OfferVersionOut,
    ResponseSchema,
    Version,
)
from zagent.web.client import Client, CurrentClient

router = APIRouter(tags=["deals"])

WarningsDigest = Annotated[
    str | None,
    Field(
        max_length=20_000,
        description="From `GET .../warnings`. The request is refused if the warnings have changed.",
    ),
]
SettleFrom = Annotated[
    Amount | None,
    Field(description="The lowest fee that the talent's agent may then accept. It stays private."),
]


class OfferFlags(Value):
    """For the talent's side only."""

    approve: StrictBool = Field(default=False, description="Also sign it for the talent.")
    exception: StrictBool = Field(default=False, description="Confirm the rules that it breaks.")
    signed_externally: StrictBool = Field(
        default=False, description="Record it as signed elsewhere, which books it."
    )

    def to_options(self) -> OfferOptions:
        return OfferOptions(self.signed_externally, self.approve, self.exception)


class Proposal(OfferFlags):
    terms: Terms
    client_id: ClientId
    is_final: bool = Field(
        default=False, strict=True, description="The brand will not improve on these terms."
    )
    budget: Amount | None = Field(
        default=None, description="What the brand has set aside, if `terms` has no fee."
    )


class OfVersion(Value):
    version: Version


class Approve(OfVersion):
    exception: StrictBool = False
    warnings_digest: WarningsDigest = None


class ApprovedOfferOut(OfferOut):
    budget_warning: str | None = Field(
        default=None,
        exclude_if=lambda warning: warning is None,
        description="Present if the fee exceeds the brand's budget, or could not be checked.",
    )


class Counter(OfVersion):
    terms: Terms
    client_id: ClientId
    settle_from: SettleFrom = None


class Answering(Value):
    answer: Answer
    terms: Terms | None = None
    settle_from: SettleFrom = None
    warnings_digest: WarningsDigest = None


class Sending(Value):
    text: Text | None = None
    drop_terms: StrictBool = Field(
        default=False, description="Send only the text of a `reply`, without its `effects`."
    )
    warnings_digest: WarningsDigest = None


class OwnWords(Value):
    text: Text
    client_id: ClientId


class VerdictOut(ResponseSchema):
    id: str
    verdict: Literal["decline", "ask", "escalate", "accept", "counter"]
    terms: dict[str, Any]
    message: str
    held: bool
    missing: list[str]
    smaller: dict[str, Any] | None
    bundle: dict[str, Any] | None


class WarningsOut(ResponseSchema):
    warnings: list[str]
    warnings_digest: str | None


class Approvals(ResponseSchema):
    approvals: list[ApprovalOut]


class Versions(ResponseSchema):
    versions: list[OfferVersionOut]


class Decisions(ResponseSchema):
    decisions: list[DecisionOut]


class Drafts(ResponseSchema):
    drafts: list[DraftOut]


@router.post("/rooms/{room_id}/proposals", summary="Propose terms", name="propose")
async def submit_proposal(client: CurrentClient, room_id: str, body: Proposal) -> VerdictOut:
    """From the brand, the desk answers. From the talent's side, it writes the offer."""

    def submit_terms(tx: Transaction, actor: Actor) -> dict[str, Any]:
        arguments = tx, actor, room_id, body.terms, body.client_id
        options = body.to_options()
        if authorize_room(tx, actor, room_id).side == "host" or options != OfferOptions():
            return outreach.submit_talent_terms(*arguments, options)
        return proposals.submit_proposal(*arguments, is_final=body.is_final, budget=body.budget)

    return VerdictOut.from_record(await client.write(submit_terms))


@router.get("/rooms/{room_id}/offer", summary="Get a room's latest offer", name="newest_offer")
async def get_latest_offer(client: CurrentClient, room_id: str) -> OfferOut:
    return OfferOut.from_record(await client.read(offers.get_latest_offer, room_id))


@router.get(
    "/offers/{offer_id}/versions", summary="List an offer's versions", name="offer_versions"
)
async def list_offer_versions(client: CurrentClient, offer_id: str) -> Versions:
    return Versions.from_record(
        {"versions": await client.read(offers.list_offer_versions, offer_id)}
    )


@router.get("/offers/{offer_id}/approvals", summary="List an offer's approvals")
async def list_approvals(client: CurrentClient, offer_id: str) -> Approvals:
    return Approvals.from_record(
        {"approvals": await client.read(approvals.list_approvals, offer_id)}
    )


async def _load_warnings(client: Client, kind: CardKind, item_id: str) -> WarningsOut:
    confirmation = await client.read(find_confirmation, kind, item_id)
    return WarningsOut.from_record(confirmation or {"warnings": [], "warnings_digest": None})


@router.get("/offers/{offer_id}/warnings", summary="Get warnings before approving")
async def get_offer_warnings(client: CurrentClient, offer_id: str) -> WarningsOut:
    return await _load_warnings(client, "offer", offer_id)


@router.get("/decisions/{decision_id}/warnings", summary="Get warnings before answering")
async def get_decision_warnings(client: CurrentClient, decision_id: str) -> WarningsOut:
    return await _load_warnings(client, "decision", decision_id)


@router.get("/drafts/{draft_id}/warnings", summary="Get warnings before sending")
async def get_draft_warnings(client: CurrentClient, draft_id: str) -> WarningsOut:
    return await _load_warnings(client, "draft", draft_id)


@router.post("/offers/{offer_id}/approve", summary="Approve an offer version", name="approve")
async def approve_offer(client: CurrentClient, offer_id: str, body: Approve) -> ApprovedOfferOut:
    def approve_and_check_budget(tx: Transaction, actor: Actor) -> ApprovedOfferOut:
        offer = approvals.approve_offer(
            tx, actor, offer_id, body.version, body.exception, body.warnings_digest
        )
        response = ApprovedOfferOut.from_record(offer)
        response.budget_warning = find_approval_warning(tx, actor, offer, body.version)
        return response

    try:
        return await client.write(approve_and_check_budget)
    except ConflictError as error:
        if error.code == "outside_mandate":
            rule_keys = error.extra["rules"]
            await client.write(approvals.record_reported_rules, offer_id, body.version, rule_keys)
        raise


@router.post("/offers/{offer_id}/reject", summary="Reject an offer version", name="reject")
async def reject_offer(client: CurrentClient, offer_id: str, body: OfVersion) -> OfferOut:
    return OfferOut.from_record(await client.write(offers.reject_offer, offer_id, body.version))


@router.post("/offers/{offer_id}/counter", summary="Draft a counter", name="counter")
async def counter_offer(client: CurrentClient, offer_id: str, body: Counter) -> DraftOut:
    counter_arguments = body.version, body.terms, body.client_id, body.settle_from
    return DraftOut.from_record(
        await client.write(counters.counter_offer, offer_id, *counter_arguments)
    )


@router.get("/decisions", summary="List pending decisions")
async def list_decisions(client: CurrentClient) -> Decisions:
    return Decisions.from_record({"decisions": await client.read(decisions.list_decisions)})


@router.post(
    "/decisions/{decision_id}/answer", summary="Accept, decline or counter", name="answer_decision"
)
async def resolve_decision(client: CurrentClient, decision_id: str, body: Answering) -> DecisionOut:
    decision = await client.write(
        decisions.answer_decision,
        decision_id,
        body.answer,
        body.terms,
        settle_from=body.settle_from,
        warnings_digest=body.warnings_digest,
    )
    return DecisionOut.from_record(decision)


@router.get("/rooms/{room_id}/drafts", summary="List a room's drafts")
async def list_drafts(client: CurrentClient, room_id: str) -> Drafts:
    return Drafts.from_record({"drafts": await client.read(drafts.list_drafts, room_id)})


@router.post("/drafts/{draft_id}/send", summary="Send a draft")
async def send_draft(
    client: CurrentClient, draft_id: str, body: Sending | None = None
) -> DispatchOut:
    body = body or Sending()
    return DispatchOut.from_record(
        await client.write(
            drafts.send_draft, draft_id, body.text, body.warnings_digest, body.drop_terms
        )
    )


@router.post("/drafts/{draft_id}/discard", summary="Discard a draft")
async def discard_draft(client: CurrentClient, draft_id: str) -> DraftOut:
    return DraftOut.from_record(await client.write(drafts.discard_draft, draft_id))


@router.post("/rooms/{room_id}/to-brand", summary="Write directly to the brand")
async def write_to_brand(client: CurrentClient, room_id: str, body: OwnWords) -> DispatchOut:
    dispatch = await client.write(drafts.send_direct_message, room_id, body.text, body.client_id)
    return DispatchOut.from_record(dispatch)
