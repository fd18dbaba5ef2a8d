"""Assigns deals to campaigns and computes budget warnings.

Nothing here writes to a pane, because the talent can read the brand's pane.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from zagent.actions.core.authorization import Actor, RoomAccess, authorize_room
from zagent.domain.campaigns import Budget, Campaign, is_committed
from zagent.domain.core.errors import ConflictError, NotFoundError
from zagent.domain.deals.offer import Offer
from zagent.domain.rooms.rooms import Room
from zagent.domain.terms.terms import Terms
from zagent.store.accounts import accounts
from zagent.store.campaigns import campaigns
from zagent.store.campaigns.campaigns import CampaignOffer, RoomCampaignChoice
from zagent.store.core.transaction import Transaction
from zagent.store.deals import offers


@dataclass(frozen=True)
class DealBudget:
    room_id: str
    choices: dict[str, str]
    """The names of the campaigns that the deal can be assigned to, by campaign id."""
    budget: Budget | None
    warning: str | None
    """The warning for the open offer, until the brand has approved it."""
    is_for_next_deal: bool
    """True if the room's offer has ended, so that the choice applies to its next deal."""


def get_owned_campaign(tx: Transaction, brand_id: str, campaign_id: str) -> Campaign:
    """Lock and return the campaign if `brand_id` owns it, or raise a not-found error."""
    campaign = campaigns.campaigns.get(tx, campaign_id, lock=True)
    if campaign is None or campaign.brand_id != brand_id:
        raise NotFoundError("campaign")
    return campaign


def _is_brand(access: RoomAccess) -> bool:
    is_brand_account = access.actor.account.role == "brand" and not access.is_participant
    return access.side == "visitor" and is_brand_account


def _find_active_offer(tx: Transaction, room: Room) -> Offer | None:
    offer = offers.find_current_offer(tx, room)
    return offer if offer and not offer.is_finished else None


def _assign_offer_to_campaign(tx: Transaction, offer: Offer, campaign_id: str | None) -> None:
    """Count `offer` against `campaign_id`, or against no campaign if it is None."""
    if offer.is_demo and not accounts.get_or_raise(tx, offer.brand_id).is_demo:
        return
    if previous_assignment := campaigns.campaign_offers.get(tx, offer.id):
        campaigns.campaign_offers.delete(tx, previous_assignment)
    if campaign_id:
        campaigns.campaign_offers.insert(tx, CampaignOffer(offer.id, campaign_id))


def _save_room_campaign(tx: Transaction, room: Room, campaign_id: str | None) -> None:
    if choice := campaigns.campaign_rooms.get(tx, room.id):
        campaigns.campaign_rooms.update(tx, choice, campaign_id=campaign_id)
    else:
        campaigns.campaign_rooms.insert(tx, RoomCampaignChoice(room.id, campaign_id))


def commit_offer_to_budget(tx: Transaction, room: Room, offer: Offer) -> None:
    """Count `offer` against the room's campaign. Call just before storing the brand's approval."""
    open_ids = [campaign.id for campaign in campaigns.list_open_campaigns(tx, offer.brand_id)]
    campaign_id = campaigns.load_campaign_assignments(tx, offer.brand_id, [room.id])[
        room.id
    ].resolve_campaign_id(open_ids)
    _assign_offer_to_campaign(tx, offer, campaign_id)
    if campaign_id:
        # Later versions of the offer stay in this campaign.
        _save_room_campaign(tx, room, campaign_id)


class _RoomBudgets:
    """The campaign budgets of a set of rooms, loaded in a fixed number of queries."""

    def __init__(
        self, tx: Transaction, brand_id: str, open_campaigns: list[Campaign], room_ids: set[str]
    ) -> None:
        self._open_ids = [campaign.id for campaign in open_campaigns]
        self._assignments = campaigns.load_campaign_assignments(tx, brand_id, room_ids)
        campaign_ids = {
            assignment.resolve_campaign_id(self._open_ids)
            for assignment in self._assignments.values()
        }
        loaded_budgets = campaigns.load_budgets(
            tx,
            campaigns.list_campaigns_by_id(
                tx, [campaign_id for campaign_id in campaign_ids if campaign_id]
            ),
        )
        self._budgets = {budget.campaign.id: budget for budget in loaded_budgets}

    def find_budget(self, room_id: str) -> Budget | None:
        return self._budgets.get(
            self._assignments[room_id].resolve_campaign_id(self._open_ids) or ""
        )

    def find_warning(self, room_id: str, terms: Terms) -> str | None:
        if (assignment := self._assignments.get(room_id)) is None:
            return None  # The reader is in Cc of another brand's deal.
        if budget := self.find_budget(room_id):
            return budget.format_warning(terms, assignment.committed_offer_id)
        has_opted_out = assignment.has_chosen and assignment.chosen_campaign_id is None
        if self._open_ids and not has_opted_out:
            return "This deal is in none of your campaigns, so no budget has been checked."
        return None


