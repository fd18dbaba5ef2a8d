"""What users do with an invoice: send it, credit it, stop its reminders and address it."""

import hashlib
from typing import Annotated

from pydantic import Field

from zagent.actions.billing.balances import apply_credit
from zagent.actions.billing.invoice_delivery import (
    announce_credit_note,
    deliver_invoice,
    find_billing_recipient,
)
from zagent.actions.billing.issuing import load_current_parties
from zagent.actions.billing.progress import authorize_booking, build_payment_path, refresh_progress
from zagent.actions.core import rate_limits
from zagent.actions.core.authorization import (
    Actor,
    Permission,
    RoomAccess,
    authorize_room_row,
    require_parties_not_deleted,
)
from zagent.actions.core.events import DealActivityRecorded, emit_event
from zagent.actions.core.idempotency import run_idempotently
from zagent.actions.core.notifications import append_action_receipt, send_notification
from zagent.domain.accounts.accounts import Email
from zagent.domain.accounts.legal_details import LegalDetails, PostalAddress
from zagent.domain.billing.invoices import CreditNote, DealBilling, Invoice
from zagent.domain.core.errors import ConflictError, ForbiddenError, InvalidError
from zagent.domain.core.money import format_money
from zagent.domain.core.values import Line, Value, get_other_side
from zagent.domain.rooms.rooms import Room
from zagent.store.billing.invoices import credit_notes, deal_billings, invoices
from zagent.store.billing.payments import list_checkouts
from zagent.store.core.transaction import Transaction
from zagent.store.deals.offers import offers

MAX_DOCUMENTS_PER_DAY = 200
MAX_SENDS_PER_INVOICE_PER_DAY = 5
MAX_BILLING_CHANGES_PER_DAY = 20


class CreditRequest(Value):
    net_amount: Annotated[int, Field(strict=True)] = Field(
        description="Before tax, in minor units. The tax on it is credited too."
    )
    reason: Annotated[Line, Field(min_length=1, max_length=200)]


class BillingContact(Value):
    """Whom a deal's unsent invoices are addressed to. An omitted field is unchanged."""

    billing_name: Annotated[Line, Field(min_length=1, max_length=120)] = ""
    billing_address: PostalAddress = ""
    billing_tax_id: Annotated[Line, Field(max_length=60)] = ""
    billing_email: Email | None = Field(default=None, description="Null for the deal's contact.")
    po_number: Annotated[Line, Field(max_length=60)] = ""

    @classmethod
    def from_billing(cls, billing: DealBilling) -> BillingContact:
        return cls.model_construct(
            billing_name=billing.customer.legal_name,
            billing_address=billing.customer.address,
            billing_tax_id=billing.customer.tax_id,
            billing_email=billing.billing_email,
            po_number=billing.po_number,
        )


def authorize_invoice(
    tx: Transaction, actor: Actor, invoice_id: str, audit_action: str | None = None
) -> tuple[RoomAccess, Invoice]:
    return authorize_room_row(tx, actor, invoices, invoice_id, "invoice", audit_action)


def _authorize_issuer(
    tx: Transaction, actor: Actor, invoice_id: str, audit_action: str, permission: Permission
) -> tuple[RoomAccess, Invoice]:
    access, invoice = authorize_invoice(tx, actor, invoice_id, audit_action)
    if access.side != "host":
        raise ForbiddenError("Only the talent's side can do this.")
    access.require_permission(permission)
    require_parties_not_deleted(tx, access)
    return access, invoice


def _consume_document_quota(tx: Transaction, invoice: Invoice) -> None:
    counter_name, label = f"billing-documents:{invoice.issuer_id}", "invoices and credit notes"
    rate_limits.consume_rate_limit(tx, counter_name, MAX_DOCUMENTS_PER_DAY, "day", label)


def compute_fingerprint(tx: Transaction, room: Room, invoice: Invoice) -> str:
    """Return a hash of what sending `invoice` would state, and of its recipient."""
    parties = invoice.parties or load_current_parties(tx, invoice)
    recipient = find_billing_recipient(tx, room, invoice.offer_id)
    content = invoice.description, invoice.net_amount, invoice.tax_amount, invoice.due_days
    return hashlib.sha256(repr((content, parties, recipient)).encode()).hexdigest()[:16]


