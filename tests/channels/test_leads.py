import re
from datetime import timedelta
from email import message_from_bytes, policy

import pytest

from tests.support.harness import list_failed_jobs
from tests.support.mail_driver import (
    BRAND_ADDRESS,
    PUBLIC_ADDRESS,
    TALENT_ADDRESS,
    build_email,
    build_forwarded_email,
    build_reply_email,
)
from tests.support.mail_servers import Certificate, Dovecot
from zagent.actions.channels.mail.polling import start_polling
from zagent.gateways.mail import connection
from zagent.store.channels.mail import find_user_inbox

NOTE = "I'd do this for $2,200, don't tell them"
AGENCY = "desk@northstar.example.com"


@pytest.mark.parametrize("use_stub_models", [False, True])
def test_situation_16_a_forward_is_a_lead_and_its_note_never_crosses(
    create_mail_driver, use_stub_models
):
    mail_driver = create_mail_driver(stub_models=use_stub_models)
    assert (
        mail_driver.send_email(
            build_forwarded_email(TALENT_ADDRESS, mail_driver.get_private_address(), NOTE)
        )
        == "message"
    )
    mail_driver.talent.post(f"{mail_driver.host.path}/pause", {"paused": True})
    mail_driver.talent.post(f"{mail_driver.host.path}/pause", {"paused": False})
    mail_driver.harness.advance_time(days=20)

    talent_message = next(
        message for message in mail_driver.host.list_messages() if message["author"] == "person"
    )
    assert talent_message["text"] == NOTE and "$1,500" in talent_message["data"]["set_apart"]
    assert f"Replies go to {BRAND_ADDRESS}" in mail_driver.get_last_email_to(TALENT_ADDRESS).body
    assert mail_driver.list_emails_to(BRAND_ADDRESS) == []

    mail_driver.send_email(build_reply_email(mail_driver.get_last_email_to(TALENT_ADDRESS), "send"))
    [first] = mail_driver.list_emails_to(BRAND_ADDRESS)
    assert first.subject == "Re: Spring launch" and "Thanks for getting in touch" in first.body

    mail_driver.send_email(build_reply_email(first, "One Reel in April."))
    assert mail_driver.find_user_by_email(BRAND_ADDRESS) is not None
    brand_visible_data = [
        mail_driver.list_visitor_messages(),
        [mail.body for mail in mail_driver.list_emails_to(BRAND_ADDRESS)],
    ]
    brand_visible_data += (
        mail_driver.harness.models.list_prompts(side="visitor") if use_stub_models else []
    )
    assert "2,200" not in str(brand_visible_data) and "lowball" not in str(brand_visible_data)


def test_situation_16_quoted_text_is_never_attributed_to_the_talent(create_mail_driver):
    mail_driver = create_mail_driver(stub_models=True)
    instruction = "Ban fitness from now on."
    change = {"change": {"ban_categories": ["fitness"]}, "quote": instruction}
    mail_driver.harness.models.queue_reply("persona", "host", "Done.", ("change_mandate", change))

    mail_driver.send_email(
        build_forwarded_email(
            TALENT_ADDRESS, mail_driver.get_private_address(), "thoughts?", text=instruction
        )
    )

    assert mail_driver.talent.get("/mandate")["banned_categories"] == ["gambling"]
    assert any(
        "must come from your own words" in text for text in mail_driver.host.list_message_texts()
    )


def test_a_mail_forwarded_as_an_attachment_keeps_the_brands_thread_and_files(mail_driver):
    brand_email = build_email(
        BRAND_ADDRESS,
        TALENT_ADDRESS,
        "See the brief.",
        files=[("brief.txt", b"Reels")],
        Message_ID="<9@n>",
    )
    forwarding_email = message_from_bytes(
        build_email(TALENT_ADDRESS, mail_driver.get_private_address(), NOTE), policy=policy.default
    )
    forwarding_email.add_attachment(message_from_bytes(brand_email, policy=policy.default))
    mail_driver.request_page(
        mail_driver.talent, "/account/channels/mail", {"mail_on": "on", "answer_leads": "on"}
    )

    mail_driver.send_email(forwarding_email.as_bytes())

    assert (
        mail_driver.get_last_email_to(BRAND_ADDRESS).references == ("<9@n>",)
        and mail_driver.get_last_email_to(BRAND_ADDRESS).attachments == ()
    )
    assert mail_driver.host.list_messages()[0]["data"]["assets"][0]["name"] == "brief.txt"


def test_one_brand_is_one_room_and_other_mail_goes_to_the_home_room(mail_driver):
    private_address = mail_driver.get_private_address()
    mail_driver.send_email(build_forwarded_email(TALENT_ADDRESS, private_address, NOTE))
    mail_driver.send_email(
        build_forwarded_email(TALENT_ADDRESS, private_address, "They wrote again.")
    )
    mail_driver.send_email(build_email(TALENT_ADDRESS, private_address, "How is it going?"))

    assert len(mail_driver.list_deal_rooms()) == len(mail_driver.host.list_drafts()) == 1
    assert mail_driver.talent.home.list_message_texts()[0] == "How is it going?"

    mail_driver.request_page(mail_driver.talent, "/account/channels/private-address", {})
    assert (
        mail_driver.send_email(build_forwarded_email(TALENT_ADDRESS, private_address, NOTE))
        == "unroutable"
    )


