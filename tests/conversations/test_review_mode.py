"""In review mode, nothing reaches the brand or binds the desk before its release."""

from io import BytesIO
from zipfile import ZipFile

import pytest

from tests.support.gated_model import GatedModel, set_mode
from tests.support.harness import MANDATE, build_terms
from zagent.store import rooms
from zagent.store.desk import list_rounds

LOW_BID = build_terms(150000)
QUOTE_CALLS = ("propose_terms", {"terms": LOW_BID}), ("relay", {"text": "A low bid came."})
RECEIPT = "Received. This is waiting for Mara Vale, and the answer will appear here."


def create_reviewed_deal(harness):
    deal = harness.create_deal()
    set_mode(deal, "review")
    return deal


def draft_quote(deal, text="Would $1,500 do?"):
    deal.visitor.queue_reply("My price is higher.", *QUOTE_CALLS)
    deal.visitor.queue_reply("")
    deal.visitor.send_message(text)
    [draft] = deal.host.list_drafts()
    return draft


def list_output(deal):
    """Return the kind and text of each message that the brand got, except waiting receipts."""
    return [
        (message["kind"], message["text"])
        for message in deal.visitor.list_messages()
        if message["text"] != RECEIPT
        and (message["author"] != "person" or message["kind"] == "own_words")
    ]


def list_output_kinds(deal):
    return [kind for kind, _ in list_output(deal)]


def count_rounds(harness, deal):
    return len(harness.read(lambda tx: list_rounds(tx, rooms.lock_room(tx, deal.id))))


def test_a_reply_is_withheld_until_its_release_and_then_applied_once(stub_harness):
    deal = create_reviewed_deal(stub_harness)
    deal.visitor.queue_reply("My price is higher.", *QUOTE_CALLS)
    deal.visitor.queue_reply("")

    events = deal.visitor.stream_reply("Would $1,500 do?")
    stub_harness.drain()

    assert "higher" not in str(events)
    assert (list_output(deal), count_rounds(stub_harness, deal)) == ([], 0)
    [item] = deal.talent.get("/action-items")["action_items"]
    draft = item["draft"]
    assert (draft["text"], draft["in_reply_to"]) == ("My price is higher.", "Would $1,500 do?")
    assert draft["terms"]["fee"] == 280000
    assert deal.visitor.list_drafts() == []

    assert deal.host.send_draft(draft) == deal.host.send_draft(draft)
    assert list_output_kinds(deal) == ["verdict", "chat", "receipt"]
    assert list_output(deal)[0][1] == draft["effects"][0]
    assert count_rounds(stub_harness, deal) == 1


def test_a_discarded_quote_never_existed(harness):
    deal, control = create_reviewed_deal(harness), harness.create_deal()
    answer = deal.visitor.propose(LOW_BID)
    assert (answer["verdict"], answer["message"]) == ("escalate", RECEIPT)
    assert answer["terms"]["fee"] == 150000

    deal.talent.post(f"/drafts/{deal.host.list_drafts()[0]['id']}/discard")
    set_mode(deal, "auto")

    assert (list_output(deal), count_rounds(harness, deal)) == ([], 0)
    export = ZipFile(BytesIO(deal.brand.request("GET", "/account/export").content))
    exported_text = b"".join(map(export.read, export.namelist())).decode()
    assert ("$1,500" in exported_text, "We can do" in exported_text) == (True, False)
    assert deal.visitor.propose(LOW_BID)["message"] == control.visitor.propose(LOW_BID)["message"]


@pytest.mark.parametrize(
    ("drop_terms", "expected_kinds"),
    [(False, ["verdict", "own_words", "receipt"]), (True, ["own_words"])],
)
def test_an_edit_goes_out_as_its_authors(stub_harness, drop_terms, expected_kinds):
    deal = create_reviewed_deal(stub_harness)

    deal.host.send_draft(draft_quote(deal), text="Let us talk.", drop_terms=drop_terms)

    assert list_output_kinds(deal) == expected_kinds
    assert ("own_words", "Let us talk.") in list_output(deal)


