"""Searches every table of a harness's database."""

from dataclasses import astuple

from zagent.store.core.runs import runs
from zagent.store.core.schema import load_metadata


def dump_database(harness):
    """Map each table name to the `repr` of its rows."""

    def read_tables(tx):
        rows_by_table = {
            name: list(tx.execute(table.select())) for name, table in load_metadata().tables.items()
        }
        # The table holds compressed prompts, which only the mapper decodes.
        return rows_by_table | {"runs": list(map(astuple, runs.fetch_all(tx, runs.select)))}

    return {
        name: repr([tuple(row) for row in rows]) for name, rows in harness.read(read_tables).items()
    }


def find_words_in_tables(harness, words):
    """Return a (word, table name) pair for each table that contains one of `words`."""
    table_dumps = dump_database(harness)
    return {(word, name) for word in words for name, text in table_dumps.items() if word in text}