def find_deal_budget(tx: Transaction, actor: Actor, room_id: str) -> DealBudget | None:
    """Return the deal's budget status, or None unless `actor` is the room's brand."""
    access = authorize_room(tx, actor, room_id)
    if not _is_brand(access):
        return None
    open_campaigns = campaigns.list_open_campaigns(tx, access.account.id)
    room_budgets = _RoomBudgets(tx, access.account.id, open_campaigns, {room_id})
    budget = room_budgets.find_budget(room_id)
    selectable_campaigns = [budget.campaign, *open_campaigns] if budget else open_campaigns
    choices = {campaign.id: campaign.details.name for campaign in selectable_campaigns}
    offer, warning = _find_active_offer(tx, access.room), None
    if offer and not is_committed(offer):
        warning = room_budgets.find_warning(room_id, offer.terms)
    return DealBudget(room_id, choices, budget, warning, bool(access.room.offer_id) and not offer)


def compute_budget_warnings(
    tx: Transaction, actor: Actor, deals: Mapping[str, tuple[str, Terms]]
) -> dict[str, str | None]:
    """Return the warning for each room id and terms in `deals`, under the same key.

    The caller has authorized the rooms. Only a brand gets warnings, and only for its own rooms.
    """
    if actor.account.role != "brand" or not deals:
        return {}
    open_campaigns = campaigns.list_open_campaigns(tx, actor.account.id)
    room_ids = {room_id for room_id, _ in deals.values()}
    room_budgets = _RoomBudgets(tx, actor.account.id, open_campaigns, room_ids)
    return {key: room_budgets.find_warning(*deal) for key, deal in deals.items()}


def find_approval_warning(tx: Transaction, actor: Actor, offer: Offer, version: int) -> str | None:
    """Return the budget warning for the `version` of `offer` that `actor` has just approved."""
    if offer.brand_id != actor.account.id:
        return None
    terms = (offer.find_amendment(version) or offer).terms
    return compute_budget_warnings(tx, actor, {offer.id: (offer.room_id, terms)}).get(offer.id)


def compute_amendment_warnings(
    tx: Transaction, actor: Actor, amended_offers: Iterable[Offer]
) -> dict[str, str | None]:
    """Return, by offer id, the warning for each pending amendment that raises the brand's fee."""
    terms_by_id = {
        offer.id: offer.amendment.terms
        for offer in amended_offers
        if offer.amendment
        and offer.brand_id == actor.account.id
        and (offer.amendment.terms.fee or 0) > (offer.terms.fee or 0)
    }
    budgets = (
        campaigns.load_budgets(tx, campaigns.list_offer_campaigns(tx, terms_by_id))
        if terms_by_id
        else []
    )
    return {
        offer.id: budget.format_warning(terms_by_id[offer.id], offer.id)
        for budget in budgets
        for offer in budget.offers
        if offer.id in terms_by_id
    }


def assign_room_to_campaign(
    tx: Transaction, actor: Actor, room_id: str, campaign_id: str | None
) -> None:
    access = authorize_room(tx, actor, room_id)
    if not _is_brand(access):
        raise NotFoundError("room")
    campaign = get_owned_campaign(tx, access.account.id, campaign_id) if campaign_id else None
    if campaign and campaign.status != "open":
        raise ConflictError(f"“{campaign.details.name}” is closed. Reopen it to add a deal.")
    _save_room_campaign(tx, access.room, campaign_id)
    offer = _find_active_offer(tx, access.room)
    if offer and is_committed(offer):
        _assign_offer_to_campaign(tx, offer, campaign_id)
