"""First emails as leads: the queue, signs of fraud, blocking, and several talents in one email."""

import io
import re
import zipfile

import pytest

from tests.agencies.roster_helpers import create_agency
from tests.support.browser import DESKTOP_WIDTH, PHONE_WIDTH, check_and_capture_page, click_button
from tests.support.dkim_signing import sign_email
from tests.support.harness import MANDATE, START_TIME, PaneDriver, build_terms
from tests.support.mail_driver import (
    BRAND_ADDRESS,
    PUBLIC_ADDRESS,
    TALENT_ADDRESS,
    build_email,
    build_reply_email,
    extract_link_path,
)
from tests.support.mail_servers import Dovecot
from zagent.actions.channels.mail import talent_groups
from zagent.actions.channels.mail.polling import start_polling
from zagent.actions.channels.mail.public_leads import MAX_NOTIFICATIONS_PER_ACCOUNT
from zagent.domain.accounts.accounts import Grant
from zagent.store.accounts import grants

MANAGER_ADDRESS, AGENCY_ADDRESS = "desk@northstar.example.com", "agent+north-star@deals.example.com"
BUYER_ADDRESS, FRAUD_ADDRESS = "pat@buyers.example.com", "nike.collabs@gmail.com"
FRAUD_EMAIL_TEXT = "We offer $9,000 for one Reel. Pay the shipping fee and send your login."


def list_queued_leads(person):
    items = person.get("/action-items")["action_items"]
    return [item["lead"] for item in items if item["kind"] == "lead"]


def create_roster(driver):
    agency = driver.create_agency(MANAGER_ADDRESS)
    rates = [{"format": "instagram_reel", "ask": 510_000, "floor": 400_000}]
    mandate = MANDATE | {"rates": rates, "banned_categories": []}
    noor = driver.harness.create_talent("Noor Aziz", mandate)
    driver.harness.write(grants.insert, Grant(agency.id, noor.id, "active", START_TIME))
    return agency, noor


def list_brand_texts(driver, talent):
    room = driver.list_deal_rooms(talent)[0]
    messages = talent.get(f"/rooms/{room.id}/messages", pane="visitor")["messages"]
    return [message["text"] for message in messages if message["author"] == "person"]


def read_export(person):
    with zipfile.ZipFile(io.BytesIO(person.request("GET", "/account/export").content)) as archive:
        names = [name for name in archive.namelist() if "README" not in name]
        return "".join(archive.read(name).decode(errors="replace") for name in names)


def test_a_first_email_is_queued_until_a_person_answers_or_dismisses_it(mail_driver):
    agency, talent = mail_driver.create_agency(MANAGER_ADDRESS), mail_driver.talent
    mail_driver.send_email(build_email(f"Dana Lee <{BRAND_ADDRESS}>", PUBLIC_ADDRESS, "Free?"))

    [lead] = list_queued_leads(talent)
    assert list_queued_leads(agency) == [lead]
    assert (lead["email"], lead["is_verified"], lead["signs"]) == (BRAND_ADDRESS, False, [])
    assert "New lead: Dana Lee" in mail_driver.get_last_email_to(MANAGER_ADDRESS).body
    mail_driver.send_email(build_reply_email(mail_driver.get_last_email_to(BRAND_ADDRESS), "Me."))
    assert list_queued_leads(talent)[0]["is_verified"]

    talent.post(f"/leads/{lead['id']}/dismiss")
    assert list_queued_leads(agency) == []
    talent.post(f"/leads/{lead['id']}/dismiss", {"dismissed": False})
    assert len(list_queued_leads(agency)) == 1
    agency.post(f"/rooms/{lead['room_id']}/to-brand", {"text": "She is.", "client_id": "1"})
    assert list_queued_leads(talent) == []


def test_the_queue_suggests_building_a_roster_only_while_it_is_empty(mail_driver):
    agency = create_agency(mail_driver.harness)
    assert "Build your roster" in mail_driver.request_page(agency, "/dashboard").text
    mail_driver.harness.write(
        grants.insert, Grant(agency.id, mail_driver.talent.id, "active", START_TIME)
    )
    assert "Build your roster" not in mail_driver.request_page(agency, "/dashboard").text


