"""`zagent doctor`."""

import asyncio
import json
from dataclasses import asdict

import click

from zagent.cli import Command
lazy from zagent.actions.operations.doctor import CheckResult, run_health_checks
lazy from zagent.domain.core.errors import InvalidError
lazy from zagent.extras import MissingExtraError
lazy from zagent.settings import load_settings

_EXIT_STATUS = {"ok": 0, "off": 0, "failed": 1, "invalid": 2}
_STATUS_COLORS = {"ok": "green", "failed": "red", "invalid": "red"}


@click.command("doctor", cls=Command)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(as_json: bool) -> None:
    """Check the store, media, model, mail, SMS and payment settings, and say what to fix.

    It makes one small call to each model, and sends no mail, text or money. The exit status is 1
    if a check failed, and 2 if a setting cannot be used.
    """
    try:
        check_results = asyncio.run(run_health_checks(load_settings()))
    except InvalidError as error:
        fix = (
            "Run that command, or remove the setting."
            if isinstance(error, MissingExtraError)
            else "Correct it in the environment or in .env."
        )
        check_results = [CheckResult("settings", "invalid", error.detail, fix)]
    status = max(_EXIT_STATUS[result.status] for result in check_results)
    if as_json:
        click.echo(
            json.dumps({"ok": status == 0, "checks": [asdict(result) for result in check_results]})
        )
    else:
        for result in check_results:
            status_label = click.style(f"{result.status:8}", fg=_STATUS_COLORS.get(result.status))
            click.echo(f"{status_label}{result.name:12}{result.detail}")
            if result.fix:
                click.echo(f"{'':20}{result.fix}")
    raise SystemExit(status)
