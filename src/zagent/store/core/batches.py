"""Runs long work in short transactions, so that other requests are not delayed."""

import asyncio
import gc
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Concatenate

from zagent.store.core.database import Database
from zagent.store.core.transaction import Transaction

_PAUSE_RATIO = 0.5
_MAX_PAUSE_SECONDS = 0.1
_SWITCH_INTERVAL_SECONDS = 0.0002
MAX_SECONDS_WITHOUT_COLLECTION = 60

_state_lock = threading.Lock()
_active_count = 0
_collection_deadline = 0.0
_saved_state = sys.getswitchinterval(), True


async def write_batch[**P, T](
    db: Database,
    operation: Callable[Concatenate[Transaction, P], T],
    /,
    *args: P.args,
    **kwargs: P.kwargs,
) -> T:
    """Run `operation` in a write transaction, then pause in proportion to its duration.

    Another process polls for SQLite's write lock, and would not get it without the pause.
    """
    start_time = time.monotonic()
    result = await db.write(operation, *args, **kwargs)
    await asyncio.sleep(min((time.monotonic() - start_time) * _PAUSE_RATIO, _MAX_PAUSE_SECONDS))
    return result


@contextmanager
def limit_interpreter_pauses() -> Iterator[None]:
    """Keep other threads responsive during CPU-bound work. Calls may overlap.

    A transaction releases the GIL at each statement, and by default waits 5 ms to get it back from
    a busy thread. The cycle collector holds the GIL while it scans every row that was loaded.
    """
    global _active_count, _collection_deadline, _saved_state
    with _state_lock:
        # Overlapping calls must not keep the collector disabled indefinitely.
        is_overdue = _active_count and time.monotonic() > _collection_deadline
        if is_overdue or not _active_count:
            _collection_deadline = time.monotonic() + MAX_SECONDS_WITHOUT_COLLECTION
        if not _active_count:
            _saved_state = sys.getswitchinterval(), gc.isenabled()
            sys.setswitchinterval(_SWITCH_INTERVAL_SECONDS)
            gc.disable()
        _active_count += 1
    try:
        if is_overdue:
            gc.collect(1)
        yield
    finally:
        with _state_lock:
            _active_count -= 1
            if not _active_count:
                switch_interval, was_collecting = _saved_state
                sys.setswitchinterval(switch_interval)
                if was_collecting:
                    gc.enable()
