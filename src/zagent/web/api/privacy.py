"""Owner-only routes: tokens, sessions, account export and account deletion."""

from datetime import datetime

from fastapi import APIRouter
from fastapi.responses import StreamingResponse
from starlette.background import BackgroundTask

from zagent.actions.accounts import tokens
from zagent.actions.accounts.tokens import NewToken
from zagent.actions.privacy import deletion, export
from zagent.domain.accounts.accounts import Scope
from zagent.domain.core.values import Line, Value
from zagent.web.api.schemas import ResponseSchema
from zagent.web.client import CurrentClient

router = APIRouter(tags=["accounts"])


class Farewell(Value):
    """The account's own handle, to show that this is meant."""

    handle: Line


class TokenOut(ResponseSchema):
    id: str
    label: str
    scope: Scope
    created_at: datetime


class CreatedToken(TokenOut):
    """`token` is given this once."""

    token: str


class TokensOut(ResponseSchema):
    tokens: list[TokenOut]


@router.get("/tokens", summary="List API tokens")
async def list_tokens(client: CurrentClient) -> TokensOut:
    return TokensOut.from_record({"tokens": await client.read(tokens.list_tokens)})


@router.post("/tokens", summary="Create an API token", status_code=201)
async def create_token(client: CurrentClient, body: NewToken) -> CreatedToken:
    token, secret = await client.write(tokens.create_token, body)
    return CreatedToken(**vars(token), token=secret)


@router.delete("/tokens/{token_id}", summary="Revoke an API token", status_code=204)
async def revoke_token(client: CurrentClient, token_id: str) -> None:
    await client.write(tokens.revoke_token, token_id)


@router.delete("/sessions", summary="Sign out everywhere", status_code=204)
async def sign_out_everywhere(client: CurrentClient) -> None:
    await client.write(tokens.revoke_all_sessions)


@router.get(
    "/account/export",
    summary="Export the account's records and files",
    response_class=StreamingResponse,
)
async def export_account(client: CurrentClient) -> StreamingResponse:
    """A ZIP of the caller's records and files."""
    archive = await export.export_account(client.services, client.authenticate_actor)
    headers = {"Content-Disposition": 'attachment; filename="zagent-export.zip"'}
    chunks = iter(lambda: archive.read(2**18), b"")
    return StreamingResponse(chunks, 200, headers, "application/zip", BackgroundTask(archive.close))


@router.post("/account/delete", summary="Delete the account", status_code=204)
async def delete_account(client: CurrentClient, body: Farewell) -> None:
    account_id = await client.write(deletion.delete_account, body.handle)
    await deletion.wait_for_erasure(client.services, account_id)
