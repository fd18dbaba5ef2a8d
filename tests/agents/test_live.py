import asyncio
import base64
import json
import threading
import traceback
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import pytest
from pydantic_ai.providers.vercel import VercelProvider

from tests.support.fake_anthropic import FakeAnthropic
from tests.support.fake_google import SIGNATURE, FakeGoogle
from tests.support.fake_models import (
    API_KEY,
    FakeOpenAI,
    HttpFailure,
    ModelReply,
    StalledStream,
    TruncatedStream,
)
from tests.support.fake_responses import FakeResponses
from zagent.agents import providers
from zagent.agents.calls import (
    File,
    ModelError,
    PermanentModelError,
    Request,
    Response,
    Step,
    ToolCall,
    ToolSpec,
)
from zagent.agents.live import LiveModel
from zagent.agents.reasoning import ReasoningFilter
from zagent.domain.core.errors import InvalidError

pytestmark = pytest.mark.anyio
for_all_providers = pytest.mark.parametrize("kind", [FakeOpenAI, FakeAnthropic, FakeGoogle])

QUOTE_TOOL = ToolSpec(
    "quote", "Ask the desk.", lambda: {"type": "object", "properties": {"fee": {"type": "integer"}}}
)
REQUEST = Request("Negotiate.", "Mia makes reels.", "Is 900 enough?", tools=(QUOTE_TOOL,))


@pytest.fixture
async def stack():
    async with AsyncExitStack() as stack:
        yield stack


@pytest.fixture
def start_provider(stack, monkeypatch):
    """A factory for fake providers that return `responses` in order and repeat the last."""

    def start_server(provider_class, *responses):
        pending_responses = list(responses)
        server = stack.enter_context(
            provider_class(
                lambda _: (
                    pending_responses.pop(0) if pending_responses[1:] else pending_responses[0]
                )
            )
        )
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        return server

    return start_server


@pytest.fixture
def create_live_model(stack):
    def create_model(name, **options):
        model = LiveModel(name, **options)
        stack.push_async_callback(model.aclose)
        return model

    return create_model


def send_words_in_lockstep(server, deltas):
    """Return an `on_text` callback. `server` sends " is" and " open." only once it has run."""
    semaphore = threading.Semaphore(0)

    def wait_for_callback(event):
        if b'" is"' in event or b'" open."' in event:
            assert semaphore.acquire(timeout=20)

    server.before_event = wait_for_callback
    return lambda text: (deltas.append(text), semaphore.release())


@pytest.mark.parametrize("kind", [FakeOpenAI, FakeResponses, FakeAnthropic, FakeGoogle])
async def test_a_streamed_reply_calls_a_tool_and_continues_from_its_result(
    kind, start_provider, create_live_model
):
    server = start_provider(
        kind, ModelReply("Let me check.", [("quote", {"fee": 900})]), ModelReply("It is 1,200.")
    )
    model, deltas = create_live_model(server.model), []

    first = await model.complete(REQUEST, deltas.append)
    second = await model.complete(
        replace(REQUEST, steps=(Step(first, ("counter",)),)), deltas.append
    )

    assert "".join(deltas) == "Let me check.It is 1,200."
    assert (first.text, second.text, second.calls) == ("Let me check.", "It is 1,200.", ())
    assert [(call.name, json.loads(call.arguments)) for call in first.calls] == [
        ("quote", {"fee": 900})
    ]
    assert (first.model, first.input_tokens, first.output_tokens) == (server.model, 1000, 100)
    assert [request.tool_results for request in server.requests] == [[], ["counter"]]
    for request in server.requests:
        assert (request.system, request.prompt) == (
            "Negotiate.",
            f"{REQUEST.stable_context}\n{REQUEST.fresh_context}",
        )
        assert (request.tools, request.forced_tool) == (["quote"], None)
        assert "8192" in json.dumps(request.body)


