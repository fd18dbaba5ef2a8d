"""Add the recorder and file of a deal signed elsewhere, and the details that a signer gave."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.add_column("offers", sa.Column("recorded_by", sa.Text()))
    op.add_column("offers", sa.Column("signed_asset_id", sa.Text()))
    op.add_column("offers", sa.Column("signer_details", sa.Text()))
