"""The all-day events of a calendar feed."""

from dataclasses import dataclass
from datetime import date
from typing import Literal

EventCategory = Literal["Booking", "Exclusivity", "Busy", "Blackout", "Work due", "Invoice due"]


@dataclass(frozen=True, slots=True)
class CalendarEvent:
    uid: str
    """Stays the same when the event's dates or title change."""
    category: EventCategory
    title: str
    starts_on: date
    ends_on: date
    """Inclusive."""
    url: str
