"""The brand's contact and signer, and the people in Cc."""

import re

import pytest

from tests.support.booking_driver import BookingDriver
from tests.support.harness import ApiClient, DealDriver, PaneDriver, build_terms
from tests.support.mail_driver import (
    BRAND_ADDRESS,
    PUBLIC_ADDRESS,
    TALENT_ADDRESS,
    build_email,
    build_reply_email,
    extract_link_path,
)
from tests.support.page_client import PageClient, select_texts
from zagent.actions.accounts.credentials import issue_token
from zagent.actions.channels.mail.contacts import MAX_ROLE_CHANGES_PER_DAY
from zagent.store.users import find_user_by_email, list_user_accounts

SAM, EVE = "sam@nimbus.example.com", "eve@elsewhere.example.com"
SAM_IN_CC = f"Sam Roe <{SAM}>"


def get_last_thread_email(mail_driver, address):
    emails = mail_driver.list_emails_to(address)
    return [mail for mail in emails if not mail.subject.startswith("For your signature")][-1]


def sign_in_from_email(mail_driver, address):
    """Follow the page link in the last email to `address`, and return that user's client."""
    harness = mail_driver.harness
    entry_path = extract_link_path(get_last_thread_email(mail_driver, address).body, "/mail/open/")
    mail_driver.request_page(None, entry_path, {})
    link_path = extract_link_path(mail_driver.get_last_email_to(address).body, "/sign-in/")
    assert "<input" not in mail_driver.request_page(None, link_path).text.partition("<main")[2]
    response = mail_driver.request_page(None, link_path, {})
    assert "/dashboard/conversations/rm_" in response.headers["location"]
    harness.http.cookies.clear()
    user = harness.read(find_user_by_email, address)
    (account,) = harness.read(list_user_accounts, user.id)
    return ApiClient(harness, harness.write(issue_token, account.id), account.id)


def test_a_reply_to_all_expires_the_secret_address_that_it_discloses(mail_driver):
    brand = mail_driver.create_verified_brand()
    disclosed_email = mail_driver.get_last_email_to(BRAND_ADDRESS)
    mail_driver.send_email(build_reply_email(disclosed_email, "Adding Sam.", Cc=SAM_IN_CC))
    current_email = mail_driver.get_last_email_to(BRAND_ADDRESS)
    assert current_email.reply_to != disclosed_email.reply_to

    # Neither has References, which the second does not need to reach the room.
    mail_driver.send_email(build_email(BRAND_ADDRESS, current_email.reply_to.email, "Genuine"))
    mail_driver.send_email(
        build_email(BRAND_ADDRESS, disclosed_email.reply_to.email, "Yes", Cc=EVE)
    )

    texts = brand.list_message_texts()
    assert "Genuine" in texts and "Yes" not in texts
    assert any(text.startswith("[Unverified") and text.endswith("Yes") for text in texts)
    assert mail_driver.list_emails_to(EVE) == []
    assert mail_driver.get_last_email_to(BRAND_ADDRESS).reply_to == current_email.reply_to


def list_people(pane):
    listing = pane.person.get(f"{pane.path}/participants")
    return {person["name"]: person for person in listing["participants"]}


def get_contact_name(pane):
    listing = pane.person.get(f"{pane.path}/participants")
    names = {person["id"]: person["name"] for person in listing["participants"]}
    return names[listing["contact_id"]]


def assign_role(pane, role, status=None, **selector):
    response = pane.person.put(f"{pane.path}/{role}", selector, status)
    pane.person.harness.advance_time(seconds=10)
    return response


@pytest.fixture
def dana(mail_driver):
    """The contact's pane, in a room that has Sam in Cc."""
    return mail_driver.create_verified_brand(Cc=SAM_IN_CC)


@pytest.fixture
def sam(mail_driver, dana):
    return PaneDriver(sign_in_from_email(mail_driver, SAM), dana.room_id, "visitor")


