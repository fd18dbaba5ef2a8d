"""How stored messages are rendered, and where each page's links lead."""

import re
from html import unescape

import pytest

from tests.support.harness import MANDATE, build_terms
from tests.support.pages import create_html_client, extract_page_text, get_conversation_path


def test_terms_are_listed_under_a_line_and_stay_spelled_out_in_the_api(harness):
    deal = harness.create_deal()
    deal.visitor.propose(build_terms(territory="Benelux (not Belgium), due on: never"))

    with create_html_client(harness, deal.brand) as browser:
        page_text = extract_page_text(browser.get(f"/rooms/{deal.id}/log", params={"before": 99}))

    assert "Proposal: $2,800 for 1 Instagram Reel Category fitness Paid usage none" in page_text
    assert "Due on 31 March 2027 Territory Benelux (not Belgium), due on: never" in page_text
    assert "(category:" not in page_text
    assert "(category: fitness, paid usage: none" in deal.visitor.list_message_texts()[0]


def test_a_booking_is_rendered_as_one_short_sentence(harness):
    deal = harness.create_deal()
    deal.book()

    with create_html_client(harness, deal.talent) as browser:
        page_text = extract_page_text(browser.get(get_conversation_path(deal)))

    assert "Booked. You both approved $2,800 for 1 Instagram Reel. All terms Category" in page_text
    assert "(category:" not in page_text


def test_a_message_that_the_agent_paraphrases_is_also_shown_verbatim(stub_harness):
    deal = stub_harness.create_deal()
    deal.visitor.queue_reply("I will ask.", ("relay", {"text": "Would you film in snow?"}))
    deal.visitor.send_message("Would she film in snow?")
    stub_harness.drain()

    with create_html_client(stub_harness, deal.talent) as browser:
        page_text = extract_page_text(browser.get(get_conversation_path(deal)))

    assert "The message, word for word Would you film in snow?" in page_text


def test_a_first_proposal_starts_in_the_talents_currency(harness):
    deal = harness.create_deal(harness.create_talent(mandate={**MANDATE, "currency": "EUR"}))

    with create_html_client(harness, deal.brand) as browser:
        for path in (f"/z/{deal.talent.handle}", get_conversation_path(deal)):
            assert '<option value="EUR" selected>' in browser.get(path).text


@pytest.mark.parametrize("role", ["talent", "brand", "agency", "acting"])
def test_every_link_leads_to_a_page(harness, role):
    deal, agency = harness.create_deal(), harness.create_user("Northlight", "agency")
    deal.book()
    acting_headers = {"X-Acting-For": agency.post("/roster", {"name": "Ada Quill"})["handle"]}
    person = {"talent": deal.talent, "brand": deal.brand}.get(role, agency)
    visited_paths, pending_links = set(), ["/dashboard"]

    with create_html_client(harness, person) as browser:
        while pending_links:
            link = pending_links.pop()
            path = link.partition("?")[0]
            if path in visited_paths or path.endswith(".pdf"):
                continue
            visited_paths.add(path)
            response = browser.get(link, headers=acting_headers if role == "acting" else None)
            assert response.status_code == 200, link
            pending_links += map(unescape, re.findall(r'<a [^>]*href="(/[^"#]*)', response.text))

    assert len(visited_paths) > 8


def test_crawlers_are_sent_to_public_pages_and_browsers_get_an_icon(harness):
    with create_html_client(harness) as browser:
        rules, icon = browser.get("/robots.txt"), browser.get("/favicon.ico")

    assert {"Allow: /z/", "Disallow: /"} <= set(rules.text.splitlines())
    assert icon.content.startswith(b"\0\0\1\0")


def test_a_commitment_is_one_bar_in_each_week_that_it_touches(harness):
    talent = harness.create_talent()
    for brand, first, last in (("Tour", "07", "19"), ("Shoot", "08", "08"), ("Talk", "09", "09")):
        days = {"starts_on": f"2027-01-{first}", "ends_on": f"2027-01-{last}"}
        talent.post("/commitments", {"kind": "busy", "brand": brand, **days})

    with create_html_client(harness, talent) as browser:
        bars = re.findall(
            r'data-days="([1-7])" title="(\w+)', browser.get("/dashboard/calendar").text
        )

    assert bars == [("4", "Tour"), ("1", "Shoot"), ("1", "Talk"), ("7", "Tour"), ("2", "Tour")]
