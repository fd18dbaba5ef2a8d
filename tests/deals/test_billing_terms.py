"""The payment and billing terms by API and form, from proposal to agreement."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect

from tests.support.browser import DESKTOP_WIDTH, PHONE_WIDTH, check_and_capture_page
from tests.support.harness import MANDATE, build_terms
from tests.support.pages import get_button, visit_page
from zagent.domain.core.errors import InvalidError
from zagent.domain.terms.terms import Terms
from zagent.store.deals import offers
from zagent.web.forms import FormState
from zagent.web.terms_form import build_terms_form, parse_counter_form, parse_terms_form

HALVES = [
    {"amount": 425000, "trigger": "booking", "due_days": 7},
    {"amount": 425000, "trigger": "delivery", "due_days": 30},
]
BILLING = {
    "billing_name": "Pan & Co Ltd",
    "billing_address": "1 High Street\nLeeds",
    "billing_email": "ap@pan.example",
    "po_number": "4471",
}
DATED_SCHEDULE = [HALVES[0], HALVES[1] | {"trigger": "date", "date": "2027-03-01"}]


def get_agreement_text(deal):
    return deal.talent.get(f"/offers/{deal.host.find_offer()['id']}/agreement")["text"]


def edit_form(terms, edits):
    form = build_terms_form(terms)
    return FormState([*edits.items(), *((name, form.get_text(name)) for name in form._values)])


def test_the_agreement_states_the_schedule_tax_clauses_and_billed_company(harness):
    mandate = MANDATE | {"tax_percent": 20, "governing_law": "England"}
    deal = harness.create_deal(harness.create_talent(mandate=mandate))

    deal.book(build_terms(fee=850000, payment_days=30, payment_schedule=HALVES, **BILLING))

    text = get_agreement_text(deal)
    for expected in (
        "Pan & Co Ltd\n1 High Street\nLeeds\nRepresented by Nimbus",
        "• $4,250 invoiced on booking, due within 7 days of the invoice\n",
        "• $4,250 invoiced on delivery, due within 30 days of the invoice\n",
        "Tax of 20% is added to each invoice. "
        "The tax on the fee is $1,700, and the total is $10,200",
        "Each invoice quotes purchase order 4471.",
        "governed by the law of England.",
    ):
        assert expected in text
    assert "ayment is due" not in text
    assert "Cancellation" not in text


def test_payment_runs_from_delivery_unless_the_version_bills_at_booking(harness):
    def mark_version(tx, offer_id):
        version = offers.versions.get_or_raise(tx, offer_id, 1)
        offers.versions.delete(tx, version)
        offers.versions.insert(tx, replace(version, bills_at_booking=True))

    deal = harness.create_deal()
    deal.visitor.propose(build_terms())
    assert "invoiced on delivery, and payment is due within 30 days of" in get_agreement_text(deal)

    harness.write(mark_version, deal.host.find_offer()["id"])
    assert "Payment is due within 30 days of booking." in get_agreement_text(deal)


def test_a_po_number_added_to_the_talents_counter_keeps_its_price(harness):
    deal = harness.create_deal()
    deal.visitor.propose(build_terms(fee=850000, payment_schedule=HALVES))
    deal.host.send_draft(deal.host.counter({"fee": 900000, "perpetual_use": False}))
    counter_terms = deal.visitor.find_offer()["counter_terms"]

    verdict = deal.visitor.propose(counter_terms | BILLING)

    assert [item["amount"] for item in counter_terms["payment_schedule"]] == [450000, 450000]
    assert verdict["verdict"] == "accept"
    assert deal.visitor.find_offer()["terms"] == counter_terms | BILLING


def test_a_schedule_from_chat_reaches_the_offer(create_harness):
    harness = create_harness(stub_models=True)
    deal = harness.create_deal()
    terms = build_terms(fee=850000, payment_schedule=HALVES)
    deal.visitor.queue_reply("", ("propose_terms", {"terms": terms}))
    deal.visitor.queue_reply("Done.", ("rule_goal", {"goal": "new-offer", "ruling": "met"}))
    citations = [{"term": name, "message": 1} for name in terms]
    output = {"terms": terms | {"payment_days": 30}, "citations": citations}
    harness.models.queue_reply("offer_writer", "visitor", output=output)

    deal.visitor.send_message("$8,500, half on signing and half 30 days after posting.")
    harness.drain()

    assert deal.visitor.find_offer()["terms"] == terms


def test_api_errors_name_the_amounts(harness):
    deal = harness.create_deal()

    def get_error(**changes):
        return deal.visitor.propose(build_terms(**changes), status=422)["detail"]

    assert "sums to $8,500 (850000), but the fee is $2,800" in get_error(payment_schedule=HALVES)
    assert "not -500" in get_error(fee=-500)
    assert "not -1" in get_error(payment_schedule=[HALVES[0] | {"amount": -1}])


@pytest.mark.parametrize(
    ("edits", "field", "expected"),
    [
        (
            {"fee": "9000"},
            "payment_schedule",
            "The instalments sum to $8,500, but the fee is $9,000.",
        ),
        ({"instalment.0": "-4250"}, "instalment.0", "-4250"),
        ({"deposit_percent": "150"}, "deposit_percent", "not 150%"),
        ({"invoice_date.1": ""}, "invoice_date.1", "Give the date"),
    ],
)
def test_form_errors_name_the_values(edits, field, expected):
    form = edit_form(Terms(**build_terms(fee=850000, payment_schedule=DATED_SCHEDULE)), edits)

    with pytest.raises(InvalidError):
        parse_terms_form(form)

    assert list(form.errors) == [field]
    assert expected in form.errors[field]


@pytest.mark.parametrize("schedule", [HALVES, DATED_SCHEDULE, [HALVES[0] | {"amount": 850000}], []])
def test_the_counter_form_keeps_rescales_and_removes_terms(schedule):
    retainer = {"months": 6, "due_days": [{"format": "reel", "day": 15}]}
    extras = {"retainer": retainer, "tax_percent": 7.5, "sales_commission_percent": 10, **BILLING}
    terms = Terms(**build_terms(fee=850000, payment_schedule=schedule, **extras))

    def submit_form(edits):
        return terms.merge(parse_counter_form(edit_form(terms, edits), terms))

    assert submit_form({}) == terms
    assert submit_form({"fee": "9000"}) == terms.with_fee(900000)
    cleared_fields = (
        "retainer_months",
        "deposit_percent",
        "instalment.0",
        "instalment.1",
        *BILLING,
    )
    cleared = submit_form(dict.fromkeys(cleared_fields, ""))
    assert not any((cleared.retainer, cleared.payment_schedule, cleared.billing_email))


@pytest.mark.parametrize("width", [PHONE_WIDTH, DESKTOP_WIDTH])
def test_a_talent_sets_a_deposit_and_counters_with_instalments(harness, new_page, width):
    deal = harness.create_deal()
    page = visit_page(new_page(width, allow=[422]), deal.talent, "/dashboard/mandate")
    mandate_form = page.locator("#mandate")
    for label, value in (("Deposit", "50"), ("Tax", "20"), ("Governing law", "England")):
        mandate_form.get_by_label(label, exact=True).fill(value)
    expect(page.locator("#trial")).to_contain_text("$2,800 plus 20% tax")
    check_and_capture_page(page, "mandate-deposit")
    get_button(page, "Save mandate").click()
    expect(page.locator("main")).to_contain_text("Deposit: not set → 50% of the fee")
    deal.visitor.propose(build_terms(**BILLING))

    visit_page(page, deal.talent, "/dashboard")
    check_and_capture_page(page, "offer-schedule")
    page.get_by_role("link", name="Counter", exact=True).click()
    expect(page.get_by_label("Deposit", exact=True)).to_have_value("50")
    page.get_by_label("Deposit", exact=True).fill("")
    page.get_by_text("Other instalments").click()
    page.get_by_label("Instalment 1").fill("2000")
    page.get_by_label("Instalment 2").fill("700")
    get_button(page, "Review counter").click()
    expect(page.locator("main")).to_contain_text("sum to $2,700, but the fee is $2,800")
    check_and_capture_page(page, "counter-instalments")
    page.get_by_label("Instalment 2").fill("800")
    get_button(page, "Review counter").click()

    expect(page.locator("main")).to_contain_text("$800 invoiced on delivery")
