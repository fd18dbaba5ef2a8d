"""Parsers for the statements of a turn: the user's message and each agent's scripted output."""

from collections import Counter
from typing import get_args

from zagent.agents.persona_tools import SetDealMandate
from zagent.domain.mandates.changes import MandatePatch
from zagent.domain.memory.entries import find_memory_entry_error
from zagent.domain.rooms.goals import NEW_OFFER, GoalRuling
from zagent.domain.rooms.tape import DECISION_PLACEHOLDER, MESSAGE_PLACEHOLDER, TapeEntry
from zagent.domain.terms.terms import Terms
from zagent.replay.builder import ScriptBuilder
from zagent.replay.script import Extraction, Script, Turn

_GOAL_MET_CALL = "rule_goal", {"goal": NEW_OFFER, "ruling": "met"}
_DEAL_ENDING_VERBS = ("reject", "step")


def parse_message_statement(builder: ScriptBuilder) -> None:
    """Parse `host:` or `visitor:`, which starts a new turn."""
    builder.scanner.expect_colon()
    turn = Turn(
        "host" if builder.verb == "host" else "visitor", builder.scanner.line, builder.parse_text()
    )
    builder.script.turns.append(turn)
    builder.script.timeline.append(turn)


def parse_via_statement(builder: ScriptBuilder) -> None:
    builder.require_turn().channel = builder.scanner.read_choice(
        "a channel", ("web", "email", "sms", "assistant")
    )


def parse_attach_statement(builder: ScriptBuilder) -> None:
    builder.require_turn().files.append((builder.parse_text(120), builder.parse_text(1_000_000)))


def parse_reply_statement(builder: ScriptBuilder) -> None:
    builder.scanner.expect_colon()
    builder.add_tape_entry(f"persona:{builder.require_turn().side}", text=builder.parse_text())


def parse_wake_statement(builder: ScriptBuilder) -> None:
    side = builder.parse_side()
    builder.scanner.expect_colon()
    builder.add_tape_entry(f"wake:{side}", text=builder.parse_text())


def parse_propose_statement(builder: ScriptBuilder) -> None:
    turn, builder.proposed_terms = builder.require_turn("visitor"), builder.parse_terms().to_json()
    arguments = {"terms": builder.proposed_terms, **builder.parse_bid_options()}
    turn.calls.append(("propose_terms", arguments))


def parse_relay_statement(builder: ScriptBuilder) -> None:
    builder.require_turn().calls.append(("relay", {"text": builder.parse_text(4000)}))


def parse_goal_statement(builder: ScriptBuilder) -> None:
    turn, goal_key = builder.require_turn(), builder.scanner.read_word("a goal")
    ruling = builder.scanner.read_choice("a ruling", get_args(GoalRuling))
    turn.calls.append(("rule_goal", {"goal": goal_key, "ruling": ruling}))
    turn.rulings.append((builder.scanner.line, goal_key, ruling))


def parse_plan_statement(builder: ScriptBuilder) -> None:
    builder.require_turn().calls.append(("keep_plan", {"plan": builder.parse_text(2000)}))


def parse_answer_statement(builder: ScriptBuilder) -> None:
    turn, (answer, terms) = builder.require_turn("host"), builder.parse_decision_answer()
    arguments = {
        "number": DECISION_PLACEHOLDER,
        "answer": answer,
        "terms": terms and terms.to_json(),
    }
    turn.calls.append(("answer_decision", arguments))


def parse_settle_statement(builder: ScriptBuilder) -> None:
    turn, builder.has_talent_answered = builder.require_turn("host"), True
    call = builder.validate_model(SetDealMandate, builder.scanner.read_json_object())
    turn.calls.append((call.tool_name, call.to_json()))


def parse_rule_statement(builder: ScriptBuilder) -> None:
    turn = builder.require_turn("host")
    patch = builder.validate_model(MandatePatch, builder.scanner.read_json_object())
    turn.calls.append(("change_mandate", {"change": patch.to_json(), "quote": turn.text}))


def parse_remember_statement(builder: ScriptBuilder) -> None:
    side = builder.require_turn().side
    path = builder.scanner.read_word("a path")
    value = builder.scanner.read_json()
    if reason := find_memory_entry_error(path, value, side):
        raise builder.build_statement_error("Memory cannot hold this.", reason)
    fact = {"path": path, "value": value, "message": MESSAGE_PLACEHOLDER}
    builder.append_agent_output(f"memory_writer:{side}", "facts", fact)


