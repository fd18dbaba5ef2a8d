"""OAuth clients, which register (RFC 7591) or publish a Client ID Metadata Document."""

import hmac
from collections.abc import Iterable
from datetime import timedelta
from urllib.parse import urlsplit

from pydantic import ConfigDict, ValidationError

from zagent.actions.accounts.credentials import hash_secret
from zagent.actions.core import rate_limits
from zagent.actions.core.authorization import Actor, authorize_account_member
from zagent.domain.accounts.oauth import OAuthClient, is_https_uri, select_redirect_uris
from zagent.domain.core.errors import InvalidError, ProblemError, format_validation_error
from zagent.domain.core.values import Value, sanitize_line
from zagent.gateways.pages import fetch_page
from zagent.store.core.transaction import Transaction
from zagent.store.oauth import oauth_clients, upsert_client

MAX_REGISTRATIONS_PER_HOUR = 60
MAX_DOCUMENT_FETCHES_PER_HOUR = 60
MAX_DOCUMENT_BYTES = 16_000
UNUSED_CLIENT_LIFETIME = timedelta(days=7)
_DOCUMENT_TIMEOUT_SECONDS = 10
_MAX_NAME_LENGTH = 120


class ClientDocument(Value):
    model_config = ConfigDict(extra="ignore")

    client_id: str
    client_name: str | None = None
    redirect_uris: tuple[str, ...]
    token_endpoint_auth_method: str = "none"
    token_endpoint_auth_methods_supported: tuple[str, ...] = ()


def _save_client(
    tx: Transaction, client_id: str, name: str | None, uris: Iterable[str], secret: str | None
) -> OAuthClient:
    client = OAuthClient(
        client_id,
        sanitize_line(name or "")[:_MAX_NAME_LENGTH] or "Unnamed app",
        select_redirect_uris(uris),
        hash_secret(secret) if secret else None,
        tx.now + UNUSED_CLIENT_LIFETIME,
    )
    upsert_client(tx, client)
    return client


def register_client(
    tx: Transaction,
    ip_address: str,
    client_id: str,
    name: str | None,
    redirect_uris: list[str],
    secret: str | None,
) -> OAuthClient:
    counter_name, label = f"oauth-registrations:{ip_address}", "client registrations"
    rate_limits.consume_rate_limit(tx, counter_name, MAX_REGISTRATIONS_PER_HOUR, "hour", label)
    return _save_client(tx, client_id, name, redirect_uris, secret)


def find_authenticated_client(tx: Transaction, client_id: str, secret: str) -> OAuthClient | None:
    """Return the client, unless it has a secret that differs from `secret`."""
    client = oauth_clients.get(tx, client_id)
    if client and client.secret_hash:
        return client if hmac.compare_digest(client.secret_hash, hash_secret(secret)) else None
    return client


def is_document_url(client_id: str) -> bool:
    return is_https_uri(client_id) and urlsplit(client_id).path not in ("", "/")


def consume_document_quota(tx: Transaction, actor: Actor) -> None:
    counter_name = f"oauth-documents:{authorize_account_member(tx, actor).id}"
    label = "client metadata downloads"
    rate_limits.consume_rate_limit(tx, counter_name, MAX_DOCUMENT_FETCHES_PER_HOUR, "hour", label)


async def fetch_client_document(url: str) -> ClientDocument:
    try:
        page = await fetch_page(
            url, timeout_seconds=_DOCUMENT_TIMEOUT_SECONDS, max_bytes=MAX_DOCUMENT_BYTES
        )
        document = ClientDocument.model_validate_json(page.data)
    except ValidationError as error:
        cause = format_validation_error(error)
    except ProblemError as error:
        cause = error.detail
    else:
        auth_methods = document.token_endpoint_auth_methods_supported
        # An open redirect on a trusted host must not give that host's name to another's document.
        if page.url != url:
            cause = "It must be served without a redirect."
        elif document.client_id != url:
            cause = "Its client_id must equal its URL."
        elif "none" not in (document.token_endpoint_auth_method, *auth_methods):
            cause = "Its token_endpoint_auth_method must be none."
        else:
            return document
    raise InvalidError(f"The app's metadata document at {url} cannot be used. {cause}")


def save_client_document(tx: Transaction, document: ClientDocument) -> None:
    _save_client(tx, document.client_id, document.client_name, document.redirect_uris, None)
