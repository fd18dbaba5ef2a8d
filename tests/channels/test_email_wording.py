"""What each kind of email says."""

import pytest

from tests.support.harness import PaneDriver, build_terms
from tests.support.mail_driver import (
    BRAND_ADDRESS,
    PUBLIC_ADDRESS,
    TALENT_ADDRESS,
    build_email,
    build_reply_email,
    extract_link_path,
)
from tests.support.media_kits import MEDIA_KIT
from zagent.domain.channels.email_body import EmailBody, Link, Table, render_html
from zagent.domain.channels.salutations import format_greeting, split_salutations

MANAGER_ADDRESS, COLLEAGUE_ADDRESS = "sam@north.example.com", "lou@nimbus.example.com"
SENDER = f"Dana Lee <{BRAND_ADDRESS}>"


def test_without_a_model_code_writes_each_email(mail_driver, check_email):
    harness = mail_driver.harness
    mail_driver.talent.put("/media-kit", MEDIA_KIT | {"publishes_rates": True})
    mail_driver.send_email(build_email(SENDER, PUBLIC_ADDRESS, "What are your rates?"))
    check_email("no_model_first_reply")

    first_reply = mail_driver.get_last_email_to(BRAND_ADDRESS)
    mail_driver.send_email(build_reply_email(first_reply, "A Reel?", Cc=COLLEAGUE_ADDRESS))
    check_email("no_model_later_reply")
    check_email("talent_must_answer", TALENT_ADDRESS)

    host = mail_driver.host
    mail_driver.send_email(
        build_reply_email(mail_driver.get_last_email_to(TALENT_ADDRESS), "Yes, happily.\n\nMara")
    )
    check_email("talent_draft", TALENT_ADDRESS)
    mail_driver.send_email(build_reply_email(mail_driver.get_last_email_to(TALENT_ADDRESS), "Send"))
    check_email("talent_own_words", harness=harness)

    brand = PaneDriver(mail_driver.find_user_by_email(BRAND_ADDRESS), host.room_id, "visitor")
    brand.propose(build_terms(perpetual_use=True))
    [decision] = mail_driver.talent.get("/decisions")["decisions"]
    answer = {"answer": "counter", "terms": build_terms(300000)}
    mail_driver.talent.post(f"/decisions/{decision['id']}/answer", answer)
    check_email("talent_counter", harness=harness)

    counter = mail_driver.get_last_email_to(BRAND_ADDRESS)
    mail_driver.send_email(build_reply_email(counter, "Yes", Cc=COLLEAGUE_ADDRESS))
    check_email("offer_after_counter", containing="Re: Two Reels")
    # A reply to all would quote the link to the colleague, so it is in an email without Cc.
    link_emails = [item.mail for item in mail_driver.smtp.received if "/sign/" in item.mail.body]
    assert [(mail.to[0].email, list(mail.cc)) for mail in link_emails] == [(BRAND_ADDRESS, [])]
    check_email("cc_copy", COLLEAGUE_ADDRESS)
    harness.advance_time(days=3, seconds=60)
    check_email("follow_up", harness=harness, containing="Re: Two Reels")
    mail_driver.talent.put(f"{host.path}/signer", {"email": COLLEAGUE_ADDRESS})
    check_email("signing_link", COLLEAGUE_ADDRESS, harness, "For your signature")
    harness.advance_time(days=15)
    check_email("offer_expired", harness=harness)


def test_a_pitch_and_its_invoices_go_out_as_the_talents(mail_driver, check_email):
    harness, talent = mail_driver.harness, mail_driver.talent
    request = {
        "brand": {"name": "Nimbus", "email": BRAND_ADDRESS},
        "client_id": "pitch",
        "terms": build_terms(500000),
        "text": "Hi Dana,\n\nLovely to speak today.\n\nWarmly,\nMara",
        "approve": True,
    }
    host = PaneDriver(talent, talent.post("/deals", request)["room_id"], "host")
    check_email("pitch_with_offer", harness=harness)

    link = mail_driver.get_last_email_to(BRAND_ADDRESS).body
    mail_driver.request_page(
        None, extract_link_path(link, "/sign/"), {"name": "Dana Lee", "version": 1}
    )
    harness.advance_time(seconds=10)
    booked_email = mail_driver.get_last_email_to(BRAND_ADDRESS)
    offer_path = f"/offers/{host.find_offer()['id']}"
    talent.post(f"{offer_path}/steps/deliver", {"note": "https://ig.example/r/1"})
    harness.advance_time(seconds=10)
    delivery_email = mail_driver.get_last_email_to(BRAND_ADDRESS)
    for email, text, sender in (
        (booked_email, "Accept", None),
        (delivery_email, "Yes", None),
        (delivery_email, "Accept, if you fix the caption", None),
        (delivery_email, "Accept", COLLEAGUE_ADDRESS),
    ):
        mail_driver.send_email(build_reply_email(email, text, sender))
        assert talent.get(f"{offer_path}/payment")["progress"]["work"] == "delivered"

    [invoice] = talent.get(f"{offer_path}/invoices")["invoices"]
    talent.post(f"/invoices/{invoice['id']}/send", {})
    credit = {"net_amount": 50000, "reason": "Goodwill", "client_id": "credit"}
    talent.post(f"/invoices/{invoice['id']}/credit-notes", credit)
    check_email("credit_note", harness=harness)
    for _ in range(2):
        harness.advance_time(days=17)
    check_email("invoice_reminder", harness=harness)