def parse_forget_statement(builder: ScriptBuilder) -> None:
    fact = {"path": builder.scanner.read_word("a path"), "message": MESSAGE_PLACEHOLDER}
    builder.append_agent_output(f"memory_writer:{builder.require_turn().side}", "forget", fact)


def parse_agent_output_statement(builder: ScriptBuilder) -> None:
    """Parse `@guard`, `@arvist` or `@summary`: the complete output of a background agent.

    `@guard` and `@arvist` also add a `quiet` step, because those agents run only when the room is
    idle.
    """
    role = {"guard": "guard", "arvist": "archivist", "summary": "asset_summariser"}[builder.verb]
    agent = f"{role}:{'host' if role == 'guard' else builder.require_turn().side}"
    builder.add_tape_entry(agent, output=builder.scanner.read_json_object())
    if role != "asset_summariser":
        builder.verb = "quiet"
        builder.add_step()


def parse_note_or_flag_statement(builder: ScriptBuilder) -> None:
    builder.append_agent_output(
        f"memory_writer:{builder.require_turn().side}", f"{builder.verb}s", builder.parse_text(500)
    )


def parse_extraction_statement(builder: ScriptBuilder) -> None:
    """Parse `@offer` or `@update`, merging its terms over the last proposed terms."""
    if existing_extraction := (turn := builder.require_turn()).extraction:
        message = (
            f"Terms are extracted once in a turn, and line {existing_extraction.line} does that."
        )
        raise builder.build_statement_error(message, "Put a person's line between the two.")
    terms = builder.validate_model(
        Terms, {**builder.proposed_terms, **builder.scanner.read_json_object()}
    )
    turn.extraction = Extraction(
        builder.scanner.line, terms, builder.verb == "update", builder.has_talent_answered
    )
    builder.last_extraction = turn.extraction


def _add_implicit_goal_rulings(script: Script) -> None:
    """Add a `new-offer met` ruling to each `@update` turn that has no relay or ruling.

    Without a relay to trigger Offer-Update, a persona can change an open offer only by ruling that
    goal met.
    """
    has_open_offer = False
    for item in script.timeline:
        if not isinstance(item, Turn):
            has_open_offer = item.verb in ("form", "decide", "write-offer") or (
                has_open_offer and item.verb not in _DEAL_ENDING_VERBS
            )
            continue
        rulings = [ruling for _, goal, ruling in item.rulings if goal == NEW_OFFER]
        has_visitor_relay = item.side == "visitor" and any(
            name == "relay" for name, _ in item.calls
        )
        if (
            item.extraction
            and item.extraction.is_update
            and has_open_offer
            and not (rulings or has_visitor_relay)
        ):
            item.calls.append(_GOAL_MET_CALL)
        has_open_offer = rulings[-1] != "abandoned" if rulings else has_open_offer


def assign_extraction_agents(script: Script) -> None:
    """Add each extraction to the tape of the agent that will be called for it.

    Ruling the goal met calls Offer-Gen, even for an `@update` of an existing offer.
    """
    _add_implicit_goal_rulings(script)
    entry_counts = Counter[str]()
    for turn_index, turn in enumerate(script.turns):
        if extraction := turn.extraction:
            role = (
                "offer_updater"
                if extraction.is_update and _GOAL_MET_CALL not in turn.calls
                else "offer_writer"
            )
            extraction.agent, extraction.entry_index = f"{role}:visitor", entry_counts[role]
            entry_counts[role] += 1
            terms = extraction.terms.to_json()
            citations = [{"term": name, "message": MESSAGE_PLACEHOLDER} for name in terms]
            output = {"terms": terms, "citations": citations}
            turn.entries_by_agent[extraction.agent] = TapeEntry(
                turn=turn_index, line=extraction.line, output=output
            )


def parse_crash_statement(builder: ScriptBuilder) -> None:
    builder.require_turn().crash_at = (
        builder.scanner.read_integer("the commit to crash at", 1)
        if builder.scanner.has_more_on_line()
        else 1
    )


def parse_fault_injection_statement(builder: ScriptBuilder) -> None:
    """Parse `@burst`, `@duplicate` or `@disconnect`, setting the turn flag of that name."""
    setattr(builder.require_turn(), builder.verb, True)
