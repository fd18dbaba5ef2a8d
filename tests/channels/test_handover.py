"""A host-side user's email with the agent in Cc, and their email from an alias."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import (
    DESKTOP_WIDTH,
    MARKUP,
    PHONE_WIDTH,
    check_and_capture_page,
    click_button,
)
from tests.support.dkim_signing import sign_email
from tests.support.harness import build_terms
from tests.support.mail_driver import (
    BRAND_ADDRESS,
    PUBLIC_ADDRESS,
    TALENT_ADDRESS,
    build_email,
    build_forwarded_email,
    build_reply_email,
)
from tests.support.mail_servers import Dovecot
from tests.support.page_client import PageClient
from zagent.actions.channels.mail import unconfirmed
from zagent.actions.channels.mail.polling import start_polling
from zagent.store.assets import get_asset_text, list_recent_assets

pytest_plugins = ["tests.support.browser"]

MANAGER_ADDRESS, ALIAS = "sam@north.example.com", "mara@personal.example.com"
COLLEAGUE_ADDRESS = "lou@nimbus.example.com"
HANDOVER_ID = "<handover@north.example.com>"
INTRODUCTION = "Hi Dana, Mara Vale's agent will take it from here."
QUOTE = f"\n\nOn Mon, 4 Jan 2027 at 09:00, Dana Lee <{BRAND_ADDRESS}> wrote:\n> What is a Reel?\n"


def create_manager(mail_driver):
    agency = mail_driver.create_agency("olu@north.example.com")
    return mail_driver.harness.add_member(agency, "Sam Reed", MANAGER_ADDRESS)


def build_handover(text=INTRODUCTION + QUOTE, sender=MANAGER_ADDRESS, **headers):
    headers = {"Cc": PUBLIC_ADDRESS, "Message_ID": HANDOVER_ID, **headers}
    return build_email(sender, f"Dana Lee <{BRAND_ADDRESS}>", text, **headers)


def send_signed_email(mail_driver, raw_email):
    return mail_driver.send_email(sign_email(mail_driver.harness.dns, raw_email))


def list_unconfirmed_items(person):
    items = person.get("/action-items")["action_items"]
    return [item for item in items if item["kind"] == "unconfirmed_email"]


def submit_confirmation(mail_driver, person, item, verb="confirm", **form):
    return mail_driver.request_page(person, f"/dashboard/emails/{item['id']}/{verb}", form)


def list_visitor_texts(mail_driver):
    return [message["text"] for message in mail_driver.list_visitor_messages()]


def test_a_manager_hands_a_thread_over_through_smtp_and_dovecot(create_mail_driver, database_url):
    with Dovecot() as dovecot:
        mail_driver = create_mail_driver(
            stub_models=True, imap_url=dovecot.build_url(), database_url=database_url
        )
        harness, manager = mail_driver.harness, create_manager(mail_driver)
        harness.write(start_polling)

        def deliver_and_poll(raw_email):
            dovecot.deliver(sign_email(harness.dns, raw_email))
            harness.advance_time(seconds=19)

        harness.models.queue_reply("persona", "visitor", "Happy to help. Which dates suit you?")
        deliver_and_poll(build_handover(Cc=f"{PUBLIC_ADDRESS}, {COLLEAGUE_ADDRESS}"))

        [room] = mail_driver.list_deal_rooms()
        [message] = [
            item for item in mail_driver.list_visitor_messages() if item["author"] == "person"
        ]
        assert (room.mode, message["kind"], message["text"]) == (
            "review",
            "own_words",
            INTRODUCTION,
        )
        assert "Sam Reed" in message["data"]["name"]
        assert "What is a Reel?" in harness.models.list_prompts("persona", "visitor")[0]
        assert mail_driver.list_emails_to(BRAND_ADDRESS) == []

        [draft] = mail_driver.host.list_drafts()
        manager.post(f"/drafts/{draft['id']}/send", {})
        harness.advance_time(seconds=10)
        [reply] = mail_driver.list_emails_to(BRAND_ADDRESS)
        assert reply.body.startswith("Hi Dana,") and "Which dates suit you?" in reply.body
        assert INTRODUCTION not in reply.body
        assert (reply.references, reply.subject) == ((HANDOVER_ID,), "Re: Two Reels in March")
        assert [address.email for address in reply.cc] == [COLLEAGUE_ADDRESS, MANAGER_ADDRESS]
        copy = mail_driver.get_last_email_to(MANAGER_ADDRESS)
        assert copy.message_id == reply.message_id
        assert len(mail_driver.list_emails_to(COLLEAGUE_ADDRESS)) == 1

        # The manager's reply-all can carry the brand's secret address, which proves nothing.
        deliver_and_poll(
            build_reply_email(reply, "April works too.", MANAGER_ADDRESS, Cc=BRAND_ADDRESS)
        )
        assert mail_driver.list_deal_rooms()[0].guest
        assert mail_driver.list_visitor_messages()[0]["kind"] == "own_words"

        harness.models.queue_reply("persona", "host", "Noted.")
        deliver_and_poll(build_reply_email(copy, "Stay above $2,500.", MANAGER_ADDRESS))
        assert "Stay above $2,500." in mail_driver.host.list_message_texts()
        assert "Stay above $2,500." not in list_visitor_texts(mail_driver)

        harness.models.queue_reply("persona", "visitor", "March it is.")
        deliver_and_poll(
            build_email(
                BRAND_ADDRESS,
                MANAGER_ADDRESS,
                "March, please.",
                Cc=PUBLIC_ADDRESS,
                In_Reply_To=HANDOVER_ID,
            )
        )
        [room] = mail_driver.list_deal_rooms()
        assert room.visitor_id == mail_driver.find_user_by_email(BRAND_ADDRESS).id
        assert [draft["text"] for draft in mail_driver.host.list_drafts()] == ["March it is."]
        people = manager.get(f"/rooms/{room.id}/participants")["participants"]
        assert MANAGER_ADDRESS not in [person["email"] for person in people]
        assert len(mail_driver.list_emails_to(BRAND_ADDRESS)) == 1


def test_an_unverified_handover_waits_for_its_sender_and_sends_nothing(mail_driver):
    manager = create_manager(mail_driver)

    assert mail_driver.send_email(build_handover()) == "message"
    assert mail_driver.send_email(build_handover()) == "duplicate"

    assert mail_driver.list_deal_rooms() == []
    for address in (BRAND_ADDRESS, MANAGER_ADDRESS, TALENT_ADDRESS):
        assert mail_driver.list_emails_to(address) == []
    [item] = list_unconfirmed_items(manager)
    assert PageClient(manager).fetch_badge_counts() == {"Queue": "1"}
    assert PageClient(mail_driver.talent).fetch_badge_counts() == {}
    assert submit_confirmation(mail_driver, mail_driver.talent, item).status_code == 404
    assert submit_confirmation(mail_driver, manager, item).status_code == 303
    assert submit_confirmation(mail_driver, manager, item).status_code == 404
    assert mail_driver.send_email(build_handover()) == "duplicate"
    mail_driver.host.send_draft(*mail_driver.host.list_drafts())
    mail_driver.harness.advance_time(seconds=10)
    assert "Thanks for the introduction" in mail_driver.get_last_email_to(BRAND_ADDRESS).body

    forged_email = build_handover(
        "We will do it for $1.", Message_ID="<2@n.test>", In_Reply_To=HANDOVER_ID
    )
    mail_driver.send_email(forged_email)
    submit_confirmation(mail_driver, manager, *list_unconfirmed_items(manager), "discard")
    mail_driver.send_email(
        build_email(BRAND_ADDRESS, PUBLIC_ADDRESS, "March?", In_Reply_To=HANDOVER_ID)
    )
    texts = "\n".join(list_visitor_texts(mail_driver))
    assert "March?" in texts and "$1." not in texts and len(mail_driver.list_deal_rooms()) == 1


@pytest.mark.parametrize("header", ["Cc", "Delivered_To"])
def test_the_private_address_hands_over_without_a_signature(mail_driver, header):
    address = mail_driver.get_private_address()
    headers = {"Message_ID": HANDOVER_ID, header: address}

    mail_driver.send_email(build_email(TALENT_ADDRESS, BRAND_ADDRESS, INTRODUCTION, **headers))
    mail_driver.send_email(build_email(BRAND_ADDRESS, address, "March?", In_Reply_To=HANDOVER_ID))

    assert {INTRODUCTION, "March?"} <= {
        text.split("\n")[-1] for text in list_visitor_texts(mail_driver)
    }
    host_text = " ".join(mail_driver.host.list_message_texts())
    assert ("private address was visible" in host_text) == (header == "Cc")


def test_a_signing_link_is_in_no_email_that_a_reply_to_all_quotes_to_the_manager(mail_driver):
    create_manager(mail_driver)
    send_signed_email(mail_driver, build_handover())

    mail_driver.host.propose(build_terms())
    mail_driver.harness.advance_time(seconds=10)

    offer_email, signing_email = mail_driver.list_emails_to(BRAND_ADDRESS)
    assert [address.email for address in offer_email.cc] == [MANAGER_ADDRESS]
    assert "/sign/" not in offer_email.body
    assert "/sign/" in signing_email.body and signing_email.cc == ()


def test_the_agencys_address_takes_the_named_talent_or_asks(mail_driver):
    manager = create_manager(mail_driver)
    address = f"agent+{manager.handle}@deals.example.com"

    send_signed_email(mail_driver, build_handover(Cc=address))
    send_signed_email(
        mail_driver, build_handover("Over to you.", Cc=address, Message_ID="<2@n.test>")
    )

    assert len(mail_driver.list_deal_rooms()) == 1
    assert mail_driver.get_last_email_to(MANAGER_ADDRESS).subject.startswith("Which talent")
    [item] = list_unconfirmed_items(manager)
    stranger = mail_driver.harness.create_talent("Kit Lowe")
    assert (
        submit_confirmation(mail_driver, manager, item, talent=stranger.handle).status_code == 404
    )
    submit_confirmation(mail_driver, manager, item, talent=mail_driver.talent.handle)
    assert len(mail_driver.list_deal_rooms()) == 2


def test_no_host_side_user_becomes_the_brand_or_joins_its_cc(mail_driver):
    create_manager(mail_driver)
    send_signed_email(mail_driver, build_email(MANAGER_ADDRESS, PUBLIC_ADDRESS, "Rates?"))
    forward = build_forwarded_email(
        TALENT_ADDRESS, mail_driver.get_private_address(), "", MANAGER_ADDRESS
    )
    mail_driver.send_email(forward)
    assert mail_driver.list_deal_rooms() == []

    mail_driver.create_verified_brand(Cc=MANAGER_ADDRESS, Reply_To=MANAGER_ADDRESS)

    assert mail_driver.get_last_email_to(BRAND_ADDRESS).cc == ()
    assert mail_driver.list_emails_to(MANAGER_ADDRESS) == []


def send_decision_email(mail_driver):
    deal = mail_driver.harness.create_deal(mail_driver.talent)
    deal.visitor.propose(build_terms(perpetual_use=True))
    mail_driver.harness.advance_time(seconds=10)
    return mail_driver.get_last_email_to(TALENT_ADDRESS)


def test_a_reply_from_an_alias_counts_only_once_it_is_accepted(mail_driver, monkeypatch):
    talent, notification = mail_driver.talent, send_decision_email(mail_driver)

    mail_driver.send_email(build_reply_email(notification, "NO", ALIAS))

    assert len(talent.list_decisions()) == 1 and mail_driver.list_emails_to(ALIAS) == []
    assert mail_driver.get_last_email_to(TALENT_ADDRESS).subject == f"Did you write from {ALIAS}?"
    submit_confirmation(mail_driver, talent, *list_unconfirmed_items(talent), alias="yes")
    assert talent.list_decisions() == []
    mail_driver.send_email(build_reply_email(notification, "Try May.", ALIAS))
    assert "Try May." in mail_driver.host.list_message_texts()

    mail_driver.request_page(talent, "/account/channels/aliases/remove", {"address": ALIAS})
    mail_driver.send_email(build_reply_email(notification, "Try June.", ALIAS))
    assert "Try June." not in mail_driver.host.list_message_texts()
    monkeypatch.setattr(unconfirmed, "MAX_UNCONFIRMED_PER_DAY", 2)
    assert mail_driver.post_email(build_reply_email(notification, "Hi.", ALIAS)).status_code == 429
    mail_driver.harness.advance_time(days=31)
    assert list_unconfirmed_items(talent) == []


@pytest.mark.parametrize("width", [PHONE_WIDTH, DESKTOP_WIDTH])
def test_the_queue_accepts_an_alias_with_one_button(mail_driver, new_page, width):
    url, notification = mail_driver.harness.url, send_decision_email(mail_driver)
    mail_driver.send_email(build_reply_email(notification, f"Try May. {MARKUP}", ALIAS))
    mail_driver.send_email(build_handover(sender=TALENT_ADDRESS))
    page = PageClient(mail_driver.talent).authenticate_browser(new_page(width))
    page.goto(f"{url}/dashboard")
    check_and_capture_page(page, "unconfirmed-emails")

    click_button(page, "Yes, always accept this address")

    expect(page.get_by_text("Try May.").first).to_be_attached()
    page.goto(f"{url}/account/channels")
    expect(page.get_by_text(ALIAS)).to_be_visible()
    check_and_capture_page(page, "digest-and-aliases")


def test_an_alias_over_the_limit_is_refused_and_its_email_stays_queued(mail_driver, monkeypatch):
    monkeypatch.setattr(unconfirmed, "MAX_ALIASES", 1)
    talent, notification = mail_driver.talent, send_decision_email(mail_driver)
    second_alias = "mara@second.example.com"
    mail_driver.send_email(build_reply_email(notification, "Try May.", ALIAS))
    submit_confirmation(mail_driver, talent, *list_unconfirmed_items(talent), alias="yes")
    mail_driver.send_email(build_reply_email(notification, "Try June.", second_alias))
    [item] = list_unconfirmed_items(talent)

    response = submit_confirmation(mail_driver, talent, item, alias="yes")

    assert response.status_code == 409 and "limit of 1 aliases" in response.text
    assert list_unconfirmed_items(talent) == [item]
    assert "Try June." not in mail_driver.host.list_message_texts()
    submit_confirmation(mail_driver, talent, item)
    assert {"Try May.", "Try June."} <= set(mail_driver.host.list_message_texts())
    channels_html = mail_driver.request_page(talent, "/account/channels").text
    assert ALIAS in channels_html and second_alias not in channels_html


def test_a_hand_overs_attachments_are_read_and_not_sent_again(mail_driver):
    create_manager(mail_driver)
    files = [("brief.txt", b"One Reel in May.")]
    email = build_email(
        MANAGER_ADDRESS, BRAND_ADDRESS, INTRODUCTION, "Reel", files, Cc=PUBLIC_ADDRESS
    )
    send_signed_email(mail_driver, email)

    [room], talent = mail_driver.list_deal_rooms(), mail_driver.talent
    [original] = talent.get(f"/rooms/{room.id}/assets")["assets"]
    [copy] = mail_driver.harness.read(list_recent_assets, room.id, "visitor")
    assert (original["name"], copy.from_host) == ("brief.txt", True)
    assert mail_driver.harness.read(get_asset_text, copy.id) == "One Reel in May."
    talent.post(f"/rooms/{room.id}/to-brand", {"text": "Hello.", "client_id": "1"})
    mail_driver.harness.advance_time(seconds=10)
    assert not mail_driver.get_last_email_to(BRAND_ADDRESS).attachments
