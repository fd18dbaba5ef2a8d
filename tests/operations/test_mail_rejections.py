import pytest

from tests.operations.operator_helpers import create_operator_client
from tests.support.mail_driver import FROM_ADDRESS, SITE_URL
from tests.support.mail_servers import SmtpServer
from zagent.actions.operations.pruning import start_pruning_schedule
from zagent.store.channels.rejections import mail_rejections

DASHBOARD = "/z-agent/ops"


@pytest.fixture
def operator(create_harness, database_url):
    with SmtpServer() as smtp:
        smtp.rejections["mara@example.com"] = "550 <Mara@example.com>: no such user"
        yield create_operator_client(
            create_harness(
                database_url=database_url,
                smtp_url=smtp.url,
                mail_from=FROM_ADDRESS,
                public_url=SITE_URL,
            )
        )


def request_sign_in_link(harness):
    harness.create_brand().post("/sign-in", {"email": "mara@example.com"})


def test_a_refused_sign_in_link_is_listed_without_the_local_part(operator):
    operator.harness.create_talent(email="mara@example.com")
    assert "No failures" in operator.fetch_texts(DASHBOARD, "#services dd")[0]

    request_sign_in_link(operator.harness)

    assert operator.fetch_texts(DASHBOARD, "#services dd")[0] == "1 refused"
    [row] = operator.fetch_texts(DASHBOARD, "#rejections li")
    assert "Sign-in link to an address at example.com" in row
    assert "550 <…@example.com>: no such user" in row


def test_a_rejection_expires_after_seven_days(operator):
    harness = operator.harness
    harness.create_talent(email="mara@example.com")
    request_sign_in_link(harness)

    harness.write(start_pruning_schedule)
    harness.advance_time(days=8)

    assert operator.fetch_texts(DASHBOARD, "#rejections li") == []
    request_sign_in_link(harness)
    assert len(harness.write(lambda tx: mail_rejections.fetch_all(tx, mail_rejections.select))) == 1
