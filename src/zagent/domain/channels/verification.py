"""Whether an inbound email is known to come from its From address, and why."""

from dataclasses import dataclass
from typing import Literal

VerificationStatus = Literal[
    "dkim",
    "dmarc",
    "confirmed",
    "unsigned",
    "unaligned",
    "weak_signature",
    "unsigned_headers",
    "invalid_signature",
    "ambiguous_headers",
    "not_addressed",
    "other_reply_to",
    "dns_unavailable",
]
VERIFIED_STATUSES: tuple[VerificationStatus, ...] = ("dkim", "dmarc", "confirmed")

_DESCRIPTIONS: dict[VerificationStatus, str] = {
    "dkim": "The sender's domain signed this email.",
    "dmarc": "Our mail server confirmed the sender's domain.",
    "confirmed": "The sender answered an email that was sent only to their address.",
    "unsigned": "The sender's domain did not sign this email.",
    "unaligned": "The email is signed by a domain other than the sender's.",
    "weak_signature": "The email's signature is of a kind that can be forged.",
    "unsigned_headers": "The email's signature does not cover its recipients or subject.",
    "invalid_signature": "The email's signature does not match, so it was altered or forged.",
    "ambiguous_headers": "The email names several senders, or repeats a header.",
    "not_addressed": "The email was addressed to someone else.",
    "other_reply_to": "The email asks for replies at an address other than the sender's.",
    "dns_unavailable": "The sender's domain did not answer, so the signature was not checked.",
}


@dataclass(frozen=True)
class EmailVerification:
    status: VerificationStatus = "unsigned"

    @property
    def is_verified(self) -> bool:
        return self.status in VERIFIED_STATUSES

    @property
    def is_suspicious(self) -> bool:
        """Whether the status is a sign of forgery. A missing signature or a DNS timeout is not."""
        return self.status in ("invalid_signature", "ambiguous_headers")

    @property
    def description(self) -> str:
        """One sentence for the talent's side."""
        return _DESCRIPTIONS[self.status]
