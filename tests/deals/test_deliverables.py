"""Deliverable items, retainers and sales reports."""

import random
from collections import Counter
from datetime import date, timedelta

import pytest
from playwright.sync_api import expect

from tests.support.booking_driver import BookingDriver
from tests.support.browser import DESKTOP_WIDTH, PHONE_WIDTH, check_and_capture_page
from tests.support.follow_ups import collect_new_texts
from tests.support.harness import build_terms
from zagent.actions.accounts.credentials import issue_session
from zagent.actions.commitments.deliverables import find_usage_end
from zagent.domain.deals.deliverables import (
    DeliverableItem,
    is_web_url,
    plan_items,
    plan_remaining_items,
)
from zagent.domain.terms.terms import Terms
from zagent.store.billing.invoices import list_deal_invoices
from zagent.store.deals.offers import offers

RETAINER = build_terms(
    fee=3_600_000,
    deliverables=[{"format": "reel", "quantity": 1}, {"format": "story", "quantity": 2}],
    starts_on="2027-02-01",
    due_on="2027-07-31",
    retainer={
        "months": 6,
        "due_days": [{"format": "reel", "day": 15}, {"format": "story", "day": 28}],
    },
    sales_commission_percent=10,
    sales_code="MARA10",
)
POST_URL = "https://example.com/reel"


class WorkDriver(BookingDriver):
    def __init__(self, harness, terms):
        deal = harness.create_deal()

        def book_with_exceptions(agreed_terms):
            deal.host.propose(agreed_terms)
            deal.visitor.approve()
            return deal.host.approve(exception=True)

        deal.book = book_with_exceptions
        super().__init__(harness, terms, deal=deal)

    @property
    def items(self):
        return self.brand.get(f"{self.path}/items")["items"]

    @property
    def invoices(self):
        return self.harness.read(list_deal_invoices, self.id)

    def mark_live(self, item, status=None, **body):
        return self.talent.put(f"/items/{item['id']}/live", body, status)

    def report_sales(self, starts_on, ends_on, amount, status=None, person=None):
        body = {"starts_on": starts_on, "ends_on": ends_on, "sales_amount": amount}
        body["client_id"] = f"{starts_on}/{ends_on}/{amount}"
        return (person or self.brand).post(f"{self.path}/sales-reports", body, status)


def test_due_dates_are_clamped_to_month_ends_and_never_precede_the_start():
    retainer = {"months": 3, "due_days": [{"format": "reel", "day": 30}]}
    terms = Terms(**RETAINER | {"starts_on": "2027-01-31", "retainer": retainer})

    due_dates = {(item.format, str(item.due_on)) for item in plan_items(terms)}

    assert due_dates == {
        *(("instagram_reel", day) for day in ("2027-02-28", "2027-03-30", "2027-04-30")),
        *(("instagram_story", day) for day in ("2027-02-27", "2027-03-30", "2027-04-29")),
    }


def test_live_and_remaining_items_always_sum_to_the_terms():
    rng = random.Random(21)

    def generate_terms():
        return Terms(
            deliverables=[
                {"format": name, "quantity": rng.choice([1, 2, 5, 90, 10_000])}
                for name in ("reel", "work_hour")
            ],
            starts_on=date(2027, 12, 1) + timedelta(rng.randrange(120)),
            retainer={
                "months": rng.randint(2, 14),
                "due_days": [{"format": "reel", "day": rng.randint(1, 31)}],
            },
        )

    for _ in range(200):
        planned = list(plan_items(old_terms := generate_terms()))
        reel_months = {item.due_on.replace(day=1) for item in planned if "reel" in item.format}
        assert len(reel_months) == old_terms.retainer.months and len(planned) <= 214
        assert all(item.due_on >= old_terms.starts_on for item in planned)
        live_items = [
            DeliverableItem("", "", "", "", item.format, item.number, item.quantity, None)
            for item in planned
            if item.number == 1
        ]
        new_terms, live_totals, totals = generate_terms(), Counter(), Counter()
        for item in live_items:
            live_totals[item.format] += item.quantity
        for item in (*live_items, *plan_remaining_items(new_terms, live_items)):
            totals[item.format] += item.quantity
        for entry in new_terms.deliverables:
            agreed_total = entry.quantity * new_terms.retainer.months
            assert totals[entry.format] == max(agreed_total, live_totals[entry.format])


@pytest.mark.parametrize(
    "text",
    [
        "javascript:alert(1)",
        "//a.test",
        "https://",
        "https://a.test@b.test",
        "http://[",
        "http://a\nb",
    ],
)
def test_only_a_plain_web_url_is_a_link(text):
    assert not is_web_url(text)


def test_delivering_a_plain_deal_marks_its_item_and_starts_its_usage(harness):
    work = WorkDriver(harness, build_terms(fee=350_000, paid_usage_days=30))

    def get_usage_end():
        return str(harness.read(lambda tx: find_usage_end(tx, offers.get(tx, work.id))))

    assert get_usage_end() == "2027-04-29"
    work.submit_step(work.talent, "deliver", f"It is up: {POST_URL}.")
    [item] = work.items
    assert (item["url"], item["live_on"], get_usage_end()) == (POST_URL, "2027-01-04", "2027-02-02")

    assert work.mark_live(item, 422, live_on="2027-02-01")["code"] == "future_date"
    assert "javascript:x" in work.mark_live(item, 422, url="javascript:x")["detail"]
    work.talent.delete(f"/items/{item['id']}/live", 409)
    assert work.mark_live(item, url=POST_URL, live_on="2027-01-02")["usage_ends_on"] == "2027-01-31"
    assert "made a correction" in work.deal.visitor.list_message_texts()[-1]


