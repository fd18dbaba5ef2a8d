"""Rename tables, columns, job kinds and job payload keys to the names that the code uses."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_TABLES = {
    "account_leaves": "account_memory_entries",
    "acts": "audit_entries",
    "feeds": "outbox_cursors",
    "first_answers": "idempotency_records",
    "forgotten": "memory_tombstones",
    "held_effects": "deferred_effects",
    "leaf_changes": "memory_changes",
    "leaves": "memory_entries",
    "reaches": "channel_settings",
    "texts_heard": "received_sms",
}
_COLUMNS = {
    "campaign_notes": {"given": "details"},
    "checkouts": {"trouble": "error"},
    "outbox_cursors": {"outlet": "channel"},
    "jobs": {
        "lane": "concurrency_group",
        "key": "deduplication_key",
        "waiting_key": "pending_key",
        "running_lane": "running_group",
        "parked_at": "dead_lettered_at",
    },
}
_JOB_KINDS = {
    "agency.send_letter": "agencies.send_invitation",
    "assets.sweep": "assets.clean_up_media",
    "channels.obey": "channels.apply_reply_code",
    "memory.confirm_old": "memory.confirm_old_facts",
    "sms.hear": "sms.receive",
}
_PAYLOAD_KEYS = {
    "about": "last_room_id",
    "account": "account_id",
    "again": "is_retry",
    "agency": "agency_id",
    "asset": "asset_id",
    "card": "card_id",
    "deal": "deal_start",
    "inbox": "inbox_id",
    "keys": "media_keys",
    "looks_left": "remaining_polls",
    "media": "has_media",
    "news": "paragraphs",
    "next": "next_path",
    "now": "is_immediate",
    "offer": "offer_id",
    "relays": "relay_ids",
    "talent": "talent_id",
    "through": "last_seq",
    "to": "recipient",
    "validity": "uid_validity",
    "was": "previous_version",
}

_jobs = sa.table(
    "jobs",
    *map(sa.column, ("id", "kind", "concurrency_group", "deduplication_key")),
    sa.column("payload", sa.JSON),
)


def upgrade() -> None:
    for old_name, new_name in _TABLES.items():
        _rename_table(old_name, new_name)
    with op.batch_alter_table("jobs") as batch:
        batch.drop_index("ix_jobs_lane")
        batch.drop_constraint("uq_jobs_waiting_key", type_="unique")
        batch.drop_constraint("uq_jobs_running_lane", type_="unique")
    for table, columns in _COLUMNS.items():
        for old_name, new_name in columns.items():
            op.alter_column(table, old_name, new_column_name=new_name)
    with op.batch_alter_table("jobs") as batch:
        batch.create_index("ix_jobs_concurrency_group", ["concurrency_group"])
        batch.create_unique_constraint("uq_jobs_pending_key", ["pending_key"])
        batch.create_unique_constraint("uq_jobs_running_group", ["running_group"])

    connection = op.get_bind()
    param_sets = [
        {
            "job_id": job.id,
            "kind": _JOB_KINDS.get(job.kind, job.kind),
            "payload": _convert_payload(job),
        }
        for job in connection.execute(_jobs.select())
    ]
    if param_sets:
        connection.execute(_jobs.update().where(_jobs.c.id == sa.bindparam("job_id")), param_sets)


def _rename_table(old_name: str, new_name: str) -> None:
    """Rename a table with its indexes and constraints, whose names contain the table's."""
    op.rename_table(old_name, new_name)
    connection = op.get_bind()
    table = sa.Table(new_name, sa.MetaData(), autoload_with=connection)
    items: list[sa.Index | sa.Constraint] = [*table.indexes, *table.constraints]
    for item in items:
        old_item_name = str(item.name)
        item.name = sa.quoted_name(old_item_name.replace(old_name, new_name, 1), None)
        if connection.dialect.name == "postgresql":
            is_index = isinstance(item, sa.Index)
            prefix = "ALTER INDEX" if is_index else f"ALTER TABLE {new_name} RENAME CONSTRAINT"
            op.execute(f"{prefix} {old_item_name} {'RENAME TO' if is_index else 'TO'} {item.name}")
    if connection.dialect.name == "sqlite":
        # SQLite renames a constraint only by rebuilding its table.
        with op.batch_alter_table(new_name, copy_from=table, recreate="always"):
            pass


def _convert_payload(job: Any) -> dict[str, Any]:
    payload = {_PAYLOAD_KEYS.get(key, key): value for key, value in job.payload.items()}
    if job.kind == "send_sign_in":
        return {"name": None, "role": None} | payload
    if job.kind == "payments.reconcile":
        payload["offer_id"] = job.concurrency_group.removeprefix("payment:")
        payload["is_poll"] = job.deduplication_key.startswith("poll:")
    return payload
