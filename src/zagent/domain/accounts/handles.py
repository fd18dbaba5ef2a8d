"""A handle is an account's public name in links and mail addresses."""

import re

from anyascii import anyascii

from zagent.domain.core.errors import InvalidError

MAX_HANDLE_CHARS = 40
_HANDLE = re.compile(rf"[a-z0-9][a-z0-9-]{{0,{MAX_HANDLE_CHARS - 2}}}[a-z0-9]")


def is_valid_handle(text: str) -> bool:
    return _HANDLE.fullmatch(text) is not None


def derive_handle(name: str) -> str:
    """Return a valid handle for a name in any writing system. It may already be in use."""
    ascii_name = anyascii(name).lower().replace("'", "")
    handle = "-".join(re.findall("[a-z0-9]+", ascii_name))[:MAX_HANDLE_CHARS].rstrip("-")
    return handle if len(handle) >= 2 else f"user-{handle}".rstrip("-")


def append_handle_number(handle: str, number: int) -> str:
    suffix = f"-{number}"
    return handle[: MAX_HANDLE_CHARS - len(suffix)].rstrip("-") + suffix


def parse_handle(text: str) -> str:
    """Normalize and validate a user-entered handle: `@Ana.Silva` becomes `ana-silva`."""
    raw_handle = text.strip().removeprefix("@")
    handle = "-".join(re.findall("[a-z0-9]+", anyascii(raw_handle).lower()))
    if not re.fullmatch(r"[\w. -]+", raw_handle) or not is_valid_handle(handle):
        raise InvalidError(
            f"'{text[:60]}' is not a handle. Use 2 to {MAX_HANDLE_CHARS} letters, digits and "
            "hyphens."
        )
    return handle


def build_account_path(handle: str, path: str) -> str:
    """Return the URL path that opens the page at `path` in the account `handle`."""
    return f"/as/{handle}{path}"
