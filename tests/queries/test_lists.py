import csv
import io

from tests.support.harness import MANDATE, build_terms
from tests.support.page_client import PageClient, capture_queries, select_texts, set_grant
from zagent.actions.rooms.cards import create_draft
from zagent.store import rooms
from zagent.store.deals import offers

CONVERSATIONS, OFFERS = "/dashboard/conversations", "/dashboard/offers"
ESCALATING_TERMS = build_terms(fee=6_000_000)


def mark_as_demo(harness, offer):
    harness.write(
        lambda tx: offers.offers.update(
            tx, offers.offers.get_or_raise(tx, offer["id"]), is_demo=True
        )
    )


def test_the_queue_holds_what_waits_on_each_side_and_nothing_else(create_harness, database_url):
    harness = create_harness(database_url=database_url)
    talent = harness.create_talent()
    offered_deal, escalated_deal, booked_deal = (
        harness.create_deal(talent, harness.create_brand(name)) for name in "ABC"
    )
    offered_deal.visitor.propose(build_terms())
    harness.advance_time(minutes=1)
    escalated_deal.visitor.propose(ESCALATING_TERMS)
    booked_deal.book()
    talent_session = PageClient(talent)

    assert talent_session.fetch_texts("/dashboard", "article h2") == ["A", "B proposes"]
    assert (
        len(talent_session.fetch_texts("/dashboard", "article .notice:-soup-contains(Recommended)"))
        == 2
    )
    assert talent_session.fetch_texts("/dashboard", "#steps .row-title") == ["C"]
    assert talent_session.fetch_badge_counts()["Needs you"] == "2"
    brand_page = PageClient(offered_deal.brand).fetch_page("/dashboard")
    assert select_texts(brand_page, "article h2") == ["Mara Vale"]
    assert "floor" not in brand_page.text and "Recommended" not in brand_page.text

    offered_deal.host.approve()
    assert talent_session.fetch_texts("/dashboard", "article h2") == ["B proposes"]
    offered_deal.visitor.counter({"fee": 250000})
    assert (
        len(PageClient(offered_deal.brand).fetch_texts("/dashboard", "article[data-kind=draft]"))
        == 1
    )
    assert not talent_session.fetch_texts("/dashboard", "article[data-kind=draft]")


def test_an_agency_sees_one_queue_and_one_list_of_its_active_roster(create_harness, database_url):
    harness = create_harness(database_url=database_url)
    agency = harness.create_user("North", "agency")
    statuses = {"Ana": "active", "Bo": "active", "Cy": "revoked", "Di": "requested"}
    talents = {name: harness.create_talent(name) for name in statuses}
    for name, talent in talents.items():
        set_grant(agency, talent, statuses[name])
        harness.create_deal(talent).visitor.propose(build_terms())
        harness.advance_time(minutes=1)
    agency_session, acting_session = (
        PageClient(agency),
        PageClient(agency, acting_for=talents["Bo"]),
    )

    assert agency_session.fetch_texts("/dashboard", ".for-talent b") == ["Ana", "Bo"]
    assert agency_session.fetch_texts(CONVERSATIONS, ".pill:-soup-contains(For)") == [
        "For Bo",
        "For Ana",
    ]
    assert agency_session.fetch_texts(OFFERS, "td[data-label=Talent]") == ["Bo", "Ana"]
    assert agency_session.fetch_texts(f"{OFFERS}?q=ana", "td[data-label=Talent]") == ["Ana"]
    assert agency_session.fetch_badge_counts() == {"Queue": "2", "Conversations": "2"}
    assert acting_session.fetch_badge_counts() == {"Needs you": "1", "Conversations": "1"}
    assert (
        PageClient(talents["Di"]).fetch_texts("/dashboard", "article h2")[0]
        == "North asks to act for you"
    )


def test_a_revoked_grant_sends_the_agency_back_to_its_own_account(harness):
    agency, talent = harness.create_user("North", "agency"), harness.create_talent()
    set_grant(agency, talent)
    page_client = PageClient(agency, acting_for=talent)
    set_grant(agency, talent, "revoked")

    response = page_client.request("GET", "/dashboard/calendar")

    assert (response.status_code, response.headers["location"]) == (303, "/as/north/dashboard")
    page_client.post("/dashboard/calendar", 404, kind="busy", starts_on="2027-05-01")


