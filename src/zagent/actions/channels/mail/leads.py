"""Leads: brand emails that a talent or an agency forwarded or labelled.

Their content appears only in the host pane.
"""

from collections.abc import Sequence

from zagent.actions.accounts.accounts import create_guest
from zagent.actions.assets.sharing import append_chat_message
from zagent.actions.channels.addresses import find_server_addresses
from zagent.actions.channels.mail.preparation import (
    MAX_QUOTED_CHARS,
    PreparedEmail,
    format_sender_name,
    is_valid_recipient,
    list_cc_recipients,
    sanitize_email_text,
)
from zagent.actions.channels.mail.threads import ensure_thread, extend_thread
from zagent.actions.channels.outbox import route_replies_to_channel
from zagent.actions.channels.recipients import (
    get_user_id,
    list_member_addresses,
    list_talent_addresses,
)
from zagent.actions.conversations.messages import post_message
from zagent.actions.core.authorization import (
    Actor,
    RoomAccess,
    authorize_account,
    authorize_room,
    require_role,
)
from zagent.actions.core.events import DealActivityRecorded, emit_event
from zagent.actions.core.model_selection import is_persona_enabled
from zagent.actions.core.notifications import append_receipt, send_notification
from zagent.actions.deals.drafts import release_draft
from zagent.actions.rooms.cards import create_draft, discard_drafts
from zagent.actions.rooms.rooms import create_room
from zagent.domain.accounts.accounts import Account
from zagent.domain.assets.assets import Upload
from zagent.domain.channels.channels import Inbox, Lead, MailboxThread
from zagent.domain.channels.fraud_signs import list_fraud_signs
from zagent.domain.channels.verification import EmailVerification
from zagent.domain.core.email_addresses import normalize_address
from zagent.domain.core.errors import NotFoundError
from zagent.domain.deals.drafts import is_send_command
from zagent.domain.rooms.message_data import PersonData
from zagent.domain.rooms.rooms import Room
from zagent.gateways.mail.address import Address
from zagent.store import rooms
from zagent.store.channels import mail as mail_store
from zagent.store.channels.channels import channel_settings
from zagent.store.channels.leads import is_sender_blocked
from zagent.store.channels.mailbox_threads import mailbox_threads
from zagent.store.core.columns import generate_id
from zagent.store.core.transaction import Transaction

FIRST_REPLY = (
    "Thanks for getting in touch. My agent looks after my brand deals. Reply with what you have "
    "in mind (the content, the dates, how it would be used and your budget) and it will take it "
    "from there."
)


def create_lead_from_forward(
    tx: Transaction, actor: Actor, prepared_email: PreparedEmail, mail_id: str
) -> bool:
    """Create a lead from a forwarded email, or return False if it has no brand's email."""
    forward = prepared_email.parts.forwarded
    server_addresses = find_server_addresses(tx.settings)
    attached_email = forward and next(
        (
            candidate
            for candidate in prepared_email.mail.forwarded
            if candidate.body == forward.text
        ),
        None,
    )
    address = forward.address.lower() if forward else ""
    if attached_email and attached_email.reply_to:  # A contact form sends from its own address.
        address = attached_email.reply_to.email
    is_own_address = address in list_talent_addresses(tx, actor.account.id) or (
        server_addresses and server_addresses.is_server_address(address)
    )
    if not forward or is_own_address or not is_valid_recipient(address):
        return False
    if is_sender_blocked(tx, actor.account.id, [address]):
        return False
    lead = Lead(
        id=generate_id("ld"),
        owner_id=actor.account.id,
        name=format_sender_name(Address(address, forward.name)),
        address=address,
        subject=sanitize_email_text(forward.subject)[:200],
        text=sanitize_email_text(forward.text, MAX_QUOTED_CHARS),
        note=prepared_email.new_text,
        mail_id=mail_id,
        references=[*attached_email.references[-10:], attached_email.message_id]
        if attached_email
        else [],
        cc=[],
        created_at=tx.now,
    )
    _save_lead(tx, actor, lead, prepared_email)
    if lead.room_id:
        host_thread = ensure_thread(
            tx, rooms.lock_room(tx, lead.room_id), "host", get_user_id(actor)
        )
        extend_thread(tx, host_thread, prepared_email.thread_ids, prepared_email.subject)
    return True


