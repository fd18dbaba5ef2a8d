import asyncio
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from tests.deals.test_deal_mandate import LIMITS, DealMandateForm, build_package, get_mandate_path
from tests.support.harness import START_TIME, build_terms
from zagent.cli import main
from zagent.clock import FakeClock
from zagent.replay.export.anonymizer import IDENTIFYING_TERMS, Anonymizer
from zagent.replay.export.history import load_room_history
from zagent.replay.export.room import export_room
from zagent.replay.library import read_script, scripts_in
from zagent.replay.process import create_temporary_settings, start_process
from zagent.replay.runner import ReplayOptions, run_script
from zagent.replay.testing import assert_clean
from zagent.settings import Settings


class AutoAdvancingClock(FakeClock):
    def now(self):
        self.advance(START_TIME.resolution)
        return super().now()


@pytest.fixture
def room_exporter(monkeypatch, tmp_path):
    monkeypatch.setattr("zagent.cli.logs.configure_logging", lambda _: None)

    def export_and_replay(harness, room_id):
        monkeypatch.setenv("Z_AGENT_DATA_DIR", str(harness.settings.data_dir))
        path = tmp_path / "Room.zas"
        result = CliRunner().invoke(main, ["author", "--from-room", room_id, "--out", str(path)])
        assert result.exit_code == 0, result.output
        return path.read_text(), assert_clean(path).offer

    return export_and_replay


def test_a_chat_that_accepted_the_desks_quote_replays_to_the_same_offer(
    create_harness, room_exporter
):
    harness = create_harness(stub_models=True, clock=AutoAdvancingClock(START_TIME))
    deal = harness.create_deal()
    for fee in (150000, 180000, 200000):
        deal.visitor.queue_reply("Let me see.", ("propose_terms", {"terms": build_terms(fee)}))
        deal.visitor.send_message(
            "Hi Mara, it's jo@nimbus.io from NIMBUS (nimbus.io/brief, +1 415 555 0199)."
        )
    quote = [message for message in deal.visitor.list_messages() if message["kind"] == "verdict"][
        -1
    ]["data"]["terms"]
    deal.host.queue_reply("I'll ask.", ("relay", {"text": "Mara Vale asks: is it */ trail?"}))
    deal.host.send_message("Ask Nimbus about trails. I'm at 12 Juniper Hill Road.")
    deal.host.send_draft(deal.host.list_drafts()[0])
    goal_met_call = "rule_goal", {"goal": "new-offer", "ruling": "met"}
    deal.visitor.queue_reply("Agreed.", ("propose_terms", {"terms": quote}), goal_met_call)
    citations = [{"term": name, "message": len(deal.visitor.list_messages())} for name in quote]
    harness.models.queue_reply(
        "offer_writer", "visitor", output={"terms": quote, "citations": citations}
    )
    deal.visitor.send_message("We'll take your quote.")
    deal.visitor.approve()
    booked_offer = deal.host.approve()

    source, offer = room_exporter(harness, deal.id)

    assert quote["fee"] < 280000
    assert (offer.status, offer.terms.to_json()) == ("ACCEPTED", booked_offer["terms"])
    for private_text in ("mara", "vale", "nimbus", "415", "juniper"):
        assert private_text not in source.lower()


def test_a_guests_deal_by_forms_replays_to_the_same_offer(create_harness, room_exporter):
    harness = create_harness(clock=AutoAdvancingClock(START_TIME))
    deal = harness.create_guest_deal()
    deal.visitor.send_message("Is Mara free?")
    deal.visitor.propose(build_terms(900000, perpetual_use=True))
    harness.advance_time(days=2)
    deal.claim(harness.create_brand())
    deal.talent.answer_decision(deal.talent.list_decisions()[0], "counter", {"fee": 1200000})
    deal.brand.answer_decision(deal.brand.list_decisions()[0], "accept")
    deal.talent.post(f"{deal.host.path}/pause", {"paused": True})
    deal.visitor.send_message("Could it be sooner?")
    deal.visitor.send_draft(deal.visitor.counter({"due_on": "2027-03-01"}))
    deal.talent.answer_decision(deal.talent.list_decisions()[0], "accept")
    booked_offer = deal.visitor.approve()

    _, offer = room_exporter(harness, deal.id)

    assert (offer.status, offer.version, offer.terms.to_json()) == (
        "ACCEPTED",
        2,
        booked_offer["terms"],
    )


