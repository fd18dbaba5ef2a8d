"""Drop the account's address, which now belongs to a user or an invitation."""

from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    with op.batch_alter_table("accounts") as accounts:
        accounts.drop_constraint("uq_accounts_email", type_="unique")
        accounts.drop_column("email")
