import email
import random
from concurrent.futures import ThreadPoolExecutor

import pypdfium2
import pytest

from tests.support.booking_driver import BookingDriver
from tests.support.follow_ups import collect_new_texts
from tests.support.harness import MANDATE, build_terms
from tests.support.mail_driver import BRAND_ADDRESS, FROM_ADDRESS, SITE_URL
from tests.support.mail_servers import SmtpServer

ACCOUNTS_ADDRESS = "accounts@pan.example.com"
TAX_FORM = {"file": ("W-8BEN.pdf", b"%PDF-1.4 tax form")}


@pytest.fixture
def smtp():
    with SmtpServer() as server:
        yield server


@pytest.fixture
def mail_harness(create_harness, smtp):
    return create_harness(smtp_url=smtp.url, mail_from=FROM_ADDRESS, public_url=SITE_URL)


def book_deal(harness, terms, talent=None):
    brand = harness.create_brand(email=BRAND_ADDRESS)
    return BookingDriver(harness, terms, deal=harness.create_deal(talent, brand))


def list_billing_emails(smtp, address):
    """Return the subject and the attachments by name of each billing email to `address`."""
    return [
        (
            received.mail.subject,
            {
                part.get_filename(): part.get_payload(decode=True)
                for part in email.message_from_bytes(received.raw).walk()
                if part.get_filename()
            },
        )
        for received in smtp.received
        if address in received.recipients and " from " in received.mail.subject
    ]


def extract_pdf_text(content):
    return pypdfium2.PdfDocument(content)[0].get_textpage().get_text_range()


def build_schedule(*instalments):
    return [
        dict(zip(("amount", "trigger", "due_days", "date"), values, strict=False))
        for values in instalments
    ]


def test_situation_22_the_invoice_goes_to_the_accounts_team_with_tax_and_po(mail_harness, smtp):
    talent = mail_harness.create_talent(mandate=MANDATE | {"currency": "GBP", "tax_percent": 20})
    talent.put(
        "/mandate", talent.get("/mandate") | {"rates": [MANDATE["rates"][0] | {"ask": 250000}]}
    )
    talent.put("/legal-details", {"legal_name": "Vale Ltd", "address": "1 Road", "tax_id": "GB12"})
    talent.put("/payouts", {"payment_details": "Sort code 11-22-33"})
    talent.put("/invoice-settings", {"prefix": "MV-", "next_number": 41})
    talent.call("POST", "/invoice-settings/attachments", files=TAX_FORM)
    billing = {"billing_name": "Pan & Co Ltd", "billing_email": ACCOUNTS_ADDRESS}
    booking = book_deal(mail_harness, build_terms(250000, currency="GBP", **billing), talent)
    booking.brand.put(f"{booking.path}/billing", {"po_number": "4471", "billing_address": "9 Quay"})
    assert "Pro forma" in booking.brand.get(f"{booking.path}/invoice")["text"]

    booking.submit_step(talent, "deliver", "Posted")
    invoice = booking.send_invoice()
    assert booking.send_invoice() == invoice
    mail_harness.advance_time(minutes=10)

    assert (invoice["number"], invoice["total_amount"]) == ("MV-0041", 300000)
    [(subject, files)] = list_billing_emails(smtp, ACCOUNTS_ADDRESS)
    assert len(smtp.list_emails_to(ACCOUNTS_ADDRESS)) == 1
    assert subject == "Invoice MV-0041 from Vale Ltd (PO 4471)"
    assert list(files) == ["invoice-MV-0041.pdf", "W-8BEN.pdf"]
    text = extract_pdf_text(files["invoice-MV-0041.pdf"])
    for expected in ("Pan & Co Ltd", "9 Quay", "4471", "GB12", "£2,500", "£3,000", "11-22-33"):
        assert expected in text
    assert list_billing_emails(smtp, BRAND_ADDRESS) == []

    path = f"/invoices/{invoice['id']}"
    frozen = booking.brand.get(path)
    talent.put("/legal-details", {"legal_name": "Other Ltd"})
    talent.put("/payouts", {"payment_details": "Another bank"})
    talent.put(f"{booking.path}/billing", {"po_number": "9999"})
    assert booking.brand.get(path) == frozen and frozen["sending"] is None
    assert (
        "MV-0041 has been issued"
        in talent.put("/invoice-settings", {"next_number": 7}, 422)["detail"]
    )


