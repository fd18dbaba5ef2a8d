"""Roster operations on one talent: look up, add, invite, request consent and remove."""

from dataclasses import replace
from datetime import timedelta
from typing import Annotated

from pydantic import Field

from zagent.actions.accounts.accounts import generate_unique_handle, get_public_talent
from zagent.actions.accounts.invitations import consume_invitation_quota, mark_invitation_requested
from zagent.actions.agencies.storing import create_talents, replace_invitations
from zagent.actions.core.authorization import (
    AccountAccess,
    Actor,
    authorize_account,
    authorize_talent,
    record_audit_entry,
    require_role,
)
from zagent.actions.core.jobs import SendAgencyInvitation
from zagent.actions.privacy.deletion import delete_account
from zagent.domain.accounts.accounts import Account, Email, Grant, Site
from zagent.domain.accounts.commission import NO_COMMISSION, CommissionFields
from zagent.domain.core.errors import ConflictError, NotFoundError
from zagent.domain.core.values import Name, Prose
from zagent.domain.imports.roster_fields import PROFILE_FIELDS
from zagent.domain.imports.roster_matching import normalize_name
from zagent.domain.imports.roster_plan import TalentChange
from zagent.domain.terms.terms import format_long_date
from zagent.store.accounts import accounts, grants, revoke_calendar_feeds
from zagent.store.agencies import roster
from zagent.store.agencies.imports import increment_roster_version, require_no_pending_import
from zagent.store.agencies.roster import AuditLogRow, Member, RosterFilter
from zagent.store.billing.transfers import reassign_unsent_invoices
from zagent.store.core import jobs
from zagent.store.core.paging import Page
from zagent.store.core.transaction import Transaction
from zagent.store.invitations import list_invitations
from zagent.store.privacy import privacy
from zagent.store.users import memberships

CONSENT_REQUEST_COOLDOWN = timedelta(days=7)


class NewTalent(CommissionFields):
    name: Name
    email: Email | None = None
    bio: Annotated[Prose, Field(max_length=2000)] = ""
    site: Site = ""
    allow_namesake: bool | None = None
    """Whether this may be a second talent with that name. By default, only if `email` is given."""


def authorize_agency(tx: Transaction, actor: Actor, *, require_full_scope: bool = True) -> Account:
    """Return the agency's own account, ignoring `actor.acting_for`, once no import is pending."""
    require_role(actor, "agency")
    access = authorize_account(tx, replace(actor, acting_for=None))
    if require_full_scope:
        access.require_permission("person")
    require_no_pending_import(tx, access.account.id)
    return access.account


def build_actor_for_talent(actor: Actor, handle: str) -> Actor:
    """Return a copy of the agency `actor` that acts for the talent with `handle`."""
    return replace(actor, acting_for=handle)


def find_default_manager_id(tx: Transaction, actor: Actor) -> str | None:
    """Return the user who is adding a talent, if they are a member. Hold the agency's lock."""
    membership = actor.user and memberships.get(tx, actor.account.id, actor.user.id)
    return membership.user_id if membership else None


def list_roster(
    tx: Transaction, actor: Actor, roster_filter: RosterFilter, search: str, page_number: int
) -> Page[Member]:
    agency = authorize_agency(tx, actor, require_full_scope=False)
    return roster.paginate_members(tx, agency.id, roster_filter, search.strip(), page_number)


def get_member(tx: Transaction, actor: Actor, handle: str) -> Member:
    agency = authorize_agency(tx, actor, require_full_scope=False)
    matches = roster.list_members(tx, agency.id, [get_public_talent(tx, handle).id])
    if not matches:
        raise NotFoundError("talent")
    return matches[0]


def list_member_audit_entries(
    tx: Transaction, actor: Actor, handle: str, page_number: int
) -> Page[AuditLogRow]:
    """Return a page of this agency's own audit entries for the talent with `handle`."""
    return roster.paginate_audit_log(
        tx, get_member(tx, actor, handle).id, page_number, actor.account.id
    )


