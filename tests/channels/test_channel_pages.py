import re

from tests.support.browser import PHONE_WIDTH, assert_accessible, save_screenshot
from tests.support.fake_twilio import FakeTwilio
from tests.support.mail_driver import (
    BRAND_ADDRESS,
    PUBLIC_ADDRESS,
    build_email,
    build_forwarded_email,
    extract_link_path,
)
from zagent.actions.accounts.credentials import issue_session
from zagent.web.client import SESSION_COOKIE

AGENCY = "desk@northstar.example.com"


def open_signed_in_page(mail_driver, new_page, person, path, *args, **options):
    page, harness = new_page(*args, **options), mail_driver.harness
    session = harness.write(issue_session, person.id)
    page.context.add_cookies([{"name": SESSION_COOKIE, "value": session, "url": harness.url}])
    page.goto(harness.url + path)
    return page


def test_a_talent_confirms_their_phone_and_sets_quiet_hours(create_mail_driver, new_page):
    with FakeTwilio() as twilio:
        mail_driver = create_mail_driver(
            twilio_account_sid=twilio.account_sid,
            twilio_auth_token=twilio.auth_token,
            twilio_from=twilio.number,
            twilio_base_url=twilio.url,
        )
        page = open_signed_in_page(
            mail_driver, new_page, mail_driver.talent, "/account/channels", PHONE_WIDTH, allow=[422]
        )
        assert page.input_value("#public-address") == PUBLIC_ADDRESS
        page.get_by_text("Connect with an app password").click()
        assert_accessible(page)
        save_screenshot(page, "channels")

        page.get_by_label("Mobile number").fill("+1 415 555 2671")
        page.get_by_role("button", name="Text me a code").click()
        page.get_by_label("Code sent to").fill("1")
        page.get_by_role("button", name="Confirm number").click()
        page.locator("#code-error").wait_for()
        save_screenshot(page, "channels-error")
        mail_driver.harness.drain()
        page.get_by_label("Code sent to").fill(re.search(r"\d{6}", twilio.sent[0][1])[0])
        page.get_by_role("button", name="Confirm number").click()

        assert page.get_by_label("Time zone", exact=True).input_value() == "America/Los_Angeles"
        page.get_by_label("Quiet from").select_option("22")
        page.get_by_role("button", name="Save quiet hours").click()
        page.get_by_text("Your quiet hours are saved.").wait_for()
        assert page.get_by_label("Quiet from").input_value() == "22"
        page.set_viewport_size({"width": 1280, "height": 800})
        save_screenshot(page, "channels-done")


def test_an_agency_assigns_a_lead(mail_driver, new_page):
    agency = mail_driver.create_agency(AGENCY)
    page = open_signed_in_page(
        mail_driver, new_page, agency, "/dashboard/leads", PHONE_WIDTH, dark=True
    )
    save_screenshot(page, "leads-empty")
    private_address = mail_driver.get_private_address(agency)
    mail_driver.send_email(
        build_forwarded_email(
            AGENCY, private_address, "", "Ty <ty@orbit.example.com>", "<b>Hi</b> " * 60
        )
    )
    mail_driver.send_email(build_forwarded_email(AGENCY, private_address, "Good fit for Mara"))
    page.reload()
    assert_accessible(page)
    save_screenshot(page, "leads")

    page.get_by_label("Talent").first.select_option(label="Mara Vale")
    page.get_by_role("button", name="Assign").first.click()
    page.get_by_role("link", name="Assigned").click()
    page.set_viewport_size({"width": 1280, "height": 800})
    save_screenshot(page, "leads-assigned")
    page.get_by_role("link", name="Review reply").click()
    page.get_by_text("New lead: Dana Lee").first.wait_for()
    save_screenshot(page, "lead-room")


def test_a_guest_unsubscribes_from_the_link_in_a_mail(mail_driver, new_page):
    mail_driver.send_email(build_email(BRAND_ADDRESS, PUBLIC_ADDRESS, "Hello"))
    page, body = new_page(PHONE_WIDTH), mail_driver.get_last_email_to(BRAND_ADDRESS).body
    page.goto(mail_driver.harness.url + extract_link_path(body, "/mail/open"))
    assert_accessible(page)
    save_screenshot(page, "door")

    page.goto(mail_driver.harness.url + extract_link_path(body, "/unsubscribe"))
    page.get_by_role("button", name="Unsubscribe").click()

    page.get_by_text("You are unsubscribed").wait_for()
    save_screenshot(page, "unsubscribed")


def test_an_agency_cannot_see_a_talents_private_address(mail_driver):
    agency = mail_driver.create_agency(AGENCY)
    agency.headers["X-Acting-For"] = mail_driver.talent.handle

    assert mail_driver.request_page(agency, "/account/channels").status_code == 403
