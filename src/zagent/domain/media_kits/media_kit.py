"""A talent's media kit. All of it is public, and it contains no amount of money."""

import re
from datetime import date
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from zagent.domain.accounts.accounts import Site
from zagent.domain.core.errors import InvalidError
from zagent.domain.core.values import Day, Days, Line, Name, OptionalName, Value
from zagent.domain.mandates.mandate import ListedFormat
from zagent.domain.media_kits.platforms import get_platform, normalize_platform
from zagent.domain.terms.terms import Deliverable, Terms

MAX_CHANNELS = 12
MAX_PAST_WORK = 12
MAX_BRANDS = 40
MAX_PACKAGES = 8
MAX_PACKAGE_ITEMS = 4
_URL_SAFE_HANDLE = re.compile(r"[\w.-]+")


def _validate_web_url(url: str) -> str:
    """Reject what `Site` completes to an invalid URL, such as `javascript:…` or `mailto:…`."""
    try:
        parts = urlsplit(url)
        is_valid = parts.hostname and parts.port != 0 and parts.username is None
    except ValueError:
        is_valid = False
    if url and not is_valid:
        raise ValueError("must be an http or https address, such as https://example.com")
    return url


WebUrl = Annotated[Site, AfterValidator(_validate_web_url)]
AudienceCount = Annotated[int, Field(strict=True, ge=0, le=10**10)]


class KitChannel(Value):
    """One account on one platform, with its audience figures."""

    platform: Annotated[Name, AfterValidator(normalize_platform)]
    handle: Annotated[OptionalName, AfterValidator(lambda handle: handle.removeprefix("@"))] = ""
    url: WebUrl = ""
    follower_count: AudienceCount | None = None
    average_view_count: AudienceCount | None = None
    engagement_percent: Annotated[float, Field(strict=True, ge=0, le=100)] | None = None
    measured_on: Day | None = None
    """The date of the figures. If it is omitted, it is the day on which they were first saved."""

    def list_figures(self) -> list[float | None]:
        return [self.follower_count, self.average_view_count, self.engagement_percent]

    def build_profile_url(self) -> str:
        """Return `url`, or the platform's URL for `handle`, or an empty string."""
        if self.url or not _URL_SAFE_HANDLE.fullmatch(self.handle):
            return self.url
        return get_platform(self.platform).profile_url.format(self.handle)


class PastWork(Value):
    title: Name
    brand: OptionalName = ""
    result: Line = ""
    url: WebUrl = ""


class PackageItem(Value):
    format: ListedFormat
    quantity: Annotated[int, Field(strict=True, ge=1, le=100)] = 1


class Package(Value):
    """Work that a brand can ask for in one step."""

    name: Name
    description: Line = ""
    deliverables: Annotated[
        tuple[PackageItem, ...], Field(min_length=1, max_length=MAX_PACKAGE_ITEMS)
    ]
    paid_usage_days: Days = 0
    exclusivity_days: Days = 0
    hours: Annotated[int, Field(strict=True, ge=1, le=240)] | None = None
    """The length of each in-person booking."""
    publishes_price: bool = False
    """Whether to show the mandate's ask for this package."""

    def build_terms(self) -> Terms:
        return Terms(
            deliverables=tuple(Deliverable(**item.to_json()) for item in self.deliverables),
            paid_usage_days=self.paid_usage_days,
            exclusivity_days=self.exclusivity_days,
            hours=self.hours,
        )


class MediaKit(Value):
    headline: OptionalName = ""
    location: OptionalName = ""
    audience: Line = ""
    """Who the audience is, such as their ages and countries."""
    channels: Annotated[tuple[KitChannel, ...], Field(max_length=MAX_CHANNELS)] = ()
    past_work: Annotated[tuple[PastWork, ...], Field(max_length=MAX_PAST_WORK)] = ()
    brands: Annotated[tuple[Name, ...], Field(max_length=MAX_BRANDS)] = ()
    packages: Annotated[tuple[Package, ...], Field(max_length=MAX_PACKAGES)] = ()
    publishes_rates: bool = False
    """Whether to show the mandate's ask for each format, and what rights add."""

    @property
    def is_empty(self) -> bool:
        return self == EMPTY_MEDIA_KIT


EMPTY_MEDIA_KIT = MediaKit.model_construct()


def date_audience_figures(kit: MediaKit, stored_kit: MediaKit, today: date) -> MediaKit:
    """Set a missing `measured_on` to the stored date of the same figures, or else to `today`."""
    stored_dates = {
        (channel.platform, *channel.list_figures()): channel.measured_on
        for channel in stored_kit.channels
    }
    channels = []
    for channel in kit.channels:
        figures = channel.list_figures()
        # One day of tolerance, because `today` is in UTC.
        if channel.measured_on and (channel.measured_on - today).days > 1:
            raise InvalidError(
                f"The date of the {get_platform(channel.platform).label} figures, "
                f"{channel.measured_on}, is in the future."
            )
        measured_on = channel.measured_on or stored_dates.get((channel.platform, *figures)) or today
        has_figures = any(figure is not None for figure in figures)
        channels.append(
            channel.model_copy(update={"measured_on": measured_on if has_figures else None})
        )
    return kit.model_copy(update={"channels": tuple(channels)})
