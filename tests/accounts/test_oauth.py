import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import httpx2
import pytest

from tests.support.harness import ApiClient
from tests.support.oauth_client import (
    REDIRECT_URI,
    OAuthDriver,
    parse_query,
    read_form_fields,
    submit_consent,
)
from tests.support.page_client import PageClient
from zagent.actions.accounts import oauth_clients, oauth_consent, oauth_tokens
from zagent.actions.operations.pruning import start_pruning_schedule
from zagent.store import oauth as store

DOCUMENT_URL = "https://brand.example/client.json"
DOCUMENT = {"client_id": DOCUMENT_URL, "client_name": "Helper", "redirect_uris": [REDIRECT_URI]}


def list_row_ids(harness, mapper):
    return [row.id for row in harness.read(mapper.fetch_all, mapper.select)]


@pytest.fixture
def documents(site):
    """The stub website's JSON documents by path. A string is the target of a redirect."""
    documents = {"/client.json": DOCUMENT}

    async def serve_document(request):
        site.requested_paths.append(request.url.path)
        document = documents[request.url.path]
        if isinstance(document, str):
            return httpx2.Response(302, headers={"location": document})
        return httpx2.Response(200, stream=httpx2.ByteStream(json.dumps(document).encode()))

    site.handle_request = serve_document
    return documents


@pytest.mark.parametrize("document_url", [None, DOCUMENT_URL])
def test_the_official_client_connects_refreshes_and_cannot_approve(
    harness, monkeypatch, document_url
):
    from mcp import Client
    from mcp.client.oauth import BrowserAuth
    from mcp.client.streamable_http import streamable_http_client

    from zagent.gateways.pages import FetchedPage

    async def fetch_document(url, **_):
        document = DOCUMENT | {"redirect_uris": ["http://127.0.0.1/cimd/callback"]}
        return FetchedPage(url, "application/json", json.dumps(document).encode())

    # `site` would also intercept the client's own requests.
    monkeypatch.setattr(oauth_clients, "fetch_page", fetch_document)
    deal = harness.create_deal()
    pages, browser_tasks = PageClient(deal.talent), []

    def act_as_browser(start_url):
        authorization_url = harness.http.get(start_url).headers["location"]
        harness.http.get(submit_consent(pages, authorization_url.removeprefix(harness.url)))

    async def open_url(url):
        browser_tasks.append(asyncio.create_task(asyncio.to_thread(act_as_browser, url)))

    async def call_tools():
        auth = BrowserAuth(
            "Helper",
            client_metadata_url=document_url,
            open_url=open_url,
            http_client_factory=lambda: httpx2.AsyncClient(trust_env=False, verify=False),
        )
        async with (
            asyncio.timeout(60),
            httpx2.AsyncClient(auth=auth, trust_env=False, verify=False, timeout=60) as http,
            Client(streamable_http_client(f"{harness.url}/mcp", http_client=http)) as client,
        ):
            rooms = await client.call_tool("list_rooms", {})
            await asyncio.to_thread(harness.advance_time, hours=2)
            return rooms, await client.call_tool("change_mandate", {})

    rooms, handover = asyncio.run(call_tools())

    assert deal.id in [room["id"] for room in rooms.structured_content["rooms"]]
    assert handover.structured_content["done"] is False
    assert len(browser_tasks) == 1
    assert (list_row_ids(harness, store.oauth_clients) == [DOCUMENT_URL]) == bool(document_url)


def test_an_access_token_is_valid_for_an_hour_and_only_at_the_mcp_endpoint(harness):
    talent, driver = harness.create_talent(), OAuthDriver(harness, scope="full")
    code = driver.request_code(talent, scope="full")
    tokens = driver.redeem_code(code)
    cookie = {"Cookie": f"zagent_session={tokens['access_token']}"}

    assert (driver.registration["scope"], tokens["scope"]) == ("assistant", "assistant")
    assert driver.get_mcp_status(tokens) == 200
    problem = ApiClient(harness, tokens["access_token"]).get("/me", status=401)
    assert problem["detail"] == f"This token is valid only at {harness.url}/mcp."
    for method, path in (("GET", "/dashboard"), ("POST", "/mcp")):
        assert harness.http.request(method, path, headers=cookie).status_code == 401
    for secret in (code, tokens["refresh_token"]):
        assert driver.get_mcp_status({"access_token": secret}) == 401
    harness.advance_time(hours=1)
    assert driver.get_mcp_status(tokens) == 401


def test_an_invalid_authorization_request_neither_redirects_nor_creates_a_code(harness):
    pages, driver = PageClient(harness.create_brand()), OAuthDriver(harness)
    fields = read_form_fields(pages.fetch_page(driver.build_authorization_path()))
    for overrides, expected_error in (
        ({"client_id": "unknown"}, None),
        ({"redirect_uri": ""}, None),
        ({"redirect_uri": f"{REDIRECT_URI}0"}, None),
        ({"redirect_uri": REDIRECT_URI.replace(".example", ".example:8443")}, None),
        ({"response_type": "token"}, "unsupported_response_type"),
        ({"code_challenge_method": "plain"}, "invalid_request"),
        ({"code_challenge": ""}, "invalid_request"),
        ({"resource": "https://other.example/mcp"}, "invalid_target"),
    ):
        path, status = driver.build_authorization_path(**overrides), 400 if expected_error else 422
        links = pages.fetch_page(path, status).select('a[href^="https://assistant.example"]')
        errors = [parse_query(link["href"])["error"] for link in links]
        assert errors == ([expected_error] if expected_error else [])
        pages.post(path, status, **fields)
    assert list_row_ids(harness, store.oauth_connections) == []


