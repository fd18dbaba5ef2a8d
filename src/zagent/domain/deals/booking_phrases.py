"""Recognises English sentences that state that a deal is booked.

Every repetition and context window is bounded, so matching takes linear time.
"""

import re
from collections.abc import Sequence
from functools import cache

_ADVERB = (
    r"(?:now|all|just|both|already|also|hereby|indeed|finally|fully|legally|officially|formally"
    r"|definitely|successfully|firmly|totally|completely|absolutely|contractually|100%)"
)
_ADVERBS = rf"(?: {_ADVERB}){{0,3}}"
_COPULA = (
    rf"{_ADVERBS}(?: (?:is|are|am|was|were|got|became|remains?|stands?)|'(?:s|re|m)"
    rf"|(?: has| have| had|'s|'ve){_ADVERBS} (?:been|become)){_ADVERBS}"
    r"(?: being| made| us| \w{1,20}(?: off)? and)?"
)
_HAVE = rf"{_ADVERBS}(?: have| has| had|'ve|'s)?{_ADVERBS}"
_DETERMINER = r"(?:the|your|our|this|that|these|those|a|an)"
# A predicate ends here. "Official account" and "confirmed by Instagram" do not match.
_END = (
    r"(?= ?(?:$|[^\w\s'-]|- )| (?:for|and|but|so|now|then|too|at|as of|from|since|between"
    r"|today|yesterday|last|this|with|by both|on (?:both|all|\w+ (?:side|end))|in writing)\b)"
)
_CLAUSE_START = r"(?:^|[,:;—–]| -)\W{0,4}"

_CONTRACT = r"(?:deal|booking|contract|agreement|partnership|collab(?:oration)?|sponsorship)s?"
_DEAL = rf"(?:{_CONTRACT}|campaign|everything|reservation|engagement|arrangement|gig|paperwork)"
_DEAL_PART = (
    r"(?:slot|spot|date|term|order|package|offer|appearance|shoot|session|placement|integration"
    r"|deliverable|reel|tiktok|post|video|stor(?:y|ie))s?"
)
_PRONOUN = r"(?:you|we|it|this|that|things)(?: two)?"
_QUALIFIER = r"(?: (?:for|with|between|on|of|at)(?: [\w$€£,.']{1,30}){1,7}?)?"

_BOOKED = (
    r"(?:booked(?! (?:up|out|solid|elsewhere|\w+ (?:an)?other))|locked[ -](?:in|down)|on the books)"
)
_FINAL = (
    r"(?:confirmed|official|binding|finali[sz]ed|signed(?! (?:off|in|up))|sealed|inked|cemented"
    r"|set in stone)"
)
# These mean "booked" only when they are said of the deal itself. "Is closed" is not
# among them, because it describes the `CLOSED` stage.
_CLOSED = (
    r"(?:done|complete|final|executed|secured|locked|in (?:effect|force|place)|concluded|happening)"
)
_CLOSING_VERB = r"(?:booked|finali[sz]ed|signed|sealed|closed|secured|inked|executed|struck|locked)"

