"""Shared API response schemas. Fields are listed explicitly, so private data is not exposed."""

from datetime import datetime
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer

from zagent.domain.core.values import Side, sanitize_text
from zagent.domain.deals.drafts import Answer, DecisionKind, DispatchKind, DispatchState, DraftKind
from zagent.domain.deals.offer import Stage, Status
from zagent.domain.rooms.rooms import Author, MessageKind, RoomKind
from zagent.domain.terms.terms import Terms

ClientId = Annotated[
    str,
    Field(min_length=1, max_length=200),
    BeforeValidator(lambda value: sanitize_text(value) if isinstance(value, str) else value),
]
Version = Annotated[int, Field(strict=True, ge=0, lt=2**31)]
SerializedTerms = Annotated[Terms, PlainSerializer(Terms.to_json, dict[str, Any])]


class ResponseSchema(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    @classmethod
    def from_record(cls, record: object) -> Self:
        return cls.model_validate(record)


class ProblemOut(ResponseSchema):
    type: str
    title: str
    status: int
    detail: str
    code: str


class AttributionOut(ResponseSchema):
    label: str
    user_id: str | None
    user_name: str
    account_id: str
    account_name: str
    agency_name: str | None


class RoomOut(ResponseSchema):
    id: str
    kind: RoomKind
    stage: Stage


class MessageOut(ResponseSchema):
    id: str
    seq: int
    author: Author
    kind: MessageKind
    text: str
    data: dict[str, Any]
    attribution: AttributionOut | None
    created_at: datetime


class AmendmentOut(ResponseSchema):
    version: int
    terms: SerializedTerms
    approved_by: list[Side]
    proposed_by: Side
    is_priced: bool


class OfferOut(ResponseSchema):
    id: str
    room_id: str
    version: int
    status: Status
    stage: Stage
    terms: SerializedTerms
    approved_by: list[Side]
    is_demo: bool
    countered_by: Side | None
    counter_terms: SerializedTerms | None
    amendment: AmendmentOut | None
    recorded_by: AttributionOut | None


class OfferVersionOut(ResponseSchema):
    version: int
    terms: SerializedTerms
    citations: dict[str, str]
    created_at: datetime


class ApprovalOut(ResponseSchema):
    version: int
    side: Side
    attribution: AttributionOut | None
    user_email: str | None
    created_at: datetime


class DecisionOut(ResponseSchema):
    id: str
    room_id: str
    code: int
    kind: DecisionKind
    text: str
    terms: SerializedTerms | None
    state: str
    answer: Answer | None
    attribution: AttributionOut | None


class DraftOut(ResponseSchema):
    id: str
    room_id: str
    code: int
    kind: DraftKind
    text: str
    terms: SerializedTerms | None
    state: str
    in_reply_to: str | None
    """For a `reply`, the brand's messages that it answers."""
    effects: list[str]
    """For a `reply`, the desk's verdicts and the other effects of sending it."""


class DispatchOut(ResponseSchema):
    id: str
    room_id: str
    to_side: Side
    kind: DispatchKind
    text: str
    state: DispatchState
    attribution: AttributionOut | None
