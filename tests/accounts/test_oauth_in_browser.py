import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.browser import (
    MARKUP,
    PHONE_WIDTH,
    check_and_capture_page,
    click_button,
)
from tests.support.oauth_client import OAuthDriver, parse_query
from tests.support.pages import read_printed_sign_in_link


class CallbackHandler(BaseHTTPRequestHandler):
    """Redirects `/callback` to another origin, as a hosted assistant may."""

    def do_GET(self):
        is_callback = self.path.startswith("/callback")
        self.send_response(302 if is_callback else 200)
        query = self.path.partition("?")[2]
        self.send_header("Location", f"http://localhost:{self.server.server_port}/done?{query}")
        self.send_header("Content-Type", "text/html")
        self.end_headers()


@pytest.fixture
def callback_url():
    with ThreadingHTTPServer(("127.0.0.1", 0), CallbackHandler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/callback"
        server.shutdown()


def test_a_user_signs_in_chooses_an_account_connects_and_revokes(
    harness, new_page, callback_url, capsys
):
    talent = harness.create_talent(email="mara@talent.test")
    brand = harness.create_brand()
    harness.add_member(brand, "Mara Vale", talent.email)
    driver = OAuthDriver(harness, redirect_uri=callback_url, client_name=MARKUP)
    page = new_page(PHONE_WIDTH)

    page.goto(harness.url + driver.build_authorization_path())
    page.get_by_label("Email").fill(talent.email)
    with page.expect_navigation():
        page.keyboard.press("Enter")
    page.goto(read_printed_sign_in_link(harness, capsys))
    click_button(page, "Sign in")
    page.get_by_role("link", name="Cancel").click()
    page.wait_for_url("**/done?*")
    assert parse_query(page.url)["error"] == "access_denied"

    page.go_back()
    page.get_by_role("link", name="Use Nimbus instead").click()
    page.get_by_text("brand account Nimbus").wait_for()
    check_and_capture_page(page, "oauth-consent")
    click_button(page, "Connect")
    page.wait_for_url("**/done?*")
    tokens = driver.redeem_code(parse_query(page.url)["code"])
    assert driver.get_mcp_status(tokens) == 200

    page.goto(f"{harness.url}/as/{brand.handle}/account")
    check_and_capture_page(page, "oauth-connections")
    page.once("dialog", lambda dialog: dialog.accept())
    click_button(page, f"Revoke {MARKUP}")
    page.get_by_text("The connection is revoked").wait_for()
    assert driver.get_mcp_status(tokens) == 401
