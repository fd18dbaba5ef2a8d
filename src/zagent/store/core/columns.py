"""Column types that behave the same on SQLite and PostgreSQL."""

import secrets
import threading
import time
import zlib
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

import orjson
import sqlalchemy as sa

from zagent.domain.core.values import STORED, Value

metadata = sa.MetaData(
    naming_convention={
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "fk": "fk_%(table_name)s_%(column_0_N_name)s",
        "pk": "pk_%(table_name)s",
    }
)
Json = sa.JSON(none_as_null=True)

_id_lock = threading.Lock()
_last_timestamp = 0


def generate_id(prefix: str) -> str:
    """Return an unguessable id that sorts by creation time."""
    global _last_timestamp
    with _id_lock:
        timestamp = _last_timestamp = max(_last_timestamp + 1, time.time_ns() // 1000)
    return f"{prefix}_{timestamp:014x}{secrets.token_hex(5)}"


def define_column(name: str, column_type: Any = sa.Text, **options: Any) -> sa.Column[Any]:
    """Define a column that is NOT NULL by default."""
    return sa.Column(name, column_type, **{"nullable": False, **options})


def define_nullable_column(name: str, column_type: Any = sa.Text, **options: Any) -> sa.Column[Any]:
    return define_column(name, column_type, nullable=True, **options)


def define_primary_key(name: str = "id", column_type: Any = sa.Text) -> sa.Column[Any]:
    return define_column(name, column_type, primary_key=True, autoincrement=False)


def define_foreign_key(name: str, table_name: str, **options: Any) -> sa.Column[Any]:
    """Define a column that references the `id` of `table_name` and cascades on delete."""
    foreign_key = sa.ForeignKey(f"{table_name}.id", ondelete="CASCADE")
    return sa.Column(name, sa.Text, foreign_key, **{"nullable": False, **options})


class UtcDateTime(sa.TypeDecorator[datetime]):
    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        if value is None:
            return None
        return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)


_MAX_CACHED_JSON_CHARS = 4000


@lru_cache(maxsize=4096)
def _parse_cached_model(model: type[Value], text: str) -> Value:
    """Parse `text` as `model`. Instances are frozen, so callers can share a cached one."""
    return model.model_validate_json(text, context=STORED)


class ModelJson(sa.TypeDecorator[Value]):
    """A pydantic model stored as JSON text and validated on read."""

    impl = sa.Text
    cache_ok = True

    def __init__(self, model: type[Value]) -> None:
        super().__init__()
        self.model = model

    def process_bind_param(self, value: Value | None, dialect: sa.Dialect) -> str | None:
        return value.model_dump_json() if value else None

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> Value | None:
        if value and len(value) <= _MAX_CACHED_JSON_CHARS:
            return _parse_cached_model(self.model, value)
        return self.model.model_validate_json(value, context=STORED) if value else None


def compress_json(value: Any) -> bytes:
    return zlib.compress(orjson.dumps(value), 1)


class CompressedJson(sa.TypeDecorator[Any]):
    """Compressed JSON, for large values that are rarely read."""

    impl = sa.LargeBinary
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> bytes:
        return compress_json(value)

    def process_result_value(self, value: bytes | None, dialect: sa.Dialect) -> Any:
        return value and orjson.loads(zlib.decompress(value))
