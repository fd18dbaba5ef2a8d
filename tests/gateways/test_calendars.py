from contextlib import suppress
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from zagent.domain.commitments import describe_commitment
from zagent.domain.core.errors import InvalidError
from zagent.gateways import calendars

MARCH = "DTSTART;VALUE=DATE:20270301\nDTEND;VALUE=DATE:20270401"
IN_MARCH = "from 1 March 2027 to 31 March 2027"


def read_calendar(filename, data):
    return calendars.read_calendar(filename, data, date(2027, 1, 8))


def build_calendar(*events, header=""):
    body = header + "".join(f"BEGIN:VEVENT\n{event}\nEND:VEVENT\n" for event in events)
    return f"BEGIN:VCALENDAR\nX-WR-TIMEZONE:America/Los_Angeles\n{body}END:VCALENDAR\n".encode()


@pytest.mark.parametrize(
    ("event", "description"),
    [
        (f"SUMMARY:Tour\n{MARCH}", f"Busy with Tour {IN_MARCH}"),
        ("DTSTART;VALUE=DATE:20270301", "Busy on 1 March 2027"),
        ("DTSTART;VALUE=DATE:20270301\nRRULE:", "Busy on 1 March 2027"),
        ("DTSTART:20270302T020000Z\nDTEND:20270302T080000Z", "Busy on 1 March 2027"),
        ("DTSTART;TZID=Europe/Paris:20270301T010000\nDURATION:PT2H", "Busy on 1 March 2027"),
        (
            f"SUMMARY:Acme\nCATEGORIES:Exclusive,Gym\n{MARCH}",
            f"Fitness exclusivity with Acme {IN_MARCH}",
        ),
        (
            f"SUMMARY:Beer exclusivity\n{MARCH}",
            f"Beer exclusivity with Beer exclusivity {IN_MARCH}",
        ),
        (f"SUMMARY:Non-exclusive gin\n{MARCH}", f"Spirits deal with Non-exclusive gin {IN_MARCH}"),
    ],
)
def test_an_event_becomes_a_commitment_for_the_days_it_covers(event, description):
    [(row, commitment)] = read_calendar("c.ics", build_calendar(event)).commitments
    assert (row, describe_commitment(commitment)) == (1, description)


@pytest.mark.parametrize(
    ("event", "cause"),
    [
        (f"RRULE:FREQ=SECONDLY\n{MARCH}", "24 times a day"),
        (f"RRULE:FREQ=DAILY;INTERVAL=0\n{MARCH}", "24 times a day"),
        (f"RRULE:FREQ=SOMETIMES\n{MARCH}", "repeat rule"),
        (f"SUMMARY:Holiday\nTRANSP:TRANSPARENT\n{MARCH}", "mark it as busy"),
        (f"SUMMARY:Acme exclusivity\n{MARCH}", "category"),
        ("SUMMARY:No date", "start or end"),
        ("DTSTART:soon", "start or end"),
    ],
)
def test_an_event_that_cannot_be_used_is_rejected_alone(event, cause):
    result = read_calendar("c.ics", build_calendar(MARCH, event))
    assert (len(result.commitments), result.rejected[0].row) == (1, 2)
    assert cause in result.rejected[0].reason


@pytest.mark.parametrize("data", [b"", b"Name,Start", build_calendar(MARCH)[:-20]])
def test_what_is_not_a_whole_calendar_is_refused(data):
    with pytest.raises(InvalidError, match="not a whole calendar"):
        read_calendar("c.ics", data)


@pytest.mark.parametrize(
    ("event", "cause"),
    [
        (f"STATUS:CANCELLED\n{MARCH}", "cancelled"),
        (f"STATUS:CANCELLED\nRRULE:FREQ=YEARLY\n{MARCH}", "cancelled"),
        (f"TRANSP:TRANSPARENT\n{MARCH}", "free"),
        (f"TRANSP:TRANSPARENT\nRRULE:FREQ=YEARLY\n{MARCH}", "free"),
        ("DTSTART:20200101T100000\nRRULE:FREQ=DAILY;COUNT=9", "today to 31 January 2029"),
    ],
)
def test_event_that_blocks_no_day_is_skipped_with_the_reason(event, cause):
    result = read_calendar("c.ics", build_calendar(event))
    assert result.commitments == result.rejected == ()
    assert cause in result.skipped[0].reason


