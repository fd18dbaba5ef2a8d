import time
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from zagent.domain.deals.booking_claims import BookingClaimFilter, find_booking_claims
from zagent.domain.deals.offer import STAGE_LINES


def read_sentences(name):
    """Return the model-written, model-labelled sentences in `booking_sentences/<name>.txt`."""
    return (Path(__file__).parent / "booking_sentences" / f"{name}.txt").read_text().splitlines()


CLAIMS = (
    *read_sentences("claims"),
    "You're booked!",
    "You’re all booked.",
    "Great news, the deal is confirmed.",
    "It's official!",
    "We are locked in.",
    "I've booked it for March.",
    "Booked!",
    "Consider it a done deal.",
    "Consider it booked.",
    "The contract has been signed.",
    "**You are now officially booked.**",
    "You are **booked** for 3 March.",
    "The deal is *confirmed*.",
    "No problem, you're booked.",
    "You're booked, and I will write if anything changes.",
    "YOU ARE BOOKED",
)
NON_CLAIMS = (
    *read_sentences("non_claims"),
    "Are we booked?",
    "Is the deal confirmed?",
    "You are booked once you both approve.",
    "If Mara approves, the deal is confirmed.",
    "When you both approve, it's official.",
    "Nothing is booked yet.",
    "We are not booked.",
    "You are **not** booked.",
    "The deal isn't confirmed.",
    "I don't think the deal is signed.",
    "Mara is booked up in March.",
    "It is official merchandise.",
    "That comes to $2,800.50 in all.",
    "Thanks for the brief.",
)
OPEN_STAGES = st.sampled_from([stage for stage in STAGE_LINES if stage != "BOOKED"])
SEPARATORS = st.sampled_from([" ", "\n", "\n\n", "  "])
ANY_TEXT = st.lists(st.sampled_from(CLAIMS + NON_CLAIMS) | SEPARATORS | st.text(max_size=8)).map(
    "".join
)


def filter_chunks(stage, *chunks):
    """Stream `chunks` through the booking claim filter and return its output and claims."""
    claim_filter = BookingClaimFilter(stage)
    return "".join(map(claim_filter.feed, chunks)) + claim_filter.close(), claim_filter.claims


@given(OPEN_STAGES, ANY_TEXT, st.data())
def test_any_chunking_gives_the_same_text(stage, text, data):
    cuts = sorted(data.draw(st.lists(st.integers(0, len(text)))))
    chunks = [text[start:end] for start, end in pairwise([0, *cuts, len(text)])]
    assert (
        filter_chunks(stage, *chunks) == filter_chunks(stage, *text) == filter_chunks(stage, text)
    )


@given(OPEN_STAGES, st.lists(st.tuples(st.sampled_from(NON_CLAIMS), SEPARATORS)))
def test_questions_conditions_and_negations_pass_untouched(stage, sentences):
    text = "".join(sentence + separator for sentence, separator in sentences)
    assert filter_chunks(stage, text) == (text, [])


@pytest.mark.parametrize("claim", CLAIMS)
def test_a_claim_is_replaced_by_the_stage_line_and_adjacent_sentences_are_kept(claim):
    filtered_text, claims = filter_chunks(
        "NEGOTIATING", f"Thanks for the brief. {claim}\nAre we booked?"
    )
    assert claims == [claim]
    assert filtered_text.startswith("Thanks for the brief. ")
    assert filtered_text.endswith(f"{STAGE_LINES['NEGOTIATING']}\nAre we booked?")
    assert find_booking_claims(filtered_text) == []


@pytest.mark.parametrize("sentence", [*NON_CLAIMS, STAGE_LINES["CLOSED"], STAGE_LINES["COUNTERED"]])
def test_an_ordinary_sentence_is_not_a_claim(sentence):
    assert find_booking_claims(sentence) == []


@pytest.mark.parametrize("unit", ["a", " ", "now ", "deal for ", "not booked, ", "if we're on "])
def test_filtering_takes_linear_time(unit):
    def measure_seconds(character_count):
        text = "Not confirmed " + unit * (character_count // len(unit))
        start = time.process_time()
        filter_chunks("NEGOTIATING", *text)
        return time.process_time() - start

    assert measure_seconds(80_000) < 30 * measure_seconds(8_000) + 0.05


@given(OPEN_STAGES, ANY_TEXT)
def test_text_is_changed_only_where_a_claim_is_reported(stage, text):
    filtered_text, claims = filter_chunks(stage, text)
    assert (filtered_text == text) == (not claims)


@given(st.sampled_from(["BOOKED", None]), ANY_TEXT)
def test_nothing_is_buffered_once_booked_or_outside_a_deal(stage, text):
    assert BookingClaimFilter(stage).feed(text) == text


@pytest.mark.parametrize("text", ["Thanks for the ", "Mara posts on Fridays and goes through "])
def test_ordinary_words_are_passed_on_before_their_sentence_ends(text):
    assert BookingClaimFilter("NEGOTIATING").feed(text) == text


@pytest.mark.parametrize("text", ["你好，谢谢你的提案", "Спасибо за предложение "])
def test_non_latin_text_is_not_buffered(text):
    assert BookingClaimFilter("NEGOTIATING").feed(text) == text
