"""Issued invoices and credit notes, for exports."""

from datetime import date

import sqlalchemy as sa

from zagent.domain.accounts.accounts import Account
from zagent.domain.billing.accounting import ExportedDocument
from zagent.domain.billing.invoices import CreditNote, Invoice
from zagent.store.billing.invoices import credit_notes, deal_billings, invoices
from zagent.store.core.transaction import Transaction
from zagent.store.queries.dashboard import build_ownership_condition
from zagent.store.queries.statements import select_account_name

_INVOICE_COLUMN_COUNT = len(invoices.select.selected_columns)


def list_exported_documents(
    tx: Transaction, account: Account, starts_on: date, ends_on: date, *, is_issuer_only: bool
) -> list[ExportedDocument]:
    """Return the period's invoices, then its credit notes, each in order of issue."""
    is_visible = invoices.c.issuer_id == account.id
    if not is_issuer_only:
        is_visible |= build_ownership_condition(invoices.c.talent_id, account.role, account.id)
    query = (
        invoices.select.add_columns(
            select_account_name(invoices.c.talent_id), deal_billings.c.billing_email
        )
        .join_from(
            invoices.table, deal_billings.table, deal_billings.c.offer_id == invoices.c.offer_id
        )
        .where(is_visible)
    )
    credit_note_query = query.add_columns(*credit_notes.select.selected_columns).join(
        credit_notes.table, credit_notes.c.invoice_id == invoices.c.id
    )
    documents = []
    for source_query, columns in (query, invoices.c), (credit_note_query, credit_notes.c):
        period_query = source_query.where(columns.issued_on.between(starts_on, ends_on)).order_by(
            columns.issued_on, sa.func.length(columns.number), columns.number, columns.id
        )
        for row in tx.execute(period_query).rows:
            invoice = Invoice(*row[:_INVOICE_COLUMN_COUNT])
            talent_name, email, *credit_values = row[_INVOICE_COLUMN_COUNT:]
            credit_note = CreditNote(*credit_values) if credit_values else None
            assert invoice.parties
            documents.append(
                ExportedDocument(invoice, invoice.parties, talent_name, email, credit_note)
            )
    return documents
