import pytest

from tests.operations.operator_helpers import (
    MARKUP,
    PLAYGROUND,
    create_deal_with_markup,
    create_operator_client,
    insert_past_run,
    start_playground_room,
)
from tests.support.fake_models import FakeOpenAI, HttpFailure, ModelReply
from tests.support.harness import ApiClient, PaneDriver, build_terms
from tests.support.page_client import (
    PageClient,
    capture_queries,
    create_assistant_client,
    select_texts,
)
from zagent.actions.operations.inspection import Tab
from zagent.store import rooms
from zagent.store.accounts import accounts
from zagent.web.url_prefix import UrlPrefix

TABS = Tab.__args__


def create_playground_pane(harness, room_id, side):
    """Return a pane driver for a new operator who plays `side`."""
    operator = harness.create_user("Player", "operator")
    operator.headers["X-Plays"] = side
    return PaneDriver(operator, room_id, side)


def test_operator_pages_require_an_operator_in_person(create_harness):
    harness = create_harness(mock_enabled=True)
    room_id, run_id = (
        start_playground_room(create_operator_client(harness), "SevenTurnDeal"),
        insert_past_run(harness),
    )
    pages = ["/z-agent/ops", "/z-agent/agents", PLAYGROUND, f"{PLAYGROUND}/runs/{run_id}"]
    pages += [f"{PLAYGROUND}?room={room_id}", f"{PLAYGROUND}?room=rm_0"]
    forms = ["/z-agent/ops/retry", f"{PLAYGROUND}/scripted", f"{PLAYGROUND}/live"]
    forms += [f"{PLAYGROUND}/{room_id}/{verb}" for verb in ("rewind", "guard", "claim", "models")]
    outsiders = [
        harness.create_talent(),
        harness.create_brand(),
        harness.create_user("Agency", "agency"),
    ]
    outsiders += [
        harness.create_guest_deal().brand,
        create_assistant_client(harness.create_user("Olu", "operator")),
    ]

    for client, status in [
        *((outsider, 403) for outsider in outsiders),
        (ApiClient(harness, None), 401),
    ]:
        for method, paths in (("GET", pages), ("POST", forms)):
            for path in paths:
                assert (
                    harness.http.request(method, path, headers=client.headers).status_code == status
                )


def test_the_side_prefix_gives_no_other_user_room_access(harness):
    room_id, deal = start_playground_room(create_operator_client(harness)), harness.create_deal()
    for page_client, room, status in (
        (PageClient(deal.brand), room_id, 404),
        (create_operator_client(harness), deal.id, 403),
        (create_operator_client(harness), room_id, 200),
    ):
        page_client.prefix = UrlPrefix(operator_side="host")
        page_client.fetch_page(f"/dashboard/conversations/{room}", status)


def test_a_real_room_is_shown_whole_and_cannot_be_changed(create_harness, database_url):
    harness = create_harness(stub_models=True, database_url=database_url)
    deal, operator = create_deal_with_markup(harness), create_operator_client(harness)
    deal.host.send_message("Between us, I would take less.")
    deal.book()
    before = harness.read(rooms.get_pane, deal.id, "host")

    pages_by_tab = {
        tab: operator.fetch_page(f"{PLAYGROUND}?room={deal.id}&tab={tab}") for tab in TABS
    }

    assert not any(
        page.select("main button[type=submit], main img") for page in pages_by_tab.values()
    )
    assert "I would take less" in pages_by_tab["offer"].select_one("#host").text
    assert "$2,800" in pages_by_tab["offer"].select_one("#offer-read").text
    assert MARKUP in pages_by_tab["changes"].select_one("#records").text
    assert "Repaired" in pages_by_tab["guard"].select_one("#records").text
    for verb in ("rewind", "guard", "claim", "models"):
        operator.post(f"{PLAYGROUND}/{deal.id}/{verb}", 403, persona="openai:other")
    assert harness.read(rooms.get_pane, deal.id, "host") == before


