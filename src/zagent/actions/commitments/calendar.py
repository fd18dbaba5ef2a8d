"""A talent's commitments and blackouts, which keep the desk from accepting conflicting deals."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Literal, Self

from pydantic import model_validator

from zagent.actions.core.authorization import Actor, authorize_talent
from zagent.actions.mandates.mandates import set_mandate
from zagent.domain.commitments import Commitment, find_conflicts
from zagent.domain.core.errors import ConflictError, InvalidError, NotFoundError, TooLargeError
from zagent.domain.core.values import Day, Name, Value
from zagent.domain.mandates.mandate import MAX_BLACKOUTS, Blackout, Mandate
from zagent.domain.terms.terms import Category
from zagent.store import commitments, mandates
from zagent.store.accounts import accounts
from zagent.store.commitments import StoredCommitment
from zagent.store.core.columns import generate_id
from zagent.store.core.paging import PAGE_SIZE, Page
from zagent.store.core.transaction import Transaction

MAX_COMMITMENTS = 5000
"""The limit on commitments that have not ended. The desk loads all of them for each proposal."""
MAX_LISTED_COMMITMENTS = 300
NO_MANDATE_MESSAGE = "A blackout is part of your mandate. Set your mandate first."
BLACKOUT_LIMIT_MESSAGE = (
    f"A mandate holds at most {MAX_BLACKOUTS} blackouts. Remove past ones from your calendar, or "
    "join adjacent days into one period."
)


class NewCommitment(Value):
    """`busy` days take no in-person work. A `deal` rules out a rival's if either is exclusive."""

    kind: Literal["deal", "busy"]
    starts_on: Day
    ends_on: Day
    category: Category | None = None
    exclusive: bool = False
    brand: Name | None = None

    @model_validator(mode="after")
    def _validate_fields(self) -> Self:
        if self.ends_on < self.starts_on:
            raise ValueError("The last day is before the first day.")
        if self.kind == "deal" and not self.category:
            raise ValueError("A deal or an exclusivity needs its category, such as fitness.")
        if self.kind == "busy" and (self.category or self.exclusive):
            raise ValueError("Busy days have no category and are not exclusive.")
        return self


@dataclass(frozen=True)
class AddedCommitment:
    held: StoredCommitment
    clashes: list[Commitment]
    """Reported rather than rejected, because the talent has already agreed to them."""


def get_commitment_key(commitment: Commitment) -> tuple[object, ...]:
    """Return a key that is equal for duplicate commitments."""
    attributes = (
        commitment.kind,
        commitment.category,
        commitment.exclusive,
        commitment.competitors,
        commitment.party_label.casefold(),
    )
    return *attributes, commitment.starts_on, commitment.ends_on


def lock_calendar(tx: Transaction, talent_id: str) -> list[StoredCommitment]:
    """Return commitments with `ends_on >= today`, holding the account row lock, as booking does."""
    accounts.get_or_raise(tx, talent_id, lock=True)
    return commitments.list_stored_commitments(tx, talent_id, tx.now.date())


def require_calendar_capacity(commitment_count: int) -> None:
    if commitment_count > MAX_COMMITMENTS:
        raise TooLargeError(
            f"A calendar holds at most {MAX_COMMITMENTS:,} coming commitments, and this would "
            f"make {commitment_count:,}. Leave out the ones that do not limit your deals."
        )


def list_commitments(
    tx: Transaction, actor: Actor, page: int = 1, size: int = PAGE_SIZE
) -> Page[StoredCommitment]:
    """Return a page of the commitments that have not ended, ordered by `ends_on`."""
    return commitments.paginate_commitments(
        tx, authorize_talent(tx, actor).account.id, tx.now.date(), page, size
    )


def list_commitments_between(
    tx: Transaction, actor: Actor, first_day: date, last_day: date
) -> list[Commitment]:
    rows = commitments.list_commitments_between(
        tx, authorize_talent(tx, actor).account.id, first_day, last_day, MAX_LISTED_COMMITMENTS
    )
    return [row.commitment for row in rows]


