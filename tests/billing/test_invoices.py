import pypdfium2
import pytest

from tests.support.booking_driver import BookingDriver, create_assistant_client
from tests.support.harness import build_terms
from zagent.actions.queries.billing import list_pending_steps
from zagent.domain.accounts.accounts import Grant
from zagent.store.accounts import grants
from zagent.store.billing.payments import has_unsettled_payments
from zagent.store.deals import offers


def list_pending_steps_by_side(booking):
    """Return the texts of the pending steps as [talent's, brand's]."""
    parties = ((booking.talent, "host"), (booking.brand, "visitor"))
    read = booking.harness.read
    return [
        [step.text for step in read(list_pending_steps, [person.id], side)]
        for person, side in parties
    ]


def test_a_deal_is_paid_by_invoice_revised_and_completed(create_harness, database_url):
    booking = BookingDriver(create_harness(database_url=database_url), build_terms(payment_days=14))
    talent, brand = booking.talent, booking.brand
    booking.send_invoice()
    assert list_pending_steps_by_side(booking) == [
        ["Deliver the work, due 31 March 2027"],
        ["Pay $2,800, due 18 January 2027"],
    ]

    booking.submit_step(brand, "mark-paid", "Ref 77")
    assert (booking.status, booking.ledger) == ("ACCEPTED", [])
    assert list_pending_steps_by_side(booking) == [["Confirm that $2,800 arrived"], []]
    booking.submit_step(talent, "confirm-paid")
    booking.submit_step(talent, "confirm-paid")
    assert (booking.status, booking.ledger) == ("PAID", [("direct_payment", 280000)])
    assert booking.harness.read(has_unsettled_payments, talent.id)

    booking.submit_step(talent, "deliver", "First cut")
    assert booking.submit_step(brand, "request-revision", "Show the logo")["offer"]["status"] == (
        "REVISION_REQUESTED"
    )
    assert "“Show the logo”" in booking.deal.host.list_message_texts()[-1]
    assert booking.deliver_and_complete()["offer"]["status"] == "COMPLETED"
    assert list_pending_steps_by_side(booking) == [[], []]
    assert not booking.harness.read(has_unsettled_payments, talent.id)


def test_accepted_work_does_not_complete_the_deal_until_it_is_paid(harness):
    booking = BookingDriver(harness)
    assert booking.deliver_and_complete()["offer"]["status"] == "DELIVERED"
    assert "both must agree" in booking.submit_step(booking.brand, "cancel", status=409)["detail"]
    assert booking.submit_step(booking.talent, "confirm-paid")["offer"]["status"] == "COMPLETED"


def test_the_invoice_shows_the_fee_its_due_date_and_how_to_pay(harness):
    booking = BookingDriver(harness)
    booking.talent.put("/payouts", {"payment_details": "IBAN <b>DE02 1203</b>"})
    assert "added the invoice's payment details" in booking.deal.visitor.list_message_texts()[-1]

    booking.send_invoice()
    pdf = booking.brand.request("GET", f"{booking.path}/invoice", {"Accept": "application/pdf"})
    text = pypdfium2.PdfDocument(pdf.content)[0].get_textpage().get_text_range()
    for expected in ("Mara Vale", "Nimbus", "$2,800", "3 February 2027", "IBAN <b>DE02 1203</b>"):
        assert expected in text
    harness.create_brand("Rival").get(f"{booking.path}/invoice", status=404)
    booking.submit_step(booking.brand, "cancel")
    assert "IBAN" not in booking.brand.get(f"{booking.path}/invoice")["text"]


def test_nothing_is_shown_or_paid_before_booking(harness):
    deal = harness.create_deal()
    deal.visitor.propose(build_terms())
    path = f"/offers/{deal.visitor.approve()['id']}"
    assert deal.brand.get(f"{path}/invoice", status=409)["code"] == "not_booked"
    assert deal.brand.post(f"{path}/steps/mark-paid", status=409)["code"] == "not_booked"


@pytest.mark.parametrize(("ruling", "money"), [("refund", "owed_back"), ("void", "unpaid")])
def test_a_talent_cannot_deny_a_payment_and_then_cancel(harness, ruling, money):
    booking = BookingDriver(harness)
    booking.submit_step(booking.brand, "mark-paid")
    booking.submit_step(booking.brand, "confirm-paid", status=403)
    booking.submit_step(booking.talent, "deny-paid")
    booking.submit_step(booking.talent, "cancel", status=409)

    booking.submit_step(booking.brand, "dispute", "We paid on Monday")
    harness.create_user("Ops", "operator").post(
        f"{booking.path}/ruling", {"ruling": ruling, "note": "Seen"}
    )
    assert booking.get_payment_view(booking.brand)["progress"]["money"] == money
    assert len(booking.ledger) == (ruling == "refund")