def test_a_retainer_is_reminded_by_due_date_and_delivered_by_its_last_item(
    create_harness, database_url
):
    harness = create_harness(database_url=database_url, turns_per_minute=100)
    work = WorkDriver(harness, RETAINER)
    assert [item["due_on"] for item in work.items] == [
        f"2027-{month:02}-{day}" for month in range(2, 8) for day in (15, 28, 28)
    ]
    assert [invoice.net_amount for invoice in work.invoices] == [600_000] * 6
    assert work.submit_step(work.talent, "deliver", "All", 409)["code"] == "items_pending"
    work.mark_live(work.items[1])
    work.mark_live(work.items[2])
    work.talent.delete(f"/items/{work.items[2]['id']}/live")

    texts = collect_new_texts(work.deal.host, harness, days=57)

    assert [text.partition(".")[0] for text in texts if "Overdue" in text] == [
        *["Overdue: 1 Instagram Reel, due 15 February 2027"] * 2,
        "Overdue: 1 Instagram Story, due 28 February 2027",
    ]
    work.talent.post(f"/invoices/{work.invoices[0].id}/send")
    brand_texts = collect_new_texts(work.deal.visitor, harness, days=35)
    assert "Overdue: Pay $6,000, due 1 April 2027." in brand_texts
    for item in work.items:
        assert work.status == "ACCEPTED"
        work.mark_live(item, url=POST_URL)
    assert work.status == "DELIVERED"
    later_texts = collect_new_texts(work.deal.visitor, harness, days=200)
    assert not any("$36,000" in text for text in texts + brand_texts + later_texts)


def test_reported_sales_draft_one_invoice_even_after_completion(harness):
    work = WorkDriver(harness, build_terms(sales_commission_percent=12.5))
    work.submit_step(work.talent, "confirm-paid")
    work.deliver_and_complete()
    harness.advance_time(days=60)

    report = work.report_sales("2027-01-01", "2027-01-31", 100_004)

    assert work.report_sales("2027-01-01", "2027-01-31", 100_004) == report
    assert "31 January 2027" in work.report_sales("2027-01-31", "2027-02-28", 1, 409)["detail"]
    work.report_sales("2027-03-01", "2027-03-31", 1, 422)
    work.report_sales("2027-02-01", "2027-02-28", -1, 422)
    mistake = work.report_sales("2027-02-01", "2027-02-28", 800, person=work.talent)
    work.brand.delete(f"/sales-reports/{mistake['id']}", 403)
    work.talent.delete(f"/sales-reports/{mistake['id']}")
    work.report_sales("2027-02-01", "2027-02-28", 0)
    assert [(invoice.net_amount, invoice.status) for invoice in work.invoices[1:]] == [
        (12_501, "draft"),
        (100, "void"),
    ]
    payment = {"amount": 12_501, "client_id": "share"}
    assert (
        work.talent.post(f"/invoices/{work.invoices[1].id}/payments", payment)["status"] == "paid"
    )
    assert work.brand.delete(f"/sales-reports/{report['id']}", 409)["code"] == "invoice_sent"
    assert work.status == "COMPLETED"


def test_a_deal_with_no_fee_completes_once_its_unpaid_report_is_withdrawn(harness):
    work = WorkDriver(harness, build_terms(fee=0, sales_commission_percent=20))
    report = work.report_sales("2027-01-01", "2027-01-03", 50_000)
    work.deliver_and_complete()
    assert (work.status, work.invoices[0].balance) == ("DELIVERED", 10_000)

    work.brand.delete(f"/sales-reports/{report['id']}")

    assert work.status == "COMPLETED"


def test_a_talent_marks_a_post_and_a_brand_reports_sales_on_the_pages(harness, new_page):
    work = WorkDriver(harness, RETAINER)
    harness.advance_time(days=57)

    def open_page(person, path, width):
        page = new_page(width, allow=(422,))
        session = harness.write(issue_session, person.id)
        page.context.add_cookies([{"name": "zagent_session", "value": session, "url": harness.url}])
        page.goto(harness.url + path)
        return page

    page = open_page(work.talent, "/dashboard/calendar", PHONE_WIDTH)
    check_and_capture_page(page, "calendar-items")
    page.get_by_role("link", name="1 Instagram Reel for Nimbus").click()
    first_item = page.locator("#items li").first
    first_item.locator("summary").click()
    first_item.get_by_label("Link to the post").fill(POST_URL)
    check_and_capture_page(page, "talent-items")
    first_item.get_by_role("button", name="Mark as live").click()
    expect(page.locator("#items")).to_contain_text("1 of 18 live")

    page = open_page(work.brand, f"{work.path}/payment", DESKTOP_WIDTH)
    page.get_by_text("Live (1)").click()
    expect(page.locator("#items").get_by_role("link")).to_have_attribute("href", POST_URL)
    page.get_by_text("Add a sales report").click()
    page.get_by_label("First day").fill("2027-02-01")
    page.get_by_label("Last day").fill("2027-03-31")
    page.get_by_label("Total sales").fill("12,500")
    page.get_by_role("button", name="Report sales").click()
    expect(page.get_by_role("alert")).to_contain_text("31 March 2027, is after today")
    page.get_by_label("Last day").fill("2027-02-28")
    page.get_by_role("button", name="Report sales").click()
    expect(page.locator("#sales")).to_contain_text("$1,250")
    check_and_capture_page(page, "brand-sales")
