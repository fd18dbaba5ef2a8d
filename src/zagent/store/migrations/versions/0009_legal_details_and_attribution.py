"""Add legal details to accounts and offer versions, and an attribution to each user action."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

_ATTRIBUTED_TABLES = (
    "messages",
    "approvals",
    "decisions",
    "dispatches",
    "milestones",
    "mandates",
    "audit_entries",
)
_APPROVERS = """
    SELECT approvals.id, approver.id, approver.name, party.id, party.name, users.id
    FROM approvals
    JOIN offers ON offers.id = approvals.offer_id
    JOIN accounts AS approver ON approver.id = approvals.account_id
    JOIN accounts AS party ON party.id =
        CASE approvals.side WHEN 'host' THEN offers.talent_id ELSE offers.brand_id END
    LEFT JOIN memberships ON memberships.account_id = approver.id
    LEFT JOIN users ON users.id = memberships.user_id
    WHERE approver.role <> 'operator'
"""


def upgrade() -> None:
    for table_name, column_name in (
        ("accounts", "legal_details"),
        ("offer_versions", "talent_details"),
        ("offer_versions", "brand_details"),
    ):
        op.add_column(
            table_name, sa.Column(column_name, sa.Text(), nullable=False, server_default="{}")
        )
    for table_name in _ATTRIBUTED_TABLES:
        op.add_column(table_name, sa.Column("attribution", sa.Text()))
    op.add_column("approvals", sa.Column("user_email", sa.Text()))
    op.add_column("audit_entries", sa.Column("brand_name", sa.Text()))
    op.add_column("audit_entries", sa.Column("fee", sa.BigInteger()))
    op.add_column("audit_entries", sa.Column("currency", sa.Text()))
    _copy_billing_addresses(op.get_bind())
    op.drop_column("payouts", "billing_address")
    _fill_approval_attributions(op.get_bind())
    op.execute(
        "UPDATE audit_entries SET brand_name = (SELECT accounts.name FROM rooms "
        "JOIN accounts ON accounts.id = rooms.visitor_id WHERE rooms.id = audit_entries.room_id)"
    )


def _copy_billing_addresses(connection: sa.Connection) -> None:
    query = sa.text("SELECT account_id, billing_address FROM payouts WHERE billing_address <> ''")
    update = sa.text("UPDATE accounts SET legal_details = :details WHERE id = :id")
    for account_id, address in connection.execute(query).all():
        connection.execute(update, {"id": account_id, "details": json.dumps({"address": address})})


def _fill_approval_attributions(connection: sa.Connection) -> None:
    """Attribute each approval to the only user that its account had."""
    update = sa.text("UPDATE approvals SET attribution = :attribution WHERE id = :id")
    for row in connection.execute(sa.text(_APPROVERS)).all():
        approval_id, approver_id, approver_name, party_id, party_name, user_id = row
        attribution = {
            "user_id": user_id,
            "user_name": approver_name,
            "account_id": party_id,
            "account_name": party_name,
            "agency_name": None if approver_id == party_id else approver_name,
        }
        connection.execute(update, {"id": approval_id, "attribution": json.dumps(attribution)})
