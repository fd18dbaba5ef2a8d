"""Each byte and time quota refuses its caller, and only its caller."""

import random
from types import SimpleNamespace

import pytest
import sqlalchemy as sa

from tests.support.harness import build_terms
from tests.support.mail_driver import (
    BRAND_ADDRESS,
    FROM_ADDRESS,
    PUBLIC_ADDRESS,
    TALENT_ADDRESS,
    MailDriver,
    build_email,
)
from zagent.actions.channels.mail import quotas as mail_quotas
from zagent.actions.core import rate_limits, spending
from zagent.actions.core.run_recording import record_caller_runs
from zagent.domain.core.errors import RateLimitedError
from zagent.domain.core.runs import Run
from zagent.domain.terms.terms import Terms
from zagent.store.channels import mail as mail_store
from zagent.store.channels.mail_contents import mail_contents
from zagent.store.core.columns import ModelJson
from zagent.store.rooms import rooms
from zagent.web import quotas
from zagent.web.client import Client

RAW_NAME = "Ki\x00t\x07 \x1b[31mO\u202eng\x9b"


def assert_refused(response, expected_text):
    assert (response.status_code, expected_text in response.text) == (429, True), response.text


def build_large_email(to, size=1 << 20, sender=BRAND_ADDRESS, file_count=1):
    files = [("brief.bin", random.randbytes(size))] * file_count
    return build_email(sender, to, "Are you free in March?", files=files)


def list_content_sizes(tx):
    return tx.execute(sa.select(sa.func.length(mail_contents.c.packed))).list_scalars()


def test_an_email_to_five_talents_is_stored_once_until_its_last_room_is_deleted(
    create_harness, database_url
):
    harness = create_harness(mail_from=FROM_ADDRESS, database_url=database_url)
    driver = MailDriver(harness)
    talents = [harness.create_talent(f"Talent {name}") for name in "ABCDEF"]
    raw_email = build_large_email(", ".join(f"agent+{t.handle}@deals.example.com" for t in talents))

    driver.send_email(raw_email)

    [size] = harness.read(list_content_sizes)
    assert size < len(raw_email)
    originals = harness.read(
        lambda tx: mail_store.originals.fetch_all(tx, mail_store.originals.select)
    )
    messages = talents[0].get(
        f"/rooms/{driver.list_deal_rooms(talents[0])[0].id}/messages", pane="visitor"
    )
    assert any("did not reach Talent F" in message["text"] for message in messages["messages"])
    assert len(originals) == 5
    for original in originals:
        assert harness.read(mail_store.load_raw_email, original.id) == raw_email
        statement = rooms.table.delete().where(rooms.c.id == original.room_id)
        harness.write(lambda tx, statement=statement: tx.execute(statement))
    assert harness.read(list_content_sizes) == []


@pytest.mark.parametrize(
    ("constant", "expected_text"),
    [
        ("MAX_UNVERIFIED_EMAIL_MB_PER_DAY", "1 MB of unverified email from one sender"),
        ("MAX_UNVERIFIED_ATTACHMENTS_PER_DAY", "1 attachments in unverified email"),
    ],
)
def test_email_over_a_quota_is_refused_until_the_next_day(
    create_harness, monkeypatch, constant, expected_text
):
    monkeypatch.setattr(mail_quotas, constant, 1)
    driver = MailDriver(create_harness(mail_from=FROM_ADDRESS))
    for sender in (BRAND_ADDRESS, TALENT_ADDRESS):
        driver.send_email(build_large_email(PUBLIC_ADDRESS, 400_000, sender))
        raw_email = build_large_email(PUBLIC_ADDRESS, 400_000, sender)
        assert_refused(driver.post_email(raw_email), expected_text)
    assert len(driver.harness.read(list_content_sizes)) == 2
    # The quota that a forger can exhaust does not apply to the talent's private address.
    private_email = build_large_email(driver.get_private_address(), 400_000, TALENT_ADDRESS)
    assert driver.send_email(private_email) == "message"

    driver.harness.advance_time(days=1)

    assert driver.send_email(raw_email) == "message"


