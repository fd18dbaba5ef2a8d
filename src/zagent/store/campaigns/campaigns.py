"""Tables and queries for campaigns and the rooms and offers assigned to them.

Only the brand that owns a campaign may read these rows.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from zagent.domain.campaigns import (
    Budget,
    Campaign,
    CampaignAssignment,
    CampaignDetails,
    is_committed,
)
from zagent.domain.deals.offer import Offer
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
from zagent.store.core.rows import RowMapper
from zagent.store.core.transaction import Transaction
from zagent.store.deals.offers import offers
from zagent.store.rooms import rooms


@dataclass(slots=True)
class RoomCampaignChoice:
    """The campaign that a brand chose for a deal room.

    A null `campaign_id` means that the brand explicitly chose no campaign.
    """

    room_id: str
    campaign_id: str | None


@dataclass(slots=True)
class CampaignOffer:
    """An offer's campaign, fixed when the brand approves so that it cannot be reassigned."""

    offer_id: str
    campaign_id: str


@dataclass(slots=True)
class CampaignNotes:
    """The details that the campaign persona has collected for an unsaved campaign."""

    room_id: str
    details: dict[str, Any]


campaigns = RowMapper(
    sa.Table(
        "campaigns",
        metadata,
        define_primary_key(),
        define_foreign_key("brand_id", "accounts"),
        define_column("details", ModelJson(CampaignDetails)),
        define_column("status"),
        define_column("created_at", UtcDateTime),
        sa.Index(None, "brand_id", "status", "id"),
    ),
    Campaign,
)
campaign_rooms = RowMapper(
    sa.Table(
        "campaign_rooms",
        metadata,
        define_foreign_key("room_id", "rooms", primary_key=True),
        define_foreign_key("campaign_id", "campaigns", nullable=True, index=True),
    ),
    RoomCampaignChoice,
)
campaign_offers = RowMapper(
    sa.Table(
        "campaign_offers",
        metadata,
        define_foreign_key("offer_id", "offers", primary_key=True),
        define_foreign_key("campaign_id", "campaigns", index=True),
    ),
    CampaignOffer,
)
campaign_notes = RowMapper(
    sa.Table(
        "campaign_notes",
        metadata,
        define_foreign_key("room_id", "rooms", primary_key=True),
        define_column("details", Json),
    ),
    CampaignNotes,
)

_BY_STATUS = campaigns.select_by("brand_id", "status").order_by(campaigns.c.id.desc())
_OPEN_FIRST = campaigns.select_by("brand_id").order_by(
    campaigns.c.status.desc(), campaigns.c.id.desc()
)
_MAX_PERSONA_CAMPAIGNS = 20


def list_open_campaigns(tx: Transaction, brand_id: str) -> list[Campaign]:
    return campaigns.fetch_all(tx, _BY_STATUS, brand_id=brand_id, status="open")


def paginate_campaign_budgets(tx: Transaction, brand_id: str, page_number: int) -> Page[Budget]:
    page = paginate_query(tx, _OPEN_FIRST.params(brand_id=brand_id), page_number)
    return page.with_items(load_budgets(tx, [Campaign(*row) for row in page.items]))


def load_budgets(tx: Transaction, requested_campaigns: Sequence[Campaign]) -> list[Budget]:
    """Return each campaign with the committed offers that count against its budget."""
    offers_by_campaign: dict[str, list[Offer]] = {
        campaign.id: [] for campaign in requested_campaigns
    }
    query = (
        offers.select.add_columns(campaign_offers.c.campaign_id)
        .join(campaign_offers.table)
        .where(campaign_offers.c.campaign_id.in_(offers_by_campaign))
        .order_by(offers.c.id.desc())
    )
    for row in tx.execute(query):
        *fields, campaign_id = list[Any](row)
        if is_committed(offer := Offer(*fields)):
            offers_by_campaign[campaign_id].append(offer)
    return [Budget(campaign, offers_by_campaign[campaign.id]) for campaign in requested_campaigns]


def list_campaigns_by_id(tx: Transaction, ids: Collection[str]) -> list[Campaign]:
    return campaigns.fetch_all(tx, campaigns.select.where(campaigns.c.id.in_(ids))) if ids else []


def list_offer_campaigns(tx: Transaction, offer_ids: Collection[str]) -> list[Campaign]:
    ids = sa.select(campaign_offers.c.campaign_id).where(campaign_offers.c.offer_id.in_(offer_ids))
    return campaigns.fetch_all(tx, campaigns.select.where(campaigns.c.id.in_(ids)))


def load_campaign_assignments(
    tx: Transaction, brand_id: str, room_ids: Collection[str]
) -> dict[str, CampaignAssignment]:
    """Return the `CampaignAssignment` of each of `room_ids` that is the brand's, by room id."""
    joined_tables = (
        rooms.table.outerjoin(campaign_rooms.table)
        .outerjoin(offers.table, offers.c.id == rooms.c.offer_id)
        .outerjoin(campaign_offers.table, campaign_offers.c.offer_id == offers.c.id)
    )
    extra_columns = (
        rooms.c.id,
        campaign_offers.c.campaign_id,
        campaign_rooms.c.room_id,
        campaign_rooms.c.campaign_id,
    )
    query = (
        offers.select.add_columns(*extra_columns)
        .select_from(joined_tables)
        .where(rooms.c.id.in_(room_ids), rooms.c.visitor_id == brand_id)
    )
    assignments = {}
    for row in tx.execute(query):
        *fields, room_id, offer_campaign_id, has_chosen, chosen_campaign_id = list[Any](row)
        offer = Offer(*fields) if fields[0] else None
        active_offer_id = (
            offer.id if offer and is_committed(offer) and not offer.is_finished else None
        )
        assignments[room_id] = CampaignAssignment(
            active_offer_id, offer_campaign_id, bool(has_chosen), chosen_campaign_id
        )
    return assignments


def load_campaign_worksheet(tx: Transaction, room_id: str, brand_id: str) -> dict[str, Any]:
    """Return the open campaigns and unsaved details for the campaign persona's prompt."""
    unsaved_notes = campaign_notes.get(tx, room_id)
    campaign_summaries = [
        {
            **budget.campaign.details.to_json(),
            "brief": budget.campaign.details.brief[:300],
            "committed": budget.committed_amount,
            "left": budget.remaining_amount,
            "committed_in_other_currencies": budget.fees_in_other_currencies,
        }
        for budget in load_budgets(tx, list_open_campaigns(tx, brand_id)[:_MAX_PERSONA_CAMPAIGNS])
    ]
    return {
        "open_campaigns": campaign_summaries,
        "not_saved_yet": unsaved_notes.details if unsaved_notes else {},
    }
