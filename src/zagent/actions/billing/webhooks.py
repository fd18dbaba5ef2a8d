"""Stripe webhooks. Each event is stored once, and only triggers a fetch of the current state."""

from zagent.actions.billing.payees import enqueue_payee_check
from zagent.actions.billing.progress import enqueue_reconciliation
from zagent.actions.billing.stripe_gateway import require_stripe
from zagent.actions.core.container import Services
from zagent.actions.core.jobs import HandleStripeEvent
from zagent.domain.billing.payments import StripeEvent
from zagent.store.billing import payments
from zagent.store.core import jobs
from zagent.store.core.jobs import JobRow
from zagent.store.core.transaction import Transaction


async def receive_webhook(services: Services, body: bytes, signature: str | None) -> bool:
    """Verify and store a Stripe event, and enqueue its job. Return False for a duplicate."""
    event = require_stripe(services).parse_webhook(body, signature)

    def save_event(tx: Transaction) -> bool:
        if payments.stripe_events.get(tx, event.id):
            return False
        row = StripeEvent(event.id, event.type, event.object_id, event.charge_id, tx.now)
        payments.stripe_events.insert(tx, row)
        jobs.enqueue_job(tx, HandleStripeEvent(event.id))
        return True

    return await services.db.write(save_event)


async def handle_stripe_event(services: Services, job: HandleStripeEvent, job_row: JobRow) -> None:
    await services.worker.finish(job_row, _route_stripe_event, job.event_id)


def _route_stripe_event(tx: Transaction, event_id: str) -> None:
    event = payments.stripe_events.get_or_raise(tx, event_id)
    account_query = payments.payouts.select_by("stripe_account")
    if checkout := payments.find_checkout_for_event(tx, event):
        enqueue_reconciliation(tx, checkout)
    elif payouts := payments.payouts.fetch_first(tx, account_query, stripe_account=event.object_id):
        enqueue_payee_check(tx, payouts.account_id)
