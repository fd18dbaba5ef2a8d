"""Account deletion. The other party of each deal room keeps its own pane and the booked deals."""

import secrets

from zagent.actions.assets.storage import enqueue_media_cleanup
from zagent.actions.core.authorization import Actor, authorize_account_owner
from zagent.actions.core.container import Services
from zagent.actions.core.jobs import EraseAccount, TruncateWal, format_erasure_group
from zagent.actions.core.notifications import send_notification
from zagent.actions.deals.offers import end_deal
from zagent.actions.privacy.room_deletion import delete_rooms
from zagent.actions.rooms.cards import clear_deal_cards, discard_drafts
from zagent.domain.accounts.accounts import Account, Profile
from zagent.domain.accounts.legal_details import NO_LEGAL_DETAILS
from zagent.domain.core.errors import ConflictError, InvalidError
from zagent.domain.core.money import format_money
from zagent.domain.core.values import Side, get_other_side
from zagent.domain.rooms.rooms import Room
from zagent.store import rooms
from zagent.store.accounts import accounts
from zagent.store.billing import payments
from zagent.store.billing.transfers import reassign_unsent_invoices
from zagent.store.channels.channels import find_last_user_message
from zagent.store.core import jobs
from zagent.store.core.batches import limit_interpreter_pauses, write_batch
from zagent.store.core.columns import generate_id
from zagent.store.core.jobs import JobRow
from zagent.store.core.transaction import Transaction
from zagent.store.deals import offers
from zagent.store.deals.losses import save_deal_loss
from zagent.store.privacy import erasure, privacy, users
from zagent.store.queries.statements import StatementScope, sum_balances
from zagent.store.users import move_sessions_to_other_account

_UNSETTLED_PAYMENT_MESSAGE = (
    "A payment, refund or dispute on one of your deals is not settled yet. Complete or cancel "
    "that deal under Offers & Deals, then delete your account."
)


def find_deletion_blocker(tx: Transaction, actor: Actor) -> str | None:
    account = authorize_account_owner(tx, actor)
    if payments.has_unsettled_payments(tx, account.id):
        return _UNSETTLED_PAYMENT_MESSAGE
    balances = sum_balances(tx, StatementScope(account.id, None), "talent_id")
    for (talent_id, currency), amount in balances.items():
        if amount > 0:
            return (
                f"You hold {format_money(amount, currency)} for "
                f"{accounts.get_or_raise(tx, talent_id).name}. Pay it out and record that under "
                "Money, then delete your account."
            )
    if booking := payments.find_unpaid_booking(tx, account.id):
        terms, talent = booking.offer.terms, accounts.get_or_raise(tx, booking.offer.talent_id)
        amount_text = format_money(booking.progress.balance.unpaid_amount, terms.currency)
        return (
            f"You still owe {talent.name} {amount_text}. Pay or "
            "cancel that deal under Offers & Deals, then delete your account."
        )
    return None


def delete_account(tx: Transaction, actor: Actor, handle: str) -> str:
    """End all access to the actor's account, enqueue its erasure, and return its id.

    `handle` must match the account, as confirmation.
    """
    account = authorize_account_owner(tx, actor)
    if handle.strip().removeprefix("@").lower() != account.handle:
        raise InvalidError(f"To delete this account, type its handle: {account.handle}")
    if reason := find_deletion_blocker(tx, actor):
        raise ConflictError(reason, code="money_held")
    tx.require_exclusive_lock()

    accounts.update(tx, account, deleted_at=tx.now)
    erasure.cancel_account_jobs(tx, account.id)
    reassign_unsent_invoices(tx, account.id)
    move_sessions_to_other_account(tx, account.id)
    exclusive_users = users.list_exclusive_users(tx, account.id)
    users.erase_users(tx, exclusive_users)
    erasure.erase_access_rows(tx, account.id)
    jobs.enqueue_job(tx, EraseAccount(account.id, [user.id for user in exclusive_users]))
    return account.id


async def wait_for_erasure(services: Services, account_id: str) -> None:
    await services.worker.wait_until_group_idle(format_erasure_group(account_id))


