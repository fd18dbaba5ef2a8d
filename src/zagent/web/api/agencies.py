"""Routes for an agency's roster and a talent's consent."""

import asyncio
from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, Query, Response, UploadFile
from pydantic import AliasPath, Field, ValidationError

from zagent.actions.agencies import consent, importing, managers, members
from zagent.actions.agencies.consent import Powers
from zagent.actions.agencies.importing import ReadingOptions
from zagent.actions.agencies.members import NewTalent
from zagent.actions.agencies.room_modes import set_roster_room_mode
from zagent.actions.agencies.web_page import extract_roster_from_url
from zagent.domain.accounts.accounts import Email
from zagent.domain.accounts.commission import CommissionFields, CommissionTerms
from zagent.domain.core.errors import InvalidError, format_validation_error
from zagent.domain.core.values import Line, Value, sanitize_line
from zagent.domain.imports.tables import Column, Rejection
from zagent.domain.rooms.rooms import RoomMode
from zagent.gateways.sheets import MAX_FILE_BYTES
from zagent.store.agencies.roster import RosterFilter
from zagent.web.api.rooms import ModeChange
from zagent.web.api.schemas import AttributionOut, ResponseSchema
from zagent.web.client import CurrentClient, UploadRoute
from zagent.web.large_requests import LARGE_REQUEST, build_large_response
from zagent.web.layout import PageNumber

router = APIRouter(tags=["agencies"], route_class=UploadRoute)

SearchQuery = Annotated[str, Query(max_length=200)]


class Consent(ResponseSchema):
    status: Literal["requested", "active", "revoked"]
    can_approve: bool
    can_loosen: bool
    commission_percent: float = Field(
        validation_alias=AliasPath("commission", "commission_percent")
    )
    collects_payments: bool = Field(validation_alias=AliasPath("commission", "collects_payments"))
    requested_commission: CommissionTerms | None


class ManagerOut(ResponseSchema):
    id: str
    name: str
    email: str | None


class MemberOut(Consent):
    """`email` is null without consent. On an unclaimed account the agency has both powers."""

    id: str
    handle: str
    name: str
    claimed: bool
    manager: ManagerOut | None
    email: str | None
    invited_at: datetime | None
    invitation_sent_at: datetime | None
    invitation_error: str | None


class RosterOut(ResponseSchema):
    talents: list[MemberOut]
    has_more: bool


class RosterModeOut(ResponseSchema):
    """`skipped_handles` are the talents who have no mandate yet."""

    mode: RoomMode
    talent_count: int
    skipped_handles: list[str]


class AgencyOut(Consent):
    handle: str
    name: str
    since: datetime
    payment_details: str | None


class AgenciesOut(ResponseSchema):
    agencies: list[AgencyOut]
    has_more: bool


class ActOut(ResponseSchema):
    agency: str
    what: str
    room_id: str | None
    created_at: datetime
    attribution: AttributionOut | None
    brand_name: str | None
    fee: int | None
    currency: str | None


class ActsOut(ResponseSchema):
    acts: list[ActOut]
    has_more: bool


class ChangeOut(ResponseSchema):
    row: int
    name: str
    values: dict[str, Any]
    previous_email: str | None = None
    notes: tuple[str, ...] = ()


class RosterImportOut(ResponseSchema):
    created: list[ChangeOut]
    updated: list[ChangeOut]
    unchanged: list[ChangeOut]
    conflicts: list[Rejection]
    rejected: list[Rejection]
    columns: list[Column]
    other_sheets: list[str]
    notes: list[str]
    encoding: str | None
    digest: str | None


class PageOut(ResponseSchema):
    csv: str
    notes: list[str]


class ConsentRequest(CommissionFields):
    handle: Line


class Invitation(Value):
    email: Email | None = None


class TalentEmail(Value):
    email: Email


class ManagerAssignment(Value):
    manager: Line


class PageAddress(Value):
    url: Line


class DetailsAnswer(Value):
    keep: bool


@router.get("/roster", summary="List the agency's talents")
async def list_roster(
    client: CurrentClient, show: RosterFilter = "all", q: SearchQuery = "", number: PageNumber = 1
) -> RosterOut:
    member_page = await client.read(members.list_roster, show, q, number)
    return RosterOut(
        talents=[MemberOut.from_record(member) for member in member_page.items],
        has_more=member_page.has_more,
    )


@router.post("/roster", summary="Add an unclaimed talent", status_code=201)
async def add_talent(client: CurrentClient, body: NewTalent) -> MemberOut:
    """An unclaimed account. Give it a mandate with `PUT /mandate` and `X-Acting-For`."""
    return MemberOut.from_record(await client.write(members.add_talent, body))


@router.post("/roster/requests", summary="Ask to represent a talent")
async def request_consent(client: CurrentClient, body: ConsentRequest) -> MemberOut:
    return MemberOut.from_record(await client.write(members.request_consent, body.handle, body))


