"""Payments through Stripe: Checkout on the platform, then a Connect transfer or a refund.

Amounts are in zagent's minor units and currencies are upper case. An `idempotency_key` identifies
one intended operation.

After `TransientError` the operation may have succeeded, so retry with the same key, however much
later. After `PermanentError` it did not, and because Stripe replays a key's error, a new attempt
needs a new key.
"""

import asyncio
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

lazy import stripe

from zagent.domain.core.errors import (
    ConflictError,
    ForbiddenError,
    InvalidError,
    PermanentError,
    TransientError,
)
from zagent.gateways.stripe_amounts import (
    CROSS_BORDER_COUNTRIES,
    check_chargeable,
    from_stripe_amount,
    get_amount_increment,
    to_stripe_amount,
)

PaymentStatus = Literal["open", "processing", "paid", "failed", "expired"]
FundsMovementStatus = Literal["pending", "succeeded", "failed"]


class KeyReusedError(ConflictError, PermanentError):
    """An idempotency key was repeated with other parameters."""


@dataclass(frozen=True)
class Payment:
    session_id: str
    reference: str
    status: PaymentStatus
    """Only `paid` means that funds were received. It remains `paid` after a refund."""
    amount: int
    currency: str
    url: str | None
    """The Checkout URL while the status is `open`, which lasts at most 24 hours."""
    charge_id: str | None
    refunded: int
    disputed: bool


@dataclass(frozen=True)
class FundsMovement:
    """A transfer or a refund. Only a refund can be `pending` or `failed`."""

    id: str
    amount: int
    currency: str
    status: FundsMovementStatus
    failure_reason: str | None


@dataclass(frozen=True)
class Payee:
    account_id: str
    ready: bool
    """Whether the account can receive transfers."""
    requirements: tuple[str, ...]
    """The information that Stripe currently requires from the account."""
    is_missing: bool = False
    """Whether the account was deleted, revoked the platform, or belongs to the other mode."""


@dataclass(frozen=True)
class WebhookEvent:
    """A change notification. It may be duplicated or late, so refetch the object before acting."""

    id: str
    type: str
    object_type: str
    """Such as `checkout.session`, `refund`, `charge`, `dispute` or `account`."""
    object_id: str
    charge_id: str | None