async def erase_account(services: Services, job: EraseAccount, job_row: JobRow) -> None:
    """Erase the account in short transactions. A retry finds only the work that remains."""
    db, account_id = services.db, job.account_id
    for room_ids in await db.read(erasure.list_room_batches, account_id, job.last_room_id):
        await write_batch(db, _erase_rooms, account_id, room_ids, job_row)
    for table_name in erasure.ERASED_TABLE_NAMES:
        while row_batches := await db.read(erasure.list_row_batches, table_name, account_id):
            for row_batch in row_batches:
                await write_batch(db, _erase_rows, row_batch)
    with limit_interpreter_pauses():
        batches = await db.read(users.list_anonymization_batches, account_id, set(job.user_ids))
        while batches:  # Each is freed before the collector resumes.
            await write_batch(db, users.apply_anonymization_batch, batches.pop())
    await services.worker.finish(job_row, _anonymize_account, account_id)


def _erase_rooms(tx: Transaction, account_id: str, room_ids: list[str], job_row: JobRow) -> None:
    """Close the rooms that another party keeps, and delete the others."""
    locked_rooms = [
        room for room_id in room_ids if (room := rooms.rooms.get(tx, room_id, lock=True))
    ]
    account = accounts.get_or_raise(tx, account_id)
    shared_ids_by_side: dict[Side, list[str]] = {}
    unshared_ids = []
    for room in locked_rooms:
        if _has_remaining_party(tx, room, account):
            side = _get_account_side(room, account)
            _close_shared_room(tx, room, get_other_side(side), account.name)
            shared_ids_by_side.setdefault(side, []).append(room.id)
        else:
            unshared_ids.append(room.id)
    for side, shared_ids in shared_ids_by_side.items():
        offers.erase_party_details(tx, shared_ids, side)
        erasure.clear_pane_text(tx, shared_ids, side)
    if unshared_ids:
        delete_rooms(tx, unshared_ids)
    jobs.jobs.update(tx, job_row, payload=job_row.payload | {"last_room_id": room_ids[-1]})


def _erase_rows(tx: Transaction, batch: erasure.RowBatch) -> None:
    enqueue_media_cleanup(tx, erasure.delete_row_batch(tx, batch))


def _anonymize_account(tx: Transaction, account_id: str) -> None:
    tx.require_exclusive_lock()
    account = accounts.get_or_raise(tx, account_id)
    # Repeated, because a talent may have booked a deal before this agency's grant was erased.
    reassign_unsent_invoices(tx, account.id)
    erasure.delete_account_counters(tx, account.id)
    accounts.update(
        tx,
        account,
        name=account.name if privacy.has_retained_records(tx, account.id) else "Deleted account",
        # Keep a talent's handle reserved, because their z-link remains in bios and old emails.
        handle=account.handle if account.role == "talent" else generate_id("deleted"),
        profile=Profile(),
        legal_details=NO_LEGAL_DETAILS,
        desk_secret=secrets.token_hex(),
        mandate_version=0,
        auto_release=False,
    )
    jobs.enqueue_job(tx, TruncateWal())


async def truncate_wal(services: Services, job: TruncateWal, job_row: JobRow) -> None:
    await services.db.truncate_wal()


def _get_account_side(room: Room, account: Account) -> Side:
    return "host" if room.host_id == account.id else "visitor"


def _has_remaining_party(tx: Transaction, room: Room, account: Account) -> bool:
    """Return whether `room` is a real deal room whose other party still has an account."""
    if room.kind != "deal" or room.guest or room.tape or not room.listed:
        return False
    other_side = get_other_side(_get_account_side(room, account))
    other_party = accounts.get_or_raise(tx, room.get_account_id(other_side))
    if other_party.is_placeholder:
        # The talent entered this brand, so the room is the brand's only if it took part.
        return find_last_user_message(tx, room.id, "visitor") is not None or any(
            "visitor" in offer.approved_by for offer in offers.list_room_offers(tx, room.id)
        )
    return not other_party.deleted_at


def _close_shared_room(
    tx: Transaction, room: Room, remaining_side: Side, deleted_name: str
) -> None:
    notification_text = f"{deleted_name} has deleted their account, so this conversation is closed."
    offer = offers.find_current_offer(tx, room)
    discard_drafts(tx, room, remaining_side, "message", "own_words", "reply", "reminder")
    if offer and offer.is_open:
        save_deal_loss(tx, room.id, offer.id, cause="account_deleted")
        end_deal(tx, room, offer, "REJECTED", f"{notification_text} The offer is withdrawn.")
    elif offer and offer.stage == "BOOKED":
        send_notification(
            tx,
            room,
            remaining_side,
            f"{notification_text} You keep the booked deal and its agreement.",
        )
    else:
        clear_deal_cards(tx, room)
        rooms.rooms.update(tx, room, stage="CLOSED")
        send_notification(tx, room, remaining_side, notification_text)
