"""Handlers for the campaign persona's tool calls and goal ruling."""

from pydantic import ValidationError

from zagent.actions.campaigns.manage import has_name, upsert_campaign
from zagent.actions.core.notifications import append_receipt
from zagent.agents.setup_tools import NoteCampaign
from zagent.domain.campaigns import CampaignDetails
from zagent.domain.conversations.views import View
from zagent.domain.core.errors import InvalidError, format_validation_error
from zagent.domain.core.money import format_money
from zagent.domain.rooms.goals import GoalRuling
from zagent.domain.rooms.message_data import NoticeFields
from zagent.domain.rooms.rooms import Room
from zagent.store.campaigns import campaigns
from zagent.store.campaigns.campaigns import CampaignNotes
from zagent.store.core.transaction import Transaction


def save_campaign_notes(tx: Transaction, room: Room, view: View, call: NoteCampaign) -> None:
    if notes := campaigns.campaign_notes.get(tx, room.id):
        campaigns.campaign_notes.update(tx, notes, details=notes.details | call.to_json())
    else:
        campaigns.campaign_notes.insert(tx, CampaignNotes(room.id, call.to_json()))


def apply_campaign_ruling(tx: Transaction, room: Room, ruling: GoalRuling) -> None:
    """Save the noted campaign if `ruling` is `met`. Delete the notes on `met` or `abandoned`."""
    notes = campaigns.campaign_notes.get(tx, room.id)
    if ruling == "met":
        if notes is None:
            raise InvalidError("There is no new campaign to save.")
        _save_campaign_from_notes(tx, room, notes)
    if notes and ruling in ("met", "abandoned"):
        campaigns.campaign_notes.delete(tx, notes)


def _save_campaign_from_notes(tx: Transaction, room: Room, notes: CampaignNotes) -> None:
    """Create a campaign from `notes`, or update the open campaign with the same name."""
    if room.tape or not room.listed:
        raise InvalidError("A demo room cannot save a real campaign.")
    name = notes.details.get("name", "")
    existing_campaign = next(
        (
            campaign
            for campaign in campaigns.list_open_campaigns(tx, room.host_id)
            if has_name(campaign, name)
        ),
        None,
    )
    values = (existing_campaign.details.to_json() if existing_campaign else {}) | notes.details
    if (
        existing_campaign
        and values["currency"] != existing_campaign.details.currency
        and "budget" not in notes.details
    ):
        raise InvalidError(
            f"Amounts are not converted. Give the budget in {values['currency']} too."
        )
    if missing_fields := [
        field_name for field_name in ("name", "budget", "currency") if field_name not in values
    ]:
        raise InvalidError(f"The campaign still needs a {' and a '.join(missing_fields)}.")
    try:
        details = CampaignDetails.model_validate(values)
    except ValidationError as error:
        raise InvalidError(
            f"The campaign is not saved: {format_validation_error(error)}."
        ) from None
    saved_campaign = upsert_campaign(
        tx, room.host_id, details, existing_campaign.id if existing_campaign else None
    )
    budget_text = format_money(details.budget, details.currency)
    text = (
        f"{'Changed' if existing_campaign else 'Saved'} “{details.name}”, with a private budget "
        f"of {budget_text}."
    )
    link = NoticeFields(href=f"/dashboard/campaigns/{saved_campaign.id}", label="Open campaign")
    append_receipt(tx, room.id, "host", text, **link)
