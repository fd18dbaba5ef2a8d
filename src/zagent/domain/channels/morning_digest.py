"""When a user's morning digest is sent."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

DIGEST_HOUR = 8
_CUTOFF_HOUR = 12


@dataclass(slots=True)
class DigestSettings:
    user_id: str
    is_enabled: bool = True
    time_zone: str | None = None
    processed_on: date | None = None
    """The user's local date of the last digest, whether it was sent or was empty."""


def find_digest_date(now: datetime, time_zone: str) -> date | None:
    """Return the local date if `now` is in the hours during which its digest can be sent."""
    local_time = now.astimezone(ZoneInfo(time_zone))
    return local_time.date() if DIGEST_HOUR <= local_time.hour < _CUTOFF_HOUR else None


def calculate_next_digest_time(now: datetime, time_zone: str) -> datetime:
    local_time = now.astimezone(ZoneInfo(time_zone))
    day = local_time.date() + timedelta(days=local_time.hour >= DIGEST_HOUR)
    return datetime.combine(day, time(DIGEST_HOUR), local_time.tzinfo).astimezone(UTC)
