"""Add talents' managers, and make the host side's email and SMS state belong to a user."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"

_jobs = sa.table(
    "jobs",
    *map(sa.column, ("id", "kind", "room_id", "concurrency_group", "deduplication_key")),
    sa.column("pending_key"),
    sa.column("payload", sa.JSON()),
)


def _select_owner(account_id: str) -> str:
    return (
        f"(SELECT user_id FROM memberships WHERE memberships.account_id = {account_id} "
        "ORDER BY role DESC, created_at, user_id LIMIT 1)"
    )


def _select_host_owner(table_name: str) -> str:
    return _select_owner(f"(SELECT host_id FROM rooms WHERE rooms.id = {table_name}.room_id)")


def _add_user_to_primary_key(table_name: str, key_names: list[str], condition: str) -> None:
    op.add_column(table_name, sa.Column("user_id", sa.Text()))
    op.execute(
        f"UPDATE {table_name} SET user_id = "
        f"coalesce(CASE WHEN {condition} THEN {_select_host_owner(table_name)} END, '')"
    )
    with op.batch_alter_table(table_name) as table:
        table.alter_column("user_id", nullable=False)
        table.drop_constraint(f"pk_{table_name}", type_="primary")
        table.create_primary_key(f"pk_{table_name}", [*key_names, "user_id"])


def _assign_delivery_jobs() -> None:
    """Address each pending email of a host pane to the user who now has its cursor."""
    connection = op.get_bind()
    query = sa.select(_jobs, sa.literal_column(_select_host_owner("jobs")).label("user_id"))
    for job in connection.execute(query.where(_jobs.c.kind == "mail.deliver")).all():
        if job.user_id and job.payload["side"] == "host":
            key = f"email:{job.room_id}:host:{job.user_id}"
            connection.execute(
                _jobs.update()
                .where(_jobs.c.id == job.id)
                .values(
                    payload={"side": "host", "user_id": job.user_id},
                    concurrency_group=key,
                    deduplication_key=key,
                    pending_key=job.pending_key and key,
                )
            )


def upgrade() -> None:
    op.add_column("grants", sa.Column("manager_id", sa.Text()))
    op.add_column("channel_settings", sa.Column("phone_user_id", sa.Text()))
    op.add_column("inboxes", sa.Column("user_id", sa.Text()))
    op.add_column("mail_originals", sa.Column("user_id", sa.Text()))
    op.add_column("outbox_cursors", sa.Column("read_seq", sa.Integer()))
    op.execute(
        f"UPDATE channel_settings SET phone_user_id = {_select_owner('channel_settings.id')} "
        "WHERE phone IS NOT NULL"
    )
    op.execute(f"UPDATE inboxes SET user_id = {_select_owner('inboxes.account_id')}")
    op.execute(
        f"UPDATE mail_originals SET user_id = {_select_host_owner('mail_originals')} "
        "WHERE side = 'host' AND account_id IS NULL"
    )
    op.execute(
        "UPDATE outbox_cursors SET read_seq = (SELECT read_seq FROM panes "
        "WHERE panes.room_id = outbox_cursors.room_id AND panes.side = outbox_cursors.side) "
        "WHERE side = 'host'"
    )
    _add_user_to_primary_key("mail_threads", ["room_id", "side"], "side = 'host'")
    _add_user_to_primary_key(
        "outbox_cursors", ["room_id", "side", "channel"], "side = 'host' AND channel = 'email'"
    )
    _assign_delivery_jobs()
