"""Parses amounts of money from free text. Ambiguous input raises an error."""

import re
import unicodedata
from dataclasses import dataclass
from decimal import Decimal

from text_to_num import alpha2digit

from zagent.domain.core.currency_symbols import lookup_currency_codes, resolve_currency
from zagent.domain.core.errors import InvalidError
from zagent.domain.core.money import MAX_AMOUNT, get_minor_units_per_major

MAX_AMOUNT_CHARS = 200
_MAX_NUMBER_CHARS = 30

_SCALES = {
    "hundred": 10**2,
    **dict.fromkeys(("k", "grand", "thousand"), 10**3),
    **dict.fromkeys(("lakh", "lakhs", "lac", "lacs"), 10**5),
    **dict.fromkeys(("m", "mn", "mio", "million"), 10**6),
    **dict.fromkeys(("cr", "crore", "crores"), 10**7),
    **dict.fromkeys(("bn", "billion"), 10**9),
}
_LETTER = r"[^\W\d_]"
_CENTS = rf"(?:cents?|pence|penny|pennies|sens?|paise|¢|c)(?!{_LETTER}|\$)"
# The period in "Rs.20" is not a decimal point. `(?a:)` stops a Turkish I from matching "i".
_NUMBER = re.compile(
    r"(?P<digits>(?:\d+|(?<![\w.])\.\d+)(?:[.,']\d+| \d{3}(?!\d))*)"
    rf"(?:[ _]?(?P<scale>(?a:{'|'.join(_SCALES)}))(?!{_LETTER}))?",
    re.IGNORECASE,
)
_PLAIN_NUMBER = re.compile(r"\d+|\d(?:\.\d+)?[eE][+-]\d\d?")
_GROUPED_DIGITS = re.compile(r"[1-9]\d{0,2}([., '])\d{3}(?:\1\d{3})*|[1-9]\d?(?:,\d\d)+,\d{3}")
_WITH_CENTS = re.compile(
    rf"(?P<whole>.*\d.*?)(?: and)? (?P<cents>\d\d?) ?{_CENTS}\.?", re.IGNORECASE
)
_ONLY_CENTS = re.compile(rf"(\d+) ?{_CENTS}\.?", re.IGNORECASE)
_FOLLOWING_CENTS = re.compile(rf"(?: ?\S+)??(?: and)? (\d\d?) ?{_CENTS}", re.IGNORECASE)
_CENTS_UNIT = re.compile(rf" ?{_CENTS}", re.IGNORECASE)
_RANGE_SEPARATOR = re.compile(r" ?(?:-|to|and|or) ?[^\w\s]?", re.IGNORECASE)
_BOUND = re.compile(
    r"\b(?:under|over|above|below|from|than|least|most|up to|min|max|minimum|maximum)\b|[<>≤≥+]",
    re.IGNORECASE,
)
# Words that do not change the amount. Any other word might: "per month", "off", "ex VAT".
_FILLER = re.compile(
    r"\b(?:about|around|approx|exactly|only|just|each|flat|price|fee|rate|per post)\b|[:*~]",
    re.IGNORECASE,
)
_ZERO_CENTS_SUFFIX = re.compile(r"(?<=\d)(?:[.,/]-{1,2}|\.$)")
_SCALE_WORD = "(?:thousand|grand|lakh|million|crore|billion)"
_INTEGER_WORD = r"one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w{3,5}(?:teen|ty)"
# Each fraction's pattern, and its decimal places as digits and as words.
_FRACTIONS = (
    ("three[ -](?:quarters?|fourths)", "75", "seven five"),
    ("(?:(?:a|one)[ -])?quarter", "25", "two five"),
    ("(?:(?:a|one)[ -])?half", "5", "five"),
)
# "Last quarter a million people watched" has no fraction.
_FRACTION_LINK = r"(?:[ -]of[ -](?:a|one)|(?<=half)[ -]a)?[ -]"
_NOT_A_SHARE = rf"(?!-| (?:of|a|up|upfront|share|deposit|day|hour|percent|{_SCALE_WORD})\b)"
_FRACTION_REWRITES = tuple(
    rewrite
    for fraction, digits, words in _FRACTIONS
    for rewrite in (
        (rf"(?<=\d) and {fraction}(?= (?:{_SCALE_WORD}|k)\b)", f".{digits}"),
        (
            rf"\b({_INTEGER_WORD})[ -]and[ -]{fraction}[ -](?=(?:{_SCALE_WORD}|k)\b)",
            rf"\1 point {words} ",
        ),
        (rf"\b{fraction}{_FRACTION_LINK}(?={_SCALE_WORD}\b)", f"0.{digits} "),
    )
)
# `alpha2digit` parses "3 thousand" as two numbers, so such scale words are escaped with `_`.
_NUMBER_WORD_REWRITES = tuple(
    (re.compile(pattern, re.IGNORECASE), replacement)
    for pattern, replacement in (
        # An inexact quantity is no number: "a few thousand" is not 1,000.
        (
            r"\b(?:couple|few|several|many|(?:(?:a|one|two)[ -])(?:third|fifth|eighth|tenth)s?)"
            rf"(?: of)?(?: a)?(?: (?:hundred|{_SCALE_WORD})\b)+",
            "several",
        ),
        # Reorder "a million and a half", but not "a million and a quarter of sales".
        (
            rf"\b(?:a|one) ({_SCALE_WORD}) (and a (?:half|quarter))\b{_NOT_A_SHARE}",
            r"one \2 \1",
        ),
        (rf"(?<= )({_SCALE_WORD}) (and a (?:half|quarter))\b{_NOT_A_SHARE}", r"\2 \1"),
        *_FRACTION_REWRITES,
        (r"(?<![\d.,])(\d) hundred (?=thousand|million)", r"\g<1>00 "),
        (r"(?<=\d) and a half\b", ".5"),
        (r"\ba (?=hundred|thousand|million|billion|grand\b|lakh|dollar|euro\b|pound\b)", "one "),
        (r"(\d|\bpoint(?: [a-z]+){1,3}?) (hundred|thousand|million|billion)\b", r"\1 _\2"),
    )
)


