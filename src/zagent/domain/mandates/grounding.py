"""Checks whether a number, name or date occurs in a user's text.

This verifies a model's extraction against its source. It does not interpret the text.
"""

import calendar
import re
from collections.abc import Iterable
from datetime import date
from decimal import Decimal

from babel import numbers

from zagent.domain.core.struck_out_text import remove_struck_out
from zagent.domain.terms.brand_names import contains_brand_name, tokenize_brand_name
from zagent.domain.terms.categories import slugify_text
from zagent.domain.terms.formats import get_format
lazy from zagent.domain.core.amounts import extract_amounts, normalize_numbers

_ZERO_WORDS = ("no", "none", "free", "upfront", "up front", "in advance")
_SHARE_WORDS: dict[float, tuple[str, ...]] = {25: ("quarter",), 50: ("half",), 100: ("in full",)}
_DAYS_PER_UNIT = {"week": 7, "fortnight": 14, "month": 30, "year": 365}


class QuoteMatcher:
    def __init__(self, text: str) -> None:
        text = remove_struck_out(text)
        self.text = text.casefold()
        self.slug = f"_{slugify_text(text)}_"
        self.numbers = set(extract_amounts(text))
        self.day_numbers = {int(digits) for digits in re.findall(r"(?<!\d)\d{1,2}(?!\d)", text)}

    def has_any_phrase(self, phrases: Iterable[str]) -> bool:
        stems = (slugify_text(phrase).removesuffix("s") for phrase in phrases)
        return any(f"_{stem}{suffix}_" in self.slug for stem in stems for suffix in ("", "s"))

    def has_number(self, number: Decimal | float) -> bool:
        if Decimal(str(number)) in self.numbers:
            return True
        return number == 0 and self.has_any_phrase(["zero", *_ZERO_WORDS])

    def has_share(self, percent: float) -> bool:
        # Normalization converts "half a million" to digits, so it does not count as 50%.
        return self.has_number(percent) or QuoteMatcher(
            normalize_numbers(self.text)
        ).has_any_phrase(_SHARE_WORDS.get(percent, ()))

    def has_duration(self, days: int) -> bool:
        return self.has_number(days) or any(
            days % unit_days == 0
            and self.has_any_phrase([unit])
            and (days == unit_days or self.has_number(days // unit_days))
            for unit, unit_days in _DAYS_PER_UNIT.items()
        )

    def has_currency(self, code: str) -> bool:
        symbol = numbers.get_currency_symbol(code, "en").casefold()
        name = numbers.get_currency_name(code, locale="en").split()[-1]
        return self.has_any_phrase([code, name]) or (not symbol.isalpha() and symbol in self.text)

    def has_format(self, name: str) -> bool:
        spec = get_format(name)
        return self.has_any_phrase([spec.label, spec.plural, *spec.synonyms])

    def has_brand_name(self, name: str) -> bool:
        return contains_brand_name(self.text, name)

    def has_paraphrase(self, sentence: str) -> bool:
        """Return whether the text has all numbers and half of the longer words of `sentence`."""
        words = [word for word in tokenize_brand_name(sentence) if len(word) > len("the")] or [
            sentence
        ]
        match_count = sum(self.has_any_phrase([word]) for word in words)
        return 2 * match_count >= len(words) and set(extract_amounts(sentence)) <= self.numbers

    def has_month(self, day: date) -> bool:
        if self.has_any_phrase([f"{day:%B}", f"{day:%b}", f"{day:%B}"[:4]]):
            return True
        month_pattern, day_pattern = f"0?{day.month}", f"0?{day.day}"
        date_pattern = (
            rf"(?<!\d)({month_pattern}[-/.]{day_pattern}|{day_pattern}[-/.]{month_pattern})(?!\d)"
        )
        return re.search(date_pattern, self.text) is not None

    def has_date(self, day: date) -> bool:
        """Return whether the text mentions `day`.

        A month with no day numbers ("all of August") matches its first and last day.
        """
        boundary_days = (1, calendar.monthrange(day.year, day.month)[1])
        is_whole_month = day.day in boundary_days and not self.day_numbers
        return self.has_month(day) and (day.day in self.day_numbers or is_whole_month)
