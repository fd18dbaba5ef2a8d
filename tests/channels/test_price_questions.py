"""What the first email says to a brand that asks for a price."""

from tests.support.email_snapshots import get_part_text, parse_received_email
from tests.support.harness import build_terms
from tests.support.mail_driver import BRAND_ADDRESS, PUBLIC_ADDRESS, build_email
from tests.support.media_kits import MEDIA_KIT


def ask_for_price(mail_driver, smtp):
    mail_driver.talent.put("/media-kit", MEDIA_KIT | {"packages": []})
    mail_driver.send_email(build_email(BRAND_ADDRESS, PUBLIC_ADDRESS, "What is a fitness Reel?"))
    mail_driver.harness.advance_time(seconds=20)
    assert len(mail_driver.list_emails_to(BRAND_ADDRESS)) == 1
    return get_part_text(parse_received_email(smtp, BRAND_ADDRESS), "plain")


def test_without_a_model_an_unpublished_ask_is_not_emailed(mail_driver, smtp):
    text = ask_for_price(mail_driver, smtp)

    assert "412,000 followers" in text
    assert "Mara Vale's media kit: https://" in text
    assert "$" not in text


def test_a_format_and_category_get_the_base_price_by_email(create_mail_driver, smtp):
    mail_driver = create_mail_driver(stub_models=True)
    terms = {"category": "fitness", "deliverables": build_terms()["deliverables"]}
    queue_reply = mail_driver.harness.models.queue_reply
    queue_reply("persona", "visitor", "", ("propose_terms", {"terms": terms}))
    queue_reply("persona", "visitor", "Here is the base price.\n\nWill you run it as an ad?")

    text = ask_for_price(mail_driver, smtp)

    for expected_text in "Instagram Reel: $2,800", "+25% per 30 days", "media kit: https://":
        assert expected_text in text
    assert text.partition("Best regards")[0].count("?") == 1
