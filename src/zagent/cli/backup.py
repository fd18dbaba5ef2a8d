"""`zagent backup`."""

from pathlib import Path

import click

from zagent.cli import Command, exit_on_termination
lazy from zagent.actions.operations.backups import create_backup
lazy from zagent.settings import load_settings


@click.command("backup", cls=Command)
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def command(file: Path) -> None:
    """Save the store and the media to FILE. The server may be running.

    If a media file is missing or damaged, the rest is saved and the exit status is 1.
    """
    with exit_on_termination():
        result = create_backup(load_settings(), file)
    click.echo(f"Saved {result.rows:,} rows and {result.files:,} files.")
    if unreadable_files := result.unreadable_files:
        heading = f"The backup is incomplete. Unreadable files: {len(unreadable_files):,}."
        click.echo("\n".join([heading, *map(str, unreadable_files)]), err=True)
        raise SystemExit(1)
