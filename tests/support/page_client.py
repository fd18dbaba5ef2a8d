"""A cookie-authenticated HTML client, and helpers for grants and query counting."""

from contextlib import contextmanager

import sqlalchemy as sa
from bs4 import BeautifulSoup

from tests.support.harness import ApiClient
from zagent.actions.accounts.credentials import issue_session
from zagent.domain.accounts.accounts import Grant
from zagent.store.accounts import grants
from zagent.store.users import users
from zagent.web.client import SESSION_COOKIE
from zagent.web.url_prefix import UrlPrefix


class PageClient:
    """Requests HTML pages with the session cookie of `person`.

    With `acting_for`, it adds that account's URL prefix to each path.
    """

    def __init__(self, person, acting_for=None):
        self.harness = person.harness
        user = person.user_id and self.harness.read(users.get, person.user_id)
        self.cookies = {SESSION_COOKIE: self.harness.write(issue_session, person.id, user)}
        self.prefix = UrlPrefix(acting_for.handle if acting_for else None)

    def request(self, method, path, **options):
        cookie = "; ".join(f"{name}={value}" for name, value in self.cookies.items())
        headers = {"Cookie": cookie, "Accept": "text/html"}
        response = self.harness.http.request(
            method, self.prefix.add_to_url(path), headers=headers, **options
        )
        self.harness.http.cookies.clear()
        return response

    def fetch_page(self, path, status=200, method="GET", **options):
        """Request `path`, assert `status` and return the parsed HTML."""
        response = self.request(method, path, **options)
        assert response.status_code == status, response.text
        return BeautifulSoup(response.text, "html.parser")

    def post(self, path, status=303, **data):
        return self.fetch_page(path, status, "POST", data=data)

    def fetch_texts(self, path, selector):
        return select_texts(self.fetch_page(path), selector)

    def fetch_badge_counts(self):
        links = self.fetch_page("/account").select(".sidebar .nav-link:has(.badge)")
        return {link.span.text: link.select_one(".badge").text.split()[0] for link in links}

    def authenticate_browser(self, page):
        """Copy this client's cookies into the Playwright `page` and return it."""
        url = self.harness.url
        page.context.add_cookies(
            [{"name": n, "value": v, "url": url} for n, v in self.cookies.items()]
        )
        return page


def select_texts(page, selector):
    """Return the whitespace-normalized text of each element that matches `selector`."""
    return [" ".join(element.get_text(" ").split()) for element in page.select(selector)]


def set_grant(agency, talent, status="active", **permissions):
    def replace_grant(tx):
        row = Grant(agency.id, talent.id, status, tx.now, **permissions)
        grants.delete(tx, row)
        grants.insert(tx, row)

    agency.harness.write(replace_grant)


def create_acting_client(agency, talent):
    """Return an API client with which `agency` acts for `talent`."""
    person = ApiClient(agency.harness, agency.token)
    person.headers["X-Acting-For"] = talent.handle
    return person


def create_assistant_client(person):
    """Return an API client with a new assistant-scoped token of `person`."""
    response = person.post("/tokens", {"label": "Helper", "scope": "assistant"})
    return ApiClient(person.harness, response["token"])


@contextmanager
def capture_queries(harness):
    statements = []

    def record_statement(_connection, _cursor, statement, *_):
        statements.append(statement)

    sa.event.listen(harness.services.db.engine, "before_cursor_execute", record_statement)
    try:
        yield statements
    finally:
        sa.event.remove(harness.services.db.engine, "before_cursor_execute", record_statement)
