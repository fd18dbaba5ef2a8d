"""Replaces the names and contact details in a room's text with placeholders."""

import calendar
import re
from collections.abc import Callable, Iterable
from typing import Any

from zagent.domain.accounts.accounts import Account
from zagent.domain.terms.formats import FORMATS

TALENT_PLACEHOLDER, BRAND_PLACEHOLDER = "Demo Talent", "Demo Brand"

_STREET_REGEX = (
    r"\b\d{1,5}[A-Za-z]? (?:[A-Z0-9][\w'.-]{0,30} ){1,4}"
    r"(?i:street|st|road|rd|avenue|ave|lane|ln|drive|dr|boulevard|blvd|way|court|ct|place|square)\b"
)
_DOMAIN_REGEX = (
    r"(?:[a-z0-9-]{1,63}\.){1,5}(?:com|org|net|io|co|app|dev|ai|tv|me|shop|[a-z]{2}(?=/))\b"
)
_PHONE_REGEX = (
    r"(?<![\w$.,-])(?:\+\d[\d ().-]{6,18}\d"
    r"|\(?0?\d{3,4}\)?[ .-]?\d{3}[ .-]\d{3,4}|0\d[\d ]{7,11}\d)"
)
_CONTACT_REPLACEMENTS = (
    (r"[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63})+", "someone@example.com"),
    (
        rf"(?i:\b(?:https?://|www\.)\S*[^\s.,;:!?)]|\b{_DOMAIN_REGEX}(?:/\S*[^\s.,;:!?)])?)",
        "[link]",
    ),
    (r"(?<![\w@])@\w[\w.]{0,28}\w", "@someone"),
    (_PHONE_REGEX, "[phone number]"),
    (_STREET_REGEX, "1 Example Street"),
)
# These keys have enumerated values, which must not change even if a talent is named Travel.
_ENUM_KEYS = (
    "currency",
    "category",
    "format",
    "banned_categories",
    "gift_policy",
    "default_room_mode",
    "trigger",
)
# The whole value of each of these terms identifies a party.
IDENTIFYING_TERMS = {
    "billing_name": "Demo Company {}",
    "billing_address": "{} Example Street",
    "billing_email": "accounts{}@example.com",
    "po_number": "PO-{}",
    "sales_code": "CODE{}",
}
_WORD_PATTERN = re.compile(r"[^\W\d_]{2,}")
_MID_SENTENCE_WORD_PATTERN = re.compile(r"(?:[\w;&] +|,\s+|[(/—])(?=([^\W\d_]{2,}))")
_NON_NAME_WORDS = {
    *calendar.month_name,
    *calendar.day_name,
    *" ".join(
        f"{format_spec.label} {format_spec.plural}" for format_spec in FORMATS.values()
    ).split(),
    *("Demo", "Talent", "Brand", "Other", "Name", "Example", "Street", "Offer", "Approve", "Send"),
}


def _map_proper_nouns(texts: Iterable[str]) -> dict[str, str]:
    """Map each word capitalized in mid-sentence to a numbered placeholder.

    This covers people, companies and locations that have no account.
    """
    words = (word for text in texts for word in _MID_SENTENCE_WORD_PATTERN.findall(text))
    names = (word for word in words if word[0].isupper() and not word.isupper())
    unique_names = dict.fromkeys(name for name in names if name not in _NON_NAME_WORDS)
    return {name: f"Name{number}" for number, name in enumerate(unique_names, 1)}


class Anonymizer:
    def __init__(
        self, talent: Account, brand: Account, other_names: Iterable[str], texts: Iterable[str] = ()
    ) -> None:
        name_placeholders = [(talent.name, TALENT_PLACEHOLDER), (brand.name, BRAND_PLACEHOLDER)][
            : 1 if brand.role == "guest" else 2
        ]
        name_placeholders += [
            (name, f"Other Name {number}")
            for number, name in enumerate(dict.fromkeys(other_names), 1)
        ]
        partial_name_rules = [
            (re.escape(variant), placeholder)
            for name, placeholder in name_placeholders
            for part in re.findall(r"\w{3,}", name)
            if part.lower() not in ("the", "and", "inc", "ltd", "llc")
            # Part of a name is often a common word too, so lowercase variants are replaced only for
            # the talent.
            for variant in (
                part,
                part.upper(),
                *[part.lower()] * (placeholder == TALENT_PLACEHOLDER),
            )
        ]
        full_name_rules = [
            ("(?i:" + r"[\s_.-]*".join(map(re.escape, name.split())) + ")", placeholder)
            for name, placeholder in (
                *name_placeholders,
                (talent.handle, TALENT_PLACEHOLDER),
                (brand.handle, BRAND_PLACEHOLDER),
            )
        ]
        full_name_rules.sort(key=lambda rule: -len(rule[0]))
        # Word boundaries apply only to Latin and Cyrillic letters and digits, since other scripts
        # may not separate a name with spaces.
        word_characters = "A-Za-zÀ-ɏЀ-ӿ0-9"
        name_rules = [
            (rf"(?<![{word_characters}]){rule}(?![{word_characters}])", replacement)
            for rule, replacement in (*full_name_rules, *partial_name_rules)
        ]
        self._term_numbers: dict[str, int] = {}
        self._rules = [*_CONTACT_REPLACEMENTS, *name_rules]
        self._pattern = re.compile("|".join(f"({pattern})" for pattern, _ in self._rules))
        self._proper_noun_placeholders = _map_proper_nouns(
            map(self._replace_known_identifiers, texts)
        )

    def _transform_strings(self, value: Any, transform: Callable[[str], str], key: str = "") -> Any:
        if key in _ENUM_KEYS:
            return value
        if isinstance(value, dict):
            return {
                name: self._transform_strings(item, transform, name) for name, item in value.items()
            }
        if isinstance(value, list):
            return [self._transform_strings(item, transform) for item in value]
        if not isinstance(value, str):
            return value
        if value and key in IDENTIFYING_TERMS:
            number = self._term_numbers.setdefault(value, len(self._term_numbers) + 1)
            return IDENTIFYING_TERMS[key].format(number)
        return transform(value)

    def _replace_known_identifiers(self, text: str) -> str:
        return self._pattern.sub(lambda match: self._rules[(match.lastindex or 1) - 1][1], text)

    def _replace_all_identifiers(self, text: str) -> str:
        return _WORD_PATTERN.sub(
            lambda match: self._proper_noun_placeholders.get(match[0], match[0]),
            self._replace_known_identifiers(text),
        )

    def __call__(self, value: Any) -> Any:
        """Replace only known names and contact details.

        Use this for terms and mandates, whose locations and clauses must stay as agreed.
        """
        return self._transform_strings(value, self._replace_known_identifiers)

    def anonymize_prose(self, value: Any) -> Any:
        """Replace known names, contact details and all other proper nouns."""
        return self._transform_strings(value, self._replace_all_identifiers)
