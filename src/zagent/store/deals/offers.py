"""Tables and queries for offers, their immutable versions and their approvals."""

import sqlalchemy as sa

from zagent.domain.accounts.attribution import Attribution
from zagent.domain.accounts.legal_details import NO_LEGAL_DETAILS, LegalDetails
from zagent.domain.core.values import Side
from zagent.domain.deals.offer import Amendment, Approval, Offer, OfferVersion, SignerDetails
from zagent.domain.rooms.rooms import Room
from zagent.domain.terms.terms import BILLING_TERMS, Terms
from zagent.store.core.columns import (
    Json,
    ModelJson,
    UtcDateTime,
    define_column,
    define_foreign_key,
    define_nullable_column,
    define_primary_key,
    metadata,
)
from zagent.store.core.rows import RowMapper
from zagent.store.core.transaction import Transaction

offers = RowMapper(
    sa.Table(
        "offers",
        metadata,
        define_primary_key(),
        define_foreign_key("room_id", "rooms", index=True),
        define_foreign_key("talent_id", "accounts"),
        define_foreign_key("brand_id", "accounts"),
        define_column("status"),
        define_column("version", sa.Integer),
        define_column("terms", ModelJson(Terms)),
        define_column("is_demo", sa.Boolean),
        define_nullable_column("first_bid", sa.BigInteger),
        define_column("created_at", UtcDateTime),
        define_column("updated_at", UtcDateTime),
        define_column("approved_by", Json),
        define_column("excepted", sa.Boolean),
        define_column("excepted_rules", Json, server_default="[]"),
        define_nullable_column("reported_rules", Json),
        define_nullable_column("countered_by"),
        define_nullable_column("counter_terms", ModelJson(Terms)),
        define_nullable_column("booked_at", UtcDateTime),
        define_nullable_column("recorded_by", ModelJson(Attribution)),
        define_nullable_column("signed_asset_id"),
        define_nullable_column("signer_details", ModelJson(SignerDetails)),
        define_nullable_column("amendment", ModelJson(Amendment)),
        sa.Index(None, "talent_id", "updated_at"),
        sa.Index(None, "brand_id", "updated_at"),
    ),
    Offer,
    use_identity_map=True,
)
versions = RowMapper(
    sa.Table(
        "offer_versions",
        metadata,
        define_foreign_key("offer_id", "offers", primary_key=True),
        define_primary_key("version", sa.Integer),
        define_column("terms", ModelJson(Terms)),
        define_column("citations", Json),
        define_column("basis"),
        define_column("talent_name", server_default=""),
        define_column("brand_name", server_default=""),
        define_column("created_at", UtcDateTime),
        define_column("talent_details", ModelJson(LegalDetails), server_default="{}"),
        define_column("brand_details", ModelJson(LegalDetails), server_default="{}"),
        define_column("bills_at_booking", sa.Boolean, server_default=sa.false()),
    ),
    OfferVersion,
)
approvals = RowMapper(
    sa.Table(
        "approvals",
        metadata,
        define_primary_key(),
        define_foreign_key("offer_id", "offers", index=True),
        define_column("version", sa.Integer),
        define_column("side"),
        define_column("account_id"),
        define_column("exception", sa.Boolean),
        define_column("created_at", UtcDateTime),
        define_nullable_column("attribution", ModelJson(Attribution)),
        define_nullable_column("user_email"),
        define_nullable_column("document_hash"),
    ),
    Approval,
)

_OFFER_APPROVALS = approvals.select_by("offer_id").order_by(approvals.c.id)
_IN_ROOM = offers.select_by("room_id").order_by(offers.c.id.desc())


def find_current_offer(tx: Transaction, room: Room) -> Offer | None:
    """Return and lock the offer of the room's current deal, or None if that deal has none yet."""
    return offers.get_or_raise(tx, room.offer_id, lock=True) if room.offer_id else None


def list_room_offers(tx: Transaction, room_id: str) -> list[Offer]:
    """Return the room's offers, newest first."""
    return offers.fetch_all(tx, _IN_ROOM, room_id=room_id)


def list_offer_versions(tx: Transaction, offer_id: str) -> list[OfferVersion]:
    query = versions.select_by("offer_id").order_by(versions.c.version)
    return versions.fetch_all(tx, query, offer_id=offer_id)


def list_approvals(tx: Transaction, offer_id: str) -> list[Approval]:
    """Return the approvals of every version, oldest first, including those that were cleared."""
    return approvals.fetch_all(tx, _OFFER_APPROVALS, offer_id=offer_id)


def map_approvers_by_side(tx: Transaction, offer: Offer) -> dict[Side, Attribution]:
    """Return who gave each approval that `offer.approved_by` lists."""
    return {
        approval.side: approval.attribution
        for approval in (list_approvals(tx, offer.id) if offer.approved_by else ())
        if approval.attribution
        and approval.version == offer.version
        and approval.side in offer.approved_by
    }


def list_open_offer_room_ids(tx: Transaction, account_id: str) -> list[str]:
    """Return the rooms of the open offers in which `account_id` is the talent or the brand."""
    is_open = offers.c.status.in_(["DRAFT", "APPROVED", "COUNTERED"])
    is_party = (offers.c.talent_id == account_id) | (offers.c.brand_id == account_id)
    return tx.execute(sa.select(offers.c.room_id).where(is_party, is_open)).list_scalars()


def _remove_billing_terms(terms: Terms) -> Terms:
    return terms.model_copy(update=dict.fromkeys(BILLING_TERMS))


def erase_party_details(tx: Transaction, room_ids: list[str], side: Side) -> None:
    """Erase the addresses of the approvers on `side`, and its legal details in unbooked offers."""
    is_in_rooms = offers.c.room_id.in_(room_ids)
    offer_ids = sa.select(offers.c.id).where(is_in_rooms)
    is_own_approval = approvals.c.offer_id.in_(offer_ids) & (approvals.c.side == side)
    tx.execute(approvals.table.update().where(is_own_approval).values(user_email=None))
    is_unbooked = versions.c.offer_id.in_(offer_ids.where(offers.c.booked_at.is_(None)))
    blank_details = {"talent_details" if side == "host" else "brand_details": NO_LEGAL_DETAILS}
    tx.execute(versions.table.update().where(is_unbooked).values(blank_details))
    if side == "host":
        return
    is_unbooked_brand = is_in_rooms & offers.c.booked_at.is_(None)
    tx.execute(offers.table.update().where(is_unbooked_brand).values(signer_details=None))
    for offer in offers.fetch_all(tx, offers.select.where(is_unbooked_brand)):
        counter_terms = offer.counter_terms and _remove_billing_terms(offer.counter_terms)
        terms = _remove_billing_terms(offer.terms)
        offers.update(tx, offer, terms=terms, counter_terms=counter_terms)
        for version in list_offer_versions(tx, offer.id):
            versions.update(tx, version, terms=_remove_billing_terms(version.terms))
