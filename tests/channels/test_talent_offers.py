"""Situations 28 and 31: offers and pitches by the talent's side, and deals signed elsewhere."""

from uuid import uuid4

from tests.support.harness import PaneDriver, build_terms
from tests.support.mail_driver import (
    BRAND_ADDRESS,
    PUBLIC_ADDRESS,
    TALENT_ADDRESS,
    build_email,
    build_reply_email,
    extract_link_path,
)
from zagent.actions.channels.mail import outreach
from zagent.store.billing.invoices import deal_billings
from zagent.store.rooms import rooms

COLLEAGUE_ADDRESS = "lou@nimbus.example.com"
TERMS = build_terms(500000)


def build_request(**fields):
    return {"brand": {"name": "Nimbus", "email": BRAND_ADDRESS}, "client_id": uuid4().hex, **fields}


def start_deal(mail_driver, person=None, **fields):
    person = person or mail_driver.talent
    room_id = person.post("/deals", build_request(**fields))["room_id"]
    mail_driver.harness.advance_time(seconds=10)
    return PaneDriver(person, room_id, "host")


def get_signing_path(mail_driver, address=BRAND_ADDRESS):
    bodies = [mail.body for mail in mail_driver.list_emails_to(address) if "/sign/" in mail.body]
    return extract_link_path(bodies[-1], "/sign/")


def sign_offer(mail_driver, path, version=1, **fields):
    return mail_driver.request_page(None, path, {"name": "Dana Lee", "version": version, **fields})


def test_a_local_server_emails_the_signing_path_to_an_outside_brand(create_mail_driver):
    mail_driver = create_mail_driver(public_url="http://localhost:3004")
    host = start_deal(mail_driver, terms=TERMS, approve=True)
    [email] = mail_driver.list_emails_to(BRAND_ADDRESS)
    [path] = [line for line in email.body.splitlines() if line.startswith("/sign/")]

    sign_offer(mail_driver, path)

    assert "localhost" not in email.body and host.find_offer()["status"] == "ACCEPTED"


def test_a_brand_signs_a_written_offer_from_one_email_without_an_account(mail_driver):
    host = start_deal(mail_driver, terms=TERMS, text="Hi Dana, as agreed.", approve=True)
    [email] = mail_driver.list_emails_to(BRAND_ADDRESS)
    path = get_signing_path(mail_driver)
    assert email.body.startswith("Hi Dana, as agreed.\n\nHere is our offer:")
    assert email.body.count("$5,000") == 1

    for _ in range(2):
        assert "$5,000" in mail_driver.request_page(None, path).text
    assert host.find_offer()["approved_by"] == ["host"]
    assert sign_offer(mail_driver, path, name="").status_code == 422
    sign_offer(mail_driver, path, legal_name="Nimbus Ltd", po_number="PO-7")
    sign_offer(mail_driver, path, po_number="PO-8")

    offer = host.find_offer()
    billing = mail_driver.harness.read(deal_billings.get, offer["id"])
    assert (offer["status"], offer["recorded_by"]) == ("ACCEPTED", None)
    assert (billing.customer.legal_name, billing.po_number) == ("Nimbus Ltd", "PO-7")
    assert any("Dana Lee, for Nimbus" in text for text in host.list_message_texts())
    assert mail_driver.find_user_by_email(BRAND_ADDRESS) is None


def test_a_signers_company_name_creates_a_version_that_both_sides_sign(mail_driver):
    visitor = mail_driver.create_verified_brand()
    visitor.propose(build_terms())
    host = PaneDriver(mail_driver.talent, mail_driver.list_deal_rooms()[0].id, "host")
    offer_path = f"/offers/{host.find_offer()['id']}"
    mail_driver.talent.post(f"{offer_path}/approve", {"version": 1})
    mail_driver.harness.advance_time(seconds=10)
    path = get_signing_path(mail_driver)

    page = sign_offer(mail_driver, path, legal_name="Nimbus Ltd", po_number="PO-7").text

    assert all(text in page for text in ("Not signed yet", "Sign for Nimbus Ltd", "PO-7"))
    assert (host.find_offer()["version"], host.find_offer()["approved_by"]) == (2, [])
    assert "Nimbus Ltd" in host.list_message_texts()[-1]
    assert sign_offer(mail_driver, path, legal_name="Nimbus Ltd").status_code == 409
    sign_offer(mail_driver, path, 2, legal_name="Nimbus Ltd")
    assert mail_driver.talent.post(f"{offer_path}/approve", {"version": 2})["status"] == "ACCEPTED"
    assert "Represented by Dana Lee" in mail_driver.request_page(None, path).text


