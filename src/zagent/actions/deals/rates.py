"""Answers a brand's request for rates with the talent's list prices and media kit."""

from collections.abc import Sequence
from dataclasses import dataclass

from zagent.actions.accounts.accounts import get_public_talent
from zagent.actions.core.notifications import append_receipt, get_party_name
from zagent.actions.media_kits.media_kits import load_public_kit
from zagent.domain.core.errors import NotFoundError
from zagent.domain.desk.rate_card import list_rate_rows
from zagent.domain.media_kits.presentation import list_audience_rows
from zagent.domain.rooms.message_data import NoticeFields
from zagent.domain.rooms.rooms import Room
from zagent.store import mandates, rooms
from zagent.store.accounts import accounts
from zagent.store.core.transaction import Transaction

_RECENT_MESSAGE_COUNT = 20


def _format_rows(title: str, rows: Sequence[tuple[str, str]]) -> str:
    return f"{title}. {'; '.join(f'{label}: {value}' for label, value in rows)}." if rows else ""


@dataclass(frozen=True)
class KitSummary:
    """What a reply says of the talent's public page."""

    url: str
    path: str
    has_kit: bool
    audience_rows: list[tuple[str, str]]
    price_rows: list[tuple[str, str]]
    """Only the prices that the talent publishes."""

    def format_text(self) -> str:
        return f"{_format_rows('Audience', self.audience_rows)}\nMedia kit: {self.url}".lstrip()

    def build_button(self) -> NoticeFields:
        return {"href": self.path, "label": "Open the media kit"}


def find_kit_summary(tx: Transaction, room: Room) -> KitSummary | None:
    """Return the summary of the talent's z-link, or None if it is not public."""
    try:
        talent = get_public_talent(tx, accounts.get_or_raise(tx, room.host_id).handle)
    except NotFoundError:
        return None
    public_kit, path = load_public_kit(tx, talent), f"/z/{talent.handle}"
    # A list price could undercut the price that the talent has named for this deal.
    has_own_price = room.instructions.deal_mandate or room.instructions.counter
    return KitSummary(
        f"{tx.settings.public_url}{path}",
        path,
        not public_kit.kit.is_empty,
        list_audience_rows(public_kit.kit),
        [] if has_own_price else public_kit.list_price_rows(),
    )


def build_kit_introduction(tx: Transaction, room: Room) -> tuple[str, NoticeFields]:
    """Return the text and button that add the kit and its published prices to a no-model reply.

    Without a model the question is unknown, so they are added unless they were shown recently.
    """
    summary = None if room.paused or room.offer_id else find_kit_summary(tx, room)
    if not (summary and summary.has_kit):
        return "", {}
    first_seq = rooms.get_pane(tx, room.id, "visitor").seq - _RECENT_MESSAGE_COUNT
    recent_messages = rooms.list_messages_after(tx, room.id, "visitor", first_seq)
    if any(message.data.get("href") == summary.path for message in recent_messages):
        return "", summary.build_button()
    prices_text = _format_rows("Prices", summary.price_rows)
    return f"{prices_text}\n{summary.format_text()}".lstrip(), summary.build_button()


def list_room_rate_rows(
    tx: Transaction, room: Room, formats: Sequence[str]
) -> list[tuple[str, str]]:
    return list_rate_rows(mandates.find_room_mandate(tx, room), room.instructions, formats)


def format_room_rates(tx: Transaction, room: Room, formats: Sequence[str]) -> str:
    return _format_rows("Rates", list_room_rate_rows(tx, room, formats))


def share_rates(tx: Transaction, room: Room, formats: Sequence[str]) -> None:
    """Append the kit and the list prices of `formats`, or the main formats, to the visitor pane."""
    fields: NoticeFields = {"rates": list(formats)}
    if not (text := format_room_rates(tx, room, formats)):
        text = f"{get_party_name(tx, room, 'host')} prices this kind of work from the brief."
        fields["email_text"] = text
    if (summary := find_kit_summary(tx, room)) and summary.has_kit:
        text += f"\n{summary.format_text()}"
        fields |= summary.build_button()
    append_receipt(tx, room.id, "visitor", text, **fields)
