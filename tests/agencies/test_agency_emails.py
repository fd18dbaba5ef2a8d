import pytest

from tests.agencies.roster_helpers import (
    HEADER,
    MARA,
    create_agency,
    get_roster_by_handle,
    import_roster,
)
from tests.support.mail_driver import FROM_ADDRESS, SITE_URL
from tests.support.mail_servers import SmtpServer
from zagent.actions.channels.subscriptions import set_muted


@pytest.fixture
def smtp():
    with SmtpServer() as server:
        yield server


@pytest.fixture
def agency(smtp, create_harness):
    return create_agency(
        create_harness(smtp_url=smtp.url, mail_from=FROM_ADDRESS, public_url=SITE_URL)
    )


def test_an_import_mails_nobody_and_an_invitation_has_the_claim_link(agency, smtp):
    import_roster(agency, HEADER + MARA)
    assert smtp.list_emails_to("mara@example.com") == []

    assert agency.post("/roster/mara-vale/invite")["invited_at"]

    [mail] = smtp.list_emails_to("mara@example.com")
    assert mail.subject == "Northlight has set up an account for you"
    assert f"{SITE_URL}/sign-in/zl_" in mail.body


def test_invitations_stop_at_two_a_day_and_at_an_unsubscribe(agency, smtp):
    agency.post("/roster", {"name": "Mara Vale"})
    assert agency.post("/roster/mara-vale/invite", status=409)["code"] == "email_needed"
    agency.post("/roster/mara-vale/invite", {"email": "mara@example.com"})
    agency.harness.write(set_muted, "mara@example.com", True)

    agency.post("/roster/mara-vale/invite")
    agency.post("/roster/mara-vale/invite", status=429)

    assert len(smtp.list_emails_to("mara@example.com")) == 1
    assert get_roster_by_handle(agency)["mara-vale"]["email"] == "mara@example.com"


def test_a_request_is_mailed_once(agency, smtp):
    jo = agency.harness.create_talent("Jo Park", email="jo@example.com")

    for _ in range(2):
        agency.post("/roster/requests", {"handle": jo.handle})

    [mail] = smtp.list_emails_to("jo@example.com")
    assert mail.subject == "Northlight asks to act for you"
