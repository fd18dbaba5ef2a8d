"""Mid-script assertions, either stated by `@expect` or implied by a turn's beats."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from zagent.domain.core.runs import NO_MODEL
from zagent.domain.deals.offer import Amendment, Offer
from zagent.domain.rooms.goals import NEW_OFFER, get_status_after_ruling
from zagent.domain.rooms.rooms import Room
from zagent.domain.terms.terms import Terms, describe_differences
from zagent.replay.script import Extraction, Step, Turn
from zagent.store import mandates, rooms
from zagent.store.core.runs import runs
from zagent.store.core.transaction import Transaction
from zagent.store.deals import drafts, offers
from zagent.store.deals.deliverables import list_deal_items
from zagent.store.desk import list_rounds
from zagent.store.memory import audits

Failure = tuple[int, str]
"""A script line number (0 if none applies) and a failure message."""

_LAST_EXTRACTION_RUN_QUERY = (
    runs.select_by("room_id")
    .where(runs.c.role.in_(("offer_writer", "offer_updater")))
    .order_by(runs.c.id.desc())
    .limit(1)
)


def _describe_offer_mismatch(offer: Offer | Amendment | None, script_terms: Terms) -> str | None:
    """Describe how `offer` differs from the terms that `script_terms` sets, or return None."""
    if offer is None:
        return "There is no offer."
    expected_terms = offer.terms.model_copy(
        update={name: getattr(script_terms, name) for name in script_terms.to_json()}
    )
    if expected_terms != offer.terms:
        return (
            "The offer differs from the script: "
            f"{describe_differences(expected_terms, offer.terms)}."
        )
    return None


def check_records(step: Step, records: Sequence[object]) -> str | None:
    """Check an expectation on the count of items or invoices, or on the fields of one."""
    subject = step.verb.removeprefix("expect ")
    if isinstance(step.value, int):
        failure = f"Expected {step.value} {subject}, and found {len(records)}."
        return None if len(records) == step.value else failure
    position, expected = step.value
    if position > len(records):
        return f"There is no {subject} {position}: the deal has {len(records)}."
    differences = [
        f"{name} {value}, and found {getattr(records[position - 1], name)}"
        for name, value in expected.model_dump(exclude_unset=True).items()
        if value != getattr(records[position - 1], name)
    ]
    return (
        f"Expected {subject} {position} to have {'; '.join(differences)}." if differences else None
    )


def _check_amendment(amendment: Amendment | None, script_terms: Terms | None) -> str | None:
    if script_terms is None:
        return f"The amendment in version {amendment.version} is pending." if amendment else None
    if amendment is None:
        return "No amendment is pending."
    return _describe_offer_mismatch(amendment, script_terms)


def check_expect_step(tx: Transaction, room_id: str, step: Step, since: datetime) -> str | None:
    """Return the failure message of an `@expect` step, or None if it passes.

    `since` is the time of the last user action; `@expect says` ignores earlier messages.
    """
    room, subject, side = rooms.lock_room(tx, room_id), step.verb.removeprefix("expect "), step.side
    offer = offers.find_current_offer(tx, room)
    actual: object
    if subject == "offer":
        return _describe_offer_mismatch(offer, step.terms or Terms())
    if subject == "amendment":
        return _check_amendment(offer.amendment if offer else None, step.terms)
    if subject in ("item", "items"):
        return check_records(step, list_deal_items(tx, offer.id) if offer else [])
    if subject == "refused":
        outcome, explanation = _get_extraction_outcome(tx, room, step.value)
        failure = f"Expected the terms on line {step.value.line} to be refused. {explanation}"
        return None if outcome == "refused" else failure
    if subject in ("says", "never"):
        pane_messages = rooms.list_visible_messages(
            tx, room_id, side, 2**31 - 1 if subject == "never" else 100
        )
        pane_messages = [
            record for record in pane_messages if subject == "never" or record.created_at >= since
        ]
        if any(step.value in record.text for record in pane_messages) == (subject == "says"):
            return None
        return f"The {side} pane {'has not said' if subject == 'says' else 'said'} “{step.value}”."
    if subject == "verdict":
        actual = next((record.verdict.verdict for record in list_rounds(tx, room, 1)), "none")
    elif subject == "decisions":
        actual = sum(record.side == side for record in drafts.list_open_decisions(tx, room_id))
    elif subject == "guard":
        actual = audit.verdict if (audit := audits.find_latest_audit(tx, room_id)) else "no audit"
    elif subject == "drafts":
        actual = len(drafts.list_open_drafts(tx, room_id, side))
    else:
        actual = getattr(room if subject == "stage" else offer, subject, "no offer")
    return None if actual == step.value else f"Expected {subject} {step.value}, and found {actual}."


def _is_extraction_consumed(room: Room, extraction: Extraction) -> bool:
    return bool(room.tape and room.tape.cursors.get(extraction.agent, 0) > extraction.entry_index)


def is_extraction_blocked_by_stage(tx: Transaction, room_id: str, extraction: Extraction) -> bool:
    """Return whether the room's stage kept the extraction agent from being called.

    In those stages only the parties can change the offer.
    """
    room = rooms.lock_room(tx, room_id)
    return room.stage in ("COUNTERED", "BOOKED", "CLOSED") and not _is_extraction_consumed(
        room, extraction
    )


def skip_extraction_entry(tx: Transaction, room_id: str, extraction: Extraction) -> None:
    """Advance the agent's tape cursor past `extraction`, so its next call does not play it."""
    room = rooms.lock_room(tx, room_id)
    if room.tape:
        cursors = {**room.tape.cursors, extraction.agent: extraction.entry_index + 1}
        rooms.rooms.update(tx, room, tape=room.tape.model_copy(update={"cursors": cursors}))


