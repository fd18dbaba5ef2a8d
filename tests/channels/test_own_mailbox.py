"""A user's own mailbox, against Dovecot, loopback SMTP servers and a local OAuth provider."""

import re
from datetime import timedelta
from itertools import count

import pytest

from tests.support.browser import (
    DESKTOP_WIDTH,
    PHONE_WIDTH,
    check_and_capture_page,
    click_button,
)
from tests.support.dkim_signing import sign_email
from tests.support.harness import build_terms
from tests.support.mail_driver import (
    BRAND_ADDRESS,
    FROM_ADDRESS,
    SITE_URL,
    TALENT_ADDRESS,
    build_email,
    build_reply_email,
)
from tests.support.mail_servers import Certificate, Dovecot, SmtpServer
from tests.support.oauth_server import CLIENT_ID, CLIENT_SECRET, OAuthServer, OAuthSmtpServer
from tests.support.page_client import PageClient
from zagent.gateways.mail import connection
from zagent.gateways.mail.imap import ImapInbox
from zagent.gateways.mail.inbound import parse_mail
from zagent.store.channels.mail import find_user_inbox, inboxes, leads, threads

pytest_plugins = ["tests.support.browser"]

CC_ADDRESS, PITCH_ID = "sam@nimbus.example.com", "<pitch@nimbus.example.com>"
CHANNELS_PATH = "/account/channels"
_address_numbers = count()


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    return Certificate(tmp_path_factory.mktemp("certificate"))


@pytest.fixture(scope="module")
def provider():
    with OAuthServer() as server:
        yield server


@pytest.fixture(scope="module")
def dovecot(certificate, provider):
    with Dovecot(certificate, f"{provider.url}/introspect") as server:
        yield server


class MailboxDriver:
    """One new mailbox with a `Brands` label, whose outgoing email arrives at `smtp`."""

    def __init__(self, mail_driver, dovecot, smtp):
        self.app, self.harness = mail_driver, mail_driver.harness
        self.dovecot, self.smtp = dovecot, smtp
        self.address = f"mara{next(_address_numbers)}@studio.example.com"
        self.page = PageClient(mail_driver.talent)
        with dovecot.connect_client(self.address) as client:
            client.create("Brands")

    def connect_with_password(self, status=303, page=None, **changes):
        form = {
            "host": f"127.0.0.1:{self.dovecot.tls_port}",
            "smtp_host": f"127.0.0.1:{self.smtp.port}",
            "username": self.address,
            "password": self.dovecot.password,
            "label": "Brands",
        }
        return (page or self.page).post(f"{CHANNELS_PATH}/label", status, **form | changes)

    def start_authorization(self, provider_name="google"):
        form = {"provider": provider_name, "oauth_address": self.address, "oauth_label": "Brands"}
        response = self.page.request("POST", f"{CHANNELS_PATH}/mailbox/authorize", data=form)
        return response.headers["Refresh"].removeprefix("0; url=")

    def open_callback(self, url, page=None):
        page = page or self.page
        response = page.request("GET", url.removeprefix(SITE_URL))
        location = response.headers.get("Location", "")
        return page.request("GET", location) if "callback" in location else response

    def receive(self, raw_email, mailbox="INBOX", is_signed=False):
        raw_email = sign_email(self.harness.dns, raw_email) if is_signed else raw_email
        self.dovecot.deliver(raw_email, mailbox, user=self.address)
        self.harness.advance_time(minutes=3)

    def receive_pitch(self):
        headers = {"Message_ID": PITCH_ID, "Cc": CC_ADDRESS}
        self.receive(build_email(BRAND_ADDRESS, self.address, "A Reel?", **headers), "Brands")

    def receive_reply(self, text, sender=BRAND_ADDRESS, to=None, **options):
        parent_id = self.smtp.received[-1].mail.message_id
        headers = {"In_Reply_To": parent_id, "References": f"{PITCH_ID} {parent_id}"}
        raw_email = build_email(sender, to or self.address, text, Cc=CC_ADDRESS, **headers)
        self.receive(raw_email, **options)

    def release_draft(self):
        self.app.host.send_draft(self.app.host.list_drafts()[0])
        self.harness.advance_time(seconds=30)

    def list_sent_copies(self):
        with self.dovecot.connect_client(self.address) as client:
            if client.select("Sent")[0] != "OK":
                return []
            items = client.fetch("1:*", "(BODY.PEEK[])")[1]
        return [parse_mail(item[1]) for item in items if isinstance(item, tuple)]

    def list_brand_texts(self):
        messages = self.app.list_visitor_messages()
        return [
            message["text"]
            for message in messages
            if message["author"] == "person" and message["kind"] != "own_words"
        ]

    def count_talent_emails(self, text):
        return sum(text in mail.body for mail in self.app.list_emails_to(TALENT_ADDRESS))


