"""A confirmation applies only to the names, terms and warnings that the person was shown."""

import pytest

from tests.support.campaigns import SPRING_CAMPAIGN
from tests.support.harness import MANDATE, PaneDriver, build_terms
from tests.support.page_client import PageClient, create_acting_client, select_texts, set_grant
from zagent.actions.channels.cards import format_card
from zagent.actions.core.authorization import Actor, authorize_room
from zagent.actions.deals.decisions import apply_decision_answer
from zagent.domain.core.errors import ConflictError
from zagent.store.accounts import accounts
from zagent.store.deals import drafts

PERPETUAL_TERMS = build_terms(fee=500000, perpetual_use=True)
BAN = {"banned_categories": ["fitness"]}
BLACKOUT = {"blackouts": [{"starts_on": "2027-03-30", "ends_on": "2027-04-02"}]}


@pytest.fixture
def deal(harness):
    return harness.create_deal()


def update_mandate(deal, changes):
    deal.talent.put("/mandate", {**MANDATE, **changes})


def escalate_terms(deal, terms):
    assert deal.visitor.propose(terms)["verdict"] == "escalate"
    return deal.talent.list_decisions()[-1]


def accept_counter(deal):
    deal.brand.answer_decision(deal.brand.list_decisions()[-1], "accept")


def rename_account(person, name):
    person.put("/profile", {"name": name, "profile": {}})


def create_agency_pane(deal):
    agency = deal.talent.harness.create_user("North", "agency")
    set_grant(agency, deal.talent, can_approve=True, can_loosen=False)
    return PaneDriver(create_acting_client(agency, deal.talent), deal.id, "host")


def read_form(page, action_suffix):
    """Return the action and the field values of the first form whose action has this suffix."""
    form = page.select_one(f"form[action$='{action_suffix}']")
    values = {
        field["name"]: field.get("value", "")
        for field in form.select("input[name]")
        if field["type"] != "checkbox" or field.has_attr("checked")
    }
    for select in form.select("select"):
        values[select["name"]] = (select.select_one("[selected]") or select.option)["value"]
    return form["action"], values | {area["name"]: area.text for area in form.select("textarea")}


def submit_form(client, page, action_suffix, status=303, **edits):
    action, values = read_form(page, action_suffix)
    return client.post(action, status, **{**values, **edits})


@pytest.mark.parametrize("new_rule", [BAN, BLACKOUT], ids=["ban", "blackout"])
def test_an_exception_does_not_cover_a_rule_added_later(deal, new_rule):
    deal.talent.answer_decision(escalate_terms(deal, PERPETUAL_TERMS), "accept")
    update_mandate(deal, new_rule)

    assert deal.visitor.approve(status=409)["code"] == "not_bookable"
    assert deal.host.approve(status=409)["code"] == "outside_mandate"
    deal.host.approve(exception=True)
    assert deal.visitor.approve()["stage"] == "BOOKED"


def test_the_talent_can_except_a_new_rule_after_approving(deal):
    deal.talent.answer_decision(escalate_terms(deal, PERPETUAL_TERMS), "accept")
    update_mandate(deal, BAN)
    client = PageClient(deal.talent)

    submit_form(client, client.fetch_page(f"/dashboard/conversations/{deal.id}"), "/approve")

    assert deal.visitor.approve()["stage"] == "BOOKED"


def test_a_counter_excepts_the_rules_shown_when_it_was_sent(deal):
    deal.visitor.propose(build_terms())
    deal.host.send_draft(deal.host.counter({"perpetual_use": True}))
    update_mandate(deal, BLACKOUT)
    accept_counter(deal)

    assert deal.host.approve(status=409)["rules"] == ["blackout:from 30 March 2027 to 2 April 2027"]
    update_mandate(deal, {})
    assert deal.host.approve()["approved_by"] == ["host"]


def test_an_agency_gains_no_exception_through_its_counter(deal):
    agency_pane = create_agency_pane(deal)
    deal.visitor.propose(build_terms())
    agency_pane.send_draft(agency_pane.counter({"fee": 300000}))
    update_mandate(deal, BAN)
    accept_counter(deal)
    deal.visitor.approve()

    assert agency_pane.approve(status=409)["code"] == "outside_mandate"
    assert agency_pane.approve(status=403, exception=True)["code"] == "not_granted"


