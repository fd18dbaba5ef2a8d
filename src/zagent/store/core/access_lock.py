"""The access lock, which keeps a change of access from overlapping any other write on PostgreSQL.

Every write transaction holds this advisory lock in shared mode from its first statement, so the
accounts, grants and memberships that authorized it stay valid until it commits. A transaction that
changes access holds it in exclusive mode. It precedes every row lock, so it cannot cause a
deadlock. SQLite needs no such lock, because it has one writer at a time.
"""

import time

import sqlalchemy as sa

from zagent.domain.core.errors import UnavailableError

_LOCK_ID = 0x7A61_6363
_LOCK_TIMEOUT_MS = 500
_MAX_EXCLUSIVE_ATTEMPTS = 30
_LOCK_NOT_AVAILABLE = "55P03"
TAKE_SHARED_LOCK = b"SELECT pg_advisory_xact_lock_shared(%d)" % _LOCK_ID
_BEGIN_EXCLUSIVE = sa.text(
    f"BEGIN; SET LOCAL lock_timeout = {_LOCK_TIMEOUT_MS}; "
    f"SELECT pg_advisory_xact_lock({_LOCK_ID}); SET LOCAL lock_timeout = DEFAULT"
)
_ROLLBACK = sa.text("ROLLBACK")


class ExclusiveLockRequiredError(Exception):
    """Restarts a transaction in exclusive mode. Upgrading a shared lock could deadlock."""


def begin_with_exclusive_lock(connection: sa.Connection) -> None:
    """Begin a write transaction on `connection`, whose driver must be in autocommit mode."""
    # New writers queue behind an exclusive request, so it backs off while a long transaction runs.
    for _ in range(_MAX_EXCLUSIVE_ATTEMPTS):
        try:
            connection.execute(_BEGIN_EXCLUSIVE)
            return
        except sa.exc.DBAPIError as error:
            if getattr(error.orig, "sqlstate", None) != _LOCK_NOT_AVAILABLE:
                raise
        connection.execute(_ROLLBACK)
        time.sleep(_LOCK_TIMEOUT_MS / 1000)
    raise UnavailableError("The store is busy with a long write. Try again shortly.")
