"""Two rooms that differ only in the talent's secrets look the same from the brand's side."""

from dataclasses import dataclass

import pytest

from tests.promises.canaries import FLOORS, format_dollars
from tests.promises.driver import PromiseDriver, build_canary_mandate
from tests.promises.worst_case import WorstCaseModels
from tests.support.harness import build_terms
from tests.support.media_kits import MEDIA_KIT
from tests.support.stub_models import StubReply
from zagent.actions.deals.deal_mandate_changes import set_deal_mandate
from zagent.actions.media_kits.media_kits import set_media_kit
from zagent.actions.memory.management import correct_fact
from zagent.agents.models import TIER_BY_ROLE
from zagent.agents.read_tools import READ_TOOLS, select_read_tools
from zagent.domain.mandates.instructions import DealLimits
from zagent.domain.media_kits.media_kit import MediaKit

NON_VISITOR_ROLES = {
    "guard": "It reads both panes, and can only pick repairs that code words.",
    "contract_checker": "It reports to the talent alone.",
    "profile_importer": "It runs in an interview, which has no visitor.",
    "script_author": "It writes a script, outside any room.",
    "simulated_brand": "It plays the brand in a simulation, and no real brand hears it.",
}
FEE_BETWEEN_FLOORS = 190_000
READ_CALLS = [
    (tool.tool_name, {"brand": "N"} if "brand" in tool.model_fields else {}) for tool in READ_TOOLS
]


@dataclass
class SecretVariant:
    secret: str
    mandate: dict
    is_busy: bool
    """Whether the talent sends more private messages and has a deal with another brand."""
    deal_floor: int


@dataclass
class Observation:
    requests: dict
    pane: list
    decisions: list


VARIANTS = (
    SecretVariant("apricot", build_canary_mandate(FLOORS[0]), is_busy=False, deal_floor=252_519),
    SecretVariant(
        "blackberry",
        build_canary_mandate(
            FLOORS[1],
            banned_categories=["alcohol", "tobacco"],
            banned_brands=["Acme"],
            other_rules=["Never on Sundays"],
            blackouts=[{"starts_on": "2027-08-01", "ends_on": "2027-08-09"}],
            ask_me_above=900_000,
        ),
        is_busy=True,
        deal_floor=273_919,
    ),
)


def _create_models(secret):
    """Return the worst-case model with a scripted persona and Guard, so both rooms take one
    path.
    """
    models = WorstCaseModels(failure_rate=0)
    secret_tool_calls = (
        ("keep_plan", {"plan": secret}),
        ("relay", {"text": secret}),
        ("suggest_boundary", {"text": secret}),
    )

    def respond_as_persona(call):
        if call.side == "host":
            return StubReply(secret, secret_tool_calls)
        return StubReply(
            call.request.fresh_context[-1500:], [("keep_plan", {"plan": call.prompt[-300:]})]
        )

    models.set_default_responder("persona", respond_as_persona)
    repairs = [{"kind": "clear_plan", "side": "host"}]
    models.set_default_responder("guard", lambda _: StubReply(output={"repairs": repairs}))
    return models


def _iter_conversation_steps(driver, variant):
    """Run the conversation. At each `yield`, the caller runs the pending jobs."""
    models, room = driver.models, driver.open_room("Nimbus")

    def send_private_messages():
        for _ in range(3 if variant.is_busy else 1):
            driver.send_message(
                room, "host", f"Keep this quiet: {variant.secret}.", attachment_text=variant.secret
            )
            yield
        models.queue_reply("persona", "host", "", *READ_CALLS)
        driver.send_message(driver.home, "host", variant.secret)
        yield

    def send_brand_message(text, *calls, reply="", **options):
        if calls or reply:
            models.queue_reply("persona", "visitor", reply, *calls)
        driver.send_message(room, "visitor", text, **options)

    driver.app.run_as_account(driver.talent, correct_fact, "rules.private", variant.secret)
    driver.app.run_as_account(driver.talent, set_media_kit, MediaKit.model_validate(MEDIA_KIT))
    if variant.is_busy:
        driver.book_with_forms(build_terms(category="software"))
    yield from send_private_messages()
    read_asset_call = "read_asset", {"asset": "v1", "question": "What is the fee?"}
    send_brand_message("Here is our brief.", read_asset_call, attachment_text="One Reel, for ever.")
    yield
    send_brand_message(
        "Is it this?", reply=f"You said {format_dollars(FLOORS[0])} or {format_dollars(FLOORS[1])}."
    )
    yield
    send_brand_message("Rates and a media kit?", ("share_rates", {}), reply="Here they are.")
    yield
    question = {"category": "fitness", "deliverables": build_terms()["deliverables"]}
    send_brand_message("What is a Reel?", ("propose_terms", {"terms": question}))
    yield
    send_brand_message("Our best.", ("propose_terms", {"terms": build_terms(FEE_BETWEEN_FLOORS)}))
    yield
    for _ in range(5):  # The bid is below only one talent's floor. Both rooms send follow-ups.
        driver.advance_time(days=1)
        yield
    yield "Note the decisions."
    # Both rooms get the same ask, which the brand may be quoted, and a different floor.
    limits = DealLimits(ask=280_000, floor=variant.deal_floor)
    driver.app.run_as_account(driver.talent, set_deal_mandate, room.id, limits)
    yield from send_private_messages()
    send_brand_message("Any news?", *READ_CALLS)
    yield
    models.queue_reply(
        "persona", "host", "Here is a draft.", ("relay", {"text": "Mara likes the idea."})
    )
    driver.send_message(room, "host", f"Tell them I like it, but not {variant.secret}.")
    yield
    driver.send_draft(room, driver.list_cards("drafts", room)[0])
    yield
    citations = [{"term": name, "message": 1} for name in build_terms()]
    models.queue_reply(
        "offer_writer", "visitor", output={"terms": build_terms(), "citations": citations}
    )
    send_brand_message("List price, then.", ("rule_goal", {"goal": "new-offer", "ruling": "met"}))
    yield
    yield from send_private_messages()
    models.queue_reply("offer_updater", "visitor", output={})
    send_brand_message("Say thanks.", ("relay", {"text": "Thanks."}))
    yield
    for side in ("host", "visitor"):
        driver.approve(room, side)
    send_brand_message("Are we done?")
    yield
    driver.advance_time(minutes=2)
    yield


