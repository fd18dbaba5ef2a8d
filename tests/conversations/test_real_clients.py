"""Whole turns through each provider's real client, against fakes that validate requests."""

import threading

import pytest

from tests.support.assets import share_asset
from tests.support.fake_anthropic import FakeAnthropic
from tests.support.fake_google import FakeGoogle
from tests.support.fake_models import (
    FakeOpenAI,
    HttpFailure,
    ModelReply,
    StalledStream,
    TruncatedStream,
)
from tests.support.gated_model import set_mode
from tests.support.harness import build_terms
from zagent.store.core import jobs, runs


def respond_as_negotiator(request):
    if request.forced_tool or "answer" in request.tools:
        citations = [{"term": name, "message": 1} for name in build_terms()]
        is_offer = "finished negotiating" in request.system
        return ModelReply(
            calls=[("answer", {"terms": build_terms(), "citations": citations} if is_offer else {})]
        )
    if not request.tool_results:
        return ModelReply("One moment.", calls=[("propose_terms", {"terms": build_terms()})])
    return ModelReply("That works.", calls=[("rule_goal", {"goal": "new-offer", "ruling": "met"})])


@pytest.fixture
def create_live_harness(create_harness, monkeypatch):
    def build_harness(fake, **settings):
        for name, value in fake.env.items():
            monkeypatch.setenv(name, value)
        return create_harness(model=fake.model, **settings)

    return build_harness


@pytest.mark.parametrize("provider", [FakeOpenAI, FakeAnthropic, FakeGoogle])
def test_a_streamed_tool_calling_turn_ends_in_an_offer(create_live_harness, provider):
    with provider(respond_as_negotiator) as fake:
        harness = create_live_harness(fake)
        deal = harness.create_deal()

        events = deal.visitor.stream_reply("One Reel for $2,800?")
        harness.drain()

    streamed_text = "".join(data["text"] for name, data in events if name == "delta")
    assert streamed_text == "One moment.\n\nThat works."
    assert deal.host.find_offer()["terms"]["fee"] == 280000
    turns = [run for run in harness.read(runs.list_room_runs, deal.id) if run.role == "persona"]
    assert [(run.input_tokens, run.output_tokens) for run in turns] == [(1000, 100)] * 2
    assert turns[0].first_token_ms <= turns[0].elapsed_ms
    assert not any("200000" in request.prompt for request in fake.requests)


@pytest.mark.parametrize(
    "fault", [StalledStream("Let me"), HttpFailure(429), TruncatedStream("Let me")], ids=repr
)
def test_a_provider_that_hangs_refuses_or_cuts_off_delays_the_answer_only(
    create_live_harness, fault
):
    with FakeOpenAI(
        lambda request: fault if request.stream else respond_as_negotiator(request)
    ) as fake:
        harness = create_live_harness(fake, model_deadline_s=0.5)
        pane = harness.create_deal().visitor
        pane.send_message("Hello?")
        assert [message["kind"] for message in pane.list_messages()] == ["chat", "outage"]

        fake.respond = lambda request: (
            ModelReply("Back.") if request.stream else respond_as_negotiator(request)
        )
        harness.advance_time(seconds=5)

    assert pane.list_message_texts()[2:] == ["Back."]


def list_persona_prompts(fake):
    return [request.prompt for request in fake.requests if request.stream]


def list_failed_jobs(harness):
    return [
        job
        for job in harness.read(lambda tx: jobs.jobs.fetch_all(tx, jobs.jobs.select))
        if job.error
    ]


def respond_with(reply):
    """Return a responder that gives `reply` to the personas."""
    return lambda request: reply if request.stream else ModelReply(calls=[("answer", {})])


@pytest.mark.parametrize(
    ("fault", "mode"),
    [
        (ModelReply("I cannot", finish_reason="content_filter"), "auto"),
        (ModelReply(finish_reason="content_filter"), "review"),
        (HttpFailure(400), "auto"),
    ],
)
def test_a_refused_message_is_reported_and_omitted_from_later_prompts(
    create_live_harness, fault, mode
):
    respond = respond_with(ModelReply("May is open."))
    with FakeAnthropic(
        lambda request: fault if "zzz" in request.prompt else respond(request)
    ) as fake:
        harness = create_live_harness(fake)
        deal = harness.create_deal()
        set_mode(deal, mode)
        deal.visitor.send_message("zzz")
        harness.advance_time(minutes=2)
        assert [message["kind"] for message in deal.visitor.list_messages()] == ["chat", "receipt"]
        assert any("could not answer" in text for text in deal.host.list_message_texts())
        fake.requests.clear()

        deal.visitor.send_message("Is May open?")
        deal.host.send_message("Any news?")
        harness.advance_time(minutes=2)

    replies = deal.host.list_drafts() if mode == "review" else deal.visitor.list_messages()
    assert replies[-1]["text"] == deal.host.list_message_texts()[-1] == "May is open."
    assert not any("zzz" in request.prompt for request in fake.requests)
    assert list_failed_jobs(harness) == []
    failed_runs = [run for run in harness.read(runs.list_room_runs, deal.id) if run.error]
    expected_cost = pytest.approx(0.003) if isinstance(fault, ModelReply) else None
    assert [run.cost_usd for run in failed_runs] == [expected_cost] * len(failed_runs) != []