@for_all_providers
async def test_an_output_is_a_forced_tool_call(kind, start_provider, create_live_model):
    server = start_provider(kind, ModelReply(calls=[("quote", {"fee": 5})]))

    response = await create_live_model(server.model).complete(
        Request("Extract.", "", "Five.", output=QUOTE_TOOL)
    )

    [request] = server.requests
    assert request.system == "Extract.\n\nAnswer by calling `quote`."
    # Anthropic's newest models reject a forced tool choice.
    assert request.forced_tool == (None if kind is FakeAnthropic else "quote")
    assert json.loads(response.calls[0].arguments) == {"fee": 5}


async def test_a_response_that_deviates_from_the_schema_is_accepted(
    start_provider, create_live_model
):
    server = start_provider(FakeOpenAI, ModelReply())
    response = server.build_response(SimpleNamespace(body={"model": "fake"}), ModelReply())
    response["choices"][0]["message"]["content"] = [{"type": "text", "text": "Hi."}]
    server.build_response = lambda *_: response

    assert (await create_live_model(server.model).complete(REQUEST)).text == "Hi."


@pytest.mark.parametrize("on_text", [None, len])
async def test_a_follow_up_through_vercel_keeps_the_reasoning_signature(
    on_text, start_provider, create_live_model, monkeypatch
):
    server = start_provider(FakeOpenAI, ModelReply("One moment.", [("quote", {"fee": 1})]))
    extra_content = {"google": {"thought_signature": SIGNATURE}}
    build_tool_call = server._build_tool_call
    server._build_tool_call = lambda *args: (
        build_tool_call(*args) | {"extra_content": extra_content}
    )
    monkeypatch.setenv("VERCEL_AI_GATEWAY_API_KEY", API_KEY)
    monkeypatch.setattr(
        providers, "infer_provider_class", lambda _: partial(create_vercel_provider, server.url)
    )
    model = create_live_model("vercel:google/gemini-3-flash")

    first = await model.complete(REQUEST, on_text)
    await model.complete(replace(REQUEST, steps=(Step(first, ("ok",)),)), on_text)

    [call] = server.requests[1].body["messages"][2]["tool_calls"]
    assert call["extra_content"] == extra_content


def create_vercel_provider(url, **options):
    return VercelProvider(**options, base_url=None if "openai_client" in options else url)


async def test_an_older_anthropic_model_is_forced_too(start_provider, create_live_model):
    server = start_provider(FakeAnthropic, ModelReply(calls=[("quote", {})]))

    await create_live_model("anthropic:claude-sonnet-4-6").complete(
        Request("", "", "Five.", output=QUOTE_TOOL)
    )

    assert server.requests[0].forced_tool == "quote"


async def test_a_tool_whose_schema_changes_is_sent_as_it_now_is(start_provider, create_live_model):
    server = start_provider(FakeOpenAI, ModelReply("Hi."))
    model = create_live_model(server.model)
    changed_tool = replace(
        QUOTE_TOOL,
        build_schema=lambda: {"type": "object", "properties": {"day": {"type": "string"}}},
    )

    for tool in (QUOTE_TOOL, changed_tool, QUOTE_TOOL):
        await model.complete(replace(REQUEST, tools=(tool,)))

    schemas = [request.body["tools"][0]["function"]["parameters"] for request in server.requests]
    assert [list(schema["properties"]) for schema in schemas] == [["fee"], ["day"], ["fee"]]
    assert schemas[0] == schemas[2] == QUOTE_TOOL.schema | {"additionalProperties": False}


@for_all_providers
async def test_images_and_pdfs_are_sent_unchanged(kind, start_provider, create_live_model):
    server = start_provider(kind, ModelReply("Seen."))
    files = File("image/png", b"picture"), File("application/pdf", b"%PDF-1.7")

    await create_live_model(server.model).complete(replace(REQUEST, files=files))

    request_json = json.dumps(server.requests[0].body)
    assert all(
        base64.b64encode(f.data).decode() in request_json and f.media_type in request_json
        for f in files
    )


