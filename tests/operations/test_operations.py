from datetime import timedelta

from tests.operations.operator_helpers import (
    PAYLOAD,
    PLAYGROUND,
    create_deal_with_markup,
    create_operator_client,
    insert_failing_job,
    insert_past_run,
)
from tests.support.harness import list_failed_jobs
from tests.support.page_client import capture_queries, select_texts
from tests.support.stub_models import StubReply
from zagent.agents.calls import ModelError
from zagent.agents.models import TIER_BY_ROLE
from zagent.store.core import jobs

OPS = "/z-agent/ops"


def test_a_service_that_is_down_is_named_with_its_cause_and_no_payload(
    create_harness, database_url
):
    harness = create_harness(database_url=database_url)
    insert_failing_job(harness, "send_sign_in", "The mail server cannot be reached.")
    insert_failing_job(harness, "mail.deliver", "The mail server cannot be reached.")
    insert_failing_job(harness, "sms.deliver", "Twilio refused the credentials.")

    page = create_operator_client(harness).fetch_page(OPS)

    assert select_texts(page, "[data-outage]") == [
        "Outgoing mail: failing The mail server cannot be reached. 2 jobs held up",
        "Text messages: failing Twilio refused the credentials. 1 job held up",
    ]
    assert PAYLOAD not in str(page)


def test_an_outage_is_shown_until_a_retry_delivers_the_reply(stub_harness):
    deal, operator = stub_harness.create_deal(), create_operator_client(stub_harness)
    stub_harness.models.set_default_responder(
        "persona", lambda _: StubReply(error=ModelError("It is rate limited."))
    )
    deal.visitor.send_message("Hello?")
    stub_harness.advance_time(minutes=3)
    page = operator.fetch_page(OPS)
    assert "It is rate limited." in select_texts(page, "[data-outage]")[0]
    assert select_texts(page, "#unanswered .row-preview") == ["Nimbus is waiting"]

    stub_harness.models.set_default_responder("persona", lambda _: StubReply("Back again."))
    operator.post(f"{OPS}/retry", job=page.select_one("[name=job]")["value"])
    stub_harness.drain()

    assert deal.visitor.list_message_texts()[-1] == "Back again."
    assert operator.fetch_texts(OPS, "[data-outage], #unanswered .row, #jobs tbody tr") == []


def test_retry_requeues_failing_jobs_and_never_a_timer(harness):
    deal, operator = harness.create_deal(), create_operator_client(harness)
    timers = harness.read(jobs.list_queued_jobs)
    for is_dead_lettered in (True, False):
        insert_failing_job(harness, "memory.guard", "KeyError", deal.id, is_dead_lettered)

    for job_id in (timers[0].id, "", "job_0"):
        operator.post(f"{OPS}/retry", job=job_id)
    harness.drain()
    assert len(harness.read(list_failed_jobs)) == 2
    operator.post(f"{OPS}/retry", all="on")
    harness.drain()

    assert harness.read(list_failed_jobs) == []
    assert timers[0] in harness.read(jobs.list_queued_jobs)


def test_overdue_unclaimed_jobs_raise_an_alert(harness):
    operator = create_operator_client(harness)
    insert_failing_job(harness, "memory.guard", None)
    assert operator.fetch_texts(OPS, "main [role=alert]") == []

    harness.clock.set(harness.clock.now() + timedelta(minutes=16))

    assert "Jobs are not being taken" in operator.fetch_texts(OPS, "main [role=alert]")[0]


def test_the_charts_count_live_calls_by_day_and_report_unknown_prices(create_harness, database_url):
    harness = create_harness(database_url=database_url)
    insert_past_run(harness, 0, cost_usd=0.25, first_token_ms=400)
    insert_past_run(harness, 0, cost_usd=0.5, first_token_ms=600)
    insert_past_run(harness, 0, "mock:persona:host", cost_usd=0, first_token_ms=1)
    insert_past_run(harness, 1, first_token_ms=900)
    insert_past_run(harness, 14, cost_usd=99)

    page = create_operator_client(harness).fetch_page(OPS)

    assert select_texts(page, "#spend tr")[-2:] == ["3 Jan none", "4 Jan 0.75 USD"]
    assert "99" not in page.select_one("#spend").text
    assert "leaves out 1 call of unknown price" in page.select_one("#spend").text
    assert select_texts(page, "#first-token tr")[-2:] == ["3 Jan 900 ms", "4 Jan 500 ms"]


def test_lists_are_paged_and_cost_the_same_queries_however_much_there_is(stub_harness):
    operator = create_operator_client(stub_harness)

    def add_deals_and_count_queries(count):
        for _ in range(count):
            insert_failing_job(
                stub_harness,
                "sms.deliver",
                "Down.",
                create_deal_with_markup(stub_harness).id,
                is_dead_lettered=True,
            )
        with capture_queries(stub_harness) as statements:
            pages = [operator.fetch_page(OPS), operator.fetch_page(PLAYGROUND)]
        return len(statements), pages

    (baseline_query_count, _), (query_count, (dashboard, playground_page)) = (
        add_deals_and_count_queries(1),
        add_deals_and_count_queries(10),
    )

    assert baseline_query_count == query_count
    assert len(playground_page.select(".row")) == 25
    for name, row in (("jobs", "tbody tr"), ("flags", ".row"), ("repairs", ".row")):
        next_page = operator.fetch_page(OPS + dashboard.select_one(f"#{name} .pager a")["href"])
        assert [len(page.select(f"#{name} {row}")) for page in (dashboard, next_page)] == [10, 1]


def test_the_agents_page_shows_every_role_with_the_prompt_that_it_is_sent(create_harness):
    harness = create_harness(stub_models=True, model_deep="deep-puppet")
    create_deal_with_markup(harness).book()

    page = create_operator_client(harness).fetch_page("/z-agent/agents")

    assert {item["id"] for item in page.select("main .card")} == set(TIER_BY_ROLE)
    assert "Deep tier" in page.select_one("#guard").text
    assert "deep-puppet" in page.select_one("#guard").text
    assert not page.select("main :is(form, input, textarea)")
    model_calls = [item for item in harness.models.recorded_calls if item.role != "wake"]
    assert len({item.role for item in model_calls}) >= 4
    for item in model_calls:
        assert item.request.instructions in [pre.text for pre in page.select(f"#{item.role} pre")]
