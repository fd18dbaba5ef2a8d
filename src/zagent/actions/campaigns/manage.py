"""Saving, listing and closing campaigns."""

from zagent.actions.campaigns.budgets import get_owned_campaign
from zagent.actions.core.authorization import Actor, require_role
from zagent.domain.campaigns import MAX_OPEN_CAMPAIGNS, Budget, Campaign, CampaignDetails
from zagent.domain.core.errors import ConflictError, NotFoundError
from zagent.domain.rooms.rooms import Room
from zagent.store import rooms
from zagent.store.accounts import accounts, map_accounts_by_id
from zagent.store.campaigns import campaigns
from zagent.store.core.columns import generate_id
from zagent.store.core.paging import Page
from zagent.store.core.transaction import Transaction


def _require_brand_id(actor: Actor) -> str:
    require_role(actor, "brand")
    return actor.account.id


def get_campaign_room(tx: Transaction, actor: Actor) -> Room:
    room = rooms.find_hosted_room(tx, _require_brand_id(actor), "campaign")
    if room is None:
        raise NotFoundError("room")
    return room


def has_name(campaign: Campaign, name: str) -> bool:
    return campaign.details.name.casefold() == name.casefold()


def _require_unique_name_and_capacity(
    tx: Transaction, brand_id: str, name: str, campaign_id: str | None = None
) -> None:
    accounts.get_or_raise(tx, brand_id, lock=True)
    other_campaigns = [
        campaign
        for campaign in campaigns.list_open_campaigns(tx, brand_id)
        if campaign.id != campaign_id
    ]
    if any(has_name(campaign, name) for campaign in other_campaigns):
        raise ConflictError(
            f"You already have an open campaign called “{name}”.", code="name_taken"
        )
    if len(other_campaigns) >= MAX_OPEN_CAMPAIGNS:
        raise ConflictError(f"At most {MAX_OPEN_CAMPAIGNS} campaigns can be open. Close one first.")


def upsert_campaign(
    tx: Transaction, brand_id: str, details: CampaignDetails, campaign_id: str | None = None
) -> Campaign:
    _require_unique_name_and_capacity(tx, brand_id, details.name, campaign_id)
    if campaign_id:
        campaign = get_owned_campaign(tx, brand_id, campaign_id)
        return campaigns.campaigns.update(tx, campaign, details=details)
    return campaigns.campaigns.insert(
        tx, Campaign(generate_id("cp"), brand_id, details, "open", tx.now)
    )


def save_campaign(
    tx: Transaction, actor: Actor, details: CampaignDetails, campaign_id: str | None = None
) -> Budget:
    return campaigns.load_budgets(
        tx, [upsert_campaign(tx, _require_brand_id(actor), details, campaign_id)]
    )[0]


def get_campaign(tx: Transaction, actor: Actor, campaign_id: str) -> Budget:
    return campaigns.load_budgets(tx, [get_owned_campaign(tx, actor.account.id, campaign_id)])[0]


def list_campaigns(tx: Transaction, actor: Actor, page: int) -> Page[Budget]:
    return campaigns.paginate_campaign_budgets(tx, _require_brand_id(actor), page)


def load_talent_names(tx: Transaction, budget: Budget) -> dict[str, str]:
    talents = map_accounts_by_id(tx, (offer.talent_id for offer in budget.offers))
    return {talent.id: talent.name for talent in talents.values()}


def set_campaign_open(tx: Transaction, actor: Actor, campaign_id: str, is_open: bool) -> Budget:
    """Reopen or close a campaign. A closed campaign keeps its deals and accepts no new ones."""
    accounts.get_or_raise(tx, actor.account.id, lock=True)
    campaign = get_owned_campaign(tx, actor.account.id, campaign_id)
    if is_open:
        _require_unique_name_and_capacity(tx, campaign.brand_id, campaign.details.name, campaign.id)
    campaigns.campaigns.update(tx, campaign, status="open" if is_open else "closed")
    return campaigns.load_budgets(tx, [campaign])[0]
