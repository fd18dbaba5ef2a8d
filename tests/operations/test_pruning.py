from datetime import timedelta

import sqlalchemy as sa

from tests.support.harness import build_terms
from tests.support.mail_driver import (
    BRAND_ADDRESS,
    FROM_ADDRESS,
    PUBLIC_ADDRESS,
    MailDriver,
    build_email,
)
from zagent.actions.operations import pruning
from zagent.store.core.counters import increment_counter
from zagent.store.core.runs import list_room_runs
from zagent.store.core.schema import load_metadata


def prune_after(harness, day_count):
    harness.drain()
    harness.write(pruning.start_pruning_schedule)
    harness.clock.set(harness.clock.now() + timedelta(days=day_count))
    harness.drain()


def list_column(harness, table_name, column_name):
    column = load_metadata().tables[table_name].c[column_name]
    return harness.read(lambda tx: tx.execute(sa.select(column)).list_scalars())


def chat_as_visitor(deal):
    deal.visitor.queue_reply("May is open.")
    deal.visitor.send_message("Is May open?")


def list_prompt_keys(harness, deal):
    runs = harness.read(list_room_runs, deal.id)
    return [set(run.input) for run in runs if run.output.get("text") == "May is open."]


def test_old_prompts_are_deleted_in_batches_and_the_deal_keeps_its_record(
    create_harness, database_url, monkeypatch
):
    monkeypatch.setattr(pruning, "ROW_BATCH_SIZE", 2)
    harness = create_harness(stub_models=True, database_url=database_url)
    deal = harness.create_deal()
    for _ in range(3):
        chat_as_visitor(deal)
    deal.book()
    prune_after(harness, 89)
    assert ["instructions" in keys for keys in list_prompt_keys(harness, deal)] == [True] * 3
    chat_as_visitor(deal)
    harness.advance_time(minutes=10)
    messages, offer = deal.visitor.list_messages(), deal.visitor.find_offer()
    costs = list_column(harness, "runs", "cost_usd")

    prune_after(harness, 2)

    *old_keys, new_keys = list_prompt_keys(harness, deal)
    assert old_keys == [{"deleted"}] * 3 and "instructions" in new_keys
    assert (deal.visitor.list_messages(), deal.visitor.find_offer()) == (messages, offer)
    assert sorted(map(str, list_column(harness, "runs", "cost_usd"))) == sorted(map(str, costs))
    prune_after(harness, 90)
    assert list_prompt_keys(harness, deal) == [{"deleted"}] * 4


def test_a_retention_of_zero_days_keeps_prompts(create_harness):
    harness = create_harness(stub_models=True, prompt_retention_days=0)
    deal = harness.create_deal()
    chat_as_visitor(deal)
    prune_after(harness, 400)
    assert ["instructions" in keys for keys in list_prompt_keys(harness, deal)] == [True]


def test_only_an_anonymous_room_that_no_talent_acted_in_is_deleted(create_harness, database_url):
    harness = create_harness(database_url=database_url, mail_from=FROM_ADDRESS)
    mail_driver = MailDriver(harness)
    talent = mail_driver.talent
    abandoned, answered, recent = (harness.create_guest_deal(talent) for _ in range(3))
    for deal in (abandoned, answered):
        deal.visitor.propose(build_terms())
    answered.host.send_message("Who is this?")
    harness.create_deal(talent)
    mail_driver.send_email(build_email(BRAND_ADDRESS, PUBLIC_ADDRESS, "Is Mara free in March?"))
    assert len(list_column(harness, "mail_threads", "room_id")) == 1
    harness.clock.set(harness.clock.now() + timedelta(days=20))
    recent.visitor.propose(build_terms())
    room_ids, account_ids = (set(list_column(harness, n, "id")) for n in ("rooms", "accounts"))

    prune_after(harness, 69)
    assert set(list_column(harness, "rooms", "id")) == room_ids
    prune_after(harness, 2)

    assert room_ids - set(list_column(harness, "rooms", "id")) == {abandoned.id}
    assert len(account_ids - set(list_column(harness, "accounts", "id"))) == 1


def test_expired_links_are_deleted_and_tokens_are_kept(harness):
    talent = harness.create_talent()
    prune_after(harness, 36)
    assert sorted(list_column(harness, "credentials", "kind")) == ["link", "token"]
    prune_after(harness, 2)
    assert list_column(harness, "credentials", "kind") == ["token"]
    assert talent.get("/mandate")


def test_a_restart_does_not_postpone_the_job(harness):
    harness.write(pruning.start_pruning_schedule)
    due_times = list_column(harness, "jobs", "due_at")
    harness.clock.set(harness.clock.now() + timedelta(hours=20))
    harness.write(pruning.start_pruning_schedule)
    assert len(due_times) == 1 and list_column(harness, "jobs", "due_at") == due_times


def test_unused_quota_counters_are_deleted_and_sequences_are_kept(harness):
    harness.write(increment_counter, "guest-rooms:192.0.2.1", 1, 7)
    harness.write(increment_counter, "code:account")
    prune_after(harness, 34)
    assert len(list_column(harness, "counters", "name")) == 2
    prune_after(harness, 2)
    assert list_column(harness, "counters", "name") == ["code:account"]
