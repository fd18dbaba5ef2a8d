"""The resolver and the transport are fakes: no link is fetched over a socket."""

import asyncio

import pytest

from tests.support.assets import list_assets, list_model_calls
from zagent.actions.assets import links
from zagent.agents.calls import Response
from zagent.domain.rooms.tape import Tape, TapePosition
from zagent.store import rooms, tapes
from zagent.store.core import runs

pytestmark = pytest.mark.usefixtures("site")


def test_three_links_are_fetched_concurrently_before_the_reply(stub_harness, site):
    deal = stub_harness.create_deal()
    site.barrier = asyncio.Barrier(3)

    deal.visitor.send_message(" ".join(f"https://brand.example/{page}," for page in "abcd"))

    [turn] = list_model_calls(stub_harness, "persona")
    assert [file["text"] for file in turn.parse_block("shared_files")] == [
        f"Café brief at /{page}" for page in "abc"
    ]
    assert sorted(site.requested_paths) == ["/a", "/b", "/c"]


def test_a_slow_link_fails_at_the_deadline_and_the_others_are_kept(stub_harness, monkeypatch):
    deal = stub_harness.create_deal()
    deal.visitor.send_message("https://brand.example/warm-up")
    monkeypatch.setattr(links, "FETCH_TIMEOUT_SECONDS", 1.5)

    deal.visitor.send_message("https://brand.example/slow and https://brand.example/a")

    assert [asset["status"] for asset in list_assets(deal.visitor)] == ["ready", "failed", "ready"]
    assert (
        "in time"
        in list_model_calls(stub_harness, "persona")[-1].parse_block("assets")[1]["not_read"]
    )
    assert "did not answer in time" in deal.visitor.list_message_texts()[-2]


def test_with_no_model_the_person_is_told_why_each_link_was_not_read(harness, site):
    deal = harness.create_deal()

    deal.visitor.send_message(
        "http://intranet.example/plan https://brand.example/moved https://brand.example/gone"
    )

    assert deal.visitor.list_message_texts()[-3:] == [
        "http://intranet.example/plan could not be read. "
        "The link does not lead to a public address.",
        "https://brand.example/moved could not be read. "
        "The link does not lead to a public address.",
        "https://brand.example/gone could not be read. The page does not exist (HTTP 404).",
    ]
    assert sorted(site.requested_paths) == ["/gone", "/moved"]


def test_a_link_over_the_daily_limit_is_not_fetched_and_its_message_is_kept(create_harness, site):
    visitor = create_harness(uploads_per_day=1).create_deal().visitor
    visitor.send_message("https://brand.example/a https://brand.example/b")
    text = "https://brand.example/c https://brand.example/d"

    visitor.send_message(text)

    assert sorted(site.requested_paths) == ["/a", "/b", "/c"]
    failed_assets = [asset for asset in list_assets(visitor) if asset["status"] != "ready"]
    assert [asset["name"] for asset in failed_assets] == ["https://brand.example/d"]
    message_texts = visitor.list_message_texts()
    assert text in message_texts
    expected_receipt = "https://brand.example/d could not be read. The limit is 3 links per day."
    assert any(message_text.startswith(expected_receipt) for message_text in message_texts)


def test_our_own_pages_are_not_fetched(stub_harness):
    deal = stub_harness.create_deal()
    deal.visitor.send_message(f"I came from {stub_harness.url}/z/mara-vale")
    assert list_assets(deal.visitor) == []


def test_a_scripted_room_fetches_nothing(create_harness, site):
    harness = create_harness(stub_models=True, mock_enabled=True)
    deal = harness.create_deal()

    def attach_tape(tx):
        tape_id = tapes.save_tape(tx, Tape(name="Empty", turns=(), entries={}), "")
        rooms.rooms.update(tx, rooms.lock_room(tx, deal.id), tape=TapePosition(tape_id=tape_id))

    harness.write(attach_tape)
    deal.visitor.send_message("See https://brand.example/a")

    assert (site.requested_paths, list_assets(deal.visitor)) == ([], [])


def test_url_context_gets_only_public_links_and_falls_back_to_a_direct_fetch(
    create_harness, site, monkeypatch
):
    harness, requested_urls = (
        create_harness(stub_models=True, model_url_context="google:reader"),
        [],
    )

    async def read_url(model, url, deadline_s):
        requested_urls.append(url)
        return Response(model, "As Gemini read it", cost_usd=0.002) if url[-1] == "a" else None

    monkeypatch.setattr(links, "read_with_url_context", read_url)
    deal = harness.create_deal()

    deal.visitor.send_message(
        "https://brand.example/a https://brand.example/b http://intranet.example/a"
    )

    texts = [
        file["text"] for file in list_model_calls(harness, "persona")[0].parse_block("shared_files")
    ]
    assert texts == ["As Gemini read it", "Café brief at /b"]
    assert sorted(requested_urls) == ["https://brand.example/a", "https://brand.example/b"]
    assert site.requested_paths == ["/b"]
    url_context_runs = [
        run for run in harness.read(runs.list_room_runs, deal.id) if run.role == "url_context"
    ]
    assert sorted(run.outcome for run in url_context_runs) == ["ok", "refused"]
