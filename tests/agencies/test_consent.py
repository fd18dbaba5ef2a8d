import pytest

from tests.agencies.roster_helpers import (
    HEADER,
    MARA,
    build_reel_mandate,
    claim_account,
    create_acting_client,
    create_agency,
    get_roster_by_handle,
    grant_agency_access,
    import_roster,
)
from tests.support.harness import MANDATE, DealDriver, build_terms
from tests.support.page_client import PageClient, create_assistant_client, select_texts, set_grant
from zagent.actions.accounts.credentials import authenticate_actor
from zagent.actions.privacy.deletion import delete_account
from zagent.store.billing import payments

ALL_PERMISSIONS = {"can_approve": True, "can_loosen": True}


@pytest.fixture
def agency(harness):
    return create_agency(harness)


def create_brand_approved_deal(harness, talent, host):
    """Return a deal whose offer the brand has approved, with `host` in the host pane."""
    deal = harness.create_deal(talent)
    deal.visitor.propose(build_terms())
    deal.visitor.approve()
    return DealDriver(deal.id, host, deal.brand)


def test_an_agency_books_for_an_account_that_nobody_has_claimed(harness, agency):
    account = agency.post("/roster", {"name": "Mara Vale"}, 201)
    mara = create_acting_client(agency, account["handle"])
    mara.put("/mandate", MANDATE)

    assert harness.create_deal(mara).book()["stage"] == "BOOKED"
    assert agency.delete("/roster/mara-vale", 409)["code"] == "has_deals"


def test_a_request_grants_no_access_and_consent_defaults_both_permissions_to_off(
    create_harness, database_url
):
    harness = create_harness(database_url=database_url)
    agency, mara = create_agency(harness), harness.create_talent()
    agency.post("/roster/requests", {"handle": "@Mara-Vale"})
    acting_client, deal = (
        create_acting_client(agency, mara.handle),
        create_brand_approved_deal(harness, mara, agency),
    )
    acting_client.get("/mandate", 404)
    assert deal.host.find_offer() is None

    mara.put("/agencies/northlight", {})

    assert deal.host.approve(403)["code"] == "not_granted"
    queue = PageClient(agency).fetch_page("/dashboard")
    assert "Only Mara Vale can approve this." in queue.text
    assert "Approve" not in select_texts(queue, "main button")
    assert (
        acting_client.put("/mandate", {**MANDATE, **build_reel_mandate(280000, 100)}, 403)["code"]
        == "not_granted"
    )
    acting_client.put("/mandate", {**MANDATE, **build_reel_mandate(280000, 250000)})
    mara.put("/agencies/northlight", {"can_approve": True})
    assert deal.host.approve()["stage"] == "BOOKED"
    acting_client.put("/mandate", MANDATE, 403)
    audit_log = mara.get("/agencies/acts")["acts"]
    assert [(audit_entry["agency"], audit_entry["room_id"]) for audit_entry in audit_log] == [
        ("Northlight", deal.id),
        ("Northlight", None),
    ]


def test_only_the_talent_in_person_changes_a_grant(harness, agency):
    mara = harness.create_talent()
    acting_client = grant_agency_access(agency, mara)

    for client in (acting_client, agency, create_assistant_client(mara)):
        client.put("/agencies/northlight", ALL_PERMISSIONS, 403)
        client.delete("/agencies/northlight", 403)
    harness.create_talent("Jo").put("/agencies/northlight", ALL_PERMISSIONS, 404)

    [grant] = mara.get("/agencies")["agencies"]
    assert (grant["status"], grant["can_approve"], grant["can_loosen"]) == ("active", False, False)


def test_revoking_ends_access_at_once_and_a_new_request_must_wait(harness, agency):
    mara = harness.create_talent()
    acting_client, deal = (
        grant_agency_access(agency, mara, **ALL_PERMISSIONS),
        create_brand_approved_deal(harness, mara, agency),
    )

    mara.delete("/agencies/northlight")

    acting_client.get("/mandate", 404)
    agency.get(f"/rooms/{deal.id}/messages", 404)
    assert "2,800" not in PageClient(agency).fetch_page("/agency/roster/talent/mara-vale").text
    agency.delete("/roster/mara-vale", 409)
    agency.post("/roster/requests", {"handle": mara.handle}, 409)
    harness.advance_time(days=7)
    new_request = agency.post("/roster/requests", {"handle": mara.handle})
    assert (new_request["status"], new_request["can_approve"]) == ("requested", False)


