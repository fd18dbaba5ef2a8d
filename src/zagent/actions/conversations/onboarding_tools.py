"""Tool call handlers for the welcome and onboarding personas.

They change the interview's answers, never the account's profile or mandate.
"""

from decimal import Decimal

from zagent.actions.core.notifications import append_receipt
from zagent.actions.memory.distil import enqueue_interview_distil
from zagent.agents.setup_tools import EstimateRate, NoteProfile, NoteRules, RouteTo
from zagent.domain.accounts.accounts import Profile
from zagent.domain.conversations.views import View
from zagent.domain.core.errors import InvalidError
from zagent.domain.mandates.changes import apply_mandate_patch, describe_mandate_changes
from zagent.domain.onboarding.interviews import Interview, apply_estimate
from zagent.domain.onboarding.rate_estimates import Estimate
from zagent.domain.rooms.goals import SETUP, GoalRuling
from zagent.domain.rooms.message_data import NoticeFields
from zagent.domain.rooms.rooms import Room
from zagent.store import rooms
from zagent.store.core.transaction import Transaction
from zagent.store.onboarding.interviews import interviews, update_interview_answers
lazy from zagent.domain.core.amounts import extract_amounts

_ONBOARDING_LINK_LABELS = {
    "talent": "Set up my agent",
    "brand": "Set up my brand",
    "agency": "Set up my agency",
}


def append_onboarding_link(tx: Transaction, room: Room, view: View, call: RouteTo) -> None:
    link = NoticeFields(href=f"/onboarding/{call.role}", label=_ONBOARDING_LINK_LABELS[call.role])
    append_receipt(tx, room.id, "host", f"Next: a short {call.role} set-up.", **link)


def _get_room_interview(tx: Transaction, room: Room) -> Interview:
    interview = interviews.get(tx, room.id)
    if interview is None:
        raise InvalidError("A demo room cannot set up a real account.")
    return interview


def _list_user_texts(view: View, interview: Interview) -> list[str]:
    message_texts = [message.text for message in view.messages if message.is_from_pane_owner]
    return [interview.answers.said_at_welcome, *message_texts]


def _normalize_text(text: str) -> str:
    return f" {' '.join(text.casefold().split())} "


def save_profile_answers(tx: Transaction, room: Room, view: View, call: NoteProfile) -> None:
    """Merge the call's profile fields into the answers.

    A new name must occur in the user's own text.
    """
    interview = _get_room_interview(tx, room)
    answers, values = interview.answers, call.to_json()
    name = values.pop("name", answers.name)
    if name != answers.name and not any(
        _normalize_text(name).strip() in _normalize_text(text)
        for text in _list_user_texts(view, interview)
    ):
        name = answers.name
        append_receipt(
            tx, room.id, "host", f"Your name stays {name}. To change it, type the new one."
        )
    profile = Profile.model_validate(answers.profile.to_json() | values)
    update_interview_answers(tx, interview, answers.with_changes(name=name, profile=profile))


def save_mandate_answers(tx: Transaction, room: Room, view: View, call: NoteRules) -> None:
    interview = _get_room_interview(tx, room)
    old_mandate = interview.answers.mandate
    new_mandate = apply_mandate_patch(old_mandate, call.change)
    if new_mandate != old_mandate:
        update_interview_answers(tx, interview, interview.answers.with_changes(mandate=new_mandate))
        change_summary = "; ".join(describe_mandate_changes(old_mandate, new_mandate))
        append_receipt(
            tx, room.id, "host", f"Noted, for you to confirm at the end. {change_summary}."
        )


def estimate_rate(tx: Transaction, room: Room, view: View, call: EstimateRate) -> None:
    """Add a rate estimate to the answers. The audience size must occur in the user's own text."""
    interview = _get_room_interview(tx, room)
    if not any(
        Decimal(call.audience) in extract_amounts(text)
        for text in _list_user_texts(view, interview)
    ):
        raise InvalidError("An estimate needs the size of your audience. Type it as a number.")
    answers, explanation = apply_estimate(interview.answers, Estimate(**call.to_json()))
    update_interview_answers(tx, interview, answers)
    append_receipt(tx, room.id, "host", explanation)


def apply_setup_ruling(tx: Transaction, room: Room, ruling: GoalRuling) -> None:
    if ruling != "met":
        return
    interview = _get_room_interview(tx, room)
    if not room.guest and rooms.get_pane(tx, room.id, "host").goals[SETUP] != "met":
        enqueue_interview_distil(tx, room)
    if not interview.confirmed:
        link = NoticeFields(href=f"/onboarding/{interview.role}/review", label="Review and confirm")
        append_receipt(tx, room.id, "host", "Nothing is published until you confirm it.", **link)
