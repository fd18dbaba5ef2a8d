import pytest

from tests.support.harness import MANDATE, build_terms
from tests.support.memory import (
    build_facts_reply,
    fetch_persona_memory,
    get_last_model_call,
    list_memory_changes,
    list_model_runs,
    read_account_memory,
    read_pane_memory,
    send_message_with_facts,
    stub_archivist_keep_all,
)
from tests.support.stub_models import StubReply
from zagent.actions.deals.offers import end_deal
from zagent.actions.memory.scheduling import enqueue_immediate_guard
from zagent.agents.calls import ModelError
from zagent.domain.rooms.tape import Tape, TapeEntry, TapePosition, TapeTurn
from zagent.store import rooms, tapes
from zagent.store.deals import offers

LISBON = {"about.city": "Lisbon"}


@pytest.fixture
def stub_harness(stub_harness):
    stub_archivist_keep_all(stub_harness)
    return stub_harness


def list_sync_texts(pane):
    messages = pane.person.harness.read(rooms.list_messages_after, pane.room_id, pane.side, 0)
    return [message.text for message in messages if message.kind == "sync"]


def test_the_home_room_immediately_saves_only_what_the_archivist_selects(stub_harness):
    talent = stub_harness.create_talent()
    stub_harness.models.queue_reply(
        "archivist", "host", output={"keep": ["about.city", "invented.path"]}
    )

    send_message_with_facts(
        talent.home, "I live in Lisbon and I am tired.", {**LISBON, "mood": "tired"}
    )

    account_fact, room_fact = talent.get("/memory")["facts"]
    assert (account_fact["path"], account_fact["scope"], room_fact["scope"]) == (
        "about.city",
        "account",
        "room",
    )
    assert account_fact["source"] == talent.home.list_messages()[0]["id"]
    assert account_fact["changed_at"].startswith("2027-01-04")


def test_a_deal_room_saves_after_guard_and_the_archivist_sees_each_date(stub_harness):
    deal = stub_harness.create_deal()
    send_message_with_facts(deal.talent.home, "I live in Lisbon.", LISBON)
    stub_harness.advance_time(days=40)
    deal.host.queue_reply("Noted.", ("keep_plan", {"plan": "PLAN TEXT"}))
    send_message_with_facts(deal.host, "Keep it brief with me.", {"style.tone": "brief"})
    assert read_account_memory(deal.talent) == LISBON

    stub_harness.advance_time(minutes=1)

    assert [call.role for call in stub_harness.models.recorded_calls[-2:]] == ["guard", "archivist"]
    review = get_last_model_call(stub_harness, "archivist")
    assert review.parse_block("standing") == [
        {"path": "about.city", "value": "Lisbon", "changed": "2027-01-04"}
    ]
    assert "PLAN TEXT" not in review.prompt
    assert read_account_memory(deal.talent) == {**LISBON, "style.tone": "brief"}


def test_idle_processing_retries_a_failed_home_room_run(stub_harness):
    talent = stub_harness.create_talent()
    for _ in range(2):
        stub_harness.models.queue_reply("archivist", "host", output={"keep": "not a list"})
    send_message_with_facts(talent.home, "I live in Lisbon.", LISBON)
    assert read_account_memory(talent) == {}

    stub_harness.advance_time(minutes=1)

    assert read_account_memory(talent) == LISBON


def test_a_new_room_is_seeded_from_the_home_room_where_that_is_newer(stub_harness):
    talent = stub_harness.create_talent()
    send_message_with_facts(talent.home, "I row, in Lisbon.", {**LISBON, "about.sport": "rowing"})
    stub_harness.models.set_default_responder(
        "archivist", lambda model_call: StubReply(error=ModelError("down"))
    )
    send_message_with_facts(talent.home, "I moved to Porto.", {"about.city": "Porto"})

    deal = stub_harness.create_deal(talent)

    assert fetch_persona_memory(deal.host) == {"about.city": "Porto", "about.sport": "rowing"}
    assert fetch_persona_memory(deal.visitor) == {}


