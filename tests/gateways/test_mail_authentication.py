import base64
import time

import dkim
import pytest
from nacl.signing import SigningKey

from tests.support.dkim_signing import SIGNED_HEADERS, StubResolver, sign_email
from tests.support.mail_driver import PUBLIC_ADDRESS, build_email
from zagent.domain.core.errors import TransientError
from zagent.gateways.mail import authentication
from zagent.gateways.mail.authentication import authenticate_sender

SENDER = "dana@nimbus.co.uk"
EMAIL = build_email(f"Dana <{SENDER}>", PUBLIC_ADDRESS, "We offer $2,000.")
DMARC_PASS = "dmarc=pass (p=NONE) header.from=nimbus.co.uk"


@pytest.fixture
def resolver():
    return StubResolver()


@pytest.mark.parametrize(
    ("options", "expected_status"),
    [
        ({}, "dkim"),
        ({"canonicalize": (b"relaxed", b"relaxed")}, "dkim"),
        ({"domain": "mail.nimbus.co.uk"}, "dkim"),
        ({"domain": "other.co.uk"}, "unaligned"),
        ({"domain": "co.uk"}, "unaligned"),
        ({"signature_algorithm": b"rsa-sha1"}, "weak_signature"),
        ({"length": True}, "weak_signature"),
        ({"headers": ("from", "subject", "message-id")}, "unsigned_headers"),
        ({"headers": ("from", "to", "message-id")}, "unsigned_headers"),
    ],
)
def test_only_an_aligned_and_complete_signature_passes(resolver, options, expected_status):
    signed_email = sign_email(resolver, EMAIL, **options)

    assert authenticate_sender(signed_email, SENDER, resolver) == expected_status


def test_a_microsoft_365_signature_passes_only_with_a_trusted_spf_result(resolver):
    headers = ("from", "date", "subject", "message-id", "content-type", "mime-version")
    signed_email = sign_email(resolver, EMAIL, headers=headers)
    result = f"Authentication-Results: mx.ours.test; {DMARC_PASS}; spf=pass smtp.mailfrom="

    statuses = [
        authenticate_sender(
            f"{result}{sender}\n".encode() + signed_email, SENDER, resolver, ["mx.ours.test"]
        )
        for sender in (SENDER, "eve@other.test")
    ]

    assert statuses == ["dmarc", "unsigned_headers"]


def test_an_altered_email_fails(resolver):
    signed_email = sign_email(resolver, EMAIL, headers=("from", "to", "subject", "message-id"))
    expected_statuses = {
        signed_email.replace(b"2,000", b"9,000"): "invalid_signature",
        b"Cc: eve@evil.test\n" + signed_email: "unsigned_headers",
        b"In-Reply-To: <1@a.test>\n" + signed_email: "unsigned_headers",
        b"References: <1@a.test>\n" + signed_email: "unsigned_headers",
        b"From: ceo@nimbus.co.uk\n" + signed_email: "ambiguous_headers",
        b"Subject: We withdraw\n" + signed_email: "ambiguous_headers",
        b"X-Note: a\rFrom: ceo@nimbus.co.uk\n" + signed_email: "ambiguous_headers",
        signed_email.replace(b"From: ", b"From: ceo@nimbus.co.uk, "): "ambiguous_headers",
        b"DKIM-Signature: ;;=\xff\n" + EMAIL: "unaligned",
    }

    assert {
        email: authenticate_sender(email, SENDER, resolver) for email in expected_statuses
    } == expected_statuses


def test_one_valid_signature_among_several_suffices(resolver):
    key = SigningKey.generate()
    public_key = base64.b64encode(bytes(key.verify_key))
    resolver.records["ed._domainkey.nimbus.co.uk"] = b"v=DKIM1; k=ed25519; p=" + public_key
    signature = dkim.sign(
        EMAIL,
        b"ed",
        b"nimbus.co.uk",
        base64.b64encode(bytes(key)),
        signature_algorithm=b"ed25519-sha256",
        include_headers=SIGNED_HEADERS,
    )
    signed_email = sign_email(resolver, sign_email(resolver, signature + EMAIL), "mailer.test")
    resolver.records["test._domainkey.nimbus.co.uk"] = b"v=DKIM1; p="

    assert authenticate_sender(signed_email, SENDER, resolver) == "dkim"


def test_dns_decides_strict_alignment_and_test_mode_and_a_timeout_is_no_forgery(resolver):
    subdomain_email = sign_email(resolver, EMAIL, "mail.nimbus.co.uk")
    signed_email, key_name = sign_email(resolver, EMAIL), "test._domainkey.nimbus.co.uk"
    assert authenticate_sender(EMAIL, SENDER, resolver) == "unsigned"
    assert resolver.queried_names == []

    resolver.records["_dmarc.nimbus.co.uk"] = b"v=DMARC1; p=reject; adkim=s"
    assert authenticate_sender(subdomain_email, SENDER, resolver) == "unaligned"
    resolver.records[key_name] += b"; t=y"
    assert authenticate_sender(signed_email, SENDER, resolver) == "weak_signature"
    resolver.records[key_name] = TransientError("No answer.")
    assert authenticate_sender(signed_email, SENDER, resolver) == "dns_unavailable"


def test_lookups_share_one_timeout(resolver, monkeypatch):
    signed_email, timeouts = sign_email(resolver, sign_email(resolver, EMAIL)), []

    def resolve_slowly(name, timeout):
        timeouts.append(timeout)
        time.sleep(timeout)
        raise TransientError("No answer.")

    monkeypatch.setattr(authentication, "DNS_TIMEOUT_SECONDS", 0.01)
    resolver.resolve_txt = resolve_slowly

    assert authenticate_sender(signed_email, SENDER, resolver) == "dns_unavailable"
    assert timeouts == [0.01]


@pytest.mark.parametrize(
    ("headers", "has_defective_signature", "expected_status"),
    [
        ([f"mx.ours.test;\n {DMARC_PASS}"], False, "dmarc"),
        ([f"mx.evil.test; {DMARC_PASS}"], False, "unsigned"),
        (["mx.ours.test; dmarc=pass header.from=evil.test"], False, "unsigned"),
        (["mx.ours.test; spf=none", f"mx.ours.test; {DMARC_PASS}"], False, "unsigned"),
        (["mx.ours.test; ((", f"mx.ours.test; {DMARC_PASS}"], False, "unsigned"),
        ([f"mx.ours.test; {DMARC_PASS}"], True, "weak_signature"),
        ([f"mx.ours.test; spf=pass smtp.mailfrom={SENDER}; {DMARC_PASS}"], True, "dmarc"),
    ],
)
def test_only_a_configured_servers_topmost_result_is_trusted(
    resolver, headers, has_defective_signature, expected_status
):
    email = sign_email(resolver, EMAIL, length=True) if has_defective_signature else EMAIL
    email = "".join(f"Authentication-Results: {value}\n" for value in headers).encode() + email

    assert authenticate_sender(email, SENDER, resolver, ["mx.ours.test"]) == expected_status
    assert authenticate_sender(email, SENDER, resolver) != "dmarc"
