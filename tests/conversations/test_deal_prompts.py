"""What a deal's personas must be able to know and do, as found in model-played deals."""

import pytest

from tests.support.gated_model import set_mode
from tests.support.harness import MANDATE, build_terms
from tests.support.memory import get_last_model_call
from zagent.actions.accounts.accounts import update_boundaries
from zagent.store.accounts import accounts

REEL = {"format": "instagram_reel", "quantity": 1}
PODCAST_AD = {"format": "podcast_ad", "quantity": 1}
REEL_LIMITS = {"ask": "$2,800", "floor": "$2,000"}


def get_prompt_block(harness, deal, side, tag):
    getattr(deal, side).send_message("Where do we stand?")
    return get_last_model_call(harness, "persona", side).parse_block(tag)


@pytest.mark.parametrize(
    ("overrides", "expected_fields"),
    [
        ({"deliverables": [REEL, PODCAST_AD]}, REEL_LIMITS),
        ({"deliverables": [REEL, PODCAST_AD], "currency": "EUR"}, REEL_LIMITS),
        ({"deliverables": [PODCAST_AD]}, {"rates_cover_only": "nothing"}),
        ({"perpetual_use": True}, REEL_LIMITS),
    ],
)
def test_an_escalated_decision_has_a_valuation(stub_harness, overrides, expected_fields):
    deal = stub_harness.create_deal()
    assert deal.visitor.propose(build_terms(900000, **overrides))["verdict"] == "escalate"

    [valuation] = get_prompt_block(stub_harness, deal, "host", "worth")

    assert valuation.items() >= expected_fields.items()
    assert "podcast" not in valuation["rates_cover_only"]


def test_a_pending_amendment_is_valued_beside_the_booked_terms(stub_harness):
    deal = stub_harness.create_deal()
    deal.book()
    deal.visitor.post_offer_action("amend", terms={"paid_usage_days": 60}, client_id="amendment")

    valuations = get_prompt_block(stub_harness, deal, "host", "worth")

    assert [valuation["ask"] for valuation in valuations] == ["$4,200", "$2,800"]


def test_a_smaller_package_stays_in_the_prompt_of_the_next_turn(stub_harness):
    deal = stub_harness.create_deal()
    verdict = deal.visitor.propose(build_terms(600000, reel_count=4))

    [stage] = get_prompt_block(stub_harness, deal, "visitor", "DEAL_STAGE")

    assert stage["desk"]["smaller"] == verdict["smaller"]


def test_the_desk_asks_two_questions_in_chat_and_all_of_them_on_a_form(stub_harness):
    deal = stub_harness.create_deal()
    terms = {"deliverables": [REEL]}
    deal.visitor.queue_reply("", ("propose_terms", {"terms": terms}))
    deal.visitor.queue_reply("Happy to help.")

    deal.visitor.send_message("We would like a Reel.")

    assert deal.visitor.list_message_texts()[-2][:-1].endswith(
        "tell us your product's category and how many days of paid ad usage you need (if any)"
    )
    assert "the due date" in deal.visitor.propose(terms)["message"]


def test_published_facts_are_not_labelled_as_boundaries(stub_harness):
    deal = stub_harness.create_deal()
    stub_harness.write(
        lambda tx: update_boundaries(tx, accounts.get_or_raise(tx, deal.talent.id), "In Leeds")
    )

    host = get_prompt_block(stub_harness, deal, "visitor", "roster")[0]

    assert (host["public_profile"], "boundaries" in host) == (["In Leeds"], False)


def test_the_brand_is_shown_only_issued_invoices(stub_harness):
    talent = stub_harness.create_talent(mandate={**MANDATE, "deposit_percent": 25})
    deal = stub_harness.create_deal(talent)
    deal.book()
    assert get_prompt_block(stub_harness, deal, "visitor", "invoices") == ["None has been issued."]
    deposit = talent.get(f"/offers/{deal.host.find_offer()['id']}/invoices")["invoices"][0]
    talent.post(f"/invoices/{deposit['id']}/payments", {"amount": 20000, "client_id": "payment"})

    host_invoices = get_prompt_block(stub_harness, deal, "host", "invoices")

    assert [
        (invoice["status"], invoice["paid"], invoice["unpaid"]) for invoice in host_invoices
    ] == [
        ("sent", "$200", "$500"),
        ("scheduled", "$0", "$2,100"),
    ]
    assert get_prompt_block(stub_harness, deal, "visitor", "invoices") == host_invoices[:1]


def test_a_reworded_reply_replaces_the_draft_and_keeps_its_verdict(stub_harness):
    deal = stub_harness.create_deal()
    set_mode(deal, "review")
    deal.visitor.queue_reply("", ("propose_terms", {"terms": build_terms(150000)}))
    deal.visitor.queue_reply("No.")
    deal.visitor.send_message("Would $1,500 do?")
    [old_draft] = deal.host.list_drafts()
    call = "reword_reply", {"number": old_draft["code"], "text": "Thanks for asking!"}
    deal.host.queue_reply("Here is a draft.", call)

    deal.host.send_message("Make it warmer.")

    model_call = get_last_model_call(stub_harness, "persona")
    assert model_call.parse_block("unsent_drafts")[0]["sending_also"] == old_draft["effects"]
    assert model_call.parse_block("worth")[0].items() >= REEL_LIMITS.items()
    [draft] = deal.host.list_drafts()
    assert "Thanks for asking!" not in deal.visitor.list_message_texts()
    deal.host.queue_reply("Again.", call)
    deal.host.send_message("Reword the first one.")
    assert deal.host.list_drafts() == [draft]
    deal.host.send_draft(draft)
    assert deal.visitor.list_message_texts()[-2:] == [*old_draft["effects"], "Thanks for asking!"]
