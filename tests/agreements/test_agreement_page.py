import pytest

from tests.support.assets import share_asset
from tests.support.browser import DESKTOP_WIDTH, PHONE_WIDTH, assert_accessible, save_screenshot
from tests.support.contracts import CONTRACT, OWNERSHIP_CLAUSE, stub_contract_checker
from tests.support.harness import build_terms


def open_agreement_page(new_page, harness, pane, **options):
    page = new_page(extra_http_headers=pane.person.headers, **options)
    page.goto(f"{harness.url}/offers/{pane.find_offer()['id']}/agreement")
    return page


@pytest.mark.parametrize(("width", "dark"), [(PHONE_WIDTH, False), (DESKTOP_WIDTH, True)])
def test_the_talent_reads_the_comparison_and_asks_for_another(stub_harness, new_page, width, dark):
    deal = stub_contract_checker(stub_harness).create_deal()
    deal.visitor.propose(build_terms())
    share_asset(deal.visitor, "Nimbus influencer agreement.txt", CONTRACT)
    stub_harness.models.queue_reply("asset_summariser", "visitor", output={"what": "A brief"})
    share_asset(deal.visitor, "<b>brief.txt", CONTRACT)

    page = open_agreement_page(new_page, stub_harness, deal.host, width=width, dark=dark)

    assert OWNERSHIP_CLAUSE in page.locator("[data-comparison=compared]").inner_text()
    page.get_by_text("Other files").click()
    assert page.get_by_role("link", name="<b>brief.txt").is_visible()
    assert_accessible(page)
    save_screenshot(page, "agreement")
    page.get_by_role("button", name="Compare with the offer").click()
    page.get_by_role("status").wait_for()
    stub_harness.drain()
    page.reload()
    assert page.locator("[data-comparison=compared]").count() == 2


def test_the_brand_sees_the_agreement_alone_and_downloads_it(stub_harness, new_page):
    deal = stub_contract_checker(stub_harness).create_deal()
    deal.visitor.propose(build_terms())
    share_asset(deal.visitor, "msa.txt", CONTRACT)

    page = open_agreement_page(new_page, stub_harness, deal.visitor)

    assert "a fee of $2,800" in page.locator(".document").inner_text()
    assert page.locator("[data-comparison]").count() == 0
    save_screenshot(page, "agreement-brand")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download PDF").click()
    assert download.value.suggested_filename == "Agreement, version 1.pdf"
    assert download.value.path().read_bytes().startswith(b"%PDF")


def test_a_signed_agreement_shows_its_signatures_until_it_is_cancelled(harness, new_page):
    deal = harness.create_deal(brand=harness.create_brand("شركة النور"))
    offer = deal.book()

    page = open_agreement_page(new_page, harness, deal.host, width=PHONE_WIDTH)

    assert page.locator(".stamp").inner_text() == "Signed"
    assert page.get_by_text("Signed on").count() == 2
    assert "draft" not in page.locator("main").inner_text().lower()
    assert_accessible(page)
    save_screenshot(page, "agreement-signed")
    deal.brand.post(f"/offers/{offer['id']}/steps/cancel")
    page = open_agreement_page(new_page, harness, deal.host, width=DESKTOP_WIDTH)
    assert page.locator(".stamp").inner_text() == "Cancelled"
    save_screenshot(page, "agreement-cancelled")
    with page.expect_download() as download:
        page.get_by_role("link", name="Copy as signed").click()
    assert download.value.suggested_filename == "Agreement, version 1 (signed).pdf"
