"""`zagent restore`."""

from pathlib import Path

import click

from zagent.cli import Command, exit_on_termination
lazy from zagent.actions.operations.backups import restore_backup
lazy from zagent.settings import load_settings


@click.command("restore", cls=Command)
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def command(file: Path) -> None:
    """Fill an empty store, on SQLite or PostgreSQL, from the backup FILE."""
    with exit_on_termination():
        counts = restore_backup(load_settings(), file)
    click.echo(f"Restored {counts.rows:,} rows and {counts.files:,} files.")
