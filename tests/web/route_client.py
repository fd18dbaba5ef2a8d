"""Sends the request for a `Route`. `http.client` is several times faster than httpx here."""

import http.client
import io
import json
import re
import zipfile
from dataclasses import dataclass
from functools import cache
from urllib.parse import parse_qsl, urlencode

from tests.web.routes import BODIES, FILES, LITERAL_PLACEHOLDERS

BOUNDARY = "edge"
MULTIPART_CONTENT_TYPE = f"multipart/form-data; boundary={BOUNDARY}"
FORM_CONTENT_TYPE = "application/x-www-form-urlencoded"


@dataclass(frozen=True)
class RouteResponse:
    status: int
    location: str
    text: str


def encode_part(name, content, filename=None):
    disposition = f'name="{name}"' + (f'; filename="{filename}"' if filename else "")
    header = f"--{BOUNDARY}\r\nContent-Disposition: form-data; {disposition}\r\n\r\n"
    return header.encode() + content + b"\r\n"


def encode_multipart(*parts):
    return b"".join(parts) + f"--{BOUNDARY}--\r\n".encode()


def fill_placeholders(template, ids):
    return re.sub(
        r"\{(\w+)\}",
        lambda placeholder_match: (LITERAL_PLACEHOLDERS | ids)[placeholder_match[1]],
        template,
    )


def build_json_body(route, ids):
    return json.loads(fill_placeholders(json.dumps(BODIES.get(route.body, {})), ids))


def build_form_fields(route, ids):
    body_items = build_json_body(route, ids).items()
    return {
        name: value if isinstance(value, str) else json.dumps(value) for name, value in body_items
    }


@cache
def _get_connection(url):
    return http.client.HTTPConnection(url.removeprefix("http://"), timeout=60)


def send_request(harness, person, method, path, content_type=None, content=None):
    connection = _get_connection(harness.url)
    accept = "application/json" if path.startswith(("/api/", "/mcp")) else "text/html"
    headers = (
        {"Accept": accept}
        | person.headers
        | ({"Content-Type": content_type} if content_type else {})
    )
    try:
        connection.request(method, path, content, headers)
        response = connection.getresponse()
    except ConnectionError:  # The server closes a connection that has been idle.
        connection.close()
        connection.request(method, path, content, headers)
        response = connection.getresponse()
    response_type = response.getheader("content-type", "")
    data = response.read1() if "event-stream" in response_type else response.read()
    if "event-stream" in response_type:
        connection.close()
    if "zip" in response_type:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            data = b"\n".join(archive.read(name) for name in archive.namelist())
    return RouteResponse(
        response.status, response.getheader("location", ""), data.decode(errors="ignore")
    )


def _call_tool(harness, person, route, ids):
    name, _, query = fill_placeholders(route.path, ids).partition("?")
    params = {"name": name, "arguments": dict(parse_qsl(query)) | build_json_body(route, ids)}
    request_body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
    response = send_request(harness, person, "POST", "/mcp", "application/json", request_body)
    is_tool_error = response.status == 200 and json.loads(response.text)["result"].get("isError")
    return RouteResponse(404, "", response.text) if is_tool_error else response


def call_route(harness, person, route, ids):
    if route.method == "TOOL":
        return _call_tool(harness, person, route, ids)
    content_type, content = None, None
    if route.body in FILES:
        name, data = FILES[route.body]
        content_type, content = (
            MULTIPART_CONTENT_TYPE,
            encode_multipart(encode_part("file", data, name)),
        )
    elif isinstance(raw_body := BODIES.get(route.body), bytes):
        content_type, content = (
            "application/json" if raw_body.startswith(b"{") else "message/rfc822",
            raw_body,
        )
    elif route.body and route.path.startswith("/api/"):
        content_type, content = "application/json", json.dumps(build_json_body(route, ids))
    elif route.body:
        content_type, content = FORM_CONTENT_TYPE, urlencode(build_form_fields(route, ids))
    return send_request(
        harness, person, route.method, fill_placeholders(route.path, ids), content_type, content
    )
