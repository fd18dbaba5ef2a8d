"""Checks that a person may confirm terms, and was shown the warnings that apply now."""

from collections.abc import Collection

from zagent.actions.campaigns.budgets import compute_budget_warnings
from zagent.actions.core.authorization import RoomAccess
from zagent.actions.core.notifications import get_party_name
from zagent.actions.rooms.blockers import find_booking_blockers
from zagent.domain.core.errors import ConflictError, ForbiddenError
from zagent.domain.core.values import get_other_side
from zagent.domain.deals.blockers import (
    BookingBlockers,
    format_breach_message,
    format_conflict_message,
    join_breach_texts,
)
from zagent.domain.deals.confirmations import Confirmation
from zagent.domain.deals.offer import Amendment, Offer
from zagent.domain.mandates.breaches import Breach
from zagent.domain.rooms.rooms import Room
from zagent.domain.terms.terms import Terms
from zagent.store.accounts import accounts
from zagent.store.core.transaction import Transaction
from zagent.store.deals import drafts


def lock_parties(tx: Transaction, room: Room) -> None:
    """Lock both accounts, talent first, until commit.

    No other room can then change the names, mandate, commitments or budget that were checked.
    """
    for side in ("host", "visitor"):
        accounts.get_or_raise(tx, room.get_account_id(side), lock=True)


def load_confirmation(
    tx: Transaction,
    access: RoomAccess,
    terms: Terms,
    *,
    is_approval: bool = False,
    is_counter: bool = False,
) -> Confirmation:
    """Return what `access.side` must be shown to confirm `terms`. A counter uses no budget."""
    room, is_host = access.room, access.side == "host"
    lock_parties(tx, room)
    open_drafts = drafts.list_open_drafts(tx, room.id, access.side) if is_approval else []
    priced_deals = {} if is_host or is_counter else {room.id: (room.id, terms)}
    return Confirmation(
        get_party_name(tx, room, get_other_side(access.side)),
        terms,
        find_booking_blockers(tx, room, terms) if is_host else None,
        compute_budget_warnings(tx, access.actor, priced_deals).get(room.id),
        any(draft.kind == "counter" for draft in open_drafts),
    )


def require_rules_shown(
    confirmation: Confirmation, warnings_digest: str | None, named_rule_keys: Collection[str]
) -> list[str]:
    """Return the keys of the broken rules, or raise if the person was not shown them all.

    Without `warnings_digest`, they were shown the `named_rule_keys` of the decision or draft.
    """
    blockers = confirmation.blockers
    if warnings_digest is not None:
        confirmation.require_shown(warnings_digest)
    elif blockers and (unnamed_breaches := blockers.list_breaches_outside(named_rule_keys)):
        raise confirmation.build_stale_error([breach.text for breach in unnamed_breaches])
    return blockers.rule_keys if blockers else []


def require_bookable(
    access: RoomAccess, blockers: BookingBlockers | None, excepted_rules: Collection[str] = ()
) -> None:
    """Raise on a conflict, or if agreeing needs the `loosen` permission and `access` lacks it."""
    if blockers is None:
        return
    require_no_conflicts(blockers)
    _require_loosen_permission(access, blockers, blockers.list_breaches_outside(excepted_rules))


def require_counterable(access: RoomAccess, blockers: BookingBlockers | None) -> None:
    """Like `require_bookable`, but only a breach that the counter concedes needs `loosen`."""
    if blockers:
        require_no_conflicts(blockers)
        _require_loosen_permission(access, blockers, blockers.list_conceded_breaches())


def _require_loosen_permission(
    access: RoomAccess, blockers: BookingBlockers, breaches: Collection[Breach]
) -> None:
    if breaches:
        access.require_permission(
            "loosen", f"These terms need an exception: {join_breach_texts(breaches)}"
        )
    if blockers.is_below_owner_minimum and not access.has_permission("loosen"):
        raise ForbiddenError(
            f"{access.account.name} has countered higher, set a higher floor or declined such a "
            "fee in this deal, and has not allowed you to go lower.",
            code="not_granted",
        )


def require_no_conflicts(blockers: BookingBlockers) -> None:
    if blockers.conflicts:
        raise ConflictError(format_conflict_message(blockers.conflicts), code="clash")


def require_exception(
    access: RoomAccess,
    confirmation: Confirmation,
    version: Offer | Amendment,
    *,
    allow_exception: bool,
    digest: str | None,
) -> list[Breach]:
    """Return the breaches that approving `version` newly excepts, or raise if it cannot.

    Without `digest`, an approval that follows an `outside_mandate` error covers only the rules
    that the error named.
    """
    if (blockers := confirmation.blockers) is None:
        return []
    breaches = blockers.list_breaches_outside(version.excepted_rules)
    has_unreported_breach = (
        digest is None
        and version.reported_rules is not None
        and any(breach.key not in version.reported_rules for breach in breaches)
    )
    if breaches and (has_unreported_breach or not allow_exception):
        raise ConflictError(
            f"{format_breach_message(breaches)} To go ahead, approve it as an exception.",
            code="outside_mandate",
            rules=[breach.key for breach in breaches],
            warnings=confirmation.warnings,
            warnings_digest=confirmation.warnings_digest,
        )
    require_bookable(access, blockers, version.excepted_rules)
    return breaches
