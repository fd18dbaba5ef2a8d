"""Store whether a room is in review mode, and the effects that a reply draft defers."""

import sqlalchemy as sa
from alembic import op

revision = "0022"
down_revision = "0021"


def upgrade() -> None:
    op.add_column(
        "rooms", sa.Column("is_reviewed", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.add_column("drafts", sa.Column("reply", sa.Text()))
