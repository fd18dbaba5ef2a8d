"""OAuth 2.0 authorization code flow with PKCE, for the IMAP and SMTP of Gmail and Microsoft 365."""

from base64 import urlsafe_b64encode
from collections.abc import Mapping
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Annotated

import httpx2
from pydantic import BaseModel, Field, ValidationError

from zagent.domain.core.errors import PermanentError, TransientError
from zagent.settings import Settings

_TIMEOUT_SECONDS = 20
# Microsoft answers `interaction_required` when a policy demands a new sign-in.
_REVOCATION_ERRORS = ("invalid_grant", "interaction_required", "consent_required")


class TokenResponse(BaseModel):
    access_token: Annotated[str, Field(pattern=r"^[!-~]+$", repr=False)]
    refresh_token: Annotated[str | None, Field(repr=False)] = None
    expires_in: Annotated[int, Field(ge=0, le=10**9)] = 3600


class _ErrorResponse(BaseModel):
    error: Annotated[str, Field(pattern=r"^\w{1,60}$")]


@dataclass(frozen=True)
class OAuthProvider:
    """Token methods raise `PermanentError` for a revoked grant, and otherwise `TransientError`."""

    title: str
    client_id: str
    client_secret: str = field(repr=False)
    authorization_url: str
    token_url: str
    imap_url: str
    smtp_url: str
    authorization_parameters: Mapping[str, str]

    def build_authorization_url(
        self, redirect_uri: str, state: str, code_verifier: str, login_hint: str
    ) -> str:
        challenge = urlsafe_b64encode(sha256(code_verifier.encode()).digest()).rstrip(b"=")
        parameters = {
            "response_type": "code",
            "client_id": self.client_id,
            "redirect_uri": redirect_uri,
            "state": state,
            "code_challenge": challenge.decode(),
            "code_challenge_method": "S256",
            "login_hint": login_hint,
            **self.authorization_parameters,
        }
        return str(httpx2.URL(self.authorization_url).copy_merge_params(parameters))

    async def exchange_code(
        self, code: str, redirect_uri: str, code_verifier: str
    ) -> TokenResponse:
        return await self._request_tokens(
            grant_type="authorization_code",
            code=code,
            redirect_uri=redirect_uri,
            code_verifier=code_verifier,
        )

    async def refresh_tokens(self, refresh_token: str) -> TokenResponse:
        return await self._request_tokens(grant_type="refresh_token", refresh_token=refresh_token)

    async def _request_tokens(self, **fields: str) -> TokenResponse:
        form = {"client_id": self.client_id, "client_secret": self.client_secret, **fields}
        try:
            async with httpx2.AsyncClient(timeout=_TIMEOUT_SECONDS) as client:
                response = await client.post(self.token_url, data=form)
        except httpx2.HTTPError as error:
            raise TransientError(
                f"{self.title}'s token endpoint cannot be reached: {type(error).__name__}."
            ) from error
        try:
            if response.is_success:
                return TokenResponse.model_validate_json(response.content)
            error_code = _ErrorResponse.model_validate_json(response.content).error
        except ValidationError:
            error_code = "malformed response"
        if error_code in _REVOCATION_ERRORS:
            raise PermanentError(
                f"{self.title} reports that access was revoked or has expired.",
                code="bad_credentials",
            )
        # For example `invalid_client`, which the operator can fix without a new authorization.
        raise TransientError(
            f"{self.title}'s token endpoint returned HTTP {response.status_code} ({error_code})."
        )


def load_oauth_providers(settings: Settings) -> dict[str, OAuthProvider]:
    """Return the providers that have a client id and secret, by name."""
    providers = {}
    if settings.google_client_id and settings.google_client_secret:
        providers["google"] = OAuthProvider(
            "Google",
            settings.google_client_id,
            settings.google_client_secret,
            settings.google_authorization_url,
            settings.google_token_url,
            settings.google_imap_url,
            settings.google_smtp_url,
            # Without `prompt=consent`, a second authorization returns no refresh token.
            {"scope": "https://mail.google.com/", "access_type": "offline", "prompt": "consent"},
        )
    if settings.microsoft_client_id and settings.microsoft_client_secret:
        providers["microsoft"] = OAuthProvider(
            "Microsoft",
            settings.microsoft_client_id,
            settings.microsoft_client_secret,
            settings.microsoft_authorization_url,
            settings.microsoft_token_url,
            settings.microsoft_imap_url,
            settings.microsoft_smtp_url,
            {
                "scope": "offline_access https://outlook.office.com/IMAP.AccessAsUser.All "
                "https://outlook.office.com/SMTP.Send"
            },
        )
    return providers
