"""Signing an offer or its amendment from a private link, without an account."""

import re
from dataclasses import dataclass, replace

from zagent.actions.accounts.credentials import hash_secret
from zagent.actions.agreements.reading import Agreement, get_agreement
from zagent.actions.agreements.scheduling import ensure_current_agreement
from zagent.actions.core import rate_limits
from zagent.actions.core.authorization import (
    Actor,
    authorize_room_row,
    has_deleted_party,
    require_parties_not_deleted,
)
from zagent.actions.core.brand_people import load_brand_people
from zagent.actions.core.jobs import SendSigningLink
from zagent.actions.core.notifications import get_party_name
from zagent.actions.deals.approvals import approve_offer
from zagent.actions.deals.offers import set_contracting_name, update_offer
from zagent.domain.accounts.users import User
from zagent.domain.core.errors import ConflictError, NotFoundError
from zagent.domain.core.values import Name, Value
from zagent.domain.deals.offer import (
    Offer,
    SignerDetails,
    diff_offer_versions,
    find_version_to_sign,
)
from zagent.domain.rooms.rooms import Room
from zagent.domain.terms.terms import diff_terms
from zagent.store import rooms
from zagent.store.accounts import accounts, credentials
from zagent.store.core import jobs
from zagent.store.core.transaction import Transaction
from zagent.store.deals import offers
from zagent.store.users import find_user_by_email

MAX_RESENT_LINKS_PER_DAY = 5
"""Per offer."""
MAX_COMPANY_NAMES_PER_DAY = 3
"""Per offer. Each creates a version, which is emailed to both sides."""
_SENDER_DOMAIN_SUFFIX = re.compile(r" \(\S+\.\S+\)$")


class LinkSignature(Value):
    name: Name
    details: SignerDetails = SignerDetails()


@dataclass(frozen=True)
class _Link:
    room: Room
    offer: Offer
    signer: User
    emailed_version: int
    is_expired: bool


@dataclass(frozen=True)
class SigningPage:
    talent_name: str
    brand_name: str
    email: str
    agreement: Agreement | None = None
    """None if the link has expired."""
    version_to_sign: int | None = None
    changes: tuple[dict[str, str], ...] = ()
    """What an amendment changes, or else what changed since the link was emailed."""
    is_named_after_sender: bool = False
    """Whether a company name that the signer enters goes into the agreement."""


def _resolve_link(tx: Transaction, secret: str) -> _Link:
    """Return the link's target, unless its address is no longer the one that signs."""
    credential = credentials.get(tx, hash_secret(secret))
    if credential is None or credential.kind != "offer" or credential.expires_at is None:
        raise NotFoundError("signing link")
    if (offer := offers.offers.get(tx, credential.data["offer_id"])) is None:
        raise NotFoundError("signing link")
    room, email = rooms.lock_room(tx, offer.room_id), credential.data["email"]
    person = load_brand_people(tx, room).signing_link_recipient
    if person is None or person.email != email or room.is_blocked or has_deleted_party(tx, room):
        raise NotFoundError("signing link")
    # An address with no user signs under its participant id, and no user is stored.
    signer = find_user_by_email(tx, email) or User(person.id, email, person.name, tx.now)
    offer = offers.offers.get_or_raise(tx, offer.id, lock=True)
    return _Link(room, offer, signer, credential.data["version"], credential.expires_at <= tx.now)


def _build_actor(tx: Transaction, link: _Link, name: str) -> Actor:
    brand = accounts.get_or_raise(tx, link.room.get_account_id("visitor"))
    return Actor(brand, user=replace(link.signer, name=name))


def _list_changes(tx: Transaction, link: _Link) -> list[dict[str, str]]:
    offer = link.offer
    if offer.amendment:
        return diff_terms(offer.terms, offer.amendment.terms)
    emailed_version = offers.versions.get(tx, offer.id, link.emailed_version)
    current_version = offers.versions.get_or_raise(tx, offer.id, offer.version)
    return diff_offer_versions(emailed_version, current_version) if emailed_version else []