def test_situation_20_the_balance_is_neither_billed_nor_chased_before_the_post(mail_harness, smtp):
    schedule = build_schedule((425000, "booking", 7), (425000, "delivery", 30))
    terms = build_terms(850000, 3, payment_schedule=schedule, due_on="2027-12-01")
    booking = book_deal(mail_harness, terms)
    talent, brand_pane = booking.talent, booking.deal.visitor
    [item] = [i for i in talent.get("/action-items")["action_items"] if i["kind"] == "invoice"]
    assert item["text"] == "The invoice for $4,250 is ready to send"
    assert collect_new_texts(brand_pane, mail_harness, days=40) == []

    path = f"/invoices/{booking.send_invoice()['id']}"
    talent.post(f"{path}/payments", {"amount": 200000, "client_id": "first"})
    talent.put(f"{path}/reminders", {"enabled": False})
    assert collect_new_texts(brand_pane, mail_harness, days=10) == []
    talent.put(f"{path}/reminders", {"enabled": True})
    assert collect_new_texts(brand_pane, mail_harness, days=2) == [
        "Overdue: Pay $2,250, due 20 February 2027."
    ]
    assert "The balance is $2,250" in smtp.list_emails_to(BRAND_ADDRESS)[-1].body
    talent.post(f"{path}/payments", {"amount": 225000, "client_id": "second"})
    assert collect_new_texts(brand_pane, mail_harness, days=100) == []
    assert [(i["status"], i["number"]) for i in booking.list_invoices()] == [
        ("paid", "INV-0001"),
        ("scheduled", None),
    ]

    booking.submit_step(talent, "deliver", "Posted")
    assert booking.list_invoices()[1]["status"] == "draft"
    assert booking.send_invoice(1)["due_on"] == "2027-07-05"


def test_a_dated_invoice_is_drafted_on_its_date_and_sent_if_the_owner_opted_in(harness):
    schedule = build_schedule((140000, "date", 7, "2027-01-10"), (140000, "date", 7, "2027-02-10"))
    booking = BookingDriver(harness, build_terms(payment_schedule=schedule))
    assert collect_new_texts(booking.deal.host, harness, days=5) == []
    assert collect_new_texts(booking.deal.host, harness, days=1) == [
        "The invoice for $1,400 is ready to send."
    ]
    booking.talent.put("/invoice-settings", {"sends_automatically": True})

    harness.advance_time(days=35)

    assert [(i["status"], i["due_on"]) for i in booking.list_invoices()] == [
        ("draft", None),
        ("sent", "2027-02-17"),
    ]


def test_a_refused_email_is_shown_to_the_issuer_who_can_send_it_elsewhere(mail_harness, smtp):
    smtp.rejections[ACCOUNTS_ADDRESS] = "550 No such user"
    booking = book_deal(mail_harness, build_terms(billing_email=ACCOUNTS_ADDRESS))
    talent, path = booking.talent, f"/invoices/{booking.send_invoice()['id']}"
    sending = talent.get(path)["sending"]
    assert f"not delivered to {ACCOUNTS_ADDRESS}" in sending["email_error"]
    assert sending["email_error"] in booking.deal.host.list_message_texts()
    assert sending["email_error"] in [
        i["text"] for i in talent.get("/action-items")["action_items"]
    ]

    booking.brand.put(f"{booking.path}/billing", {"billing_email": None})
    stale_error = talent.post(f"{path}/send", {"fingerprint": sending["fingerprint"]}, 409)
    assert stale_error["code"] == "stale_invoice"
    assert talent.post(f"{path}/send")["number"] == "INV-0001"
    assert len(list_billing_emails(smtp, BRAND_ADDRESS)) == 1
    assert talent.get(path)["sending"]["email_error"] is None
    for _ in range(3):
        talent.post(f"{path}/send", {"resend": True})
    talent.post(f"{path}/send", {"resend": True}, 429)


