"""Generates a migration from the last revision to the current tables: `make migration NAME=...`."""

import sys

import sqlalchemy as sa
from alembic import command

from zagent.store.core.schema import REVISION, build_alembic_config


def main(name: str) -> None:
    with sa.create_engine("sqlite://").begin() as connection:
        config = build_alembic_config(connection)
        command.upgrade(config, "head")
        command.revision(config, name, autogenerate=True, rev_id=REVISION)


if __name__ == "__main__":
    main(sys.argv[1])