def test_an_agency_can_deliver_but_not_give_up_or_redirect_a_talents_money(harness):
    booking, agency = BookingDriver(harness), harness.create_user("Agency", "agency")
    harness.write(
        lambda tx: grants.insert(tx, Grant(agency.id, booking.talent.id, "active", tx.now))
    )
    agency.headers["X-Acting-For"] = booking.talent.handle
    for step in ("confirm-paid", "cancel"):
        assert booking.submit_step(agency, step, status=403)["code"] == "not_granted"
    agency.put("/payouts", {"payment_details": "Our own account"}, 403)
    agency.post("/payouts/stripe", status=403)
    assert booking.submit_step(agency, "deliver", "Posted")["offer"]["status"] == "DELIVERED"


def test_a_paid_deal_is_cancelled_by_both_and_then_paid_back(harness):
    booking = BookingDriver(harness)
    booking.submit_step(booking.talent, "confirm-paid")
    booking.submit_step(booking.brand, "request-cancellation")
    booking.submit_step(booking.brand, "agree-cancellation", status=409)
    booking.submit_step(booking.talent, "agree-cancellation")
    assert list_pending_steps_by_side(booking) == [["Pay $2,800 back"], []]
    booking.submit_step(booking.talent, "mark-refunded")
    booking.submit_step(booking.brand, "confirm-refund")
    assert booking.ledger == [("direct_payment", 280000), ("direct_refund", 280000)]


def test_revisions_stop_at_the_agreed_number(harness):
    booking = BookingDriver(harness, build_terms(revisions=0))
    assert booking.submit_step(booking.talent, "deliver", status=422)["code"] == "note_needed"
    booking.submit_step(booking.talent, "deliver", "Done")
    assert (
        "used up" in booking.submit_step(booking.brand, "request-revision", "Again", 409)["detail"]
    )


def test_a_release_on_an_unpaid_deal_leaves_the_fee_owed(harness):
    booking, operator = BookingDriver(harness), harness.create_user("Ops", "operator")
    booking.submit_step(booking.talent, "dispute", "They never paid")
    ruling = {"ruling": "release", "note": "The work is live"}
    booking.talent.post(f"{booking.path}/ruling", ruling, 403)
    assert operator.post(f"{booking.path}/ruling", ruling)["status"] == "COMPLETED"
    booking.send_invoice()
    assert list_pending_steps_by_side(booking) == [[], ["Pay $2,800, due 3 February 2027"]]


def test_a_demo_offer_can_never_be_paid(harness):
    booking = BookingDriver(harness)
    harness.write(
        lambda tx: offers.offers.update(
            tx, offers.offers.get_or_raise(tx, booking.id), is_demo=True
        )
    )
    for person, step in ((booking.brand, "mark-paid"), (booking.talent, "confirm-paid")):
        assert "demo" in booking.submit_step(person, step, status=409)["detail"]
    assert "demo" in booking.brand.post(f"{booking.path}/checkout", status=409)["detail"]
    booking.brand.get(f"{booking.path}/invoice", status=409)
    assert (booking.deliver_and_complete()["offer"]["status"], booking.ledger) == ("COMPLETED", [])


def test_an_assistant_token_can_read_but_never_pay_or_redirect_money(harness):
    booking = BookingDriver(harness)
    booking.send_invoice()
    brand_assistant, talent_assistant = (
        create_assistant_client(booking.brand),
        create_assistant_client(booking.talent),
    )
    assert booking.get_payment_view(brand_assistant)["next"].startswith("Pay $2,800")
    errors = [
        booking.submit_step(brand_assistant, "mark-paid", status=403),
        booking.submit_step(talent_assistant, "confirm-paid", status=403),
        booking.submit_step(brand_assistant, "cancel", status=403),
        brand_assistant.post(f"{booking.path}/checkout", status=403),
        talent_assistant.put("/payouts", {"payment_details": "Elsewhere"}, 403),
        talent_assistant.post("/payouts/stripe", status=403),
    ]
    assert {error["code"] for error in errors} == {"needs_person"}


def test_situation_10_only_cash_counts_and_no_currency_is_guessed_or_converted(harness):
    deal = harness.create_deal()
    package = build_terms(
        fee=100000, non_cash_value=200000, non_cash_description="Product, commission"
    )

    no_currency_verdict = deal.visitor.propose({**package, "currency": None})
    assert (no_currency_verdict["verdict"], no_currency_verdict["missing"]) == ("ask", ["currency"])
    usd_verdict = deal.visitor.propose(package)
    assert usd_verdict["verdict"] == "counter"
    assert usd_verdict["terms"]["fee"] >= 200000

    assert deal.visitor.propose({**package, "currency": "CAD"})["verdict"] == "escalate"
    assert deal.visitor.find_offer() is None
    (decision,) = deal.talent.list_decisions()
    assert (decision["terms"]["currency"], decision["terms"]["fee"]) == ("CAD", 100000)

    deal.talent.answer_decision(decision, "accept")
    offer = deal.visitor.approve()
    invoice = deal.brand.get(f"/offers/{offer['id']}/invoice")["text"]
    assert "Total (CAD) | CA$1,000" in invoice