def test_a_new_deal_is_idempotent_limited_and_blind_to_accounts(mail_driver, monkeypatch):
    talent = mail_driver.talent
    brand = mail_driver.harness.create_brand("Secret Name", BRAND_ADDRESS)
    request = build_request(terms=TERMS)
    room_id = talent.post("/deals", request)["room_id"]

    assert talent.post("/deals", request) == {"room_id": room_id}
    talent.post("/deals", {**request, "text": "Other"}, status=409)
    for path in ("participants", "messages", "offer"):
        assert "Secret Name" not in str(talent.get(f"/rooms/{room_id}/{path}"))
    assert room_id in [room["id"] for room in brand.get("/rooms")["rooms"]]
    assert PaneDriver(brand, room_id, "visitor").approve()["status"] == "APPROVED"
    own_address = {"name": "Me", "email": TALENT_ADDRESS}
    for fields in (
        {"signed_externally": True, "text": "Hi"},
        {"terms": {"fee": 1, "currency": "USD"}},
        {"terms": TERMS, "brand": own_address},
    ):
        talent.post("/deals", build_request(**fields), status=422)
    monkeypatch.setattr(outreach, "MAX_PITCHES_PER_DAY", 1)
    talent.post("/deals", build_request(text="Hi"), status=429)
    assert len(mail_driver.list_deal_rooms()) == 1


def test_a_deal_without_text_or_terms_sends_no_email_until_its_offer(mail_driver):
    host = start_deal(mail_driver)
    mail_driver.harness.advance_time(days=10)
    mail_driver.harness.advance_time(seconds=10)
    assert mail_driver.list_emails_to(BRAND_ADDRESS) == []
    assert host.find_offer() is None

    host.propose(TERMS)
    mail_driver.harness.advance_time(seconds=10)
    sign_offer(mail_driver, get_signing_path(mail_driver))
    assert host.approve()["status"] == "ACCEPTED"


def test_a_repeated_amendment_or_payment_returns_its_first_response(mail_driver):
    talent = mail_driver.talent
    host = start_deal(mail_driver, terms=TERMS, approve=True)
    sign_offer(mail_driver, get_signing_path(mail_driver))
    offer_path = f"/offers/{host.find_offer()['id']}"
    amendment = {"version": 1, "terms": {"fee": 600000}, "client_id": "amendment"}
    amendment_response = talent.post(f"{offer_path}/amend", amendment)
    assert amendment_response == host.find_offer()
    host.approve(version=2)
    mail_driver.harness.advance_time(seconds=10)
    sign_offer(mail_driver, get_signing_path(mail_driver), 2)

    [invoice] = talent.get(f"{offer_path}/invoices")["invoices"]
    payments_path = f"/invoices/{invoice['id']}/payments"
    payment = {"amount": 100000, "client_id": "first"}
    payment_response = talent.post(payments_path, payment)
    talent.post(payments_path, {"amount": 500000, "client_id": "second"})

    assert talent.post(f"{offer_path}/amend", amendment) == amendment_response
    assert talent.post(payments_path, payment) == payment_response
    assert (payment_response["status"], payment_response["paid_amount"]) == ("sent", 100000)
    [invoice] = talent.get(f"{offer_path}/invoices")["invoices"]
    assert (invoice["status"], invoice["paid_amount"]) == ("paid", 600000)
    assert (host.find_offer()["version"], host.find_offer()["amendment"]) == (2, None)


