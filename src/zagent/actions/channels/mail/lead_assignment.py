"""An agency assigns a waiting lead to talents, or divides a withheld email among their rooms."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace

from zagent.actions.channels.mail import talent_groups
from zagent.actions.channels.mail.leads import lock_visible_lead, open_forwarded_lead
from zagent.actions.channels.mail.posting import discard_uploads, post_email
from zagent.actions.channels.mail.preparation import (
    PreparedEmail,
    derive_original_id,
    ingest_attachments,
    prepare_email,
)
from zagent.actions.channels.mail.receiving import post_first_email, post_thread_reply
from zagent.actions.channels.mail.threads import ensure_thread
from zagent.actions.channels.recipients import list_talent_addresses
from zagent.actions.core.authorization import (
    AccountAccess,
    Actor,
    ActorResolver,
    authorize_room,
    authorize_talent,
    record_audit_entry,
    require_role,
)
from zagent.actions.core.container import Services
from zagent.domain.channels.channels import MAX_TALENTS_PER_EMAIL, Lead
from zagent.domain.channels.talent_mentions import is_excerpt
from zagent.domain.core.errors import ConflictError, InvalidError, NotFoundError
from zagent.gateways.mail.address import Address
from zagent.gateways.mail.inbound import parse_mail
from zagent.store.channels import leads as lead_store
from zagent.store.channels import mail as mail_store
from zagent.store.core.transaction import Transaction


@dataclass(frozen=True)
class EmailExcerpt:
    room_id: str
    text: str
    include_files: bool


def _lock_waiting_lead(tx: Transaction, actor: Actor, lead_id: str, is_withheld: bool) -> Lead:
    require_role(actor, "agency")
    lead = lock_visible_lead(tx, actor, lead_id)
    if lead.room_id or lead.state == "routed":
        raise ConflictError("This lead is already assigned.", code="assigned")
    if is_withheld != (lead.source == "withheld"):
        remedy = "Assign it to a talent" if is_withheld else "Route it to their deals"
        raise ConflictError(f"This lead's source is “{lead.source}”. {remedy}.", code="source")
    return lead


async def _prepare_lead_email(services: Services, lead: Lead) -> PreparedEmail:
    """Parse the lead's original again, keeping the verification that it had on arrival."""
    raw_email = await services.db.read(mail_store.load_raw_email, lead.mail_id)
    mail = await asyncio.to_thread(parse_mail, raw_email)
    email = await prepare_email(
        services, mail, mail.sender or Address(lead.address), raw_email, quota_scope=None
    )
    return replace(email, verification=lead.sender_verification)


async def assign_lead(
    services: Services, get_actor: ActorResolver, lead_id: str, handles: Sequence[str]
) -> list[str]:
    """Open a deal for each talent in `handles`, and return the ids of the rooms."""
    handles = list(dict.fromkeys(handles))

    def authorize_assignment(tx: Transaction) -> tuple[Lead, list[AccountAccess]]:
        actor = get_actor(tx)
        lead = _lock_waiting_lead(tx, actor, lead_id, is_withheld=False)
        if not 1 <= len(handles) <= MAX_TALENTS_PER_EMAIL:
            raise InvalidError(f"Choose from 1 to {MAX_TALENTS_PER_EMAIL} talents for this lead.")
        if lead.source == "forward" and len(handles) > 1:
            raise InvalidError("A forwarded email goes to one talent. Forward it once for each.")
        accesses = [authorize_talent(tx, replace(actor, acting_for=handle)) for handle in handles]
        for access in accesses:
            if lead.address in list_talent_addresses(tx, access.account.id):
                raise ConflictError(
                    f"{lead.address} is on {access.account.name}'s side, and cannot be the brand.",
                    code="host_side",
                )
            if lead_store.is_sender_blocked(tx, access.account.id, [lead.address]):
                message = f"{lead.address} is blocked for {access.account.name}. Unblock it first."
                raise ConflictError(message, code="blocked")
        return lead, accesses

    def open_public_lead(tx: Transaction, email: PreparedEmail) -> list[str]:
        lead, accesses = authorize_assignment(tx)
        talent_ids = [access.account.id for access in accesses]
        first_emails = talent_groups.divide_first_email(tx, email, talent_ids, lead.owner_id)
        first_emails[0] = replace(first_emails[0], lead=lead)
        room_ids = []
        for access, first_email in zip(accesses, first_emails, strict=True):
            if mail_store.originals.get(tx, first_email.mail_id):
                raise ConflictError(f"{access.account.name} already has this email.")
            room_ids.append(post_first_email(tx, first_email).id)
            record_audit_entry(tx, access, "assigned a lead", room_ids[-1])
        return room_ids

    lead, _ = await services.db.read(authorize_assignment)
    if lead.source == "public":
        return await services.db.write(open_public_lead, await _prepare_lead_email(services, lead))
    raw_email = await services.db.read(mail_store.load_raw_email, lead.mail_id)
    uploads = await ingest_attachments(services, await asyncio.to_thread(parse_mail, raw_email))

    def open_forward(tx: Transaction) -> list[str]:
        lead, [access] = authorize_assignment(tx)
        actor = replace(access.actor, acting_for=None)
        room = open_forwarded_lead(tx, actor, access.account, lead, uploads)
        record_audit_entry(tx, access, "assigned a lead", room.id)
        return [room.id]

    return await services.db.write(open_forward)


