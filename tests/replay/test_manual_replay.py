import pytest

from tests.support.harness import PaneDriver
from zagent.replay.library import load_script
from zagent.store import rooms

SCRIPT = load_script("SevenTurnDeal")


def create_scripted_room(harness):
    """Return the host pane, the visitor pane and the operator of a new SevenTurnDeal room."""
    talent, brand, operator = (
        harness.create_talent(),
        harness.create_brand(),
        harness.create_user("Ops", "operator"),
    )
    parties = {"talent_account": talent.handle, "brand_account": brand.handle, "real_room": True}
    room_id = operator.post("/scripts/SevenTurnDeal/rooms", parties)["id"]
    return PaneDriver(talent, room_id, "host"), PaneDriver(brand, room_id, "visitor"), operator


def test_any_message_gets_the_next_scripted_reply_and_rewinding_starts_again(create_harness):
    _, brand, _ = create_scripted_room(create_harness(mock_enabled=True))

    brand.send_message("anything")
    first_reply = brand.list_message_texts()[-1]
    played_flags = [line["played"] for line in brand.person.get(f"{brand.path}/script")["lines"]]
    brand.person.delete(f"{brand.path}/script")
    brand.send_message("again")

    assert first_reply.startswith("That sounds like her kind of thing.")
    assert played_flags == [True, False, False, False, False]
    assert brand.list_message_texts()[-1] == first_reply


def test_each_side_reads_only_its_own_lines_and_other_accounts_none(create_harness):
    harness = create_harness(mock_enabled=True)
    talent, brand, operator = create_scripted_room(harness)
    path = f"{brand.path}/script"

    def get_visible_sides(person):
        return {line["side"] for line in person.get(path)["lines"]}

    assert (get_visible_sides(talent.person), get_visible_sides(brand.person)) == (
        {"host"},
        {"visitor"},
    )
    assert get_visible_sides(operator) == {"host", "visitor"}
    harness.create_brand("Other").get(path, status=404)
    harness.create_brand("Other").delete(path, status=404)
    brand.person.post("/scripts/SevenTurnDeal/rooms", status=403)
    talent.person.get(f"{talent.person.home.path}/script", status=404)


def test_a_script_keeps_its_own_calendar_years_later(create_harness):
    harness = create_harness(mock_enabled=True)
    harness.advance_time(days=1000)
    talent, brand, _ = create_scripted_room(harness)

    for turn in SCRIPT.turns[:5]:
        (talent if turn.side == "host" else brand).send_message(turn.text)

    assert (brand.find_offer()["terms"]["fee"], brand.find_offer()["is_demo"]) == (700000, True)


def test_past_the_end_the_live_model_answers_with_a_warning(create_harness, caplog):
    talent, _, _ = create_scripted_room(create_harness(mock_enabled=True, stub_models=True))

    for _ in range(3):
        talent.send_message("Go on.")

    assert talent.list_message_texts()[-1] == "Noted."
    assert "past the end of the tape" in caplog.text


def test_a_server_without_the_setting_refuses_scripted_rooms(create_harness, tmp_path):
    shared_database_url = f"sqlite:///{tmp_path}/shared.db"
    enabled_harness = create_harness(mock_enabled=True, database_url=shared_database_url)
    _, brand, operator = create_scripted_room(enabled_harness)
    brand.person.harness = operator.harness = disabled_harness = create_harness(
        stub_models=True, database_url=shared_database_url
    )

    assert brand.send_message("Hello", status=503)["code"] == "scripts_disabled"
    operator.post("/scripts/SevenTurnDeal/rooms", status=503)
    operator.post("/scripts", {"source": SCRIPT.source}, status=503)
    assert disabled_harness.models.recorded_calls == []
    assert disabled_harness.read(rooms.get_pane, brand.room_id, "visitor").seq == 0


@pytest.mark.parametrize("source", ["host: /* Hi */\n  @nope", "host: /* Hi */\n  \x00"])
def test_an_invalid_pushed_script_is_refused_with_its_line_and_column(create_harness, source):
    operator = create_harness(mock_enabled=True).create_user("Ops", "operator")

    problem = operator.post("/scripts", {"source": source}, status=422)

    assert (problem["line"], problem["column"]) == (2, 3)
