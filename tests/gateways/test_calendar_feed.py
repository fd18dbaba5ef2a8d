from datetime import UTC, date, datetime

from hypothesis import example, given
from hypothesis import strategies as st
from icalendar import Calendar

from zagent.domain.calendar_events import CalendarEvent
from zagent.gateways.calendar_feed import write_calendar


@given(st.text("aé林😀 ,;:\n\u2028", max_size=120))
@example("a\nEND:VEVENT\nBEGIN:VEVENT\nSUMMARY:C:\\temp")
def test_any_title_round_trips_in_lines_of_at_most_75_bytes(title):
    event = CalendarEvent("1@z", "Busy", title, date(2027, 3, 1), date(2027, 3, 2), "http://z/")

    content = write_calendar(title, [event], datetime(2027, 1, 8, tzinfo=UTC))

    assert all(len(line) <= 75 and line.decode() for line in content.splitlines())
    [parsed_event] = Calendar.from_ical(content).events
    assert (parsed_event["SUMMARY"], parsed_event.end) == (title, date(2027, 3, 3))
