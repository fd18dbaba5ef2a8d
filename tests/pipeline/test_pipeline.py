"""Deals by stage, reasons for lost deals, and totals for a period."""

import csv
import io
import zipfile

from tests.support.harness import build_terms
from tests.support.page_client import PageClient, create_acting_client, set_grant


def get_stages(person, **params):
    stages = person.get("/pipeline", **params)["stages"]
    return {
        name: (total["count"], total["values"]) for name, total in stages.items() if total["count"]
    }


def read_export(person):
    archive = zipfile.ZipFile(io.BytesIO(person.request("GET", "/account/export").content))
    return str([archive.read(name) for name in archive.namelist()])


def map_loss_reasons(person):
    deals = person.get("/pipeline/deals", stage="lost")["deals"]
    return {deal["room_id"]: deal["chosen_reason"] or deal["derived_reason"] for deal in deals}


def test_each_deal_is_in_one_stage_and_totals_agree(create_roster, database_url):
    roster = create_roster(database_url=database_url)
    agency, mara, noor = roster.agency, roster.mara, roster.noor
    noor.put("/mandate", noor.get("/mandate") | {"currency": "EUR"})
    roster.create_deal(mara)  # The brand has not written, so this is no lead yet.
    roster.create_deal(mara).visitor.send_message("Hello")
    roster.create_deal(mara).visitor.propose(build_terms(150_000))
    roster.create_deal(mara).visitor.propose(build_terms(290_000))
    roster.book(mara, fee=300_000)
    roster.book(noor, currency="EUR")
    delivered, paid = roster.book(mara, fee=310_000), roster.book(mara, fee=320_000)
    for booking in delivered, paid:
        booking.submit_step(mara, "deliver", "https://example.com/reel")
    credit = {"net_amount": 10_000, "reason": "Discount", "client_id": "credit"}
    mara.post(f"/invoices/{delivered.send_invoice()['id']}/credit-notes", credit)
    delivered.submit_step(delivered.brand, "dispute", "Wrong product")
    mara.post(
        f"/invoices/{paid.send_invoice()['id']}/payments", {"amount": 320_000, "client_id": "p"}
    )

    stages = get_stages(agency)

    assert stages == {
        "lead": (1, {}),
        "negotiating": (1, {"USD": 150_000}),
        "awaiting_approval": (1, {"USD": 290_000}),
        "booked": (2, {"EUR": 280_000, "USD": 300_000}),
        "delivered": (1, {"USD": 310_000}),
        "paid": (1, {"USD": 320_000}),
    }
    for stage, (count, _) in stages.items():
        assert len(agency.get("/pipeline/deals", stage=stage)["deals"]) == count
    euros, dollars = agency.get("/pipeline/totals")["totals"]
    assert (euros["booked_amount"], euros["invoiced_amount"]) == (280_000, 0)
    assert list(dollars.values()) == ["USD", 3, 930_000, 620_000, 320_000]
    pages = PageClient(agency)
    assert pages.fetch_texts("/dashboard/offers", "[data-stat=value] .amount") == ["$9,300"]
    export = pages.request("GET", "/money/export/download").content.decode("utf-8-sig")
    assert sum(float(row["Total"]) for row in csv.DictReader(io.StringIO(export))) == 6200
    assert sum(line["received_amount"] for line in agency.get("/statements")["lines"]) == 320_000
    assert agency.get("/pipeline/totals", starts_on="2027-01-05")["totals"] == []
    assert agency.get("/pipeline/totals", starts_on="0001-01-01", ends_on="9999-12-31")["totals"]
    agency.get("/pipeline/totals", 422, starts_on="2027-02-01", ends_on="2027-01-01")

    manager = roster.harness.add_member(agency, "Max", "max@northstar.test")
    set_grant(agency, noor, manager_id=manager.user_id)
    noor_stages = {"booked": (1, {"EUR": 280_000})}
    assert get_stages(manager, mine=True) == get_stages(noor) == noor_stages
    assert manager.get("/pipeline/totals", mine=True)["totals"] == [euros]
    set_grant(agency, mara, "revoked")
    assert get_stages(agency) == noor_stages


def test_loss_reasons_are_derived(create_roster, database_url):
    roster = create_roster(database_url=database_url)
    mara = roster.mara
    banned, silent, expired, by_brand, by_talent, declined, waiting = (
        roster.create_deal(mara) for _ in range(7)
    )
    banned.visitor.propose(build_terms(category="gambling"))
    silent.visitor.propose(build_terms(50_000))
    for deal in expired, by_brand, by_talent:
        deal.visitor.propose(build_terms())
    by_brand.visitor.post_offer_action("reject")
    by_talent.host.post_offer_action("reject")
    declined.visitor.propose(build_terms(6_000_000, 20))
    mara.answer_decision(mara.list_decisions()[0], "decline")
    waiting.visitor.propose(build_terms(6_000_000, 20))
    cancelled = roster.book(mara)
    cancelled.submit_step(mara, "cancel", "Ill")
    for decision in mara.list_decisions():
        assert decision["room_id"] == waiting.id

    roster.harness.advance_time(days=22)

    reasons = map_loss_reasons(roster.agency)
    assert reasons == {
        banned.id: "declined_by_rule",
        silent.id: "brand_silent",
        expired.id: "expired",
        by_brand.id: "rejected_by_brand",
        by_talent.id: "rejected_by_talent",
        declined.id: "rejected_by_talent",
        cancelled.deal.id: "cancelled",
    }
    assert next(iter(mara.get("/pipeline")["loss_reasons"])) == "rejected_by_talent"


def test_chosen_reason_is_private_and_ends_with_a_new_proposal(create_roster):
    roster = create_roster()
    mara, deal = roster.mara, roster.create_deal(roster.mara)
    path, change = f"/pipeline/deals/{deal.id}/reason", {"reason": "fit", "note": "privatenote"}
    deal.visitor.propose(build_terms(category="gambling"))

    create_acting_client(roster.agency, mara).put(path, change)

    assert mara.get("/pipeline")["loss_reasons"] == {
        "fit": {"count": 1, "values": {"USD": 280_000}}
    }
    deal.brand.put(path, change, 403)
    roster.noor.put(path, change, 404)
    mara.put(path, {"reason": "expired"}, 422)
    assert "privatenote" in read_export(mara)
    assert "privatenote" not in read_export(deal.brand)
    deal.visitor.propose(build_terms(100_000))
    assert mara.put(path, change, 409)["code"] == "not_lost"
    deal.visitor.propose(build_terms(300_000, category="gambling"))
    assert map_loss_reasons(mara) == {deal.id: "declined_by_rule"}
    assert mara.put(path, {"reason": "price"})["note"] == ""
