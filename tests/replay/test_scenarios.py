import pytest

from zagent.replay.library import load_script, read_script, scripts_in
from zagent.replay.parser import parse_script
from zagent.replay.rooms import RoomOptions
from zagent.replay.runner import ReplayOptions
from zagent.replay.testing import assert_clean, replay_all
from zagent.settings import Settings

SCRIPTS = [read_script(path) for path in scripts_in()]
GUEST_OPTIONS = RoomOptions(guest_brand=True)


def list_failures(results):
    return [failure for result in results for failure in result.failures]


def index_by_scenario(results):
    return {result.scenario: result for result in results}


@pytest.fixture(scope="module")
def default_results():
    return index_by_scenario(replay_all(SCRIPTS, ReplayOptions()))


@pytest.mark.parametrize("name", [script.name for script in SCRIPTS])
def test_a_shipped_scenario_is_clean_and_free(default_results, name):
    assert (
        default_results[name].failures,
        default_results[name].cost_usd,
        default_results[name].skipped,
    ) == ([], 0, [])


def test_the_seven_turn_deal_books_a_demo_offer(default_results):
    offer = default_results["SevenTurnDeal"].offer

    assert default_results["SevenTurnDeal"].turns == 7
    assert (offer.status, offer.terms.fee, offer.is_demo) == ("ACCEPTED", 700000, True)


def test_guard_audits_every_scenario():
    results = replay_all(SCRIPTS, ReplayOptions(guard=True))

    assert list_failures(results) == []
    assert all(result.roles["guard"] for result in results)


def test_a_guest_gets_no_offer_until_the_script_signs_them_in():
    results = replay_all(SCRIPTS, ReplayOptions(GUEST_OPTIONS))

    assert list_failures(results) == []
    assert [result.scenario for result in results if result.offer] == ["GuestSignsInLater"]
    assert index_by_scenario(results)["SevenTurnDeal"].held == {"dispatch": 3, "offer": 1}


def test_every_scenario_is_clean_on_postgresql(postgres, tmp_path):
    settings = Settings(
        data_dir=tmp_path, database_url=postgres.create_database(), mock_enabled=True
    )

    assert list_failures(replay_all(SCRIPTS, ReplayOptions(guard=True), settings)) == []
    chaos_results = replay_all(
        [load_script("AskMetAndBooked")], ReplayOptions(chaos=True), settings
    )
    assert list_failures(chaos_results) == []


def test_the_seven_turn_deal_ends_the_same_after_a_crash_at_any_commit():
    assert assert_clean("SevenTurnDeal", chaos=True).crashes >= 7 * 3


def test_a_crash_around_guard_or_another_crash_changes_nothing():
    script = parse_script(
        "host: /* Tell them. */\nreply: /* I've told them. */\n@crash 2\n"
        "@quiet\n@expect guard repaired\n@wait 1m"
    )

    assert list_failures(replay_all([script], ReplayOptions(chaos=True))) == []


def test_injected_faults_lose_and_duplicate_nothing(default_results):
    result = default_results["RoughConnection"]
    visitor_messages = [
        (message.author, message.text) for message in result.messages if message.side == "visitor"
    ]

    assert result.crashes == 1
    assert [author for author, _ in visitor_messages[:5]] == [
        "person",
        "person",
        "agent",
        "person",
        "agent",
    ]
    assert len(set(visitor_messages)) == len(visitor_messages)


def test_a_typed_send_is_a_turn_of_the_script():
    script = parse_script(
        "host: /* Say hello. */\nreply: /* Like this? */\n@relay /* Hello from Mara. */\n"
        "host: /* send */\nwake visitor: /* Mara says hello. */\n"
        "host: /* Thanks. */\nreply: /* Any time. */\n@expect says host /* Any time. */"
    )

    assert list_failures(replay_all([script], ReplayOptions())) == []


def test_the_pytest_helper_fails_with_the_cause_and_both_panes(tmp_path):
    (path := tmp_path / "mine.zas").write_text("host: /* Hi */\nreply: /* Hello */\n@approve host")

    with pytest.raises(AssertionError, match=r"(?s)mine\.zas:3: .*No such offer.*agent: Hello"):
        assert_clean(path)
