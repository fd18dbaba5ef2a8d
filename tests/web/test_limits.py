"""The default limits in docs/limits.md, tested on a real server whose memory use is measured."""

import http.client
import json
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from itertools import chain, repeat
from pathlib import Path

import httpx
import pytest

from tests.support.harness import MANDATE, AppHarness
from tests.support.processes import ServerProcess
from tests.web.route_client import (
    BOUNDARY,
    FORM_CONTENT_TYPE,
    MULTIPART_CONTENT_TYPE,
    encode_multipart,
    encode_part,
)

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Reads peak memory from /proc.")

MB, API_PREFIX, JSON_CONTENT_TYPE = 1 << 20, "/api/z-agent", "application/json"


class MonitoredServer:
    def __init__(self, process, http, talent, brands):
        self.process, self.http, self.talent, self._brands = process, http, talent, iter(brands)
        self._proc_directory = Path(f"/proc/{process.child.pid}")

    def open_room(self):
        """Open a room as a new brand. Return its API path and the brand's headers."""
        headers = next(self._brands).headers
        response = self.http.post(
            f"{API_PREFIX}/rooms", json={"host": self.talent.handle}, headers=headers
        )
        return f"{API_PREFIX}/rooms/{response.json()['id']}", headers

    def read_memory_mb(self, field):
        return (
            int(re.search(rf"{field}:\s+(\d+)", (self._proc_directory / "status").read_text())[1])
            / 1024
        )

    def measure_memory_growth(self, action):
        """Return the result of `action()` and the server's peak memory growth during it, in MB."""
        (self._proc_directory / "clear_refs").write_text("5")
        baseline_mb, result = self.read_memory_mb("VmRSS"), action()
        return result, self.read_memory_mb("VmHWM") - baseline_mb

    def post(self, path, content_type, body, headers=None):
        """POST `body`, with chunked encoding and no Content-Length unless it is bytes."""
        with closing(http.client.HTTPConnection("127.0.0.1", self.process.port, 60)) as connection:
            # The server may respond and close before the upload ends.
            with suppress(ConnectionError):
                connection.request(
                    "POST", path, body, {"Content-Type": content_type, **(headers or {})}
                )
            response = connection.getresponse()
            return response.status, response.read().decode()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    data_directory = tmp_path_factory.mktemp("served")
    with AppHarness(data_directory) as harness:
        talent = harness.create_talent(mandate=MANDATE)
        brands = [harness.create_brand(f"Brand {number}") for number in range(20)]
    with (
        ServerProcess(
            {"Z_AGENT_DATA_DIR": str(data_directory)}, data_directory / "log", cwd=data_directory
        ) as process,
        httpx.Client(base_url=process.url, trust_env=False, verify=False, timeout=60) as http,
    ):
        yield MonitoredServer(process, http, talent, brands)
        assert '"error"' not in process.log_path.read_text()