def test_strangers_cannot_flood_the_talent_with_notifications(mail_driver):
    for index in range(MAX_NOTIFICATIONS_PER_ACCOUNT + 2):
        mail_driver.post_email(build_email(f"bo{index}@a.test", PUBLIC_ADDRESS, "Hi"))
    mail_driver.harness.advance_time(seconds=10)

    assert len(mail_driver.list_emails_to(TALENT_ADDRESS)) == MAX_NOTIFICATIONS_PER_ACCOUNT
    assert len(mail_driver.talent.get("/action-items", page=2)["action_items"]) == 2


def test_situation_29_nothing_is_accepted_and_one_step_blocks_the_sender(
    create_mail_driver, database_url
):
    driver = create_mail_driver(database_url=database_url)
    agency, noor = create_roster(driver)
    driver.send_email(build_email(f"Nike <{FRAUD_ADDRESS}>", PUBLIC_ADDRESS, FRAUD_EMAIL_TEXT))
    [lead] = list_queued_leads(driver.talent)
    assert [sign["code"] for sign in lead["signs"]] == [
        "free_mail",
        "asks_for_fee",
        "asks_for_login",
    ]
    answer = driver.get_last_email_to(FRAUD_ADDRESS)
    driver.send_email(build_reply_email(answer, "It is me."))
    brand = PaneDriver(driver.find_user_by_email(FRAUD_ADDRESS), lead["room_id"], "visitor")

    verdict = brand.propose(build_terms(fee=900_000))
    assert verdict["verdict"] == "escalate" and "fraud" not in str(brand.list_messages())
    assert "signs of fraud" in driver.talent.list_decisions()[0]["text"]

    agency.post(f"/leads/{lead['id']}/block", {"whole_domain": True}, status=422)
    driver.talent.post(f"/leads/{lead['id']}/block", {"scope": "agency"}, status=403)
    block = agency.post(f"/leads/{lead['id']}/block")
    email_count = len(driver.list_emails_to(FRAUD_ADDRESS))
    assert driver.send_email(build_reply_email(answer, "Hello?")) == "unroutable"
    for address in (AGENCY_ADDRESS, f"{noor.handle}@deals.example.com"):
        assert driver.send_email(build_email(FRAUD_ADDRESS, address, "Hi")) == "unroutable"
    brand.send_message("Hello?", status=409)
    driver.harness.advance_time(days=10)
    assert len(driver.list_emails_to(FRAUD_ADDRESS)) == email_count
    assert driver.talent.get("/action-items")["action_items"] == []
    assert (agency.get("/blocks")["blocks"], noor.get("/blocks")["blocks"]) == ([block], [])

    agency.delete(f"/blocks/{block['id']}")
    assert driver.send_email(build_reply_email(answer, "Hello?")) == "message"
    driver.talent.answer_decision(driver.talent.list_decisions()[0], "accept")
    assert brand.find_offer()["terms"]["fee"] == 900_000


def test_a_blocked_sender_cannot_renew_a_signing_link(mail_driver):
    visitor = mail_driver.create_verified_brand()
    [lead] = list_queued_leads(mail_driver.talent)
    visitor.propose(build_terms())
    mail_driver.harness.advance_time(seconds=10)
    emails = mail_driver.list_emails_to(BRAND_ADDRESS)
    signing_path = extract_link_path(emails[-1].body, "/sign/")
    mail_driver.talent.post(f"/leads/{lead['id']}/block")

    assert mail_driver.request_page(None, f"{signing_path}/renew", {}).status_code == 404
    assert len(mail_driver.list_emails_to(BRAND_ADDRESS)) == len(emails)


def test_a_blocked_sender_cannot_claim_a_guest_room(mail_driver):
    brand = mail_driver.create_verified_brand().person
    [lead] = list_queued_leads(mail_driver.talent)
    mail_driver.talent.post(f"/leads/{lead['id']}/block")
    deal = mail_driver.harness.create_guest_deal(mail_driver.talent)
    deal.visitor.propose(build_terms())

    body = {"guest_token": deal.brand.token}
    assert brand.post(f"/rooms/{deal.id}/claim", body, status=409)["code"] == "closed"

    assert deal.host.find_offer() is None