def send_invoice(
    tx: Transaction,
    actor: Actor,
    invoice_id: str,
    fingerprint: str | None = None,
    is_resend: bool = False,
) -> Invoice:
    """Send the invoice, even before it is due. A repeat is a no-op unless the email failed."""
    access, invoice = _authorize_issuer(tx, actor, invoice_id, "sent an invoice", "sign")
    if invoice.status == "void":
        raise ConflictError("This invoice is void, so it cannot be sent.", code="invoice_void")
    if invoice.sent_at and not (is_resend or invoice.email_error):
        return invoice
    if fingerprint and fingerprint != compute_fingerprint(tx, access.room, invoice):
        raise ConflictError(
            "The invoice or its recipient has changed since you opened it. Check it again.",
            code="stale_invoice",
        )
    rate_limits.consume_rate_limit(
        tx, f"invoice:{invoice.id}", MAX_SENDS_PER_INVOICE_PER_DAY, "day", "sends of one invoice"
    )
    _consume_document_quota(tx, invoice)
    deliver_invoice(tx, access.room, invoice, access.attribution)
    return invoice


def _validate_credit(tx: Transaction, invoice: Invoice, net_amount: int) -> None:
    if not invoice.is_issued:
        raise ConflictError(
            "This invoice has not been sent, so it cannot be credited. Amend the deal instead.",
            code="invoice_not_sent",
        )
    checkouts = list_checkouts(tx, invoice.offer_id)
    if any(
        checkout.state == "clearing" and checkout.invoice_id == invoice.id for checkout in checkouts
    ):
        raise ConflictError(
            "A payment of this invoice is clearing at Stripe. Credit it once that has ended.",
            code="payment_clearing",
        )
    creditable_amount = invoice.net_amount - invoice.credited_net_amount
    if not 0 < net_amount <= creditable_amount:
        raise InvalidError(
            f"Cannot credit {format_money(net_amount, invoice.currency)}: the amount must be "
            f"above zero and at most {format_money(creditable_amount, invoice.currency)}, which "
            f"is what remains of invoice {invoice.number} before tax.",
            code="invalid_credit",
        )


def credit_invoice(
    tx: Transaction, actor: Actor, invoice_id: str, request: CreditRequest, client_id: str
) -> CreditNote:
    # A credit waives the talent's claim to payment, so an agency needs the `approve` permission.
    access, invoice = _authorize_issuer(tx, actor, invoice_id, "issued a credit note", "approve")

    def issue_credit_note() -> dict[str, str]:
        _validate_credit(tx, invoice, request.net_amount)
        _consume_document_quota(tx, invoice)
        credit_note = apply_credit(tx, invoice, request.net_amount, request.reason)
        announce_credit_note(tx, access.room, invoice, credit_note, access.attribution)
        refresh_progress(tx, access.room, offers.get_or_raise(tx, invoice.offer_id, lock=True))
        return {"id": credit_note.id}

    request_key = "credit_note", invoice.id, request.to_json()
    response = run_idempotently(tx, access, client_id, request_key, issue_credit_note)
    return credit_notes.get_or_raise(tx, response["id"])


def set_reminders_enabled(
    tx: Transaction, actor: Actor, invoice_id: str, is_enabled: bool
) -> Invoice:
    audit_action = f"{'resumed' if is_enabled else 'stopped'} an invoice's reminders"
    access, invoice = _authorize_issuer(tx, actor, invoice_id, audit_action, "sign")
    emit_event(tx, DealActivityRecorded(access.room))
    return invoices.update(tx, invoice, reminders_enabled=is_enabled)


def authorize_deal_billing(
    tx: Transaction, actor: Actor, offer_id: str, audit_action: str | None = None
) -> tuple[RoomAccess, DealBilling]:
    access, offer, _ = authorize_booking(tx, actor, offer_id, audit_action)
    if not (billing := deal_billings.get(tx, offer.id)):
        raise ConflictError("A demo deal has no invoices.", code="nothing_to_pay")
    return access, billing


def set_billing_contact(
    tx: Transaction, actor: Actor, offer_id: str, changes: BillingContact
) -> BillingContact:
    """Apply the fields that are set in `changes`, and notify the other side."""
    access, billing = authorize_deal_billing(tx, actor, offer_id, "changed the billing contact")
    access.require_permission("sign")
    require_parties_not_deleted(tx, access)
    old_contact = BillingContact.from_billing(billing)
    contact = old_contact.model_copy(update=changes.model_dump(exclude_unset=True))
    if contact == old_contact:
        return contact
    rate_limits.consume_rate_limit(
        tx, f"billing-contact:{offer_id}", MAX_BILLING_CHANGES_PER_DAY, "day", "billing changes"
    )
    customer = LegalDetails(
        legal_name=contact.billing_name,
        address=contact.billing_address,
        tax_id=contact.billing_tax_id,
    )
    deal_billings.update(
        tx,
        billing,
        customer=customer,
        billing_email=contact.billing_email,
        po_number=contact.po_number,
    )
    text = f"{access.attribution.sentence_subject} changed the billing details for this deal."
    path = build_payment_path(offer_id)
    append_action_receipt(tx, access, text, offer=offer_id, path=path)
    send_notification(tx, access.room, get_other_side(access.side), text, offer=offer_id, path=path)
    return contact