@for_all_providers
async def test_a_step_without_a_native_response_is_rebuilt(kind, start_provider, create_live_model):
    server = start_provider(kind, ModelReply("Done."))
    previous_response = Response("scripted", "Checking.", (ToolCall("a1", "quote", '{"fee": 7'),))

    await create_live_model(server.model).complete(
        replace(REQUEST, steps=(Step(previous_response, ("bad JSON",)),))
    )

    assert server.requests[0].tool_results == ["bad JSON"]
    assert "Checking." in json.dumps(server.requests[0].body)


@pytest.mark.parametrize("provider_class", [FakeOpenAI, FakeAnthropic])
async def test_malformed_arguments_are_returned_verbatim_and_do_not_break_the_next_request(
    provider_class, start_provider, create_live_model
):
    malformed_arguments = [
        '{"fee": 9',
        "[1]",
        "null",
        '{"fee": NaN}',
        '{"fee": "\\ud800"}',
        "[" * 2000,
    ]
    server = start_provider(
        provider_class,
        ModelReply(calls=[("quote", text) for text in malformed_arguments]),
        ModelReply("Sorry."),
    )
    model = create_live_model(server.model)

    first = await model.complete(REQUEST, len)
    second = await model.complete(
        replace(REQUEST, steps=(Step(first, ("bad",) * len(malformed_arguments)),)), len
    )

    assert [call.arguments for call in first.calls] == malformed_arguments
    assert second.text == "Sorry."


async def test_text_is_sanitized_and_does_not_break_the_next_request(
    start_provider, create_live_model
):
    server = start_provider(
        FakeOpenAI, ModelReply("a\x00b \ud800", [("quote", {})]), ModelReply("Fine.")
    )
    model, deltas = create_live_model(server.model), []

    first = await model.complete(REQUEST, deltas.append)
    second = await model.complete(replace(REQUEST, steps=(Step(first, ("ok",)),)))

    assert (first.text, "".join(deltas), second.text) == ("ab ?", "ab ?", "Fine.")


async def test_a_follow_up_keeps_geminis_reasoning_signature(start_provider, create_live_model):
    server = start_provider(FakeGoogle, ModelReply(calls=[("quote", {"fee": 1})]))
    model = create_live_model(server.model)

    first = await model.complete(REQUEST, len)
    await model.complete(replace(REQUEST, steps=(Step(first, ("ok",)),)), len)

    assert server.requests[1].body["contents"][1]["parts"][0]["thoughtSignature"] == SIGNATURE


async def test_anthropic_caches_up_to_the_end_of_the_stable_part(start_provider, create_live_model):
    server = start_provider(FakeAnthropic, ModelReply("Hi."))

    await create_live_model(server.model).complete(REQUEST)

    blocks = server.requests[0].body["messages"][0]["content"]
    assert [block["text"] for block in blocks if "cache_control" in block] == [
        REQUEST.stable_context
    ]
    assert "cache_control" in server.requests[0].body["system"][-1]


@pytest.mark.parametrize("name", ["openai:gpt-5.2", "openai-chat:gpt-4o"])
async def test_openai_is_told_not_to_store_the_prompt(name, start_provider, create_live_model):
    server, bodies = start_provider(FakeOpenAI, HttpFailure(400)), []
    server.parse_request = lambda path, headers, body: (
        bodies.append(body) or SimpleNamespace(prompt="")
    )

    with pytest.raises(PermanentModelError):
        await create_live_model(name).complete(REQUEST)

    assert [body["store"] for body in bodies] == [False]


ERROR_KINDS = [
    # The response, its `FailureKind` (None if it is transient) and the number of requests.
    *[(HttpFailure(status), None, 2) for status in (408, 429, 500, 502, 503)],
    *[(HttpFailure(status), None, 1) for status in (401, 402, 403, 404)],
    *[(HttpFailure(status), "rejected", 1) for status in (400, 413, 422)],
    (HttpFailure(400, {"message": "The prompt is too long: 9 tokens > 8 maximum"}), "rejected", 1),
    (ModelReply(finish_reason="content_filter"), "refused", 1),
    (ModelReply("The fee is $2,8", finish_reason="length"), "incomplete", 1),
    (ModelReply(calls=[("quote", {})], finish_reason="length"), "incomplete", 1),
]


