"""Store whether a connected Stripe account belongs to live mode or test mode."""

import sqlalchemy as sa
from alembic import op

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    op.add_column("payouts", sa.Column("is_stripe_live", sa.Boolean()))
