"""Maps a table's rows to instances of a dataclass."""

import dataclasses
from collections.abc import Callable
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import sqlite
lazy from sqlalchemy.dialects import postgresql

from zagent.store.core.prepared import register_statements
from zagent.store.core.transaction import Transaction


def build_upsert(is_postgres: bool, table: sa.Table) -> Any:
    """Return an INSERT that supports `on_conflict_do_update` and `on_conflict_do_nothing`."""
    if is_postgres:
        return postgresql.insert(table)
    return sqlite.insert(table)


class RowMapper[T]:
    """Maps the rows of a table to a dataclass.

    With `use_identity_map`, `get` loads each row once per transaction and always returns the same
    object. With `controls_access`, `update` and `delete` require the exclusive access lock.
    """

    def __init__(
        self,
        table: sa.Table,
        row_class: Callable[..., T],
        *,
        use_identity_map: bool = False,
        controls_access: bool = False,
    ) -> None:
        self.table = table
        self.c = table.c
        self._row_class = row_class
        self._uses_identity_map = use_identity_map
        self._controls_access = controls_access
        self._field_names = [field.name for field in dataclasses.fields(row_class)]  # type: ignore[arg-type]
        self._key_names = [column.name for column in table.primary_key]
        key_conditions = [table.c[name] == sa.bindparam(f"key_{name}") for name in self._key_names]
        self.select = sa.select(*(table.c[name] for name in self._field_names))
        self._get_query = self.select.where(*key_conditions)
        self._lock_query = self._get_query.with_for_update(key_share=True)
        self._insert_statement = table.insert()
        self._update_statement = table.update().where(*key_conditions)
        self._delete_statement = table.delete().where(*key_conditions)
        register_statements(self._get_query, self._insert_statement, self._update_statement)

    def select_by(self, *column_names: str) -> sa.Select[Any]:
        """Build a query with one bind parameter per column.

        On a hot path, build it once at import.
        """
        return self.select.where(*(self.c[name] == sa.bindparam(name) for name in column_names))

    def get(self, tx: Transaction, *key: Any, lock: bool = False) -> T | None:
        """Return the row with primary key `key`, or None.

        `lock` blocks other writers until `tx` ends.
        """
        if any(isinstance(part, str) and "\x00" in part for part in key):
            return None
        identity = (self.table.name, *key)
        needs_lock = (
            lock and tx.is_writable and tx.is_postgres and (identity, "lock") not in tx.cache
        )
        cached_row: T | None = tx.cache.get(identity)
        if cached_row is not None and not needs_lock:
            return cached_row
        row = self.fetch_first(
            tx, self._lock_query if needs_lock else self._get_query, **self._build_key_params(key)
        )
        if row is not None and cached_row is not None:
            for name in self._field_names:
                setattr(cached_row, name, getattr(row, name))
            row = cached_row
        if self._uses_identity_map:
            tx.cache[identity] = row
            if needs_lock:
                tx.cache[identity, "lock"] = True
        return row

    def get_or_raise(self, tx: Transaction, *key: Any, lock: bool = False) -> T:
        row = self.get(tx, *key, lock=lock)
        if row is None:
            raise RowNotFoundError(f"{self.table.name} has no row {key}")
        return row

    def fetch_all(self, tx: Transaction, query: sa.Executable, /, **params: Any) -> list[T]:
        return [self._row_class(*row) for row in tx.execute(query, **params).rows]

    def fetch_first(self, tx: Transaction, query: sa.Executable, /, **params: Any) -> T | None:
        rows = tx.execute(query, **params).rows
        return self._row_class(*rows[0]) if rows else None

    def insert(self, tx: Transaction, row: T) -> T:
        tx.execute(self._insert_statement, **self._get_values(row))
        if self._uses_identity_map:
            tx.cache[self.table.name, *self._get_primary_key(row)] = row
        return row

    def insert_many(self, tx: Transaction, rows: list[T]) -> None:
        tx.execute_many(self._insert_statement, [self._get_values(row) for row in rows])

    def update(self, tx: Transaction, row: T, /, **changes: Any) -> T:
        """Apply `changes` to both the database row and the `row` object."""
        if self._controls_access:
            tx.require_exclusive_lock()
        tx.execute(
            self._update_statement, **self._build_key_params(self._get_primary_key(row)), **changes
        )
        for name, value in changes.items():
            setattr(row, name, value)
        return row

    def delete(self, tx: Transaction, row: T) -> None:
        if self._controls_access:
            tx.require_exclusive_lock()
        tx.execute(self._delete_statement, **self._build_key_params(self._get_primary_key(row)))
        tx.cache.pop((self.table.name, *self._get_primary_key(row)), None)

    def _get_values(self, row: T) -> dict[str, Any]:
        return {name: getattr(row, name) for name in self._field_names}

    def _get_primary_key(self, row: T) -> tuple[Any, ...]:
        return tuple(getattr(row, name) for name in self._key_names)

    def _build_key_params(self, key: tuple[Any, ...]) -> dict[str, Any]:
        return {f"key_{name}": value for name, value in zip(self._key_names, key, strict=True)}


class RowNotFoundError(LookupError):
    """A referenced row does not exist, usually because it has been deleted."""
