"""Links from an email to the web page.

No link in a thread signs anyone in to an account, because threads get forwarded.
"""

from dataclasses import dataclass

from zagent.actions.accounts.authentication import SignIn, request_sign_in
from zagent.actions.channels.links import build_room_path
from zagent.actions.channels.recipients import get_user_id
from zagent.actions.core.authorization import Actor, authorize_account, authorize_room
from zagent.actions.core.brand_people import is_same_person, load_brand_people
from zagent.domain.core.errors import NotFoundError
from zagent.domain.rooms.participants import Participant
from zagent.domain.rooms.rooms import Room
from zagent.store.accounts import accounts
from zagent.store.channels import mail
from zagent.store.core.transaction import Transaction
from zagent.store.participants import find_active_participant, find_participant_by_token
from zagent.store.rooms import rooms


@dataclass(frozen=True)
class ThreadLinkTarget:
    room: Room
    talent: str
    address: str
    participant: Participant | None = None


def find_participant_path(tx: Transaction, room: Room, address: str) -> str | None:
    """Return the page at which the participant with `address` can request a sign-in link."""
    participant = find_active_participant(tx, room.id, address)
    return f"/mail/open/{participant.token}" if participant else None


def resolve_thread_link(tx: Transaction, token: str) -> ThreadLinkTarget:
    if participant := find_participant_by_token(tx, token):
        room = rooms.get_or_raise(tx, participant.room_id)
        talent_name = accounts.get_or_raise(tx, room.host_id).name
        return ThreadLinkTarget(room, talent_name, participant.email, participant)
    thread = mail.find_thread_by_token(tx, "cc_token", token)
    if thread is None or thread.address is None:
        raise NotFoundError("conversation")
    room = rooms.get_or_raise(tx, thread.room_id)
    return ThreadLinkTarget(room, accounts.get_or_raise(tx, room.host_id).name, thread.address)


def request_room_sign_in(tx: Transaction, token: str, client: str) -> None:
    """Email a participant or a guest a sign-in link. A guest's also claims the room."""
    target = resolve_thread_link(tx, token)
    if target.participant:
        request = SignIn(email=target.address, name=target.participant.name, role="brand")
        request_sign_in(
            tx, request, client, None, build_room_path(target.room), is_participant=True
        )
        return
    guest = accounts.get_or_raise(tx, target.room.get_account_id("visitor"))
    request = SignIn(email=target.address, name=guest.name, role="brand")
    request_sign_in(tx, request, client, Actor(guest), build_room_path(target.room))


def download_original_email(tx: Transaction, actor: Actor, mail_id: str) -> bytes:
    """Return the raw email only to whoever owns the secret addresses in it."""
    original = mail.originals.get(tx, mail_id)
    if original is None:
        raise NotFoundError("email")
    if original.room_id:
        access = authorize_room(tx, actor, original.room_id, resource_name="email")
        is_reader = original.user_id == get_user_id(actor) if original.user_id else not access.grant
        is_owner = access.side == original.side and is_reader and access.has_permission("person")
        if access.side == "visitor" and actor.user:
            contact = load_brand_people(tx, access.room).contact
            is_owner = is_owner and is_same_person(access.room, contact, actor.user)
    else:
        is_owner = (
            original.account_id == actor.account.id
            and original.user_id in (None, get_user_id(actor))
            and authorize_account(tx, actor).has_permission("person")
        )
    if not is_owner:
        raise NotFoundError("email")
    return mail.load_raw_email(tx, mail_id)
