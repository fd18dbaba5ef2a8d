"""Table and queries for runs: every model call, and every call that a role skipped.

Consecutive prompts of one role in one pane are nearly identical. A base run stores its whole input,
and the following runs store a delta: their input, compressed with the base's as the dictionary.
A base is never shared between rooms or sides, so it is erased together with its deltas.
"""

import dataclasses
import zlib
from compression import zstd
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any, override

import orjson
import sqlalchemy as sa

from zagent.domain.core.runs import Run
from zagent.store.core.columns import (
    CompressedJson,
    UtcDateTime,
    compress_json,
    define_column,
    define_foreign_key,
    define_nullable_column,
    define_primary_key,
    metadata,
)
from zagent.store.core.rows import RowMapper
from zagent.store.core.transaction import Transaction

MAX_BASE_AGE = timedelta(hours=12)
"""Shorter than the shortest prompt retention, so pruning never replaces a base that is in use."""
_MIN_BASE_BYTES = 256
_MAX_CACHED_BASES = 256
_ERASED_INPUT = frozendict(deleted="The prompt was deleted with its account.")

_table = sa.Table(
    "runs",
    metadata,
    define_primary_key(),
    define_foreign_key("room_id", "rooms", nullable=True),
    define_nullable_column("side"),
    define_nullable_column("created_at", UtcDateTime),
    define_column("role"),
    define_column("model"),
    define_column("outcome"),
    define_nullable_column("error"),
    define_nullable_column("input_tokens", sa.Integer),
    define_nullable_column("output_tokens", sa.Integer),
    define_nullable_column("cost_usd", sa.Double),
    define_nullable_column("first_token_ms", sa.Double),
    define_column("elapsed_ms", sa.Double),
    define_column("input", sa.LargeBinary),
    define_column("output", CompressedJson),
    define_nullable_column("base_id"),
    sa.Index(None, "room_id", "id"),
    # A covering index for the dashboard's charts, which then never read rows with large
    # prompts.
    sa.Index(None, "created_at", "model", "outcome", "cost_usd", "first_token_ms"),
)
_base_table = _table.alias("base")
_INSERT = _table.insert()
_INSERT_IF_BASE_EXISTS = _INSERT.from_select(
    _table.c.keys(),
    sa.select(*(sa.bindparam(column.name, type_=column.type) for column in _table.c)).where(
        _base_table.c.id == sa.bindparam("base_id", type_=sa.Text)
    ),
)


@dataclass(slots=True)
class _Base:
    run_id: str
    expires_at: datetime
    dictionary: zstd.ZstdDict
    total_bytes: int
    """The stored size of the base and its deltas."""
    run_count: int = 1

    def encode_delta(self, run_input: dict[str, Any], now: datetime) -> bytes | None:
        """Return the delta for `run_input`, or None if this base is expired or too different."""
        if now >= self.expires_at:
            return None
        delta = zstd.compress(orjson.dumps(run_input), zstd_dict=self.dictionary.as_prefix)
        # Deltas grow with the conversation, so the mean size is lowest when one first exceeds it.
        if len(delta) * self.run_count > self.total_bytes:
            return None
        self.total_bytes += len(delta)
        self.run_count += 1
        return delta


@dataclass(slots=True)
class _BaseCacheEntry:
    base: _Base | None = None


@lru_cache(maxsize=_MAX_CACHED_BASES)
def _get_base_cache_entry(room_id: str, side: str | None, role: str) -> _BaseCacheEntry:
    return _BaseCacheEntry()


def _build_dictionary(base_input: bytes) -> zstd.ZstdDict:
    return zstd.ZstdDict(zlib.decompress(base_input), is_raw=True)


def decode_input(stored_input: bytes, base_id: str | None, base_input: bytes | None) -> Any:
    """Return a run's full input. `base_input` is the stored input of the run `base_id`."""
    if base_id is None:
        return orjson.loads(zlib.decompress(stored_input))
    if base_input is None:  # Account erasure deletes runs in batches, and may be in progress.
        return dict(_ERASED_INPUT)
    prefix = _build_dictionary(base_input).as_prefix
    return orjson.loads(zstd.decompress(stored_input, zstd_dict=prefix))


class _RunMapper(RowMapper[Run]):
    """Encodes `Run.input` in `insert`, and decodes it in queries that derive from `select`."""

    def __init__(self) -> None:
        super().__init__(_table, Run)
        self._names = [field.name for field in dataclasses.fields(Run)]
        base_input = sa.select(_base_table.c.input).where(_base_table.c.id == self.c.base_id)
        self.select = self.select.add_columns(self.c.base_id, base_input.scalar_subquery())

    @override
    def get(self, tx: Transaction, *key: Any, lock: bool = False) -> Run | None:
        [run_id] = key
        return None if "\x00" in run_id else self.fetch_first(tx, self.select_by("id"), id=run_id)

    @override
    def fetch_all(self, tx: Transaction, query: sa.Executable, /, **params: Any) -> list[Run]:
        fetched_runs = []
        for *values, base_id, base_input in tx.execute(query, **params).rows:
            fields = dict(zip(self._names, values, strict=True))
            fields["input"] = decode_input(fields["input"], base_id, base_input)
            fetched_runs.append(Run(**fields))
        return fetched_runs

    @override
    def fetch_first(self, tx: Transaction, query: sa.Executable, /, **params: Any) -> Run | None:
        return next(iter(self.fetch_all(tx, query, **params)), None)

    @override
    def insert(self, tx: Transaction, row: Run) -> Run:
        values = {name: getattr(row, name) for name in self._names}
        entry = (
            _get_base_cache_entry(row.room_id, row.side, row.role)
            if row.room_id and row.input
            else _BaseCacheEntry()
        )
        base = entry.base
        if base is None or (delta := base.encode_delta(row.input, tx.now)) is None:
            _insert_base(tx, entry, values)
            return row
        params = values | {"input": delta, "base_id": base.run_id}
        result = tx.execute(_INSERT_IF_BASE_EXISTS, **params)

        def replace_missing_base() -> None:
            if not result.row_count:  # The base was rolled back or deleted.
                _insert_base(tx, entry, values)

        # Reading the row count now would cost a round trip on PostgreSQL.
        tx.before_commit.append(replace_missing_base)
        return row


def _insert_base(tx: Transaction, entry: _BaseCacheEntry, values: dict[str, Any]) -> None:
    stored_input = compress_json(values["input"])
    tx.execute(_INSERT, **values | {"input": stored_input, "base_id": None})
    if values["created_at"] and len(stored_input) >= _MIN_BASE_BYTES:
        entry.base = _Base(
            values["id"],
            values["created_at"] + MAX_BASE_AGE,
            _build_dictionary(stored_input),
            len(stored_input),
        )


runs = _RunMapper()


def list_room_runs(tx: Transaction, room_id: str) -> list[Run]:
    return runs.fetch_all(tx, runs.select_by("room_id").order_by(runs.c.id), room_id=room_id)
