"""Prometheus metrics. Request and job counters are per process; queue and spend are global."""

from collections.abc import Iterator
from dataclasses import dataclass

from fastapi import APIRouter, Response
from prometheus_client import (
    CONTENT_TYPE_PLAIN_0_0_4,
    REGISTRY,
    Histogram,
    Metric,
    generate_latest,
)
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector
from starlette.types import Scope

from zagent.actions.core.container import Services
from zagent.actions.operations.health import SystemLoad, get_system_load
from zagent.web.client import CurrentClient

router = APIRouter()

_REQUEST_DURATION = Histogram(
    "zagent_request_seconds",
    "Time to the start of the response.",
    ["route", "status"],
    buckets=(0.005, 0.02, 0.1, 0.5, 2, 10),
)


def record_request_duration(scope: Scope, status: int, seconds: float) -> None:
    # Label by route name, because paths contain ids and sign-in secrets.
    route = getattr(scope.get("route"), "name", "other")
    _REQUEST_DURATION.labels(route, status).observe(seconds)


@dataclass(eq=False)
class _SnapshotCollector(Collector):
    services: Services
    load: SystemLoad

    def collect(self) -> Iterator[Metric]:
        attempt_counter = CounterMetricFamily(
            "zagent_jobs_run", "Attempts at jobs.", labels=["kind", "outcome"]
        )
        for labels, count in self.services.worker.outcome_counts.items():
            attempt_counter.add_metric(labels, count)
        yield attempt_counter
        queue_gauge = GaugeMetricFamily("zagent_jobs", "Jobs in the store.", labels=["state"])
        for state, count in self.load.jobs.items():
            queue_gauge.add_metric([state], count)
        yield queue_gauge
        stream_count = self.services.db.signals.listener_count
        yield GaugeMetricFamily("zagent_open_streams", "Open event streams.", stream_count)
        spend_usd = self.load.spend_usd_today
        yield GaugeMetricFamily(
            "zagent_spend_usd_today", "As the daily limit counts it.", spend_usd
        )


@router.get("/metrics")
async def export_metrics(client: CurrentClient) -> Response:
    collector = _SnapshotCollector(client.services, await client.read(get_system_load))
    text = generate_latest(REGISTRY) + generate_latest(collector)
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)
