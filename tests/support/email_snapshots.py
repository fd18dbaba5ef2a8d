"""Snapshots of sent emails, with their secrets and generated ids masked."""

import re
from email import message_from_bytes, policy

from tests.support.snapshots import assert_matches_snapshot

_VARIABLE_TEXT = re.compile(
    r"z[lo]_[\w-]{43}|[0-9a-f]{32}|(?<=conversations/)[\w-]+|(?<=_)[0-9a-f]{24}|\d+(?=@studio)"
)


def parse_received_email(smtp, address, index=-1, containing=""):
    """Select by `containing` if concurrent jobs email `address`, because their order varies."""
    received = [
        item
        for item in smtp.received
        if address in item.recipients and containing in f"{item.mail.subject} {item.mail.body}"
    ]
    return message_from_bytes(received[index].raw, policy=policy.default)


def get_part_text(message, subtype):
    return message.get_body((subtype,)).get_content().replace("\r\n", "\n")


def assert_email_matches_snapshot(name, message):
    lines = [
        f"{header}: {message[header]}"
        for header in ("From", "To", "Cc", "Subject")
        if header in message
    ]
    lines += [f"Attachment: {part.get_filename()}" for part in message.iter_attachments()]
    text = "\n".join([*lines, "", get_part_text(message, "plain")])
    assert_matches_snapshot(f"emails/{name}.txt", _VARIABLE_TEXT.sub("…", text))
