"""Real SMTP and IMAP servers on loopback. Use each as a context manager."""

import grp
import imaplib
import os
import pwd
import shutil
import socket
import ssl
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from imap_tools.utils import encode_folder

from tests.support import prerequisites
from zagent.gateways.mail.inbound import parse_mail


class Certificate:
    """A self-signed certificate for 127.0.0.1, trusted only by `create_client_context()`."""

    def __init__(self, directory):
        self.file, self.key = directory / "cert.pem", directory / "key.pem"
        options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
        san_arguments = ["-addext", "subjectAltName=IP:127.0.0.1"]
        output_arguments = ["-keyout", self.key, "-out", self.file]
        command = [
            prerequisites.require_program("openssl"),
            *options.split(),
            *san_arguments,
            *output_arguments,
        ]
        subprocess.run(command, check=True, capture_output=True)

    def create_client_context(self):
        return ssl.create_default_context(cafile=self.file)

    def create_server_context(self):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.file, self.key)
        return context


@dataclass(frozen=True)
class ReceivedEmail:
    sender: str
    recipients: list[str]
    raw: bytes

    @property
    def mail(self):
        return parse_mail(self.raw)


class SmtpServer:
    """Records emails in `received`. `stop()` then `start()` simulates an outage on the same port.

    `rejections` maps a recipient to an SMTP reply such as "550 No such user". `data_reply` is the
    reply to the DATA command, and `sender_reply` the reply to MAIL FROM.
    """

    def __init__(self, *, login=None, certificate=None, implicit_tls=False, max_bytes=2**25):
        self.port = prerequisites.find_free_port()
        self.received, self.rejections, self.data_reply = [], {}, "250 OK"
        self.sender_reply = "250 OK"
        self._login, self._controller = login, None
        self._options = {"data_size_limit": max_bytes}
        if certificate:
            self._options["ssl_context" if implicit_tls else "tls_context"] = (
                certificate.create_server_context()
            )
        if login:
            self._options |= {"authenticator": self._authenticate, "auth_require_tls": False}
        credentials = ":".join(quote(part, safe="") for part in login) + "@" if login else ""
        self.url = f"{'smtps' if implicit_tls else 'smtp'}://{credentials}127.0.0.1:{self.port}"

    def start(self):
        self._controller = Controller(
            self, hostname="127.0.0.1", port=self.port, server_hostname="test", **self._options
        )
        self._controller.start()
        return self

    def stop(self, *_):
        if self._controller:
            self._controller.stop()
            self._controller = None

    __enter__, __exit__ = start, stop

    def list_emails_to(self, address):
        return [email.mail for email in self.received if address in email.recipients]

    def _authenticate(self, server, session, envelope, mechanism, data):
        credentials = (data.login.decode(), data.password.decode())
        return AuthResult(success=credentials == self._login, handled=False)

    async def handle_MAIL(self, server, session, envelope, address, options):
        if self.sender_reply.startswith("250"):
            envelope.mail_from = address
        return self.sender_reply

    async def handle_RCPT(self, server, session, envelope, address, options):
        if self._login and not session.authenticated:
            return "530 Authentication required"
        if address in self.rejections:
            return self.rejections[address]
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if self.data_reply.startswith("250"):
            self.received.append(
                ReceivedEmail(envelope.mail_from, envelope.rcpt_tos, envelope.content)
            )
        return self.data_reply


DOVECOT_CONFIG = """
base_dir = {home}/run
state_dir = {home}/state
log_path = {home}/log
protocols = imap
listen = 127.0.0.1
{tls}
disable_plaintext_auth = no
auth_failure_delay = 0
default_login_user = {user}
default_internal_user = {user}
default_internal_group = {group}
first_valid_uid = 1
first_valid_gid = 0
mail_location = maildir:~/Maildir:LAYOUT=fs
mail_fsync = never
passdb {{
  driver = static
  mechanisms = plain
  args = password={password}
}}
userdb {{
  driver = static
  args = uid={uid} gid={gid} home={home}/users/%u
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {port}
  }}
  inet_listener imaps {{
    port = {tls_port}
  }}
}}
"""


OAUTH_PASSDB = """
auth_mechanisms = plain xoauth2
passdb {{
  driver = oauth2
  mechanisms = xoauth2
  args = {home}/oauth2.conf
}}
"""
OAUTH_CONFIG = """
introspection_mode = post
introspection_url = {url}
username_attribute = email
active_attribute = active
active_value = true
"""


class Dovecot:
    """An IMAP server on which any user name can log in with `password` and has its own mailbox."""

    password = "p@ss/word"

    def __init__(self, certificate=None, introspection_url=None):
        """With `introspection_url`, XOAUTH2 tokens are checked at that endpoint."""
        self._certificate, self._introspection_url = certificate, introspection_url
        self.port = prerequisites.find_free_port()
        self.tls_port = prerequisites.find_free_port() if certificate else 0

    def __enter__(self):
        executable_path = prerequisites.require_program("dovecot", "/usr/sbin")
        # Dovecot does not handle mail as root, and other users cannot access pytest's directories.
        owner = pwd.getpwuid(os.getuid()) if os.getuid() else pwd.getpwnam("nobody")
        self._home_directory = home = Path(tempfile.mkdtemp(prefix="dovecot-"))
        os.chown(home, owner.pw_uid, -1)
        tls_config = "ssl = no"
        if self._certificate:
            tls_config = f"ssl_cert = <{self._certificate.file}\nssl_key = <{self._certificate.key}"
        config = DOVECOT_CONFIG.format(
            home=home,
            tls=tls_config,
            user=owner.pw_name,
            group=grp.getgrgid(owner.pw_gid).gr_name,
            uid=owner.pw_uid,
            gid=owner.pw_gid,
            password=self.password,
            port=self.port,
            tls_port=self.tls_port,
        )
        if self._introspection_url:
            (home / "oauth2.conf").write_text(OAUTH_CONFIG.format(url=self._introspection_url))
            config = OAUTH_PASSDB.format(home=home) + config
        (home / "dovecot.conf").write_text(config)
        self._process = subprocess.Popen([executable_path, "-F", "-c", home / "dovecot.conf"])
        for _ in range(500):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.port)) == 0:
                    return self
            time.sleep(0.02)
        self.__exit__()
        raise RuntimeError("Dovecot did not start: see its error output.")

    def __exit__(self, *_):
        self._process.terminate()
        self._process.wait()
        shutil.rmtree(self._home_directory, ignore_errors=True)

    def build_url(self, mailbox="", *, user="agent", scheme="imap"):
        port = self.tls_port if scheme == "imaps" else self.port
        credentials = f"{quote(user, safe='')}:{quote(self.password, safe='')}"
        return f"{scheme}://{credentials}@127.0.0.1:{port}/{quote(mailbox)}"

    def connect_client(self, user="agent"):
        client = imaplib.IMAP4("127.0.0.1", self.port, timeout=20)
        client.login(user, self.password)
        return client

    def deliver(self, raw_email, mailbox="INBOX", *, user="agent"):
        """Append `raw_email` to `mailbox`, creating the mailbox if necessary."""
        with self.connect_client(user) as client:
            client.create(encode_folder(mailbox))
            status, detail = client.append(encode_folder(mailbox), None, None, raw_email)
            assert status == "OK", detail