def test_an_old_room_is_synced_once_the_account_wins_and_its_own_facts_stay(stub_harness):
    deal = stub_harness.create_deal()
    stub_harness.models.queue_reply("archivist", "host", output={})
    send_message_with_facts(
        deal.host, "From Porto; I like them.", {"about.city": "Porto", "view": "likes them"}
    )
    stub_harness.advance_time(days=30)
    send_message_with_facts(deal.talent.home, "I live in Lisbon.", LISBON)

    assert (
        fetch_persona_memory(deal.host)
        == fetch_persona_memory(deal.host)
        == {**LISBON, "view": "likes them"}
    )
    assert list_sync_texts(deal.host) == ["Merged from the account of Mara Vale: about.city."]
    assert "Merged from" in get_last_model_call(stub_harness, "persona").prompt
    assert not any("Merged" in text for text in deal.host.list_message_texts())
    assert list_sync_texts(deal.talent.home) == []


def test_a_woken_persona_is_synced_too(stub_harness):
    deal = stub_harness.create_deal()
    send_message_with_facts(deal.talent.home, "I live in Lisbon.", LISBON)
    deal.visitor.queue_reply("Passing it on.", ("relay", {"text": "Are you free in March?"}))

    deal.visitor.send_message("Ask her about March.")

    assert get_last_model_call(stub_harness, "wake").parse_block("memory") == [LISBON]


def test_neither_account_learns_the_others_secrets_and_no_deal_prompt_has_the_brands(stub_harness):
    talent, brand = stub_harness.create_talent(), stub_harness.create_brand()
    send_message_with_facts(
        brand.home, "Our ceiling is twenty grand.", {"campaign.budget": "CEILING"}
    )
    send_message_with_facts(talent.home, "I am desperate for cash.", {"about.money": "DESPERATE"})
    stub_harness.advance_time(minutes=5)
    stub_harness.models.recorded_calls.clear()

    deal = stub_harness.create_deal(talent, brand)
    send_message_with_facts(
        deal.visitor, "Small budget; we sell shoes.", {"campaign.budget": "small", "sells": "shoes"}
    )
    send_message_with_facts(deal.host, "I would take less.", {"about.pricing": "WOULD TAKE LESS"})
    deal.book()
    deal.visitor.send_message("Thanks")
    stub_harness.advance_time(minutes=5)

    assert {"guard", "archivist"} <= {call.role for call in stub_harness.models.recorded_calls}
    assert not any("CEILING" in prompt for prompt in stub_harness.models.list_prompts())
    visitor_side = "".join(stub_harness.models.list_prompts(side="visitor"))
    assert "DESPERATE" not in visitor_side and "WOULD TAKE LESS" not in visitor_side
    brand_facts, talent_facts = read_account_memory(brand), read_account_memory(talent)
    deal_path = f"deals.{deal.host.find_offer()['id']}"
    assert set(brand_facts) == {"campaign.budget", "sells", deal_path}
    assert brand_facts["campaign.budget"] == "CEILING"
    assert set(talent_facts) == {"about.money", "about.pricing", deal_path}


def test_the_talents_memory_leaves_visitor_prompts_byte_identical(create_harness):
    def collect_visitor_prompts(secrets):
        harness = create_harness(stub_models=True)
        stub_archivist_keep_all(harness)
        deal = harness.create_deal()
        send_message_with_facts(deal.talent.home, f"Note {secrets}", secrets)
        send_message_with_facts(
            deal.host, "Between us.", {f"here.{path}": value for path, value in secrets.items()}
        )
        for _ in range(2):
            send_message_with_facts(deal.visitor, "We sell shoes.", {"sells": "shoes"})
            harness.advance_time(minutes=5)
        return [
            (call.role, call.prompt)
            for call in harness.models.recorded_calls
            if call.side == "visitor"
        ]

    prompts = collect_visitor_prompts({"rules.price": "take anything"})

    assert {role for role, _ in prompts} == {"persona", "memory_writer", "archivist"}
    assert prompts == collect_visitor_prompts({})


