"""An agency's records of its payouts to a talent, and of commission that the talent has paid."""

from dataclasses import replace
from typing import Annotated

from pydantic import Field

from zagent.actions.billing.statements import authorize_statement
from zagent.actions.core import rate_limits
from zagent.actions.core.authorization import (
    AccountAccess,
    Actor,
    find_active_grant,
    record_audit_entry,
    require_role,
)
from zagent.domain.billing.transfers import Transfer, TransferKind, validate_transfer_amount
from zagent.domain.core.errors import ConflictError, InvalidError, NotFoundError
from zagent.domain.core.money import MAX_AMOUNT, Currency, format_money
from zagent.domain.core.values import Day, Line, Value
from zagent.store.accounts import accounts
from zagent.store.billing.transfers import find_reversal, find_transfer_by_client_id, transfers
from zagent.store.core.columns import generate_id
from zagent.store.core.transaction import Transaction
from zagent.store.queries.statements import StatementScope, sum_balances

MAX_TRANSFERS_PER_DAY = 100
_DESCRIPTIONS = {"payout": "a payout to you", "commission": "a commission payment from you"}


class NewTransfer(Value):
    kind: TransferKind = "payout"
    amount: Annotated[int, Field(strict=True, ge=-MAX_AMOUNT, le=MAX_AMOUNT)]
    currency: Currency
    paid_on: Day | None = None
    reference: Annotated[Line, Field(max_length=200)] = ""
    client_id: Annotated[Line, Field(min_length=1, max_length=200)]


def _lock_talent_records(tx: Transaction, actor: Actor, handle: str) -> AccountAccess:
    """Authorize the agency, even after its grant has ended, because money can still be owed."""
    talent, _ = authorize_statement(tx, actor, handle)
    require_role(actor, "agency")
    talent = accounts.get_or_raise(tx, talent.id, lock=True)
    access = AccountAccess(actor, talent, find_active_grant(tx, actor, talent.id))
    access.require_permission("person")
    return access


def _insert_transfer(tx: Transaction, access: AccountAccess, transfer: Transfer) -> Transfer:
    counter_name = f"transfers:{transfer.agency_id}:{transfer.talent_id}"
    rate_limits.consume_rate_limit(
        tx, counter_name, MAX_TRANSFERS_PER_DAY, "day", "records for one talent"
    )
    verb = "reversed" if transfer.reversed_id else "recorded"
    amount_text = format_money(abs(transfer.amount), transfer.currency)
    record_audit_entry(tx, access, f"{verb} {_DESCRIPTIONS[transfer.kind]} of {amount_text}")
    return transfers.insert(tx, transfer)


def record_transfer(tx: Transaction, actor: Actor, handle: str, params: NewTransfer) -> Transfer:
    """Record money that has already moved. A repeated `client_id` returns the first record."""
    access = _lock_talent_records(tx, actor, handle)
    agency_id, talent, today = actor.account.id, access.account, tx.now.date()
    if transfer := find_transfer_by_client_id(tx, agency_id, talent.id, params.client_id):
        requested_values = params.model_dump(exclude_none=True)
        if any(getattr(transfer, name) != value for name, value in requested_values.items()):
            raise ConflictError(
                "This client_id was already used for a different record. Send a new one.",
                code="client_id_reused",
            )
        return transfer
    if params.paid_on and params.paid_on > today:
        raise InvalidError(f"The date {params.paid_on} is after today, {today}.")
    balances = sum_balances(tx, StatementScope(agency_id, talent.id), "talent_id")
    balance = balances.get((talent.id, params.currency), 0)
    validate_transfer_amount(params.kind, params.amount, params.currency, balance, talent.name)
    transfer = Transfer(
        **params.model_dump(exclude={"paid_on"}),
        paid_on=params.paid_on or today,
        id=generate_id("tr"),
        agency_id=agency_id,
        talent_id=talent.id,
        reversed_id=None,
        attribution=access.attribution,
        created_at=tx.now,
    )
    return _insert_transfer(tx, access, transfer)


def reverse_transfer(tx: Transaction, actor: Actor, handle: str, transfer_id: str) -> Transfer:
    """Return the transfer's reversal, which is dated today so that past statements stand."""
    access = _lock_talent_records(tx, actor, handle)
    transfer, parties = transfers.get(tx, transfer_id), (actor.account.id, access.account.id)
    if transfer is None or (transfer.agency_id, transfer.talent_id) != parties:
        raise NotFoundError("transfer")
    if transfer.reversed_id:
        raise ConflictError("A reversal cannot be reversed. Record the payment again.")
    reversal = replace(
        transfer,
        id=generate_id("tr"),
        amount=-transfer.amount,
        paid_on=tx.now.date(),
        client_id=None,
        reversed_id=transfer.id,
        attribution=access.attribution,
        created_at=tx.now,
    )
    return find_reversal(tx, transfer.id) or _insert_transfer(tx, access, reversal)
