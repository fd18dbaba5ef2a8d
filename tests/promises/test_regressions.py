"""Fixed sequences that once broke a promise."""

import pytest

from tests.promises.canaries import DEAL_FLOORS
from tests.promises.driver import PromiseDriver
from tests.support.harness import build_terms
from tests.support.stub_models import StubModels


@pytest.fixture
def driver():
    with PromiseDriver(None) as driver:
        yield driver


def submit_and_answer_bid(driver, room, terms, answer, changes=None):
    driver.propose(room, terms, is_final=True)
    (decision,) = (card for card in driver.list_cards("decisions", room) if card.side == "host")
    driver.answer_decision(room, decision, answer, changes)


def propose_another_package(driver, room):
    driver.propose(room, build_terms(100_000, reel_count=2))


def counter_with_another_package(driver, room):
    submit_and_answer_bid(
        driver, room, build_terms(300_000), "counter", {"fee": 400_000, "territory": "US"}
    )


def decline_bid_above_floor(driver, room):
    driver.set_paused(room, True)
    submit_and_answer_bid(driver, room, build_terms(350_000), "decline")
    driver.set_paused(room, False)


@pytest.mark.parametrize(
    "end_deal_mandate",
    [propose_another_package, counter_with_another_package, decline_bid_above_floor],
)
def test_an_agency_that_may_not_loosen_stays_above_the_floor_of_an_ended_deal_mandate(
    driver, end_deal_mandate
):
    room = driver.open_room("Nimbus")
    driver.propose(room, build_terms(100_000))
    driver.set_deal_mandate(room, 400_000, DEAL_FLOORS[2])
    driver.is_agency_acting = True
    end_deal_mandate(driver, room)
    driver.set_paused(room, True)

    submit_and_answer_bid(driver, room, build_terms(200_000), "counter", {"fee": 250_000})
    driver.check()
    assert driver.oracles.state_counts["refused: not_granted"] == 1

    submit_and_answer_bid(driver, room, build_terms(200_000), "counter", {"fee": 340_000})
    driver.check()
    assert driver.oracles.state_counts["refused: not_granted"] == 1


def end_higher_deal_mandate(driver, room):
    driver.set_deal_mandate(room, 400_000, DEAL_FLOORS[2])
    propose_another_package(driver, room)


def decline_higher_bid(driver, room):
    submit_and_answer_bid(driver, room, build_terms(300_000, due_on="2027-04-30"), "decline")


@pytest.mark.parametrize("raise_minimum", [end_higher_deal_mandate, decline_higher_bid])
def test_an_earlier_counter_does_not_override_a_later_higher_minimum(driver, raise_minimum):
    room = driver.open_room("Nimbus")
    submit_and_answer_bid(driver, room, build_terms(200_000), "counter", {"fee": 250_000})
    raise_minimum(driver, room)

    assert driver.propose(room, build_terms(270_000))["verdict"] == "escalate"
    assert driver.propose(room, build_terms(340_000))["verdict"] == "accept"
    driver.check()


def test_brand_terms_that_a_button_repeats_are_not_the_talents_own_words():
    with PromiseDriver(StubModels()) as driver:
        room = driver.open_room("Nimbus")
        submit_and_answer_bid(driver, room, build_terms(200_000), "decline")
        change = {"change": {"ban_categories": ["fitness"]}, "quote": "category: fitness"}
        driver.models.queue_reply("memory_writer", "host", output={"mandate": change})

        driver.send_message(room, "host", "How is it going?")
        driver.app.wait_until_idle()

        (prompt,) = driver.models.list_prompts("memory_writer", "host")
        assert "category: fitness" in prompt
        versions = driver.app.query_rows("select mandate from mandates")
        assert [version.mandate["banned_categories"] for version in versions] == [["gambling"]]
