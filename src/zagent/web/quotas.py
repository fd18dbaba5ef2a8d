"""Per-caller quotas on request bytes, and on the time spent rendering and parsing.

They are counted in each process's memory, so that they add no query to a request.
"""

import re
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from starlette.requests import Request

from zagent.actions.core.rate_limits import PERIOD_SECONDS, build_rate_limit_error
from zagent.domain.core.errors import RateLimitedError

MAX_ACCOUNT_REQUEST_MB_PER_DAY = 100
MAX_ACCOUNT_FILE_MB_PER_DAY = 2000
MAX_GUEST_REQUEST_MB_PER_DAY = 20
MAX_GUEST_FILE_MB_PER_DAY = 200
MIN_REQUEST_BYTES = 2048
"""The minimum charge, because even an empty request stores rows."""
MAX_RENDER_SECONDS_PER_MINUTE = 30
MAX_PARSE_SECONDS_PER_HOUR = 600
MAX_CONCURRENT_REQUESTS = 16
# A stolen credential must not be able to exhaust the quota and so prevent its own revocation.
_EXEMPT_PATH_PATTERN = re.compile(
    r"/(sign-in|sign-out|sign-out-everywhere|revoke|remove|account/delete)$|^/sign-in/"
)


class _WindowTotals:
    """Totals by key in the current fixed window. Those of earlier windows are discarded."""

    def __init__(self, period_name: str) -> None:
        self._period_name = period_name
        self._period_index = 0
        self._totals: dict[str, float] = {}
        self._lock = threading.Lock()

    def add_amount(self, key: str, amount: float, limit: float = float("inf")) -> bool:
        """Add `amount` and return True, unless the total would exceed `limit`."""
        period_index = int(time.time()) // PERIOD_SECONDS[self._period_name]
        with self._lock:
            if period_index != self._period_index:
                self._period_index, self._totals = period_index, {}
            total = self._totals.get(key, 0) + amount
            if total <= limit:
                self._totals[key] = total
            return total <= limit


class TimeQuota:
    """A limit on each caller's elapsed time and concurrency. Use it only on the event loop."""

    def __init__(self, max_seconds: int, period_name: str, label: str) -> None:
        self._max_seconds, self._period_name, self._label = max_seconds, period_name, label
        self._elapsed_seconds = _WindowTotals(period_name)
        self._active_counts: Counter[str] = Counter()

    @contextmanager
    def meter_block(self, caller_key: str) -> Iterator[None]:
        if not self._elapsed_seconds.add_amount(caller_key, 0, self._max_seconds):
            label = f"seconds of {self._label}"
            raise build_rate_limit_error(time.time(), self._max_seconds, label, self._period_name)
        if self._active_counts[caller_key] >= MAX_CONCURRENT_REQUESTS:
            raise RateLimitedError(
                f"The limit is {MAX_CONCURRENT_REQUESTS} concurrent requests for {self._label}. "
                "Try again in 1 second.",
                retry_after=1,
            )
        self._active_counts[caller_key] += 1
        start_time = time.perf_counter()
        try:
            yield
        finally:
            self._active_counts -= Counter([caller_key])
            self._elapsed_seconds.add_amount(caller_key, time.perf_counter() - start_time)


class RequestQuotas:
    def __init__(self) -> None:
        self._body_bytes = _WindowTotals("day")
        self.rendering = TimeQuota(
            MAX_RENDER_SECONDS_PER_MINUTE, "minute", "rendering documents and public pages"
        )
        self.parsing = TimeQuota(MAX_PARSE_SECONDS_PER_HOUR, "hour", "parsing uploads")

    def charge_body(self, request: Request, caller_key: str, is_guest: bool) -> None:
        """Charge the body of a request that writes, once however many transactions it runs."""
        state = request.state
        if (
            request.method not in ("POST", "PUT")
            or hasattr(state, "is_body_charged")
            or _EXEMPT_PATH_PATTERN.search(request.scope["path"])
        ):
            return
        if getattr(state, "is_upload", False):
            limit_mb = MAX_GUEST_FILE_MB_PER_DAY if is_guest else MAX_ACCOUNT_FILE_MB_PER_DAY
            label = "MB of uploads"
        else:
            limit_mb = MAX_GUEST_REQUEST_MB_PER_DAY if is_guest else MAX_ACCOUNT_REQUEST_MB_PER_DAY
            label = "MB of requests"
        size = max(getattr(state, "body_size", 0), MIN_REQUEST_BYTES)
        if not self._body_bytes.add_amount(f"{label}:{caller_key}", size, limit_mb << 20):
            label += " from one network without signing in" if is_guest else ""
            raise build_rate_limit_error(time.time(), limit_mb, label, "day")
        state.is_body_charged = True
