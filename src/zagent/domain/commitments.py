"""A talent's commitments, and conflict detection between them."""

from collections.abc import Collection, Iterable
from datetime import date, timedelta
from typing import Literal

from zagent.domain.core.values import Value
from zagent.domain.terms.brand_names import find_brand_names, is_same_brand_name
from zagent.domain.terms.categories import (
    format_category_label,
    is_known_category,
    is_neighbouring_category,
    is_related_category,
)
from zagent.domain.terms.formats import get_format
from zagent.domain.terms.terms import Terms, format_long_date


class Commitment(Value):
    """A deal or busy period. Both dates are inclusive. Only the talent sees `brand`."""

    kind: Literal["deal", "busy"]
    category: str | None = None
    starts_on: date
    ends_on: date
    exclusive: bool = False
    brand: str = ""
    brand_id: str | None = None
    competitors: tuple[str, ...] = ()
    """If not empty, the exclusivity covers these brands instead of `category`."""
    client_name: str = ""
    """The client that `brand` bought for, if any."""

    @property
    def party_label(self) -> str:
        return f"{self.client_name} via {self.brand}" if self.client_name else self.brand


def get_in_person_period(terms: Terms) -> tuple[date, date] | None:
    """Return the first and last day of in-person work, or None if none is scheduled.

    Several bookings occupy the whole period up to `due_on`, because terms do not date each one.
    """
    booking_count = sum(
        deliverable.quantity
        for deliverable in terms.deliverables or ()
        if get_format(deliverable.format).is_in_person
    )
    if not booking_count or terms.starts_on is None:
        return None
    last_day = terms.starts_on + timedelta(days=((terms.hours or 1) - 1) // 24)
    return terms.starts_on, max(
        last_day, terms.due_on or last_day
    ) if booking_count > 1 else last_day


def derive_commitments(
    terms: Terms, brand: str, brand_id: str | None, today: date
) -> list[Commitment]:
    """Return the commitments that booking `terms` would create.

    Without `starts_on`, work starts `today`, or on `due_on` if that is earlier.
    """
    start = terms.starts_on or min(today, terms.due_on or today)
    deal = Commitment(
        kind="deal",
        category=terms.category,
        starts_on=start,
        ends_on=max(start, terms.due_on or start, terms.last_work_date or start),
        brand=brand,
        brand_id=brand_id,
        client_name=terms.client_name or "",
    )
    commitments = [deal]
    if terms.exclusivity_days:
        last_day = start + timedelta(days=terms.exclusivity_days - 1)
        competitors = terms.exclusivity_competitors or ()
        changes = {"ends_on": last_day, "exclusive": True, "competitors": competitors}
        commitments.append(deal.model_copy(update=changes))
    if period := get_in_person_period(terms):
        changes = {"kind": "busy", "category": None, "starts_on": period[0], "ends_on": period[1]}
        commitments.append(deal.model_copy(update=changes))
    return commitments


def find_conflicts(
    requested_commitments: Iterable[Commitment], existing_commitments: Iterable[Commitment]
) -> list[Commitment]:
    """Return the existing commitments that conflict with any requested one."""
    requested_commitments = list(requested_commitments)
    return [
        existing_commitment
        for existing_commitment in existing_commitments
        if any(
            _is_conflict(requested_commitment, existing_commitment)
            for requested_commitment in requested_commitments
        )
    ]


def find_possible_conflicts(
    requested_commitments: Iterable[Commitment], existing_commitments: Iterable[Commitment]
) -> list[Commitment]:
    """Return the existing commitments that only the talent can check for a conflict."""
    requested_commitments = list(requested_commitments)
    return [
        existing_commitment
        for existing_commitment in existing_commitments
        if any(
            _is_possible_conflict(requested_commitment, existing_commitment)
            for requested_commitment in requested_commitments
        )
    ]


def list_overlapping_exclusivities(
    requested_commitments: Collection[Commitment], existing_commitments: Iterable[Commitment]
) -> list[Commitment]:
    """Return the existing exclusivities that overlap a requested deal, whoever holds them."""
    return [
        existing
        for existing in existing_commitments
        if existing.exclusive
        and any(_has_date_overlap(requested, existing) for requested in requested_commitments)
    ]


def is_same_advertiser(first: Commitment, second: Commitment) -> bool:
    """Return whether one account bought both for one client.

    The account must match too, because `client_name` is not verified.
    """
    return (
        first.brand_id is not None
        and first.brand_id == second.brand_id
        and is_same_brand_name(first.client_name, second.client_name)
    )


def _has_date_overlap(first: Commitment, second: Commitment) -> bool:
    return first.starts_on <= second.ends_on and second.starts_on <= first.ends_on


def _is_conflict_if_competitors(first: Commitment, second: Commitment) -> bool:
    """Return whether two deals would conflict if their brands competed."""
    return (
        first.kind == second.kind == "deal"
        and (first.exclusive or second.exclusive)
        and _has_date_overlap(first, second)
        and not is_same_advertiser(first, second)
    )


def _has_competitor(commitment: Commitment, other: Commitment) -> bool:
    return bool(find_brand_names([other.brand, other.client_name], commitment.competitors))


def _is_conflict(first: Commitment, second: Commitment) -> bool:
    if first.kind == second.kind == "busy":
        return _has_date_overlap(first, second)
    if not _is_conflict_if_competitors(first, second):
        return False
    if first.competitors or second.competitors:
        return _has_competitor(first, second) or _has_competitor(second, first)
    return (
        first.category is not None
        and second.category is not None
        and is_related_category(first.category, second.category)
    )


def _is_possible_conflict(first: Commitment, second: Commitment) -> bool:
    """Return whether a category is unlisted or neighbouring, or a name to match is missing."""
    if not _is_conflict_if_competitors(first, second):
        return False
    if first.competitors or second.competitors:
        return not (first.brand and second.brand)
    categories = first.category or "", second.category or ""
    return not all(map(is_known_category, categories)) or is_neighbouring_category(*categories)


def describe_period(starts_on: date, ends_on: date) -> str:
    if starts_on == ends_on:
        return f"on {format_long_date(starts_on)}"
    return f"from {format_long_date(starts_on)} to {format_long_date(ends_on)}"


def describe_commitment(commitment: Commitment) -> str:
    """Return talent-only text, such as `Fitness exclusivity with Acme on 1 March 2027`."""
    description = "busy"
    if commitment.competitors:
        description = "exclusivity"
    elif commitment.kind == "deal":
        kind_label = "exclusivity" if commitment.exclusive else "deal"
        description = f"{format_category_label(commitment.category or '')} {kind_label}".strip()
    brand_suffix = f" with {commitment.party_label}" if commitment.brand else ""
    if commitment.competitors:
        brand_suffix += f" against {', '.join(commitment.competitors)}"
    return (
        f"{description.capitalize()}{brand_suffix} "
        f"{describe_period(commitment.starts_on, commitment.ends_on)}"
    )


def describe_possible_conflict(commitment: Commitment) -> str:
    """Return a talent-only sentence about a result of `find_possible_conflicts`."""
    return (
        "The category alone does not show whether this clashes with: "
        f"{describe_commitment(commitment)}."
    )
