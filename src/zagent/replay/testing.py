"""Python API for replaying an operator's own scripts in their test suite."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from zagent.replay import report
from zagent.replay.library import load_script, scripts_in
from zagent.replay.process import create_temporary_settings, start_process
from zagent.replay.result import ReplayResult
from zagent.replay.rooms import RoomOptions
from zagent.replay.runner import ReplayOptions, replay_script
from zagent.replay.script import Script
from zagent.settings import Settings

__all__ = ["assert_clean", "replay_all", "scripts_in"]


def replay_all(
    scripts: Sequence[Script], options: ReplayOptions, settings: Settings | None = None
) -> list[ReplayResult]:
    """Replay `scripts` in the database of `settings` if `mock_enabled`, else in a temporary one."""

    async def run_replays(run_settings: Settings) -> list[ReplayResult]:
        async with start_process(run_settings) as process:
            return [await replay_script(process, script, options) for script in scripts]

    if settings and settings.mock_enabled:
        return asyncio.run(run_replays(settings))
    with create_temporary_settings(settings or Settings()) as temporary_settings:
        return asyncio.run(run_replays(temporary_settings))


def assert_clean(
    script: str | Path, *, guard: bool = False, guest_brand: bool = False, chaos: bool = False
) -> ReplayResult:
    """Replay a file or bundled scenario, and raise `AssertionError` if it fails.

    It always uses a temporary database, regardless of the environment.
    """
    __tracebackhide__ = True
    options = ReplayOptions(RoomOptions(guest_brand=guest_brand), guard=guard, chaos=chaos)
    (result,) = replay_all([load_script(script)], options)
    if not result.ok:
        raise AssertionError("\n".join([*result.failures, "", report.format_transcript(result)]))
    return result
