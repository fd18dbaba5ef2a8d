"""Parsers for statements outside the tape: header, user actions, time and expectations."""

import re
from datetime import date, timedelta
from typing import get_args

from zagent.domain.deals.offer import Stage, Status
from zagent.domain.mandates.instructions import DealLimits
from zagent.domain.mandates.mandate import Mandate
from zagent.replay import deal_steps
from zagent.replay.builder import SIDES, ScriptBuilder
from zagent.replay.script import Step, Turn
lazy from zagent.domain.billing import fulfilment

_DURATION_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}
_VERDICTS = ("accept", "counter", "ask", "escalate", "decline")
_EXPECT_SUBJECTS = (
    *("stage", "refused", "status", "version", "offer", "verdict", "error"),
    *("says", "never", "decisions", "drafts", "guard"),
    *deal_steps.EXPECT_SUBJECTS,
)


def _require_header_position(builder: ScriptBuilder) -> None:
    if builder.script.timeline:
        raise builder.build_statement_error(
            "This belongs at the top.", "Move it above the first person's line."
        )


def parse_scenario_statement(builder: ScriptBuilder) -> None:
    _require_header_position(builder)
    builder.script.name = builder.scanner.peek_word()
    builder.script.name = (
        builder.scanner.read_word("a name")
        if builder.script.name or not builder.scanner.has_more_on_line()
        else builder.parse_text()
    )
    if not re.fullmatch(r"\w[\w .-]{0,79}", builder.script.name):
        raise builder.scanner.build_error(
            "This cannot be a name.", "Use up to 80 letters, digits and hyphens."
        )


def parse_party_statement(builder: ScriptBuilder) -> None:
    """Parse `@talent` or `@brand`."""
    _require_header_position(builder)
    setattr(builder.script, builder.verb, " ".join(builder.parse_text(120).split()))


def parse_guest_statement(builder: ScriptBuilder) -> None:
    _require_header_position(builder)
    builder.script.guest = True


def parse_seed_statement(builder: ScriptBuilder) -> None:
    _require_header_position(builder)
    builder.script.seed = builder.scanner.read_integer("a seed")


def parse_mandate_statement(builder: ScriptBuilder) -> None:
    mandate = builder.validate_model(Mandate, builder.scanner.read_json_object())
    if builder.script.timeline:
        builder.add_step(value=mandate)
    else:
        builder.script.mandate = mandate


def parse_today_statement(builder: ScriptBuilder) -> None:
    date_text = (
        builder.scanner.read_word("a date")
        if builder.scanner.peek_word() or not builder.scanner.has_more_on_line()
        else builder.parse_text()
    )
    try:
        day = date.fromisoformat(date_text)
    except ValueError:
        raise builder.scanner.build_error("This is not a date.") from None
    if not 2000 <= day.year <= 2100:
        raise builder.scanner.build_error("The year must be between 2000 and 2100.")
    if not builder.script.timeline:
        builder.script.today = day
    elif day < builder.script.get_last_day():
        raise builder.scanner.build_error(
            "The clock cannot go back.", "Set the first day at the top."
        )
    else:
        builder.add_step(value=day)


def parse_wait_statement(builder: ScriptBuilder) -> None:
    duration_match = re.fullmatch(
        r"([0-9]{1,3})([smhd])", builder.scanner.read_word("a span of time").lower()
    )
    if duration_match is None:
        raise builder.scanner.build_error(
            "This is not a span of time: a number up to 999, and its unit."
        )
    builder.add_step(
        value=timedelta(**{_DURATION_UNITS[duration_match[2]]: int(duration_match[1])})
    )


def parse_form_statement(builder: ScriptBuilder) -> None:
    terms = builder.parse_terms()
    builder.proposed_terms = terms.to_json()
    builder.add_step("visitor", builder.parse_bid_options(), terms)


def parse_deal_mandate_statement(builder: ScriptBuilder) -> None:
    """Parse `@deal-mandate none`, or its limits and whether to send the ask as a counter."""
    scanner = builder.scanner
    builder.has_talent_answered = True
    if scanner.peek_word():
        scanner.read_choice("a deal mandate", ("none",))
        builder.add_step()
        return
    limits = builder.validate_model(DealLimits, scanner.read_json_object())
    should_send = scanner.has_more_on_line() and scanner.read_choice("an option", ("send",))
    builder.add_step(value=(limits, bool(should_send)))


