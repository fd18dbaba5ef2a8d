import asyncio
import json
import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime, timedelta

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from tests.simulation.ideal_responses import (
    GOAL_MET_CALL,
    build_proposal_responder,
    respond_as_offer_writer,
)
from tests.support.harness import MANDATE, START_TIME, build_terms
from tests.support.stub_models import StubModels, StubReply
from zagent.agents.calls import ModelError
from zagent.cli import main
from zagent.clock import FakeClock
from zagent.domain.mandates.mandate import Mandate
from zagent.replay.simulation import outcome
from zagent.replay.simulation.brand import BIDDING_STYLES, build_simulated_brand
from zagent.replay.simulation.negotiation import simulate_negotiation
from zagent.replay.simulation.session import start_simulation_process
from zagent.replay.simulation.talent import SimulatedTalent
from zagent.settings import Settings

TALENT = SimulatedTalent(Mandate(**MANDATE))


@pytest.fixture(autouse=True)
def _empty_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("Z_AGENT_DATA_DIR", str(tmp_path / "data"))


def invoke_simulate(*arguments, **env):
    cli_arguments = [
        argument if isinstance(argument, str) else json.dumps(argument) for argument in arguments
    ]
    return CliRunner().invoke(main, ["simulate", *cli_arguments], env=env)


def run_simulation_as_json(*arguments, mandate=MANDATE):
    result = invoke_simulate("--mandate", mandate, "--json", *arguments)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def simulate_with_model(model, brand_mode=None, **brand_options):
    async def run_simulation():
        async with start_simulation_process(Settings(model="puppet"), model) as process:
            process.clock.set(START_TIME)
            brand_plan = build_simulated_brand(TALENT, START_TIME.date(), **brand_options)
            return outcome.serialize_simulation(
                await simulate_negotiation(process, TALENT, brand_plan, brand_mode)
            )

    return asyncio.run(run_simulation())


@pytest.mark.parametrize("style", ["steady", "lowball", "split"])
def test_with_no_model_a_brand_that_can_pay_gets_an_offer_by_form(style, tmp_path):
    result = run_simulation_as_json("--style", style, "--budget", "$2,800")

    assert result["outcome"] == "offer"
    assert result["floor"] == 200000 < result["terms"]["fee"] <= result["ask"] == 280000
    assert result["transcript"][0]["text"].startswith("Proposal: ")
    assert (result["runs"], result["cost_usd"]) == (0, 0)
    assert not (tmp_path / "data").exists()


def test_a_budget_under_the_floor_reaches_the_talent_as_a_decision():
    result = run_simulation_as_json("--style", "firm", "--budget", "1990")

    assert result["outcome"] == "escalated"
    assert "stalled" in result["reason"]


def test_a_brand_that_runs_out_of_rounds_leaves_with_no_deal():
    result = run_simulation_as_json("--budget", "1500", "--rounds", "2")

    assert (result["outcome"], result["turns"], result["terms"]["fee"]) == ("no_deal", 2, 150000)


def test_the_output_explains_why_the_agent_declined():
    result = invoke_simulate("--mandate", MANDATE, "--terms", {"category": "casino"})

    assert "Your agent declined.\nwhy:      You have banned gambling." in result.stdout


