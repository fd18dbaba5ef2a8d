"""Add an offer's pending amendment, and the offer that a renewal draft amends."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    op.add_column("offers", sa.Column("amendment", sa.Text))
    op.add_column("drafts", sa.Column("offer_id", sa.Text))