def test_an_agency_cannot_go_below_the_talents_counter(deal):
    agency_pane = create_agency_pane(deal)
    deal.visitor.propose(build_terms())
    deal.host.send_draft(deal.host.counter({"fee": 350000}))
    agency_pane.send_draft(agency_pane.counter({"fee": 400000}))
    two_reels = {"deliverables": build_terms(reel_count=2)["deliverables"], "fee": 500000}

    for changes in ({"fee": 340000}, two_reels):
        assert agency_pane.send_draft(agency_pane.counter(changes), 403)["code"] == "not_granted"
    assert agency_pane.approve(status=403)["code"] == "not_granted"
    agency_pane.send_draft(agency_pane.counter({"fee": 350000}))
    assert deal.visitor.find_offer()["counter_terms"]["fee"] == 350000


def test_an_agency_cannot_counter_at_a_fee_that_the_talent_declined(deal):
    agency_pane = create_agency_pane(deal)
    deal.talent.post(f"/rooms/{deal.id}/pause", {"paused": True})
    deal.talent.answer_decision(escalate_terms(deal, build_terms(fee=260000)), "decline")
    decision = escalate_terms(deal, build_terms(fee=240000))

    agency_pane.person.answer_decision(decision, "accept", status=403)
    agency_pane.person.answer_decision(decision, "counter", {"fee": 260000}, status=403)
    agency_pane.person.answer_decision(decision, "counter", {"fee": 270000})
    assert deal.brand.list_decisions()[0]["terms"]["fee"] == 270000


def test_an_answer_without_a_digest_cannot_except_an_unnamed_rule(deal):
    decision = escalate_terms(deal, PERPETUAL_TERMS)
    update_mandate(deal, BAN)

    problem = deal.talent.answer_decision(decision, "accept", status=409)
    assert (problem["code"], problem["added"]) == ("stale_warnings", ["You have banned fitness."])

    path = f"/decisions/{decision['id']}"
    digest = deal.talent.get(f"{path}/warnings")["warnings_digest"]
    deal.talent.post(f"{path}/answer", {"answer": "accept", "warnings_digest": digest})
    assert deal.visitor.approve()["stage"] == "BOOKED"


def test_a_reply_code_cannot_except_an_unnamed_rule(harness, deal):
    decision_id = escalate_terms(deal, PERPETUAL_TERMS)["id"]
    update_mandate(deal, BLACKOUT)

    def accept_decision(tx):
        actor = Actor(accounts.get_or_raise(tx, deal.talent.id))
        access = authorize_room(tx, actor, deal.id, "answered by a reply code")
        decision = drafts.decisions.get_or_raise(tx, decision_id)
        apply_decision_answer(tx, access, decision, "accept", None, should_approve=False)

    with pytest.raises(ConflictError, match="You are unavailable"):
        harness.write(accept_decision)


def test_a_draft_is_not_sent_past_a_rule_that_it_did_not_name(deal):
    deal.visitor.propose(build_terms())
    draft = deal.host.counter({"fee": 150000})
    assert "below your floor" in deal.host.list_message_texts()[-1]
    stored_draft = deal.talent.harness.read(drafts.drafts.get_or_raise, draft["id"])
    assert "below your floor" in format_card(stored_draft)
    update_mandate(deal, BAN)

    problem = deal.host.send_draft(draft, 409)

    assert problem["added"] == ["You have banned fitness."]
    deal.host.send_draft(draft, warnings_digest=problem["warnings_digest"])
    assert deal.visitor.find_offer()["status"] == "COUNTERED"


def test_an_exception_after_a_refusal_covers_only_the_rules_that_it_named(deal):
    deal.visitor.propose(build_terms())
    update_mandate(deal, BLACKOUT)
    deal.host.approve(status=409)
    update_mandate(deal, BLACKOUT | BAN)

    assert "banned fitness" in deal.host.approve(status=409, exception=True)["detail"]
    assert deal.host.approve(exception=True)["approved_by"] == ["host"]


