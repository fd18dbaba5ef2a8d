"""Tells whoever sent an email that it was refused, bounced or sent without an attachment."""

from zagent.actions.billing.invoice_delivery import build_notice_fields
from zagent.actions.core.authorization import Actor
from zagent.actions.core.notifications import append_receipt, get_party_name, send_notification
from zagent.actions.rooms.rooms import get_or_create_home_room
from zagent.domain.channels.deliveries import EmailOrigin
from zagent.domain.core.values import Side
from zagent.domain.rooms.participants import derive_participant_id
from zagent.domain.rooms.rooms import Room
from zagent.store import rooms
from zagent.store.accounts import accounts
from zagent.store.billing.invoices import invoices
from zagent.store.channels.deliveries import find_last_success_time
from zagent.store.channels.handovers import list_host_copy_addresses
from zagent.store.channels.mail import map_visitor_addresses
from zagent.store.core import counters
from zagent.store.core.transaction import Transaction
from zagent.store.deals import drafts
from zagent.store.invitations import invitations


def record_delivery_failure(
    tx: Transaction, room: Room, side: Side, reason: str, recipient: str | None = None
) -> None:
    """Report an undelivered email on the page. A brand's first failure also notifies the host.

    The failure of an email to the host side sends nothing, so the notification cannot loop.
    """
    append_receipt(
        tx, room.id, side, "An email of this conversation was not delivered.", on_page=True
    )
    if side == "host" or (room.guest and not _has_host_written(tx, room)):
        return
    label = recipient or f"{get_party_name(tx, room, side)} or their Cc"
    text = f"An email to {label} was not delivered. {reason}"
    if _increment_failure_streak(tx, room, recipient) > 1:
        append_receipt(tx, room.id, "host", text, on_page=True)
    else:
        advice = "Check the address, or reach them another way. Further failures are only shown"
        send_notification(tx, room, "host", f"{text}\n\n{advice} in the conversation.")


def _increment_failure_streak(tx: Transaction, room: Room, recipient: str | None) -> int:
    """Count a failure, and return how many there were since an email to `recipient` succeeded."""
    address = recipient or map_visitor_addresses(tx, [room.id]).get(room.id) or ""
    success_time = find_last_success_time(tx, room.id, address)
    period = int(success_time.timestamp()) if success_time else 0
    # Deleting an account deletes the counters whose names end with its id.
    counter_name = f"email-failures:{derive_participant_id(room.id, address)}:{room.host_id}"
    return counters.increment_counter(tx, counter_name, 1, period)


def _has_host_written(tx: Transaction, room: Room) -> bool:
    return bool(list_host_copy_addresses(tx, room.id, room.host_id)) or any(
        dispatch.to_side == "visitor" for dispatch in drafts.list_recent_dispatches(tx, room.id)
    )


def report_undelivered_email(
    tx: Transaction, origin: EmailOrigin, recipient: str, reason: str
) -> None:
    text = f"{origin.title} was not delivered to {recipient}. {reason}"
    if origin.room_id:
        room = rooms.lock_room(tx, origin.room_id)
        if origin.invoice_id is None:
            record_delivery_failure(tx, room, origin.side, reason, recipient)
        elif invoice := invoices.get(tx, origin.invoice_id):
            invoices.update(tx, invoice, email_error=text)
            send_notification(tx, room, "host", text, **build_notice_fields(invoice))
    elif origin.account_id:
        account = accounts.get_or_raise(tx, origin.account_id)
        if not account.deleted_at:
            room = rooms.lock_room(tx, get_or_create_home_room(tx, Actor(account)).id)
            send_notification(tx, room, "host", text)
        if origin.invitation_id and (row := invitations.get(tx, origin.invitation_id, lock=True)):
            invitations.update(tx, row, sent_at=None, error=reason)


def report_omitted_attachments(
    tx: Transaction, origin: EmailOrigin, recipient: str, omissions: dict[str, str]
) -> None:
    """Report `omissions`, which maps each filename to its reason, in the host pane."""
    # The contact's email has the same attachments as a Cc copy, and is reported already.
    if origin.room_id is None or origin.is_copy:
        return
    room = rooms.lock_room(tx, origin.room_id)
    files = " and ".join(f"“{filename}” ({reason})" for filename, reason in omissions.items())
    text = f"{origin.title} to {recipient} was sent without {files}."
    if origin.side == "host":
        append_receipt(tx, room.id, "host", text, on_page=True)
    else:
        send_notification(tx, room, "host", f"{text} The email says so. Send a link or a new copy.")
