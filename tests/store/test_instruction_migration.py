"""Migration 0003 makes the counters and declines of open deals bind the desk."""

from alembic import command

from tests.support.harness import build_terms
from zagent.store.core.schema import REVISION, build_alembic_config


def test_a_stored_counter_or_decline_binds_the_desk(harness):
    talent = harness.create_talent()
    countered_deal, declined_deal, other_deal = (
        harness.create_deal(talent, harness.create_brand(name))
        for name in ("Nimbus", "Acme", "Fir")
    )
    countered_deal.visitor.propose(build_terms(310000))
    countered_deal.host.send_draft(countered_deal.host.counter({"fee": 330000}))
    talent.post(f"/rooms/{declined_deal.id}/pause", {"paused": True})
    declined_deal.visitor.propose(build_terms(290000))
    talent.answer_decision(talent.list_decisions()[0], "decline")
    talent.post(f"/rooms/{declined_deal.id}/pause", {"paused": False})

    with harness.services.db.engine.begin() as connection:
        connection.exec_driver_sql("ALTER TABLE rooms DROP COLUMN instructions")
        config = build_alembic_config(connection)
        command.stamp(config, "0002")
        command.upgrade(config, "0003")
        command.stamp(config, REVISION)

    assert [
        deal.visitor.propose(build_terms(290000))["verdict"]
        for deal in (countered_deal, declined_deal, other_deal)
    ] == ["escalate", "decline", "accept"]
