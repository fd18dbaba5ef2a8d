from prometheus_client.parser import text_string_to_metric_families


def test_an_operator_reads_metrics_that_contain_no_ids(stub_harness):
    deal = stub_harness.create_deal()
    deal.visitor.send_message("Hello")

    text = stub_harness.http.get(
        "/metrics", headers=stub_harness.create_user("Op", "operator").headers
    ).text

    samples = [
        sample for family in text_string_to_metric_families(text) for sample in family.samples
    ]
    values = {(sample.name, *sorted(sample.labels.values())): sample.value for sample in samples}
    assert values["zagent_jobs_run_total", "done", "reply"] == 1
    assert values["zagent_request_seconds_count", "202", "post_message"] >= 1
    assert values["zagent_spend_usd_today",] == 0.002
    assert deal.id not in text
    assert stub_harness.http.get("/metrics", headers=deal.talent.headers).status_code == 403
