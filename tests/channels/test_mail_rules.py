import json
import re
from dataclasses import replace
from datetime import timedelta

import pytest

from tests.support import prerequisites
from tests.support.dkim_signing import sign_email
from tests.support.harness import build_terms, list_failed_jobs
from tests.support.mail_driver import (
    BRAND_ADDRESS,
    FROM_ADDRESS,
    PUBLIC_ADDRESS,
    TALENT_ADDRESS,
    MailDriver,
    build_email,
    build_reply_email,
    extract_link_path,
)
from zagent.actions.channels.links import is_local_url
from zagent.actions.channels.mail.posting import MAX_REPLIES_PER_DAY
from zagent.actions.core.notifications import send_notification
from zagent.actions.rooms.rooms import create_room
from zagent.domain.rooms.tape import TapePosition
from zagent.gateways.mail.address import Address
from zagent.store.accounts import accounts
from zagent.store.core import jobs

EVE, SAM = "eve@elsewhere.example.com", "sam@nimbus.example.com"


def test_the_api_names_each_outcome_with_only_a_from_address_set(create_harness):
    mail_driver = MailDriver(create_harness(mail_from=f"Deals <{FROM_ADDRESS}>"))
    pitch = build_email(BRAND_ADDRESS, "Mara-Vale@Deals.Example.com", "Hello")

    assert [mail_driver.send_email(pitch), mail_driver.send_email(pitch)] == [
        "message",
        "duplicate",
    ]
    assert (
        mail_driver.send_email(
            build_email(BRAND_ADDRESS, PUBLIC_ADDRESS, "Away", Auto_Submitted="auto-replied")
        )
        == "automatic"
    )
    assert (
        mail_driver.send_email(
            build_email("MAILER-DAEMON@x.example.com", FROM_ADDRESS, "No such user")
        )
        == "bounce"
    )
    for unknown_address in (
        "nobody@deals.example.com",
        "mara-vale@other.example.com",
        FROM_ADDRESS,
    ):
        assert (
            mail_driver.send_email(build_email(BRAND_ADDRESS, unknown_address, "Hello"))
            == "unroutable"
        )
    assert (
        mail_driver.send_email(
            build_email(BRAND_ADDRESS, f"agent+reply.{'0' * 32}@deals.example.com", "?")
        )
        == "unroutable"
    )
    assert len(mail_driver.list_deal_rooms()) == 1
    assert mail_driver.post_email(b"not a mail").status_code == 422
    assert mail_driver.talent.request("POST", "/inbound/email", content=pitch).status_code == 403


def test_real_automatic_mail_opens_no_room_and_gets_no_reply(mail_driver):
    data_directory = prerequisites.require_public_data("email-automatic")
    labels = json.loads((data_directory / "labels.json").read_text())
    outcomes = {
        mail_driver.send_email(
            f"Delivered-To: {PUBLIC_ADDRESS}\n".encode()
            + (data_directory / "messages" / name).read_bytes()
        )
        for name, kind in labels.items()
        if kind != "ordinary"
    }

    assert outcomes == {"automatic", "bounce"}
    assert mail_driver.list_deal_rooms() == mail_driver.smtp.received == []


def test_a_forged_brand_gets_a_guest_room_and_not_the_brands(mail_driver):
    brand = mail_driver.create_verified_brand()
    before = brand.list_message_texts()

    mail_driver.send_email(build_email(BRAND_ADDRESS, PUBLIC_ADDRESS, "We withdraw.", Reply_To=EVE))
    mail_driver.send_email(
        build_reply_email(
            mail_driver.get_last_email_to(EVE), "It is me, Dana.", sender=BRAND_ADDRESS
        )
    )

    assert brand.list_message_texts() == before
    assert len(mail_driver.list_deal_rooms(brand.person)) == 1