def test_situation_24_a_colleague_in_cc_takes_over(mail_driver, dana):
    host = mail_driver.host
    dana.person.put("/legal-details", {"legal_name": "Nimbus Labs Ltd", "address": "1 Road"})
    dana.propose(build_terms())
    mail_driver.harness.advance_time(seconds=10)

    sam_id = list_people(host)["Sam Roe"]["id"]
    PageClient(mail_driver.talent).post(f"{host.path}/participants", role="contact", id=sam_id)
    mail_driver.harness.advance_time(seconds=10)

    handover = get_last_thread_email(mail_driver, SAM)
    assert [recipient.email for recipient in (*handover.to, *handover.cc)] == [SAM, BRAND_ADDRESS]
    assert f"made Sam Roe ({SAM}) the contact" in handover.body
    assert "the contact" in mail_driver.get_last_email_to(BRAND_ADDRESS).body
    sam = PaneDriver(sign_in_from_email(mail_driver, SAM), dana.room_id, "visitor")
    sam.approve()
    offer_path = f"/offers/{host.approve()['id']}"
    host.person.post(f"{offer_path}/steps/deliver", {"note": "https://example.com/reel"})
    mail_driver.harness.advance_time(seconds=10)
    assert "example.com/reel" in mail_driver.get_last_email_to(SAM).body
    sam.person.post(f"{offer_path}/steps/mark-paid", {})
    host.person.post(f"{offer_path}/steps/confirm-paid", {})
    sam.person.post(f"{offer_path}/steps/complete", {})
    assert sam.person.get(f"{offer_path}/payment")["offer"]["status"] == "COMPLETED"
    assert "Nimbus Labs Ltd" in str(sam.person.get(f"{offer_path}/agreement"))
    assert "Sam Roe" in str(host.person.get(f"{offer_path}/approvals"))


def test_a_person_in_cc_reads_and_writes_and_finds_the_deal_in_their_lists(dana, sam):
    dana.propose(build_terms())

    sam.send_message("We need it by May.")

    assert any("free in March" in text for text in sam.list_message_texts())
    assert "We need it by May." in dana.list_message_texts()
    assert dana.room_id in [room["id"] for room in sam.person.get("/rooms")["rooms"]]
    for path in "/dashboard/conversations", "/dashboard/offers":
        assert "Mara Vale" in PageClient(sam.person).fetch_page(path).main.text


def test_a_talent_in_cc_of_another_talents_deal_sees_only_the_visitor_pane(mail_driver):
    noor = mail_driver.harness.create_talent("Noor Aziz", email=SAM)
    dana = mail_driver.create_verified_brand(Cc=SAM)
    mail_driver.host.send_message("My floor is private.")

    page = PageClient(noor).fetch_page("/dashboard/conversations")

    assert select_texts(page, ".row-title") == ["Mara Vale"] and "private" not in page.main.text
    assert PaneDriver(noor, dana.room_id, "visitor").list_messages() == dana.list_messages()


def test_a_person_in_cc_signs_only_once_named(dana, sam):
    dana.propose(build_terms())
    room_page = PageClient(sam.person).fetch_page(f"/dashboard/conversations/{sam.room_id}")
    assert not {"Approve", "Reject", "Make signer"} & set(select_texts(room_page, "button"))
    for action in "approve", "reject":
        assert sam.post_offer_action(action, 403)["code"] == "needs_signer"
    assert assign_role(sam, "signer", 403, email=SAM)["code"] == "needs_contact"

    assign_role(dana, "signer", email=SAM)

    assert sam.approve()["approved_by"] == ["visitor"]


def test_a_person_in_cc_cannot_pay_or_accept_the_work(mail_driver, dana, sam):
    deal = DealDriver(dana.room_id, mail_driver.talent, dana.person)
    booking = BookingDriver(mail_driver.harness, deal=deal)
    booking.submit_step(booking.talent, "deliver", "https://example.com/reel")

    for step in "mark-paid", "complete", "dispute":
        assert booking.submit_step(sam.person, step, "Note", 403)["code"] == "needs_signer"
    assert sam.person.post(f"{booking.path}/checkout", status=403)["code"] == "needs_signer"
    assert booking.get_payment_view(sam.person)["steps"] == []


