"""Every later version must open, without loss, the data that a released version stored."""

import json
import zipfile

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from tests.support.harness import ApiClient, AppHarness
from tests.support.prerequisites import RELEASED_DIRECTORY
from zagent.actions.operations.backups import restore_backup
from zagent.settings import Settings
from zagent.store.core.database import create_database_engine
from zagent.store.core.schema import REVISION, load_metadata, upgrade_schema

RENAMED_TABLES = {
    "account_leaves": "account_memory_entries",
    "first_answers": "idempotency_records",
    "held_effects": "deferred_effects",
    "leaf_changes": "memory_changes",
    "leaves": "memory_entries",
}


def test_the_migrations_build_exactly_the_tables(tmp_path, database_url):
    engine = create_database_engine(Settings(data_dir=tmp_path, database_url=database_url))

    with engine.begin() as connection:
        upgrade_schema(connection)
        differences = compare_metadata(MigrationContext.configure(connection), load_metadata())
        reflected_metadata = sa.MetaData()
        reflected_metadata.reflect(connection, only=list(load_metadata().tables))
    engine.dispose()

    assert differences == []
    # Alembic does not compare the names of primary and foreign keys, which migrations refer to.
    assert list_constraint_names(reflected_metadata) == list_constraint_names(load_metadata())


def list_constraint_names(metadata):
    return sorted(
        str(item.name) for table in metadata.tables.values() for item in table.constraints
    )


def test_this_format_has_its_fixture():
    assert (RELEASED_DIRECTORY / f"{REVISION}.zip").exists(), "Run `python -m tools.keep_format`."


@pytest.mark.parametrize(
    "backup", sorted(RELEASED_DIRECTORY.glob("*.zip")), ids=lambda path: path.stem
)
def test_a_released_backup_restores_completely_and_remains_usable(tmp_path, database_url, backup):
    manifest = json.loads(backup.with_suffix(".json").read_text())
    restore_backup(Settings(data_dir=tmp_path, database_url=database_url), backup)

    with AppHarness(tmp_path, database_url=database_url, stub_models=True) as harness:
        with harness.services.db.engine.connect() as connection:
            rows = {
                table.name: connection.execute(table.select()).all()
                for table in load_metadata().sorted_tables
            }
        row_counts = {name: len(rows[RENAMED_TABLES.get(name, name)]) for name in manifest["rows"]}
        assert row_counts == manifest["rows"]
        clients = {name: ApiClient(harness, token) for name, token in manifest["tokens"].items()}
        for name, path, expected_response in manifest["answers"]:
            assert_contains_expected(clients[name].get(path), expected_response)
        harness.advance_time(minutes=5)
        approved_offer = clients["talent"].post(manifest["approve"], {"version": 1})

    assert approved_offer["stage"] == "BOOKED"


@pytest.mark.parametrize(
    "backup", sorted(RELEASED_DIRECTORY.glob("*.zip")), ids=lambda path: path.stem
)
def test_a_released_store_file_is_migrated_in_place(tmp_path, backup):
    zipfile.ZipFile(backup).extract("zagent.db", tmp_path)

    with AppHarness(tmp_path) as harness, harness.services.db.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), load_metadata()) == []
        assert connection.scalar(sa.text("PRAGMA foreign_keys")) == 1


def assert_contains_expected(actual, expected):
    """Assert that `actual` recursively equals `expected`, apart from added fields."""
    if isinstance(expected, dict):
        for name, value in expected.items():
            assert_contains_expected(actual[name], value)
    elif isinstance(expected, list):
        for actual_item, expected_item in zip(actual, expected, strict=True):
            assert_contains_expected(actual_item, expected_item)
    else:
        assert actual == expected
