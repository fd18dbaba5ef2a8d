"""Drivers for a booked deal, with or without the fake Stripe."""

from tests.support.harness import ApiClient
from zagent.actions.accounts.credentials import issue_token


def build_stripe_settings(fake_stripe):
    return {
        "stripe_secret_key": fake_stripe.secret_key,
        "stripe_webhook_secret": fake_stripe.webhook_secret,
        "stripe_connect_webhook_secret": fake_stripe.connect_webhook_secret,
        "stripe_base_url": fake_stripe.url,
    }


def create_assistant_client(person):
    """Return a client that uses a new assistant token for the account of `person`."""
    return ApiClient(person.harness, person.harness.write(issue_token, person.id, "assistant"))


class BookingDriver:
    """Books a deal and drives its delivery and payment steps."""

    def __init__(self, harness, agreed_terms=None, *, deal=None, stripe=None):
        self.harness, self.stripe, self.deal = harness, stripe, deal or harness.create_deal()
        self.talent, self.brand = self.deal.talent, self.deal.brand
        self.id = self.deal.book(agreed_terms)["id"]
        self.path = f"/offers/{self.id}"
        if stripe:
            self.stripe_account_id = self.talent.post("/payouts/stripe")["url"].rpartition("/")[2]
            self.post_webhook(stripe.complete_onboarding(self.stripe_account_id))

    def submit_step(self, person, step, note="", status=None):
        return person.post(f"{self.path}/steps/{step}", {"note": note}, status)

    def list_invoices(self):
        return self.talent.get(f"{self.path}/invoices")["invoices"]

    def send_invoice(self, index=0):
        return self.talent.post(f"/invoices/{self.list_invoices()[index]['id']}/send")

    def get_payment_view(self, person):
        return person.get(f"{self.path}/payment")

    @property
    def status(self):
        return self.get_payment_view(self.brand)["offer"]["status"]

    @property
    def ledger(self):
        return [
            (entry["kind"], entry["amount"])
            for entry in self.get_payment_view(self.brand)["ledger"]
        ]

    def post_webhook(self, webhook, status=200):
        response = self.harness.http.post(
            "/api/z-agent/inbound/stripe", content=webhook.body, headers=webhook.headers
        )
        assert response.status_code == status, response.text
        self.harness.drain()
        return response.json()

    def start_checkout(self):
        """Create a Stripe Checkout Session and return its id."""
        return self.brand.post(f"{self.path}/checkout")["url"].rpartition("/")[2]

    def pay(self):
        """Pay through a new Checkout Session and return the charge id."""
        self.post_webhook(self.stripe.pay(self.start_checkout()))
        return self.stripe.list_objects("charge")[-1]["id"]

    def deliver_and_complete(self):
        self.submit_step(self.talent, "deliver", "https://example.com/reel")
        return self.submit_step(self.brand, "complete")

    def list_stripe_amounts(self, kind):
        """Return the amounts of the Stripe objects of type `kind` that did not fail."""
        return [
            stripe_object["amount"]
            for stripe_object in self.stripe.list_objects(kind)
            if stripe_object.get("status") != "failed"
        ]
