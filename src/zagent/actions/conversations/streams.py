"""Streams a pane's new messages and the deltas of the reply that is being generated."""

from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass

from zagent.actions.conversations.messages import PostedMessage
from zagent.actions.core.authorization import Actor, RoomAccess, authorize_room
from zagent.actions.core.container import Services
from zagent.actions.core.jobs import GenerateReply, format_memory_group
from zagent.domain.core.errors import RateLimitedError
from zagent.domain.core.values import Side
from zagent.domain.deals.offer import Stage
from zagent.domain.rooms.rooms import Message
from zagent.store import rooms
from zagent.store.core.signals import Listener, ReplyStream, format_pane_topic
from zagent.store.core.transaction import Transaction


@dataclass(frozen=True)
class ReplyDelta:
    text: str
    restart: bool = False
    """True for the first delta of a reply. The client must discard any partial reply.

    A restart with empty `text` retracts a dropped reply.
    """


@dataclass(frozen=True)
class ReplyCompleted:
    messages: list[Message]
    stage: Stage | None


@dataclass(frozen=True)
class KeepAlive:
    """Signals that there is no new data, so that the transport can send a keep-alive."""


class _DeltaReader:
    """Tracks one client's offset in a listener's shared reply stream."""

    def __init__(self, listener: Listener, request_seq: int = 0) -> None:
        self._listener = listener
        self._request_seq = request_seq
        self._stream: ReplyStream | None = None
        self._drained_stream: ReplyStream | None = None
        self._offset = 0
        self.has_read_delta = False

    def read_deltas(self) -> list[ReplyDelta]:
        """Return the unread text of the current stream, then that of a newer stream, if any."""
        deltas, self._drained_stream = self._read_remaining_parts(), self._stream
        latest_stream = self._listener.reply_stream
        if latest_stream is not self._stream:
            is_relevant = latest_stream and latest_stream.reply_to_seq >= self._request_seq
            self._stream, self._offset = latest_stream if is_relevant else None, 0
            deltas += self._read_remaining_parts()
        return deltas

    @property
    def outcome(self) -> ReplyCompleted | None:
        stream = self._drained_stream
        return stream.outcome if stream and stream.reply_to_seq == self._request_seq else None

    def _read_remaining_parts(self) -> list[ReplyDelta]:
        if self._stream and self._stream.is_dropped:
            retractions = [ReplyDelta("", restart=True)] if self._offset else []
            self._offset, self.has_read_delta = 0, False
            return retractions
        parts = self._stream.deltas[self._offset :] if self._stream else []
        if not parts:
            return []
        delta = ReplyDelta("".join(parts), restart=self._offset == 0)
        self._offset += len(parts)
        self.has_read_delta = True
        return [delta]


def find_reply_outcome(tx: Transaction, posted_message: PostedMessage) -> ReplyCompleted | None:
    """Return the messages that respond to `posted_message`, or None while its reply is pending."""
    room = rooms.lock_room(tx, posted_message.room_id)
    pane = rooms.get_pane(tx, posted_message.room_id, posted_message.side)
    later_messages = rooms.list_messages_after(tx, room.id, posted_message.side, posted_message.seq)
    is_answered = pane.answered_seq >= posted_message.seq or pane.asked_seq < posted_message.seq
    if not is_answered and not any(message.kind == "outage" for message in later_messages):
        return None
    responses: list[Message] = []
    for message in later_messages:
        if message.author == "person" and any(
            response.data.get("answers") for response in responses
        ):
            break
        if message.author != "person" and message.kind != "sync":
            responses.append(message)
    return ReplyCompleted(responses, room.stage if room.kind == "deal" else None)


async def stream_reply(
    services: Services, posted_message: PostedMessage, await_distil: bool = False
) -> AsyncGenerator[ReplyDelta | ReplyCompleted | KeepAlive]:
    """Yield the deltas and then the outcome of the reply to `posted_message`.

    The turn runs as a job, so closing this stream does not cancel it.
    """
    db = services.db
    with db.signals.listen(
        format_pane_topic(posted_message.room_id, posted_message.side)
    ) as listener:
        reader = _DeltaReader(listener, posted_message.seq)
        # A reply job in this process will notify the listener, so the initial query is unnecessary.
        listener.log_changed = not services.worker.is_running_job(
            posted_message.room_id, GenerateReply.kind
        )
        while not db.signals.is_closing:
            for delta in reader.read_deltas():
                yield delta
            if listener.log_changed:
                listener.log_changed = False
                if outcome := reader.outcome or await db.read(find_reply_outcome, posted_message):
                    break
                yield KeepAlive()
            await listener.wait()
        else:
            return
        for delta in reader.read_deltas():
            yield delta
    replies = [
        message
        for message in outcome.messages
        if message.data.get("answers", 0) >= posted_message.seq
    ]
    fallback_messages = replies[:1] or outcome.messages[-1:]
    if fallback_messages and not (reader.has_read_delta and replies):
        yield ReplyDelta(fallback_messages[0].text, restart=True)
    if await_distil:
        await services.worker.wait_until_group_idle(format_memory_group(posted_message.room_id))
    yield outcome


def _require_stream_capacity(services: Services, account_id: str) -> None:
    limit = services.settings.streams_per_account
    if services.db.signals.listener_counts[account_id] >= limit:
        raise RateLimitedError(f"The limit is {limit} open streams. Close a tab.", retry_after=5)


async def open_pane_stream(
    services: Services,
    get_actor: Callable[[Transaction], Actor],
    room_id: str,
    after_seq: int,
    visitor_pane: bool,
) -> AsyncGenerator[Message | ReplyDelta | KeepAlive]:
    """Authorize the caller and return the pane's stream. Errors are raised before it starts.

    The stream ends when the caller signs out or loses access to the room.
    """

    def authorize_stream(tx: Transaction) -> RoomAccess:
        return authorize_room(tx, get_actor(tx), room_id)

    access = await services.db.read(authorize_stream)
    _require_stream_capacity(services, access.actor.account.id)
    return _stream_pane(
        services, access, "visitor" if visitor_pane else access.side, after_seq, authorize_stream
    )


async def _stream_pane(
    services: Services,
    access: RoomAccess,
    side: Side,
    after_seq: int,
    authorize_stream: Callable[[Transaction], RoomAccess],
) -> AsyncGenerator[Message | ReplyDelta | KeepAlive]:
    db, room_id, account_id = services.db, access.room.id, access.actor.account.id

    def list_new_messages(tx: Transaction) -> list[Message]:
        authorize_stream(tx)
        return rooms.list_messages_after(tx, room_id, side, after_seq)

    # Recheck, because concurrent requests may all have passed the first capacity check.
    _require_stream_capacity(services, account_id)
    with db.signals.listen(format_pane_topic(room_id, side), account_id) as listener:
        reader = _DeltaReader(listener)
        listener.log_changed = True
        while not db.signals.is_closing:
            for delta in reader.read_deltas():
                yield delta
            if listener.log_changed:
                listener.log_changed = False
                new_messages = await db.read(list_new_messages)
                for delta in reader.read_deltas():
                    yield delta
                for message in new_messages:
                    after_seq = message.seq
                    if message.kind != "sync":
                        yield message
                if len(new_messages) == rooms.MESSAGE_BATCH_SIZE:
                    listener.log_changed = True
                    continue
                yield KeepAlive()
            await listener.wait()
