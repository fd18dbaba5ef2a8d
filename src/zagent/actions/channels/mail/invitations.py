"""The email whose link accepts an invitation to join or claim an account."""

from zagent.actions.accounts.invitations import INVITATION_LINK_LIFETIME, issue_invitation_link
from zagent.actions.channels.addresses import ServerAddresses, find_server_addresses
from zagent.actions.channels.mail.building import (
    add_recipient_footer,
    build_server_email,
)
from zagent.actions.channels.mail.delivery import send_email
from zagent.actions.channels.mail.sign_in import build_link_block, revoke_link
from zagent.actions.core.container import Services
from zagent.actions.core.jobs import SendInvitation
from zagent.domain.accounts.users import Invitation
from zagent.domain.channels.deliveries import EmailOrigin
from zagent.domain.channels.email_body import EmailBody
from zagent.domain.channels.salutations import format_greeting
from zagent.domain.core.errors import UnavailableError
from zagent.gateways.mail.outbound import OutboundMail
from zagent.store.accounts import accounts
from zagent.store.core.jobs import JobRow
from zagent.store.core.transaction import Transaction
from zagent.store.invitations import invitations

_UNSUBSCRIBED_REASON = "That address has unsubscribed from this server's email."


def _build_invitation_email(
    tx: Transaction, server_addresses: ServerAddresses, invitation: Invitation, link: str
) -> OutboundMail | None:
    """Return the email, or None if the address has unsubscribed."""
    account = accounts.get_or_raise(tx, invitation.account_id)
    if account.claimed:
        subject = f"{account.name} has invited you to its team"
        explanation = f"You will be able to read and work on its deals as {invitation.name}."
    else:
        inviter = accounts.get_or_raise(tx, invitation.inviter_id)
        inviter_name = "An agency" if inviter.id == account.id else inviter.name
        subject = f"{inviter_name} has set up an account for you"
        explanation = (
            f"It is in the name of {account.name}, and has an AI agent that talks to brands on "
            "your behalf. Accepting makes the account yours. You then choose whether the agency "
            "may go on acting for you, or you can delete the account."
        )
    body = EmailBody(
        greeting=format_greeting(invitation.name),
        blocks=[f"{subject} on {server_addresses.name}. {explanation}"],
        next_step=[
            build_link_block(server_addresses, invitation.email, link, "Accept the invitation"),
            f"It works once, for {INVITATION_LINK_LIFETIME.days} days. Do not forward it. "
            "If this is not meant for you, you can ignore this email.",
        ],
    )
    mail = build_server_email(server_addresses, tx.now, invitation.email, subject, body)
    return add_recipient_footer(tx, server_addresses, mail, invitation.email, None)


def _issue_link(tx: Transaction, invitation_id: str) -> tuple[Invitation, str] | None:
    invitation = invitations.get(tx, invitation_id, lock=True)
    return (invitation, issue_invitation_link(tx, invitation)) if invitation else None


def _record_outcome(tx: Transaction, invitation_id: str, error: str | None) -> None:
    if invitation := invitations.get(tx, invitation_id, lock=True):
        invitations.update(tx, invitation, sent_at=None if error else tx.now, error=error)


async def _deliver_link(services: Services, invitation: Invitation, link: str) -> str | None:
    """Email the link, or print it if SMTP is not configured. Return the reason for a refusal."""
    server_addresses = find_server_addresses(services.settings)
    if not (server_addresses and services.settings.smtp_url):
        print(f"Invitation link for {invitation.email}: {link}", flush=True)
        return None
    mail = await services.db.write(_build_invitation_email, server_addresses, invitation, link)
    if mail is None:
        return _UNSUBSCRIBED_REASON
    origin = EmailOrigin(
        invitation_id=invitation.id, account_id=invitation.inviter_id, title="Your invitation"
    )
    return await send_email(services, mail, purpose="invitation", origin=origin)


async def send_invitation(services: Services, invitation_id: str, job_row: JobRow) -> None:
    # Issue the link here, not at enqueue time, so that the secret is never stored in the job row.
    if issued := await services.db.write(_issue_link, invitation_id):
        invitation, link = issued
        try:
            error = await _deliver_link(services, invitation, link)
        except UnavailableError:
            await services.db.write(revoke_link, link)
            raise
        await services.worker.finish(job_row, _record_outcome, invitation_id, error)


async def run_send_invitation_job(services: Services, job: SendInvitation, job_row: JobRow) -> None:
    await send_invitation(services, job.invitation_id, job_row)
