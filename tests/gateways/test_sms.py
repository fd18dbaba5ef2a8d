import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.fake_twilio import FakeTwilio
from zagent.domain.core.errors import ForbiddenError, InvalidError, UnavailableError
from zagent.gateways.sms import (
    DeliveryUnknownError,
    InboundSms,
    OptedOutError,
    TwilioSms,
    normalize_phone_number,
    parse_consent_keyword,
)

pytestmark = pytest.mark.anyio
MIA = "+14155552671"
WEBHOOK_URL = "https://agent.example/inbound/sms?x=1"


@pytest.fixture
def twilio():
    with FakeTwilio() as fake:
        yield fake


async def test_a_text_waits_out_an_outage_and_arrives_once(twilio):
    sms = twilio.create_gateway()
    twilio.stop()
    with pytest.raises(UnavailableError):
        await sms.send(MIA, "Offer: €2,800 & more")
    twilio.start()
    assert (await sms.send(MIA, "Offer: €2,800 & more")).startswith("SM")
    assert twilio.sent == [(MIA, "Offer: €2,800 & more")]


@pytest.mark.parametrize("fault", [{"delay": 0.4}, {"responses_to_drop": 1}])
async def test_a_late_or_lost_answer_means_maybe_sent(twilio, fault):
    vars(twilio).update(fault)
    with pytest.raises(DeliveryUnknownError):
        await twilio.create_gateway(timeout=0.2).send(MIA, "Hi")
    assert len(twilio.sent) <= 1


@pytest.mark.parametrize(
    ("status", "error"),
    [
        (429, UnavailableError),
        (503, UnavailableError),
        (500, DeliveryUnknownError),
        (400, InvalidError),
    ],
)
async def test_a_failure_says_whether_to_retry(twilio, status, error):
    twilio.failure_status = status
    with pytest.raises(error):
        await twilio.create_gateway().send(MIA, "Hi")


async def test_an_opted_out_number_is_refused_for_good(twilio):
    twilio.opted_out.add(MIA)
    with pytest.raises(OptedOutError):
        await twilio.create_gateway().send(MIA, "Hi")


@pytest.mark.parametrize("text", [" ", "x" * 1601, "😀" * 801], ids=len)
async def test_an_empty_or_overlong_text_is_refused(twilio, text):
    with pytest.raises(InvalidError, match="1,600"):
        await twilio.create_gateway().send(MIA, text)


async def test_the_check_names_a_wrong_token_or_number(twilio):
    await twilio.create_gateway().check()
    with pytest.raises(UnavailableError, match="auth token"):
        await TwilioSms(twilio.account_sid, "wrong", twilio.number, base_url=twilio.url).check()
    with pytest.raises(InvalidError, match="no number"):
        await TwilioSms(twilio.account_sid, twilio.auth_token, MIA, base_url=twilio.url).check()


def test_only_a_webhook_signed_for_this_url_and_form_is_read(twilio):
    read_webhook = twilio.create_gateway().parse_webhook
    form, headers = twilio.build_inbound_webhook(WEBHOOK_URL, MIA, " sí ", sid="SM1")
    signature = headers["X-Twilio-Signature"]
    assert read_webhook(WEBHOOK_URL + "#rc=3", form, signature) == InboundSms("SM1", MIA, "sí")
    for forged_arguments in [
        (WEBHOOK_URL, form | {"Body": "no"}, signature),
        (WEBHOOK_URL + "2", form, signature),
        (WEBHOOK_URL, form, None),
        (WEBHOOK_URL, form, "é" * len(signature)),
    ]:
        with pytest.raises(ForbiddenError):
            read_webhook(*forged_arguments)


def test_an_empty_token_is_refused():
    with pytest.raises(InvalidError):
        TwilioSms("AC1", "", MIA)


def test_numbers_are_read_as_typed_but_no_country_is_guessed():
    assert (
        normalize_phone_number("+1 (415) 555-2671")
        == normalize_phone_number("415.555.2671", "us")
        == MIA
    )
    assert normalize_phone_number("+44 (0)7400 123456") == "+447400123456"
    with pytest.raises(InvalidError, match="country code"):
        normalize_phone_number("415 555 2671")


@given(st.text("+0123456789 ()-x٣", max_size=20))
def test_a_number_is_refused_or_stays_the_same_when_read_again(text):
    try:
        number = normalize_phone_number("+1415" + text)
    except InvalidError:
        return
    assert normalize_phone_number(number) == number


def test_only_a_whole_text_is_a_keyword():
    texts = [" Stop. ", "opt-out", "start", "Yes!", "don't stop", "cancel the deal"]
    expected = ["opt_out", "opt_out", "opt_in", "opt_in", None, None]
    assert list(map(parse_consent_keyword, texts)) == expected
