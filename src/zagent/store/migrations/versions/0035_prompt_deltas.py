"""Let a run store its prompt as a delta, and a posting cover several messages."""

import sqlalchemy as sa
from alembic import op

revision = "0035"
down_revision = "0034"


def upgrade() -> None:
    op.add_column("runs", sa.Column("base_id", sa.Text()))
    op.add_column(
        "postings", sa.Column("seq_mask", sa.Integer(), nullable=False, server_default="1")
    )