@for_all_providers
@pytest.mark.parametrize("on_text", [None, len])
async def test_errors_are_classified_as_transient_or_permanent(
    kind, on_text, start_provider, create_live_model
):
    server, results = start_provider(kind, None), []
    model = create_live_model(server.model)

    for fault, _, _ in ERROR_KINDS:
        server.respond, server.requests = lambda _, fault=fault: fault, []
        with pytest.raises(ModelError) as failure:
            await model.complete(REQUEST, on_text)
        results.append((fault, getattr(failure.value, "kind", None), len(server.requests)))
        billed_tokens = getattr(failure.value.billed_response, "input_tokens", None)
        assert billed_tokens == (1000 if isinstance(fault, ModelReply) else None)

    assert results == ERROR_KINDS


async def test_a_refusal_is_billed_and_permanent_whatever_the_fallback_does(
    start_provider, create_live_model
):
    first = start_provider(FakeGoogle, ModelReply(finish_reason="content_filter"))
    second = start_provider(FakeAnthropic, ModelReply("Hi."), HttpFailure(401))
    model = create_live_model(first.model, fallback=second.model)

    assert (await model.complete(REQUEST, len)).cost_usd == pytest.approx(0.0008 + 0.003)
    with pytest.raises(PermanentModelError) as failure:
        await model.complete(REQUEST, len)
    assert failure.value.billed_response.cost_usd == pytest.approx(0.0008)


@pytest.mark.parametrize(
    ("text", "expected_text"),
    [
        ("They sound keen.</think>\n\nMay is open.", "May is open."),
        ("<thinking>They sound keen.</thinking> May is open.", "May is open."),
        ("May <THINK>keen</THINK>is open.<think>Never closed", "May is open."),
        ("I think <3 posts, <b>or</b> 2 <thin", "I think <3 posts, <b>or</b> 2 <thin"),
    ],
)
def test_reasoning_is_removed_at_any_chunk_size(text, expected_text):
    for size in range(1, len(text) + 1):
        reasoning_filter = ReasoningFilter(is_buffering=text.startswith("They"))
        chunks = [text[index : index + size] for index in range(0, len(text), size)]
        assert (
            "".join([*map(reasoning_filter.feed, chunks), reasoning_filter.close()])
            == expected_text
        )


async def test_a_model_family_with_open_tags_streams_after_a_response_without_one(
    start_provider, create_live_model
):
    server = start_provider(FakeOpenAI, ModelReply("May is open.", pause=0.005))
    model, deltas = create_live_model("openai-chat:Qwen3-8B"), []

    await model.complete(REQUEST, deltas.append)
    await model.complete(REQUEST, send_words_in_lockstep(server, deltas))

    assert deltas == ["May is open.", "May", " is", " open."]


@pytest.mark.parametrize("kind", [FakeOpenAI, FakeResponses, FakeAnthropic, FakeGoogle])
async def test_no_token_waits_for_the_next(kind, start_provider, create_live_model):
    server, deltas = start_provider(kind, ModelReply("May is open.")), []

    await create_live_model(server.model).complete(REQUEST, send_words_in_lockstep(server, deltas))

    assert deltas == ["May", " is", " open."]


@for_all_providers
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (HttpFailure(429), "HTTP 429"),
        (HttpFailure(503), "HTTP 503"),
        (HttpFailure(401), "refused the API key"),
        (StalledStream("Half a"), "in time"),
        (TruncatedStream("Half a"), "cut its answer off"),
        (TruncatedStream("Half a", close_cleanly=True), "cut its answer off"),
    ],
)
async def test_a_failure_names_its_cause_and_no_secret(
    kind, fault, cause, start_provider, create_live_model
):
    server = start_provider(kind, fault)
    model = create_live_model(
        server.model, timeout_seconds=0.15 if isinstance(fault, StalledStream) else 20
    )

    with pytest.raises(ModelError, match=cause) as failure:
        await model.complete(REQUEST, len)

    traceback_text = "".join(traceback.format_exception(failure.value))
    assert API_KEY not in traceback_text and REQUEST.fresh_context not in traceback_text