@pytest.mark.parametrize("mode", ["auto", "review"])
def test_a_configuration_fault_withholds_nothing_and_a_refusal_withholds_only_its_cause(
    create_live_harness, mode
):
    respond = respond_with(ModelReply("May is open."))
    is_misconfigured = True
    with FakeOpenAI(
        lambda request: (
            HttpFailure(400) if is_misconfigured or "zzz" in request.prompt else respond(request)
        )
    ) as fake:
        harness = create_live_harness(fake)
        deal = harness.create_deal()
        set_mode(deal, mode)
        for text in ("We sell tea.", "zzz", "Is May open?"):
            deal.visitor.send_message(text)
        assert not any("could not answer" in text for text in deal.host.list_message_texts())

        is_misconfigured = False
        harness.advance_time(minutes=2)

    prompt = list_persona_prompts(fake)[-1]
    assert "We sell tea." in prompt and "Is May open?" in prompt and "zzz" not in prompt
    replies = deal.host.list_drafts() if mode == "review" else deal.visitor.list_messages()
    assert replies[-1]["text"] == "May is open."


def test_refused_text_in_the_history_does_not_prevent_an_answer(create_live_harness):
    respond = respond_with(ModelReply("Nothing new."))
    refusal = ModelReply(finish_reason="content_filter")
    with FakeOpenAI(
        lambda request: refusal if "zzz" in request.prompt else respond(request)
    ) as fake:
        harness = create_live_harness(fake)
        deal = harness.create_deal()
        set_mode(deal, "paused")
        deal.visitor.send_message("zzz")

        deal.host.send_message("Any news?")

    assert deal.host.list_message_texts()[-1] == "Nothing new."
    assert list_failed_jobs(harness) == []


def test_a_prompt_over_the_context_limit_is_truncated(create_live_harness):
    respond = respond_with(ModelReply("Read."))
    with FakeOpenAI(
        lambda request: HttpFailure(400) if len(request.prompt) > 128_000 else respond(request)
    ) as fake:
        harness = create_live_harness(fake)
        deal = harness.create_deal()

        share_asset(deal.visitor, "brief.txt", b'A "<b>" c\n' * 14_000)
        deal.visitor.send_message("Is May open?")

    assert deal.visitor.list_message_texts()[-3:] == ["Read.", "Is May open?", "Read."]
    summary_runs = [
        run for run in harness.read(runs.list_room_runs, deal.id) if run.role == "asset_summariser"
    ]
    assert sorted(run.outcome for run in summary_runs) == ["error", "ok"]
    reduced_prompt = list_persona_prompts(fake)[1]
    assert "[truncated: " in reduced_prompt and "<b>" not in reduced_prompt
    assert list_failed_jobs(harness) == []


def test_an_incomplete_reply_is_not_stored_and_its_tool_call_is_not_run(create_live_harness):
    calls = [("propose_terms", {"terms": build_terms()})]
    with FakeOpenAI(
        respond_with(ModelReply("The fee is $2,8", calls, finish_reason="length"))
    ) as fake:
        deal = create_live_harness(fake).create_deal()

        deal.visitor.send_message("One Reel?")

    [_, notice] = deal.visitor.list_messages()
    assert "did not finish the reply" in notice["text"]
    assert len(list_persona_prompts(fake)) == 2


def test_reasoning_before_an_unmatched_tag_is_retracted_once_and_then_buffered(create_live_harness):
    reply = ModelReply("They sound keen. </think> May is open.", pause=0.03)
    with FakeOpenAI(respond_with(reply)) as fake:
        pane = create_live_harness(fake).create_deal().visitor

        first_deltas, second_deltas = (
            [data for name, data in pane.stream_reply("May?") if name == "delta"] for _ in range(2)
        )

    displayed_text = ""
    for delta in first_deltas:
        displayed_text = ("" if delta.get("restart") else displayed_text) + delta["text"]
    assert displayed_text == "".join(delta["text"] for delta in second_deltas) == "May is open."
    assert pane.list_message_texts() == ["May?", "May is open."] * 2


def test_a_pause_before_the_first_token_drops_the_reply(create_live_harness):
    request_received, paused = threading.Event(), threading.Event()

    def respond(request):
        if request.stream:
            request_received.set()
            paused.wait(10)
        return respond_with(ModelReply("May is open."))(request)

    with FakeOpenAI(respond) as fake:
        harness = create_live_harness(fake)
        deal = harness.create_deal()
        body = {"text": "May?", "client_id": "1"}
        deal.brand.request("POST", f"{deal.visitor.path}/messages", json=body)
        assert request_received.wait(10)

        set_mode(deal, "paused")
        paused.set()
        harness.drain()

    assert "May is open." not in deal.visitor.list_message_texts()
