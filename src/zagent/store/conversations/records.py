"""Lazy access to a room's stored records, which are queried only when `build_view` needs them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from zagent.domain.accounts.accounts import Account
from zagent.domain.assets.assets import Asset
from zagent.domain.billing.invoices import Invoice
from zagent.domain.commitments import Commitment
from zagent.domain.conversations.views import View, build_view, get_window_start
from zagent.domain.core.values import Side
from zagent.domain.deals.drafts import Decision, Dispatch, Draft
from zagent.domain.deals.offer import Offer
from zagent.domain.desk.verdicts import Verdict
from zagent.domain.mandates.mandate import Mandate
from zagent.domain.media_kits.media_kit import MediaKit
from zagent.domain.memory.entries import MemoryEntry
from zagent.domain.rooms.rooms import Message, Pane, Room
from zagent.store import mandates, rooms
from zagent.store.accounts import accounts
from zagent.store.assets import list_recent_assets
from zagent.store.billing.invoices import list_deal_invoices
from zagent.store.campaigns import campaigns
from zagent.store.channels.mail import threads
from zagent.store.commitments import list_room_commitments
from zagent.store.core.transaction import Transaction
from zagent.store.deals import drafts, offers
from zagent.store.desk import list_rounds
from zagent.store.media_kits.media_kits import load_media_kit
from zagent.store.memory import memory
from zagent.store.onboarding import interviews


@dataclass(frozen=True)
class StoredRecords:
    tx: Transaction
    room: Room

    def get_account(self, side: Side) -> Account:
        return accounts.get_or_raise(self.tx, self.room.get_account_id(side))

    def get_pane(self, side: Side) -> Pane:
        return rooms.get_pane(self.tx, self.room.id, side)

    def list_messages(self, side: Side, after: int) -> list[Message]:
        return rooms.list_messages_after(self.tx, self.room.id, side, after)

    def list_memory_entries(self, side: Side) -> list[MemoryEntry]:
        return memory.list_newest_entries(self.tx, self.room.id, side)

    def list_decisions(self) -> list[Decision]:
        return drafts.list_open_decisions(self.tx, self.room.id)

    def list_drafts(self, side: Side) -> list[Draft]:
        return drafts.list_open_drafts(self.tx, self.room.id, side)

    def list_dispatches(self) -> list[Dispatch]:
        return drafts.list_recent_dispatches(self.tx, self.room.id)

    def find_mandate(self) -> Mandate | None:
        return mandates.find_room_mandate(self.tx, self.room)

    def get_media_kit(self) -> MediaKit:
        return load_media_kit(self.tx, self.room.host_id)

    def list_commitments(self) -> list[Commitment]:
        return list_room_commitments(self.tx, self.room)

    def list_assets(self, side: Side) -> list[Asset]:
        return (
            list_recent_assets(self.tx, self.room.id, side)
            if self.get_pane(side).asset_count
            else []
        )

    def get_worksheet(self) -> dict[str, Any]:
        if self.room.kind == "campaign":
            return campaigns.load_campaign_worksheet(self.tx, self.room.id, self.room.host_id)
        return interviews.load_interview_worksheet(self.tx, self.room.id)

    def find_offer(self) -> Offer | None:
        return offers.find_current_offer(self.tx, self.room)

    def list_invoices(self) -> list[Invoice]:
        return list_deal_invoices(self.tx, self.room.offer_id) if self.room.offer_id else []

    def find_verdict(self) -> Verdict | None:
        latest_rounds = list_rounds(self.tx, self.room, limit=1)
        return latest_rounds[0].verdict if latest_rounds else None

    def list_copied_addresses(self) -> list[str]:
        thread = threads.get(self.tx, self.room.id, "visitor", "")
        return thread.cc if thread else []


def _list_loaders(records: StoredRecords, side: Side) -> list[Callable[[], object]]:
    """Return the queries that nearly every view of a deal room needs."""
    if records.room.kind != "deal":
        return []
    return [
        partial(records.get_account, "host"),
        partial(records.get_account, "visitor"),
        partial(records.list_messages, side, get_window_start(records.get_pane(side).seq)),
        partial(records.list_memory_entries, side),
        partial(records.list_drafts, side),
        records.list_decisions,
        records.find_verdict,
        records.list_dispatches,
        records.find_offer,
        records.get_media_kit,
    ]


def load_view(tx: Transaction, room: Room, side: Side) -> View:
    records = StoredRecords(tx, room)
    with tx.prefetch(*_list_loaders(records, side)):
        return build_view(room, records, side, tx.now)
