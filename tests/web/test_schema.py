"""No input causes a 500: Schemathesis over the API, and invalid values in every field of every
form.

For a longer run, set SCHEMA_EXAMPLES to the number of cases for each operation and mode.
"""

import os
import re
from collections import Counter
from contextlib import closing, suppress
from itertools import cycle
from urllib.parse import urlencode

import pytest
from bs4 import BeautifulSoup
from hypothesis import Phase, given, settings

from tests.support.seeded_app import DatabaseCheckpoint, open_seeded_app
from tests.web.route_client import (
    FORM_CONTENT_TYPE,
    build_form_fields,
    fill_placeholders,
    send_request,
)
from tests.web.routes import BODIES, FILES, ROUTES
from zagent.gateways.pages import UnreadablePageError

EXAMPLE_COUNT = int(os.environ.get("SCHEMA_EXAMPLES", "0"))
PREFERRED_CALLERS = ("talent", "brand", "other_agency", "agency", "operator", "guest")
INVALID_VALUES = ["", "-1", "9" * 400, "\x00<b>\u202e\U0001f600", "x" * 30_000]
EXTRA_INVALID_VALUES = [
    "0",
    "²",
    "٣",
    "0001-01-01",
    "9999-12-31",
    "1e999",
    "[]",
    "{}",
    "other",
    "a@b",
    "%",
    "/",
]
TERMS_FORM_FIELDS = {
    "currency": "USD",
    "format.0": "instagram_reel",
    "quantity.0": "1",
    "fee": "2,900",
}
TERMS_FORM_FIELDS |= {"category": "fitness", "due_on": "2027-03-31", "starts_on": "2027-03-01"}
TERMS_FORM_FIELDS |= {"paid_usage_days": "0", "exclusivity_days": "0"}


@pytest.fixture(autouse=True)
def _blocked_downloads(monkeypatch):
    async def fail_download(*_, **__):
        raise UnreadablePageError("The link's site does not exist.")

    monkeypatch.setattr("zagent.gateways.pages._download_url", fail_download)


def choose_caller(seeded_app, route):
    return seeded_app.callers[
        next((name for name in PREFERRED_CALLERS if name in route.allowed_callers), "nobody")
    ]


def iter_callers_and_path_ids(seeded_app, operation):
    """Yield a caller and the seeded path ids for each route that matches `operation`."""
    pattern = re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", operation.path)
    for route in ROUTES:
        path_match = re.fullmatch(
            pattern, fill_placeholders(route.path, seeded_app.ids).partition("?")[0]
        )
        if path_match and route.method == operation.method.upper():
            yield choose_caller(seeded_app, route), path_match.groupdict()


def generate_cases(operation, mode, count):
    cases = []

    @settings(max_examples=count, phases=[Phase.generate])
    @given(operation.as_strategy(mode))
    def collect_case(case):
        cases.append(case)

    collect_case()
    return cases


@pytest.fixture(scope="module")
def case_cache():
    """Generated cases by operation.

    Generating is slower than calling, so both databases share them.
    """
    return {}


def get_cached_cases(operation, case_cache):
    from hypothesis.errors import Unsatisfiable
    from schemathesis import GenerationMode

    if operation.label not in case_cache:
        case_cache[operation.label] = generate_cases(
            operation, GenerationMode.POSITIVE, EXAMPLE_COUNT or 3
        )
        if EXAMPLE_COUNT and (operation.body or operation.query):
            with suppress(Unsatisfiable):
                case_cache[operation.label] += generate_cases(
                    operation, GenerationMode.NEGATIVE, EXAMPLE_COUNT
                )
    return case_cache[operation.label]


