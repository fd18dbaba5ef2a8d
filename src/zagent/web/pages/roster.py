"""An agency's roster pages, and the route that starts acting for a talent."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from zagent.actions.agencies import managers, members
from zagent.actions.agencies.members import NewTalent
from zagent.actions.agencies.room_modes import set_roster_room_mode
from zagent.actions.core.authorization import Actor, authorize_talent
from zagent.domain.core.errors import (
    ConflictError,
    InvalidError,
    NotFoundError,
    ProblemError,
    RateLimitedError,
)
from zagent.store.agencies.roster import RosterFilter
from zagent.store.billing.payments import load_payout_settings
from zagent.store.core.transaction import Transaction
from zagent.web.api.agencies import Invitation, SearchQuery, TalentEmail
from zagent.web.api.rooms import ModeChange
from zagent.web.client import Client, CurrentClient
from zagent.web.commission_form import parse_commission_fields
from zagent.web.forms import FormState, SubmittedForm, sanitize_redirect_path
from zagent.web.layout import PageNumber, TemplateContext, redirect_to, render_page
from zagent.web.url_prefix import UrlPrefix

router = APIRouter(prefix="/agency")

ROSTER_PATH = "/agency/roster"
_FORM_ERROR_TYPES = (InvalidError, ConflictError, RateLimitedError)
ImportCount = Annotated[int | None, Query(ge=0, le=1_000_000)]


def _build_talent_path(handle: str) -> str:
    return f"{ROSTER_PATH}/talent/{handle}"


@router.get("/roster")
async def show_roster_page(
    client: CurrentClient,
    show: RosterFilter = "all",
    q: SearchQuery = "",
    number: PageNumber = 1,
    added: ImportCount = None,
    updated: ImportCount = None,
    left_out: ImportCount = None,
) -> Response:
    def load_context(tx: Transaction, actor: Actor) -> TemplateContext:
        return {
            "member_page": members.list_roster(tx, actor, show, q, number),
            "query": {"show": show, "q": q},
            "import_counts": {"added": added, "updated": updated, "left out": left_out},
        }

    return await render_page(client, "agency/roster.html", load_context)


@router.post("/roster/default-room-mode")
async def set_default_room_mode(client: CurrentClient, form: SubmittedForm) -> Response:
    mode = form.build_model(ModeChange, {"mode": form.get_text("mode")}).mode
    result = await client.write(set_roster_room_mode, mode)
    text = f"New conversations start in {mode} mode for {result.talent_count:,} of your talent."
    if result.skipped_handles:
        text += f" Not set for {len(result.skipped_handles):,} with no mandate yet."
    return redirect_to(ROSTER_PATH, text)


async def _render_add_talent_page(
    client: Client, form: FormState, error: ProblemError | None = None
) -> Response:
    def load_context(tx: Transaction, actor: Actor) -> TemplateContext:
        members.authorize_agency(tx, actor)
        return {"form": form, "problem": error}

    return await render_page(
        client, "agency/add.html", load_context, error.status if error else 200
    )


@router.get("/roster/add")
async def show_add_talent_page(client: CurrentClient) -> Response:
    return await _render_add_talent_page(client, FormState())


@router.post("/roster/add")
async def add_talent(client: CurrentClient, form: SubmittedForm) -> Response:
    form.require_field("name", "Write the talent's name.")
    field_values = {
        name: form.get_text(name) for name in NewTalent.model_fields if form.get_text(name)
    } | {"allow_namesake": "allow_namesake" in form}
    try:
        field_values |= parse_commission_fields(form).to_json()
        member = await client.write(members.add_talent, form.build_model(NewTalent, field_values))
    except _FORM_ERROR_TYPES as error:
        return await _render_add_talent_page(client, form, error)
    return redirect_to(_build_talent_path(member.handle), f"{member.name} is on your roster.")


@router.post("/roster/request")
async def request_consent(client: CurrentClient, form: SubmittedForm) -> Response:
    handle = form.get_text("handle").partition("?")[0].rstrip("/").rpartition("/")[2]
    try:
        member = await client.write(members.request_consent, handle, parse_commission_fields(form))
    except NotFoundError:
        form.errors["handle"] = "No talent has that z-link or handle. Ask them for theirs."
        return await _render_add_talent_page(
            client, form, InvalidError(form.errors["handle"], code="form")
        )
    except _FORM_ERROR_TYPES as error:
        if not form.errors:
            form.errors["handle"] = error.detail
        return await _render_add_talent_page(client, form, error)
    flash = f"{member.name} has been asked." if member.status == "requested" else None
    return redirect_to(_build_talent_path(member.handle), flash)


async def _render_talent_page(
    client: Client,
    handle: str,
    form: FormState,
    error: ProblemError | None = None,
    page_number: int = 1,
) -> Response:
    def load_context(tx: Transaction, actor: Actor) -> TemplateContext:
        return {
            "member": members.get_member(tx, actor, handle),
            "log": members.list_member_audit_entries(tx, actor, handle, page_number),
            "public_url": tx.settings.public_url,
            "manager_choices": {
                user.id: f"{user.name} ({user.email})" if user.email else user.name
                for user in managers.list_manager_candidates(tx, actor)
            },
            "has_payment_details": bool(load_payout_settings(tx, actor.account.id).payment_details),
            "has_mail": bool(tx.settings.smtp_url),
            "form": form,
            "problem": error,
        }

    return await render_page(
        client, "agency/talent.html", load_context, error.status if error else 200
    )


@router.get("/roster/talent/{handle}")
async def show_talent_page(client: CurrentClient, handle: str, number: PageNumber = 1) -> Response:
    return await _render_talent_page(client, handle, FormState(), page_number=number)


@router.post("/roster/talent/{handle}/invite")
async def invite_talent(client: CurrentClient, handle: str, form: SubmittedForm) -> Response:
    """Store the submitted address and, unless `step` is "save", invite it."""
    fields = {"email": form.get_text("email") or None}
    try:
        if form.get_text("step") == "save":
            form.require_field("email", "Write the talent's email address.")
            new_email = form.build_model(TalentEmail, fields).email
            member = await client.write(members.set_talent_email, handle, new_email)
            flash = f"Saved {member.email}. Nothing was sent."
        else:
            email = form.build_model(Invitation, fields).email
            member = await client.write(members.invite_talent, handle, email)
            flash = f"Inviting {member.email}."
    except _FORM_ERROR_TYPES as error:
        return await _render_talent_page(client, handle, form, error)
    return redirect_to(_build_talent_path(member.handle), flash)


@router.post("/roster/talent/{handle}/manager")
async def assign_manager(client: CurrentClient, handle: str, form: SubmittedForm) -> Response:
    try:
        member = await client.write(managers.assign_manager, handle, form.get_text("manager"))
    except InvalidError as error:
        return await _render_talent_page(client, handle, FormState(), error)
    flash = f"{member.manager_name} manages {member.name}."
    return redirect_to(_build_talent_path(member.handle), flash)


@router.post("/roster/talent/{handle}/commission")
async def set_commission(client: CurrentClient, handle: str, form: SubmittedForm) -> Response:
    try:
        member = await client.write(members.set_commission, handle, parse_commission_fields(form))
    except _FORM_ERROR_TYPES as error:
        return await _render_talent_page(client, handle, form, error)
    flash = (
        f"{member.name} has been asked to agree."
        if member.requested_commission
        else "Saved. Deals that are already booked keep their terms."
    )
    return redirect_to(_build_talent_path(member.handle), flash)


@router.post("/roster/talent/{handle}/remove")
async def remove_talent(client: CurrentClient, handle: str) -> Response:
    try:
        await client.write(members.remove_talent, handle)
    except ConflictError as error:
        return await _render_talent_page(client, handle, FormState(), error)
    return redirect_to(ROSTER_PATH, "Removed from your roster.")


@router.post("/roster/talent/{handle}/act")
async def start_acting_for_talent(
    client: CurrentClient, handle: str, form: SubmittedForm
) -> Response:
    def authorize_acting_for(tx: Transaction, actor: Actor) -> str:
        members.authorize_agency(tx, actor)
        talent_actor = members.build_actor_for_talent(actor, handle)
        return authorize_talent(tx, talent_actor, "opened the account").account.handle

    prefix = UrlPrefix(await client.write(authorize_acting_for))
    return redirect_to(prefix.add_to_url(sanitize_redirect_path(form.get_text("next"))))
