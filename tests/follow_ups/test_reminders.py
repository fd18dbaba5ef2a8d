from tests.support.booking_driver import BookingDriver
from tests.support.follow_ups import collect_new_texts
from tests.support.harness import build_terms
from zagent.store.core import jobs


def test_an_overdue_invoice_reminds_the_brand_twice_and_then_notifies_the_talent(harness):
    booking = BookingDriver(harness, build_terms(due_on="2027-12-01"))
    booking.send_invoice()
    brand = booking.deal.visitor
    assert collect_new_texts(brand, harness, days=30) == []

    first, last = collect_new_texts(brand, harness, days=60)

    assert first == "Overdue: Pay $2,800, due 3 February 2027." and "last reminder" in last
    assert "you can open a dispute" in booking.deal.host.list_message_texts()[-1]


def test_a_step_cancels_its_reminder_and_the_next_step_gets_its_own(create_harness, database_url):
    harness = create_harness(database_url=database_url)
    booking = BookingDriver(harness)
    booking.submit_step(booking.brand, "mark-paid")
    [reminder] = collect_new_texts(booking.deal.host, harness, days=4)
    assert "Confirm that $2,800 arrived" in reminder

    booking.submit_step(booking.talent, "confirm-paid")
    booking.submit_step(booking.talent, "deliver", "Posted")
    assert collect_new_texts(booking.deal.visitor, harness, days=4) == [
        "Still waiting for you: Review the work."
    ]

    booking.submit_step(booking.brand, "complete")
    assert collect_new_texts(booking.deal.visitor, harness, days=200) == []
    assert harness.read(jobs.find_next_due_time) is None


def test_money_owed_back_is_followed_up_while_the_room_starts_another_deal(harness):
    booking = BookingDriver(harness)
    booking.submit_step(booking.talent, "confirm-paid")
    booking.submit_step(booking.brand, "request-cancellation")
    booking.submit_step(booking.talent, "agree-cancellation")
    booking.deal.visitor.propose(build_terms())

    assert "Still waiting for you: Pay $2,800 back." in collect_new_texts(
        booking.deal.host, harness, days=4
    )