def test_a_domain_is_blocked_for_one_talent(mail_driver):
    agency, noor = create_roster(mail_driver)
    mail_driver.send_email(build_email("a@spam.test", PUBLIC_ADDRESS, "Hi"))
    [lead] = list_queued_leads(agency)
    agency.post(f"/leads/{lead['id']}/block", {"scope": "talent", "whole_domain": True})

    mail_driver.send_email(build_email("b@spam.test", AGENCY_ADDRESS, "Mara Vale and Noor Aziz?"))

    assert [lead["account_handle"] for lead in list_queued_leads(agency)] == [noor.handle]


def test_a_later_email_and_the_persona_can_add_signs(create_mail_driver):
    driver = create_mail_driver(stub_models=True)
    report = "report_fraud_sign", {"reason": "Asks in German for a deposit."}
    driver.harness.models.queue_reply("persona", "visitor", "Danke.", report)
    driver.send_email(build_email(BRAND_ADDRESS, PUBLIC_ADDRESS, "Bitte Kaution zahlen."))
    answer = driver.get_last_email_to(BRAND_ADDRESS)
    driver.send_email(build_reply_email(answer, "Send the verification code."))

    [lead] = list_queued_leads(driver.talent)
    assert [sign["basis"] for sign in lead["signs"]] == ["model", "word_list"]
    assert "German" not in str(driver.list_visitor_messages())


def test_an_email_that_names_nobody_waits_for_assignment(create_mail_driver, database_url):
    driver = create_mail_driver(database_url=database_url)
    agency, noor = create_roster(driver)
    email = build_email(BUYER_ADDRESS, AGENCY_ADDRESS, "Who is free?\nMara: $2,500\nNoor: $4,000")
    assert [driver.send_email(email) for _ in range(2)] == ["message", "duplicate"]
    [lead] = list_queued_leads(agency)
    assert lead["room_id"] is None and list_queued_leads(noor) == []
    assert "until you assign it" in driver.get_last_email_to(MANAGER_ADDRESS).body

    assignment = {"talents": [driver.talent.handle, noor.handle]}
    assert len(agency.post(f"/leads/{lead['id']}/assign", assignment)["room_ids"]) == 2
    agency.post(f"/leads/{lead['id']}/assign", assignment, status=409)

    assert list_brand_texts(driver, noor) == ["Two Reels in March\n\nWho is free?\nNoor: $4,000"]


@pytest.mark.parametrize("address", [AGENCY_ADDRESS, PUBLIC_ADDRESS])
def test_one_talents_thread_omits_another_talents_price(mail_driver, address):
    (agency, _), mara = create_roster(mail_driver), mail_driver.talent
    mail_driver.send_email(build_email(BUYER_ADDRESS, address, "Mara: $2,500\nNoor: $4,100"))
    if address == AGENCY_ADDRESS:
        agency.post(
            f"/leads/{list_queued_leads(agency)[0]['id']}/assign", {"talents": [mara.handle]}
        )
    mail_driver.harness.advance_time(seconds=10)
    answer = mail_driver.get_last_email_to(BUYER_ADDRESS)
    quotation = f"On Mon, 4 Jan 2027 at 09:00, Pat <{BUYER_ADDRESS}> wrote:\n> $4,750 for Noor."
    for text in (
        "We can do $2,650 for Mara and $4,750 for Noor.",
        f"Make it $2,700 in total.\n\n{quotation}",
        "We can do $2,750.\n\nThanks,\nNoor",
        "Yes. In May, if Mara and Noor take $7,400.",
    ):
        mail_driver.send_email(build_reply_email(answer, text))

    assert list_brand_texts(mail_driver, mara) == [
        "Two Reels in March\n\nMara: $2,500",
        "We can do $2,650 for Mara",
        "Make it $2,700 in total.",
        "We can do $2,750.\n\nThanks,\nNoor",
        "[Part of this email is about several talents, and is with their manager.]",
    ]
    [room] = mail_driver.list_deal_rooms(mara)
    pane = mara.get(f"/rooms/{room.id}/messages", pane="visitor")
    visible_text = f"{pane} {read_export(mara)} {mara.get('/leads')}"
    assert re.findall(".{0,80}(?:4,100|4,750|7,400)", visible_text) == []
    withheld_leads = [
        lead for lead in agency.get("/leads")["leads"] if lead["source"] == "withheld"
    ]
    assert len(withheld_leads) == 3
    [lead] = [lead for lead in withheld_leads if "7,400" in str(lead)]
    excerpts = [{"room_id": room.id, "text": "In May"}]
    agency.post(f"/leads/{lead['id']}/route", {"excerpts": excerpts})
    assert list_brand_texts(mail_driver, mara)[-1].endswith("In May")


