"""The `/mcp` route, which checks the bearer token and delegates to the MCP server."""

import asyncio
from importlib import import_module

from fastapi import APIRouter, Request, Response
from starlette.types import Message, Receive, Scope, Send

from zagent.domain.accounts.oauth import MCP_PATH, OAUTH_SCOPE
from zagent.domain.core.errors import UnauthenticatedError
from zagent.web.client import create_client
from zagent.web.error_handlers import build_error_response
from zagent.web.pages.oauth import RESOURCE_METADATA_PATH

router = APIRouter()


class _McpDelegateResponse(Response):
    """Delegates the request to the MCP server. `body` is the request body, which it replays."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # Import in a thread, so that the slow first import does not block the event loop.
        server = await asyncio.to_thread(import_module, "zagent.web.mcp.server")
        buffered_messages: list[Message] = [{"type": "http.request", "body": self.body}]

        async def receive_buffered_body() -> Message:
            return buffered_messages.pop() if buffered_messages else await receive()

        await server.handle_mcp_request(scope, receive_buffered_body, send)


def _build_challenge_response(request: Request, error: UnauthenticatedError) -> Response:
    """Return a 401 response that tells an OAuth client where to start (RFC 9728)."""
    metadata_url = request.app.state.services.settings.public_url + RESOURCE_METADATA_PATH
    challenge = f'Bearer resource_metadata="{metadata_url}", scope="{OAUTH_SCOPE}"'
    if "authorization" in request.headers:
        challenge += ', error="invalid_token"'
    response = build_error_response(request, error)
    response.headers["WWW-Authenticate"] = challenge
    return response


@router.post(MCP_PATH)
async def dispatch_mcp_request(request: Request) -> Response:
    try:
        client = await create_client(request)
        # Reject cookie authentication, so that a web page cannot call tools as the signed-in user.
        if client.uses_cookie:
            raise UnauthenticatedError(
                "Connect with OAuth, or make a token under Account and send "
                "`Authorization: Bearer <token>`."
            )
        await client.services.db.read(client.authenticate_actor)
    except UnauthenticatedError as error:
        return _build_challenge_response(request, error)
    # Read the body here, so that size and depth violations get the standard error response.
    return _McpDelegateResponse(await request.body())
