"""Verifies that an inbound email was written by its From address, and to us."""

import asyncio
from collections.abc import Iterable

from zagent.actions.channels.addresses import find_server_addresses
from zagent.actions.core.container import Services
from zagent.domain.channels.verification import EmailVerification
from zagent.gateways.mail.address import Address
from zagent.gateways.mail.authentication import authenticate_sender
from zagent.gateways.mail.inbound import InboundMail
from zagent.store.accounts import find_account_by_handle
from zagent.store.core.transaction import Transaction

_MAX_RECIPIENTS = 100


async def verify_email(
    services: Services,
    mail: InboundMail,
    sender: Address,
    raw_email: bytes,
    mailbox_address: str | None = None,
) -> EmailVerification:
    """Verify `mail`. `mailbox_address` is that of the user's mailbox that it was read from, if any.

    The trusted servers do not filter a user's mailbox, so their headers can be forged there.
    """
    authserv_ids = () if mailbox_address else services.settings.trusted_authserv_ids
    verification = EmailVerification(
        await asyncio.to_thread(
            authenticate_sender, raw_email, sender.email, services.gateways.dns, authserv_ids
        )
    )
    if not verification.is_verified:
        return verification
    named_addresses = [recipient.email for recipient in (*mail.to, *mail.cc)][:_MAX_RECIPIENTS]
    if mailbox_address not in named_addresses and not await services.db.read(
        _is_addressed_to_server, named_addresses, mail.delivered_to[:_MAX_RECIPIENTS]
    ):
        return EmailVerification("not_addressed")
    if mail.reply_to and mail.reply_to.email != sender.email:
        return EmailVerification("other_reply_to")
    return verification


def _is_addressed_to_server(
    tx: Transaction, named_addresses: list[str], delivery_addresses: Iterable[str]
) -> bool:
    """Return whether To and Cc name us, and every destination that the delivery headers name.

    No signature covers delivery headers, so a recipient of a signed email could replay it with one.
    """
    server_addresses = find_server_addresses(tx.settings)
    if server_addresses is None:
        return False

    def is_destination(address: str) -> bool:
        tag = server_addresses.parse_tag(address)
        return bool(
            server_addresses.parse_secret(address) or (tag and find_account_by_handle(tx, tag))
        )

    return any(
        server_addresses.is_server_address(address) or is_destination(address)
        for address in named_addresses
    ) and not any(map(is_destination, set(delivery_addresses) - set(named_addresses)))