@pytest.mark.parametrize("side", ["host", "visitor"])
def test_a_rename_makes_a_new_version_and_clears_approvals(deal, side):
    renamed, other = (deal.host, deal.visitor) if side == "host" else (deal.visitor, deal.host)
    deal.visitor.propose(build_terms())
    offer = other.approve()

    rename_account(renamed.person, "Lucky Star")

    problem = renamed.approve(status=409, version=1)
    assert [difference["to"] for difference in problem["differences"]] == ["Lucky Star"]
    assert renamed.approve()["approved_by"] == [side]
    assert other.approve()["stage"] == "BOOKED"
    rename_account(renamed.person, "Third Name")
    assert "Lucky Star" in other.person.get(f"/offers/{offer['id']}/agreement")["text"]


def test_an_approval_that_precedes_the_renames_job_is_refused(harness, deal):
    deal.visitor.propose(build_terms())
    deal.host.approve()
    harness.write(
        lambda tx: accounts.update(tx, accounts.get_or_raise(tx, deal.brand.id), name="Lucky Star")
    )

    assert deal.visitor.approve(status=409)["code"] == "stale_offer"
    assert deal.visitor.find_offer()["approved_by"] == []


def test_a_decision_is_not_accepted_under_an_unseen_name(deal):
    decision = escalate_terms(deal, PERPETUAL_TERMS)
    client = PageClient(deal.talent)
    page = client.fetch_page(f"/decisions/{decision['id']}/counter")
    rename_account(deal.brand, "Lucky Star")

    assert "Lucky Star" in deal.talent.answer_decision(decision, "accept", status=409)["detail"]
    assert "named Lucky Star" in submit_form(client, page, "/counter", 409, fee="6000").text


def test_a_page_opened_before_another_approval_shows_the_budget_first(harness, deal):
    deal.brand.post("/campaigns", SPRING_CAMPAIGN)
    deal.visitor.propose(build_terms())
    deal.host.approve()
    client = PageClient(deal.brand)
    page = client.fetch_page("/dashboard")
    harness.create_deal(harness.create_talent("Jo Park"), deal.brand).book()

    error_page = submit_form(client, page, "/approve", 409)

    assert "$600 over its budget" in select_texts(error_page, "[data-refusal]")[0]
    submit_form(client, error_page, "/approve")
    assert deal.visitor.find_offer()["stage"] == "BOOKED"


def test_a_page_opened_before_a_counter_was_drafted_does_not_book(deal):
    deal.visitor.propose(build_terms())
    deal.visitor.approve()
    client = PageClient(deal.talent)
    page = client.fetch_page("/dashboard")
    deal.host.counter({"fee": 330000})

    error_page = submit_form(client, page, "/approve", 409)

    assert "Approve and book this version instead" in error_page.text
    assert not client.fetch_page("/dashboard").select("form[action$='/approve']")


def test_a_stale_offer_counter_keeps_only_the_users_edits(deal):
    deal.visitor.propose(build_terms())
    client = PageClient(deal.talent)
    page = client.fetch_page(f"/offers/{deal.host.find_offer()['id']}/counter")
    deal.visitor.propose(build_terms(due_on="2027-04-15"))

    invalid_page = submit_form(client, page, "/counter", 422, fee="a lot")
    stale_page = submit_form(client, invalid_page, "/counter", 409, fee="3300", settle_from="3000")
    submit_form(client, stale_page, "/counter")

    assert "15 April 2027" in select_texts(stale_page, "[data-refusal]")[0]
    assert deal.host.list_drafts()[0]["terms"] == {**deal.host.find_offer()["terms"], "fee": 330000}
    assert "settle from $3,000" in deal.host.list_message_texts()[-1]


def test_a_counter_to_a_replaced_decision_moves_to_its_replacement(deal):
    client = PageClient(deal.talent)
    page = client.fetch_page(f"/decisions/{escalate_terms(deal, PERPETUAL_TERMS)['id']}/counter")
    new_terms = {**PERPETUAL_TERMS, "due_on": "2027-04-15"}
    new_terms = escalate_terms(deal, new_terms)["terms"]

    submit_form(client, submit_form(client, page, "/counter", 409, fee="9000"), "/counter")

    assert deal.brand.list_decisions()[0]["terms"] == {**new_terms, "fee": 900000}


