"""Account, sign-in and public profile routes."""

from fastapi import APIRouter

from zagent.actions.accounts import accounts, authentication
from zagent.actions.accounts.accounts import NewAccount
from zagent.actions.accounts.authentication import SignIn
from zagent.domain.accounts.accounts import Profile
from zagent.domain.core.values import Name, Role, Value
from zagent.web.api.schemas import ResponseSchema
from zagent.web.client import CurrentClient

router = APIRouter(tags=["accounts"])


class Published(Value):
    name: Name
    profile: Profile


class Enrolled(ResponseSchema):
    id: str
    handle: str
    token: str
    link: str


class UserOut(ResponseSchema):
    id: str
    name: str
    email: str | None


class AccountOut(ResponseSchema):
    """`email` is the caller's address or, for an agency that acts for a talent, the talent's."""

    id: str
    handle: str
    name: str
    role: Role
    email: str | None
    profile: Profile
    user: UserOut | None


@router.post("/accounts", summary="Create an account (operator)", status_code=201)
async def add_account(client: CurrentClient, body: NewAccount) -> Enrolled:
    return Enrolled.from_record(await client.write(accounts.register_account_as_operator, body))


@router.get("/me", summary="Get the caller's account", name="me")
async def get_current_account(client: CurrentClient) -> AccountOut:
    return AccountOut.from_record(await client.read(accounts.describe_account))


@router.put("/profile", summary="Replace the public profile")
async def publish_profile(client: CurrentClient, body: Published) -> AccountOut:
    await client.write(accounts.publish_profile, body.name, body.profile)
    return await get_current_account(client)


@router.post("/sign-in", summary="Email a sign-in link", status_code=202)
async def request_sign_in(client: CurrentClient, body: SignIn) -> dict[str, str]:
    await client.services.db.write(
        lambda tx: authentication.request_sign_in(
            tx, body, client.ip_address, client.find_actor(tx)
        )
    )
    return {"detail": "A sign-in link is on its way."}
