"""Pending jobs and messages stored in format 0001 must work in every later version.

`released/jobs_and_messages/0001.zip` is a backup written by zagent 0.1.0. Never regenerate it.

Jobs: at least one pending job of each of the 28 kinds, all enqueued by the application's own
code. The payload variants are:

- sign-in with and without a name, a role, a guest and a return path
- an agreement's first attempt and its retry
- a debounced and an immediate Guard audit
- a memory pass with and without a mandate version
- an inbound SMS with text and with media
- an immediate and a polling Stripe check, for both a checkout and a payee

Messages: all 8 kinds and every `data` key, written with no model, with a model, and with email
and SMS configured, so that notifications occur with and without a delivery channel. The API
and the pages hide `sync` messages.

`0001.json` holds the time of the backup, API tokens, the room of each job scenario, the fake
Stripe's objects, and every pane as the 0.1.0 API served it.

Migrations may rename job kinds, payload keys and `data` keys, so no assertion names them.
"""

import json
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

import pytest
import sqlalchemy as sa
from bs4 import BeautifulSoup

from tests.support.booking_driver import build_stripe_settings
from tests.support.contracts import stub_contract_checker
from tests.support.fake_stripe import FakeStripe
from tests.support.fake_twilio import FakeTwilio
from tests.support.harness import ApiClient, AppHarness, PaneDriver, build_terms, list_failed_jobs
from tests.support.imap_mailbox import FixedUidValidityDovecot
from tests.support.mail_driver import FROM_ADDRESS, PUBLIC_ADDRESS, SITE_URL, build_email
from tests.support.mail_servers import SmtpServer
from tests.support.memory import build_facts_reply, read_account_memory, stub_archivist_keep_all
from tests.support.snapshots import assert_matches_snapshot
from tests.support.stub_models import StubReply
from zagent.actions.operations.backups import restore_backup
from zagent.clock import FakeClock
from zagent.settings import Settings

BACKUP_PATH = Path(__file__).with_name("released") / "jobs_and_messages" / "0001.zip"
MANIFEST = json.loads(BACKUP_PATH.with_suffix(".json").read_text())
DELETED_FILE_CONTENT = b"File of a deleted account."


def restore_harness(data_directory, database_url, **settings):
    restore_backup(Settings(data_dir=data_directory, database_url=database_url), BACKUP_PATH)
    return AppHarness(
        data_directory,
        database_url=database_url,
        stub_models=True,
        clock=FakeClock(datetime.fromisoformat(MANIFEST["now"])),
        public_url=SITE_URL,
        mail_from=FROM_ADDRESS,
        **settings,
    )


@pytest.fixture
def servers():
    with ExitStack() as stack:
        smtp = stack.enter_context(SmtpServer())
        imap = stack.enter_context(FixedUidValidityDovecot())
        stripe = stack.enter_context(FakeStripe())
        twilio = stack.enter_context(FakeTwilio())
        stripe.objects.update(json.loads(json.dumps(MANIFEST["stripe_objects"])))
        # The stored poll cursor is at the first email, for which a retry job is pending.
        imap.deliver(build_email("first@inbox.example.com", PUBLIC_ADDRESS, "Read again."))
        imap.deliver(
            build_email("second@inbox.example.com", PUBLIC_ADDRESS, "Read by the next poll.")
        )
        settings = {
            "smtp_url": smtp.url,
            "imap_url": imap.build_url(),
            "imap_poll_s": 10**8,
            "twilio_account_sid": twilio.account_sid,
            "twilio_auth_token": twilio.auth_token,
            "twilio_from": twilio.number,
            "twilio_base_url": twilio.url,
            **build_stripe_settings(stripe),
        }
        yield SimpleNamespace(smtp=smtp, stripe=stripe, twilio=twilio, settings=settings)


def format_rendered_message(element):
    """Return one line with the element's classes, text, link targets and form values."""
    targets = [tag.get("href") or tag["action"] for tag in element.select("a[href], form")]
    values = [f"{tag['name']}={tag['value']}" for tag in element.select("input[value]")]
    classes = [*element["class"], *(["hidden"] if element.has_attr("hidden") else [])]
    text = " ".join(element.get_text(" ").split())
    return " ".join([element["data-seq"], f"[{' '.join(classes)}]", text, *targets, *values])


def test_api_serves_every_stored_message(tmp_path, database_url):
    with restore_harness(tmp_path, database_url) as harness:
        for pane in MANIFEST["panes"]:
            pane_client = PaneDriver(
                ApiClient(harness, pane["token"]), pane["room_id"], pane["side"]
            )
            expected = [{**message, "attribution": None} for message in pane["messages"]]
            assert pane_client.list_messages() == expected


def test_room_pages_render_every_stored_message(tmp_path, database_url):
    lines = []
    with restore_harness(tmp_path, database_url) as harness:
        for pane in MANIFEST["panes"]:
            response = harness.http.get(
                f"/dashboard/conversations/{pane['room_id']}",
                headers=ApiClient(harness, pane["token"]).headers,
                follow_redirects=True,
            )
            page = BeautifulSoup(response.raise_for_status().text, "lxml")
            lines.append(f"# {pane['room_id']} {pane['side']}")
            for message in pane["messages"]:
                element = page.find(id=message["id"])
                assert element, f"Message {message['id']} is not on {response.url.path}."
                lines.append(format_rendered_message(element))

    assert_matches_snapshot("released_0001_room_pages.txt", "\n".join(lines) + "\n")


def list_job_ids(harness):
    with harness.services.db.engine.connect() as connection:
        return set(connection.scalars(sa.text("SELECT id FROM jobs")))


