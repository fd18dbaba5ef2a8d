"""Fuzzes one parser: `python -m tools.fuzz TARGET SECONDS`. Exits with 1 if it finds a fault.

A target is a module of this package with `CASES`, which maps each check function to the Hypothesis
strategy of its argument. A finding is any exception that a check raises, or CPU time over the
limit for the input's size. Hypothesis generates the inputs, as atheris has no Python 3.15 build.
"""

import importlib
import pkgutil
import signal
import sys
import time
import traceback
from collections import Counter
from contextlib import suppress
from pathlib import Path

import click
from hypothesis import HealthCheck, Phase, Verbosity, given, settings

BASE_TIMEOUT_SECONDS = 1.0
TIMEOUT_SECONDS_PER_CHAR = 50e-6
EXAMPLES_PER_BATCH = 300
BATCH_SECONDS = 5
TARGETS = [
    module.name
    for module in pkgutil.iter_modules([str(Path(__file__).parent)])
    if module.name not in ("__main__", "strategies")
]


class BatchTimeout(BaseException):
    """Ends a batch. It is not an `Exception`, so Hypothesis does not treat it as a failure."""


def raise_timeout(*_):
    raise TimeoutError("CPU time is over the limit for an input of this size.")


def run_check(check, value, findings: dict[str, str]) -> None:
    """Call `check(value)`, and keep the shortest report for each source line that raises."""
    timeout = BASE_TIMEOUT_SECONDS + TIMEOUT_SECONDS_PER_CHAR * len(repr(value))
    signal.setitimer(signal.ITIMER_PROF, timeout)
    try:
        check(value)
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1 - isinstance(error, TimeoutError)]
        key = f"{check.__name__}: {type(error).__name__} at {frame.filename}:{frame.lineno}"
        report = f"{str(error)[:300]}\n  input: {value!r}"
        findings[key] = min(findings.get(key, report), report, key=len)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def run_batch(check, strategy, executions: Counter[str], findings: dict[str, str]) -> None:
    deadline = time.monotonic() + BATCH_SECONDS

    @settings(
        max_examples=EXAMPLES_PER_BATCH,
        phases=[Phase.generate],
        derandomize=False,
        database=None,
        deadline=None,
        verbosity=Verbosity.quiet,
        suppress_health_check=list(HealthCheck),
    )
    @given(strategy)
    def run_example(value):
        executions[check.__name__] += 1
        run_check(check, value, findings)
        if time.monotonic() > deadline:
            raise BatchTimeout

    with suppress(BatchTimeout):
        run_example()


@click.command()
@click.argument("target", type=click.Choice(TARGETS))
@click.argument("seconds", type=float)
def main(target: str, seconds: float) -> None:
    cases = importlib.import_module(f"tools.fuzz.{target}").CASES
    signal.signal(signal.SIGPROF, raise_timeout)
    executions: Counter[str] = Counter()
    findings: dict[str, str] = {}
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        for check, strategy in cases.items():
            run_batch(check, strategy, executions, findings)
    for key, report in findings.items():
        print(f"{key}\n  {report[:1500]}")
    print(
        f"{target}: {executions.total():,} executions {dict(executions)}, "
        f"{time.process_time():.0f} s of CPU, {len(findings)} findings"
    )
    sys.exit(bool(findings))


if __name__ == "__main__":
    main()
