from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from zagent.domain.channels.channels import ChannelSettings
from zagent.domain.channels.reply_codes import ReplyCode, parse_reply_code


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("Yes.", ReplyCode("accept", None)),
        ("no #12", ReplyCode("decline", 12)),
        ("SEND4\n\nThanks,\nMara", ReplyCode("send", 4)),
        ("discard 4\n-- \nMara Vale | 555 0100", ReplyCode("discard", 4)),
        ("Yes, if they pay more", None),
        ("Yes 4\nbut only at $3,000", None),
        ("SEND 4\n\nMara Vale\nCreator | 555 0100", ReplyCode("send", 4)),
        ("Yes 4\nMara\nP.S. only at $3,000", None),
        ("yesterday", None),
        ("", None),
    ],
)
def test_a_code_stands_alone_but_for_a_signature(text, code):
    assert parse_reply_code(text, "Mara Vale") == code


@given(st.text(), st.integers(0, 10**6))
def test_no_code_carries_a_condition(text, number):
    assert parse_reply_code(f"YES {number}\nonly if {text}") is None
    assert parse_reply_code(f"maybe {text}\nYES {number}") is None


@given(
    st.integers(0, 23),
    st.integers(0, 23),
    st.sampled_from(["Europe/London", "America/New_York", "Asia/Kathmandu"]),
    st.sampled_from(["2027-03-13", "2027-03-27", "2027-10-30", "2027-11-06"]),
    st.integers(0, 48 * 60),
)
def test_quiet_hours_end_within_a_day_even_when_the_clocks_change(start, end, zone, day, minutes):
    channel_settings = ChannelSettings("a", time_zone=zone, quiet_from=start, quiet_until=end)
    now = datetime.fromisoformat(day).replace(tzinfo=UTC) + timedelta(minutes=minutes)

    wait = channel_settings.calculate_quiet_hours_delay(now)

    assert wait <= timedelta(hours=0 if start == end else 24)
    assert (start - end) % 24 == 1 or not channel_settings.calculate_quiet_hours_delay(now + wait)