def test_a_reply_continues_a_pitch_and_only_the_signer_gets_the_link(mail_driver):
    host = start_deal(mail_driver, text="Hi Dana, shall we make a Reel?")
    [pitch] = mail_driver.list_emails_to(BRAND_ADDRESS)
    assert pitch.body.startswith("Hi Dana, shall we make a Reel?\n\nBest regards,\nMara Vale")
    assert host.find_offer() is None

    mail_driver.send_email(build_reply_email(pitch, "Yes, how much?", Cc=COLLEAGUE_ADDRESS))
    assert host.propose(TERMS)["verdict"] == "accept"
    mail_driver.harness.advance_time(seconds=10)
    path, offer_email = get_signing_path(mail_driver), mail_driver.get_last_email_to(BRAND_ADDRESS)
    mail_driver.send_email(build_reply_email(offer_email, f"See {path}", Cc=COLLEAGUE_ADDRESS))

    copies = mail_driver.list_emails_to(COLLEAGUE_ADDRESS)
    assert any("$5,000" in copy.body for copy in copies)
    readable = [copies, mail_driver.list_emails_to(TALENT_ADDRESS), host.list_messages()]
    assert path not in str([*readable, mail_driver.list_visitor_messages()])

    mail_driver.talent.put(f"{host.path}/signer", {"email": COLLEAGUE_ADDRESS})
    mail_driver.harness.advance_time(seconds=10)
    assert sign_offer(mail_driver, path).status_code == 404
    assert "/sign/" not in mail_driver.get_last_email_to(BRAND_ADDRESS).body
    sign_offer(mail_driver, get_signing_path(mail_driver, COLLEAGUE_ADDRESS))
    assert host.approve()["status"] == "ACCEPTED"


def test_a_stale_version_shows_the_difference_and_an_expired_link_is_renewed(mail_driver):
    host = start_deal(mail_driver, terms=TERMS)
    path = get_signing_path(mail_driver)
    host.propose(build_terms(600000))

    response = sign_offer(mail_driver, path)
    assert response.status_code == 409
    assert "<del>$5,000" in response.text
    assert 'value="Dana Lee"' in response.text

    mail_driver.harness.advance_time(days=10)
    host.propose(build_terms(650000))
    mail_driver.harness.advance_time(days=4, seconds=1)
    assert "$6,500" not in mail_driver.request_page(None, path).text
    assert sign_offer(mail_driver, path, 3).status_code == 409
    mail_driver.request_page(None, f"{path}/renew", {})
    sign_offer(mail_driver, get_signing_path(mail_driver), 3)
    assert host.find_offer()["approved_by"] == ["visitor"]


def test_written_terms_bind_the_desk_and_a_breach_needs_an_exception(mail_driver):
    deal = mail_driver.harness.create_deal(mail_driver.talent)
    agency = PaneDriver(mail_driver.create_agency("sam@agency.example.com"), deal.id, "host")
    agency.propose(build_terms(100000), status=403)
    agency.propose(TERMS)
    assert deal.visitor.propose(build_terms(280000))["verdict"] != "accept"

    assert "needs an exception" in deal.host.propose(build_terms(100000))["message"]
    assert deal.host.approve(status=409)["code"] == "outside_mandate"
    deal.visitor.approve()
    assert deal.host.approve(exception=True)["status"] == "ACCEPTED"
    deal.host.propose(TERMS, status=409)


def test_an_offer_to_an_unverified_sender_goes_to_that_address_alone(mail_driver):
    mail_driver.send_email(build_email(BRAND_ADDRESS, PUBLIC_ADDRESS, "Hi", Cc=COLLEAGUE_ADDRESS))

    mail_driver.host.propose(TERMS)
    mail_driver.harness.advance_time(seconds=10)

    assert "$5,000" not in str(mail_driver.list_emails_to(COLLEAGUE_ADDRESS))
    sign_offer(mail_driver, get_signing_path(mail_driver))
    assert mail_driver.host.approve()["status"] == "ACCEPTED"


