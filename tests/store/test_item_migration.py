"""Stored booked deals get their deliverable items."""

import json

import sqlalchemy as sa
from alembic import command

from tests.support.harness import START_TIME, build_terms
from tests.support.stored_rows import insert_row
from zagent.settings import Settings
from zagent.store.core.database import create_database_engine
from zagent.store.core.schema import build_alembic_config


def test_items_keep_the_delivery_and_the_sent_reminders(tmp_path, database_url):
    engine = create_database_engine(Settings(data_dir=tmp_path, database_url=database_url))
    with engine.begin() as connection:
        command.upgrade(build_alembic_config(connection), "0012")
        insert_row(connection, "accounts", id="ac_1", legal_details="{}")
        insert_row(connection, "rooms", id="rm_1", host_id="ac_1")
        for offer_id, count, booked_at in (
            ("of_1", 1, START_TIME),
            ("of_2", 2, START_TIME),
            ("of_3", 1, None),
        ):
            parties = {"room_id": "rm_1", "talent_id": "ac_1", "brand_id": "ac_1"}
            terms = json.dumps(build_terms(reel_count=count))
            insert_row(
                connection, "offers", id=offer_id, terms=terms, booked_at=booked_at, **parties
            )
        insert_row(
            connection, "milestones", offer_id="of_1", what="deliver", note="https://a.test/1"
        )
        insert_row(connection, "follow_ups", room_id="rm_1", name="deliver:of_2:0")

        command.upgrade(build_alembic_config(connection), "0016")

        query = (
            "SELECT offer_id, number, url, CAST(live_on AS TEXT) FROM deliverable_items ORDER BY id"
        )
        items = [tuple(row) for row in connection.execute(sa.text(query))]
        reminder_names = connection.execute(sa.text("SELECT name FROM follow_ups")).scalars().all()
    engine.dispose()

    assert items == [
        ("of_1", 1, "https://a.test/1", "2027-01-04"),
        ("of_2", 1, None, None),
        ("of_2", 2, None, None),
    ]
    assert "items:of_2:2027-03-31" in reminder_names
