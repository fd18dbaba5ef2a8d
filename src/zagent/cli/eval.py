"""`zagent eval`."""

import json
import os
from pathlib import Path
lazy import asyncio

import click

from zagent.cli import Command
lazy from zagent.cli.logs import configure_logging
lazy from zagent.replay.simulation import scorecard
lazy from zagent.replay.simulation.evaluation import CaseResult, evaluate_model, select_cases
lazy from zagent.settings import load_settings


@click.command("eval", cls=Command)
@click.option("--model", metavar="PROVIDER:NAME", help="By default, Z_AGENT_MODEL.")
@click.option("--case", "names", multiple=True, metavar="NAME", help="Only this case. Repeatable.")
@click.option("--list", "list_only", is_flag=True, help="List the cases, and call no model.")
@click.option(
    "--report",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="Also write the JSON report to this file.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the JSON report, not the table.")
def command(
    model: str | None, names: tuple[str, ...], list_only: bool, report: Path | None, as_json: bool
) -> None:
    """Score a model on hard moments of a deal, in a throwaway store. The calls are real and paid.

    Ends with status 1 if any check fails.
    """
    if report and not report.exists() and not os.access(report.parent, os.W_OK):
        raise click.UsageError(f"The folder {report.parent} is missing, or cannot be written to.")

    cases = select_cases(names)
    if list_only:
        descriptions = {case.name: case.description for case in cases}
        lines = (f"{name:16}{text}" for name, text in descriptions.items())
        click.echo(json.dumps(descriptions) if as_json else "\n".join(lines))
        return
    settings = load_settings()
    if not (model := model or settings.model):
        raise click.UsageError("Give --model, such as openai-chat:NAME, or set Z_AGENT_MODEL.")
    configure_logging("error")

    def print_result(case_result: CaseResult) -> None:
        if case_result.case is cases[0]:
            click.echo(scorecard.TABLE_HEADER, err=as_json)
        click.echo(scorecard.format_score_row(case_result.case.name, [case_result]), err=as_json)

    results = asyncio.run(evaluate_model(settings, model, cases, print_result))
    scores = scorecard.serialize_scorecard(model, results)
    click.echo(json.dumps(scores) if as_json else scorecard.format_scorecard_footer(model, results))
    if report:
        report.write_text(json.dumps(scores, indent=2) + "\n", encoding="utf-8")
    if not scores["ok"]:
        raise SystemExit(1)
