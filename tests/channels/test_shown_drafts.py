"""The word "send" releases only the draft that its author was shown, on every channel."""

import pytest

from tests.channels.test_sms_channel import create_phone  # noqa: F401 (fixture)
from tests.support.gated_model import GatedModel
from tests.support.harness import ApiClient, PaneDriver, build_terms
from tests.support.mail_driver import (
    BRAND_ADDRESS,
    TALENT_ADDRESS,
    build_email,
    build_forwarded_email,
    build_reply_email,
)
from zagent.store.accounts import accounts

PUBLIC, PRIVATE = "March works.", "Between us, I would take $2,000."


def create_draft(pane, text):
    pane.queue_reply("Here is a draft.", ("relay", {"text": text}))
    pane.send_message("Write to them.")
    return pane.list_drafts()[0]


def create_emailed_draft(mail_driver, deal, text):
    """Have the talent ask for a draft by email, and return the email that shows it."""
    deal.host.queue_reply("Here is a draft.", ("relay", {"text": text}))
    last_email = mail_driver.get_last_email_to(TALENT_ADDRESS)
    mail_driver.send_email(build_reply_email(last_email, "Write to them."))
    return mail_driver.get_last_email_to(TALENT_ADDRESS)


def has_received(deal, text):
    return text in str(deal.visitor.list_messages())


def enable_auto_release(harness, talent):
    harness.write(
        lambda tx: accounts.update(tx, accounts.get_or_raise(tx, talent.id), auto_release=True)
    )


@pytest.fixture
def mail_driver(create_mail_driver):
    return create_mail_driver(stub_models=True)


@pytest.fixture
def deal(mail_driver):
    """A deal about which the talent has received one email, with a decision."""
    deal = mail_driver.harness.create_deal(mail_driver.talent)
    deal.visitor.propose(build_terms(perpetual_use=True))
    mail_driver.harness.advance_time(seconds=10)
    return deal


@pytest.mark.parametrize("command", ["send", "Send!!!!", "send\n\nThanks,\nMara", "discard"])
@pytest.mark.parametrize("is_replacement_emailed", [True, False])
def test_a_reply_to_an_older_email_does_not_apply_to_a_newer_draft(
    mail_driver, deal, command, is_replacement_emailed
):
    first_email = create_emailed_draft(mail_driver, deal, PUBLIC)
    if is_replacement_emailed:
        create_emailed_draft(mail_driver, deal, PRIVATE)
    else:
        create_draft(deal.host, PRIVATE)

    mail_driver.send_email(build_reply_email(first_email, command))

    answer = mail_driver.get_last_email_to(TALENT_ADDRESS)
    assert not has_received(deal, PRIVATE)
    assert answer.body.startswith("Hi Mara,\n\nNothing was ")
    assert f"Draft, not sent: “{PRIVATE}”" in answer.body
    mail_driver.send_email(build_reply_email(answer, "send"))
    assert has_received(deal, PRIVATE)


def test_a_reply_to_an_older_email_releases_the_draft_that_it_showed(mail_driver, deal):
    first_email = create_emailed_draft(mail_driver, deal, PUBLIC)
    mail_driver.send_email(build_reply_email(first_email, "Is that polite enough?"))
    references = f"{first_email.message_id} <own-reply@t.test>"

    mail_driver.send_email(
        build_reply_email(
            first_email, "send", In_Reply_To="<own-reply@t.test>", References=references
        )
    )

    assert has_received(deal, PUBLIC)


def test_an_email_that_answers_no_email_releases_nothing(mail_driver, deal):
    address = create_emailed_draft(mail_driver, deal, PRIVATE).reply_to.email

    mail_driver.send_email(build_email(TALENT_ADDRESS, address, "send"))

    assert not has_received(deal, PRIVATE)


def test_a_bare_yes_to_an_older_email_does_not_accept_a_newer_decision(mail_driver, deal):
    first_email = mail_driver.get_last_email_to(TALENT_ADDRESS)
    deal.talent.answer_decision(deal.talent.list_decisions()[0], "decline")
    deal.visitor.propose(build_terms(300000, perpetual_use=True))
    mail_driver.harness.advance_time(seconds=10)

    mail_driver.send_email(build_reply_email(first_email, "yes"))

    assert deal.host.find_offer() is None
    assert "$3,000" in mail_driver.get_last_email_to(TALENT_ADDRESS).body


