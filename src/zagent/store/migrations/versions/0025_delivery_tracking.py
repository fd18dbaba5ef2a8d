"""Record sent emails and SMS, so that a bounce or a carrier's rejection can be matched."""

import sqlalchemy as sa
from alembic import op

revision = "0025"
down_revision = "0024"


def _define_foreign_key(table: str, column: str, target: str) -> sa.ForeignKeyConstraint:
    name = f"fk_{table}_{column}"
    return sa.ForeignKeyConstraint([column], [f"{target}.id"], name=name, ondelete="CASCADE")


def upgrade() -> None:
    op.create_table(
        "sent_emails",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("message_id", sa.Text(), nullable=False),
        sa.Column("purpose", sa.Text(), nullable=False),
        sa.Column("recipient", sa.Text(), nullable=False),
        sa.Column("room_id", sa.Text(), nullable=True),
        sa.Column("account_id", sa.Text(), nullable=True),
        sa.Column("origin", sa.JSON(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("has_bounced", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_sent_emails"),
        _define_foreign_key("sent_emails", "room_id", "rooms"),
        _define_foreign_key("sent_emails", "account_id", "accounts"),
    )
    for column in ("message_id", "room_id", "account_id", "created_at"):
        op.create_index(f"ix_sent_emails_{column}", "sent_emails", [column])
    op.create_table(
        "sent_sms",
        sa.Column("sid", sa.Text(), nullable=False),
        sa.Column("account_id", sa.Text(), nullable=False),
        sa.Column("number", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("room_id", sa.Text(), nullable=True),
        sa.Column("body", sa.Text(), nullable=False),
        sa.Column("reply_codes", sa.JSON(), nullable=False),
        sa.Column("is_reply", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("sid", name="pk_sent_sms"),
        _define_foreign_key("sent_sms", "room_id", "rooms"),
        _define_foreign_key("sent_sms", "account_id", "accounts"),
    )
    for column in ("room_id", "account_id"):
        op.create_index(f"ix_sent_sms_{column}", "sent_sms", [column])