def test_a_guests_facts_are_kept_only_after_sign_in(stub_harness):
    deal, brand = stub_harness.create_guest_deal(), stub_harness.create_brand()
    send_message_with_facts(deal.visitor, "We sell shoes.", {"sells": "shoes"})
    stub_harness.advance_time(days=7)
    assert not stub_harness.models.list_prompts("archivist")

    deal.claim(brand)
    stub_harness.advance_time(minutes=2)

    assert read_account_memory(brand) == {"sells": "shoes"}


def test_a_deal_and_its_outcome_are_recorded_but_a_deleted_entry_is_not_restored(harness):
    deal = harness.create_deal()
    path = f"deals.{deal.book(build_terms())['id']}"
    assert read_account_memory(deal.talent)[path].startswith("Booked with Nimbus: $2,800")
    assert read_account_memory(deal.brand)[path].startswith("Booked with Mara Vale: $2,800")
    deal.talent.put(f"/memory/{path}", {"value": "Booked for a million"}, 422)
    deal.talent.put(f"/memory/{path}/published", {"text": "A deal"}, 422)
    deal.brand.delete(f"/memory/{path}")

    def cancel_deal(tx):
        room = rooms.lock_room(tx, deal.id)
        end_deal(tx, room, offers.find_current_offer(tx, room), "CANCELLED", "Cancelled.")

    harness.write(cancel_deal)

    assert read_account_memory(deal.talent)[path].startswith("Cancelled with Nimbus")
    assert read_account_memory(deal.brand) == {}


def test_a_script_reaches_no_account_even_after_its_tape_is_removed(create_harness):
    harness = create_harness(stub_models=True, mock_enabled=True)
    stub_archivist_keep_all(harness)
    deal = harness.create_deal()
    scripted_output = {
        "facts": [{"path": "about.city", "value": "Atlantis", "message": "$message"}]
    }
    entries = {
        "persona:host": (TapeEntry(turn=0, line=2, text="Noted."),),
        "memory_writer:host": (TapeEntry(turn=0, line=3, output=scripted_output),),
        "archivist:host": (TapeEntry(turn=0, line=4, output={"keep": ["about.city"]}),),
    }
    tape = Tape(name="t", turns=(TapeTurn(side="host", line=1, text="Hi"),), entries=entries)

    def set_tape(tx, tape):
        position = tape and TapePosition(tape_id=tapes.save_tape(tx, tape, ""))
        rooms.rooms.update(tx, rooms.lock_room(tx, deal.id), tape=position)

    harness.write(set_tape, tape)
    deal.host.send_message("Hi")
    harness.advance_time(minutes=5)
    assert read_pane_memory(deal.host) == {"about.city": "Atlantis"}
    assert not list_model_runs(harness, deal.id, "guard")
    harness.write(lambda tx: enqueue_immediate_guard(tx, rooms.lock_room(tx, deal.id)))
    harness.drain()
    (simulated_run,) = list_model_runs(harness, deal.id, "archivist")
    assert "not kept" in simulated_run.output["outcomes"]["about.city"]

    harness.write(set_tape, None)
    deal.host.send_message("For real now")
    harness.advance_time(minutes=5)

    assert len(list_model_runs(harness, deal.id, "guard")) == 2
    assert read_account_memory(deal.talent) == {}


