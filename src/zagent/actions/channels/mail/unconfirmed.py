"""Emails that wait for the user whom they claim to be from, and users' aliases."""

from collections.abc import Sequence
from dataclasses import replace

from zagent.actions.channels.addresses import find_server_addresses
from zagent.actions.channels.mail.building import add_recipient_footer, build_server_email
from zagent.actions.channels.mail.delivery import send_email
from zagent.actions.channels.mail.host_routes import HostRoute
from zagent.actions.channels.mail.posting import discard_uploads
from zagent.actions.channels.mail.preparation import (
    MAX_QUOTED_CHARS,
    PreparedEmail,
    sanitize_email_text,
)
from zagent.actions.channels.preferences import require_channel_account
from zagent.actions.channels.recipients import get_user_id
from zagent.actions.core import rate_limits
from zagent.actions.core.authorization import Actor, authorize_account_member
from zagent.actions.core.container import Services
from zagent.actions.core.jobs import SendConfirmationRequest
from zagent.actions.core.notifications import append_receipt
from zagent.domain.accounts.handles import build_account_path
from zagent.domain.channels.email_body import EmailBody, Link
from zagent.domain.channels.handovers import (
    EmailAlias,
    UnconfirmedEmail,
    UnconfirmedReason,
)
from zagent.domain.channels.salutations import format_greeting
from zagent.domain.core.errors import ConflictError, NotFoundError
from zagent.gateways.mail.address import Address
from zagent.gateways.mail.outbound import OutboundMail
from zagent.store import rooms
from zagent.store.accounts import accounts
from zagent.store.channels import handovers as handover_store
from zagent.store.channels.handovers import aliases, unconfirmed_emails
from zagent.store.core import jobs
from zagent.store.core.jobs import JobRow
from zagent.store.core.transaction import Transaction
from zagent.store.users import users

MAX_UNCONFIRMED_PER_DAY = 20
"""Per user and reason, because anyone can forge a user's address."""
MAX_ALIASES = 10


def save_unconfirmed_email(
    tx: Transaction,
    prepared_email: PreparedEmail,
    route: HostRoute,
    reason: UnconfirmedReason,
    addressees: Sequence[Address],
    mail_id: str,
) -> None:
    rate_limits.consume_rate_limit(
        tx,
        f"unconfirmed-email:{reason}:{route.user_id}",
        MAX_UNCONFIRMED_PER_DAY,
        "day",
        "emails that need confirmation",
    )
    prepared_email.save_original(tx, mail_id, "host", None, route.account_id)
    discard_uploads(tx, prepared_email)
    email = UnconfirmedEmail(
        id=mail_id,
        account_id=route.account_id,
        user_id=route.user_id,
        reason=reason,
        sender=prepared_email.sender.email,
        addressees=[addressee.email for addressee in addressees],
        subject=prepared_email.subject,
        text=prepared_email.new_text
        or sanitize_email_text(prepared_email.mail.body, MAX_QUOTED_CHARS),
        created_at=tx.now,
        talent_id=route.talent_id,
        room_id=route.room_id,
        is_private=route.is_private,
    )
    unconfirmed_emails.insert(tx, email)
    if route.room_id:
        user_name = users.get_or_raise(tx, route.user_id).name
        text = f"An email from {email.sender} waits on {user_name}'s dashboard for confirmation."
        append_receipt(tx, rooms.lock_room(tx, route.room_id).id, "host", text, on_page=True)
    # A forged From header alone must not make the server send email.
    if reason != "unverified" and tx.settings.smtp_url:
        jobs.enqueue_job(tx, SendConfirmationRequest(mail_id))


def _build_confirmation_request(tx: Transaction, email_id: str) -> OutboundMail | None:
    email, server_addresses = (
        unconfirmed_emails.get(tx, email_id),
        find_server_addresses(tx.settings),
    )
    user = users.get(tx, email.user_id) if email else None
    if not (email and user and user.email and server_addresses):
        return None
    path = build_account_path(accounts.get_or_raise(tx, email.account_id).handle, "/dashboard")
    body = EmailBody(
        greeting=format_greeting(user.name),
        blocks=[email.explanation],
        next_step=[
            Link("Review the email", f"{server_addresses.public_url}{path}", is_button=True)
        ],
    )
    mail = build_server_email(server_addresses, tx.now, user.email, email.question, body)
    return add_recipient_footer(tx, server_addresses, mail, user.email, None)


async def send_confirmation_request(
    services: Services, job: SendConfirmationRequest, job_row: JobRow
) -> None:
    await send_email(services, await services.db.write(_build_confirmation_request, job.email_id))


def authorize_unconfirmed_email(
    tx: Transaction, actor: Actor, email_id: str
) -> tuple[Actor, UnconfirmedEmail]:
    """Only the user whom the email claims to be from can say whether they wrote it."""
    actor = replace(actor, acting_for=None)
    account = authorize_account_member(tx, actor)
    email = unconfirmed_emails.get(tx, email_id, lock=True)
    if email is None or (email.account_id, email.user_id) != (account.id, get_user_id(actor)):
        raise NotFoundError("email")
    return actor, email


def discard_unconfirmed_email(tx: Transaction, actor: Actor, email_id: str) -> None:
    _, email = authorize_unconfirmed_email(tx, actor, email_id)
    handover_store.delete_unconfirmed_email(tx, email)


def add_alias(tx: Transaction, email: UnconfirmedEmail) -> None:
    """Accept the sender of `email` as an alias of its user."""
    user_ids = handover_store.list_user_ids_by_address(tx, email.sender)
    if email.user_id in user_ids:
        return
    is_brand_address = email.talent_id and handover_store.list_visitor_threads(
        tx, email.talent_id, [email.sender]
    )
    if user_ids or is_brand_address:
        raise ConflictError(
            f"{email.sender} belongs to another user or to a brand, so it cannot be your alias. "
            "You can still accept this one email.",
            code="address_in_use",
        )
    if len(handover_store.list_aliases(tx, email.user_id)) >= MAX_ALIASES:
        raise ConflictError(
            f"You have reached the limit of {MAX_ALIASES} aliases. Remove one under Account, "
            "Email and texts.",
            code="too_many_aliases",
        )
    aliases.insert(tx, EmailAlias(email.user_id, email.sender))


def list_user_aliases(tx: Transaction, actor: Actor) -> list[str]:
    return handover_store.list_aliases(tx, get_user_id(actor))


def remove_alias(tx: Transaction, actor: Actor, address: str) -> None:
    require_channel_account(tx, actor)
    if alias := aliases.get(tx, get_user_id(actor), address):
        aliases.delete(tx, alias)