def create_lead_from_label(
    tx: Transaction,
    actor: Actor,
    prepared_email: PreparedEmail,
    mail_id: str,
    inbox: Inbox,
) -> None:
    """Create a lead from a labelled email. The brand wrote all of it, so the lead has no note."""
    mail = prepared_email.mail
    address = (mail.reply_to or prepared_email.sender).email
    if is_sender_blocked(tx, actor.account.id, [address]):
        return
    if not is_valid_recipient(address) or address in list_talent_addresses(tx, actor.account.id):
        return
    excluded_addresses = (
        address,
        prepared_email.sender.email,
        *list_member_addresses(tx, actor.account.id),
        normalize_address(inbox.username),
        inbox.address,
        *(recipient.email for recipient in mail.to),
    )
    lead = Lead(
        id=generate_id("ld"),
        owner_id=actor.account.id,
        name=format_sender_name(Address(address, prepared_email.sender.name)),
        address=address,
        subject=prepared_email.subject,
        text=sanitize_email_text(mail.body, MAX_QUOTED_CHARS),
        note="",
        mail_id=mail_id,
        references=prepared_email.thread_ids[-10:],
        cc=list_cc_recipients(tx, mail, *excluded_addresses),
        inbox_id=inbox.id if inbox.address else None,
        created_at=tx.now,
    )
    _save_lead(tx, actor, lead, prepared_email)


def _save_lead(tx: Transaction, actor: Actor, lead: Lead, prepared_email: PreparedEmail) -> None:
    """Store the lead and its original email, and open its room if the account is a talent."""
    owner = actor.account
    lead.signs = list_fraud_signs(
        lead.name.partition(" (")[0],
        lead.address,
        lead.address,
        f"{lead.subject}\n{lead.text}",
        EmailVerification(),
    )
    mail_store.leads.insert(tx, lead)
    if owner.role == "talent":
        preferences = channel_settings.get(tx, owner.id)
        should_auto_reply = (
            bool(preferences and preferences.answer_leads)
            and prepared_email.mail.kind == "ordinary"
            and not lead.inbox_id
            and not lead.serious_signs
        )
        open_forwarded_lead(tx, actor, owner, lead, prepared_email.uploads, should_auto_reply)
    prepared_email.save_original(tx, lead.mail_id, "host", lead.room_id, owner.id)


def _ensure_lead_room(tx: Transaction, talent: Account, lead: Lead) -> Room:
    if existing_room_id := mail_store.find_lead_room_id(tx, talent.id, lead.address):
        return rooms.lock_room(tx, existing_room_id)
    room = create_room(
        tx, "deal", talent, create_guest(tx, lead.name), is_reviewed=bool(lead.inbox_id)
    )
    if lead.inbox_id:
        mailbox_threads.insert(tx, MailboxThread(room.id, lead.inbox_id))
    host_addresses = list_talent_addresses(tx, talent.id)
    cc_addresses = [address for address in lead.cc if address not in host_addresses]
    thread_values = {"subject": lead.subject, "references": lead.references, "cc": cc_addresses}
    mail_store.threads.update(
        tx, ensure_thread(tx, room, "visitor"), address=lead.address, held=True, **thread_values
    )
    return room


