"""Helpers that drive the deal pages as a user."""

import re
from html import unescape

import httpx

from zagent.actions.accounts.credentials import issue_session
from zagent.web.client import SESSION_COOKIE


def _get_session_token(person):
    """Return a new session token for an account, or the existing token of a guest."""
    return person.harness.write(issue_session, person.id) if person.id else person.token


def visit_page(page, person, path):
    """Open `path` with `person` already signed in."""
    url = person.harness.url
    page.context.add_cookies(
        [{"name": SESSION_COOKIE, "value": _get_session_token(person), "url": url}]
    )
    page.goto(url + path)
    return page


def create_html_client(harness, person=None):
    """Return an HTTP client that acts as a browser without JavaScript.

    It stores cookies and follows redirects.
    """
    return httpx.Client(
        base_url=harness.url,
        headers={"Accept": "text/html"},
        cookies={SESSION_COOKIE: _get_session_token(person)} if person else None,
        follow_redirects=True,
        verify=False,
        trust_env=False,
    )


def extract_page_text(response):
    return " ".join(unescape(re.sub(r"<[^>]+>", " ", response.text)).split())


def read_printed_sign_in_link(harness, capsys):
    """Return the last sign-in link printed by a server that has no mail configured."""
    harness.drain()
    return re.findall(r"http://\S+/sign-in/\S+", capsys.readouterr().out)[-1]


def get_conversation_path(deal):
    return f"/dashboard/conversations/{deal.id}"


def fill_proposal_form(page, fee):
    page.get_by_label("What do you need?").select_option("instagram_reel")
    page.get_by_label("Fee", exact=True).fill(fee)
    page.get_by_label("The brand’s category").select_option("fitness")
    page.get_by_label("Paid usage", exact=True).select_option("0")
    page.get_by_label("Exclusivity", exact=True).select_option("0")
    page.get_by_label("Due on").fill("2027-03-31")


def get_button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def send_chat_message(page, text):
    page.get_by_role("textbox", name="Message").fill(text)
    page.locator(".composer").get_by_role("button", name="Send").click()
