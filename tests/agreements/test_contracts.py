import pytest

from tests.support.assets import draw_scanned_page, list_model_calls, share_asset
from tests.support.contracts import (
    CONTRACT,
    FEE_CLAUSE,
    FINDINGS,
    OWNERSHIP_CLAUSE,
    stub_contract_checker,
)
from tests.support.files import build_image, build_pdf
from tests.support.harness import build_terms
from tests.support.stub_models import StubReply
from zagent.actions.agreements.comparison import MAX_AUTOMATIC_COMPARISONS_PER_DAY
from zagent.agents.calls import ModelError


def list_comparisons(deal):
    return deal.talent.get(f"/offers/{deal.host.find_offer()['id']}/comparisons")["comparisons"]


def list_comparison_notifications(pane):
    return [text for text in pane.list_message_texts() if "compared" in text]


@pytest.mark.parametrize("contract_first", [True, False])
def test_differences_and_added_clauses_are_listed_for_the_talent_only(
    create_harness, database_url, contract_first
):
    deal = stub_contract_checker(
        create_harness(stub_models=True, database_url=database_url)
    ).create_deal()
    steps = [
        lambda: deal.visitor.propose(build_terms()),
        lambda: share_asset(deal.visitor, "msa.txt", CONTRACT),
    ]

    for step in steps[::-1] if contract_first else steps:
        step()

    [comparison] = list_comparisons(deal)
    assert [(f["kind"], f["offer_says"], f["passage"]) for f in comparison["findings"]] == [
        ("difference", "$2,800", FEE_CLAUSE),
        ("added", None, OWNERSHIP_CLAUSE),
    ]
    [line] = list_comparison_notifications(deal.host)
    assert "offer version 1: 1 difference and 1 added clause" in line
    assert list_comparison_notifications(deal.visitor) == []
    deal.brand.get(f"/offers/{deal.host.find_offer()['id']}/comparisons", status=404)


def test_a_new_version_is_compared_again_and_a_new_deal_is_not(stub_harness):
    deal = stub_contract_checker(stub_harness).create_deal()
    share_asset(deal.host, "their-contract.txt", CONTRACT)
    deal.visitor.propose(build_terms())

    deal.visitor.propose(build_terms(300000))
    assert list_comparisons(deal)[0]["findings"][0]["offer_says"] == "$3,000"

    deal.host.post_offer_action("reject")
    deal.visitor.propose(build_terms())
    assert list_comparisons(deal) == []
    assert (
        len(list_comparison_notifications(deal.host))
        == len(list_model_calls(stub_harness, "contract_checker"))
        == 2
    )


@pytest.mark.parametrize(
    ("valid_findings", "status"), [(FINDINGS, "compared"), ([], "not_compared")]
)
def test_a_finding_whose_passage_is_not_in_the_file_is_dropped_and_counted(
    stub_harness, valid_findings, status
):
    invented_finding = {
        "title": "Exclusivity",
        "says": "For ever.",
        "passage": "No rivals, for ever more.",
    }
    deal = stub_contract_checker(stub_harness, [*valid_findings, invented_finding]).create_deal()
    deal.visitor.propose(build_terms())

    share_asset(deal.visitor, "msa.txt", CONTRACT)

    [comparison] = list_comparisons(deal)
    assert (comparison["status"], len(comparison["findings"])) == (status, len(valid_findings))
    assert "could not be traced" in list_comparison_notifications(deal.host)[0]


def test_with_no_model_the_talent_is_notified_once_that_it_was_not_compared(harness):
    deal = harness.create_deal()
    share_asset(deal.visitor, "msa.txt", CONTRACT)

    deal.visitor.propose(build_terms())
    deal.visitor.propose(build_terms(300000))

    [line] = list_comparison_notifications(deal.host)
    assert line.startswith("“msa.txt” was not compared with the offer. No model is set.")
    assert list_comparisons(deal)[0]["status"] == "not_compared"


def test_a_scanned_contract_is_named_as_not_compared(stub_harness):
    deal = stub_contract_checker(stub_harness).create_deal()
    deal.visitor.propose(build_terms())

    asset = share_asset(deal.visitor, "signed.pdf", build_pdf(draw_scanned_page))

    assert "It is a picture or a scan" in list_comparison_notifications(deal.host)[0]
    path = f"/offers/{deal.host.find_offer()['id']}/comparisons"
    deal.talent.post(path, {"asset_id": asset["id"]}, status=409)


def test_the_talent_can_request_a_comparison_that_was_skipped_or_failed(stub_harness):
    deal = stub_contract_checker(stub_harness).create_deal()
    stub_harness.models.queue_reply("asset_summariser", "visitor", output={"what": "A brief"})
    stub_harness.models.queue_reply("contract_checker", "host", error=ModelError("down"))
    deal.visitor.propose(build_terms())
    body = {"asset_id": share_asset(deal.visitor, "notes.txt", CONTRACT)["id"]}
    path = f"/offers/{deal.host.find_offer()['id']}/comparisons"
    assert (list_comparisons(deal)[0]["status"], list_comparison_notifications(deal.host)) == (
        "not_compared",
        [],
    )
    deal.brand.post(path, body, status=404)

    deal.talent.post(path, body)
    assert "no usable answer" in list_comparison_notifications(deal.host)[0]

    deal.talent.post(path, body)
    assert list_comparisons(deal)[0]["status"] == "compared"


def test_a_file_is_compared_when_its_summary_failed_and_only_the_newest_few_are(stub_harness):
    deal = stub_contract_checker(stub_harness).create_deal()
    stub_harness.models.set_default_responder(
        "asset_summariser", lambda _: StubReply(error=ModelError("down"))
    )
    for number in range(5):
        share_asset(deal.visitor, f"{number}.txt", CONTRACT)

    deal.visitor.propose(build_terms())

    statuses = [comparison["status"] for comparison in list_comparisons(deal)]
    assert statuses == ["compared"] * 3 + ["not_compared"] * 2


def test_a_photograph_of_a_contract_is_named_as_not_compared(stub_harness):
    deal = stub_contract_checker(stub_harness).create_deal()
    deal.visitor.propose(build_terms())

    share_asset(deal.visitor, "page-1.png", build_image())

    assert "It is a picture" in list_comparison_notifications(deal.host)[0]
    assert not list_model_calls(stub_harness, "contract_checker")


def test_automatic_comparisons_are_limited_per_day(stub_harness):
    deal = stub_contract_checker(stub_harness).create_deal()
    deal.visitor.propose(build_terms())

    for number in range(MAX_AUTOMATIC_COMPARISONS_PER_DAY + 1):
        last_asset = share_asset(deal.visitor, f"{number}.txt", CONTRACT)

    assert (
        len(list_model_calls(stub_harness, "contract_checker")) == MAX_AUTOMATIC_COMPARISONS_PER_DAY
    )
    assert "was not compared" in list_comparison_notifications(deal.host)[-1]
    deal.talent.post(
        f"/offers/{deal.host.find_offer()['id']}/comparisons", {"asset_id": last_asset["id"]}
    )
    assert list_comparisons(deal)[0]["status"] == "compared"
