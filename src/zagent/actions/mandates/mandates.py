"""Mandate changes from the form, the API or chat. Each change creates a new version."""

from collections.abc import Sequence

from zagent.actions.core.authorization import AccountAccess, Actor, RoomAccess, authorize_talent
from zagent.actions.core.container import Services
from zagent.actions.core.jobs import FlagOffer
from zagent.actions.core.notifications import append_receipt
from zagent.actions.rooms.cards import create_decision, withdraw_decisions
from zagent.domain.accounts.accounts import Account
from zagent.domain.accounts.attribution import Attribution
from zagent.domain.core.errors import ConflictError, InvalidError, NotFoundError
from zagent.domain.core.text import is_quoted_in
from zagent.domain.deals.drafts import Decision
from zagent.domain.mandates.breaches import list_breaches
from zagent.domain.mandates.changes import (
    MandatePatch,
    apply_mandate_patch,
    describe_mandate_changes,
    is_stricter,
)
from zagent.domain.mandates.mandate import Mandate
from zagent.domain.mandates.patch_splitting import split_mandate_patch
from zagent.domain.rooms.rooms import Message, Room
from zagent.store import mandates, rooms
from zagent.store.accounts import accounts
from zagent.store.core import jobs
from zagent.store.core.jobs import JobRow
from zagent.store.core.transaction import Transaction
from zagent.store.deals import offers
from zagent.store.mandates import MandateVersion

FREE_TEXT_RULE_NOTICE = (
    "Your agent cannot enforce a free-text rule. You are reminded of it before you approve a deal."
)


def get_mandate(tx: Transaction, actor: Actor) -> tuple[Mandate, int]:
    talent = authorize_talent(tx, actor).account
    mandate = mandates.find_current_mandate(tx, talent)
    if mandate is None:
        raise NotFoundError("mandate")
    return mandate, talent.mandate_version


def store_mandate(
    tx: Transaction,
    talent: Account,
    mandate: Mandate | None,
    changed_by: str,
    source: str,
    attribution: Attribution | None = None,
) -> int:
    """Store `mandate` as a new version if it changed, and return the current version."""
    talent = accounts.get_or_raise(tx, talent.id, lock=True)
    if mandate != mandates.find_current_mandate(tx, talent):
        version = talent.mandate_version + 1
        row = MandateVersion(talent.id, version, mandate, changed_by, source, tx.now, attribution)
        mandates.versions.insert(tx, row)
        accounts.update(tx, talent, mandate_version=version)
        # Use one job per offer, because the lock order is room first, then talent account.
        for room_id in offers.list_open_offer_room_ids(tx, talent.id):
            jobs.enqueue_job(tx, FlagOffer(room_id, version - 1))
    return talent.mandate_version


def is_loosening(old_mandate: Mandate | None, mandate: Mandate | None) -> bool:
    return mandate != old_mandate and not (mandate and is_stricter(old_mandate, mandate))


def _authorize_and_store_mandate(
    tx: Transaction, access: AccountAccess, mandate: Mandate | None, source: str
) -> int:
    """Store `mandate`, requiring the `loosen` permission unless it is unchanged or stricter."""
    access.require_permission("person")
    old_mandate = mandates.find_current_mandate(
        tx, accounts.get_or_raise(tx, access.account.id, lock=True)
    )
    if is_loosening(old_mandate, mandate):
        access.require_permission("loosen")
    return store_mandate(
        tx, access.account, mandate, access.actor.account.id, source, access.attribution
    )


def _require_mandate_version(
    tx: Transaction, talent: Account, expected_version: int | None
) -> None:
    latest_version = accounts.get_or_raise(tx, talent.id, lock=True).mandate_version
    if expected_version is not None and expected_version != latest_version:
        raise ConflictError(
            f"The mandate has changed since version {expected_version}: it is now version "
            f"{latest_version}. "
            "Look at it again first.",
            code="stale_mandate",
        )


def set_mandate(
    tx: Transaction, actor: Actor, mandate: Mandate, seen_version: int | None = None
) -> int:
    access = authorize_talent(tx, actor, "changed the mandate")
    access.require_permission("person")
    talent = accounts.get_or_raise(tx, access.account.id, lock=True)
    if mandate != mandates.find_current_mandate(tx, talent):
        _require_mandate_version(tx, talent, seen_version)
    return _authorize_and_store_mandate(tx, access, mandate, "form")


def undo_mandate_change(tx: Transaction, actor: Actor, version: int) -> int:
    """Restore the mandate that preceded `version`, which must be the latest version."""
    access = authorize_talent(tx, actor, "undid a mandate change")
    access.require_permission("person")
    if version < 1:
        raise InvalidError("There is no change to undo.")
    _require_mandate_version(tx, access.account, version)
    previous_version = mandates.versions.get(tx, access.account.id, version - 1)
    return _authorize_and_store_mandate(
        tx, access, previous_version.mandate if previous_version else None, "undo"
    )