def test_situation_12_a_room_that_outlived_three_deals_replays_to_the_fourth(
    create_harness, room_exporter
):
    harness = create_harness(clock=AutoAdvancingClock(START_TIME))
    deal = harness.create_deal()

    def book_deal(fee):
        deal.visitor.propose(build_terms(fee))
        deal.visitor.approve()
        return deal.host.approve()["id"]

    def submit_step(person, offer_id, step):
        person.post(f"/offers/{offer_id}/steps/{step}", {"note": "As agreed."})

    first_offer_id = book_deal(280000)
    submit_step(deal.talent, first_offer_id, "confirm-paid")
    submit_step(deal.brand, first_offer_id, "request-cancellation")
    submit_step(deal.talent, first_offer_id, "agree-cancellation")
    second_offer_id = book_deal(290000)
    submit_step(deal.brand, first_offer_id, "confirm-refund")
    for person, step in ((deal.talent, "confirm-paid"), (deal.talent, "deliver")):
        submit_step(person, second_offer_id, step)
    submit_step(deal.brand, second_offer_id, "complete")
    deal.visitor.propose(build_terms(300000))
    harness.advance_time(days=31)
    assert deal.visitor.find_offer()["status"] == "EXPIRED"
    book_deal(310000)

    _, offer = room_exporter(harness, deal.id)

    assert (offer.status, offer.version, offer.terms.fee) == ("ACCEPTED", 1, 310000)


def test_a_deal_signed_elsewhere_exports_with_its_amendment_work_and_billing(
    create_harness, room_exporter
):
    harness = create_harness(clock=AutoAdvancingClock(START_TIME))
    deal = harness.create_deal()
    terms = build_terms(560_000, 2, sales_commission_percent=10, billing_name="Orchard Holdings")
    body = {"terms": terms, "client_id": "written", "signed_externally": True}
    deal.talent.post(f"/rooms/{deal.id}/proposals", body)
    path = f"/offers/{deal.host.find_offer()['id']}"
    changes = {"version": 1, "terms": {"paid_usage_days": 30}, "client_id": "amended"}
    amendment = deal.brand.post(f"{path}/amend", changes)["amendment"]
    deal.visitor.approve(version=2)
    deal.host.approve(version=2)
    deal.talent.put(f"/items/{deal.talent.get(f'{path}/items')['items'][0]['id']}/live", {})
    sales = {"starts_on": "2027-01-01", "ends_on": "2027-01-04", "sales_amount": 5000}
    deal.brand.post(f"{path}/sales-reports", sales | {"client_id": "sales"})
    invoice_path = f"/invoices/{deal.talent.get(f'{path}/invoices')['invoices'][1]['id']}"
    deal.talent.post(f"{invoice_path}/send")
    deal.talent.post(f"{invoice_path}/payments", {"amount": 500, "client_id": "paid"})

    source, offer = room_exporter(harness, deal.id)

    assert (offer.version, offer.terms.fee) == (2, amendment["terms"]["fee"])
    for statement in ("} signed", "@live instagram_reel", "@send-invoice 2", "@payment 2 500"):
        assert statement in source
    assert "Orchard" not in source


def test_the_rooms_of_the_shipped_scenarios_export_to_the_same_offers():
    # GuestMeetsNewMandate changes the room's own mandate, which has no stored history.
    scripts = [read_script(path) for path in scripts_in() if path.stem != "GuestMeetsNewMandate"]

    async def find_mismatches(settings):
        mismatches = {}
        async with start_process(settings) as process:
            for script in scripts:
                original_result = await run_script(process, script, ReplayOptions())
                history = await process.db.read(load_room_history, original_result.room)
                _, exported_result = await export_room(process, history, "Again")
                final_offers = [
                    result.offer
                    and (
                        result.offer.status,
                        result.offer.terms.model_dump(exclude=set(IDENTIFYING_TERMS)),
                    )
                    for result in (original_result, exported_result)
                ]
                if exported_result.failures or final_offers[0] != final_offers[1]:
                    mismatches[script.name] = exported_result.failures
        return mismatches

    with create_temporary_settings(Settings()) as settings:
        assert asyncio.run(find_mismatches(settings)) == {}


