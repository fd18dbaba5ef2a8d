import pytest

from tests.support.faulty_imap import FaultyImapServer
from tests.support.mail_driver import TALENT_ADDRESS, build_email
from tests.support.mail_servers import Certificate
from zagent.actions.channels.mail import inboxes
from zagent.gateways.mail import connection

FIRST_FETCH = r"UID FETCH 1 \(BODY"


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    return Certificate(tmp_path_factory.mktemp("tls"))


@pytest.fixture
def server(mail_driver, certificate, monkeypatch):
    """A server with the talent's label connected."""
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate.file))
    monkeypatch.setattr(connection, "_is_public_address", lambda address: address == "127.0.0.1")
    monkeypatch.setattr(inboxes, "MAX_FETCH_RETRIES", 3)
    with FaultyImapServer(certificate) as server:
        form = {"host": f"127.0.0.1:{server.port}", "username": "m", "password": "p", "label": "B"}
        response = mail_driver.request_page(mail_driver.talent, "/account/channels/label", form)
        assert response.status_code == 303
        yield server


@pytest.mark.parametrize(
    ("command", "response", "minutes", "lead_counts", "notice"),
    [
        ("LOGIN", "NO [UNAVAILABLE] Backend is down", 3, (0, 2), None),
        ("LOGIN", "NO [ALERT] Too many simultaneous connections. (Failure)", 3, (0, 2), None),
        ("EXAMINE", "NO [UNAVAILABLE] Backend is down", 3, (0, 2), None),
        ("LOGIN", "NO [AUTHENTICATIONFAILED] Invalid", 3, (0, 0), "no longer being read"),
        ("EXAMINE", "NO [NONEXISTENT] Unknown mailbox", 3, (0, 0), "no longer being read"),
        (FIRST_FETCH, "NO Some messages could not be FETCHed", 3, (1, 2), None),
        (FIRST_FETCH, "BYE", 3, (1, 2), None),
        (FIRST_FETCH, "NO Some messages could not be FETCHed", 10, (1, 1), "could not be read"),
        (None, None, 3, (1, 1), "could not be read"),
    ],
)
def test_an_imap_failure_is_retried_or_reported(
    mail_driver, server, command, response, minutes, lead_counts, notice
):
    """`lead_counts` are during and after the failure. With no `command`, an email is malformed."""
    server.emails = [
        build_email(f"dana@{brand}.example.com", TALENT_ADDRESS, "One Reel?") for brand in "ab"
    ]
    if command:
        server.failures[command] = response
    else:
        server.emails[0] = b"This is no email.\r\n"

    mail_driver.harness.advance_time(minutes=minutes)
    lead_count_during_failure = len(mail_driver.list_deal_rooms())
    server.failures.clear()
    mail_driver.harness.advance_time(minutes=3)

    assert (lead_count_during_failure, len(mail_driver.list_deal_rooms())) == lead_counts
    bodies = " ".join(mail.body for mail in mail_driver.list_emails_to(TALENT_ADDRESS))
    for text in ("no longer being read", "could not be read"):
        assert bodies.count(text) == (text == notice)
