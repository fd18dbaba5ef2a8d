"""`zagent worker`."""

import click

from zagent.cli import Command
lazy from zagent.cli.serving import run_worker


@click.command("worker", cls=Command)
def command() -> None:
    run_worker()
