"""The account in the URL and in each form, without a browser."""

from urllib.parse import quote, urlsplit

import pytest

from tests.support.harness import build_terms
from tests.support.page_client import PageClient, create_acting_client, select_texts, set_grant
from zagent.actions.accounts.credentials import issue_session
from zagent.domain.accounts.users import Membership
from zagent.store.users import find_owner, memberships
from zagent.web.client import SESSION_COOKIE

UNPREFIXED_PATHS = ("/static/", "/sign-out", "/sign-in")


def add_owner_to_account(harness, person, account):
    """Make the owner of `person` a member of `account` too."""
    harness.write(
        lambda tx: memberships.insert(
            tx, Membership(account.id, find_owner(tx, person.id).id, "member", tx.now)
        )
    )


def crawl_pages(page_client, start_path):
    """Yield (path, page) for each HTML page reachable by links under the client's prefix."""
    pending_paths, seen_paths = [start_path], {start_path}
    while pending_paths:
        path = pending_paths.pop()
        response = page_client.request("GET", path)
        assert response.status_code < 500, path
        if response.is_redirect:
            assert response.headers["location"].startswith(f"{page_client.prefix}/"), path
        elif response.headers["content-type"].startswith("text/html"):
            page = page_client.fetch_page(path, response.status_code)
            yield path, page
            for link in page.select(f"a[href^='{page_client.prefix}/']"):
                if (link_path := urlsplit(link["href"]).path) not in seen_paths:
                    seen_paths.add(link_path)
                    pending_paths.append(link_path)


@pytest.mark.parametrize("role", ["agency", "brand"])
def test_every_link_and_form_keeps_the_account(harness, role):
    deal, person = harness.create_deal(), harness.create_user("North", role)
    deal.book()
    harness.create_deal(deal.talent).visitor.propose(build_terms())
    if role == "agency":
        set_grant(person, deal.talent, can_approve=True, can_loosen=True)
        account, viewer = deal.talent, person
    else:
        add_owner_to_account(harness, person, deal.brand)
        account = viewer = deal.brand
    prefix = f"/as/{account.handle}"

    pages = dict(crawl_pages(PageClient(person, account), f"{prefix}/dashboard"))

    assert f"{prefix}/dashboard/conversations/{deal.id}" in pages
    assert len(pages) >= 10
    for path, page in pages.items():
        for element in page.find_all():
            if element.text.strip() == "Stop acting" or element.get("type") == "hidden":
                continue
            for url in element.attrs.values():
                if isinstance(url, str) and url.startswith("/") and url != prefix:
                    is_switch = path.endswith("/account/switch") and url.startswith("/as/")
                    assert is_switch or url.startswith((f"{prefix}/", *UNPREFIXED_PATHS)), path
        for form in page.select("form[method=post]:not([action='/sign-out'])"):
            assert form.select_one("[name=page_account]")["value"] == viewer.id, path


def test_acting_sets_no_cookie_and_redirects_keep_the_prefix(harness):
    agency, talent = harness.create_user("North", "agency"), harness.create_talent()
    set_grant(agency, talent)
    page_client = PageClient(agency)

    response = page_client.request("POST", "/agency/roster/talent/mara-vale/act")

    assert response.headers["location"] == "/as/mara-vale/dashboard"
    assert "set-cookie" not in response.headers
    for path in ("/as/mara-vale", "/as/mara-vale/dashboard/"):
        assert page_client.request("GET", path).headers["location"] == "/as/mara-vale/dashboard"
    assert create_acting_client(agency, talent).get("/mandate") == talent.get("/mandate")


def test_sign_in_returns_to_the_prefixed_page(harness):
    path = "/as/mara-vale/dashboard/mandate"
    response = harness.http.get(path, headers={"Accept": "text/html"})
    assert response.headers["location"] == f"/sign-in?next={quote(path)}"


def test_a_prefix_grants_no_access_and_reveals_no_account(harness):
    talent, page_client = harness.create_talent(), PageClient(harness.create_brand())
    for handle in (talent.handle, "nobody"):
        response = page_client.request("GET", f"/as/{handle}/dashboard/mandate")
        assert response.headers["location"] == "/as/nimbus/dashboard"
        page_client.post(f"/as/{handle}/account/payouts", 404, payment_details="IBAN")
    assert page_client.request("GET", "/as/nimbus/healthz").status_code == 404


def test_text_that_resembles_an_attribute_is_not_prefixed(harness):
    talent, text = harness.create_talent(), 'See href="/bank" <form method="post">'
    talent.put("/payouts", {"payment_details": text})
    assert PageClient(talent, talent).fetch_texts("/account/payouts", "textarea") == [text]


@pytest.mark.parametrize("status", [409, 401])
def test_a_form_of_a_previous_session_is_refused_and_can_be_resubmitted(harness, status):
    mara, bo = harness.create_talent(), harness.create_talent("Bo")
    page_client = PageClient(bo)
    if status == 401:
        page_client.cookies.clear()

    page = page_client.post("/account/payouts", status, page_account=mara.id, payment_details="<A>")

    assert "othing was saved" in select_texts(page, "[data-refusal]")[0]
    assert not bo.get("/payouts")["payment_details"]
    page_client.cookies[SESSION_COOKIE] = harness.write(issue_session, mara.id)
    form = page.select_one("main form")
    page_client.post(form["action"], **{field["name"]: field["value"] for field in form("input")})
    assert mara.get("/payouts")["payment_details"] == "<A>"


@pytest.mark.parametrize(
    ("role", "path"),
    [("talent", "/dashboard/calendar/import"), ("agency", "/agency/roster/import")],
)
def test_an_upload_of_a_previous_session_is_refused(harness, role, path):
    mara, bo = harness.create_user("Mara", role), harness.create_user("Bo", role)
    files = {"file": ("rows.csv", b"name,date\nAl,2027-05-01\n")}
    page = PageClient(bo).fetch_page(path, 409, "POST", data={"page_account": mara.id}, files=files)
    assert "signed in as Bo" in page.text


def test_a_link_to_a_resource_of_another_own_account_opens_in_that_account(harness):
    deal, person = harness.create_deal(), harness.create_brand("Orbit")
    deal.book()
    offer_path = f"/offers/{deal.visitor.find_offer()['id']}"
    page_client = PageClient(person)
    paths = (
        f"/dashboard/conversations/{deal.id}?from=email",
        f"{offer_path}/payment",
        f"{offer_path}/agreement",
    )
    for path in paths:
        page_client.fetch_page(path, 404)
    assert "Switch account" not in page_client.fetch_page("/dashboard").text

    add_owner_to_account(harness, person, deal.brand)

    for path in paths:
        location = page_client.request("GET", path).headers["location"]
        assert location == f"/as/nimbus{path}"
        assert page_client.fetch_texts(location, ".strip") == ["You are in Nimbus Switch account"]
