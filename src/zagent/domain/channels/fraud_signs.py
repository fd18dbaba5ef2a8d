"""Signs of fraud in a brand's email: checks of its addresses and links, and word lists.

None of this understands the text. The lists miss other languages and other wording.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Literal, TypedDict

lazy from anyascii import anyascii
lazy from publicsuffixlist import PublicSuffixList

from zagent.domain.channels.verification import EmailVerification
from zagent.domain.core.email_addresses import decode_domain, encode_domain

FraudSignCode = Literal[
    "free_mail",
    "lookalike_domain",
    "unrelated_domain",
    "other_reply_to",
    "failed_authentication",
    "other_link_domains",
    "asks_for_fee",
    "asks_for_login",
    "asks_for_code",
    "model_report",
]


class FraudSign(TypedDict):
    code: FraudSignCode
    text: str
    basis: Literal["check", "word_list", "model"]
    is_serious: bool


_FREE_MAIL_PATTERN = re.compile(
    r"(?:gmail|googlemail|icloud|me|mac|aol|msn|ymail|mail|zoho|zohomail|protonmail|fastmail|hey"
    r"|tutanota|tuta|qq|163|126|naver|rediffmail)\.com|(?:proton|pm)\.me|(?:web|t-online)\.de"
    r"|mail\.ru|(?:outlook|hotmail|live|yahoo|gmx|yandex)\.(?:co\.|com\.)?[a-z]{2,3}"
)
_KNOWN_BRANDS = re.compile(
    r"\b(Nike|Adidas|Puma|Reebok|Gymshark|Lululemon|Under Armour|New Balance|Sephora|L'Oreal|Dior"
    r"|Chanel|Gucci|Prada|Louis Vuitton|Zara|Shein|Temu|Fashion Nova|Samsung|Sony|Dyson|Nvidia"
    r"|Logitech|Netflix|Spotify|Adobe|Canva|NordVPN|Red Bull|Coca-Cola|Pepsi|Starbucks|Airbnb)\b",
    re.I,
)
_PLATFORM_BRANDS = re.compile(
    r"\b(Instagram|TikTok|YouTube|Facebook|Meta|Google|Apple|Amazon|Microsoft|PayPal)\b"
)
"""Any brief may mention these, so they count only in the sender's display name."""
_COMPANY_WORDS = re.compile(
    r"\b(?:brands?|partnerships?|collabs?|collaborations?|marketing|influencers?|ambassadors?"
    r"|sponsorships?|official|team|support|pr|inc|ltd|llc|gmbh)\b",
    re.I,
)
_AFFILIATION = re.compile(
    r"(?i:\b(?:i'm|i am|we're|we are|this is|my name is|i work|i lead|i run|i manage|writing)\b"
    r"[^.\n]{0,50}?\b(?:from|at|with)|\bon behalf of|\bwe represent) +"
    r"([A-Z][\w&'-]{1,30}(?: [A-Z][\w&'-]{1,30}){0,2})"
)
_LINK_HOST = re.compile(r"https?://(?:[^\s/@]{0,200}@)?([\w.-]{1,253})", re.I)
_GENERIC_COUNTRY_SUFFIXES = frozenset(["cc", "cf", "co", "ga", "gq", "me", "ml", "tk", "ws"])
_CONFUSABLE_CHARACTERS = str.maketrans("01i35", "olles")
_REQUEST = r"\b(?:send|share|give|provide|enter|confirm|verify|need|forward|tell|reply with)\b"
_WORD_LISTS: tuple[tuple[FraudSignCode, str, str], ...] = (
    (
        "asks_for_fee",
        "a payment from you",
        r"\b(?:shipping|delivery|customs|postage|processing|registration|activation|membership"
        r"|handling) (?:fee|charge)s?\b|\brefundable deposit\b"
        r"|\b(?:you|just|only|please)\b[^.\n]{0,20}\b(?:pay|cover)\b[^.\n]{0,25}"
        r"\b(?:shipping|postage|customs)\b|\b(?:buy|send us)\b[^.\n]{0,20}\bgift cards?\b",
    ),
    (
        "asks_for_login",
        "a login",
        rf"{_REQUEST}[^.\n]{{0,60}}\b(?:password|log-?in|credentials)s?\b"
        r"|\byour(?: \w+){0,2} (?:password|log-?in|credentials)\b"
        r"|\b(?:log|sign) ?in (?:with|using|to) your\b",
    ),
    (
        "asks_for_code",
        "a security code",
        r"\b(?:verification|security|2fa|two-factor|one-time|backup|authentication|(?:6|six).digit)"
        r" (?:pass)?codes?\b|\bcode (?:that )?(?:we|you) (?:just )?(?:texted|receive)",
    ),
)
_MAX_SCANNED_CHARS = 40_000
_MAX_LISTED_DOMAINS = 3


def is_free_mail_domain(domain: str) -> bool:
    return _FREE_MAIL_PATTERN.fullmatch(domain) is not None


def get_address_domain(address: str) -> str:
    return address.rpartition("@")[2]


@cache
def _load_suffix_list() -> PublicSuffixList:
    return PublicSuffixList()


def _get_registered_domain(host: str) -> str:
    return str(_load_suffix_list().privatesuffix(host.lower()) or host.lower())


