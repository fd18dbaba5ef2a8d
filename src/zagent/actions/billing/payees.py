"""Keeps a talent's Stripe readiness in step with their connected account."""

from datetime import timedelta

from zagent.actions.billing.progress import enqueue_reconciliation
from zagent.actions.billing.stripe_gateway import get_stripe_gateway
from zagent.actions.core.container import Services
from zagent.actions.core.jobs import CheckPayee
from zagent.actions.core.notifications import send_notification
from zagent.domain.accounts.handles import build_account_path
from zagent.domain.billing.payments import PayoutSettings
from zagent.store import rooms
from zagent.store.accounts import accounts
from zagent.store.billing import payments
from zagent.store.core import jobs
from zagent.store.core.jobs import JobRow
from zagent.store.core.transaction import Transaction
lazy from zagent.gateways.payments import Payee

PAYOUTS_PATH = "/account/payouts"
MAX_PAYEE_POLLS = 14  # The delay doubles from one minute, for about eleven days in total.


def enqueue_payee_check(tx: Transaction, talent_id: str, remaining_polls: int = 0) -> None:
    """Enqueue a check of the talent's Stripe account: now, or with backoff if polls remain."""
    delay = timedelta(minutes=2 ** (MAX_PAYEE_POLLS - remaining_polls)) if remaining_polls else None
    jobs.enqueue_job(tx, CheckPayee(talent_id, remaining_polls), delay)


async def refresh_payee(
    services: Services, talent_id: str, remaining_polls: int = 0
) -> PayoutSettings:
    """Ask Stripe about the talent's account, if they have one, and return the updated settings."""
    payouts = await services.db.read(payments.load_payout_settings, talent_id)
    if not (payouts.stripe_account and (stripe := services.gateways.stripe)):
        return payouts
    payee = await stripe.fetch_payee(payouts.stripe_account)
    return await services.db.write(_save_payee_status, talent_id, payee, remaining_polls)


async def check_payee(services: Services, job: CheckPayee, job_row: JobRow) -> None:
    if (await services.db.read(payments.load_payout_settings, job.talent_id)).stripe_account:
        get_stripe_gateway(services)  # Held payouts depend on this check, so it must be retried.
    await refresh_payee(services, job.talent_id, job.remaining_polls - 1)


def _save_payee_status(
    tx: Transaction, talent_id: str, payee: Payee, remaining_polls: int
) -> PayoutSettings:
    """Store the readiness of `payee`, and reconcile the waiting payouts or poll again."""
    home_room = rooms.find_hosted_room(tx, talent_id, "home") if payee.is_missing else None
    home_room = home_room and rooms.lock_room(tx, home_room.id)
    talent = accounts.get_or_raise(tx, talent_id, lock=True)
    payouts = payments.load_payout_settings(tx, talent_id)
    if payouts.stripe_account != payee.account_id:
        return payouts
    if payee.is_missing:
        if home_room:
            text = (
                "Stripe no longer has your connected account, so brands can pay only by invoice. "
                "Connect Stripe again to receive any payment that is held for you."
            )
            path = build_account_path(talent.handle, PAYOUTS_PATH)
            send_notification(tx, home_room, "host", text, href=path, label="Connect Stripe")
        return payments.save_payout_settings(tx, talent_id, stripe_account=None, stripe_ready=False)
    if payee.ready and not payouts.stripe_ready:
        for checkout in payments.list_checkouts_awaiting_payout(tx, talent_id):
            enqueue_reconciliation(tx, checkout)
    elif not payee.ready and remaining_polls > 0:
        enqueue_payee_check(tx, talent_id, remaining_polls)
    return payments.save_payout_settings(
        tx, talent_id, stripe_ready=payee.ready, is_stripe_live=tx.settings.is_stripe_live
    )
