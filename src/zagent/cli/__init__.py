"""The command-line interface. Commands are imported lazily, so that `--help` is fast."""

import gc
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import click
lazy from pydantic import ValidationError

lazy from zagent.domain.core.errors import ProblemError, format_validation_error

COMMANDS = {
    "serve": "Run the pages, the API and the jobs.",
    "worker": "Run the jobs only.",
    "accounts": "Add accounts and make sign-in links.",
    "roster": "Import an agency's roster.",
    "replay": "Run a script through the real pipeline, for no tokens.",
    "author": "Write a script from a brief or from a real room.",
    "push": "Store a script on a server.",
    "simulate": "Rehearse a mandate against a simulated brand.",
    "eval": "Score a model on the hard situations.",
    "doctor": "Check the settings and say what to fix.",
    "backup": "Save the store and the media to one file.",
    "restore": "Fill an empty store from a backup.",
}


class _CommandError(click.ClickException):
    exit_code = 2


class Command(click.Command):
    """A command that reports domain and validation errors and exits with status 2."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ProblemError as problem_error:
            raise _CommandError(problem_error.detail) from None
        except ValidationError as error:
            raise _CommandError(format_validation_error(error)) from None


@contextmanager
def exit_on_termination() -> Iterator[None]:
    """Raise `SystemExit` on SIGTERM and SIGHUP, so that temporary files are removed."""
    signal_numbers = [
        number
        for number in signal.Signals
        # `nohup` ignores SIGHUP, which must stay ignored.
        if number.name in ("SIGTERM", "SIGHUP") and signal.getsignal(number) == signal.SIG_DFL
    ]
    for number in signal_numbers:
        signal.signal(number, lambda received_number, _: sys.exit(128 + received_number))
    try:
        yield
    finally:
        for number in signal_numbers:
            signal.signal(number, signal.SIG_DFL)


@contextmanager
def freeze_allocations() -> Iterator[None]:
    """Suspend garbage collection in the block, then exclude all live objects from it.

    Start-up allocates many permanent objects and almost no garbage.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _load_command(cmd_name) if cmd_name in COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


def _load_command(name: str) -> click.Command:
    gc.set_threshold(20_000)  # The default threshold triggers several collections per turn.
    # Plugins observe validated values, and the search for them reads every package's metadata.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    command: click.Command = import_module(f"{__name__}.{name}").command
    command.help = command.help or COMMANDS[name]
    return command


@click.group(cls=_LazyGroup)
@click.version_option(package_name="zagent")
def main() -> None:
    """An agent that negotiates a talent's brand deals. Models talk; code decides."""


def zreplay() -> None:
    try:
        _load_command("replay")()
    finally:
        gc.freeze()  # Otherwise the interpreter traverses every object again as it exits.