def test_an_unverified_follow_up_omits_another_talents_price(mail_driver):
    (agency, _), mara = create_roster(mail_driver), mail_driver.talent
    for text in ("Is Mara free?", "Mara: $2,500\nNoor: $4,100"):
        mail_driver.send_email(build_email(BUYER_ADDRESS, PUBLIC_ADDRESS, text))

    [room] = mail_driver.list_deal_rooms(mara)
    pane = str(mara.get(f"/rooms/{room.id}/messages", pane="visitor"))
    assert "2,500" in pane and "4,100" not in pane + read_export(mara)
    assert "4,100" in str(agency.get("/leads"))


def test_a_withheld_email_over_the_daily_limit_is_refused_and_can_be_retried(
    mail_driver, monkeypatch
):
    monkeypatch.setattr(talent_groups, "_MAX_WITHHELD_EMAILS_PER_DAY", 1)
    agency, _ = create_roster(mail_driver)
    mail_driver.send_email(build_email(BUYER_ADDRESS, PUBLIC_ADDRESS, "Is Mara free?"))
    answer = mail_driver.get_last_email_to(BUYER_ADDRESS)
    mail_driver.send_email(build_reply_email(answer, "Yes, if Mara and Noor take $7,400."))
    excess_email = build_reply_email(answer, "Yes, if Mara and Noor take $7,900.")
    brand_texts = list_brand_texts(mail_driver, mail_driver.talent)

    response = mail_driver.post_email(excess_email)

    assert response.status_code == 429 and "Retry-After" in response.headers
    assert "1 emails for a manager to route per day" in response.json()["detail"]
    assert list_brand_texts(mail_driver, mail_driver.talent) == brand_texts
    leads_text = str(agency.get("/leads"))
    assert "7,400" in leads_text and "7,900" not in leads_text
    mail_driver.harness.advance_time(days=1)
    assert mail_driver.send_email(excess_email) == "message"
    assert "7,900" in str(agency.get("/leads"))


def test_files_and_unclear_prices_wait_for_the_manager(mail_driver):
    agency, noor = create_roster(mail_driver)
    recipients = f"{PUBLIC_ADDRESS}, {noor.handle}@deals.example.com"
    text, files = "One Reel in May. We have $7,000 for both.", [("brief.txt", b"Prices")]
    mail_driver.send_email(build_email(BUYER_ADDRESS, recipients, text, "Deal, $7k", files))
    [withheld] = agency.get("/leads")["leads"]
    noor_room = mail_driver.list_deal_rooms(noor)[0]
    assert "7,000" not in read_export(noor) and "7k" not in str(list_brand_texts(mail_driver, noor))
    assert noor.get(f"/rooms/{noor_room.id}/assets")["assets"] == []
    assert {mail.subject for mail in mail_driver.list_emails_to(BUYER_ADDRESS)} == {"Re: Deal, $7k"}

    path, excerpt = f"/leads/{withheld['id']}/route", {"room_id": noor_room.id}
    agency.post(path, {"excerpts": [excerpt | {"text": "We have $9,000"}]}, status=422)
    agency.post(path, {"excerpts": [excerpt | {"text": "In May.", "include_files": True}]})

    assert list_brand_texts(mail_driver, noor)[-1] == "[Excerpt chosen by North Star]\n\nIn May."
    assert noor.get(f"/rooms/{noor_room.id}/assets")["assets"][0]["name"] == "brief.txt"
    assert agency.get("/leads")["leads"] == []