def test_a_newer_message_replaces_the_draft(stub_harness):
    deal = create_reviewed_deal(stub_harness)
    first_draft, second_draft = draft_quote(deal), draft_quote(deal, "By March, please.")

    deal.host.send_draft(first_draft, status=409)

    assert second_draft["in_reply_to"] == "Would $1,500 do?\n\nBy March, please."
    assert list_output(deal) == []


def test_a_release_is_checked_against_the_mandate_and_newer_notes(harness):
    deal = create_reviewed_deal(harness)
    deal.visitor.propose(build_terms())
    rates = [{"format": "instagram_reel", "ask": 500000, "floor": 400000}]
    deal.talent.put("/mandate", {**MANDATE, "rates": rates})

    problem = deal.host.send_draft(deal.host.list_drafts()[0], status=409)
    assert "now give a different answer" in problem["detail"]
    deal.visitor.send_message("We may cancel.")
    problem = deal.host.send_draft({"id": problem["draft_id"]}, status=409)
    assert "Nimbus wrote again" in problem["detail"]
    assert (list_output(deal), deal.host.find_offer()) == ([], None)

    deal.host.send_draft({"id": problem["draft_id"]})
    [(_, text)] = list_output(deal)
    assert text.startswith(("We can do $4,", "We can do $5,000"))


@pytest.mark.parametrize(("extracted_fee", "is_written"), [(280000, True), (290000, False)])
def test_the_offer_is_written_only_with_released_terms(stub_harness, extracted_fee, is_written):
    deal = create_reviewed_deal(stub_harness)
    met_call = "rule_goal", {"goal": "new-offer", "ruling": "met"}
    deal.visitor.queue_reply("That works.", ("propose_terms", {"terms": build_terms()}))
    deal.visitor.queue_reply("")
    deal.visitor.send_message("$2,800?")
    deal.host.send_draft(deal.host.list_drafts()[0])
    deal.visitor.queue_reply("Agreed.", met_call)
    deal.visitor.send_message("Go ahead.")
    assert deal.host.find_offer() is None
    terms = build_terms(extracted_fee)
    output = {"terms": terms, "citations": [{"term": name, "message": 1} for name in terms]}
    stub_harness.models.queue_reply("offer_writer", "visitor", output=output)

    deal.host.send_draft(deal.host.list_drafts()[0])

    assert (deal.host.find_offer() is not None) == is_written
    assert len(deal.host.list_drafts()) == (not is_written)


def test_an_amendment_is_priced_for_the_brand_only_at_its_release(harness):
    deal = harness.create_deal()
    deal.book()
    set_mode(deal, "review")

    offer = deal.visitor.post_offer_action("amend", terms={"paid_usage_days": 60}, client_id="a")
    assert offer["amendment"] is None
    [draft] = deal.host.list_drafts()
    deal.host.send_draft(draft)

    assert deal.visitor.find_offer()["amendment"]["terms"]["fee"] == draft["terms"]["fee"] > 280000


def test_leaving_review_answers_or_forwards_what_waited(stub_harness):
    resumed_deal, paused_deal = (create_reviewed_deal(stub_harness) for _ in range(2))
    for deal in (resumed_deal, paused_deal):
        deal.visitor.propose(LOW_BID)
        deal.visitor.queue_reply("Unsent.")
        deal.visitor.send_message("Any news?")
    resumed_deal.visitor.queue_reply("Here it is.")

    set_mode(resumed_deal, "auto")
    set_mode(paused_deal, "paused")
    stub_harness.drain()

    assert list_output_kinds(resumed_deal) == ["verdict", "chat"]
    assert list_output(resumed_deal)[1][1] == "Here it is."
    assert paused_deal.host.list_message_texts().count("From Nimbus: “Any news?”") == 1
    assert paused_deal.talent.list_decisions()[0]["terms"]["fee"] == 150000
    paused_deal.talent.post(f"/rooms/{paused_deal.id}/pause", {"paused": False})
    assert paused_deal.talent.get(f"/rooms/{paused_deal.id}/mode")["mode"] == "review"


