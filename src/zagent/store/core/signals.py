"""Publish-subscribe notifications for pane listeners.

The message log is the source of truth, so a lost signal only delays a listener until its next poll.
"""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from zagent.domain.core.values import Side

POLL_SECONDS = 2.0
FLUSH_INTERVAL_SECONDS = 0.03

Signal = tuple[str, str, Any]
"""A kind, a topic and a payload.

The kinds are `grew` (the log changed), `began`, `ended` and `dropped` (a reply stream) and `said`
(a delta).
"""


def format_pane_topic(room_id: str, side: Side) -> str:
    return f"{room_id}:{side}"


@dataclass(eq=False)
class ReplyStream:
    """A reply that is being streamed. It is stored only once it is complete."""

    reply_to_seq: int
    """The sequence number of the last message that it replies to; 0 in a wake turn."""
    deltas: list[str] = field(default_factory=list)
    flush_timer: asyncio.TimerHandle | None = None
    outcome: Any = None
    """The stored result, which saves listeners in this process a read of the log."""
    is_dropped: bool = False
    """True if the reply will never be stored, so clients must discard its deltas."""


class Listener:
    def __init__(self) -> None:
        self._wake_event = asyncio.Event()
        self.log_changed = False
        self.reply_stream: ReplyStream | None = None

    def wake(self, log_changed: bool = False) -> None:
        self.log_changed |= log_changed
        self._wake_event.set()

    async def wait(self) -> None:
        """Wait until the reply stream changes or the log may have new messages."""
        poll_timer = asyncio.get_running_loop().call_later(POLL_SECONDS, self.wake, True)
        try:
            await self._wake_event.wait()
        finally:
            poll_timer.cancel()
        self._wake_event.clear()


class SignalBus:
    """Delivers signals to the listeners of each topic.

    Listeners share one `ReplyStream` and have no queue, so a stalled client uses no extra memory.
    """

    def __init__(self) -> None:
        self._listeners: dict[str, set[Listener]] = {}
        self._reply_streams: dict[str, ReplyStream] = {}
        self.listener_counts: Counter[str] = Counter()
        self.is_closing = False
        self.forward_to_peers: Callable[[Signal], None] | None = None
        """Set while other processes are listening."""

    @contextmanager
    def listen(self, topic: str, subscriber_id: str = "") -> Iterator[Listener]:
        listener = Listener()
        self.listener_counts[subscriber_id] += 1
        listener.reply_stream = self._reply_streams.get(topic)
        self._listeners.setdefault(topic, set()).add(listener)
        try:
            yield listener
        finally:
            self.listener_counts[subscriber_id] -= 1
            if not self.listener_counts[subscriber_id]:
                del self.listener_counts[subscriber_id]
            self._listeners[topic].discard(listener)
            if not self._listeners[topic]:
                del self._listeners[topic]

    @property
    def listener_count(self) -> int:
        return self.listener_counts.total()

    def has_listeners(self, topic: str) -> bool:
        return topic in self._listeners

    def notify_log_changed(self, topic: str) -> None:
        self._emit(("grew", topic, None))

    @contextmanager
    def open_reply_stream(self, topic: str, reply_to_seq: int) -> Iterator[None]:
        self._emit(("began", topic, reply_to_seq))
        try:
            yield
        finally:
            self._emit(("ended", topic, None))

    def drop_reply_stream(self, topic: str) -> None:
        """End the topic's reply stream early. The deltas that its turn still emits are ignored."""
        self._emit(("dropped", topic, None))

    def restart_reply_stream(self, topic: str) -> None:
        """Retract the deltas of the topic's reply stream. A dropped stream is not reopened."""
        if stream := self._reply_streams.get(topic):
            self.drop_reply_stream(topic)
            self._emit(("began", topic, stream.reply_to_seq))

    def set_reply_outcome(self, topic: str, outcome: object) -> None:
        if stream := self._reply_streams.get(topic):
            stream.outcome = outcome

    def emit_delta(self, topic: str, text: str) -> None:
        self._emit(("said", topic, text))

    def close(self) -> None:
        """End every open stream, so that a shutdown need not wait for them."""
        self.is_closing = True
        for topic in self._listeners:
            self._wake_listeners(topic, log_changed=True)

    def receive(self, signal: Signal) -> None:
        kind, topic, payload = signal
        if kind == "grew":
            self._wake_listeners(topic, log_changed=True)
        elif kind != "said":
            if kind == "dropped" and (stream := self._reply_streams.get(topic)):
                stream.is_dropped = True
            self._set_reply_stream(topic, ReplyStream(payload) if kind == "began" else None)
        elif stream := self._reply_streams.get(topic):
            stream.deltas.append(payload)
            # The first delta is sent immediately. Later ones are batched to avoid one write per
            # token.
            if len(stream.deltas) == 1:
                self._wake_listeners(topic)
            elif stream.flush_timer is None:
                loop = asyncio.get_running_loop()
                stream.flush_timer = loop.call_later(
                    FLUSH_INTERVAL_SECONDS, self._flush_deltas, topic, stream
                )

    def _emit(self, signal: Signal) -> None:
        self.receive(signal)
        if self.forward_to_peers:
            self.forward_to_peers(signal)

    def _wake_listeners(self, topic: str, log_changed: bool = False) -> None:
        for listener in self._listeners.get(topic, ()):
            listener.wake(log_changed)

    def _flush_deltas(self, topic: str, stream: ReplyStream) -> None:
        stream.flush_timer = None
        self._wake_listeners(topic)

    def _set_reply_stream(self, topic: str, stream: ReplyStream | None) -> None:
        if (
            previous_stream := self._reply_streams.pop(topic, None)
        ) and previous_stream.flush_timer:
            previous_stream.flush_timer.cancel()
        if stream:
            self._reply_streams[topic] = stream
        for listener in self._listeners.get(topic, ()):
            listener.reply_stream = stream
            listener.wake()