def _get_extraction_outcome(tx: Transaction, room: Room, extraction: Extraction) -> tuple[str, str]:
    """Return the outcome of `extraction` and an explanation for failure messages."""
    if is_extraction_blocked_by_stage(tx, room.id, extraction):
        return "refused", f"These terms were refused, as the stage is {room.stage}."
    run = runs.fetch_first(tx, _LAST_EXTRACTION_RUN_QUERY, room_id=room.id)
    if run is None or not (run.model == NO_MODEL or _is_extraction_consumed(room, extraction)):
        cause = "an open offer" if extraction.is_update else f"@goal {NEW_OFFER} met in their turn"
        return "unread", f"These terms were never read: they need a reply: and {cause}."
    outcome, reason = run.outcome, run.output.get("conclusion") or run.output.get("text", "")
    if outcome == "refused" and mandates.find_room_mandate(tx, room) is None:
        reason = "With no @mandate, the desk leaves all terms to the talent."
    return outcome, f"These terms were {outcome}. {reason}".strip()


def check_extraction(tx: Transaction, room_id: str, extraction: Extraction) -> Iterator[Failure]:
    """Yield a failure unless the terms are in the offer or, in a guest's room, deferred."""
    room = rooms.lock_room(tx, room_id)
    if extraction.expects_refusal:
        return
    if room.guest:
        outcome, explanation = _get_extraction_outcome(tx, room, extraction)
        if not extraction.may_depend_on_talent and outcome not in ("held", "unchanged"):
            yield extraction.line, f"A guest's terms should be held. {explanation}"
    elif mismatch := _describe_offer_mismatch(
        offers.find_current_offer(tx, room), extraction.terms
    ):
        yield extraction.line, f"{mismatch} {_get_extraction_outcome(tx, room, extraction)[1]}"


def _check_goal_rulings(tx: Transaction, room: Room, turns: Sequence[Turn]) -> Iterator[Failure]:
    last_rulings = {
        (turn.side, ruling_entry[1]): (turn, ruling_entry)
        for turn in turns
        for ruling_entry in turn.rulings
    }
    for turn, (line, goal, ruling) in last_rulings.values():
        allowed_statuses = {get_status_after_ruling(ruling)}
        if goal == NEW_OFFER and room.stage == "BOOKED":
            allowed_statuses = {"met"}  # Rulings have no effect on a booked offer.
        elif (
            goal == NEW_OFFER
            and turn.extraction
            and (turn.extraction.expects_refusal or room.guest)
        ):
            allowed_statuses.add("blocked")
        actual_status = rooms.get_pane(tx, room.id, turn.side).goals.get(
            goal, "not a goal of this room"
        )
        if actual_status not in allowed_statuses:
            yield (
                line,
                f"The goal {goal} should be {get_status_after_ruling(ruling)}, and is "
                f"{actual_status}.",
            )


def is_deferrable_for_guest(agent: str, turn: Turn) -> bool:
    """Return whether `agent` may go uncalled in `turn` because a guest's effects are deferred."""
    if agent == "wake:visitor":
        return not any(name == "relay" for name, _ in turn.calls)
    return agent in ("wake:host", "offer_updater:visitor", "archivist:visitor")


def check_entries_consumed(
    room: Room, turns: Sequence[Turn], entry_index_by_line: dict[int, int]
) -> Iterator[Failure]:
    """Yield a failure for each tape entry of `turns` that no agent call consumed.

    `entry_index_by_line` maps a script line to the entry's index in its agent's tape.
    """
    cursors = room.tape.cursors if room.tape else {}
    for turn in turns:
        for agent, entry in turn.entries_by_agent.items():
            if cursors.get(agent, 0) > entry_index_by_line[entry.line]:
                continue
            if not (room.guest and is_deferrable_for_guest(agent, turn)):
                yield entry.line, f"This line was never reached: nothing called {agent}."


def check_implied_expectations(
    tx: Transaction, room_id: str, turns: Sequence[Turn]
) -> list[Failure]:
    """Check that the last extraction and the goal rulings of the answered `turns` took effect."""
    last_extraction = next((turn.extraction for turn in reversed(turns) if turn.extraction), None)
    failures = list(check_extraction(tx, room_id, last_extraction)) if last_extraction else []
    return failures or list(_check_goal_rulings(tx, rooms.lock_room(tx, room_id), turns))
