"""An agency's emails to a talent: an invitation to claim the account, or a request for consent."""

from urllib.parse import urlencode

from zagent.actions.accounts.claiming import AGENCIES_PATH
from zagent.actions.channels.addresses import find_server_addresses
from zagent.actions.channels.mail.building import (
    add_recipient_footer,
    build_server_email,
)
from zagent.actions.channels.mail.delivery import send_email
from zagent.actions.channels.mail.failures import report_undelivered_email
from zagent.actions.channels.mail.invitations import send_invitation
from zagent.actions.core.container import Services
from zagent.actions.core.jobs import SendAgencyInvitation
from zagent.domain.channels.deliveries import EmailOrigin
from zagent.domain.channels.email_body import EmailBody, Link
from zagent.domain.channels.salutations import format_greeting
from zagent.gateways.mail.outbound import OutboundMail
from zagent.store.accounts import accounts, grants
from zagent.store.core.jobs import JobRow
from zagent.store.core.transaction import Transaction
from zagent.store.invitations import list_invitations
from zagent.store.users import find_owner


def _build_consent_email(tx: Transaction, agency_id: str, talent_id: str) -> OutboundMail | None:
    """Return the request, which contains no secret, or None if it cannot or need not be sent."""
    server_addresses = find_server_addresses(tx.settings)
    grant, owner = grants.get(tx, agency_id, talent_id), find_owner(tx, talent_id)
    if not (server_addresses and grant and owner and owner.email):
        return None
    agency_name = accounts.get_or_raise(tx, agency_id).name
    if grant.status == "requested":
        subject = f"{agency_name} asks to act for you"
        explanation = "Until you agree, it sees nothing but your public profile."
    elif grant.requested_commission:
        subject = f"{agency_name} asks to change its commission terms"
        explanation = "Until you agree, the current terms apply."
    else:
        return None
    if not (terms := grant.requested_commission or grant.commission).is_empty:
        explanation = f"It asks for {terms.describe()}. {explanation}"
    query = urlencode({"email": owner.email, "next": AGENCIES_PATH})
    url = f"{server_addresses.public_url}/sign-in?{query}"
    body = EmailBody(
        greeting=format_greeting(owner.name),
        blocks=[f"{subject} on {server_addresses.name}. {explanation}"],
        next_step=[Link("Sign in with this email address to decide", url, is_button=True)],
    )
    mail = build_server_email(server_addresses, tx.now, owner.email, subject, body)
    return add_recipient_footer(tx, server_addresses, mail, owner.email, None)


async def send_invitation_email(
    services: Services, job: SendAgencyInvitation, job_row: JobRow
) -> None:
    for invitation in await services.db.read(list_invitations, job.talent_id):
        if invitation.inviter_id == job.agency_id and invitation.requested_at:
            await send_invitation(services, invitation.id, job_row)
            return
    mail = await services.db.write(_build_consent_email, job.agency_id, job.talent_id)
    origin = EmailOrigin(account_id=job.agency_id, title="Your request to a talent")
    if mail and (reason := await send_email(services, mail, purpose="invitation", origin=origin)):
        await services.worker.finish(
            job_row, report_undelivered_email, origin, mail.to[0].email, reason
        )
