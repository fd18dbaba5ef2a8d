import os
import re
import signal
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest

from zagent.domain.core.errors import InvalidError, TransientError
from zagent.domain.imports.dates import parse_date
from zagent.gateways import sandbox
from zagent.gateways.documents import read_document
from zagent.gateways.sandbox import ParserLimitError, run_parser


@pytest.mark.parametrize(
    ("call", "timeout_seconds", "message"),
    [
        ((re.match, "(a+)+$", "a" * 99 + "b"), 0.2, "takes over 0.2 seconds"),
        ((bytearray, 2**30), None, "768 MB"),
        ((bytes, 65 * 2**20), None, "768 MB"),
        ((os.abort,), None, "768 MB"),
    ],
)
def test_exceeded_limit_is_reported_and_next_file_is_parsed(call, timeout_seconds, message):
    with pytest.raises(ParserLimitError, match=f"^a.pdf .*{message}"):
        run_parser(*call, label="a.pdf", timeout_seconds=timeout_seconds)

    assert run_parser(int, "7") == 7


def test_worker_is_reused_after_parser_error_and_replaced_after_exit():
    worker_pid = run_parser(os.getpid)
    with pytest.raises(InvalidError):
        run_parser(parse_date, "never")
    run_parser(os.write, 1, b"output of a library")
    assert run_parser(os.getpid) == worker_pid != os.getpid()

    os.kill(worker_pid, signal.SIGKILL)
    os.waitid(os.P_PID, worker_pid, os.WEXITED | os.WNOWAIT)

    assert run_parser(os.getpid) != worker_pid


def test_worker_inherits_no_credentials(monkeypatch):
    monkeypatch.setenv("ZAGENT_SECRET_KEY", "secret")
    sandbox._stop_idle_workers()

    assert run_parser(os.getenv, "ZAGENT_SECRET_KEY") is None


def test_call_over_process_limit_is_transient_error(monkeypatch):
    monkeypatch.setattr(sandbox, "QUEUE_TIMEOUT_SECONDS", 0.05)
    call_count = sandbox.MAX_PROCESSES + 1
    with ThreadPoolExecutor(call_count) as executor:
        futures = [executor.submit(run_parser, time.sleep, 1) for _ in range(call_count)]

    errors = [future.exception() for future in futures]
    assert [type(error) for error in errors if error] == [TransientError]


def test_15_mb_page_is_refused_without_allocating_in_the_server():
    page = b"<html>" + b"<p>a</p>" * (15 * 2**17)
    tracemalloc.start()
    try:
        with pytest.raises(InvalidError, match="more than 300,000 elements"):
            read_document("a.html", page)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert peak_bytes < len(page)
