import io
import re
import zipfile

import pytest

from tests.agencies.billing_helpers import (
    book_instalments,
    extract_pdf_text,
    get_statement_line,
    list_invoices,
    record_payment,
    record_transfer,
    represent_talent,
)
from tests.agencies.roster_helpers import create_acting_client, create_agency
from tests.support.harness import MANDATE, build_terms
from tests.support.mail_driver import BRAND_ADDRESS, FROM_ADDRESS, TALENT_ADDRESS
from tests.support.mail_servers import SmtpServer
from tests.support.page_client import PageClient


def test_consent_applies_only_to_the_rate_that_the_talent_was_shown(harness):
    agency, talent = create_agency(harness), harness.create_talent()
    consent_path, roster_path = f"/agencies/{agency.handle}", f"/roster/{talent.handle}/commission"
    agency.post("/roster/requests", {"handle": talent.handle, "commission_percent": 15})
    agency.post("/roster/requests", {"handle": talent.handle, "commission_percent": 40})

    assert talent.put(consent_path, {})["commission_percent"] == 15
    assert "asks to change its commission terms" in PageClient(talent).fetch_page("/dashboard").text
    agency.put(roster_path, {"commission_percent": 50, "collects_payments": True})
    error = talent.put(f"{consent_path}/commission", {"commission_percent": 40}, 409)
    assert "now asks for 50% commission" in error["detail"]
    talent.put(consent_path, {"commission_percent": 0}, 409)
    declined = talent.put(f"{consent_path}/commission", {})
    assert (declined["commission_percent"], declined["requested_commission"]) == (15, None)

    lowered = agency.put(roster_path, {"commission_percent": 10, "collects_payments": True})
    assert (lowered["commission_percent"], lowered["collects_payments"]) == (10, False)
    accepted = talent.put(f"{consent_path}/commission", lowered["requested_commission"])
    assert (accepted["collects_payments"], accepted["requested_commission"]) == (True, None)
    for invalid_percent in (-1, 101, "20", 1.00001):
        agency.put(roster_path, {"commission_percent": invalid_percent}, 422)


def test_a_deal_keeps_the_rate_of_its_booking(harness):
    agency = create_agency(harness)
    handle = agency.post("/roster", {"name": "Ira", "commission_percent": 20})["handle"]
    talent = create_acting_client(agency, handle)
    talent.put("/mandate", MANDATE)
    first_offer = harness.create_deal(talent).book()
    agency.put(f"/roster/{handle}/commission", {"commission_percent": 50})
    second_offer = harness.create_deal(talent).book(build_terms(300_000))

    for offer in (first_offer, second_offer):
        record_payment(agency, *list_invoices(agency, offer))

    line = get_statement_line(agency)
    assert (line["talent"], line["received_amount"]) == (handle, 580_000)
    assert line["commission_amount"] == 56_000 + 150_000


def test_the_approving_agency_earns_and_the_other_sees_no_commission(harness):
    talent, first_agency = harness.create_talent(), create_agency(harness)
    second_agency = create_agency(harness, "Harbor")
    represent_talent(first_agency, talent, 10)
    harness.advance_time(minutes=1)
    represent_talent(second_agency, talent, 25)
    own_offer = harness.create_deal(talent).book()
    deal = harness.create_deal(talent)
    deal.host.person = second_agency
    agency_offer = deal.book()

    for offer in (own_offer, agency_offer):
        record_payment(talent, *list_invoices(talent, offer))

    readers = talent, first_agency, second_agency, create_acting_client(first_agency, talent.handle)
    amounts = [get_statement_line(reader)["commission_amount"] for reader in readers]
    assert amounts == [98_000, 28_000, 70_000, 28_000]
    balances = talent.get(f"/statements/{talent.handle}")["closing_balances"]
    assert {balance["agency_name"]: balance["amount"] for balance in balances} == {
        "Northlight": -28_000,
        "Harbor": -70_000,
    }
    path = f"/offers/{agency_offer['id']}/payment"
    assert "Harbor" in PageClient(talent).fetch_texts(path, "#commission")[0]
    assert not PageClient(first_agency).fetch_texts(path, "#commission")


def test_a_collecting_agency_issues_until_its_access_ends_and_keeps_its_records(harness):
    agency, talent = create_agency(harness), harness.create_talent()
    agency.put("/legal-details", {"legal_name": "Northlight Ltd"})
    agency.put("/payouts", {"payment_details": "AGENCY-IBAN"})
    talent.put("/payouts", {"payment_details": "TALENT-IBAN"})
    represent_talent(agency, talent, collects_payments=True)
    deal = harness.create_deal(talent)
    offer = book_instalments(deal, 100_000, 200_000)
    first_invoice, second_invoice = list_invoices(talent, offer)

    assert deal.brand.get(f"/offers/{offer['id']}/payment")["payment_details"] == "AGENCY-IBAN"
    assert record_payment(agency, first_invoice)["number"] == "INV-0001"
    talent.delete(f"/agencies/{agency.handle}")
    assert record_payment(talent, second_invoice)["number"] == "INV-0001"
    record_payment(talent, *list_invoices(talent, harness.create_deal(talent).book()))

    exports = [person.request("GET", "/exports/invoices").text for person in (agency, talent)]
    assert [export.count("Northlight Ltd") for export in exports] == [1, 1]
    assert [len(export.splitlines()) for export in exports] == [2, 4]
    statement = agency.get(f"/statements/{talent.handle}")
    assert [
        (payment["amount"], payment["is_collected"], payment["brand_name"], payment["offer_id"])
        for payment in statement["payments"]
    ] == [(100_000, True, None, None), (200_000, False, None, None)]
    assert statement["lines"][0]["closing_balance"] == 100_000 - 60_000
    deletion_page = PageClient(agency).fetch_page("/account/delete")
    assert "You hold $400 for Mara Vale" in deletion_page.text
    record_transfer(agency, talent, 40_000)
    assert get_statement_line(talent)["closing_balance"] == 0
    create_agency(harness, "Stranger").get(f"/statements/{talent.handle}", 404)


