"""Fuzzes typed and spoken amounts."""

import re
from contextlib import suppress
from decimal import Decimal

from hypothesis import strategies as st

from tools.fuzz.strategies import assert_linear_time, join_tokens
from zagent.domain.core.amounts import Money, extract_amounts, parse_amount
from zagent.domain.core.errors import InvalidError
from zagent.domain.core.money import MAX_AMOUNT, format_money
from zagent.domain.core.values import MAX_MESSAGE_CHARS

UNITS = re.findall(
    r"\w+",
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen",
)
TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
SCALES = {"million": 10**6, "thousand": 10**3, "hundred": 10**2}
TOKENS = [
    *UNITS,
    *TENS,
    *SCALES,
    *("9" * 14, "9" * 29, "0" * 28, " dollars and 5 cents", "mıllıon", "MİLLİON"),
    *"0123456789.,'-+_$€£¥₹¢()%:/ ٣５²½İıſK\u200b\u202f\n",
    *re.findall(
        r"\S+",
        "000 ,000 .500 00 1e+99 E-05 k m cr lakh grand billion and a of half quarter quarters "
        "point to or few dollars cents pence c USD Rs. kr KWD about first thirds oh",
    ),
]
currencies = st.sampled_from(["USD", "EUR", "JPY", "KWD", "INR", "MMK", "CHF", "SEK"])


def spell_number(number: int, conjunction: str) -> str:
    for word, factor in SCALES.items():
        if number >= factor:
            count, rest = divmod(number, factor)
            head = f"{spell_number(count, conjunction)} {word}"
            separator = conjunction if rest < 100 else " "
            return head + separator + spell_number(rest, conjunction) if rest else head
    if number < 20:
        return UNITS[number]
    return TENS[number // 10 - 2] + (f"-{UNITS[number % 10]}" if number % 10 else "")


def check_arbitrary_text(case: tuple[str, str | None]) -> None:
    text, currency = case
    assert all(amount.is_finite() and amount >= 0 for amount in extract_amounts(text))
    with suppress(InvalidError):
        money = parse_amount(text, currency)
        assert 0 <= money.amount <= MAX_AMOUNT
        assert currency in (None, money.currency)


def check_formatted_round_trip(money: Money) -> None:
    try:
        assert parse_amount(format_money(money.amount, money.currency), money.currency) == money
    except InvalidError as error:
        assert error.code == "ambiguous_amount", error


def check_spelled_round_trip(case: tuple[int, str, str]) -> None:
    number, conjunction, letter_case = case
    words = getattr(spell_number(number, conjunction), letter_case)()
    assert parse_amount(f"{words} dollars", "USD") == Money(number * 100, "USD"), words
    assert extract_amounts(f"I can do {words} for that.") == [number], words


def check_spelled_decimal(case: tuple[int, int, str]) -> None:
    whole, tenths, scale = case
    words = f"{spell_number(whole, ' ')} point {UNITS[tenths]} {scale}"
    assert extract_amounts(words) == [Decimal(f"{whole}.{tenths}") * SCALES[scale]], words


def check_scale_word(case: tuple[int, str, str]) -> None:
    number, scale, letter = case
    with suppress(InvalidError):
        money = parse_amount(f"{number} {scale.replace('i', letter)}", "USD")
        assert money.amount == number * SCALES[scale] * 100, money


def check_linear_time(parts: tuple[str, str, str]) -> None:
    assert_linear_time(extract_amounts, parts, MAX_MESSAGE_CHARS)


CASES = {
    check_scale_word: st.tuples(
        st.integers(1, 999), st.sampled_from([*SCALES]), st.sampled_from("iIıİ")
    ),
    check_arbitrary_text: st.tuples(
        join_tokens(TOKENS, 4) | join_tokens(TOKENS), st.none() | currencies
    ),
    check_formatted_round_trip: st.builds(Money, st.integers(0, MAX_AMOUNT), currencies),
    check_spelled_round_trip: st.tuples(
        st.builds(lambda digits, zeros: digits * 10**zeros, st.integers(1, 9999), st.integers(0, 5))
        | st.integers(0, 10**9 - 1),
        st.sampled_from([" ", " and "]),
        st.sampled_from(["lower", "upper", "title"]),
    ),
    check_spelled_decimal: st.tuples(
        st.integers(0, 999), st.integers(1, 9), st.sampled_from(["thousand", "million"])
    ),
    check_linear_time: st.tuples(*[join_tokens(TOKENS, 3)] * 3),
}
