from playwright.sync_api import expect

from tests.agencies.roster_helpers import create_agency
from tests.support.browser import (
    DESKTOP_WIDTH,
    MARKUP,
    PHONE_WIDTH,
    assert_accessible,
    check_and_capture_page,
    click_navigation_link,
    save_screenshot,
)
from tests.support.memory import (
    build_facts_reply,
    read_account_memory,
    send_message_with_facts,
    stub_archivist_keep_all,
)
from tests.support.pages import visit_page

PERSONALIZE = "/dashboard/personalize"


def test_a_chat_fact_appears_and_can_be_published_corrected_and_forgotten(stub_harness, new_page):
    deal = stub_harness.create_deal()
    talent = deal.talent
    deal.book()
    stub_archivist_keep_all(stub_harness)
    send_message_with_facts(
        deal.host, "I like them a lot.", {"view.of_nimbus": "Likes them <b>a lot</b>"}
    )
    page = visit_page(new_page(DESKTOP_WIDTH), talent, PERSONALIZE)
    page.on("dialog", lambda dialog: dialog.accept())
    stub_harness.models.set_default_responder(
        "memory_writer", lambda model_call: build_facts_reply(model_call, {"about.diet": "Vegan"})
    )

    page.get_by_role("textbox", name="Message").fill("I am vegan.")
    page.get_by_role("button", name="Send").click()
    fact = page.locator("#standing .fact")
    fact.locator("summary").click()
    expect(page.locator("#local")).to_contain_text("Likes them <b>a lot</b>")
    fact.get_by_label("Tell brands").fill("Vegan products only")
    assert_accessible(page)
    save_screenshot(page, "personalize-open")
    fact.get_by_role("button", name="Publish").click()
    expect(page.locator(".public-line")).to_have_text("Vegan products only")
    save_screenshot(page, "personalize-busy")

    fact.locator("summary").click()
    fact.get_by_label("Correct it").fill("Vegetarian")
    fact.get_by_role("button", name="Save").click()
    expect(fact.locator("summary")).to_contain_text("Vegetarian")
    expect(page.locator(".public-line")).to_have_count(0)

    fact.locator("summary").click()
    fact.get_by_role("button", name="Forget this").click()
    expect(fact).to_have_count(0)
    assert "about.diet" not in read_account_memory(talent)


def test_with_no_model_on_a_phone_the_forms_work_and_an_error_keeps_the_input(harness, new_page):
    talent = harness.create_talent()
    page = visit_page(new_page(PHONE_WIDTH, dark=True, allow=[422]), talent, PERSONALIZE)
    save_screenshot(page, "personalize-empty-chat")
    page.get_by_role("link", name="Memory").click()
    save_screenshot(page, "personalize-empty")

    page.get_by_text("Add something", exact=True).click()
    page.get_by_label("Topic").fill("Filming days")
    page.get_by_label("What to remember").fill("Never on Sundays")
    page.get_by_label("Always keep this in mind").check()
    page.get_by_role("button", name="Remember").click()
    expect(page.locator(".fact")).to_contain_text("Never on Sundays")

    page.get_by_text("Edit public profile").click()
    page.get_by_label("About you").fill("Rower and coach.")
    page.get_by_label("Website").fill("not a site")
    page.get_by_role("button", name="Publish profile").click()
    expect(page.locator("#site-error")).to_contain_text("web address")
    expect(page.get_by_label("About you")).to_have_value("Rower and coach.")
    assert_accessible(page)
    save_screenshot(page, "personalize-refused")
    page.get_by_label("Website").fill("mara.example")
    page.get_by_role("button", name="Publish profile").click()
    expect(page.locator("#public > p")).to_have_text("Rower and coach.")

    assert read_account_memory(talent) == {"rules.filming_days": "Never on Sundays"}
    assert talent.get("/me")["profile"]["site"] == "https://mara.example"


def test_an_agency_member_reaches_the_agent_from_the_navigation(stub_harness, new_page):
    member = stub_harness.add_member(create_agency(stub_harness), "Dana", "dana@example.com")
    link = "https://elsewhere.example/dashboard/conversations/rm_1"
    for width, dark in ((DESKTOP_WIDTH, False), (PHONE_WIDTH, True)):
        page = visit_page(new_page(width, dark), member, "/dashboard")
        click_navigation_link(page, "Your agent")
        expect(page.get_by_role("heading", level=1)).to_have_text("Your agent")
        check_and_capture_page(page, f"agency-agent-{width}-before")
        member.home.queue_reply("", ("list_needs", {}))
        member.home.queue_reply(f"One decision waits at {width}.\n{MARKUP}, $2,800: {link}")

        page.get_by_role("textbox", name="Message").fill("What is waiting on me?")
        page.get_by_role("button", name="Send").click()

        expect(page.locator("#chat")).to_contain_text(f"One decision waits at {width}.")
        href = page.locator(".bubble a").last.get_attribute("href")
        assert href.removeprefix(f"/as/{member.handle}") == "/dashboard/conversations/rm_1"
        check_and_capture_page(page, f"agency-agent-{width}")
