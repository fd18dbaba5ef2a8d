"""Add a lead's source, verification and signs of fraud, and the blocking of senders."""

import sqlalchemy as sa
from alembic import op

revision = "0027"
down_revision = "0026"


def upgrade() -> None:
    for table_name, column_name in (("leads", "is_waiting"), ("rooms", "is_blocked")):
        op.add_column(
            table_name,
            sa.Column(column_name, sa.Boolean(), nullable=False, server_default=sa.false()),
        )
    for column_name, default in (("source", "forward"), ("verification", "unsigned")):
        op.add_column(
            "leads", sa.Column(column_name, sa.Text, nullable=False, server_default=default)
        )
    op.add_column("leads", sa.Column("signs", sa.JSON, nullable=False, server_default="[]"))
    op.add_column("leads", sa.Column("group_id", sa.Text))
    op.create_index(op.f("ix_leads_group_id"), "leads", ["group_id"])
    op.create_table(
        "sender_blocks",
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("account_id", sa.Text, nullable=False),
        sa.Column("sender", sa.Text, nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["account_id"],
            ["accounts.id"],
            name=op.f("fk_sender_blocks_account_id"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_sender_blocks")),
    )
    op.create_index(
        op.f("ix_sender_blocks_account_id_sender"),
        "sender_blocks",
        ["account_id", "sender"],
        unique=True,
    )
