"""The signature record, the signed PDF and its email, and the status that an agreement shows."""

import hashlib

import pytest

from tests.support.harness import PaneDriver, build_terms
from tests.support.mail_driver import TALENT_ADDRESS
from tests.support.page_client import PageClient
from zagent.actions.channels.mail.threads import ensure_thread
from zagent.domain.agreements import template
from zagent.gateways.documents import read_document
from zagent.store import rooms
from zagent.store.agreements import frozen_agreements
from zagent.store.channels.mail import threads
from zagent.store.deals import offers

PDF_HEADERS = {"Accept": "application/pdf"}


def download_pdf(person, offer, query=""):
    return person.request("GET", f"/offers/{offer['id']}/agreement{query}", PDF_HEADERS).content


def extract_text(pdf):
    return " ".join(read_document("a.pdf", pdf).text.split())


def get_record(person, offer, query=""):
    return person.get(f"/offers/{offer['id']}/signatures{query}")


def test_both_sides_are_emailed_the_signed_pdf_even_after_reading_the_page(mail_driver):
    harness = mail_driver.harness
    deal = harness.create_deal(mail_driver.talent, harness.create_brand(email="dana@nimbus.test"))
    offer = deal.book()
    for person in (deal.talent, deal.brand):
        PageClient(person).fetch_page(f"/dashboard/conversations/{deal.id}")

    harness.advance_time(seconds=10)

    pdf = download_pdf(deal.talent, offer)
    for address in ("dana@nimbus.test", TALENT_ADDRESS):
        (attachment,) = mail_driver.get_last_email_to(address).attachments
        assert (attachment.filename, attachment.content) == (
            "Signed agreement.pdf",
            pdf,
        )
    text = extract_text(pdf)
    assert "Audit trail" in text and "d***@nimbus.test" in text
    assert "draft" not in text.lower()


def test_both_sign_the_text_that_the_brand_read(create_harness, database_url, monkeypatch):
    deal = create_harness(database_url=database_url).create_deal()
    deal.talent.put("/legal-details", {"address": "1 Quay"})
    deal.visitor.propose(build_terms())
    offer = deal.visitor.find_offer()
    shown_text = deal.brand.get(f"/offers/{offer['id']}/agreement")["text"]
    deal.visitor.approve()
    draft_text = extract_text(download_pdf(deal.brand, offer))
    assert "Draft" in draft_text and "Not signed" in draft_text
    assert "Quay" not in draft_text + str(get_record(deal.brand, offer))

    monkeypatch.setattr(template, "_SIGNABLE_DISCLAIMER", "Reworded by a later release.")
    deal.host.approve()

    record = get_record(deal.talent, offer)
    expected_hash = hashlib.sha256(shown_text.encode()).hexdigest()
    assert (record["status"], record["signed_text"]) == ("signed", shown_text)
    assert [item["document_hash"] for item in record["signatures"]] == [expected_hash] * 2
    pdf = download_pdf(deal.brand, offer)
    assert "1 Quay" in extract_text(pdf) and "Reworded" not in extract_text(pdf)
    monkeypatch.setattr("zagent.gateways.pdf._HEADING", None)
    assert download_pdf(deal.talent, offer) == pdf


def test_a_cancelled_agreement_is_stamped_and_its_signed_copy_is_unchanged(harness):
    deal = harness.create_deal()
    offer = deal.book()
    signed_pdf = download_pdf(deal.brand, offer)

    deal.brand.post(f"/offers/{offer['id']}/steps/cancel")

    assert "This deal was cancelled" in extract_text(download_pdf(deal.brand, offer))
    assert download_pdf(deal.brand, offer, "?as_signed=true") == signed_pdf
    page_path = f"/offers/{offer['id']}/agreement"
    assert PageClient(deal.talent).fetch_texts(page_path, ".stamp") == ["Cancelled"]


