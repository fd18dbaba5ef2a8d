"""Creates the database schema, or migrates an older one to the current revision."""

import importlib
import pkgutil
from pathlib import Path

import sqlalchemy as sa
lazy from alembic import command
lazy from alembic.config import Config

from zagent.domain.core.errors import InvalidError, UnavailableError
from zagent.store.core.columns import metadata

REVISION = "0036"
# These define no table. They would slow down start-up, and `pipeline` needs the PostgreSQL extra.
_SKIPPED_MODULE_PREFIXES = ("core.pipeline", "operations", "privacy", "queries")
_STORE_DIRECTORY = Path(__file__).parents[1]
_MIGRATIONS_DIRECTORY = _STORE_DIRECTORY / "migrations"
_MIGRATION_LOCK_ID = 0x7A6167656E74

version_table = sa.Table(
    "alembic_version", sa.MetaData(), sa.Column("version_num", sa.String(32), primary_key=True)
)


def load_metadata() -> sa.MetaData:
    """Import the modules that define tables, and return the metadata with all tables."""
    for module in pkgutil.walk_packages([str(_STORE_DIRECTORY)], "zagent.store."):
        if not module.name.removeprefix("zagent.store.").startswith(_SKIPPED_MODULE_PREFIXES):
            importlib.import_module(module.name)
    return metadata


def migrate_database(engine: sa.Engine) -> None:
    """Create or upgrade the schema. Safe to call from several processes concurrently."""
    try:
        with engine.begin() as connection:
            if engine.dialect.name == "sqlite":
                # SQLite alters a table by replacing it, which would cascade to its children.
                connection.exec_driver_sql("PRAGMA foreign_keys=OFF")
                connection.detach()
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK_ID)))
            create_or_upgrade_schema(connection)
    except sa.exc.DBAPIError as error:
        cause = str(error.orig).strip().splitlines()[0]
        raise UnavailableError(f"The store cannot be opened: {cause}") from None


def create_or_upgrade_schema(connection: sa.Connection) -> None:
    if not sa.inspect(connection).has_table(version_table.name):
        # Faster than running the migrations; a test checks that both give the same schema.
        load_metadata().create_all(connection, checkfirst=False)
        version_table.create(connection)
        connection.execute(version_table.insert().values(version_num=REVISION))
        return
    stored_revision = connection.scalar(version_table.select()) or ""
    if stored_revision > REVISION:
        raise InvalidError(
            f"This store has format {stored_revision}, written by a newer zagent than this one "
            f"(format {REVISION}). Upgrade zagent; the store has not been changed."
        )
    if stored_revision != REVISION:
        upgrade_schema(connection)


def build_alembic_config(connection: sa.Connection) -> Config:

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_MIGRATIONS_DIRECTORY).replace("%", "%%"))
    return config


def upgrade_schema(connection: sa.Connection) -> None:

    command.upgrade(build_alembic_config(connection), REVISION)
