"""Tables and queries for agencies' public roster pages and shortlists."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from zagent.domain.media_kits.media_kit import EMPTY_MEDIA_KIT
from zagent.domain.media_kits.rosters import RosterPageSettings, Shortlist, TalentCard
from zagent.store.accounts import accounts, grants
from zagent.store.core.columns import (
    Json,
    ModelJson,
    UtcDateTime,
    define_column,
    define_foreign_key,
    define_primary_key,
    metadata,
)
from zagent.store.core.paging import Page, paginate_query
from zagent.store.core.rows import RowMapper, build_upsert
from zagent.store.core.transaction import Transaction
from zagent.store.media_kits.media_kits import media_kits, photos
lazy from zagent.store.queries.dashboard import build_name_search_condition

ROSTER_PAGE_SIZE = 24

roster_pages = sa.Table(
    "roster_pages",
    metadata,
    define_foreign_key("agency_id", "accounts", primary_key=True),
    define_column("settings", ModelJson(RosterPageSettings)),
)
shortlists = RowMapper(
    sa.Table(
        "shortlists",
        metadata,
        define_primary_key(),
        define_foreign_key("agency_id", "accounts", index=True),
        define_column("token", unique=True),
        define_column("brand_name"),
        define_column("note"),
        define_column("talent_ids", Json),
        define_column("created_at", UtcDateTime),
    ),
    Shortlist,
)


def load_roster_page_settings(tx: Transaction, agency_id: str) -> RosterPageSettings:
    query = sa.select(roster_pages.c.settings).where(roster_pages.c.agency_id == agency_id)
    return tx.execute(query).get_scalar() or RosterPageSettings()


def save_roster_page_settings(
    tx: Transaction, agency_id: str, settings: RosterPageSettings
) -> None:
    values = {"settings": settings}
    insert = build_upsert(tx.is_postgres, roster_pages).values(agency_id=agency_id, **values)
    tx.execute(insert.on_conflict_do_update(index_elements=["agency_id"], set_=values))


def list_shortlists(tx: Transaction, agency_id: str) -> list[Shortlist]:
    query = shortlists.select_by("agency_id").order_by(shortlists.c.id.desc())
    return shortlists.fetch_all(tx, query, agency_id=agency_id)


def find_shortlist(tx: Transaction, token: str) -> Shortlist | None:
    return shortlists.fetch_first(tx, shortlists.select_by("token"), token=token)


def _select_public_talents(agency_id: str) -> sa.Select[Any]:
    """Select the id, handle and name of the agency's talents whose z-link is public."""
    return (
        sa.select(*accounts.c["id", "handle", "name"])
        .join_from(grants.table, accounts.table, accounts.c.id == grants.c.talent_id)
        .where(
            grants.c.agency_id == agency_id,
            grants.c.status == "active",
            accounts.c.is_published,
            accounts.c.deleted_at.is_(None),
        )
        .order_by(sa.func.lower(accounts.c.name), accounts.c.id)
    )


def list_public_talents(tx: Transaction, agency_id: str) -> list[tuple[str, str, str]]:
    return [(row[0], row[1], row[2]) for row in tx.execute(_select_public_talents(agency_id))]


def list_talent_cards(
    tx: Transaction, agency_id: str, talent_ids: Sequence[str]
) -> list[TalentCard]:
    """Return the cards of those of `talent_ids` that the agency may show, in the same order."""
    query = (
        _select_public_talents(agency_id)
        .add_columns(accounts.c.profile, media_kits.c.kit, photos.c.digest)
        .outerjoin(media_kits, media_kits.c.account_id == accounts.c.id)
        .outerjoin(photos, photos.c.account_id == accounts.c.id)
        .where(accounts.c.id.in_(talent_ids))
    )
    cards = [
        TalentCard(talent_id, handle, name, profile.bio, kit or EMPTY_MEDIA_KIT, photo_digest)
        for talent_id, handle, name, profile, kit, photo_digest in tx.execute(query)
    ]
    return sorted(cards, key=lambda card: talent_ids.index(card.id))


def paginate_talent_cards(
    tx: Transaction, agency_id: str, search: str, page_number: int
) -> Page[TalentCard]:
    query = _select_public_talents(agency_id)
    if search:
        query = query.where(build_name_search_condition(search, grants.c.talent_id))
    page = paginate_query(tx, query, page_number, ROSTER_PAGE_SIZE)
    return page.with_items(list_talent_cards(tx, agency_id, [row[0] for row in page.items]))
