"""Transfers a guest's interview to their account at sign-in."""

from zagent.actions.memory.distil import enqueue_interview_distil
from zagent.domain.accounts.accounts import Account
from zagent.domain.onboarding.interviews import merge_profiles
from zagent.domain.rooms.goals import SETUP
from zagent.store import rooms
from zagent.store.accounts import revoke_credentials
from zagent.store.core.transaction import Transaction
from zagent.store.onboarding import interviews


def claim_interview(tx: Transaction, account: Account, guest_id: str) -> None:
    guest_interview = interviews.find_latest_interview(tx, guest_id, account.role)
    room = guest_interview and rooms.lock_room(tx, guest_interview.room_id)
    if not room or room.host_id != guest_id:
        return
    pane = rooms.get_pane(tx, room.id, "host")
    interview = interviews.interviews.get_or_raise(tx, room.id)
    rooms.rooms.update(tx, room, host_id=account.id, guest=False)
    rooms.panes.update(tx, pane, account_id=account.id)
    profile = merge_profiles(account.profile, interview.answers.profile)
    answers = interview.answers.with_changes(profile=profile)
    interviews.interviews.update(tx, interview, answers=answers, revision=interview.revision + 1)
    if welcome_room := rooms.find_hosted_room(tx, guest_id, "welcome"):
        rooms.rooms.delete(tx, welcome_room)
    if not rooms.list_account_rooms(tx, [guest_id], limit=1):
        revoke_credentials(tx, guest_id, "session", "token")
    # Anyone can request a link for any address, so an account in use waits for its owner to
    # confirm.
    is_new_account = not account.mandate_version and not account.memory_version
    if is_new_account and pane.goals.get(SETUP) == "met":
        enqueue_interview_distil(tx, room)
