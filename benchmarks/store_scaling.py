"""Enlarges a SQLite store by copying rooms and leads with every row that references them."""

import re
import sqlite3
from datetime import date, timedelta
from functools import cache

_DATE_PATTERN = re.compile(r"\b20\d\d-\d\d-\d\d")
_VARIABLE_PATTERN = re.compile(rf"([a-z]+_[0-9a-f]{{24,}}|{_DATE_PATTERN.pattern})")
_SKIPPED_TABLES = ("jobs", "runs")


def _list_unique_keys(connection: sqlite3.Connection, table_name):
    query = """
        SELECT group_concat(info.name) FROM pragma_index_list(?1) AS list,
            pragma_index_info(list.name) AS info WHERE list."unique" GROUP BY list.name
        UNION SELECT group_concat(name) FROM pragma_table_info(?1) WHERE pk
    """
    return [names.split(",") for (names,) in connection.execute(query, [table_name]) if names]


def _collect_dependent_rows(connection, root_ids):
    """Return the rows that are, or transitively reference, one of `root_ids`, and their ids."""
    table_names = "SELECT name FROM pragma_table_list WHERE type = 'table' AND schema = 'main'"
    remaining_rows = []
    for (table_name,) in connection.execute(table_names).fetchall():
        if table_name not in _SKIPPED_TABLES:
            cursor = connection.execute(f'SELECT * FROM "{table_name}"')
            names = [column[0] for column in cursor.description]
            remaining_rows += [(table_name, dict(zip(names, row, strict=True))) for row in cursor]
    copied_ids, dependent_rows = set(root_ids), []
    while new_rows := [
        (table_name, row) for table_name, row in remaining_rows if copied_ids & set(row.values())
    ]:
        dependent_rows += new_rows
        remaining_rows = [entry for entry in remaining_rows if entry not in new_rows]
        copied_ids |= {row["id"] for _, row in new_rows if isinstance(row.get("id"), str)}
    return dependent_rows, copied_ids


def copy_dependent_rows(connection, root_ids, copy_count):
    """Insert `copy_count` copies of the rows under `root_ids`, each a day older than the last."""
    dependent_rows, copied_ids = _collect_dependent_rows(connection, root_ids)

    @cache
    def vary_token(token, copy_number):
        if token in copied_ids:
            return f"{token}x{copy_number}"
        if _DATE_PATTERN.fullmatch(token):
            return str(date.fromisoformat(token) - timedelta(copy_number))
        return token

    def build_column(value, is_unique):
        copy_numbers = range(1, copy_count + 1)
        if not is_unique and value not in copied_ids:
            parts = _VARIABLE_PATTERN.split(value) if isinstance(value, str) else [value]
            if len(parts) == 1:
                return [value] * copy_count
            return ["".join(vary_token(part, number) for part in parts) for number in copy_numbers]
        if isinstance(value, int):
            return [value + 1000 * number for number in copy_numbers]
        return [f"{value}x{number}" for number in copy_numbers]

    for table_name, row in dependent_rows:
        unique_names = {
            key[-1]
            for key in _list_unique_keys(connection, table_name)
            if not any(row[name] in copied_ids or row[name] is None for name in key)
        }
        columns = [build_column(value, name in unique_names) for name, value in row.items()]
        placeholders = ", ".join("?" * len(row))
        connection.executemany(
            f'INSERT INTO "{table_name}" VALUES ({placeholders})', zip(*columns, strict=True)
        )
    connection.commit()