def test_consent_applies_only_to_what_the_page_showed(harness, documents):
    talent, driver = harness.create_talent(), OAuthDriver(harness, DOCUMENT_URL)
    other_uri = "https://other.example/callback"
    documents["/client.json"] = DOCUMENT | {"redirect_uris": [REDIRECT_URI, other_uri]}
    pages, path = PageClient(talent), driver.build_authorization_path()
    page = pages.fetch_page(path)
    fields = read_form_fields(page)
    colleague = PageClient(harness.add_member(talent, "Bo Lind", "bo@elsewhere.test"))

    for text in ("Helper", "brand.example", "assistant.example", "Mara Vale"):
        assert text in page.main.text
    pages.post(path, 409)
    pages.post(driver.build_authorization_path(redirect_uri=other_uri), 409, **fields)
    colleague.post(path, 409, **fields)
    response = PageClient(harness.create_brand()).request("POST", path, data=fields)
    assert response.headers["location"] == path
    assert harness.http.post(path, data=fields).headers["location"] == path
    documents["/client.json"] = DOCUMENT | {"client_name": "Renamed"}
    colleague.fetch_page(path)
    assert "Renamed" in pages.post(path, 409, **fields).h1.text
    assert list_row_ids(harness, store.oauth_connections) == []

    query = parse_query(submit_consent(pages, path))
    assert driver.get_mcp_status(driver.redeem_code(query.pop("code"))) == 200
    assert query == {"tenant": "1", "state": "a b&c", "iss": harness.url}


def test_a_metadata_document_is_validated_and_fetched_through_the_link_guard(
    harness,
    site,
    documents,
):
    pages = PageClient(harness.create_brand())
    path = OAuthDriver(harness, DOCUMENT_URL).build_authorization_path()
    private_path = path.replace("brand.example", "intranet.example")

    assert harness.http.get(path).status_code == 401
    assert "public address" in pages.fetch_page(private_path, 422).text
    assert site.requested_paths == []
    documents["/moved.json"] = DOCUMENT
    for document, cause in (
        ("https://brand.example/moved.json", "without a redirect"),
        (DOCUMENT | {"client_id": "https://other.example/client.json"}, "must equal its URL"),
        (DOCUMENT | {"token_endpoint_auth_method": "client_secret_post"}, "must be none"),
        (DOCUMENT | {"client_name": "x" * 20_000}, "larger than 16,000 bytes"),
        (DOCUMENT | {"redirect_uris": ["https://a.example\\@b.example/"]}, "redirect_uris"),
        ({"client_id": DOCUMENT_URL}, "redirect_uris"),
    ):
        documents["/client.json"] = document
        assert cause in pages.fetch_page(path, 422).text
    assert list_row_ids(harness, store.oauth_clients) == []


def test_a_code_is_bound_to_its_request_expires_and_works_once(create_harness, database_url):
    harness = create_harness(database_url=database_url)
    brand, driver = harness.create_brand(), OAuthDriver(harness)
    expired_code = driver.request_code(brand)
    harness.advance_time(minutes=5)
    code = driver.request_code(brand)
    for overrides, expected_error in (
        ({"code_verifier": "x" * 43}, "invalid_grant"),
        ({"redirect_uri": "https://assistant.example/"}, "invalid_request"),
        ({"client_id": OAuthDriver(harness).client_id}, "invalid_grant"),
        ({"client_id": "nul\x00"}, "invalid_client"),
        ({"resource": "https://other.example/mcp"}, "invalid_target"),
    ):
        assert driver.redeem_code(code, **overrides)["error"] == expected_error
    assert driver.redeem_code(expired_code)["error"] == "invalid_grant"

    with ThreadPoolExecutor() as pool:
        results = list(pool.map(driver.redeem_code, [code] * 3))

    [tokens] = [result for result in results if "error" not in result]
    assert driver.get_mcp_status(tokens) == 401


def test_refresh_tokens_rotate_and_a_replay_revokes_the_connection(create_harness, database_url):
    harness = create_harness(database_url=database_url)
    driver = OAuthDriver(harness)
    first_tokens = driver.connect_account(harness.create_brand())
    assert OAuthDriver(harness).refresh_tokens(first_tokens)["error"] == "invalid_grant"

    with ThreadPoolExecutor() as pool:
        results = list(pool.map(driver.refresh_tokens, [first_tokens] * 3))
    [second_tokens] = [result for result in results if "error" not in result]
    third_tokens = driver.refresh_tokens(second_tokens)
    assert driver.get_mcp_status(third_tokens) == 200

    harness.advance_time(minutes=1)
    assert "already used" in driver.refresh_tokens(first_tokens)["error_description"]
    assert driver.get_mcp_status(third_tokens) == 401
    assert driver.refresh_tokens(third_tokens)["error"] == "invalid_grant"