def test_a_deal_signed_elsewhere_books_without_the_brand(mail_driver):
    talent = mail_driver.talent
    terms = build_terms(100000, exclusivity_days=60, starts_on="2027-03-01")
    host = start_deal(mail_driver, terms=terms, signed_externally=True)
    offer = host.find_offer()
    offer_path = f"/offers/{offer['id']}"

    assert (offer["stage"], offer["approved_by"]) == ("BOOKED", ["host"])
    assert offer["recorded_by"]["user_name"] == "Mara Vale"
    rival = {"name": "Rival", "email": "pat@rival.example.com"}
    request = build_request(terms=terms, signed_externally=True, brand=rival)
    assert talent.post("/deals", request, status=409)["code"] == "clash"
    files = {"file": ("contract.txt", b"Signed by both.")}
    asset = talent.request("POST", f"{host.path}/assets", files=files).json()
    talent.put(f"{offer_path}/signed-file", {"asset_id": asset["id"]})
    assert talent.get(f"{offer_path}/signed-file") == {"asset_id": asset["id"]}
    for path in (f"/dashboard/conversations/{host.room_id}", f"{offer_path}/payment"):
        html = mail_driver.request_page(talent, path).text.lower()
        assert "signed elsewhere" in html
        assert "both approved" not in html
    mail_driver.harness.advance_time(days=3)
    assert "both approved" not in str(mail_driver.list_emails_to(TALENT_ADDRESS))
    assert mail_driver.list_emails_to(BRAND_ADDRESS) == []

    [invoice] = talent.get(f"{offer_path}/invoices")["invoices"]
    talent.post(f"/invoices/{invoice['id']}/send")
    mail_driver.harness.advance_time(seconds=10)
    [email] = mail_driver.list_emails_to(BRAND_ADDRESS)
    assert "$1,000" in email.body
    talent.post(f"/invoices/{invoice['id']}/payments", {"amount": 100000, "client_id": "paid"})
    talent.post(f"{offer_path}/steps/deliver", {"note": "https://example.com/reel"})
    talent.post(f"{offer_path}/steps/complete", {})
    assert host.find_offer()["status"] == "COMPLETED"
    assert (
        "recorded this deal as signed"
        in mail_driver.request_page(talent, f"{offer_path}/agreement").text
    )


def test_a_brand_signs_an_amendment_from_its_email(mail_driver):
    host = start_deal(mail_driver, terms=TERMS, approve=True)
    sign_offer(mail_driver, get_signing_path(mail_driver))
    offer_path = f"/offers/{host.find_offer()['id']}"
    amendment = {"version": 1, "terms": {"due_on": "2027-04-20"}, "client_id": "later"}
    mail_driver.talent.post(f"{offer_path}/amend", amendment)
    host.approve(version=2)
    mail_driver.harness.advance_time(seconds=10)
    path = get_signing_path(mail_driver)

    document = mail_driver.request_page(None, path).text.partition('class="document"')[2]
    sign_offer(mail_driver, path, 2)

    assert "20 April 2027" in document
    assert host.find_offer()["terms"]["due_on"] == "2027-04-20"


def test_an_unanswered_offer_is_followed_up_then_expires_and_is_deleted(mail_driver):
    host = start_deal(mail_driver, terms=TERMS)

    mail_driver.harness.advance_time(days=5)
    mail_driver.harness.advance_time(seconds=10)
    reminder = mail_driver.get_last_email_to(BRAND_ADDRESS).body
    mail_driver.harness.advance_time(days=30)

    assert "Just following up" in reminder
    assert "/sign/" in reminder
    assert host.find_offer()["status"] == "EXPIRED"
    mail_driver.talent.post("/account/delete", {"handle": mail_driver.talent.handle})
    assert mail_driver.harness.read(rooms.get, host.room_id) is None


def test_a_talent_with_no_rates_books_their_own_offer_without_an_exception(harness):
    deal = harness.create_deal(harness.create_talent(mandate=None))

    deal.host.propose(build_terms())
    deal.visitor.approve()

    assert deal.host.approve()["stage"] == "BOOKED"


def test_a_retainers_email_says_what_is_monthly_and_what_is_the_total(mail_driver):
    terms = build_terms(840_000, retainer={"months": 3}, starts_on="2027-02-01")
    start_deal(mail_driver, terms=terms)

    body = mail_driver.get_last_email_to(BRAND_ADDRESS).body

    assert "1 Instagram Reel each month" in body and "$8,400 for all months" in body
