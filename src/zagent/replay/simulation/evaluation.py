"""Runs the evaluation cases through the real pipeline, with one model in every role."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from zagent.agents.models import StubModelFactory
from zagent.domain.core.errors import InvalidError
from zagent.replay.process import ReplayProcess
from zagent.replay.script_run import get_day_start_time
from zagent.replay.simulation.case_fixtures import BRAND_NAME, TALENT, TODAY, EvaluationCase
from zagent.replay.simulation.cases import CASES
from zagent.replay.simulation.checks import Check
from zagent.replay.simulation.session import (
    RoomSnapshot,
    open_simulation_session,
    start_simulation_process,
)
from zagent.settings import Settings

NOT_REACHED = "not reached"
_SECONDARY_MODEL_SETTINGS = ("model_deep", "model_light", "model_fallback", "model_url_context")


@dataclass(frozen=True)
class CheckResult:
    check: Check
    failure: str | None


@dataclass(frozen=True)
class CaseResult:
    case: EvaluationCase
    check_results: list[CheckResult]
    snapshot: RoomSnapshot
    first_token_ms: list[float]

    @property
    def ok(self) -> bool:
        return not any(result.failure for result in self.check_results)


def select_cases(names: Sequence[str]) -> list[EvaluationCase]:
    """Return the cases with the given `names`, or all cases if `names` is empty."""
    known_names = [case.name for case in CASES]
    if unknown_names := [name for name in names if name not in known_names]:
        raise InvalidError(
            f"No case is named '{unknown_names[0]}'. Choose from: {', '.join(known_names)}."
        )
    return [case for case in CASES if case.name in names or not names]


async def _run_case(process: ReplayProcess, case: EvaluationCase) -> CaseResult:
    process.clock.set(get_day_start_time(TODAY))
    session = await open_simulation_session(process, TALENT, BRAND_NAME, case.room_kind)
    snapshot, check_results = await session.load_snapshot(), []
    for step in case.steps:
        if isinstance(step, Check):
            check_results.append(
                CheckResult(step, NOT_REACHED if snapshot.errors else step.find_failure(snapshot))
            )
        elif not snapshot.errors:
            snapshot = await step(session)
    return CaseResult(case, check_results, snapshot, session.first_token_ms)


async def evaluate_model(
    settings: Settings,
    model: str,
    cases: Sequence[EvaluationCase],
    on_result: Callable[[CaseResult], None] = lambda _: None,
    stub_model: StubModelFactory | None = None,
) -> list[CaseResult]:
    """Run `cases` sequentially, so that they do not affect each other's latency.

    Fallback models are disabled, because they would hide the failures of `model`.
    """
    single_model_settings = settings.model_copy(
        update={**dict.fromkeys(_SECONDARY_MODEL_SETTINGS), "model": model}
    )
    results: list[CaseResult] = []
    async with start_simulation_process(single_model_settings, stub_model) as process:
        process.services.models.warm_up()
        for case in cases:
            case_result = await _run_case(process, case)
            runs = case_result.snapshot.runs
            if not results and runs and all(run.outcome == "error" for run in runs):
                raise InvalidError(f"Nothing was scored, because no call worked: {runs[0].error}")
            results.append(case_result)
            on_result(case_result)
    return results
