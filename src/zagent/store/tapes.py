"""Tables and queries for pushed scripts and compiled tapes.

A tape's id is a hash of its content, so tapes are immutable and can be cached.
"""

import hashlib
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from zagent.domain.rooms.tape import Tape
from zagent.store.core.columns import (
    ModelJson,
    UtcDateTime,
    define_column,
    define_primary_key,
    metadata,
)
from zagent.store.core.rows import RowMapper
from zagent.store.core.transaction import Transaction

_MAX_CACHED_TAPES = 64
_cache: dict[str, Tape] = {}


@dataclass(slots=True)
class StoredTape:
    id: str
    name: str
    source: str
    tape: Tape
    created_at: datetime


@dataclass(slots=True)
class PushedScript:
    name: str
    source: str
    pushed_at: datetime


tapes = RowMapper(
    sa.Table(
        "tapes",
        metadata,
        define_primary_key(),
        define_column("name"),
        define_column("source"),
        define_column("tape", ModelJson(Tape)),
        define_column("created_at", UtcDateTime),
    ),
    StoredTape,
)
pushed_scripts = RowMapper(
    sa.Table(
        "scripts",
        metadata,
        define_primary_key("name"),
        define_column("source"),
        define_column("pushed_at", UtcDateTime),
    ),
    PushedScript,
)


def save_tape(tx: Transaction, tape: Tape, source: str) -> str:
    tape_id = hashlib.sha256((source + tape.model_dump_json()).encode()).hexdigest()[:24]
    if tapes.get(tx, tape_id) is None:
        tapes.insert(tx, StoredTape(tape_id, tape.name, source, tape, tx.now))
    return tape_id


def load_tape(tx: Transaction, tape_id: str) -> Tape:
    if tape := _cache.get(tape_id):
        return tape
    if len(_cache) >= _MAX_CACHED_TAPES:
        _cache.clear()
    tape = _cache[tape_id] = tapes.get_or_raise(tx, tape_id).tape
    return tape


def save_pushed_script(tx: Transaction, name: str, source: str) -> None:
    if existing_script := pushed_scripts.get(tx, name):
        pushed_scripts.update(tx, existing_script, source=source, pushed_at=tx.now)
    else:
        pushed_scripts.insert(tx, PushedScript(name, source, tx.now))


def list_pushed_script_names(tx: Transaction) -> list[str]:
    return tx.execute(sa.select(pushed_scripts.c.name)).list_scalars()
