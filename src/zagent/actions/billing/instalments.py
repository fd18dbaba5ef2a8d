"""Creates a booked deal's invoices, and drafts each one when it is due.

Callers hold the room lock, which covers every invoice of the deal.
"""

from datetime import UTC, date, datetime, time

from zagent.actions.core.authorization import has_deleted_party
from zagent.actions.core.container import Services
from zagent.actions.core.jobs import CheckFollowUps, DraftDueInvoices
from zagent.domain.billing.invoices import DealBilling, Invoice, InvoiceKind
from zagent.domain.billing.schedule import calculate_tax, derive_instalments
from zagent.domain.deals.offer import Offer
from zagent.domain.terms.schedule import Instalment
from zagent.store import rooms
from zagent.store.billing.invoice_settings import load_invoice_settings
from zagent.store.billing.invoices import deal_billings, invoices, list_deal_invoices
from zagent.store.core import jobs
from zagent.store.core.columns import generate_id
from zagent.store.core.jobs import JobRow
from zagent.store.core.transaction import Transaction
from zagent.store.deals.offers import offers, versions
lazy from zagent.actions.billing.commission import freeze_commission
lazy from zagent.actions.billing.invoice_delivery import deliver_invoice
lazy from zagent.domain.billing.invoice_documents import describe_instalment


def create_invoices(tx: Transaction, offer: Offer) -> None:
    """Freeze who bills the deal, and create an invoice for each instalment."""
    if offer.is_demo:
        return
    terms, version = offer.terms, versions.get_or_raise(tx, offer.id, offer.version)
    customer = version.brand_details.model_copy(
        update={
            "legal_name": terms.billing_name or version.brand_legal_name,
            "address": terms.billing_address or version.brand_details.address,
        }
    )
    billing = DealBilling(
        offer.id, offer.talent_id, customer, terms.billing_email, terms.po_number or ""
    )
    if details := offer.signer_details:
        given_fields = details.company.model_dump(exclude_defaults=True)
        billing.customer = billing.customer.model_copy(update=given_fields)
        billing.po_number = details.po_number or billing.po_number
    deal_billings.insert(tx, freeze_commission(tx, offer, billing))
    instalments = derive_instalments(terms, bills_at_booking=version.bills_at_booking)
    for position, instalment in enumerate(instalments, 1):
        description = describe_instalment(terms, position, len(instalments))
        add_invoice(tx, offer, "instalment", description, instalment)
    draft_due_invoices(tx, offer)


def add_invoice(
    tx: Transaction, offer: Offer, kind: InvoiceKind, description: str, instalment: Instalment
) -> Invoice:
    """Append a scheduled invoice. `draft_due_invoices` drafts it once its trigger has occurred."""
    positions = (invoice.position for invoice in list_deal_invoices(tx, offer.id))
    invoice = Invoice(
        id=generate_id("in"),
        offer_id=offer.id,
        room_id=offer.room_id,
        talent_id=offer.talent_id,
        brand_id=offer.brand_id,
        issuer_id=deal_billings.get_or_raise(tx, offer.id).issuer_id,
        position=max(positions, default=0) + 1,
        kind=kind,
        description=description,
        trigger=instalment.trigger,
        trigger_on=instalment.date,
        due_days=instalment.due_days,
        currency=offer.terms.currency or "",
        net_amount=instalment.amount,
        tax_percent=offer.terms.tax_percent or 0,
        tax_amount=calculate_tax(instalment.amount, offer.terms.tax_percent),
        status="scheduled",
        created_at=tx.now,
    )
    return invoices.insert(tx, invoice)


def _is_triggered(invoice: Invoice, today: date, is_delivered: bool) -> bool:
    if invoice.trigger_on:
        return invoice.trigger_on <= today
    return invoice.trigger == "booking" or is_delivered


def draft_due_invoices(
    tx: Transaction, offer: Offer, *, is_delivered: bool = False
) -> list[Invoice]:
    """Draft and return the scheduled invoices whose trigger has occurred, and reset the timer.

    They are also sent if the issuer has opted in, unless the deal is in dispute.
    """
    scheduled_invoices = [
        invoice for invoice in list_deal_invoices(tx, offer.id) if invoice.status == "scheduled"
    ]
    today = tx.now.date()
    drafts = [
        invoices.update(tx, invoice, status="draft")
        for invoice in scheduled_invoices
        if _is_triggered(invoice, today, is_delivered)
    ]
    for invoice in drafts:
        is_automatic = load_invoice_settings(tx, invoice.issuer_id).sends_automatically
        if is_automatic and offer.status != "DISPUTED":
            deliver_invoice(tx, rooms.lock_room(tx, offer.room_id), invoice)
    trigger_dates = (invoice.trigger_on for invoice in scheduled_invoices)
    if next_date := min((day for day in trigger_dates if day and day > today), default=None):
        delay = datetime.combine(next_date, time(), UTC) - tx.now
        jobs.enqueue_job(tx, DraftDueInvoices(offer.room_id, offer.id), delay)
    return drafts


async def run_draft_invoices_job(
    services: Services, job: DraftDueInvoices, job_row: JobRow
) -> None:
    def draft_invoices(tx: Transaction) -> None:
        room = rooms.lock_room(tx, job.room_id)
        if not has_deleted_party(tx, room):
            draft_due_invoices(tx, offers.get_or_raise(tx, job.offer_id))
            jobs.enqueue_job(tx, CheckFollowUps(room.id))  # It announces the drafts.

    await services.worker.finish(job_row, draft_invoices)