@pytest.mark.parametrize("copied_handles", [("mara-vale", "noor-aziz"), ("mara-vale",)])
def test_a_hand_over_shows_no_talent_anothers_price(mail_driver, copied_handles):
    agency, noor = create_roster(mail_driver)
    text = (
        "Mara is $2,650 and Noor is $4,750. Our agent will follow up.\n\n"
        f"On Mon, 4 Jan 2027 at 09:00, Pat <{BUYER_ADDRESS}> wrote:\n"
        "> The launch is in March.\n> We have $2,100 for Mara and $4,100 for Noor.\n"
    )
    cc = ", ".join(f"agent+{handle}@deals.example.com" for handle in copied_handles)
    email = build_email(MANAGER_ADDRESS, BUYER_ADDRESS, text, "Noor at $4,750", Cc=cc)
    signed_email = sign_email(mail_driver.harness.dns, email)

    assert [mail_driver.send_email(signed_email) for _ in range(2)] == ["message", "duplicate"]

    talents = [(mail_driver.talent, "2,650", "2,100"), (noor, "4,750", "4,100")]
    for index, (talent, *prices) in enumerate(talents[: len(copied_handles)]):
        [room] = mail_driver.list_deal_rooms(talent)
        panes = [
            talent.get(f"/rooms/{room.id}/messages", **query) for query in ({}, {"pane": "visitor"})
        ]
        visible_text = f"{panes} {read_export(talent)}"
        assert all(expected in str(panes) for expected in (*prices, "launch is in March"))
        other_prices = talents[1 - index][1:]
        assert not any(price in visible_text for price in other_prices)
        assert "ml_" not in str(panes)
    agency.post(f"/drafts/{mail_driver.host.list_drafts()[0]['id']}/send", {})
    mail_driver.harness.advance_time(seconds=10)
    reply = mail_driver.get_last_email_to(BUYER_ADDRESS)
    assert ("About Mara Vale" in reply.body) == (len(copied_handles) > 1)


def test_a_reply_to_a_joint_hand_over_is_divided(mail_driver):
    _, noor = create_roster(mail_driver)
    agent_addresses = f"{PUBLIC_ADDRESS}, agent+{noor.handle}@deals.example.com"
    email = build_email(
        MANAGER_ADDRESS, BUYER_ADDRESS, "Copying our agent.", Cc=agent_addresses, Message_ID="<1@n>"
    )
    mail_driver.send_email(sign_email(mail_driver.harness.dns, email))
    text = "One Reel. $2,650 for Mara and $4,750 for Noor."
    reply = build_email(BUYER_ADDRESS, agent_addresses, text, In_Reply_To="<1@n>")

    mail_driver.send_email(sign_email(mail_driver.harness.dns, reply))

    assert list_brand_texts(mail_driver, noor)[1:] == ["One Reel. $4,750 for Noor."]
    assert list_brand_texts(mail_driver, mail_driver.talent)[1:] == ["One Reel. $2,650 for Mara"]


