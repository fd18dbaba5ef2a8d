"""The deal pages without JavaScript, including their validation errors."""

import json
from datetime import date

import pytest
import sqlalchemy as sa
from hypothesis import given
from hypothesis import strategies as st

from tests.support.harness import MANDATE, build_terms
from tests.support.pages import (
    create_html_client,
    extract_page_text,
    get_conversation_path,
    read_printed_sign_in_link,
)
from zagent.domain.core.errors import InvalidError
from zagent.domain.mandates.mandate import Mandate
from zagent.domain.terms.formats import FORMATS
from zagent.domain.terms.terms import Terms
from zagent.store.accounts import accounts
from zagent.store.rooms import rooms
from zagent.web.forms import FormState, sanitize_redirect_path
from zagent.web.mandate_form import build_mandate_form, parse_mandate_form
from zagent.web.terms_form import build_terms_form, parse_terms_form

PROPOSAL = {
    "client_id": "p1",
    "format.0": "instagram_reel",
    "fee": "2,800",
    "currency": "USD",
    "category": "fitness",
    "paid_usage_days": "0",
    "exclusivity_days": "0",
    "due_on": "2027-03-31",
}
RATES = {"rates_currency": "USD", "rate.0": "instagram_reel", "ask.0": "3000", "floor.0": "2500"}


def count_accounts_and_rooms(harness):
    def count_rows(tx):
        return [
            tx.execute(sa.select(sa.func.count(rows.c.id))).get_scalar()
            for rows in (accounts, rooms)
        ]

    return harness.read(count_rows)


def test_looking_or_a_refused_first_step_stores_nothing(harness):
    link, guest = f"/z/{harness.create_talent().handle}", create_html_client(harness)
    before = count_accounts_and_rooms(harness)

    assert f'content="{harness.url}{link}/preview.png"' in guest.get(link).text
    assert guest.get(f"{link}/preview.png").content.startswith(b"\x89PNG")
    response = guest.post(f"{link}/proposals", data={**PROPOSAL, "fee": "-5", "territory": "Wales"})
    assert guest.post(f"{link}/messages", data={"text": " ", "client_id": "m"}).status_code == 422

    assert (response.status_code, 'value="Wales"' in response.text) == (422, True)
    assert (count_accounts_and_rooms(harness), dict(guest.cookies)) == (before, {})


def test_a_guests_room_follows_the_link_to_another_device(create_harness, database_url, capsys):
    harness = create_harness(database_url=database_url)
    talent, laptop, phone = (
        harness.create_talent(),
        create_html_client(harness),
        create_html_client(harness),
    )
    room = laptop.post(f"/z/{talent.handle}/proposals", data=PROPOSAL).url.path
    laptop.post("/sign-in", data={"email": "jo@nimbus.example", "next": room, "role": "brand"})
    link = read_printed_sign_in_link(harness, capsys)

    assert phone.get(link).status_code == 200
    assert phone.post(link, data={"role": "brand"}).status_code == 422
    response = phone.post(link, data={"name": "Nimbus", "role": "brand"})

    assert response.url.path == room
    assert "Nimbus has not approved yet" in extract_page_text(response)
    assert "$2,800" in extract_page_text(create_html_client(harness, talent).get(room))
    assert "already used" in extract_page_text(laptop.post(link))


@pytest.mark.parametrize("next_url", ["//example.com", "https://example.com", "/\\example.com"])
def test_sign_in_never_leaves_the_site(harness, capsys, next_url):
    browser = create_html_client(harness)
    browser.post("/sign-in", data={"email": "mara@vale.example", "next": next_url})
    details = {"name": "Mara", "role": "talent"}

    response = browser.post(
        read_printed_sign_in_link(harness, capsys), data=details, follow_redirects=False
    )

    assert response.headers["location"] == "/onboarding"


@given(st.text("/\\\t\n a.:@", max_size=8))
def test_a_return_path_names_no_other_host(path):
    normalized_path = "".join(sanitize_redirect_path(path).split()).replace("\\", "/")
    assert normalized_path.startswith("/") and not normalized_path.startswith("//")


