import json
import re
from email import message_from_bytes, policy

import pytest

from tests.support import prerequisites
from tests.support.mail_driver import (
    BRAND_ADDRESS,
    FROM_ADDRESS,
    PUBLIC_ADDRESS,
    TALENT_ADDRESS,
    MailDriver,
    build_email,
    build_forwarded_email,
    build_reply_email,
)
from zagent.actions.channels.mail import posting

pytestmark = pytest.mark.usefixtures("site")

SAM, NOOR = "sam@nimbus.example.com", "noor@talent.example.com"


def test_no_public_reply_loses_a_new_word_on_its_way_through_the_api(create_harness):
    mail_driver = MailDriver(create_harness(mail_from=FROM_ADDRESS))
    data_directory = prerequisites.require_public_data("email-replies")

    for number, file in enumerate(sorted((data_directory / "emails").iterdir())):
        to = (PUBLIC_ADDRESS, "mara-vale@deals.example.com")[number % 2]
        raw = f"From: b{number}@nimbus.example.com\nTo: {to}\n\n".encode() + file.read_bytes()
        assert mail_driver.post_email(raw).json() == {"outcome": "message"}, file.name

        first = mail_driver.list_visitor_messages()[0]
        expected = (data_directory / "trimmed" / file.name).read_text().splitlines()
        sender_text = " ".join(
            line for line in expected if not line.lstrip().startswith((">", "|"))
        )
        stored_text = first["data"]["set_apart"] if file.stem.startswith("forward") else ""
        stored_text = f"{first['text']} {stored_text}"
        assert set(re.findall(r"\w+", sender_text)) <= set(re.findall(r"\w+", stored_text)), (
            file.name
        )
    mail_driver.harness.drain()


def test_each_public_automatic_file_gets_its_outcome_with_no_mail_server(create_harness):
    mail_driver = MailDriver(create_harness(mail_from=FROM_ADDRESS))
    data_directory = prerequisites.require_public_data("email-automatic")
    outcomes = {"ordinary": "message", "auto-reply": "automatic", "bounce": "bounce"}

    for name, kind in json.loads((data_directory / "labels.json").read_text()).items():
        original = (data_directory / "messages" / name).read_bytes()
        raw = re.sub(rb"(?mi)^To:.*", b"To: mara-vale@deals.example.com", original, count=1)
        assert mail_driver.post_email(raw).json() == {"outcome": outcomes[kind]}, name

    assert len(mail_driver.list_deal_rooms()) == 2


def test_a_first_mail_keeps_text_below_a_quote_attribution(mail_driver):
    text = "On Mon, 4 Jan 2027 at 12:00, Mara <m@x.com> wrote:\nWe can pay $3,000."
    mail_driver.send_email(build_email(BRAND_ADDRESS, PUBLIC_ADDRESS, text))

    assert "We can pay $3,000." in mail_driver.list_visitor_messages()[0]["text"]


def test_mail_past_the_limit_still_reaches_the_talent(mail_driver, monkeypatch):
    monkeypatch.setattr(posting, "MAX_REPLIES_PER_DAY", 2)
    monkeypatch.setattr(posting, "MAX_PAGE_ONLY_REPLIES", 2)
    mail_driver.create_verified_brand()
    mail_driver.send_email(
        build_reply_email(mail_driver.get_last_email_to(BRAND_ADDRESS), "Third.")
    )
    notice = mail_driver.get_last_email_to(BRAND_ADDRESS)

    mail_driver.send_email(
        build_reply_email(notice, "Make it $4,000.", files=[("brief.txt", b"Reels")])
    )
    assert "Make it $4,000." in mail_driver.get_last_email_to(TALENT_ADDRESS).body
    assert mail_driver.host.list_messages()[-1]["data"]["assets"][0]["name"] == "brief.txt"

    mail_driver.send_email(build_reply_email(notice, "Fifth."))
    assert "too many emails" in mail_driver.get_last_email_to(TALENT_ADDRESS).body
    assert (
        mail_driver.list_visitor_messages()[-1]["text"] == "Fifth."
        and mail_driver.get_last_email_to(BRAND_ADDRESS) == notice
    )