def _require_new_roster_email(
    tx: Transaction, agency_id: str, email: str, talent_id: str | None = None
) -> None:
    """Reject the address of another talent on this roster. No other address is looked up."""
    member = roster.find_member_by_email(tx, agency_id, email)
    if member and member.id != talent_id:
        raise ConflictError(
            f"{email} is the address of {member.name}, who is already on your roster.",
            code="email_taken",
        )


def _require_new_roster_name(tx: Transaction, agency_id: str, name: str) -> None:
    normalized_name = normalize_name(name)
    for handle, existing_name in roster.map_names_by_handle(tx, agency_id).items():
        if normalize_name(existing_name) == normalized_name:
            raise ConflictError(
                f"{existing_name} (@{handle}) is already on your roster. To correct their address, "
                "change it on that talent. If this is someone else, confirm that they are a "
                "namesake (allow_namesake in the API).",
                code="namesake",
                handle=handle,
            )


def _lock_roster(tx: Transaction, actor: Actor) -> Account:
    """Authorize a change to the roster's names or addresses, which import plans depend on."""
    accounts.get_or_raise(tx, actor.account.id, lock=True)
    agency = authorize_agency(tx, actor)
    increment_roster_version(tx, agency.id)
    return agency


def add_talent(tx: Transaction, actor: Actor, params: NewTalent) -> Member:
    agency = _lock_roster(tx, actor)
    if params.email:
        _require_new_roster_email(tx, agency.id, params.email)
    if not (bool(params.email) if params.allow_namesake is None else params.allow_namesake):
        _require_new_roster_name(tx, agency.id, params.name)
    values = {
        field: value
        for field, value in params.to_json().items()
        if value and field in PROFILE_FIELDS
    }
    handle = generate_unique_handle(tx, params.name)
    create_talents(
        tx,
        actor,
        [TalentChange(1, params.name, None, values | {"handle": handle}, values)],
        find_default_manager_id(tx, actor),
        params.apply_to(NO_COMMISSION),
    )
    return get_member(tx, actor, handle)


def _enqueue_consent_email(tx: Transaction, agency: Account, talent: Account) -> None:
    consume_invitation_quota(tx, agency.id, talent.id)
    jobs.enqueue_job(tx, SendAgencyInvitation(agency.id, talent.id))


def _change_commission(
    tx: Transaction, actor: Actor, talent: Account, grant: Grant, fields: CommissionFields
) -> None:
    """Apply what needs no consent, and ask the talent for the rest."""
    previous_terms = grant.requested_commission or grant.commission
    terms = fields.apply_to(previous_terms)
    if terms == previous_terms:
        return
    applied_terms, requested_terms = terms.split_by_consent(
        grant.commission, is_claimed=talent.claimed
    )
    has_pending_request = grant.status == "requested" or grant.requested_commission is not None
    grants.update(tx, grant, commission=applied_terms, requested_commission=requested_terms)
    audit_action = f"{'asked for' if requested_terms else 'set'} {terms.describe()}"
    record_audit_entry(tx, AccountAccess(actor, talent, grant), audit_action)
    if requested_terms and not has_pending_request:
        _enqueue_consent_email(tx, actor.account, talent)


def set_commission(tx: Transaction, actor: Actor, handle: str, fields: CommissionFields) -> Member:
    """Change the terms of future deals. A claimed talent must agree to higher terms."""
    agency = accounts.get_or_raise(tx, authorize_agency(tx, actor).id, lock=True)
    talent = accounts.get_or_raise(tx, get_member(tx, actor, handle).id, lock=True)
    grant = grants.get_or_raise(tx, agency.id, talent.id)
    if grant.status == "revoked":
        raise ConflictError(
            f"{talent.name} has declined or ended your access. Give the commission when you ask "
            "again."
        )
    _change_commission(tx, actor, talent, grant, fields)
    return get_member(tx, actor, handle)


