"""Each derived check fails when the pipeline, or the script, is broken on purpose."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from tests.support.stub_models import StubModels
from zagent.actions.conversations import tool_handlers, turns
from zagent.actions.core.jobs import WakePersona
from zagent.actions.deals import dispatches, extraction, offers
from zagent.actions.memory import archive, distil
from zagent.agents import persona_tools, scripted
from zagent.agents.models import ModelRegistry
from zagent.domain.terms.terms import Terms
from zagent.replay.library import BUNDLED_SCENARIO_DIRECTORY
from zagent.replay.parser import parse_script
from zagent.replay.rooms import RoomOptions
from zagent.replay.runner import ReplayOptions
from zagent.replay.testing import replay_all
from zagent.settings import Settings
from zagent.store import rooms
from zagent.store.conversations import records
from zagent.store.core import jobs
from zagent.store.core.signals import SignalBus
from zagent.store.memory import memory


def read_shipped_source(name):
    return (BUNDLED_SCENARIO_DIRECTORY / f"{name}.zas").read_text()


def collect_replay_failures(
    name="AskMetAndBooked", extra_source="", guest=False, settings=None, **options
):
    """Replay the shipped scenario `name` with `extra_source` appended.

    Return its failures as text.
    """
    script = parse_script(read_shipped_source(name) + extra_source, "s.zas")
    replay_options = ReplayOptions(RoomOptions(guest_brand=guest), **options)
    return "\n".join(replay_all([script], replay_options, settings)[0].failures)


def test_a_ruling_that_is_not_applied(monkeypatch):
    monkeypatch.setattr(tool_handlers, "abandon_deal", lambda *_: None)

    assert "new-offer should be abandoned, and is open" in collect_replay_failures(
        "BannedCategoryRefused"
    )


def test_an_offer_that_is_not_written(monkeypatch):
    monkeypatch.setattr(tool_handlers, "jobs", SimpleNamespace(enqueue=lambda *_: None))

    assert "There is no offer." in collect_replay_failures()


def test_an_offer_with_the_wrong_fee(monkeypatch):
    original = extraction.resolve_proposal
    monkeypatch.setattr(
        extraction,
        "resolve_proposal",
        lambda tx, room, terms, *args: original(tx, room, terms.with_changes(fee=290000), *args),
    )

    assert "Fee: $2,800 → $2,900" in collect_replay_failures()


def test_a_refusal_that_silently_writes_an_offer(monkeypatch):
    def create_unexpected_offer(tx, context, _):
        offers.create_offer_version(tx, context.room, Terms(currency="USD", fee=1), "desk", {}, 1)

    monkeypatch.setitem(
        tool_handlers.TOOL_HANDLERS, persona_tools.RuleGoal, create_unexpected_offer
    )

    assert "nothing in the script implies one" in collect_replay_failures("BannedCategoryRefused")


def test_an_offer_that_is_not_marked_demo(monkeypatch):
    offer_class = offers.Offer
    monkeypatch.setattr(
        offers, "Offer", lambda **fields: offer_class(**{**fields, "is_demo": False})
    )

    assert "not marked as a demo" in collect_replay_failures()


def test_a_line_that_is_never_reached(monkeypatch):
    monkeypatch.setattr(dispatches, "is_persona_enabled", lambda *_: False)

    assert (
        "s.zas:16: This line was never reached: nothing called wake:host."
        in collect_replay_failures()
    )


def test_a_guest_whose_effects_are_not_deferred(monkeypatch):
    def wrap_as_non_guest(function):
        return lambda tx, room, *args: function(tx, replace(room, guest=False), *args)

    monkeypatch.setattr(
        extraction, "resolve_proposal", wrap_as_non_guest(extraction.resolve_proposal)
    )
    monkeypatch.setattr(dispatches, "route_dispatch", wrap_as_non_guest(dispatches.route_dispatch))

    failure_text = collect_replay_failures(guest=True)
    assert "An offer was written while the brand was a guest." in failure_text
    assert "A message reached the talent while the brand was a guest." in failure_text


def test_a_guests_terms_that_are_dropped_and_not_deferred(monkeypatch):
    monkeypatch.setattr(extraction, "_find_skip_reason", lambda *_: "Broken.")

    assert "should be held. These terms were refused" in collect_replay_failures(guest=True)


@pytest.mark.parametrize(
    ("get_leaked_fields", "expected_text"),
    [
        (lambda host, _: {"mandate": host.mandate}, "The mandate's floor"),
        (lambda host, _: {"visitor_messages": host.messages}, "What the host wrote"),
        (lambda host, _: {"memory": host.memory}, "The host's memory at calendar.march"),
        (lambda _, entries: {"memory": entries}, "A note or flag"),
    ],
    ids=["mandate", "host pane", "host memory", "notes"],
)
def test_a_secret_in_the_visitor_personas_prompt(monkeypatch, get_leaked_fields, expected_text):
    def load_leaking_view(tx, room, side):
        view, host_view = (records.load_view(tx, room, view_side) for view_side in (side, "host"))
        changes = get_leaked_fields(host_view, memory.list_pane_entries(tx, room.id, side))
        return replace(view, **changes) if side == "visitor" else view

    monkeypatch.setattr(turns, "load_view", load_leaking_view)

    assert f"{expected_text} leaked into a prompt of " in collect_replay_failures("SevenTurnDeal")


def test_the_visitor_personas_plan_in_the_hosts_prompt(monkeypatch):
    def load_leaking_view(tx, room, side):
        return replace(
            records.load_view(tx, room, side), plan=rooms.get_pane(tx, room.id, "visitor").plan
        )

    monkeypatch.setattr(turns, "load_view", load_leaking_view)

    assert "A plan leaked into a prompt of wake:host." in collect_replay_failures("SevenTurnDeal")


def test_text_that_both_sides_write_is_not_a_leak():
    shared_source = "reply: /* Thanks, that is good to know. */\n@remember a.b 1\n"
    lines = f"\nhost: /* accept */\n{shared_source}visitor: /* OK */\n{shared_source}"

    assert collect_replay_failures(extra_source=lines) == ""


@pytest.fixture
def live_settings(monkeypatch):
    stub_models = StubModels()
    monkeypatch.setattr(ModelRegistry, "_get_live_model", lambda *_: stub_models("persona", "host"))
    return Settings(model="puppet")


def test_an_agent_that_is_not_routed_through_the_script(monkeypatch, live_settings):
    original = ModelRegistry._create_scripted_caller
    monkeypatch.setattr(
        ModelRegistry,
        "_create_scripted_caller",
        lambda self, role, *args: None if role == "guard" else original(self, role, *args),
    )

    failure_text = collect_replay_failures(settings=live_settings, guard=True, live_fallback=True)
    assert "guard:host was never routed through the script: it called puppet." in failure_text


def test_a_scripted_run_that_costs_money(monkeypatch):
    response_class = scripted.Response
    monkeypatch.setattr(scripted, "Response", lambda *args: response_class(*args[:-1], 0.01))

    assert "must cost nothing" in collect_replay_failures()


def test_a_short_tape_names_the_agent_and_line_and_calls_no_model(live_settings):
    failure_text = collect_replay_failures(
        extra_source="\nhost: /* And then? */", settings=live_settings
    )

    assert "The tape has no line for persona:host in the turn at line 22." in failure_text
    assert "never routed" not in failure_text


def test_live_fallback_answers_past_the_end_and_reports_the_cost(live_settings):
    script = parse_script("host: /* Hello? */")

    (result,) = replay_all([script], ReplayOptions(live_fallback=True), live_settings)

    assert (result.ok, result.cost_usd, result.messages[-1].text) == (True, 0.001, "Noted.")
    assert "persona:host called puppet" in result.warnings[0]


def test_a_script_that_reaches_an_accounts_memory(monkeypatch):
    for module in (archive, distil):
        monkeypatch.setattr(module, "is_real_room", lambda _: True)

    assert "preferences.alcohol was written to an account's memory" in collect_replay_failures(
        "SpokenBan"
    )


def test_a_stream_that_is_not_the_stored_reply(monkeypatch):
    original = SignalBus.emit_delta
    monkeypatch.setattr(
        SignalBus, "emit_delta", lambda self, topic, text: original(self, topic, text.upper())
    )

    assert "The streamed reply is not the stored one." in collect_replay_failures()


def test_a_job_that_raises_ends_the_replay(monkeypatch):
    monkeypatch.setattr(turns, "apply_tool_calls", lambda *_, **__: 1 / 0)

    assert "The job reply failed: ZeroDivisionError" in collect_replay_failures()


def test_chaos_finds_work_that_lives_only_in_memory(monkeypatch):
    original = jobs.remove_worker

    def delete_wakes_and_retire(tx, worker_id):
        tx.execute(jobs.jobs.table.delete().where(jobs.jobs.c.kind == WakePersona.kind))
        original(tx, worker_id)

    monkeypatch.setattr(jobs, "remove_worker", delete_wakes_and_retire)

    assert collect_replay_failures() == ""
    assert "After a crash at commit" in collect_replay_failures(chaos=True)


@pytest.mark.parametrize(
    ("extra_source", "expected_text"),
    [
        ("@expect stage CLOSED", "Expected stage CLOSED, and found BOOKED."),
        ("@expect refused", "to be refused. These terms were minted."),
        ('@expect offer {"fee": 1}', "The offer differs"),
        ("@expect says host /* Cancelled */", "has not said"),
        ("@expect never host /* Good news */", "The host pane said"),
        ("@expect decisions host 1", "Expected decisions 1, and found 0."),
        ("@expect error booked", "Expected the error booked, and found none."),
        ("@reject host", "This was refused (booked)"),
    ],
)
def test_a_false_expectation(extra_source, expected_text):
    assert expected_text in collect_replay_failures(extra_source=extra_source)