def handle_chat_mandate_change(
    tx: Transaction,
    room: Room,
    patch: MandatePatch,
    quote: str,
    talent_messages: Sequence[Message],
    *,
    requires_confirmation: bool = False,
) -> None:
    """Apply a mandate `patch` that a model extracted from chat, or ask the talent to confirm it.

    `quote` must occur in `talent_messages`. Only the parts of `patch` that are stricter and
    grounded in `quote` apply without confirmation, and none does if `requires_confirmation`.
    """
    source_message = next(
        (
            message
            for message in talent_messages
            # Code writes a form message, and it can repeat the brand's terms and clauses.
            if message.kind == "chat" and is_quoted_in(quote, message.text)
        ),
        None,
    )
    if source_message is None or source_message.data.get("channel") == "assistant":
        raise InvalidError("Your mandate is unchanged: a change must come from your own words.")
    talent = accounts.get_or_raise(tx, room.host_id, lock=True)
    old_mandate = mandates.find_room_mandate(tx, room)
    mandate, remaining_patch = split_mandate_patch(old_mandate, patch, quote)
    if requires_confirmation and mandate != old_mandate:
        mandate, remaining_patch = old_mandate, patch
    if mandate and mandate != old_mandate:
        _apply_mandate_change(
            tx,
            room,
            old_mandate,
            mandate,
            source_message.data.get("by", talent.id),
            source_message.id,
            source_message.attribution,
        )
    if remaining_patch:
        _request_confirmation(tx, room, mandate, remaining_patch, source_message)


def _summarize_changes(old_mandate: Mandate | None, new_mandate: Mandate) -> str:
    return "; ".join(describe_mandate_changes(old_mandate, new_mandate))


def _request_confirmation(
    tx: Transaction,
    room: Room,
    old_mandate: Mandate | None,
    patch: MandatePatch,
    source_message: Message,
) -> None:
    new_mandate = apply_mandate_patch(old_mandate, patch)
    change_summary = _summarize_changes(old_mandate, new_mandate)
    if patch.add_rules:
        change_summary = f"{change_summary.rstrip('.')}. {FREE_TEXT_RULE_NOTICE}"
    withdraw_decisions(tx, room, "mandate")
    details = {
        "patch": patch.to_json(),
        "source": source_message.id,
        "version": accounts.get_or_raise(tx, room.host_id).mandate_version,
        "is_loosening": is_loosening(old_mandate, new_mandate),
    }
    question = f"Change your mandate? {change_summary}"
    decision = create_decision(tx, room, "host", "mandate", question, None, **details)
    append_receipt(
        tx,
        room.id,
        "host",
        f"Not changed until you confirm: {change_summary}",
        decision=decision.id,
    )


def confirm_chat_mandate_change(tx: Transaction, access: RoomAccess, decision: Decision) -> None:
    _require_mandate_version(tx, access.account, decision.data["version"])
    old_mandate = mandates.find_room_mandate(tx, access.room)
    new_mandate = apply_mandate_patch(old_mandate, MandatePatch(**decision.data["patch"]))
    if not is_stricter(old_mandate, new_mandate):
        access.require_permission("loosen")
    _apply_mandate_change(
        tx,
        access.room,
        old_mandate,
        new_mandate,
        access.actor.account.id,
        decision.data["source"],
        access.attribution,
    )


def _apply_mandate_change(
    tx: Transaction,
    room: Room,
    old_mandate: Mandate | None,
    mandate: Mandate,
    changed_by: str,
    source: str,
    attribution: Attribution | None,
) -> None:
    """Save `mandate` and append a receipt. In a demo room, only the room's own mandate changes."""
    change_summary = _summarize_changes(old_mandate, mandate)
    if room.tape or not room.listed:
        rooms.rooms.update(tx, room, mandate=mandate)
        append_receipt(
            tx, room.id, "host", f"Mandate changed, for this demo room only. {change_summary}"
        )
        return
    version = store_mandate(
        tx, accounts.get_or_raise(tx, room.host_id), mandate, changed_by, source, attribution
    )
    append_receipt(
        tx,
        room.id,
        "host",
        f"Mandate changed. {change_summary}",
        attribution=attribution,
        undo_mandate=version,
    )


async def run_flag_offer_job(services: Services, job: FlagOffer, job_row: JobRow) -> None:
    await services.worker.finish(
        job_row,
        lambda tx: warn_if_offer_breaches_mandate(
            tx, rooms.lock_room(tx, job.room_id), job.previous_version
        ),
    )


def warn_if_offer_breaches_mandate(tx: Transaction, room: Room, old_version: int) -> None:
    """Warn the talent if the open offer has new breaches since mandate version `old_version`."""
    offer = offers.find_current_offer(tx, room)
    if offer is None or not offer.is_open or room.mandate:
        return
    brand_name, today = accounts.get_or_raise(tx, offer.brand_id).name, tx.now.date()
    previous_version = mandates.versions.get(tx, room.host_id, old_version)
    old_breaches = list_breaches(
        previous_version.mandate if previous_version else None,
        offer.terms,
        brand_name,
        today,
        room.instructions,
    )
    new_breaches = list_breaches(
        mandates.find_room_mandate(tx, room), offer.terms, brand_name, today, room.instructions
    )
    # Do not report a breach that the talent has already excepted, even if its amounts changed.
    if new_breaches != old_breaches and any(
        breach.key not in offer.excepted_rules for breach in new_breaches
    ):
        reason = " ".join(breach.text for breach in new_breaches)
        append_receipt(
            tx, room.id, "host", f"This offer is now outside your mandate. {reason}", offer=offer.id
        )
