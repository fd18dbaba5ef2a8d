from contextlib import suppress
from decimal import Decimal

import pytest
from babel.numbers import get_decimal_symbol, get_group_symbol
from hypothesis import given
from hypothesis import strategies as st

from tests.support.amounts import iter_money_phrases, iter_price_strings, score_examples
from tests.support.prerequisites import require_public_data
from zagent.domain.core.amounts import Money, extract_amounts, parse_amount
from zagent.domain.core.errors import InvalidError
from zagent.domain.core.money import MAX_AMOUNT, format_money, to_major_units
from zagent.domain.mandates.grounding import QuoteMatcher


@pytest.mark.parametrize(
    ("text", "currency", "money"),
    [
        ("2,800", "USD", Money(280_000, "USD")),
        ("2,800", None, Money(280_000, None)),
        ("$2.8k", "CAD", Money(280_000, "CAD")),
        ("2\u202f800,50 €", None, Money(280_050, "EUR")),
        ("1.500,00", "EUR", Money(150_000, "EUR")),
        ("1500,-", "EUR", Money(150_000, "EUR")),
        ("CHF 1’200", None, Money(120_000, "CHF")),
        ("2 lakh", "INR", Money(20_000_000, "INR")),
        ("Rs.2,50,000", "INR", Money(25_000_000, "INR")),
        ("ten dollars", "USD", Money(1_000, "USD")),
        ("two and a half thousand euros", None, Money(250_000, "EUR")),
        ("one point five million", "GBP", Money(150_000_000, "GBP")),
        ("20 dollars and 43 cents", "USD", Money(2_043, "USD")),
        ("$500 CAD", None, Money(50_000, "CAD")),
        ("¥300,000", "JPY", Money(300_000, "JPY")),
        ("1.2340", "KWD", Money(1_234, "KWD")),
        ("2.80050E+03", "USD", Money(280_050, "USD")),
        ("2 hundred thousand", "USD", Money(20_000_000, "USD")),
        ("$.75", "USD", Money(75, "USD")),
        ("a quarter million dollars", "USD", Money(25_000_000, "USD")),
        ("1 K", "USD", Money(100_000, "USD")),
    ],
)
def test_an_amount_is_read_as_people_type_it(text, currency, money):
    assert parse_amount(text, currency) == money


@pytest.mark.parametrize(
    ("text", "currency", "cause"),
    [
        ("1.500", "EUR", "could mean 1500 or 1.5"),
        ("1,234", "KWD", "could mean 1234 or 1.2340"),
        ("1,250k", "USD", "could mean"),
        ("2-3k", "USD", "range"),
        ("1 K", "MMK", "multiplier or the symbol of MMK"),
        ("a few thousand", "USD", "no amount"),
        ("$500 or $600", "USD", "more than one"),
        ("2000+", "USD", "limit"),
        ("$500", None, "several currencies"),
        ("500 kr", None, "several currencies"),
        ("$500", "EUR", "does not match"),
        ("€500", "USD", "does not match"),
        ("-5", "USD", "negative"),
        ("($5.00)", "USD", "negative"),
        ("9" * 20, "USD", "too large"),
        ("9" * 29 + " dollars and 5 cents", "USD", "too large"),
        ("2 MİLLİON", "USD", "beside the number"),
        ("12.3456", "USD", "more decimals"),
        ("10.5", "JPY", "more decimals"),
        ("1,23,4", "USD", "well-formed"),
        ("$..75", "USD", "beside the number"),
        ("500 per month", "USD", "per month"),
        ("20%", "USD", "beside the number"),
        ("", "USD", "no amount"),
    ],
)
def test_what_is_not_one_clear_amount_is_asked_about(text, currency, cause):
    with pytest.raises(InvalidError, match=cause):
        parse_amount(text, currency)


