"""Routes for an account's members and the caller's own name."""

from typing import Literal

from fastapi import APIRouter

from zagent.actions.accounts import members
from zagent.actions.accounts.members import NewMember
from zagent.domain.accounts.users import InvitationStatus, MemberRole
from zagent.domain.core.values import Name, Value
from zagent.web.api.schemas import ResponseSchema
from zagent.web.client import CurrentClient

router = APIRouter(tags=["accounts"])


class RoleChange(Value):
    role: MemberRole


class UserName(Value):
    name: Name


class AccountMemberOut(ResponseSchema):
    """A user, or an invitation whose `status` is that of its email. `error` says why it failed."""

    id: str
    name: str
    email: str | None
    role: MemberRole
    status: Literal["active"] | InvitationStatus
    error: str | None


class MembersOut(ResponseSchema):
    members: list[AccountMemberOut]


@router.get("/members", summary="List members")
async def list_members(client: CurrentClient) -> MembersOut:
    summaries = await client.read(members.list_members)
    return MembersOut(members=[AccountMemberOut.from_record(summary) for summary in summaries])


@router.post("/members", summary="Invite a member", status_code=201)
async def invite_member(client: CurrentClient, body: NewMember) -> AccountMemberOut:
    """Emails a link that makes the address a member. Only an owner can invite."""
    return AccountMemberOut.from_record(await client.write(members.invite_member, body))


@router.put("/members/{member_id}", summary="Set a member's role")
async def set_member_role(
    client: CurrentClient, member_id: str, body: RoleChange
) -> AccountMemberOut:
    summary = await client.write(members.set_member_role, member_id, body.role)
    return AccountMemberOut.from_record(summary)


@router.delete("/members/{member_id}", summary="Remove a member", status_code=204)
async def remove_member(client: CurrentClient, member_id: str) -> None:
    """Removes a member, with their tokens and sessions for this account, or an invitation."""
    await client.write(members.remove_member, member_id)


@router.put("/me/name", summary="Rename the current user", status_code=204)
async def rename_user(client: CurrentClient, body: UserName) -> None:
    await client.write(members.rename_user, body.name)
