import pytest

from tests.support.email_snapshots import assert_email_matches_snapshot, parse_received_email
from tests.support.mail_driver import BRAND_ADDRESS, FROM_ADDRESS, SITE_URL, MailDriver
from tests.support.mail_servers import SmtpServer


@pytest.fixture
def smtp():
    with SmtpServer() as server:
        yield server


@pytest.fixture
def create_mail_driver(smtp, create_harness):
    def build_mail_driver(**options):
        settings = {
            "smtp_url": smtp.url,
            "mail_from": FROM_ADDRESS,
            "public_url": SITE_URL,
            **options,
        }
        return MailDriver(create_harness(**settings), smtp)

    return build_mail_driver


@pytest.fixture
def mail_driver(create_mail_driver):
    return create_mail_driver()


@pytest.fixture
def check_email(smtp):
    def assert_last_email_matches(name, address=BRAND_ADDRESS, harness=None, containing=""):
        if harness:
            harness.advance_time(seconds=10)
        assert_email_matches_snapshot(
            name, parse_received_email(smtp, address, containing=containing)
        )

    return assert_last_email_matches
