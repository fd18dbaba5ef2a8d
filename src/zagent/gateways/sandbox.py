"""Runs parsers of untrusted files in worker processes, with limits on time and memory.

Workers start on first use and are reused, so a small file does not pay for an interpreter's start.
"""

import atexit
import os
import pickle
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast
lazy import subprocess

from zagent.domain.core.errors import TooLargeError, TransientError
from zagent.gateways import sandbox_worker

MAX_PROCESSES = 4
MAX_MEMORY_MB = 768
TIMEOUT_SECONDS = 15.0
QUEUE_TIMEOUT_SECONDS = 30.0

# The other variables may hold credentials, which no parser needs.
_INHERITED_VARIABLE_PREFIXES = ("PYTHON", "PATH", "LANG", "LC_", "LD_", "TMP", "TZ", "SYSTEMROOT")

_process_slots = threading.BoundedSemaphore(MAX_PROCESSES)
_idle_workers: list[subprocess.Popen[bytes]] = []


class ParserLimitError(TooLargeError):
    """A parser exceeded the time or memory limit. A retry would exceed it again."""


def run_parser[*Arguments, Result](
    parser: Callable[[*Arguments], Result],
    *arguments: *Arguments,
    label: str = "The file",
    timeout_seconds: float | None = None,
) -> Result:
    """Return `parser(*arguments)`, computed in a worker process, or raise its exception.

    `parser` is a module-level function, and its arguments and result are picklable. `label` is the
    subject of a `ParserLimitError`'s message. It blocks, so call it in a thread.
    """
    if sandbox_worker.is_worker_process:
        return parser(*arguments)
    timeout_seconds = timeout_seconds or TIMEOUT_SECONDS
    if not _process_slots.acquire(timeout=QUEUE_TIMEOUT_SECONDS):
        raise TransientError("Too many files are being read right now. Try again in a minute.")
    try:
        status, value = _call_worker((parser, arguments, timeout_seconds), timeout_seconds)
    finally:
        _process_slots.release()
    match status:
        case "returned":
            return cast("Result", value)
        case "raised":
            raise value
        case "timeout":
            reason = f"takes over {timeout_seconds:g} seconds to read"
        case _:
            reason = f"expands to more than can be read in {MAX_MEMORY_MB} MB"
    raise ParserLimitError(f"{label} {reason}. Send a smaller or simpler copy.")


def _call_worker(request: object, timeout_seconds: float) -> tuple[str, Any]:
    worker = _acquire_worker()
    assert worker.stdin and worker.stdout
    is_reusable = False
    start_time = time.monotonic()
    try:
        pickle.dump(request, worker.stdin)
        worker.stdin.flush()
        status, value, is_reusable = pickle.load(worker.stdout)
    except BrokenPipeError, EOFError, pickle.UnpicklingError:
        exit_code = worker.wait()
        if exit_code != 1:  # Native parsers abort when an allocation fails.
            return "out_of_memory", None
        if time.monotonic() - start_time >= timeout_seconds:
            return "timeout", None
        raise TransientError("The file reader could not start. Try again in a minute.") from None
    finally:
        if is_reusable:
            _idle_workers.append(worker)
        else:
            _stop_worker(worker)
    return status, value


def _acquire_worker() -> subprocess.Popen[bytes]:
    with suppress(IndexError):
        while (worker := _idle_workers.pop()).poll() is not None:
            _stop_worker(worker)
        return worker
    code = f"import {sandbox_worker.__name__} as worker; worker.serve_requests({MAX_MEMORY_MB})"
    return subprocess.Popen(
        [sys.executable, "-P", "-c", code],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={
            name: value
            for name, value in os.environ.items()
            if name.startswith(_INHERITED_VARIABLE_PREFIXES)
        },
        # A signal to the server's process group must not be mistaken for a parser's crash.
        process_group=0,
    )


def _stop_worker(worker: subprocess.Popen[bytes]) -> None:
    with suppress(BrokenPipeError), worker:  # Leaving the block closes the pipes and waits.
        worker.kill()


@atexit.register
def _stop_idle_workers() -> None:
    while _idle_workers:
        _stop_worker(_idle_workers.pop())
