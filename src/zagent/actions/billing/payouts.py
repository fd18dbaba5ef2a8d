"""A talent's payout settings: invoice details and the connected Stripe account."""

from typing import Annotated

from pydantic import Field

from zagent.actions.accounts.legal_details import save_legal_details
from zagent.actions.billing.payees import (
    MAX_PAYEE_POLLS,
    PAYOUTS_PATH,
    enqueue_payee_check,
    refresh_payee,
)
from zagent.actions.billing.progress import build_payment_path, lock_deal
from zagent.actions.billing.stripe_gateway import require_stripe
from zagent.actions.core import rate_limits
from zagent.actions.core.authorization import (
    AccountAccess,
    Actor,
    ActorResolver,
    authorize_account,
    authorize_talent,
    is_account_owner,
)
from zagent.actions.core.container import Services
from zagent.actions.core.notifications import send_notification
from zagent.domain.accounts.handles import build_account_path
from zagent.domain.accounts.legal_details import PostalAddress
from zagent.domain.billing.payments import PayoutSettings
from zagent.domain.core.errors import ForbiddenError
from zagent.domain.core.values import Prose, Value
from zagent.store.accounts import accounts
from zagent.store.billing import payments
from zagent.store.billing.invoices import deal_billings
from zagent.store.core.columns import generate_id
from zagent.store.core.transaction import Transaction


class InvoiceDetails(Value):
    billing_address: PostalAddress | None = Field(
        default=None, description="The `address` of the legal details. It is unchanged if omitted."
    )
    payment_details: Annotated[Prose, Field(max_length=1000)] = ""


def authorize_issuer(
    tx: Transaction, actor: Actor, audit_action: str | None = None
) -> AccountAccess:
    """Authorize access to an account that can issue invoices: a talent or an agency."""
    access = authorize_account(tx, actor, audit_action)
    if access.account.role not in ("talent", "agency"):
        raise ForbiddenError("Only a talent or an agency can do this.")
    return access


def get_payout_settings(tx: Transaction, actor: Actor) -> PayoutSettings:
    return payments.load_payout_settings(tx, authorize_issuer(tx, actor).account.id)


def can_edit_payment_details(tx: Transaction, access: AccountAccess) -> bool:
    if access.account.role == "agency":
        return is_account_owner(tx, access.actor)
    return not (access.grant and access.account.claimed)


def set_invoice_details(tx: Transaction, actor: Actor, details: InvoiceDetails) -> PayoutSettings:
    """Save the invoice details, and notify brands with a payable deal of new payment details."""
    access = authorize_issuer(tx, actor, "changed the payment details")
    access.require_permission("person")
    talent = access.account
    if not can_edit_payment_details(tx, access):
        editor = talent.name if access.grant else f"an owner of {talent.name}"
        raise ForbiddenError(f"Only {editor} can change where their money goes.")
    old_payment_details = payments.load_payout_settings(tx, talent.id).payment_details
    if details.payment_details and details.payment_details != old_payment_details:
        notification_text = (
            f"{talent.name} has {'changed' if old_payment_details else 'added'} the invoice's "
            "payment details."
        )
        for deal in payments.list_unfinished_bookings(tx, [talent.id]):
            billing = deal_billings.get(tx, deal.offer.id)
            if deal.progress.is_payable and (not billing or billing.issuer_id == talent.id):
                room, offer = lock_deal(tx, deal.offer)
                send_notification(
                    tx,
                    room,
                    "visitor",
                    notification_text,
                    offer=offer.id,
                    path=build_payment_path(offer.id),
                )
    if details.billing_address not in (None, talent.legal_details.address):
        current_details = accounts.get_or_raise(tx, talent.id, lock=True).legal_details
        address_change = {"address": details.billing_address}
        save_legal_details(tx, access, current_details.model_copy(update=address_change))
    return payments.save_payout_settings(tx, talent.id, payment_details=details.payment_details)


def _authorize_stripe_onboarding(tx: Transaction, actor: Actor) -> tuple[Actor, PayoutSettings]:
    access = authorize_talent(tx, actor)
    access.require_permission("person")
    if access.grant:
        raise ForbiddenError(f"Only {access.account.name} can set up their Stripe payouts.")
    if access.account.is_demo:
        raise ForbiddenError("A demo account cannot be paid through Stripe.")
    rate_limits.consume_turn_quota(tx, actor.account.id)
    return actor, payments.load_payout_settings(tx, access.account.id)


def _save_stripe_account_if_unset(tx: Transaction, actor: Actor, stripe_account: str) -> str:
    """Store `stripe_account` unless the talent has one, and return the stored account id."""
    talent_id = accounts.get_or_raise(tx, authorize_talent(tx, actor).account.id, lock=True).id
    enqueue_payee_check(tx, talent_id, MAX_PAYEE_POLLS)
    if stored_account := payments.load_payout_settings(tx, talent_id).stripe_account:
        return stored_account
    new_values = {"stripe_ready": False, "is_stripe_live": tx.settings.is_stripe_live}
    payments.save_payout_settings(tx, talent_id, stripe_account=stripe_account, **new_values)
    return stripe_account


async def start_stripe_onboarding(
    services: Services, get_actor: ActorResolver, country: str | None
) -> str:
    """Return a single-use Stripe onboarding link, creating the connected account if necessary."""
    actor, payouts = await services.db.write(
        lambda tx: _authorize_stripe_onboarding(tx, get_actor(tx))
    )
    stripe, email = require_stripe(services), actor.user.email if actor.user else None
    payouts = await refresh_payee(services, payouts.account_id)
    stripe_account = payouts.stripe_account or await stripe.create_payee(
        idempotency_key=generate_id("payee"), email=email, country=country
    )
    stored_account = await services.db.write(
        lambda tx: _save_stripe_account_if_unset(tx, get_actor(tx), stripe_account)
    )
    payouts_page_url = services.settings.public_url + build_account_path(
        actor.account.handle, PAYOUTS_PATH
    )
    return await stripe.create_onboarding_link(
        stored_account, return_url=f"{payouts_page_url}/return", refresh_url=payouts_page_url
    )


async def handle_stripe_onboarding_return(
    services: Services, get_actor: ActorResolver
) -> PayoutSettings:
    payouts = await services.db.read(lambda tx: get_payout_settings(tx, get_actor(tx)))
    if not payouts.stripe_account:
        return payouts
    require_stripe(services)
    return await refresh_payee(services, payouts.account_id, MAX_PAYEE_POLLS)
