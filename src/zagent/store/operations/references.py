"""What the store expects to find outside itself: media files, and the secret key."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import sqlalchemy as sa

from zagent.settings import Settings
from zagent.store.assets import assets
from zagent.store.channels.mail import inboxes
from zagent.store.core.database import create_database_engine
from zagent.store.core.jobs import StorageIdentity, workers
from zagent.store.core.schema import REVISION, version_table
from zagent.store.core.worker import HEARTBEAT_TIMEOUT_SECONDS


@contextmanager
def connect_if_current(settings: Settings) -> Iterator[sa.Connection | None]:
    """Yield a connection, or None if the store is unreachable, absent or in another format."""
    with ExitStack() as stack:
        current_connection = None
        with suppress(sa.exc.DBAPIError, OSError):
            engine = create_database_engine(settings)
            stack.callback(engine.dispose)
            connection = stack.enter_context(engine.connect())
            if connection.scalar(version_table.select()) == REVISION:
                current_connection = connection
        yield current_connection


def map_asset_ids_by_media_key(connection: sa.Connection) -> dict[str, str]:
    """Return each referenced media key, with the id of one asset that references it."""
    query = sa.select(assets.c.media_key, sa.func.min(assets.c.id)).where(assets.c.media_key > "")
    return {row[0]: row[1] for row in connection.execute(query.group_by(assets.c.media_key))}


def list_mailbox_ciphertexts(connection: sa.Connection) -> list[str]:
    return list(
        connection.scalars(sa.select(inboxes.c.sealed_url).where(inboxes.c.sealed_url > ""))
    )


def list_live_worker_identities(connection: sa.Connection) -> list[tuple[str, StorageIdentity]]:
    """Return the host name and the storage identity of each running worker that has one."""
    query = workers.select().where(
        workers.c.seen_at > time.time() - HEARTBEAT_TIMEOUT_SECONDS,
        workers.c.key_check.is_not(None),
    )
    return [
        (row.machine, StorageIdentity(row.key_check, row.media_store_id))
        for row in connection.execute(query)
    ]
