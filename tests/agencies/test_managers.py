"""Assigning managers, and filtering an agency's lists to a manager's talents."""

import pytest
from playwright.sync_api import expect

from tests.agencies.roster_helpers import (
    HEADER,
    MARA,
    create_acting_client,
    create_agency,
    import_roster,
)
from tests.support.browser import DESKTOP_WIDTH, PHONE_WIDTH, check_and_capture_page, click_button
from tests.support.harness import MANDATE, build_terms
from tests.support.page_client import PageClient


@pytest.fixture
def agency(harness):
    return create_agency(harness)


@pytest.fixture
def manager(harness, agency):
    return harness.add_member(agency, "Sam Reed", "sam@north.example.com")


def add_talent_with_deals(member, name):
    """Add a talent who has one open offer and one open decision."""
    talent = create_acting_client(member, member.post("/roster", {"name": name})["handle"])
    talent.put("/mandate", MANDATE)
    for terms in (build_terms(900_000), build_terms(perpetual_use=True)):
        member.harness.create_deal(talent).visitor.propose(terms)


def test_whoever_adds_imports_or_requests_a_talent_manages_them(harness, agency, manager):
    manager.post("/roster", {"name": "Kit Lowe"})
    import_roster(manager, HEADER + MARA)
    manager.post("/roster/requests", {"handle": harness.create_talent("Jo Park").handle})

    expected_manager = {"id": manager.user_id, "name": "Sam Reed", "email": manager.email}
    assert [row["manager"] for row in agency.get("/roster")["talents"]] == [expected_manager] * 3


def test_only_a_member_can_be_assigned(harness, agency, manager):
    agency.post("/roster", {"name": "Kit Lowe"})
    path = "/roster/kit-lowe/manager"

    problem = agency.put(path, {"manager": harness.create_brand().user_id}, status=422)
    member = agency.put(path, {"manager": "Sam@north.example.com"})

    assert problem["code"] == "not_a_member"
    assert member["manager"]["id"] == manager.user_id


def test_a_removed_managers_talents_fall_back_to_the_owner(harness, agency, manager):
    manager.post("/roster", {"name": "Kit Lowe"})

    agency.delete(f"/members/{manager.user_id}")
    harness.add_member(agency, manager.name, manager.email)

    assert agency.get("/roster/kit-lowe")["manager"]["id"] == agency.user_id


def test_action_items_can_be_limited_to_the_callers_talents(agency, manager):
    add_talent_with_deals(agency, "Jo Park")
    add_talent_with_deals(manager, "Kit Lowe")

    def list_items(member, **query):
        items = member.get("/action-items", **query)["action_items"]
        return sorted((item["account_name"], item["kind"]) for item in items)

    assert list_items(manager, mine=True) == [("Kit Lowe", "decision"), ("Kit Lowe", "offer")]
    assert list_items(agency, mine=True) == [("Jo Park", "decision"), ("Jo Park", "offer")]
    assert len(list_items(manager)) == 4


@pytest.mark.parametrize("page", ["", "/conversations", "/offers", "/offers.csv"])
def test_pages_can_be_limited_to_the_callers_talents(harness, agency, manager, page):
    add_talent_with_deals(agency, "Jo Park")
    add_talent_with_deals(manager, "Kit Lowe")

    def list_talent_names(query):
        text = harness.http.get(f"/dashboard{page}{query}", headers=manager.headers).text
        return [name for name in ("Jo Park", "Kit Lowe") if name in text]

    assert list_talent_names("?mine=1") == ["Kit Lowe"]
    assert list_talent_names("") == ["Jo Park", "Kit Lowe"]


@pytest.mark.parametrize("width", [PHONE_WIDTH, DESKTOP_WIDTH])
def test_a_member_takes_over_a_talent_and_filters_the_lists(
    harness, agency, manager, new_page, width
):
    for name in ("Jo Park", "Kit Lowe"):
        add_talent_with_deals(agency, name)
    page = PageClient(manager).authenticate_browser(new_page(width))

    page.goto(f"{harness.url}/agency/roster/talent/kit-lowe")
    page.get_by_label("Manager").select_option(manager.user_id)
    click_button(page, "Save manager")
    expect(page.get_by_text("Sam Reed manages Kit Lowe.")).to_be_visible()
    check_and_capture_page(page, "manager-assigned")

    for path in ("dashboard", "dashboard/conversations", "dashboard/offers"):
        page.goto(f"{harness.url}/{path}")
        expect(page.locator("main")).to_contain_text("Jo Park")
        page.get_by_role("link", name="My talents").click()
        expect(page.locator("main")).not_to_contain_text("Jo Park")
        expect(page.locator("main")).to_contain_text("Kit Lowe")
        check_and_capture_page(page, f"manager-{path.rpartition('/')[2]}")
