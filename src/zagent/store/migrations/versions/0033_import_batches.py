"""Store roster imports in batches, and index the columns that account deletion searches."""

import sqlalchemy as sa
from alembic import op

revision = "0033"
down_revision = "0032"

_INDEXED_COLUMNS = (
    ("roster_import_batches", "agency_id"),
    ("rooms", "contact_id"),
    ("rooms", "signer_id"),
    ("mail_threads", "user_id"),
    ("mail_originals", "user_id"),
    ("outbox_cursors", "user_id"),
    ("unconfirmed_emails", "account_id"),
    ("unconfirmed_emails", "room_id"),
)


def _build_agency_foreign_key(table_name: str) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint(
        ["agency_id"], ["accounts.id"], name=f"fk_{table_name}_agency_id", ondelete="CASCADE"
    )


def upgrade() -> None:
    op.create_table(
        "roster_imports",
        sa.Column("agency_id", sa.Text(), nullable=False),
        sa.Column("import_id", sa.Text(), nullable=False),
        sa.Column("user_id", sa.Text()),
        sa.Column("applied_count", sa.Integer(), nullable=False),
        sa.Column("total_count", sa.Integer(), nullable=False),
        _build_agency_foreign_key("roster_imports"),
        sa.PrimaryKeyConstraint("agency_id", name="pk_roster_imports"),
    )
    op.create_table(
        "roster_import_batches",
        sa.Column("import_id", sa.Text(), nullable=False),
        sa.Column("start_index", sa.Integer(), nullable=False, autoincrement=False),
        sa.Column("agency_id", sa.Text(), nullable=False),
        sa.Column("changes", sa.LargeBinary(), nullable=False),
        _build_agency_foreign_key("roster_import_batches"),
        sa.PrimaryKeyConstraint("import_id", "start_index", name="pk_roster_import_batches"),
    )
    for table_name, column_name in _INDEXED_COLUMNS:
        op.create_index(f"ix_{table_name}_{column_name}", table_name, [column_name])