class StripePayments:
    def __init__(
        self,
        secret_key: str,
        webhook_secret: str,
        *,
        connect_webhook_secret: str | None = None,
        base_url: str | None = None,
        timeout: float = 30,
    ) -> None:
        if not (secret_key.strip() and webhook_secret.strip()):
            raise InvalidError("Stripe needs both a secret key and a webhook signing secret.")
        self._webhook_secrets = list(filter(None, (webhook_secret, connect_webhook_secret)))
        self._platform_country: str | None = None
        client = stripe.StripeClient(
            secret_key,
            base_addresses={"api": base_url} if base_url else None,
            http_client=stripe.HTTPXClient(timeout=timeout, allow_sync_methods=True),
            max_network_retries=0,
        )
        self._api, self._v2_api = client.v1, client.v2

    async def create_checkout(
        self,
        *,
        idempotency_key: str,
        reference: str,
        amount: int,
        currency: str,
        description: str,
        success_url: str,
        cancel_url: str,
    ) -> Payment:
        """Create a Checkout session for our id `reference`.

        Expire any earlier session for it first.
        """
        check_chargeable(amount, currency)
        price = {
            "currency": currency.lower(),
            "unit_amount": to_stripe_amount(amount, currency),
            "product_data": {"name": description[:250]},
        }
        params: Any = {
            "mode": "payment",
            "client_reference_id": reference,
            "line_items": [{"quantity": 1, "price_data": price}],
            "payment_intent_data": {"metadata": {"reference": reference}},
            # The brand pays in the agreed currency, not in one that Stripe picks for them.
            "adaptive_pricing": {"enabled": False},
            # Managed Payments, the default of some accounts, does not support Connect transfers.
            "managed_payments": {"enabled": False},
            "success_url": success_url,
            "cancel_url": cancel_url,
        }
        session = await _call_stripe(
            self._api.checkout.sessions.create, params, _build_idempotency_options(idempotency_key)
        )
        # A repeated idempotency key returns the original response, so fetch the current state.
        return await self.fetch_payment(session.id)

    async def fetch_payment(self, session_id: str) -> Payment:
        expand: Any = {"expand": ["payment_intent.latest_charge"]}
        session = await _call_stripe(self._api.checkout.sessions.retrieve, session_id, expand)
        return _parse_payment(session.to_dict())

    async def expire_checkout(self, session_id: str) -> Payment:
        """Expire the session. Check the returned status, because the brand may have just paid."""
        try:
            await _call_stripe(self._api.checkout.sessions.expire, session_id)
        except PermanentError:
            if (payment := await self.fetch_payment(session_id)).status == "open":
                raise
            return payment
        return await self.fetch_payment(session_id)

    async def _fetch_platform_country(self) -> str:
        if self._platform_country is None:
            platform = await _call_stripe(self._api.accounts.retrieve_current)
            self._platform_country = platform.to_dict()["country"]
        return self._platform_country

    async def list_payee_countries(self) -> frozenset[str]:
        """Return the countries of the accounts that the platform can transfer to."""
        country = await self._fetch_platform_country()
        return CROSS_BORDER_COUNTRIES if country in CROSS_BORDER_COUNTRIES else frozenset([country])

    async def create_payee(
        self, *, idempotency_key: str, email: str | None, country: str | None = None
    ) -> str:
        """Create a recipient account with Accounts v2, and return its id.

        `country` defaults to the platform's and cannot be changed later.
        """
        platform_country = await self._fetch_platform_country()
        if country and country not in await self.list_payee_countries():
            raise PermanentError(
                f"This server's Stripe account ({platform_country}) cannot pay a bank account in "
                f"{country}. Brands can pay you by invoice.",
                code="country_not_payable",
            )
        capabilities = {"stripe_balance": {"stripe_transfers": {"requested": True}}}
        responsibilities = {"fees_collector": "application", "losses_collector": "application"}
        params: Any = {
            "dashboard": "express",
            "identity": {"country": country or platform_country},
            "configuration": {"recipient": {"capabilities": capabilities}},
            "defaults": {"responsibilities": responsibilities},
            **({"contact_email": email} if email else {}),
        }
        options = _build_idempotency_options(idempotency_key)
        return (await _call_stripe(self._v2_api.core.accounts.create, params, options)).id

    async def create_onboarding_link(
        self, account_id: str, *, return_url: str, refresh_url: str
    ) -> str:
        """Return a single-use URL that expires in minutes. Redirect to it; never email it."""
        params: Any = {
            "account": account_id,
            "type": "account_onboarding",
            "return_url": return_url,
            "refresh_url": refresh_url,
        }
        return (await _call_stripe(self._api.account_links.create, params)).url

    async def fetch_payee(self, account_id: str) -> Payee:
        try:
            # The v1 endpoint serves accounts that were created with either version.
            account = (await _call_stripe(self._api.accounts.retrieve, account_id)).to_dict()
        except (PermanentError, TransientError) as error:
            if not _is_missing_account_error(error.__cause__):
                raise
            return Payee(account_id, False, (), is_missing=True)
        is_ready = (account.get("capabilities") or {}).get("transfers") == "active"
        requirements = (account.get("requirements") or {}).get("currently_due") or ()
        return Payee(account_id, is_ready, tuple(requirements))

    async def transfer(
        self, *, idempotency_key: str, charge_id: str, account_id: str, amount: int
    ) -> FundsMovement:
        """Transfer `amount`, in the charge's currency, from the charge to `account_id`.

        If Stripe converted the charge on receipt, the same fraction of the settled amount is sent,
        and the result is in the settlement currency.
        """
        charge = await self._fetch_charge(charge_id)
        if existing_transfer := await self._find_charge_transfer(idempotency_key, charge):
            return existing_transfer
        stripe_amount = to_stripe_amount(amount, charge["currency"].upper())
        if stripe_amount > charge["amount"] - charge["amount_refunded"]:
            raise PermanentError("The transfer is more than what is left of the payment.")
        if not (balance_transaction := charge["balance_transaction"]):
            raise TransientError("Stripe has not settled this payment yet.")
        settled_amount = balance_transaction["amount"] * stripe_amount // charge["amount"]
        params: Any = {
            "amount": settled_amount
            - settled_amount % get_amount_increment(balance_transaction["currency"].upper()),
            "currency": balance_transaction["currency"],
            "destination": account_id,
            "source_transaction": charge_id,
            "metadata": {"key": idempotency_key},
        }
        options = _build_idempotency_options(f"{idempotency_key}:{account_id}")
        return _parse_movement(await _call_stripe(self._api.transfers.create, params, options))

    async def refund(
        self, *, idempotency_key: str, charge_id: str, amount: int | None = None
    ) -> FundsMovement:
        """Refund `amount`, or by default the remaining balance. Transfers are not reversed."""
        if existing_refund := await self.find_refund(
            idempotency_key=idempotency_key, charge_id=charge_id
        ):
            return existing_refund
        params: Any = {"charge": charge_id, "metadata": {"key": idempotency_key}}
        if amount is not None:
            currency = (await self._fetch_charge(charge_id))["currency"].upper()
            params["amount"] = to_stripe_amount(amount, currency)
        return _parse_movement(
            await _call_stripe(
                self._api.refunds.create, params, _build_idempotency_options(idempotency_key)
            )
        )

    async def find_transfer(self, *, idempotency_key: str, charge_id: str) -> FundsMovement | None:
        charge = await self._fetch_charge(charge_id)
        return await self._find_charge_transfer(idempotency_key, charge)

    async def _find_charge_transfer(
        self, idempotency_key: str, charge: dict[str, Any]
    ) -> FundsMovement | None:
        """Search by the group that Stripe gives a charge at its first transfer, to any payee."""
        if not (group := charge.get("transfer_group")):
            return None
        params = {"transfer_group": group}
        return await _find_movement(idempotency_key, self._api.transfers.list, params)

    async def find_refund(self, *, idempotency_key: str, charge_id: str) -> FundsMovement | None:
        return await _find_movement(idempotency_key, self._api.refunds.list, {"charge": charge_id})

    def parse_webhook(self, body: bytes, signature: str | None) -> WebhookEvent:
        """Verify and parse a webhook from its raw `body` and its Stripe-Signature header."""
        if not any(_is_signed(body, signature, secret) for secret in self._webhook_secrets):
            raise ForbiddenError("The request is not signed by Stripe.", code="bad_signature")
        try:
            event = json.loads(body)
            event_object = event["data"]["object"]
            object_type, object_id = event_object["object"], event_object.get("id", "")
            charge_id = object_id if object_type == "charge" else event_object.get("charge")
            return WebhookEvent(event["id"], event["type"], object_type, object_id, charge_id)
        except (ValueError, LookupError, TypeError) as error:
            raise InvalidError("The webhook is not a Stripe snapshot event.") from error

    async def check(self) -> None:
        """Raise with a remedy unless the account can accept and hold payments. Moves no funds."""
        account = (await _call_stripe(self._api.accounts.retrieve_current)).to_dict()
        if not account.get("charges_enabled"):
            raise InvalidError("The Stripe account cannot take payments: activate it at Stripe.")
        payouts = (account.get("settings") or {}).get("payouts") or {}
        if (interval := (payouts.get("schedule") or {}).get("interval", "manual")) != "manual":
            raise InvalidError(
                f"Stripe pays the account's balance out {interval}, which would drain held "
                "money. Set its payout schedule to manual at Stripe."
            )

    async def _fetch_charge(self, charge_id: str) -> dict[str, Any]:
        expand: Any = {"expand": ["balance_transaction"]}
        return (await _call_stripe(self._api.charges.retrieve, charge_id, expand)).to_dict()