def test_account_and_manager_emails(mail_driver, check_email):
    harness = mail_driver.harness
    agency = mail_driver.create_agency("olu@north.example.com")
    member = harness.add_member(agency, "Sam Reed", MANAGER_ADDRESS)
    agency.put(f"/roster/{mail_driver.talent.handle}/manager", {"manager": member.user_id})
    harness.create_deal(mail_driver.talent).visitor.propose(build_terms(perpetual_use=True))
    check_email("manager_decision", MANAGER_ADDRESS, harness)

    mail_driver.request_page(None, "/sign-in", {"email": TALENT_ADDRESS})
    check_email("sign_in", TALENT_ADDRESS)
    agency.post("/roster", {"name": "Ada Obi"})
    agency.post("/roster/ada-obi/invite", {"email": "ada@example.com"})
    check_email("invitation", "ada@example.com")
    talent = harness.create_talent("Jo Park", email="jo@example.com")
    agency.post("/roster/requests", {"handle": talent.handle})
    check_email("consent_request", "jo@example.com")


def test_the_persona_is_told_the_channel_and_who_is_copied(create_mail_driver):
    mail_driver = create_mail_driver(stub_models=True)
    mail_driver.create_verified_brand(Cc=COLLEAGUE_ADDRESS)

    calls = mail_driver.harness.models.recorded_calls
    request = [call for call in calls if (call.role, call.side) == ("persona", "visitor")][
        -1
    ].request
    assert f'{{"reply_goes_by":"email","copied":["{COLLEAGUE_ADDRESS}"]}}' in request.fresh_context


def test_the_talents_words_and_a_reply_go_out_as_separate_emails(create_mail_driver):
    mail_driver = create_mail_driver(stub_models=True)
    mail_driver.create_verified_brand().queue_reply("Let me check.")
    mail_driver.post_email(build_reply_email(mail_driver.get_last_email_to(BRAND_ADDRESS), "May?"))
    mail_driver.harness.drain()

    message = {"text": "May works.", "client_id": "direct"}
    mail_driver.talent.post(f"{mail_driver.host.path}/to-brand", message)
    mail_driver.harness.advance_time(seconds=20)

    reply, own_words = mail_driver.list_emails_to(BRAND_ADDRESS)[-2:]
    assert (reply.sender.name, own_words.sender.name) == ("Mara Vale's agent", "Mara Vale")
    assert "Let me check." in reply.body and "May works." not in reply.body
    assert "May works." in own_words.body and "AI agent" not in own_words.body


def test_html_escapes_every_text():
    text = '<img src=x onerror="a"> https://a.example/?b=1&c="d"'
    blocks = [text, Table([(text, text)], text), Link(text, "javascript:a")]

    html = render_html(EmailBody(greeting=text, blocks=blocks, sign_off=text, footer=[text]))

    assert "<img" not in html and 'href="javascript' not in html
    assert '<a href="https://a.example/?b=1&amp;c=">' in html


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Hola Dana,\n\nVale.\n\nUn saludo,", ("Hola Dana,", "Vale.", "Un saludo,", "")),
        ("Yes.\n\nCheers, Mara", ("", "Yes.", "", "Cheers, Mara")),
        ("Yes.\nBest,\nMara\nNorth Star", ("", "Yes.", "Best,", "Mara\nNorth Star")),
        ("Fine.\nIf so,\nsend it today.", ("", "Fine.\nIf so,\nsend it today.", "", "")),
    ],
)
def test_salutations_are_split_from_the_body(text, expected):
    parts = split_salutations(text, "Mara Vale")

    assert (parts.greeting, parts.body, parts.closing, parts.signature) == expected


def test_only_a_given_name_is_greeted():
    names = ["Lee, Dana", "Dana Lee (a.example)", "dana.lee", "info", "J. Lee", None]

    assert [format_greeting(name) for name in names] == ["Hi Dana,"] * 2 + ["Hello,"] * 4
