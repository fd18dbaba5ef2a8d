import re

from tests.support.assets import download_asset, list_assets
from tests.support.harness import PaneDriver, build_terms, list_failed_jobs
from tests.support.mail_driver import (
    BRAND_ADDRESS,
    PUBLIC_ADDRESS,
    TALENT_ADDRESS,
    build_email,
    build_reply_email,
    extract_link_path,
)
from tests.support.mail_servers import Dovecot
from tests.support.stub_models import StubReply
from zagent.actions.channels.mail.polling import start_polling
from zagent.agents.calls import ModelError, PermanentModelError


def test_a_whole_deal_runs_through_smtp_and_dovecot(create_mail_driver, database_url):
    with Dovecot() as dovecot:
        mail_driver = create_mail_driver(
            stub_models=True, imap_url=dovecot.build_url(), database_url=database_url
        )
        harness, queue_reply = mail_driver.harness, mail_driver.harness.models.queue_reply
        harness.write(start_polling)

        def deliver_and_poll(raw):
            dovecot.deliver(raw)
            harness.advance_time(seconds=19)

        queue_reply("persona", "visitor", "", ("propose_terms", {"terms": build_terms(fee=210000)}))
        queue_reply("persona", "visitor", "She asks a little more than that.")
        first_email = build_email(
            f"Dana Lee <{BRAND_ADDRESS}>",
            PUBLIC_ADDRESS,
            "One Reel for $2,100?",
            Message_ID="<1@n.test>",
        )
        deliver_and_poll(first_email)
        quote = mail_driver.get_last_email_to(BRAND_ADDRESS)
        assert "She asks a little more" in quote.body and "Nothing is booked" in quote.body
        assert (quote.references, quote.subject) == (("<1@n.test>",), "Re: Two Reels in March")
        [notification] = mail_driver.list_emails_to(TALENT_ADDRESS)
        assert "New lead: Dana Lee" in notification.body and "2,100" not in notification.body

        queue_reply("persona", "visitor", "", ("propose_terms", {"terms": build_terms()}))
        goal_met_call = ("rule_goal", {"goal": "new-offer", "ruling": "met"})
        queue_reply(
            "persona",
            "visitor",
            "Agreed.",
            goal_met_call,
            ("relay", {"text": "Nimbus agreed $2,800."}),
        )
        citations = [{"term": name, "message": 1} for name in build_terms()]
        queue_reply(
            "offer_writer", "visitor", output={"terms": build_terms(), "citations": citations}
        )
        queue_reply("wake", "host", "Good news.")
        deliver_and_poll(build_reply_email(quote, "Fine, $2,800."))
        offer_email = mail_driver.get_last_email_to(BRAND_ADDRESS)
        assert len(mail_driver.list_emails_to(BRAND_ADDRESS)) == 2
        assert "Agreed." in offer_email.body and "Fee: $2,800" in offer_email.body
        assert offer_email.references[:2] == ("<1@n.test>", quote.message_id)
        assert "Good news." in mail_driver.get_last_email_to(TALENT_ADDRESS).body

        deliver_and_poll(build_reply_email(offer_email, "I approve. Book it."))
        deliver_and_poll(
            build_reply_email(mail_driver.get_last_email_to(TALENT_ADDRESS), "Approved!")
        )
        assert mail_driver.host.find_offer()["approved_by"] == []

        assert extract_link_path(offer_email.body, "/dashboard").endswith(
            f"{mail_driver.host.room_id}#offer"
        )
        PaneDriver(
            mail_driver.find_user_by_email(BRAND_ADDRESS), mail_driver.host.room_id, "visitor"
        ).approve()
        mail_driver.host.approve()
        dovecot.deliver(first_email)
        harness.advance_time(seconds=19)
        assert len(mail_driver.list_deal_rooms()) == 1
        for person in (BRAND_ADDRESS, TALENT_ADDRESS):
            assert "Booked: you have both approved" in mail_driver.get_last_email_to(person).body


def test_with_no_model_brand_and_talent_reach_each_other_by_mail(mail_driver):
    mail_driver.send_email(
        build_email(f"Dana Lee <{BRAND_ADDRESS}>", "mara-vale@deals.example.com", "Free in March?")
    )
    assert "What do you have in mind" in mail_driver.get_last_email_to(BRAND_ADDRESS).body
    [lead_notice] = mail_driver.host.list_message_texts()
    assert lead_notice.startswith("New lead")

    mail_driver.send_email(
        build_reply_email(mail_driver.get_last_email_to(BRAND_ADDRESS), "Budget is $3,000.")
    )
    notification = mail_driver.get_last_email_to(TALENT_ADDRESS)
    assert notification.body.index("Free in March?") < notification.body.index("Budget is $3,000.")
    assert "Dana Lee (nimbus.example.com)" in notification.subject

    mail_driver.send_email(build_reply_email(notification, "March works."))
    assert "March works." not in mail_driver.get_last_email_to(BRAND_ADDRESS).body
    code = re.search(r"SEND \d+", mail_driver.get_last_email_to(TALENT_ADDRESS).body)[0]
    mail_driver.send_email(
        build_reply_email(
            mail_driver.get_last_email_to(TALENT_ADDRESS), f"{code}\n\nMara\nSent from my iPhone"
        )
    )
    assert (
        "March works.\n\nBest regards,\nMara Vale\n"
        in mail_driver.get_last_email_to(BRAND_ADDRESS).body
    )


