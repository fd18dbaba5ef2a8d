"""Inserts rows into a database that is at an older revision."""

import sqlalchemy as sa

from tests.support.harness import START_TIME

PLACEHOLDERS = {str: "", int: 0, bool: False, dict: {}, type(START_TIME): START_TIME}


def insert_row(connection, table_name, **values):
    """Insert `values`, with a placeholder in each other required column."""
    table = sa.Table(table_name, sa.MetaData(), autoload_with=connection)
    defaults = {
        column.name: {}
        if isinstance(column.type, sa.JSON)
        else PLACEHOLDERS[column.type.python_type]
        for column in table.c
        if not column.nullable
    }
    connection.execute(table.insert(), defaults | values)
