"""The demo agency that `zagent serve --demo` creates."""

from tests.support.browser import assert_accessible, save_screenshot
from tests.support.harness import ApiClient, build_terms
from tests.support.mail_servers import SmtpServer
from zagent.actions.accounts.credentials import issue_token
from zagent.actions.core.authorization import Actor
from zagent.actions.operations.demo import issue_demo_links
from zagent.actions.operations.demo_agency import ensure_demo_agency
from zagent.actions.queries.pipeline import list_pipeline_deals
from zagent.domain.deals.pipeline import STAGE_LABELS
from zagent.store.campaigns.talent_search import search_talents


def test_the_demo_has_each_stage_once_and_reaches_nobody(create_harness, database_url):
    with SmtpServer() as smtp:
        harness = create_harness(
            database_url=database_url, smtp_url=smtp.url, mail_from="agent@example.com"
        )
        agency = harness.write(ensure_demo_agency)
        harness.drain()
        assert harness.write(ensure_demo_agency).id == agency.id
        deal_counts = {
            stage: len(harness.read(list_pipeline_deals, Actor(agency), stage).items)
            for stage in STAGE_LABELS
        }
        assert deal_counts == dict.fromkeys(STAGE_LABELS, 1) | {"lead": 2}

        talent = ApiClient(
            harness, harness.write(issue_token, agency.id), handle="juno-okafor-demo"
        )
        brand = harness.create_brand(email="brand@example.com")
        harness.create_deal(talent, brand).book(build_terms(320_000))
        harness.advance_time(days=45)

        assert not smtp.received
    assert brand.get("/talents")["talents"] == []
    assert len(harness.read(search_talents, "", 1, include_demo_roster=True).items) == 3


def test_the_agency_s_link_opens_a_queue_that_is_marked_as_a_demo(harness, new_page):
    links = harness.write(issue_demo_links, None)
    harness.drain()
    [link] = (link for label, link in links.items() if "Demo Agency" in label)
    page = new_page()

    page.goto(link)
    page.locator("main form button").click()

    page.wait_for_url("**/dashboard")
    for text in ("This is a demo account.", "Larkmere", "Fernhollow", "Quillmoor", "Brightpike"):
        assert text in page.inner_text("body")
    assert_accessible(page)
    save_screenshot(page, "demo-agency-queue")
    for path in ("/dashboard/offers", "/money", "/agency/roster"):
        assert page.goto(link.partition("/sign-in")[0] + path).ok
        assert "(demo)" in page.inner_text("main")
        save_screenshot(page, f"demo-agency-{path.rpartition('/')[2]}")
