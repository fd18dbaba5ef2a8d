"""Store hand-overs, aliases, emails that await confirmation, and the morning digest's settings."""

import sqlalchemy as sa
from alembic import op

revision = "0023"
down_revision = "0022"


def _build_foreign_key(table: str, column: str, target_table: str) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint(
        [column], [f"{target_table}.id"], name=f"fk_{table}_{column}", ondelete="CASCADE"
    )


def upgrade() -> None:
    op.create_table(
        "handovers",
        sa.Column("room_id", sa.Text(), nullable=False),
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.Column("message_id", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("room_id", "user_id", name="pk_handovers"),
        _build_foreign_key("handovers", "room_id", "rooms"),
    )
    op.create_index("ix_handovers_message_id", "handovers", ["message_id"])
    op.create_table(
        "email_aliases",
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.Column("address", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("user_id", "address", name="pk_email_aliases"),
        _build_foreign_key("email_aliases", "user_id", "users"),
    )
    op.create_index("ix_email_aliases_address", "email_aliases", ["address"])
    op.create_table(
        "unconfirmed_emails",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("account_id", sa.Text(), nullable=False),
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("sender", sa.Text(), nullable=False),
        sa.Column("addressees", sa.JSON(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("talent_id", sa.Text()),
        sa.Column("room_id", sa.Text()),
        sa.Column("is_private", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_unconfirmed_emails"),
        _build_foreign_key("unconfirmed_emails", "account_id", "accounts"),
        _build_foreign_key("unconfirmed_emails", "room_id", "rooms"),
    )
    op.create_index("ix_unconfirmed_emails_user_id", "unconfirmed_emails", ["user_id"])
    op.create_table(
        "digest_settings",
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.Column("is_enabled", sa.Boolean(), nullable=False),
        sa.Column("time_zone", sa.Text()),
        sa.Column("processed_on", sa.Date()),
        sa.PrimaryKeyConstraint("user_id", name="pk_digest_settings"),
        _build_foreign_key("digest_settings", "user_id", "users"),
    )