def test_a_reply_in_progress_becomes_a_draft(stub_harness, monkeypatch):
    deal, model = stub_harness.create_deal(), GatedModel(monkeypatch)
    deal.visitor.queue_reply("Dropped.")
    deal.visitor.queue_reply("Drafted.")
    body = {"text": "Hello?", "client_id": "question"}
    deal.brand.request("POST", f"{deal.visitor.path}/messages", json=body)

    with model.hold():
        set_mode(deal, "review")
    stub_harness.drain()

    assert list_output(deal) == []
    assert "Drafted." in deal.host.list_drafts()[0]["text"]


def test_a_nudge_and_an_invoice_reminder_are_drafts(harness):
    idle_deal, booked_deal = harness.create_deal(), harness.create_deal()
    idle_deal.visitor.propose(LOW_BID)
    booked_deal.book(build_terms(payment_schedule=[{"amount": 280000, "trigger": "booking"}]))
    for deal in (idle_deal, booked_deal):
        set_mode(deal, "review")
    for invoice in booked_deal.talent.get(
        f"/offers/{booked_deal.host.find_offer()['id']}/invoices"
    )["invoices"]:
        booked_deal.talent.post(f"/invoices/{invoice['id']}/send", {})
    output_counts = [len(list_output(deal)) for deal in (idle_deal, booked_deal)]

    harness.advance_time(days=40)

    for deal, output_count in zip((idle_deal, booked_deal), output_counts, strict=True):
        assert len(list_output(deal)) == output_count
        draft = next(draft for draft in deal.host.list_drafts() if draft["kind"] == "reminder")
        deal.host.send_draft(draft)
        assert list_output(deal)[-1] == ("notice", draft["text"])


def test_pausing_a_reviewed_room_releases_no_reminder(harness):
    deal = harness.create_deal()
    offer = deal.book(build_terms(payment_schedule=[{"amount": 280000, "trigger": "booking"}]))
    [invoice] = deal.talent.get(f"/offers/{offer['id']}/invoices")["invoices"]
    deal.talent.post(f"/invoices/{invoice['id']}/send", {})
    set_mode(deal, "review", "paused")
    output = list_output(deal)

    harness.advance_time(days=40)

    assert list_output(deal) == output
    assert "reminder" in [draft["kind"] for draft in deal.host.list_drafts()]


def test_an_agency_reviews_its_roster_with_no_extra_grant(harness):
    deal = harness.create_deal()
    first_quote = deal.visitor.propose(build_terms(200000))
    agency = harness.create_user("Harbor", "agency")
    agency.post("/roster/requests", {"handle": deal.talent.handle})
    deal.talent.put(f"/agencies/{agency.handle}", {"can_approve": False, "can_loosen": False})

    assert agency.put("/roster/default-room-mode", {"mode": "review"})["talent_count"] == 1

    new_deal = harness.create_deal(deal.talent, harness.create_brand("Zephyr"))
    new_deal.visitor.propose(build_terms())
    [item] = agency.get("/action-items")["action_items"]
    agency.post(f"/drafts/{item['id']}/send")
    assert new_deal.visitor.find_offer()["terms"]["fee"] == 280000
    # The open room keeps its mode, and its quote is still valid.
    assert deal.visitor.propose(first_quote["terms"])["verdict"] == "accept"


def test_a_draft_shows_the_rates_that_go_with_it(stub_harness):
    deal = create_reviewed_deal(stub_harness)
    deal.visitor.queue_reply("Here are the rates.", ("share_rates", {}))

    deal.visitor.send_message("What are your rates?")

    [draft] = deal.host.list_drafts()
    assert "Instagram Reel: $2,800" in " ".join(draft["effects"])
    assert list_output(deal) == []
