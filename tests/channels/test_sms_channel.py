import pytest
from twilio.request_validator import RequestValidator

from tests.support.fake_twilio import FakeTwilio
from tests.support.harness import MANDATE, build_terms, list_failed_jobs
from tests.support.mail_driver import SITE_URL
from tests.support.sms_driver import NUMBER, WEBHOOK, SmsDriver


@pytest.fixture
def create_phone(create_harness):
    with FakeTwilio() as twilio:
        names = ("twilio_account_sid", "twilio_auth_token", "twilio_from", "twilio_base_url")
        values = twilio.account_sid, twilio.auth_token, twilio.number, twilio.url

        def build_phone(verified=True, **options):
            settings = dict(zip(names, values, strict=True), public_url=SITE_URL, **options)
            phone = SmsDriver(create_harness(**settings), twilio)
            if verified:
                phone.submit_settings("/phone/confirm", code=phone.request_verification_code())
            return phone

        yield build_phone


@pytest.fixture
def phone(create_phone):
    return create_phone()


def test_situation_8_a_repeated_yes_with_two_decisions_gets_one_question(
    create_phone, database_url
):
    phone = create_phone(database_url=database_url)
    nimbus, orbit = phone.create_escalated_deal("Nimbus"), phone.create_escalated_deal("Orbit")
    assert len(phone.collect_sms()) == 2

    [question] = phone.send_sms("yes", sid="SM1") + phone.send_sms("yes", sid="SM1")

    assert question.startswith("Which do you mean?")
    assert "YES 1: Nimbus" in question and "YES 2: Orbit" in question
    assert len(phone.talent.list_decisions()) == 2
    assert (nimbus.host.list_message_texts() + orbit.host.list_message_texts()).count("yes") == 1

    [confirmation] = phone.send_sms("Yes 1")
    assert (
        confirmation.startswith("Nimbus (not booked):")
        and f"{SITE_URL}/dashboard/conv" in confirmation
    )
    assert nimbus.host.find_offer()["approved_by"] == [] and orbit.host.find_offer() is None
    assert "Nothing is done yet" in phone.send_sms("no")[0]
    assert "Declined" in phone.send_sms("NO 2")[0]
    assert "matches nothing" in phone.send_sms("yes 2")[0]


def test_a_reply_code_that_cannot_be_applied_reports_the_reason(phone):
    exclusivity_terms = {"exclusivity_days": 30, "starts_on": "2027-03-01"}
    conflicting_deal = phone.harness.create_deal(phone.talent, phone.harness.create_brand("Orbit"))
    conflicting_deal.visitor.propose(build_terms(perpetual_use=True, **exclusivity_terms))
    phone.harness.create_deal(phone.talent).book(build_terms(fee=900000, **exclusivity_terms))
    phone.collect_sms()

    [error] = phone.send_sms("yes 1")

    assert "Not done. This clashes" in error and len(phone.talent.list_decisions()) == 1


def test_a_talent_talks_to_their_agent_and_releases_a_draft_by_text(create_phone):
    phone = create_phone(stub_models=True)
    deal = phone.create_escalated_deal()
    phone.collect_sms()
    phone.harness.models.queue_reply(
        "persona", "host", "Here it is.", ("relay", {"text": "Why forever?"})
    )

    [draft] = phone.send_sms("Ask them why")
    assert 'Here it is.\nDraft, not sent: "Why forever?"\nReply SEND 2' in draft
    assert "Why forever?" not in str(deal.visitor.list_messages())

    phone.send_sms("send 2")
    assert "Why forever?" in str(deal.visitor.list_messages())


def test_a_reviewed_quote_is_released_by_text_unless_it_is_stale(phone):
    phone.talent.put("/mandate", MANDATE | {"default_room_mode": "review"})
    deal = phone.harness.create_deal(phone.talent)
    deal.visitor.propose(build_terms(150000))
    [draft] = phone.collect_sms()
    assert 'They wrote: "Proposal: $1,500' in draft and "$2,800" in draft and "SEND 1" in draft
    phone.talent.put("/mandate", MANDATE | {"banned_categories": ["fitness"]})

    assert "Draft 2 replaces it." in str(phone.send_sms("send 1"))
    phone.send_sms("replace 2: Sorry, not this time.")

    assert deal.visitor.list_message_texts()[-1] == "Sorry, not this time."
    assert "$2,800" not in str(deal.visitor.list_messages())


