"""Relays signals between processes that share a PostgreSQL database, with LISTEN and NOTIFY."""

import asyncio
import logging
import secrets
from contextlib import suppress
from typing import Any

import orjson
lazy import psycopg
lazy from psycopg import AsyncConnection

from zagent.store.core.signals import Signal, SignalBus

CHANNEL = "zagent"
_HELLO, _HELLO_ACK = "hello", "here"
_MAX_PAYLOAD_BYTES = 7900
_MAX_TEXT_CHARS = 1000  # Each character takes at most six bytes in JSON.
_BATCH_INTERVAL_SECONDS = 0.01

log = logging.getLogger(__name__)


class PeerRelay:
    """Until it receives a message from another process, a relay sends only its initial hello."""

    def __init__(self, url: str, signals: SignalBus) -> None:
        self._url = url
        self._signals = signals
        self._sender_id = secrets.token_hex(4)
        self._outbox: list[Signal] = []
        self._outbox_ready = asyncio.Event()

    async def run(self) -> None:

        connect = psycopg.AsyncConnection.connect
        while True:
            try:
                async with (
                    await connect(
                        self._url, autocommit=True, connect_timeout=5
                    ) as listen_connection,
                    await connect(
                        self._url, autocommit=True, connect_timeout=5
                    ) as notify_connection,
                    asyncio.TaskGroup() as tasks,
                ):
                    await listen_connection.execute(f"LISTEN {CHANNEL}")
                    self._enqueue_signal((_HELLO, "", None))
                    tasks.create_task(self._receive_signals(listen_connection))
                    tasks.create_task(self._send_signals(notify_connection))
            except* psycopg.Error:
                log.warning("other processes cannot be reached, so streams rely on polling")
            self._signals.forward_to_peers = None
            self._outbox.clear()
            await asyncio.sleep(1)

    def _enqueue_signal(self, signal: Signal) -> None:
        kind, topic, signal_payload = signal
        if isinstance(signal_payload, str):
            offsets = range(0, len(signal_payload), _MAX_TEXT_CHARS)
            self._outbox += [
                (kind, topic, signal_payload[offset : offset + _MAX_TEXT_CHARS])
                for offset in offsets
            ]
        else:
            self._outbox.append(signal)
        self._outbox_ready.set()

    async def _receive_signals(self, connection: AsyncConnection[Any]) -> None:
        async for notification in connection.notifies():
            with suppress(ValueError):
                sender, *signals = orjson.loads(notification.payload)
                for kind, topic, signal_payload in signals if sender != self._sender_id else ():
                    self._signals.forward_to_peers = self._enqueue_signal
                    if kind == _HELLO:
                        self._enqueue_signal((_HELLO_ACK, "", None))
                    elif kind != _HELLO_ACK:
                        self._signals.receive((kind, topic, signal_payload))

    async def _send_signals(self, connection: AsyncConnection[Any]) -> None:
        while await self._outbox_ready.wait():
            self._outbox_ready.clear()
            pending_signals, self._outbox = self._outbox, []
            batches, size = [[orjson.dumps(self._sender_id)]], 0
            for encoded_signal in map(orjson.dumps, pending_signals):
                if (size := size + len(encoded_signal) + 1) > _MAX_PAYLOAD_BYTES:
                    batches.append([orjson.dumps(self._sender_id)])
                    size = len(encoded_signal) + 1
                batches[-1].append(encoded_signal)
            for batch in batches:
                payload = f"[{b','.join(batch).decode()}]"
                await connection.execute("SELECT pg_notify(%s, %s)", (CHANNEL, payload))
            await asyncio.sleep(_BATCH_INTERVAL_SECONDS)