def test_a_person_in_cc_cannot_reject_the_offer_through_the_persona(create_mail_driver):
    mail_driver = create_mail_driver(stub_models=True)
    dana = mail_driver.create_verified_brand(Cc=SAM_IN_CC)
    sam = PaneDriver(sign_in_from_email(mail_driver, SAM), dana.room_id, "visitor")
    dana.propose(build_terms())

    for pane, expected_status in (sam, "DRAFT"), (dana, "REJECTED"):
        pane.queue_reply("I see.", ("rule_goal", {"goal": "new-offer", "ruling": "abandoned"}))
        pane.send_message("Call it off.")
        assert pane.find_offer()["status"] == expected_status


def test_a_person_in_cc_gets_no_budget_warning_and_cannot_move_the_campaign(dana, sam):
    campaign = {"name": "Secret launch", "budget": 100, "currency": "USD"}
    dana.person.post("/campaigns", campaign)
    own_campaign = sam.person.post("/campaigns", campaign | {"name": "Own"})
    dana.propose(build_terms())
    dana.approve()
    warnings_path = f"/offers/{dana.find_offer()['id']}/warnings"

    assert "Secret launch" in str(dana.person.get(warnings_path))
    assert sam.person.get(warnings_path)["warnings"] == []
    sam.person.put(f"{sam.path}/campaign", {"campaign_id": own_campaign["id"]}, 404)


def test_an_unverified_senders_cc_gets_no_copy_and_no_access(mail_driver):
    eve = mail_driver.harness.create_brand("Eve", EVE)
    mail_driver.send_email(build_email(BRAND_ADDRESS, PUBLIC_ADDRESS, "Hello", Cc=EVE))
    assert mail_driver.list_emails_to(EVE) == []
    entry_path = extract_link_path(mail_driver.get_last_email_to(BRAND_ADDRESS).body, "/mail/open/")
    mail_driver.request_page(None, entry_path, {})
    link_path = extract_link_path(mail_driver.get_last_email_to(BRAND_ADDRESS).body, "/sign-in/")
    mail_driver.request_page(None, link_path, {"name": "Nimbus", "role": "brand"})
    mail_driver.harness.http.cookies.clear()
    host = mail_driver.host

    eve.get(f"{host.path}/messages", 404)
    assert list_people(host)[EVE]["kind"] == "copy"
    assert assign_role(host, "signer", 422, email=EVE)["code"] == "not_in_cc"


def test_the_talents_side_cannot_name_itself_or_an_outsider(mail_driver):
    agency = mail_driver.create_agency("boss@agency.example.com")
    dana = mail_driver.create_verified_brand(Cc=agency.email)
    member = mail_driver.harness.add_member(mail_driver.talent, "Bo", "bo@talent.example.com")

    for address in TALENT_ADDRESS, agency.email, member.email, EVE:
        assert assign_role(mail_driver.host, "signer", 422, email=address)["code"] == "not_in_cc"
    assert assign_role(dana, "signer", 422, email=agency.email)["code"] == "host_side"


def test_a_former_contacts_reply_address_does_not_authenticate(mail_driver, dana):
    dana.propose(build_terms())
    dana.counter({"fee": 250_000})
    old_email = mail_driver.get_last_email_to(BRAND_ADDRESS)
    dana.person.put(f"{dana.path}/contact", {"email": SAM})

    for sender in SAM, BRAND_ADDRESS:  # Before and after the token is replaced.
        mail_driver.send_email(build_reply_email(old_email, "send", sender=sender, Cc=EVE))

    assert len(dana.list_drafts()) == 1 and "eve" not in list_people(dana)
    assert f"<{BRAND_ADDRESS}> writes:\n\nsend" in "".join(dana.list_message_texts())
    new_email = mail_driver.get_last_email_to(SAM)
    mail_driver.send_email(build_reply_email(new_email, "Sam here.", Cc=EVE))
    assert list_people(dana)["eve"]["kind"] == "cc"
    message = next(message for message in dana.list_messages() if message["text"] == "Sam here.")
    assert "Sam Roe" in str(message)


