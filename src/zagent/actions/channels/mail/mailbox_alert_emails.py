"""Emails a mailbox alert to a user who does not receive their account's home room."""

from zagent.actions.channels.addresses import find_server_addresses
from zagent.actions.channels.mail.building import add_recipient_footer, build_server_email
from zagent.actions.channels.mail.delivery import send_email
from zagent.actions.core.container import Services
from zagent.actions.core.jobs import SendMailboxAlert
from zagent.domain.channels.email_body import EmailBody, Link
from zagent.domain.channels.salutations import format_greeting
from zagent.gateways.mail.outbound import OutboundMail
from zagent.store.core.jobs import JobRow
from zagent.store.core.transaction import Transaction
from zagent.store.users import users


def _build_alert_email(tx: Transaction, job: SendMailboxAlert) -> OutboundMail | None:
    server_addresses, user = find_server_addresses(tx.settings), users.get(tx, job.user_id)
    if not (server_addresses and user and user.email):
        return None
    url = f"{server_addresses.public_url}/account/channels"
    body = EmailBody(
        greeting=format_greeting(user.name),
        blocks=[job.text],
        next_step=[Link("Open Email and texts", url, is_button=True)],
    )
    mail = build_server_email(
        server_addresses, tx.now, user.email, "Your mailbox needs attention", body
    )
    return add_recipient_footer(tx, server_addresses, mail, user.email, None)


async def send_mailbox_alert(services: Services, job: SendMailboxAlert, job_row: JobRow) -> None:
    await send_email(services, await services.db.write(_build_alert_email, job))
