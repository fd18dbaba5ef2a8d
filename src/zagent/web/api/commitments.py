"""Routes for a talent's existing commitments."""

import asyncio
from datetime import date
from operator import attrgetter
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response, UploadFile

from zagent.actions.commitments import calendar, calendar_import
from zagent.actions.commitments.calendar import NewCommitment
from zagent.actions.commitments.calendar_import import MAX_IMPORT_BYTES, ImportOptions
from zagent.actions.core.authorization import authorize_talent
from zagent.domain.core.values import sanitize_line
from zagent.domain.imports.commitment_rows import CalendarEntry
from zagent.domain.imports.tables import Rejection
from zagent.store.commitments import StoredCommitment
from zagent.web.api.schemas import ResponseSchema
from zagent.web.client import CurrentClient, UploadRoute
from zagent.web.large_requests import LARGE_REQUEST, build_large_response
from zagent.web.layout import PageNumber

router = APIRouter(prefix="/commitments", tags=["commitments"], route_class=UploadRoute)


class Tie(ResponseSchema):
    kind: Literal["deal", "busy"]
    category: str | None
    starts_on: date
    ends_on: date
    exclusive: bool
    brand: str
    client_name: str


class CommitmentOut(Tie):
    """`offer_id` is null for one that the talent entered."""

    id: str
    offer_id: str | None


class CommitmentsOut(ResponseSchema):
    commitments: list[CommitmentOut]
    has_more: bool


class AddedOut(CommitmentOut):
    clashes: list[Tie]


class RowOut(ResponseSchema):
    """A `blackout` is stored in the mandate, and is not listed among the commitments."""

    kind: Literal["deal", "busy", "blackout"]
    category: str | None = None
    starts_on: date
    ends_on: date
    exclusive: bool = False
    brand: str
    row: int


class ImportOut(ResponseSchema):
    added: list[RowOut]
    unchanged: list[RowOut]
    past: list[RowOut]
    rejected: list[Rejection]
    unmapped: list[str]
    repeating_rows: list[int]
    repeats_until: date | None
    other_sheets: list[str]
    notes: list[str]
    encoding: str | None


def _serialize_commitment(record: StoredCommitment) -> CommitmentOut:
    return CommitmentOut(id=record.id, offer_id=record.offer_id, **dict(record.commitment))


def _serialize_import_rows(numbered_commitments: list[tuple[int, CalendarEntry]]) -> list[RowOut]:
    return [
        RowOut(row=row_number, **dict(commitment))
        for row_number, commitment in numbered_commitments
    ]


@router.get("", summary="List commitments")
async def list_commitments(
    client: CurrentClient, number: PageNumber = 1, limit: Annotated[int, Query(ge=1, le=1000)] = 100
) -> CommitmentsOut:
    commitment_page = await client.read(calendar.list_commitments, number, limit)
    return CommitmentsOut(
        commitments=[_serialize_commitment(record) for record in commitment_page.items],
        has_more=commitment_page.has_more,
    )


@router.post("", summary="Add a commitment", status_code=201)
async def add_commitment(client: CurrentClient, body: NewCommitment) -> AddedOut:
    result = await client.write(calendar.add_commitment, body)
    return AddedOut(
        **dict(_serialize_commitment(result.held)),
        clashes=[Tie.from_record(conflict) for conflict in result.clashes],
    )


@router.delete("/{commitment_id}", summary="Remove a commitment", status_code=204)
async def remove_commitment(client: CurrentClient, commitment_id: str) -> None:
    await client.write(calendar.remove_commitment, commitment_id)


@router.post(
    "/import",
    summary="Import a spreadsheet or iCalendar file",
    response_model=ImportOut,
    dependencies=[LARGE_REQUEST],
)
async def import_commitments(
    client: CurrentClient,
    file: UploadFile,
    dry_run: bool = False,
    day_first: bool | None = None,
    exclusive: bool | None = None,
    sheet: str | None = None,
    zone: str | None = None,
    encoding: str | None = None,
) -> Response:
    """CSV, Excel or iCalendar. Rejected rows are left out, and the rest are imported."""
    await client.read(authorize_talent)
    options = ImportOptions(
        day_first=day_first, exclusive=exclusive, sheet=sheet, zone=zone, encoding=encoding
    )
    name = sanitize_line(file.filename or "The file")[:120]
    data = await file.read(MAX_IMPORT_BYTES + 1)
    commitment_file = await asyncio.to_thread(
        calendar_import.parse_commitments_file,
        name,
        data,
        options,
        client.services.clock.now().date(),
    )
    if dry_run:
        plan = await client.read(calendar_import.plan_commitment_import, commitment_file)
    else:
        plan = await client.write(calendar_import.import_commitments, commitment_file)
    return await build_large_response(
        lambda: ImportOut(
            added=_serialize_import_rows(plan.added),
            unchanged=_serialize_import_rows(plan.unchanged),
            past=_serialize_import_rows(plan.past),
            rejected=sorted([*plan.rejected, *commitment_file.skipped], key=attrgetter("row")),
            repeating_rows=list(commitment_file.repeating_rows),
            repeats_until=commitment_file.horizon,
            unmapped=list(commitment_file.unmapped),
            other_sheets=list(commitment_file.other_sheets),
            notes=list(commitment_file.notes),
            encoding=commitment_file.encoding,
        )
    )
