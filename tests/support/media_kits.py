"""A full media kit and a photo."""

import io

from PIL import Image

REEL = {"format": "instagram_reel", "quantity": 1}
MEDIA_KIT = {
    "headline": "Trail runner and strength coach",
    "location": "Boulder, Colorado",
    "audience": "68% women aged 25 to 34, mostly in the US and Canada.",
    "channels": [
        {
            "platform": "instagram",
            "handle": "mara",
            "follower_count": 412000,
            "engagement_percent": 4.8,
            "measured_on": "2026-12-01",
        },
        {
            "platform": "youtube",
            "handle": "maravale",
            "follower_count": 1250000,
            "average_view_count": 96000,
            "measured_on": "2026-12-01",
        },
        {"platform": "newsletter", "follower_count": 18500, "measured_on": "2026-11-15"},
    ],
    "past_work": [
        {
            "title": "100 miles in one pair",
            "brand": "Ridgeline",
            "result": "2.1M views, and the shoe sold out in a week.",
            "url": "https://example.com/ridgeline",
        },
        {"title": "Race-week breakfasts", "brand": "Oat & Co", "result": "3,400 sign-ups."},
    ],
    "brands": ["Ridgeline", "Oat & Co", "Summit Labs", "Halo Sleep"],
    "packages": [
        {"name": "One Reel", "deliverables": [REEL], "publishes_price": True},
        {
            "name": "Launch",
            "description": "Two Reels that you can run as ads.",
            "deliverables": [REEL | {"quantity": 2}],
            "paid_usage_days": 180,
            "publishes_price": True,
        },
        {"name": "Ambassador", "deliverables": [REEL | {"quantity": 6}], "exclusivity_days": 90},
    ],
}


def build_photo():
    """Return a 1200 by 900 JPEG whose EXIF data and comment contain `secret`."""
    gradient = Image.linear_gradient("L")
    image = Image.merge("RGB", (gradient, gradient.rotate(90), Image.radial_gradient("L")))
    exif, buffer = Image.Exif(), io.BytesIO()
    exif[0x010E] = "secret place"
    image.resize((1200, 900)).save(buffer, "JPEG", exif=exif, comment="secret comment")
    return buffer.getvalue()