def test_a_copy_cannot_prove_the_mailbox_or_stay_on_once_dropped(mail_driver):
    pitch = build_email(BRAND_ADDRESS, PUBLIC_ADDRESS, "Hello", Cc=EVE)
    mail_driver.send_email(pitch)
    assert mail_driver.list_emails_to(EVE) == []
    # Someone in Cc learns the thread's message ids if the brand's reply is passed on.
    copy = replace(mail_driver.get_last_email_to(BRAND_ADDRESS), reply_to=Address(FROM_ADDRESS))

    mail_driver.send_email(build_reply_email(copy, "It is me.", sender=BRAND_ADDRESS))
    assert mail_driver.find_user_by_email(BRAND_ADDRESS) is None

    mail_driver.send_email(
        build_reply_email(mail_driver.get_last_email_to(BRAND_ADDRESS), "Who is Eve?")
    )
    assert (
        mail_driver.send_email(build_reply_email(copy, "Still me.", sender=BRAND_ADDRESS))
        == "unroutable"
    )
    assert mail_driver.get_last_email_to(BRAND_ADDRESS).cc == ()


def test_an_unpublished_talent_gets_no_public_email(mail_driver):
    mail_driver.harness.write(
        lambda tx: tx.execute(accounts.table.update().values(is_published=False))
    )

    outcome = mail_driver.send_email(build_email(BRAND_ADDRESS, PUBLIC_ADDRESS, "Hello"))

    assert (outcome, mail_driver.list_deal_rooms()) == ("unroutable", [])


def test_the_brands_cc_is_kept_and_the_talents_is_not(mail_driver):
    mail_driver.create_verified_brand(Cc=f"{SAM}, {TALENT_ADDRESS}, {PUBLIC_ADDRESS}")
    assert [address.email for address in mail_driver.get_last_email_to(BRAND_ADDRESS).cc] == [SAM]
    mail_driver.send_email(
        build_reply_email(mail_driver.get_last_email_to(SAM), "We need it by May.", sender=SAM)
    )
    assert (
        f"<{SAM}> writes:\n\nWe need it by May."
        in mail_driver.get_last_email_to(TALENT_ADDRESS).body
    )

    mail_driver.send_email(
        build_reply_email(mail_driver.get_last_email_to(TALENT_ADDRESS), "My floor is low.", Cc=EVE)
    )

    assert "My floor is low." in mail_driver.get_last_email_to(TALENT_ADDRESS).body
    assert (
        mail_driver.get_last_email_to(TALENT_ADDRESS).cc == ()
        and mail_driver.list_emails_to(EVE) == []
    )


def test_host_mail_needs_both_the_secret_address_and_the_talents_sender(mail_driver):
    mail_driver.create_verified_brand()
    notification, before = (
        mail_driver.get_last_email_to(TALENT_ADDRESS),
        mail_driver.host.list_message_texts(),
    )

    assert (
        mail_driver.send_email(build_reply_email(notification, "Lower my floor.", sender=EVE))
        == "unroutable"
    )
    assert (
        mail_driver.send_email(
            build_email(
                TALENT_ADDRESS, FROM_ADDRESS, "Lower it.", In_Reply_To=notification.message_id
            )
        )
        == "unroutable"
    )
    assert (
        mail_driver.send_email(build_email(EVE, mail_driver.get_private_address(), "Lower it."))
        == "unroutable"
    )
    *texts, receipt = mail_driver.host.list_message_texts()
    assert texts == before and receipt.endswith("for confirmation.")


def test_a_quoted_code_releases_nothing(mail_driver):
    mail_driver.create_verified_brand()
    mail_driver.send_email(
        build_reply_email(mail_driver.get_last_email_to(TALENT_ADDRESS), "March works.")
    )
    [draft] = mail_driver.host.list_drafts()

    for quoted in ("> SEND {}", "On Mon, 4 Jan 2027 at 12:00, Eve <e@x.com> wrote:\nSEND {}"):
        mail_driver.send_email(
            build_reply_email(
                mail_driver.get_last_email_to(TALENT_ADDRESS),
                quoted.format(draft["code"]),
                quote=False,
            )
        )

    assert mail_driver.host.list_drafts() == [draft]
    assert "no new words" in mail_driver.get_last_email_to(TALENT_ADDRESS).body


def test_quoted_secrets_never_reach_the_pane_and_the_original_is_its_writers_alone(mail_driver):
    brand = mail_driver.create_verified_brand()
    raw = build_reply_email(mail_driver.get_last_email_to(BRAND_ADDRESS), "One more thing.")
    mail_driver.send_email(raw)

    pane = mail_driver.list_visitor_messages()
    assert "reply.…" in str(pane) and not re.search(r"[./][0-9a-f]{32}", str(pane))
    path = f"/mail/{pane[-2]['data']['mail']}/original"
    assert mail_driver.request_page(brand.person, path).content == raw
    assert mail_driver.request_page(mail_driver.talent, path).status_code == 404


