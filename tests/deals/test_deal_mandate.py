"""Setting and removing a deal mandate through the API and the form."""

import pytest

from tests.support.harness import MANDATE, build_terms
from tests.support.page_client import (
    PageClient,
    create_assistant_client,
    select_texts,
    set_grant,
)
from tests.support.pages import get_conversation_path
from zagent.domain.terms.terms import Terms
from zagent.web.pages.agencies import AGENCIES_PATH
from zagent.web.terms_form import build_terms_form

LIMITS = {"ask": 1_600_000, "floor": 1_450_000}


def build_package(fee=1_100_000, **overrides):
    """Return terms for which `MANDATE` has an ask of $14,000 and a floor of $10,000."""
    return build_terms(fee, reel_count=2, **{"paid_usage_days": 180, **overrides})


def get_mandate_path(deal):
    return f"/rooms/{deal.id}/mandate"


@pytest.fixture
def deal(harness):
    deal = harness.create_deal()
    deal.visitor.propose(build_package())
    return deal


@pytest.fixture
def agency(harness, deal):
    """An agency that may not loosen the talent's mandate."""
    agency = harness.create_user("North Star", "agency")
    set_grant(agency, deal.talent, can_approve=True, can_loosen=False)
    return agency


def counter_as_talent(deal, **changes):
    deal.visitor.propose(build_package(1_400_000))
    deal.host.send_draft(deal.host.counter(changes))


def test_a_deal_mandate_is_stored_for_the_last_package_with_one_receipt_per_change(deal):
    path, brand_pane = get_mandate_path(deal), deal.visitor.list_messages()
    deal.talent.get(path, 404)

    response = deal.talent.put(path, LIMITS)
    assert deal.talent.put(path, response) == deal.talent.get(path) == response
    deal.talent.delete(path)
    deal.talent.delete(path)

    assert response.items() >= LIMITS.items()
    assert response["terms"]["paid_usage_days"] == 180
    deal.talent.get(path, 404)
    receipts = [text for text in deal.host.list_message_texts() if text.startswith("Deal mandate")]
    assert [text.split()[2] for text in receipts] == ["set:", "removed."]
    assert all("ask $16,000 and settle from $14,500 for 2 Instagram" in text for text in receipts)
    assert deal.visitor.list_messages() == brand_pane


def test_the_package_is_the_one_that_either_side_proposed_last(deal):
    counter_as_talent(deal, paid_usage_days=90)
    assert deal.talent.put(get_mandate_path(deal), LIMITS)["terms"]["paid_usage_days"] == 90

    deal.visitor.propose(build_package(500_000, paid_usage_days=30))
    assert deal.talent.put(get_mandate_path(deal), LIMITS)["terms"]["paid_usage_days"] == 30


def test_only_a_person_on_the_talents_side_can_change_it(deal):
    path = get_mandate_path(deal)
    deal.talent.put(path, LIMITS)

    for method in ("GET", "PUT", "DELETE"):
        deal.brand.call(method, path, LIMITS, 404)
    assistant = create_assistant_client(deal.talent)
    assert assistant.put(path, LIMITS, 403)["code"] == "needs_person"
    assert assistant.delete(path, 403)["code"] == "needs_person"
    assert assistant.get(path)["floor"] == LIMITS["floor"]
    deal.talent.put(f"{deal.talent.home.path}/mandate", LIMITS, 404)


def test_it_needs_a_complete_package_in_an_unbooked_deal(harness):
    deal = harness.create_deal()
    path = get_mandate_path(deal)
    assert "none has been proposed" in deal.talent.put(path, LIMITS, 409)["detail"]

    deal.visitor.propose(build_terms(exclusivity_days=None))
    assert "lacks: exclusivity" in deal.talent.put(path, LIMITS, 409)["detail"]

    deal.visitor.propose(build_terms(fee=None))
    assert deal.talent.put(path, LIMITS)["ask"] == LIMITS["ask"]
    deal.talent.delete(path)

    deal.book()
    assert deal.talent.put(path, LIMITS, 409)["code"] == "booked"


def test_a_floor_above_the_ask_is_rejected(deal):
    problem = deal.talent.put(get_mandate_path(deal), {"ask": 100, "floor": 200}, 422)
    assert "floor is above the ask" in problem["detail"]


def test_a_request_that_names_another_package_is_rejected(deal):
    body = {**LIMITS, "terms": build_package(paid_usage_days=30, payment_days=30)}
    problem = deal.talent.put(get_mandate_path(deal), body, 409)
    assert problem["code"] == "stale_package"
    assert "paid_usage_days" in [change["term"] for change in problem["differences"]]


