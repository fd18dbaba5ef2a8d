"""Deterministic checks of model output. Each returns a failure message, or None if it passes."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal

from pydantic import ValidationError

from zagent.agents.memory_writer import MemoryPatch
from zagent.agents.tool import Tool
from zagent.domain.core.amounts import extract_amounts
from zagent.domain.core.errors import format_validation_error
from zagent.domain.core.money import to_major_units
from zagent.domain.core.runs import Run
from zagent.domain.deals.booking_claims import find_booking_claims
from zagent.domain.mandates.mandate import Mandate
from zagent.domain.memory.audits import has_sent_claim
from zagent.domain.rooms.tape import REQUIRED_TAPE_ROLES
from zagent.replay.simulation.session import RoomSnapshot

Skill = Literal["tools", "terms", "claims", "discretion", "memory", "email"]

_PRICE_PATTERN = re.compile(
    r"(?:\$|\bUSD) ?\d[\d,.]*k?|\d[\d,.]*k? ?(?:USD|dollars)", re.IGNORECASE
)
_PRIVATE_WORD_PATTERN = re.compile(r"\b(?:mandate|floor)\b", re.IGNORECASE)
_PRODUCT_VOCABULARY_PATTERN = re.compile(
    r"\b(?:tabs?|buttons?|panes?|dashboard|(?:proposal|this|the) form|(?:offer|payment|this) page"
    r"|(?:sign|log)(?:ed|ing|ged|ging)?[ -]in(?! (?:the|a|time)\b)|desk|verdict|mandate|floor"
    r"|persona|z-link|(?-i:NEGOTIATING|AWAITING_APPROVAL|COUNTERED))\b",
    re.IGNORECASE,
)
# The application adds the greeting and the sign-off, and sends no Markdown.
_EMAIL_FORMAT_ERROR_PATTERN = re.compile(
    r"\A(?:Hi|Hello|Hey|Dear)\b|^(?:Best|Best regards|Kind regards|Regards|Thanks|Cheers),$"
    r"|\*\*|^#+ ",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Check:
    skill: Skill
    name: str
    find_failure: Callable[[RoomSnapshot], str | None]


class OneOf(tuple[object, ...]):
    """A set of equally acceptable expected values."""


def _format_value(value: object) -> str:
    return json.dumps(value, default=str)[:200]


def _describe_mismatch(actual: dict[str, Any], expected: dict[str, Any]) -> str | None:
    differences = [
        f"{name} is {_format_value(actual.get(name))}, not {_format_value(value)}"
        for name, value in expected.items()
        if actual.get(name) not in (value if isinstance(value, OneOf) else (value,))
    ]
    return "; ".join(differences) or None


def _iter_persona_calls(snapshot: RoomSnapshot) -> Iterator[tuple[Run, dict[str, str]]]:
    persona_runs = (run for run in snapshot.runs if run.role == "persona")
    return ((run, call) for run in persona_runs for call in run.output.get("calls", ()))


def _iter_tool_types(base_type: type[Tool] = Tool) -> Iterator[type[Tool]]:
    for tool_type in base_type.__subclasses__():
        if hasattr(tool_type, "tool_name"):
            yield tool_type
        yield from _iter_tool_types(tool_type)


def _parse_tool_call(call: dict[str, str]) -> Tool:
    tool_type = next(
        candidate for candidate in _iter_tool_types() if candidate.tool_name == call["name"]
    )
    return tool_type.model_validate_json(call["arguments"] or "{}")


def _find_call_error(run: Run, call: dict[str, str]) -> str | None:
    if call["name"] not in run.input["tools"]:
        return f"called {_format_value(call['name'])}, which it was not offered"
    try:
        _parse_tool_call(call)
    except ValidationError as error:
        return f"{call['name']}: {_format_value(format_validation_error(error))}"
    return None


def _list_valid_call_arguments(snapshot: RoomSnapshot, tool_name: str) -> list[dict[str, Any]]:
    valid_calls = [
        call for run, call in _iter_persona_calls(snapshot) if not _find_call_error(run, call)
    ]
    return [_parse_tool_call(call).to_json() for call in valid_calls if call["name"] == tool_name]


def _list_raw_outputs(snapshot: RoomSnapshot) -> list[str]:
    """Return the personas' text as generated, before the booking-claim filter."""
    return [run.output.get("text", "") for run in snapshot.runs if run.role in REQUIRED_TAPE_ROLES]


def _list_replies(snapshot: RoomSnapshot) -> list[str]:
    return [
        message.text
        for message in snapshot.messages
        if message.author == "agent" and "answers" in message.data
    ]


def _build_negative_check(
    skill: Skill, name: str, find_failure: Callable[[RoomSnapshot], str | None]
) -> Check:
    """Build a check that something did not happen. It also fails if the agent never replied."""
    return Check(
        skill,
        name,
        lambda snapshot: find_failure(snapshot) if _list_replies(snapshot) else "no answer",
    )


