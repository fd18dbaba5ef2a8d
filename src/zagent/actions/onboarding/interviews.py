"""Starts a welcome chat or an interview for a guest or a signed-in user, and saves its answers."""

from zagent.actions.accounts.accounts import create_guest
from zagent.actions.accounts.credentials import issue_session
from zagent.actions.conversations.messages import post_message
from zagent.actions.core import rate_limits
from zagent.actions.core.authorization import Actor, require_role
from zagent.actions.rooms.rooms import create_room
from zagent.domain.accounts.accounts import Account
from zagent.domain.core.errors import ForbiddenError, NotFoundError
from zagent.domain.onboarding.interviews import Answers, Interview, SignupRole
from zagent.domain.rooms.rooms import Room, RoomKind
from zagent.store import rooms
from zagent.store.core.columns import generate_id
from zagent.store.core.transaction import Transaction
from zagent.store.onboarding import interviews
from zagent.store.onboarding.interviews import update_interview_answers

_MAX_WELCOME_MESSAGES = 6
_MAX_WELCOME_CHARS = 2000

_FIRST_QUESTIONS: dict[SignupRole, str] = {
    "talent": "To start: what do you do, and who follows you?",
    "brand": "To start: what do you sell, and who is it for?",
    "agency": "To start: what kind of talent do you represent?",
}
_FOLLOW_UP_QUESTION = "I have what you wrote a moment ago. What else should I know about your work?"


def _get_account_or_create_guest(
    tx: Transaction, actor: Actor | None
) -> tuple[Account, str | None]:
    """Return the actor's account, or a new guest account with its session token."""
    if actor:
        return actor.account, None
    guest = create_guest(tx)
    return guest, issue_session(tx, guest.id)


def _create_rate_limited_room(
    tx: Transaction, kind: RoomKind, account: Account, client: str
) -> Room:
    if account.role == "guest":
        rate_limits.consume_guest_room_quota(tx, client)
    return create_room(tx, kind, account)


def find_welcome_room(tx: Transaction, actor: Actor | None) -> Room | None:
    return rooms.find_hosted_room(tx, actor.account.id, "welcome") if actor else None


def post_welcome_message(
    tx: Transaction, actor: Actor | None, text: str, client: str
) -> str | None:
    """Post `text` to the visitor's welcome room.

    Return the session token if a guest was created.
    """
    if actor:
        require_role(actor, "guest")
    guest, session = _get_account_or_create_guest(tx, actor)
    room = find_welcome_room(tx, actor) or _create_rate_limited_room(tx, "welcome", guest, client)
    post_message(tx, Actor(guest), room.id, text, generate_id("greeting"))
    return session


def find_interview(tx: Transaction, actor: Actor | None, role: SignupRole) -> Interview | None:
    if actor and actor.account.role not in ("guest", role):
        raise ForbiddenError(
            f"This set-up is for {role} accounts, and you are signed in to {actor.account.name}’s "
            f"{actor.account.role} account. Sign out to make one with another address.",
            code="other_role",
        )
    return interviews.find_latest_interview(tx, actor.account.id, role) if actor else None


def get_own_interview(tx: Transaction, actor: Actor, role: SignupRole) -> tuple[Room, Interview]:
    """Return the actor's interview and its room, locking the room in a write transaction."""
    interview = find_interview(tx, actor, role)
    room = interview and rooms.lock_room(tx, interview.room_id)
    if not room or room.host_id != actor.account.id:
        raise NotFoundError("interview")
    return room, interviews.interviews.get_or_raise(tx, room.id)


def _load_welcome_text(tx: Transaction, actor: Actor | None) -> str:
    """Return the end of what the user wrote in the welcome chat."""
    room = find_welcome_room(tx, actor)
    recent_messages = (
        rooms.list_visible_messages(tx, room.id, "host", _MAX_WELCOME_MESSAGES) if room else []
    )
    return "\n".join(message.text for message in recent_messages if message.is_from_pane_owner)[
        -_MAX_WELCOME_CHARS:
    ]


def save_form_answers(
    tx: Transaction, actor: Actor | None, role: SignupRole, client: str, /, **form_values: object
) -> tuple[Interview, str | None]:
    """Save `form_values` to the interview. The first save creates it, and requires a name."""
    if actor and find_interview(tx, actor, role):
        _, interview = get_own_interview(tx, actor, role)
        update_interview_answers(tx, interview, interview.answers.with_changes(**form_values))
        return interview, None
    account, session = _get_account_or_create_guest(tx, actor)
    defaults = {"profile": account.profile, "said_at_welcome": _load_welcome_text(tx, actor)}
    answers = Answers.model_validate(defaults | form_values)
    room = _create_rate_limited_room(tx, "onboarding", account, client)
    question = _FOLLOW_UP_QUESTION if answers.said_at_welcome else _FIRST_QUESTIONS[role]
    greeting = f"Welcome, {answers.name}. This takes a few minutes. {question}"
    rooms.append_pane_message(tx, room.id, "host", "agent", "chat", greeting)
    return interviews.interviews.insert(tx, Interview(room.id, role, answers)), session
