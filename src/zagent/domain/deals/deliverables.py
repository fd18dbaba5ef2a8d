"""A booked deal's deliverable items: their due dates, live URLs and usage rights."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Annotated
from urllib.parse import urlsplit

from dateutil.relativedelta import relativedelta
from pydantic import AfterValidator, Field

from zagent.domain.core.values import Day, Prose, Value
from zagent.domain.terms.formats import get_format, normalize_format
from zagent.domain.terms.terms import Terms

MAX_SEPARATE_ITEMS = 200
"""A deal with more posts than this has one item for each format and due date."""
MAX_URL_LENGTH = 2000
TIME_ZONE_TOLERANCE = timedelta(days=1)
"""A user's date can be this far ahead of the UTC date."""


def is_web_url(text: str) -> bool:
    """Return whether `text` is an http or https URL with a host and no credentials."""
    if not text.isprintable() or " " in text or "\\" in text or len(text) > MAX_URL_LENGTH:
        return False
    try:
        parts = urlsplit(text)
    except ValueError:
        return False
    return parts.scheme in ("http", "https") and bool(parts.hostname) and "@" not in parts.netloc


def find_web_urls(text: str) -> list[str]:
    words = (word.lstrip("(<").rstrip(".,;)>") for word in text.split())
    return [word for word in words if is_web_url(word)]


def _validate_web_url(text: str) -> str:
    if not is_web_url(text):
        raise ValueError(
            f"“{text[:80]}” is not a link to a post. It must start with https:// or http://, "
            "and contain no spaces or credentials"
        )
    return text


class Publication(Value):
    """Where and when an item went live."""

    url: (
        Annotated[Prose, Field(max_length=MAX_URL_LENGTH), AfterValidator(_validate_web_url)] | None
    ) = Field(default=None, description="Omit it for work that has no link.")
    live_on: Day | None = Field(
        default=None, description="Defaults to the recorded date, or else today."
    )


@dataclass(frozen=True, slots=True)
class PlannedItem:
    format: str
    number: int
    """The one-based index of its first post among the deal's posts of this format."""
    quantity: int
    due_on: date | None


@dataclass(slots=True)
class DeliverableItem:
    id: str
    offer_id: str
    room_id: str
    talent_id: str
    format: str
    number: int
    quantity: int
    due_on: date | None
    url: str | None = None
    live_on: date | None = None


def _list_due_dates(terms: Terms, format_name: str) -> list[date | None]:
    """Return the due date of each package: one, or one for each month of a retainer."""
    retainer, starts_on = terms.retainer, terms.starts_on
    if not (retainer and starts_on):
        return [terms.due_on or starts_on]
    due_days = {normalize_format(entry.format): entry.day for entry in retainer.due_days}
    months = range(retainer.months)
    if (day := due_days.get(format_name)) is None:
        return [starts_on + relativedelta(months=index + 1, days=-1) for index in months]
    # `relativedelta` clamps `day` to the length of the month.
    month_offset = int(starts_on + relativedelta(day=day) < starts_on)
    return [starts_on + relativedelta(months=index + month_offset, day=day) for index in months]


def plan_items(terms: Terms) -> Iterator[PlannedItem]:
    """Yield an item for each post. Hours of work are one item for each due date."""
    deliverables = terms.deliverables or ()
    package_count = terms.retainer.months if terms.retainer else 1
    post_count = package_count * sum(
        deliverable.quantity
        for deliverable in deliverables
        if not get_format(deliverable.format).is_hourly
    )
    for deliverable in deliverables:
        is_grouped = post_count > MAX_SEPARATE_ITEMS or get_format(deliverable.format).is_hourly
        quantity = deliverable.quantity if is_grouped else 1
        for package_index, due_on in enumerate(_list_due_dates(terms, deliverable.format)):
            for offset in range(0, deliverable.quantity, quantity):
                number = package_index * deliverable.quantity + offset + 1
                yield PlannedItem(deliverable.format, number, quantity, due_on)


def plan_remaining_items(
    terms: Terms, live_items: Sequence[DeliverableItem]
) -> Iterator[PlannedItem]:
    """Yield the part of `plan_items(terms)` that `live_items` do not cover."""
    for planned in plan_items(terms):
        end = planned.number + planned.quantity
        live_count = sum(
            max(0, min(end, item.number + item.quantity) - max(planned.number, item.number))
            for item in live_items
            if item.format == planned.format
        )
        if live_count < planned.quantity:
            yield replace(
                planned, number=planned.number + live_count, quantity=planned.quantity - live_count
            )


def calculate_usage_end(terms: Terms, starts_on: date | None) -> date | None:
    """Return the last day of paid usage from `starts_on`, or None if it has no end or no start."""
    if terms.perpetual_use or not (terms.paid_usage_days and starts_on):
        return None
    return starts_on + timedelta(days=terms.paid_usage_days - 1)


def describe_items(items: Iterable[DeliverableItem]) -> str:
    """Return the total of each format, such as `1 Instagram Reel, 2 Instagram Stories`."""
    totals = Counter[str]()
    for item in items:
        totals[item.format] += item.quantity
    return ", ".join(
        f"{total} {get_format(name).label if total == 1 else get_format(name).plural}"
        for name, total in totals.items()
    )


def map_item_titles(items: Sequence[DeliverableItem]) -> dict[str, str]:
    """Return the title of each of a deal's `items` by id, such as `Instagram Reel 2`."""
    item_counts = Counter(item.format for item in items)

    def format_title(item: DeliverableItem) -> str:
        if item.quantity > 1:
            return describe_items([item])
        label = get_format(item.format).label
        suffix = f" {item.number}" if item_counts[item.format] > 1 else ""
        return f"{label[0].upper()}{label[1:]}{suffix}"

    return {item.id: format_title(item) for item in items}
