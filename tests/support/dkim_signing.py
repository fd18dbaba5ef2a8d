"""A stub DNS resolver, and DKIM signing with a key that it serves."""

import base64
from email import message_from_bytes
from email.utils import parseaddr
from functools import cache

lazy import dkim
lazy from cryptography.hazmat.primitives import serialization
lazy from cryptography.hazmat.primitives.asymmetric import rsa

SIGNED_HEADERS = (
    "from",
    "to",
    "cc",
    "reply-to",
    "subject",
    "message-id",
    "in-reply-to",
    "references",
)


class StubResolver:
    """Serves `records`, which maps a name to a TXT record or to an exception to raise."""

    def __init__(self):
        self.records, self.queried_names = {}, []

    def resolve_txt(self, name, timeout):
        self.queried_names.append(name)
        record = self.records.get(name)
        if isinstance(record, Exception):
            raise record
        return [record] if record else []


@cache
def _generate_key_pair():
    key = rsa.generate_private_key(65537, 1024)
    private_key = key.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.TraditionalOpenSSL,
        serialization.NoEncryption(),
    )
    public_key = key.public_key().public_bytes(
        serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
    )
    return private_key, b"v=DKIM1; k=rsa; p=" + base64.b64encode(public_key)


def sign_email(resolver, raw_email, domain=None, headers=SIGNED_HEADERS, **options):
    """Sign `raw_email` as `domain`, by default From's, and publish the key in `resolver`.

    An app's resolver is `harness.dns`. `options` are passed to `dkim.sign`.
    """
    domain = domain or parseaddr(message_from_bytes(raw_email)["From"])[1].rpartition("@")[2]
    private_key, resolver.records[f"test._domainkey.{domain}"] = _generate_key_pair()
    signature = dkim.sign(
        raw_email, b"test", domain.encode(), private_key, include_headers=headers, **options
    )
    return signature + raw_email
