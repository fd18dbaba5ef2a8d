"""Converts domains between their Unicode and ASCII forms, with IDNA 2008.

Python's `idna` codec is IDNA 2003, which maps `straße.example` to a different domain.
"""

lazy import idna


def encode_domain(domain: str) -> str:
    """Return `domain` in lower-case ASCII, or "" if IDNA 2008 cannot encode it."""
    try:
        # IDNA rejects some valid ASCII hosts, such as IPv6 literals and names with "_".
        return domain.lower() if domain.isascii() else idna.encode(domain, uts46=True).decode()
    except UnicodeError:
        return ""


def decode_domain(domain: str) -> str:
    """Return `domain` in lower-case Unicode. An invalid one is only converted to lower case."""
    ascii_domain = encode_domain(domain) or domain.lower()
    try:
        return idna.decode(ascii_domain) if "xn--" in ascii_domain else ascii_domain
    except UnicodeError:
        return domain.lower()


def normalize_address(address: str) -> str:
    """Return the form in which `address` is stored and compared: lower case, Unicode domain."""
    local_part, separator, domain = address.rpartition("@")
    return f"{local_part}{separator}{decode_domain(domain)}".lower()