def test_only_signed_sms_from_verified_numbers_are_handled(create_phone):
    phone = create_phone(verified=False)
    code = phone.request_verification_code()
    assert phone.send_sms("Before the code") == []
    phone.submit_settings("/phone/confirm", code=code)

    form, headers = phone.twilio.build_inbound_webhook(SITE_URL + WEBHOOK, NUMBER, "Signed")
    forged_response = phone.harness.http.post(
        WEBHOOK, data={**form, "Body": "Forged"}, headers=headers
    )
    assert (
        forged_response.status_code
        == phone.harness.http.post(WEBHOOK, data=form).status_code
        == 403
    )
    assert phone.send_sms("A stranger", sender="+14155552671") == []
    assert len(phone.send_sms(" Hello ")) == 1
    assert phone.talent.home.list_message_texts()[0] == "Hello"


def test_a_code_cannot_be_guessed_for_long(create_phone):
    phone = create_phone(verified=False)
    assert "country code" in phone.submit_settings("/phone", phone="12345").text
    code = phone.request_verification_code()
    for _ in range(5):
        assert "not the code" in phone.submit_settings("/phone/confirm", code="wrong").text

    assert "expired" in phone.submit_settings("/phone/confirm", code=code).text


def test_after_stop_nothing_is_sent_and_yes_only_opts_back_in(phone):
    phone.send_sms("Stop")
    phone.create_escalated_deal()
    assert phone.collect_sms() == []

    assert phone.send_sms("YES") == []
    assert len(phone.talent.list_decisions()) == 1
    phone.create_escalated_deal("Orbit")
    assert len(phone.collect_sms()) == 1


def test_an_opt_out_that_only_twilio_knows_is_not_retried(phone):
    phone.twilio.opted_out.add(NUMBER)
    phone.create_escalated_deal()

    assert phone.collect_sms() == phone.harness.read(list_failed_jobs) == []
    assert (
        "You texted STOP" in phone.mail_driver.request_page(phone.talent, "/account/channels").text
    )


def test_quiet_hours_defer_notifications_but_not_replies(phone):
    phone.submit_settings("/quiet-hours", quiet_from=21, quiet_until=8, time_zone="Asia/Tokyo")
    assert len(phone.send_sms("Hello")) == 1  # 21:00 in Tokyo.
    phone.create_escalated_deal()

    assert phone.collect_sms(hours=10, minutes=58) == []
    [notification] = phone.collect_sms(minutes=2)
    assert "Reply YES 1" in notification


def test_texts_wait_while_twilio_is_down(phone):
    token, phone.twilio.auth_token = phone.twilio.auth_token, "changed"
    phone.create_escalated_deal()
    assert phone.collect_sms(seconds=20) == []
    assert [job.kind for job in phone.harness.read(list_failed_jobs)] == ["sms.deliver"]

    phone.twilio.auth_token = token

    assert len(phone.collect_sms(minutes=2)) == 1


def test_an_mms_gets_a_reply_that_pictures_are_not_read(phone):
    form, _ = phone.twilio.build_inbound_webhook(SITE_URL + WEBHOOK, NUMBER, "")
    form["NumMedia"] = "1"
    signature = RequestValidator(phone.twilio.auth_token).compute_signature(
        SITE_URL + WEBHOOK, form
    )
    phone.harness.http.post(WEBHOOK, data=form, headers={"X-Twilio-Signature": signature})

    [answer] = phone.collect_sms()
    assert "Pictures sent by text are not read" in answer


def test_an_agency_reading_the_page_does_not_cancel_the_talents_text(phone):
    agency = phone.mail_driver.create_agency("olu@north.example.com")

    agency.post(f"{phone.create_escalated_deal('Nimbus').host.path}/read")
    phone.talent.post(f"{phone.create_escalated_deal('Orbit').host.path}/read")

    [notification] = phone.collect_sms()
    assert notification.startswith("Nimbus")


def test_a_phone_acts_as_the_member_who_verified_it_until_they_are_removed(create_phone):
    phone = create_phone(verified=False)
    owner = phone.talent
    phone.talent = member = phone.harness.add_member(owner, "Bo Lind", "bo@example.com")
    phone.submit_settings("/phone/confirm", code=phone.request_verification_code())
    phone.send_sms("Hello")

    owner.delete(f"/members/{member.user_id}")

    assert phone.send_sms("Hello again") == []
    [message] = [row for row in owner.home.list_messages() if row["author"] == "person"]
    assert "Bo Lind" in str(message)
