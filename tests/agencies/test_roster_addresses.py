import re

import pytest
from playwright.sync_api import expect

from tests.agencies.roster_helpers import (
    HEADER,
    MARA,
    create_acting_client,
    create_agency,
    get_roster_by_handle,
    group_rows_by_outcome,
    import_roster,
    issue_claim_link,
)
from tests.operations.operator_helpers import create_operator_client
from tests.support.browser import DESKTOP_WIDTH, PHONE_WIDTH, check_and_capture_page, click_button
from tests.support.harness import build_terms
from tests.support.mail_driver import FROM_ADDRESS
from tests.support.mail_servers import SmtpServer
from tests.support.page_client import PageClient, select_texts
from zagent.actions.accounts.authentication import consume_sign_in_link
from zagent.domain.core.errors import InvalidError

TYPO = "mraa@example.com"
MISTYPED_CSV = HEADER + MARA.replace("mara@example.com", TYPO)
TALENT_PAGE = "/agency/roster/talent/mara-vale"


@pytest.fixture
def smtp():
    with SmtpServer() as server:
        yield server


@pytest.fixture
def mail_agency(smtp, create_harness):
    """An agency on a server that sends email, whose one talent has a mistyped address."""
    agency = create_agency(create_harness(smtp_url=smtp.url, mail_from=FROM_ADDRESS))
    import_roster(agency, MISTYPED_CSV)
    return agency


@pytest.mark.parametrize("channel", ["import", "page"])
def test_an_address_is_corrected_after_a_booking_and_its_link_stops_working(
    create_harness, database_url, channel
):
    harness = create_harness(database_url=database_url)
    agency = create_agency(harness)
    import_roster(agency, MISTYPED_CSV)
    deal = harness.create_deal(create_acting_client(agency, "mara-vale"))
    deal.visitor.propose(build_terms())
    deal.visitor.approve()
    deal.host.approve()
    assert deal.host.find_offer()["stage"] == "BOOKED"
    old_secret = issue_claim_link(harness, TYPO).rpartition("/")[2]

    if channel == "import":
        assert group_rows_by_outcome(import_roster(agency, HEADER + MARA)) == {"updated": [2]}
    else:
        PageClient(agency).post(f"{TALENT_PAGE}/invite", email="mara@example.com", step="save")

    [talent] = get_roster_by_handle(agency).values()
    assert (talent["email"], talent["invited_at"]) == ("mara@example.com", None)
    assert group_rows_by_outcome(import_roster(agency, HEADER + MARA)) == {"unchanged": [2]}
    with pytest.raises(InvalidError):
        harness.write(consume_sign_in_link, old_secret)


def test_an_import_has_one_outcome_whoever_uses_the_address(harness):
    harness.create_brand("Acme", email="user@example.com")
    import_roster(create_agency(harness, "Rival"), "Name,Email\nJo Park,listed@example.com\n")
    agency = create_agency(harness)

    plans = [
        str(import_roster(agency, f"Name,Email\nMara,{email}\n", dry_run=True) | {"digest": None})
        for email in ("unused@example.com", "user@example.com", "listed@example.com")
    ]
    plan = import_roster(agency, "Name,Email\nMara,user@example.com\nJo,listed@example.com\n")

    assert len({re.sub(r"\w+@", "", text) for text in plans}) == 1
    assert group_rows_by_outcome(plan) == {"created": [2, 3]}


def test_adding_a_namesake_needs_confirmation(harness):
    agency = create_agency(harness)
    import_roster(agency, MISTYPED_CSV)
    body = {"name": "mara  VALE", "email": "mara@example.com"}

    error = agency.post("/roster", body | {"allow_namesake": False}, status=409)
    assert (error["code"], error["handle"]) == ("namesake", "mara-vale")
    agency.post("/roster", body | {"allow_namesake": True})

    assert len(get_roster_by_handle(agency)) == 2


def test_the_form_keeps_its_input_while_it_asks_about_a_namesake(harness):
    agency, path = create_agency(harness), "/agency/roster/add"
    import_roster(agency, MISTYPED_CSV)
    page_client, fields = PageClient(agency), {"name": "Mara Vale", "email": "mara@example.com"}

    page = page_client.post(path, 409, **fields)
    assert page.select_one(".notice a")["href"] == TALENT_PAGE
    assert page.select_one("[name=email]")["value"] == "mara@example.com"
    page_client.post(
        path, **fields, allow_namesake=page.select_one("[name=allow_namesake]")["value"]
    )

    assert len(get_roster_by_handle(agency)) == 2


def test_an_invitation_is_shown_as_sending_during_an_outage(mail_agency, smtp):
    smtp.rejections[TYPO] = "451 try later"

    mail_agency.post("/roster/mara-vale/invite")

    assert PageClient(mail_agency).fetch_texts("/agency/roster", "#roster .pill") == [
        "Sending invitation"
    ]
    operator = create_operator_client(mail_agency.harness)
    assert operator.fetch_texts("/z-agent/ops", "#services dd")[0] == "Failing"


def test_a_refused_invitation_is_shown_to_its_agency_and_the_operator_only(mail_agency, smtp):
    harness, page_client = mail_agency.harness, PageClient(mail_agency)
    smtp.rejections[TYPO] = "550 no such user"

    mail_agency.post("/roster/mara-vale/invite")

    assert page_client.fetch_texts("/agency/roster?show=failed", ".pill") == ["Invitation failed"]
    assert "550 no such user" in page_client.fetch_texts("/dashboard", "#failed-invitations")[0]
    dashboard = create_operator_client(harness).fetch_page("/z-agent/ops")
    assert "Invitation to an address at example.com" in select_texts(dashboard, "#rejections li")[0]
    rival = PageClient(create_agency(harness, "Rival"))
    assert rival.fetch_texts("/dashboard", "#failed-invitations") == []
    assert (page_client.fetch_badge_counts(), rival.fetch_badge_counts()) == ({"Queue": "1"}, {})


@pytest.mark.parametrize("width", [PHONE_WIDTH, DESKTOP_WIDTH])
def test_a_failed_invitation_is_corrected_from_the_queue(mail_agency, smtp, new_page, width):
    smtp.rejections[TYPO] = "550 no such user"
    mail_agency.post("/roster/mara-vale/invite")
    page_client = PageClient(mail_agency)
    page = page_client.authenticate_browser(new_page(width))
    page.goto(f"{mail_agency.harness.url}/dashboard")
    check_and_capture_page(page, "queue-failed-invitation")

    page.get_by_role("link", name="Mara Vale").click()
    expect(page.locator("#invitation")).to_contain_text("550 no such user")
    check_and_capture_page(page, "talent-failed-invitation")
    page.get_by_label("Their own email").fill("mara@example.com")
    click_button(page, "Invite again")

    expect(page.get_by_text("Inviting mara@example.com.")).to_be_visible()
    assert page_client.fetch_texts("/agency/roster", "#roster .pill") == ["Invited"]
    assert len(smtp.list_emails_to("mara@example.com")) == 1
    assert page_client.fetch_texts("/dashboard", "#failed-invitations") == []