def read_account_export(person):
    response = PageClient(person).request("GET", "/account/export")
    with zipfile.ZipFile(io.BytesIO(response.content)) as archive:
        return " ".join(archive.read(name).decode() for name in archive.namelist())


@pytest.mark.parametrize("collects_payments", [False, True])
def test_a_brand_never_sees_commission(create_harness, collects_payments):
    with SmtpServer() as smtp:
        harness = create_harness(smtp_url=smtp.url, mail_from=FROM_ADDRESS, stub_models=True)
        agency, talent = create_agency(harness), harness.create_talent(email=TALENT_ADDRESS)
        represent_talent(agency, talent, 10, collects_payments)
        requested_terms = {"commission_percent": 17.31}
        agency.put(f"/roster/{talent.handle}/commission", requested_terms)
        talent.put(f"/agencies/{agency.handle}/commission", requested_terms)
        brand = harness.create_brand(email=BRAND_ADDRESS)
        deal = harness.create_deal(talent, brand)
        offer = book_instalments(deal, 300_000)
        [invoice] = list_invoices(talent, offer)
        talent.post(f"/invoices/{invoice['id']}/send", {})
        record_payment(talent, invoice)
        kind = "payout" if collects_payments else "commission"
        record_transfer(agency, talent, 51_930, kind=kind)
        deal.visitor.send_message("What does the agency take?")
        harness.advance_time(hours=1)
        brand_emails = smtp.list_emails_to(BRAND_ADDRESS)
        assert "17.31% commission" in smtp.list_emails_to(TALENT_ADDRESS)[1].body

    offer_path, invoice_path = f"/offers/{offer['id']}", f"/invoices/{invoice['id']}"
    api_paths = [offer_path + suffix for suffix in ("/payment", "/invoices", "/billing")]
    api_paths += [invoice_path, f"/rooms/{deal.id}/messages", f"/rooms/{deal.id}/offer"]
    page_paths = [f"{offer_path}/payment", f"{offer_path}/agreement", "/dashboard/offers.csv"]
    pdfs = [
        brand.request("GET", path, {"Accept": "application/pdf"}).content
        for path in (invoice_path, f"{offer_path}/agreement")
    ]
    prompts = harness.models.list_prompts(side="visitor")
    assert brand_emails and prompts
    texts = [
        *(brand.request("GET", path).raise_for_status().text for path in api_paths),
        *(PageClient(brand).fetch_page(path).text for path in page_paths),
        *map(extract_pdf_text, pdfs),
        *(mail.body for mail in brand_emails),
        *prompts,
        read_account_export(brand),
    ]
    private_pattern = re.compile(r"17\.31\b|519\.3|\b51930\b|commission_amount")
    assert [match[0] for text in texts if (match := private_pattern.search(text))] == []
    assert private_pattern.search(read_account_export(talent))
    brand.get("/statements", 403)


@pytest.mark.parametrize("collects_payments", [False, True])
def test_missing_payment_details_link_to_the_issuer(harness, collects_payments):
    agency, talent = create_agency(harness), harness.create_talent()
    represent_talent(agency, talent, collects_payments=collects_payments)
    offer = book_instalments(harness.create_deal(talent), 280_000)
    [invoice] = list_invoices(talent, offer)
    issuer_path = f"/as/{(agency if collects_payments else talent).handle}/account/payouts"

    for page_client, expected_paths in (
        (PageClient(agency), [issuer_path]),
        (PageClient(agency, acting_for=talent), [issuer_path]),
        (PageClient(talent), [] if collects_payments else ["/account/payouts"]),
    ):
        for path in (f"/invoices/{invoice['id']}", f"/offers/{offer['id']}/payment"):
            [notice] = page_client.fetch_page(path).select("#missing-payment-details")
            assert [link["href"] for link in notice.select("a")] == expected_paths
    PageClient(agency).fetch_page(issuer_path)

    talent.post(f"/invoices/{invoice['id']}/send", {})
    assert "Record a payment" in PageClient(talent).fetch_page(f"/invoices/{invoice['id']}").text


def test_an_invoice_from_the_agency_names_the_talent_without_saying_they_were_paid(harness):
    agency, talent = create_agency(harness), harness.create_talent()
    represent_talent(agency, talent, collects_payments=True)
    deal = harness.create_deal(talent)
    offer = book_instalments(deal, 300_000)
    [invoice] = list_invoices(talent, offer)

    record_payment(agency, invoice)

    [text] = PageClient(deal.brand).fetch_texts(f"/invoices/{invoice['id']}", "article")
    assert "Talent Mara Vale" in text
    [text] = PageClient(agency).fetch_texts(f"/offers/{offer['id']}/payment", "main")
    assert "Payment and delivery for Mara Vale" in text and "Nimbus has paid $3,000" in text
    assert "Paid to the talent" not in text