def _is_named_after_sender(tx: Transaction, link: _Link) -> bool:
    """Return whether the brand's only name is one that came from an email's From header."""
    brand = accounts.get_or_raise(tx, link.room.get_account_id("visitor"))
    is_signer_name = not brand.is_placeholder and brand.name == link.signer.name
    has_sender_name = is_signer_name or bool(_SENDER_DOMAIN_SUFFIX.search(brand.name))
    return has_sender_name and not brand.legal_details.legal_name


def load_signing_page(tx: Transaction, secret: str) -> SigningPage:
    """Read only, because mail scanners open links."""
    link = _resolve_link(tx, secret)
    assert link.signer.email
    talent_name, brand_name = (get_party_name(tx, link.room, side) for side in link.room.sides)
    page = SigningPage(talent_name, brand_name, link.signer.email)
    if link.is_expired:
        return page
    actor, version = _build_actor(tx, link, link.signer.name), find_version_to_sign(link.offer)
    return replace(
        page,
        agreement=get_agreement(tx, actor, link.offer.id, version),
        version_to_sign=version,
        changes=tuple(_list_changes(tx, link)),
        is_named_after_sender=_is_named_after_sender(tx, link),
    )


def ensure_signing_page(tx: Transaction, secret: str) -> SigningPage:
    """Like `load_signing_page`, but a model's later draft cannot replace the wording."""
    ensure_current_agreement(tx, _resolve_link(tx, secret).offer)
    return load_signing_page(tx, secret)


def sign_from_link(tx: Transaction, secret: str, version: int, signature: LinkSignature) -> bool:
    """Approve `version` for the brand, and return True. Repeating it is a no-op.

    Return False, without signing, if the company name created a version that neither side has read.
    """
    link = _resolve_link(tx, secret)
    if link.is_expired:
        raise ConflictError("This link has expired. Ask for a new one.", code="link")
    offer = link.offer
    if offer.is_open and find_version_to_sign(offer) == version:
        company_name = signature.details.company.legal_name
        current_name = offer.terms.billing_name or get_party_name(tx, link.room, "visitor")
        is_new_name = company_name.casefold() not in ("", current_name.casefold())
        if is_new_name and _is_named_after_sender(tx, link):
            counter_name, label = f"company-names:{offer.id}", "company names for one offer"
            rate_limits.consume_rate_limit(
                tx, counter_name, MAX_COMPANY_NAMES_PER_DAY, "day", label
            )
            set_contracting_name(tx, link.room, offer, company_name)
            return False
        update_offer(tx, link.room, offer, signer_details=signature.details)
    approve_offer(tx, _build_actor(tx, link, signature.name), offer.id, version)
    return True


def _enqueue_link(tx: Transaction, offer: Offer) -> None:
    if not tx.settings.smtp_url or offer.is_demo:
        raise ConflictError("No email is sent for this deal.", code="no_email")
    if find_version_to_sign(offer) is None:
        raise ConflictError("Nothing here awaits the brand's signature.", code="nothing_to_sign")
    rate_limits.consume_rate_limit(
        tx, f"signing-links:{offer.id}", MAX_RESENT_LINKS_PER_DAY, "day", "new links for one offer"
    )
    jobs.enqueue_job(tx, SendSigningLink(offer.room_id, offer.id))


def renew_signing_link(tx: Transaction, secret: str) -> None:
    """Email a new link to the address that the link `secret` was for."""
    _enqueue_link(tx, _resolve_link(tx, secret).offer)


def resend_signing_link(tx: Transaction, actor: Actor, offer_id: str) -> str:
    """Email a new link to the brand's signer or contact, and return the room's id."""
    access, offer = authorize_room_row(
        tx, actor, offers.offers, offer_id, "offer", "sent a signing link again"
    )
    access.require_permission("person")
    require_parties_not_deleted(tx, access)
    _enqueue_link(tx, offer)
    return offer.room_id
