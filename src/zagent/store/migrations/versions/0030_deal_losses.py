"""Store the reasons of lost deals, and index the rooms that have no offer."""

import sqlalchemy as sa
from alembic import op

revision = "0030"
down_revision = "0029"


def upgrade() -> None:
    op.create_table(
        "deal_losses",
        sa.Column("deal_id", sa.Text(), nullable=False),
        sa.Column("room_id", sa.Text(), nullable=False),
        sa.Column("proposal_seq", sa.Integer(), nullable=False),
        sa.Column("cause", sa.Text()),
        sa.Column("reason", sa.Text()),
        sa.Column("note", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["room_id"], ["rooms.id"], name="fk_deal_losses_room_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("deal_id", name="pk_deal_losses"),
    )
    op.create_index("ix_deal_losses_room_id", "deal_losses", ["room_id"])
    op.drop_index("ix_rooms_host_id_kind", "rooms")
    op.create_index("ix_rooms_host_id_kind_offer_id", "rooms", ["host_id", "kind", "offer_id"])
