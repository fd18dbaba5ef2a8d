"""Finds which of a user's accounts can open a link, such as one in an email."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from zagent.actions.core.authorization import Actor, authorize_room
from zagent.domain.accounts.accounts import Account
from zagent.domain.core.errors import ForbiddenError, NotFoundError
from zagent.store.campaigns.campaigns import campaigns
from zagent.store.core.transaction import Transaction
from zagent.store.deals.drafts import decisions, drafts
from zagent.store.deals.offers import offers
from zagent.store.users import list_user_accounts


def _find_room_id(tx: Transaction, resource_ids: Mapping[str, str]) -> str | None:
    for name, rows in (("offer_id", offers), ("decision_id", decisions), ("draft_id", drafts)):
        if name in resource_ids and (row := rows.get(tx, resource_ids[name])):
            return row.room_id
    return resource_ids.get("room_id")


def find_linked_account(
    tx: Transaction, actor: Actor, resource_ids: Mapping[str, str]
) -> Account | None:
    """Return the first account of the actor's user that can open the resource.

    `resource_ids` maps a name such as `room_id` or `offer_id` to its value. `actor.account` is
    tried first.
    """
    own_accounts = list_user_accounts(tx, actor.user.id) if actor.user else []
    room_id = _find_room_id(tx, resource_ids)
    campaign_id = resource_ids.get("campaign_id")
    campaign = campaigns.get(tx, campaign_id) if campaign_id else None
    for account in (actor.account, *own_accounts):
        if campaign and campaign.brand_id == account.id:
            return account
        if room_id:
            with suppress(NotFoundError, ForbiddenError):
                authorize_room(tx, replace(actor, account=account), room_id)
                return account
    return None
