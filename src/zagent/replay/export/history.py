"""Loads every stored record of a deal room in one transaction, for export."""

from dataclasses import dataclass
from datetime import date, datetime

from zagent.domain.accounts.accounts import Account
from zagent.domain.billing.invoices import Invoice, InvoicePayment
from zagent.domain.billing.sales import SalesReport
from zagent.domain.core.errors import InvalidError, NotFoundError
from zagent.domain.core.runs import Run
from zagent.domain.deals.deliverables import DeliverableItem
from zagent.domain.deals.drafts import Decision, Dispatch, Draft
from zagent.domain.deals.offer import Approval, Offer, OfferVersion
from zagent.domain.desk.verdicts import Round
from zagent.domain.mandates.mandate import Mandate
from zagent.domain.memory.entries import MemoryEntry
from zagent.domain.rooms.rooms import Message, Room
from zagent.replay.parser import parse_script
from zagent.store import mandates, rooms
from zagent.store.accounts import accounts
from zagent.store.billing.invoices import list_deal_invoices, list_deal_payments
from zagent.store.billing.sales import list_deal_sales_reports
from zagent.store.core import runs
from zagent.store.core.rows import RowMapper
from zagent.store.core.transaction import Transaction
from zagent.store.deals import drafts, offers
from zagent.store.deals.deliverables import list_deal_items
from zagent.store.desk import list_rounds
from zagent.store.memory import memory
from zagent.store.tapes import tapes

_NO_LIMIT = 2**31 - 1


@dataclass(frozen=True)
class RoomHistory:
    room: Room
    talent: Account
    brand: Account
    mandates: list[tuple[datetime, Mandate]]
    """Pairs of creation time and mandate, oldest first."""
    messages: list[Message]
    runs: list[Run]
    rounds: list[Round]
    memory_entries: list[MemoryEntry]
    drafts: list[Draft]
    decisions: list[Decision]
    dispatches: list[Dispatch]
    offers: list[Offer]
    versions: list[OfferVersion]
    approvals: list[Approval]
    items: list[DeliverableItem]
    """The items, sales reports, invoices and payments are those of the newest offer."""
    sales_reports: list[SalesReport]
    invoices: list[Invoice]
    payments: list[InvoicePayment]
    first_day: date
    """The day on which the room was created, in its script's calendar if it has one."""

    def get_date(self, timestamp: datetime) -> date:
        return self.first_day + (timestamp.date() - self.room.created_at.date())


def _find_first_day(tx: Transaction, room: Room) -> date:
    # `tape.days_ahead` is relative to the real clock, which a replay's timestamps do not follow.
    if room.tape is None:
        return room.created_at.date()
    return parse_script(tapes.get_or_raise(tx, room.tape.tape_id).source).today


def load_room_history(tx: Transaction, room_id: str) -> RoomHistory:
    room = rooms.rooms.get(tx, room_id)
    if room is None:
        raise NotFoundError("room")
    if room.kind != "deal":
        raise InvalidError(f"Only a deal room can be exported, and this is a {room.kind} room.")

    def list_matching_rows[T](
        rows: RowMapper[T], column: str = "room_id", value: str = room_id
    ) -> list[T]:
        return rows.fetch_all(tx, rows.select_by(column).order_by(rows.c.id), **{column: value})

    room_offers = offers.list_room_offers(tx, room_id)
    newest_offer_id = room_offers[0].id if room_offers else ""
    mandate_versions = mandates.list_mandate_versions(tx, room.host_id, _NO_LIMIT)[::-1]
    room_for_all_deals = Room(room.id, room.kind, room.host_id, room.visitor_id, room.created_at)
    return RoomHistory(
        room=room,
        talent=accounts.get_or_raise(tx, room.host_id),
        brand=accounts.get_or_raise(tx, room.get_account_id("visitor")),
        mandates=(
            [(room.created_at, room.mandate)]
            if room.mandate
            else [
                (record.created_at, record.mandate) for record in mandate_versions if record.mandate
            ]
        ),
        messages=[
            record
            for side in room.sides
            for record in rooms.list_visible_messages(tx, room_id, side, _NO_LIMIT)
        ],
        runs=runs.list_room_runs(tx, room_id),
        rounds=list_rounds(tx, room_for_all_deals, _NO_LIMIT),
        memory_entries=[
            entry for side in room.sides for entry in memory.list_pane_entries(tx, room_id, side)
        ],
        drafts=list_matching_rows(drafts.drafts),
        decisions=list_matching_rows(drafts.decisions),
        dispatches=list_matching_rows(drafts.dispatches),
        offers=room_offers,
        versions=[
            record for offer in room_offers for record in offers.list_offer_versions(tx, offer.id)
        ],
        approvals=[
            approval
            for offer in room_offers
            for approval in list_matching_rows(offers.approvals, "offer_id", offer.id)
        ],
        first_day=_find_first_day(tx, room),
        items=list_deal_items(tx, newest_offer_id),
        sales_reports=list_deal_sales_reports(tx, newest_offer_id),
        invoices=list_deal_invoices(tx, newest_offer_id),
        payments=list_deal_payments(tx, newest_offer_id),
    )