@pytest.mark.parametrize(
    ("text", "hidden"),
    [
        ("Zoë's rate, per zoë and ZOË NG", "Demo Talent's rate, per Demo Talent and Demo Talent"),
        ("#IronPeak, Iron Peak, the peak", "#Demo Brand, Demo Brand, the peak"),
        ("See https://x.example/a?b=1, or @zoe.runs.", "See [link], or @someone."),
        ("Call (415) 555-0199 or 07700 900123", "Call [phone number] or [phone number]"),
        ("$1,400,000 by 2027-03-31, 2 Reels", "$1,400,000 by 2027-03-31, 2 Reels"),
        ("Not for Rival Co", "Not for Other Name 1"),
    ],
)
def test_names_and_addresses_are_replaced_and_figures_are_not(text, hidden):
    talent = SimpleNamespace(name="Zoë Ng", handle="zoe-ng", role="talent")
    brand = SimpleNamespace(name="Iron Peak", handle="iron-peak", role="brand")

    assert Anonymizer(talent, brand, ["Rival Co"])(text) == hidden


def test_unknown_names_are_replaced_in_messages_and_not_in_terms():
    talent = SimpleNamespace(name="Zoë Ng", handle="zoe-ng", role="talent")
    brand = SimpleNamespace(name="Iron Peak", handle="iron-peak", role="brand")
    message_text = (
        "Ask Émile McRae about Zoë's Reels in Canada by Friday. Émile pays USD. Thanks,\nJo"
    )
    anonymizer = Anonymizer(talent, brand, [], [message_text])

    assert anonymizer.anonymize_prose(message_text) == (
        "Ask Name1 Name2 about Demo Talent's Reels in Name3 by Friday. Name1 pays USD. "
        "Thanks,\nName4"
    )
    assert anonymizer({"territory": "Canada"}) == {"territory": "Canada"}


@pytest.mark.parametrize("channel", ["form", "chat", "api"])
def test_a_deal_mandate_replays_to_the_same_offer(create_harness, room_exporter, channel):
    harness = create_harness(stub_models=True, clock=AutoAdvancingClock(START_TIME))
    deal, limits = harness.create_deal(), {"ask": 1_600_000, "floor": 900_000}
    deal.visitor.propose(build_package(500_000))
    deal.talent.put(get_mandate_path(deal), LIMITS)
    deal.talent.delete(get_mandate_path(deal))
    if channel == "form":
        DealMandateForm(deal).submit(deal_floor="9,000", send_counter="on")
    elif channel == "chat":
        deal.host.queue_reply("Here is a draft.", ("set_deal_mandate", limits))
        deal.host.send_message("Go back at $16,000, and settle from $9,000.")
        deal.host.send_draft(deal.host.list_drafts()[0])
    else:
        deal.talent.put(get_mandate_path(deal), limits)
    assert deal.visitor.propose(build_package(950_000))["verdict"] == "accept"

    source, offer = room_exporter(harness, deal.id)

    assert offer.terms.fee == 950_000
    assert "@deal-mandate none" in source
    assert (" send\n" in source, "@settle" in source) == (channel == "form", channel == "chat")


def test_a_budget_and_a_final_bid_replay_to_the_same_offer(create_harness, room_exporter):
    harness = create_harness(clock=AutoAdvancingClock(START_TIME))
    deal = harness.create_deal()
    for body in (
        {"terms": build_terms(None), "budget": 900_000, "client_id": "budget"},
        {"terms": build_terms(210_000), "is_final": True, "client_id": "final"},
    ):
        deal.brand.post(f"/rooms/{deal.id}/proposals", body)
    deal.talent.answer_decision(deal.talent.list_decisions()[0], "accept")

    source, offer = room_exporter(harness, deal.id)

    assert offer.terms.fee == 210_000
    assert "} budget 840000\n" in source
    assert "} final\n" in source
