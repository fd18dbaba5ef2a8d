"""Add each version's frozen agreement, and the hash of the text that an approval signed."""

import sqlalchemy as sa
from alembic import op

revision = "0020"
down_revision = "0019"


def upgrade() -> None:
    op.add_column("approvals", sa.Column("document_hash", sa.Text))
    op.create_table(
        "frozen_agreements",
        sa.Column("offer_id", sa.Text, nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("fingerprint", sa.Text, nullable=False),
        sa.Column("written_by", sa.Text, nullable=False),
        sa.Column("blocks", sa.JSON, nullable=False),
        sa.Column("signed_text", sa.Text, nullable=False),
        sa.Column("booking", sa.Text),
        sa.Column("pdf", sa.LargeBinary),
        sa.ForeignKeyConstraint(
            ["offer_id"],
            ["offers.id"],
            name=op.f("fk_frozen_agreements_offer_id"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("offer_id", "version", name=op.f("pk_frozen_agreements")),
    )
