"""Helpers that set up an agency with commission terms, and bill its talent's deals."""

from secrets import token_hex

import pypdfium2

from tests.support.harness import build_terms


def represent_talent(agency, talent, commission_percent=20, collects_payments=False):
    terms = {"commission_percent": commission_percent, "collects_payments": collects_payments}
    agency.post("/roster/requests", {"handle": talent.handle, **terms})
    talent.put(f"/agencies/{agency.handle}", {"can_approve": True, **terms})


def list_invoices(person, offer):
    return person.get(f"/offers/{offer['id']}/invoices")["invoices"]


def book_instalments(deal, *amounts, **overrides):
    """Book a deal whose instalments are all billed at booking, and return its offer."""
    schedule = [{"amount": amount, "trigger": "booking", "due_days": 7} for amount in amounts]
    return deal.book(build_terms(sum(amounts), payment_schedule=schedule, **overrides))


def record_payment(person, invoice, amount=None):
    body = {"amount": amount or invoice["total_amount"], "client_id": token_hex()}
    return person.post(f"/invoices/{invoice['id']}/payments", body)


def record_transfer(agency, talent, amount, status=None, **fields):
    body = {"amount": amount, "currency": "USD", "client_id": token_hex(), **fields}
    return agency.post(f"/statements/{talent.handle}/transfers", body, status)


def get_statement_line(person, month="2027-01"):
    [line] = person.get("/statements", month=month)["lines"]
    return line


def extract_pdf_text(content):
    return " ".join(page.get_textpage().get_text_range() for page in pypdfium2.PdfDocument(content))
