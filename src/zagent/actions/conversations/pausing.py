"""What a pause does to the visitor pane's pending and running turns."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

from zagent.actions.conversations.messages import reply_without_model
from zagent.actions.core.container import Services
from zagent.actions.deals.dispatches import deliver_verbatim
from zagent.actions.rooms.rooms import has_paused_since
from zagent.domain.conversations.views import View
from zagent.domain.core.errors import ProblemError
from zagent.domain.rooms.rooms import Room
from zagent.store import rooms
from zagent.store.core.signals import format_pane_topic
from zagent.store.core.transaction import Transaction
from zagent.store.deals import drafts

PAUSE_POLL_SECONDS = 1.0


def drop_visitor_stream(tx: Transaction, room_id: str) -> None:
    topic = format_pane_topic(room_id, "visitor")
    tx.after_commit.append(partial(tx.context.signals.drop_reply_stream, topic))


def reassign_pending_turns(tx: Transaction, room: Room) -> None:
    """Do the work of the visitor pane's pending turns without the persona.

    A turn that is already running then has only its runs to record, even after a resume.
    """
    drop_visitor_stream(tx, room.id)
    for dispatch in drafts.list_dispatches_by_state(tx, room.id, "queued"):
        if dispatch.to_side == "visitor":
            deliver_verbatim(tx, room, dispatch)
    reply_without_model(tx, room, "visitor", reason="")


def is_turn_dropped(tx: Transaction, view: View) -> bool:
    """Return whether the persona of `view` was paused at any time since `view` was loaded.

    Entering or leaving review mode also drops a turn, which `restart_visitor_turns` repeats.
    """
    room = rooms.lock_room(tx, view.room_id)
    return view.side == "visitor" and (
        view.is_reviewed != (room.mode == "review") or has_paused_since(tx, room, view.seq)
    )


@contextmanager
def open_turn_stream(services: Services, view: View, reply_to_seq: int) -> Iterator[None]:
    """Open the pane's reply stream, and drop it if the room is paused meanwhile.

    A pause signals the stream itself. Polling covers a lost signal, and processes that share a
    SQLite database, which exchange no signals.
    """
    db, topic = services.db, format_pane_topic(view.room_id, view.side)

    async def poll_until_dropped() -> None:
        while True:
            await asyncio.sleep(PAUSE_POLL_SECONDS)
            with suppress(ProblemError):
                if await db.read(is_turn_dropped, view):
                    db.signals.drop_reply_stream(topic)
                    return

    with db.signals.open_reply_stream(topic, reply_to_seq):
        poll_task = asyncio.create_task(poll_until_dropped()) if view.side == "visitor" else None
        try:
            yield
        finally:
            if poll_task:
                poll_task.cancel()