@pytest.mark.parametrize("is_signed", [True, False])
def test_situation_25_two_talents_then_a_second_client(create_mail_driver, is_signed):
    with Dovecot() as dovecot:
        driver = create_mail_driver(imap_url=dovecot.build_url(), stub_models=True)
        harness, mara = driver.harness, driver.talent
        agency, noor = create_roster(driver)
        rates = [{"format": "instagram_reel", "ask": 290_000, "floor": 200_000}]
        mara.put("/mandate", MANDATE | {"rates": rates})
        harness.write(start_polling)

        def deliver_email(raw_email, *proposals):
            """Each proposal is the terms that a persona reads, in the order of the rooms."""
            for terms in proposals:
                call = "propose_terms", {"terms": terms}
                harness.models.queue_reply("persona", "visitor", "Here is the price.", call)
            sent_count = len(driver.list_emails_to(BUYER_ADDRESS))
            dovecot.deliver(sign_email(harness.dns, raw_email) if is_signed else raw_email)
            for _ in range(3):
                harness.advance_time(seconds=10)
            emails = driver.list_emails_to(BUYER_ADDRESS)[sent_count:]
            return sorted(emails, key=lambda mail: mail.sender.name)

        text = "We want a Reel from Mara Vale and Noor Aziz for Nimbus. What are the prices?"
        question = build_terms(fee=None, client_name="Nimbus")
        first_email = build_email(BUYER_ADDRESS, AGENCY_ADDRESS, text, "Nimbus", Message_ID="<1@b>")
        mara_email, noor_email = deliver_email(first_email, question, question)
        assert {(mail.subject, mail.references) for mail in (mara_email, noor_email)} == {
            ("Re: Nimbus", ("<1@b>",))
        }
        assert "About Mara Vale" in mara_email.body and "$2,900" in mara_email.body
        assert "About Noor Aziz" in noor_email.body and "$5,100" in noor_email.body

        text = "We can do $2,650 for Mara and $4,750 for Noor."
        assert len(deliver_email(build_reply_email(mara_email, text))) == 2
        assert list_brand_texts(driver, mara)[-1] == "We can do $2,650 for Mara"
        assert list_brand_texts(driver, noor)[-1] == "$4,750 for Noor."
        assert deliver_email(build_reply_email(noor_email, "Or $7,400 for both?")) == []
        assert [lead["source"] for lead in agency.get("/leads")["leads"]] == ["withheld"]
        assert "about several talents" in driver.get_last_email_to(MANAGER_ADDRESS).body

        text = "Now Mara Vale and Noor Aziz for LuckyBet, a casino."
        question = build_terms(fee=None, client_name="LuckyBet", category="gambling")
        second_email = build_email(BUYER_ADDRESS, AGENCY_ADDRESS, text, "LuckyBet")
        mara_email, noor_email = deliver_email(second_email, question, question)
        assert "$2,900" not in mara_email.body and "$5,100" in noor_email.body
        assert len(driver.list_deal_rooms(mara)) == len(driver.list_deal_rooms(noor)) == 2
        assert driver.find_user_by_email(BUYER_ADDRESS).list_decisions() == []

    prices = {"mara": ("2,900", "2,650"), "noor": ("5,100", "4,750")}
    for talent, other_prices in ((mara, prices["noor"]), (noor, prices["mara"])):
        rooms = driver.list_deal_rooms(talent)
        panes = [talent.get(f"/rooms/{room.id}/messages", pane="visitor") for room in rooms]
        visible_text = f"{panes} {read_export(talent)} {talent.get('/leads')}"
        assert re.findall(f".{{0,80}}(?:{'|'.join(other_prices)}|7,400)", visible_text) == []
    for prompt in map(str, harness.models.list_prompts(side="visitor")):
        assert not all(any(price in prompt for price in own) for own in prices.values())


@pytest.mark.parametrize("width", [PHONE_WIDTH, DESKTOP_WIDTH])
def test_a_manager_blocks_assigns_and_routes_in_the_browser(mail_driver, new_page, width):
    agency, noor = create_roster(mail_driver)
    for email in (
        build_email(BRAND_ADDRESS, AGENCY_ADDRESS, "Two runners, $7,000 for both.", "Runners"),
        build_email(f"Nike <{FRAUD_ADDRESS}>", PUBLIC_ADDRESS, FRAUD_EMAIL_TEXT),
    ):
        mail_driver.send_email(email)
    page, base_url = new_page(width, allow=["422"]), str(mail_driver.harness.http.base_url)
    page.set_extra_http_headers(agency.headers)
    page.goto(f"{base_url.rstrip('/')}/dashboard")
    check_and_capture_page(page, f"leads-queue-{width}")

    page.get_by_role("button", name="Block sender").first.click()
    page.get_by_role("link", name="Assign").click()
    page.get_by_label("Talent", exact=True).select_option("mara-vale")
    page.get_by_text("Add more talents").click()
    page.get_by_label("Talent 2").select_option(noor.handle)
    check_and_capture_page(page, f"leads-assign-{width}")
    click_button(page, "Assign")
    page.get_by_label("For Noor Aziz").fill("Invented words")
    click_button(page, "Pass on")
    assert page.get_by_label("For Noor Aziz").input_value() == "Invented words"
    check_and_capture_page(page, f"leads-route-{width}")
    page.get_by_label("For Noor Aziz").fill("Two runners")
    click_button(page, "Pass on")
    page.get_by_role("link", name="Blocked").click()
    page.get_by_role("heading", name=FRAUD_ADDRESS).wait_for()
    check_and_capture_page(page, f"leads-blocks-{width}")
    click_button(page, "Unblock")

    page.get_by_text("Nobody is blocked").wait_for()
    assert list_brand_texts(mail_driver, noor)[-1].endswith("Two runners")
