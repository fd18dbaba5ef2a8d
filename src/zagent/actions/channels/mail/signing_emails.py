"""Emails a signing link on its own: to a signer who is not the contact, or on request."""

from email.utils import make_msgid

from zagent.actions.channels.addresses import find_server_addresses
from zagent.actions.channels.mail.building import (
    add_recipient_footer,
)
from zagent.actions.channels.mail.delivery import send_email
from zagent.actions.channels.mail.failures import report_undelivered_email
from zagent.actions.channels.mail.offer_texts import build_terms_table, issue_signing_step
from zagent.actions.channels.mail.threads import (
    bind_reply_token,
    ensure_thread,
    find_thread_address,
)
from zagent.actions.core.brand_people import load_brand_people
from zagent.actions.core.container import Services
from zagent.actions.core.jobs import SendSigningLink
from zagent.actions.core.notifications import get_party_name
from zagent.domain.channels.deliveries import EmailOrigin
from zagent.domain.channels.email_body import EmailBody
from zagent.domain.channels.salutations import format_greeting
from zagent.domain.deals.offer import get_email_stage_line
from zagent.gateways.mail.address import Address
from zagent.gateways.mail.outbound import OutboundMail
from zagent.store import rooms
from zagent.store.core.jobs import JobRow
from zagent.store.core.transaction import Transaction
from zagent.store.deals.offers import offers


def _build_signing_email(tx: Transaction, job: SendSigningLink) -> OutboundMail | None:
    room = rooms.lock_room(tx, job.room_id)
    server_addresses, offer = find_server_addresses(tx.settings), offers.get(tx, job.offer_id)
    person = load_brand_people(tx, room).signing_link_recipient
    if not (server_addresses and offer and person and (address := person.email)):
        return None
    signing_step = issue_signing_step(tx, server_addresses, room, offer, address)
    if not signing_step:
        return None
    thread = ensure_thread(tx, room, "visitor")
    reply_address = server_addresses.build_secret_address("copy", thread.cc_token)
    if address == find_thread_address(tx, room, thread):
        bind_reply_token(tx, thread, address)
        reply_address = server_addresses.build_secret_address("reply", thread.token)
    talent_name, brand_name = (get_party_name(tx, room, side) for side in room.sides)
    sender_name = f"{talent_name}'s agent"
    body = EmailBody(
        greeting=format_greeting(person.name if person.name != brand_name else None),
        blocks=[
            f"These terms between {brand_name} and {talent_name} are ready for your signature:",
            build_terms_table((offer.amendment or offer).terms),
        ],
        next_step=signing_step,
        sign_off=f"Best regards,\n{sender_name}",
        footer=[get_email_stage_line(offer.stage, offer), f"Sent automatically for {talent_name}."],
    )
    mail = OutboundMail(
        message_id=make_msgid(domain=server_addresses.domain),
        date=tx.now,
        sender=Address(server_addresses.sender, sender_name),
        to=(Address(address),),
        reply_to=Address(reply_address, sender_name),
        subject=f"For your signature: {brand_name} and {talent_name}",
        body=body,
        auto_submitted="auto-generated",
    )
    return add_recipient_footer(tx, server_addresses, mail, address, None)


async def run_send_signing_link_job(
    services: Services, job: SendSigningLink, job_row: JobRow
) -> None:
    mail = await services.db.write(_build_signing_email, job)
    origin = EmailOrigin(room_id=job.room_id)
    if mail and (reason := await send_email(services, mail, origin=origin)):
        await services.worker.finish(
            job_row, report_undelivered_email, origin, mail.to[0].email, reason
        )
