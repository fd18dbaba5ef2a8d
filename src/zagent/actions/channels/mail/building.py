"""The parts that outbound emails share: the greeting, the server's envelope and the footer."""

from dataclasses import replace
from datetime import datetime

from zagent.actions.channels.addresses import ServerAddresses
from zagent.actions.channels.links import is_local_url, redact_local_links
from zagent.actions.channels.subscriptions import ensure_mailbox
from zagent.domain.channels.email_body import Block, EmailBody, Link, Table
from zagent.gateways.mail.address import Address
from zagent.gateways.mail.outbound import OutboundMail, generate_message_id
from zagent.store.core.transaction import Transaction


def build_server_email(
    server_addresses: ServerAddresses, now: datetime, recipient: str, subject: str, body: EmailBody
) -> OutboundMail:
    """Return an email from the server itself, outside any thread."""
    return OutboundMail(
        message_id=generate_message_id(server_addresses.domain),
        date=now,
        sender=Address(server_addresses.sender, server_addresses.name),
        to=(Address(recipient),),
        subject=subject,
        body=body,
    )


def _redact_block(block: Block) -> Block:
    match block:
        case str():
            return redact_local_links(block)
        case Link(label, url) if is_local_url(url):
            return f"{label}: {block.description or redact_local_links(url)}"
        case Table(rows):
            return replace(block, rows=[(key, redact_local_links(value)) for key, value in rows])
        case _:
            return block


def add_recipient_footer(
    tx: Transaction,
    server_addresses: ServerAddresses,
    mail: OutboundMail,
    recipient: str,
    path: str | None,
) -> OutboundMail | None:
    """Append the recipient's page and unsubscribe links, or return None if they unsubscribed."""
    subscription, body = ensure_mailbox(tx, recipient), mail.body
    site_url = server_addresses.find_site_url(recipient)
    if subscription.muted:
        return None
    if site_url is None:
        instruction = "To get no more of these emails, reply with the one word UNSUBSCRIBE."
        body = replace(
            body,
            blocks=[_redact_block(block) for block in body.blocks],
            next_step=[_redact_block(block) for block in body.next_step],
            footer=[*body.footer, instruction],
        )
        return replace(mail, body=body)
    unsubscribe_url = f"{site_url}/unsubscribe/{subscription.token}"
    page_links = [Link("View this conversation online", f"{site_url}{path}")] if path else []
    footer = [*body.footer, *page_links, Link("Unsubscribe", unsubscribe_url)]
    return replace(mail, body=replace(body, footer=footer), unsubscribe_url=unsubscribe_url)