def open_forwarded_lead(
    tx: Transaction,
    actor: Actor,
    talent: Account,
    lead: Lead,
    uploads: Sequence[Upload],
    should_auto_reply: bool = False,
) -> Room:
    """Assign `lead` to `talent`, post it in the host pane, and draft the first reply if needed."""
    room, is_own = _ensure_lead_room(tx, talent, lead), actor.account.id == talent.id
    mail_store.leads.update(tx, lead, state="assigned", talent_id=talent.id, room_id=room.id)
    quoted_text = f"From: {lead.name} <{lead.address}>\nSubject: {lead.subject}\n\n{lead.text}"
    data = PersonData(set_apart=quoted_text, lead=lead.id)
    text = lead.note if lead.note and not is_send_command(lead.note) else "Passed on an email."
    if is_own:
        data["mail"] = lead.mail_id
        route_replies_to_channel(tx, room, "host", "email", get_user_id(actor))
    if is_persona_enabled(tx, room, "host"):
        post_message(
            tx, actor, room.id, text, lead.id, "email", uploads=uploads, data=data, shown_codes=()
        )
    else:
        # Without a model, posting the message normally would turn the private note into the draft.
        data["channel"] = "email"
        if not is_own:
            data["name"] = actor.account.name
        attribution = authorize_room(tx, actor, room.id).attribution
        note = append_chat_message(
            tx, room, "host", text, data, uploads=uploads, attribution=attribution
        )
        rooms.panes.update(tx, rooms.get_pane(tx, room.id, "host"), answered_seq=note.seq)
    thread = ensure_thread(tx, room, "visitor")
    subject_clause = f" about “{lead.subject}”" if lead.subject else ""
    if not thread.held:
        send_notification(
            tx,
            room,
            "host",
            f"Another email from {lead.name}{subject_clause} is in this conversation.",
        )
        return room
    cc_clause = f", copying {', '.join(thread.cc)}" if thread.cc else ""
    notification = (
        f"New lead: {lead.name}{subject_clause}. Replies go to {lead.address}{cc_clause}."
    )
    send_notification(
        tx, room, "host", f"{notification} They cannot see this side of the conversation."
    )
    draft = create_draft(tx, room, "host", "own_words", FIRST_REPLY)
    if should_auto_reply:
        release_draft(tx, RoomAccess(actor, talent, None, room, "host"), draft)
    return room


def lock_visible_lead(tx: Transaction, actor: Actor, lead_id: str) -> Lead:
    require_role(actor, "talent", "agency")
    lead = mail_store.find_visible_lead(tx, authorize_account(tx, actor).account.id, lead_id)
    if lead is None:
        raise NotFoundError("lead")
    if lead.room_id:
        rooms.lock_room(tx, lead.room_id)
    return mail_store.leads.get_or_raise(tx, lead_id, lock=True)


def refresh_room_block(tx: Transaction, room: Room) -> None:
    """Stop or reopen `room` according to the current blocks. A booked deal is never stopped."""
    address = ensure_thread(tx, room, "visitor").address or ""
    is_blocked = room.stage != "BOOKED" and is_sender_blocked(tx, room.host_id, [address])
    if is_blocked != room.is_blocked:
        rooms.rooms.update(tx, room, is_blocked=is_blocked)
        text = f"{address} is {'blocked, so this has stopped' if is_blocked else 'unblocked'}."
        append_receipt(tx, room.id, "host", text, on_page=True)
        emit_event(tx, DealActivityRecorded(room))


def set_lead_dismissed(tx: Transaction, actor: Actor, lead_id: str, dismissed: bool) -> None:
    lead = lock_visible_lead(tx, actor, lead_id)
    if lead.state == "routed" or dismissed == (lead.state == "dismissed"):
        return
    room = rooms.lock_room(tx, lead.room_id) if lead.room_id else None
    if room and ensure_thread(tx, room, "visitor").held:
        discard_drafts(tx, room, "host", "own_words", "message")
        if not dismissed:
            create_draft(tx, room, "host", "own_words", FIRST_REPLY)
    if room:  # The agency that blocked the sender may no longer represent the talent.
        refresh_room_block(tx, room)
    mail_store.leads.update(
        tx, lead, state="dismissed" if dismissed else "assigned" if room else "new"
    )
