"""Store the MCP server's OAuth clients and their connections to accounts."""

import sqlalchemy as sa
from alembic import op

revision = "0036"
down_revision = "0035"

_REFERENCED_TABLES = {"account_id": "accounts", "user_id": "users", "client_id": "oauth_clients"}


def upgrade() -> None:
    op.create_table(
        "oauth_clients",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("redirect_uris", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("secret_hash", sa.Text()),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_oauth_clients"),
    )
    op.create_table(
        "oauth_connections",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("account_id", sa.Text(), nullable=False),
        sa.Column("user_id", sa.Text()),
        sa.Column("client_id", sa.Text(), nullable=False),
        sa.Column("client_name", sa.Text(), nullable=False),
        sa.Column("redirect_uri", sa.Text(), nullable=False),
        sa.Column("code_hash", sa.Text(), nullable=False),
        sa.Column("code_challenge", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("family_hash", sa.Text()),
        sa.Column("refresh_hash", sa.Text()),
        sa.Column("refreshed_at", sa.DateTime(timezone=True)),
        *(
            sa.ForeignKeyConstraint(
                [column_name],
                [f"{table_name}.id"],
                name=f"fk_oauth_connections_{column_name}",
                ondelete="CASCADE",
            )
            for column_name, table_name in _REFERENCED_TABLES.items()
        ),
        sa.PrimaryKeyConstraint("id", name="pk_oauth_connections"),
        sa.UniqueConstraint("code_hash", name="uq_oauth_connections_code_hash"),
        sa.UniqueConstraint("family_hash", name="uq_oauth_connections_family_hash"),
    )
    for column_name in _REFERENCED_TABLES:
        op.create_index(f"ix_oauth_connections_{column_name}", "oauth_connections", [column_name])
