"""Monthly statements, for a talent and for an agency."""

from dataclasses import dataclass
from datetime import date

from zagent.actions.billing.payouts import authorize_issuer
from zagent.actions.core.authorization import Actor, find_active_grant
from zagent.domain.accounts.accounts import Account
from zagent.domain.billing.statement_document import build_statement_blocks
from zagent.domain.billing.statements import (
    AgencyBalance,
    Month,
    StatementAmounts,
    StatementLine,
    TalentStatement,
    sum_lines_by_currency,
)
from zagent.domain.core.blocks import Block, Party
from zagent.domain.core.errors import NotFoundError
from zagent.store.accounts import find_account_by_handle, map_accounts_by_id
from zagent.store.core.transaction import Transaction
from zagent.store.queries import statements
from zagent.store.queries.statements import StatementScope


@dataclass(frozen=True)
class StatementSummary:
    month: Month
    lines: list[StatementLine]
    totals: list[StatementAmounts]


def authorize_statement_scope(tx: Transaction, actor: Actor) -> StatementScope:
    """An agency that acts for a talent still reads only its own commission."""
    account = authorize_issuer(tx, actor).account
    return StatementScope(
        actor.account.id if actor.account.role == "agency" else None,
        account.id if account.role == "talent" else None,
    )


def authorize_statement(
    tx: Transaction, actor: Actor, handle: str
) -> tuple[Account, StatementScope]:
    """Authorize the talent with `handle`, or an agency that has access to them or records."""
    scope = authorize_statement_scope(tx, actor)
    talent = find_account_by_handle(tx, handle, include_deleted=True)
    if talent is None or scope.talent_id not in (None, talent.id):
        raise NotFoundError("talent")
    scope = StatementScope(scope.agency_id, talent.id)
    if scope.agency_id and not (
        find_active_grant(tx, actor, talent.id) or statements.has_statement_records(tx, scope)
    ):
        raise NotFoundError("talent")
    return talent, scope


def load_statement_summary(tx: Transaction, actor: Actor, month_text: str = "") -> StatementSummary:
    scope = authorize_statement_scope(tx, actor)
    month = Month.from_text(month_text, tx.now.date())
    lines = statements.list_statement_lines(tx, scope, month)
    return StatementSummary(month, lines, sum_lines_by_currency(lines))


def _list_balances(tx: Transaction, scope: StatementScope, before: date) -> list[AgencyBalance]:
    balances = statements.sum_balances(tx, scope, "agency_id", before)
    agencies = map_accounts_by_id(tx, (agency_id for agency_id, _ in balances))
    return [
        AgencyBalance(agencies[agency_id].name, currency, amount)
        for (agency_id, currency), amount in sorted(balances.items())
    ]


def list_current_balances(tx: Transaction, actor: Actor, handle: str) -> list[AgencyBalance]:
    return _list_balances(tx, authorize_statement(tx, actor, handle)[1], date.max)


def load_talent_statement(
    tx: Transaction, actor: Actor, handle: str, month_text: str = ""
) -> TalentStatement:
    talent, scope = authorize_statement(tx, actor, handle)
    month = Month.from_text(month_text, tx.now.date())
    return TalentStatement(
        month,
        talent.handle,
        talent.name,
        statements.list_statement_lines(tx, scope, month),
        statements.list_statement_payments(tx, scope, month),
        statements.list_statement_transfers(tx, scope, month),
        _list_balances(tx, scope, month.next.starts_on),
    )


def _build_party(role: str, account: Account) -> Party:
    details = account.legal_details
    return Party(role, details.legal_name or account.name, "\n".join(details.list_detail_lines()))


def load_statement_document(
    tx: Transaction, actor: Actor, handle: str, month_text: str
) -> tuple[TalentStatement, list[Block]]:
    talent, scope = authorize_statement(tx, actor, handle)
    statement = load_talent_statement(tx, actor, handle, month_text)
    has_access = not scope.agency_id or find_active_grant(tx, actor, talent.id)
    parties = (
        _build_party("Talent", talent) if has_access else Party("Talent", talent.name),
        *([_build_party("Agency", actor.account)] if scope.agency_id else []),
    )
    return statement, build_statement_blocks(statement, parties)