def test_the_link_in_a_guests_mail_leads_to_the_form_by_way_of_a_sign_in(mail_driver):
    mail_driver.send_email(build_email(BRAND_ADDRESS, PUBLIC_ADDRESS, "What is your rate?"))
    entry_path = extract_link_path(mail_driver.get_last_email_to(BRAND_ADDRESS).body, "/mail/open")

    assert "Send me a link" in mail_driver.request_page(None, entry_path).text
    assert len(mail_driver.list_emails_to(BRAND_ADDRESS)) == 1
    mail_driver.request_page(None, entry_path, {})
    link = extract_link_path(mail_driver.get_last_email_to(BRAND_ADDRESS).body, "/sign-in/")
    response = mail_driver.request_page(None, link, {"name": "Nimbus", "role": "brand"})

    assert mail_driver.host.room_id in response.headers["location"]
    brand = PaneDriver(
        mail_driver.find_user_by_email(BRAND_ADDRESS), mail_driver.host.room_id, "visitor"
    )
    assert brand.propose(build_terms())["held"] is False


def test_reply_codes_answer_decisions_but_never_approve(mail_driver):
    mail_driver.create_verified_brand().propose(build_terms(perpetual_use=True))
    mail_driver.harness.advance_time(seconds=10)

    mail_driver.send_email(build_reply_email(mail_driver.get_last_email_to(TALENT_ADDRESS), "Yes"))

    assert mail_driver.host.find_offer()["terms"]["perpetual_use"] is True
    assert mail_driver.host.find_offer()["approved_by"] == []
    assert (
        "To approve the offer, open the page" in mail_driver.get_last_email_to(TALENT_ADDRESS).body
    )
    assert "Mara Vale has agreed" in mail_driver.get_last_email_to(BRAND_ADDRESS).body


def test_yes_does_not_accept_terms_that_the_talent_has_not_been_shown(mail_driver):
    brand = mail_driver.create_verified_brand()
    brand.propose(build_terms(fee=900000, perpetual_use=True))
    mail_driver.harness.advance_time(seconds=10)
    brand.propose(build_terms(fee=1000, perpetual_use=True))

    mail_driver.send_email(build_reply_email(mail_driver.get_last_email_to(TALENT_ADDRESS), "yes"))

    assert mail_driver.host.find_offer() is None
    assert (
        "Nothing is done yet" in mail_driver.get_last_email_to(TALENT_ADDRESS).body
        and "$10 " in mail_driver.get_last_email_to(TALENT_ADDRESS).body
    )


def test_situation_9_an_inline_answer_is_read_and_an_out_of_office_is_not(create_mail_driver):
    mail_driver = create_mail_driver(stub_models=True)
    mail_driver.create_verified_brand()
    sent_email = mail_driver.get_last_email_to(BRAND_ADDRESS)
    inline_reply = "> Our price is $2,800.\n\nWe can do $2,450.\n\n> Is March right?\n\nYes.\n"

    mail_driver.send_email(build_reply_email(sent_email, inline_reply, quote=False))
    model_call = [
        item for item in mail_driver.harness.models.recorded_calls if item.role == "persona"
    ][-1]
    line = [item for item in model_call.parse_block("transcript") if item["from"] == "brand"][-1]
    assert line.pop("text") == "We can do $2,450.\n\nYes."
    assert "$2,800" in str(line)

    before = len(mail_driver.smtp.received), len(mail_driver.harness.models.list_prompts("persona"))
    assert (
        mail_driver.send_email(
            build_reply_email(sent_email, "I am away.", Auto_Submitted="auto-replied")
        )
        == "automatic"
    )
    assert (
        len(mail_driver.smtp.received),
        len(mail_driver.harness.models.list_prompts("persona")),
    ) == before


def test_a_notification_is_mailed_only_to_someone_who_has_not_read_it(mail_driver):
    deal = mail_driver.harness.create_deal(
        mail_driver.talent, mail_driver.harness.create_brand(email=BRAND_ADDRESS)
    )
    deal.visitor.propose(build_terms())
    deal.brand.post(f"{deal.visitor.path}/read")
    mail_driver.harness.advance_time(seconds=10)

    assert mail_driver.list_emails_to(BRAND_ADDRESS) == []
    assert [mail.kind for mail in mail_driver.list_emails_to(TALENT_ADDRESS)] == ["automatic"]