def test_credit_notes_have_their_own_sequence_and_sum_to_the_invoice(mail_harness, smtp):
    booking = book_deal(mail_harness, build_terms(280001, tax_percent=17.5))
    path = f"/invoices/{booking.list_invoices()[0]['id']}"

    def create_credit_note(net_amount, status=None):
        body = {"net_amount": net_amount, "reason": "Discount", "client_id": str(net_amount)}
        return booking.talent.post(f"{path}/credit-notes", body, status)

    assert create_credit_note(100, 409)["code"] == "invoice_not_sent"
    invoice = booking.send_invoice()
    for net_amount, text in ((-500, "$5"), (300000, "$3,000")):
        detail = create_credit_note(net_amount, 422)["detail"]
        assert text in detail and "$2,800.01" in detail
    amounts = random.Random(16).sample(range(1, 50000), 4)
    notes = [create_credit_note(amount) for amount in (*amounts, 280001 - sum(amounts))]

    assert create_credit_note(amounts[0]) == notes[0]
    assert [note["number"] for note in notes] == [f"CN-000{n}" for n in range(1, 6)]
    assert sum(n["net_amount"] + n["tax_amount"] for n in notes) == invoice["total_amount"]
    assert booking.talent.post(f"{path}/send", status=409)["code"] == "invoice_void"
    _, files = list_billing_emails(smtp, BRAND_ADDRESS)[1]
    assert "INV-0001" in extract_pdf_text(files["credit-note-CN-0001.pdf"])


def test_concurrent_sends_neither_skip_nor_repeat_a_number(create_harness, database_url):
    harness = create_harness(database_url=database_url)
    talent = harness.create_talent()
    terms = build_terms(payment_schedule=build_schedule(*[(70000, "booking", 7)] * 4))
    bookings = [BookingDriver(harness, terms, deal=harness.create_deal(talent)) for _ in range(4)]
    invoice_ids = [invoice["id"] for booking in bookings for invoice in booking.list_invoices()] * 2
    random.Random(16).shuffle(invoice_ids)

    def send_invoice(invoice_id):
        response = talent.request("POST", f"/invoices/{invoice_id}/send")
        return invoice_id, response.raise_for_status().json()["number"]

    with ThreadPoolExecutor(8) as pool:
        numbered_ids = set(pool.map(send_invoice, invoice_ids))

    assert sorted(number for _, number in numbered_ids) == [f"INV-{n:04}" for n in range(1, 17)]


def test_invalid_settings_and_attachments_are_refused_with_the_reason(harness):
    talent = harness.create_talent()
    for prefix in ("A1", "CN-", 'A"B'):
        assert prefix in talent.put("/invoice-settings", {"prefix": prefix}, 422)["detail"]
    path = "/invoice-settings/attachments"
    talent.call("POST", path, status=422, files={"file": ("a.pdf", b"MZ")})
    talent.call("POST", path, status=413, files={"file": ("a.pdf", b"%PDF-" + bytes(3 << 20))})
    files = [{"file": (f"{number}.pdf", b"%PDF-")} for number in range(3)]
    attachment, *_ = [talent.call("POST", path, files=file) for file in files]
    talent.call("POST", path, status=409, files=TAX_FORM)
    talent.delete(f"{path}/{attachment['id']}")
    settings = talent.get("/invoice-settings")
    assert (settings["next_number"], len(settings["attachments"])) == (1, 2)


def test_a_deal_signed_elsewhere_is_invoiced_and_reminded_by_email(mail_harness, smtp):
    talent = mail_harness.create_talent()
    body = {
        "brand": {"name": "Pan", "email": BRAND_ADDRESS},
        "terms": build_terms(payment_days=7),
        "signed_externally": True,
        "client_id": "recorded",
    }
    offer = talent.get(f"/rooms/{talent.post('/deals', body)['room_id']}/offer")
    [invoice] = talent.get(f"/offers/{offer['id']}/invoices")["invoices"]
    talent.post(f"/invoices/{invoice['id']}/send")

    mail_harness.advance_time(days=9)

    assert [subject for subject, _ in list_billing_emails(smtp, BRAND_ADDRESS)] == [
        "Invoice INV-0001 from Mara Vale",
        "Overdue: Invoice INV-0001 from Mara Vale",
    ]
