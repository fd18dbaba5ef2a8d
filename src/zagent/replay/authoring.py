"""Generates a script from a brief. Each model attempt is validated by replaying it."""

from dataclasses import dataclass

from zagent.agents import script_author
from zagent.agents.calls import ModelError
from zagent.domain.core.errors import InvalidError, UnavailableError
from zagent.domain.core.runs import Run
from zagent.replay.library import BUNDLED_SCENARIO_DIRECTORY
from zagent.replay.parser import STATEMENTS, parse_script
from zagent.replay.process import ReplayProcess
from zagent.replay.runner import ReplayOptions, run_script
from zagent.replay.scanner import ScriptError
from zagent.replay.script import Script

MAX_ATTEMPTS = 4


@dataclass(frozen=True)
class AuthoringResult:
    script: Script | None
    """None if every attempt failed; `failures` then describes the last attempt."""
    failures: list[str]
    runs: list[Run]


async def generate_script(process: ReplayProcess, brief: str) -> AuthoringResult:
    """Ask the model for a script until one replays cleanly, up to `MAX_ATTEMPTS` times."""
    caller = process.services.models.resolve_model("script_author")
    if caller is None:
        raise InvalidError("A brief needs a model: set Z_AGENT_MODEL. --from-room needs none.")
    grammar = list(dict.fromkeys(usage for _, usage in STATEMENTS.values()))
    example = (BUNDLED_SCENARIO_DIRECTORY / "SevenTurnDeal.zas").read_text(encoding="utf-8")
    previous_attempt = None
    for _ in range(MAX_ATTEMPTS):
        try:
            source = (
                await script_author.write_script(caller, brief, grammar, example, previous_attempt)
                or ""
            )
            script = parse_script(source.strip() + "\n", "Authored.zas")
            failures = (await run_script(process, script, ReplayOptions())).failures
        except ModelError as error:
            raise UnavailableError(f"The model failed: {error}") from None
        except ScriptError as error:
            failures = [error.detail]
        if not failures:
            return AuthoringResult(script, [], caller.runs)
        previous_attempt = source, failures
    return AuthoringResult(None, failures, caller.runs)
