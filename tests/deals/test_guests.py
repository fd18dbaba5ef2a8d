from tests.support.harness import MANDATE, ApiClient, build_terms


def test_situation_6_a_guests_effects_wait_and_arrive_once_in_order(create_harness, database_url):
    harness = create_harness(database_url=database_url)
    deal = harness.create_guest_deal()
    deal.visitor.send_message("First, a note.")
    assert deal.visitor.propose(build_terms())["held"] is True
    deal.visitor.send_message("Last, another.")
    assert (
        deal.host.list_message_texts(),
        deal.host.find_offer(),
        deal.talent.list_decisions(),
    ) == ([], None, [])

    harness.advance_time(days=7)
    guest, brand = deal.brand, harness.create_brand()
    deal.claim(brand)
    brand.post(f"/rooms/{deal.id}/claim", {"guest_token": guest.token})

    first, offer_text, last = deal.host.list_message_texts()
    assert "First" in first and "offer is written" in offer_text and "Last" in last
    assert deal.host.find_offer()["terms"]["fee"] == 280000
    guest.get(f"/rooms/{deal.id}/messages", status=401)


def test_deferred_terms_are_checked_against_the_mandate_at_the_claim(harness):
    deal = harness.create_guest_deal()
    deal.visitor.propose(build_terms())
    deal.talent.put("/mandate", {**MANDATE, "banned_categories": ["fitness"]})

    deal.claim(harness.create_brand())

    assert deal.visitor.find_offer() is None
    assert deal.visitor.list_messages()[-1]["data"]["verdict"] == "decline"


def test_a_banned_brand_gains_nothing_by_starting_as_a_guest(harness):
    deal = harness.create_guest_deal(
        harness.create_talent(mandate={**MANDATE, "banned_brands": ["Nimbus"]})
    )
    assert deal.visitor.propose(build_terms())["verdict"] == "accept"

    deal.claim(harness.create_brand("Nimbus"))

    assert deal.visitor.find_offer() is None


def test_only_the_guests_own_token_claims_the_room(harness):
    deal, other = harness.create_guest_deal(), harness.create_guest_deal()

    for token in (other.brand.token, deal.talent.token, "nonsense"):
        harness.create_brand().post(f"/rooms/{deal.id}/claim", {"guest_token": token}, status=404)


def test_guest_rooms_are_limited_by_the_hour(create_harness):
    harness = create_harness(guest_rooms_per_hour=2)
    anonymous_client, body = (
        ApiClient(harness, token=None),
        {"host": harness.create_talent().handle},
    )
    anonymous_client.post("/rooms", body)
    anonymous_client.post("/rooms", body)

    response = anonymous_client.request("POST", "/rooms", json=body)

    assert (response.status_code, response.headers["retry-after"]) == (429, "3600")
    harness.advance_time(hours=1)
    anonymous_client.post("/rooms", body)


def test_terms_that_a_guest_changes_are_the_ones_written_at_the_claim(stub_harness):
    deal = stub_harness.create_guest_deal()
    deal.visitor.propose(build_terms())
    deal.visitor.queue_reply("Done.", ("relay", {"text": "They will pay $3,000."}))
    update = {"terms": {"fee": 300000}, "citations": [{"term": "fee", "message": 4}]}
    stub_harness.models.queue_reply("offer_updater", "visitor", output=update)
    deal.visitor.send_message("Make it $3,000.")

    deal.claim(stub_harness.create_brand())

    assert (deal.host.find_offer()["version"], deal.host.find_offer()["terms"]["fee"]) == (
        1,
        300000,
    )