def request_consent(tx: Transaction, actor: Actor, handle: str, fields: CommissionFields) -> Member:
    """Ask the talent with `handle` to let the agency act for them.

    The lookup is by handle, which is public. A lookup by email would reveal who owns the address.
    """
    agency = accounts.get_or_raise(tx, authorize_agency(tx, actor).id, lock=True)
    talent = accounts.get_or_raise(tx, get_public_talent(tx, handle).id, lock=True)
    grant = grants.get(tx, agency.id, talent.id)
    if grant is None and not talent.claimed:
        raise ConflictError(
            f"{talent.name} has not signed in to that account yet, so cannot give consent.",
            code="unclaimed",
        )
    if grant is None:
        grants.insert(
            tx,
            Grant(
                agency.id,
                talent.id,
                "requested",
                tx.now,
                manager_id=find_default_manager_id(tx, actor),
                commission=fields.apply_to(NO_COMMISSION),
            ),
        )
        _enqueue_consent_email(tx, agency, talent)
    elif grant.status == "revoked":
        if tx.now < (retry_at := grant.created_at + CONSENT_REQUEST_COOLDOWN):
            raise ConflictError(
                f"{talent.name} has said no. You can ask again on {format_long_date(retry_at)}.",
                code="asked_too_soon",
            )
        terms = fields.apply_to(grant.commission)
        grants.update(tx, grant, status="requested", created_at=tx.now, commission=terms)
        _enqueue_consent_email(tx, agency, talent)
    else:
        _change_commission(tx, actor, talent, grant, fields)
    return get_member(tx, actor, handle)


def _lock_unclaimed_talent(
    tx: Transaction, actor: Actor, handle: str, audit_action: str
) -> Account:
    authorize_agency(tx, actor)
    access = authorize_talent(tx, build_actor_for_talent(actor, handle), audit_action)
    talent = accounts.get_or_raise(tx, access.account.id, lock=True)
    if talent.claimed:
        raise ConflictError(f"{talent.name} has already claimed their account.", code="claimed")
    return talent


def set_talent_email(tx: Transaction, actor: Actor, handle: str, email: str) -> Member:
    """Set or correct an unclaimed talent's address. Links sent to the old one stop working."""
    _lock_roster(tx, actor)
    talent = _lock_unclaimed_talent(tx, actor, handle, "set the address to invite")
    _require_new_roster_email(tx, actor.account.id, email, talent.id)
    if get_member(tx, actor, handle).email != email:
        replace_invitations(tx, actor.account.id, [(talent.id, talent.name, email)])
    return get_member(tx, actor, handle)


def invite_talent(tx: Transaction, actor: Actor, handle: str, email: str | None = None) -> Member:
    """Email the talent the link that claims their account. `email` replaces the stored address."""
    talent = _lock_unclaimed_talent(tx, actor, handle, "invited you to claim this account")
    if email and email != get_member(tx, actor, handle).email:
        set_talent_email(tx, actor, handle, email)
    invitation = next(iter(list_invitations(tx, talent.id)), None)
    if invitation is None:
        raise ConflictError(f"Give {talent.name}'s own email address.", code="email_needed")
    mark_invitation_requested(tx, invitation)
    jobs.enqueue_job(tx, SendAgencyInvitation(actor.account.id, talent.id))
    return get_member(tx, actor, handle)


def remove_talent(tx: Transaction, actor: Actor, handle: str) -> None:
    """Remove a talent from the roster.

    An unclaimed account is deleted, because nobody would be left to answer its brands.
    """
    agency = authorize_agency(tx, actor)
    talent = accounts.get_or_raise(tx, get_member(tx, actor, handle).id, lock=True)
    grant = grants.get_or_raise(tx, agency.id, talent.id)
    if not talent.claimed:
        if privacy.has_retained_records(tx, talent.id):
            raise ConflictError(
                f"{talent.name} has booked deals, so the account is kept. Invite them to claim "
                "it, and then remove them.",
                code="has_deals",
            )
        delete_account(tx, Actor(talent), talent.handle)
    elif grant.status == "revoked":
        # The revoked grant enforces CONSENT_REQUEST_COOLDOWN, so it must outlast the cooldown.
        if tx.now < (removable_at := grant.created_at + CONSENT_REQUEST_COOLDOWN):
            raise ConflictError(
                f"You can remove them from the list on {format_long_date(removable_at)}."
            )
        grants.delete(tx, grant)
    else:
        grants.delete(tx, grant)
        reassign_unsent_invoices(tx, agency.id, talent.id)
    revoke_calendar_feeds(tx, agency.id, talent.id)
