"""The operations dashboard: service status, failing jobs and model costs."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any

from zagent.actions.core.authorization import Actor, require_operator
from zagent.actions.core.jobs import (
    DeliverEmail,
    GenerateReply,
    PollInbox,
    RereadEmail,
    SendAgencyInvitation,
    SendBillingEmail,
    SendEmailCopy,
    SendInvitation,
    SendSigningLink,
    SendSignInLink,
)
from zagent.actions.operations.health import SystemLoad, get_system_load
from zagent.store.billing import payments
from zagent.store.channels import rejections
from zagent.store.core import jobs
from zagent.store.core.paging import Page
from zagent.store.core.transaction import Transaction
from zagent.store.operations import overview as ops

CHART_DAY_COUNT = 14
UNANSWERED_THRESHOLD = timedelta(minutes=2)
OVERDUE_THRESHOLD = timedelta(minutes=10)
MAX_RETRIED_JOBS = 500
MAX_COUNTED_DISPUTES = 100

# For each service: the setting that enables it, and the prefixes of the job kinds that call it.
_SERVICES = {
    "Outgoing mail": (
        "smtp_url",
        (
            DeliverEmail.kind,
            SendEmailCopy.kind,
            SendSignInLink.kind,
            SendAgencyInvitation.kind,
            SendInvitation.kind,
            SendBillingEmail.kind,
            SendSigningLink.kind,
        ),
    ),
    "Incoming mail": ("imap_url", (PollInbox.kind, RereadEmail.kind)),
    "Text messages": ("twilio_from", ("sms.",)),
    "Payments": ("stripe_secret_key", ("payments.",)),
    "Chat model": ("model", (GenerateReply.kind,)),
}


@dataclass(frozen=True)
class ServiceStatus:
    name: str
    is_configured: bool
    failing_job_count: int
    causes: list[str]
    rejection_count: int


@dataclass(frozen=True)
class OperationsOverview:
    load: SystemLoad
    spend_limit_usd: float
    services: list[ServiceStatus]
    overdue_since: datetime | None
    """The oldest job's due time, if it is so overdue that no worker can be running."""
    failing_job_count: int
    jobs: Page[Any]
    mail_rejections: Page[rejections.MailRejection]
    stages: dict[str, int]
    unanswered: Page[Any]
    repairs: Page[Any]
    flags: Page[Any]
    disputes: int
    days: dict[date, Any]


def _list_service_statuses(tx: Transaction, failures: list[Any]) -> list[ServiceStatus]:
    statuses = []
    for name, (setting, kind_prefixes) in _SERVICES.items():
        service_failures = [
            failure for failure in failures if failure.kind.startswith(kind_prefixes)
        ]
        causes = sorted({failure.cause for failure in service_failures})
        failing_job_count = sum(failure.jobs for failure in service_failures)
        rejection_count = rejections.count_recent_rejections(tx) if setting == "smtp_url" else 0
        statuses.append(
            ServiceStatus(
                name,
                bool(getattr(tx.settings, setting)),
                failing_job_count,
                causes,
                rejection_count,
            )
        )
    return statuses


def _load_daily_model_usage(tx: Transaction) -> dict[date, Any]:
    midnight = tx.now.replace(hour=0, minute=0, second=0, microsecond=0)
    day_starts = [
        midnight - timedelta(days=days_ago) for days_ago in reversed(range(CHART_DAY_COUNT))
    ]
    return dict(
        zip(
            map(datetime.date, day_starts),
            ops.summarize_model_calls_by_day(tx, day_starts),
            strict=True,
        )
    )


def load_operations_overview(
    tx: Transaction, actor: Actor, pages: dict[str, int]
) -> OperationsOverview:
    """Load the dashboard.

    `pages` has the page numbers of `jobs`, `rejections`, `unanswered`, `repairs` and `flags`.
    """
    require_operator(actor)
    failures = ops.count_failing_jobs_by_kind(tx)
    oldest_due_at = jobs.find_next_due_time(tx)
    return OperationsOverview(
        get_system_load(tx, actor),
        tx.settings.total_usd_per_day,
        _list_service_statuses(tx, failures),
        oldest_due_at if oldest_due_at and oldest_due_at < tx.now - OVERDUE_THRESHOLD else None,
        sum(failure.jobs for failure in failures),
        ops.paginate_failing_jobs(tx, pages["jobs"]),
        rejections.paginate_recent_rejections(tx, pages["rejections"], ops.SHORT_PAGE_SIZE),
        ops.count_deals_by_stage(tx),
        ops.paginate_unanswered_panes(tx, tx.now - UNANSWERED_THRESHOLD, pages["unanswered"]),
        ops.paginate_repairs(tx, pages["repairs"]),
        ops.paginate_flags(tx, pages["flags"]),
        len(payments.list_disputed_bookings(tx, MAX_COUNTED_DISPUTES, 0)),
        _load_daily_model_usage(tx),
    )


def retry_jobs(tx: Transaction, actor: Actor, job_id: str | None) -> int:
    """Retry the failing job `job_id`, or all failing jobs if it is None, and return the count.

    A scheduled job that has not failed never runs early.
    """
    require_operator(actor)
    return sum(
        jobs.retry_job(tx, failing_job_id)
        for failing_job_id in ops.list_failing_job_ids(tx, job_id, MAX_RETRIED_JOBS)
    )
