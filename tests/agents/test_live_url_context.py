import pytest

from tests.support.fake_google import FakeGoogle
from tests.support.fake_models import HttpFailure, ModelReply, StalledStream
from zagent.agents.url_context import read_with_url_context

pytestmark = pytest.mark.anyio
URL = "https://brand.example/brief"


async def read_url_with_fake_google(
    monkeypatch, fake_response, *, model=FakeGoogle.model, deadline_s=20
):
    """Return the result of reading `URL` and the requests that the fake server received."""
    with FakeGoogle(lambda _: fake_response) as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        return await read_with_url_context(model, URL, deadline_s), server.requests


@pytest.mark.parametrize("reported", [URL, f"{URL}/"])
async def test_a_reported_fetch_gives_the_page(reported, monkeypatch):
    response, [request] = await read_url_with_fake_google(
        monkeypatch, ModelReply("Two reels.", url_statuses={reported: "SUCCESS"})
    )

    assert (response.text, response.input_tokens) == ("Two reels.", 1000)
    assert (request.prompt, request.body["tools"]) == (URL, [{"urlContext": {}}])


@pytest.mark.parametrize(
    "answer",
    [
        ModelReply("Made up."),
        ModelReply("Made up.", url_statuses={URL: "ERROR"}),
        ModelReply("Made up.", url_statuses={URL: "PAYWALL", "https://brand.example/": "SUCCESS"}),
        ModelReply(" ", url_statuses={URL: "SUCCESS"}),
        HttpFailure(500),
    ],
)
async def test_an_unconfirmed_empty_or_failed_fetch_returns_none(answer, monkeypatch):
    response, requests = await read_url_with_fake_google(monkeypatch, answer)

    assert (response, len(requests)) == (None, 1)


async def test_a_timeout_returns_none(monkeypatch):
    assert (await read_url_with_fake_google(monkeypatch, StalledStream(), deadline_s=0.1))[
        0
    ] is None


async def test_other_providers_are_not_asked(monkeypatch):
    assert await read_url_with_fake_google(
        monkeypatch, ModelReply(), model="vercel:google/gemini-3-flash"
    ) == (None, [])