@pytest.fixture
def allow_loopback(certificate, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate.file))
    monkeypatch.setattr(connection, "_is_public_address", lambda address: address == "127.0.0.1")


@pytest.fixture
def mailbox(mail_driver, dovecot, certificate, allow_loopback):
    with SmtpServer(certificate=certificate, implicit_tls=True, login=("", "")) as smtp:
        driver = MailboxDriver(mail_driver, dovecot, smtp)
        smtp._login = (driver.address, dovecot.password)
        yield driver


@pytest.fixture
def oauth_mailbox(create_mail_driver, dovecot, provider):
    with OAuthSmtpServer(provider) as smtp:
        settings = {
            "client_id": CLIENT_ID,
            "client_secret": CLIENT_SECRET,
            "authorization_url": f"{provider.url}/authorize",
            "token_url": f"{provider.url}/token",
            "imap_url": f"imap://127.0.0.1:{dovecot.port}",
            "smtp_url": f"smtp://127.0.0.1:{smtp.port}",
        }
        options = {
            f"{name}_{key}": value
            for name in ("google", "microsoft")
            for key, value in settings.items()
        }
        yield MailboxDriver(create_mail_driver(**options), dovecot, smtp)


def test_a_thread_is_reviewed_answered_and_read_in_the_users_mailbox(mailbox, monkeypatch):
    fetched_uids, fetch_email = [], ImapInbox._fetch_email

    def record_fetch(self, client, cursor):
        fetched_uids.append((self._server.path, cursor.uid))
        return fetch_email(self, client, cursor)

    monkeypatch.setattr(ImapInbox, "_fetch_email", record_fetch)
    mailbox.page.post(f"{CHANNELS_PATH}/mail", mail_on="on", answer_leads="on")
    mailbox.connect_with_password()
    mailbox.receive_pitch()
    [room] = mailbox.app.list_deal_rooms()
    assert room.mode == "review" and mailbox.smtp.received == []

    mailbox.release_draft()
    [sent] = mailbox.smtp.received
    assert (sent.sender, sent.recipients) == (mailbox.address, [BRAND_ADDRESS, CC_ADDRESS])
    assert (sent.mail.sender.email, sent.mail.reply_to) == (mailbox.address, None)
    assert (sent.mail.subject, sent.mail.references) == ("Re: Two Reels in March", (PITCH_ID,))
    assert mailbox.list_sent_copies() == [sent.mail]
    assert mailbox.app.list_emails_to(BRAND_ADDRESS) == mailbox.app.list_emails_to(CC_ADDRESS) == []

    mailbox.receive(build_email("mum@home.example.com", mailbox.address, "Hi", References="<a@b>"))
    mailbox.receive(sent.raw, "Brands")
    mailbox.receive_reply("Back soon.", mailbox.address, BRAND_ADDRESS, mailbox="Brands")
    mailbox.receive_reply("Me again.", "alias@studio.example.com", BRAND_ADDRESS, is_signed=True)
    mailbox.receive_reply("Between us: walk away.", "lawyer@firm.example.com")
    host_pane = str(mailbox.app.host.list_messages())
    assert mailbox.list_brand_texts() == []
    assert "Back soon." in host_pane and "Me again." in host_pane and "lawyer" not in host_pane

    mailbox.receive_reply("Our budget is $4,000.", is_signed=True)
    with mailbox.dovecot.connect_client(mailbox.address) as client:
        client.select("INBOX")
        client.copy("4", "Brands")
    mailbox.harness.advance_time(minutes=3)
    [room] = mailbox.app.list_deal_rooms()
    assert mailbox.list_brand_texts() == ["Our budget is $4,000."] and not room.guest
    assert mailbox.harness.read(threads.get, room.id, "visitor", "").cc == [CC_ADDRESS]
    assert [uid for path, uid in fetched_uids if path == "INBOX"] == [2, 3, 4]
    assert len(mailbox.harness.read(lambda tx: leads.fetch_all(tx, leads.select))) == 1

    mailbox.app.host.propose(build_terms())
    mailbox.harness.advance_time(minutes=1)
    signing_email = mailbox.app.get_last_email_to(BRAND_ADDRESS)
    assert signing_email.sender.email == FROM_ADDRESS and re.search(r"zo_", signing_email.body)
    assert "link to sign goes to" in mailbox.smtp.received[-1].mail.body
    for email in mailbox.smtp.received:
        assert not re.search(r"z[lo]_|reply\.\w{32}|unsubscribe/", repr(email.mail))
        assert b"List-Unsubscribe" not in email.raw


