"""Rate limits, counted in the store so that every process shares them."""

import math

from zagent.domain.accounts.accounts import Account
from zagent.domain.core.errors import RateLimitedError
from zagent.domain.core.values import Value
from zagent.store.core import counters
from zagent.store.core.transaction import Transaction

MAX_EXTRA_ROOMS_PER_DAY = 10
MAX_ACCOUNT_TEXT_KB_PER_DAY = 20_000
MAX_GUEST_TEXT_KB_PER_DAY = 500
PERIOD_SECONDS = {"minute": 60, "hour": 3600, "day": 86_400}
_TURN_LABEL = "messages and proposals"


def build_rate_limit_error(
    timestamp: float, limit: int, unit_label: str, period_name: str
) -> RateLimitedError:
    period_seconds = PERIOD_SECONDS[period_name]
    retry_after_seconds = period_seconds - int(timestamp) % period_seconds
    delay_text = (
        f"{retry_after_seconds} seconds"
        if retry_after_seconds <= 3600
        else f"{math.ceil(retry_after_seconds / 3600)} hours"
    )
    return RateLimitedError(
        f"The limit is {limit} {unit_label} per {period_name}. Try again in {delay_text}.",
        retry_after=retry_after_seconds,
    )


def _get_period_index(tx: Transaction, period_name: str) -> int:
    return int(tx.now.timestamp()) // PERIOD_SECONDS[period_name]


def consume_rate_limit(
    tx: Transaction,
    counter_name: str,
    limit: int,
    period_name: str,
    unit_label: str,
    amount: int = 1,
) -> None:
    """Add `amount` to `counter_name` in the current fixed window. Raise if it exceeds `limit`."""
    period_index = _get_period_index(tx, period_name)
    if counters.increment_counter(tx, counter_name, amount, period_index) > limit:
        raise build_rate_limit_error(tx.now.timestamp(), limit, unit_label, period_name)


def consume_byte_quota(
    tx: Transaction, counter_name: str, size: int, limit_mb: int, label: str
) -> None:
    """Add `size` bytes to today's `counter_name`, and raise if it exceeds `limit_mb`."""
    if counters.increment_counter(tx, counter_name, size, tx.now.toordinal()) > limit_mb << 20:
        raise build_rate_limit_error(tx.now.timestamp(), limit_mb, f"MB of {label}", "day")


def consume_guest_room_quota(tx: Transaction, client: str) -> None:
    limit = tx.settings.guest_rooms_per_hour
    consume_rate_limit(tx, f"guest-rooms:{client}", limit, "hour", "new guest conversations")


def consume_extra_room_quota(tx: Transaction, brand_id: str, talent_id: str) -> None:
    counter_name, label = f"extra-rooms:{brand_id}:{talent_id}", "new deals with one talent"
    consume_rate_limit(tx, counter_name, MAX_EXTRA_ROOMS_PER_DAY, "day", label)


def consume_turn_quota(tx: Transaction, account_id: str) -> None:
    limit = tx.settings.turns_per_minute
    consume_rate_limit(tx, f"turns:{account_id}", limit, "minute", _TURN_LABEL)


def consume_content_quota(tx: Transaction, account: Account, content: str | Value) -> None:
    """Count one turn and the bytes of its `content`, in one statement."""
    text = content if isinstance(content, str) else content.model_dump_json(exclude_none=True)
    turn_count, byte_count = counters.increment_counter_pair(
        tx,
        (f"turns:{account.id}", 1, _get_period_index(tx, "minute")),
        (f"text-bytes:{account.id}", len(text.encode()), _get_period_index(tx, "day")),
    )
    timestamp, turn_limit = tx.now.timestamp(), tx.settings.turns_per_minute
    if turn_count > turn_limit:
        raise build_rate_limit_error(timestamp, turn_limit, _TURN_LABEL, "minute")
    is_guest = account.role == "guest"
    limit_kb = MAX_GUEST_TEXT_KB_PER_DAY if is_guest else MAX_ACCOUNT_TEXT_KB_PER_DAY
    if byte_count > limit_kb << 10:
        label = f"kB of {_TURN_LABEL}{' without signing in' if is_guest else ''}"
        raise build_rate_limit_error(timestamp, limit_kb, label, "day")