def test_situation_6_a_guest_is_an_unverified_lead_and_never_a_notice(harness):
    deal = harness.create_guest_deal()
    harness.create_guest_deal(deal.talent)  # This room has no messages.
    deal.visitor.propose(build_terms())
    page_client = PageClient(deal.talent)

    assert page_client.fetch_badge_counts() == {}
    assert (
        page_client.fetch_texts(CONVERSATIONS, ".row")
        == page_client.fetch_texts("/dashboard", "article")
        == []
    )
    assert page_client.fetch_texts(f"{CONVERSATIONS}?show=leads", ".row .pill") == ["Unverified"]

    deal.claim(harness.create_brand())
    assert page_client.fetch_badge_counts() == {"Needs you": "1", "Conversations": "1"}
    assert page_client.fetch_texts(f"{CONVERSATIONS}?show=leads", ".row") == []


def test_a_draft_to_an_unverified_lead_still_waits_on_the_talent(harness):
    deal = harness.create_guest_deal()
    harness.write(
        lambda tx: create_draft(tx, rooms.lock_room(tx, deal.id), "host", "message", "Hello")
    )

    assert PageClient(deal.talent).fetch_texts("/dashboard", "article textarea") == ["Hello"]


def test_a_conversation_is_unread_until_its_pane_is_read(harness):
    deal = harness.create_deal()
    deal.visitor.propose(build_terms())
    deal.visitor.approve()
    page_client = PageClient(deal.talent)

    row = page_client.fetch_page(CONVERSATIONS).select_one(".row")
    assert row.a["href"] == f"{CONVERSATIONS}/{deal.id}"
    assert select_texts(row, ".badge, .pill") == ["Awaiting approval", "2 unread"]

    deal.talent.post(f"/rooms/{deal.id}/read")
    assert page_client.fetch_texts(f"{CONVERSATIONS}?show=unread", ".row") == []
    assert "Conversations" not in page_client.fetch_badge_counts()


def test_a_brand_s_list_shows_nothing_of_the_talent_s_pane(harness):
    deal = harness.create_deal()
    harness.advance_time(minutes=1)
    harness.write(rooms.append_pane_message, deal.id, "host", "person", "form", "My secret")

    assert PageClient(deal.talent).fetch_texts(CONVERSATIONS, ".row-preview") == ["My secret"]
    assert PageClient(deal.brand).fetch_texts(CONVERSATIONS, ".row-preview") == ["No messages yet"]


def test_a_playground_room_is_in_nobody_s_lists(harness):
    deal = harness.create_deal()
    harness.write(lambda tx: rooms.rooms.update(tx, rooms.lock_room(tx, deal.id), listed=False))
    deal.visitor.propose(build_terms())

    for path, row in (("/dashboard", "article"), (CONVERSATIONS, ".row"), (OFFERS, "tbody tr")):
        assert PageClient(deal.talent).fetch_texts(path, row) == []


def test_search_finds_a_name_in_any_case_and_takes_wildcards_as_text(create_harness, database_url):
    harness = create_harness(database_url=database_url)
    talent = harness.create_talent()
    for name in ("Émile & Co", "100% Juice", "Nimbus"):
        harness.create_deal(talent, harness.create_brand(name))
    page_client = PageClient(talent)

    assert page_client.fetch_texts(f"{CONVERSATIONS}?q=émile", ".row-title") == ["Émile & Co"]
    assert page_client.fetch_texts(f"{CONVERSATIONS}?q=%25", ".row-title") == ["100% Juice"]
    assert page_client.fetch_texts(f"{CONVERSATIONS}?q=mara&stage=", ".row-title") == []
    page_client.fetch_page(f"{CONVERSATIONS}?page=0", 422)