def test_an_unsigned_reply_is_verified_only_through_the_servers_secret_address(mailbox):
    mailbox.connect_with_password()
    mailbox.receive_pitch()
    mailbox.release_draft()

    mailbox.receive_reply("We accept anything.")
    assert mailbox.app.list_deal_rooms()[0].guest and mailbox.list_brand_texts() == []
    assert mailbox.count_talent_emails("could not be verified") == 1
    request = mailbox.app.get_last_email_to(BRAND_ADDRESS)
    assert request.sender.email == FROM_ADDRESS and request.references[0] == PITCH_ID

    mailbox.app.send_email(build_reply_email(request, "It is me."))
    assert not mailbox.app.list_deal_rooms()[0].guest
    mailbox.app.host.propose(build_terms())
    mailbox.harness.advance_time(minutes=1)
    assert "link to sign goes to" in mailbox.smtp.received[-1].mail.body


def test_an_outage_or_a_changed_password_loses_nothing_and_is_reported_once(mailbox):
    mailbox.connect_with_password()
    mailbox.receive_pitch()
    mailbox.smtp.data_reply = "550 5.4.5 Daily user sending limit exceeded"
    mailbox.release_draft()
    mailbox.harness.advance_time(minutes=6)
    assert mailbox.count_talent_emails("cannot send") == 1
    assert "Not sending" in mailbox.page.fetch_page(CHANNELS_PATH).text

    login, mailbox.smtp._login, mailbox.smtp.data_reply = mailbox.smtp._login, ("", ""), "250 OK"
    mailbox.harness.advance_time(minutes=11)
    assert mailbox.count_talent_emails("Please reconnect your mailbox") == 1
    follow_up = build_email(BRAND_ADDRESS, mailbox.address, "Any news?", In_Reply_To=PITCH_ID)
    mailbox.receive(follow_up, is_signed=True)
    assert mailbox.smtp.received == mailbox.list_brand_texts() == []

    mailbox.smtp._login = login
    mailbox.connect_with_password()
    mailbox.harness.advance_time(minutes=6)
    assert len(mailbox.smtp.received) == 1 and mailbox.list_brand_texts() == ["Any news?"]

    mailbox.page.post(f"{CHANNELS_PATH}/label/remove")
    mailbox.app.host.propose(build_terms())
    mailbox.harness.advance_time(minutes=1)
    assert len(mailbox.smtp.received) == 1
    assert mailbox.app.get_last_email_to(BRAND_ADDRESS).references[0] == PITCH_ID


def test_the_mailboxs_address_cannot_join_the_brands_side(mailbox):
    mailbox.connect_with_password()
    talent = mailbox.app.talent

    visitor = mailbox.app.create_verified_brand(Cc=mailbox.address)

    talent.put(f"{visitor.path}/signer", {"email": mailbox.address}, status=422)
    assert mailbox.app.list_emails_to(mailbox.address) == []
    pitch = {"brand": {"name": "Nimbus", "email": mailbox.address}, "text": "Hi", "client_id": "1"}
    talent.post("/deals", pitch, status=422)


def test_a_private_smtp_host_is_rejected(mailbox, monkeypatch):
    # The IMAP host is checked first, and is the only one that counts as public.
    results = iter([True])
    monkeypatch.setattr(connection, "_is_public_address", lambda _: next(results, False))

    page = mailbox.connect_with_password(422)

    assert "127.0.0.1 is not a public mail server" in page.select_one("main .notice").text
    assert page.select_one("[name=smtp_host]")["value"] == f"127.0.0.1:{mailbox.smtp.port}"
    assert mailbox.harness.read(lambda tx: inboxes.fetch_all(tx, inboxes.select)) == []


