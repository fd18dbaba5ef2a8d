"""Access to the Stripe gateway, for callers that cannot proceed without it."""

from zagent.actions.core.container import Services
from zagent.domain.core.errors import ConflictError, TransientError
lazy from zagent.gateways.payments import StripePayments

NO_STRIPE_MESSAGE = "Stripe is not set up on this server."


def get_stripe_gateway(services: Services) -> StripePayments:
    """Return the Stripe gateway, or raise a transient error so that a job is retried."""
    if services.gateways.stripe is None:
        raise TransientError(NO_STRIPE_MESSAGE, code="no_stripe")
    return services.gateways.stripe


def require_stripe(services: Services) -> StripePayments:
    """Return the Stripe gateway, or fail the request with a conflict if Stripe is not configured.

    Jobs use `get_stripe_gateway` and retry, because Stripe may still hold funds from when it was
    configured.
    """
    if services.gateways.stripe is None:
        raise ConflictError(NO_STRIPE_MESSAGE, code="no_stripe")
    return services.gateways.stripe
