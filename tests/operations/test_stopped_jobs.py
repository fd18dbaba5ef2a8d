from datetime import timedelta

import pytest

from tests.support.harness import list_failed_jobs
from tests.support.mail_servers import SmtpServer
from zagent.actions.assets import links
from zagent.actions.billing.payees import enqueue_payee_check
from zagent.actions.channels.mail import sending
from zagent.actions.conversations import turns
from zagent.actions.core.jobs import DeliverEmail, WriteOffer
from zagent.actions.deals import extraction
from zagent.actions.operations import stopped_jobs
from zagent.domain.core.errors import PermanentError
from zagent.store import assets
from zagent.store.billing import payments
from zagent.store.core import jobs


async def raise_permanent_error(*_, **__):
    raise PermanentError("A private cause.")


def post_message(harness, deal, text):
    body = {"text": text, "client_id": text[:3]}
    response = deal.brand.request("POST", f"{deal.visitor.path}/messages", json=body)
    assert response.is_success, response.text
    harness.drain(allow_failures=True)


@pytest.fixture
def smtp():
    with SmtpServer() as server:
        yield server


def test_a_stopped_reply_is_reported_and_the_next_message_is_answered(
    create_harness, smtp, monkeypatch
):
    harness = create_harness(stub_models=True, smtp_url=smtp.url, mail_from="deals@example.com")
    harness.create_user("Olive", "operator", "olive@example.com")
    deal = harness.create_deal()

    with monkeypatch.context() as patch:
        patch.setattr(turns, "run_reply_turn", raise_permanent_error)
        assert "could not be answered" in str(deal.visitor.stream_reply("One"))
        post_message(harness, deal, "Two")
    post_message(harness, deal, "Three")

    texts = deal.visitor.list_message_texts()
    assert ("could not be answered" in texts[1], texts[-2:]) == (True, ["Three", "Noted."])
    assert "private" not in str(texts)
    assert "could not answer the brand" in str(deal.host.list_message_texts())
    assert str(smtp.received).count("A job has stopped: reply") == 1


def test_a_stopped_delivery_to_the_host_is_reported_without_another_delivery(
    create_harness, smtp, monkeypatch
):
    harness = create_harness(smtp_url=smtp.url, mail_from="deals@example.com")
    deal = harness.create_deal(harness.create_talent(email="mara@example.com"))
    harness.drain()
    monkeypatch.setattr(sending, "deliver_pending_email", raise_permanent_error)

    harness.write(jobs.enqueue_job, DeliverEmail(deal.id, "visitor"))
    for _ in range(4):
        harness.drain(allow_failures=True)
        harness.clock.advance(timedelta(minutes=30))

    assert [job.payload["side"] for job in harness.read(list_failed_jobs)] == ["visitor", "host"]
    assert "could not be sent" in deal.host.list_message_texts()[-1]


def test_a_stopped_offer_job_releases_its_relays_once(harness, monkeypatch):
    deal, routed_ids = harness.create_deal(), []
    monkeypatch.setattr(extraction, "extract_offer_terms", raise_permanent_error)
    monkeypatch.setattr(
        stopped_jobs, "route_waiting_dispatches", lambda tx, room, ids: routed_ids.extend(ids)
    )

    harness.write(jobs.enqueue_job, WriteOffer(deal.id, ["dispatch_1"], 0))
    harness.drain(allow_failures=True)
    harness.write(jobs.retry_job, harness.read(list_failed_jobs)[0].id)
    harness.drain(allow_failures=True)

    assert routed_ids == ["dispatch_1"]
    assert "Use the offer form" in deal.host.list_message_texts()[-1]


def test_a_stopped_link_job_leaves_no_link_unread(harness, monkeypatch):
    deal = harness.create_deal()
    monkeypatch.setattr(links, "run_fetch_links_job", raise_permanent_error)

    post_message(harness, deal, "See https://brand.example/brief")

    stored_assets = harness.read(assets.assets.fetch_all, assets.assets.select)
    assert [asset.error for asset in stored_assets] == ["The page could not be read."]


def test_a_payee_check_waits_until_stripe_is_configured(harness):
    connected_talent, other_talent = harness.create_talent(), harness.create_talent("Noor Ali")
    harness.write(payments.save_payout_settings, connected_talent.id, stripe_account="acct_1")

    for talent in (connected_talent, other_talent):
        harness.write(enqueue_payee_check, talent.id)
    harness.drain()

    [job] = harness.read(list_failed_jobs)
    assert (job.payload["talent_id"], "Stripe" in job.error) == (connected_talent.id, True)
    assert job.due_at == harness.clock.now() + timedelta(seconds=1)
