"""A brand's history, and who may read it."""

from datetime import timedelta

from tests.support.dkim_signing import sign_email
from tests.support.harness import build_terms
from tests.support.mail_driver import FROM_ADDRESS, MailDriver, build_email
from tests.support.page_client import PageClient, create_acting_client, set_grant


def get_history(person, deal):
    return person.get(f"/rooms/{deal.id}/brand-history")["brand_history"]


def test_situation_39_only_the_manager_sees_prices_and_lateness(create_roster, database_url):
    roster = create_roster(database_url=database_url, stub_models=True)
    agency, mara, noor = roster.agency, roster.mara, roster.noor
    roster.book_and_pay_late(mara, 40, fee=312_300)
    colleague = roster.harness.create_brand("Nimbus Europe", "eli@nimbus.test")
    deal = roster.create_deal(noor, colleague)
    deal.visitor.send_message("Is Noor free?")
    create_acting_client(agency, noor).post(
        f"/rooms/{deal.id}/messages", {"text": "What do they pay?", "client_id": "ask"}
    )

    history = get_history(agency, deal)

    [past_deal] = history["last_deals"]
    assert (past_deal["talent_name"], past_deal["fee"], past_deal["days_late"]) == (
        "Mara Vale",
        312_300,
        40,
    )
    assert (history["late_invoice_count"], history["max_days_late"]) == (1, 40)
    assert [contact["name"] for contact in history["contacts"]] == ["Nimbus Europe", "Nimbus"]
    for search in "nimb", "nimbus.test":
        assert agency.get("/brand-histories", q=search)["brand_histories"] == [history]
    path = f"/dashboard/conversations/{deal.id}"
    [text] = PageClient(agency, noor).fetch_texts(path, "[data-brand-history]")
    assert "$3,123" in text and "40 days late" in text
    assert get_history(noor, deal) is None
    assert create_acting_client(agency, noor).get("/brand-histories")["brand_histories"] == []
    for person in noor, colleague:
        assert "3,123" not in PageClient(person).request("GET", path).text
    assert "Mara" not in str(deal.host.list_messages() + deal.visitor.list_messages())
    assert get_history(mara, roster.create_deal(mara, colleague))["max_days_late"] == 40
    set_grant(agency, mara, "revoked")
    assert get_history(agency, deal) is None


def test_name_or_free_mail_domain_does_not_identify_a_brand(create_roster):
    roster = create_roster()
    agency, harness = roster.agency, roster.harness
    roster.book(roster.mara, roster.brand)
    gmail_brand = harness.create_brand("Shop", "shop@gmail.com")
    booking = roster.book(roster.mara, gmail_brand, payment_days=30)
    booking.send_invoice()
    harness.clock.advance(timedelta(days=35))

    for email in "dana@nimbus.example", "dana@not-nimbus.test", "other@gmail.com":
        assert not get_history(
            agency, roster.create_deal(roster.noor, harness.create_brand(email=email))
        )
    assert get_history(agency, booking.deal) is None
    deal = roster.create_deal(roster.noor, gmail_brand)
    deal.visitor.propose(build_terms())
    history = get_history(agency, deal)
    assert (history["max_days_late"], history["overdue_amounts"]) == (5, {"USD": 280_000})


def test_only_a_verified_lead_shows_the_history(create_roster):
    roster = create_roster(mail_from=FROM_ADDRESS)
    agency, driver = roster.agency, MailDriver(roster.harness)
    roster.book_and_pay_late(roster.mara, 40)
    for account in agency, roster.noor:
        address = f"agent+{account.handle}@deals.example.com"
        driver.send_email(build_email("Nimbus <forged@nimbus.test>", address, "Hello"))
        driver.send_email(
            sign_email(roster.harness.dns, build_email("Eli <eli@nimbus.test>", address, "Hi"))
        )

    for state in "new", "assigned":
        leads = agency.get("/leads", state=state)["leads"]
        assert {lead["email"]: bool(lead["brand_history"]) for lead in leads} == {
            "eli@nimbus.test": True,
            "forged@nimbus.test": False,
        }
    assert [lead["brand_history"] for lead in roster.noor.get("/leads")["leads"]] == [None, None]
    [text] = PageClient(agency).fetch_texts("/dashboard/leads", "[data-brand-history]")
    assert "by up to 40 days" in text and "eli@nimbus.test" in text
    assert agency.get("/pipeline")["stages"]["lead"]["count"] == 4
    assert len(agency.get("/pipeline/deals", stage="lead")["deals"]) == 4


def test_pitches_and_recorded_deals_are_matched_by_the_entered_address(create_roster, database_url):
    roster = create_roster(database_url=database_url)

    def start_deal(talent, email, **fields):
        body = {"brand": {"name": "Kettle", "email": email}, "client_id": email, **fields}
        return talent.post("/deals", body)["room_id"]

    start_deal(roster.mara, "jo@kettle.test", terms=build_terms(312_300), signed_externally=True)
    histories = [
        roster.agency.get(f"/rooms/{start_deal(roster.noor, email, text='Hi')}/brand-history")
        for email in ("anna@kettle.test", "anna@other.test")
    ]

    assert [deal["fee"] for deal in histories[0]["brand_history"]["last_deals"]] == [312_300]
    assert histories[1]["brand_history"] is None
