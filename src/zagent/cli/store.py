"""Runs transactions on the configured database, for commands that need no server."""

from collections.abc import Callable, Coroutine
from typing import Any
lazy import asyncio

lazy from zagent.actions.handlers.events import handle_event
lazy from zagent.clock import Clock
lazy from zagent.settings import load_settings
lazy from zagent.store.core.database import Database
lazy from zagent.store.core.schema import migrate_database
lazy from zagent.store.core.transaction import Transaction


def run_with_database[T](operation: Callable[[Database], Coroutine[Any, Any, T]]) -> T:
    db = Database(load_settings(), Clock(), handle_event)
    try:
        migrate_database(db.engine)
        return asyncio.run(operation(db))
    finally:
        db.close()


def run_in_transaction[T](operation: Callable[[Transaction], T]) -> T:
    return run_with_database(lambda db: db.write(operation))
