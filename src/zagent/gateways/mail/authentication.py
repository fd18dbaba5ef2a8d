"""Authenticates an email's From address, by DKIM or by a trusted server's DMARC result.

`dkimpy` checks only the cryptography of one signature. The acceptance rules are here.
"""

import logging
import re
import time
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from functools import cache

lazy import authres
lazy import dkim
lazy import dkim.util
lazy import idna
lazy from publicsuffixlist import PublicSuffixList

from zagent.domain.channels.verification import VerificationStatus
from zagent.domain.core.errors import TransientError
from zagent.gateways.mail.resolver import TxtResolver

DNS_TIMEOUT_SECONDS = 4
"""The total for all lookups of one email."""
_MAX_SIGNATURES = 3
_MAX_HEADER_SECTION_BYTES = 256_000
_MAX_FIELD_BYTES = 4_000
_MAX_KEY_RECORD_BYTES = 1_000
"""Enough for RSA-4096. The sender chooses the key, and a larger one costs CPU time."""
_ALGORITHMS = (b"rsa-sha256", b"ed25519-sha256")
_MUST_SIGN_HEADERS = (
    b"from",
    b"to",
    b"cc",
    b"reply-to",
    b"subject",
    b"message-id",
    b"in-reply-to",
    b"references",
)
"""Each must be signed if it is present."""
_SINGLE_HEADERS = (*_MUST_SIGN_HEADERS, b"content-type", b"content-transfer-encoding")

type _Headers = list[tuple[bytes, bytes]]
type _Tags = dict[bytes, bytes]

# dkimpy logs the sender's key errors, which are not the operator's concern.
_dkim_logger = logging.Logger("dkim", logging.CRITICAL)


def authenticate_sender(
    raw_email: bytes, sender: str, resolver: TxtResolver, authserv_ids: Collection[str] = ()
) -> VerificationStatus:
    """Return whether `raw_email` comes from the domain of `sender`, its From address. Blocks.

    `authserv_ids` are the servers whose `Authentication-Results` header is trusted.
    """
    header_section, *body = re.split(rb"\r?\n\r?\n", raw_email, maxsplit=1)
    if not (authserv_ids or re.search(rb"(?im)^dkim-signature:", header_section)):
        return "unsigned"
    headers = _parse_headers(header_section)
    domain = _encode_domain(sender.rpartition("@")[2])
    if not (headers and domain and _has_single_sender(headers)):
        return "ambiguous_headers"
    signatures = [
        _parse_tags(value) if len(value) <= _MAX_FIELD_BYTES else {}
        for name, value in headers
        if name == b"dkim-signature"
    ]
    aligned_signatures = {
        index: tags
        for index, tags in enumerate(signatures)
        if _is_aligned(_get_signer(tags), domain)
    }
    defects = {index: _find_defect(tags, headers) for index, tags in aligned_signatures.items()}
    first_defect = next(filter(None, defects.values()), None)
    # A server passes DMARC on a defective signature too, so then SPF must pass as well.
    if _has_trusted_dmarc_pass(headers, domain, authserv_ids, requires_spf=bool(first_defect)):
        return "dmarc"
    verifier = _SignatureVerifier(header_section, b"".join(body), domain, resolver)
    statuses: list[VerificationStatus] = []
    for index in [index for index, defect in defects.items() if not defect][:_MAX_SIGNATURES]:
        statuses.append(verifier.verify_signature(index, signatures[index]))
        if statuses[-1] == "dkim":
            return "dkim"
    if statuses:
        return "dns_unavailable" if "dns_unavailable" in statuses else statuses[0]
    return first_defect or ("unaligned" if signatures else "unsigned")


def _parse_headers(header_section: bytes) -> _Headers:
    """Return the headers with lower-case names, or none if parsers could disagree about them."""
    # The `email` package ends a line at a bare CR, and dkimpy does not.
    if len(header_section) > _MAX_HEADER_SECTION_BYTES or re.search(rb"\r(?!\n)", header_section):
        return []
    try:
        return [(name.lower(), value) for name, value in dkim.rfc822_parse(header_section)[0]]
    except dkim.MessageFormatError, IndexError:
        return []


def _has_single_sender(headers: _Headers) -> bool:
    """A signature covers the last instance of a header, and a reader sees the first."""
    counts = Counter(name for name, _ in headers)
    words = re.split(rb"[\s<>(),;:\"']+", dict(headers).get(b"from", b"").lower())
    addresses = {word for word in words if b"@" in word[1:-1]}
    return len(addresses) == 1 and all(counts[name] <= 1 for name in _SINGLE_HEADERS)


def _parse_tags(text: bytes) -> _Tags:
    try:
        return dict(dkim.util.parse_tag_value(text))
    except dkim.util.InvalidTagValueList:
        return {}


def _encode_domain(domain: str) -> str:
    """Return the lower-case ASCII form of `domain`, or "" if it is invalid."""
    try:
        return idna.encode(domain.lower()).decode()
    except UnicodeError:
        return ""


