"""`zagent replay`, also installed as `zreplay`."""

import json
import shutil
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, BinaryIO

import click

from zagent.cli import Command, freeze_allocations
lazy from zagent.cli.logs import configure_logging
lazy from zagent.cli.store import run_in_transaction
lazy from zagent.domain.core.errors import InvalidError, ProblemError
lazy from zagent.replay import library, report
lazy from zagent.replay.result import ReplayResult
lazy from zagent.replay.rooms import RoomOptions, find_pushed_script, open_scripted_room
lazy from zagent.replay.runner import ReplayOptions
lazy from zagent.replay.script import Script
lazy from zagent.replay.testing import replay_all
lazy from zagent.settings import load_settings
lazy from zagent.store import tapes
lazy from zagent.store.core.schema import load_metadata

_FLAGS_REQUIRING_STORE = ("talent_account", "brand_account", "real_room", "push", "create_only")
_TEMPORARY_STORE_NOTICE = (
    "Using a throwaway store with its own two accounts. "
    "Set Z_AGENT_MOCK_ENABLED=true to use the configured one."
)


def _define_flag[F: Callable[..., Any]](name: str, help_text: str) -> Callable[[F], F]:
    return click.option(name, is_flag=True, help=help_text)


@click.command("replay", cls=Command)
@click.option(
    "--scenario", metavar="NAME|PATH", help="A scenario, a .zas file or a folder of them."
)
@click.option("--all", "all_scenarios", is_flag=True, help="Every shipped scenario.")
@_define_flag("--compile-only", "Check the script and stop. Needs no store.")
@click.option("--talent-account", metavar="HANDLE|NAME", help="Who plays the talent.")
@click.option("--brand-account", metavar="HANDLE|NAME", help="Who plays the brand.")
@_define_flag("--guard", "Let the room go quiet at the end, so that Guard runs.")
@_define_flag("--guest-brand", "The brand is a guest until the script's @claim.")
@_define_flag("--real-room", "List the room in both accounts' dashboards.")
@_define_flag("--send-emails", "Let a real room send its emails.")
@_define_flag("--push", "Also store the script under its name.")
@_define_flag("--create-only", "Create the room, to drive by hand, and stop.")
@_define_flag("--live-fallback", "Past the end of the tape, call the live model.")
@_define_flag("--chaos", "Replay again with a crash at each commit in turn.")
@_define_flag("--transcript", "Print both panes.")
@click.option("--junit", type=click.File("wb", lazy=False), help="Write a JUnit XML report.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(scenario: str | None, all_scenarios: bool, as_json: bool, **flags: Any) -> None:
    """Run a script through the real pipeline, for no tokens."""
    try:
        if bool(scenario) == all_scenarios:
            raise InvalidError("Give either --scenario or --all.")
        if flags["chaos"] and flags["live_fallback"]:
            raise InvalidError("--chaos needs runs that repeat, so not --live-fallback.")
        is_batch = all_scenarios or (bool(scenario) and Path(str(scenario)[:200]).is_dir())
        if flags["compile_only"]:
            _print_compile_summary(_load_scripts(scenario, is_batch), as_json)
        elif not _run_scenarios(scenario, is_batch, as_json, **flags):
            raise SystemExit(1)
    except ProblemError as error:
        if as_json:
            click.echo(
                json.dumps({**_build_empty_report(0), "ok": False, "failures": [error.detail]})
            )
        raise


def _build_empty_report(turn_count: int) -> dict[str, Any]:
    zeros = dict.fromkeys(("runs", "cost_usd", "elapsed_ms", "held"), 0)
    return {"ok": True, "turns": turn_count, **zeros, "room": None, "offer": None, "failures": []}


def _load_scripts(
    scenario: str | None, is_batch: bool, include_pushed: bool = False
) -> list[Script]:
    if scenario and not is_batch:
        script = library.find_script(scenario)
        if script is None and include_pushed:
            script = run_in_transaction(lambda tx: find_pushed_script(tx, scenario))
        return [script or library.load_script(scenario)]
    if paths := library.scripts_in(
        Path(scenario) if scenario else library.BUNDLED_SCENARIO_DIRECTORY
    ):
        return [library.read_script(path) for path in paths]
    raise InvalidError(f"{scenario} holds no .zas files.")


def _print_compile_summary(scripts: list[Script], as_json: bool) -> None:
    if as_json:
        click.echo(json.dumps(_build_empty_report(sum(len(script.turns) for script in scripts))))
        return
    for script in scripts:
        line_count = sum(len(turn.entries_by_agent) for turn in script.turns)
        click.echo(f"{script.name} compiles: {len(script.turns)} turns, {line_count} agent lines.")


def _run_scenarios(scenario: str | None, is_batch: bool, as_json: bool, **flags: Any) -> bool:
    """Replay the scenarios, or only create their rooms, and return whether all succeeded."""
    with freeze_allocations():
        import_module("zagent.replay.testing")
        load_metadata()
    settings = load_settings()
    configure_logging("error")
    room_options = RoomOptions(**{name: flags[name] for name in RoomOptions.model_fields})
    room_options.check_consistency()
    scripts = _load_scripts(scenario, is_batch, settings.mock_enabled)
    if not settings.mock_enabled:
        if store_flags := [name for name in _FLAGS_REQUIRING_STORE if flags[name]]:
            flag = "--" + store_flags[0].replace("_", "-")
            raise InvalidError(f"{flag} uses the configured store: set Z_AGENT_MOCK_ENABLED=true.")
        click.echo(_TEMPORARY_STORE_NOTICE, err=True)
    if room_options.send_emails and not settings.smtp_url:
        click.echo("No email will be sent, because Z_AGENT_SMTP_URL is not set.", err=True)
    playground_url = f"{settings.public_url}/z-agent/playground?room="
    if flags["push"]:
        _push_scripts(scripts)
    if flags["create_only"]:
        _create_rooms(scripts, room_options, playground_url, as_json)
        return True
    options = ReplayOptions(room_options, flags["guard"], flags["live_fallback"], flags["chaos"])
    results = replay_all(scripts, options, settings)
    _print_results(results, is_batch, as_json, flags["guard"], flags["transcript"], flags["junit"])
    if settings.mock_enabled and not (as_json or is_batch):
        click.echo(f"\nOpen in the playground:\n  {playground_url}{results[0].room}")
    return all(result.ok for result in results)


def _push_scripts(scripts: list[Script]) -> None:
    for script in scripts:
        run_in_transaction(
            partial(tapes.save_pushed_script, name=script.name, source=script.source)
        )
    click.echo(f"Stored: {', '.join(script.name for script in scripts)}.", err=True)


def _create_rooms(
    scripts: list[Script], room_options: RoomOptions, playground_url: str, as_json: bool
) -> None:
    room_ids = run_in_transaction(
        lambda tx: [open_scripted_room(tx, script, room_options).room.id for script in scripts]
    )
    rooms = [
        {"scenario": script.name, "room": room_id}
        for script, room_id in zip(scripts, room_ids, strict=True)
    ]
    if as_json:
        report_fields = rooms[0] if len(rooms) == 1 else {"scenarios": rooms}
        click.echo(json.dumps({**_build_empty_report(0), **report_fields}))
        return
    for script, room_id in zip(scripts, room_ids, strict=True):
        click.echo(
            f"Room {room_id} is at the first line of {script.name}:\n  {playground_url}{room_id}"
        )


def _print_results(
    results: list[ReplayResult],
    is_batch: bool,
    as_json: bool,
    guard: bool,
    show_transcript: bool,
    junit: BinaryIO | None,
) -> None:
    if junit:
        junit.write(report.render_junit_xml(results))
    for result in results:
        if show_transcript:
            width = shutil.get_terminal_size((100, 24)).columns
            click.echo(report.format_transcript(result, width) + "\n", err=as_json)
        if is_batch and not as_json:
            click.echo(
                "\n  ".join(
                    [f"{result.scenario:26} {report.format_headline(result)}", *result.failures]
                )
            )
    if as_json:
        click.echo(
            json.dumps(
                report.serialize_results(results)
                if is_batch
                else report.serialize_result(results[0])
            )
        )
    elif is_batch:
        click.echo(f"\n{sum(result.ok for result in results)} of {len(results)} clean.")
    else:
        click.echo(report.format_summary(results[0], guard))
