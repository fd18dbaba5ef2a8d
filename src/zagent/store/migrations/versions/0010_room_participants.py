"""Add each deal room's contact, signer and participants."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("rooms", sa.Column("contact_id", sa.Text()))
    op.add_column("rooms", sa.Column("signer_id", sa.Text()))
    op.create_table(
        "room_participants",
        sa.Column("room_id", sa.Text(), nullable=False),
        sa.Column("email", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("token", sa.Text(), nullable=False),
        sa.Column("is_removed", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("room_id", "email", name="pk_room_participants"),
        sa.UniqueConstraint("token", name="uq_room_participants_token"),
        sa.ForeignKeyConstraint(
            ["room_id"], ["rooms.id"], name="fk_room_participants_room_id", ondelete="CASCADE"
        ),
    )
    op.create_index("ix_room_participants_email", "room_participants", ["email"])
    # A brand's reply token is now bound to the address that it was sent to. Each account has one
    # user at this revision.
    op.execute(
        "UPDATE mail_threads SET address = ("
        "SELECT min(users.email) FROM rooms "
        "JOIN memberships ON memberships.account_id = rooms.visitor_id "
        "JOIN users ON users.id = memberships.user_id WHERE rooms.id = mail_threads.room_id) "
        "WHERE side = 'visitor' AND room_id IN (SELECT id FROM rooms WHERE NOT guest)"
    )
