"""Sends a pane's notifications and replies by email.

Delivery is at least once, and retries reuse the Message-ID.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pydantic import TypeAdapter

from zagent.actions.assets.sharing import list_forwardable_files
from zagent.actions.channels import outbox
from zagent.actions.channels.addresses import ServerAddresses, find_server_addresses
from zagent.actions.channels.cards import (
    build_digest,
)
from zagent.actions.channels.links import build_room_path
from zagent.actions.channels.mail.brand_emails import (
    BrandEmail,
    build_brand_footer,
    compose_brand_email,
    get_agent_name,
)
from zagent.actions.channels.mail.brand_texts import limit_to_one_author
from zagent.actions.channels.mail.building import (
    add_recipient_footer,
)
from zagent.actions.channels.mail.cc_limits import can_send_copies
from zagent.actions.channels.mail.delivery import send_email
from zagent.actions.channels.mail.documents import (
    build_attachment,
    list_document_references,
    load_document_attachments,
)
from zagent.actions.channels.mail.failures import record_delivery_failure, report_undelivered_email
from zagent.actions.channels.mail.host_emails import compose_host_email
from zagent.actions.channels.mail.mailbox_sending import (
    adapt_to_mailbox,
    defer_delivery,
    find_sending_mailbox,
)
from zagent.actions.channels.mail.offer_texts import (
    find_offer_to_sign,
    issue_signing_step,
)
from zagent.actions.channels.mail.page_links import find_participant_path
from zagent.actions.channels.mail.threads import (
    bind_reply_token,
    ensure_thread,
    extend_thread,
    find_thread_address,
    list_cc_header_addresses,
    strip_reply_prefixes,
)
from zagent.actions.channels.recipients import find_host_actor
from zagent.actions.channels.subscriptions import build_thread_mute_key, is_muted
from zagent.actions.core.authorization import find_active_grant
from zagent.actions.core.container import Services
from zagent.actions.core.jobs import DeliverEmail, SendEmailCopy, SendSigningLink
from zagent.actions.core.notifications import get_party_name
from zagent.domain.assets.assets import Asset
from zagent.domain.channels.channels import Inbox, Thread
from zagent.domain.channels.deliveries import EmailOrigin
from zagent.domain.channels.email_body import Block, EmailBody
from zagent.domain.core.errors import UnavailableError
from zagent.domain.core.values import Side
from zagent.domain.rooms.message_data import DocumentReference
from zagent.domain.rooms.rooms import Message, Room
from zagent.gateways.mail.address import Address
from zagent.gateways.mail.outbound import OutboundMail
from zagent.store import rooms
from zagent.store.billing.invoices import list_deal_invoices
from zagent.store.channels.mail import threads
from zagent.store.core import jobs
from zagent.store.core.jobs import JobRow
from zagent.store.core.transaction import Transaction
from zagent.store.deals import drafts


@dataclass(frozen=True)
class _Delivery:
    through_seq: int
    mail: OutboundMail | None = None
    reply_codes: list[int] | None = None
    files: tuple[Asset, ...] = ()
    documents: Sequence[DocumentReference] = ()
    offer_id_for_signer: str | None = None
    """The offer whose signing link goes to a signer other than this email's recipient."""
    brand_email: BrandEmail | None = None
    mailbox: Inbox | None = None
    """The user's own mailbox, if it sends `mail`."""


def _format_subject(tx: Transaction, room: Room, thread: Thread, sender_name: str) -> str:
    if thread.subject:
        return "Re: " + strip_reply_prefixes(thread.subject)
    if room.kind != "deal":
        return f"From {sender_name.replace('Your', 'your', 1)}"
    return f"{get_party_name(tx, room, 'visitor')} and {get_party_name(tx, room, 'host')}"


def _build_thread_email(
    tx: Transaction,
    server_addresses: ServerAddresses,
    room: Room,
    thread: Thread,
    address: str,
    through_seq: int,
    body: EmailBody,
    sender_name: str,
) -> OutboundMail:
    is_host = thread.side == "host"
    return OutboundMail(
        message_id=f"<{thread.cc_token}.{through_seq}@{server_addresses.domain}>",
        date=tx.now,
        sender=Address(server_addresses.sender, sender_name),
        to=(Address(address),),
        cc=() if is_host else tuple(map(Address, list_cc_header_addresses(tx, room, thread))),
        reply_to=Address(server_addresses.build_secret_address("reply", thread.token), sender_name),
        subject=_format_subject(tx, room, thread, sender_name),
        references=tuple(thread.references),
        body=body,
    )


