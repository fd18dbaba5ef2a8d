import io
import json
import zipfile

import pytest

from tests.support.assets import download_asset, share_asset
from tests.support.database_dump import dump_database, find_words_in_tables
from tests.support.harness import MANDATE, ApiClient, build_terms
from tests.support.page_client import PageClient, create_acting_client, set_grant
from zagent.actions.accounts.credentials import issue_session
from zagent.gateways.documents import read_document
from zagent.store.core.schema import load_metadata
from zagent.store.privacy.inventory import EXEMPT_TABLES, PRIVACY_RULES
from zagent.store.users import users

# Each marker is entered in one place only. They are lowercase to match the search index.
TALENT_SECRETS = [
    "hostchat",
    "homechat",
    "hostfile",
    "hostrule",
    "oldrival",
    "ibansecret",
    "987600",
]
BRAND_SECRETS = ["brandhome", "campaignname"]


def export_account_files(person):
    response = person.request("GET", "/account/export").raise_for_status()
    archive = zipfile.ZipFile(io.BytesIO(response.content))
    return {name: archive.read(name).decode() for name in archive.namelist()}


def delete_account(person, status=204):
    return person.post("/account/delete", {"handle": person.handle}, status)


@pytest.fixture
def populated_deal(create_harness, database_url):
    """A booked deal with private data and an uploaded file on each side."""
    harness = create_harness(stub_models=True, database_url=database_url)
    rates = [*MANDATE["rates"], {"format": "x_post", "ask": 999900, "floor": 987600}]
    mandate = {**MANDATE, "rates": rates, "other_rules": ["hostrule"]}
    talent = harness.create_talent(mandate=mandate, email="mara@example.com")
    deal = harness.create_deal(talent, harness.create_brand(email="buyer@example.com"))
    busy = {"kind": "busy", "starts_on": "2027-06-01", "ends_on": "2027-06-02", "brand": "oldrival"}
    talent.post("/commitments", busy)
    talent.put("/payouts", {"billing_address": "", "payment_details": "ibansecret"})
    for pane, word in (
        (deal.host, "hostchat"),
        (talent.home, "homechat"),
        (deal.brand.home, "brandhome"),
    ):
        fact = {"path": "person.likes", "value": word, "message": 1}
        harness.models.queue_reply("memory_writer", "host", output={"facts": [fact]})
        pane.send_message(f"I like {word}")
    deal.brand.post("/campaigns", {"name": "campaignname", "currency": "USD", "budget": 900000})
    deal.hosts_file = share_asset(deal.host, "notes.txt", b"hostfile")
    deal.brands_file = share_asset(deal.visitor, "brief.txt", b"brandfile", "sharedchat")
    deal.offer = deal.book()
    harness.advance_time(minutes=5)
    return deal


def test_every_table_is_covered_by_export_and_deletion_or_exempted_with_a_reason():
    tables = load_metadata().tables

    assert set(tables) == PRIVACY_RULES.keys() | EXEMPT_TABLES.keys(), (
        "Decide whose it is in store/privacy/inventory.py."
    )
    assert not PRIVACY_RULES.keys() & EXEMPT_TABLES.keys()
    for name, rule in PRIVACY_RULES.items():
        assert rule.erase_condition or rule.export_condition
        assert set(rule.export_columns.split()) <= set(tables[name].c.keys())


def test_an_export_holds_the_account_s_own_data_and_none_of_the_other_side_s(populated_deal):
    deal = populated_deal
    talent_files, brand_files = export_account_files(deal.talent), export_account_files(deal.brand)

    for files, own_secrets, other_secrets in (
        (talent_files, TALENT_SECRETS, BRAND_SECRETS),
        (brand_files, BRAND_SECRETS, TALENT_SECRETS),
    ):
        text = "".join(files.values())
        assert [
            word for word in [*own_secrets, "sharedchat", "brandfile"] if word not in text
        ] == []
        assert [word for word in other_secrets if word in text] == []
        assert "Nimbus" in files[f"agreements/{deal.offer['id']}.txt"]
        assert json.loads(files["data/offers.json"])[0]["terms"]["fee"] == 280000
        assert [word for word in ("desk_secret", "excepted", '"hash"') if word in text] == []
    assert "buyer@example.com" not in str(talent_files) and "mara@example.com" not in str(
        brand_files
    )
    assert talent_files[f"files/{deal.hosts_file['id']}/notes.txt"] == "hostfile"


