"""Replace a deal's stored payment state by links from its claims and checkouts to its invoice."""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0021"
down_revision = "0020"

# Every deal that was booked before payment schedules has one invoice, for the whole fee.
_FIRST_INVOICE = "(SELECT {} FROM invoices WHERE offer_id = {}.offer_id AND position = 1)"
_UPDATES = (
    f"UPDATE checkouts SET invoice_id = {_FIRST_INVOICE.format('id', 'checkouts')}",
    f"UPDATE milestones SET amount = {_FIRST_INVOICE.format('net_amount', 'milestones')}",
    f"""UPDATE deal_progress
        SET claimed_invoice_id = {_FIRST_INVOICE.format("id", "deal_progress")},
            is_claim_denied = (money = 'unpaid')
        WHERE money = 'claimed'
            OR (money = 'unpaid' AND ever_claimed AND coalesce(outcome, '') != 'CANCELLED')""",
    "UPDATE deal_progress SET refund = 'sent' WHERE money = 'sent_back'",
    "UPDATE deal_progress SET refund = 'confirmed' WHERE money = 'returned'",
)
_PAID_CHECKOUTS = sa.text("""
    SELECT checkouts.id, checkouts.offer_id, invoice_id, state, amount, refunded, money, number
    FROM checkouts
    JOIN deal_progress ON deal_progress.offer_id = checkouts.offer_id
    JOIN invoices ON invoices.id = checkouts.invoice_id
    WHERE amount = net_amount AND money IN ('held', 'released', 'refunded')
    ORDER BY checkouts.id
""")
# The states that the deal's own payment can be in, most likely first. Others were not due.
_APPLIED_STATES = {
    "held": ("held", "settled"),
    "released": ("paying_out", "paid_out", "settled"),
    "refunded": ("refunding", "refunded", "settled"),
}
_DELETE_REFUND = sa.text("DELETE FROM invoice_payments WHERE invoice_id = :id AND amount < 0")
_INSERT_REFUND = sa.text("""
    INSERT INTO invoice_payments (id, invoice_id, offer_id, talent_id, issuer_id, method, currency,
        amount, net_amount, commission_amount, received_on, created_at)
    SELECT id || 'r', invoice_id, offer_id, talent_id, issuer_id, method, currency,
        :amount, :amount, 0, received_on, created_at
    FROM invoice_payments WHERE invoice_id = :id AND amount > 0
""").bindparams(sa.bindparam("amount", type_=sa.BigInteger()))
_INSERT_CREDIT_NOTE = sa.text("""
    INSERT INTO credit_notes (id, invoice_id, offer_id, number, net_amount, tax_amount, reason,
        issued_on)
    VALUES (:id, :invoice_id, :offer_id, :number, :amount, 0, 'Refunded by the operator', :today)
""").bindparams(sa.bindparam("today", type_=sa.Date()))


def upgrade() -> None:
    op.add_column("checkouts", sa.Column("invoice_id", sa.Text()))
    op.add_column("checkouts", _define_flag("is_applied"))
    op.add_column("milestones", sa.Column("amount", sa.BigInteger()))
    op.add_column("invoice_payments", sa.Column("offsets_id", sa.Text()))
    op.add_column("deal_progress", sa.Column("claimed_invoice_id", sa.Text()))
    op.add_column("deal_progress", _define_flag("is_claim_denied"))
    op.add_column("deal_progress", sa.Column("refund", sa.Text()))
    connection = op.get_bind()
    for statement in _UPDATES:
        connection.execute(sa.text(statement))
    candidates = [
        row
        for row in connection.execute(_PAID_CHECKOUTS)
        if row.state in _APPLIED_STATES[row.money]
    ]
    candidates.sort(key=lambda row: _APPLIED_STATES[row.money].index(row.state))
    for checkout in {row.offer_id: row for row in reversed(candidates)}.values():
        _apply_checkout(connection, checkout)
    op.drop_column("deal_progress", "money")


def _define_flag(name: str) -> sa.Column[bool]:
    return sa.Column(name, sa.Boolean(), nullable=False, server_default=sa.false())


def _apply_checkout(connection: sa.Connection, checkout: Any) -> None:
    """Link `checkout` to its invoice, whose payments must equal what Stripe has yet to refund."""

    def update(table_name: str, row_id: str, column_name: str, value: int) -> None:
        statement = f"UPDATE {table_name} SET {column_name} = :value WHERE id = :id"
        connection.execute(sa.text(statement), {"value": value, "id": row_id})

    update("checkouts", checkout.id, "is_applied", True)
    if checkout.state not in ("held", "paying_out", "refunding"):
        return
    invoice_id, refunded = checkout.invoice_id, checkout.refunded
    connection.execute(_DELETE_REFUND, {"id": invoice_id})
    update("invoices", invoice_id, "paid_amount", checkout.amount - refunded)
    if refunded:
        connection.execute(_INSERT_REFUND, {"id": invoice_id, "amount": -refunded})
    if refunded and checkout.state != "refunding":
        update("invoices", invoice_id, "credited_net_amount", refunded)
        credit_note = {
            "id": f"cn_{invoice_id.partition('_')[2]}",
            "invoice_id": invoice_id,
            "offer_id": checkout.offer_id,
            "number": f"CN-{checkout.number}",
            "amount": refunded,
            "today": datetime.now(UTC).date(),
        }
        connection.execute(_INSERT_CREDIT_NOTE, credit_note)
