"""Store the bytes of an email once, however many rooms received it."""

import sqlalchemy as sa
from alembic import op

from zagent.store.channels.mail_contents import create_deletion_trigger

revision = "0032"
down_revision = "0031"


def upgrade() -> None:
    op.create_table(
        "mail_contents",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("packed", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_mail_contents"),
    )
    op.add_column("mail_originals", sa.Column("content_id", sa.Text()))
    op.execute(
        "INSERT INTO mail_contents (id, packed) "
        "SELECT id, packed FROM mail_originals WHERE packed IS NOT NULL"
    )
    op.drop_column("mail_originals", "packed")
    op.execute("UPDATE mail_originals SET content_id = id")
    op.create_index("ix_mail_originals_content_id", "mail_originals", ["content_id"])
    create_deletion_trigger(None, op.get_bind())