def test_a_deleted_talent_s_secrets_go_and_the_brand_keeps_the_deal(populated_deal):
    deal, harness = populated_deal, populated_deal.talent.harness
    paths = (f"/offers/{deal.offer['id']}/{part}" for part in ("agreement", "payment"))
    responses_before = {path: deal.brand.get(path) for path in paths}
    secrets = [*TALENT_SECRETS, "mara@example.com"]
    assert {word for word, _ in find_words_in_tables(harness, secrets)} == set(secrets)

    delete_account(deal.talent)
    harness.advance_time(days=2)

    assert find_words_in_tables(harness, secrets) == set()
    assert len(harness.services.gateways.media.list_keys()) == 1
    deal.talent.get("/me", 401)
    assert deal.visitor.find_offer()["stage"] == "BOOKED"
    agreement, payment = responses_before
    assert deal.brand.get(agreement) == responses_before[agreement]
    assert deal.brand.get(payment)["ledger"] == responses_before[payment]["ledger"]
    assert "sharedchat" in deal.visitor.list_message_texts()
    assert {word for word, _ in find_words_in_tables(harness, BRAND_SECRETS)} == set(BRAND_SECRETS)
    assert deal.visitor.send_message("Hello?", 409)["code"] == "account_deleted"
    harness.create_brand("Late").post("/rooms", {"host": deal.talent.handle}, 404)
    assert harness.create_talent(email="mara@example.com").handle != deal.talent.handle


def test_a_deleted_brand_s_secrets_go_and_the_talent_keeps_the_deal_and_its_sources(populated_deal):
    deal, harness = populated_deal, populated_deal.talent.harness
    unbooked_deal = harness.create_deal(harness.create_talent("Other"), deal.brand)
    share_asset(unbooked_deal.visitor, "idea.txt", b"unbookedfile", "unbookedchat")
    deal.brand.post(f"/offers/{deal.offer['id']}/steps/cancel")

    delete_account(deal.brand)

    erased_words = [*BRAND_SECRETS, "buyer@example.com", "unbookedchat", "unbookedfile"]
    assert find_words_in_tables(harness, erased_words) == set()
    assert {word for word, _ in find_words_in_tables(harness, TALENT_SECRETS)} == set(
        TALENT_SECRETS
    )
    assert "Nimbus" in deal.talent.get(f"/offers/{deal.offer['id']}/agreement")["text"]
    assert download_asset(deal.host, deal.brands_file).content == b"brandfile"
    assert "sharedchat" in export_account_files(deal.talent)["data/messages.json"]
    for path in ("/dashboard/offers", f"/dashboard/conversations/{deal.id}"):
        assert "Nimbus" in PageClient(deal.talent).fetch_page(path).text


def test_deleting_closes_open_offers_and_decisions_and_notifies_the_other_side(harness):
    brand = harness.create_brand()
    offered_deal, escalated_deal = (
        harness.create_deal(harness.create_talent(name), brand) for name in ("Ana", "Bo")
    )
    offered_deal.visitor.propose(build_terms())
    offered_deal.visitor.approve()
    escalated_deal.visitor.propose(build_terms(fee=6_000_000))

    delete_account(brand)

    assert offered_deal.host.find_offer()["stage"] == "CLOSED"
    offered_deal.host.approve(409)
    assert escalated_deal.talent.list_decisions() == []
    assert "Nimbus" not in dump_database(harness)["agreements"] + dump_database(harness)["accounts"]
    for deal in (offered_deal, escalated_deal):
        assert "Nimbus has deleted their account" in deal.host.list_message_texts()[-1]
        row = PageClient(deal.talent).fetch_texts(
            "/dashboard/conversations", ".row-title, .row .pill"
        )
        assert row == ["Deleted account", "Closed"]


