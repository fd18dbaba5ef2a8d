"""Accounts, public profiles, credentials and agency grants."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field
lazy from email_validator import validate_email

from zagent.domain.accounts.attribution import Attribution
from zagent.domain.accounts.commission import NO_COMMISSION, CommissionTerms
from zagent.domain.accounts.legal_details import NO_LEGAL_DETAILS, LegalDetails
from zagent.domain.core.values import Line, Prose, Role, Value

Scope = Literal["full", "assistant"]
CredentialKind = Literal["token", "session", "link", "offer", "calendar", "access"]


def _normalize_email(address: str) -> str:

    validated_email = validate_email(address, check_deliverability=False, test_environment=True)
    return validated_email.normalized.lower()


def _normalize_site_url(url: str) -> str:
    if url and "://" not in url:
        url = f"https://{url}"
    if url and (" " in url or not url.startswith(("http://", "https://"))):
        raise ValueError("must be a web address, such as https://example.com")
    return url


Email = Annotated[Line, AfterValidator(_normalize_email)]
Site = Annotated[Line, AfterValidator(_normalize_site_url)]


class Profile(Value):
    """Public. Only its owner's tap changes it."""

    bio: Annotated[Prose, Field(max_length=2000)] = ""
    site: Site = ""
    boundaries: Annotated[tuple[Line, ...], Field(max_length=30)] = ()


@dataclass(slots=True)
class Account:
    id: str
    handle: str
    name: str
    role: Role
    profile: Profile
    desk_secret: str
    created_at: datetime
    is_demo: bool = False
    claimed: bool = True
    """False for an account that an agency imported and that nobody has signed in to."""
    auto_release: bool = False
    mandate_version: int = 0
    memory_version: int = 0
    deleted_at: datetime | None = None
    is_published: bool = True
    """False for a talent who signed up through onboarding and has not confirmed it."""
    legal_details: LegalDetails = NO_LEGAL_DETAILS

    @property
    def is_on_demo_roster(self) -> bool:
        """Whether this is a talent of the demo agency, whose rooms send no email or SMS."""
        return self.is_demo and not self.claimed

    @property
    def is_placeholder(self) -> bool:
        """Whether this is a guest, a script's account, or a brand that a talent entered.

        Only their handles contain `_`.
        """
        return "_" in self.handle


@dataclass(slots=True)
class Credential:
    """The hash of a token, session or link secret. The secret itself is never stored."""

    hash: str
    kind: CredentialKind
    account_id: str | None
    scope: Scope
    label: str
    data: dict[str, Any]
    created_at: datetime
    expires_at: datetime | None
    user_id: str | None = None
    """None for a guest's session, and for a link to an address that has no user yet."""


@dataclass(slots=True)
class Grant:
    agency_id: str
    talent_id: str
    status: Literal["requested", "active", "revoked"]
    created_at: datetime
    can_approve: bool = False
    can_loosen: bool = False
    manager_id: str | None = None
    """The agency's user who manages the talent. None means the agency's first owner."""
    commission: CommissionTerms = NO_COMMISSION
    """The terms of deals that are booked while the grant is active."""
    requested_commission: CommissionTerms | None = None
    """Higher terms, which apply only once the talent names them in their consent."""


@dataclass(slots=True)
class AuditEntry:
    """An action that an agency performed on behalf of a talent."""

    id: str
    agency_id: str
    talent_id: str
    room_id: str | None
    what: str
    created_at: datetime
    attribution: Attribution | None = None
    brand_name: str | None = None
    fee: int | None = None
    currency: str | None = None