def test_situation_4_a_deleted_fact_and_a_lifted_ban_are_gone_from_an_old_room(
    create_harness, database_url
):
    harness = create_harness(stub_models=True, database_url=database_url)
    stub_archivist_keep_all(harness)
    deal = harness.create_deal()
    deal.host.queue_reply("Lisbon is lovely.")
    send_message_with_facts(deal.host, "I live in Lisbon.", LISBON)
    harness.advance_time(days=30)
    assert fetch_persona_memory(deal.talent.home) == LISBON

    deal.talent.delete("/memory/about.city")
    deal.talent.put("/mandate", {**MANDATE, "banned_categories": []})
    harness.advance_time(hours=1)
    repeated_facts = {**LISBON, "home.town": "lisbon"}
    harness.models.set_default_responder(
        "memory_writer", lambda model_call: build_facts_reply(model_call, repeated_facts)
    )
    harness.models.recorded_calls.clear()
    for pane in (deal.host, deal.talent.home, deal.host):
        assert fetch_persona_memory(pane) == {}
        harness.advance_time(minutes=5)

    assert deal.talent.get("/memory")["facts"] == []
    assert not any("Lisbon" in prompt for prompt in harness.models.list_prompts())
    assert (
        get_last_model_call(harness, "persona").parse_block("mandate")[0]["banned_categories"] == []
    )
    assert list_memory_changes(harness, deal.id) == []
    assert "I live in Lisbon." in deal.host.list_message_texts()

    send_message_with_facts(deal.talent.home, "I am back in Lisbon.", LISBON)
    assert read_account_memory(deal.talent) == LISBON


@pytest.mark.parametrize(
    ("value", "variant"),
    [("Lisbon", "LISBON"), ("São Paulo, 12,000", "Sao 12000")],
)
def test_other_mentions_of_a_deleted_fact_leave_prompts_plans_and_notes(
    create_harness, database_url, value, variant
):
    harness = create_harness(stub_models=True, database_url=database_url)
    stub_archivist_keep_all(harness)
    deal, stranger = harness.create_deal(), harness.create_talent("Ola Berg")
    send_message_with_facts(deal.talent.home, f"Note this: {value}.", {"about.secret": value})
    stranger.home.send_message(f"For me too, {variant}.")
    harness.advance_time(minutes=5)
    deal.host.queue_reply(
        f"So, {variant}!", ("keep_plan", {"plan": f"Mind {variant}. Chase the brief."})
    )
    harness.models.queue_reply(
        "memory_writer", "host", output={"notes": [f"Frets: {variant}", "Is brisk"]}
    )
    deal.host.send_message(f"Remember, {variant}. I want the shoes.")

    deal.talent.delete("/memory/about.secret")
    harness.models.recorded_calls.clear()
    deal.host.send_message("Hello")
    harness.advance_time(minutes=5)

    prompts = harness.models.list_prompts()
    assert not any(variant in prompt for prompt in prompts)
    assert all(
        any(expected_text in prompt_text for prompt_text in prompts)
        for expected_text in ("the shoes", "Chase the brief")
    )
    assert list(read_pane_memory(deal.host, "note").values()) == ["Is brisk"]
    assert f"So, {variant}!" in deal.host.list_message_texts()
    stranger.home.send_message("Hello")
    assert (
        get_last_model_call(harness, "persona").parse_block("transcript")[0]["text"]
        == f"For me too, {variant}."
    )


@pytest.mark.parametrize("late_role", ["memory_writer", "archivist"])
def test_a_pass_that_began_before_a_deletion_does_not_undo_it(stub_harness, late_role):
    deal = stub_harness.create_deal()
    deal.talent.put("/memory/about.city", {"value": "Porto"})
    stub_harness.models.queue_reply(late_role, "host", error=ModelError("down"))
    stub_harness.models.set_default_responder(
        "memory_writer", lambda model_call: build_facts_reply(model_call, LISBON)
    )
    deal.talent.home.send_message("I live in Lisbon.")

    deal.talent.delete("/memory/about.city")
    stub_harness.advance_time(minutes=5)

    assert deal.talent.get("/memory")["facts"] == []


