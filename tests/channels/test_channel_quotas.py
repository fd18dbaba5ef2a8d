"""Sets each quota of the email and SMS channels to 0, and checks the refusal."""

from tests.support.harness import build_terms
from tests.support.mail_driver import BRAND_ADDRESS, TALENT_ADDRESS, build_email
from zagent.actions.agreements import signing_links
from zagent.actions.channels.mail import handover, mailbox_connecting
from zagent.actions.channels.sms import phones


def test_each_channel_refuses_over_its_quota(create_mail_driver, monkeypatch):
    driver = create_mail_driver(
        twilio_account_sid="AC1",
        twilio_auth_token="token",
        twilio_from="+12025550100",
        twilio_base_url="http://127.0.0.1:9",
    )
    talent = driver.talent
    deal = driver.harness.create_deal(talent, driver.harness.create_brand(email=BRAND_ADDRESS))
    deal.visitor.propose(build_terms())
    deal.host.approve()
    monkeypatch.setattr(phones, "MAX_CODES_PER_DAY", 0)
    monkeypatch.setattr(mailbox_connecting, "MAX_CONNECTS_PER_HOUR", 0)
    monkeypatch.setattr(handover, "MAX_HANDOVERS_PER_DAY", 0)
    monkeypatch.setattr(signing_links, "MAX_RESENT_LINKS_PER_DAY", 0)
    inbox = {"host": "127.0.0.1", "username": "u", "password": "p", "label": "Brands"}
    email = build_email(
        TALENT_ADDRESS, "kit@other.example.com", "Hi", Cc=driver.get_private_address()
    )

    responses = {
        "phone codes": driver.request_page(
            talent, "/account/channels/phone", {"phone": "+12025550142"}
        ),
        "attempts": driver.request_page(talent, "/account/channels/label", inbox),
        "hand-overs": driver.post_email(email),
        "new links": talent.request("POST", f"/offers/{deal.host.find_offer()['id']}/signing-link"),
    }

    for label, response in responses.items():
        assert response.is_client_error and f"limit is 0 {label}" in response.text, label
