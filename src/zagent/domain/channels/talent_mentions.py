"""Finds the talents that an email names, and splits its text so that none reads another's price.

The rules are lexical. Whatever they cannot attribute is withheld, for a person to route.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from anyascii import anyascii

_CURRENCY = r"(?:[$€£¥₹₩]|\b(?:usd|eur|gbp|cad|aud|chf|jpy|inr)(?![a-z]))"
_NUMBER = r"\d{1,9}(?:[,.'\u00a0\u202f ]\d{3}(?!\d)){0,3}(?:[.,]\d{1,2})?"
_PRICE = re.compile(
    rf"(?i:{_CURRENCY} ?{_NUMBER}(?:k\b)?"
    rf"|(?<![\w.,]){_NUMBER} ?(?:{_CURRENCY}|(?:k|dollars?|euros?|pounds?|bucks)\b)"
    r"(?! ?(?:followers|views|subscribers))"
    r"|\b\w{1,12}[ -](?:hundred|thousand|grand)\b(?! ?(?:followers|views|subscribers)))"
    # A bare number, unless it is part of a date, a phone number, a street address or a count.
    r"|(?<![\w#+/:.,(=-])(?<!\d )(?<!\) )(?<![A-Z]{2} )(?<!Suite )"
    r"(?:\d{1,3}(?:[,.]\d{3}){1,2}|(?!20[2-4]\d\b)\d{3,6})"
    r"(?![\w%/)@-]|[.,: ]\d| (?:days|followers|views|subscribers|words|seconds)\b"
    r"|(?: [A-Z]\w+){1,2} (?:St|Street|Ave|Avenue|Rd|Road|Blvd)\b)"
)
_DOCUMENT_LINK = re.compile(
    r"https?://\S{0,200}?(?:docs\.google|drive\.google|dropbox|notion\.|sharepoint|airtable"
    r"|\.(?:pdf|docx?|xlsx?|pptx?|csv)\b)",
    re.I,
)
_SAME_PRICE_WORDS = re.compile(r"\b(?:each|apiece|per (?:creator|talent|person))\b", re.I)
_GROUP_WORDS = re.compile(
    r"\b(?:both|each|apiece|total|together|combined|respectively|the other|the pair|the two"
    r"|all (?:of them|three|four))\b",
    re.I,
)
_SENTENCE_BREAK = re.compile(r"(?<=[.!?])\s+(?=\D)")
_CLAUSE_BREAK = re.compile(r"[,;] (?:and |but )?| (?:and|but|while|/) ")
_ITEM_START = re.compile(r"\s*(?:[-*•]|\d{1,2}[.)]|[\w' -]{1,40}:)\s")
_MIN_WRAPPED_LINE_CHARS, _MAX_HEADING_CHARS, _MAX_NAME_WORDS = 55, 40, 6


@dataclass(frozen=True)
class TalentName:
    id: str
    name: str
    handle: str


def _split_words(text: str) -> list[str]:
    return re.findall(r"[A-Za-z0-9]+", anyascii(text))


def _build_name_key(name: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in _split_words(name))


class _NameIndex:
    """Matches full names, handles and capitalized first names, preferring the longest match."""

    def __init__(self, talents: Sequence[TalentName]) -> None:
        self._ids_by_name: dict[tuple[str, ...], set[str]] = {}
        self._ids_by_first_name: dict[str, set[str]] = {}
        self._ids_by_handle = {talent.handle: talent.id for talent in talents}
        for talent in talents:
            if key := _build_name_key(talent.name):
                self._ids_by_name.setdefault(key, set()).add(talent.id)
                self._ids_by_first_name.setdefault(key[0], set()).add(talent.id)

    def iter_matches(self, text: str, ignore_case: bool = False) -> Iterator[tuple[set[str], bool]]:
        """Yield the candidate ids of each mention, and whether it is a full name or a handle."""
        text = re.sub(r"https?://\S+|(?<![\w.+-])[\w.+-]{1,64}@[\w.-]+", " ", text)
        for token in re.findall(r"@?\w[\w-]*", text):
            handle = token.removeprefix("@").lower()
            if handle in self._ids_by_handle and (token[0] == "@" or "-" in handle):
                yield {self._ids_by_handle[handle]}, True
                text = text.replace(token, " ", 1)
        words, index = _split_words(text), 0
        lower_words = [word.lower() for word in words]
        while index < len(words):
            is_capitalized = ignore_case or words[index][0].isupper()
            for length in range(min(_MAX_NAME_WORDS, len(words) - index), 0, -1):
                ids = self._ids_by_name.get(tuple(lower_words[index : index + length]))
                if ids and (length > 1 or is_capitalized):
                    yield ids, True
                    break
            else:
                if is_capitalized and (ids := self._ids_by_first_name.get(lower_words[index])):
                    yield ids, False
            index += length

    def find_ids(self, text: str) -> set[str]:
        return {id for ids, _ in self.iter_matches(text, ignore_case=True) for id in ids}


def find_named_talents(text: str, roster: Sequence[TalentName]) -> list[str] | None:
    """Return the ids of the talents named by full name or handle, or None if one is ambiguous.

    A name is ambiguous if several talents have it, or if it is only a first name beside a price.
    """
    index = _NameIndex(roster)
    exact_matches = [ids for ids, is_exact in index.iter_matches(text) if is_exact]
    named_ids = list(dict.fromkeys(id for ids in exact_matches if len(ids) == 1 for id in ids))
    priced_text = "\n".join(line for line in _iter_lines(text) if list_prices(line))
    candidates = exact_matches + [ids for ids, _ in index.iter_matches(priced_text)]
    return None if any(ids.isdisjoint(named_ids) for ids in candidates) else named_ids


def list_mentioned_talents(text: str, roster: Sequence[TalentName]) -> list[str]:
    """Return the ids of every talent whom `text` may name, even by an ambiguous first name."""
    return sorted({id for ids, _ in _NameIndex(roster).iter_matches(text) for id in ids})


def list_prices(text: str) -> list[str]:
    """Return each price in `text`, normalized so that `$3,000.00` and `3k` are equal."""
    prices = []
    for match in _PRICE.finditer(text):
        number = re.search(_NUMBER, match[0])
        if number is None:
            prices.append(match[0].lower())
            continue
        whole, fraction = re.findall(r"^(.*?)(?:[.,](\d{1,2}))?$", number[0])[0]
        scale = 1000 if re.search(r"\d ?(?:k|thousand|grand)\b", match[0], re.I) else 1
        prices.append(str(round(float(f"{re.sub(r'\D', '', whole)}.{fraction or 0}") * scale)))
    return prices


def redact_prices(text: str) -> str:
    return _PRICE.sub("…", text)


def is_excerpt(excerpt: str, text: str) -> bool:
    """Return whether `excerpt` results from deleting words from `text`."""
    remaining_words = iter(re.findall(r"\w+", text.lower()))
    return all(word in remaining_words for word in re.findall(r"\w+", excerpt.lower()))


def _iter_lines(text: str) -> Iterator[str]:
    """Yield the lines of `text`, joining those that a mail client wrapped within a sentence."""
    pending_lines: list[str] = []
    for line in map(str.strip, text.splitlines()):
        last_line = pending_lines[-1] if pending_lines else ""
        is_wrapped = len(last_line) >= _MIN_WRAPPED_LINE_CHARS and last_line[-1] not in ".!?:"
        if pending_lines and not (is_wrapped and line and not _ITEM_START.match(line)):
            yield " ".join(pending_lines)
            pending_lines = []
        pending_lines.append(line)
    yield " ".join(pending_lines)


@dataclass
class _Segment:
    text: str
    line_index: int
    talent_ids: set[str]
    """The talents that it is about. Empty if it names none."""
    prices: list[str]
    is_withheld: bool = False


def _split_priced_clauses(sentence: str, index: _NameIndex) -> list[str]:
    """Split `A for Mara and B for Noor`, but only if each name has a clause with its own price."""
    clauses = _CLAUSE_BREAK.split(sentence)
    is_separable = all(
        (len(index.find_ids(clause)), len(list_prices(clause))) in ((0, 0), (1, 1))
        for clause in clauses
    )
    return clauses if is_separable and len(list_prices(sentence)) > 1 else [sentence]


def _iter_segments(text: str, index: _NameIndex) -> Iterator[_Segment]:
    heading_ids: set[str] = set()
    for line_index, line in enumerate(_iter_lines(text)):
        line_ids = index.find_ids(line)
        if line_ids or not line:
            is_heading = len(line) <= _MAX_HEADING_CHARS and not line.endswith(tuple(".!?,"))
            heading_ids = line_ids if is_heading and not list_prices(line) else set()
        current_ids = heading_ids
        for sentence in _SENTENCE_BREAK.split(line):
            for clause in _split_priced_clauses(sentence, index):
                named_ids, prices = index.find_ids(clause), list_prices(clause)
                is_continuation = len(line_ids) <= 1 and not _GROUP_WORDS.search(clause)
                talent_ids = named_ids or (current_ids if is_continuation else set())
                current_ids = named_ids or current_ids
                yield _Segment(clause, line_index, set(talent_ids), prices)


def list_other_priced_talents(
    text: str, roster: Sequence[TalentName], own_ids: Collection[str]
) -> list[str]:
    """Return the talents outside `own_ids` whose price `text` may contain.

    A first name counts only beside a price, because the sender can have the same one.
    """
    if not list_prices(text):
        return []
    index = _NameIndex(roster)
    segments = _iter_segments(text, index)
    priced_ids = {id for segment in segments if segment.prices for id in segment.talent_ids}
    return sorted(
        {
            id
            for ids, is_exact in index.iter_matches(text)
            if ids.isdisjoint(own_ids)
            for id in ids
            if is_exact or id in priced_ids
        }
    )


@dataclass(frozen=True)
class SplitText:
    parts: dict[str, str] = field(default_factory=dict)
    """The text that each talent may read, by talent id."""
    has_withheld_text: bool = False


def _assign_unnamed_segments(
    segments: list[_Segment], all_ids: set[str], replied_id: str | None
) -> None:
    named_ids = {id for segment in segments for id in segment.talent_ids}
    unnamed_segments = [segment for segment in segments if not segment.talent_ids]
    if replied_id is None:
        default_ids = all_ids
    elif not named_ids or replied_id in named_ids:
        default_ids = named_ids or {replied_id}
    else:
        # "That works." answers the email that was replied to. A greeting alone does not.
        has_content = any(
            segment.prices or re.search(r"\w \w.*[.!?]$", segment.text)
            for segment in unnamed_segments
        )
        default_ids = {replied_id} if has_content else named_ids
    for segment in unnamed_segments:
        segment.talent_ids = all_ids if _GROUP_WORDS.search(segment.text) else default_ids


def _withhold_unsafe_segments(
    segments: list[_Segment], known_prices: Mapping[str, Collection[str]], is_generic: bool
) -> None:
    all_known_prices = {price for prices in known_prices.values() for price in prices}
    new_prices: dict[str, set[str]] = {}
    for segment in segments:
        prices, is_shared = set(segment.prices), len(segment.talent_ids) > 1
        is_same_price = len(prices) == 1 and _SAME_PRICE_WORDS.search(segment.text)
        may_be_others = (is_shared and not is_generic) or _GROUP_WORDS.search(segment.text)
        has_private_content = (prices and not is_same_price) or _DOCUMENT_LINK.search(segment.text)
        segment.is_withheld = bool(may_be_others and has_private_content)
        for talent_id in segment.talent_ids:
            unknown_prices = prices.difference(known_prices.get(talent_id, ()))
            segment.is_withheld |= not unknown_prices.isdisjoint(all_known_prices)
            if prices and not is_shared:
                new_prices.setdefault(talent_id, set()).update(unknown_prices)
    if len(new_prices) < len(known_prices):
        # A second new price may be that of a talent who is referred to without a name.
        for segment in segments:
            if segment.prices and any(len(new_prices.get(id, ())) > 1 for id in segment.talent_ids):
                segment.is_withheld = True


def split_by_talent(
    text: str,
    talents: Sequence[TalentName],
    known_prices: Mapping[str, Collection[str]],
    replied_id: str | None = None,
) -> SplitText:
    """Divide `text` among `talents`.

    `known_prices` has the prices already in each talent's deal. `replied_id` is the talent whose
    email `text` answers, or None for a first email.
    """
    segments = list(_iter_segments(text, _NameIndex(talents)))
    all_ids = {talent.id for talent in talents}
    is_generic = replied_id is None and not any(segment.talent_ids for segment in segments)
    is_generic &= len(set(list_prices(text))) <= 1
    _assign_unnamed_segments(segments, all_ids, replied_id)
    _withhold_unsafe_segments(
        segments, {id: known_prices.get(id, ()) for id in all_ids}, is_generic
    )
    parts = {}
    for talent in talents:
        lines: dict[int, list[str]] = {}
        for segment in segments:
            if talent.id in segment.talent_ids and not segment.is_withheld:
                lines.setdefault(segment.line_index, []).append(segment.text)
        part = "\n".join(" ".join(line) for line in lines.values())
        if part.strip():
            parts[talent.id] = re.sub(r"\n{3,}", "\n\n", part).strip()
    return SplitText(parts, any(segment.is_withheld for segment in segments))