async def test_the_deadline_ends_a_stream_that_keeps_trickling(start_provider, create_live_model):
    server = start_provider(FakeOpenAI, ModelReply("on and " * 5000, pause=0.02))

    with pytest.raises(ModelError, match="in time"):
        await create_live_model(server.model, timeout_seconds=0.2).complete(REQUEST, len)


async def test_the_deadline_ends_a_call_that_is_not_streamed(start_provider, create_live_model):
    with pytest.raises(ModelError, match="in time"):
        await create_live_model(
            start_provider(FakeOpenAI, StalledStream()).model, timeout_seconds=0.1
        ).complete(REQUEST)


async def test_one_http_429_is_retried(start_provider, create_live_model):
    server = start_provider(FakeOpenAI, HttpFailure(429), ModelReply("Hi."))

    assert (await create_live_model(server.model).complete(REQUEST)).text == "Hi."


async def test_a_provider_that_comes_back_is_used_again(start_provider, create_live_model):
    server = start_provider(FakeOpenAI, ModelReply("Hi."))
    model = create_live_model(server.model)
    server.start_outage()
    with pytest.raises(ModelError, match="could not be reached"):
        await model.complete(REQUEST)

    server.end_outage()

    assert (await model.complete(REQUEST)).text == "Hi."


@pytest.mark.parametrize(
    "fault",
    [HttpFailure(429), StalledStream(), TruncatedStream(), TruncatedStream(close_cleanly=True)],
)
async def test_the_fallback_answers_when_the_first_model_emitted_no_text(
    fault, start_provider, create_live_model
):
    first, second, deltas = (
        start_provider(FakeOpenAI, fault),
        start_provider(FakeAnthropic, ModelReply("Hi.")),
        [],
    )
    model = create_live_model(first.model, fallback=second.model, timeout_seconds=2)

    response = await model.complete(REQUEST, deltas.append)

    assert (response.model, deltas, len(first.requests)) == (second.model, ["Hi."], 1)


async def test_a_slow_model_that_has_started_keeps_the_whole_deadline(
    start_provider, create_live_model
):
    first, second = (
        start_provider(FakeOpenAI, StalledStream("Half a")),
        start_provider(FakeAnthropic, ModelReply("Hi.")),
    )
    model = create_live_model(first.model, fallback=second.model, timeout_seconds=1.5)

    with pytest.raises(ModelError, match="in time"):
        await model.complete(REQUEST)

    assert second.requests == []


async def test_the_fallback_never_follows_text_that_was_shown(start_provider, create_live_model):
    first, second = (
        start_provider(FakeOpenAI, TruncatedStream("Half a")),
        start_provider(FakeAnthropic, ModelReply("Hi.")),
    )

    with pytest.raises(ModelError):
        await create_live_model(first.model, fallback=second.model).complete(REQUEST, len)

    assert second.requests == []


async def test_a_callback_exception_is_not_wrapped_in_model_error(
    start_provider, create_live_model
):
    with pytest.raises(ZeroDivisionError):
        await create_live_model(start_provider(FakeOpenAI, ModelReply("Hi.")).model).complete(
            REQUEST, lambda _: 1 / 0
        )


async def test_five_hundred_streams_are_open_at_once(start_provider, create_live_model):
    server, barrier = start_provider(FakeOpenAI, None), threading.Barrier(500, timeout=60)
    server.respond = lambda request: (barrier.wait(), ModelReply(request.prompt))[1]
    model = create_live_model(server.model)

    replies = await asyncio.gather(
        *(model.complete(Request("", "", f"{n}"), len) for n in range(500))
    )

    assert [reply.text for reply in replies] == [f"{n}" for n in range(500)]