WEEKLY = "UID:a\nDTSTART;TZID=Europe/Paris:20270301T100000\nDURATION:PT1H\nRRULE:FREQ=WEEKLY;"
OVERRIDE = "UID:a\nRECURRENCE-ID;TZID=Europe/Paris:20270308T100000\n"


@pytest.mark.parametrize(
    ("events", "periods"),
    [
        ([f"{WEEKLY}COUNT=3\nEXDATE:20270308T090000Z"], "270301 270315"),
        ([f"{WEEKLY}UNTIL=20270308"], "270301 270308"),
        ([f"{OVERRIDE}DTSTART:20270310T200000Z", f"{WEEKLY}COUNT=2"], "270301 270310"),
        ([f"{WEEKLY}COUNT=2", f"{OVERRIDE}STATUS:CANCELLED"], "270301"),
        ([f"{WEEKLY}COUNT=2", f"{OVERRIDE}TRANSP:TRANSPARENT"], "270301"),
        ([f"{WEEKLY}COUNT=3", f"{WEEKLY}COUNT=1\nSEQUENCE:1"], "270301"),
        ([f"{OVERRIDE}DTSTART:20270310T200000Z"], "270310"),
        (["DTSTART:20270302T020000Z\nRDATE:20270402T020000Z"], "270301 270401"),
        (["DTSTART;VALUE=DATE:19900131\nRRULE:FREQ=YEARLY"], "270131 280131 290131"),
        (["DTSTART;VALUE=DATE:20260101\nRRULE:FREQ=DAILY"], "270108-290131"),
    ],
)
def test_repeating_event_is_expanded_within_the_horizon(events, periods):
    result = read_calendar("c.ics", build_calendar(*events))
    assert result.rejected == result.skipped == ()
    assert periods.split() == [
        "-".join(f"{day:%y%m%d}" for day in sorted({entry.starts_on, entry.ends_on}))
        for _, entry in result.commitments
    ]


def build_time_zone(offset, rule="FREQ=YEARLY"):
    return (
        "BEGIN:VTIMEZONE\nTZID:Custom\nBEGIN:STANDARD\nDTSTART:19700101T000000\n"
        f"RRULE:{rule}\nTZOFFSETFROM:{offset}\nTZOFFSETTO:{offset}\nEND:STANDARD\nEND:VTIMEZONE\n"
    )


def test_time_zone_that_repeats_every_second_is_refused():
    header = build_time_zone("+0100", "FREQ=SECONDLY")
    data = build_calendar("DTSTART;TZID=Custom:20270301T100000", header=header)
    with pytest.raises(InvalidError, match="time zone whose clock change repeats"):
        read_calendar("c.ics", data)


def test_time_zone_of_one_file_does_not_apply_to_the_next():
    event = (
        "DTSTART;TZID=Custom:20270301T100000\nRRULE:FREQ=WEEKLY;COUNT=2\nEXDATE:20270308T090000Z"
    )
    for offset, expected_count in (("+0100", 1), ("+0500", 2)):
        data = build_calendar(event, header=build_time_zone(offset))
        assert len(read_calendar("c.ics", data).commitments) == expected_count


def test_line_folded_inside_a_character_is_joined():
    data = build_calendar(f"SUMMARY:Café Żółć\n{MARCH}").replace(b"\xc3", b"\xc3\r\n ")
    assert read_calendar("c.ics", data).commitments[0][1].brand == "Café Żółć"


NAMES = ["DTSTART", "DTEND", "DURATION", "SUMMARY", "CATEGORIES", "BEGIN", "DTEND;TZID=Nowhere"]
NAMES += ["RRULE", "RDATE", "EXDATE", "UID", "RECURRENCE-ID", "SEQUENCE"]
VALUES = st.sampled_from(["20270301", "00010101T000000Z", "99991231", "-P1D", "VEVENT"]) | st.text()


@given(st.lists(st.tuples(st.sampled_from(NAMES), VALUES).map(":".join), max_size=4))
def test_any_event_is_refused_or_has_its_dates_in_order(lines):
    with suppress(InvalidError):
        result = read_calendar("c.ics", build_calendar("\n".join(lines)))
        assert all(
            commitment.starts_on <= commitment.ends_on for _, commitment in result.commitments
        )