async def route_withheld_email(
    services: Services, get_actor: ActorResolver, lead_id: str, excerpts: Sequence[EmailExcerpt]
) -> list[str]:
    """Post each excerpt in its room as the brand's words, and return the ids of the rooms."""
    excerpts = sorted(
        (excerpt for excerpt in excerpts if excerpt.text.strip() or excerpt.include_files),
        key=lambda excerpt: excerpt.room_id,
    )
    room_ids = [excerpt.room_id for excerpt in excerpts]

    def authorize_routing(tx: Transaction) -> Lead:
        actor = get_actor(tx)
        lead = _lock_waiting_lead(tx, actor, lead_id, is_withheld=True)
        if not room_ids or len(set(room_ids)) < len(room_ids):
            raise InvalidError("Give text or files to at least one deal, and to each only once.")
        group_leads = lead_store.list_group_leads(tx, [lead.group_id or ""])
        for excerpt in excerpts:
            if all(group_lead.room_id != excerpt.room_id for group_lead in group_leads):
                raise NotFoundError("room")
            access = authorize_room(tx, actor, excerpt.room_id, "routed an email")
            access.require_permission("person")
            if not is_excerpt(excerpt.text, lead.text):
                raise InvalidError(
                    f"The text for {access.account.name} has words that the email does not have "
                    "in that order. Copy from the email and delete words, but add none."
                )
        return lead

    def post_excerpts(tx: Transaction, emails: list[PreparedEmail]) -> list[str]:
        actor, lead = get_actor(tx), authorize_routing(tx)
        confirmed_address = lead.address if lead.sender_verification.is_verified else None
        for excerpt, email in zip(excerpts, emails, strict=True):
            room = authorize_room(tx, actor, excerpt.room_id).room
            # The label also keeps an excerpt from being read as a reply code.
            text = f"[Excerpt chosen by {actor.account.name}]\n\n{excerpt.text.strip()}"
            part = talent_groups.build_email_part(email, text, excerpt.include_files)
            mail_id = derive_original_id(email.mail, f"{room.id} excerpt")
            first_mail_id = derive_original_id(email.mail, f"{room.host_id} visitor")
            if mail_store.originals.get(tx, first_mail_id):  # The rest of the room's first email.
                thread = ensure_thread(tx, room, "visitor")
                post_email(tx, part, room, thread, mail_id, part.new_text, is_pane_user=False)
            else:
                route = talent_groups.build_room_route(tx, room, confirmed_address)
                post_thread_reply(tx, part, route, mail_id)
        mail_store.leads.update(tx, lead, state="routed")
        return room_ids

    email = await _prepare_lead_email(services, await services.db.read(authorize_routing))
    await services.db.write(discard_uploads, email)
    # Each room needs its own copy of a file, because deleting an asset deletes its bytes.
    emails = [
        replace(email, uploads=await ingest_attachments(services, email.mail))
        if excerpt.include_files
        else email
        for excerpt in excerpts
    ]
    return await services.db.write(post_excerpts, emails)
