import json

import pytest

from tests.support.harness import MANDATE, build_terms

JSON_HEADERS = {"Content-Type": "application/json"}


def send_raw_json(person, method, path, body):
    content = body if isinstance(body, bytes) else json.dumps(body).encode()
    return person.request(method, path, JSON_HEADERS, content=content)


def assert_problem_response(response, status):
    """Assert that `response` is a problem+json error with `status`, and return its detail."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json()["status"] == status
    return response.json()["detail"]


def test_bad_terms_are_refused_with_the_field_named(harness):
    deal = harness.create_deal()
    for change in (
        {"fee": -1},
        {"fee": 10**30},
        {"fee": 12.5},
        {"fee": True},
        {"fee": "2800"},
        {"fee": float("nan")},
        {"currency": "XQZ"},
        {"due_on": "31/03/2027"},
        {"paid_usage_days": -5},
        {"deliverables": [{"format": "instagram_reel", "quantity": 0}]},
        {"discount": 5},
    ):
        body = {"terms": build_terms(**change), "client_id": "1"}
        response = send_raw_json(deal.brand, "POST", f"/rooms/{deal.id}/proposals", body)
        assert next(iter(change)) in assert_problem_response(response, 422)
    assert deal.visitor.list_message_texts() == []


def test_a_floor_above_its_ask_is_refused_and_the_mandate_is_unchanged(harness):
    talent = harness.create_talent()
    rates = [{"format": "instagram_reel", "ask": 100, "floor": 200}]

    problem = talent.put("/mandate", {**MANDATE, "rates": rates}, status=422)

    assert "above its ask" in problem["detail"]
    assert talent.put("/mandate", talent.get("/mandate"))["version"] == 1


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b'{"text": "hi", ', 400, "not valid JSON"),
        (b"\xff\xfe\xfd", 400, "body"),
        (b"[" * 100_000, 422, "nested"),
        (b" " * (2 << 20), 413, "too large"),
        ({"text": "x" * 20_001, "client_id": "1"}, 422, "20000"),
        ({"text": " ", "client_id": "1"}, 422, "text"),
        ({"text": "hi", "client_id": "1", "\ud800": 1}, 422, ""),
    ],
    ids=["cut", "binary", "deep", "huge", "long", "blank", "surrogate key"],
)
def test_a_bad_body_is_refused_with_its_cause(harness, body, status, cause):
    deal = harness.create_deal()

    assert cause in assert_problem_response(
        send_raw_json(deal.brand, "POST", f"/rooms/{deal.id}/messages", body), status
    )


def test_nul_and_lone_surrogates_are_stored_safely(create_harness, database_url):
    harness = create_harness(database_url=database_url)
    deal, unsafe_text = harness.create_deal(), "a\x00b\ud800 [[[{" * 20

    message_response = send_raw_json(
        deal.brand,
        "POST",
        f"/rooms/{deal.id}/messages",
        {"text": unsafe_text, "client_id": unsafe_text},
    )
    proposal = {"terms": build_terms(other_clauses=[unsafe_text]), "client_id": "2"}
    proposal_response = send_raw_json(deal.brand, "POST", f"/rooms/{deal.id}/proposals", proposal)

    assert (message_response.status_code, proposal_response.status_code) == (202, 200)
    assert deal.visitor.list_message_texts()[0].startswith("ab? [[[{")
    assert_problem_response(
        send_raw_json(deal.brand, "POST", "/rooms", {"host": unsafe_text[:9]}), 404
    )
    assert_problem_response(deal.brand.request("GET", "/rooms/a%00b/messages"), 422)


def test_another_accounts_resource_is_indistinguishable_from_a_missing_one(harness):
    deal, other_brand = harness.create_deal(), harness.create_brand("Other")
    deal.visitor.propose(build_terms())
    offer, draft = deal.host.find_offer(), deal.host.counter({"fee": 300000})

    def collect_not_found_responses(person, room, offer, draft):
        return [
            person.get(f"/rooms/{room}/messages", status=404),
            person.get(f"/rooms/{room}/events", status=404),
            person.post(f"/offers/{offer}/approve", {"version": 1}, status=404),
            person.post(f"/drafts/{draft}/send", {}, status=404),
        ]

    assert collect_not_found_responses(
        other_brand, deal.id, offer["id"], draft["id"]
    ) == collect_not_found_responses(other_brand, "x", "y", "z")
    deal.visitor.send_draft(draft, status=404)


def test_a_cookie_is_not_enough_from_another_site(harness):
    deal = harness.create_deal()
    url, cookie = f"/api/z-agent/rooms/{deal.id}/read", f"zagent_session={deal.brand.token}"

    def post_with_cookie(**headers):
        http_headers = {name.replace("_", "-"): value for name, value in headers.items()}
        return harness.http.post(url, headers={"Cookie": cookie, **http_headers}).status_code

    assert (
        post_with_cookie(Origin="https://elsewhere.example")
        == post_with_cookie(Origin="null")
        == 403
    )
    assert (
        post_with_cookie(Sec_Fetch_Site="same-site")
        == post_with_cookie(Sec_Fetch_Site="cross-site")
        == 403
    )
    assert (
        post_with_cookie(Origin=harness.url)
        == post_with_cookie(Sec_Fetch_Site="same-origin")
        == 204
    )


def test_messages_and_proposals_share_a_per_minute_rate_limit(create_harness):
    harness = create_harness(turns_per_minute=2)
    pane = harness.create_deal().visitor
    pane.send_message("One")
    pane.propose(build_terms(fee=100000))

    assert "2 messages and proposals per minute" in pane.send_message("Three", status=429)["detail"]
    harness.advance_time(minutes=1)
    pane.send_message("Three")


def test_open_streams_are_limited_per_account(create_harness):
    harness = create_harness(streams_per_account=1)
    deal = harness.create_deal()
    deal.visitor.send_message("Hello")
    url = f"/api/z-agent/rooms/{deal.id}/events"

    with harness.http.stream("GET", url, headers=deal.brand.headers) as event_stream:
        lines = event_stream.iter_lines()
        next(lines)
        assert "1 open streams" in deal.brand.get(f"/rooms/{deal.id}/events", status=429)["detail"]
