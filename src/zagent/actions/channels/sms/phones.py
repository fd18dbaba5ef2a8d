"""Verifies a phone number with a code sent by SMS."""

import secrets
from datetime import timedelta

from zagent.actions.accounts.credentials import hash_secret
from zagent.actions.channels.preferences import (
    ensure_channel_settings,
    list_time_zones,
    require_channel_account,
)
from zagent.actions.channels.recipients import get_user_id
from zagent.actions.channels.sms.statuses import find_status_callback_url, track_sms
from zagent.actions.core import rate_limits
from zagent.actions.core.authorization import Actor
from zagent.actions.core.container import Services
from zagent.actions.core.jobs import SendPhoneCode
from zagent.domain.channels.deliveries import SentSms
from zagent.domain.core.errors import InvalidError, ProblemError, UnavailableError
from zagent.store.channels.channels import channel_settings, find_channel_settings
from zagent.store.core import jobs
from zagent.store.core.jobs import JobRow
from zagent.store.core.transaction import CommitThenRaiseError, Transaction
lazy from zagent.gateways.sms import infer_time_zone, normalize_phone_number

CODE_TTL = timedelta(minutes=10)
MAX_CODE_ATTEMPTS = 5
MAX_CODES_PER_DAY = 5
_CLEARED_CODE_FIELDS = {
    "code_hash": None,
    "code_expires_at": None,
    "code_tries": 0,
    "phone_error": None,
}


def _require_sms(tx: Transaction) -> None:
    if not tx.settings.twilio_from:
        raise InvalidError("Text messages are not set up on this server.")


def add_phone(tx: Transaction, actor: Actor, raw_number: str) -> None:
    account = require_channel_account(tx, actor, "talent")
    _require_sms(tx)
    number = normalize_phone_number(raw_number)
    for limit_key in (account.id, hash_secret(number)):
        rate_limits.consume_rate_limit(
            tx, f"phone-codes:{limit_key}", MAX_CODES_PER_DAY, "day", "phone codes"
        )
    channel_settings.update(
        tx, ensure_channel_settings(tx, account.id), new_phone=number, **_CLEARED_CODE_FIELDS
    )
    jobs.enqueue_job(tx, SendPhoneCode(account.id))


async def send_verification_code(services: Services, job: SendPhoneCode, job_row: JobRow) -> None:
    account_id, code = job.account_id, f"{secrets.randbelow(10**6):06}"

    def save_code_hash(tx: Transaction) -> str | None:
        preferences = channel_settings.get_or_raise(tx, account_id, lock=True)
        code_hash = hash_secret(f"{preferences.new_phone}:{code}")
        return channel_settings.update(
            tx, preferences, code_hash=code_hash, code_expires_at=tx.now + CODE_TTL
        ).new_phone

    def save_error(tx: Transaction, detail: str) -> None:
        channel_settings.update(
            tx, channel_settings.get_or_raise(tx, account_id, lock=True), phone_error=detail
        )

    number, sms = await services.db.write(save_code_hash), services.gateways.sms
    if not (number and sms):
        return
    text = f"Your zagent code is {code}. Reply STOP to get no texts from us."
    try:
        sid = await sms.send(number, text, find_status_callback_url(services.settings))
    except UnavailableError:
        raise
    except ProblemError as error:
        await services.worker.finish(job_row, save_error, error.detail)
    else:
        sent_sms = SentSms(sid, account_id, number, services.clock.now())
        await services.worker.finish(job_row, track_sms, sent_sms)


def confirm_phone(tx: Transaction, actor: Actor, code: str) -> None:
    preferences = ensure_channel_settings(tx, require_channel_account(tx, actor, "talent").id)
    _require_sms(tx)
    number, expires_at = preferences.new_phone, preferences.code_expires_at
    if (
        not (number and expires_at)
        or expires_at <= tx.now
        or preferences.code_tries >= MAX_CODE_ATTEMPTS
    ):
        raise InvalidError("That code has expired. Ask for a new one.")
    if hash_secret(f"{number}:{''.join(code.split())}") != preferences.code_hash:
        channel_settings.update(tx, preferences, code_tries=preferences.code_tries + 1)
        raise CommitThenRaiseError(InvalidError("That is not the code we sent."))
    if previous_owner := find_channel_settings(tx, "phone", number):  # Numbers get reassigned.
        channel_settings.update(tx, previous_owner, phone=None)
    inferred_zone = infer_time_zone(number)
    zone = preferences.time_zone or (inferred_zone if inferred_zone in list_time_zones() else None)
    verified_fields = {"phone": number, "new_phone": None, "opted_out": False, "time_zone": zone}
    channel_settings.update(
        tx,
        preferences,
        phone_user_id=get_user_id(actor) or None,
        **verified_fields,
        **_CLEARED_CODE_FIELDS,
    )


def remove_phone(tx: Transaction, actor: Actor) -> None:
    preferences = ensure_channel_settings(tx, require_channel_account(tx, actor, "talent").id)
    channel_settings.update(
        tx, preferences, phone=None, new_phone=None, opted_out=False, **_CLEARED_CODE_FIELDS
    )