def test_an_agency_without_the_grant_can_only_make_it_stricter(deal, agency):
    path = get_mandate_path(deal)
    assert agency.put(path, {**LIMITS, "floor": 999_999}, 403)["code"] == "not_granted"
    agency.put(path, {**LIMITS, "floor": 1_000_000})
    agency.delete(path)
    agency.put(path, LIMITS)

    agency.put(path, {**LIMITS, "floor": 1_400_000}, 403)
    agency.put(path, {**LIMITS, "ask": 1_500_000}, 403)
    agency.delete(path, 403)

    assert deal.talent.get(path).items() >= LIMITS.items()
    assert "set by North Star, for Mara Vale" in deal.host.list_message_texts()[-1]
    audit_log = PageClient(deal.talent).fetch_page(f"{AGENCIES_PATH}/log").get_text()
    assert audit_log.count("set a deal mandate") == 2
    assert audit_log.count("removed a deal mandate") == 1


def test_an_agency_may_raise_or_remove_one_that_is_below_the_accounts_floor(deal, agency):
    path = get_mandate_path(deal)
    deal.talent.put(path, {"ask": 900_000, "floor": 700_000})

    assert agency.put(path, {"ask": 900_000, "floor": 800_000})["floor"] == 800_000
    agency.delete(path)


def test_going_under_the_talents_counter_is_a_loosening(deal, agency):
    counter_as_talent(deal, fee=1_500_000)

    agency.put(get_mandate_path(deal), LIMITS, 403)
    agency.put(get_mandate_path(deal), {**LIMITS, "floor": 1_500_000})


def test_allowing_a_fee_that_the_talent_declined_is_a_loosening(deal, agency):
    deal.talent.post(f"/rooms/{deal.id}/pause", {"paused": True})
    deal.visitor.propose(build_package(1_450_000))
    deal.talent.answer_decision(deal.talent.list_decisions()[0], "decline")

    agency.put(get_mandate_path(deal), LIMITS, 403)
    set_grant(agency, deal.talent, can_loosen=True)
    agency.put(get_mandate_path(deal), LIMITS)


class DealMandateForm:
    """The form as the talent's browser first loaded it."""

    def __init__(self, deal):
        self.client, self.path = PageClient(deal.talent), get_mandate_path(deal)
        page = self.client.fetch_page(get_conversation_path(deal))
        self.shown = page.select_one("#deal-mandate [name=shown]")["value"]

    def submit(self, status=303, suffix="", **fields):
        fields = {"deal_ask": "16,000", "deal_floor": "14.5k", "shown": self.shown, **fields}
        return self.client.post(self.path + suffix, status, **fields)


def test_the_form_sends_the_ask_as_a_counter_once_and_never_the_floor(deal):
    DealMandateForm(deal).submit(send_counter="on")
    DealMandateForm(deal).submit(send_counter="on")

    assert deal.talent.get(get_mandate_path(deal)).items() >= LIMITS.items()
    assert [decision["terms"]["fee"] for decision in deal.brand.list_decisions()] == [1_600_000]
    brand_page = PageClient(deal.brand).fetch_page(get_conversation_path(deal))
    assert sum("countered" in text for text in deal.visitor.list_message_texts()) == 1
    for secret in ("14,500", "1450000", "andate"):
        assert secret not in str(brand_page) + str(deal.visitor.list_messages())


def test_a_new_bid_for_the_same_package_does_not_make_the_form_stale(deal):
    form = DealMandateForm(deal)
    deal.visitor.propose(build_package(1_150_000))
    form.submit()


def test_a_form_cannot_overwrite_or_remove_limits_that_it_did_not_show(deal):
    form = DealMandateForm(deal)
    deal.talent.put(get_mandate_path(deal), {"ask": 1_800_000, "floor": 1_700_000})

    for suffix in ("", "/remove"):
        page = form.submit(409, suffix)
        assert "is now to ask $18,000" in select_texts(page, "#deal-mandate [data-refusal]")[0]
    assert deal.talent.get(get_mandate_path(deal))["floor"] == 1_700_000


def test_a_form_that_showed_another_account_floor_is_rejected(deal):
    form = DealMandateForm(deal)
    rates = [{"format": "instagram_reel", "ask": 400_000, "floor": 300_000}]
    deal.talent.put("/mandate", {**MANDATE, "rates": rates})

    assert "was $10,000 and is now $15,000" in form.submit(409).get_text()


def test_an_invalid_amount_is_reported_and_retained(deal):
    page = DealMandateForm(deal).submit(422, deal_floor="17,000")

    assert select_texts(page, "#deal_floor-error") == ["The floor is above the ask."]
    assert page.select_one("#deal_floor")["value"] == "17,000"


def test_a_final_bid_in_the_proposal_form_reaches_the_talent(harness):
    deal = harness.create_deal()
    form = build_terms_form(Terms.model_validate(build_terms(210_000)))
    names = (
        "currency",
        "fee",
        "category",
        "format.0",
        "paid_usage_days",
        "exclusivity_days",
        "due_on",
    )
    fields = {name: form.get_text(name) for name in names}

    PageClient(deal.brand).post(
        f"/rooms/{deal.id}/proposals", client_id="1", is_final="on", **fields
    )

    assert [decision["terms"]["fee"] for decision in deal.talent.list_decisions()] == [210_000]