def has_media_file(data_directory, content):
    paths = (data_directory / "media").rglob("*")
    return any(path.is_file() and path.read_bytes() == content for path in paths)


def configure_stub_models(harness):
    def extract_fact(call):
        return (
            build_facts_reply(call, {"about.city": "Oslo"})
            if "in Oslo" in call.prompt
            else StubReply()
        )

    def extract_terms(call, amount, extracted_terms):
        message = next(row for row in call.parse_block("transcript") if amount in row["text"])
        citations = [{"term": name, "message": message["n"]} for name in extracted_terms]
        return StubReply(output={"terms": extracted_terms, "citations": citations})

    stub_contract_checker(harness)
    stub_archivist_keep_all(harness)
    harness.models.set_default_responder("memory_writer", extract_fact)
    harness.models.set_default_responder(
        "offer_writer", lambda call: extract_terms(call, "$2,800", build_terms())
    )
    harness.models.set_default_responder(
        "offer_updater", lambda call: extract_terms(call, "$3,000", {"fee": 300000})
    )
    harness.models.set_default_responder(
        "asset_summariser", lambda _: StubReply(output={"what": "Stub summary"})
    )
    harness.models.set_default_responder("wake", lambda _: StubReply("Stub announcement."))


def test_every_pending_job_runs_and_has_its_effect(tmp_path, database_url, servers):
    with restore_harness(tmp_path, database_url, **servers.settings) as harness:
        mara, tess, uma, vera = (
            ApiClient(harness, MANIFEST["tokens"][name]) for name in ("mara", "tess", "uma", "vera")
        )

        def get_host_pane(scenario, talent=vera):
            return PaneDriver(talent, MANIFEST["room_ids"][scenario], "host")

        def get_transcript(scenario, talent=vera, **params):
            page = talent.get(f"{get_host_pane(scenario, talent).path}/messages", **params)
            return "\n".join(message["text"] for message in page["messages"])

        def get_offer_resource(scenario, resource):
            return vera.get(f"/offers/{get_host_pane(scenario).find_offer()['id']}/{resource}")

        def get_email_text(address):
            return "\n".join(f"{m.subject}\n{m.body}" for m in servers.smtp.list_emails_to(address))

        def get_sms_text(number):
            return "\n".join(text for recipient, text in servers.twilio.sent if recipient == number)

        stored_job_ids = list_job_ids(harness)
        assert len(stored_job_ids) == MANIFEST["job_count"]
        assert has_media_file(tmp_path, DELETED_FILE_CONTENT)
        configure_stub_models(harness)

        harness.advance_time(seconds=20)

        # Persona turns and offers
        assert get_transcript("reply", pane="visitor").endswith("Pending question.\nNoted.")
        assert "Stub announcement." in get_transcript("wake")
        assert get_host_pane("offer_write").find_offer()["terms"]["fee"] == 280000
        assert get_host_pane("offer_update").find_offer()["terms"]["fee"] == 300000
        assert "Stub announcement." in get_transcript("offer_update")
        assert "now outside your mandate" in get_transcript("mandate_change", uma)

        # Agreements and assets
        assert not get_offer_resource("agreement", "agreement")["pending"]
        assert not get_offer_resource("agreement_retry", "agreement")["pending"]
        assert "Ownership" in json.dumps(get_offer_resource("contract", "comparisons"))
        assert "Stub summary" in json.dumps(vera.get(f"/assets/{MANIFEST['asset_id']}"))
        # The test resolver rejects the link's host name.
        assert "could not be read" in get_transcript("link", pane="visitor")
        assert not has_media_file(tmp_path, DELETED_FILE_CONTENT)

        # Email
        for address in ("vera@talent", "new@brand", "guest@brand"):
            assert f"{SITE_URL}/sign-in/" in get_email_text(f"{address}.example.com")
        assert "North Star has set up an account" in get_email_text("zed@talent.example.com")
        assert "Pending email." in get_email_text("buyer@dill.example.com")
        assert "Pending copy." in get_email_text("sam@nimbus.example.com")
        assert get_email_text("first@inbox.example.com")

        # SMS
        assert "Your zagent code is" in get_sms_text("+442071838751")
        assert "Declined." in get_sms_text("+442071838750")
        assert tess.list_decisions() == []
        assert "Pending text message." in get_transcript("reply_code", tess)
        assert "Pictures sent by text are not read." in get_transcript("reply_code", tess)

        # Payments
        assert get_host_pane("webhook").find_offer()["status"] == "PAID"
        assert [transfer["amount"] for transfer in servers.stripe.list_objects("transfer")] == [
            280000
        ]
        assert uma.get("/payouts")["stripe_ready"]

        # Memory. Only the immediate Guard audit is due before the debounce interval ends.
        assert read_account_memory(vera).get("about.city") == "Oslo"
        assert read_account_memory(uma)["about.pet"] == "A greyhound"
        assert any(
            "Playground message." in prompt for prompt in harness.models.list_prompts("guard")
        )

        harness.advance_time(days=2)

        assert get_email_text("second@inbox.example.com")
        assert any("Pending question." in prompt for prompt in harness.models.list_prompts("guard"))
        assert get_host_pane("checkout_poll").find_offer()["status"] == "PAID"
        assert tess.get("/payouts")["stripe_ready"]
        assert "Still waiting for you" in get_transcript("reminder")

        harness.advance_time(days=365)

        assert "Is it still true?" in mara.home.list_message_texts()[-1]
        assert harness.read(list_failed_jobs) == []
        assert list_job_ids(harness) & stored_job_ids == set()
