"""Add users and memberships, and make each account that someone can sign in to one user."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

# A user's id is derived from the account's, so that one statement can fill each table.
_USER_ID = "'us_' || substr(id, 4)"
_ACCOUNTS_WITH_USER = "FROM accounts WHERE claimed AND role <> 'guest' AND deleted_at IS NULL"


def upgrade() -> None:
    op.create_table(
        "users",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("email", sa.Text()),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_users"),
        sa.UniqueConstraint("email", name="uq_users_email"),
    )
    op.create_table(
        "memberships",
        sa.Column("account_id", sa.Text(), nullable=False),
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("account_id", "user_id", name="pk_memberships"),
        sa.ForeignKeyConstraint(
            ["account_id"], ["accounts.id"], name="fk_memberships_account_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["user_id"], ["users.id"], name="fk_memberships_user_id", ondelete="CASCADE"
        ),
    )
    op.create_index("ix_memberships_user_id", "memberships", ["user_id"])
    with op.batch_alter_table("credentials") as credentials:
        credentials.add_column(sa.Column("user_id", sa.Text()))
        credentials.create_foreign_key(
            "fk_credentials_user_id", "users", ["user_id"], ["id"], ondelete="CASCADE"
        )
        credentials.create_index("ix_credentials_user_id", ["user_id"])
    op.execute(
        "INSERT INTO users (id, email, name, created_at) "
        f"SELECT {_USER_ID}, email, name, created_at {_ACCOUNTS_WITH_USER}"
    )
    op.execute(
        "INSERT INTO memberships (account_id, user_id, role, created_at) "
        f"SELECT id, {_USER_ID}, 'owner', created_at {_ACCOUNTS_WITH_USER}"
    )
    op.execute(
        "UPDATE credentials SET user_id = "
        "(SELECT user_id FROM memberships WHERE memberships.account_id = credentials.account_id)"
    )