def _refresh_thread_hold(
    tx: Transaction, room: Room, thread: Thread, batch: outbox.PendingMessages
) -> bool:
    """Clear `thread.held` once the talent's side has written to the brand, and return its value.

    A recorded deal's hold also ends with an invoice, a request to sign, or the brand's own email.
    """
    if thread.held:
        delivered_dispatches = drafts.list_dispatches_by_state(tx, thread.room_id, "delivered")
        invoices = list_deal_invoices(tx, room.offer_id) if room.offer_id else []
        is_brand_needed = not room.guest and (
            batch.is_reply
            or any(invoice.sent_at for invoice in invoices)
            or find_offer_to_sign(tx, room, batch.messages)
        )
        if is_brand_needed or any(item.to_side == "visitor" for item in delivered_dispatches):
            threads.update(tx, thread, held=False)
    return thread.held


def _prepare_delivery(tx: Transaction, room_id: str, side: Side, user_id: str) -> _Delivery | None:
    room = rooms.lock_room(tx, room_id)
    if room.is_blocked:
        return _Delivery(rooms.get_pane(tx, room_id, side).seq)
    host_actor = find_host_actor(tx, room, user_id) if side == "host" else None
    if side == "host" and host_actor is None:
        outbox.reassign_pending_email(tx, room, user_id)
        return _Delivery(rooms.get_pane(tx, room_id, side).seq)
    grant = find_active_grant(tx, host_actor, room.host_id) if host_actor else None
    server_addresses = find_server_addresses(tx.settings)
    pending_batch = outbox.collect_pending_messages(tx, room, side, "email", user_id)
    if pending_batch is None:
        return None
    talent_name = get_party_name(tx, room, "host")
    if side == "visitor":
        pending_batch = limit_to_one_author(pending_batch, talent_name)
    messages = pending_batch.messages
    thread = ensure_thread(tx, room, side, user_id)
    address = find_thread_address(tx, room, thread)
    if not (server_addresses and address and messages) or _refresh_thread_hold(
        tx, room, thread, pending_batch
    ):
        return _Delivery(pending_batch.through_seq)
    if side == "visitor" and is_muted(tx, build_thread_mute_key(address, room.id)):
        return _Delivery(pending_batch.through_seq)
    brand_email = offer_id_for_signer = mailbox = None
    if side == "visitor":
        offer = find_offer_to_sign(tx, room, messages)
        mailbox = find_sending_mailbox(tx, room)
        # The link gets its own email if anyone else could read it: in a host-side user's Sent
        # mailbox, or quoted in the brand's reply to all.
        is_shared_thread = bool(mailbox or list_cc_header_addresses(tx, room, thread))
        signing_step = (
            issue_signing_step(tx, server_addresses, room, offer, address)
            if offer and not is_shared_thread
            else []
        )
        brand_email = compose_brand_email(tx, room, thread, messages, offer, signing_step)
        if brand_email is None:
            return _Delivery(pending_batch.through_seq)
        link_keys = {"offer", "reminder", "asks_to_sign"} if is_shared_thread else {"offer"}
        if offer and not signing_step and any(link_keys & item.data.keys() for item in messages):
            offer_id_for_signer = offer.id
        body, sender_name = brand_email.body, brand_email.sender_name
        reply_codes = brand_email.reply_codes
    else:
        digest = build_digest(tx, room, side, messages)
        if not (digest.notifications or digest.cards):
            return _Delivery(pending_batch.through_seq)
        reader_name = host_actor.user.name if host_actor and host_actor.user else None
        body = compose_host_email(tx, room, messages, digest, reader_name, grant)
        sender_name = f"{talent_name}'s agent" if grant else "Your agent"
        reply_codes = digest.reply_codes
    bind_reply_token(tx, thread, address)
    path = find_participant_path(tx, room, address) or build_room_path(room)
    if room.guest:
        path = f"/mail/open/{thread.cc_token}"
    mail = replace(
        _build_thread_email(
            tx,
            server_addresses,
            room,
            thread,
            address,
            pending_batch.through_seq,
            body,
            sender_name,
        ),
        auto_submitted="auto-replied" if pending_batch.is_reply else "auto-generated",
    )
    files = _list_brand_attachments(tx, pending_batch.messages) if side == "visitor" else ()
    final_mail = add_recipient_footer(tx, server_addresses, mail, address, path)
    if final_mail and mailbox:
        final_mail = adapt_to_mailbox(tx, room, mailbox, final_mail)
    return _Delivery(
        pending_batch.through_seq,
        final_mail,
        reply_codes,
        files,
        list_document_references(pending_batch.messages),
        offer_id_for_signer,
        brand_email,
        mailbox,
    )


