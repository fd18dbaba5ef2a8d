"""Estimates an initial rate from audience size. It is a heuristic, not market data."""

from typing import Annotated

from pydantic import AfterValidator, Field

from zagent.domain.core.money import format_money
from zagent.domain.core.values import Value
from zagent.domain.mandates.mandate import ListedFormat, Rate
from zagent.domain.terms.formats import get_format

ESTIMATE_CURRENCY = "USD"
MIN_ASK = 5000
FLOOR_PERCENT = 70
_ROUNDING_STEP = 500

# For each format: US cents per 1,000 audience members, and the name of the audience.
CENTS_PER_THOUSAND = {
    "instagram_reel": (1500, "followers"),
    "instagram_post": (1000, "followers"),
    "instagram_carousel": (1200, "followers"),
    "instagram_story": (500, "followers"),
    "tiktok_video": (1000, "followers"),
    "youtube_video": (4000, "subscribers"),
    "youtube_integration": (2000, "subscribers"),
    "youtube_short": (1000, "subscribers"),
    "x_post": (200, "followers"),
    "facebook_post": (500, "followers"),
    "linkedin_post": (2000, "followers"),
    "snapchat_story": (500, "followers"),
    "pinterest_pin": (500, "followers"),
    "podcast_ad": (2500, "listeners an episode"),
    "newsletter_ad": (2500, "subscribers"),
    "blog_post": (1000, "readers a month"),
}


def _validate_estimable_format(name: str) -> str:
    if name not in CENTS_PER_THOUSAND:
        raise ValueError(f"the price of {get_format(name).plural} does not follow from an audience")
    return name


def _divide_and_round(numerator: int, denominator: int) -> int:
    step = _ROUNDING_STEP * denominator
    return (numerator + step // 2) // step * _ROUNDING_STEP


class Estimate(Value):
    format: Annotated[ListedFormat, AfterValidator(_validate_estimable_format)]
    audience: Annotated[int, Field(strict=True, ge=1, le=10**9)]

    @property
    def rate(self) -> Rate:
        ask = max(
            MIN_ASK, _divide_and_round(self.audience * CENTS_PER_THOUSAND[self.format][0], 1000)
        )
        return Rate(format=self.format, ask=ask, floor=_divide_and_round(ask * FLOOR_PERCENT, 100))

    @property
    def explanation(self) -> str:
        cents, audience_label = CENTS_PER_THOUSAND[self.format]
        price, ask, floor, step, min_ask = (
            format_money(amount, ESTIMATE_CURRENCY)
            for amount in (cents, self.rate.ask, self.rate.floor, _ROUNDING_STEP, MIN_ASK)
        )
        return (
            f"Estimate for one {get_format(self.format).label}, in US dollars: "
            f"{self.audience:,} {audience_label} ÷ 1,000 × {price} gives an ask of {ask} (to the "
            "nearest "
            f"{step}, at least {min_ask}), and {FLOOR_PERCENT}% of that a floor of {floor}. "
            "This is a rule of thumb, not market data."
        )
