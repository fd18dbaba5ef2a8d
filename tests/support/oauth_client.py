"""An OAuth client of the MCP server that makes each request of the flow separately."""

from urllib.parse import parse_qsl, urlencode, urlsplit

from tests.support.page_client import PageClient

REDIRECT_URI = "https://assistant.example/callback?tenant=1"
# The example of RFC 7636, appendix B.
CODE_VERIFIER = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk"
CODE_CHALLENGE = "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM"


def parse_query(url):
    return dict(parse_qsl(urlsplit(url).query))


def read_form_fields(consent_page):
    return {field["name"]: field["value"] for field in consent_page.select("main form input")}


def submit_consent(pages, path):
    """Open the consent page at `path`, approve it and return the callback URL."""
    response = pages.request("POST", path, data=read_form_fields(pages.fetch_page(path)))
    assert response.status_code == 303, response.text
    return response.headers["location"]


class OAuthDriver:
    def __init__(self, harness, client_id=None, redirect_uri=REDIRECT_URI, **metadata):
        """Register a public client, unless `client_id` is given."""
        self.harness, self.redirect_uri = harness, redirect_uri
        if client_id is None:
            defaults = {"client_name": "Helper", "token_endpoint_auth_method": "none"}
            body = {"redirect_uris": [redirect_uri]} | defaults | metadata
            response = harness.http.post("/oauth/register", json=body)
            assert response.status_code == 201, response.text
            self.registration = response.json()
        self.client_id = client_id or self.registration["client_id"]

    def build_authorization_path(self, **overrides):
        params = {
            "client_id": self.client_id,
            "redirect_uri": self.redirect_uri,
            "response_type": "code",
            "code_challenge": CODE_CHALLENGE,
            "code_challenge_method": "S256",
            "state": "a b&c",
            "resource": f"{self.harness.url}/mcp",
        }
        return f"/oauth/authorize?{urlencode(params | overrides)}"

    def request_code(self, person, **overrides):
        path = self.build_authorization_path(**overrides)
        return parse_query(submit_consent(PageClient(person), path))["code"]

    def request_tokens(self, auth=None, **fields):
        fields = {"client_id": self.client_id} | fields
        return self.harness.http.post("/oauth/token", data=fields, auth=auth).json()

    def redeem_code(self, code, **overrides):
        fields = {"code": code, "code_verifier": CODE_VERIFIER, "redirect_uri": self.redirect_uri}
        return self.request_tokens(grant_type="authorization_code", **fields | overrides)

    def refresh_tokens(self, tokens):
        return self.request_tokens(
            grant_type="refresh_token", refresh_token=tokens["refresh_token"]
        )

    def connect_account(self, person, **overrides):
        return self.redeem_code(self.request_code(person, **overrides))

    def get_mcp_status(self, tokens):
        headers = {"Authorization": f"Bearer {tokens['access_token']}"}
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
        return self.harness.http.post("/mcp", json=body, headers=headers).status_code
