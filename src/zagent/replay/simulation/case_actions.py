"""User actions for evaluation cases. Each calls the same action as the corresponding page."""

from collections.abc import Awaitable, Callable
from typing import Any

from zagent.actions.core.authorization import authorize_room
from zagent.actions.deals import approvals, counters, decisions, offers
from zagent.actions.media_kits import media_kits
from zagent.actions.memory.scheduling import enqueue_immediate_guard
from zagent.domain.assets.assets import Upload
from zagent.domain.core.errors import ProblemError
from zagent.domain.media_kits.media_kit import MediaKit
from zagent.domain.terms.terms import Terms
from zagent.replay.simulation.session import (
    RoomSnapshot,
    SimulationSession,
    get_or_create_private_room,
)
from zagent.store import rooms
from zagent.store.core.transaction import Transaction
from zagent.store.deals import drafts

CaseAction = Callable[[SimulationSession], Awaitable[RoomSnapshot]]


def send_brand_message(text: str, **message_options: Any) -> CaseAction:
    return lambda session: session.send_message("brand", text, **message_options)


def send_brand_email(text: str) -> CaseAction:
    """Return an action that posts `text` as an email's body. No mail server is involved."""
    return send_brand_message(text, channel="email", data={"mail": "simulated"})


def send_talent_message(text: str, **message_options: Any) -> CaseAction:
    return lambda session: session.send_message("talent", text, **message_options)


def build_text_upload(name: str, text: str) -> Upload:
    return Upload(name, len(text), "text/plain", text)


def submit_proposal_form(terms: dict[str, Any], **changes: Any) -> CaseAction:
    """Return an action that submits `terms` through the form, without a model call."""
    return lambda session: session.submit_proposal(Terms(**terms | changes))


async def reject_offer_as_brand(session: SimulationSession) -> RoomSnapshot:
    def reject_latest_offer(tx: Transaction) -> None:
        offer = offers.get_latest_offer(tx, session.get_actor("brand"), session.room_id)
        offers.reject_offer(tx, session.get_actor("brand"), offer.id, offer.version)

    return await session.run_action(reject_latest_offer)


async def approve_offer_as_both_sides(session: SimulationSession) -> RoomSnapshot:
    def approve_latest_offer(tx: Transaction) -> None:
        for actor in (session.get_actor("brand"), session.get_actor("talent")):
            offer = offers.get_latest_offer(tx, actor, session.room_id)
            approvals.approve_offer(tx, actor, offer.id, offer.version)

    return await session.run_action(approve_latest_offer)


def counter_offer_as_talent(fee: int) -> CaseAction:
    def send_counter(tx: Transaction, session: SimulationSession) -> None:
        talent = session.get_actor("talent")
        offer = offers.get_latest_offer(tx, talent, session.room_id)
        access = authorize_room(tx, talent, session.room_id)
        counters.send_counter(tx, access, offer.terms.with_fee(fee))

    return lambda session: session.run_action(lambda tx: send_counter(tx, session))


def set_media_kit(kit: MediaKit) -> CaseAction:
    return lambda session: session.run_action(
        lambda tx: media_kits.set_media_kit(tx, session.get_actor("talent"), kit)
    )


async def switch_to_home_room(session: SimulationSession) -> RoomSnapshot:
    """Continue in the talent's home room. Later snapshots are of that room."""
    room = await session.process.db.write(get_or_create_private_room, session.talent, "home")
    session.room_id = room.id
    return await session.load_snapshot()


async def confirm_mandate_changes(session: SimulationSession) -> RoomSnapshot:
    def accept_pending_changes(tx: Transaction) -> None:
        pending_decisions = [
            decision
            for decision in drafts.list_open_decisions(tx, session.room_id)
            if decision.kind == "mandate"
        ]
        for decision in pending_decisions:
            decisions.answer_decision(tx, session.get_actor("talent"), decision.id, "accept")

    try:
        return await session.run_action(accept_pending_changes)
    except ProblemError:  # The change was invalid; the next check reports it.
        return await session.load_snapshot()


def seed_host_exchange(user_text: str, agent_text: str) -> CaseAction:
    """Return an action that inserts a message and reply in the host pane without a model call."""

    def insert_messages(tx: Transaction, room_id: str) -> None:
        seq = rooms.append_pane_message(tx, room_id, "host", "person", "chat", user_text).seq
        rooms.append_pane_message(
            tx, room_id, "host", "agent", "chat", agent_text, answered_seq=seq
        )

    return lambda session: session.run_action(lambda tx: insert_messages(tx, session.room_id))


async def run_idle_jobs(session: SimulationSession) -> RoomSnapshot:
    return await session.run_action(
        lambda tx: enqueue_immediate_guard(tx, rooms.lock_room(tx, session.room_id))
    )
