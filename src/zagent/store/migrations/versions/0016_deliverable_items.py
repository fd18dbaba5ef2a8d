"""Add deliverable items and sales reports, and give each booked deal its items."""

import json
import re
from collections.abc import Iterator
from datetime import UTC, date, datetime
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0016"
down_revision = "0015"

_MAX_SEPARATE_ITEMS = 200
_HOURLY_FORMATS = ("work_hour", "livestream_hour")
_URL_PATTERN = re.compile(r"https?://[\w.-]+(?::\d+)?(?:/[!-\[\]-~]{0,1500})?")


def upgrade() -> None:
    items = op.create_table(
        "deliverable_items",
        *_define_deal_columns("deliverable_items"),
        sa.Column("talent_id", sa.Text(), nullable=False),
        sa.Column("format", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("quantity", sa.Integer(), nullable=False),
        sa.Column("due_on", sa.Date()),
        sa.Column("url", sa.Text()),
        sa.Column("live_on", sa.Date()),
    )
    op.create_index("ix_deliverable_items_offer_id", "deliverable_items", ["offer_id"])
    op.create_index(
        "ix_deliverable_items_talent_id_due_on", "deliverable_items", ["talent_id", "due_on"]
    )
    op.create_table(
        "sales_reports",
        *_define_deal_columns("sales_reports"),
        sa.Column("starts_on", sa.Date(), nullable=False),
        sa.Column("ends_on", sa.Date(), nullable=False),
        sa.Column("sales_amount", sa.BigInteger(), nullable=False),
        sa.Column("share_amount", sa.BigInteger(), nullable=False),
        sa.Column("invoice_id", sa.Text()),
        sa.Column("reported_by", sa.Text(), nullable=False),
        sa.Column("attribution", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
    )
    op.create_index("ix_sales_reports_offer_id", "sales_reports", ["offer_id"])
    if rows := list(_iter_item_rows(op.get_bind())):
        op.bulk_insert(items, rows)
    _copy_sent_reminders(op.get_bind(), rows)


def _define_deal_columns(table_name: str) -> list[Any]:
    return [
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("offer_id", sa.Text(), nullable=False),
        sa.Column("room_id", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=f"pk_{table_name}"),
        sa.ForeignKeyConstraint(
            ["offer_id"], ["offers.id"], name=f"fk_{table_name}_offer_id", ondelete="CASCADE"
        ),
    ]


def _get_utc_date(timestamp: datetime) -> date:
    return (timestamp.astimezone(UTC) if timestamp.tzinfo else timestamp).date()


def _iter_item_rows(connection: sa.Connection) -> Iterator[dict[str, Any]]:
    """Yield each booked deal's items. Its first delivery gives them their live date."""
    delivery_query = sa.text(
        "SELECT offer_id, note, created_at FROM milestones WHERE what = 'deliver' ORDER BY id DESC"
    ).columns(created_at=sa.DateTime(timezone=True))
    first_deliveries = {row.offer_id: row for row in connection.execute(delivery_query)}
    offer_query = "SELECT id, room_id, talent_id, terms FROM offers WHERE booked_at IS NOT NULL"
    for offer in connection.execute(sa.text(offer_query)).all():
        terms, delivery = json.loads(offer.terms), first_deliveries.get(offer.id)
        quantities = {
            entry["format"]: entry["quantity"] for entry in terms.get("deliverables") or ()
        }
        post_count = sum(count for name, count in quantities.items() if name not in _HOURLY_FORMATS)
        due_text = terms.get("due_on") or terms.get("starts_on")
        has_url = delivery and post_count == 1 and _URL_PATTERN.fullmatch(delivery.note)
        for format_index, (format_name, total) in enumerate(quantities.items()):
            is_grouped = post_count > _MAX_SEPARATE_ITEMS or format_name in _HOURLY_FORMATS
            quantity = total if is_grouped else 1
            for number in range(1, total + 1, quantity):
                yield {
                    "id": f"it_{offer.id.partition('_')[2]}{format_index:02x}{number:02x}",
                    "offer_id": offer.id,
                    "room_id": offer.room_id,
                    "talent_id": offer.talent_id,
                    "format": format_name,
                    "number": number,
                    "quantity": quantity,
                    "due_on": due_text and date.fromisoformat(due_text),
                    "url": delivery.note if delivery and has_url else None,
                    "live_on": _get_utc_date(delivery.created_at) if delivery else None,
                }


def _copy_sent_reminders(connection: sa.Connection, item_rows: list[dict[str, Any]]) -> None:
    """Record each sent reminder to deliver as one for the items, so that it is not sent again."""
    due_dates = {row["offer_id"]: row["due_on"] for row in item_rows}
    sent_query = sa.text("SELECT room_id, name FROM follow_ups WHERE name LIKE 'deliver:%'")
    copies = set()
    for room_id, name in connection.execute(sent_query).all():
        _, offer_id, _, *suffix = name.split(":")
        if due_on := due_dates.get(offer_id):
            copies.add((room_id, ":".join(["items", offer_id, str(due_on), *suffix])))
    insert = sa.text("INSERT INTO follow_ups (room_id, name) VALUES (:room_id, :name)")
    for room_id, name in copies:
        connection.execute(insert, {"room_id": room_id, "name": name})