def test_a_counter_that_breaks_another_rule_is_shown_before_it_is_sent(deal):
    client = PageClient(deal.talent)
    page = client.fetch_page(f"/decisions/{escalate_terms(deal, PERPETUAL_TERMS)['id']}/counter")

    warning_page = submit_form(client, page, "/counter", 409, perpetual_use="no", fee="1500")
    assert "$1,500 is below your floor" in select_texts(warning_page, "[data-refusal]")[0]
    submit_form(client, warning_page, "/counter")

    accept_counter(deal)
    assert deal.host.approve()["terms"]["fee"] == 150000


@pytest.mark.parametrize("side", ["host", "visitor"])
def test_a_counter_with_a_past_date_is_refused(harness, deal, side):
    pane = getattr(deal, side)
    deal.visitor.propose(build_terms())
    pane.approve()
    assert "1 January 2027" in pane.counter({"due_on": "2027-01-01"}, 422)["detail"]
    draft = pane.counter({"due_on": "2027-01-05"})
    harness.advance_time(days=2)

    assert "5 January 2027" in pane.send_draft(draft, 422)["detail"]
    assert pane.find_offer()["approved_by"] == [side]


def test_taking_a_quote_identical_to_the_offer_keeps_its_approval(deal):
    deal.visitor.propose(build_terms())
    deal.host.approve()
    deal.visitor.send_draft(deal.visitor.counter({"fee": 150000}))

    deal.visitor.propose(build_terms())

    offer = deal.visitor.find_offer()
    assert (offer["version"], offer["approved_by"], offer["countered_by"]) == (1, ["host"], None)
    assert deal.talent.list_decisions() == []


def test_incomplete_terms_cannot_be_accepted(deal):
    deal.talent.post(f"/rooms/{deal.id}/pause", {"paused": True})
    decision = escalate_terms(deal, build_terms(due_on=None))

    assert deal.talent.answer_decision(decision, "accept", status=422)["missing"] == ["due_on"]
    page = PageClient(deal.talent).fetch_page("/dashboard")
    assert "cannot be accepted without: due on" in page.text
    assert not page.select("input[value=accept]")


@pytest.mark.parametrize("source", ["offer", "decision"])
def test_a_counter_can_set_a_private_floor(deal, source):
    limits = {"terms": {"fee": 1600000}, "settle_from": 1451700}
    if source == "offer":
        terms = deal.visitor.propose(build_terms())["terms"]
        deal.host.send_draft(deal.host.post_offer_action("counter", client_id="c", **limits))
    else:
        terms, decision = PERPETUAL_TERMS, escalate_terms(deal, PERPETUAL_TERMS)
        deal.talent.post(f"/decisions/{decision['id']}/answer", {"answer": "counter", **limits})

    assert deal.visitor.propose({**terms, "fee": 1400000})["verdict"] != "accept"
    assert deal.visitor.propose({**terms, "fee": 1500000})["verdict"] == "accept"
    deal.host.approve()
    assert deal.visitor.approve()["stage"] == "BOOKED"
    brand_text = str(deal.visitor.list_messages())
    assert "14,517" not in brand_text
    assert "1451700" not in brand_text


def test_settle_from_is_validated_and_needs_permission_below_the_floor(deal):
    deal.visitor.propose(build_terms())
    agency_pane, body = create_agency_pane(deal), {"terms": {"fee": 300000}, "client_id": "c"}

    deal.visitor.post_offer_action("counter", 422, settle_from=290000, **body)
    problem = deal.host.post_offer_action("counter", 422, settle_from=310000, **body)
    assert "$3,100" in problem["detail"]
    draft = agency_pane.post_offer_action("counter", settle_from=100000, **body)
    assert agency_pane.send_draft(draft, 403)["code"] == "not_granted"


def test_the_campaign_menu_does_not_claim_a_deal_that_has_ended(deal):
    deal.visitor.propose(build_terms())
    deal.visitor.post_offer_action("reject")
    deal.brand.post("/campaigns", SPRING_CAMPAIGN)

    labels = PageClient(deal.brand).fetch_texts(
        f"/dashboard/conversations/{deal.id}", "label[for=campaign_id]"
    )

    assert labels == ["The next deal counts against"]