def test_when_both_have_left_nothing_of_their_room_remains(harness):
    deal = harness.create_deal()
    deal.book()
    harness.create_guest_deal(deal.talent).visitor.propose(build_terms())

    delete_account(deal.talent)
    delete_account(deal.brand)

    table_dumps = dump_database(harness)
    assert [table_dumps[name] for name in ("rooms", "messages", "offers", "agreements")] == [
        "[]"
    ] * 4


def test_a_deleted_agency_loses_its_grants_and_the_talent_loses_nothing(harness):
    deal, agency = harness.create_deal(), harness.create_user("North", "agency")
    set_grant(agency, deal.talent)
    deal.visitor.propose(build_terms())
    assert "data/mandates.json" not in export_account_files(agency)

    delete_account(agency)

    assert dump_database(harness)["grants"] == "[]"
    assert deal.host.find_offer()["stage"] == "AWAITING_APPROVAL"
    assert deal.talent.get("/mandate")["version"] == 1


def test_an_account_is_not_deleted_by_accident_or_while_money_is_held(harness):
    deal = harness.create_deal()
    steps = f"/offers/{deal.book()['id']}/steps"
    deal.talent.post("/account/delete", {"handle": deal.brand.handle}, 422)
    deal.brand.post(f"{steps}/mark-paid")
    deal.talent.post(f"{steps}/confirm-paid")

    for person in (deal.talent, deal.brand):
        assert delete_account(person, 409)["code"] == "money_held"
        assert "not settled yet" in PageClient(person).fetch_page("/account/delete").text

    deal.talent.post(f"{steps}/deliver", {"note": "Posted."})
    deal.brand.post(f"{steps}/complete")
    ledger = dump_database(harness)["ledger"]
    delete_account(deal.talent)
    assert dump_database(harness)["ledger"] == ledger != "[]"


def test_a_brand_that_owes_a_fee_cannot_delete_its_account(harness):
    deal = harness.create_deal()
    steps = f"/offers/{deal.book()['id']}/steps"
    assert "You still owe Mara Vale $2,800" in delete_account(deal.brand, 409)["detail"]
    deal.talent.post(f"{steps}/deliver", {"note": "Posted."})
    deal.brand.post(f"{steps}/complete")

    assert delete_account(deal.brand, 409)["code"] == "money_held"
    deal.brand.post(f"{steps}/mark-paid")
    assert delete_account(deal.brand, 409)["code"] == "money_held"

    deal.talent.post(f"{steps}/confirm-paid")
    delete_account(deal.brand)


def test_a_brand_is_not_told_to_pay_or_ask_a_deleted_talent(populated_deal):
    deal, offer_path = populated_deal, f"/offers/{populated_deal.offer['id']}"
    (invoice,) = deal.talent.get(f"{offer_path}/invoices")["invoices"]
    deal.talent.post(f"/invoices/{invoice['id']}/send")
    pages = PageClient(deal.brand)
    paths = ("/dashboard", f"/dashboard/conversations/{deal.id}", f"{offer_path}/payment")
    prompts = ("Pay $2,800", "Send Payment", "Ask for them", "Mark as paid")

    def list_paths_with_prompts():
        texts = {path: pages.fetch_page(path).text for path in paths}
        return [path for path, text in texts.items() if any(item in text for item in prompts)]

    assert list_paths_with_prompts() == list(paths)

    delete_account(deal.talent)

    assert list_paths_with_prompts() == []
    payment = deal.brand.get(f"{offer_path}/payment")
    assert (payment["next"], payment["steps"]) == (
        "Mara Vale has deleted their account",
        ["cancel"],
    )
    assert "deleted" in deal.brand.post(f"{offer_path}/steps/mark-paid", status=409)["detail"]
    invoice = pages.request("GET", f"{offer_path}/invoice.pdf").raise_for_status()
    invoice_text = read_document("invoice.pdf", invoice.content, None).text
    assert "can no longer be paid here" in invoice_text and "How to pay" not in invoice_text
    delete_account(deal.brand)


