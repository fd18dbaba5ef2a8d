"""Stripe's API on loopback, for the real SDK. Use it as a context manager.

Amounts are in Stripe's units. A method that simulates an external event returns its webhook.
"""

import copy
import hmac
import json
import re
import time
from dataclasses import dataclass
from itertools import count

from stripe import params as shapes
from stripe.params import checkout
from stripe.params.v2 import core

from tests.support.form_server import FormServer
from tests.support.stripe_params import find_validation_error, parse_nested_form
from zagent.gateways.payments import StripePayments

ROUTES = [
    ("POST /v1/checkout/sessions", checkout.SessionCreateParams, "_create_session"),
    (r"GET /v1/checkout/sessions/(\w+)", checkout.SessionRetrieveParams, "_retrieve_object"),
    (r"POST /v1/checkout/sessions/(\w+)/expire", checkout.SessionExpireParams, "_expire"),
    (r"GET /v1/charges/(\w+)", shapes.ChargeRetrieveParams, "_retrieve_object"),
    ("GET /v1/account", shapes.AccountRetrieveCurrentParams, "_retrieve_platform_account"),
    ("POST /v2/core/accounts", core.AccountCreateParams, "_create_account"),
    (r"GET /v1/accounts/(\w+)", shapes.AccountRetrieveParams, "_retrieve_account"),
    ("POST /v1/account_links", shapes.AccountLinkCreateParams, "_create_link"),
    ("POST /v1/transfers", shapes.TransferCreateParams, "_transfer"),
    ("GET /v1/transfers", shapes.TransferListParams, "_list_transfers"),
    ("POST /v1/refunds", shapes.RefundCreateParams, "_refund"),
    ("GET /v1/refunds", shapes.RefundListParams, "_list_refunds"),
]


@dataclass(frozen=True)
class Webhook:
    body: bytes
    signature: str

    @property
    def headers(self):
        return {"Stripe-Signature": self.signature, "Content-Type": "application/json"}


class InvalidRequestError(Exception):
    pass


class MissingAccountError(Exception):
    pass


def _require_condition(condition, message):
    if not condition:
        raise InvalidRequestError(message)


def _build_error_response(status, message, error_type="invalid_request_error"):
    return status, {"error": {"type": error_type, "message": message}}