@pytest.mark.parametrize(
    ("message", "expected", "unexpected"),
    [
        ("I'd do two Reels for $2,200, ok?", ["2200", "2"], ["200"]),
        ("somewhere around 2-3k", ["2000", "3000"], ["3"]),
        ("make it 1.500", ["1500", "1.5"], ["500"]),
        ("Twenty-five hundred works. Or two grand.", ["2500", "2000"], ["25"]),
        ("3 thousand", ["3000"], ["1000"]),
        ("5 months", ["5"], ["5000000"]),
        ("20 dollars and 43 cents", ["20.43"], ["43"]),
    ],
)
def test_a_message_gives_every_amount_it_might_mean(message, expected, unexpected):
    amounts = set(extract_amounts(message))
    assert amounts >= set(map(Decimal, expected))
    assert not amounts & set(map(Decimal, unexpected))


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Ask me about anything above a quarter million dollars", [250_000]),
        ("A quarter of a million, or a quarter-million", [250_000]),
        ("half a million, a half million, half of a million, half-a-million", [500_000]),
        ("three quarters of a million", [750_000]),
        ("two and a half thousand, 2 and a half grand, two-and-a-half thousand", [2_500]),
        ("one and a quarter million, a million and a quarter", [1_250_000]),
        ("two and three quarter million", [2_750_000]),
        ("a million and a half dollars, 1.5m, one and a half million", [1_500_000]),
        ("two million and a half", [2_500_000]),
        ("a grand and a half", [1_500]),
        ("half a grand", [500]),
        ("1 K", [1_000]),
        ("a Reel and a quarter million", [250_000]),
        ("five thousand and a quarter of sales", [5_000]),
        ("last quarter a million people watched", [1_000_000]),
        ("a couple of grand, a couple hundred, a few hundred thousand, several million", []),
        ("a third of a million", []),
    ],
)
def test_a_spoken_amount_yields_exactly_its_value(message, expected):
    assert extract_amounts(message) == expected


def test_a_fraction_in_an_amount_is_not_a_percentage():
    assert not QuoteMatcher("half a million").has_share(50)
    assert QuoteMatcher("half a million, half up front").has_share(50)


@given(
    st.integers(0, MAX_AMOUNT),
    st.sampled_from(["USD", "EUR", "GBP", "CHF", "INR", "CAD"]),
    st.sampled_from(["en", "de", "fr", "de_CH", "en_IN", "pt_BR", "sv", "pl"]),
)
def test_money_printed_in_any_locale_is_read_back(amount, currency, locale):
    major = to_major_units(amount, currency)
    # Not Babel's `format_currency`, which misplaces the group separators of de_CH.
    separators = {",": get_group_symbol(locale), ".": get_decimal_symbol(locale)}
    number = f"{major:,.2f}".translate(str.maketrans(separators))
    assert parse_amount(f"{number} {currency}") == Money(amount, currency)
    assert parse_amount(format_money(amount, currency), currency) == Money(amount, currency)
    assert major in extract_amounts(f"We can pay {number} for it.")


@given(st.text() | st.lists(st.sampled_from([*"019.,' -$€k٣²", "two ", "cents"])).map("".join))
def test_any_text_is_refused_or_gives_an_amount_in_range(text):
    assert all(amount >= 0 for amount in extract_amounts(text))
    with suppress(InvalidError):
        assert 0 <= parse_amount(text, "USD").amount <= MAX_AMOUNT


def test_no_public_money_phrase_is_misread():
    scores = score_examples(
        iter_money_phrases(require_public_data("money-phrases")), currency_set=True
    )
    assert scores["wrong"] == []
    assert len(scores["right"]) >= 122


def test_public_price_strings_are_misread_only_where_a_mark_has_another_meaning():
    scores = score_examples(
        iter_price_strings(require_public_data("price-strings")), currency_set=True
    )
    # These are labelled as feet and cedi, but parse as forint and a cent.
    assert scores["wrong"] == ["16.00 ft", "1 ¢"]
    assert len(scores["right"]) >= 870
