from tests.support.harness import MANDATE, build_terms
from tests.support.mail_driver import BRAND_ADDRESS, PUBLIC_ADDRESS, build_email, build_reply_email


def test_banned_client_in_an_email_subject_goes_to_the_talent(create_mail_driver):
    mail_driver = create_mail_driver(stub_models=True)
    mail_driver.talent.put("/mandate", {**MANDATE, "banned_brands": ["Acme"]})
    queue_reply = mail_driver.harness.models.queue_reply
    queue_reply("persona", "visitor", "What is your budget?")
    mail_driver.send_email(build_email(BRAND_ADDRESS, PUBLIC_ADDRESS, "One Reel?", "Acme launch"))
    queue_reply("persona", "visitor", "", ("propose_terms", {"terms": build_terms()}))
    queue_reply("persona", "visitor", "I will check.")

    mail_driver.send_email(
        build_reply_email(mail_driver.get_last_email_to(BRAND_ADDRESS), "$2,800.", quote=False)
    )

    assert "mentioned Acme" in mail_driver.talent.list_decisions()[0]["text"]
    assert mail_driver.host.find_offer() is None
    assert "banned" not in mail_driver.get_last_email_to(BRAND_ADDRESS).body
