"""Store when a job's transient failures began, and each worker's secret key and media store."""

import sqlalchemy as sa
from alembic import op

revision = "0031"
down_revision = "0030"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("failing_since", sa.DateTime(timezone=True)))
    op.add_column("workers", sa.Column("key_check", sa.Text()))
    op.add_column("workers", sa.Column("media_store_id", sa.Text()))