_CLAIM_PATTERNS = (
    # States: "you're booked", "the deal for two Reels is confirmed", "your slot is reserved".
    rf"{_COPULA}(?<!fully) {_BOOKED}",
    rf"\b{_DEAL}{_QUALIFIER}{_COPULA} (?:{_FINAL}\b|{_CLOSED}{_END})",
    rf"\b{_DEAL}{_ADVERBS} (?:{_BOOKED}|{_FINAL}|{_CLOSED}){_END}",
    rf"\b{_DEAL_PART}{_QUALIFIER}{_COPULA} (?:{_FINAL}|reserved|secured|locked|guaranteed){_END}",
    rf"\b{_PRONOUN}{_COPULA} {_FINAL}{_END}",
    rf"{_COPULA} (?:confirmed for|(?:final and )?binding{_END}|under contract{_END})",
    rf"\b{_CONTRACT}{_HAVE} (?:took|taken|came into|come into) (?:effect|force)",
    rf"\b(?:you|we|parties|sides){_COPULA} "
    r"(?:bound by|(?:legally|contractually) (?:bound|committed))",
    r"\bofficially (?:booked|(?:a )?partner|happening|working together|on board|signed|a deal)",
    # Actions: "Mara has confirmed the deal", "I'm locking this in", "that makes it official".
    rf"\b(?:{_CLOSING_VERB}|confirm(?:ed|s))(?: in)? {_DETERMINER} {_DEAL}{_END}",
    rf"\b(?:i|we|it|this|you){_HAVE}(?: (?:went|gone) ahead and)? {_BOOKED}",
    rf"\b(?:i|we){_HAVE} (?:secured|reserved|locked) {_DETERMINER} {_DEAL_PART}\b",
    rf"\b(?:i|we){_HAVE} (?:finali[sz]ed|sealed) (?:it|everything){_END}",
    rf"\b(?:got|have|'ve) (?:you|it|this|everything){_ADVERBS} (?:{_BOOKED}|{_FINAL}){_END}",
    rf"\b(?:(?:i|we)(?: can)?{_ADVERBS}|(?:happy|pleased|glad|delighted|thrilled|excited) to)"
    rf" confirm (?:{_DETERMINER} {_DEAL}{_END}|(?:that )?we{_COPULA} going ahead)",
    rf"(?:'m|'re| am| are){_ADVERBS} (?:booking (?:you|it|this)|locking (?:\w+ )?in"
    rf"|(?:confirming|finali[sz]ing) {_DETERMINER} {_DEAL}{_END})\b",
    r"\block(?:ed|s) (?:\w{1,30} ){1,2}in\b",
    rf"\b(?:makes|made) (?:it|this|things|{_DETERMINER} {_DEAL}) (?:official|binding){_END}",
    rf"\bconsider (?:\w{{1,30}} ){{1,2}}(?:{_BOOKED}|{_FINAL}){_END}",
    rf"\b{_CONTRACT}{_HAVE} (?:went|gone) through{_END}",
    # Nouns: "we have a deal", "your confirmed booking".
    rf"\b(?:we|you){_ADVERBS}(?: have|'ve|'ve got| have got| got)(?: (?:your|our)sel(?:f|ves))?"
    rf" an? (?:{_FINAL} )?(?:deal|booking|contract|agreement){_END}",
    rf"\b(?:it|this|that){_COPULA} an? deal{_END}",
    rf"(?:{_COPULA}| constitutes| reached| entered into| have| as) an? (?:legally )?"
    rf"(?:{_FINAL}|firm) {_CONTRACT}{_END}",
    r"\b(?:your|our) confirmed (?:booking|deal)\b|\bthank(?:s| you) for booking\b",
    r"\bdone deal\b",
    # Idioms: "we're on", "it's a go".
    rf"\b(?:we|you|it|{_DEAL}){_COPULA} (?:on|a go|good to go){_END}",
    rf"\b(?:we|you){_COPULA} all set for\b",
    # Fragments: "Booked!", "Confirmed for 12 May".
    rf"{_CLAUSE_START}(?:all )?(?:{_BOOKED}\b|confirmed(?: and \w+)?\W{{0,4}}$)",
    rf"^\W{{0,4}}(?:(?:all {_FINAL}|confirmed){_END}|deal ?(?:[!.,—–]|$)|signed(?:,| and) sealed)",
)
_NEGATION = re.compile(
    r"\b(?:not|no|nothing|never|neither|nor|none|nobody|cannot|far from)\b|n't\b"
)
# A wish, a possibility or a retraction asserts nothing.
_NON_ASSERTION = re.compile(
    r"\b(?:hop(?:e|es|ing|efully)|wants?|would|could|might|let's|wrong|mistaken?)\b|'d\b"
    r"|\bget\b|\bapprovals? makes?\b"
)
_CONDITION_WORDS = (
    r"if|once|when|until|unless|whether|as soon as|as long as|provided|assuming|pending|subject to"
    r"|the (?:moment|minute|second)|upon|with both|should (?:s?he|you|they|both)"
    r"|(?:approve|sign|accept)(?: \w+){0,3},? (?:and|then)"
    r"|(?:after|before)(?! (?:a|all|some|much)\b)"
)
_CONDITION = re.compile(rf"\b(?:{_CONDITION_WORDS})\b")
_CLAUSE_BREAK = re.compile(r"[,;:—–]| - |\b(?:but|so|and)\b")
# A condition does not apply across these.
_STATEMENT_BREAK = re.compile(r";|\bbut\b")
_TRAILING_QUESTION = re.compile(
    r"[,;—–] ?(?:so |and )?(?:shall|can|could|would|will|do|what|when|where|which|who|how)\b"
)
_QUESTION_START = re.compile(
    r"\W{0,4}(?:is|are|has|have|do|does|did|can|could|shall|should|would|will|was|were)\b"
)
_CONTEXT_CHARS = 200