def test_only_an_owner_exports_or_deletes_an_account(harness):
    brand = harness.create_brand()
    member = harness.add_member(brand, "Sam", "sam@example.com")

    assert member.get("/account/export", 403)["code"] == "needs_owner"
    assert delete_account(member, 403)["code"] == "needs_owner"
    assert "sam@example.com" in export_account_files(brand)["data/users.json"]


def test_deletion_erases_the_users_who_have_no_other_account(create_harness, database_url):
    harness = create_harness(database_url=database_url)
    agency = harness.create_user("North", "agency", "owner@example.com")
    deal = harness.create_deal()
    set_grant(agency, deal.talent, can_approve=True, can_loosen=True)
    member = harness.add_member(agency, "Samerased", "sam@example.com")
    acting_member = create_acting_client(member, deal.talent)
    acting_member.put("/mandate", {**MANDATE, "max_payment_days": 20})
    acting_member.post(f"/rooms/{deal.id}/messages", {"text": "Hello", "client_id": "1"})
    other_brand = harness.create_brand("Other", "kim@example.com")
    shared_user = harness.read(users.get, other_brand.user_id)
    shared_token = harness.add_member(agency, "Kim", "kim@example.com")
    session = ApiClient(harness, harness.write(issue_session, agency.id, shared_user))
    ApiClient(harness, None).post("/sign-in", {"email": "sam@example.com"})
    agency.post("/members", {"name": "Invitee", "email": "invitee@example.com"})

    delete_account(agency)

    erased_words = ["Samerased", "sam@", "owner@", "invitee@", member.user_id]
    assert find_words_in_tables(harness, erased_words) == set()
    assert session.get("/me")["handle"] == other_brand.handle
    shared_token.get("/me", 401)
    member.get("/me", 401)


def test_a_signed_deal_keeps_its_signer_and_an_unsigned_offer_loses_the_legal_details(harness):
    talent = harness.create_talent()
    member = harness.add_member(talent, "Samsigner", "sam@example.com")
    booked_deal = harness.create_deal(member)
    booked_deal.book()
    talent.put("/payouts", {"billing_address": "privatestreet"})
    harness.create_deal(talent, harness.create_brand("Other")).visitor.propose(build_terms())
    assert ("privatestreet", "offer_versions") in find_words_in_tables(harness, ["privatestreet"])

    delete_account(talent)

    assert find_words_in_tables(harness, ["sam@example.com", "privatestreet"]) == set()
    assert "Samsigner" in export_account_files(booked_deal.brand)["data/approvals.json"]


def test_an_unbooked_offer_loses_a_deleted_brands_billing_terms(harness):
    deal = harness.create_deal()
    billing = {"billing_address": "billingstreet", "billing_email": "payables@example.com"}
    deal.visitor.propose(build_terms(**billing))

    delete_account(deal.brand)

    matches = find_words_in_tables(harness, ["billingstreet", "payables"])
    assert {table_name for _, table_name in matches} == {"messages"}  # The talent's own pane.


def test_deleting_one_account_on_the_page_opens_the_user_s_other_account(harness):
    brand, other_brand = (
        harness.create_brand(email="kim@example.com"),
        harness.create_brand("Other"),
    )
    harness.add_member(other_brand, "Kim", brand.email)
    pages = PageClient(brand, acting_for=brand)
    confirmation = {"handle": brand.handle}

    location = pages.request("POST", "/account/delete", data=confirmation).headers["location"]

    assert other_brand.handle in location
    assert "Other" in pages.fetch_page(location).text
