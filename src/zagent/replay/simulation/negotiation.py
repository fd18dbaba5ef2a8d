"""Runs a simulated brand against the live agent until an offer, an escalation or no deal."""

from dataclasses import dataclass, field
from typing import Literal

from zagent.agents import simulated_brand
from zagent.agents.caller import ModelCaller
from zagent.agents.calls import ModelError
from zagent.domain.core.errors import InvalidError
from zagent.domain.core.runs import Run
from zagent.domain.terms.terms import Terms, describe_term, summarize_terms
from zagent.replay.process import ReplayProcess
from zagent.replay.simulation.brand import SimulatedBrand
from zagent.replay.simulation.session import (
    RoomSnapshot,
    SimulationSession,
    open_simulation_session,
)
from zagent.replay.simulation.talent import SimulatedTalent

Outcome = Literal["offer", "escalated", "declined", "no_deal", "failed"]
BrandController = Literal["model", "rules"]


@dataclass
class SimulationRun:
    talent: SimulatedTalent
    brand: SimulatedBrand
    controller: BrandController
    agent_model: str | None
    snapshot: RoomSnapshot
    turn_count: int = 0
    form_fallback_count: int = 0
    """Chat turns that produced no quote or outcome, so the brand resubmitted through the form."""
    brand_runs: list[Run] = field(default_factory=list)
    brand_error: str | None = None

    @property
    def failures(self) -> list[str]:
        return [*self.snapshot.errors, *filter(None, [self.brand_error])]

    @property
    def outcome(self) -> Outcome:
        snapshot = self.snapshot
        if self.failures:
            return "failed"
        if snapshot.offer and snapshot.offer.is_open:
            return "offer"
        if any(decision.side == "host" and decision.terms for decision in snapshot.decisions):
            return "escalated"
        is_declined = snapshot.rounds and snapshot.rounds[-1].verdict.verdict == "decline"
        return "declined" if is_declined else "no_deal"

    @property
    def last_terms(self) -> Terms | None:
        """The offer's terms or, without an offer, the brand's last proposal."""
        if self.snapshot.offer:
            return self.snapshot.offer.terms
        return self.snapshot.rounds[-1].proposal if self.snapshot.rounds else None


def _format_bid_message(terms: Terms, quote: int | None) -> str:
    fee = f"{describe_term(terms, 'fee')} ({terms.currency})"
    if quote is None:
        return (
            f"Hello! Our offer, in {terms.currency}, is {summarize_terms(terms)}. Can we book that?"
        )
    if terms.fee == quote:
        return f"We accept {fee} on those terms. Please write it up."
    return f"We can pay {fee}, with the rest as before. If that works, please write it up."


async def _submit_bid(
    session: SimulationSession, simulation_run: SimulationRun, terms: Terms, quote: int | None
) -> None:
    """Send `terms` by chat if there is a model, falling back to the form if nothing results."""
    if simulation_run.agent_model:
        previous_round_count = len(simulation_run.snapshot.rounds)
        simulation_run.snapshot = await session.send_message(
            "brand", _format_bid_message(terms, quote)
        )
        new_rounds = simulation_run.snapshot.rounds[previous_round_count:]
        is_countered = new_rounds and new_rounds[-1].verdict.verdict == "counter"
        if is_countered or simulation_run.outcome != "no_deal":
            return
        simulation_run.form_fallback_count += 1
    simulation_run.snapshot = await session.submit_proposal(terms)


async def _run_rule_based_brand(session: SimulationSession, simulation_run: SimulationRun) -> None:
    brand, terms, quote = simulation_run.brand, simulation_run.brand.opening_terms, None
    for round_index in range(brand.max_rounds):
        terms = terms.with_changes(fee=brand.calculate_bid(round_index, terms.fee or 0, quote))
        simulation_run.turn_count += 1
        await _submit_bid(session, simulation_run, terms, quote)
        if (
            simulation_run.outcome != "no_deal"
            or simulation_run.snapshot.rounds[-1].verdict.verdict != "counter"
        ):
            return
        quoted_terms = simulation_run.snapshot.rounds[-1].verdict.terms
        quote = quoted_terms.fee
        if terms.payment_days is not None:
            terms = terms.with_changes(payment_days=quoted_terms.payment_days)


async def _run_model_based_brand(
    session: SimulationSession, simulation_run: SimulationRun, caller: ModelCaller
) -> None:
    simulation_run.brand_runs = caller.runs
    brief = simulation_run.brand.build_brief() | {"talent": simulation_run.talent.name}
    for remaining_rounds in range(simulation_run.brand.max_rounds, 0, -1):
        try:
            brand_reply = await simulated_brand.generate_brand_move(
                caller, brief, simulation_run.snapshot.brand_pane, remaining_rounds
            )
        except ModelError as error:
            simulation_run.brand_error = f"The brand's model failed: {error}"
            return
        if brand_reply is None:
            simulation_run.brand_error = (
                "The model gave no usable move for the brand. Try --brand rules."
            )
            return
        simulation_run.turn_count += 1
        simulation_run.snapshot = await session.send_message("brand", brand_reply.message)
        # After a decline, a brand may still try other dates or terms.
        if brand_reply.walks_away or simulation_run.outcome not in ("no_deal", "declined"):
            return


async def simulate_negotiation(
    process: ReplayProcess,
    talent: SimulatedTalent,
    brand: SimulatedBrand,
    controller: BrandController | None = None,
) -> SimulationRun:
    """Run `brand` against the talent's agent. The talent never approves or answers anything."""
    models = process.services.models
    models.warm_up()
    caller = None if controller == "rules" else models.resolve_model("simulated_brand", "visitor")
    if caller is None and controller == "model":
        raise InvalidError(
            "No model is set to play the brand. Set Z_AGENT_MODEL, or use --brand rules."
        )
    if caller is None and brand.extra_instructions:
        raise InvalidError(
            "Only a model reads --brief. Give a rule-based brand --terms and --style."
        )
    session = await open_simulation_session(process, talent, brand.name)
    resolved_controller: BrandController = "model" if caller else "rules"
    simulation_run = SimulationRun(
        talent,
        brand,
        resolved_controller,
        models.get_model_name("persona"),
        await session.load_snapshot(),
    )
    await (
        _run_model_based_brand(session, simulation_run, caller)
        if caller
        else _run_rule_based_brand(session, simulation_run)
    )
    return simulation_run
