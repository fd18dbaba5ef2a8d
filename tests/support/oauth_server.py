"""A loopback OAuth provider, and an SMTP server that accepts its access tokens."""

import json
import secrets
import threading
from base64 import b64decode, urlsafe_b64encode
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from aiosmtpd.smtp import AuthResult

from tests.support.mail_servers import SmtpServer

CLIENT_ID, CLIENT_SECRET = "client-id", "client-secret"


class OAuthServer:
    """Enforces PKCE, single-use codes and refresh token rotation.

    `access_tokens` and `refresh_tokens` map each valid token to its address; clear one to revoke.
    """

    def __init__(self):
        self.access_tokens, self.refresh_tokens, self._codes = {}, {}, {}
        self.refresh_count, self.is_down = 0, False

    def __enter__(self):
        provider = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                self.send_response(302)
                self.send_header("Location", provider.authorize(self.path))
                self.end_headers()

            def do_POST(self):
                form = dict(
                    parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode())
                )
                handle = provider._issue_tokens if self.path == "/token" else provider._introspect
                status, payload = handle(form)
                body = json.dumps(payload).encode()
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def authorize(self, consent_url, address=None):
        """Consent as `address`, by default the login hint, and return the callback URL."""
        query, code = dict(parse_qsl(urlsplit(consent_url).query)), secrets.token_hex(8)
        self._codes[code] = {**query, "address": address or query["login_hint"]}
        return f"{query['redirect_uri']}?{urlencode({'code': code, 'state': query['state']})}"

    def _introspect(self, form):
        address = self.access_tokens.get(form["token"])
        return 200, {"active": str(bool(address)).lower(), "email": address or ""}

    def _issue_tokens(self, form):
        if self.is_down:
            return 503, {}
        if (form["client_id"], form["client_secret"]) != (CLIENT_ID, CLIENT_SECRET):
            return 401, {"error": "invalid_client"}
        if form["grant_type"] == "refresh_token":
            self.refresh_count += 1
            address = self.refresh_tokens.pop(form["refresh_token"], None)
        else:
            request = self._codes.pop(form["code"], {})
            challenge = urlsafe_b64encode(sha256(form["code_verifier"].encode()).digest())
            expected = request.get("code_challenge"), request.get("redirect_uri")
            is_valid = expected == (challenge.decode().rstrip("="), form["redirect_uri"])
            address = is_valid and request["address"]
        if not address:
            return 400, {"error": "invalid_grant"}
        access_token, refresh_token = secrets.token_hex(16), secrets.token_hex(16)
        self.access_tokens[access_token] = self.refresh_tokens[refresh_token] = address
        tokens = {"access_token": access_token, "refresh_token": refresh_token}
        return 200, {**tokens, "expires_in": 3600}


class OAuthSmtpServer(SmtpServer):
    def __init__(self, provider):
        super().__init__(login=("", secrets.token_hex(8)))
        self._provider = provider

    async def auth_XOAUTH2(self, server, arguments):
        user, authorization, *_ = b64decode(arguments[1]).decode().split("\1")
        address = self._provider.access_tokens.get(authorization.removeprefix("auth=Bearer "))
        return AuthResult(success=user == f"user={address}", handled=False)