@pytest.mark.parametrize(
    ("is_verified", "size_mb", "expected_text"),
    [(False, 50, "500 MB of unverified email to one recipient"), (True, 250, "from one domain")],
)
def test_new_sender_addresses_share_a_quota(harness, is_verified, size_mb, expected_text):
    def consume_quota(sender, is_verified):
        scope = mail_quotas.EmailQuotaScope(recipient_ids=["talent"])
        harness.write(mail_quotas.consume_email_quota, scope, sender, is_verified, size_mb << 20)

    for index in range(10):
        consume_quota(f"{index}@flood.example.com", is_verified)

    with pytest.raises(RateLimitedError, match=expected_text):
        consume_quota("new@flood.example.com", is_verified)
    consume_quota(BRAND_ADDRESS, True)


def test_a_guest_s_large_proposals_stop_at_the_text_quota(create_harness, database_url):
    harness = create_harness(database_url=database_url)
    deal = harness.create_guest_deal()
    terms = build_terms(other_clauses=[f"{index} " + "😀" * 490 for index in range(20)])
    for _ in range(12):
        assert deal.visitor.propose(terms)["terms"]["other_clauses"] == terms["other_clauses"]

    assert "500 kB of messages and proposals" in deal.visitor.propose(terms, 429)["detail"]
    deal.visitor.send_message("A short message still fits.")
    harness.create_guest_deal(deal.talent).visitor.propose(terms)


def test_messages_notes_and_counters_share_the_text_quota(harness, monkeypatch):
    deal = harness.create_deal()
    deal.visitor.propose(build_terms())
    monkeypatch.setattr(rate_limits, "MAX_ACCOUNT_TEXT_KB_PER_DAY", 0)

    for problem in (
        deal.visitor.send_message("Hello", 429),
        deal.visitor.counter({"fee": 250000}, 429),
        deal.talent.post(f"{deal.host.path}/to-brand", {"text": "Hi", "client_id": "1"}, 429),
    ):
        assert "0 kB of messages and proposals per day" in problem["detail"]


@pytest.mark.parametrize("caller", ["GUEST", "ACCOUNT"])
@pytest.mark.parametrize("kind", ["REQUEST", "FILE"])
def test_request_bytes_are_charged_to_the_account_or_the_guest_s_address(
    harness, monkeypatch, caller, kind
):
    def post_body(deal):
        path, padding = deal.visitor.path, " " * 600_000
        if kind == "FILE":
            return deal.brand.request("POST", f"{path}/assets", files={"file": ("a.txt", padding)})
        body = {"text": f"Hello{padding}", "client_id": "1"}
        return deal.brand.request("POST", f"{path}/messages", json=body)

    monkeypatch.setattr(quotas, f"MAX_{caller}_{kind}_MB_PER_DAY", 1)
    other_deal = harness.create_deal()
    create_deal = harness.create_guest_deal if caller == "GUEST" else harness.create_deal
    deal = create_deal(other_deal.talent)
    assert post_body(deal).is_success

    next_deal = create_deal(deal.talent) if caller == "GUEST" else deal
    assert_refused(post_body(next_deal), "The limit is 1 MB of")
    assert post_body(other_deal).is_success


@pytest.mark.parametrize(
    ("constant", "expected_text"),
    [
        ("MAX_RENDER_SECONDS_PER_MINUTE", "seconds of rendering"),
        ("MAX_CONCURRENT_REQUESTS", "concurrent"),
    ],
)
def test_documents_and_public_pages_are_refused_over_a_rendering_quota(
    harness, monkeypatch, constant, expected_text
):
    deal = harness.create_deal()
    deal.book()
    offer_path, z_link = f"/offers/{deal.host.find_offer()['id']}", f"/z/{deal.talent.handle}"
    monkeypatch.setattr(quotas, constant, -1)
    harness.app.state.quotas = quotas.RequestQuotas()

    for path in (
        z_link,
        f"{z_link}/media-kit.pdf",
        f"{z_link}/preview.png",
        "/agencies/any",
        "/shortlists/any",
        "/calendar/any/feed.ics",
        f"{offer_path}/agreement.pdf",
        f"{offer_path}/invoice.pdf",
        "/dashboard/offers.csv",
        "/api/z-agent/exports/invoices",
    ):
        assert_refused(harness.http.get(path, headers=deal.talent.headers), expected_text)


