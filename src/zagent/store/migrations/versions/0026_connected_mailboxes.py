"""Store what a connected mailbox needs to send and to read replies, and its threads and leads."""

import sqlalchemy as sa
from alembic import op

revision = "0026"
down_revision = "0025"


def upgrade() -> None:
    for name in ("address", "smtp_host", "sealed_smtp_url", "sealed_tokens"):
        op.add_column("inboxes", sa.Column(name, sa.Text(), nullable=False, server_default=""))
    for name in ("reply_uid_validity", "reply_uid"):
        op.add_column(
            "inboxes", sa.Column(name, sa.BigInteger(), nullable=False, server_default="0")
        )
    for name in ("provider", "login_error", "send_error"):
        op.add_column("inboxes", sa.Column(name, sa.Text()))
    for name in ("replies_checked_at", "alerted_at"):
        op.add_column("inboxes", sa.Column(name, sa.DateTime(timezone=True)))
    op.create_table(
        "mailbox_threads",
        sa.Column("room_id", sa.Text(), nullable=False),
        sa.Column("inbox_id", sa.Text(), nullable=False),
        sa.Column("needs_confirmation", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["room_id"], ["rooms.id"], name="fk_mailbox_threads_room_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("room_id", name="pk_mailbox_threads"),
    )
    op.create_index("ix_mailbox_threads_inbox_id", "mailbox_threads", ["inbox_id"])
    op.add_column("leads", sa.Column("inbox_id", sa.Text()))
