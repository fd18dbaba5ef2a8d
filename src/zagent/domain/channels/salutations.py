"""Greetings and sign-offs: those that code adds, and those that a text already has.

They are recognized by layout, so that it works in any language that uses these conventions.
"""

import re
from dataclasses import dataclass

_GREETING_LINE = re.compile(r"(?:[^\s.?!]+ ){0,4}[^\s.?!]+[,،，] *\n+")
_INLINE_GREETING = re.compile(
    r"(?:hi|hello|hey|dear|good (?:morning|afternoon|evening)|hola|bonjour|hallo|ciao|olá)\b", re.I
)
_SIGN_OFF = re.compile(r"\n+((?:[^\s.?!]+ ){0,3}[^\s.?!]+,) *((?:\n[^\n?!]{1,60}(?<!\.)){0,4})\Z")
_INLINE_CLOSING = r"(?:(?:[^\s.?!]+ ){0,2}[^\s.?!]+[,!] +|[-–—] ?)?"


@dataclass(frozen=True)
class SplitText:
    greeting: str
    body: str
    closing: str
    """The line before the signature, such as `Best,`."""
    signature: str

    @property
    def has_greeting(self) -> bool:
        return bool(self.greeting or _INLINE_GREETING.match(self.body))


def split_salutations(text: str, author_name: str) -> SplitText:
    """Separate the greeting line and the sign-off of `text` from its body."""
    body, greeting, closing, signature = text.strip(), "", "", ""
    if match := _GREETING_LINE.match(body):
        greeting, body = match[0].strip(), body[match.end() :]
    names = "|".join(map(re.escape, {author_name, author_name.partition(" ")[0]}))
    if match := _SIGN_OFF.search(body):
        body, closing, signature = body[: match.start()], match[1], match[2].strip()
    elif match := re.search(rf"\n+({_INLINE_CLOSING}(?:{names}))\Z", body):
        body, signature = body[: match.start()], match[1]
    return SplitText(greeting, body.strip(), closing, signature)


def format_greeting(person_name: str | None) -> str:
    """Greet by the first word of `person_name`, or without a name if that is not a given name."""
    family_name, _, given_names = (person_name or "").partition(",")
    is_inverted = len(family_name.split()) == 1 and given_names.strip()
    first_word = next(iter((given_names if is_inverted else family_name).split()), "")
    is_name = len(first_word) > 1 and first_word.replace("-", "").replace("'", "").isalpha()
    return f"Hi {first_word}," if is_name and not first_word.islower() else "Hello,"