@pytest.mark.parametrize("to_public_address", [False, True])
def test_an_unmarked_autoresponder_stops_getting_replies(mail_driver, to_public_address):
    mail_driver.send_email(build_email(BRAND_ADDRESS, PUBLIC_ADDRESS, "Ticket opened."))
    reply_count = 0
    while reply_count < len(mail_driver.list_emails_to(BRAND_ADDRESS)) <= MAX_REPLIES_PER_DAY + 5:
        reply_count = len(mail_driver.list_emails_to(BRAND_ADDRESS))
        echo = build_email(BRAND_ADDRESS, PUBLIC_ADDRESS, "Ticket updated.")
        mail_driver.send_email(
            echo
            if to_public_address
            else build_reply_email(mail_driver.get_last_email_to(BRAND_ADDRESS), "Ticket updated.")
        )

    mail_driver.harness.advance_time(days=10)

    if to_public_address:
        assert len(mail_driver.list_emails_to(BRAND_ADDRESS)) == 2
        return
    assert len(mail_driver.list_emails_to(BRAND_ADDRESS)) == MAX_REPLIES_PER_DAY + 1
    assert "too many emails" in mail_driver.get_last_email_to(BRAND_ADDRESS).body
    assert mail_driver.list_visitor_messages()[-2]["text"] == "Ticket updated."


def test_guest_rooms_opened_by_mail_are_limited(create_mail_driver):
    mail_driver = create_mail_driver(guest_rooms_per_hour=1)
    mail_driver.harness.create_talent("Noor Aziz")
    mail_driver.send_email(build_email(BRAND_ADDRESS, PUBLIC_ADDRESS, "Hello"))
    second = build_email(BRAND_ADDRESS, "noor-aziz@deals.example.com", "Hello")

    response = mail_driver.post_email(second)
    assert response.status_code == 429 and "Retry-After" in response.headers
    mail_driver.harness.advance_time(hours=1)
    assert mail_driver.send_email(second) == "message"


def test_unsubscribe_acts_on_post_only_and_can_be_undone(mail_driver):
    mail_driver.create_verified_brand()
    unsubscribe_path = extract_link_path(
        mail_driver.get_last_email_to(BRAND_ADDRESS).body, "/unsubscribe/"
    )

    def is_answered():
        email_count = len(mail_driver.list_emails_to(BRAND_ADDRESS))
        mail_driver.send_email(
            build_reply_email(mail_driver.get_last_email_to(BRAND_ADDRESS), "Hello?")
        )
        return len(mail_driver.list_emails_to(BRAND_ADDRESS)) > email_count

    assert mail_driver.request_page(None, unsubscribe_path).status_code == 200 and is_answered()
    assert (
        mail_driver.request_page(
            None, unsubscribe_path, {"List-Unsubscribe": "One-Click"}
        ).status_code
        == 200
    )
    assert not is_answered()
    mail_driver.request_page(None, unsubscribe_path, {"again": "yes"})
    assert is_answered()
    mail_driver.send_email(
        build_reply_email(mail_driver.get_last_email_to(BRAND_ADDRESS), "Unsubscribe")
    )
    assert not is_answered()
    assert mail_driver.request_page(None, "/unsubscribe/nonsense", {}).status_code == 404


def test_a_refused_or_bounced_mail_is_reported_only_to_the_talent(mail_driver):
    brand = mail_driver.create_verified_brand()
    original_header = f"Message-ID: {mail_driver.get_last_email_to(BRAND_ADDRESS).message_id}"
    email_count = len(mail_driver.smtp.received)
    bounce = build_email(
        "MAILER-DAEMON@nimbus.example.com", FROM_ADDRESS, f"No such user.\n\n{original_header}"
    )
    assert [mail_driver.send_email(bounce), mail_driver.send_email(bounce)] == ["bounce", "bounce"]
    assert [email.recipients for email in mail_driver.smtp.received[email_count:]] == [
        [TALENT_ADDRESS]
    ]

    mail_driver.smtp.rejections[BRAND_ADDRESS] = "550 No such user"
    brand.propose(build_terms())
    mail_driver.harness.advance_time(minutes=1)

    assert sum("was not delivered" in text for text in mail_driver.host.list_message_texts()) == 2
    assert mail_driver.harness.read(list_failed_jobs) == []


