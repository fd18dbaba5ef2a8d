"""An event loop on which the order of concurrent jobs depends only on a seed."""

import asyncio
import selectors
from random import Random

_MAX_DELAY_ITERATIONS = 3


class _IdleTimeSelector(selectors.DefaultSelector):
    idle_seconds = 0.0

    def select(self, timeout=None):
        events = super().select(timeout)
        if timeout and not events:
            self.idle_seconds += timeout
        return events


class DeterministicLoop(asyncio.SelectorEventLoop):
    """Runs executor calls, and so transactions, in its own thread after a seeded delay.

    Its clock counts only idle time, so CPU load cannot make a timeout expire.
    """

    def __init__(self, seed):
        self._idle_time_selector, self._rng = _IdleTimeSelector(), Random(seed)
        super().__init__(self._idle_time_selector)

    def time(self):
        return self._idle_time_selector.idle_seconds

    def run_in_executor(self, executor, function, *args):
        future = self.create_future()

        def run_after_delay(iteration_count):
            if future.cancelled():
                return
            if iteration_count:
                self.call_soon(run_after_delay, iteration_count - 1)
                return
            try:
                future.set_result(function(*args))
            except (Exception, asyncio.CancelledError) as error:
                future.set_exception(error)

        self.call_soon(run_after_delay, self._rng.randint(0, _MAX_DELAY_ITERATIONS))
        return future
