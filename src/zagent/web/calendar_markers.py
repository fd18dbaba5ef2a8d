"""The markers that each day of the month grid displays."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from itertools import groupby

from zagent.domain.commitments import Commitment
from zagent.domain.deals.deliverables import DeliverableItem, describe_items
from zagent.domain.mandates.mandate import Blackout
from zagent.domain.terms.categories import format_category_label

DayMarker = tuple[date, date, str, str]
"""Start date, end date, label and colour tone."""

_MAX_MARKERS_PER_DAY = 3


def _build_commitment_marker(commitment: Commitment) -> DayMarker:
    tone = "info" if commitment.kind == "busy" else "plum" if commitment.exclusive else "accent"
    label = (
        commitment.party_label or format_category_label(commitment.category or "busy").capitalize()
    )
    return commitment.starts_on, commitment.ends_on, label, tone


def iter_day_markers(
    days: Sequence[date],
    commitments: Iterable[Commitment],
    blackouts: Iterable[Blackout],
    items: Iterable[DeliverableItem],
) -> Iterator[DayMarker]:
    """Yield single-day markers for `days`, collapsing any overflow into "+N more".

    `items` must be ordered by due date.
    """
    spans = [(blackout.starts_on, blackout.ends_on, "Blackout", "warn") for blackout in blackouts]
    spans += map(
        _build_commitment_marker,
        sorted(
            commitments, key=lambda commitment: (not commitment.exclusive, commitment.starts_on)
        ),
    )
    pending_items = (item for item in items if not item.live_on)
    items_by_day = {
        day: describe_items(group)
        for day, group in groupby(pending_items, lambda item: item.due_on)
    }
    for day in days:
        markers = [
            (day, day, label, tone)
            for starts_on, ends_on, label, tone in spans
            if starts_on <= day <= ends_on
        ]
        if len(markers) > _MAX_MARKERS_PER_DAY:
            markers[_MAX_MARKERS_PER_DAY - 1 :] = [
                (day, day, f"+{len(markers) - _MAX_MARKERS_PER_DAY + 1} more", "neutral")
            ]
        yield from markers
        if day in items_by_day:
            yield day, day, items_by_day[day], "bad"