@pytest.mark.parametrize(("keep", "on_invoices"), [(True, "IBAN of the agency"), (False, "")])
def test_claiming_pauses_the_agency_and_sets_its_bank_details_aside(
    harness, agency, keep, on_invoices
):
    import_roster(agency, HEADER + MARA)
    acting_client = create_acting_client(agency, "mara-vale")
    acting_client.put("/payouts", {"payment_details": "IBAN of the agency"})

    mara = claim_account(harness)

    acting_client.get("/mandate", 404)
    assert harness.read(payments.load_payout_settings, mara.id).payment_details == ""
    assert "IBAN of the agency" in PageClient(mara).fetch_page("/account/agencies").text
    mara.post("/agencies/northlight/payment-details", {"keep": keep})
    assert harness.read(payments.load_payout_settings, mara.id).payment_details == on_invoices
    assert mara.get("/agencies")["agencies"][0]["payment_details"] is None


def test_an_agency_gets_no_credential_of_an_account_that_it_runs(harness, agency):
    import_roster(agency, HEADER + MARA)
    acting_client = create_acting_client(agency, "mara-vale")

    acting_client.post("/tokens", {"label": "Mine", "scope": "full"}, 403)
    acting_client.get("/account/export", 403)
    invitation = "/roster/mara-vale/invite"
    assert "zl_" not in str(agency.post(invitation))
    grant_agency_access(agency, harness.create_talent("Jo Park"), **ALL_PERMISSIONS)
    assert agency.post("/roster/jo-park/invite", {"email": "me@evil.example"}, 409)
    assert [talent["email"] for talent in get_roster_by_handle(agency).values()] == [
        None,
        "mara@example.com",
    ]


def test_another_agency_cannot_reach_an_unclaimed_account(harness, agency):
    import_roster(agency, HEADER + MARA)
    rival = create_agency(harness, "Rival")

    rival.post("/roster/requests", {"handle": "mara-vale"}, 409)
    rival.put("/roster/mara-vale/email", {"email": "me@evil.example"}, 404)
    rival.post("/roster/mara-vale/invite", status=404)
    rival.delete("/roster/mara-vale", 404)
    PageClient(rival).post("/agency/roster/talent/mara-vale/act", 404)
    assert get_roster_by_handle(rival) == {}


def test_removing_deletes_an_unclaimed_account_and_only_leaves_a_claimed_one(harness, agency):
    import_roster(agency, HEADER + MARA)
    jo = harness.create_talent("Jo Park")
    grant_agency_access(agency, jo)

    agency.delete("/roster/mara-vale")
    agency.delete("/roster/jo-park")

    assert get_roster_by_handle(agency) == {}
    assert harness.http.get("/z/mara-vale").status_code == 404
    assert jo.get("/mandate")["version"] == 1
    assert agency.post("/roster", {"name": "Mara Vale", "email": "mara@example.com"})["email"]


def test_an_unclaimed_z_link_is_removed_when_its_agency_is_deleted(harness, agency):
    import_roster(agency, HEADER + MARA)
    brand = harness.create_brand()
    assert harness.http.get("/z/mara-vale").status_code == 200

    harness.write(
        lambda tx: delete_account(tx, authenticate_actor(tx, agency.token), agency.handle)
    )
    harness.drain()

    assert harness.http.get("/z/mara-vale").status_code == 404
    assert "Mara" not in harness.http.get("/talents", headers=brand.headers).text


def test_a_refused_form_comes_back_filled_in(agency):
    page_client = PageClient(agency)
    page_client.post("/agency/roster/add", name="Ana Silva")

    duplicate_page = page_client.post("/agency/roster/add", 409, name="Ana Silva", bio="Sings")
    bad_email_page = page_client.post("/agency/roster/add", 422, name="Jo", email="nope")
    unknown_handle_page = page_client.post(
        "/agency/roster/request", 422, handle="https://z.example/z/nobody"
    )

    assert (duplicate_page.select_one("#bio").text, "already on your" in duplicate_page.text) == (
        "Sings",
        True,
    )
    assert bad_email_page.select_one("#email[aria-invalid]")["value"] == "nope"
    assert "No talent has that z-link" in unknown_handle_page.text


def test_the_account_page_links_to_agencies_only_once_one_has_asked(harness):
    talent = harness.create_talent()
    page_client, selector = PageClient(talent), "a[href='/account/agencies']"
    assert not page_client.fetch_texts("/account", selector)

    set_grant(harness.create_user("North", "agency"), talent, "requested")

    assert page_client.fetch_texts("/account", selector)
