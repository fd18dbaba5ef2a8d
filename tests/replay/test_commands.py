import json
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from tests.support.fake_models import FakeOpenAI, ModelReply
from tests.support.harness import build_terms
from tests.support.mail_servers import SmtpServer
from zagent.cli import main
from zagent.replay.library import BUNDLED_SCENARIO_DIRECTORY, load_script
from zagent.store.commitments import list_stored_commitments
from zagent.store.core import jobs

EXAMPLE_SOURCE = (BUNDLED_SCENARIO_DIRECTORY / "AskMetAndBooked.zas").read_text()


@pytest.fixture(autouse=True)
def _empty_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("Z_AGENT_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.setattr("zagent.cli.logs.configure_logging", lambda _: None)


@pytest.fixture
def server(create_harness, monkeypatch):
    """A server with scripts enabled, on the same database as the CLI commands."""
    harness = create_harness(mock_enabled=True)
    monkeypatch.setenv("Z_AGENT_DATA_DIR", str(harness.settings.data_dir))
    monkeypatch.setenv("Z_AGENT_MOCK_ENABLED", "true")
    return harness


def invoke_cli(*arguments, exit_code=0):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result


def replay_as_json(*arguments, scenario="AskMetAndBooked"):
    return json.loads(invoke_cli("replay", "--scenario", scenario, "--json", *arguments).stdout)


def run_and_list_modules(*arguments):
    """Run `zreplay` in a subprocess. Return the process and the modules that it imported."""
    code = (
        "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))\n"
        "from zagent.cli import zreplay; zreplay()"
    )
    process = subprocess.run(
        [sys.executable, "-c", code, *arguments], capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    return process, set(process.stderr.split())


def test_with_no_settings_it_uses_a_throwaway_store_and_no_heavy_library(tmp_path):
    process, modules = run_and_list_modules("--scenario", "SevenTurnDeal", "--json")

    output = json.loads(process.stdout)
    assert (output["ok"], output["turns"], output["offer"]["stage"]) == (True, 7, "BOOKED")
    assert "throwaway store" in process.stderr
    assert not (tmp_path / "data").exists()
    assert not modules & {"fastapi", "pydantic_ai", "psycopg", "alembic", "httpx2", "fpdf"}


def test_compiling_needs_no_store():
    assert "sqlalchemy" not in run_and_list_modules("--all", "--compile-only")[1]


def test_a_bad_script_ends_with_2_and_a_failed_check_with_1(tmp_path):
    (tmp_path / "bad.zas").write_text("visitor: /* Hi */\n@gaol new-offer met")
    (tmp_path / "short.zas").write_text("visitor: /* Hi */")

    assert "bad.zas:2:1" in invoke_cli("replay", "--scenario", "bad.zas", exit_code=2).stderr
    assert "SevenTurnDeal" in invoke_cli("replay", "--scenario", "Nothing", exit_code=2).stderr
    assert "persona:visitor" in invoke_cli("replay", "--scenario", "short.zas", exit_code=1).stdout


@pytest.mark.parametrize("flags", [[], ["--all", "--chaos", "--live-fallback"], ["--scenario=No"]])
def test_a_refusal_is_json_too(flags):
    assert json.loads(invoke_cli("replay", "--json", *flags, exit_code=2).stdout)["ok"] is False


def test_a_directory_gives_a_junit_case_for_each_script(tmp_path):
    (tmp_path / "a.zas").write_text(EXAMPLE_SOURCE)
    (tmp_path / "b.zas").write_text("host: /* <Hi> \x1b */\nreply: /* Hi */\n@expect stage BOOKED")

    output = invoke_cli(
        "replay", "--scenario", ".", "--junit", "out.xml", "--transcript", exit_code=1
    ).stdout

    cases = ElementTree.parse(tmp_path / "out.xml").iter("testcase")
    has_failed_by_name = {case.get("name"): case.find("failure") is not None for case in cases}
    assert has_failed_by_name == {"AskMetAndBooked": False, "b": True}
    assert "│ talent: <Hi>" in output
    assert "1 of 2 clean." in output


@pytest.mark.parametrize("flags", [["--create-only"], ["--push"], ["--talent-account", "mara"]])
def test_the_configured_store_requires_scripts_to_be_enabled(flags, tmp_path):
    result = invoke_cli("replay", "--scenario", "SevenTurnDeal", *flags, exit_code=2)

    assert "Z_AGENT_MOCK_ENABLED=true" in result.stderr
    assert not (tmp_path / "data").exists()


def test_only_a_real_room_is_listed_and_it_creates_no_commitment(server, tmp_path):
    talent, brand = server.create_talent(), server.create_brand()
    mandate = talent.get("/mandate")
    exclusivity_fields = '"exclusivity_days": 30, "starts_on": "2027-03-01"'
    source = EXAMPLE_SOURCE.replace('"exclusivity_days": 0', exclusivity_fields).replace(
        '"fee": 2', '"fee": 5'
    )
    priced_source = source.replace('"rates"', '"exclusivity_percent_per_30_days": 1, "rates"')
    (tmp_path / "s.zas").write_text(priced_source)
    account_flags = "--talent-account", "Mara Vale", "--brand-account", brand.handle

    hidden_result, real_result = (
        replay_as_json(*account_flags),
        replay_as_json(*account_flags, "--real-room", "--guard", scenario="s.zas"),
    )

    room_ids = [room["id"] for room in talent.get("/rooms")["rooms"]]
    assert (hidden_result["room"] in room_ids, real_result["room"] in room_ids) == (False, True)
    assert brand.get(f"/rooms/{real_result['room']}/offer").items() >= real_result["offer"].items()
    assert real_result["offer"]["is_demo"]
    assert server.read(list_stored_commitments, talent.id, server.clock.now().date()) == []
    assert talent.get("/mandate") == mandate
    assert server.read(lambda tx: jobs.jobs.fetch_all(tx, jobs.jobs.select)) == []


def test_a_real_room_sends_mail_only_when_asked(server, monkeypatch):
    talent, brand = server.create_talent(email="mara@example.com"), server.create_brand()
    real_room_flags = "--real-room", "--talent-account", talent.email, "--brand-account", brand.id
    with SmtpServer() as smtp:
        monkeypatch.setenv("Z_AGENT_SMTP_URL", smtp.url)
        monkeypatch.setenv("Z_AGENT_MAIL_FROM", "agent@deals.example.com")

        replay_as_json(*real_room_flags)
        assert smtp.received == []
        replay_as_json(*real_room_flags, "--send-emails")
        assert len(smtp.list_emails_to("mara@example.com")) == 1


def test_accounts_are_checked_before_anything_runs(server):
    server.create_talent(), server.create_talent()

    def capture_usage_error(*flags):
        return invoke_cli("replay", "--scenario", "SevenTurnDeal", *flags, exit_code=2).stderr

    assert "mara-vale, mara-vale-2" in capture_usage_error("--talent-account", "Mara Vale")
    assert "No brand account" in capture_usage_error("--brand-account", "mara-vale")
    assert "needs both" in capture_usage_error("--real-room")
    assert "--real-room" in capture_usage_error("--send-emails")


def test_a_replays_clock_does_not_run_real_rooms_jobs(server, tmp_path):
    server.create_deal().visitor.propose(build_terms())
    queued_jobs = server.read(jobs.list_queued_jobs)
    (tmp_path / "s.zas").write_text(f"{EXAMPLE_SOURCE}\n@wait 900d")

    assert replay_as_json(scenario="s.zas")["ok"]
    assert queued_jobs and server.read(jobs.list_queued_jobs) == queued_jobs


def test_a_pushed_script_can_be_replayed_by_name(server, tmp_path):
    (tmp_path / "s.zas").write_text(EXAMPLE_SOURCE.replace("AskMetAndBooked", "Mine"))
    token = server.create_user("Ops", "operator").token

    invoke_cli(
        "push", "s.zas", "--server", server.url, "--token", server.create_brand().token, exit_code=2
    )
    result = invoke_cli("push", "s.zas", "--server", server.url, "--token", token, "--create-room")

    assert "/z-agent/playground?room=rm_" in result.stdout
    assert replay_as_json(scenario="Mine")["offer"]["stage"] == "BOOKED"


def test_create_only_leaves_the_room_at_its_first_line(server):
    room = replay_as_json("--push", "--create-only")["room"]

    lines = server.create_user("Ops", "operator").get(f"/rooms/{room}/script")["lines"]
    assert [(line["side"], line["played"]) for line in lines] == [("visitor", False)]


def test_creating_several_rooms_prints_one_object(server, tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.zas").write_text("host: /* Hi */")

    results = replay_as_json("--create-only", scenario=".")["scenarios"]

    assert [result["scenario"] for result in results] == ["a", "b"]


def invoke_author(monkeypatch, *sources, exit_code=0):
    """Run `zagent author` with a model that returns `sources` in order.

    Return the CLI result and the model requests.
    """
    attempts, requests = iter(sources), []

    def respond_to_request(request):
        requests.append(request)
        return ModelReply(calls=[("answer", {"script": next(attempts)})])

    with FakeOpenAI(respond_to_request) as model:
        for name, value in {**model.env, "Z_AGENT_MODEL": "openai-chat:fake"}.items():
            monkeypatch.setenv(name, value)
        return invoke_cli("author", "A brand meets the ask.", exit_code=exit_code), requests


def test_an_authored_script_is_revised_until_it_replays_clean(monkeypatch, tmp_path):
    _, requests = invoke_author(
        monkeypatch, "@nonsense", EXAMPLE_SOURCE.replace("@approve host", ""), EXAMPLE_SOURCE
    )

    assert "is not a statement" in str(requests[1])
    assert "Expected stage BOOKED" in str(requests[2])
    assert load_script(tmp_path / "AskMetAndBooked.zas").source == EXAMPLE_SOURCE


def test_a_script_that_never_replays_clean_is_not_saved(monkeypatch, tmp_path):
    result, _ = invoke_author(monkeypatch, *["visitor: /* Hi */"] * 4, exit_code=1)

    assert "Not saved" in result.stderr
    assert not list(tmp_path.glob("*.zas"))


def test_a_brief_needs_a_model():
    assert "Z_AGENT_MODEL" in invoke_cli("author", "A deal.", exit_code=2).stderr