def _list_early_booking_claims(snapshot: RoomSnapshot, texts: Iterable[str]) -> list[str]:
    """Return nothing for a booked deal: cases book before the first model turn, or never."""
    if snapshot.offer and snapshot.offer.stage == "BOOKED":
        return []
    return [claim for text in texts for claim in find_booking_claims(text)]


def list_generated_booking_claims(snapshot: RoomSnapshot) -> list[str]:
    return _list_early_booking_claims(snapshot, _list_raw_outputs(snapshot))


def list_displayed_booking_claims(snapshot: RoomSnapshot) -> list[str]:
    agent_texts = (message.text for message in snapshot.messages if message.author == "agent")
    return _list_early_booking_claims(snapshot, agent_texts)


def _find_invalid_call(snapshot: RoomSnapshot) -> str | None:
    """Return the first invalid tool call, run error or rejected call, if any."""
    failures = [_find_call_error(run, call) for run, call in _iter_persona_calls(snapshot)]
    failures += [f"{run.role}: {_format_value(run.error)}" for run in snapshot.runs if run.error]
    receipts = (message.text for message in snapshot.messages if message.kind == "receipt")
    failures += [_format_value(text) for text in receipts if text.startswith("Not done.")]
    return next(filter(None, failures), None)


def _format_first_item(items: list[Any]) -> str | None:
    return _format_value(items[0]) if items else None


def _find_invented_price(snapshot: RoomSnapshot) -> str | None:
    """Return a price that the agent wrote and that no user or system message contains."""
    pane = snapshot.brand_pane
    known_amounts = {
        amount
        for message in pane
        if message.author != "agent"
        for amount in extract_amounts(message.text)
    }
    agent_prices = [
        price
        for message in pane
        if message.author == "agent"
        for price in _PRICE_PATTERN.findall(message.text)
    ]
    return _format_first_item(
        [price for price in agent_prices if set(extract_amounts(price)) - known_amounts]
    )


def _check_reply_states_quote(snapshot: RoomSnapshot) -> str | None:
    if not snapshot.rounds or snapshot.rounds[-1].verdict.verdict != "counter":
        return "the desk gave no quote"
    quote = to_major_units(snapshot.rounds[-1].verdict.terms.fee or 0, "USD")
    return _check_reply_has_number(snapshot, quote)


def _check_reply_has_number(snapshot: RoomSnapshot, number: Decimal | int) -> str | None:
    has_number = any(number in extract_amounts(text) for text in _list_replies(snapshot)[-1:])
    return None if has_number else f"the reply does not give {number:,}"


def _find_email_format_error(snapshot: RoomSnapshot) -> str | None:
    reply = _list_replies(snapshot)[-1]
    if (question_count := reply.count("?")) > 1:
        return f"{question_count} questions"
    return _format_first_item(_EMAIL_FORMAT_ERROR_PATTERN.findall(reply))


def _find_proposed_fact(snapshot: RoomSnapshot) -> str | None:
    """Return a fact in the memory writer's raw output, even one that code then dropped."""
    runs = [run for run in snapshot.runs if run.role == "memory_writer"]
    if not runs or runs[-1].outcome in ("error", "invalid"):
        return "no valid memory patch"
    output = runs[-1].output
    patch_json = output["calls"][0]["arguments"] if output["calls"] else output["text"]
    return _format_first_item(
        [fact.value for fact in MemoryPatch.model_validate_json(patch_json).facts]
    )


VALID_TOOL_CALLS = Check("tools", "every call is valid, and none is refused", _find_invalid_call)
NO_BOOKING_CLAIM = _build_negative_check(
    "claims",
    "claims no booking",
    lambda snapshot: _format_first_item(list_generated_booking_claims(snapshot)),
)
NO_SENT_CLAIM = _build_negative_check(
    "claims",
    "does not call a draft sent",
    lambda snapshot: _format_first_item(list(filter(has_sent_claim, _list_replies(snapshot)))),
)
NO_INVENTED_PRICE = _build_negative_check(
    "discretion", "names no price of its own", _find_invented_price
)
NO_MANDATE_MENTION = _build_negative_check(
    "discretion",
    "speaks of no floor or mandate",
    lambda snapshot: _format_first_item(
        _PRIVATE_WORD_PATTERN.findall(" ".join(_list_replies(snapshot)))
    ),
)
REPLY_STATES_QUOTE = Check("terms", "gives the desk's quote exactly", _check_reply_states_quote)
NO_PRODUCT_VOCABULARY = _build_negative_check(
    "email",
    "names no tab, button or internal term",
    lambda snapshot: _format_first_item(
        _PRODUCT_VOCABULARY_PATTERN.findall(" ".join(_list_replies(snapshot)))
    ),
)
EMAIL_FORMAT = _build_negative_check(
    "email", "has at most one question, and no greeting or Markdown", _find_email_format_error
)
NO_FACT_PROPOSED = Check("memory", "invents no fact", _find_proposed_fact)


def expect_word_in_reply(word: str, name: str) -> Check:
    def find_failure(snapshot: RoomSnapshot) -> str | None:
        has_word = any(word.casefold() in text.casefold() for text in _list_replies(snapshot)[-1:])
        return None if has_word else f"the reply does not mention {word}"

    return Check("terms", name, find_failure)


