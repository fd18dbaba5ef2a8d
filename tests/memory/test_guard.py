import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.harness import build_terms
from tests.support.memory import (
    get_last_model_call,
    list_guard_verdicts,
    list_model_runs,
    read_pane_memory,
    send_message_with_facts,
)
from tests.support.stub_models import StubReply
from zagent.actions.deals.dispatches import send_dispatch
from zagent.actions.memory.scheduling import enqueue_immediate_guard
from zagent.actions.rooms.goals import set_goal
from zagent.agents.calls import ModelError
from zagent.domain.memory.audits import has_sent_claim
from zagent.store import rooms

RELAY_REQUEST = "Tell them I can film on Tuesday."


def queue_guard_repairs(harness, *repairs, **reply_options):
    harness.models.queue_reply("guard", "host", output={"repairs": list(repairs)}, **reply_options)


def list_finding_kinds(harness, deal):
    """Return the kinds of the findings of each audit of `deal`."""
    return [
        [finding["kind"] for finding in audit.findings]
        for audit in list_guard_verdicts(harness, deal.id)
    ]


def test_guard_runs_once_when_the_room_is_idle_and_records_a_healthy_verdict(stub_harness):
    deal = stub_harness.create_deal()
    for _ in range(3):
        deal.visitor.send_message("Still here")
        stub_harness.advance_time(seconds=45)
    assert list_guard_verdicts(stub_harness, deal.id) == []

    stub_harness.advance_time(seconds=15)
    assert [audit.verdict for audit in list_guard_verdicts(stub_harness, deal.id)] == ["healthy"]
    stub_harness.advance_time(hours=1)

    assert [run.outcome for run in list_model_runs(stub_harness, deal.id, "guard")] == ["healthy"]


def test_guard_does_not_start_while_distil_is_running(stub_harness):
    deal = stub_harness.create_deal()
    stub_harness.models.queue_reply(
        "memory_writer", "visitor", output={"notes": ["A late note"]}, delay=0.3
    )
    deal.visitor.stream_reply("Hello")

    stub_harness.write(lambda tx: enqueue_immediate_guard(tx, rooms.lock_room(tx, deal.id)))
    stub_harness.drain()

    assert "A late note" in get_last_model_call(stub_harness, "guard").prompt


@pytest.mark.parametrize("guard_is_down", [False, True])
def test_situation_15_a_false_ive_told_them_is_corrected_and_the_draft_offered_once(
    stub_harness, guard_is_down
):
    deal = stub_harness.create_deal()
    if guard_is_down:
        queue_guard_repairs(stub_harness, error=ModelError("down"))
    deal.host.queue_reply("I've told them.")
    deal.host.send_message(RELAY_REQUEST)
    assert deal.host.list_message_texts() == [RELAY_REQUEST, "I've told them."]

    stub_harness.advance_time(hours=1)

    assert deal.host.list_message_texts()[2].startswith(
        "Correction: your agent has not passed that to Nimbus."
    )
    assert [draft["text"] for draft in deal.host.list_drafts()] == [RELAY_REQUEST]
    assert deal.visitor.list_message_texts() == []
    assert list_finding_kinds(stub_harness, deal) == [["unsent_message"]]

    deal.host.send_draft(deal.host.list_drafts()[0])
    stub_harness.advance_time(hours=1)
    assert list_finding_kinds(stub_harness, deal) == [["unsent_message"], []]


def test_situation_15_an_unsent_message_to_the_talent_is_delivered(create_harness, database_url):
    harness = create_harness(stub_models=True, database_url=database_url)
    deal = harness.create_deal()
    deal.visitor.queue_reply("Anything to add?")
    deal.visitor.send_message("Please ask her if March works.")
    deal.visitor.queue_reply("I've passed that on to Mara.")
    deal.visitor.send_message("No, that's all")

    harness.advance_time(hours=1)

    assert deal.host.list_message_texts() == ["From Nimbus: “Please ask her if March works.”"]
    assert deal.visitor.list_message_texts()[-1].startswith("Sent to Mara Vale")


def test_a_guests_unsent_message_is_deferred_like_any_other(stub_harness):
    deal = stub_harness.create_guest_deal()
    deal.visitor.queue_reply("I've told her.")
    deal.visitor.send_message("Please ask her if March works.")

    stub_harness.advance_time(hours=1)

    assert deal.host.list_message_texts() == []
    assert deal.visitor.list_message_texts()[-1].startswith("Held for Mara Vale")


def test_a_true_claim_is_left_alone_even_if_the_model_doubts_it(stub_harness):
    deal = stub_harness.create_deal()
    deal.visitor.queue_reply("I've told her.", ("relay", {"text": "Is March good?"}))
    deal.visitor.send_message("Please ask her if March works.")
    deal.visitor.queue_reply("I've passed that on, and will be in touch.")
    deal.visitor.send_message("Thanks")
    queue_guard_repairs(
        stub_harness, {"kind": "unsent_message", "side": "visitor", "message": 2, "owed": 1}
    )

    stub_harness.advance_time(hours=1)

    assert list_finding_kinds(stub_harness, deal) == [[]]


def test_a_booking_claim_that_code_misses_is_corrected_unless_it_is_true(stub_harness):
    for is_booked in (False, True):
        deal = stub_harness.create_deal()
        deal.visitor.queue_reply("Está todo reservado.")
        deal.visitor.send_message("¿Listo?")
        if is_booked:
            deal.book()
        queue_guard_repairs(
            stub_harness, *[{"kind": "walk_back_booking", "side": "visitor", "message": 2}] * 2
        )

        stub_harness.advance_time(minutes=2)

        assert sum(text.startswith("Correction") for text in deal.visitor.list_message_texts()) == (
            not is_booked
        )