def test_a_help_desks_reply_is_kept_unanswered_and_an_out_of_office_is_not(mail_driver):
    brand = mail_driver.create_verified_brand()
    sent_email, before = mail_driver.get_last_email_to(BRAND_ADDRESS), brand.list_message_texts()
    assert (
        mail_driver.send_email(
            build_reply_email(sent_email, "Away.", Auto_Submitted="auto-replied")
        )
        == "automatic"
    )
    assert brand.list_message_texts() == before

    auto_generated_reply = build_reply_email(
        sent_email, "We can do $3,000.", Auto_Submitted="auto-generated"
    )
    assert [
        mail_driver.send_email(auto_generated_reply),
        mail_driver.send_email(auto_generated_reply),
    ] == ["automatic", "automatic"]

    [stored_message] = mail_driver.list_visitor_messages()[len(before) :]
    assert stored_message["data"]["set_apart"] == "We can do $3,000."
    assert (
        "marked as automatic" in mail_driver.get_last_email_to(TALENT_ADDRESS).body
        and mail_driver.get_last_email_to(BRAND_ADDRESS) == sent_email
    )


def test_a_forged_unsubscribe_from_a_cc_silences_nobody_elsewhere(mail_driver):
    noor = mail_driver.harness.create_talent("Noor Aziz", email=NOOR)
    mail_driver.send_email(build_email(BRAND_ADDRESS, PUBLIC_ADDRESS, "Hello", Cc=NOOR))
    mail_driver.send_email(
        build_email(
            NOOR,
            FROM_ADDRESS,
            "Unsubscribe",
            In_Reply_To=mail_driver.get_last_email_to(BRAND_ADDRESS).message_id,
        )
    )
    copies = len(mail_driver.list_emails_to(NOOR))

    mail_driver.harness.create_deal(noor).visitor.send_message("Are you free in May?")
    mail_driver.harness.advance_time(seconds=10)

    assert "free in May" in mail_driver.list_emails_to(NOOR)[copies].body


def test_a_cc_who_unsubscribes_leaves_the_thread_and_the_brand_stays(mail_driver):
    mail_driver.create_verified_brand(Cc=SAM)
    copies, to_brand = mail_driver.list_emails_to(SAM), mail_driver.get_last_email_to(BRAND_ADDRESS)

    mail_driver.send_email(
        build_reply_email(to_brand, "Unsubscribe\n\nSent from my iPhone", sender=SAM)
    )
    mail_driver.send_email(build_reply_email(to_brand, "Hello?", Cc=SAM))
    assert (
        mail_driver.get_last_email_to(BRAND_ADDRESS) != to_brand
        and mail_driver.list_emails_to(SAM) == copies
    )

    mail_driver.send_email(build_reply_email(copies[-1], "I am back.", sender=SAM))
    assert len(mail_driver.list_emails_to(SAM)) == len(copies) + 1


@pytest.mark.parametrize(("action", "is_reported"), [("delayed", False), ("failed", True)])
def test_a_mail_that_is_only_delayed_is_not_called_undelivered(mail_driver, action, is_reported):
    mail_driver.create_verified_brand()
    report = (
        f"Action: {action}\n\nMessage-ID: {mail_driver.get_last_email_to(BRAND_ADDRESS).message_id}"
    )

    assert (
        mail_driver.send_email(
            build_email("MAILER-DAEMON@nimbus.example.com", FROM_ADDRESS, report)
        )
        == "bounce"
    )
    assert (
        any("was not delivered" in text for text in mail_driver.host.list_message_texts())
        is is_reported
    )


def test_a_contact_forms_lead_is_the_person_in_reply_to(mail_driver):
    theirs = build_email(
        "no-reply@forms.example.com", TALENT_ADDRESS, "One Reel?", Reply_To=BRAND_ADDRESS
    )
    ours = message_from_bytes(
        build_email(TALENT_ADDRESS, mail_driver.get_private_address(), "Hm"), policy=policy.default
    )
    ours.add_attachment(message_from_bytes(theirs, policy=policy.default))

    mail_driver.send_email(ours.as_bytes())

    assert f"Replies go to {BRAND_ADDRESS}" in mail_driver.get_last_email_to(TALENT_ADDRESS).body


@pytest.mark.parametrize("is_forward", [False, True])
def test_a_link_in_a_brands_mail_is_read(mail_driver, site, is_forward):
    text = "The brief: https://brand.example/brief"
    forwarded_email = build_forwarded_email(
        TALENT_ADDRESS, mail_driver.get_private_address(), "Thoughts?", text=text
    )

    mail_driver.send_email(
        forwarded_email if is_forward else build_email(BRAND_ADDRESS, PUBLIC_ADDRESS, text)
    )

    assert site.requested_paths == ["/brief"]
