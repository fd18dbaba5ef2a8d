"""What the emails about leads, hand-overs, failures and a booked deal's events say."""

from tests.channels.test_handover import (
    ALIAS,
    MANAGER_ADDRESS,
    build_handover,
    create_manager,
    send_decision_email,
    send_signed_email,
)
from tests.channels.test_public_leads import AGENCY_ADDRESS, BUYER_ADDRESS, create_roster
from tests.channels.test_smtp_failures import bounce_last_email
from tests.support.booking_driver import BookingDriver, build_stripe_settings
from tests.support.fake_stripe import FakeStripe
from tests.support.harness import build_terms
from tests.support.mail_driver import BRAND_ADDRESS, TALENT_ADDRESS, build_email, build_reply_email
from zagent.actions.channels.digest_settings import start_digest_schedule

COLLEAGUE_ADDRESS = "lou@talent.example.com"


def book_deal(mail_driver, terms, stripe=None):
    harness = mail_driver.harness
    deal = harness.create_deal(mail_driver.talent, harness.create_brand(email=BRAND_ADDRESS))
    booking = BookingDriver(harness, terms, deal=deal, stripe=stripe)
    harness.advance_time(seconds=10)
    return booking


def test_hand_over_emails(mail_driver, check_email):
    harness, manager = mail_driver.harness, create_manager(mail_driver)
    send_signed_email(mail_driver, build_handover())
    check_email("review_draft", MANAGER_ADDRESS, harness)
    manager.post(f"/drafts/{mail_driver.host.list_drafts()[0]['id']}/send", {})
    check_email("handover_first_reply", harness=harness)

    address = f"agent+{manager.handle}@deals.example.com"
    handover = build_handover("Over to you.", Cc=address, Message_ID="<2@n.test>")
    send_signed_email(mail_driver, handover)
    check_email("handover_confirmation", MANAGER_ADDRESS)
    mail_driver.send_email(build_reply_email(send_decision_email(mail_driver), "NO", ALIAS))
    check_email("alias_confirmation", TALENT_ADDRESS)


def test_lead_emails(mail_driver, check_email):
    create_roster(mail_driver)
    text = "What would one Reel each from Mara Vale and Noor Aziz cost?"
    email = build_email(f"Pat Kim <{BUYER_ADDRESS}>", AGENCY_ADDRESS, text, "Nimbus in March")

    send_signed_email(mail_driver, email)

    check_email("several_talent_reply", BUYER_ADDRESS, mail_driver.harness, "About Noor Aziz")
    check_email("new_lead", TALENT_ADDRESS)


def test_failure_notices_and_the_digest(mail_driver, check_email, smtp):
    harness, talent = mail_driver.harness, mail_driver.talent
    schedule = [{"amount": 280000, "trigger": "booking"}]
    booking = book_deal(mail_driver, build_terms(due_on="2027-01-08", payment_schedule=schedule))
    smtp.rejections[BRAND_ADDRESS] = "550 5.1.1 No such user"

    booking.send_invoice()
    check_email("failed_invoice", TALENT_ADDRESS, harness)
    talent.post("/members", {"name": "Lou Roe", "email": COLLEAGUE_ADDRESS})
    bounce_last_email(mail_driver, COLLEAGUE_ADDRESS, "Message-ID")
    check_email("failed_invitation", TALENT_ADDRESS, harness)
    talent.post(f"{booking.deal.host.path}/to-brand", {"text": "Hello?", "client_id": "1"})
    harness.advance_time(seconds=10)
    check_email("failed_email", TALENT_ADDRESS, harness)

    harness.create_deal(talent, harness.create_brand("Acme")).visitor.propose(
        build_terms(perpetual_use=True)
    )
    harness.write(start_digest_schedule)
    harness.advance_time(seconds=10)
    harness.advance_time(hours=22)
    check_email("morning_digest", TALENT_ADDRESS)


def test_amendment_and_renewal_emails(mail_driver, check_email):
    harness, talent = mail_driver.harness, mail_driver.talent
    booking = book_deal(mail_driver, build_terms(350000, paid_usage_days=30))
    request = {"version": 1, "terms": {"due_on": "2027-04-14"}, "client_id": "1"}
    talent.post(f"{booking.path}/amend", request)
    check_email("amendment_proposed", harness=harness)
    for person in (talent, booking.brand):
        person.post(f"{booking.path}/approve", {"version": 2})
    check_email("amendment_signed", harness=harness)

    booking.deliver_and_complete()
    harness.advance_time(days=16)
    booking.deal.host.send_draft(*booking.deal.host.list_drafts())
    check_email("renewal", harness=harness)


def test_cancellation_and_direct_refund_emails(mail_driver, check_email):
    harness, talent = mail_driver.harness, mail_driver.talent
    booking = book_deal(mail_driver, build_terms())
    booking.submit_step(booking.brand, "mark-paid")
    booking.submit_step(talent, "confirm-paid")
    harness.advance_time(seconds=10)

    booking.submit_step(talent, "request-cancellation", "I've broken my ankle and can't film.")
    check_email("cancellation_request", harness=harness)
    booking.submit_step(booking.brand, "agree-cancellation")
    check_email("cancellation", harness=harness)
    booking.submit_step(talent, "mark-refunded")
    check_email("refund", harness=harness)


def test_stripe_and_dispute_emails(create_mail_driver, check_email):
    with FakeStripe() as stripe:
        mail_driver = create_mail_driver(**build_stripe_settings(stripe))
        harness, booking = mail_driver.harness, book_deal(mail_driver, build_terms(), stripe)
        booking.pay()
        check_email("stripe_payment", harness=harness)
        booking.submit_step(booking.talent, "deliver", "https://example.com/reel")
        harness.advance_time(seconds=10)
        delivery_email = mail_driver.get_last_email_to(BRAND_ADDRESS)
        mail_driver.send_email(build_reply_email(delivery_email, "Accept"))
        assert "on the page where you paid" in delivery_email.body
        assert (booking.status, stripe.list_objects("transfer")) == ("DELIVERED", [])
        harness.advance_time(seconds=10)
        booking.submit_step(booking.talent, "dispute", "The Reel is live, and nobody answers.")
        check_email("dispute", harness=harness)
        ruling = {"ruling": "refund", "note": "The Reel does not show the product."}
        mail_driver.operator.post(f"{booking.path}/ruling", ruling)
        check_email("dispute_refund", harness=harness)
