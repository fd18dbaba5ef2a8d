import json
import shutil

import pytest
from click.testing import CliRunner

from tests.support.booking_driver import build_stripe_settings
from tests.support.fake_models import FakeOpenAI, ModelReply
from tests.support.fake_stripe import FakeStripe
from tests.support.fake_twilio import FakeTwilio
from tests.support.mail_servers import Dovecot, SmtpServer
from zagent.cli import main
from zagent.domain.channels.channels import Inbox
from zagent.gateways.encryption import encrypt_secret
from zagent.store.channels.mail import inboxes

PUBLIC_SETTINGS = {"public_url": "https://deals.example.com", "mail_from": "deals@example.com"}


@pytest.fixture
def cli(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def invoke_cli(*arguments, env=None, **settings):
        all_settings = {"data_dir": tmp_path, **settings}
        variables = {
            f"Z_AGENT_{name.upper()}": str(value) for name, value in all_settings.items() if value
        }
        return CliRunner().invoke(
            main, arguments, env=variables | (env or {}), catch_exceptions=False
        )

    return invoke_cli


@pytest.fixture
def doctor(cli):
    """Runs `zagent doctor --json` and returns the exit code and the checks by name."""

    def run_doctor(**settings):
        result = cli("doctor", "--json", **settings)
        report = json.loads(result.stdout)
        assert report["ok"] == (result.exit_code == 0)
        return result.exit_code, {check["name"]: check for check in report["checks"]}

    return run_doctor


def filter_checks_by_status(checks, check_status):
    return {name for name, check in checks.items() if check["status"] == check_status}


def build_twilio_settings(fake):
    return {
        "twilio_account_sid": fake.account_sid,
        "twilio_auth_token": fake.auth_token,
        "twilio_from": fake.number,
        "twilio_base_url": fake.url,
    }


def test_the_defaults_pass_and_report_disabled_services(cli, doctor, database_url):
    cli("accounts", "add", "Mara", "--role", "talent", database_url=database_url)
    exit_code, checks = doctor(database_url=database_url)
    assert (exit_code, filter_checks_by_status(checks, "off")) == (
        0,
        {"model", "smtp", "imap", "sms", "stripe"},
    )
    assert "up to date" in checks["store"]["detail"]
    assert "Z_AGENT_SMTP_URL" in cli("doctor").stdout


def test_every_service_is_tried_and_nothing_is_sent(doctor):
    reply = ModelReply(calls=[("answer", {"greeting": "Hello"})])
    with (
        SmtpServer(login=("us", "pw")) as smtp,
        Dovecot() as imap,
        FakeTwilio() as twilio,
        FakeStripe() as stripe,
        FakeOpenAI(lambda _: reply) as model,
    ):
        service_settings = (
            build_twilio_settings(twilio) | build_stripe_settings(stripe) | PUBLIC_SETTINGS
        )
        exit_code, checks = doctor(
            env=model.env,
            model=model.model,
            smtp_url=smtp.url,
            imap_url=imap.build_url(),
            **service_settings,
        )
    assert (exit_code, filter_checks_by_status(checks, "ok")) == (0, set(checks))
    assert (smtp.received, twilio.sent, stripe.objects) == ([], [], {})


def test_each_failing_service_is_named_with_its_fix_and_no_secret(doctor):
    with (
        SmtpServer(login=("us", "pw")) as smtp,
        FakeTwilio() as twilio,
        FakeStripe() as stripe,
        FakeOpenAI(lambda _: ModelReply("I call no tools.")) as model,
    ):
        invalid_credentials = {
            "twilio_auth_token": "hunter2",
            "stripe_secret_key": "sk_test_hunter2",
        }
        service_settings = (
            build_twilio_settings(twilio)
            | build_stripe_settings(stripe)
            | PUBLIC_SETTINGS
            | invalid_credentials
        )
        smtp_url = smtp.url.replace("pw", "hunter2")
        exit_code, checks = doctor(
            env=model.env, model=model.model, smtp_url=smtp_url, **service_settings
        )
    assert (exit_code, filter_checks_by_status(checks, "failed")) == (
        1,
        {"model", "smtp", "sms", "stripe"},
    )
    assert all(
        "Z_AGENT_" in checks[name]["fix"] for name in filter_checks_by_status(checks, "failed")
    )
    assert "hunter2" not in json.dumps(checks)


def test_mail_with_a_localhost_public_url_fails(doctor):
    with SmtpServer() as smtp:
        exit_code, checks = doctor(smtp_url=smtp.url, mail_from="deals@example.com")
    assert (exit_code, filter_checks_by_status(checks, "failed")) == (1, {"public_url"})


def test_a_data_directory_that_is_a_file_fails_the_store_and_the_media(doctor, tmp_path):
    (file := tmp_path / "file").touch()
    exit_code, checks = doctor(data_dir=file)
    assert (exit_code, filter_checks_by_status(checks, "failed")) == (1, {"store", "media"})


@pytest.mark.parametrize(
    ("settings", "name", "words"),
    [
        ({"stripe_secret_key": "sk"}, "settings", "Z_AGENT_STRIPE_WEBHOOK_SECRET"),
        ({"smtp_url": "not a url", **PUBLIC_SETTINGS}, "smtp", "smtps://"),
        ({"media_url": "folder"}, "media", "s3://"),
        ({"model": "nameless"}, "model", "provider:model"),
    ],
)
def test_a_setting_that_cannot_be_used_exits_with_2(doctor, settings, name, words):
    exit_code, checks = doctor(**settings)
    assert (exit_code, checks[name]["status"]) == (2, "invalid")
    assert words in checks[name]["detail"]


def test_a_second_machine_needs_the_same_media_and_secret_key(
    doctor, create_harness, postgres, tmp_path
):
    database_url = postgres.create_database()
    first_directory = create_harness(database_url=database_url, polling=True).settings.data_dir
    second_directory = tmp_path / "second"

    def list_failed_checks(**settings):
        _, checks = doctor(data_dir=second_directory, database_url=database_url, **settings)
        return filter_checks_by_status(checks, "failed")

    assert list_failed_checks() == {"media", "secret_key"}
    secret_key = (first_directory / "secret.key").read_text()
    assert list_failed_checks(secret_key=secret_key) == {"media"}
    shutil.rmtree(second_directory / "media")
    (second_directory / "media").symlink_to(first_directory / "media")
    assert list_failed_checks(secret_key=secret_key) == set()


def test_a_key_that_cannot_decrypt_a_mailbox_login_fails(doctor, harness):
    inbox = Inbox("inbox_1", harness.create_talent().id, "imap.example", "mara", "Deals")
    inbox.sealed_url = encrypt_secret(harness.settings, "imaps://mara:pw@imap.example")
    harness.write(inboxes.insert, inbox)

    assert doctor(data_dir=harness.settings.data_dir)[0] == 0
    exit_code, checks = doctor(data_dir=harness.settings.data_dir, secret_key="k" * 32)
    assert (exit_code, "1 of 1" in checks["secret_key"]["detail"]) == (1, True)