def add_commitment(tx: Transaction, actor: Actor, params: NewCommitment) -> AddedCommitment:
    """Add a commitment and report its conflicts. A duplicate returns the existing row."""
    talent = authorize_talent(tx, actor, "added a commitment").account
    _require_not_ended(tx, params.ends_on)
    commitment = Commitment(**{**dict(params), "brand": params.brand or ""})
    existing_rows = lock_calendar(tx, talent.id)
    row = next(
        (
            existing
            for existing in existing_rows
            if get_commitment_key(existing.commitment) == get_commitment_key(commitment)
        ),
        None,
    )
    if row is None:
        require_calendar_capacity(len(existing_rows) + 1)
        row = StoredCommitment(generate_id("cm"), talent.id, None, commitment.ends_on, commitment)
        commitments.commitments.insert(tx, row)
    other_commitments = [existing.commitment for existing in existing_rows if existing is not row]
    normalized_brand = commitment.brand.casefold()
    other_brand_commitments = [
        existing
        for existing in other_commitments
        if not normalized_brand
        or (existing.client_name or existing.brand).casefold() != normalized_brand
    ]
    return AddedCommitment(row, find_conflicts([commitment], other_brand_commitments))


def remove_commitment(tx: Transaction, actor: Actor, commitment_id: str) -> Commitment:
    access = authorize_talent(tx, actor, "removed a commitment")
    row = commitments.commitments.get(tx, commitment_id)
    if row is None or row.talent_id != access.account.id:
        raise NotFoundError("commitment")
    access.require_permission("loosen")
    if row.offer_id:
        raise ConflictError(
            "This comes from a deal booked here. It goes if that deal is cancelled.", code="booked"
        )
    commitments.commitments.delete(tx, row)
    return row.commitment


def list_blackouts(tx: Transaction, actor: Actor) -> list[Blackout]:
    mandate = mandates.find_current_mandate(tx, authorize_talent(tx, actor).account)
    return sorted(mandate.blackouts if mandate else (), key=lambda blackout: blackout.starts_on)


def add_blackouts(tx: Transaction, actor: Actor, new_blackouts: Sequence[Blackout]) -> None:
    """Add `new_blackouts` in one mandate version, skipping duplicates."""
    for blackout in new_blackouts:
        _require_not_ended(tx, blackout.ends_on)
    mandate = _lock_mandate(tx, actor)
    blackouts = dict.fromkeys([*mandate.blackouts, *new_blackouts])
    if len(blackouts) > MAX_BLACKOUTS:
        raise InvalidError(BLACKOUT_LIMIT_MESSAGE)
    _set_blackouts(tx, actor, mandate, blackouts)


def remove_blackout(tx: Transaction, actor: Actor, blackout: Blackout) -> None:
    mandate = _lock_mandate(tx, actor)
    _set_blackouts(
        tx,
        actor,
        mandate,
        (
            existing_blackout
            for existing_blackout in mandate.blackouts
            if existing_blackout != blackout
        ),
    )


def _require_not_ended(tx: Transaction, ends_on: date) -> None:
    if ends_on < tx.now.date():
        raise InvalidError(
            "The last day has passed, so this cannot affect a new deal. Check the year."
        )


def _lock_mandate(tx: Transaction, actor: Actor) -> Mandate:
    talent = accounts.get_or_raise(tx, authorize_talent(tx, actor).account.id, lock=True)
    mandate = mandates.find_current_mandate(tx, talent)
    if mandate is None:
        raise InvalidError(NO_MANDATE_MESSAGE)
    return mandate


def _set_blackouts(
    tx: Transaction, actor: Actor, mandate: Mandate, blackouts: Iterable[Blackout]
) -> None:
    set_mandate(tx, actor, Mandate(**{**dict(mandate), "blackouts": tuple(blackouts)}))
