"""The registration, token and revocation endpoints, which adapt the SDK's handlers to actions."""

import base64
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast
from urllib.parse import unquote

from fastapi import Request, Response
from fastapi.responses import JSONResponse
from mcp.server.auth.handlers.register import RegistrationHandler
from mcp.server.auth.handlers.token import TokenHandler
from mcp.server.auth.middleware.client_auth import AuthenticationError, ClientAuthenticator
from mcp.server.auth.provider import (
    AuthorizationCode,
    OAuthAuthorizationServerProvider,
    RefreshToken,
    RegistrationError,
    TokenError,
)
from mcp.server.auth.settings import ClientRegistrationOptions
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken
from pydantic import AnyUrl

from zagent.actions.accounts import oauth_clients, oauth_tokens
from zagent.actions.accounts.credentials import ACCESS_TOKEN_LIFETIME
from zagent.actions.core.container import Services
from zagent.domain.accounts.oauth import OAUTH_SCOPE, OAuthError, check_resource
from zagent.domain.core.errors import InvalidError
from zagent.store.core.transaction import Transaction
from zagent.web.client import Client


@dataclass(frozen=True)
class _Provider:
    """The methods of the SDK's provider protocol that its registration and token handlers call."""

    services: Services
    ip_address: str

    async def register_client(self, client_info: OAuthClientInformationFull) -> None:
        try:
            client = await self.services.db.write(
                oauth_clients.register_client,
                self.ip_address,
                client_info.client_id,
                client_info.client_name,
                [str(uri) for uri in client_info.redirect_uris or ()],
                client_info.client_secret,
            )
        except InvalidError as error:
            raise RegistrationError("invalid_redirect_uri", error.detail) from None
        # The handler responds with `client_info`, which must state what was registered.
        client_info.scope = OAUTH_SCOPE
        client_info.redirect_uris = [
            uri for uri in client_info.redirect_uris or () if str(uri) in client.redirect_uris
        ]

    async def load_authorization_code(
        self, client: OAuthClientInformationFull, code: str
    ) -> AuthorizationCode | None:
        connection = await self.services.db.read(
            oauth_tokens.find_connection_by_code, client.client_id, code
        )
        if connection is None:
            return None
        return AuthorizationCode(
            code=code,
            scopes=[OAUTH_SCOPE],
            expires_at=math.inf,  # The action checks the expiry, with the application's clock.
            client_id=connection.client_id,
            code_challenge=connection.code_challenge,
            redirect_uri=AnyUrl(connection.redirect_uri),
            redirect_uri_provided_explicitly=True,
        )

    async def exchange_authorization_code(
        self, client: OAuthClientInformationFull, code: AuthorizationCode
    ) -> OAuthToken:
        return await self._exchange_grant(oauth_tokens.redeem_code, client.client_id, code.code)

    async def load_refresh_token(
        self, client: OAuthClientInformationFull, token: str
    ) -> RefreshToken:
        """Wrap `token` unchecked: it is validated in the transaction that rotates it."""
        return RefreshToken(token=token, client_id=client.client_id, scopes=[OAUTH_SCOPE])

    async def exchange_refresh_token(
        self, client: OAuthClientInformationFull, token: RefreshToken, _scopes: list[str]
    ) -> OAuthToken:
        action = oauth_tokens.rotate_refresh_token
        return await self._exchange_grant(action, client.client_id, token.token)

    async def _exchange_grant(
        self,
        action: Callable[[Transaction, str, str], oauth_tokens.TokenPair],
        client_id: str,
        grant: str,
    ) -> OAuthToken:
        try:
            tokens = await self.services.db.write(action, client_id, grant)
        except OAuthError as error:
            raise TokenError("invalid_grant", error.detail) from None
        return OAuthToken(
            access_token=tokens.access_token,
            refresh_token=tokens.refresh_token,
            expires_in=int(ACCESS_TOKEN_LIFETIME.total_seconds()),
            scope=OAUTH_SCOPE,
        )


class _HashedSecretAuthenticator(ClientAuthenticator):
    """Replaces the SDK's authenticator, which needs client secrets stored as plain text."""

    def __init__(self, services: Services) -> None:
        self._services = services

    async def authenticate_request(self, request: Request) -> OAuthClientInformationFull:
        form = await request.form()
        client_id, secret = str(form.get("client_id", "")), str(form.get("client_secret", ""))
        scheme, _, encoded_credentials = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "basic":
            try:
                client_id, secret = map(
                    unquote, base64.b64decode(encoded_credentials).decode().split(":", 1)
                )
            except ValueError:
                raise AuthenticationError("The Basic credentials are malformed.") from None
        find_client = oauth_clients.find_authenticated_client
        if not await self._services.db.read(find_client, client_id, secret):
            raise AuthenticationError("client_id is not registered, or client_secret is wrong.")
        return OAuthClientInformationFull(client_id=client_id)


def _create_provider(client: Client) -> OAuthAuthorizationServerProvider[Any, Any, Any]:
    provider = _Provider(client.services, client.ip_address)
    return cast("OAuthAuthorizationServerProvider[Any, Any, Any]", provider)


def _build_error_response(code: str, description: str, status: int = 400) -> Response:
    headers = {"WWW-Authenticate": 'Basic realm="zagent"'} if status == 401 else None
    return JSONResponse({"error": code, "error_description": description}, status, headers)


async def handle_registration(client: Client) -> Response:
    handler = RegistrationHandler(_create_provider(client), ClientRegistrationOptions())
    return await handler.handle(client.request)


async def handle_token_request(client: Client) -> Response:
    form = await client.request.form()
    try:
        # The SDK's handler does not check the audience.
        for resource in form.getlist("resource"):
            check_resource(str(resource), client.services.settings.public_url)
    except OAuthError as error:
        return _build_error_response(error.code, error.detail)
    handler = TokenHandler(_create_provider(client), _HashedSecretAuthenticator(client.services))
    return cast("Response", await handler.handle(client.request))


async def handle_revocation(client: Client) -> Response:
    authenticator = _HashedSecretAuthenticator(client.services)
    try:
        client_info = await authenticator.authenticate_request(client.request)
    except AuthenticationError as error:
        return _build_error_response("invalid_client", error.message, 401)
    if not (token := (await client.request.form()).get("token")):
        return _build_error_response("invalid_request", "token is required.")
    await client.services.db.write(
        oauth_tokens.revoke_connection_by_token, client_info.client_id, str(token)
    )
    return Response()