def test_an_answer_to_a_message_on_the_page_stays_on_the_page(create_mail_driver):
    mail_driver = create_mail_driver(stub_models=True)
    brand = mail_driver.create_verified_brand()
    email_count = len(mail_driver.list_emails_to(BRAND_ADDRESS))

    brand.send_message("Now I am on the site.")
    mail_driver.harness.advance_time(minutes=2)

    assert len(mail_driver.list_emails_to(BRAND_ADDRESS)) == email_count


def test_mail_waits_through_an_outage_and_then_goes_once(mail_driver):
    deal = mail_driver.harness.create_deal(mail_driver.talent)
    mail_driver.smtp.stop()
    deal.visitor.propose(build_terms())
    mail_driver.harness.advance_time(seconds=20)
    deal.visitor.approve()
    mail_driver.harness.advance_time(seconds=20)
    [failing_job] = mail_driver.harness.read(list_failed_jobs)
    assert failing_job.kind == "mail.deliver" and "cannot be sent" in failing_job.error

    mail_driver.smtp.start()
    mail_driver.harness.advance_time(minutes=2)

    [mail] = mail_driver.list_emails_to(TALENT_ADDRESS)
    assert mail.body.index("The offer is written") < mail.body.index("Nimbus approved")
    assert mail_driver.harness.read(list_failed_jobs) == []


def test_an_answer_that_a_model_outage_delayed_is_still_mailed(create_mail_driver):
    mail_driver = create_mail_driver(stub_models=True)
    for _ in range(5):
        mail_driver.harness.models.queue_reply("persona", "visitor", error=ModelError("down"))
    mail_driver.harness.models.queue_reply("persona", "visitor", "Sorry for the wait.")

    mail_driver.send_email(build_email(BRAND_ADDRESS, PUBLIC_ADDRESS, "Hello?"))
    mail_driver.harness.advance_time(minutes=3)

    [answer] = mail_driver.list_emails_to(BRAND_ADDRESS)
    assert "Sorry for the wait." in answer.body


def test_an_unreadable_attachment_is_kept_and_delivered_in_both_directions(mail_driver):
    mail_driver.create_verified_brand()
    content = b"\0\1\2\xff"

    def send_reply(address, text, *names):
        files = [(name, content) for name in names]
        mail = mail_driver.get_last_email_to(address)
        mail_driver.send_email(build_reply_email(mail, text, files=files))

    send_reply(BRAND_ADDRESS, "The brief.", "brief.key")

    assert "The file is kept" in mail_driver.get_last_email_to(BRAND_ADDRESS).body
    assert "brief.key" in mail_driver.get_last_email_to(TALENT_ADDRESS).body
    [asset] = list_assets(mail_driver.host)
    assert download_asset(mail_driver.host, asset).content == content

    send_reply(TALENT_ADDRESS, "My cut.", "cut.mov", "setup.exe")
    send_reply(TALENT_ADDRESS, "send")

    attachments = mail_driver.get_last_email_to(BRAND_ADDRESS).attachments
    assert [(file.filename, file.content) for file in attachments] == [
        ("cut.mov", content),
        ("setup.exe.bin", content),
    ]


def test_an_email_that_the_model_refuses_still_gets_a_reply(create_mail_driver):
    mail_driver = create_mail_driver(stub_models=True)
    error = PermanentModelError("Refused.", "refused")
    mail_driver.harness.models.set_default_responder("persona", lambda _: StubReply(error=error))

    mail_driver.send_email(build_email(BRAND_ADDRESS, PUBLIC_ADDRESS, "Hello?"))
    mail_driver.harness.advance_time(minutes=3)

    [answer] = mail_driver.list_emails_to(BRAND_ADDRESS)
    assert "Could you tell us a little more?" in answer.body


def test_attachments_are_delivered_in_both_directions(mail_driver):
    brand = mail_driver.create_verified_brand()
    brief = [("brief.txt", b"Two Reels for the spring launch.")]
    mail_driver.send_email(
        build_reply_email(mail_driver.get_last_email_to(BRAND_ADDRESS), "The brief.", files=brief)
    )
    assert brand.list_messages()[-2]["data"]["assets"][0]["name"] == "brief.txt"

    mail_driver.send_email(
        build_reply_email(
            mail_driver.get_last_email_to(TALENT_ADDRESS),
            "My kit.",
            files=[("kit.txt", b"Audience: runners.")],
        )
    )
    mail_driver.send_email(build_reply_email(mail_driver.get_last_email_to(TALENT_ADDRESS), "send"))

    [kit] = mail_driver.get_last_email_to(BRAND_ADDRESS).attachments
    assert (kit.filename, kit.content) == ("kit.txt", b"Audience: runners.")
