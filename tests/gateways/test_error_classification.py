"""Each gateway's failures. SMTP, SMS and pages have their tables in their own test files."""

import errno
import os

import dns.exception
import dns.name
import dns.resolver
import pytest
from botocore.stub import Stubber

from tests.support.fake_stripe import FakeStripe
from tests.support.faulty_imap import FaultyImapServer
from tests.support.form_server import FormServer
from tests.support.mail_servers import Certificate
from tests.support.s3 import use_endpoint
from zagent.domain.core.errors import InvalidError, NotFoundError, PermanentError, TransientError
from zagent.gateways.mail.imap import ImapInbox
from zagent.gateways.mail.oauth import OAuthProvider
from zagent.gateways.mail.resolver import SystemResolver
from zagent.gateways.media import DamagedFileError, LocalMediaStore, S3MediaStore

pytestmark = pytest.mark.anyio
resolve_system_txt = SystemResolver.resolve_txt  # Tests replace it with a stub by default.


def respond_or_stop(server, status, body):
    """Answer every request with `status` and `body`, or refuse connections if `status` is None."""
    server.handle_request = lambda *_: (status, body)
    if status is None:
        server.stop()


@pytest.mark.parametrize(
    ("status", "details", "expected_error"),
    [
        (None, {}, TransientError),
        (400, {"code": "rate_limit"}, TransientError),
        (401, {}, TransientError),
        (403, {}, TransientError),
        (409, {"code": "idempotency_key_in_use"}, TransientError),
        (429, {"code": "lock_timeout"}, TransientError),
        (500, {"type": "api_error"}, TransientError),
        (400, {"code": "amount_too_small"}, PermanentError),
        (400, {"type": "idempotency_error"}, PermanentError),
        (402, {"type": "card_error"}, PermanentError),
        (404, {"code": "resource_missing"}, PermanentError),
    ],
)
async def test_stripe_errors_are_classified(status, details, expected_error):
    with FakeStripe() as server:
        respond_or_stop(server, status, {"error": {"message": "Refused", **details}})
        with pytest.raises(expected_error):
            await server.create_gateway().fetch_payment("cs_1")


@pytest.mark.parametrize(
    ("status", "body", "expected_error"),
    [
        (None, {}, TransientError),
        (200, {}, TransientError),
        (401, {"error": "invalid_client"}, TransientError),
        (429, {"error": "temporarily_unavailable"}, TransientError),
        (503, "Unavailable", TransientError),
        (400, {"error": "invalid_grant"}, PermanentError),
        (400, {"error": "interaction_required"}, PermanentError),
        (400, {"error": "consent_required"}, PermanentError),
    ],
)
async def test_oauth_errors_are_classified(status, body, expected_error):
    with FormServer() as server:
        provider = OAuthProvider("Test", "id", "secret", "", server.url, "", "", {})
        respond_or_stop(server, status, body)
        with pytest.raises(expected_error):
            await provider.refresh_tokens("token")


async def test_imap_errors_are_classified(tmp_path):
    certificate = Certificate(tmp_path)
    with FaultyImapServer(certificate) as server:
        url = f"imaps://user:password@127.0.0.1:{server.port}/Deals"
        inbox = ImapInbox(url, tls_context=certificate.create_client_context())
        for command, response, expected_error, expected_code in [
            ("LOGIN", "BYE", TransientError, "unavailable"),
            ("LOGIN", "NO [UNAVAILABLE] Later", TransientError, "unavailable"),
            ("LOGIN", "NO Too many simultaneous connections", TransientError, "unavailable"),
            ("LOGIN", "NO [AUTHENTICATIONFAILED] Invalid", TransientError, "bad_credentials"),
            ("EXAMINE", "NO [INUSE] Locked", TransientError, "unavailable"),
            ("UID SEARCH", "NO Failed", TransientError, "unavailable"),
            ("EXAMINE", "NO [NONEXISTENT] Unknown mailbox", PermanentError, "no_folder"),
        ]:
            server.failures = {command: response}
            with pytest.raises(expected_error) as error:
                await inbox.check()
            assert error.value.code == expected_code, response
        with pytest.raises(PermanentError, match="not a public"):
            await ImapInbox(url, public_only=True).check()


@pytest.mark.parametrize(
    ("error", "is_transient"),
    [
        (dns.exception.Timeout(), True),
        (dns.resolver.NoNameservers(), True),
        (dns.resolver.NoResolverConfiguration(), True),
        (OSError(errno.ENETUNREACH, "Unreachable"), True),
        (dns.resolver.NXDOMAIN(), False),
        (dns.resolver.NoAnswer(), False),
        (dns.resolver.YXDOMAIN(), False),
        (dns.name.LabelTooLong(), False),
        (dns.name.NameTooLong(), False),
        (dns.name.IDNAException(idna_exception=None), False),
    ],
)
def test_a_dns_error_is_transient_or_means_no_records(error, is_transient, monkeypatch):
    def raise_error(*_, **__):
        raise error

    monkeypatch.setattr(dns.resolver, "resolve", raise_error)

    if is_transient:
        with pytest.raises(TransientError):
            resolve_system_txt(SystemResolver(), "a.test", 1)
    else:
        assert resolve_system_txt(SystemResolver(), "a.test", 1) == []


@pytest.mark.parametrize(
    ("error_number", "expected_error"),
    [
        (errno.ENOSPC, TransientError),
        (errno.EACCES, TransientError),
        (errno.EROFS, TransientError),
        (errno.EIO, TransientError),
        (errno.EFBIG, PermanentError),
        (errno.EISDIR, DamagedFileError),
    ],
)
def test_local_media_errors_are_classified(error_number, expected_error, tmp_path, monkeypatch):
    def raise_error(*_):
        raise OSError(error_number, os.strerror(error_number))

    monkeypatch.setattr(os, "replace", raise_error)

    with pytest.raises(expected_error):
        LocalMediaStore(tmp_path).put(b"contract")


def test_s3_errors_are_classified(monkeypatch):
    with FormServer() as server:
        use_endpoint(monkeypatch, server.url)
        media = S3MediaStore("media")
        with Stubber(media._client) as stubber:
            for status, code, expected_error in [
                (500, "InternalError", TransientError),
                (503, "SlowDown", TransientError),
                (403, "AccessDenied", TransientError),
                (400, "ExpiredToken", TransientError),
                (404, "NoSuchBucket", TransientError),
                (400, "EntityTooLarge", PermanentError),
                (403, "InvalidObjectState", DamagedFileError),
                (404, "NoSuchKey", NotFoundError),
            ]:
                stubber.add_client_error("get_object", code, http_status_code=status)
                with pytest.raises(expected_error):
                    media.get("0" * 64)
        respond_or_stop(server, 200, "Other bytes")
        with pytest.raises(PermanentError, match="damaged"):
            media.get("0" * 64)


def test_aws_region_signs_s3_requests(monkeypatch):
    signatures = []

    def record_signature(method, path, form, headers):
        signatures.append(headers["Authorization"])
        return 404, {}

    with FormServer() as server:
        server.handle_request = record_signature
        use_endpoint(monkeypatch, server.url)
        monkeypatch.setenv("AWS_REGION", "eu-west-2")
        with pytest.raises(TransientError):
            S3MediaStore("media").get("0" * 64)
        monkeypatch.setenv("AWS_REGION", "eu west")
        with pytest.raises(InvalidError, match="InvalidRegionError"):
            S3MediaStore("media")

    assert "/eu-west-2/s3/" in signatures[0]
