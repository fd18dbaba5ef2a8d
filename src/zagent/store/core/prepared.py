"""Statements compiled once by SQLAlchemy and then executed directly by the driver.

`Connection.execute` spends longer on a small statement than SQLite does. SQLAlchemy still generates
the SQL and converts every value.
"""

from collections import namedtuple
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any, cast
from weakref import WeakKeyDictionary

import sqlalchemy as sa
from sqlalchemy.sql.compiler import SQLCompiler

type Converters = list[tuple[int, Callable[[Any], Any]]]
type ResultLoader = Callable[[], tuple[Sequence[Sequence[Any]], int]]
"""Returns a statement's rows and its row count."""


@cache
def _build_row_type(column_names: tuple[str, ...]) -> Any:
    return namedtuple("Row", column_names, rename=True)


class Result:
    """A statement's outcome. For a queued statement, the first read calls `load` to get it."""

    __slots__ = ("_column_names", "_load", "_row_count", "_rows")

    def __init__(self, column_names: tuple[str, ...], load: ResultLoader | None = None):
        self._column_names = column_names
        self._load = load

    def resolve(self, rows: Sequence[Sequence[Any]], row_count: int) -> Result:
        self._rows, self._row_count, self._load = rows, row_count, None
        return self

    @property
    def rows(self) -> Sequence[Sequence[Any]]:
        """Values by position, which is the fastest access. Iterate to read columns by name."""
        if self._load:
            self.resolve(*self._load())
        return self._rows

    @property
    def row_count(self) -> int:
        """The number of rows that the statement changed."""
        if self._load:
            self.resolve(*self._load())
        return self._row_count

    def __iter__(self) -> Iterator[Any]:
        return map(_build_row_type(self._column_names)._make, self.rows)

    def get_one(self) -> Any:
        [row] = self
        return row

    def get_scalar(self) -> Any:
        """Return the first column of the first row, or None if there are no rows."""
        return rows[0][0] if (rows := self.rows) else None

    def list_scalars(self) -> list[Any]:
        return [row[0] for row in self.rows]


def _list_converters(processors: Iterator[Callable[[Any], Any] | None]) -> Converters:
    return [(index, processor) for index, processor in enumerate(processors) if processor]


class PreparedStatement:
    def __init__(self, compiled: SQLCompiler, columns: list[tuple[str, Any]]) -> None:
        dialect = self._dialect = compiled.dialect
        binds = {name: bind for bind, name in compiled.bind_names.items()}
        self._param_names = list(compiled.positiontup or binds)
        self._param_converters = _list_converters(
            binds[name].type.dialect_impl(dialect).bind_processor(dialect)
            for name in self._param_names
        )
        self._default_params = {
            name: bind.value for name, bind in binds.items() if not bind.required
        }
        self.sql = compiled.string
        if compiled.positiontup is None:
            self.sql %= {name: f"${index}" for index, name in enumerate(self._param_names, 1)}
        self.encoded_sql = self.sql.encode()
        self.column_names = tuple(name for name, _ in columns)
        self._result_types = [column_type.dialect_impl(dialect) for _, column_type in columns]
        self._result_converters: Converters | None = None

    def convert_params(self, params: dict[str, Any]) -> list[Any]:
        if self._default_params:
            params = self._default_params | params
        values = [params[name] for name in self._param_names]
        for index, convert in self._param_converters:
            values[index] = convert(values[index])
        return values

    def convert_rows(self, rows: list[Any], type_codes: Sequence[Any]) -> Sequence[Sequence[Any]]:
        if not rows:
            return rows
        if self._result_converters is None:
            self._result_converters = _list_converters(
                column_type.result_processor(self._dialect, type_code)
                for column_type, type_code in zip(self._result_types, type_codes, strict=True)
            )
        if self._result_converters:
            rows = list(map(list, rows))
        for index, convert in self._result_converters:
            for row in rows:
                row[index] = convert(row[index])
        return rows


_statement_cache: WeakKeyDictionary[
    sa.Executable, dict[tuple[str, ...], PreparedStatement | None]
] = WeakKeyDictionary()


def _compile_statement(
    statement: Any, dialect: sa.Dialect, param_names: list[str]
) -> PreparedStatement | None:
    compiled = cast(SQLCompiler, statement.compile(dialect=dialect, column_keys=param_names))
    if statement.is_dml:
        # Reading them caches them, and a later `statement.returning(...)` would copy an empty list.
        has_columns = " RETURNING " in compiled.string
        descriptions = statement.returning_column_descriptions if has_columns else ()
        columns = [(column["name"], column["type"]) for column in descriptions]
    elif isinstance(statement, sa.SelectBase):
        columns = [(name, column.type) for name, column in statement.selected_columns.items()]
    else:
        return None
    if compiled.post_compile_params or compiled.prefetch or compiled.escaped_bind_names:
        return None  # Its SQL or its values are computed on each execution.
    return PreparedStatement(compiled, columns)


def register_statements(*statements: sa.Executable) -> None:
    """Prepare `statements` on their first use, so that they are compiled only once."""
    _statement_cache.update({statement: {} for statement in statements})


def find_prepared_statement(
    statement: sa.Executable, dialect: sa.Dialect, params: dict[str, Any]
) -> PreparedStatement | None:
    """Return `statement` compiled for the names of `params`, from its second use on."""
    variants = _statement_cache.get(statement)
    if variants is None:
        _statement_cache[statement] = {}
        return None
    variant_key = (dialect.name, *params)
    if variant_key not in variants:
        variants[variant_key] = _compile_statement(statement, dialect, list(params))
    return variants[variant_key]
