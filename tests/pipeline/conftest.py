from datetime import timedelta

import pytest

from tests.support.booking_driver import BookingDriver
from tests.support.harness import build_terms
from tests.support.page_client import set_grant


class Roster:
    """An agency with the talents Mara and Noor, and the brand Nimbus."""

    def __init__(self, harness):
        self.harness = harness
        self.agency = harness.create_user("North Star", "agency", "ann@northstar.test")
        self.mara, self.noor = harness.create_talent(), harness.create_talent("Noor Aziz")
        self.brand = harness.create_brand(email="dana@nimbus.test")
        for talent in self.mara, self.noor:
            set_grant(self.agency, talent)

    def book(self, talent, brand=None, **terms):
        deal = self.create_deal(talent, brand)
        return BookingDriver(self.harness, build_terms(**terms), deal=deal)

    def create_deal(self, talent, brand=None):
        return self.harness.create_deal(talent, brand or self.harness.create_brand("Other"))

    def book_and_pay_late(self, talent, days_late, **terms):
        booking = self.book(talent, self.brand, payment_days=30, **terms)
        booking.submit_step(talent, "deliver", "https://example.com/reel")
        invoice = booking.send_invoice()
        self.harness.clock.advance(timedelta(days=30 + days_late))
        payment = {"amount": invoice["balance"], "client_id": "paid"}
        talent.post(f"/invoices/{invoice['id']}/payments", payment)
        return booking


@pytest.fixture
def create_roster(create_harness):
    return lambda **settings: Roster(create_harness(**settings))
