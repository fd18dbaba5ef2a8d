"""Add commission terms, transfers between agencies and talents, and the indexes of statements."""

import sqlalchemy as sa
from alembic import op

revision = "0018"
down_revision = "0017"


def _create_transfers_table() -> None:
    op.create_table(
        "agency_transfers",
        sa.Column("id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("agency_id", sa.Text(), nullable=False),
        sa.Column("talent_id", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("currency", sa.Text(), nullable=False),
        sa.Column("amount", sa.BigInteger(), nullable=False),
        sa.Column("paid_on", sa.Date(), nullable=False),
        sa.Column("reference", sa.Text(), nullable=False),
        sa.Column("client_id", sa.Text()),
        sa.Column("reversed_id", sa.Text()),
        sa.Column("attribution", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        *(
            sa.ForeignKeyConstraint(
                [name], ["accounts.id"], op.f(f"fk_agency_transfers_{name}"), ondelete="CASCADE"
            )
            for name in ("agency_id", "talent_id")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_agency_transfers")),
    )
    for names, is_unique in (
        (["talent_id"], False),
        (["agency_id", "talent_id", "client_id"], True),
        (["reversed_id"], True),
    ):
        index_name = f"ix_agency_transfers_{'_'.join(names)}"
        op.create_index(op.f(index_name), "agency_transfers", names, unique=is_unique)


def upgrade() -> None:
    op.add_column("grants", sa.Column("commission", sa.Text(), nullable=False, server_default="{}"))
    op.add_column("grants", sa.Column("requested_commission", sa.Text()))
    _create_transfers_table()
    op.drop_index("ix_invoices_talent_id_status", "invoices")
    op.create_index(
        "ix_invoices_receivables",
        "invoices",
        [
            *("talent_id", "status", "due_on", "brand_id", "currency", "net_amount", "tax_amount"),
            *("credited_net_amount", "credited_tax_amount", "paid_amount"),
        ],
    )
    op.drop_index("ix_invoice_payments_agency_id_received_on", "invoice_payments")
    op.create_index(
        "ix_invoice_payments_statements",
        "invoice_payments",
        [
            *("agency_id", "talent_id", "currency", "received_on", "issuer_id", "method"),
            *("amount", "net_amount", "commission_amount"),
        ],
    )
