"""A talent's consent to agencies. Only the account owner can perform these operations."""

from typing import Annotated

from pydantic import Field

from zagent.actions.billing.payouts import InvoiceDetails, set_invoice_details
from zagent.actions.core import rate_limits
from zagent.actions.core.authorization import Actor, authorize_account_owner, require_role
from zagent.domain.accounts.accounts import Account, Grant
from zagent.domain.accounts.commission import CommissionFields, CommissionTerms
from zagent.domain.core.errors import ConflictError, ForbiddenError, NotFoundError
from zagent.store.accounts import accounts, find_account_by_handle, grants, revoke_calendar_feeds
from zagent.store.agencies import roster
from zagent.store.agencies.roster import AuditLogRow, Representation
from zagent.store.billing.transfers import reassign_unsent_invoices
from zagent.store.core.paging import Page
from zagent.store.core.transaction import Transaction


class Powers(CommissionFields):
    """The commission fields are the terms that the talent was shown."""

    can_approve: Annotated[bool, Field(strict=True)] = False
    can_loosen: Annotated[bool, Field(strict=True)] = False


def _authorize_talent_owner(tx: Transaction, actor: Actor) -> Account:
    talent = authorize_account_owner(tx, actor)
    require_role(actor, "talent")
    return talent


def _get_agency_grant(tx: Transaction, actor: Actor, agency_handle: str) -> Grant:
    """Return the grant between the actor and `agency_handle`, holding the talent's account lock."""
    talent = accounts.get_or_raise(tx, _authorize_talent_owner(tx, actor).id, lock=True)
    agency = find_account_by_handle(tx, agency_handle)
    grant = grants.get(tx, agency.id, talent.id) if agency else None
    if grant is None:
        raise NotFoundError("agency")
    return grant


def list_agencies(tx: Transaction, actor: Actor, page_number: int = 1) -> Page[Representation]:
    return roster.paginate_representations(tx, _authorize_talent_owner(tx, actor).id, page_number)


def list_audit_entries(tx: Transaction, actor: Actor, page_number: int = 1) -> Page[AuditLogRow]:
    return roster.paginate_audit_log(tx, _authorize_talent_owner(tx, actor).id, page_number)


def has_agency_records(tx: Transaction, actor: Actor) -> bool:
    """Return whether `actor` owns a talent account that has an agency's grant or audit entry."""
    try:
        return bool(list_agencies(tx, actor).items or list_audit_entries(tx, actor).items)
    except ForbiddenError:
        return False


def _match_shown_terms(grant: Grant, shown_fields: CommissionFields) -> CommissionTerms:
    """Return the terms that `shown_fields` name. An omitted field never accepts higher terms."""
    terms = shown_fields.apply_to(grant.commission)
    latest_terms = grant.requested_commission or grant.commission
    # A talent can always refuse collection, but not choose the rate.
    rates = grant.commission.commission_percent, latest_terms.commission_percent
    if terms.commission_percent not in rates or (
        terms.collects_payments and not latest_terms.collects_payments
    ):
        raise ConflictError(
            f"The agency now asks for {latest_terms.describe()}. You agreed to "
            f"{terms.describe()}, so nothing was changed. Review the terms again.",
            code="commission_changed",
        )
    return terms


def answer_commission_request(
    tx: Transaction, actor: Actor, agency_handle: str, shown_fields: CommissionFields
) -> Grant:
    """Accept the requested terms by naming them, or decline them by naming the current terms."""
    grant = _get_agency_grant(tx, actor, agency_handle)
    rate_limits.consume_turn_quota(tx, grant.talent_id)
    terms = _match_shown_terms(grant, shown_fields)
    return grants.update(tx, grant, commission=terms, requested_commission=None)


def grant_consent(tx: Transaction, actor: Actor, agency_handle: str, fields: Powers) -> Grant:
    """Activate an agency's requested grant, or change its permissions."""
    grant = _get_agency_grant(tx, actor, agency_handle)
    rate_limits.consume_turn_quota(tx, grant.talent_id)
    active_since = grant.created_at if grant.status == "active" else tx.now
    terms, requested_terms = _match_shown_terms(grant, fields), grant.requested_commission
    return grants.update(
        tx,
        grant,
        status="active",
        created_at=active_since,
        can_approve=fields.can_approve,
        can_loosen=fields.can_loosen,
        commission=terms,
        requested_commission=None if requested_terms == terms else requested_terms,
    )


def revoke_consent(tx: Transaction, actor: Actor, agency_handle: str) -> None:
    """Revoke an agency's grant, or decline its request."""
    grant = _get_agency_grant(tx, actor, agency_handle)
    if grant.status != "revoked":
        grants.update(
            tx,
            grant,
            status="revoked",
            created_at=tx.now,
            requested_commission=None,
            can_approve=False,
            can_loosen=False,
        )
        reassign_unsent_invoices(tx, grant.agency_id, grant.talent_id)
        revoke_calendar_feeds(tx, grant.agency_id, grant.talent_id)


def resolve_agency_payment_details(
    tx: Transaction, actor: Actor, agency_handle: str, should_restore: bool
) -> None:
    """Restore or discard the payment details that were cleared when the account was claimed."""
    grant = _get_agency_grant(tx, actor, agency_handle)
    entry = roster.roster_entries.get(tx, grant.agency_id, grant.talent_id)
    if entry is None or entry.payment_details is None:
        return
    if should_restore:
        set_invoice_details(tx, actor, InvoiceDetails(payment_details=entry.payment_details))
    roster.roster_entries.update(tx, entry, payment_details=None)
