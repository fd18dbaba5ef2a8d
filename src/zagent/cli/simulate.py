"""`zagent simulate`."""

import json
import shutil
from typing import Any
lazy import asyncio

import click

from zagent.cli import Command
lazy from zagent.actions.accounts.accounts import NewAccount
lazy from zagent.cli.logs import configure_logging
lazy from zagent.cli.store import run_in_transaction
lazy from zagent.domain.core.values import sanitize_text
lazy from zagent.domain.mandates.mandate import Mandate
lazy from zagent.domain.terms.terms import Terms
lazy from zagent.replay.simulation import outcome
lazy from zagent.replay.simulation.brand import build_simulated_brand
lazy from zagent.replay.simulation.negotiation import (
    BrandController,
    SimulationRun,
    simulate_negotiation,
)
lazy from zagent.replay.simulation.session import start_simulation_process
lazy from zagent.replay.simulation.talent import (
    SimulatedTalent,
    load_json_model,
    load_talent_from_account,
)
lazy from zagent.settings import load_settings


@click.command("simulate", cls=Command)
@click.option("--mandate", metavar="FILE|JSON", help="The mandate to try.")
@click.option("--talent", "handle", metavar="HANDLE", help="Copy this account, which is only read.")
@click.option(
    "--brand",
    "controller",
    type=click.Choice(["model", "rules"]),
    help="Who plays the brand. By default the model, if one is set.",
)
@click.option("--brand-name", default="Demo Brand", show_default=True)
@click.option("--terms", metavar="FILE|JSON", help="What the brand wants. A fee is its first bid.")
@click.option(
    "--budget",
    metavar="AMOUNT",
    help="The most it pays, such as $2,400. By default, midway between floor and ask.",
)
@click.option(
    "--style",
    type=click.Choice(["steady", "lowball", "split", "firm"]),
    default="steady",
    show_default=True,
    help="How it bids.",
)
@click.option(
    "--rounds", type=click.IntRange(1, 20), default=6, show_default=True, help="Its patience."
)
@click.option("--brief", default="", help="More for a model's brand to act out, in plain words.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(
    mandate: str | None,
    handle: str | None,
    controller: BrandController | None,
    as_json: bool,
    **brand_options: Any,
) -> None:
    """Rehearse a mandate: a simulated brand bargains with the agent, in a throwaway store."""
    talent = _load_talent(mandate, handle)

    configure_logging("error")
    simulation = asyncio.run(_run_simulation(talent, controller, **brand_options))
    width = shutil.get_terminal_size((100, 24)).columns
    click.echo(
        json.dumps(outcome.serialize_simulation(simulation))
        if as_json
        else outcome.format_simulation_report(simulation, width)
    )
    if simulation.failures:
        raise SystemExit(1)


def _load_talent(source: str | None, handle: str | None) -> SimulatedTalent:
    mandate = load_json_model(source, Mandate) if source else None
    if handle:
        return run_in_transaction(lambda tx: load_talent_from_account(tx, handle, mandate))
    if mandate is None:
        raise click.UsageError("Give --mandate FILE or --talent HANDLE.")
    return SimulatedTalent(mandate)


async def _run_simulation(
    talent: SimulatedTalent,
    controller: BrandController | None,
    brand_name: str,
    terms: str | None,
    brief: str,
    **bidding_options: Any,
) -> SimulationRun:
    name = NewAccount(name=brand_name, role="brand").name
    requested_terms = load_json_model(terms, Terms) if terms else None
    async with start_simulation_process(load_settings()) as process:
        today = process.clock.now().date()
        brand = build_simulated_brand(
            talent,
            today,
            name=name,
            terms=requested_terms,
            about=sanitize_text(brief),
            **bidding_options,
        )
        return await simulate_negotiation(process, talent, brand, controller)
