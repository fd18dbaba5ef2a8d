from tests.support.harness import MANDATE, ApiClient
from tests.support.page_client import (
    PageClient,
    create_acting_client,
    create_assistant_client,
    set_grant,
)


def test_a_token_is_shown_once_keeps_its_scope_and_can_be_revoked(harness):
    talent = harness.create_talent()
    page_client = PageClient(talent)

    token_page = page_client.post("/account/tokens", 200, label="Helper", scope="assistant")
    helper = ApiClient(harness, token_page.select_one("#new-token")["value"])

    assert helper.get("/me")["id"] == talent.id
    helper.put("/mandate", MANDATE, 403)
    tokens_by_label = {token["label"]: token for token in talent.get("/tokens")["tokens"]}
    assert helper.token not in str(tokens_by_label) + str(page_client.fetch_page("/account"))
    harness.create_brand().delete(f"/tokens/{tokens_by_label['Helper']['id']}", 404)
    page_client.post(f"/account/tokens/{tokens_by_label['Helper']['id']}/revoke")
    helper.get("/me", 401)
    assert "Give the token a name" in page_client.post("/account/tokens", 422, label=" ").text


def test_nobody_but_the_owner_in_person_manages_an_account(harness):
    talent, agency = harness.create_talent(), harness.create_user("North", "agency")
    set_grant(agency, talent, can_approve=True, can_loosen=True)
    token = talent.get("/tokens")["tokens"][0]["id"]

    for client, status in (
        (create_assistant_client(talent), 403),
        (create_acting_client(agency, talent), 403),
        (harness.create_guest_deal(talent).brand, 401),
    ):
        client.post("/tokens", {"label": "Mine", "scope": "full"}, status)
        client.get("/tokens", status)
        client.delete(f"/tokens/{token}", status)
        client.delete("/sessions", status)
        client.get("/account/export", status)
        client.post("/account/delete", {"handle": talent.handle}, status)
    assert "First token" not in PageClient(agency, acting_for=talent).fetch_page("/account").text


def test_signing_out_ends_one_session_and_everywhere_ends_all_and_unused_links(harness):
    talent = harness.create_talent()
    phone, laptop, tablet = (PageClient(talent) for _ in range(3))
    other_session = PageClient(harness.create_brand())

    phone.post("/sign-out")
    phone.fetch_page("/account", 303)
    laptop.post("/account/sign-out-everywhere")

    laptop.fetch_page("/account", 303)
    tablet.fetch_page("/account", 303)
    assert "expired or was already used" in harness.http.get(talent.link).text
    other_session.fetch_page("/account", 200)
    assert talent.get("/me")["id"] == talent.id
