"""Blocking a lead's sender for a talent or for a whole agency."""

from dataclasses import replace
from typing import Literal

from zagent.actions.channels.mail.leads import lock_visible_lead, refresh_room_block
from zagent.actions.core.authorization import (
    Actor,
    authorize_account,
    authorize_talent,
    require_role,
)
from zagent.domain.channels.channels import SenderBlock
from zagent.domain.core.errors import ConflictError, ForbiddenError, InvalidError, NotFoundError
from zagent.store import rooms
from zagent.store.accounts import accounts
from zagent.store.channels import leads as lead_store
from zagent.store.channels.leads import sender_blocks
from zagent.store.core.columns import generate_id
from zagent.store.core.transaction import Transaction

BlockScope = Literal["talent", "agency"]
MAX_BLOCKS_PER_ACCOUNT = 10_000


def _authorize_block_owner(tx: Transaction, actor: Actor, owner_id: str, audit_action: str) -> None:
    if owner_id != actor.account.id:
        handle = accounts.get_or_raise(tx, owner_id).handle
        access = authorize_talent(tx, replace(actor, acting_for=handle), audit_action)
    else:
        access = authorize_account(tx, actor)
    access.require_permission("person")


def _refresh_rooms(tx: Transaction, block: SenderBlock) -> None:
    for room_id in lead_store.list_sender_room_ids(tx, block):
        refresh_room_block(tx, rooms.lock_room(tx, room_id))


def block_lead_sender(
    tx: Transaction,
    actor: Actor,
    lead_id: str,
    scope: BlockScope | None = None,
    whole_domain: bool = False,
) -> SenderBlock:
    """Block the lead's reply address. `scope` defaults to the account that the actor acts as."""
    # A room that is being opened for this sender must not miss the block.
    tx.require_exclusive_lock()
    lead = lock_visible_lead(tx, actor, lead_id)
    is_agency = authorize_account(tx, actor).account.role == "agency"
    if scope == "agency" and actor.account.role != "agency":
        raise ForbiddenError("Only an agency can block a sender for its whole roster.")
    is_agency_wide = scope == "agency" or (scope is None and is_agency)
    owner_id = actor.account.id if is_agency_wide else lead.talent_id
    if owner_id is None:
        raise InvalidError("This lead has no talent, so `scope` must be `agency`.")
    _authorize_block_owner(tx, actor, owner_id, "blocked a sender")
    sender = lead.blockable_domain if whole_domain else lead.address
    if sender is None:
        raise InvalidError(f"{lead.address} has a free-mail domain. Block only the address.")
    query = sender_blocks.select_by("account_id", "sender")
    block = sender_blocks.fetch_first(tx, query, account_id=owner_id, sender=sender)
    if block is None:
        if lead_store.count_blocks(tx, owner_id) >= MAX_BLOCKS_PER_ACCOUNT:
            raise ConflictError(f"The limit is {MAX_BLOCKS_PER_ACCOUNT} blocks. Remove one first.")
        block = sender_blocks.insert(tx, SenderBlock(generate_id("blk"), owner_id, sender, tx.now))
    _refresh_rooms(tx, block)
    lead_store.dismiss_sender_leads(tx, block)
    return block


def remove_block(tx: Transaction, actor: Actor, block_id: str) -> SenderBlock:
    """Delete the block and reopen its rooms. Email that was dropped is not recovered."""
    tx.require_exclusive_lock()
    require_role(actor, "talent", "agency")
    query = lead_store.select_visible_blocks(authorize_account(tx, actor).account.id)
    block = sender_blocks.fetch_first(tx, query.where(sender_blocks.c.id == block_id))
    if block is None:
        raise NotFoundError("block")
    _authorize_block_owner(tx, actor, block.account_id, "unblocked a sender")
    sender_blocks.delete(tx, block)
    _refresh_rooms(tx, block)
    return block
