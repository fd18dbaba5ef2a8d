"""Queries for the mandate editor: the mandate, its history and a preview of the desk's verdict."""

from dataclasses import dataclass, replace
from datetime import datetime

from zagent.actions.core.authorization import Actor, authorize_room, authorize_talent
from zagent.actions.mandates.mandates import is_loosening
from zagent.domain.accounts.accounts import Account
from zagent.domain.desk.evaluation import decide_verdict
from zagent.domain.desk.verdicts import NegotiationContext, Verdict
from zagent.domain.mandates.changes import describe_mandate_changes
from zagent.domain.mandates.mandate import Mandate
from zagent.domain.mandates.pricing import Price, calculate_price
from zagent.domain.terms.terms import Terms
from zagent.store import commitments, mandates
from zagent.store.core.transaction import Transaction
from zagent.store.queries import batches

_MAX_DISPLAYED_CHANGES = 20


@dataclass(frozen=True)
class MandateChange:
    version: int
    lines: list[str]
    by: str
    source: str
    at: datetime


@dataclass(frozen=True)
class MandateViewModel:
    talent: Account
    mandate: Mandate | None
    changes: list[MandateChange]
    by_agency: bool
    can_undo: bool


@dataclass(frozen=True)
class VerdictPreview:
    verdict: Verdict
    price: Price | None


def load_mandate_view_model(tx: Transaction, actor: Actor) -> MandateViewModel:
    access = authorize_talent(tx, actor)
    history = mandates.list_mandate_versions(tx, access.account.id, _MAX_DISPLAYED_CHANGES + 1)
    authors = batches.load_accounts_by_id(tx, {row.changed_by for row in history})
    names = {author.id: author.name for author in authors.values()} | {actor.account.id: "You"}

    def format_author(row: mandates.MandateVersion) -> str:
        attribution = row.attribution
        if attribution and (attribution.is_delegated or access.attribution.is_delegated):
            return attribution.label
        return names.get(row.changed_by, "A deleted account")

    previous_mandates = {row.version + 1: row.mandate for row in history}
    changes = [
        MandateChange(
            row.version,
            describe_mandate_changes(previous_mandates.get(row.version), row.mandate)
            if row.mandate
            else ["The mandate was removed."],
            format_author(row),
            row.source,
            row.created_at,
        )
        for row in history[:_MAX_DISPLAYED_CHANGES]
    ]
    current_mandate = history[0].mandate if history else None
    previous_mandate = history[1].mandate if history[1:] else None
    can_undo = access.has_permission("loosen") or not is_loosening(
        current_mandate, previous_mandate
    )
    return MandateViewModel(
        access.account, current_mandate, changes, access.grant is not None, can_undo
    )


def preview_verdict(
    tx: Transaction, actor: Actor, mandate: Mandate | None, terms: Terms
) -> VerdictPreview:
    """Return the desk's verdict on `terms` as a new brand's first proposal.

    Nothing is stored or sent.
    """
    talent, today = authorize_talent(tx, actor).account, tx.now.date()
    context = NegotiationContext("A brand", None, today, "1", talent.desk_secret.encode(), 0, ())
    active_commitments = [
        row.commitment for row in commitments.list_stored_commitments(tx, talent.id, today)
    ]
    verdict = decide_verdict(mandate, active_commitments, context, terms)
    return VerdictPreview(verdict, calculate_price(mandate, terms) if mandate else None)


def resolve_room_actor(tx: Transaction, actor: Actor, room_id: str) -> Actor:
    """Return `actor`, with `acting_for` set to the room's talent if it is that talent's agency."""
    access = authorize_room(tx, actor, room_id)
    return replace(actor, acting_for=access.account.handle) if access.grant else actor
