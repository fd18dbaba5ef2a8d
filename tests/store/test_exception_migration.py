"""Migration 0005 keeps an approved exception, except to bans and blackouts."""

from alembic import command

from tests.support.harness import MANDATE, build_terms
from zagent.store.core.schema import build_alembic_config

ADDED_COLUMNS = {
    "offers": ("excepted_rules", "reported_rules"),
    "drafts": ("rule_keys", "settle_from", "notice"),
    "offer_versions": ("talent_name", "brand_name"),
}


def test_a_stored_exception_still_books_but_not_through_a_ban(harness):
    talent = harness.create_talent()
    deals = [harness.create_deal(talent, harness.create_brand(name)) for name in ("Nimbus", "Acme")]
    for deal in deals:
        deal.visitor.propose(build_terms(fee=500000, perpetual_use=True))
        talent.answer_decision(talent.list_decisions()[0], "accept")
    talent.put("/mandate", {**MANDATE, "banned_brands": ["Acme"]})

    with harness.services.db.engine.begin() as connection:
        for table_name, column_names in ADDED_COLUMNS.items():
            for column_name in column_names:
                connection.exec_driver_sql(f"ALTER TABLE {table_name} DROP COLUMN {column_name}")
        config = build_alembic_config(connection)
        command.stamp(config, "0004")
        command.upgrade(config, "0005")

    offer = deals[0].visitor.approve()
    assert (offer["stage"], offer["version"]) == ("BOOKED", 1)
    assert deals[1].visitor.approve(status=409)["code"] == "not_bookable"