_TRIGGER_WORD = re.compile(
    rf"\b(?:{_FINAL}|{_CLOSING_VERB}|done|final|officially|confirm(?:s|ing)?|finali[sz]ing|locking"
    r"|locks|complete|concluded|reserved|guaranteed|bound|committed|deal|booking|contract|agreement"
    r"|happening|effect|force)$"
)
_TRIGGER_PHRASE_PREFIXES = {
    "ahead": r"\bgoing",
    "books": r"\bthe",
    "go": r"\b(?:a|good to)",
    "on": _COPULA,
    "place": r"\bin",
    "set": r"\ball",
    "stone": r"\bset in",
    "through": r"\b(?:went|gone)",
}
"""By the last word of a trigger phrase, the pattern of the words before it."""
TRIGGER_WORD_COUNT = 6
"""The number of most recent words that `ends_with_trigger` needs."""


@cache
def _compile_claim_pattern() -> re.Pattern[str]:
    """Compile on first use, because this large pattern would slow down startup."""
    return re.compile("|".join(_CLAIM_PATTERNS))


def _normalize_text(text: str) -> str:
    # Models often write a claim in bold.
    return " ".join(re.sub(r"[*_]", "", text).replace("’", "'").lower().split())


def ends_with_trigger(words: Sequence[str]) -> bool:
    """Return whether the last of `words` can complete a claim. Every claim has such a word."""
    last_word = words[-1].lower()
    if prefix := _TRIGGER_PHRASE_PREFIXES.get(last_word):
        return bool(re.search(f"{prefix} {last_word}$", _normalize_text(" ".join(words))))
    return bool(_TRIGGER_WORD.search(last_word))


def is_booking_claim(sentence: str) -> bool:
    """Return whether `sentence` claims a booking outside a question, condition or negation."""
    sentence = _normalize_text(sentence)
    is_question = sentence.rstrip("\"”') ").endswith("?")
    if is_question and _QUESTION_START.match(sentence):
        return False
    for match in _compile_claim_pattern().finditer(sentence):
        prefix = sentence[max(0, match.start() - _CONTEXT_CHARS) : match.start()]
        suffix = sentence[match.end() : match.end() + _CONTEXT_CHARS]
        if is_question and not _TRAILING_QUESTION.search(suffix):
            continue
        clause = _CLAUSE_BREAK.split(prefix)[-1] + match[0]
        is_negated = _NEGATION.search(clause) or _NON_ASSERTION.search(clause)
        is_conditional = _CONDITION.search(_STATEMENT_BREAK.split(prefix)[-1]) or _CONDITION.search(
            _CLAUSE_BREAK.split(suffix)[0]
        )
        if not is_negated and not is_conditional:
            return True
    return False
