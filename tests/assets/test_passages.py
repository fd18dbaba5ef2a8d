import pytest
from hypothesis import given
from hypothesis import strategies as st

from zagent.domain.assets.passages import PassageFinder

CONTRACT = (
    "4. The Talent’s “con\ufb01dential” work is li-\ncensed on a non-exclusive basis for 1-2 years."
    "\n\nThe fee is\xa0$5,000 in total. 本契約は日本法に準拠し解釈されるものとする。"
)


@pytest.mark.parametrize(
    ("quote", "expected"),
    [
        ('the talent\'s "CONFIDENTIAL" work', "The Talent’s “con\ufb01dential” work"),
        ("work is licensed on", "work is li- censed on"),
        ("years. The fee is $5,000", "years. The fee is $5,000"),
        ("日本法に準拠し解釈されるもの", "日本法に準拠し解釈されるもの"),
    ],
)
def test_a_quote_is_found_however_it_was_typeset(quote, expected):
    assert PassageFinder(CONTRACT).find(quote) == expected


@pytest.mark.parametrize(
    "quote",
    [
        "The fee is $6,000 in total",
        "years. The fee is $5",
        "years. The fee is $5,00",
        "exclusive basis for",
        "basis for 12 years",
        "The fee is",
        " " * 30,
    ],
)
def test_a_changed_clipped_or_tiny_quote_does_not_count(quote):
    assert PassageFinder(CONTRACT).find(quote) is None


def test_a_later_whole_match_is_found_after_a_partial_one():
    assert PassageFinder("nonexclusive licence; Exclusive Licence").find("exclusive licence") == (
        "Exclusive Licence"
    )


@given(st.lists(st.text("abßéﬁ1", min_size=4), min_size=5, max_size=12), st.integers(0, 2))
def test_any_run_of_whole_words_is_found(words, start):
    quote = " ".join(words[start : start + 3])
    passage = PassageFinder("\n ".join(words)).find(quote.upper())
    assert passage.upper().replace(" ", "") == quote.upper().replace(" ", "")
