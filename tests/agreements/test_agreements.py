import asyncio

import pytest

from tests.support.assets import list_model_calls
from tests.support.harness import build_terms
from tests.support.stub_models import StubReply
from zagent.agents import agreement_writer
from zagent.agents.calls import ModelError
from zagent.gateways.documents import read_document
from zagent.store.accounts import accounts
from zagent.store.core import runs

INVENTED_SECTION = {"terms": [], "heading": "Law", "text": "The laws of Delaware govern."}


def get_agreement(pane):
    return pane.person.get(f"/offers/{pane.find_offer()['id']}/agreement")


def list_writer_outcomes(harness, deal):
    room_runs = harness.read(runs.list_room_runs, deal.id)
    return [run.outcome for run in room_runs if run.role == "agreement_writer"]


def build_reworded_reply(call, *extra_sections):
    """Return a stub reply that rewords the template draft and appends `extra_sections`."""
    sections = [
        {**section, "text": section["text"].replace("will pay", "shall pay")}
        for section in call.parse_block("plain_draft")
    ]
    return StubReply(output={"sections": [*sections, *extra_sections]})


def test_with_no_model_the_template_writes_it_as_text_and_pdf(create_harness, database_url):
    harness = create_harness(database_url=database_url)
    deal = harness.create_deal()
    deal.visitor.propose(build_terms())
    path = f"/offers/{deal.host.find_offer()['id']}/agreement"

    document = get_agreement(deal.host)
    pdf = deal.brand.request("GET", path, {"Accept": "application/pdf"})

    assert document == get_agreement(deal.visitor)
    assert (document["written_by"], document["pending"]) == ("template", False)
    for text in (document["text"], read_document("a.pdf", pdf.content).text):
        for expected_text in (
            "Mara Vale",
            "Nimbus",
            "$2,800",
            "not legal advice",
            document["fingerprint"],
        ):
            assert expected_text in text
    assert list_writer_outcomes(harness, deal) == ["template"]
    harness.create_brand("Rival").get(path, status=404)


def test_a_models_draft_is_used_and_it_never_sees_the_room(stub_harness):
    deal = stub_harness.create_deal()
    stub_harness.models.set_default_responder("agreement_writer", build_reworded_reply)
    deal.visitor.send_message("Our mascot is a zebra.")

    deal.visitor.propose(build_terms())

    assert "shall pay the Talent a fee of $2,800" in get_agreement(deal.host)["text"]
    [call] = list_model_calls(stub_harness, "agreement_writer")
    assert "zebra" not in call.prompt
    assert "200000" not in call.prompt
    assert list_writer_outcomes(stub_harness, deal) == ["written"]


def test_a_rejected_draft_is_retried_once_with_its_validation_errors(stub_harness):
    deal = stub_harness.create_deal()
    stub_harness.models.set_default_responder(
        "agreement_writer",
        lambda call: (
            build_reworded_reply(call)
            if call.parse_block("faults")
            else build_reworded_reply(call, INVENTED_SECTION)
        ),
    )

    deal.visitor.propose(build_terms())

    assert list_writer_outcomes(stub_harness, deal) == ["rejected", "written"]
    assert "Delaware" not in get_agreement(deal.host)["text"]


@pytest.mark.parametrize(
    ("responder", "expected_outcomes"),
    [
        (lambda call: build_reworded_reply(call, INVENTED_SECTION), ["rejected", "template"]),
        (lambda call: StubReply(error=ModelError("down")), ["error"]),
    ],
)
def test_a_failed_draft_leaves_the_offer_and_the_template(
    stub_harness, responder, expected_outcomes
):
    deal = stub_harness.create_deal()
    stub_harness.models.set_default_responder("agreement_writer", responder)

    assert deal.book()["stage"] == "BOOKED"

    document = get_agreement(deal.host)
    assert (document["written_by"], document["pending"]) == ("template", False)
    assert "Delaware" not in document["text"]
    assert list_writer_outcomes(stub_harness, deal) == expected_outcomes


@pytest.mark.parametrize(
    ("change", "expected_text"),
    [({"fee": 300000}, "$3,000"), ({"due_on": "2027-04-15"}, "15 April 2027")],
)
def test_situation_7_a_changed_term_redrafts_the_agreement(stub_harness, change, expected_text):
    deal = stub_harness.create_deal()
    stub_harness.models.set_default_responder("agreement_writer", build_reworded_reply)
    deal.visitor.propose(build_terms())
    before = get_agreement(deal.host)

    deal.visitor.propose(build_terms(**change))

    after = get_agreement(deal.host)
    assert after["fingerprint"] != before["fingerprint"]
    assert expected_text in after["text"]
    assert (after["version"], after["written_by"]) == (2, "model")


def test_a_reader_does_not_wait_for_the_model_and_a_stale_draft_is_dropped(
    stub_harness, monkeypatch
):
    deal, resume_event, original_draft = (
        stub_harness.create_deal(),
        asyncio.Event(),
        agreement_writer.draft_agreement,
    )
    stub_harness.models.set_default_responder("agreement_writer", build_reworded_reply)

    async def draft_after_resume(caller, facts):
        started_event.set()
        await resume_event.wait()
        return await original_draft(caller, facts)

    async def resume_drafting():
        resume_event.set()

    started_event = asyncio.Event()
    monkeypatch.setattr(agreement_writer, "draft_agreement", draft_after_resume)
    for fee in (280000, 300000):
        body = {"terms": build_terms(fee), "client_id": str(fee)}
        deal.brand.request("POST", f"{deal.visitor.path}/proposals", json=body)
        stub_harness.run(started_event.wait())

    pending_agreement = get_agreement(deal.host)
    stub_harness.run(resume_drafting())
    stub_harness.drain()

    assert "will pay the Talent a fee of $3,000" in pending_agreement["text"]
    assert get_agreement(deal.host) == pending_agreement  # Wording that was read is final.
    assert list_writer_outcomes(stub_harness, deal) == ["stale"]


def test_a_rename_redrafts_the_agreement_of_an_open_offer(harness):
    deal = harness.create_deal()
    deal.visitor.propose(build_terms())

    deal.brand.put("/profile", {"name": "Cirrus", "profile": {}})

    assert "Cirrus" in get_agreement(deal.host)["text"]
    get_agreement(deal.host)
    assert list_writer_outcomes(harness, deal) == ["template", "template"]


def test_a_booked_agreement_outlasts_a_change_of_name(harness):
    deal = harness.create_deal()
    deal.book()
    booked_agreement = get_agreement(deal.host)

    harness.write(
        lambda tx: accounts.update(tx, accounts.get_or_raise(tx, deal.brand.id), name="Cirrus")
    )

    assert get_agreement(deal.host) == booked_agreement
