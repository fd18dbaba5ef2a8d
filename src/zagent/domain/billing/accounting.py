"""Invoices and credit notes as the rows that Xero, QuickBooks and a spreadsheet read."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from itertools import batched
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from zagent.domain.billing.invoice_documents import describe_invoice_state
from zagent.domain.billing.invoices import CreditNote, Invoice, InvoiceParties
from zagent.domain.core.money import to_major_units
from zagent.domain.core.values import Day, Name, Value

_DATE_PATTERNS = {"dmy": "%d/%m/%Y", "mdy": "%m/%d/%Y", "ymd": "%Y-%m-%d"}
_MAX_DOCUMENTS_PER_FILE = {"xero": 500, "quickbooks": 100}
_XERO_ADDRESS_LINE_COUNT = 4
_XERO_HEADER = (
    "*ContactName,EmailAddress,POAddressLine1,POAddressLine2,POAddressLine3,POAddressLine4,POCity,"
    "PORegion,POPostalCode,POCountry,*InvoiceNumber,Reference,*InvoiceDate,*DueDate,Total,"
    "InventoryItemCode,*Description,*Quantity,*UnitAmount,Discount,*AccountCode,*TaxType,TaxAmount,"
    "TrackingName1,TrackingOption1,TrackingName2,TrackingOption2,Currency,BrandingTheme"
)
_QUICKBOOKS_HEADER = (
    "*InvoiceNo,*Customer,*InvoiceDate,*DueDate,Terms,Location,Memo,Item(Product/Service),"
    "ItemDescription,ItemQuantity,ItemRate,*ItemAmount,ItemTaxCode,ItemTaxAmount,Currency"
)
_SPREADSHEET_HEADER = (
    "Type,Number,Status,Issuer,Talent,Customer,PO number,Description,Issued on,Due on,Currency,"
    "Net,Tax,Total,Paid,Balance"
)

Row = dict[str, object]


class ExportOptions(Value):
    format: Literal["xero", "quickbooks", "spreadsheet"] = "spreadsheet"
    starts_on: Day | None = None
    ends_on: Day | None = None
    date_format: Literal["dmy", "mdy", "ymd"] = "ymd"
    account_code: Annotated[Name, Field(description="Xero's revenue account.")] = "200"
    item_name: Annotated[Name, Field(description="QuickBooks' product or service.")] = "Services"
    tax_name: Annotated[Name, Field(description="`{rate}` is the percentage.")] = "Tax on Sales"
    no_tax_name: Name = "Tax Exempt"

    @model_validator(mode="after")
    def _validate_period(self) -> Self:
        if self.starts_on and self.ends_on and self.ends_on < self.starts_on:
            raise ValueError(f"the period ends on {self.ends_on}, before {self.starts_on}")
        return self

    def format_date(self, day: date | None) -> str:
        return day.strftime(_DATE_PATTERNS[self.date_format]) if day else ""

    def format_tax_name(self, tax_percent: float) -> str:
        if not tax_percent:
            return self.no_tax_name
        return self.tax_name.replace("{rate}", f"{tax_percent:g}")


@dataclass(frozen=True, slots=True)
class ExportedDocument:
    """An issued invoice or, with `credit_note`, a credit note against it."""

    invoice: Invoice
    parties: InvoiceParties
    talent_name: str
    billing_email: str | None
    credit_note: CreditNote | None = None

    @property
    def number(self) -> str | None:
        return (self.credit_note or self.invoice).number

    @property
    def issued_on(self) -> date | None:
        return (self.credit_note or self.invoice).issued_on

    @property
    def due_on(self) -> date | None:
        return self.credit_note.issued_on if self.credit_note else self.invoice.due_on

    @property
    def description(self) -> str:
        if self.credit_note:
            return f"Credit for {self.invoice.number}: {self.credit_note.reason}".rstrip(": ")
        return f"{self.talent_name}: {'; '.join(self.invoice.description.splitlines())}"

    @property
    def amounts(self) -> tuple[Decimal, Decimal]:
        """The net amount and the tax in major units, negative for a credit note."""
        source, sign = (self.credit_note, -1) if self.credit_note else (self.invoice, 1)
        return (
            to_major_units(sign * source.net_amount, self.invoice.currency),
            to_major_units(sign * source.tax_amount, self.invoice.currency),
        )


@dataclass(frozen=True)
class ExportTable:
    filename: str
    header: list[str]
    rows: list[list[object]]
    is_for_import: bool


def _build_xero_row(document: ExportedDocument, options: ExportOptions) -> Row:
    net_amount, tax_amount = document.amounts
    address_lines = document.parties.customer.address.split("\n", _XERO_ADDRESS_LINE_COUNT - 1)
    return {
        "*ContactName": document.parties.customer.legal_name,
        "EmailAddress": document.billing_email,
        **{
            f"POAddressLine{number}": line.replace("\n", ", ")
            for number, line in enumerate(address_lines, 1)
        },
        "*InvoiceNumber": document.number,
        "Reference": document.parties.po_number,
        "*InvoiceDate": options.format_date(document.issued_on),
        "*DueDate": options.format_date(document.due_on),
        "Total": net_amount + tax_amount,
        "*Description": document.description,
        "*Quantity": 1,
        "*UnitAmount": net_amount,
        "*AccountCode": options.account_code,
        "*TaxType": options.format_tax_name(document.invoice.tax_percent),
        "TaxAmount": tax_amount,
        "Currency": document.invoice.currency,
    }


def _build_quickbooks_row(document: ExportedDocument, options: ExportOptions) -> Row:
    net_amount, tax_amount = document.amounts
    return {
        "*InvoiceNo": document.number,
        "*Customer": document.parties.customer.legal_name,
        "*InvoiceDate": options.format_date(document.issued_on),
        "*DueDate": options.format_date(document.due_on),
        "Memo": document.parties.po_number,
        "Item(Product/Service)": options.item_name,
        "ItemDescription": document.description,
        "ItemQuantity": 1,
        "ItemRate": net_amount,
        "*ItemAmount": net_amount,
        "ItemTaxCode": options.format_tax_name(document.invoice.tax_percent),
        "ItemTaxAmount": tax_amount,
        "Currency": document.invoice.currency,
    }


def _build_spreadsheet_row(document: ExportedDocument, options: ExportOptions, today: date) -> Row:
    invoice, (net_amount, tax_amount) = document.invoice, document.amounts
    row: Row = {
        "Type": "Credit note",
        "Number": document.number,
        "Issuer": document.parties.issuer.legal_name,
        "Talent": document.talent_name,
        "Customer": document.parties.customer.legal_name,
        "PO number": document.parties.po_number,
        "Description": document.description,
        "Issued on": options.format_date(document.issued_on),
        "Currency": invoice.currency,
        "Net": net_amount,
        "Tax": tax_amount,
        "Total": net_amount + tax_amount,
    }
    if document.credit_note:
        return row
    return row | {
        "Type": "Invoice",
        "Status": describe_invoice_state(invoice, today).label,
        "Due on": options.format_date(invoice.due_on),
        "Paid": to_major_units(invoice.paid_amount, invoice.currency),
        "Balance": to_major_units(invoice.balance, invoice.currency),
    }


def _build_table(name: str, header_line: str, rows: Sequence[Row]) -> ExportTable:
    header = header_line.split(",")
    cells = [[row.get(column) for column in header] for row in rows]
    return ExportTable(f"{name}.csv", header, cells, header_line != _SPREADSHEET_HEADER)


def build_export_tables(
    documents: Sequence[ExportedDocument], options: ExportOptions, today: date
) -> list[ExportTable]:
    """Return one table for each file. A document is one row, so no row limit is reached."""

    def build_spreadsheet(name: str, listed_documents: Sequence[ExportedDocument]) -> ExportTable:
        rows = [_build_spreadsheet_row(document, options, today) for document in listed_documents]
        return _build_table(name, _SPREADSHEET_HEADER, rows)

    if options.format == "spreadsheet":
        return [build_spreadsheet("invoices", documents)]
    extra_tables = []
    if options.format == "xero":
        header, rows = _XERO_HEADER, [_build_xero_row(document, options) for document in documents]
    else:
        # QuickBooks imports no negative lines.
        header = _QUICKBOOKS_HEADER
        rows = [
            _build_quickbooks_row(document, options)
            for document in documents
            if not document.credit_note
        ]
        if credit_notes := [document for document in documents if document.credit_note]:
            extra_tables.append(build_spreadsheet("credit-notes-to-enter-manually", credit_notes))
    batches = list(batched(rows, _MAX_DOCUMENTS_PER_FILE[options.format], strict=False)) or [()]
    suffixes = [f"-{index + 1}" for index in range(len(batches))] if batches[1:] else [""]
    return [
        _build_table(f"{options.format}-invoices{suffix}", header, batch)
        for suffix, batch in zip(suffixes, batches, strict=True)
    ] + extra_tables
