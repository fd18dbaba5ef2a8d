"""The sandbox's worker process. It answers pickled requests until its standard input closes."""

import faulthandler
import mmap
import os
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
lazy import resource
lazy import traceback

MAX_RESULT_BYTES = 64 * 2**20
# A worker that has grown beyond this is replaced, so that the next file has the memory it needs.
_MAX_REUSABLE_BYTES = 256 * 2**20

is_worker_process = False


def serve_requests(max_memory_mb: int) -> None:
    global is_worker_process
    is_worker_process = True
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_AS, (max_memory_mb * 2**20,) * 2)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with (
        open(0, "rb") as requests,
        open(os.dup(1), "wb") as responses,
        open(os.devnull, "wb") as null_device,
    ):
        os.dup2(null_device.fileno(), 1)  # A library's output would corrupt the responses.
        while requests.peek(1):
            parser, arguments, timeout_seconds = pickle.load(requests)
            os.dup2(null_device.fileno(), 2)  # Only a failure to start belongs in the log.
            # This watchdog exits with status 1, even inside native code or after the parent died.
            faulthandler.dump_traceback_later(timeout_seconds, exit=True)
            responses.write(_build_response(parser, arguments))
            faulthandler.cancel_dump_traceback_later()
            responses.flush()
            del arguments


def _build_response(parser: Callable[..., object], arguments: tuple[object, ...]) -> bytes:
    try:
        response = pickle.dumps(("returned", parser(*arguments), _is_reusable()))
        if len(response) <= MAX_RESULT_BYTES:
            return response
    except MemoryError:
        pass
    except BaseException as error:  # A panic in a Rust parser is not an Exception.
        return pickle.dumps(("raised", _make_picklable(error), _is_reusable()))
    return pickle.dumps(("out_of_memory", None, False))


def _make_picklable(error: BaseException) -> Exception:
    traceback_text = "".join(traceback.format_exception(error, limit=-20))
    try:
        copy: object = pickle.loads(pickle.dumps(error))
    except Exception:
        copy = None
    if not isinstance(copy, Exception):
        copy = RuntimeError(repr(error))
    copy.add_note(f"In the sandbox:\n{traceback_text}")
    return copy


def _is_reusable() -> bool:
    if sys.platform != "linux":
        return True
    page_count = int(Path("/proc/self/statm").read_bytes().split()[0])
    return page_count * mmap.PAGESIZE <= _MAX_REUSABLE_BYTES
