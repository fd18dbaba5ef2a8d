"""Drives an app that has SMS configured."""

import re

from tests.support.harness import build_terms
from tests.support.mail_driver import SITE_URL, MailDriver

NUMBER = "+442071838750"
WEBHOOK = "/webhooks/twilio"


class SmsDriver:
    """Drives a talent's SMS conversation through the fake Twilio server."""

    def __init__(self, harness, twilio):
        self.harness, self.twilio, self.mail_driver = harness, twilio, MailDriver(harness)
        self.talent = self.mail_driver.talent

    def submit_settings(self, path, **form):
        return self.mail_driver.request_page(self.talent, f"/account/channels{path}", form)

    def request_verification_code(self):
        self.submit_settings("/phone", phone="+44 20 7183 8750")
        return re.search(r"\d{6}", self.twilio.sent.pop()[1])[0]

    def send_sms(self, text, sender=NUMBER, sid=None):
        """Post an inbound SMS to the webhook and return the replies."""
        form, headers = self.twilio.build_inbound_webhook(SITE_URL + WEBHOOK, sender, text, sid=sid)
        self.harness.http.post(WEBHOOK, data=form, headers=headers).raise_for_status()
        return self.collect_sms()

    def collect_sms(self, **duration):
        """Advance the clock, then return and clear the bodies of the outbound messages."""
        self.harness.advance_time(**(duration or {"seconds": 10}))
        texts, self.twilio.sent = [body for _, body in self.twilio.sent], []
        return texts

    def create_escalated_deal(self, brand="Nimbus"):
        deal = self.harness.create_deal(self.talent, self.harness.create_brand(brand))
        deal.visitor.propose(build_terms(perpetual_use=True))
        return deal