def _is_signed(body: bytes, signature: str | None, secret: str) -> bool:
    try:
        tolerance = stripe.Webhook.DEFAULT_TOLERANCE
        return bool(stripe.WebhookSignature.verify_header(body, signature, secret, tolerance))
    except stripe.SignatureVerificationError, ValueError, TypeError:
        return False


def _is_missing_account_error(error: BaseException | None) -> bool:
    """Return whether `error` is about the connected account. A 403 can also be a restricted key."""
    details = error.error if isinstance(error, stripe.StripeError) else None
    return details is not None and details.code in ("account_invalid", "resource_missing")


def _build_idempotency_options(idempotency_key: str) -> stripe.RequestOptions:
    if not (
        0 < len(idempotency_key) <= 255
        and idempotency_key.isascii()
        and idempotency_key.isprintable()
    ):
        raise PermanentError("An idempotency key is 1 to 255 plain ASCII characters.")
    return {"idempotency_key": idempotency_key}


async def _call_stripe[T](request: Callable[..., T], *arguments: Any) -> T:
    """Run `request` in a thread and translate Stripe errors into domain errors."""
    try:
        return await asyncio.to_thread(request, *arguments)
    except (stripe.AuthenticationError, stripe.PermissionError) as error:
        raise TransientError(
            "Stripe refused the secret key, or the key lacks a permission.", code="bad_credentials"
        ) from error
    except stripe.StripeError as error:
        if error.http_status not in (400, 402, 404) or isinstance(error, stripe.RateLimitError):
            raise TransientError("Stripe cannot be reached, or is failing.") from error
        if isinstance(error, stripe.IdempotencyError):
            raise KeyReusedError("This key was already used for a different request.") from error
        raise PermanentError(
            f"Stripe refused: {error.user_message}", code="stripe_refused"
        ) from error


