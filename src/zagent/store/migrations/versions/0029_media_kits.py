"""Add media kits, their photos, roster pages and shortlists."""

import sqlalchemy as sa
from alembic import op

revision = "0029"
down_revision = "0028"


def _create_table(
    name: str, account_column: str, key_column: str, *items: sa.schema.SchemaItem
) -> None:
    op.create_table(
        name,
        sa.Column(account_column, sa.Text, nullable=False),
        *items,
        sa.ForeignKeyConstraint(
            [account_column],
            ["accounts.id"],
            name=op.f(f"fk_{name}_{account_column}"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint(key_column, name=op.f(f"pk_{name}")),
    )


def upgrade() -> None:
    _create_table(
        "media_kits", "account_id", "account_id", sa.Column("kit", sa.Text, nullable=False)
    )
    _create_table(
        "media_kit_photos",
        "account_id",
        "account_id",
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )
    _create_table(
        "roster_pages", "agency_id", "agency_id", sa.Column("settings", sa.Text, nullable=False)
    )
    _create_table(
        "shortlists",
        "agency_id",
        "id",
        *(
            sa.Column(name, sa.Text, nullable=False)
            for name in ("id", "token", "brand_name", "note")
        ),
        sa.Column("talent_ids", sa.JSON, nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.UniqueConstraint("token", name=op.f("uq_shortlists_token")),
    )
    op.create_index(op.f("ix_shortlists_agency_id"), "shortlists", ["agency_id"])
