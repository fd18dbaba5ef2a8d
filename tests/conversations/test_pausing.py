"""A paused agent says nothing, even if its turn began before the pause."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.gated_model import GatedModel, set_mode
from tests.support.harness import ApiClient, build_terms, parse_sse_events
from zagent.actions.conversations import pausing
from zagent.agents.calls import ModelError
from zagent.store.core import runs

PAUSE_SEQUENCES = pytest.mark.parametrize("modes", [["paused"], ["paused", "auto"]], ids="-".join)
NOTE = "From Nimbus: “What is your price?”"


def post_question(deal):
    body = {"text": "What is your price?", "client_id": "question"}
    deal.brand.request("POST", f"{deal.visitor.path}/messages", json=body).raise_for_status()


def list_agent_output(deal):
    return [
        message["text"]
        for message in deal.visitor.list_messages()
        if message["author"] == "agent" or message["kind"] == "verdict"
    ]


def list_run_outcomes(harness, role):
    rows = harness.read(lambda tx: runs.runs.fetch_all(tx, runs.runs.select))
    return [(run.outcome, run.cost_usd) for run in rows if run.role == role]


@PAUSE_SEQUENCES
@pytest.mark.parametrize(
    "calls",
    [
        [("propose_terms", {"terms": build_terms(150000)})],
        [("relay", {"text": "Relayed."}), ("rule_goal", {"goal": "new-offer", "ruling": "met"})],
    ],
    ids=["desk", "actions"],
)
def test_a_reply_in_progress_is_dropped_with_its_tool_calls(
    stub_harness, monkeypatch, modes, calls
):
    deal, model = stub_harness.create_deal(), GatedModel(monkeypatch)
    deal.visitor.queue_reply("It is $2,800.", *calls)
    post_question(deal)

    with model.hold():
        set_mode(deal, *modes)
    stub_harness.drain()

    assert list_agent_output(deal) == []
    assert deal.host.list_message_texts().count(NOTE) == 1
    assert "Relayed." not in str(deal.host.list_messages())
    assert (deal.talent.list_decisions(), deal.host.find_offer()) == ([], None)
    assert list_run_outcomes(stub_harness, "persona") == [("dropped", 0.001)]


def test_a_message_after_the_resume_is_answered(stub_harness, monkeypatch):
    deal, model = stub_harness.create_deal(), GatedModel(monkeypatch)
    deal.visitor.queue_reply("Dropped.")
    deal.visitor.queue_reply("Hello again.")
    post_question(deal)

    with model.hold():
        set_mode(deal, "paused", "auto")
        body = {"text": "Hello?", "client_id": "second"}
        deal.brand.request("POST", f"{deal.visitor.path}/messages", json=body)
    stub_harness.drain()

    assert list_agent_output(deal) == ["Hello again."]


def test_a_model_failure_after_the_pause_promises_no_answer(stub_harness, monkeypatch):
    deal, model = stub_harness.create_deal(), GatedModel(monkeypatch)
    deal.visitor.queue_reply(error=ModelError("down"))
    post_question(deal)

    with model.hold():
        set_mode(deal, "paused")
    stub_harness.drain()

    assert deal.visitor.list_message_texts()[-1] == "Sent to Mara Vale, as a note."
    assert list_run_outcomes(stub_harness, "persona") == [("error", None)]


@PAUSE_SEQUENCES
def test_a_wake_in_progress_is_replaced_by_the_released_text(stub_harness, monkeypatch, modes):
    deal = stub_harness.create_deal()
    deal.host.queue_reply("Here is a draft.", ("relay", {"text": "March works."}))
    deal.host.send_message("Tell them that March works.")
    model = GatedModel(monkeypatch, role="wake")
    deal.talent.request("POST", f"/drafts/{deal.host.list_drafts()[0]['id']}/send")

    with model.hold():
        set_mode(deal, *modes)
    stub_harness.drain()

    assert list_agent_output(deal) == []
    assert deal.visitor.list_message_texts().count("From Mara Vale: “March works.”") == 1
    assert list_run_outcomes(stub_harness, "wake") == [("dropped", 0.001)]


def test_a_pause_leaves_the_private_agent_answering(stub_harness, monkeypatch):
    deal, model = stub_harness.create_deal(), GatedModel(monkeypatch, side="host")
    body = {"text": "Is this a good deal?", "client_id": "question"}
    deal.talent.request("POST", f"{deal.host.path}/messages", json=body)

    with model.hold():
        set_mode(deal, "paused")
    stub_harness.drain()

    assert deal.host.list_message_texts()[-1] == "Noted."


def test_the_reply_stream_ends_at_the_pause_with_the_receipt(stub_harness, monkeypatch):
    deal, model = stub_harness.create_deal(), GatedModel(monkeypatch)

    with ThreadPoolExecutor() as pool:
        pending_events = pool.submit(deal.visitor.stream_reply, "What is your price?")
        with model.hold():
            set_mode(deal, "paused")
            *_, last_delta, done = pending_events.result(10)

    assert last_delta == ("delta", {"text": "Sent to Mara Vale, as a note.", "restart": True})
    assert {message["author"] for message in done[1]["messages"]} == {"system"}


def test_a_pause_in_another_process_stops_the_stream(
    create_harness, database_url, monkeypatch, tmp_path
):
    # PostgreSQL relays the signal. SQLite has no relay, so there the turn polls.
    monkeypatch.setattr(pausing, "PAUSE_POLL_SECONDS", 600 if database_url else 0.05)
    options = {"database_url": database_url, "stub_models": True, "data_dir": tmp_path}
    servers = [create_harness(**options, polling=bool(database_url)) for _ in range(2)]
    while database_url and not all(s.services.db.signals.forward_to_peers for s in servers):
        servers[0].run(asyncio.sleep(0.01))
    deal, model = servers[0].create_deal(), GatedModel(monkeypatch)
    url = f"/api/z-agent{deal.visitor.path}/events"

    with servers[0].http.stream("GET", url, headers=deal.brand.headers, timeout=10) as response:
        events = parse_sse_events(response.iter_lines())
        deltas = (data for name, data in events if name == "delta")
        post_question(deal)
        with model.hold():
            assert next(deltas)["text"].strip() == GatedModel.FIRST_TEXT
            deal.talent = ApiClient(servers[1], deal.talent.token)
            set_mode(deal, "paused")
            assert next(deltas) == {"text": "", "restart": True}
        servers[0].drain()
        deal.talent.post(f"{deal.host.path}/to-brand", {"text": "Mara here.", "client_id": "own"})
        for name, data in events:
            assert (name, data["author"] == "agent") == ("message", False)
            if data["kind"] == "own_words":
                break


def test_the_quote_card_is_hidden_while_paused(harness):
    deal = harness.create_deal()
    deal.visitor.propose(build_terms(240000))

    def has_quote_card():
        path = f"/dashboard/conversations/{deal.id}"
        return "Take the quote" in harness.http.get(path, headers=deal.brand.headers).text

    assert has_quote_card()
    set_mode(deal, "paused")
    assert not has_quote_card()
    set_mode(deal, "auto")
    assert has_quote_card()


def test_guard_corrects_the_brands_pane_only_after_the_resume(stub_harness):
    deal = stub_harness.create_deal()
    deal.visitor.queue_reply("I've passed that on to Mara.")
    deal.visitor.send_message("Please ask about April.")
    set_mode(deal, "paused")
    texts_at_pause = deal.visitor.list_message_texts()

    stub_harness.advance_time(minutes=30)
    assert deal.visitor.list_message_texts() == texts_at_pause

    set_mode(deal, "auto")
    stub_harness.advance_time(minutes=30)
    assert deal.visitor.list_message_texts()[-1] == "Sent to Mara Vale: “Please ask about April.”"


def test_the_mode_route_accepts_only_known_modes(harness):
    deal = harness.create_deal()
    path = f"{deal.host.path}/mode"

    assert deal.talent.put(path, {"mode": "paused"})["mode"] == "paused"
    assert "'review' or 'paused'" in deal.talent.put(path, {"mode": "off"}, status=422)["detail"]
    assert deal.visitor.propose(build_terms())["verdict"] == "escalate"
    assert deal.talent.put(path, {"mode": "auto"})["mode"] == "auto"
    assert deal.visitor.propose(build_terms(290000))["verdict"] == "accept"


@PAUSE_SEQUENCES
@pytest.mark.parametrize("fee", [240000, 280000])
def test_a_pending_offer_job_becomes_a_decision_and_says_nothing(
    stub_harness, monkeypatch, modes, fee
):
    deal, model = stub_harness.create_deal(), GatedModel(monkeypatch, role="offer_writer")
    terms = build_terms(fee)
    output = {"terms": terms, "citations": [{"term": name, "message": 1} for name in terms]}
    stub_harness.models.queue_reply("offer_writer", "visitor", output=output)
    deal.visitor.queue_reply("Noted.", ("rule_goal", {"goal": "new-offer", "ruling": "met"}))
    post_question(deal)

    with model.hold():
        set_mode(deal, *modes)
    stub_harness.drain()

    assert (list_agent_output(deal), deal.host.find_offer()) == (["Noted."], None)
    assert [decision["terms"]["fee"] for decision in deal.talent.list_decisions()] == [fee]
