"""A stored host pane's email thread, cursor and pending job pass to the account's owner."""

import sqlalchemy as sa
from alembic import command

from tests.support.stored_rows import insert_row
from zagent.settings import Settings
from zagent.store.core.database import create_database_engine
from zagent.store.core.schema import build_alembic_config

JOB_KEY = "email:rm_1:host"


def test_host_side_email_state_belongs_to_the_owner(tmp_path, database_url):
    engine = create_database_engine(Settings(data_dir=tmp_path, database_url=database_url))
    with engine.begin() as connection:
        command.upgrade(build_alembic_config(connection), "0005")
        insert_row(connection, "accounts", id="ac_mara", role="talent", claimed=True)
        insert_row(connection, "rooms", id="rm_1", host_id="ac_mara")
        for side in ("host", "visitor"):
            pane_key = {"room_id": "rm_1", "side": side}
            insert_row(connection, "panes", **pane_key, account_id="ac_mara", read_seq=2)
            insert_row(connection, "mail_threads", **pane_key, token=side, cc_token=side)
            insert_row(connection, "outbox_cursors", **pane_key, channel="email", from_seq=3)
        job_keys = dict.fromkeys(("concurrency_group", "deduplication_key", "pending_key"), JOB_KEY)
        insert_row(
            connection,
            "jobs",
            kind="mail.deliver",
            room_id="rm_1",
            payload={"side": "host"},
            **job_keys,
        )

        command.upgrade(build_alembic_config(connection), "0011")

        def select_rows(query):
            return [tuple(row) for row in connection.execute(sa.text(query))]

        threads = select_rows("SELECT token, user_id FROM mail_threads ORDER BY side")
        cursors = select_rows(
            "SELECT user_id, from_seq, read_seq FROM outbox_cursors ORDER BY side"
        )
        job = connection.execute(
            sa.Table("jobs", sa.MetaData(), autoload_with=connection).select()
        ).one()
    engine.dispose()

    assert threads == [("host", "us_mara"), ("visitor", "")]
    assert cursors == [("us_mara", 3, 2), ("", 3, None)]
    assert job.payload == {"side": "host", "user_id": "us_mara"}
    assert job.pending_key == job.concurrency_group == f"{JOB_KEY}:us_mara"