def test_a_removed_participant_loses_access_and_a_reply_to_all_does_not_restore_it(
    mail_driver, dana, sam
):
    assign_role(dana, "contact", email=SAM)
    old_emails = mail_driver.list_emails_to(SAM)

    dana.person.delete(f"{dana.path}/participants/{list_people(dana)['Sam Roe']['id']}")
    mail_driver.harness.advance_time(seconds=10)
    mail_driver.send_email(
        build_reply_email(mail_driver.get_last_email_to(BRAND_ADDRESS), "Back.", Cc=SAM)
    )

    sam.person.get(f"{sam.path}/messages", 404)
    assert mail_driver.list_emails_to(SAM) == old_emails
    assert mail_driver.send_email(build_reply_email(old_emails[-1], "Hello?")) == "unroutable"
    entry_path = extract_link_path(old_emails[-1].body, "/mail/open/")
    assert mail_driver.request_page(None, entry_path).status_code == 404


def test_the_contact_is_who_opened_the_room_until_they_leave_the_account(mail_driver):
    harness, talent = mail_driver.harness, mail_driver.talent
    owner = harness.create_brand(email=BRAND_ADDRESS)
    member = harness.add_member(owner, "Sam Roe", SAM)
    deal = harness.create_deal(talent, member)
    deal.visitor.propose(build_terms())
    deal.host.approve()
    harness.advance_time(seconds=10)
    old_emails = mail_driver.list_emails_to(SAM)
    assert old_emails and mail_driver.list_emails_to(BRAND_ADDRESS) == []

    owner.delete(f"/members/{member.user_id}")

    assert mail_driver.send_email(build_reply_email(old_emails[-1], "Hello?")) == "unroutable"
    deal.host.post_offer_action("reject")
    harness.advance_time(seconds=10)
    assert "rejected" in mail_driver.get_last_email_to(BRAND_ADDRESS).body
    assert mail_driver.list_emails_to(SAM) == old_emails


def test_whoever_claims_a_guest_room_is_its_contact(harness):
    member = harness.add_member(harness.create_brand(), "Sam Roe", SAM)
    deal = harness.create_guest_deal()

    deal.claim(member)

    assert get_contact_name(deal.visitor) == "Sam Roe"


def test_once_a_signer_is_named_other_members_cannot_sign_but_owners_can(harness):
    deal = harness.create_deal()
    signer, other_member = (
        PaneDriver(harness.add_member(deal.brand, name, address), deal.id, "visitor")
        for name, address in (("Sam Roe", SAM), ("Eve", EVE))
    )
    deal.visitor.propose(build_terms())

    assign_role(deal.visitor, "signer", id=signer.person.user_id)

    other_member.approve(403)
    other_member.person.delete(f"{other_member.path}/signer", 403)
    assert signer.approve()["approved_by"] == deal.visitor.approve()["approved_by"] == ["visitor"]
    deal.brand.delete(f"{signer.path}/signer")
    assert other_member.post_offer_action("reject")["status"] == "REJECTED"


def test_a_contact_who_is_the_signer_hands_over_both_roles(harness):
    deal = harness.create_deal()
    assign_role(deal.visitor, "signer", id=deal.brand.user_id)

    listing = assign_role(deal.visitor, "contact", email=SAM, name="Sam Roe")

    sam_id = list_people(deal.visitor)["Sam Roe"]["id"]
    assert (listing["contact_id"], listing["signer_id"]) == (sam_id, sam_id)


def test_only_the_brands_account_sees_its_other_members_and_their_addresses(harness):
    deal = harness.create_deal(brand=harness.create_brand(email=BRAND_ADDRESS))
    member = harness.add_member(deal.brand, "Eve", EVE)
    sam = PaneDriver(harness.create_brand("Sam", SAM), deal.id, "visitor")
    assign_role(deal.visitor, "contact", email=SAM)

    for pane in deal.host, sam:
        addresses = {name: person["email"] for name, person in list_people(pane).items()}
        assert addresses == {"Nimbus": None, "sam": SAM}
    assign_role(sam, "signer", 404, id=member.user_id)
    assert list_people(deal.visitor)["Eve"]["email"] == EVE


