"""Store when each periodic counter last changed, so that unused ones can be pruned."""

import sqlalchemy as sa
from alembic import op

revision = "0034"
down_revision = "0033"


def upgrade() -> None:
    op.add_column("counters", sa.Column("updated_at", sa.DateTime(timezone=True)))
    op.execute("UPDATE counters SET updated_at = CURRENT_TIMESTAMP WHERE period != 0")