def test_booked_value_and_gain_leave_out_demos_and_keep_currencies_apart(
    create_harness, database_url
):
    harness = create_harness(database_url=database_url)
    talent = harness.create_talent()
    negotiated_deal, demo_deal, open_deal, euro_deal = (
        harness.create_deal(talent, harness.create_brand(name)) for name in "ABCD"
    )
    quote = negotiated_deal.visitor.propose(build_terms(fee=210000))["terms"]
    negotiated_deal.book(quote)
    mark_as_demo(harness, demo_deal.book())
    open_deal.visitor.propose(build_terms())
    harness.advance_time(days=31)
    harness.create_deal(talent, harness.create_brand("E")).book(build_terms(fee=300000))
    talent.put("/mandate", {**MANDATE, "currency": "EUR"})
    euro_deal.book(build_terms(fee=400000, currency="EUR"))
    page_client = PageClient(talent)

    dollars, gain = quote["fee"] // 100, quote["fee"] // 100 - 2100
    page = page_client.fetch_page(OFFERS)
    assert gain > 0
    assert select_texts(page, ".stat .amount") == [f"${dollars + 3000:,}", f"${gain:,}"]
    assert select_texts(page, ".chart tr")[-2:] == [f"Jan ${dollars:,} ${gain:,}", "Feb $3,000 $0"]
    assert page_client.fetch_texts(f"{OFFERS}?currency=EUR", ".stat .amount") == ["€4,000", "€0"]
    assert len(page.select("[data-offer] [data-status=DEMO]")) == 1
    names = page_client.fetch_texts(f"{OFFERS}?group=booked&real=1", "[data-offer] td > a")
    assert sorted(names) == ["A", "D", "E"]


def test_the_csv_has_the_filtered_offers_and_a_formula_stays_text(harness):
    talent = harness.create_talent()
    harness.create_deal(talent, harness.create_brand('=HYPERLINK("x")')).book(
        build_terms(fee=280050)
    )
    harness.create_deal(talent).visitor.propose(build_terms())
    harness.create_deal(harness.create_talent("Someone else")).book()

    response = PageClient(talent).request("GET", f"{OFFERS}.csv?group=booked")

    [row] = csv.DictReader(io.StringIO(response.content.decode("utf-8-sig")))
    assert row["Brand"] == '\'=HYPERLINK("x")'
    assert (row["Fee"], row["Currency"], row["Booked on"]) == ("2800.5", "USD", "2027-01-04")
    assert (row["Status"], row["Category"]) == ("Booked", "Fitness")
    assert '"Awaiting approval"' in PageClient(talent).request("GET", f"{OFFERS}.csv").text


def test_lists_are_paged_and_cost_the_same_queries_however_long(harness):
    talent, brand, agency = (
        harness.create_talent(),
        harness.create_brand(),
        harness.create_user("North", "agency"),
    )
    set_grant(agency, talent)
    details = {"name": "Spring", "currency": "USD", "budget": 100}
    brand.post("/campaigns", details)
    page_clients = [PageClient(item) for item in (talent, brand, agency)]

    def add_deals(count):
        for number in range(count):
            other_talent = harness.create_talent()
            set_grant(agency, other_talent)
            for deal in (harness.create_deal(talent), harness.create_deal(other_talent, brand)):
                deal.book() if number % 2 else deal.visitor.propose(build_terms())

    def count_queries():
        with capture_queries(harness) as statements:
            for page_client in page_clients:
                for path in ("/dashboard", CONVERSATIONS, OFFERS):
                    page_client.fetch_page(path)
        return len(statements)

    add_deals(2)
    baseline_query_count = count_queries()
    add_deals(25)

    assert count_queries() == baseline_query_count
    for path, row, sizes in (
        ("/dashboard", "article", [10, 4]),
        (CONVERSATIONS, ".row", [25, 2]),
        (OFFERS, "[data-offer]", [25, 2]),
    ):
        first = page_clients[0].fetch_page(path)
        second = page_clients[0].fetch_page(first.select_one(".pager a")["href"])
        assert [len(item.select(row)) for item in (first, second)] == sizes


def test_the_dashboard_is_for_those_who_have_signed_in(harness):
    page_client = PageClient(harness.create_user("Op", "operator"))
    assert page_client.request("GET", "/dashboard").headers["location"] == "/z-agent/ops"

    page_client.cookies["zagent_session"] = harness.create_guest_deal().brand.token
    assert page_client.request("GET", "/dashboard").headers["location"].startswith("/sign-in")
