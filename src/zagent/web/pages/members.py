"""The page on which an account's members are listed, invited and removed."""

from fastapi import APIRouter, Response

from zagent.actions.accounts import members
from zagent.actions.accounts.members import NewMember
from zagent.actions.core.authorization import Actor, is_account_owner
from zagent.domain.core.errors import ConflictError, InvalidError, ProblemError, RateLimitedError
from zagent.store.core.transaction import Transaction
from zagent.web.api.members import RoleChange, UserName
from zagent.web.client import Client, CurrentClient
from zagent.web.forms import FormState, SubmittedForm
from zagent.web.layout import TemplateContext, redirect_to, render_page

MEMBERS_PATH = "/account/members"
_FORM_ERROR_TYPES = (InvalidError, ConflictError, RateLimitedError)

router = APIRouter(prefix=MEMBERS_PATH)


async def _render_members_page(
    client: Client, form: FormState, error: ProblemError | None = None
) -> Response:
    def load_context(tx: Transaction, actor: Actor) -> TemplateContext:
        return {
            "members": members.list_members(tx, actor),
            "own_user": actor.user,
            "is_owner": is_account_owner(tx, actor),
            "has_mail": bool(tx.settings.smtp_url),
            "form": form,
            "problem": error,
        }

    status = error.status if error else 200
    return await render_page(client, "account/members.html", load_context, status)


@router.get("")
async def show_members_page(client: CurrentClient) -> Response:
    return await _render_members_page(client, FormState())


@router.post("")
async def invite_member(client: CurrentClient, form: SubmittedForm) -> Response:
    form.require_field("name", "Write their name.")
    form.require_field("email", "Write their email address.")
    values = {name: form.get_text(name) for name in NewMember.model_fields if form.get_text(name)}
    try:
        member = await client.write(members.invite_member, form.build_model(NewMember, values))
    except _FORM_ERROR_TYPES as error:
        return await _render_members_page(client, form, error)
    return redirect_to(MEMBERS_PATH, f"The invitation is on its way to {member.email}.")


@router.post("/name")
async def rename_user(client: CurrentClient, form: SubmittedForm) -> Response:
    try:
        params = form.build_model(
            UserName, {"name": form.get_text("own_name")}, {"name": "own_name"}
        )
    except InvalidError as error:
        return await _render_members_page(client, form, error)
    await client.write(members.rename_user, params.name)
    return redirect_to(MEMBERS_PATH, "Your name is saved.")


@router.post("/{member_id}/role")
async def set_member_role(client: CurrentClient, member_id: str, form: SubmittedForm) -> Response:
    role = form.build_model(RoleChange, {"role": form.get_text("role")}).role
    try:
        member = await client.write(members.set_member_role, member_id, role)
    except ConflictError as error:
        return await _render_members_page(client, FormState(), error)
    description = "an owner" if role == "owner" else "a member"
    return redirect_to(MEMBERS_PATH, f"{member.name} is now {description}.")


@router.post("/{member_id}/remove")
async def remove_member(client: CurrentClient, member_id: str) -> Response:
    def remove_and_check_own(tx: Transaction, actor: Actor) -> bool:
        members.remove_member(tx, actor, member_id)
        return actor.user is not None and actor.user.id == member_id

    try:
        has_left = await client.write(remove_and_check_own)
    except ConflictError as error:
        return await _render_members_page(client, FormState(), error)
    if has_left:
        return redirect_to("/sign-in", "You have left the account.")
    return redirect_to(MEMBERS_PATH, "They no longer have access.")