@dataclass(frozen=True)
class Money:
    """An amount in minor units, which are hundredths if `currency` is None."""

    amount: int
    currency: str | None


def parse_amount(text: str, currency: str | None = None) -> Money:
    """Parse the single amount in a form field or cell.

    If `currency` is set, any currency symbol in `text` must match it.
    """
    major_units, symbols = split_amount(text, currency)
    return to_money(major_units, resolve_currency(symbols, currency))


def split_amount(text: str, currency: str | None = None) -> tuple[Decimal, list[str]]:
    """Return the amount in major units and the unresolved currency symbols next to it."""
    if len(text) > MAX_AMOUNT_CHARS:
        raise InvalidError("That is too long for an amount. Write one figure, such as 2800.")
    if _PLAIN_NUMBER.fullmatch(text):
        return Decimal(text), []
    normalized_text = _ZERO_CENTS_SUFFIX.sub("", normalize_numbers(text))
    cents = None
    if match := _ONLY_CENTS.fullmatch(normalized_text):
        normalized_text, cents = "0", match[1]
    elif match := _WITH_CENTS.fullmatch(normalized_text):
        normalized_text, cents = match["whole"], match["cents"]

    number_match = _match_single_number(text, normalized_text)
    symbols = _extract_currency_symbols(
        text, normalized_text[: number_match.start()], normalized_text[number_match.end() :]
    )
    currency_codes = (
        {currency}
        if currency
        else {code for symbol in symbols for code in lookup_currency_codes(symbol)}
    )
    minor_unit_factors = {get_minor_units_per_major(code) for code in currency_codes}
    scale_suffix = number_match["scale"]
    if scale_suffix and not symbols and currency in lookup_currency_codes(scale_suffix):
        raise InvalidError(
            f"In '{text.strip()}', '{scale_suffix}' could be a multiplier or the symbol of "
            f"{currency}. Write the amount in full, such as 1000.",
            code="ambiguous_amount",
        )
    major_units = _parse_unambiguous_number(
        text, number_match, has_thousandths=1000 in minor_unit_factors
    )
    if cents is not None:
        has_fraction = major_units != major_units.to_integral_value()
        if has_fraction or (minor_unit_factors and 100 not in minor_unit_factors):
            raise _build_amount_error(
                text, "has cents that do not fit. Write one figure, such as 20.43."
            )
        major_units += Decimal(cents) / 100
    return major_units, symbols


def to_money(major_units: Decimal, currency: str | None) -> Money:
    """Convert `major_units` to minor units, raising an error instead of rounding."""
    minor_units = major_units * (get_minor_units_per_major(currency) if currency else 100)
    if not minor_units.is_finite() or minor_units > MAX_AMOUNT:
        raise InvalidError(
            "That amount is too large. Check the number of digits.", code="bad_amount"
        )
    if minor_units < 0:
        raise _build_amount_error(
            f"{major_units:f}", "is negative. Write an amount of zero or more."
        )
    if minor_units % 1:
        raise _build_amount_error(
            f"{major_units:f}", f"has more decimals than {currency or 'money'} has. Round it."
        )
    return Money(int(minor_units), currency)


def extract_amounts(text: str) -> list[Decimal]:
    """Return every possible amount in `text`, in major units: "1.500" gives 1500 and 1.5.

    Counts and days are included, because callers check whether a number occurs in a message.
    """
    amounts: list[Decimal] = []
    for line in text.splitlines():
        normalized_text = normalize_numbers(line)
        unscaled_candidates: list[Decimal] = []
        end = 0
        for number_match in _NUMBER.finditer(normalized_text):
            digits = number_match["digits"]
            scale = _get_scale_factor(number_match)
            if _RANGE_SEPARATOR.fullmatch(normalized_text, end, number_match.start()):
                amounts += [lower_bound * scale for lower_bound in unscaled_candidates]  # "2-3k"
            candidates = _list_number_candidates(digits)
            end = number_match.end()
            if " " in digits or not candidates:  # "2 800" may be two numbers; "500,600,70" a list
                candidates += [
                    candidate
                    for part in re.split("[ ,]", digits)
                    for candidate in _list_number_candidates(part)
                ]
            unscaled_candidates = candidates if scale == 1 else []
            values = [candidate * scale for candidate in candidates]
            if _CENTS_UNIT.match(normalized_text, end):
                values = [value / 100 for value in values]
            elif cents := _FOLLOWING_CENTS.match(normalized_text[end : end + 40]):
                values += [value + Decimal(cents[1]) / 100 for value in values]
            amounts += values
    return list(dict.fromkeys(amounts))


