"""Follow-ups for invoices: an overdue one to the brand, and an unsent draft to the talent."""

from collections.abc import Iterator
from functools import partial

from zagent.actions.billing.invoice_delivery import (
    build_notice_fields,
    deliver_reminder,
    format_balance_due,
    format_reminder,
)
from zagent.actions.core.notifications import get_party_name, send_notification
from zagent.actions.deals.reply_drafts import create_reminder_draft
from zagent.actions.follow_ups.timer import (
    FIRST_REMINDER_DELAY,
    FollowUp,
    get_global_end_of_day,
    iter_reminder_pair,
)
from zagent.domain.billing.fulfilment import Progress
from zagent.domain.billing.invoice_documents import describe_draft
from zagent.domain.billing.invoices import Invoice
from zagent.domain.core.errors import ConflictError
from zagent.domain.deals.offer import Offer
from zagent.domain.rooms.rooms import Room
from zagent.store.billing import payments
from zagent.store.billing.invoices import invoices, list_deal_invoices
from zagent.store.core.transaction import Transaction
from zagent.store.deals.offers import offers


def _list_in_transit_invoice_ids(
    tx: Transaction, offer: Offer, progress: Progress
) -> list[str | None]:
    checkouts = payments.list_checkouts(tx, offer.id)
    claimed_ids = [progress.claimed_invoice_id] if progress.money == "claimed" else []
    return [*claimed_ids, *(item.invoice_id for item in checkouts if item.state == "clearing")]


def deliver_reviewed_reminder(tx: Transaction, room: Room, invoice_id: str, text: str) -> None:
    """Send the reminder that was drafted as `text`, or raise if that text is no longer true."""
    invoice = invoices.get_or_raise(tx, invoice_id)
    offer = offers.get_or_raise(tx, invoice.offer_id)
    progress = payments.load_progress(tx, offer)
    is_last = text == format_reminder(invoice, is_last=True)
    if (
        text != format_reminder(invoice, is_last)
        or not invoice.accepts_reminders
        or progress.disputed_by
        or invoice.id in _list_in_transit_invoice_ids(tx, offer, progress)
    ):
        raise ConflictError(
            f"The reminder was not sent: invoice {invoice.number} has been paid, disputed or "
            "changed since. Discard the draft.",
            code="stale_draft",
        )
    deliver_reminder(tx, room, invoice, is_last)


def iter_invoice_reminders(
    tx: Transaction, room: Room, offer: Offer, progress: Progress
) -> Iterator[FollowUp]:
    if progress.disputed_by:
        return
    in_transit_ids = _list_in_transit_invoice_ids(tx, offer, progress)
    milestones = payments.list_milestones(tx, [offer.id])
    denial_times = [entry.created_at for entry in milestones if entry.what == "deny-paid"]

    def remind_brand(invoice: Invoice, is_last: bool) -> None:
        if room.is_reviewed:  # Also while the room is paused.
            text = format_reminder(invoice, is_last)
            create_reminder_draft(tx, room, text, invoice.id, **build_notice_fields(invoice))
            return
        deliver_reminder(tx, room, invoice, is_last)
        if is_last:
            text = (
                f"{get_party_name(tx, room, 'visitor')} has had a last reminder: "
                f"Pay {format_balance_due(invoice)}."
            )
            hint = " If they do not answer, you can open a dispute." if progress.is_active else ""
            send_notification(tx, room, "host", text + hint, **build_notice_fields(invoice))

    for invoice in list_deal_invoices(tx, offer.id):
        if invoice.status == "draft":
            text = f"{describe_draft(invoice)}."
            notify = partial(
                send_notification, tx, room, "host", text, **build_notice_fields(invoice)
            )
            # After a user's action, the room's timer delays this by a day.
            yield FollowUp(f"invoice-draft:{invoice.id}", invoice.created_at, notify)
        elif invoice.accepts_reminders and invoice.due_on and invoice.id not in in_transit_ids:
            # A denied payment claim restarts the reminders.
            due_at = max(
                [
                    get_global_end_of_day(invoice.due_on),
                    *(denied_at + FIRST_REMINDER_DELAY for denied_at in denial_times),
                ]
            )
            name = f"invoice:{invoice.id}:{len(denial_times)}"
            yield from iter_reminder_pair(tx, name, due_at, partial(remind_brand, invoice))
