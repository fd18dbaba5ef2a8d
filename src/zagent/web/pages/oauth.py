"""The OAuth routes that a client calls itself: discovery, registration, tokens and revocation."""

import asyncio
from importlib import import_module
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response

from zagent.domain.accounts.oauth import MCP_PATH, OAUTH_SCOPE
from zagent.web.client import Client
lazy from zagent.web.mcp.oauth import handle_registration, handle_revocation, handle_token_request

router = APIRouter()

RESOURCE_METADATA_PATH = f"/.well-known/oauth-protected-resource{MCP_PATH}"
_AUTH_METHODS = ("none", "client_secret_post", "client_secret_basic")


async def _create_anonymous_client(request: Request) -> Client:
    """Return a client without a user's credential: `Authorization` holds the OAuth client's."""
    return Client(request, request.app.state.services, None, uses_cookie=False)


async def _import_handlers() -> None:
    # Import in a thread, so that the slow first import does not block the event loop.
    await asyncio.to_thread(import_module, "zagent.web.mcp.oauth")


AnonymousClient = Annotated[Client, Depends(_create_anonymous_client)]


@router.get(RESOURCE_METADATA_PATH)
@router.get(RESOURCE_METADATA_PATH.removesuffix(MCP_PATH))
async def get_resource_metadata(client: AnonymousClient) -> dict[str, Any]:
    public_url = client.services.settings.public_url
    return {
        "resource": public_url + MCP_PATH,
        "resource_name": "zagent",
        "authorization_servers": [public_url],
        "scopes_supported": [OAUTH_SCOPE],
        "bearer_methods_supported": ["header"],
    }


@router.get("/.well-known/oauth-authorization-server")
async def get_server_metadata(client: AnonymousClient) -> dict[str, Any]:
    public_url = client.services.settings.public_url
    return {
        "issuer": public_url,
        "authorization_endpoint": f"{public_url}/oauth/authorize",
        "token_endpoint": f"{public_url}/oauth/token",
        "registration_endpoint": f"{public_url}/oauth/register",
        "revocation_endpoint": f"{public_url}/oauth/revoke",
        "scopes_supported": [OAUTH_SCOPE],
        "response_types_supported": ["code"],
        "response_modes_supported": ["query"],
        "grant_types_supported": ["authorization_code", "refresh_token"],
        "token_endpoint_auth_methods_supported": _AUTH_METHODS,
        "revocation_endpoint_auth_methods_supported": _AUTH_METHODS,
        "code_challenge_methods_supported": ["S256"],
        "client_id_metadata_document_supported": True,
        "authorization_response_iss_parameter_supported": True,
    }


@router.post("/oauth/register", dependencies=[Depends(_import_handlers)])
async def register_client(client: AnonymousClient) -> Response:
    return await handle_registration(client)


@router.post("/oauth/token", dependencies=[Depends(_import_handlers)])
async def issue_tokens(client: AnonymousClient) -> Response:
    return await handle_token_request(client)


@router.post("/oauth/revoke", dependencies=[Depends(_import_handlers)])
async def revoke_token(client: AnonymousClient) -> Response:
    return await handle_revocation(client)