def test_a_default_brand_avoids_bans_and_blackouts():
    today = datetime.now(UTC).date()
    blackout = {"starts_on": str(today), "ends_on": str(today + timedelta(100))}
    rates = [{"format": "appearance", "ask": 50000, "floor": 30000}]
    mandate = {"currency": "JPY", "rates": rates, "banned_categories": ["fitness", "travel"]}

    result = run_simulation_as_json(
        "--budget", "100000", mandate={**mandate, "blackouts": [blackout]}
    )

    assert result["outcome"] == "offer"
    assert result["terms"]["starts_on"] > blackout["ends_on"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_mandate_saved_from_the_api_on_windows_is_read(encoding, tmp_path):
    text = json.dumps({**MANDATE, "version": 3}, indent=2).replace("\n", "\r\n")
    (tmp_path / "m.json").write_bytes(text.encode(encoding))

    assert run_simulation_as_json("--rounds", "1", mandate="m.json") == run_simulation_as_json(
        "--rounds", "1"
    )


def test_a_simulation_uses_an_accounts_desk_and_commitments_without_changing_it(create_harness):
    harness = create_harness(clock=FakeClock(datetime.now(UTC)))
    starts_on, due_on = (str(harness.clock.now().date() + timedelta(days)) for days in (10, 30))
    booked_deal = harness.create_deal()
    booked_deal.book(build_terms(400000, exclusivity_days=60, starts_on=starts_on, due_on=due_on))
    bid = build_terms(190000, category="travel", due_on=due_on)
    real_quote = harness.create_deal(
        booked_deal.talent, harness.create_brand("Atlas")
    ).visitor.propose(bid)["message"]
    data_directory = harness.settings.data_dir

    def dump_database():
        with closing(sqlite3.connect(next(data_directory.glob("*.db")))) as connection:
            return [line for line in connection.iterdump() if '"workers"' not in line]

    def simulate_terms(requested_terms):
        arguments = "--talent", booked_deal.talent.handle, "--terms", requested_terms, "--json"
        return json.loads(invoke_simulate(*arguments, Z_AGENT_DATA_DIR=str(data_directory)).stdout)

    rows_before = dump_database()

    assert simulate_terms(bid)["transcript"][1]["text"] == real_quote
    assert "clashes" in simulate_terms(build_terms(due_on=due_on))["reason"]
    assert dump_database() == rows_before


def test_a_models_brand_bargains_in_chat_and_sees_nothing_private():
    model = StubModels()
    model.queue_reply("simulated_brand", "visitor", output={"message": "One Reel for $1,500?"})
    model.queue_reply("simulated_brand", "visitor", output={"message": "Fine, $2,800."})
    model.queue_reply("wake", "host", "Privately: they started low.")
    responders = [
        build_proposal_responder(build_terms(150000), ("relay", {"text": "A bid."})),
        build_proposal_responder(build_terms(), GOAL_MET_CALL),
    ]
    model.set_default_responder("persona", lambda call: responders["Fine" in call.prompt](call))
    model.set_default_responder("offer_writer", respond_as_offer_writer)

    result = simulate_with_model(model, budget="3000", about="You are in a hurry.")

    assert (result["outcome"], result["turns"], result["terms"]["fee"]) == ("offer", 2, 280000)
    assert "Privately" in json.dumps(result["transcript"])
    last_prompt = model.list_prompts("simulated_brand")[-1]
    assert all(
        expected_text in last_prompt for expected_text in ("We can do", "$3,000", "in a hurry")
    )
    assert not any(private_text in last_prompt for private_text in ("Privately", "2,000", "200000"))
    assert not any("3,000" in prompt for prompt in model.list_prompts("persona"))
    assert result["cost_usd"] == pytest.approx(len(model.recorded_calls) * 0.001)


def test_a_rule_based_brand_falls_back_to_the_form_when_chat_gets_no_quote():
    result = simulate_with_model(StubModels(), "rules", style="firm", budget="2800")

    assert (result["outcome"], result["form_fallbacks"]) == ("offer", 1)
    assert result["transcript"][0]["text"].startswith("Hello!")


@pytest.mark.parametrize(
    ("role", "line", "cause"),
    [
        ("simulated_brand", StubReply(), "no usable move"),
        ("simulated_brand", StubReply(error=ModelError("It is down.")), "It is down."),
        ("persona", StubReply(error=ModelError("It is down.")), "It is down."),
    ],
)
def test_a_failing_model_is_a_failure_and_never_a_lost_deal(role, line, cause):
    model = StubModels()
    model.set_default_responder("simulated_brand", lambda _: StubReply(output={"message": "Hello"}))
    model.set_default_responder(role, lambda _: line)

    result = simulate_with_model(model)

    assert (result["ok"], result["outcome"]) == (False, "failed")
    assert cause in result["failures"][0]


@given(
    st.sampled_from(list(BIDDING_STYLES)),
    st.integers(0, 10**7),
    st.lists(st.integers(0, 10**9), min_size=1, max_size=20),
)
def test_bids_never_fall_or_pass_the_budget(style, dollars, quotes):
    brand = build_simulated_brand(
        TALENT, date(2027, 1, 4), budget=str(dollars), style=style, rounds=len(quotes)
    )
    bid = brand.calculate_bid(0, 0, None)
    for round_index, quote in enumerate(quotes[1:], 1):
        bid, previous_bid = brand.calculate_bid(round_index, bid, max(quote, bid)), bid
        assert previous_bid <= bid
    assert bid <= dollars * 100


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "Give --mandate"),
        (["--mandate", "none.json"], "cannot be read"),
        (["--mandate", '{"currency": }'], "line 1 column 14"),
        (["--mandate", {**MANDATE, "currency": "ZZZ"}], "unknown currency"),
        (["--mandate", {"currency": "USD"}], "no rates"),
        (["--talent", "nobody"], "No talent has the handle"),
        (["--mandate", MANDATE, "--budget", "€900"], "nothing is converted"),
        (["--mandate", MANDATE, "--budget", "900", "--terms", {"fee": 100000}], "below the fee"),
        (["--mandate", MANDATE, "--terms", {"perpetual_use": True}], "--budget"),
        (["--mandate", MANDATE, "--terms", {"due_on": "2020-01-01"}], "already passed"),
        (["--mandate", MANDATE, "--brand", "model"], "No model is set"),
        (["--mandate", MANDATE, "--brief", "Be rude."], "Only a model"),
    ],
)
def test_bad_input_names_its_cause(arguments, cause):
    result = invoke_simulate(*arguments)

    assert result.exit_code == 2
    assert cause in result.stderr
