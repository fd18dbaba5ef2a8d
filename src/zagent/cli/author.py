"""`zagent author`."""

import re
from pathlib import Path
lazy import asyncio

import click

from zagent.cli import Command
lazy from zagent.cli.logs import configure_logging
lazy from zagent.cli.store import run_in_transaction
lazy from zagent.domain.core.values import sanitize_text
lazy from zagent.replay.authoring import generate_script
lazy from zagent.replay.export.history import load_room_history
lazy from zagent.replay.export.room import export_room
lazy from zagent.replay.process import ReplayProcess, create_temporary_settings, start_process
lazy from zagent.replay.script import Script
lazy from zagent.settings import load_settings


@click.command("author", cls=Command)
@click.argument("brief", required=False)
@click.option("--from-room", metavar="ID", help="Export this room instead. Needs no model.")
@click.option(
    "--out",
    type=click.Path(dir_okay=False, allow_dash=True),
    help="Where to save it; - prints it. By default, NAME.zas here.",
)
@click.option("--force", is_flag=True, help="Replace a file that exists.")
def command(brief: str | None, from_room: str | None, out: str | None, force: bool) -> None:
    """Write a script from a BRIEF in plain words, or from a real room.

    It is saved only once it has compiled and replayed clean.
    """
    if bool(brief and brief.strip()) == bool(from_room):
        raise click.UsageError("Give either a BRIEF or --from-room.")
    if out and out != "-":
        _check_output_path(Path(out), force)

    configure_logging("error")
    room_history = (
        run_in_transaction(lambda tx: load_room_history(tx, sanitize_text(from_room)))
        if from_room
        else None
    )
    name = re.sub(r"\W+", "", Path(out or "").stem)[:80] or "ExportedRoom"

    async def build_script() -> tuple[Script | None, list[str]]:
        with create_temporary_settings(load_settings()) as settings:
            async with start_process(settings) as process:
                if room_history is None:
                    return await _generate_from_brief(process, sanitize_text(brief or ""))
                script, result = await export_room(process, room_history, name)
                return script, result.failures

    script, failures = asyncio.run(build_script())
    if script is None or failures:
        click.echo("\n".join(["Not saved, because it does not replay clean:", *failures]), err=True)
        raise SystemExit(1)
    _save_script(script, out, force)


async def _generate_from_brief(
    process: ReplayProcess, brief: str
) -> tuple[Script | None, list[str]]:
    result = await generate_script(process, brief)
    costs = [run.cost_usd for run in result.runs]
    cost = "unknown" if None in costs else f"${sum(run_cost or 0 for run_cost in costs):.4f}"
    click.echo(f"Model calls: {len(result.runs)}. Cost: {cost}.", err=True)
    return result.script, result.failures


def _check_output_path(path: Path, force: bool) -> None:
    if not path.parent.is_dir():
        raise click.UsageError(f"The folder {path.parent} does not exist.")
    if path.exists() and not force:
        raise click.UsageError(f"{path} exists. Pass --force to replace it, or choose an --out.")


def _save_script(script: Script, output_path: str | None, force: bool) -> None:
    if output_path == "-":
        click.echo(script.source, nl=False)
        return
    path, suffix_number = Path(output_path or f"{script.name}.zas"), 1
    # The name is known only after generation, so add a suffix rather than discard paid model
    # output.
    while not output_path and not force and path.exists():
        path = Path(f"{script.name}-{(suffix_number := suffix_number + 1)}.zas")
    try:
        path.write_text(script.source, encoding="utf-8")
    except OSError as error:
        click.echo(script.source, nl=False)
        raise click.UsageError(f"{path} cannot be written: {error.strerror}.") from None
    click.echo(f"Saved {path}, which replays clean. Run it with: zreplay --scenario {path}")