class FakeStripe(FormServer):
    secret_key = "sk_test_fake"
    webhook_secret = "whsec_fake"
    connect_webhook_secret = "whsec_fake_connect"
    country = "US"

    def __init__(self):
        super().__init__()
        self.objects, self._idempotency_records, self._ids = {}, {}, count(1)
        self.charges_enabled = True
        self.refund_status = "succeeded"  # Initial status. Also "pending" or "failed".

    def create_gateway(self, **options):
        options |= {"base_url": self.url, "connect_webhook_secret": self.connect_webhook_secret}
        return StripePayments(self.secret_key, self.webhook_secret, **options)

    def list_objects(self, object_type, **fields):
        """Return the objects of a Stripe type, such as "refund", that match `fields`, oldest
        first.
        """
        filters = {"object": object_type, **fields}.items()
        return [
            stripe_object
            for stripe_object in self.objects.values()
            if filters <= stripe_object.items()
        ]

    def pay(self, session_id, *, delayed=False, settlement=None):
        """Simulate payment of a Checkout Session.

        A `delayed` payment is a bank debit, which stays pending until `complete_payment`.
        `settlement` is the (amount, currency) credited to the balance.
        """
        session = self.objects[session_id]
        assert session["status"] == "open", "Only an open session can be paid."
        amount, currency = settlement or (session["amount_total"], session["currency"])
        balance_transaction = self._create_object(
            "txn", "balance_transaction", amount=amount, currency=currency
        )
        charge = self._create_object(
            "ch", "charge", amount=session["amount_total"], amount_refunded=0
        )
        charge.update(currency=session["currency"], balance_transaction=balance_transaction["id"])
        intent = self._create_object(
            "pi", "payment_intent", status="processing", latest_charge=charge["id"]
        )
        charge.update(status="pending", disputed=False, payment_intent=intent["id"])
        session.update(status="complete", payment_intent=intent["id"], url=None)
        if not delayed:
            self.complete_payment(session_id)
        return self.create_webhook("checkout.session.completed", session_id)

    def complete_payment(self, session_id, *, succeeded=True):
        session = self.objects[session_id]
        intent = self.objects[session["payment_intent"]]
        outcome = "succeeded" if succeeded else "failed"
        session["payment_status"] = "paid" if succeeded else "unpaid"
        intent["status"] = "succeeded" if succeeded else "requires_payment_method"
        self.objects[intent["latest_charge"]]["status"] = outcome
        return self.create_webhook(f"checkout.session.async_payment_{outcome}", session_id)

    def expire_session(self, session_id):
        self._expire({}, session_id)
        return self.create_webhook("checkout.session.expired", session_id)

    def complete_onboarding(self, account_id):
        self.objects[account_id].update(
            capabilities={"transfers": "active"}, requirements={"currently_due": []}
        )
        return self.create_webhook("account.updated", account_id)

    def complete_refund(self, refund_id, *, succeeded=True):
        refund = self.objects[refund_id]
        refund["status"] = "succeeded" if succeeded else "failed"
        if not succeeded:
            refund["failure_reason"] = "expired_or_canceled_card"
            self.objects[refund["charge"]]["amount_refunded"] -= refund["amount"]
        return self.create_webhook("refund.updated" if succeeded else "refund.failed", refund_id)

    def open_dispute(self, charge_id):
        self.objects[charge_id]["disputed"] = True
        dispute = self._create_object("dp", "dispute", charge=charge_id)
        return self.create_webhook("charge.dispute.created", dispute["id"])

    def expire_idempotency_keys(self):
        """Discard all idempotency keys, as Stripe does after 24 hours."""
        self._idempotency_records.clear()

    def create_webhook(self, event_type, object_id):
        event = self._create_object(
            "evt", "event", type=event_type, data={"object": self.objects[object_id]}
        )
        secret = self.connect_webhook_secret if event_type == "account.updated" else None
        return self.sign(json.dumps(event).encode(), secret=secret)

    def sign(self, body, *, secret=None, age=0):
        timestamp = int(time.time()) - age
        key = (secret or self.webhook_secret).encode()
        return Webhook(
            body,
            f"t={timestamp},v1={hmac.digest(key, b'%d.%b' % (timestamp, body), 'sha256').hex()}",
        )

    def handle_request(self, method, path, form, headers):
        if headers.get("Authorization") != f"Bearer {self.secret_key}":
            return _build_error_response(401, "Invalid API Key provided")
        idempotency_key = headers.get("Idempotency-Key") if method == "POST" else None
        if idempotency_key in self._idempotency_records:
            request, response = self._idempotency_records[idempotency_key]
            if request == (path, form):
                return response
            return _build_error_response(
                400, "The key was used with other parameters", "idempotency_error"
            )
        for pattern, params_type, handler_name in ROUTES:
            if route_match := re.fullmatch(pattern, f"{method} {path}"):
                if validation_error := find_validation_error(parse_nested_form(form), params_type):
                    return _build_error_response(400, validation_error)
                try:
                    response = (
                        200,
                        getattr(self, handler_name)(parse_nested_form(form), *route_match.groups()),
                    )
                except InvalidRequestError as error:
                    response = _build_error_response(400, str(error))
                except MissingAccountError:
                    response = _build_error_response(403, "No access to that account")
                    response[1]["error"]["code"] = "account_invalid"
                if idempotency_key:
                    self._idempotency_records[idempotency_key] = (
                        (path, form),
                        copy.deepcopy(response),
                    )
                return response
        return _build_error_response(404, "Unrecognized request URL")

    def _create_object(self, id_prefix, object_type, **fields):
        stripe_object = {"id": f"{id_prefix}_{next(self._ids)}", "object": object_type, **fields}
        self.objects[stripe_object["id"]] = stripe_object
        return stripe_object

    def _get_object(self, object_id):
        _require_condition(object_id in self.objects, f"No such object: {object_id}")
        return self.objects[object_id]

    def _retrieve_object(self, params, object_id):
        stripe_object = copy.deepcopy(self._get_object(object_id))
        for path in params.get("expand", {}).values():
            parent = stripe_object
            for field_name in path.split("."):
                if parent and parent[field_name]:
                    parent[field_name] = copy.deepcopy(self.objects[parent[field_name]])
                parent = parent and parent[field_name]
        return stripe_object

    def _create_session(self, params):
        _require_condition(
            params.get("managed_payments") == {"enabled": "false"},
            "Managed Payments is on",
        )
        line = params["line_items"]["0"]
        session = self._create_object(
            "cs",
            "checkout.session",
            status="open",
            payment_status="unpaid",
            payment_intent=None,
            client_reference_id=params.get("client_reference_id"),
            amount_total=int(line["price_data"]["unit_amount"]) * int(line["quantity"]),
            currency=line["price_data"]["currency"],
        )
        session["url"] = f"{self.url}/pay/{session['id']}"
        return session

    def _expire(self, params, session_id):
        session = self._get_object(session_id)
        _require_condition(
            session["status"] == "open", "Only open Checkout Sessions can be expired"
        )
        session.update(status="expired", url=None)
        return session

    def _retrieve_platform_account(self, params):
        fields = {"charges_enabled": self.charges_enabled, "country": self.country}
        return {"id": "acct_0", "object": "account", **fields}

    def _retrieve_account(self, params, account_id):
        if account_id not in self.objects:
            raise MissingAccountError
        return self._retrieve_object(params, account_id)

    def _create_account(self, params):
        account = self._create_object(
            "acct", "account", email=params.get("contact_email"), balance=0
        )
        capabilities = params["configuration"]["recipient"]["capabilities"]["stripe_balance"]
        _require_condition("stripe_transfers" in capabilities, "No capability was requested")
        account["country"] = params["identity"]["country"]
        account["capabilities"] = {"transfers": "inactive"}
        account["requirements"] = {"currently_due": ["external_account"]}
        return {"id": account["id"], "object": "v2.core.account"}

    def _create_link(self, params):
        account = self._get_object(params["account"])
        return {"object": "account_link", "url": f"{self.url}/onboard/{account['id']}"}

    def _transfer(self, params):
        account, charge = (
            self._get_object(params["destination"]),
            self._get_object(params["source_transaction"]),
        )
        balance_transaction, amount = (
            self._get_object(charge["balance_transaction"]),
            int(params["amount"]),
        )
        transferred_amount = sum(
            transfer["amount"]
            for transfer in self.list_objects("transfer", source_transaction=charge["id"])
        )
        _require_condition(
            account["capabilities"]["transfers"] == "active", "The account is not ready"
        )
        _require_condition(charge["status"] != "failed", "The source charge failed")
        _require_condition(
            params["currency"] == balance_transaction["currency"], "Not the balance's currency"
        )
        _require_condition(
            0 < amount <= balance_transaction["amount"] - transferred_amount,
            "More than the source amount",
        )
        account["balance"] += amount
        group = charge.setdefault("transfer_group", f"group_{charge['payment_intent']}")
        fields = {"amount": amount, "transfer_group": group}
        return self._create_object("tr", "transfer", **params | fields)

    def _refund(self, params):
        charge = self._get_object(params["charge"])
        refundable_amount = charge["amount"] - charge["amount_refunded"]
        amount = int(params.get("amount", refundable_amount))
        _require_condition(charge["status"] == "succeeded", "The charge has not succeeded")
        _require_condition(not charge["disputed"], "The charge has been charged back")
        _require_condition(
            0 < amount <= refundable_amount, "More than the unrefunded amount of the charge"
        )
        charge["amount_refunded"] += amount
        fields = {"amount": amount, "currency": charge["currency"], "status": self.refund_status}
        refund = self._create_object("re", "refund", **params | fields)
        if self.refund_status == "failed":
            self.complete_refund(refund["id"], succeeded=False)
        return refund

    def _list_transfers(self, params):
        transfers = self.list_objects("transfer", transfer_group=params["transfer_group"])
        return _build_list_page("/v1/transfers", transfers, params)

    def _list_refunds(self, params):
        return _build_list_page(
            "/v1/refunds", self.list_objects("refund", charge=params["charge"]), params
        )


def _build_list_page(url, items, params):
    items, limit = items[::-1], int(params.get("limit", 10))
    if cursor := params.get("starting_after"):
        items = items[[item["id"] for item in items].index(cursor) + 1 :]
    return {"object": "list", "url": url, "data": items[:limit], "has_more": len(items) > limit}