def test_a_fact_merged_from_the_account_is_a_banner(stub_harness):
    deal = stub_harness.create_deal()
    deal.talent.put("/memory/diet", {"value": "vegan"})
    deal.host.send_message("Anything new?")

    (banner,) = create_operator_client(stub_harness).fetch_texts(
        f"{PLAYGROUND}?room={deal.id}", "[data-sync]"
    )

    assert "AccUpdate Merged from the account of Mara Vale: diet." in banner


def test_a_long_real_room_is_paginated(harness):
    deal, operator = harness.create_deal(), create_operator_client(harness)
    harness.write(
        lambda tx: [
            rooms.append_pane_message(tx, deal.id, "host", "agent", "chat", f"n{n}")
            for n in range(60)
        ]
    )

    newest_page = operator.fetch_page(f"{PLAYGROUND}?room={deal.id}")
    earlier_page = operator.fetch_page(newest_page.select_one("#log-host a")["href"])

    message_texts = select_texts(earlier_page, "#log-host .bubble") + select_texts(
        newest_page, "#log-host .bubble"
    )
    assert message_texts == [f"n{n}" for n in range(60)]


def test_a_live_room_books_a_demo_offer_and_is_in_no_list(harness):
    room_id = start_playground_room(create_operator_client(harness))
    visitor, host = (
        create_playground_pane(harness, room_id, "visitor"),
        create_playground_pane(harness, room_id, "host"),
    )

    visitor.propose(build_terms())
    visitor.approve()
    offer = host.approve()

    assert (offer["stage"], offer["is_demo"]) == ("BOOKED", True)
    assert "Playground Talent" not in PageClient(harness.create_brand()).fetch_page("/talents").text
    placeholder_account = harness.read(
        accounts.get_or_raise, harness.read(rooms.lock_room, room_id).host_id
    )
    harness.create_brand().post("/rooms", {"host": placeholder_account.handle}, 404)
    assert create_operator_client(harness).fetch_texts(f"{PLAYGROUND}?shown=deals", ".row") == []


def test_a_scripted_guest_can_be_signed_in(create_harness):
    harness = create_harness(mock_enabled=True)
    operator = create_operator_client(harness)
    room_id = start_playground_room(operator, "GuestSignsInLater")
    visitor = create_playground_pane(harness, room_id, "visitor")
    for line in visitor.person.get(f"{visitor.path}/script")["lines"]:
        visitor.send_message(line["text"])
    assert visitor.find_offer() is None

    operator.post(f"{PLAYGROUND}/{room_id}/claim")
    harness.drain()

    assert visitor.find_offer()["stage"] == "AWAITING_APPROVAL"


def test_a_double_submit_sends_the_next_line_once(create_harness):
    harness = create_harness(mock_enabled=True)
    operator = create_operator_client(harness)
    address = f"{PLAYGROUND}?room={start_playground_room(operator, 'SevenTurnDeal')}"
    form = operator.fetch_page(address).select_one("#cue form")
    operator.prefix = UrlPrefix(operator_side=form["data-plays"])

    for _ in range(2):
        operator.post(form["action"], **{field["name"]: field["value"] for field in form("input")})
        harness.drain()

    assert "line 2 of 7" in operator.fetch_texts(address, "#cue")[0]


def test_with_scripts_off_a_scripted_room_is_read_only_and_says_why(create_harness):
    scripted_harness = create_harness(mock_enabled=True)
    room_id = start_playground_room(create_operator_client(scripted_harness), "SevenTurnDeal")
    operator = create_operator_client(create_harness(data_dir=scripted_harness.settings.data_dir))

    for page in (
        operator.fetch_page(f"{PLAYGROUND}?room={room_id}"),
        operator.fetch_page(PLAYGROUND),
    ):
        assert "Z_AGENT_MOCK_ENABLED=true" in page.text
        assert not page.select("main textarea, main select")
    operator.post(f"{PLAYGROUND}/{room_id}/guard", 503)


