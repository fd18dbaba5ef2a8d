"""Deals booked in format 0001 keep their records, and can be finished.

`released/booked_deals/0001.zip` is a backup written by zagent 0.1.0, with a deal in each status and
payment state. `0001.json` holds what that version's API returned for each. Never regenerate them.
"""

import copy
import json
from datetime import datetime

import pytest

from tests.support.booking_driver import build_stripe_settings
from tests.support.fake_stripe import FakeStripe
from tests.support.harness import ApiClient, AppHarness, PaneDriver
from tests.support.prerequisites import RELEASED_DIRECTORY
from zagent.actions.operations.backups import restore_backup
from zagent.clock import FakeClock
from zagent.settings import Settings
from zagent.store.billing.invoices import list_deal_payments

BACKUP_PATH = RELEASED_DIRECTORY / "booked_deals" / "0001.zip"
MANIFEST = json.loads(BACKUP_PATH.with_suffix(".json").read_text())
FEE = 280000
PAID_STATES = ("paid", "owed_back", "sent_back", "held", "released")
COMPLETION_STEPS = ("withdraw-dispute", "confirm-paid", "deliver", "complete")
REFUND_STEPS = ("mark-refunded", "confirm-refund")


@pytest.fixture
def stripe():
    with FakeStripe() as fake_stripe:
        fake_stripe.objects.update(copy.deepcopy(MANIFEST["stripe_objects"]))
        yield fake_stripe


@pytest.fixture
def harness(tmp_path, database_url, stripe):
    restore_backup(Settings(data_dir=tmp_path, database_url=database_url), BACKUP_PATH)
    clock = FakeClock(datetime.fromisoformat(MANIFEST["now"]))
    settings = build_stripe_settings(stripe)
    with AppHarness(tmp_path, database_url=database_url, clock=clock, **settings) as app_harness:
        yield app_harness


def assert_deal_is_unchanged(harness, deal):
    brand, path = ApiClient(harness, deal["brand_token"]), f"/offers/{deal['offer_id']}"
    payment = brand.get(f"{path}/payment")
    [invoice] = brand.get(f"{path}/invoices")["invoices"]
    assert brand.get(f"{path}/agreement")["text"] == deal["agreement"]
    assert brand.get(f"{path}/invoice")["number"] == invoice["number"] == deal["number"]
    assert payment["payment_due_on"] == invoice["due_on"] == deal["due_on"]
    assert (payment["offer"]["status"], payment["progress"]["money"]) == (
        deal["status"],
        deal["money"],
    )
    for entry, stored_entry in zip(payment["ledger"], deal["ledger"], strict=True):
        assert stored_entry.items() <= entry.items()
    payments = harness.read(list_deal_payments, deal["offer_id"])
    paid_amount = FEE if deal["money"] in PAID_STATES else 0
    assert invoice["paid_amount"] == sum(row.amount for row in payments) == paid_amount
    assert invoice["balance"] == (0 if deal["status"] == "CANCELLED" else FEE) - paid_amount


def test_each_stored_deal_keeps_its_records_and_can_be_finished(harness, stripe):
    talent, deals = ApiClient(harness, MANIFEST["talent_token"]), MANIFEST["deals"]
    for deal in deals.values():
        assert_deal_is_unchanged(harness, deal)
    for session in stripe.list_objects("checkout.session"):
        if session["status"] == "open":
            stripe.pay(session["id"])
        elif session["payment_status"] == "unpaid":
            stripe.complete_payment(session["id"])

    harness.advance_time(days=8)

    for name in ("overdue_reminded", "overdue_finally_reminded"):
        pane = PaneDriver(
            ApiClient(harness, deals[name]["brand_token"]), deals[name]["room_id"], ""
        )
        assert sum(text.startswith("Overdue: Pay") for text in pane.list_message_texts()) == 2
    for name, deal in deals.items():
        brand, path = ApiClient(harness, deal["brand_token"]), f"/offers/{deal['offer_id']}"
        for step in REFUND_STEPS if deal["status"] == "CANCELLED" else COMPLETION_STEPS:
            person = talent if step in ("confirm-paid", "deliver", "mark-refunded") else brand
            if step in person.get(f"{path}/payment")["steps"]:
                person.post(f"{path}/steps/{step}", {"note": "Done"})
        payment = brand.get(f"{path}/payment")
        [invoice] = brand.get(f"{path}/invoices")["invoices"]
        outcome = "CANCELLED" if deal["status"] == "CANCELLED" else "COMPLETED"
        assert (payment["offer"]["status"], invoice["balance"]) == (outcome, 0), name
        assert invoice["number"] == deal["number"], name
        amounts = [entry["amount"] for entry in payment["ledger"]]
        assert amounts in ([], [FEE], [FEE, FEE]), name

    path = f"/offers/{MANIFEST['unbooked_offer_id']}"
    talent.post(f"{path}/approve", {"version": 1})
    [invoice] = talent.get(f"{path}/invoices")["invoices"]
    assert (invoice["trigger"], invoice["status"]) == ("booking", "draft")