def _get_signer(tags: _Tags) -> str:
    return _encode_domain(tags.get(b"d", b"").decode(errors="replace"))


@cache
def _load_public_suffixes() -> PublicSuffixList:
    return PublicSuffixList()


def _get_organizational_domain(domain: str) -> str:
    return _load_public_suffixes().privatesuffix(domain) or domain


def _is_aligned(domain: str, from_domain: str) -> bool:
    """DMARC's relaxed alignment."""
    return bool(domain) and (
        domain == from_domain
        or _get_organizational_domain(domain) == _get_organizational_domain(from_domain)
    )


def _split_list_tag(value: bytes) -> set[bytes]:
    return {item.strip() for item in value.lower().split(b":")}


def _find_defect(tags: _Tags, headers: _Headers) -> VerificationStatus | None:
    """Return why a signature proves too little even if it is valid."""
    if tags.get(b"a") not in _ALGORITHMS or b"l" in tags:
        return "weak_signature"
    present_names = {name for name, _ in headers if name in _MUST_SIGN_HEADERS}
    return None if present_names <= _split_list_tag(tags.get(b"h", b"")) else "unsigned_headers"


def _has_trusted_dmarc_pass(
    headers: _Headers, domain: str, authserv_ids: Collection[str], requires_spf: bool
) -> bool:
    """Read only a trusted server's topmost header, because the sender can write lower ones."""
    values = (
        " ".join(value[:_MAX_FIELD_BYTES].decode(errors="replace").lower().split())
        for name, value in headers
        if name == b"authentication-results"
    )
    value = next((value for value in values if re.split(r"[\s;(]", value)[0] in authserv_ids), None)
    if value is None:
        return False
    try:
        results = authres.AuthenticationResultsHeader.parse_value(value).results
    except authres.AuthResError, RecursionError:
        return False

    def list_passed_domains(method: str, property_name: str) -> list[str]:
        return [
            _encode_domain((item.value or "").rpartition("@")[2])
            for result in results
            if (getattr(result, "method", None), getattr(result, "result", None))
            == (method, "pass")
            for item in result.properties
            if item.name == property_name
        ]

    return domain in list_passed_domains("dmarc", "from") and (
        not requires_spf
        or any(_is_aligned(item, domain) for item in list_passed_domains("spf", "mailfrom"))
    )


class _SignatureVerifier:
    """Verifies the signatures of one email, within one DNS deadline."""

    def __init__(
        self, header_section: bytes, body: bytes, domain: str, resolver: TxtResolver
    ) -> None:
        self._header_section, self._body, self._domain = header_section, body, domain
        self._resolver, self._remaining_seconds = resolver, float(DNS_TIMEOUT_SECONDS)

    def verify_signature(self, index: int, tags: _Tags) -> VerificationStatus:
        signer, selector = _get_signer(tags), tags.get(b"s", b"").decode(errors="replace")
        if not re.fullmatch(r"[\w.-]+", selector, re.ASCII):
            return "invalid_signature"
        try:
            if signer != self._domain and self._requires_strict_alignment():
                return "unaligned"
            records = self._resolve_txt(f"{selector}._domainkey.{signer}")
        except TransientError:
            return "dns_unavailable"
        key_record = next((record for record in records if b"p=" in record), None)
        if key_record is None or len(key_record) > _MAX_KEY_RECORD_BYTES:
            return "invalid_signature"
        if b"y" in _split_list_tag(_parse_tags(key_record).get(b"t", b"")):
            return "weak_signature"  # RFC 6376 treats a key in test mode as no signature.
        body = self._body
        if tags.get(b"c", b"").endswith(b"/relaxed"):
            # The same canonical form. dkimpy takes quadratic time over a run of spaces.
            body = re.sub(rb"[\t ]+", b" ", body)
        # dkimpy raises many exception types for a malformed key or signature.
        with suppress(Exception):
            message = dkim.DKIM(self._header_section + b"\r\n\r\n" + body, logger=_dkim_logger)
            if message.verify(index, dnsfunc=lambda name, timeout: key_record):
                return "dkim"
        return "invalid_signature"

    def _requires_strict_alignment(self) -> bool:
        for domain in dict.fromkeys([self._domain, _get_organizational_domain(self._domain)]):
            for record in self._resolve_txt(f"_dmarc.{domain}"):
                if re.match(rb"v\s*=\s*DMARC1\b", record):
                    return bool(re.search(rb"(?i);\s*adkim\s*=\s*s", record))
        return False

    def _resolve_txt(self, name: str) -> list[bytes]:
        if self._remaining_seconds <= 0:
            raise TransientError(f"The lookups before {name} took {DNS_TIMEOUT_SECONDS} seconds.")
        start_time = time.monotonic()
        try:
            return self._resolver.resolve_txt(name, self._remaining_seconds)
        finally:
            self._remaining_seconds -= time.monotonic() - start_time
