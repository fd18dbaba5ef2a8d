"""Schedules and sends the digests.

One recurring job wakes at the digest hour of each time zone in use, and enqueues a job per user.
"""

from datetime import date

from zagent.actions.channels.addresses import find_server_addresses
from zagent.actions.channels.digest_settings import ensure_digest_settings
from zagent.actions.channels.mail.building import (
    add_recipient_footer,
    build_server_email,
)
from zagent.actions.channels.mail.delivery import send_email
from zagent.actions.core.container import Services
from zagent.actions.core.jobs import ScheduleDigests, SendDigest
from zagent.actions.morning_digest.content import DigestContent, load_digest_content
from zagent.domain.channels.email_body import Block, EmailBody, Heading, Link
from zagent.domain.channels.morning_digest import (
    DIGEST_HOUR,
    calculate_next_digest_time,
    find_digest_date,
)
from zagent.domain.channels.salutations import format_greeting
from zagent.domain.core.errors import UnavailableError
from zagent.gateways.mail.outbound import OutboundMail
from zagent.store.channels import morning_digest as digest_store
from zagent.store.core import jobs
from zagent.store.core.jobs import JobRow
from zagent.store.core.transaction import Transaction
from zagent.store.users import users

_MAX_ENTRIES_PER_SECTION = 10


def _enqueue_due_digests(tx: Transaction) -> None:
    time_zones = {"UTC", *digest_store.list_recipient_time_zones(tx)}
    due_zones_by_date: dict[date, list[str]] = {}
    for time_zone in time_zones:
        if day := find_digest_date(tx.now, time_zone):
            due_zones_by_date.setdefault(day, []).append(time_zone)
    for day, due_zones in due_zones_by_date.items():
        for user_id in digest_store.list_unprocessed_user_ids(tx, due_zones, day):
            jobs.enqueue_job(tx, SendDigest(user_id))
    next_time = min(calculate_next_digest_time(tx.now, time_zone) for time_zone in time_zones)
    jobs.enqueue_job(tx, ScheduleDigests(), next_time - tx.now)


async def schedule_digests(services: Services, job: ScheduleDigests, job_row: JobRow) -> None:
    await services.worker.finish(job_row, _enqueue_due_digests)


def _format_subject(content: DigestContent) -> str:
    more_suffix = "+" if content.has_more_waiting else ""
    phrases = [
        content.waiting and f"{len(content.waiting)}{more_suffix} waiting",
        content.due and f"{len(content.due)} due",
        content.late and f"{len(content.late)} late",
    ]
    return f"Your deals today: {', '.join(phrase for phrase in phrases if isinstance(phrase, str))}"


def _list_blocks(content: DigestContent, site_url: str) -> list[Block]:
    blocks: list[Block] = []
    sections = {"Waiting for you": content.waiting, "Due": content.due, "Late": content.late}
    for heading, entries in sections.items():
        if not entries:
            continue
        blocks.append(Heading(heading))
        blocks += [
            Link(entry.title, f"{site_url}{entry.path}", description=entry.text)
            for entry in entries[:_MAX_ENTRIES_PER_SECTION]
        ]
        is_incomplete = entries is content.waiting and content.has_more_waiting
        if is_incomplete or len(entries) > _MAX_ENTRIES_PER_SECTION:
            blocks.append("There are more on your dashboard.")
    return blocks


def _claim_digest(tx: Transaction, user_id: str) -> OutboundMail | None:
    """Mark today's digest as processed, and return it unless it is empty or unwanted.

    The mark commits before the email is sent, so a crash or a second worker cannot repeat it.
    """
    user, server_addresses = users.get(tx, user_id), find_server_addresses(tx.settings)
    if not (user and user.email and server_addresses):
        return None
    settings = ensure_digest_settings(tx, user_id)
    time_zone = digest_store.get_user_time_zone(tx, user_id)
    today = find_digest_date(tx.now, time_zone)
    if not (today and settings.is_enabled and (settings.processed_on or date.min) < today):
        return None
    digest_store.digest_settings.update(tx, settings, processed_on=today)
    content = load_digest_content(tx, user, today)
    if not (content.waiting or content.due or content.late):
        return None
    site_url = server_addresses.public_url
    body = EmailBody(
        greeting=format_greeting(user.name),
        blocks=_list_blocks(content, site_url),
        next_step=[Link("Open your dashboard", f"{site_url}/dashboard", is_button=True)],
        footer=[
            f"Sent at {DIGEST_HOUR}:00 ({time_zone.replace('_', ' ')}) when something needs you.",
            Link("Change the time zone, or switch this off", f"{site_url}/account/channels"),
        ],
    )
    mail = build_server_email(server_addresses, tx.now, user.email, _format_subject(content), body)
    return add_recipient_footer(tx, server_addresses, mail, user.email, None)


def _release_digest(tx: Transaction, user_id: str) -> None:
    if settings := digest_store.digest_settings.get(tx, user_id, lock=True):
        digest_store.digest_settings.update(tx, settings, processed_on=None)


async def send_digest(services: Services, job: SendDigest, job_row: JobRow) -> None:
    if mail := await services.db.write(_claim_digest, job.user_id):
        try:
            await send_email(services, mail)
        except UnavailableError:
            await services.db.write(_release_digest, job.user_id)
            raise