def test_a_confidential_client_must_send_its_secret(harness):
    brand = harness.create_brand()
    driver = OAuthDriver(harness, token_endpoint_auth_method="client_secret_basic")
    secret, code = driver.registration["client_secret"], driver.request_code(brand)

    for overrides in ({}, {"client_secret": "wrong"}, {"auth": (driver.client_id, "wrong")}):
        assert driver.redeem_code(code, **overrides)["error"] == "invalid_client"
    assert "access_token" in driver.redeem_code(code, auth=(driver.client_id, secret))
    assert "access_token" in driver.redeem_code(driver.request_code(brand), client_secret=secret)


def test_revocation_member_removal_and_account_deletion_end_connections(harness):
    owner, driver = harness.create_brand(), OAuthDriver(harness)
    member = harness.add_member(owner, "Bo Lind", "bo@elsewhere.test")
    owner_tokens, member_tokens = driver.connect_account(owner), driver.connect_account(member)
    pending_code = driver.request_code(member)

    def assert_revoked(tokens):
        assert driver.get_mcp_status(tokens) == 401
        assert driver.refresh_tokens(tokens)["error"] == "invalid_grant"

    for token_name in ("access_token", "refresh_token"):
        tokens = driver.connect_account(owner)
        fields = {"client_id": driver.client_id, "token": tokens[token_name]}
        assert harness.http.post("/oauth/revoke", data=fields).status_code == 200
        assert_revoked(tokens)
    assert PageClient(member).fetch_texts("/account", "#connections li button") == ["Revoke"]
    owner.delete(f"/members/{member.user_id}")
    assert_revoked(member_tokens)
    assert driver.redeem_code(pending_code)["error"] == "invalid_grant"
    assert driver.get_mcp_status(owner_tokens) == 200
    PageClient(owner).post("/account/delete", handle=owner.handle)
    assert_revoked(owner_tokens)


def test_registration_accepts_only_https_and_loopback_redirect_uris(harness):
    for uris in (
        ["http://assistant.example/callback"],
        ["javascript:alert(1)"],
        ["https://user@assistant.example/"],
        ["https://assistant.example/#fragment"],
        [f"https://assistant.example/{'x' * 500}"],
        [f"https://assistant.example/{index}" for index in range(11)],
    ):
        response = harness.http.post("/oauth/register", json={"redirect_uris": uris})
        assert (response.status_code, response.json()["error"]) == (400, "invalid_redirect_uri")
    driver = OAuthDriver(harness, redirect_uris=["app://callback", REDIRECT_URI])
    assert driver.registration["redirect_uris"] == [REDIRECT_URI]


@pytest.mark.usefixtures("documents")
def test_each_entry_point_has_a_quota(harness, monkeypatch):
    monkeypatch.setattr(oauth_clients, "MAX_REGISTRATIONS_PER_HOUR", 1)
    monkeypatch.setattr(oauth_clients, "MAX_DOCUMENT_FETCHES_PER_HOUR", 1)
    monkeypatch.setattr(oauth_consent, "MAX_APPROVALS_PER_HOUR", 1)
    monkeypatch.setattr(oauth_tokens, "MAX_REFRESHES_PER_HOUR", 1)
    brand, driver = harness.create_brand(), OAuthDriver(harness)
    pages, path = PageClient(brand), OAuthDriver(harness, DOCUMENT_URL).build_authorization_path()
    tokens = driver.refresh_tokens(driver.connect_account(brand))
    fields = read_form_fields(pages.fetch_page(path))

    response = harness.http.post("/oauth/register", json={"redirect_uris": [REDIRECT_URI]})
    assert (response.status_code, "retry-after" in response.headers) == (429, True)
    assert driver.refresh_tokens(tokens)["status"] == 429
    pages.fetch_page(path, 429)
    pages.post(path, 429, **fields)
    monkeypatch.setattr(oauth_consent, "MAX_CONNECTIONS", 1)
    assert "at most 1 connections" in pages.post(path, 409, **fields).text


def test_unused_clients_and_expired_connections_are_pruned(harness):
    brand, driver = harness.create_brand(), OAuthDriver(harness)
    OAuthDriver(harness)
    tokens = driver.connect_account(brand)
    driver.request_code(brand)

    harness.write(start_pruning_schedule)
    for day_count, expected_counts in ((8, [1, 1]), (91, [1, 0]), (90, [0, 0])):
        harness.clock.set(harness.clock.now() + timedelta(days=day_count))
        harness.drain()
        mappers = store.oauth_clients, store.oauth_connections
        assert [len(list_row_ids(harness, mapper)) for mapper in mappers] == expected_counts
        assert ("error" not in driver.refresh_tokens(tokens)) == (day_count == 8)