def test_each_manager_has_their_own_mailbox_and_its_alerts(mailbox, check_email):
    harness, manager_address = mailbox.harness, "lee@northstar.example.com"
    agency = mailbox.app.create_agency("desk@northstar.example.com")
    manager_page = PageClient(harness.add_member(agency, "Lee Park", manager_address))
    mailbox.connect_with_password(page=manager_page)
    assert mailbox.address not in PageClient(agency).fetch_page(CHANNELS_PATH).text
    PageClient(agency).post(f"{CHANNELS_PATH}/label/remove")

    mailbox.receive_pitch()
    [lead] = harness.read(lambda tx: leads.fetch_all(tx, leads.select))
    manager_page.post(f"/dashboard/leads/{lead.id}/assign", talent=mailbox.app.talent.handle)
    mailbox.release_draft()
    assert mailbox.smtp.received[0].mail.sender.name == "Lee Park"

    (harness.settings.data_dir / "secret.key").unlink()
    harness.advance_time(minutes=5)
    [alert] = [
        mail for mail in mailbox.app.list_emails_to(manager_address) if "reconnect" in mail.body
    ]
    assert mailbox.address in alert.body
    check_email("mailbox_alert", manager_address)


@pytest.mark.parametrize("provider_name", ["google", "microsoft"])
def test_oauth_tokens_are_refreshed_rotated_and_reported_when_revoked(
    oauth_mailbox, provider, provider_name
):
    mailbox, harness, talent = oauth_mailbox, oauth_mailbox.harness, oauth_mailbox.app.talent
    consent_url = mailbox.start_authorization(provider_name)
    assert ("access_type=offline" if provider_name == "google" else "SMTP.Send") in consent_url
    assert mailbox.open_callback(provider.authorize(consent_url)).status_code == 303
    stored_inbox = repr(harness.read(find_user_inbox, talent.id, talent.user_id))
    assert not any(token in stored_inbox for token in provider.refresh_tokens)
    mailbox.receive_pitch()
    provider.refresh_count = 0

    provider.access_tokens.clear()
    mailbox.release_draft()
    assert mailbox.smtp.received[0].sender == mailbox.address and provider.refresh_count == 1
    assert mailbox.list_sent_copies() == []

    provider.is_down = True
    harness.clock.advance(timedelta(hours=2))
    mailbox.receive_reply("Still there?", is_signed=True)
    assert mailbox.count_talent_emails("cannot be read") == 1
    provider.is_down = False
    harness.advance_time(minutes=3)
    assert mailbox.list_brand_texts() == ["Still there?"] and provider.refresh_count == 2

    provider.refresh_tokens.clear()
    harness.clock.advance(timedelta(hours=2))
    harness.advance_time(minutes=10)
    assert mailbox.count_talent_emails("access was revoked") == 1 and provider.refresh_count == 3
    assert "Reconnect" in mailbox.page.fetch_page(CHANNELS_PATH).text


def test_a_callback_needs_its_own_session_a_fresh_state_and_consent(oauth_mailbox, provider):
    mailbox = oauth_mailbox
    consent_url = mailbox.start_authorization()
    url = provider.authorize(consent_url)

    assert "another browser" in mailbox.open_callback(url, PageClient(mailbox.app.talent)).text
    assert "another browser" in mailbox.open_callback(url.replace("state=", "state=é")).text
    assert "did not grant access" in mailbox.open_callback(url.replace("code=", "error=")).text
    other_account_url = provider.authorize(consent_url, "other@studio.example.com")
    assert "refused the sign-in" in mailbox.open_callback(other_account_url).text
    mailbox.harness.advance_time(minutes=16)
    assert "has expired" in mailbox.open_callback(url).text
    assert mailbox.harness.read(lambda tx: inboxes.fetch_all(tx, inboxes.select)) == []


@pytest.mark.parametrize("width", [PHONE_WIDTH, DESKTOP_WIDTH])
def test_a_talent_connects_by_oauth_in_the_browser(oauth_mailbox, provider, new_page, width):
    mailbox, local_url = oauth_mailbox, oauth_mailbox.harness.url
    authorize = provider.authorize
    page = mailbox.page.authenticate_browser(new_page(width))
    page.goto(local_url + CHANNELS_PATH)
    page.get_by_text("Or use an app password").click()
    check_and_capture_page(page, "mailbox-form")

    page.get_by_label("Your address", exact=True).fill(mailbox.address)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            provider, "authorize", lambda url: authorize(url).replace(SITE_URL, local_url)
        )
        click_button(page, "Continue with Google")
        page.get_by_text("Label “Brands”").wait_for()

    check_and_capture_page(page, "mailbox-connected")
