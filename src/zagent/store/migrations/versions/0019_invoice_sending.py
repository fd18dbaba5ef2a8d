"""Add invoice settings and sending state, and create the invoices of deals that are booked.

Each such deal keeps the number, date and due date that its invoice was derived with.
"""

import json
from datetime import UTC, date, datetime, timedelta
from typing import Any

import sqlalchemy as sa
from alembic import op

from zagent.domain.terms.formats import get_format

revision = "0019"
down_revision = "0018"

_BOOKED_DEALS = sa.text("""
    SELECT offers.id, offers.room_id, offers.talent_id, offers.brand_id, offers.terms,
        offers.booked_at, versions.talent_name, versions.brand_name, versions.talent_details,
        versions.brand_details, talent.legal_details AS current_talent_details,
        brand.legal_details AS current_brand_details, payouts.payment_details,
        deal_progress.money, deal_progress.outcome
    FROM offers
    JOIN offer_versions AS versions
        ON versions.offer_id = offers.id AND versions.version = offers.version
    JOIN accounts AS talent ON talent.id = offers.talent_id
    JOIN accounts AS brand ON brand.id = offers.brand_id
    LEFT JOIN payouts ON payouts.account_id = offers.talent_id
    LEFT JOIN deal_progress ON deal_progress.offer_id = offers.id
    WHERE offers.booked_at IS NOT NULL AND NOT offers.is_demo
        AND offers.id NOT IN (SELECT offer_id FROM deal_billings)
""").columns(booked_at=sa.DateTime(timezone=True))
_MILESTONES = sa.text(
    "SELECT what, created_at FROM milestones WHERE offer_id = :offer_id ORDER BY id"
).columns(created_at=sa.DateTime(timezone=True))
_RENAME_FOLLOW_UP = sa.text(
    "UPDATE follow_ups SET name = :new_name WHERE room_id = :room_id AND name = :old_name"
)
_RIGHTS_LABELS = {
    "paid_usage_days": "Paid usage",
    "organic_usage_days": "Organic usage",
    "whitelisting_days": "Whitelisting",
    "exclusivity_days": "Exclusivity",
}
_DIRECT_STATES = ("paid", "owed_back", "sent_back", "returned")
_STRIPE_STATES = ("held", "released", "refunded")
_REFUNDED_STATES = ("returned", "refunded")
_PAYMENT_EVENTS = ("confirm-paid", "card-paid")


