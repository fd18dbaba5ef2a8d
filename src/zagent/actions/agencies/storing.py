"""Applies an import plan with batched writes instead of one query per row."""

from collections.abc import Iterable, Mapping, Sequence

from zagent.actions.accounts.accounts import build_account, enqueue_offer_name_updates
from zagent.actions.accounts.invitations import build_invitation
from zagent.actions.core.authorization import Actor
from zagent.actions.mandates.mandates import store_mandate
from zagent.actions.media_kits.media_kits import store_media_kits
from zagent.domain.accounts.accounts import AuditEntry, Grant, Profile
from zagent.domain.accounts.attribution import Attribution
from zagent.domain.accounts.commission import NO_COMMISSION, CommissionTerms
from zagent.domain.accounts.legal_details import LegalDetails
from zagent.domain.imports.roster_fields import FIELDS, RosterValues
from zagent.domain.imports.roster_kits import KIT_FIELDS, merge_media_kit
from zagent.domain.imports.roster_managers import format_manager
from zagent.domain.imports.roster_plan import TalentChange
from zagent.domain.media_kits.media_kit import EMPTY_MEDIA_KIT, MediaKit
from zagent.store.accounts import accounts, audit_entries, grants
from zagent.store.agencies import roster
from zagent.store.agencies.roster import Member, RosterEntry
from zagent.store.core.columns import generate_id
from zagent.store.core.transaction import Transaction
from zagent.store.invitations import delete_invitations, invitations
from zagent.store.mandates import MandateVersion, versions
from zagent.store.media_kits.media_kits import map_media_kits
from zagent.store.users import list_account_users


def _merge_profile(profile: Profile, values: RosterValues) -> Profile:
    return profile.model_copy(
        update={name: values[name] for name in ("bio", "site") if name in values}
    )


def _merge_commission(terms: CommissionTerms, values: RosterValues) -> CommissionTerms:
    if "commission_percent" not in values:
        return terms
    return terms.model_copy(update={"commission_percent": values["commission_percent"]})


def _map_manager_ids(tx: Transaction, agency_id: str) -> dict[str | None, str]:
    users = list_account_users(tx, agency_id)
    return {format_manager(user.name, user.email): user.id for user in users}


def build_changed_kits(
    tx: Transaction, values_by_talent_id: Mapping[str, RosterValues]
) -> dict[str, MediaKit]:
    """Return the resulting kit of each talent whose values include a kit field."""
    changes = {
        talent_id: values
        for talent_id, values in values_by_talent_id.items()
        if not KIT_FIELDS.keys().isdisjoint(values)
    }
    stored_kits = map_media_kits(tx, changes) if changes else {}
    return {
        talent_id: merge_media_kit(stored_kits.get(talent_id, EMPTY_MEDIA_KIT), values)
        for talent_id, values in changes.items()
    }


def _store_kit_values(tx: Transaction, values_by_talent_id: Mapping[str, RosterValues]) -> None:
    if kits := build_changed_kits(tx, values_by_talent_id):
        store_media_kits(tx, kits)


def _update_grants(
    tx: Transaction, agency_id: str, changes: Sequence[TalentChange], members: Mapping[str, Member]
) -> None:
    """Store managers and commission. A claimed talent's higher rate becomes a request."""
    manager_ids = _map_manager_ids(tx, agency_id)
    manager_rows, commission_rows = [], []
    for change in changes:
        member, values = members[change.talent_id or ""], change.values
        # The manager may have left the agency since the import was planned.
        if "manager" in values and (manager_id := manager_ids.get(values["manager"])):
            manager_rows.append({"account_id": member.id, "manager_id": manager_id})
        if "commission_percent" in values:
            terms = _merge_commission(member.requested_commission or member.commission, values)
            applied_terms, requested_terms = terms.split_by_consent(
                member.commission, is_claimed=member.claimed
            )
            commission_rows.append(
                {
                    "account_id": member.id,
                    "commission": applied_terms,
                    "requested_commission": requested_terms,
                }
            )
    roster.update_grants(tx, agency_id, manager_rows)
    roster.update_grants(tx, agency_id, commission_rows)


def _update_tax_ids(tx: Transaction, tax_ids: Mapping[str, str]) -> None:
    if tax_ids:
        details = roster.map_legal_details(tx, tax_ids)
        rows = [
            {
                "account_id": talent_id,
                "legal_details": details[talent_id].model_copy(update={"tax_id": tax_id}),
            }
            for talent_id, tax_id in tax_ids.items()
        ]
        roster.update_accounts(tx, rows)


def replace_invitations(
    tx: Transaction, agency_id: str, recipients: Sequence[tuple[str, str, str]]
) -> None:
    """Replace the invitation of each unclaimed (talent id, name, address), ending its old links."""
    talent_ids = [talent_id for talent_id, *_ in recipients]
    delete_invitations(tx, talent_ids)
    roster.revoke_claim_links(tx, talent_ids)
    _insert_invitations(tx, agency_id, recipients)