def _normalize_name(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", anyascii(name).lower())


def _normalize_confusables(name: str) -> str:
    """Map names that look alike, such as `n1ke` and `nike`, to one string."""
    normalized_name = _normalize_name(name).replace("rn", "m").replace("vv", "w")
    return re.sub(r"(.)\1+", r"\1", normalized_name.translate(_CONFUSABLE_CHARACTERS))


def _is_brand_domain(domain: str, brand: str) -> bool:
    label, _, suffix = _get_registered_domain(domain).partition(".")
    country = suffix.rpartition(".")[2]
    is_usual_suffix = suffix == "com" or (
        len(country) == 2 and country not in _GENERIC_COUNTRY_SUFFIXES
    )
    return is_usual_suffix and label.replace("-", "") == _normalize_name(brand)


def _is_lookalike_domain(domain: str, brand: str, is_known_brand: bool) -> bool:
    """A lesser-known brand may own `brand-shop.io`, so only a misspelling of its name counts."""
    domain, brand_key = decode_domain(domain), _normalize_confusables(brand)
    if is_known_brand:
        return not _is_brand_domain(domain, brand) and brand_key in _normalize_confusables(domain)
    label = _get_registered_domain(domain).partition(".")[0].replace("-", "")
    is_spelled_correctly = label in (_normalize_name(brand), brand.lower().replace(" ", ""))
    return not is_spelled_correctly and _normalize_confusables(label) == brand_key


def _build_check(code: FraudSignCode, text: str, is_serious: bool = True) -> FraudSign:
    return FraudSign(code=code, text=text, basis="check", is_serious=is_serious)


def _find_domain_sign(display_name: str, domain: str, text: str) -> FraudSign | None:
    ascii_name = anyascii(display_name)
    named_brands = _KNOWN_BRANDS.findall(ascii_name) + _PLATFORM_BRANDS.findall(ascii_name)
    known_brands = list(dict.fromkeys(named_brands + _KNOWN_BRANDS.findall(anyascii(text))))
    claimed_names = _AFFILIATION.findall(text)[:5]
    if is_free_mail_domain(domain):
        company_names = [display_name] if _COMPANY_WORDS.search(display_name) else []
        if claim := next(iter(known_brands + company_names + claimed_names), None):
            sign_text = f"Names “{claim[:60]}”, but uses a free {domain} address."
            return _build_check("free_mail", sign_text)
        return _build_check("free_mail", f"Uses a free {domain} address.", is_serious=False)
    other_names = [*claimed_names, _COMPANY_WORDS.sub("", display_name).strip()]
    for brand in filter(None, known_brands + other_names):
        if _is_lookalike_domain(domain, brand, brand in known_brands):
            sign_text = f"The domain {domain} resembles “{brand[:60]}”, but is not that name's own."
            return _build_check("lookalike_domain", sign_text)
    if named_brands and not any(_is_brand_domain(domain, brand) for brand in named_brands):
        sign_text = f"The sender's name says “{named_brands[0]}”, but the domain is {domain}."
        return _build_check("unrelated_domain", sign_text)
    return None


def iter_wording_signs(text: str) -> Iterator[FraudSign]:
    text = re.sub(r"\s+", " ", text[:_MAX_SCANNED_CHARS])
    for code, subject, pattern in _WORD_LISTS:
        if match := re.search(pattern, text, re.I):
            sign_text = f"May ask for {subject}: “{match[0]}”."
            yield FraudSign(code=code, text=sign_text, basis="word_list", is_serious=True)


def list_fraud_signs(
    display_name: str,
    from_address: str,
    reply_address: str,
    text: str,
    verification: EmailVerification,
) -> list[FraudSign]:
    """Return the signs in an email whose subject and body are `text`, serious ones first."""
    text = text[:_MAX_SCANNED_CHARS].replace("\u2019", "'")
    # The ASCII form exposes look-alike letters in the signs' text.
    from_domain, reply_domain = (
        encode_domain(domain) or domain
        for domain in map(get_address_domain, (from_address, reply_address))
    )
    sender_domains = set(map(_get_registered_domain, (from_domain, reply_domain)))
    signs = [
        sign
        for domain in (reply_domain, from_domain)
        if (sign := _find_domain_sign(display_name, domain, text))
    ]
    if reply_address != from_address:
        sign_text = f"Sent from {from_address}, but replies go to {reply_address}."
        is_serious = len(sender_domains) > 1 or is_free_mail_domain(reply_domain)
        signs.append(_build_check("other_reply_to", sign_text, is_serious))
    if verification.is_suspicious:
        signs.append(_build_check("failed_authentication", verification.description))
    link_hosts = {(encode_domain(host) or host).strip(".") for host in _LINK_HOST.findall(text)}
    if domains := sorted(set(map(_get_registered_domain, link_hosts)) - sender_domains):
        sign_text = f"Links to other domains: {', '.join(domains[:_MAX_LISTED_DOMAINS])}."
        signs.append(_build_check("other_link_domains", sign_text, is_serious=False))
    return merge_fraud_signs(signs, iter_wording_signs(text))


def merge_fraud_signs(*sign_lists: Iterable[FraudSign]) -> list[FraudSign]:
    """Return the first sign of each code, serious ones first."""
    signs_by_code: dict[FraudSignCode, FraudSign] = {}
    all_signs = (sign for signs in sign_lists for sign in signs)
    for sign in sorted(all_signs, key=lambda sign: not sign["is_serious"]):
        signs_by_code.setdefault(sign["code"], sign)
    return list(signs_by_code.values())
