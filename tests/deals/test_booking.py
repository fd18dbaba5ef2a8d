from tests.support.harness import build_terms


def test_forms_carry_a_deal_to_booked_with_no_model(create_harness, database_url):
    deal = create_harness(database_url=database_url).create_deal()

    quote = deal.visitor.propose(build_terms(fee=210000))
    assert quote["verdict"] == "counter"
    assert deal.visitor.find_offer() is None
    assert deal.visitor.propose(quote["terms"])["verdict"] == "accept"

    assert deal.visitor.approve()["status"] == "APPROVED"
    offer = deal.host.approve()
    assert (offer["status"], offer["stage"]) == ("ACCEPTED", "BOOKED")
    assert offer["terms"] == quote["terms"]


def test_a_persona_carries_a_deal_to_a_written_offer(create_harness, database_url):
    harness = create_harness(stub_models=True, database_url=database_url)
    deal = harness.create_deal()
    deal.visitor.queue_reply("", ("propose_terms", {"terms": build_terms()}))
    deal.visitor.queue_reply(
        "That works.",
        ("rule_goal", {"goal": "new-offer", "ruling": "met"}),
        ("relay", {"text": "Nimbus agreed $2,800."}),
    )
    citations = [{"term": name, "message": 1} for name in build_terms()]
    harness.models.queue_reply(
        "offer_writer", "visitor", output={"terms": build_terms(), "citations": citations}
    )
    harness.models.queue_reply("wake", "host", "Good news.")

    events = deal.visitor.stream_reply("One Reel for $2,800?")
    harness.drain()

    assert "".join(data["text"] for name, data in events if name == "delta") == "That works."
    assert events[-1][0] == "done"
    assert deal.host.find_offer()["terms"]["fee"] == 280000
    assert deal.host.list_message_texts()[-1] == "Good news."