@pytest.mark.parametrize(
    ("provider_class", "name", "cost"),
    [
        (FakeOpenAI, "openai-chat:gpt-4o", 0.0035),
        (FakeAnthropic, FakeAnthropic.model, 0.003),
        (FakeGoogle, FakeGoogle.model, 0.0008),
        (FakeOpenAI, "openai-chat:my-own-model", None),
    ],
)
async def test_cost_is_the_list_price_or_unknown(
    provider_class, name, cost, start_provider, create_live_model
):
    start_provider(provider_class, ModelReply("Hi."))

    assert (await create_live_model(name).complete(REQUEST, len)).cost_usd == pytest.approx(cost)


@pytest.mark.parametrize("on_text", [None, len])
async def test_missing_usage_gives_unknown_tokens_and_cost(
    on_text, start_provider, create_live_model
):
    start_provider(FakeOpenAI, ModelReply("Hi.", include_usage=False))

    response = await create_live_model("openai-chat:gpt-4o").complete(REQUEST, on_text)

    assert (response.input_tokens, response.output_tokens, response.cost_usd) == (None, None, None)


async def test_closing_leaves_no_connection_open(start_provider):
    server = start_provider(FakeOpenAI, ModelReply("Hi."))
    model = LiveModel(server.model)
    await model.complete(REQUEST, len)
    await model.complete(REQUEST)
    assert len(server.connections) == 1

    await model.aclose()

    async with asyncio.timeout(5):
        while server.connections:  # noqa: ASYNC110
            await asyncio.sleep(0.01)


@pytest.mark.parametrize("is_blank", [False, True])
async def test_a_compatible_server_needs_no_key(
    is_blank, start_provider, create_live_model, monkeypatch
):
    server = start_provider(FakeOpenAI, ModelReply("Hi."))
    monkeypatch.delenv("OPENAI_API_KEY")
    if is_blank:
        monkeypatch.setenv("OPENAI_API_KEY", "")

    assert (await create_live_model(server.model).complete(REQUEST)).text == "Hi."


@pytest.mark.parametrize("blank_value", ["", " "])
@pytest.mark.parametrize("provider", ["openai", "anthropic"])
async def test_a_blank_key_is_reported_as_missing(provider, blank_value, monkeypatch):
    key_name = f"{provider.upper()}_API_KEY"
    monkeypatch.setenv(key_name, blank_value)
    monkeypatch.setenv(f"{provider.upper()}_BASE_URL", blank_value)

    with pytest.raises(InvalidError, match=f"Z_AGENT_MODEL .*Set the `{key_name}`"):
        LiveModel(f"{provider}:any-model")


@pytest.mark.parametrize(
    ("name", "fallback", "remedy"),
    [
        ("gpt-4o", None, "Z_AGENT_MODEL .*provider:model"),
        ("openai-chat:", None, "Z_AGENT_MODEL .*provider:model"),
        ("opnai:gpt-4o", None, "Z_AGENT_MODEL .*Unknown model"),
        ("vercel:google/gemini-3-flash", None, "VERCEL_AI_GATEWAY_API_KEY"),
        ("anthropic:claude-sonnet-5-5", None, "ANTHROPIC_API_KEY"),
        ("openai-chat:fake", "anthropic:claude-sonnet-5-5", "Z_AGENT_MODEL_FALLBACK"),
    ],
)
async def test_an_unusable_model_names_the_setting(
    name, fallback, remedy, start_provider, monkeypatch
):
    start_provider(FakeOpenAI, ModelReply())
    for key in ("ANTHROPIC_API_KEY", "VERCEL_AI_GATEWAY_API_KEY", "VERCEL_OIDC_TOKEN"):
        monkeypatch.delenv(key, raising=False)

    with pytest.raises(InvalidError, match=remedy):
        LiveModel(name, fallback=fallback)
