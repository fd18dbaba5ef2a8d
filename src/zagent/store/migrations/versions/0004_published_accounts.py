"""Record whether an account is published. Every existing account is."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column(
        "accounts",
        sa.Column("is_published", sa.Boolean(), nullable=False, server_default=sa.true()),
    )
