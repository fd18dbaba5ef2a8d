"""Answers from an onboarding interview or form. They apply only after confirmation."""

from dataclasses import dataclass
from typing import Literal, get_args

from zagent.domain.accounts.accounts import Profile
from zagent.domain.core.values import Name, Prose, Value
from zagent.domain.mandates.changes import MandatePatch, apply_mandate_patch
from zagent.domain.mandates.mandate import Mandate
from zagent.domain.onboarding.rate_estimates import ESTIMATE_CURRENCY, Estimate

SignupRole = Literal["talent", "brand", "agency"]
SIGNUP_ROLES: tuple[SignupRole, ...] = get_args(SignupRole)

_PATCH_FIELD_BY_LIST = {
    "banned_categories": "ban_categories",
    "banned_brands": "ban_brands",
    "blackouts": "add_blackouts",
    "other_rules": "add_rules",
}


class Answers(Value):
    name: Name
    profile: Profile = Profile()
    mandate: Mandate | None = None
    estimates: tuple[Estimate, ...] = ()
    said_at_welcome: Prose = ""

    def with_changes(self, **changes: object) -> Answers:
        return Answers.model_validate(dict(self) | changes)

    @property
    def active_estimates(self) -> list[Estimate]:
        """The estimates whose ask still equals the mandate's rate."""
        mandate = self.mandate
        if mandate is None or mandate.currency != ESTIMATE_CURRENCY:
            return []
        asks = {rate.format: rate.ask for rate in mandate.rates}
        return [
            estimate
            for estimate in self.estimates
            if asks.get(estimate.format) == estimate.rate.ask
        ]


@dataclass(slots=True)
class Interview:
    room_id: str
    role: SignupRole
    answers: Answers
    revision: int = 1
    """Incremented when `answers` change, so that a confirmation applies only to what was shown."""
    confirmed: bool = False


def apply_estimate(answers: Answers, estimate: Estimate) -> tuple[Answers, str]:
    """Return the answers with the estimated rate, and a message for the talent.

    The answers are unchanged if they use another currency or the talent has stated this rate.
    """
    mandate, format_name = answers.mandate, estimate.format
    if mandate and mandate.currency != ESTIMATE_CURRENCY:
        advice = f"It is not converted: give your own figure in {mandate.currency}."
        return answers, f"{estimate.explanation} {advice}"
    estimated_formats = {existing_estimate.format for existing_estimate in answers.active_estimates}
    if mandate and mandate.find_rate(format_name) and format_name not in estimated_formats:
        return answers, f"{estimate.explanation} The rate that you gave stays as it is."
    patch = MandatePatch.model_validate(
        {"currency": ESTIMATE_CURRENCY, "rates": [estimate.rate.to_json()]}
    )
    other_estimates = [
        existing_estimate
        for existing_estimate in answers.estimates
        if existing_estimate.format != format_name
    ]
    new_answers = answers.with_changes(
        mandate=apply_mandate_patch(mandate, patch), estimates=[*other_estimates, estimate]
    )
    return new_answers, estimate.explanation


def merge_profiles(current_profile: Profile, new_profile: Profile) -> Profile:
    boundaries = tuple(dict.fromkeys((*current_profile.boundaries, *new_profile.boundaries)))
    return Profile(
        bio=new_profile.bio or current_profile.bio,
        site=new_profile.site or current_profile.site,
        boundaries=boundaries[:30],
    )


def merge_mandates(current_mandate: Mandate | None, new_mandate: Mandate) -> Mandate:
    """Apply the non-default fields of `new_mandate` to `current_mandate`."""
    if current_mandate is None:
        return new_mandate
    stated_fields = new_mandate.model_dump(mode="json", exclude_defaults=True)
    patch = {_PATCH_FIELD_BY_LIST.get(name, name): value for name, value in stated_fields.items()}
    return apply_mandate_patch(current_mandate, MandatePatch.model_validate(patch))
