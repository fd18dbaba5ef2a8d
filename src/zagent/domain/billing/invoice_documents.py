"""The text of invoices and credit notes."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from zagent.domain.billing.invoices import CreditNote, Invoice, InvoiceParties
from zagent.domain.core.blocks import (
    Block,
    Fields,
    Heading,
    Note,
    Paragraph,
    Parties,
    Party,
    Stamp,
    Table,
    Totals,
)
from zagent.domain.core.documents import Document
from zagent.domain.core.money import format_money, format_table_amount
from zagent.domain.terms.terms import (
    Terms,
    describe_deliverables,
    format_long_date,
    list_term_rows,
)

_RIGHTS_TERMS = ("paid_usage_days", "organic_usage_days", "whitelisting_days", "exclusivity_days")


@dataclass(frozen=True)
class BillingDocument(Document):
    number: str

    @classmethod
    def from_blocks(cls, number: str, title: str, blocks: Sequence[Block]) -> BillingDocument:
        filename = f"{title.replace(' ', '-').replace('/', '-')}.pdf"
        return cls(filename[0].lower() + filename[1:], title, blocks, number)


@dataclass(frozen=True)
class InvoiceState:
    label: str
    tone: str
    detail: str = ""


def describe_work(terms: Terms) -> str:
    """Return the deliverables and each right, on separate lines."""
    rights = [
        f"{label}: {days}"
        for name, label, days in list_term_rows(terms)
        if name in _RIGHTS_TERMS and getattr(terms, name)
    ]
    return "\n".join([describe_deliverables(terms.deliverables or ()), *rights])


def describe_instalment(terms: Terms, position: int, instalment_count: int) -> str:
    heading = f"Instalment {position} of {instalment_count}\n" if instalment_count > 1 else ""
    return heading + describe_work(terms)


def describe_draft(invoice: Invoice) -> str:
    total = format_money(invoice.total_amount, invoice.currency)
    return f"The invoice for {total} is ready to send"


def describe_invoice_state(invoice: Invoice, today: date) -> InvoiceState:
    balance = format_money(abs(invoice.balance), invoice.currency)
    if invoice.status == "scheduled":
        when = format_long_date(invoice.trigger_on) if invoice.trigger_on else invoice.trigger
        return InvoiceState("Scheduled", "neutral", f"To be invoiced on {when}")
    if invoice.status == "draft":
        return InvoiceState("Not sent", "neutral", f"Due {_describe_due_days(invoice.due_days)}")
    if invoice.balance < 0:
        return InvoiceState("Refund due", "warn", f"{balance} to pay back")
    if invoice.status != "sent":
        is_paid = invoice.status == "paid"
        return InvoiceState("Paid", "good") if is_paid else InvoiceState("Void", "neutral")
    detail = f"{balance} due {format_long_date(invoice.due_on) if invoice.due_on else ''}".strip()
    if invoice.due_on and invoice.due_on < today:
        return InvoiceState("Overdue", "bad", detail)
    return InvoiceState("Part paid" if invoice.paid_amount else "Sent", "info", detail)


def _describe_due_days(due_days: int) -> str:
    if not due_days:
        return "on the invoice date"
    return f"{due_days} day{'s' if due_days > 1 else ''} after the invoice date"


def _build_header(parties: InvoiceParties, fields: list[tuple[str, str]]) -> list[Block]:
    party_columns = tuple(
        Party(role, details.legal_name, "\n".join(details.list_detail_lines()))
        for role, details in (("From", parties.issuer), ("To", parties.customer))
    )
    references = ("Talent", parties.talent_name), ("PO number", parties.po_number)
    return [Parties(party_columns), Fields((*fields, *(row for row in references if row[1])))]


def _list_total_rows(
    invoice: Invoice, net_amount: int, tax_amount: int, total_label: str
) -> list[tuple[str, int]]:
    tax_rows = [("Subtotal", net_amount), (f"Tax at {invoice.tax_percent:g}%", tax_amount)]
    total_row = f"{total_label} ({invoice.currency})", net_amount + tax_amount
    return [*tax_rows, total_row] if invoice.tax_percent else [total_row]


def _list_balance_rows(
    invoice: Invoice, credit_notes: Sequence[CreditNote]
) -> list[tuple[str, int]]:
    rows = [
        (f"Less credit note {note.number}", note.net_amount + note.tax_amount)
        for note in credit_notes
    ]
    if invoice.paid_amount:
        rows.append(("Less payments received", invoice.paid_amount))
    if rows:
        rows.append(("Refund due" if invoice.balance < 0 else "Balance due", abs(invoice.balance)))
    return rows


def _build_amount_blocks(
    description: str, net_amount: int, total_rows: list[tuple[str, int]], currency: str
) -> list[Block]:
    line = description, format_table_amount(net_amount, currency)
    return [
        Table((line,), header=("Description", "Amount"), has_amount_column=True),
        Totals(
            tuple((label, format_table_amount(amount, currency)) for label, amount in total_rows)
        ),
    ]


def build_invoice_document(
    invoice: Invoice,
    parties: InvoiceParties,
    credit_notes: Sequence[CreditNote],
    can_be_paid: bool,
) -> BillingDocument:
    """Return the invoice, marked pro forma until it is issued.

    `can_be_paid` is false once the issuer has deleted their account.
    """
    number = invoice.number or f"PRO-FORMA-{invoice.id[-6:].upper()}"
    if invoice.issued_on:
        due_text = format_long_date(invoice.due_on) if invoice.due_on else "No date was agreed"
        facts = [("Invoice date", format_long_date(invoice.issued_on)), ("Payment due", due_text)]
    else:
        facts = [("Payment due", _describe_due_days(invoice.due_days).capitalize())]
    total_rows = [
        *_list_total_rows(invoice, invoice.net_amount, invoice.tax_amount, "Total"),
        *_list_balance_rows(invoice, credit_notes),
    ]
    blocks = [
        *_build_header(parties, facts),
        *_build_amount_blocks(
            invoice.description, invoice.net_amount, total_rows, invoice.currency
        ),
    ]
    if invoice.status == "void":
        blocks = [Stamp("Cancelled", "bad"), *blocks, Paragraph("Do not pay this invoice.")]
    elif invoice.balance <= 0:
        blocks = [Stamp("Paid", "good"), *blocks, Paragraph("Nothing more to pay.")]
    elif can_be_paid:
        issuer_name = parties.issuer.legal_name
        blocks += [
            Heading("How to pay"),
            Paragraph(parties.payment_details or f"Ask {issuer_name} for their payment details."),
            Paragraph(f"Quote {number} with your payment."),
        ]
    else:
        blocks += [Heading("Closed"), Paragraph("The issuer can no longer be paid here.")]
    notes = [f"For offer {invoice.offer_id}."]
    if not invoice.tax_percent:
        notes.append("No tax is added to the agreed fee.")
    if not invoice.is_issued:
        notes.insert(0, "Pro forma: this is not a tax invoice, and has not been issued.")
    title = f"Invoice {number}" if invoice.is_issued else "Pro forma invoice"
    return BillingDocument.from_blocks(number, title, [*blocks, Note(" ".join(notes))])


def build_credit_note_document(invoice: Invoice, credit_note: CreditNote) -> BillingDocument:
    assert invoice.parties and invoice.issued_on
    facts = [
        ("Date", format_long_date(credit_note.issued_on)),
        ("Credits invoice", f"{invoice.number} of {format_long_date(invoice.issued_on)}"),
    ]
    net_amount = credit_note.net_amount
    total_rows = _list_total_rows(invoice, net_amount, credit_note.tax_amount, "Total credit")
    blocks = [
        *_build_header(invoice.parties, facts),
        *_build_amount_blocks(credit_note.reason, net_amount, total_rows, invoice.currency),
        Note(f"For offer {invoice.offer_id}."),
    ]
    return BillingDocument.from_blocks(
        credit_note.number, f"Credit note {credit_note.number}", blocks
    )
