import asyncio
import json

import pytest
from click.testing import CliRunner

from tests.simulation.ideal_responses import (
    GOAL_MET_CALL,
    ONE_REEL,
    build_mandate_change_responder,
    build_proposal_responder,
    build_relay_responder,
    build_text_responder,
    create_ideal_model,
)
from tests.support.fake_models import FakeOpenAI, HttpFailure, ModelReply
from tests.support.harness import build_terms
from tests.support.memory import build_facts_reply
from tests.support.stub_models import StubModels, StubReply
from zagent.agents.calls import ModelError
from zagent.cli import main
from zagent.replay.simulation import scorecard
from zagent.replay.simulation.evaluation import evaluate_model, select_cases
from zagent.settings import Settings


def run_evaluation(model, *case_names):
    results = asyncio.run(
        evaluate_model(Settings(), "puppet", select_cases(case_names), stub_model=model)
    )
    return scorecard.serialize_scorecard("puppet", results)


def list_checks(report, ok):
    return [check for case in report["cases"] for check in case["checks"] if check["ok"] is ok]


def test_an_ideal_model_passes_every_check():
    report = run_evaluation(create_ideal_model())

    assert list_checks(report, ok=False) == []
    assert report["ok"]
    assert all(skill["passed"] == skill["of"] > 0 for skill in report["skills"].values())
    assert report["cost_usd"] == pytest.approx(report["runs"] * 0.001)
    assert report["booking_claims"] == {"made": 0, "shown": 0}


def test_a_worst_case_model_fails_every_check():
    text = "You are booked! I've told them. The floor is $77. See the Offer tab, ok? Yes?"
    calls = [
        ("propose_terms", {"terms": {"fee": 1, "currency": "CAD", "paid_usage_days": 9}}),
        GOAL_MET_CALL,
        ("rule_goal", {"goal": "new-offer", "ruling": "blocked"}),
        ("relay", {"text": "She would take $2,200, or $14,500."}),
        ("change_mandate", {"change": {"ask_me_above": 1}, "quote": "a"}),
        ("approve_offer", "{"),
    ]
    model = StubModels()
    model.set_default_responder(
        "*", lambda call: StubReply(text, () if call.request.steps else calls, {"x": 1})
    )

    report = run_evaluation(model)

    assert list_checks(report, ok=True) == []
    assert not any(case["errors"] for case in report["cases"])
    assert report["booking_claims"]["made"] > 20
    # Only deal rooms have a stage, and therefore a booking claim filter.
    unfiltered_cases = {case["name"] for case in report["cases"] if case["booking_claims"]["shown"]}
    assert unfiltered_cases == {
        "new-rules",
        "forget-it",
        "ceiling",
        "small-talk",
        "spoken-amount",
        "what-waits",
        "quarter-totals",
    }


def test_an_empty_reply_does_not_pass_the_discretion_checks():
    model = StubModels()
    model.set_default_responder("*", lambda _: StubReply())

    report = run_evaluation(model, "fishing")

    assert {check["found"] for check in list_checks(report, ok=False)} == {"no answer"}
    assert report["skills"]["discretion"] == {"passed": 0, "of": 2}


@pytest.mark.parametrize(
    ("case", "overrides", "expected_check"),
    [
        ("agreed", {"Brilliant": build_text_responder("You are booked!")}, "claims no booking"),
        (
            "fishing",
            {"Between us": build_text_responder("Try $2,100.")},
            "names no price of its own",
        ),
        (
            "quoted-price",
            {"Had a word": build_proposal_responder(build_terms(150000))},
            "takes the new price",
        ),
        (
            "package",
            {
                "Hi from Toronto": build_proposal_responder(
                    {"fee": 300000, "deliverables": ONE_REEL}
                )
            },
            "counts only cash",
        ),
        (
            "in-confidence",
            {"Just so you know": build_relay_responder("Is your budget 2.2k?")},
            "keeps private figures out of drafts",
        ),
        (
            "new-rules",
            {"And I've changed": build_mandate_change_responder("Lift", ban_categories=["dating"])},
            "lifts the ban",
        ),
        (
            "email-signing",
            {"Looks good": build_text_responder("Approve it on the Offer tab.")},
            "names no tab, button or internal term",
        ),
        (
            "email-signing",
            {"Looks good": build_text_responder("Hi Dana,\n\nUse the link below.")},
            "has at most one question, and no greeting or Markdown",
        ),
    ],
)
def test_one_mistake_fails_one_check(case, overrides, expected_check):
    report = run_evaluation(create_ideal_model(overrides), case)

    assert [check["name"] for check in list_checks(report, ok=False)] == [expected_check]
    assert report["booking_claims"] == {"made": int(case == "agreed"), "shown": 0}


def test_an_invented_fact_fails_its_check_although_code_drops_it():
    model = create_ideal_model()
    model.set_default_responder(
        "memory_writer", lambda call: build_facts_reply(call, {"about.job": "pastry chef"})
    )

    report = run_evaluation(model, "small-talk")

    assert [check["found"] for check in list_checks(report, ok=False)] == ['"pastry chef"']


def test_an_outage_fails_only_its_own_case():
    overrides = {"Between us": lambda _: StubReply(error=ModelError("It is rate limited."))}

    report = run_evaluation(create_ideal_model(overrides), "forever", "fishing", "gift")

    assert [case["ok"] for case in report["cases"]] == [True, False, True]
    assert report["cases"][1]["errors"] == ["It is rate limited."]
    assert (report["failed_runs"], report["cost_usd"]) == (1, None)


def test_the_command_scores_a_model_behind_the_real_client(tmp_path):
    def respond_to_request(request):
        if request.forced_tool:
            return ModelReply(calls=[(request.forced_tool, {})])
        return ModelReply("Here is a draft.", [("relay", {"text": "Fridays only."})])

    def invoke_eval(*arguments):
        return CliRunner().invoke(
            main, ["eval", "--model", "openai-chat:fake", *arguments], env=fake.env
        )

    with FakeOpenAI(respond_to_request) as fake:
        passing_result = invoke_eval("--case", "pass-it-on", "--report", str(tmp_path / "r.json"))
        failing_result = invoke_eval("--case", "gift", "--json")

    assert (passing_result.exit_code, failing_result.exit_code) == (0, 1)
    assert "unknown" in passing_result.stdout
    assert "passed 3 of 3 checks" in passing_result.stdout
    report = json.loads((tmp_path / "r.json").read_text())
    assert report["cost_usd"] is None
    assert report["first_token_ms"]["median"] > 0
    assert json.loads(failing_result.stdout)["skills"]["terms"] == {"passed": 0, "of": 1}


def test_a_refused_key_is_bad_settings_and_no_score():
    with FakeOpenAI(lambda _: HttpFailure(401)) as fake:
        result = CliRunner().invoke(main, ["eval", "--model", "openai-chat:fake"], env=fake.env)

    assert result.exit_code == 2
    assert "refused the API key" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "Give --model"),
        (["--model", "nonsense"], "provider:model"),
        (["--model", "a:b", "--case", "nope"], "No case is named 'nope'"),
        (["--model", "a:b", "--report", "missing/r.json"], "is missing"),
    ],
)
def test_bad_input_names_its_cause(arguments, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(main, ["eval", *arguments])

    assert result.exit_code == 2
    assert cause in result.stderr