def test_the_brands_pages_hold_nothing_of_the_host_side(harness):
    deal = harness.create_deal(
        harness.create_talent(mandate={**MANDATE, "other_rules": ["Secret rule"]})
    )
    deal.visitor.propose(build_terms())
    deal.host.send_message("Secret words")
    offer, brand = deal.host.find_offer()["id"], create_html_client(harness, deal.brand)
    talent_page_text = extract_page_text(
        create_html_client(harness, deal.talent).get(get_conversation_path(deal))
    )
    assert (
        "Secret rule" in talent_page_text
        and "Secret words" in talent_page_text
        and "Recommended" in talent_page_text
    )

    for path in (
        get_conversation_path(deal),
        f"{get_conversation_path(deal)}?pane=visitor",
        f"/rooms/{deal.id}/log?before=99",
        f"/offers/{offer}/counter",
        f"/z/{deal.talent.handle}",
    ):
        page_text = extract_page_text(brand.get(path).raise_for_status())
        assert not any(
            secret in page_text for secret in ("Secret", "2,000", "floor", "Recommended")
        ), path


def test_another_accounts_room_and_cards_do_not_exist(harness):
    deal, stranger = (
        harness.create_deal(),
        create_html_client(harness, harness.create_brand("Rival")),
    )
    deal.visitor.propose(build_terms())
    deal.visitor.propose(build_terms(perpetual_use=True))
    deal.host.send_message("A draft")
    offer, [decision], [draft] = (
        deal.host.find_offer(),
        deal.talent.list_decisions(),
        deal.host.list_drafts(),
    )
    form = {**PROPOSAL, "version": 1, "answer": "accept", "text": "Hello"}
    get_paths = [
        get_conversation_path(deal),
        f"/rooms/{deal.id}/stream",
        f"/rooms/{deal.id}/log?before=9",
    ]
    post_paths = [
        *(f"/rooms/{deal.id}/{verb}" for verb in ("messages", "proposals", "pause", "to-brand")),
        *(f"/offers/{offer['id']}/{verb}" for verb in ("approve", "reject", "counter")),
        *(f"/decisions/{decision['id']}/{verb}" for verb in ("answer", "counter")),
        *(f"/drafts/{draft['id']}/{verb}" for verb in ("send", "discard")),
    ]

    responses = [
        *map(stranger.get, get_paths),
        *(stranger.post(path, data=form) for path in post_paths),
    ]

    assert {response.status_code for response in responses} == {404}


def test_a_talent_reading_the_brands_chat_is_told_of_a_waiting_decision(harness):
    deal = harness.create_deal()
    talent, visitor_pane_path = (
        create_html_client(harness, deal.talent),
        f"{get_conversation_path(deal)}?pane=visitor",
    )
    assert "waits for your answer" not in talent.get(visitor_pane_path).text

    deal.visitor.propose(build_terms(perpetual_use=True))

    assert "waits for your answer" in talent.get(visitor_pane_path).text


def test_an_offer_outside_todays_mandate_needs_an_exception(harness):
    deal = harness.create_deal()
    deal.visitor.propose(build_terms())
    talent, approve_path = (
        create_html_client(harness, deal.talent),
        f"/offers/{deal.host.find_offer()['id']}/approve",
    )
    talent.post("/dashboard/mandate", data={**RATES, "floor.0": "2900", "version": 1})

    response = talent.post(approve_path, data={"version": 1})
    assert (response.status_code, "Approve as an exception" in response.text) == (409, True)
    talent.post(approve_path, data={"version": 1, "exception": "on"})

    assert deal.host.find_offer()["approved_by"] == ["host"]


def test_asking_the_price_gives_a_quote_that_one_click_accepts(harness):
    deal = harness.create_deal()
    brand, proposals_path = create_html_client(harness, deal.brand), f"/rooms/{deal.id}/proposals"

    response = brand.post(proposals_path, data={**PROPOSAL, "fee": ""})
    expected_text = "$2,800 for 1 Instagram Reel Other terms as you proposed Take the quote"
    assert expected_text in extract_page_text(response)
    brand.post(
        proposals_path, data={"client_id": "p2", "terms": json.dumps(build_terms(payment_days=30))}
    )

    assert deal.visitor.find_offer()["terms"]["fee"] == 280000


def test_a_counter_cannot_silently_keep_a_term_that_was_blanked(harness):
    deal = harness.create_deal()
    deal.visitor.propose(build_terms(territory="Wales"))
    form = {**PROPOSAL, "fee": "3000", "payment_days": "30", "version": 1}

    response = create_html_client(harness, deal.talent).post(
        f"/offers/{deal.host.find_offer()['id']}/counter", data=form
    )

    assert (response.status_code, 'id="territory-error"' in response.text) == (422, True)
    assert deal.host.list_drafts() == []


