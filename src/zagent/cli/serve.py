"""`zagent serve`."""

import click

from zagent.cli import Command
lazy from zagent.cli.serving import run_server


@click.command("serve", cls=Command)
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option("--port", default=3004, show_default=True, type=click.IntRange(1, 65535))
@click.option(
    "--demo",
    is_flag=True,
    help="Add demo accounts, an agency and a scripted room, and print links.",
)
def command(host: str, port: int, demo: bool) -> None:
    run_server(host, port, demo)
