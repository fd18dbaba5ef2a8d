"""Add each thread's verification, and give each member their own private address."""

import sqlalchemy as sa
from alembic import op

revision = "0024"
down_revision = "0023"


def upgrade() -> None:
    op.add_column("mail_threads", sa.Column("verification", sa.Text))
    op.create_table(
        "private_addresses",
        sa.Column("account_id", sa.Text, nullable=False),
        sa.Column("user_id", sa.Text, nullable=False),
        sa.Column("token", sa.Text, nullable=False),
        sa.ForeignKeyConstraint(
            ["account_id"],
            ["accounts.id"],
            name=op.f("fk_private_addresses_account_id"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("account_id", "user_id", name=op.f("pk_private_addresses")),
        sa.UniqueConstraint("token", name=op.f("uq_private_addresses_token")),
    )
    # A secret that several members know cannot authenticate one of them, so it is dropped.
    op.execute(
        "INSERT INTO private_addresses (account_id, user_id, token) "
        "SELECT s.id, min(m.user_id), s.private_token FROM channel_settings s "
        "JOIN memberships m ON m.account_id = s.id GROUP BY s.id, s.private_token "
        "HAVING count(*) = 1"
    )
    with op.batch_alter_table("channel_settings") as table:
        table.drop_column("private_token")