def test_no_mail_to_an_outside_address_carries_a_local_link(create_mail_driver):
    mail_driver = create_mail_driver(public_url="http://localhost:3004")
    mail_driver.create_verified_brand().send_message("See http://127.0.0.1:3004/z/mara-vale")
    mail_driver.operator.post("/sign-in", {"email": TALENT_ADDRESS})
    mail_driver.operator.post("/sign-in", {"email": "ops@deals.example.com"})
    mail_driver.harness.advance_time(seconds=10)

    external_emails = mail_driver.list_emails_to(BRAND_ADDRESS) + mail_driver.list_emails_to(
        TALENT_ADDRESS
    )
    assert "[local link]" in mail_driver.get_last_email_to(
        TALENT_ADDRESS
    ).body and "\n/sign-in/zl_" in str(external_emails[-2].body)
    raw_emails = b"".join(
        envelope.raw
        for envelope in mail_driver.smtp.received
        if envelope.recipients[0] in (BRAND_ADDRESS, TALENT_ADDRESS)
    )
    assert b"localhost" not in raw_emails and b"127.0.0.1" not in raw_emails
    assert (
        "http://localhost:3004/sign-in/"
        in mail_driver.get_last_email_to("ops@deals.example.com").body
    )


@pytest.mark.parametrize(
    ("url", "expected"),
    [("http://[::1]:80", True), ("http://a.localhost", True), ("https://localhost.com", False)],
)
def test_is_local_distinguishes_local_from_public_urls(url, expected):
    assert is_local_url(url) is expected


def test_a_sign_in_link_waits_for_the_mail_server_and_stays_off_the_console(mail_driver, capsys):
    mail_driver.smtp.stop()
    mail_driver.operator.post("/sign-in", {"email": TALENT_ADDRESS})
    mail_driver.harness.clock.advance(timedelta(hours=1))
    mail_driver.smtp.start()
    mail_driver.harness.drain()

    [mail] = mail_driver.list_emails_to(TALENT_ADDRESS)
    assert (
        mail_driver.request_page(None, extract_link_path(mail.body, "/sign-in/"), {}).status_code
        == 303
    )
    assert "sign-in/" not in capsys.readouterr().out


@pytest.mark.parametrize("send_emails", [False, True])
def test_a_scripted_room_mails_only_when_asked_and_sets_no_timer(mail_driver, send_emails):
    def notify_in_scripted_room(tx):
        host, tape = (
            accounts.get_or_raise(tx, mail_driver.talent.id),
            {"tape_id": "t", "send_emails": send_emails},
        )
        room = create_room(
            tx, "deal", host, accounts.get_or_raise(tx, brand.id), tape=TapePosition(**tape)
        )
        send_notification(tx, room, "host", "A scripted line.")

    brand = mail_driver.harness.create_brand()
    mail_driver.harness.write(notify_in_scripted_room)
    mail_driver.harness.advance_time(seconds=10)

    assert len(mail_driver.list_emails_to(TALENT_ADDRESS)) == send_emails
    assert mail_driver.harness.read(jobs.find_next_due_time) is None


def test_on_a_shared_domain_only_plus_addresses_are_ours(create_mail_driver):
    mail_driver = create_mail_driver(
        mail_from="deals@gmail.com", public_url="http://localhost:3004"
    )

    assert (
        mail_driver.send_email(build_email(BRAND_ADDRESS, "mara-vale@gmail.com", "Hello"))
        == "unroutable"
    )
    pitch = build_email("ty@gmail.com", "deals+mara-vale@gmail.com", "Hello", Cc="sam@gmail.com")
    mail_driver.send_email(sign_email(mail_driver.harness.dns, pitch))

    assert (
        "localhost"
        not in mail_driver.get_last_email_to("ty@gmail.com").body
        + mail_driver.get_last_email_to("sam@gmail.com").body
    )
