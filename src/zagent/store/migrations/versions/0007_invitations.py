"""Move each unclaimed account's address into an invitation, which reserves nothing."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table(
        "invitations",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("account_id", sa.Text(), nullable=False),
        sa.Column("email", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("inviter_id", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("requested_at", sa.DateTime(timezone=True)),
        sa.Column("sent_at", sa.DateTime(timezone=True)),
        sa.Column("error", sa.Text()),
        sa.Column("link_expires_at", sa.DateTime(timezone=True)),
        sa.PrimaryKeyConstraint("id", name="pk_invitations"),
        *(
            sa.ForeignKeyConstraint(
                [name], ["accounts.id"], name=f"fk_invitations_{name}", ondelete="CASCADE"
            )
            for name in ("account_id", "inviter_id")
        ),
    )
    for name in ("account_id", "email", "inviter_id"):
        op.create_index(f"ix_invitations_{name}", "invitations", [name])
    # If the agency has deleted its account, the talent's own account stands as the inviter.
    op.execute(
        "INSERT INTO invitations "
        "(id, account_id, email, name, role, inviter_id, created_at, requested_at, sent_at) "
        "SELECT 'iv_' || substr(id, 4), id, email, name, 'owner', coalesce(agency_id, id), "
        "created_at, invited_at, CASE WHEN agency_id IS NULL THEN created_at ELSE invited_at END "
        "FROM accounts LEFT JOIN roster_entries ON talent_id = id AND made_account "
        "WHERE NOT claimed AND email IS NOT NULL AND deleted_at IS NULL"
    )
    op.execute("UPDATE accounts SET email = NULL WHERE NOT claimed")
    op.drop_column("roster_entries", "invited_at")
