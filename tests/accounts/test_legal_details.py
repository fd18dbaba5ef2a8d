"""Legal details: who can edit them, and how offers, agreements and invoices use them."""

import pytest

from tests.support.harness import MANDATE, build_terms
from tests.support.page_client import PageClient, create_acting_client, select_texts, set_grant
from zagent.actions.accounts.credentials import authenticate_actor
from zagent.actions.privacy.deletion import delete_account
from zagent.store.deals import offers

TALENT_DETAILS = {"legal_name": "Vale Media Ltd", "address": "1 Quay\nLeeds", "tax_id": "GB111"}
BRAND_DETAILS = {"legal_name": "Nimbus GmbH", "address": "2 Ring\nBonn", "tax_id": "DE222"}


@pytest.fixture
def deal(harness):
    return harness.create_deal()


def set_both_details(deal):
    deal.talent.put("/legal-details", TALENT_DETAILS)
    deal.brand.put("/legal-details", BRAND_DETAILS)


def get_document(client, offer, kind):
    return client.get(f"/offers/{offer['id']}/{kind}")


def test_a_booked_agreement_and_its_invoice_keep_the_companies_that_were_approved(deal):
    set_both_details(deal)
    offer = deal.book()
    documents = [get_document(deal.brand, offer, kind) for kind in ("agreement", "invoice")]

    deal.talent.put("/legal-details", {"legal_name": "New Ltd", "address": "9 Hill", "tax_id": "9"})

    for kind, document in zip(("agreement", "invoice"), documents, strict=True):
        assert "Vale Media Ltd\n1 Quay\nLeeds\nTax ID: GB111" in document["text"]
        assert "Nimbus GmbH\n2 Ring\nBonn\nTax ID: DE222" in document["text"]
        assert get_document(deal.brand, offer, kind) == document


def test_a_new_legal_name_replaces_the_open_version_and_clears_its_approvals(deal):
    deal.visitor.propose(build_terms())
    deal.host.approve()

    deal.brand.put("/legal-details", BRAND_DETAILS)

    offer = deal.host.find_offer()
    assert (offer["version"], offer["approved_by"]) == (2, [])
    assert "Nimbus GmbH" in deal.host.list_message_texts()[-1]


def test_the_brand_sees_no_address_or_tax_id_of_the_talent_before_booking(deal):
    set_both_details(deal)
    deal.visitor.propose(build_terms())
    deal.talent.put("/legal-details", {**TALENT_DETAILS, "address": "3 Quay"})
    offer = deal.visitor.find_offer()

    brand_text = str(
        [
            get_document(deal.brand, offer, "agreement"),
            deal.visitor.list_messages(),
            deal.visitor.approve(409, version=1),
            PageClient(deal.brand).fetch_page(f"/dashboard/conversations/{deal.id}"),
        ]
    )

    assert offer["version"] == 2
    assert "Vale Media Ltd" in brand_text
    assert "Quay" not in brand_text
    assert "GB111" not in brand_text
    assert "3 Quay" in get_document(deal.talent, offer, "agreement")["text"]


def test_billing_address_fills_a_blank_address_without_changing_the_offer(deal):
    deal.visitor.propose(build_terms())
    offer = deal.visitor.approve()
    agreement = get_document(deal.brand, offer, "agreement")

    deal.talent.put("/payouts", {"billing_address": "1 Road"})

    assert deal.talent.put("/payouts", {"payment_details": "IBAN"})["billing_address"] == "1 Road"
    assert deal.talent.get("/legal-details")["address"] == "1 Road"
    assert deal.host.approve()["stage"] == "BOOKED"
    assert get_document(deal.brand, offer, "agreement") == agreement
    assert "Mara Vale\n1 Road" in get_document(deal.brand, offer, "invoice")["text"]


def test_a_banned_legal_name_blocks_an_ordinary_approval(deal):
    deal.talent.put("/mandate", {**MANDATE, "banned_brands": ["Acme"]})
    deal.visitor.propose(build_terms())

    deal.brand.put("/legal-details", {"legal_name": "Acme Inc"})

    assert "Acme" in deal.host.approve(409)["detail"]


def test_only_an_owner_edits_legal_details(harness, deal):
    agency = harness.create_user("Northlight", "agency")
    set_grant(agency, deal.talent, can_approve=True, can_loosen=True)
    member = harness.add_member(deal.talent, "Sam", "sam@example.com")

    for client in (member, create_acting_client(agency, deal.talent)):
        assert client.put("/legal-details", TALENT_DETAILS, 403)["code"] == "needs_owner"
    assert member.put("/payouts", {"billing_address": "Elsewhere"}, 403)["code"] == "needs_owner"
    assert agency.put("/legal-details", BRAND_DETAILS) == BRAND_DETAILS
    assert deal.talent.get("/legal-details") == dict.fromkeys(TALENT_DETAILS, "")


def test_the_page_keeps_invalid_input_and_saves_valid_input(deal):
    browser, path = PageClient(deal.brand), "/account/legal-details"

    page = browser.post(path, 422, **{**BRAND_DETAILS, "tax_id": "9" * 61})

    assert page.select_one("[name=legal_name]")["value"] == "Nimbus GmbH"
    assert "at most 60" in select_texts(page, "[data-refusal]")[0]
    browser.post(path, **BRAND_DETAILS)
    assert deal.brand.get("/legal-details") == BRAND_DETAILS


def test_deletion_erases_the_details_and_approver_address_of_an_unbooked_offer(harness):
    deal = harness.create_deal(harness.create_talent(email="mara@example.com"))
    set_both_details(deal)
    deal.visitor.propose(build_terms())
    offer = deal.host.approve()

    harness.write(
        lambda tx: delete_account(tx, authenticate_actor(tx, deal.talent.token), deal.talent.handle)
    )
    harness.drain()

    [version] = harness.read(offers.list_offer_versions, offer["id"])
    [approval] = harness.read(offers.list_approvals, offer["id"])
    assert (version.talent_details.address, approval.user_email) == ("", None)
    assert version.brand_details.tax_id == "DE222"