def _list_brand_attachments(tx: Transaction, messages: list[Message]) -> tuple[Asset, ...]:
    """Return the files that the talent released."""
    return tuple(
        file
        for message in messages
        for file in list_forwardable_files(tx, message)
        if file.from_host
    )


def _record_delivery(
    tx: Transaction,
    room_id: str,
    side: Side,
    user_id: str,
    delivery: _Delivery,
    rejection_reason: str | None,
) -> None:
    """Record the result of sending, enqueue the Cc copies and advance the outbox cursor."""
    room = rooms.lock_room(tx, room_id)
    mail = delivery.mail
    brand_email = delivery.brand_email
    reply_codes = delivery.reply_codes if mail else None
    if mail and rejection_reason:
        reply_codes = None
        record_delivery_failure(tx, room, side, rejection_reason, mail.to[0].email)
    if mail:
        thread = ensure_thread(tx, room, side, user_id)
        for cc_recipient in () if delivery.mailbox else mail.cc:
            assert brand_email
            job = SendEmailCopy(
                room_id,
                cc_recipient.email,
                mail.subject,
                brand_email.copy_blocks,
                thread.references,
                delivery.through_seq,
                delivery.documents,
                brand_email.sender_name,
                brand_email.authorship_line,
            )
            jobs.enqueue_job(tx, job)
        if not rejection_reason:
            extend_thread(tx, thread, [mail.message_id], mail.subject)
    if delivery.offer_id_for_signer:
        jobs.enqueue_job(tx, SendSigningLink(room_id, delivery.offer_id_for_signer))
    outbox.mark_sent(tx, room_id, side, "email", delivery.through_seq, reply_codes, user_id)


async def deliver_pending_email(services: Services, job: DeliverEmail, job_row: JobRow) -> None:
    room_id, side = job.room_id, job.side
    if delivery := await services.db.write(_prepare_delivery, room_id, side, job.user_id):
        if mail := delivery.mail:
            files = [await build_attachment(services, asset) for asset in delivery.files]
            documents = await load_document_attachments(services, delivery.documents)
            mail = replace(mail, attachments=(*documents, *files))
        origin, mailbox = EmailOrigin(room_id=room_id, side=side), delivery.mailbox
        try:
            rejection_reason = await send_email(services, mail, origin=origin, mailbox=mailbox)
        except UnavailableError as error:
            if mailbox is None:
                raise
            await services.worker.finish(job_row, defer_delivery, job, mailbox, error.detail)
            return
        await services.worker.finish(
            job_row, _record_delivery, room_id, side, job.user_id, delivery, rejection_reason
        )


def _build_cc_email(tx: Transaction, job: SendEmailCopy) -> OutboundMail | None:
    """Build a Cc recipient's copy, with a separate reply address.

    Replying to a copy must not verify the brand's address.
    """
    room = rooms.lock_room(tx, job.room_id)
    server_addresses = find_server_addresses(tx.settings)
    thread = ensure_thread(tx, room, "visitor")
    address = find_thread_address(tx, room, thread)
    if not (
        server_addresses and address and job.recipient in list_cc_header_addresses(tx, room, thread)
    ):
        return None
    if not can_send_copies(tx, room) or is_muted(tx, build_thread_mute_key(job.recipient, room.id)):
        return None
    body = EmailBody(
        blocks=TypeAdapter(list[Block]).validate_python(job.paragraphs),
        footer=[*build_brand_footer(tx, room, job.authorship_line), "You are in Cc."],
    )
    sender_name = job.sender_name or get_agent_name(tx, room)
    mail = _build_thread_email(
        tx, server_addresses, room, thread, address, job.last_seq, body, sender_name
    )
    mail = replace(
        mail,
        reply_to=Address(
            server_addresses.build_secret_address("copy", thread.cc_token), mail.sender.name
        ),
        subject=job.subject,
        references=tuple(job.references),
    )
    return add_recipient_footer(
        tx, server_addresses, mail, job.recipient, find_participant_path(tx, room, job.recipient)
    )


async def send_cc_email(services: Services, job: SendEmailCopy, job_row: JobRow) -> None:
    if mail := await services.db.write(_build_cc_email, job):
        attachments = await load_document_attachments(services, job.documents)
        mail = replace(mail, attachments=attachments)
        origin = EmailOrigin(room_id=job.room_id, is_copy=True)
        if reason := await send_email(services, mail, job.recipient, origin=origin):
            await services.worker.finish(
                job_row, report_undelivered_email, origin, job.recipient, reason
            )