def test_a_fact_is_dropped_only_when_its_owner_retracts_it(stub_harness):
    deal = stub_harness.create_deal()
    send_message_with_facts(
        deal.talent.home, "I row, in Lisbon.", {**LISBON, "about.sport": "rowing"}
    )
    deal.host.send_message("Hello")
    stub_harness.models.queue_reply(
        "memory_writer", "host", output={"forget": [{"path": "about.city", "message": 3}]}
    )
    stub_harness.models.queue_reply(
        "archivist", "host", output={"drop": ["about.city", "about.sport"]}
    )

    deal.talent.home.send_message("Forget where I live.")

    assert (
        read_account_memory(deal.talent)
        == fetch_persona_memory(deal.host)
        == {"about.sport": "rowing"}
    )


def test_a_correction_holds_everywhere_and_a_brands_stays_out_of_the_deal_room(stub_harness):
    deal = stub_harness.create_deal()
    send_message_with_facts(deal.host, "I live in Lisbon.", LISBON)
    send_message_with_facts(deal.visitor, "Our budget is small.", {"campaign.budget": "small"})
    stub_harness.advance_time(minutes=5)

    deal.talent.put("/memory/about.city", {"value": "Porto"})
    deal.brand.put("/memory/campaign.budget", {"value": "huge"})

    assert fetch_persona_memory(deal.host) == {"about.city": "Porto"}
    assert fetch_persona_memory(deal.visitor) == {}
    assert fetch_persona_memory(deal.brand.home) == {"campaign.budget": "huge"}


def test_a_fact_is_in_visitor_prompts_only_while_it_is_published(stub_harness):
    deal = stub_harness.create_deal()
    deal.talent.put("/memory/about.diet", {"value": "vegan, for my health"})

    def capture_visitor_prompt():
        deal.visitor.send_message("Hello")
        return get_last_model_call(stub_harness, "persona", "visitor").prompt

    assert "egan" not in capture_visitor_prompt()
    deal.talent.put("/memory/about.diet/published", {"text": "Vegan products only"})
    assert (
        "Vegan products only" in capture_visitor_prompt()
        and "my health" not in capture_visitor_prompt()
    )
    deal.talent.delete("/memory/about.diet")
    assert "egan" not in capture_visitor_prompt()


def test_memory_is_its_owners_alone_and_bad_input_is_refused(harness):
    talent, brand = harness.create_talent(), harness.create_brand()
    talent.put("/memory/about.city", {"value": "Lisbon"})

    assert brand.get("/memory")["facts"] == []
    brand.delete("/memory/about.city", 404)
    brand.put("/memory/about.city/published", {"text": "x"}, 404)
    for path, value in [
        ("stage", "BOOKED"),
        ("a..b", 1),
        ("a%00", 1),
        ("a", None),
        ("a", "x" * 601),
    ]:
        talent.put(f"/memory/{path}", {"value": value}, 422)
    assert read_account_memory(talent) == {"about.city": "Lisbon"}


def test_year_old_facts_are_sent_for_review_a_few_at_a_time(harness):
    talent = harness.create_talent()
    for number in range(4):
        talent.put(f"/memory/fact.n{number}", {"value": f"value {number}"})
    harness.advance_time(days=364)
    assert talent.list_decisions() == []

    harness.advance_time(days=2)
    first, second, third = talent.list_decisions()
    assert first["kind"] == "memory" and "“value 0”, from January 2027" in first["text"]
    talent.answer_decision(first, "accept")
    talent.answer_decision(second, "decline")
    talent.delete("/memory/fact.n2")
    talent.answer_decision(third, "accept", status=409)
    harness.advance_time(days=1)

    assert set(read_account_memory(talent)) == {"fact.n0", "fact.n3"}
    (fourth,) = talent.list_decisions()
    talent.answer_decision(fourth, "accept")
    harness.advance_time(days=300)
    assert talent.list_decisions() == []
    harness.advance_time(days=70)
    assert "value 0" in talent.list_decisions()[0]["text"]
