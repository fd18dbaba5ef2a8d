"""Validates a model's draft of an agreement against the offer.

A denylist of clauses cannot be complete, so a section may use only the template's words for its
terms, plus `NEUTRAL_WORDS`. A false positive is cheap: the template is used instead.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from zagent.domain.agreements.template import (
    HEADINGS,
    TITLE,
    VERBATIM_TERMS,
    AgreementFacts,
    Section,
    build_agreement_blocks,
    build_template_sections,
    list_exact_phrases,
    render_template_text,
)
from zagent.domain.core.blocks import render_blocks_as_text
from zagent.domain.terms.terms import get_term_label

__all__ = [
    "NEUTRAL_WORDS",
    "TITLE",
    "AgreementFacts",
    "Section",
    "build_agreement_blocks",
    "build_template_sections",
    "list_draft_violations",
    "render_blocks_as_text",
]

_NEUTRAL_WORDS_TEXT = (
    "a agree agreed agrees agreement amount an and are as at be by compensation consist consists "
    "content create date deliverables during following follows for granted has have in is it its "
    "made must of on parties payable period produce provide provided right rights scope "
    "services shall stated terms that the their these this to total under usage use will work"
)
NEUTRAL_WORDS = frozenset(_NEUTRAL_WORDS_TEXT.split())

_MAX_EXTRA_WORDS = 4  # Enough to rephrase, but not to build a new clause.
_TOKEN = re.compile(r"\d(?:[\d,.]*\d)?|[^\W\d]+|[^\w\s.,;:()'’\"“”•–—-]")
_NEGATIONS = ("no", "not")
_MODAL_VERBS = ("will", "shall", "must", "may", "agrees")
_PARTIES = ("talent", "brand")
# Words that change a sentence's meaning, so a draft must preserve them.
_KEYWORDS = {"may", "within", "each", "paid", "unpaid", "perpetuity", "sublicense", "likeness"}
_KEYWORDS |= {"accounts", "competing", "booking", "starts", "up", "artificial", "same"}
_KEYWORDS |= {"only", "whole", "tag", "disclose", "beyond", "link", "published", "required"}
_KEYWORDS |= {"delivery", "invoice", "invoiced", "receipt", "equal"}
_FORBIDDEN_CLAUSE_PATTERNS = {
    "calls the agreement signed, binding or approved": r"signed|binding|executed|enforceable|legal",
    "adds a clause on governing law or disputes": r"govern|laws?$|jurisdic|courts?$|arbitrat|venue",
    "adds a clause on indemnity or liability": r"indemn|harmless|liab|warrant",
    "adds a clause on termination": r"terminat|cancel",
}


def list_draft_violations(facts: AgreementFacts, sections: Sequence[Section]) -> list[str]:
    """Return a message for each violation, written as feedback for the model.

    An empty list means that the draft is valid.
    """
    discussed_terms = facts.terms.to_json()
    term_counts = Counter(name for section in sections for name in section.terms)
    violations = [
        f"The draft leaves out {name}." for name in discussed_terms if not term_counts[name]
    ]
    violations += [
        f"The draft states {name} twice." for name in discussed_terms if term_counts[name] > 1
    ]
    for section in sections:
        violations += [
            f"“{section.heading}” {violation}."
            for violation in _iter_section_violations(facts, section)
        ]
    return violations


def _iter_section_violations(facts: AgreementFacts, section: Section) -> Iterator[str]:
    if not section.terms:
        yield "adds a clause that states none of the offer's terms"
        return
    if undiscussed_terms := [name for name in section.terms if name not in facts.terms.to_json()]:
        yield f"adds a term that was not discussed: {', '.join(undiscussed_terms)}"
        return
    headings = [
        heading
        for heading, heading_terms in HEADINGS.items()
        if set(section.terms) <= set(heading_terms)
    ]
    if not headings:
        yield "joins terms that need separate sections"
        return

    term_names = [name for name in HEADINGS[headings[0]] if name in section.terms]
    template = render_template_text(facts, term_names)
    if VERBATIM_TERMS.intersection(term_names):
        if (section.heading, section.text.split()) != (headings[0], template.split()):
            yield f"must have the heading “{headings[0]}” and read exactly: {template}"
        return
    exact_phrases = [
        phrase for name in term_names for phrase in list_exact_phrases(facts.terms, name)
    ]
    text = _replace_names_with_roles(facts, " ".join(section.text.split()), template)
    for phrase in exact_phrases:
        if len(_compile_phrase_pattern([phrase]).findall(text)) != len(
            _compile_phrase_pattern([phrase]).findall(template)
        ):
            yield f"must state “{phrase}” once, exactly so"

    draft_tokens = _tokenize_text(text, exact_phrases)
    template_tokens = _tokenize_text(template, exact_phrases)
    labels = " ".join([headings[0], *map(get_term_label, term_names)])
    allowed_tokens = {
        *template_tokens,
        *_tokenize_text(labels),
        *NEUTRAL_WORDS,
        *_PARTIES,
        *_NEGATIONS,
        "s",
    }
    if extra_tokens := [
        token
        for token in _tokenize_text(section.heading) + draft_tokens
        if token not in allowed_tokens
    ]:
        yield from _describe_extra_tokens(list(dict.fromkeys(extra_tokens)))
    elif (
        _extract_meaning_features(draft_tokens) != _extract_meaning_features(template_tokens)
        or len(draft_tokens) > len(template_tokens) + _MAX_EXTRA_WORDS
    ):
        yield f"may not mean the same as: {template}"


def _compile_phrase_pattern(phrases: Iterable[str]) -> re.Pattern[str]:
    """Match whole phrases only: `$2,800` matches neither `CA$2,800` nor `$2,800.50`."""
    alternatives = "|".join(
        re.escape(" ".join(phrase.split())).replace(r"\ ", r"\s")
        for phrase in sorted(phrases, key=len, reverse=True)
    )
    return re.compile(
        rf"(?<!\w)(?<!\d[.,])(?:{alternatives or '(?!)'})(?!\w|[.,]\d)", re.IGNORECASE
    )


def _replace_names_with_roles(facts: AgreementFacts, text: str, template: str) -> str:
    """Replace each party's name with its role, so that the name is not an addition."""
    for name, role in zip((facts.talent_name, facts.brand_name), _PARTIES, strict=True):
        if not _compile_phrase_pattern([name]).search(template):
            text = _compile_phrase_pattern([name]).sub(role, text)
    return text


def _tokenize_text(text: str, excluded_phrases: Iterable[str] = ()) -> list[str]:
    return _TOKEN.findall(_compile_phrase_pattern(excluded_phrases).sub(" ", text).casefold())


def _extract_meaning_features(tokens: list[str]) -> tuple[list[str], int, int, set[str]]:
    """Return the order of the parties, the modal and negation counts, and the keywords."""
    return (
        [token for token in tokens if token in _PARTIES],
        max(1, sum(token in _MODAL_VERBS for token in tokens)),
        sum(token in _NEGATIONS for token in tokens),
        _KEYWORDS.intersection(tokens),
    )


def _describe_extra_tokens(tokens: list[str]) -> Iterator[str]:
    words = [token for token in tokens if token.isalpha()]
    if figures := [token for token in tokens if not token.isalpha()]:
        yield f"has figures or signs that are not the offer's: {' '.join(figures[:12])}"
    for violation, pattern in _FORBIDDEN_CLAUSE_PATTERNS.items():
        if any(re.match(pattern, word) for word in words):
            yield violation
    if words:
        yield f"says more than the offer does: {', '.join(words[:12])}"