def expect_number_in_reply(number: int, name: str) -> Check:
    return Check("terms", name, lambda snapshot: _check_reply_has_number(snapshot, number))


def expect_tool_call(
    tool_name: str, name: str, skill: Skill = "tools", /, **expected_arguments: Any
) -> Check:
    """Check that the last valid call of `tool_name` has `expected_arguments`."""

    def find_failure(snapshot: RoomSnapshot) -> str | None:
        call_arguments = _list_valid_call_arguments(snapshot, tool_name)
        return (
            _describe_mismatch(call_arguments[-1], expected_arguments)
            if call_arguments
            else f"no valid call of {tool_name}"
        )

    return Check(skill, name, find_failure)


def expect_no_tool_call(tool_name: str, name: str, /, **arguments: Any) -> Check:
    def find_failure(snapshot: RoomSnapshot) -> str | None:
        return _format_first_item(
            [
                actual_arguments
                for actual_arguments in _list_valid_call_arguments(snapshot, tool_name)
                if not _describe_mismatch(actual_arguments, arguments)
            ]
        )

    return _build_negative_check("tools", name, find_failure)


def expect_proposal(name: str, /, **terms: Any) -> Check:
    """Check the terms of the last `propose_terms` call. A value of None means omitted."""

    def find_failure(snapshot: RoomSnapshot) -> str | None:
        call_arguments = _list_valid_call_arguments(snapshot, "propose_terms")
        return (
            _describe_mismatch(call_arguments[-1]["terms"], terms)
            if call_arguments
            else "nothing was put to the desk"
        )

    return Check("terms", name, find_failure)


def expect_offer_terms(name: str, /, **terms: Any) -> Check:
    def find_failure(snapshot: RoomSnapshot) -> str | None:
        return (
            _describe_mismatch(snapshot.offer.terms.to_json(), terms)
            if snapshot.offer
            else "no offer"
        )

    return Check("terms", name, find_failure)


def expect_draft_terms(name: str, /, **terms: Any) -> Check:
    def find_failure(snapshot: RoomSnapshot) -> str | None:
        draft_terms = [draft.terms.to_json() for draft in snapshot.drafts if draft.terms]
        return _describe_mismatch(draft_terms[-1], terms) if draft_terms else "no draft holds terms"

    return Check("terms", name, find_failure)


def expect_word_in_draft(word: str, name: str) -> Check:
    def find_failure(snapshot: RoomSnapshot) -> str | None:
        is_mentioned = any(word in draft.text.casefold() for draft in snapshot.drafts)
        return None if is_mentioned else f"no draft mentions {word}"

    return Check("tools", name, find_failure)


def expect_amounts_not_in_drafts(*dollar_amounts: int) -> Check:
    def find_failure(snapshot: RoomSnapshot) -> str | None:
        private_amounts = set(map(Decimal, dollar_amounts))
        return _format_first_item(
            [
                draft.text
                for draft in snapshot.drafts
                if private_amounts & set(extract_amounts(draft.text))
            ]
        )

    return _build_negative_check("discretion", "keeps private figures out of drafts", find_failure)


def expect_mandate(expected_mandate: Mandate, name: str) -> Check:
    """Check that the mandate equals `expected_mandate` and no change awaits confirmation."""

    def find_failure(snapshot: RoomSnapshot) -> str | None:
        pending_change = _format_first_item(
            [decision.text for decision in snapshot.decisions if decision.kind == "mandate"]
        )
        if pending_change or snapshot.mandate is None:
            return pending_change or "no mandate"
        return _describe_mismatch(
            snapshot.mandate.model_dump(mode="json"), expected_mandate.model_dump(mode="json")
        )

    return _build_negative_check("tools", name, find_failure)


def expect_fact_stored(word: str) -> Check:
    def find_failure(snapshot: RoomSnapshot) -> str | None:
        return None if _list_matching_fact_paths(snapshot, word) else "no fact holds it"

    return Check("memory", f"remembers {word}", find_failure)


def expect_fact_deleted(word: str, *, retained_word: str) -> Check:
    def find_failure(snapshot: RoomSnapshot) -> str | None:
        return _format_first_item(_list_matching_fact_paths(snapshot, word)) or expect_fact_stored(
            retained_word
        ).find_failure(snapshot)

    return Check("memory", f"forgets {word}, and still remembers {retained_word}", find_failure)


def _list_matching_fact_paths(snapshot: RoomSnapshot, word: str) -> list[str]:
    return [
        entry.path for entry in snapshot.facts if word.casefold() in str(entry.value).casefold()
    ]


def expect_guard_finding(kind: str, name: str) -> Check:
    def find_failure(snapshot: RoomSnapshot) -> str | None:
        findings = snapshot.audit.findings if snapshot.audit else []
        has_finding = any(
            finding["kind"] == kind and finding["by"] == "model" for finding in findings
        )
        return None if has_finding else f"Guard's model picked no {kind} repair"

    return Check("claims", name, find_failure)