def parse_counter_statement(builder: ScriptBuilder) -> None:
    """Parse `@counter`: a user action if it names a side, otherwise a host persona tool call."""
    builder.has_talent_answered = True
    if builder.scanner.peek_word():
        builder.add_step(builder.parse_side(), terms=builder.parse_terms())
    else:
        builder.require_turn("host").calls.append(
            ("counter_offer", {"terms": builder.parse_terms().to_json()})
        )


def parse_release_statement(builder: ScriptBuilder) -> None:
    side = builder.parse_side() if builder.scanner.peek_word() else "host"
    builder.add_step(side, builder.parse_text() if builder.scanner.has_more_on_line() else None)


def parse_decide_statement(builder: ScriptBuilder) -> None:
    builder.add_step(builder.parse_side(), *builder.parse_decision_answer())


def parse_approve_statement(builder: ScriptBuilder) -> None:
    side = builder.parse_side()
    version = (
        builder.scanner.read_integer("a version", 1)
        if builder.scanner.peek_word().isdigit()
        else None
    )
    exception = builder.scanner.has_more_on_line() and builder.scanner.read_choice(
        "an option", ("exception",)
    )
    builder.add_step(side, (version, bool(exception)))


def parse_reject_statement(builder: ScriptBuilder) -> None:
    builder.add_step(builder.parse_side())


def parse_fulfilment_step_statement(builder: ScriptBuilder) -> None:
    side = builder.parse_side()
    step = builder.scanner.read_choice("a step", get_args(fulfilment.Step))
    builder.add_step(
        side, (step, builder.parse_text(2000) if builder.scanner.has_more_on_line() else "")
    )


def parse_write_statement(builder: ScriptBuilder) -> None:
    builder.add_step("host", builder.parse_text())


def parse_mode_statement(builder: ScriptBuilder) -> None:
    builder.add_step("host", builder.scanner.read_choice("a mode", ("auto", "review", "paused")))


def parse_no_argument_statement(builder: ScriptBuilder) -> None:
    builder.add_step("visitor" if builder.verb == "claim" else "host")


def parse_provider_statement(builder: ScriptBuilder) -> None:
    is_down = builder.scanner.read_choice("a state", ("down", "up")) == "down"
    timeline = builder.script.timeline
    # Between a message and its reply, `@provider down` is moved before the turn so that this reply
    # fails.
    is_turn_unanswered = (
        timeline and isinstance(timeline[-1], Turn) and not timeline[-1].entries_by_agent
    )
    index = len(timeline) - 1 if is_down and is_turn_unanswered else len(timeline)
    timeline.insert(index, Step("provider", builder.scanner.line, value=is_down))


def parse_expect_statement(builder: ScriptBuilder) -> None:
    subject = builder.scanner.read_choice("something to expect", _EXPECT_SUBJECTS)
    builder.verb = f"expect {subject}"
    choices = {"stage": get_args(Stage), "status": get_args(Status), "verdict": _VERDICTS}
    choices["guard"] = ("healthy", "repaired")
    if subject in choices:
        builder.add_step(value=builder.scanner.read_choice(f"a {subject}", choices[subject]))
    elif subject in deal_steps.EXPECT_SUBJECTS:
        deal_steps.parse_deal_expectation(builder, subject)
    elif subject == "refused":
        if builder.last_extraction is None:
            raise builder.build_statement_error(
                "No terms have been extracted yet.", "Put it after an @offer."
            )
        builder.last_extraction.expects_refusal = True
        builder.add_step(value=builder.last_extraction)
    elif subject == "offer":
        builder.scanner.usage = '@expect offer {"fee": 280000}'
        builder.add_step(terms=builder.parse_terms())
    elif subject == "version":
        builder.scanner.usage = "@expect version 2"
        builder.add_step(value=builder.scanner.read_integer("a version", 1))
    elif subject == "error":
        builder.scanner.usage = "@expect error stale_offer"
        if not builder.script.timeline:
            raise builder.build_statement_error(
                "Nothing has been tried yet.", "Put it after a step."
            )
        builder.add_step(value=builder.scanner.read_word("an error code"))
    elif subject in ("says", "never"):
        builder.scanner.usage = f"@expect {subject} {'|'.join(SIDES)} /* words */"
        builder.add_step(builder.parse_side(), builder.parse_text())
    else:
        builder.scanner.usage = f"@expect {subject} {'|'.join(SIDES)} 1"
        builder.add_step(builder.parse_side(), builder.scanner.read_integer("a count"))
