"""An email address with its display name, the address header parser and the Message-ID pattern."""

import re
from dataclasses import dataclass
from email.utils import getaddresses

from zagent.domain.core.email_addresses import normalize_address
from zagent.gateways.mail.decoding import decode_header

# Printable ASCII without brackets, short enough for one header line.
MESSAGE_ID = re.compile(r"<[!-;=?-~]{1,900}>")
# The closing quote is optional, so that an unbalanced header takes linear time.
_LIST_ENTRY = re.compile(r"""(?:"(?:[^"\\]|\\.)*+"?|\([^()<>]*+\)|[^,;])++""")
_NAME_AND_ADDRESS = re.compile(r"([^<>]*)(<[^<>]*>)\s*")
_COMMENT = re.compile(r"\([^()<>]*\)")
_ADDRESS_CHARACTER = r"[^\s@\x00-\x1f\x7f-\x9f]"
_EMAIL = re.compile(rf"{_ADDRESS_CHARACTER}{{1,128}}@{_ADDRESS_CHARACTER}{{1,255}}")


@dataclass(frozen=True)
class Address:
    email: str
    name: str = ""


def parse_address_list(header: str) -> list[Address]:
    """Parse entries separated by commas or semicolons, skipping only the malformed ones."""
    addresses = []
    for entry in _LIST_ENTRY.findall(header):
        pairs = getaddresses([entry])
        if pairs == [("", "")]:  # `getaddresses` rejects a comment that contains a comma.
            pairs = getaddresses([_COMMENT.sub("", entry)])
        # It also rejects an unquoted display name that contains "@" or brackets.
        if pairs == [("", "")] and (match := _NAME_AND_ADDRESS.fullmatch(entry)):
            pairs = [(match[1], email) for _, email in getaddresses([match[2]])]
        addresses += [
            Address(normalize_address(email), decode_header(name) if name else "")
            for name, email in pairs
            if _EMAIL.fullmatch(email)
        ]
    return addresses
