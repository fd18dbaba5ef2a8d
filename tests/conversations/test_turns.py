import pytest

from tests.support.gated_model import set_mode
from tests.support.harness import MANDATE, build_terms, parse_sse_events
from tests.support.stub_models import StubReply
from zagent.agents.calls import ModelError, PermanentModelError
from zagent.store.core import jobs, runs

GOAL_MET_CALL = ("rule_goal", {"goal": "new-offer", "ruling": "met"})


def build_extraction(agreed_terms, uncited_names=()):
    """Return offer-writer output that cites message 1 for each term not in `uncited_names`."""
    citations = [{"term": name, "message": 1} for name in agreed_terms if name not in uncited_names]
    return {"terms": agreed_terms, "citations": citations}


def test_an_early_booking_claim_becomes_the_stage_line(stub_harness):
    deal = stub_harness.create_deal()
    deal.visitor.queue_reply("Great. You're booked!")

    events = deal.visitor.stream_reply("Are we done?")

    expected_reply = "Great. Nothing is booked until you both approve the offer."
    assert "".join(data["text"] for name, data in events if name == "delta") == expected_reply
    assert deal.visitor.list_message_texts() == ["Are we done?", expected_reply]
    assert events[-1][1]["stage"] == "NEGOTIATING"


def test_a_repeated_client_id_is_answered_once(stub_harness):
    deal = stub_harness.create_deal()
    path, body = f"/rooms/{deal.id}/messages", {"text": "Hello", "client_id": "one"}

    assert deal.brand.post(path, body, status=202) == deal.brand.post(path, body)

    assert deal.visitor.list_message_texts() == ["Hello", "Noted."]
    deal.brand.post(path, {**body, "text": "Other"}, status=409)
    stream_response = deal.brand.request("POST", path, {"Accept": "text/event-stream"}, json=body)
    assert next(parse_sse_events(stream_response.text.split("\n")))[1]["text"] == "Noted."


def test_messages_that_arrive_during_a_turn_are_answered_together(stub_harness):
    deal = stub_harness.create_deal()
    deal.visitor.queue_reply("First.", delay=0.5)
    deal.visitor.queue_reply("Both.")

    for text in "abc":
        deal.brand.request(
            "POST", f"/rooms/{deal.id}/messages", json={"text": text, "client_id": text}
        )
    stub_harness.drain()

    assert deal.visitor.list_message_texts() == ["a", "b", "c", "First.", "Both."]


def test_a_dropped_connection_does_not_stop_the_turn_and_the_log_resumes(stub_harness):
    deal = stub_harness.create_deal()
    deal.visitor.queue_reply("Still here.", delay=0.1)
    url, headers = f"/api/z-agent/rooms/{deal.id}", deal.brand.headers
    accept, body = {"Accept": "text/event-stream"}, {"text": "Hello", "client_id": "1"}

    with stub_harness.http.stream("POST", f"{url}/messages", json=body, headers=headers | accept):
        pass
    resume_headers = headers | {"Last-Event-ID": "1"}
    with stub_harness.http.stream("GET", f"{url}/events?after=0", headers=resume_headers) as log:
        messages = (data for name, data in parse_sse_events(log.iter_lines()) if name == "message")
        assert next(messages)["text"] == "Still here."


def test_situation_14_an_outage_loses_nothing_and_the_form_still_closes(stub_harness):
    deal = stub_harness.create_deal()
    stub_harness.models.set_default_responder(
        "*", lambda _: StubReply("Let me", error=ModelError("It did not answer."))
    )

    events = deal.visitor.stream_reply("Hello?")
    stub_harness.advance_time(minutes=2)

    assert events[-1][1]["messages"][-1]["kind"] == "outage"
    assert [message["kind"] for message in deal.visitor.list_messages()] == ["chat", "outage"]
    assert deal.book()["stage"] == "BOOKED"
    stub_harness.models.set_default_responder("*", lambda _: StubReply("Sorry for the wait."))
    stub_harness.advance_time(minutes=2)
    assert deal.visitor.list_message_texts().count("Sorry for the wait.") == 1