@router.post(
    "/roster/import",
    summary="Import talents from a spreadsheet",
    response_model=RosterImportOut,
    dependencies=[LARGE_REQUEST],
)
async def import_roster(
    client: CurrentClient,
    file: UploadFile,
    dry_run: bool = False,
    previewed: str | None = None,
    options: Annotated[str, Form()] = "{}",
) -> Response:
    """`options` is JSON with `mapping`, `sheet`, `currency`, `dots_group_thousands` or `encoding`.

    A dry run gives a `digest`. Sent as `previewed`, it makes any other outcome a 409.
    """
    await client.read(members.authorize_agency)
    try:
        reading_options = ReadingOptions.model_validate_json(options)
    except ValidationError as error:
        raise InvalidError(f"options: {format_validation_error(error)}") from None
    name = sanitize_line(file.filename or "The file")[:120]
    data = await file.read(MAX_FILE_BYTES + 1)
    roster_file = await asyncio.to_thread(importing.parse_roster_file, name, data, reading_options)
    if dry_run:
        plan = await client.read(importing.preview_import, roster_file)
    else:
        plan = await importing.import_roster(
            client.services.db, client.authenticate_actor, roster_file, previewed
        )
    file_metadata = {
        "columns": roster_file.columns,
        "other_sheets": roster_file.other_sheets,
        "notes": roster_file.notes,
        "encoding": roster_file.encoding,
    }

    def build_body() -> RosterImportOut:
        digest = importing.compute_plan_digest(plan) if dry_run else None
        return RosterImportOut.from_record({**plan.to_json(), **file_metadata, "digest": digest})

    return await build_large_response(build_body)


@router.post("/roster/read-page", summary="Extract a roster from a web page", name="read_page")
async def extract_roster_from_page(client: CurrentClient, body: PageAddress) -> PageOut:
    """A model's reading of a public page, as CSV to check and then import. Stores no talent."""
    return PageOut.from_record(
        await extract_roster_from_url(client.services, client.authenticate_actor, body.url)
    )


@router.get("/roster/{handle}", summary="Get a represented talent")
async def get_talent(client: CurrentClient, handle: str) -> MemberOut:
    return MemberOut.from_record(await client.read(members.get_member, handle))


@router.post(
    "/roster/{handle}/invite",
    summary="Invite a talent to claim their account",
    status_code=202,
    name="invite",
)
async def invite_talent(
    client: CurrentClient, handle: str, body: Invitation | None = None
) -> MemberOut:
    """Emails the link that claims the account. `email` replaces the stored address."""
    email = body.email if body else None
    return MemberOut.from_record(await client.write(members.invite_talent, handle, email))


@router.put("/roster/{handle}/email", summary="Correct an unclaimed talent's address")
async def set_talent_email(client: CurrentClient, handle: str, body: TalentEmail) -> MemberOut:
    """Corrects an unclaimed talent's address without emailing it. Earlier links stop working."""
    return MemberOut.from_record(await client.write(members.set_talent_email, handle, body.email))


@router.put("/roster/default-room-mode", summary="Set every talent's default room mode")
async def set_default_room_mode(client: CurrentClient, body: ModeChange) -> RosterModeOut:
    """Sets `default_room_mode` in every mandate of the roster. Open rooms keep their mode."""
    return RosterModeOut.from_record(await client.write(set_roster_room_mode, body.mode))


@router.put("/roster/{handle}/manager", summary="Assign a talent's manager")
async def assign_manager(client: CurrentClient, handle: str, body: ManagerAssignment) -> MemberOut:
    """`manager` is the id or email address of a member, who then gets this talent's email."""
    return MemberOut.from_record(await client.write(managers.assign_manager, handle, body.manager))


@router.put("/roster/{handle}/commission", summary="Set or request a commission")
async def set_commission(client: CurrentClient, handle: str, body: CommissionFields) -> MemberOut:
    """Applies to future deals. A claimed talent must agree to a higher rate, or to collection."""
    return MemberOut.from_record(await client.write(members.set_commission, handle, body))


@router.delete("/roster/{handle}", summary="Remove a talent from the roster", status_code=204)
async def remove_talent(client: CurrentClient, handle: str) -> None:
    """Gives up access to a claimed account, and deletes an unclaimed one."""
    await client.write(members.remove_talent, handle)


@router.get("/agencies", summary="List the talent's agencies")
async def list_agencies(client: CurrentClient, number: PageNumber = 1) -> AgenciesOut:
    agency_page = await client.read(consent.list_agencies, number)
    agencies = [AgencyOut.from_record(agency) for agency in agency_page.items]
    return AgenciesOut(agencies=agencies, has_more=agency_page.has_more)


@router.get("/agencies/acts", summary="List what agencies did for the talent", name="list_acts")
async def list_agency_audit_entries(client: CurrentClient, number: PageNumber = 1) -> ActsOut:
    entry_page = await client.read(consent.list_audit_entries, number)
    return ActsOut(
        acts=[ActOut.from_record(entry) for entry in entry_page.items], has_more=entry_page.has_more
    )


@router.put("/agencies/{handle}", summary="Grant an agency permissions")
async def allow_agency(client: CurrentClient, handle: str, body: Powers) -> Consent:
    return Consent.from_record(await client.write(consent.grant_consent, handle, body))


@router.put("/agencies/{handle}/commission", summary="Answer a commission request")
async def answer_commission_request(
    client: CurrentClient, handle: str, body: CommissionFields
) -> Consent:
    """Send `requested_commission` to accept it, or the current terms to decline it."""
    return Consent.from_record(await client.write(consent.answer_commission_request, handle, body))


@router.delete("/agencies/{handle}", summary="Revoke an agency's access", status_code=204)
async def revoke_agency(client: CurrentClient, handle: str) -> None:
    await client.write(consent.revoke_consent, handle)


@router.post(
    "/agencies/{handle}/payment-details",
    summary="Keep or discard payment details from an agency",
    status_code=204,
    name="settle_payment_details",
)
async def resolve_agency_payment_details(
    client: CurrentClient, handle: str, body: DetailsAnswer
) -> None:
    """Keep or discard those that the agency entered before the account was claimed."""
    await client.write(consent.resolve_agency_payment_details, handle, body.keep)
