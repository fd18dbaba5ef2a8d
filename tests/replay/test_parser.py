import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from zagent.replay.export.formatting import quote_text
from zagent.replay.library import BUNDLED_SCENARIO_DIRECTORY, read_script
from zagent.replay.parser import STATEMENTS, parse_script
from zagent.replay.scanner import ScriptError

SOURCE = (BUNDLED_SCENARIO_DIRECTORY / "SevenTurnDeal.zas").read_text()
TURN = "visitor: /* Hi */\n"


@pytest.mark.parametrize(
    "saved",
    [
        SOURCE.replace("\n", "\r\n").encode(),
        SOURCE.replace("\n", "\r").encode(),
        SOURCE.encode("utf-8-sig"),
        "".join(f"    {line}\n" for line in SOURCE.splitlines()).encode(),
        "".join(f"\t{line}\r\n" for line in SOURCE.splitlines()).encode(),
        SOURCE.replace("@goal new-offer met", "@Goal new-offer MET  # agreed").strip().encode(),
    ],
    ids=["crlf", "cr", "bom", "spaces", "tabs", "case and comment"],
)
def test_a_script_saved_another_way_compiles_to_the_same_tape(saved, tmp_path):
    (path := tmp_path / "saved.zas").write_bytes(saved)

    assert read_script(path).build_tape() == parse_script(SOURCE).build_tape()


def test_text_is_verbatim_and_json_may_hold_comments():
    script = parse_script(
        'visitor: /* #1 fan: "hi" {\n@offer too */ # greeting\n'
        '@remember a.b {"tag": "#run", # the hashtag\n "n": [1]}\nreply: "a */ b"'
    )

    entries = script.build_tape().entries
    assert script.turns[0].text == '#1 fan: "hi" {\n@offer too'
    assert entries["memory_writer:visitor"][0].output["facts"][0]["value"] == {
        "tag": "#run",
        "n": [1],
    }
    assert entries["persona:visitor"][0].text == "a */ b"


def test_an_offer_is_merged_with_the_last_proposal_and_cites_its_turn():
    script = parse_script(f'{TURN}@propose {{"fee": 5, "hours": 2}}\n{TURN}@offer {{"fee": 7}}')

    (entry,) = script.build_tape().entries["offer_writer:visitor"]
    assert (entry.turn, entry.output["terms"]) == (1, {"fee": 7, "hours": 2})
    assert {citation["term"] for citation in entry.output["citations"]} == {"fee", "hours"}


@pytest.mark.parametrize(
    ("source", "line", "column", "expected_text"),
    [
        (f"{TURN}  @ofer {{}}", 2, 3, "Did you mean: @offer"),
        (f"{TURN}reply: /* never closed", 2, 8, "End it with */"),
        ("visitor: /* open\nreply: /* next */", 1, 10, "End it with */"),
        (f'{TURN}@propose {{"fee": 1,\n  "hours" 2}}', 3, 11, "Bad JSON"),
        (f'{TURN}@propose {{"fee": 1\n@plan /* }} */', 2, 10, "never closed"),
        (f"{TURN}@propose {{“fee”: 1}}", 2, 11, "straight"),
        (f'{TURN}@propose {{"fee": 28.5}}', 2, 10, "minor units"),
        (f'{TURN}@offer {{"price": 1}}', 2, 8, "price: unknown field"),
        (f"{TURN}@goal new-offer done", 2, 17, "met, abandoned"),
        (f"{TURN}@expect stage BOKED", 2, 15, "BOOKED"),
        (f"{TURN}@expect refused", 2, 1, "after an @offer"),
        (f"{TURN}@approve host now", 2, 15, "exception"),
        (f"{TURN}@claim now", 2, 8, "own line"),
        (f"{TURN}@wait soon", 2, 7, "3d"),
        (f"{TURN}@today 2026-01-01", 2, 8, "cannot go back"),
        (f'{TURN}@talent "Late"', 2, 1, "at the top"),
        (f"{TURN}@remember goals.x 1", 2, 1, "kept by the application"),
        (f"{TURN}reply: /* a */\nreply: /* b */", 3, 1, "on line 2"),
        (f"{TURN}@remember a.b {'[' * 5000}", 2, 39, "too deeply"),
        ("host: /* Hi */\n@propose {}", 2, 1, "visitor:"),
        ("reply: /* Hi */", 1, 1, "none has begun"),
        ("visitor /* Hi */", 1, 9, "colon"),
        ("visitor: Hi", 1, 10, "/* words */"),
        ("visitor: /* a\x00 */", 1, 14, "UTF-8"),
        ("# nothing", 1, 1, "Nobody speaks"),
    ],
)
def test_a_syntax_error_has_a_line_a_column_and_a_hint(source, line, column, expected_text):
    with pytest.raises(ScriptError) as exc_info:
        parse_script(source, "deal.zas")

    assert exc_info.value.detail.startswith(f"deal.zas:{line}:{column}: ")
    assert expected_text in exc_info.value.detail
    assert "hint: " in exc_info.value.detail


def test_a_file_in_another_encoding_is_refused_at_its_line(tmp_path):
    (path := tmp_path / "old.zas").write_bytes(f"{TURN}reply: /* café */".encode("cp1252"))

    with pytest.raises(ScriptError, match=r"old\.zas:2:14: This is not UTF-8"):
        read_script(path)


@given(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\x00")).map(str.strip))
def test_any_text_that_is_written_out_reads_back(text):
    if text:
        assert parse_script(f"host: {quote_text(text)}").turns[0].text == text


@given(st.recursive(st.integers(-9, 9) | st.text('a#"\\{]@\n', min_size=1), st.lists, max_leaves=6))
def test_json_reads_back_however_it_is_laid_out(value):
    script = parse_script(f"{TURN}@remember a.b {json.dumps(value, indent=1)}")

    assert (
        script.build_tape().entries["memory_writer:visitor"][0].output["facts"][0]["value"] == value
    )


_FRAGMENTS = [*STATEMENTS, "/*", "*/", "{", "}", '"', "#", ":", "\n", " ", "²", "\ud800", "host"]


@given(
    st.lists(st.tuples(st.integers(0, len(SOURCE)), st.integers(0, 9), st.sampled_from(_FRAGMENTS)))
)
def test_a_mutated_script_compiles_or_fails_at_a_valid_position(mutations):
    source = SOURCE
    for offset, deleted_length, fragment in mutations[:3]:
        source = source[:offset] + fragment + source[offset + deleted_length :]
    try:
        assert parse_script(source).build_tape().turns
    except ScriptError as error:
        lines = source.split("\n")
        assert 1 <= error.extra["column"] <= len(lines[error.extra["line"] - 1]) + 1


def test_a_script_with_many_dates_is_parsed_within_the_test_timeout():
    source = "visitor: /* Hi */\n" + "@today 2027-03-01\n" * 80_000 + "@today 2027-02-01"

    with pytest.raises(ScriptError, match=r"80002:.*The clock cannot go back"):
        parse_script(source)