@pytest.mark.parametrize("status", ["rejected", "superseded"])
def test_a_version_that_was_never_booked_is_stamped_and_has_no_signed_copy(harness, status):
    deal = harness.create_deal()
    deal.visitor.propose(build_terms())
    offer = deal.visitor.approve()

    if status == "rejected":
        deal.talent.post(f"/offers/{offer['id']}/reject", {"version": 1})
    else:
        deal.visitor.propose(build_terms(fee=300000))
        assert get_record(deal.brand, offer)["signatures"] == []

    assert status.title() in extract_text(download_pdf(deal.brand, offer, "?version=1"))
    path = f"/offers/{offer['id']}/agreement"
    assert deal.brand.request("GET", f"{path}?as_signed=true", PDF_HEADERS).status_code == 404
    deal.brand.get(f"{path}?version=9", 404)


def sign_amendment(deal, offer):
    path = f"/offers/{offer['id']}"
    body = {"version": 1, "terms": {"due_on": "2027-04-14"}, "client_id": "1"}
    deal.brand.post(f"{path}/amend", body)
    assert get_record(deal.brand, offer, "?version=2")["status"] == "draft"
    for person in (deal.brand, deal.talent):
        person.post(f"{path}/approve", {"version": 2})


def test_an_amendment_has_its_own_signed_pdf_and_the_earlier_one_remains(mail_driver):
    deal = mail_driver.harness.create_deal(mail_driver.talent)
    offer = deal.book()
    first_pdf = download_pdf(deal.brand, offer)

    sign_amendment(deal, offer)
    mail_driver.harness.advance_time(seconds=10)

    second_pdf = download_pdf(deal.brand, offer)
    attachments = mail_driver.get_last_email_to(TALENT_ADDRESS).attachments
    assert attachments[-1].content == second_pdf
    assert "14 April 2027" in extract_text(second_pdf)
    assert get_record(deal.brand, offer)["status"] == "signed"
    assert get_record(deal.brand, offer, "?version=1")["status"] == "superseded"
    assert download_pdf(deal.brand, offer, "?version=1&as_signed=true") == first_pdf


def test_a_deal_signed_elsewhere_shows_no_signature(mail_driver):
    brand = {"name": "Nimbus", "email": "dana@nimbus.example.com"}
    body = {"brand": brand, "terms": build_terms(), "signed_externally": True, "client_id": "1"}
    room_id = mail_driver.talent.post("/deals", body)["room_id"]
    offer = PaneDriver(mail_driver.talent, room_id, "host").find_offer()

    record = get_record(mail_driver.talent, offer)
    assert (record["status"], record["signatures"]) == ("recorded", [])
    text = extract_text(download_pdf(mail_driver.talent, offer))
    assert "Mara Vale recorded this deal as signed elsewhere" in text
    assert "Signed on" not in text


def test_a_deal_booked_before_signatures_claims_none(harness):
    deal = harness.create_deal()
    offer = deal.book()

    def remove_signature_record(tx):
        tx.execute(frozen_agreements.table.delete())
        tx.execute(offers.approvals.table.update().values(document_hash=None))
        tx.execute(offers.versions.table.update().values(bills_at_booking=True))

    harness.write(remove_signature_record)

    record = get_record(deal.brand, offer)
    assert (record["status"], record["signatures"]) == ("booked", [])
    text = extract_text(download_pdf(deal.brand, offer))
    assert template.DISCLAIMER in text
    assert "Signed" not in text and "Audit trail" not in text
    path = f"/offers/{offer['id']}/agreement"
    booked_agreement = deal.brand.get(path)
    sign_amendment(deal, offer)
    assert deal.brand.get(f"{path}?version=1") == booked_agreement


def test_a_cc_recipient_is_emailed_the_signed_pdf(mail_driver):
    deal = mail_driver.harness.create_deal(
        mail_driver.talent, mail_driver.harness.create_brand(email="dana@nimbus.example.com")
    )

    def add_cc_recipient(tx):
        thread = ensure_thread(tx, rooms.lock_room(tx, deal.id), "visitor")
        threads.update(tx, thread, cc=["lou@nimbus.example.com"])

    mail_driver.harness.write(add_cc_recipient)
    offer = deal.book()
    mail_driver.harness.advance_time(seconds=10)

    (attachment,) = mail_driver.get_last_email_to("lou@nimbus.example.com").attachments
    assert attachment.content == download_pdf(deal.brand, offer)
