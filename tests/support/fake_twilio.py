"""Twilio's messaging API on loopback, for the real SDK. Use it as a context manager."""

import hmac
import time
from base64 import b64encode
from uuid import uuid4

from tests.support.form_server import FormServer
from zagent.gateways.sms import TwilioSms


class FakeTwilio(FormServer):
    """`sent` records (to, text) pairs. Sending to a number in `opted_out` fails with code 21610."""

    account_sid = "AC" + "0" * 32
    auth_token = "twilio-test-token"
    number = "+14155550100"

    def __init__(self):
        super().__init__()
        self.sent, self.opted_out, self.delay = [], set(), 0
        self.messages = {}
        """Each sent message's resource by SID. Tests change its `status` and `error_code`."""

    def create_gateway(self, **options):
        return TwilioSms(
            self.account_sid, self.auth_token, self.number, base_url=self.url, **options
        )

    def build_inbound_webhook(self, url, sender, text, *, sid=None):
        """Return the (form, headers) that Twilio would post to `url` for an inbound SMS."""
        form = {
            "AccountSid": self.account_sid,
            "MessageSid": sid or f"SM{uuid4().hex}",
            "From": sender,
            "To": self.number,
            "Body": text,
            "NumMedia": "0",
        }
        return self.sign_webhook(url, form)

    def sign_webhook(self, url, form):
        signed_payload = url + "".join(name + value for name, value in sorted(form.items()))
        digest = hmac.digest(self.auth_token.encode(), signed_payload.encode(), "sha1")
        return form, {"X-Twilio-Signature": b64encode(digest).decode()}

    def handle_request(self, method, path, form, headers):
        expected_credentials = b64encode(f"{self.account_sid}:{self.auth_token}".encode()).decode()
        if headers.get("Authorization") != f"Basic {expected_credentials}":
            return 401, {"code": 20003, "message": "Authenticate"}
        route = method, path.removeprefix(f"/2010-04-01/Accounts/{self.account_sid}/")
        if route == ("GET", "IncomingPhoneNumbers.json"):
            own_number = {"phone_number": self.number, "capabilities": {"sms": True}}
            phone_numbers = [own_number] if form.get("PhoneNumber") == self.number else []
            meta = {"key": "incoming_phone_numbers", "next_page_url": None}
            return 200, {"incoming_phone_numbers": phone_numbers, "meta": meta}
        if message := self.messages.get(route[1].removeprefix("Messages/").removesuffix(".json")):
            return 200, message
        if route != ("POST", "Messages.json"):
            return 404, {"code": 20404, "message": "Not found"}
        if form["From"] != self.number:
            return 400, {"code": 21606, "message": "The From number is not yours"}
        if form["To"] in self.opted_out:
            return 400, {"code": 21610, "message": "Attempt to send to unsubscribed recipient"}
        self.sent.append((form["To"], form["Body"]))
        time.sleep(self.delay)
        sid = f"SM{uuid4().hex}"
        self.messages[sid] = {
            "sid": sid,
            "status": "delivered",
            "callback": form.get("StatusCallback"),
        }
        return 201, {"sid": sid, "status": "queued"}