def _insert_invitations(
    tx: Transaction, agency_id: str, recipients: Iterable[tuple[str, str, str]]
) -> None:
    rows = [
        build_invitation(tx, talent_id, email, name, "owner", agency_id)
        for talent_id, name, email in recipients
    ]
    invitations.insert_many(tx, rows)


def create_talents(
    tx: Transaction,
    actor: Actor,
    changes: Sequence[TalentChange],
    manager_id: str | None,
    commission: CommissionTerms = NO_COMMISSION,
) -> None:
    """Create unclaimed talent accounts with their mandates, grants and roster entries.

    No credential is issued: the only way to sign in is the link of an invitation.
    """
    agency_id = actor.account.id
    talents, mandates, audit_actions = [], [], []
    for change in changes:
        values = change.values
        talent = build_account(tx, change.name, "talent", values["handle"])
        talent.claimed, talent.profile = False, _merge_profile(talent.profile, values)
        if "tax_id" in values:
            talent.legal_details = LegalDetails(tax_id=values["tax_id"])
        attribution = actor.build_attribution(talent.id, talent.name)
        audit_actions.append((attribution, "created this account"))
        if change.mandate:
            talent.mandate_version = 1
            mandates.append(
                MandateVersion(
                    talent.id, 1, change.mandate, agency_id, "import", tx.now, attribution
                )
            )
        talents.append(talent)
    accounts.insert_many(tx, talents)
    recipients = [
        (talent.id, talent.name, change.values["email"])
        for talent, change in zip(talents, changes, strict=True)
        if change.values.get("email")
    ]
    _insert_invitations(tx, agency_id, recipients)
    versions.insert_many(tx, mandates)
    values_by_talent_id = {
        talent.id: change.values for talent, change in zip(talents, changes, strict=True)
    }
    _store_kit_values(tx, values_by_talent_id)
    manager_ids = _map_manager_ids(tx, agency_id)
    grants.insert_many(
        tx,
        [
            Grant(
                agency_id,
                talent_id,
                "active",
                tx.now,
                manager_id=manager_ids.get(values.get("manager"), manager_id),
                commission=_merge_commission(commission, values),
            )
            for talent_id, values in values_by_talent_id.items()
        ],
    )
    roster.roster_entries.insert_many(
        tx,
        [
            RosterEntry(agency_id, talent.id, change.imported, made_account=True)
            for talent, change in zip(talents, changes, strict=True)
        ],
    )
    _record_audit_entries(tx, agency_id, audit_actions)


def update_talents(
    tx: Transaction, actor: Actor, changes: Sequence[TalentChange], members: Mapping[str, Member]
) -> None:
    agency_id = actor.account.id
    rows, mandates, recipients, audit_actions = [], [], [], []
    talent_ids_with_offers = roster.list_talent_ids_with_offers(tx, members)
    for change in changes:
        member, values = members[change.talent_id or ""], change.values
        mandate, version = change.mandate, member.mandate_version
        attribution = actor.build_attribution(member.id, values.get("name", member.name))
        if member.id in talent_ids_with_offers:
            # Not batched, because each open offer must be checked against the new mandate.
            version = store_mandate(
                tx, accounts.get_or_raise(tx, member.id), mandate, agency_id, "import", attribution
            )
        elif mandate != member.mandate:
            version += 1
            mandates.append(
                MandateVersion(
                    member.id, version, mandate, agency_id, "import", tx.now, attribution
                )
            )
        if not member.claimed and values.get("email", member.email) != member.email:
            recipients.append((member.id, values.get("name", member.name), values["email"]))
        rows.append(
            {
                "account_id": member.id,
                "name": values.get("name", member.name),
                "profile": _merge_profile(member.profile, values),
                "mandate_version": version,
            }
        )
        field_labels = ", ".join(FIELDS[name] for name in values)
        audit_actions.append((attribution, f"changed by import: {field_labels}"))
    versions.insert_many(tx, mandates)
    roster.update_accounts(tx, rows)
    values_by_talent_id = {change.talent_id or "": change.values for change in changes}
    tax_ids = {
        talent_id: values["tax_id"]
        for talent_id, values in values_by_talent_id.items()
        if "tax_id" in values
    }
    _update_tax_ids(tx, tax_ids)
    for talent_id in tax_ids.keys() & talent_ids_with_offers:
        enqueue_offer_name_updates(tx, talent_id)
    _store_kit_values(tx, values_by_talent_id)
    _update_grants(tx, agency_id, changes, members)
    replace_invitations(tx, agency_id, recipients)
    _record_audit_entries(tx, agency_id, audit_actions)


def _record_audit_entries(
    tx: Transaction, agency_id: str, audit_actions: Iterable[tuple[Attribution, str]]
) -> None:
    rows = [
        AuditEntry(
            generate_id("act"), agency_id, attribution.account_id, None, action, tx.now, attribution
        )
        for attribution, action in audit_actions
    ]
    audit_entries.insert_many(tx, rows)
