"""The private iCalendar feed."""

import logging
from urllib.parse import urlsplit

from icalendar import Calendar

from tests.support.harness import ApiClient
from tests.support.page_client import create_acting_client, set_grant


def create_feed(person, query=""):
    return urlsplit(person.post(f"/calendar-feed{query}")["url"]).path


def fetch_events(harness, path):
    response = harness.http.get(path).raise_for_status()
    assert response.headers["content-type"] == "text/calendar; charset=utf-8"
    return {
        str(event["uid"]): (str(event["summary"]), str(event.start), str(event.end))
        for event in Calendar.from_ical(response.content).events
    }


def test_feed_lists_each_kind_of_event_with_stable_uids(create_roster, database_url):
    roster = create_roster(database_url=database_url)
    harness, mara = roster.harness, roster.mara
    blackouts = [{"starts_on": "2027-08-01", "ends_on": "2027-08-02"}]
    mara.put("/mandate", mara.get("/mandate") | {"blackouts": blackouts})
    brand = harness.create_brand("Café; A,B")
    terms = {"starts_on": "2027-03-01", "exclusivity_days": 30, "payment_days": 30}
    booking = roster.book(mara, brand, fee=400_000, **terms)
    booking.send_invoice()
    path = create_feed(mara)

    events = fetch_events(harness, path)

    assert sorted(events.values()) == [
        ("Blackout", "2027-08-01", "2027-08-03"),
        ("Booking: Café; A,B", "2027-03-01", "2027-04-01"),
        ("Exclusivity: Café; A,B", "2027-03-01", "2027-03-31"),
        ("Invoice due: $4,000 from Café; A,B (INV-0001)", "2027-02-03", "2027-02-04"),
        ("Work due: 1 Instagram Reel for Café; A,B", "2027-03-31", "2027-04-01"),
    ]
    assert fetch_events(harness, create_feed(roster.noor)) == {}
    roster_events = fetch_events(harness, create_feed(roster.agency))
    assert {title[:12] for title, *_ in roster_events.values()} == {"Mara Vale · "}
    amendment = {"version": 1, "terms": {"due_on": "2027-04-15"}, "client_id": "later"}
    mara.post(f"{booking.path}/amend", amendment)
    for person in mara, brand:
        person.post(f"{booking.path}/approve", {"version": 2})
    amended_events = fetch_events(harness, path)
    assert amended_events.keys() == events.keys()
    assert amended_events[f"{booking.id}-booking@zagent"][2] == "2027-04-16"


def test_feed_stops_when_access_ends(create_roster, caplog):
    caplog.set_level(logging.DEBUG, "zagent")
    roster = create_roster()
    harness, agency, mara = roster.harness, roster.agency, roster.mara
    manager = harness.add_member(agency, "Max", "max@northstar.test")
    roster.book(mara)
    replaced, revoked = create_feed(mara), create_feed(mara)
    whole_roster, managed = create_feed(agency), create_feed(manager, "?mine=true")
    acting = create_feed(create_acting_client(agency, mara))
    assert (
        fetch_events(harness, whole_roster).keys() == fetch_events(harness, acting).keys() != set()
    )
    assert fetch_events(harness, managed) == {}
    assert harness.http.get(replaced).status_code == 404
    ApiClient(harness, revoked.split("/")[2]).get("/me", 401)

    mara.delete("/calendar-feed")
    agency.delete(f"/members/{manager.user_id}")
    mara.delete(f"/agencies/{agency.handle}")

    assert fetch_events(harness, whole_roster) == {}
    set_grant(agency, mara)
    harness.add_member(agency, "Max", "max@northstar.test")
    assert [harness.http.get(path).status_code for path in (revoked, managed, acting)] == [404] * 3
    assert not mara.get("/calendar-feed")["is_active"]
    server_log = [record.getMessage() for record in caplog.records if "http" not in record.name]
    assert "zc_" not in str(server_log)