async def _find_movement(
    idempotency_key: str, list_objects: Callable[..., Any], params: object
) -> FundsMovement | None:
    """Find a transfer or refund by the key in its metadata; Stripe expires keys after a day."""

    def scan_pages() -> FundsMovement | None:
        for item in list_objects(params).auto_paging_iter():
            if (item.to_dict().get("metadata") or {}).get("key") == idempotency_key:
                return _parse_movement(item)
        return None

    return await _call_stripe(scan_pages)


def _parse_movement(item: stripe.StripeObject) -> FundsMovement:
    fields = item.to_dict()
    currency = fields["currency"].upper()
    final_statuses: dict[str, FundsMovementStatus] = {
        "succeeded": "succeeded",
        "failed": "failed",
        "canceled": "failed",
    }
    status = (
        final_statuses.get(fields["status"], "pending")
        if fields["object"] == "refund"
        else "succeeded"
    )
    amount = from_stripe_amount(fields["amount"], currency)
    return FundsMovement(fields["id"], amount, currency, status, fields.get("failure_reason"))


def _parse_payment(session: dict[str, Any]) -> Payment:
    intent = session.get("payment_intent") or {}
    charge = intent.get("latest_charge") or {}
    currency = session["currency"].upper()
    status: PaymentStatus
    if session["payment_status"] == "paid":
        status = "paid"
    elif session["status"] != "complete":
        status = "expired" if session["status"] == "expired" else "open"
    elif intent.get("status") in ("requires_payment_method", "canceled"):
        status = "failed"
    else:
        status = "processing"
    return Payment(
        session_id=session["id"],
        reference=session.get("client_reference_id") or "",
        status=status,
        amount=from_stripe_amount(session["amount_total"], currency),
        currency=currency,
        url=session.get("url") if status == "open" else None,
        charge_id=charge.get("id") if status == "paid" else None,
        refunded=from_stripe_amount(charge.get("amount_refunded", 0), currency),
        disputed=bool(charge.get("disputed")),
    )