def test_a_draft_goes_as_edited_and_an_emptied_one_does_not_go(harness):
    deal = harness.create_deal()
    deal.host.send_message("First thoughts")
    talent, send_path = (
        create_html_client(harness, deal.talent),
        f"/drafts/{deal.host.list_drafts()[0]['id']}/send",
    )

    assert talent.post(send_path, data={"text": " "}).status_code == 422
    talent.post(send_path, data={"text": "Second\r\nthoughts"})

    assert deal.visitor.list_message_texts() == ["Second\nthoughts"]


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"floor.0": "3001"}, "floor.0"),
        ({"ask.0": "€3000"}, "ask.0"),
        ({"rate.4": "instagram_reel", "ask.4": "1"}, "rate.4"),
        ({"bundle.2": "1", "discount.2": "5"}, "bundle.2"),
        ({"away.0": "2027-05-02", "until.0": "2027-05-01"}, "until.0"),
        ({"exclusivity_percent_per_30_days": "nan"}, "exclusivity_percent_per_30_days"),
        ({"max_payment_days": "99999"}, "max_payment_days"),
    ],
)
def test_a_mandate_error_is_reported_on_its_field(changes, field):
    form = FormState({**RATES, **changes}.items())
    with pytest.raises(InvalidError):
        parse_mandate_form(form)
    assert list(form.errors) == [field]


def test_a_mandate_changed_meanwhile_is_not_overwritten_and_the_edit_is_kept(harness):
    talent = harness.create_talent()
    talent.put("/mandate", {**MANDATE, "max_payment_days": 14})

    response = create_html_client(harness, talent).post(
        "/dashboard/mandate", data={**RATES, "version": 1}
    )

    assert (response.status_code, 'value="2500"' in response.text) == (409, True)
    assert talent.get("/mandate")["max_payment_days"] == 14


def test_auto_release_is_off_until_the_talent_turns_it_on(harness):
    talent = harness.create_talent()
    browser = create_html_client(harness, talent)
    assert "cannot be taken back" in browser.get("/dashboard/mandate").text
    assert not harness.read(accounts.get_or_raise, talent.id).auto_release

    browser.post("/dashboard/mandate/auto-release", data={"allowed": "on"})

    assert harness.read(accounts.get_or_raise, talent.id).auto_release


_days = st.none() | st.integers(0, 3650)
_amounts = st.integers(1, 10**13)
_currencies = st.sampled_from(["USD", "JPY", "KWD"])
_percents = st.none() | st.integers(0, 9000).map(lambda n: n / 100)
_formats = st.lists(st.sampled_from(list(FORMATS)), max_size=4, unique=True)


@given(_currencies, _amounts, _days, st.none() | st.booleans(), _formats, st.data())
def test_terms_round_trip_through_their_form(currency, fee, days, flag, formats, data):
    original_terms = Terms(
        currency=currency,
        fee=fee,
        non_cash_value=data.draw(st.sampled_from([None, 0, 1125])),
        paid_usage_days=days,
        sharing=flag,
        category=data.draw(st.sampled_from([None, "fitness", "kite repair"])),
        deliverables=[{"format": name, "quantity": 2} for name in formats],
        other_clauses=data.draw(st.sampled_from([None, [], ["One", "Two"]])),
        due_on=date(2027, 3, 1),
    )
    assert parse_terms_form(build_terms_form(original_terms)) == original_terms


@given(_currencies, _amounts, _days, _percents, _formats)
def test_a_mandate_round_trips_through_its_form(currency, ask, days, percent, formats):
    mandate = Mandate(
        currency=currency,
        rates=[{"format": name, "ask": ask, "floor": ask // 2} for name in formats],
        paid_usage_percent_per_30_days=percent,
        bundle_discounts=[{"min_quantity": 3, "percent": percent or 0}],
        max_payment_days=days,
        banned_categories=["gambling", "alcohol"],
        other_rules=["No mornings"],
    )
    assert parse_mandate_form(build_mandate_form(mandate)) == mandate


@given(st.sampled_from([*PROPOSAL, *RATES, "quantity.0", "hours", "away.0"]), st.text(max_size=12))
def test_any_input_is_parsed_or_rejected_with_a_reason(field, value):
    for parse_form, fields in ((parse_terms_form, PROPOSAL), (parse_mandate_form, RATES)):
        form = FormState({**fields, field: value}.items())
        try:
            assert parse_form(form).currency
        except InvalidError:
            assert form.errors
