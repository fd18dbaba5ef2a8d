"""The last onboarding step: previewing the interview's changes and confirming them."""

from dataclasses import dataclass, replace

from zagent.actions.accounts.accounts import publish_profile
from zagent.actions.accounts.members import rename_user
from zagent.actions.core.authorization import AccountAccess, Actor, require_role
from zagent.actions.core.notifications import append_receipt
from zagent.actions.mandates.mandates import set_mandate
from zagent.actions.memory.distil import enqueue_interview_distil
from zagent.actions.onboarding.interviews import get_own_interview
from zagent.actions.rooms.goals import set_goal
from zagent.domain.accounts.accounts import Account
from zagent.domain.core.errors import ConflictError, InvalidError
from zagent.domain.mandates.changes import describe_mandate_changes
from zagent.domain.mandates.mandate import Mandate
from zagent.domain.onboarding.interviews import Interview, SignupRole, merge_mandates
from zagent.domain.rooms.goals import SETUP
from zagent.store import mandates
from zagent.store.accounts import accounts
from zagent.store.core.transaction import Transaction
from zagent.store.onboarding.interviews import interviews


@dataclass(frozen=True)
class OnboardingReview:
    interview: Interview
    account: Account
    mandate: Mandate | None
    """The mandate after confirmation, or None if it would not change."""
    mandate_lines: list[str]
    has_mandate: bool
    has_rates: bool
    """Whether the account's current mandate has a rate."""
    merge_error: str | None
    """Why the answers cannot be merged into the account's existing mandate."""
    needs_user_name: bool
    """Whether the user still has the name of the company that they signed up as."""

    @property
    def stamp(self) -> str:
        """A version tag that changes whenever the reviewed data changes."""
        return f"{self.interview.room_id}.{self.interview.revision}.{self.account.mandate_version}"


def load_onboarding_review(tx: Transaction, actor: Actor, role: SignupRole) -> OnboardingReview:
    _, interview = get_own_interview(tx, actor, role)
    account = accounts.get_or_raise(tx, actor.account.id, lock=True)
    interview_mandate = interview.answers.mandate
    current_mandate = mandates.find_current_mandate(tx, account)
    new_mandate = None
    merge_error = None
    try:
        new_mandate = (
            merge_mandates(current_mandate, interview_mandate) if interview_mandate else None
        )
    except InvalidError as error:
        merge_error = error.detail
    new_mandate = None if new_mandate == current_mandate else new_mandate
    change_lines = describe_mandate_changes(current_mandate, new_mandate) if new_mandate else []
    return OnboardingReview(
        interview,
        account,
        new_mandate,
        change_lines,
        current_mandate is not None,
        bool(current_mandate and current_mandate.rates),
        merge_error,
        role != "talent" and actor.user is not None and actor.user.name == account.name,
    )


def confirm_onboarding(
    tx: Transaction,
    actor: Actor,
    role: SignupRole,
    stamp: str,
    change_mandate: bool = False,
    user_name: str | None = None,
) -> OnboardingReview:
    """Publish the interview's profile and save its mandate, if `stamp` matches the current review.

    An existing mandate is changed only if `change_mandate` is true.
    """
    require_role(actor, role)
    AccountAccess(actor, actor.account, None).require_permission("person")
    room, interview = get_own_interview(tx, actor, role)
    current_review = load_onboarding_review(tx, actor, role)
    if interview.confirmed:
        return current_review
    if stamp != current_review.stamp:
        raise ConflictError(
            "This has changed since you opened it. Look it over again.", code="stale"
        )
    owner = replace(actor, acting_for=None)  # An agency onboards its own account.
    if user_name:
        rename_user(tx, owner, user_name)
    publish_profile(tx, owner, interview.answers.name, interview.answers.profile)
    if current_review.mandate and (change_mandate or not current_review.has_mandate):
        set_mandate(tx, owner, current_review.mandate)
    accounts.update(tx, current_review.account, is_published=True)
    interviews.update(tx, interview, confirmed=True)
    set_goal(tx, room, "host", SETUP, "met")
    append_receipt(tx, room.id, "host", "You confirmed your set-up.")
    enqueue_interview_distil(tx, room)
    return load_onboarding_review(tx, actor, role)