def test_a_person_in_cc_who_reads_the_page_does_not_stop_the_contacts_email(mail_driver, dana, sam):
    dana.propose(build_terms())
    mail_driver.harness.advance_time(seconds=10)
    mail_driver.host.post_offer_action("reject")

    sam.person.post(f"{sam.path}/read")
    mail_driver.harness.advance_time(seconds=10)

    assert "rejected" in mail_driver.get_last_email_to(BRAND_ADDRESS).body


def test_only_the_contact_downloads_an_email_with_their_reply_address(mail_driver, dana, sam):
    mail_id = re.findall(r"ml_\w+", str(dana.list_messages()))[-1]

    statuses = [
        mail_driver.request_page(pane.person, f"/mail/{mail_id}/original").status_code
        for pane in (dana, sam)
    ]

    assert statuses == [200, 404]


def test_a_verified_address_without_a_brand_account_gets_one(mail_driver):
    harness = mail_driver.harness
    noor = harness.create_talent("Noor Aziz", email=BRAND_ADDRESS)

    mail_driver.create_verified_brand()

    user_accounts = harness.read(list_user_accounts, noor.user_id)
    assert [account.role for account in user_accounts] == ["talent", "brand"]
    assert mail_driver.list_deal_rooms()[0].visitor_id == user_accounts[1].id


def test_role_changes_are_validated_and_limited(harness):
    deal = harness.create_deal()
    assign_role(deal.visitor, "contact", 422)
    assign_role(harness.create_guest_deal(deal.talent).visitor, "contact", 409, email=SAM)
    page = PageClient(deal.brand).post(f"{deal.visitor.path}/participants", 422, email="sam@")
    assert page.select_one("#participant-email")["value"] == "sam@"

    for index in range(MAX_ROLE_CHANGES_PER_DAY):
        deal.brand.put(f"{deal.visitor.path}/contact", {"email": (SAM, EVE)[index % 2]})

    assign_role(deal.visitor, "signer", 429, email=SAM)


def test_the_signer_gets_copies_after_a_reply_that_omits_them(mail_driver, dana):
    assign_role(dana, "signer", email=SAM)
    copy_count = len(mail_driver.list_emails_to(SAM))

    mail_driver.send_email(build_reply_email(mail_driver.get_last_email_to(BRAND_ADDRESS), "Hi."))

    assert len(mail_driver.list_emails_to(SAM)) == copy_count + 1


def test_a_named_person_finds_only_that_deals_offer_and_steps_in_their_queue(harness):
    deal = harness.create_deal()
    BookingDriver(harness, deal=harness.create_deal(harness.create_talent("Noor"), deal.brand))
    sam_pages = PageClient(harness.create_brand("Sam", SAM))
    deal.visitor.propose(build_terms())

    assign_role(deal.visitor, "contact", email=SAM)

    assert "Approve" in sam_pages.fetch_texts("/dashboard", "main button")
    deal.visitor.approve()
    [invoice] = deal.talent.get(f"/offers/{deal.host.approve()['id']}/invoices")["invoices"]
    deal.talent.post(f"/invoices/{invoice['id']}/send")
    queue_text = sam_pages.fetch_page("/dashboard").main.text
    assert "Mara Vale" in queue_text and "Noor" not in queue_text


def test_each_action_item_has_the_address_of_its_brands_contact(create_harness):
    harness = create_harness()
    talent = harness.create_talent()
    deals = [
        harness.create_deal(talent, harness.create_brand(name, email=f"{name}@a.example.com"))
        for name in ("acme", "birch", "cove")
    ]
    deals[0].visitor.propose(build_terms(perpetual_use=True))
    deals[1].book()
    deals[2].visitor.propose(build_terms())
    deals[2].brand.put(f"{deals[2].visitor.path}/contact", {"email": "lou@a.example.com"})

    items = talent.get("/action-items")["action_items"]

    assert {(item["kind"], item["sender"]["email"]) for item in items} == {
        ("decision", "acme@a.example.com"),
        ("step", "birch@a.example.com"),
        ("offer", "lou@a.example.com"),
    }