@pytest.mark.parametrize(
    ("message_count", "length", "mode", "turn_count"),
    [(3, 19_000, "auto", 1), (7, 19_000, "auto", 3), (7, 19_000, "review", 3), (65, 9, "auto", 1)],
)
def test_every_message_that_waited_for_an_outage_reaches_the_model(
    stub_harness, message_count, length, mode, turn_count
):
    deal, models = stub_harness.create_deal(), stub_harness.models
    set_mode(deal, mode)
    models.set_default_responder("persona", lambda _: StubReply(error=ModelError("down")))
    texts = [f"Item {index}.".ljust(length, "x") for index in range(message_count)]
    for index, text in enumerate(texts):
        deal.visitor.send_message(text)
        if index % 20 == 19:
            stub_harness.advance_time(minutes=1)  # Resets the limit on messages per minute.
    models.set_default_responder("persona", lambda _: StubReply("Back."))
    models.recorded_calls.clear()

    stub_harness.advance_time(minutes=2)

    prompts = models.list_prompts("persona")
    assert [text[:8] for text in texts if not any(text in prompt for prompt in prompts)] == []
    assert len(prompts) == turn_count


@pytest.mark.parametrize("role", ["memory_writer", "guard", "archivist", "offer_writer"])
def test_a_permanent_error_does_not_retry_a_background_job(stub_harness, role):
    deal, models = stub_harness.create_deal(), stub_harness.models
    fact = {"path": "about.city", "value": "Oslo", "message": 1, "quote": "I live in Oslo"}
    models.set_default_responder("memory_writer", lambda _: StubReply(output={"facts": [fact]}))
    error = PermanentModelError("Refused.", "refused")
    models.set_default_responder(role, lambda _: StubReply(error=error))
    deal.visitor.queue_reply("Writing it up.", GOAL_MET_CALL)

    deal.visitor.send_message("I live in Oslo")
    stub_harness.advance_time(minutes=5)
    stub_harness.advance_time(minutes=5)

    assert len(models.list_prompts(role)) == 1
    job_rows = stub_harness.read(lambda tx: jobs.jobs.fetch_all(tx, jobs.jobs.select))
    assert [job.kind for job in job_rows if job.error] == []


def test_terms_that_the_desk_refuses_create_no_offer_whatever_the_models_agree(stub_harness):
    deal = stub_harness.create_deal()
    deal.visitor.queue_reply("Fine by me.", GOAL_MET_CALL)
    stub_harness.models.queue_reply(
        "offer_writer", "visitor", output=build_extraction(build_terms(fee=50000))
    )

    deal.visitor.send_message("$500?")

    assert deal.visitor.find_offer() is None
    assert deal.talent.list_decisions()[0]["terms"]["fee"] == 50000
    outcomes = [
        run.outcome
        for run in stub_harness.read(runs.list_room_runs, deal.id)
        if run.role == "offer_writer"
    ]
    assert outcomes == ["refused"]


def test_an_uncited_term_stays_empty(stub_harness):
    deal = stub_harness.create_deal()
    deal.visitor.queue_reply("Writing it up.", GOAL_MET_CALL)
    output = build_extraction(build_terms(territory="Worldwide"), uncited_names=["territory"])
    stub_harness.models.queue_reply("offer_writer", "visitor", output=output)

    deal.visitor.send_message("$2,800 for one Reel.")

    assert "territory" not in deal.visitor.find_offer()["terms"]


def test_the_desk_concedes_once_a_message_however_often_it_is_called(stub_harness):
    deal = stub_harness.create_deal()
    deal.visitor.propose(build_terms(fee=150000))
    bids = [
        ("propose_terms", {"terms": build_terms(fee=fee)}) for fee in range(160000, 200000, 5000)
    ]
    deal.visitor.queue_reply("", *bids)

    deal.visitor.send_message("A bit more?")

    quotes = [
        m["data"]["terms"]["fee"] for m in deal.visitor.list_messages() if m["kind"] == "verdict"
    ]
    assert len(set(quotes[1:])) == 1


def test_offer_update_runs_before_the_talent_is_notified_and_records_its_skips(stub_harness):
    deal = stub_harness.create_deal()
    deal.visitor.propose(build_terms())
    deal.visitor.approve()
    relay = ("relay", {"text": "They will pay more."})
    for update in ({"fee": 300000}, {}):
        deal.visitor.queue_reply("Done.", relay)
        stub_harness.models.queue_reply("offer_updater", "visitor", output=build_extraction(update))
        deal.visitor.send_message("Make it $3,000.")
    deal.visitor.approve()
    deal.host.approve()
    deal.visitor.queue_reply("Done.", relay)
    deal.visitor.send_message("And now $1?")

    wake_call = next(call for call in stub_harness.models.recorded_calls if call.role == "wake")
    offer = wake_call.parse_block("DEAL_STAGE")[0]["offer"]
    assert (offer["terms"]["fee"], offer["approved_by"]) == (300000, [])
    assert wake_call.request.tools == ()
    updates = [
        run
        for run in stub_harness.read(runs.list_room_runs, deal.id)
        if run.role == "offer_updater"
    ]
    assert [(run.outcome, run.model) for run in updates] == [
        ("minted", "puppet"),
        ("unchanged", "puppet"),
        ("refused", "code"),
    ]


