"""Hand-overs: a host-side user emails a brand and copies the agent."""

from collections.abc import Sequence

from zagent.actions.accounts.accounts import create_guest
from zagent.actions.assets.sharing import share_host_uploads
from zagent.actions.channels.mail.preparation import (
    PreparedEmail,
    format_sender_name,
    list_cc_recipients,
)
from zagent.actions.channels.mail.threads import ensure_thread, extend_thread
from zagent.actions.channels.recipients import get_user_id, list_talent_addresses
from zagent.actions.conversations.messages import enqueue_reply
from zagent.actions.core import rate_limits
from zagent.actions.core.authorization import Actor, authorize_room, has_deleted_party
from zagent.actions.core.events import DealActivityRecorded, emit_event
from zagent.actions.core.model_selection import is_persona_enabled
from zagent.actions.core.notifications import append_action_receipt, get_party_name
from zagent.actions.deals.reply_drafts import insert_agent_draft
from zagent.actions.rooms.cards import discard_drafts
from zagent.actions.rooms.rooms import create_room
from zagent.domain.accounts.accounts import Account
from zagent.domain.channels.handovers import Handover
from zagent.domain.deals.reply_drafts import PendingReply
from zagent.domain.rooms.message_data import NoticeFields
from zagent.domain.rooms.rooms import Message, Room
from zagent.gateways.mail.address import Address
from zagent.gateways.mail.inbound import InboundMail
from zagent.store import rooms
from zagent.store.channels import mail as mail_store
from zagent.store.channels.handovers import handovers, list_visitor_threads
from zagent.store.core.transaction import Transaction

MAX_HANDOVERS_PER_DAY = 100
"""Per user."""


def list_addressees(
    tx: Transaction, mail: InboundMail, sender: str, account_ids: Sequence[str]
) -> list[Address]:
    """Return the recipients outside the host side, the most likely brand contact first."""
    host_addresses = [
        address for account_id in account_ids for address in list_talent_addresses(tx, account_id)
    ]
    names = {recipient.email: recipient.name for recipient in (*mail.cc, *mail.to)}
    addresses = list_cc_recipients(tx, mail, sender, *host_addresses)
    # Someone at the sender's own domain is more likely a colleague than the brand.
    addresses.sort(key=lambda address: address.rpartition("@")[2] == sender.rpartition("@")[2])
    return [Address(address, names[address]) for address in addresses]


def find_continued_room(
    tx: Transaction, talent_id: str, mail: InboundMail, addressees: Sequence[Address]
) -> Room | None:
    """Return the room whose thread `mail` continues, or an addressee's unanswered lead."""
    for thread in list_visitor_threads(tx, talent_id, [address.email for address in addressees]):
        room = rooms.lock_room(tx, thread.room_id)
        is_continued = not set(thread.references).isdisjoint(mail.references)
        is_open = not (room.is_blocked or has_deleted_party(tx, room))
        if is_open and (is_continued or (thread.held and room.guest)):
            return room
    return None


def create_handover_room(
    tx: Transaction, actor: Actor, talent: Account, addressees: Sequence[Address]
) -> Room:
    """The brand is a guest until it answers from its own mailbox."""
    rate_limits.consume_rate_limit(
        tx, f"handovers:{get_user_id(actor)}", MAX_HANDOVERS_PER_DAY, "day", "hand-overs"
    )
    contact, *cc_recipients = addressees
    guest = create_guest(tx, format_sender_name(contact))
    room = create_room(tx, "deal", talent, guest, is_reviewed=True)
    mail_store.threads.update(
        tx,
        ensure_thread(tx, room, "visitor"),
        address=contact.email,
        cc=[recipient.email for recipient in cc_recipients],
        held=True,
    )
    return room


def post_email_to_brand(
    tx: Transaction, actor: Actor, prepared_email: PreparedEmail, room: Room, mail_id: str
) -> None:
    """Record an email that the brand received from `actor`, and keep `actor` in the thread's Cc.

    If the agent has not written to the brand yet, its first reply is drafted for review.
    """
    access = authorize_room(tx, actor, room.id, "emailed the brand, copying the agent")
    thread, user_id = ensure_thread(tx, room, "visitor"), get_user_id(actor)
    is_handover = thread.held and room.guest
    # The original stays on the host side, because its headers can contain a secret address.
    prepared_email.save_original(tx, mail_id, "host", room.id)
    extend_thread(tx, thread, prepared_email.thread_ids, prepared_email.subject)
    if not handovers.get(tx, room.id, user_id):
        handovers.insert(tx, Handover(room.id, user_id, prepared_email.mail.message_id))
    data = prepared_email.build_message_data(mail_id)
    receipt_fields = NoticeFields(mail=data.pop("mail")) if "mail" in data else NoticeFields()
    data |= {"name": access.attribution.label, "channel": "email", "on_page": True}
    if is_handover:
        data["handover"] = True
    data = {**data, **share_host_uploads(tx, room, prepared_email.uploads)}
    text = prepared_email.new_text or "Sent an email."
    message = rooms.append_pane_message(
        tx,
        room.id,
        "visitor",
        "person",
        "own_words",
        text,
        data,
        attribution=access.attribution,
    )
    brand_name = get_party_name(tx, room, "visitor")
    verb = "Handed over the thread with" if is_handover else "Emailed"
    append_action_receipt(
        tx, access, f"{verb} {brand_name}, at {thread.address}.", **receipt_fields
    )
    emit_event(tx, DealActivityRecorded(room))
    if is_handover:
        rooms.rooms.update(tx, room, is_reviewed=True)
        mail_store.threads.update(tx, thread, held=False)
        discard_drafts(tx, room, "host", "own_words", "message", "reply")
        _draft_first_reply(tx, room, message)


def _draft_first_reply(tx: Transaction, room: Room, message: Message) -> None:
    if room.paused:
        return
    if is_persona_enabled(tx, room, "visitor"):
        rooms.panes.update(tx, rooms.get_pane(tx, room.id, "visitor"), asked_seq=message.seq)
        enqueue_reply(tx, room, "visitor")
        return
    text = (
        f"Thanks for the introduction. I look after {get_party_name(tx, room, 'host')}'s brand "
        "deals, and can take it from here. Could you send what you have in mind: the content, the "
        "dates, how it would be used and your budget?"
    )
    reply = PendingReply(first_seq=message.seq, last_seq=message.seq, is_from_persona=True)
    insert_agent_draft(tx, room, "reply", text, reply)