def normalize_numbers(text: str) -> str:
    """Normalize Unicode and whitespace, and convert English number words to digits."""
    visible_text = "".join(
        char
        for char in unicodedata.normalize("NFKC", text)
        if unicodedata.category(char) not in ("Cf", "Cs")
    )
    normalized_text = " ".join(visible_text.split()).translate(str.maketrans("’‘−–—٬٫", "''---,."))
    if not re.search("[a-zA-Z]{3}", normalized_text):
        return normalized_text
    for pattern, replacement in _NUMBER_WORD_REWRITES:
        normalized_text = pattern.sub(replacement, normalized_text)
    segments = re.split(
        r" _(hundred|thousand|million|billion)\b", normalized_text, flags=re.IGNORECASE
    )
    segments[::2] = [alpha2digit(segment, "en", 0) for segment in segments[::2]]
    return " ".join(" ".join(segments).split())


def _match_single_number(text: str, normalized_text: str) -> re.Match[str]:
    matches = list(_NUMBER.finditer(normalized_text))
    if not matches:
        raise _build_amount_error(text, "has no amount in it. Write a figure, such as 2800.")
    if len(matches) > 1:
        raise _build_amount_error(
            text, "is a range or holds more than one number. Write one amount."
        )
    return matches[0]


def _extract_currency_symbols(text: str, prefix: str, suffix: str) -> list[str]:
    """Return the currency symbols around a number. Reject signs, bounds and other words."""
    if "-" in prefix or suffix.startswith("-") or ("(" in prefix and ")" in suffix):
        raise _build_amount_error(text, "looks negative. Write an amount of zero or more.")
    if _BOUND.search(f"{prefix} {suffix}"):
        raise _build_amount_error(text, "is a limit, not an amount. Write one exact figure.")
    symbols = []
    for affix in (prefix, suffix):
        words = _FILLER.sub(" ", affix).strip(" ()")
        parts = [words] if lookup_currency_codes(words) else words.split()
        if not all(lookup_currency_codes(part) for part in parts):
            raise _build_amount_error(
                text,
                f"has '{words[:40]}' beside the number, which is not a known currency. "
                "Write only the figure and a currency code, such as 2800 USD.",
            )
        symbols += parts
    return symbols


def _parse_unambiguous_number(
    text: str, number_match: re.Match[str], *, has_thousandths: bool
) -> Decimal:
    digits, scale = number_match["digits"], _get_scale_factor(number_match)
    candidates = _list_number_candidates(digits)
    if not candidates:
        raise _build_amount_error(
            text, "is not a well-formed number. Write it like 2800 or 2800.50."
        )
    # "2,800" is 2800, unless three decimals are plausible, as in dinars or "2,800k".
    if len(candidates) > 1 and ("." in digits or has_thousandths or scale > 1):
        high, low = (f"{(candidate * scale).normalize():f}" for candidate in candidates)
        low += "0" if low == digits.replace(",", ".") else ""
        raise InvalidError(
            f"'{text.strip()}' could mean {high} or {low}. Write the one you mean that way.",
            code="ambiguous_amount",
        )
    return candidates[0] * scale


def _list_number_candidates(digits: str) -> list[Decimal]:
    """Parse `digits` with all separators as grouping, then with the last as decimal mark."""
    if len(digits) > _MAX_NUMBER_CHARS:
        return []
    digits = re.sub(r"\d", lambda digit: str(int(digit[0])), digits)
    candidates = []
    if _is_integer(digits):
        candidates.append(Decimal(re.sub(r"\D", "", digits)))
    if match := re.fullmatch(r"(.*)([.,])(\d+)", digits):
        integer_part, decimal_mark, fraction = match.groups()
        if decimal_mark not in integer_part and _is_integer(integer_part or "0"):
            candidates.append(Decimal(re.sub(r"\D", "", integer_part) + "." + fraction))
    return candidates


def _is_integer(digits: str) -> bool:
    return digits.isdecimal() or _GROUPED_DIGITS.fullmatch(digits) is not None


def _get_scale_factor(number_match: re.Match[str]) -> int:
    return _SCALES.get((number_match["scale"] or "").casefold(), 1)


def _build_amount_error(text: str, reason: str) -> InvalidError:
    return InvalidError(f"'{text.strip()[:60]}' {reason}", code="bad_amount")