@pytest.mark.parametrize(("is_booked", "status"), [(False, "REJECTED"), (True, "ACCEPTED")])
def test_abandoning_rejects_an_open_offer_and_never_a_booked_one(stub_harness, is_booked, status):
    deal = stub_harness.create_deal()
    deal.book() if is_booked else deal.visitor.propose(build_terms())
    deal.visitor.queue_reply("A pity.", ("rule_goal", {"goal": "new-offer", "ruling": "abandoned"}))

    deal.visitor.send_message("We are out.")

    assert deal.visitor.find_offer()["status"] == status


def test_a_host_persona_relay_is_a_draft_until_the_talent_sends_it(stub_harness):
    deal = stub_harness.create_deal()
    deal.host.queue_reply("Here is a draft.", ("relay", {"text": "April suits her."}))
    deal.host.send_message("Tell them April.")
    [draft] = deal.host.list_drafts()
    deal.host.queue_reply("Sending.", ("release_draft", {"number": draft["code"]}))
    deal.host.send_message("Nothing to add.")
    assert deal.visitor.list_message_texts() == []

    stub_harness.models.queue_reply("wake", "visitor", "She can do April.")
    deal.host.send_draft(draft, text="April or May suits her.")

    [notification] = deal.visitor.list_messages()
    assert (notification["text"], notification["data"]["carries"]) == (
        "She can do April.",
        ["April or May suits her."],
    )


def test_a_chat_answer_to_a_decision_is_a_draft_until_it_is_sent(stub_harness):
    deal = stub_harness.create_deal()
    deal.visitor.propose(build_terms(fee=900000, perpetual_use=True))
    [decision] = deal.talent.list_decisions()
    deal.host.queue_reply(
        "Confirm?", ("answer_decision", {"number": decision["code"], "answer": "accept"})
    )

    deal.host.send_message("Take it.")
    assert deal.visitor.find_offer() is None
    deal.host.send_message("send")

    assert deal.visitor.find_offer()["terms"]["fee"] == 900000


def test_a_stricter_chat_rule_applies_and_a_looser_one_needs_confirmation(stub_harness):
    talent = stub_harness.create_talent()

    def request_floor_change(text, floor):
        """Request `floor` in chat and return the mandate's resulting floor."""
        change = {"rates": [{"format": "instagram_reel", "floor": floor}]}
        talent.home.queue_reply(
            "Understood.", ("change_mandate", {"change": change, "quote": text})
        )
        talent.home.send_message(text)
        return talent.get("/mandate")["rates"][0]["floor"]

    assert request_floor_change("Never go under $2,400 for a Reel", 240000) == 240000
    undo_version = talent.home.list_messages()[-1]["data"]["undo_mandate"]
    talent.post("/mandate/undo", {"version": undo_version})
    assert request_floor_change("I would take $1,500 for a Reel", 150000) == 200000
    talent.answer_decision(talent.list_decisions()[0], "accept")
    assert talent.get("/mandate")["rates"][0]["floor"] == 150000


def test_a_paused_agent_passes_everything_to_the_talent(stub_harness):
    deal = stub_harness.create_deal()
    deal.talent.post(f"/rooms/{deal.id}/pause", {"paused": True})

    deal.visitor.send_message("Anyone there?")

    assert deal.visitor.propose(build_terms())["verdict"] == "escalate"
    assert stub_harness.models.list_prompts("persona") == []
    assert any("Anyone there?" in text for text in deal.host.list_message_texts())


def test_over_the_daily_spend_limit_the_agent_stops_and_the_forms_work(create_harness):
    harness = create_harness(stub_models=True, account_usd_per_day=0.002)
    deal = harness.create_deal()
    deal.visitor.send_message("One.")

    deal.visitor.send_message("Two.")

    assert "today's limit" in deal.visitor.list_message_texts()[-1]
    assert deal.book()["stage"] == "BOOKED"
    harness.advance_time(days=1)
    deal.visitor.send_message("Three.")
    assert deal.visitor.list_message_texts()[-1] == "Noted."


def test_guests_cannot_use_up_the_whole_days_spend(create_harness):
    harness = create_harness(stub_models=True, total_usd_per_day=0.01)
    talent = harness.create_talent(mandate=MANDATE)
    panes = [
        *(harness.create_guest_deal(talent).visitor for _ in range(4)),
        harness.create_deal(talent).visitor,
    ]

    for pane in panes:
        pane.send_message("Hello")

    assert [pane.list_message_texts()[-1] == "Noted." for pane in panes] == [
        True,
        True,
        True,
        False,
        True,
    ]
