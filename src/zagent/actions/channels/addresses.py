"""The server's email addresses. All are `mailbox+tag@domain`, so one mailbox receives them."""

import re
import secrets
from dataclasses import dataclass
from typing import Literal

from zagent.actions.channels.links import is_local_url
from zagent.domain.core.email_addresses import normalize_address
from zagent.settings import Settings

AddressPurpose = Literal["reply", "copy", "private"]

# Email clients may change an address's case, so tokens are case-insensitive hex.
TOKEN_PATTERN = "[0-9a-f]{32}"
TOKEN_PREFIX_LENGTH = 12  # 48 bits identify a thread, and the other 80 are secret.
_SECRET_TAG = re.compile(rf"(reply|copy|private)\.({TOKEN_PATTERN})")
_SECRET_PATTERN = re.compile(
    rf"(?<=reply\.){TOKEN_PATTERN}|(?<=copy\.){TOKEN_PATTERN}|(?<=private\.){TOKEN_PATTERN}"
    rf"|(?<=/unsubscribe/){TOKEN_PATTERN}|(?<=unsubscribe%2F){TOKEN_PATTERN}|(?<=/mail/open/){TOKEN_PATTERN}"
    r"|z[lo]_[\w-]{43}",
    re.I,
)
FREE_EMAIL_DOMAINS = (
    "gmail.com",
    "outlook.com",
    "hotmail.com",
    "yahoo.com",
    "icloud.com",
    "proton.me",
)
_RESERVED_LOCAL_PARTS = ("postmaster", "abuse")


def generate_email_token() -> str:
    return secrets.token_hex(16)


def rotate_reply_token(token: str) -> str:
    """Return a new token with the prefix of `token`, by which `token` still finds its thread."""
    return token[:TOKEN_PREFIX_LENGTH] + generate_email_token()[TOKEN_PREFIX_LENGTH:]


def redact_secrets(text: str) -> str:
    """Redact tokens, because replies quote our emails and the talent can read the brand's pane."""
    return _SECRET_PATTERN.sub("…", text)


@dataclass(frozen=True)
class ServerAddresses:
    name: str
    mailbox: str
    domain: str
    public_url: str

    @property
    def sender(self) -> str:
        return f"{self.mailbox}@{self.domain}"

    def build_public_address(self, handle: str) -> str:
        return f"{self.mailbox}+{handle}@{self.domain}"

    def build_secret_address(self, purpose: AddressPurpose, token: str) -> str:
        return self.build_public_address(f"{purpose}.{token}")

    def parse_tag(self, address: str) -> str | None:
        """Return the handle or secret in `tag@domain` or `mailbox+tag@domain`."""
        local_part, _, domain = address.rpartition("@")
        if domain == self.domain and local_part.startswith(f"{self.mailbox}+"):
            return local_part.removeprefix(f"{self.mailbox}+")
        is_server_domain = domain == self.domain and domain not in FREE_EMAIL_DOMAINS
        return (
            local_part
            if is_server_domain and local_part not in (self.mailbox, *_RESERVED_LOCAL_PARTS)
            else None
        )

    def parse_secret(self, address: str) -> tuple[str, str] | None:
        """Return the purpose and token of a secret address."""
        match = _SECRET_TAG.fullmatch(self.parse_tag(address) or "")
        return (match[1], match[2]) if match else None

    def is_server_address(self, address: str) -> bool:
        is_tagged = address.startswith(f"{self.mailbox}+") and address.endswith(f"@{self.domain}")
        return address == self.sender or is_tagged or self.parse_secret(address) is not None

    def find_site_url(self, address: str) -> str | None:
        """Return the site URL for a recipient, or None if it is local and `address` is external."""
        domain = address.rpartition("@")[2]
        is_internal = domain in (self.domain, "localhost") and domain not in FREE_EMAIL_DOMAINS
        return self.public_url if is_internal or not is_local_url(self.public_url) else None


def find_server_addresses(settings: Settings) -> ServerAddresses | None:
    """Parse `settings.mail_from`, or return None if it is not set."""
    if not settings.mail_from:
        return None
    name, _, address = settings.mail_from.strip().removesuffix(">").rpartition("<")
    mailbox, _, domain = normalize_address(address).rpartition("@")
    return ServerAddresses(name.strip(' "') or "zagent", mailbox, domain, settings.public_url)
