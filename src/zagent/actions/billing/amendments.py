"""Makes a deal's invoices and progress follow its amended terms."""

from dataclasses import replace
from itertools import zip_longest

from zagent.actions.billing.balances import apply_credit
from zagent.actions.billing.instalments import add_invoice, draft_due_invoices
from zagent.actions.billing.invoice_delivery import announce_credit_note
from zagent.actions.billing.progress import refresh_progress
from zagent.domain.billing.fulfilment import Progress
from zagent.domain.billing.invoice_documents import describe_instalment
from zagent.domain.billing.rescheduling import (
    list_issued_instalments,
    list_unsent_instalments,
    plan_billing,
)
from zagent.domain.billing.schedule import calculate_tax, derive_instalments
from zagent.domain.deals.offer import Offer
from zagent.domain.desk.amendment_pricing import has_added_work
from zagent.domain.rooms.rooms import Room
from zagent.domain.terms.terms import Terms
from zagent.store.billing import payments
from zagent.store.billing.invoices import deal_billings, invoices, list_deal_invoices
from zagent.store.core.transaction import Transaction
from zagent.store.deals.offers import versions


def _update_billing_details(tx: Transaction, offer: Offer, previous_terms: Terms) -> None:
    """Apply only the changed terms, because the details can also be edited after booking."""
    billing, terms = deal_billings.get_or_raise(tx, offer.id), offer.terms

    def select_changes(**term_names: str) -> dict[str, str]:
        return {
            field: value
            for field, name in term_names.items()
            if (value := getattr(terms, name)) != getattr(previous_terms, name) and value
        }

    customer_changes = select_changes(legal_name="billing_name", address="billing_address")
    deal_billings.update(
        tx,
        billing,
        customer=billing.customer.model_copy(update=customer_changes),
        **select_changes(billing_email="billing_email", po_number="po_number"),
    )


def _reschedule_invoices(tx: Transaction, room: Room, offer: Offer, previous_terms: Terms) -> None:
    """Recompute the unsent invoices, add one for a further increase, and credit any excess."""
    terms, version = offer.terms, versions.get_or_raise(tx, offer.id, offer.version)
    deal_invoices = list_deal_invoices(tx, offer.id)
    instalments = derive_instalments(terms, bills_at_booking=version.bills_at_booking)
    plan = plan_billing(instalments, previous_terms.fee or 0, deal_invoices)
    for invoice, net_amount in plan.credits:
        credit_note = apply_credit(tx, invoice, net_amount, f"Amendment, version {offer.version}")
        if invoice.sent_at:
            announce_credit_note(tx, room, invoice, credit_note)
    issued_count = len(list_issued_instalments(deal_invoices))
    instalment_count = issued_count + len(plan.unbilled_instalments)
    pairs = zip_longest(list_unsent_instalments(deal_invoices), plan.unbilled_instalments)
    for position, (unsent, instalment) in enumerate(pairs, issued_count + 1):
        description = describe_instalment(terms, position, instalment_count)
        if unsent and instalment:
            has_same_trigger = (instalment.trigger, instalment.date) == (
                unsent.trigger,
                unsent.trigger_on,
            )
            invoices.update(
                tx,
                unsent,
                status=unsent.status if has_same_trigger else "scheduled",
                description=description,
                trigger=instalment.trigger,
                trigger_on=instalment.date,
                due_days=instalment.due_days,
                net_amount=instalment.amount,
                tax_percent=terms.tax_percent or 0,
                tax_amount=calculate_tax(instalment.amount, terms.tax_percent),
            )
        elif instalment:
            add_invoice(tx, offer, "instalment", description, instalment)
        elif unsent:
            invoices.update(tx, unsent, status="void")


def _amend_progress(progress: Progress, previous_terms: Terms, terms: Terms) -> Progress:
    if terms.revisions is not None and terms.revisions != previous_terms.revisions:
        used_count = (previous_terms.revisions or 0) - (progress.revisions_left or 0)
        progress = replace(progress, revisions_left=max(terms.revisions - used_count, 0))
    return replace(progress, work="awaited") if has_added_work(previous_terms, terms) else progress


def apply_amended_terms(tx: Transaction, room: Room, offer: Offer, previous_terms: Terms) -> None:
    """Update the deal's progress and invoices. An issued invoice is never altered."""
    # A deal without a stored progress derives it from its terms.
    previous_progress = payments.load_progress(tx, replace(offer, terms=previous_terms))
    progress = _amend_progress(previous_progress, previous_terms, offer.terms)
    payments.save_progress(tx, offer.id, progress)
    if not offer.is_demo:
        _update_billing_details(tx, offer, previous_terms)
        _reschedule_invoices(tx, room, offer, previous_terms)
        draft_due_invoices(tx, offer, is_delivered=progress.work != "awaited")
    refresh_progress(tx, room, offer)
