"""The sign-in link email. The user requests it, so it is sent even after an unsubscribe."""

from zagent.actions.accounts.credentials import (
    EMAILED_LINK_LIFETIME,
    find_valid_credential,
    issue_sign_in_link,
)
from zagent.actions.channels.addresses import ServerAddresses, find_server_addresses
from zagent.actions.channels.mail.building import build_server_email
from zagent.actions.channels.mail.delivery import send_email
from zagent.actions.core.container import Services
from zagent.actions.core.jobs import SendSignInLink
from zagent.domain.channels.email_body import Block, EmailBody, Link
from zagent.domain.core.errors import UnavailableError
from zagent.store.accounts import credentials
from zagent.store.core.jobs import JobRow
from zagent.store.core.transaction import Transaction
from zagent.store.users import find_user_by_email


def build_link_block(
    server_addresses: ServerAddresses, address: str, link: str, label: str
) -> Block:
    """Return a button that opens `link`, or only its path if the site's URL is local."""
    if server_addresses.find_site_url(address):
        return Link(label, link, is_button=True)
    path = link.removeprefix(server_addresses.public_url)
    return f"To {label.lower()}, add this to the address at which you opened the site:\n\n{path}"


async def send_sign_in_email(
    services: Services, server_addresses: ServerAddresses, address: str, link: str
) -> None:
    minutes = int(EMAILED_LINK_LIFETIME.total_seconds() // 60)
    body = EmailBody(
        greeting="Hello,",
        blocks=[f"Here is the link to {server_addresses.name} that you asked for."],
        next_step=[
            build_link_block(server_addresses, address, link, "Sign in"),
            f"It works once, for {minutes} minutes. Do not forward it. "
            "If you did not ask for it, you can ignore this email.",
        ],
    )
    subject = f"Sign in to {server_addresses.name}"
    mail = build_server_email(server_addresses, services.clock.now(), address, subject, body)
    await send_email(services, mail, purpose="sign-in link")


async def send_sign_in_link(services: Services, job: SendSignInLink, job_row: JobRow) -> None:
    """Issue a sign-in link and email it, or print it if SMTP is not configured."""

    def create_link(tx: Transaction) -> str:
        user = find_user_by_email(tx, job.email)
        details = {
            "name": job.name,
            "role": job.role,
            "guest_id": job.guest_id,
            "next": job.next_path,
            "is_participant": job.is_participant,
        }
        return issue_sign_in_link(tx, None, EMAILED_LINK_LIFETIME, user, email=job.email, **details)

    # Issue the link here, not at enqueue time, so that the secret is never stored in the job row.
    link = await services.db.write(create_link)
    server_addresses = find_server_addresses(services.settings)
    if not (server_addresses and services.settings.smtp_url):
        print(f"Sign-in link for {job.email}: {link}", flush=True)
        return

    try:
        await send_sign_in_email(services, server_addresses, job.email, link)
    except UnavailableError:
        # The retry issues a new link with a full lifetime.
        await services.db.write(revoke_link, link)
        raise


def revoke_link(tx: Transaction, link: str) -> None:
    if credential := find_valid_credential(tx, link.rpartition("/")[2], "link"):
        credentials.delete(tx, credential)
