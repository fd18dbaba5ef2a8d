"""Request authentication. An action runs in the transaction that checks the credential."""

from collections.abc import Callable, Coroutine
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from ipaddress import IPv6Address, IPv6Network
from typing import Annotated, Any, Concatenate

from fastapi import Depends, Request, Response
from fastapi.routing import APIRoute

from zagent.actions.accounts.credentials import SESSION_LIFETIME, authenticate_actor
from zagent.actions.core.authorization import Actor
from zagent.actions.core.container import Services
from zagent.domain.core.errors import UnauthenticatedError
from zagent.domain.core.values import Side
from zagent.store.core.transaction import Transaction
from zagent.web.forms import MAX_FIELDS
from zagent.web.page_account import record_form_fields, require_page_account
from zagent.web.quotas import RequestQuotas
from zagent.web.url_prefix import get_url_prefix

SESSION_COOKIE = "zagent_session"
_SIDES: dict[str | None, Side] = {"host": "host", "visitor": "visitor"}


@dataclass(frozen=True)
class Client:
    """The sender of a request. Runs actions as the actor that its credential authenticates."""

    request: Request
    services: Services
    secret: str | None
    uses_cookie: bool

    @property
    def ip_address(self) -> str:
        """The client's address. An IPv6 client controls a whole /64, so that is returned."""
        host = self.request.client.host if self.request.client else "unknown"
        if ":" in host:
            with suppress(ValueError):
                address = IPv6Address(host)
                return str(address.ipv4_mapped or IPv6Network((int(address), 64), strict=False))
        return host

    @property
    def _quotas(self) -> RequestQuotas:
        quotas: RequestQuotas = self.request.app.state.quotas
        return quotas

    def _charge_request(self, tx: Transaction, actor: Actor | None) -> None:
        """Guest accounts cost nothing to create, so a guest is charged by client address."""
        account_id = actor.account.id if actor and actor.account.role != "guest" else None
        self.request.state.caller_key = caller_key = account_id or self.ip_address
        if tx.is_writable:
            self._quotas.charge_body(self.request, caller_key, account_id is None)

    @property
    def _caller_key(self) -> str:
        """The account id if this request has authenticated one yet, or else the client address."""
        return getattr(self.request.state, "caller_key", self.ip_address)

    def meter_rendering(self) -> AbstractContextManager[None]:
        return self._quotas.rendering.meter_block(self._caller_key)

    def meter_parsing(self) -> AbstractContextManager[None]:
        return self._quotas.parsing.meter_block(self._caller_key)

    def authenticate_actor(self, tx: Transaction) -> Actor:
        if not self.secret:
            raise UnauthenticatedError("Sign in, or send `Authorization: Bearer <token>`.")
        headers, prefix = self.request.headers, get_url_prefix(self.request)
        acting_for = headers.get("x-acting-for") or prefix.handle
        operator_side = _SIDES.get(headers.get("x-plays")) or prefix.operator_side
        path = self.request.scope["path"]
        actor = authenticate_actor(tx, self.secret, acting_for, operator_side, path)
        require_page_account(self.request, actor.account)
        self._charge_request(tx, actor)
        return actor

    def find_actor(self, tx: Transaction) -> Actor | None:
        """Return the actor, or None for a missing or expired session cookie.

        An invalid bearer token still raises.
        """
        try:
            return self.authenticate_actor(tx)
        except UnauthenticatedError:
            if self.secret and not self.uses_cookie:
                raise
        self._charge_request(tx, None)
        return None

    async def read[**P, T](
        self,
        action: Callable[Concatenate[Transaction, Actor, P], T],
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        """Call `action` as the authenticated actor in a read transaction."""
        return await self.services.db.read(
            lambda tx: action(tx, self.authenticate_actor(tx), *args, **kwargs)
        )

    async def write[**P, T](
        self,
        action: Callable[Concatenate[Transaction, Actor, P], T],
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        """Call `action` as the authenticated actor in a write transaction."""
        return await self.services.db.write(
            lambda tx: action(tx, self.authenticate_actor(tx), *args, **kwargs)
        )

    def set_cookie(self, response: Response, name: str, value: str) -> None:
        response.set_cookie(
            name,
            value,
            max_age=int(SESSION_LIFETIME.total_seconds()),
            httponly=True,
            samesite="lax",
            secure=self.services.settings.public_url.startswith("https://"),
        )


async def create_client(request: Request) -> Client:
    """Build a `Client` from the bearer token or, without one, the session cookie."""
    services: Services = request.app.state.services
    if header := request.headers.get("authorization"):
        scheme, _, token = header.partition(" ")
        if scheme.lower() != "bearer" or not token.strip():
            raise UnauthenticatedError("Write the header as `Authorization: Bearer <token>`.")
        return Client(request, services, token.strip(), uses_cookie=False)
    if request.headers.get("content-type", "").startswith("application/x-www-form-urlencoded"):
        # Starlette caches the parsed form, so the route can read it again.
        record_form_fields(request, await request.form(max_fields=MAX_FIELDS))
    return Client(request, services, request.cookies.get(SESSION_COOKIE), uses_cookie=True)


CurrentClient = Annotated[Client, Depends(create_client)]


class UploadRoute(APIRoute):
    """A route that authenticates multipart requests first, and limits their fields.

    By default, FastAPI parses the form before it resolves dependencies, and buffers every field in
    memory.
    """

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        route_handler = super().get_route_handler()

        async def handle_request(request: Request) -> Response:
            if request.headers.get("content-type", "").lower().startswith("multipart/"):
                client = await create_client(request)
                await client.services.db.read(client.authenticate_actor)
                async with request.form(max_files=1, max_fields=8, max_part_size=1 << 17):
                    with client.meter_parsing():
                        return await route_handler(request)
            return await route_handler(request)

        return handle_request
