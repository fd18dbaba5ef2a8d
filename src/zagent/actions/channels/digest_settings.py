"""A user's settings for the morning digest, and the start of its recurring job."""

from zagent.actions.channels.preferences import TimeZone, require_channel_account
from zagent.actions.core.authorization import Actor
from zagent.actions.core.jobs import ScheduleDigests
from zagent.domain.channels.morning_digest import DigestSettings
from zagent.domain.core.errors import ForbiddenError
from zagent.domain.core.values import Value
from zagent.store.channels.morning_digest import digest_settings, get_user_time_zone
from zagent.store.core import jobs
from zagent.store.core.transaction import Transaction


class DigestPreferences(Value):
    is_enabled: bool
    time_zone: TimeZone


def start_digest_schedule(tx: Transaction) -> None:
    """Run the recurring job now. It sends what was missed this morning, and reschedules itself."""
    jobs.enqueue_job(tx, ScheduleDigests())


def ensure_digest_settings(tx: Transaction, user_id: str) -> DigestSettings:
    settings = digest_settings.get(tx, user_id, lock=True)
    return settings or digest_settings.insert(tx, DigestSettings(user_id))


def find_digest_preferences(tx: Transaction, actor: Actor) -> DigestPreferences | None:
    """Return the caller's preferences, or None if they cannot receive a digest."""
    if actor.user is None or actor.account.role not in ("talent", "agency"):
        return None
    settings = digest_settings.get(tx, actor.user.id)
    return DigestPreferences.model_construct(
        is_enabled=settings is None or settings.is_enabled,
        time_zone=get_user_time_zone(tx, actor.user.id),
    )


def set_digest_preferences(tx: Transaction, actor: Actor, preferences: DigestPreferences) -> None:
    require_channel_account(tx, actor, "talent", "agency")
    if actor.user is None:
        raise ForbiddenError("Only a signed-in user has a morning digest.")
    digest_settings.update(tx, ensure_digest_settings(tx, actor.user.id), **preferences.to_json())
    if jobs.has_pending_job(tx, ScheduleDigests().concurrency_group):
        start_digest_schedule(tx)  # The new time zone may reach the digest hour earlier.
