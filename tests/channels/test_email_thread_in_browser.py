"""A brand goes from its first email to a paid invoice, and opens a page only to sign."""

import os
import re
from pathlib import Path

from tests.support.browser import PHONE_WIDTH
from tests.support.email_snapshots import (
    assert_email_matches_snapshot,
    get_part_text,
    parse_received_email,
)
from tests.support.harness import build_terms
from tests.support.mail_driver import (
    BRAND_ADDRESS,
    PUBLIC_ADDRESS,
    build_email,
    build_reply_email,
    extract_link_path,
)
from tests.support.mail_servers import Dovecot
from zagent.actions.channels.mail.polling import start_polling

pytest_plugins = ["tests.support.browser"]

INTERNAL_VOCABULARY = re.compile(
    r"\b(model|desk|mandate|held|version|sign(ed|ing)? in|tab|form|writes:)(?!\w)", re.I
)


def test_a_brand_goes_from_first_email_to_paid_invoice(create_mail_driver, smtp, new_page):
    messages = []
    with Dovecot() as dovecot:
        mail_driver = create_mail_driver(stub_models=True, imap_url=dovecot.build_url())
        harness, talent = mail_driver.harness, mail_driver.talent
        queue_reply = harness.models.queue_reply
        talent.put("/payouts", {"payment_details": "IBAN GB33 BUKB 2020 1555 5555 55"})
        harness.write(start_polling)

        def expect_one_email(name):
            harness.advance_time(seconds=19)
            messages.append(parse_received_email(smtp, BRAND_ADDRESS))
            assert len(mail_driver.list_emails_to(BRAND_ADDRESS)) == len(messages)
            assert_email_matches_snapshot(f"thread_{len(messages)}_{name}", messages[-1])
            return mail_driver.get_last_email_to(BRAND_ADDRESS)

        reply = "Thanks for thinking of Mara. Her rates are below.\n\nWhat are you launching?"
        queue_reply("persona", "visitor", reply, ("share_rates", {}))
        question = "What are your rates? Can you send a media kit?"
        dovecot.deliver(build_email(f"Dana Lee <{BRAND_ADDRESS}>", PUBLIC_ADDRESS, question))
        email = expect_one_email("rates")

        terms = build_terms(300000, paid_usage_days=30)
        queue_reply("persona", "visitor", "", ("propose_terms", {"terms": terms}))
        reply = (
            "Hi Dana,\n\nA running shoe is a natural fit. With a month of ads we can't quite get "
            "to $3,000, but here is what we can do.\n\nWhich suits you?\n\nBest,\nMara"
        )
        queue_reply("persona", "visitor", reply)
        dovecot.deliver(build_reply_email(email, "A running shoe. A Reel and ads for $3,000?"))
        email = expect_one_email("counter")

        terms = build_terms(350000, paid_usage_days=30)
        queue_reply("persona", "visitor", "", ("propose_terms", {"terms": terms}))
        ruling = ("rule_goal", {"goal": "new-offer", "ruling": "met"})
        queue_reply("persona", "visitor", "That works for us, thank you.", ruling)
        citations = [{"term": name, "message": 1} for name in terms]
        queue_reply("offer_writer", "visitor", output={"terms": terms, "citations": citations})
        dovecot.deliver(build_reply_email(email, "Let's keep the ads, at $3,500."))
        email = expect_one_email("offer")

        form = {"name": "Dana Lee", "version": 1}
        mail_driver.request_page(None, extract_link_path(email.body, "/sign/"), form)
        offer_path = f"/offers/{mail_driver.host.approve()['id']}"
        expect_one_email("booked")

        talent.post(f"{offer_path}/steps/deliver", {"note": "It's live: https://ig.example/r/1"})
        dovecot.deliver(build_reply_email(expect_one_email("delivered"), "Accept\n\nThanks,\nDana"))
        expect_one_email("accepted")

        [invoice] = talent.get(f"{offer_path}/invoices")["invoices"]
        talent.post(f"/invoices/{invoice['id']}/send", {})
        expect_one_email("invoice")

        talent.post(f"{offer_path}/steps/confirm-paid", {})
        expect_one_email("paid")
        assert talent.get(offer_path)["status"] == "COMPLETED"

    pages = {is_dark: new_page(PHONE_WIDTH, dark=is_dark) for is_dark in (False, True)}
    for index, message in enumerate(messages):
        page = pages[index % 2 == 1]
        page.set_content(get_part_text(message, "html"))
        assert not INTERNAL_VOCABULARY.search(page.inner_text("body"))
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE_WIDTH
        if directory := os.environ.get("SCREENSHOTS"):
            page.screenshot(path=Path(directory) / f"email-{index + 1}.png", full_page=True)