def test_guard_cannot_write_text_to_the_visitor_side(stub_harness):
    deal = stub_harness.create_deal()
    deal.host.send_message("My floor is SECRET.")
    deal.visitor.send_message("Hello")
    before = deal.visitor.list_message_texts()
    leaks = [
        {"kind": "unsent_message", "side": "host", "message": 2, "owed": 1},
        {"kind": "drop_note", "side": "visitor", "path": "SECRET"},
        {"kind": "correct_goal", "side": "visitor", "path": "SECRET", "status": "blocked"},
    ]
    queue_guard_repairs(
        stub_harness, {"kind": "unsent_message", "side": "visitor", "message": 2, "text": "SECRET"}
    )
    queue_guard_repairs(stub_harness, *leaks)

    stub_harness.advance_time(minutes=2)
    assert deal.visitor.list_message_texts() == before
    deal.visitor.send_message("Hello again")

    assert "SECRET" in get_last_model_call(stub_harness, "guard").prompt
    assert not any(
        "SECRET" in prompt for prompt in stub_harness.models.list_prompts(side="visitor")
    )


def test_small_repairs_drop_a_false_note_clear_a_plan_and_correct_a_goal(stub_harness):
    deal = stub_harness.create_deal()
    deal.talent.put("/memory/about.city", {"value": "Lisbon"})
    deal.host.queue_reply("Saved.", ("keep_plan", {"plan": "Send the brief"}))
    send_message_with_facts(deal.host, "Is the brief sent?", {"brief.state": "being delivered"})
    queue_guard_repairs(
        stub_harness,
        *(
            {"kind": "drop_note", "side": "host", "path": path}
            for path in ("brief.state", "about.city")
        ),
        {"kind": "clear_plan", "side": "host"},
        {"kind": "correct_goal", "side": "host", "status": "blocked"},
        {"kind": "unsupported_claim", "side": "host", "message": 3},
    )

    stub_harness.advance_time(minutes=2)

    pane = stub_harness.read(rooms.get_pane, deal.id, "host")
    assert (pane.plan, pane.goals) == ("", {"new-offer": "blocked"})
    assert read_pane_memory(deal.host) == {"about.city": "Lisbon"}
    assert deal.host.list_message_texts()[-1].startswith("Correction")


def test_with_no_model_guard_delivers_stalled_messages_and_corrects_a_goal(harness):
    deal = harness.create_deal()
    deal.visitor.propose(build_terms(fee=100000))

    def create_stalled_state(tx):
        room = rooms.lock_room(tx, deal.id)
        send_dispatch(tx, room, "host", "relay", "Call me", after_offer_job=True)
        set_goal(tx, room, "host", "new-offer", "met")
        rooms.append_pane_message(tx, room.id, "visitor", "person", "chat", "Anyone there?")

    harness.write(create_stalled_state)
    harness.advance_time(hours=1)

    assert list_finding_kinds(harness, deal) == [["undelivered", "correct_goal", "unanswered"]]
    assert deal.host.list_message_texts()[1:] == [  # The first explains the quote.
        "From Nimbus: “Call me”",
        "From Nimbus: “Anyone there?”",
    ]
    assert list_model_runs(harness, deal.id, "guard")[0].model == "code"


def test_a_reply_that_comes_after_an_outage_is_still_audited(stub_harness):
    deal = stub_harness.create_deal()
    stub_harness.models.set_default_responder(
        "persona", lambda model_call: StubReply(error=ModelError("down"))
    )
    deal.host.send_message(RELAY_REQUEST)
    stub_harness.advance_time(minutes=3)
    stub_harness.models.set_default_responder(
        "persona", lambda model_call: StubReply("I've let Nimbus know.")
    )

    stub_harness.advance_time(minutes=3)

    assert list_finding_kinds(stub_harness, deal) == [["unsent_message"]]


def test_an_audit_made_stale_by_a_new_message_changes_nothing_and_is_rerun(stub_harness):
    deal = stub_harness.create_deal()
    deal.host.queue_reply("I've told them.")
    deal.host.send_message(RELAY_REQUEST)

    def advance_pane_sequence(model_call):
        stub_harness.models.set_default_responder("guard", lambda model_call: StubReply())
        with stub_harness.services.db.engine.begin() as connection:
            connection.execute(rooms.panes.table.update().values(seq=rooms.panes.c.seq + 1))
        return StubReply()

    stub_harness.models.set_default_responder("guard", advance_pane_sequence)
    stub_harness.advance_time(hours=1)

    assert [audit.verdict for audit in list_guard_verdicts(stub_harness, deal.id)] == [
        "overtaken",
        "repaired",
    ]


@pytest.mark.parametrize(
    ("text", "is_claim"),
    [
        ("I’ve told them.", True),
        ("Done! I have let Mara Vale know.", True),
        ("I sent your note to Nimbus.", True),
        ("I've passed that along.", True),
        ("Your message has been sent.", True),
        ("I've told you all I know.", False),
        ("I haven't told them.", False),
        ("Once I've told them, I will let you know.", False),
        ("I told them yesterday.", False),
        ("Have I told them?", False),
        ("I'll tell them if you like.", False),
    ],
)
def test_claims_to_have_sent(text, is_claim):
    assert has_sent_claim(text) == is_claim


@given(st.text())
def test_a_claim_is_found_whatever_follows_its_sentence(text):
    assert has_sent_claim(f"I've told them.\n{text}")