def upgrade() -> None:
    op.add_column("invoices", sa.Column("sent_at", sa.DateTime(timezone=True)))
    op.add_column("invoices", sa.Column("emailed_to", sa.Text()))
    op.add_column("invoices", sa.Column("email_error", sa.Text()))
    op.add_column(
        "invoices",
        sa.Column("reminders_enabled", sa.Boolean(), nullable=False, server_default=sa.true()),
    )
    op.create_table(
        "invoice_settings",
        sa.Column("account_id", sa.Text(), nullable=False),
        sa.Column("prefix", sa.Text(), nullable=False),
        sa.Column("sends_automatically", sa.Boolean(), nullable=False),
        sa.Column("reply_email", sa.Text()),
        _define_account_key("invoice_settings"),
        sa.PrimaryKeyConstraint("account_id", name="pk_invoice_settings"),
    )
    op.create_table(
        "invoice_attachments",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("account_id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("size", sa.Integer(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        _define_account_key("invoice_attachments"),
        sa.PrimaryKeyConstraint("id", name="pk_invoice_attachments"),
    )
    op.create_index("ix_invoice_attachments_account_id", "invoice_attachments", ["account_id"])
    connection, metadata = op.get_bind(), sa.MetaData()
    if deals := connection.execute(_BOOKED_DEALS).all():
        metadata.reflect(connection, only=["deal_billings", "credit_notes", "invoice_payments"])
    for deal in deals:
        for table_name, values in _build_deal_rows(connection, deal):
            connection.execute(metadata.tables[table_name].insert(), values)


def _define_account_key(table_name: str) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint(
        ["account_id"], ["accounts.id"], name=f"fk_{table_name}_account_id", ondelete="CASCADE"
    )


def _convert_to_date(value: datetime) -> date:
    return (value.astimezone(UTC) if value.tzinfo else value).date()


def _merge_details(name: str, booked_json: str, current_json: str) -> dict[str, str]:
    """Return the booked details, with any address or tax id that the party has added since."""
    booked_details = {key: value for key, value in json.loads(booked_json).items() if value}
    return {**json.loads(current_json), "legal_name": name, **booked_details}


def _describe_terms(terms: dict[str, Any]) -> str:
    deliverables = []
    for deliverable in terms.get("deliverables") or ():
        quantity, spec = deliverable.get("quantity", 1), get_format(deliverable["format"])
        deliverables.append(f"{quantity} {spec.label if quantity == 1 else spec.plural}")
    rights = [
        f"{label}: {days} day{'s' if days > 1 else ''}"
        for name, label in _RIGHTS_LABELS.items()
        if (days := terms.get(name))
    ]
    return "\n".join([", ".join(deliverables), *rights])


def _build_deal_rows(connection: sa.Connection, deal: Any) -> list[tuple[str, dict[str, Any]]]:
    """Return the deal's new rows with their table names, and rename its sent reminders."""
    terms = json.loads(deal.terms)
    customer = _merge_details(deal.brand_name, deal.brand_details, deal.current_brand_details)
    billing = {
        "offer_id": deal.id,
        "issuer_id": deal.talent_id,
        "customer": json.dumps(customer),
        "po_number": "",
        "commission_percent": 0,
    }
    rows: list[tuple[str, dict[str, Any]]] = [("deal_billings", billing)]
    if not (fee := terms.get("fee")):
        return rows

    id_suffix = deal.id.partition("_")[2]
    invoice_id, issued_on = f"in_{id_suffix}", _convert_to_date(deal.booked_at)
    number = f"{issued_on:%Y%m%d}-{deal.id[-6:].upper()}"
    milestones = connection.execute(_MILESTONES, {"offer_id": deal.id}).all()

    def find_last_date(*events: str) -> date:
        dates = [row.created_at for row in milestones if row.what in events]
        return _convert_to_date(dates[-1] if dates else milestones[-1].created_at)

    payments = []
    if deal.money in (*_DIRECT_STATES, *_STRIPE_STATES):
        payments.append((fee, find_last_date(*_PAYMENT_EVENTS)))
    if deal.money in _REFUNDED_STATES:
        payments.append((-fee, find_last_date()))
    is_cancelled = deal.outcome == "CANCELLED"
    paid_amount, due_days = sum(amount for amount, _ in payments), terms.get("payment_days")
    parties = {
        "issuer": _merge_details(
            deal.talent_name, deal.talent_details, deal.current_talent_details
        ),
        "customer": customer,
        "payment_details": deal.payment_details or "",
    }
    shared_values = {
        "offer_id": deal.id,
        "talent_id": deal.talent_id,
        "issuer_id": deal.talent_id,
        "currency": terms["currency"],
        "created_at": deal.booked_at,
    }
    invoice = {
        **shared_values,
        "id": invoice_id,
        "room_id": deal.room_id,
        "brand_id": deal.brand_id,
        "position": 1,
        "kind": "instalment",
        "description": _describe_terms(terms),
        "trigger": "booking",
        "due_days": due_days or 0,
        "net_amount": fee,
        "tax_percent": 0,
        "tax_amount": 0,
        "status": "void" if is_cancelled else "paid" if paid_amount else "sent",
        "credited_net_amount": fee if is_cancelled else 0,
        "credited_tax_amount": 0,
        "paid_amount": paid_amount,
        "number": number,
        "issued_on": issued_on,
        "due_on": None if due_days is None else issued_on + timedelta(due_days),
        "parties": json.dumps(parties),
        "sent_at": deal.booked_at,
    }
    rows.append(("invoices", invoice))
    for index, (amount, received_on) in enumerate(payments):
        payment = {
            **shared_values,
            "id": f"ip_{id_suffix}{index}",
            "invoice_id": invoice_id,
            "method": "direct" if deal.money in _DIRECT_STATES else "stripe",
            "amount": amount,
            "net_amount": amount,
            "commission_amount": 0,
            "received_on": received_on,
        }
        rows.append(("invoice_payments", payment))
    if is_cancelled:
        credit_note = {
            "id": f"cn_{id_suffix}",
            "invoice_id": invoice_id,
            "offer_id": deal.id,
            "number": f"CN-{number}",
            "net_amount": fee,
            "tax_amount": 0,
            "reason": "The deal was cancelled.",
            "issued_on": find_last_date("cancel", "agree-cancellation", "refund", "void"),
        }
        rows.append(("credit_notes", credit_note))
    _rename_sent_reminders(connection, deal, invoice_id, [row.what for row in milestones])
    return rows


def _rename_sent_reminders(
    connection: sa.Connection, deal: Any, invoice_id: str, events: list[str]
) -> None:
    """Rename the payment reminders since the last denied claim, so that they do not repeat.

    An old name ends in the deal's milestone count at the time, and a new one in its denial count.
    """
    denial_positions = [index for index, event in enumerate(events, 1) if event == "deny-paid"]
    for suffix in ("", ":last"):
        for milestone_count in range(max(denial_positions, default=0), len(events) + 1):
            params = {
                "room_id": deal.room_id,
                "old_name": f"mark-paid:{deal.id}:{milestone_count}{suffix}",
                "new_name": f"invoice:{invoice_id}:{len(denial_positions)}{suffix}",
            }
            if connection.execute(_RENAME_FOLLOW_UP, params).rowcount:
                break