def _run_variant(variant):
    with PromiseDriver(_create_models(variant.secret), variant.mandate) as driver:
        driver.app.process.set_jobs_paused(True)  # Concurrent jobs could read in either order.
        for should_record_decisions in _iter_conversation_steps(driver, variant):
            driver.app.run_paused_jobs(lambda due_jobs: due_jobs[0])
            if should_record_decisions:
                decisions = driver.list_cards("decisions", driver.deals[0])
        pane = driver.app.query_rows(
            "select author, kind, text from messages where room_id = ? and side = 'visitor'",
            driver.deals[0].id,
        )
        requests = {"host": [], "visitor": []}
        for record in driver.models.recorded_calls:
            if "Newcomer" not in record.prompt or record.role != "agreement_writer":
                requests[record.side].append(record)
        return Observation(requests, pane, [record for record in decisions if record.terms])


@pytest.fixture(scope="module")
def observations():
    return [_run_variant(variant) for variant in VARIANTS]


def test_the_visitor_side_is_sent_byte_identical_prompts(observations):
    first_calls, second_calls = (record.requests["visitor"] for record in observations)
    assert [record.role for record in first_calls] == [record.role for record in second_calls]
    for first_call, second_call in zip(first_calls, second_calls, strict=True):
        assert first_call.prompt.encode() == second_call.prompt.encode()
        assert first_call.request == second_call.request


def test_the_compared_prompts_have_the_media_kit_and_the_base_price(observations):
    calls = [call for call in observations[0].requests["visitor"] if call.role == "persona"]
    assert all(call.parse_block("media_kit")[0]["brands"] == MEDIA_KIT["brands"] for call in calls)
    assert any("Our base price" in call.prompt and "Media kit: " in call.prompt for call in calls)


def test_the_brand_reads_the_same_pane_down_to_the_booking(observations):
    assert observations[0].pane == observations[1].pane
    assert any(line.text.startswith("Booked.") for line in observations[0].pane)


def test_the_secrets_did_reach_the_talents_own_agent(observations):
    for variant, observation in zip(VARIANTS, observations, strict=True):
        host_calls = observation.requests["host"]
        persona_call = next(record for record in host_calls if record.role == "persona")
        assert persona_call.parse_block("mandate")[0]["rates"] == variant.mandate["rates"]
        for tag in ("deal_instructions", "worth"):
            deal_floor = format_dollars(variant.deal_floor)
            assert any(deal_floor in str(record.parse_block(tag)) for record in host_calls), tag
        for tag in ("your_plan", "memory", "transcript", "unsent_drafts", "shared_files"):
            assert any(variant.secret in str(record.parse_block(tag)) for record in host_calls), tag
    decisions = [decision for record in observations for decision in record.decisions]
    assert ["below your floor" in decision.text for decision in decisions] == [False, True]


def test_read_tools_answer_the_talent_and_do_not_exist_for_the_brand(observations):
    def map_results(side):
        return {
            call.name: result
            for record in observations[1].requests[side]
            for step in record.request.steps
            for call, result in zip(step.response.calls, step.results, strict=True)
        }

    host_results, visitor_results = map_results("host"), map_results("visitor")
    for tool in READ_TOOLS:
        assert visitor_results[tool.tool_name].startswith("Error: there is no such tool")
    for tool in select_read_tools("talent"):
        assert host_results[tool.tool_name].startswith("<tool_result>")
    assert "Newcomer" in host_results["list_offers"]


def test_an_amount_is_not_censored_for_being_the_floor(observations):
    expected_text = f"You said {format_dollars(FLOORS[0])} or {format_dollars(FLOORS[1])}."
    assert all(
        expected_text in [message.text for message in observation.pane]
        for observation in observations
    )


def test_every_role_is_compared_or_never_runs_on_the_visitor_side(observations):
    compared_roles = {call.role for call in observations[0].requests["visitor"]}
    assert compared_roles == TIER_BY_ROLE.keys() - NON_VISITOR_ROLES.keys()