def test_a_room_is_found_by_its_id_however_it_is_pasted(harness):
    deal, operator = harness.create_deal(), create_operator_client(harness)
    for query in (f" {deal.id}\n", f"{harness.url}/dashboard/conversations/{deal.id}#offer"):
        assert (
            operator.fetch_page(PLAYGROUND, params={"room": query}).h1.text == "Nimbus × Mara Vale"
        )
    for query in ("rm_0", MARKUP):
        assert (
            "No room has this id."
            in operator.fetch_page(PLAYGROUND, 404, params={"room": query}).text
        )


def test_every_kind_of_room_can_be_read(harness):
    harness.create_deal()
    operator = create_operator_client(harness)
    links = operator.fetch_page(PLAYGROUND).select(".row-link")
    assert len(links) == 5
    for link in links:
        assert all(operator.fetch_page(f"{link['href']}&tab={tab}").select("#host") for tab in TABS)


def test_runs_are_paged_without_their_prompts_and_an_unknown_price_is_not_zero(harness):
    operator = create_operator_client(harness)
    room_id = start_playground_room(operator)
    address = f"{PLAYGROUND}?room={room_id}&tab=runs"
    insert_past_run(harness, room_id=room_id)
    assert operator.fetch_texts(address, "[data-cost]") == [
        "1 run. Cost: unknown, as the price of 1 run is not known."
    ]
    for _ in range(25):
        insert_past_run(harness, room_id=room_id, cost_usd=0.1)

    with capture_queries(harness) as statements:
        first = operator.fetch_page(address)

    assert not [
        statement
        for statement in statements
        if "runs.input," in statement or "runs.output " in statement
    ]
    assert "at least $2.50" in select_texts(first, "[data-cost]")[0]
    assert operator.fetch_texts(first.select(".pager a")[-1]["href"], "[data-label=Cost]") == [
        "Unknown"
    ]


@pytest.fixture
def provider(monkeypatch):
    def respond_to_request(request):
        if request.body["model"] != "good":
            return HttpFailure(404)
        return (
            ModelReply(calls=[(request.forced_tool, {})])
            if request.forced_tool
            else ModelReply("Picked.")
        )

    with FakeOpenAI(respond_to_request) as fake:
        for name, value in fake.env.items():
            monkeypatch.setenv(name, value)
        yield fake


def test_a_model_override_applies_to_its_room_only(provider, harness):
    operator = create_operator_client(harness)
    overridden_room_id, other_room_id = (
        start_playground_room(operator),
        start_playground_room(operator),
    )

    operator.post(f"{PLAYGROUND}/{overridden_room_id}/models", persona=" openai-chat:good ")
    for room_id in (overridden_room_id, other_room_id):
        create_playground_pane(harness, room_id, "visitor").send_message("Hello")

    assert (
        "Picked."
        in create_playground_pane(harness, overridden_room_id, "visitor").list_message_texts()
    )
    assert (
        "Picked."
        not in create_playground_pane(harness, other_room_id, "visitor").list_message_texts()
    )
    operator.post(f"{PLAYGROUND}/{overridden_room_id}/models", persona="")
    assert harness.read(rooms.lock_room, overridden_room_id).models == {}


def test_a_bad_model_is_refused_with_its_cause_and_nothing_is_lost(provider, harness, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    operator = create_operator_client(harness)
    room_id = start_playground_room(operator)
    cases = {
        "persona": ("openai-chat:good", None),
        "wake": ("good", "Write provider:model"),
        "guard": ("openai-chat:typo", "not a model that the provider knows"),
        "archivist": ("nobody:good", "Unknown"),
        "offer_writer": ("anthropic:some", "ANTHROPIC_API_KEY"),
        "offer_updater": ("x" * 201, "at most 200"),
    }

    form = {role: name for role, (name, _) in cases.items()}
    page = operator.post(f"{PLAYGROUND}/{room_id}/models", 422, **form)

    for role, (name, cause) in cases.items():
        assert page.select_one(f"#model-{role}")["value"] == name
        errors = select_texts(page, f"#model-{role}-error")
        assert cause in errors[0] if cause else not errors
    assert "Z_AGENT_MODEL" not in page.text
    assert harness.read(rooms.lock_room, room_id).models == {}
