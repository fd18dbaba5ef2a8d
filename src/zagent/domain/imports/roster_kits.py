"""The roster fields of a media kit, and conversion to and from kits."""

from collections.abc import Mapping
from typing import Any

from zagent.domain.media_kits.media_kit import KitChannel, MediaKit
from zagent.domain.media_kits.platforms import PLATFORMS

KIT_FIELDS = {
    "headline": "Headline",
    **{
        f"{name}.{attribute}": f"{platform.label} {label}"
        for name, platform in PLATFORMS.items()
        for attribute, label in (
            ("account", "account"),
            ("follower_count", platform.audience_noun),
            ("average_view_count", "average views"),
            ("engagement_percent", "engagement"),
        )
    },
}
"""The label of each field. An `account` is a URL or a handle."""


def flatten_media_kit(kit: MediaKit) -> dict[str, Any]:
    """Return the fields of `kit` that a roster can set, from each platform's first channel."""
    values: dict[str, Any] = {"headline": kit.headline}
    for channel in reversed(kit.channels):
        attributes = {**dict(channel), "account": channel.url or channel.handle}
        values |= {f"{channel.platform}.{name}": value for name, value in attributes.items()}
    return {
        field: value
        for field, value in values.items()
        if field in KIT_FIELDS and value not in (None, "")
    }


def merge_media_kit(kit: MediaKit, values: Mapping[str, Any]) -> MediaKit:
    """Return `kit` overridden by the kit fields of `values`. Changed figures lose their date."""
    channels = [dict(channel) for channel in kit.channels]
    for field, value in values.items():
        platform, _, attribute = field.partition(".")
        if not attribute or field not in KIT_FIELDS:
            continue
        channel = next((channel for channel in channels if channel["platform"] == platform), None)
        if channel is None:
            channels.append(channel := {"platform": platform})
        if attribute != "account":
            channel |= {attribute: value, "measured_on": None}
        else:
            channel |= {"url": value} if "://" in value else {"handle": value, "url": ""}
    return MediaKit.model_validate(
        {
            **dict(kit),
            "headline": values.get("headline", kit.headline),
            "channels": [KitChannel.model_validate(channel) for channel in channels],
        }
    )
