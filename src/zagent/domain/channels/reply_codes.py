"""Parses reply codes sent by email or SMS: `YES 4`, `NO 4`, `DISCARD 7`, `REPLACE 7: text`."""

import re
from dataclasses import dataclass
from typing import Literal

Verb = Literal["accept", "decline", "send", "discard"]

# Carrier keywords (STOP, CANCEL, END…) are excluded, because sending one opts the user out.
_VERBS: dict[str, Verb] = {
    "yes": "accept",
    "accept": "accept",
    "no": "decline",
    "decline": "decline",
    "send": "send",
    "discard": "discard",
}
_CODE = re.compile(rf"[\"'“]?({'|'.join(_VERBS)})[ #]{{0,3}}([0-9]{{1,9}})?[.!\"'”]{{0,3}}")
_SIGN_OFF = re.compile(
    r"(?:thanks|thank you|cheers|best|(?:best |kind )?regards)[,.!]?"
    r"|sent (?:from|with) (?:my )?\w+(?: \w+)?|get outlook for \w+"
)
# Not "EDIT 7: ...", which could be an instruction to the agent and must not reach the brand.
_REPLACEMENT = re.compile(r"replace[ #]{0,3}([0-9]{1,9}) ?:\s*(\S.*)", re.IGNORECASE | re.DOTALL)
_DEVICE_FOOTER = re.compile(
    r"\n\s*(?:sent from my \w+(?: \w+)?|get outlook for \w+)$", re.IGNORECASE
)
_POSTSCRIPT = re.compile(r"p\.? ?s\b")


@dataclass(frozen=True)
class ReplyCode:
    verb: Verb
    number: int | None
    text: str | None = None
    """What to send in place of the draft's text."""

    @property
    def is_for_draft(self) -> bool:
        return self.verb in ("send", "discard")


def parse_reply_code(text: str, sender_name: str = "") -> ReplyCode | None:
    """Return the code in `text`, or None if anything but a signature follows it.

    "Yes, if they pay more" is not a code, whether it is on one line or two.
    """
    if replacement := _REPLACEMENT.fullmatch(text.strip()):
        return ReplyCode(
            "send", int(replacement[1]), _DEVICE_FOOTER.sub("", replacement[2]).strip()
        )
    first_line, *other_lines = [
        line.strip() for line in text.casefold().splitlines() if line.strip()
    ] or [""]
    match = _CODE.fullmatch(first_line)
    if match is None:
        return None
    name = sender_name.casefold().partition(" (")[0]
    signatures, is_in_signature = {"--", name, *name.split()[:1]}, False
    for line in other_lines:
        is_in_signature = is_in_signature or line in signatures or line.lstrip("-–— ") in signatures
        if _POSTSCRIPT.match(line) or not (is_in_signature or _SIGN_OFF.fullmatch(line)):
            return None
    return ReplyCode(_VERBS[match[1]], int(match[2]) if match[2] else None)