def generate_oversized_body(prefix, filler=b"x"):
    return chain([prefix], repeat(filler * (MB // len(filler)), 100))


def encode_file_part_header(name="file"):
    return encode_part(name, b"", "big.txt")[:-2]


LARGE_FIELD_PART = encode_part("a", b"x" * (MB - 1000))
UNTERMINATED_PART_HEADER = f"--{BOUNDARY}\r\nContent-Disposition: form-data; name=".encode()
OVERSIZED_REQUESTS = {
    "chunked JSON": (
        "{room}/messages",
        JSON_CONTENT_TYPE,
        lambda: generate_oversized_body(b'{"text": "'),
        413,
        "1 MB",
    ),
    "chunked form": (
        "/sign-in",
        FORM_CONTENT_TYPE,
        lambda: generate_oversized_body(b"email="),
        413,
        "1 MB",
    ),
    "chunked file": (
        "{room}/assets",
        MULTIPART_CONTENT_TYPE,
        lambda: generate_oversized_body(encode_file_part_header()),
        413,
        "25 MB",
    ),
    "chunked MCP call": (
        "/mcp",
        JSON_CONTENT_TYPE,
        lambda: generate_oversized_body(b'{"id": "'),
        413,
        "1 MB",
    ),
    "JSON sent as a file": (
        "{room}/messages",
        MULTIPART_CONTENT_TYPE,
        lambda: generate_oversized_body(b"{"),
        413,
        "1 MB",
    ),
    "form sent as a file": (
        "/sign-in",
        MULTIPART_CONTENT_TYPE,
        lambda: repeat(LARGE_FIELD_PART, 30),
        413,
        "1 MB",
    ),
    "large fields": (
        "{room}/assets",
        MULTIPART_CONTENT_TYPE,
        lambda: repeat(LARGE_FIELD_PART, 30),
        400,
        "128KB",
    ),
    "many files": (
        "{room}/assets",
        MULTIPART_CONTENT_TYPE,
        lambda: encode_part("f", b"x", "a") * 10**5,
        400,
        "many",
    ),
    "many parts": (
        "{room}/assets",
        MULTIPART_CONTENT_TYPE,
        lambda: encode_part("f", b"x") * 10**5,
        400,
        "many",
    ),
    "many fields": ("/sign-in", FORM_CONTENT_TYPE, lambda: b"a=1&" * 250_000, 400, "many"),
    "endless part header": (
        "{room}/assets",
        MULTIPART_CONTENT_TYPE,
        lambda: generate_oversized_body(UNTERMINATED_PART_HEADER),
        400,
        "",
    ),
    "deep JSON": (
        "{room}/messages",
        JSON_CONTENT_TYPE,
        lambda: b"[" * 500_000 + b"]" * 500_000,
        422,
        "32",
    ),
    "JSON 33 deep": (
        "{room}/messages",
        JSON_CONTENT_TYPE,
        lambda: b"[" * 33 + b"]" * 33,
        422,
        "32",
    ),
    "long message": (
        "{room}/messages",
        JSON_CONTENT_TYPE,
        lambda: json.dumps({"text": "x" * 20_001, "client_id": "1"}).encode(),
        422,
        "20000",
    ),
    "many unknown fields": (
        "{room}/messages",
        JSON_CONTENT_TYPE,
        lambda: json.dumps(dict.fromkeys(map(str, range(70_000)), 0)).encode(),
        413,
        "10,000",
    ),
}


@pytest.fixture(scope="module")
def room_and_headers(server):
    return server.open_room()


@pytest.mark.parametrize("name", OVERSIZED_REQUESTS)
def test_an_oversized_request_is_refused_in_bounded_memory(server, room_and_headers, name):
    path, content_type, body, status, cause = OVERSIZED_REQUESTS[name]

    (actual_status, text), growth = server.measure_memory_growth(
        lambda: server.post(
            path.format(room=room_and_headers[0]), content_type, body(), room_and_headers[1]
        )
    )

    assert (actual_status, cause in text, len(text) < 5000) == (status, True, True), text[:500]
    assert growth < 20


def test_a_declared_length_is_refused_before_the_body_is_sent(server, room_and_headers):
    for path, content_type in (("messages", JSON_CONTENT_TYPE), ("assets", MULTIPART_CONTENT_TYPE)):
        headers = {**room_and_headers[1], "Content-Length": str(500 * MB)}
        assert server.post(f"{room_and_headers[0]}/{path}", content_type, b"", headers)[0] == 413


def test_concurrent_large_anonymous_requests_use_little_memory(server, room_and_headers):
    def post_large_body(path):
        return server.post(
            path, MULTIPART_CONTENT_TYPE, chain(repeat(LARGE_FIELD_PART, 30), [encode_multipart()])
        )[0]

    with ThreadPoolExecutor(9) as pool:
        paths = ["/sign-in", f"{API_PREFIX}/rooms", f"{room_and_headers[0]}/assets"] * 3
        statuses, growth = server.measure_memory_growth(
            lambda: set(pool.map(post_large_body, paths))
        )

    assert growth < 40
    assert statuses <= {400, 401, 413}


def test_a_file_of_25_mb_is_accepted_and_one_byte_more_is_not(server):
    room, headers = server.open_room()

    def upload_file(size):
        body = encode_multipart(encode_part("file", bytes(size), "big.bin"))
        return server.post(f"{room}/assets", MULTIPART_CONTENT_TYPE, body, headers)

    (status, text), growth = server.measure_memory_growth(lambda: upload_file(25 * MB + 1))
    assert (status, "25 MB" in text, growth < 20) == (413, True, True)
    (status, text), growth = server.measure_memory_growth(lambda: upload_file(25 * MB))
    assert (status, json.loads(text)["size"]) == (201, 25 * MB)
    assert growth < 150


def test_each_rate_limit_applies_at_its_default_and_sets_retry_after(server):
    room, headers = server.open_room()
    post = server.http.post
    for limit, call in (
        (
            30,
            lambda index: post(f"{room}/messages", json=build_message_body(index), headers=headers),
        ),
        (20, lambda _: post(f"{API_PREFIX}/rooms", json={"host": server.talent.handle})),
        (10, lambda _: post(f"{API_PREFIX}/sign-in", json={"email": "kit@example.com"})),
        (
            50,
            lambda index: post(f"{API_PREFIX}/sign-in", json={"email": f"kit{index}@example.com"}),
        ),
        (100, lambda _: post(f"{room}/assets", files={"file": ("a.txt", b"a")}, headers=headers)),
    ):
        # Twice the limit, since a new minute or hour may begin part of the way through.
        responses = (call(number) for number in range(2 * limit + 1))
        error_response = next(response for response in responses if not response.is_success)

        assert error_response.status_code == 429 and int(error_response.headers["retry-after"]) > 0
        assert f"The limit is {limit} " in error_response.json()["detail"]


def build_message_body(number):
    return {"text": "x" * 20_000, "client_id": str(number)}


def test_the_fifty_first_stream_is_refused(server):
    room, headers = server.open_room()
    server.http.post(f"{room}/messages", json=build_message_body(0), headers=headers)

    def open_stream():
        return stack.enter_context(server.http.stream("GET", f"{room}/events", headers=headers))

    with ExitStack() as stack:
        statuses, growth = server.measure_memory_growth(
            lambda: [open_stream().status_code for _ in range(51)]
        )

    assert statuses == [200] * 50 + [429]
    assert growth < 20
