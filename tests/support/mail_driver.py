"""Builds emails as a mail client would, and drives an app that has mail and SMS configured."""

import re
from email.message import EmailMessage
from email.utils import make_msgid

from tests.support.harness import START_TIME, ApiClient, PaneDriver
from zagent.actions.accounts.credentials import issue_token
from zagent.domain.accounts.accounts import Grant
from zagent.store.accounts import grants
from zagent.store.rooms import list_account_rooms
from zagent.store.users import find_user_by_email, list_user_accounts

SITE_URL = "https://deals.example.com"
FROM_ADDRESS = "agent@deals.example.com"
TALENT_ADDRESS, BRAND_ADDRESS = "mara@talent.example.com", "dana@nimbus.example.com"
PUBLIC_ADDRESS = "agent+mara-vale@deals.example.com"


def build_email(sender, to, text, subject="Two Reels in March", files=(), **headers):
    message = EmailMessage()
    default_headers = {
        "From": sender,
        "To": to,
        "Subject": subject,
        "Message_ID": make_msgid(domain="t.test"),
    }
    for name, value in {**default_headers, **headers}.items():
        message[name.replace("_", "-")] = value
    message.set_content(text)
    for name, content in files:
        message.add_attachment(content, "text", "plain", filename=name)
    return message.as_bytes()


def build_reply_email(mail, text, sender=None, quote=True, **headers):
    """Build a reply to the Reply-To address of `mail`, quoting it if `quote` is true."""
    quoted_body = "".join(f"> {line}\n" for line in mail.body.splitlines())
    history = (
        f"\n\nOn Mon, 4 Jan 2027 at 12:00, Agent <{mail.reply_to.email}> wrote:\n{quoted_body}"
    )
    reply_headers = {"In_Reply_To": mail.message_id, **headers}
    body = text + (history if quote else "")
    return build_email(
        sender or mail.to[0].email, mail.reply_to.email, body, mail.subject, **reply_headers
    )


def build_forwarded_email(
    sender, to, note, brand=f"Dana Lee <{BRAND_ADDRESS}>", text="Would you do a Reel for $1,500?"
):
    header = f"From: {brand}\nDate: Mon, 4 Jan 2027 at 09:00\nSubject: Spring launch\nTo: {sender}"
    body = f"{note}\n\n---------- Forwarded message ---------\n{header}\n\n{text}\n"
    return build_email(sender, to, body, "Fwd: Spring launch, lowball")


def extract_link_path(text, path_prefix):
    return re.search(rf"{SITE_URL}({path_prefix}\S*)", text)[1]


class MailDriver:
    """Posts inbound email to the app and reads what the app sent to the SMTP server."""

    def __init__(self, harness, smtp=None):
        self.harness, self.smtp = harness, smtp
        self.operator = harness.create_user("Op", "operator")
        self.talent = harness.create_talent(email=TALENT_ADDRESS)

    def post_email(self, raw_email):
        """Post `raw_email` to the inbound endpoint and return the response, without running
        jobs.
        """
        headers = {"Content-Type": "message/rfc822"}
        return self.operator.request("POST", "/inbound/email", headers, content=raw_email)

    def send_email(self, raw_email):
        """Post `raw_email`, advance the clock by 10 seconds and return the outcome."""
        outcome = self.post_email(raw_email).raise_for_status().json()["outcome"]
        self.harness.advance_time(seconds=10)
        return outcome

    def list_emails_to(self, address):
        return self.smtp.list_emails_to(address)

    def get_last_email_to(self, address):
        return self.list_emails_to(address)[-1]

    def request_page(self, person, path, form=None):
        """GET `path`, or POST `form` to it, then run the due jobs."""
        method = "GET" if form is None else "POST"
        headers = person.headers if person else {}
        response = self.harness.http.request(method, path, headers=headers, data=form)
        self.harness.drain()
        return response

    def get_private_address(self, person=None):
        html = self.request_page(person or self.talent, "/account/channels").text
        return re.search(r"agent\+private\.\w+@deals\.example\.com", html)[0]

    def find_user_by_email(self, address):
        user = self.harness.read(find_user_by_email, address)
        account = user and self.harness.read(list_user_accounts, user.id)[0]
        return account and ApiClient(
            self.harness, self.harness.write(issue_token, account.id), account.id
        )

    def list_deal_rooms(self, person=None):
        rooms = self.harness.read(list_account_rooms, [(person or self.talent).id])
        return [room for room in rooms if room.kind == "deal"]

    @property
    def host(self):
        return PaneDriver(self.talent, self.list_deal_rooms()[0].id, "host")

    def list_visitor_messages(self):
        return self.talent.get(f"{self.host.path}/messages", pane="visitor")["messages"]

    def create_agency(self, address):
        """Create an agency with an active grant from the talent."""
        agency = self.harness.create_user("North Star", "agency", address)
        self.harness.write(grants.insert, Grant(agency.id, self.talent.id, "active", START_TIME))
        return agency

    def create_verified_brand(self, **headers):
        """Email the talent as a brand, verify the address by replying, and return the visitor
        pane.
        """
        self.send_email(
            build_email(
                f"Dana Lee <{BRAND_ADDRESS}>", PUBLIC_ADDRESS, "Is Mara free in March?", **headers
            )
        )
        self.send_email(
            build_reply_email(self.get_last_email_to(BRAND_ADDRESS), "Yes, this is me.", **headers)
        )
        return PaneDriver(
            self.find_user_by_email(BRAND_ADDRESS), self.list_deal_rooms()[0].id, "visitor"
        )