@pytest.mark.timeout(120 + 60 * EXAMPLE_COUNT)
def test_schemathesis_finds_no_server_error(tmp_path, database_url, case_cache):
    import requests
    import schemathesis

    schemathesis.serializer.alias("message/rfc822", "application/octet-stream")
    statuses, failures = Counter(), {}
    with (
        open_seeded_app(tmp_path, database_url=database_url) as seeded_app,
        requests.Session() as http,
    ):
        http.trust_env = False
        schema = schemathesis.openapi.from_dict(seeded_app.harness.http.get("/openapi.json").json())
        operations = [item.ok() for item in schema.get_all_operations()]
        # DELETE operations run last, because they remove data that the others need.
        operations.sort(key=lambda item: item.method.upper() == "DELETE")
        for operation in operations:
            cases = enumerate(get_cached_cases(operation, case_cache))
            for (index, case), (person, ids) in zip(
                cases, cycle(iter_callers_and_path_ids(seeded_app, operation))
            ):
                request = case.as_transport_kwargs(seeded_app.harness.url, person.headers)
                if index % 6 != 2:
                    request["url"] = seeded_app.harness.url + operation.path.format(**ids)
                with http.request(**request, stream=True, allow_redirects=False) as response:
                    statuses[response.status_code] += 1
                if response.status_code >= 500:
                    failures[operation.label] = response.status_code, response.url, case.body
            seeded_app.harness.drain()

    print(f"{len(operations)} operations, {statuses.total()} cases: {sorted(statuses.items())}")
    assert failures == {}
    assert sum(statuses[item] for item in range(200, 300)) > statuses.total() / 5


def collect_rendered_forms(seeded_app):
    """Return the fields of every POST form that the pages render, keyed by action URL."""
    forms = {}
    for route in ROUTES:
        if route.method == "GET" and not route.path.startswith("/api/") and "." not in route.path:
            path = fill_placeholders(route.path, seeded_app.ids)
            html = send_request(
                seeded_app.harness, choose_caller(seeded_app, route), "GET", path
            ).text
            for form in BeautifulSoup(html, "lxml").select("form[method=post]"):
                fields = forms.setdefault(form.get("action") or path, {})
                for field in form.select("[name]"):
                    value_element = field.select_one("option[selected]") or field
                    fields.setdefault(field["name"], value_element.get("value", ""))
    return forms


def iter_invalid_forms(fields):
    yield {}
    yield from (dict.fromkeys(fields, invalid_value) for invalid_value in INVALID_VALUES[2:])
    for index, name in enumerate(fields):
        if EXAMPLE_COUNT:
            yield {other_name: value for other_name, value in fields.items() if other_name != name}
            yield from (
                fields | {name: invalid_value}
                for invalid_value in INVALID_VALUES + EXTRA_INVALID_VALUES
            )
        elif index < 4:
            yield fields | {name: INVALID_VALUES[-1 - index]}


@pytest.mark.timeout(120 + 60 * EXAMPLE_COUNT)
def test_no_form_fails_on_invalid_missing_or_huge_fields(tmp_path):
    failures, request_count = {}, 0
    with open_seeded_app(tmp_path) as seeded_app:
        seeded_app.harness.services.db.worker = None
        rendered_forms = collect_rendered_forms(seeded_app)
        with closing(DatabaseCheckpoint(seeded_app.harness)) as checkpoint:
            for route in ROUTES:
                is_form = route.body not in FILES and not isinstance(BODIES.get(route.body), bytes)
                if route.method != "POST" or route.path.startswith("/api/") or not is_form:
                    continue
                path, person = (
                    fill_placeholders(route.path, seeded_app.ids),
                    choose_caller(seeded_app, route),
                )
                fields = rendered_forms.get(path, {}) | build_form_fields(route, seeded_app.ids)
                if fields.pop("terms", None):
                    fields |= TERMS_FORM_FIELDS
                for form in iter_invalid_forms(fields) if fields else [{"junk": "x"}]:
                    response = send_request(
                        seeded_app.harness, person, "POST", path, FORM_CONTENT_TYPE, urlencode(form)
                    )
                    checkpoint.restore()
                    request_count += 1
                    if response.status >= 500:
                        changed_fields = {
                            name: value[:20]
                            for name, value in form.items()
                            if fields.get(name) != value
                        }
                        failures.setdefault(route.path, []).append(
                            (response.status, changed_fields)
                        )

    print(f"{request_count} forms")
    assert len(rendered_forms) > 30
    assert failures == {}
