"""Daily quotas on inbound email, charged before its attachments are parsed or stored."""

from collections.abc import Sequence
from dataclasses import dataclass

from zagent.actions.accounts.credentials import hash_secret
from zagent.actions.channels.addresses import FREE_EMAIL_DOMAINS
from zagent.actions.core.rate_limits import consume_byte_quota, consume_rate_limit
from zagent.store.core.transaction import Transaction

MAX_EMAIL_MB_PER_DAY = 250
MAX_UNVERIFIED_EMAIL_MB_PER_DAY = 50
MAX_ATTACHMENTS_PER_DAY = 500
MAX_UNVERIFIED_ATTACHMENTS_PER_DAY = 100
MIN_EMAIL_BYTES = 50 << 10
"""The minimum charge, because even an empty email stores rows."""
SHARED_QUOTA_MULTIPLIER = 10


@dataclass(frozen=True)
class EmailQuotaScope:
    """What an email's route says about who is charged for it."""

    authenticated_id: str | None = None
    """The address or user that a secret address was given to, or the owner of the mailbox."""
    recipient_ids: Sequence[str] = ()
    """The accounts or rooms that it is addressed to."""


def consume_email_quota(
    tx: Transaction,
    scope: EmailQuotaScope,
    sender: str,
    is_verified: bool,
    size: int,
    attachment_count: int = 0,
) -> None:
    """Charge one email of `size` bytes, however many recipients it has.

    Unverified email has counters of its own, so a forged From header cannot exhaust the quota of
    the real sender. New addresses cost nothing, so a verified domain also has a shared quota, as
    does all the unverified email to one recipient.
    """
    if scope.authenticated_id or is_verified:
        limit_mb, file_limit, kind = MAX_EMAIL_MB_PER_DAY, MAX_ATTACHMENTS_PER_DAY, "email"
        sender = scope.authenticated_id or sender
        domain = sender.rpartition("@")[2]
        shared_keys = [] if domain in (sender, *FREE_EMAIL_DOMAINS) else [hash_secret(domain)]
        shared_label = "from one domain"
    else:
        limit_mb, file_limit = MAX_UNVERIFIED_EMAIL_MB_PER_DAY, MAX_UNVERIFIED_ATTACHMENTS_PER_DAY
        kind, shared_label = "unverified email", "to one recipient"
        shared_keys = sorted(set(scope.recipient_ids))
    quotas = [
        (hash_secret(sender), 1, "from one sender"),
        *((key, SHARED_QUOTA_MULTIPLIER, shared_label) for key in shared_keys),
    ]
    size = max(size, MIN_EMAIL_BYTES)
    for key, multiplier, label in quotas:
        consume_byte_quota(
            tx, f"bytes:{kind}:{key}", size, limit_mb * multiplier, f"{kind} {label}"
        )
        if attachment_count:
            consume_rate_limit(
                tx,
                f"attachments:{kind}:{key}",
                file_limit * multiplier,
                "day",
                f"attachments in {kind} {label}",
                attachment_count,
            )