def test_uploads_and_import_previews_are_refused_over_the_parsing_quota(harness, monkeypatch):
    deal = harness.create_deal()
    monkeypatch.setattr(quotas, "MAX_PARSE_SECONDS_PER_HOUR", -1)
    harness.app.state.quotas = quotas.RequestQuotas()

    for path in (
        f"/api/z-agent{deal.host.path}/assets",
        "/api/z-agent/commitments/import",
        "/api/z-agent/roster/import",
        "/api/z-agent/media-kit/photo",
        "/dashboard/calendar/import",
    ):
        response = harness.http.post(path, headers=deal.talent.headers, files={"file": b"a"})
        assert_refused(response, "seconds of parsing uploads")


def test_rendering_time_is_charged_to_its_caller_for_one_minute(monkeypatch):
    clock = SimpleNamespace(time=lambda: 0, perf_counter=iter([0, 31, 0, 0, 0, 0]).__next__)
    monkeypatch.setattr(quotas, "time", clock)
    request_quotas = quotas.RequestQuotas()

    def render_document(caller_key):
        with request_quotas.rendering.meter_block(caller_key):
            pass

    render_document("first")
    with pytest.raises(RateLimitedError, match="Try again in 60 seconds"):
        render_document("first")
    render_document("second")
    clock.time = lambda: 60
    render_document("first")


@pytest.mark.parametrize("role", ["wake", "guard", "contract_checker"])
def test_a_visitor_cannot_spend_the_talent_s_model_budget(harness, role):
    deal = harness.create_guest_deal()
    room = harness.read(rooms.get, deal.id)
    other_room = harness.read(rooms.get, harness.create_deal(deal.talent).id)
    caller = SimpleNamespace(runs=[Run(role, cost_usd=10)], consumed_tape_entries=None)

    harness.write(record_caller_runs, room, "host", caller)

    assert not harness.read(spending.has_pane_model_budget, room, "host", role)
    assert harness.read(spending.has_pane_model_budget, room, "host", "persona")
    assert harness.read(spending.has_pane_model_budget, other_room, "host", role)


@pytest.mark.parametrize(
    ("host", "expected"),
    [("2001:db8::1:2", "2001:db8::/64"), ("::ffff:192.0.2.1", "192.0.2.1"), ("192.0.2.1",) * 2],
)
def test_an_ipv6_client_is_charged_by_its_network(host, expected):
    request = SimpleNamespace(client=SimpleNamespace(host=host))

    assert Client(request, None, None, uses_cookie=True).ip_address == expected


def test_single_line_fields_lose_control_characters_unless_already_stored(create_harness):
    driver = MailDriver(create_harness(mail_from=FROM_ADDRESS))
    deal = driver.harness.create_deal(driver.talent)
    header = b"=?utf-8?q?" + "".join(f"={byte:02X}" for byte in RAW_NAME.encode()).encode() + b"?="
    raw_email = build_email(f"SENDER <{BRAND_ADDRESS}>", PUBLIC_ADDRESS, "Hello", "SUBJECT")

    driver.send_email(raw_email.replace(b"SENDER", header).replace(b"SUBJECT", header))
    driver.talent.put("/me/name", {"name": RAW_NAME})
    terms = deal.visitor.propose(build_terms(client_name=RAW_NAME, other_clauses=[RAW_NAME]))[
        "terms"
    ]

    [lead] = driver.harness.read(lambda tx: mail_store.leads.fetch_all(tx, mail_store.leads.select))
    [member] = driver.talent.get("/members")["members"]
    assert {
        lead.name.partition(" (")[0],
        lead.subject,
        member["name"],
        terms["client_name"],
        *terms["other_clauses"],
    } == {"Kit Ong"}
    stored_terms = ModelJson(Terms).process_result_value('{"territory": "\\u0007"}', None)
    assert stored_terms.territory == "\x07"