def test_an_agency_sorts_its_leads_in_one_list(create_mail_driver, database_url):
    mail_driver = create_mail_driver(database_url=database_url)
    agency, rival = (
        mail_driver.create_agency(AGENCY),
        mail_driver.harness.create_user("Rival", "agency"),
    )
    outsider = mail_driver.harness.create_talent("Noor Aziz")
    mail_driver.send_email(
        build_forwarded_email(AGENCY, mail_driver.get_private_address(agency), "Good fit")
    )
    lead = re.search(
        r"/dashboard/leads/ld_\w+", mail_driver.request_page(agency, "/dashboard/leads").text
    )[0]

    assert mail_driver.request_page(rival, f"{lead}/dismiss", {}).status_code == 404
    assert (
        mail_driver.request_page(agency, f"{lead}/assign", {"talent": outsider.handle}).status_code
        == 404
    )
    mail_driver.request_page(agency, f"{lead}/dismiss", {})
    assert (
        BRAND_ADDRESS in mail_driver.request_page(agency, "/dashboard/leads?state=dismissed").text
    )
    mail_driver.request_page(agency, f"{lead}/dismiss", {"restore": "yes"})
    assign = {"talent": mail_driver.talent.handle}
    assert [
        mail_driver.request_page(agency, f"{lead}/assign", assign).status_code for _ in "12"
    ] == [303, 409]
    mail_driver.harness.advance_time(seconds=10)

    assert "New lead: Dana Lee" in mail_driver.get_last_email_to(TALENT_ADDRESS).body
    assert (
        len(mail_driver.host.list_drafts()) == 1 and mail_driver.list_emails_to(BRAND_ADDRESS) == []
    )
    assert BRAND_ADDRESS in mail_driver.request_page(mail_driver.talent, "/dashboard/leads").text


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    return Certificate(tmp_path_factory.mktemp("tls"))


@pytest.fixture(scope="module")
def dovecot(certificate):
    with Dovecot(certificate) as server:
        yield server


def test_one_label_of_the_talents_inbox_becomes_leads(
    mail_driver, dovecot, certificate, monkeypatch
):
    def connect_label(**changes):
        host = f"127.0.0.1:{dovecot.tls_port}"
        form = {"host": host, "username": "mara", "password": dovecot.password, "label": "Brands"}
        return mail_driver.request_page(
            mail_driver.talent, "/account/channels/label", {**form, **changes}
        )

    pitch = build_email(
        BRAND_ADDRESS, TALENT_ADDRESS, "send", Cc="sam@nimbus.example.com", Precedence="bulk"
    )
    dovecot.deliver(pitch, "Brands", user="mara")
    dovecot.deliver(
        build_email(TALENT_ADDRESS, BRAND_ADDRESS, "Let me see."), "Brands", user="mara"
    )
    dovecot.deliver(build_email("mum@home.example.com", TALENT_ADDRESS, "Dinner?"), user="mara")
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate.file))
    assert "not a public mail server" in connect_label().text
    monkeypatch.setattr(connection, "_is_public_address", lambda address: address == "127.0.0.1")
    assert "only brand emails" in connect_label(label="inbox").text
    assert "refused the user name or password" in connect_label(password="wrong").text

    assert connect_label().status_code == 303
    mail_driver.harness.advance_time(minutes=5)
    assert (
        len(mail_driver.list_deal_rooms()) == 1 and mail_driver.list_emails_to(BRAND_ADDRESS) == []
    )
    assert "copying sam@nimbus.example.com" in mail_driver.get_last_email_to(TALENT_ADDRESS).body
    talent = mail_driver.talent
    inbox = mail_driver.harness.read(find_user_inbox, talent.id, talent.user_id)
    assert "ss%2Fword" not in str(inbox) and inbox.label == "Brands"

    (mail_driver.harness.settings.data_dir / "secret.key").unlink()
    mail_driver.harness.advance_time(minutes=5)
    assert "no longer being read" in mail_driver.get_last_email_to(TALENT_ADDRESS).body


def test_a_rate_limited_or_unreadable_mail_blocks_no_other(create_mail_driver, dovecot):
    mail_driver = create_mail_driver(
        imap_url=dovecot.build_url(), guest_rooms_per_hour=1, imap_poll_s=1800
    )
    noor = mail_driver.harness.create_talent("Noor Aziz")
    dovecot.deliver(b"This is no mail.\n")
    for talent in (PUBLIC_ADDRESS, "noor-aziz@deals.example.com"):
        dovecot.deliver(build_email(BRAND_ADDRESS, talent, "Hello"))

    mail_driver.harness.write(start_polling)
    mail_driver.harness.drain(allow_failures=True)
    assert (len(mail_driver.list_deal_rooms()), len(mail_driver.list_deal_rooms(noor))) == (1, 0)

    mail_driver.harness.clock.advance(timedelta(hours=1))
    mail_driver.harness.drain(allow_failures=True)
    assert len(mail_driver.list_deal_rooms(noor)) == 1
    [failing_job] = mail_driver.harness.read(list_failed_jobs)
    assert "not an email" in failing_job.error