@pytest.mark.parametrize("command", ["send", "SEND {code}\n\nMara"])
def test_send_with_an_attachment_releases_nothing_and_says_why(mail_driver, deal, command):
    email = create_emailed_draft(mail_driver, deal, PUBLIC)
    text = command.format(code=deal.host.list_drafts()[0]["code"])

    mail_driver.send_email(build_reply_email(email, text, files=[("rates.txt", b"Secret")]))

    answer = mail_driver.get_last_email_to(TALENT_ADDRESS).body
    assert "your message has a file" in answer
    assert PUBLIC in answer
    assert [draft["text"] for draft in deal.host.list_drafts()] == [PUBLIC]


def test_send_to_a_leads_first_email_does_not_release_a_newer_draft(create_mail_driver):
    mail_driver = create_mail_driver()
    address = mail_driver.get_private_address()
    mail_driver.send_email(build_forwarded_email(TALENT_ADDRESS, address, "Have a look."))
    lead_email = mail_driver.get_last_email_to(TALENT_ADDRESS)
    mail_driver.host.send_message(PRIVATE)

    mail_driver.send_email(build_reply_email(lead_email, "send"))

    assert mail_driver.list_emails_to(BRAND_ADDRESS) == []
    assert PRIVATE in mail_driver.get_last_email_to(TALENT_ADDRESS).body


@pytest.mark.parametrize("files", [(), [("notes.txt", b"Notes")]])
@pytest.mark.parametrize("was_shown", [True, False])
def test_auto_release_needs_the_draft_in_the_answered_email(mail_driver, deal, was_shown, files):
    enable_auto_release(mail_driver.harness, deal.talent)
    first_email = create_emailed_draft(mail_driver, deal, PUBLIC)
    second_email = create_emailed_draft(mail_driver, deal, PRIVATE)
    code = deal.host.list_drafts()[0]["code"]
    deal.host.queue_reply("Sending.", ("release_draft", {"number": code}))

    answered_email = second_email if was_shown else first_email
    mail_driver.send_email(build_reply_email(answered_email, "Looks good.", files=files))

    assert has_received(deal, PRIVATE) == was_shown


@pytest.mark.parametrize("command", ["send", "'Send'!!!"])
def test_send_by_sms_releases_only_the_draft_last_texted(create_phone, command):  # noqa: F811
    phone = create_phone(stub_models=True)
    deal = phone.create_escalated_deal()
    phone.collect_sms()
    deal.host.queue_reply("Here is a draft.", ("relay", {"text": PUBLIC}))
    phone.send_sms("Write to them.")
    create_draft(deal.host, PRIVATE)

    [answer] = phone.send_sms(command)

    assert not has_received(deal, PRIVATE)
    assert "Nothing was " in answer
    assert PRIVATE in answer
    phone.send_sms("send")
    assert has_received(deal, PRIVATE)


def test_send_by_api_releases_no_draft_after_last_seen_seq(deal):
    create_draft(deal.host, PUBLIC)
    last_seen_seq = deal.host.list_messages()[-1]["seq"]
    create_draft(deal.host, PRIVATE)

    _, done = deal.host.stream_reply("send", last_seen_seq=last_seen_seq)[-1]

    reason, draft = done["messages"]
    assert not has_received(deal, PRIVATE)
    assert reason["text"].startswith("Nothing was sent: the draft may have changed")
    assert PRIVATE in draft["text"]
    deal.host.send_message("send", last_seen_seq=draft["seq"])
    assert has_received(deal, PRIVATE)


def test_send_without_last_seen_seq_releases_the_callers_own_revision(deal):
    create_draft(deal.host, "First attempt.")
    create_draft(deal.host, PUBLIC)

    deal.host.send_message("send")

    assert has_received(deal, PUBLIC)


@pytest.mark.parametrize("source", ["email", "agency"])
def test_send_without_last_seen_seq_first_shows_a_replacement_from_elsewhere(
    mail_driver, deal, source
):
    create_draft(deal.host, PUBLIC)
    if source == "email":
        create_emailed_draft(mail_driver, deal, PRIVATE)
    else:
        agency = ApiClient(mail_driver.harness, mail_driver.create_agency("a@t.test").token)
        create_draft(PaneDriver(agency, deal.id, "host"), PRIVATE)

    deal.host.send_message("send")
    assert not has_received(deal, PRIVATE)

    deal.host.send_message("send")
    assert has_received(deal, PRIVATE)


def test_send_without_last_seen_seq_releases_nothing_during_a_turn(mail_driver, deal, monkeypatch):
    create_draft(deal.host, PRIVATE)
    model, path = GatedModel(monkeypatch, side="host"), f"{deal.host.path}/messages"
    deal.talent.request("POST", path, json={"text": "Remove the price.", "client_id": "edit"})

    with model.hold():
        deal.talent.request("POST", path, json={"text": "send", "client_id": "send"})
    mail_driver.harness.drain()

    assert not has_received(deal, PRIVATE)
    assert deal.host.list_message_texts()[-1] == "Noted."
