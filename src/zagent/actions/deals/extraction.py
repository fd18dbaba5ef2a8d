"""The Offer-Gen and Offer-Update jobs, which extract terms from chat.

Relays are routed after these jobs finish, so that no relay mentions terms that are not stored yet.
"""

from contextlib import suppress
from dataclasses import dataclass

from pydantic import ValidationError

from zagent.actions.core.container import Services
from zagent.actions.core.jobs import ExtractOffer, UpdateOffer, WriteOffer
from zagent.actions.core.model_selection import select_model
from zagent.actions.core.run_recording import record_caller_runs, record_skipped_run
from zagent.actions.deals.dispatches import route_waiting_dispatches
from zagent.actions.deals.escalation import escalate_to_talent
from zagent.actions.deals.proposals import defer_unreleased_verdict, resolve_proposal
from zagent.actions.rooms.goals import set_goal
from zagent.actions.rooms.rooms import has_paused_since
from zagent.agents import offer_writer
from zagent.agents.caller import ModelCaller
from zagent.agents.calls import ModelError
from zagent.agents.offer_writer import CitedTerms
from zagent.domain.conversations.citations import cite_accepted_terms
from zagent.domain.conversations.views import View
from zagent.domain.deals.offer import Offer, get_offer_revision
from zagent.domain.deals.reply_drafts import DeskRequest
from zagent.domain.rooms.goals import NEW_OFFER
from zagent.domain.rooms.rooms import Room
from zagent.domain.terms.terms import Terms
from zagent.store import rooms
from zagent.store.conversations.records import load_view
from zagent.store.core.jobs import JobRow
from zagent.store.core.transaction import Transaction
from zagent.store.deals import drafts, offers
from zagent.store.desk import list_rounds

_ROLE_AND_PROMPT_BY_JOB_KIND: dict[type[ExtractOffer], tuple[str, str]] = {
    WriteOffer: ("offer_writer", offer_writer.WRITER_INSTRUCTIONS),
    UpdateOffer: ("offer_updater", offer_writer.UPDATER_INSTRUCTIONS),
}


@dataclass(frozen=True)
class ExtractionInputs:
    view: View
    caller: ModelCaller | None = None
    accepted_terms: CitedTerms | None = None
    """Set if the desk's verdict replaces the model call."""


def _find_skip_reason(job: ExtractOffer, room: Room, offer: Offer | None) -> str | None:
    """Return why `job` may no longer change the offer, or None if it may."""
    if job.deal_start != room.deal_start:
        return "That deal has ended."
    if offer and not offer.is_open:
        return f"The offer is {offer.status}, so its terms belong to the parties."
    if isinstance(job, UpdateOffer) and offer and offer.status == "COUNTERED":
        return "The offer is countered, so its terms belong to the parties."
    return None


def _find_accepted_terms(tx: Transaction, room: Room, view: View) -> CitedTerms | None:
    """Return the terms that the desk accepted, unless a person has written since their proposal."""
    rounds = list_rounds(tx, room)
    citations = cite_accepted_terms(rounds, view.messages)
    return CitedTerms(rounds[-1].verdict.terms, citations) if citations else None


def _load_extraction_inputs(
    tx: Transaction, services: Services, job: ExtractOffer, role: str
) -> ExtractionInputs:
    room = rooms.lock_room(tx, job.room_id)
    view = load_view(tx, room, "visitor")
    if _find_skip_reason(job, room, view.offer):
        return ExtractionInputs(view)
    caller = select_model(tx, services, room, "visitor", role)
    # A scripted call costs nothing, must consume its line, and can give other terms.
    can_skip_call = isinstance(job, WriteOffer) and not (caller and caller.is_scripted)
    if can_skip_call and (accepted_terms := _find_accepted_terms(tx, room, view)):
        return ExtractionInputs(view, accepted_terms=accepted_terms)
    return ExtractionInputs(view, caller)


async def extract_offer_terms(services: Services, job: ExtractOffer, job_row: JobRow) -> None:
    """Handle a `write_offer` or `update_offer` job."""
    role, instructions = _ROLE_AND_PROMPT_BY_JOB_KIND[type(job)]
    inputs = await services.db.read(_load_extraction_inputs, services, job, role)
    view, caller, extraction = inputs.view, inputs.caller, inputs.accepted_terms
    if caller:
        with suppress(ModelError):
            extraction = await offer_writer.extract_terms(caller, view, instructions)
    await services.worker.finish(job_row, _finish_offer_job, job, view, caller, extraction)


def _finish_offer_job(
    tx: Transaction,
    job: ExtractOffer,
    view: View,
    caller: ModelCaller | None,
    extraction: CitedTerms | None,
) -> None:
    """Apply `extraction` unless it is stale, record the run, and route the job's relays."""
    room = rooms.lock_room(tx, view.room_id)
    offer = offers.find_current_offer(tx, room)
    if reason := _find_skip_reason(job, room, offer):
        outcome = "refused"
    elif get_offer_revision(offer) != get_offer_revision(view.offer):
        outcome, reason = "stale", "The offer changed while its terms were being read."
    else:
        outcome, reason = _apply_extracted_terms(tx, job, room, view, extraction)
    if caller:
        caller.set_outcome(outcome)
        caller.runs[-1].output["conclusion"] = reason
        record_caller_runs(tx, room, "visitor", caller)
    else:
        record_skipped_run(
            tx, room, "visitor", _ROLE_AND_PROMPT_BY_JOB_KIND[type(job)][0], outcome, reason
        )
    route_waiting_dispatches(tx, room, job.relay_ids)


def _apply_extracted_terms(
    tx: Transaction, job: ExtractOffer, room: Room, view: View, extraction: CitedTerms | None
) -> tuple[str, str]:
    """Merge `extraction` into the current terms and submit them to the desk.

    Return the outcome and its reason, for the run record.
    """
    offer, is_write_job = view.offer, isinstance(job, WriteOffer)
    if extraction is None and is_write_job and view.verdict and view.verdict.verdict == "accept":
        extraction = CitedTerms(view.verdict.terms, {})  # Use the terms that the desk accepted.
    deferred_offer = drafts.find_deferred_offer(tx, room) or {}
    current_terms = (
        offer.terms if offer else Terms(**deferred_offer["terms"]) if deferred_offer else None
    )
    if current_terms is None and not is_write_job:
        return "refused", "There is no offer to update."
    terms = extraction.terms if extraction else None
    if terms and current_terms:
        try:
            terms = current_terms.merge(terms)
        except ValidationError:
            terms = None
    if current_terms and terms == current_terms:
        return "unchanged", "The terms are the offer's own."
    request_seq = max(
        (message.seq for message in view.messages if message.is_from_pane_owner), default=view.seq
    )
    if not extraction or not terms or not terms.to_json():
        outcome, reason = "refused", "No terms could be read from the conversation."
    elif has_paused_since(tx, room, view.seq):
        outcome, reason = "refused", "Your agent was paused before it wrote the offer."
        escalate_to_talent(tx, room, terms, request_seq, reason)
    else:
        deferred_citations = {
            name: deferred_offer["cited"].get(name, deferred_offer["seq"])
            for name in deferred_offer.get("terms", ())
        }
        cited_seqs = deferred_citations | extraction.citations
        request = DeskRequest(kind="offer", terms=terms, seq=request_seq, cited_seqs=cited_seqs)
        if defer_unreleased_verdict(tx, room, request):
            return "held", "These terms were not released, so their verdict is a draft."
        verdict = resolve_proposal(tx, room, terms, request_seq, cited_seqs)
        if verdict.verdict == "accept":
            return "held" if room.guest else "minted", verdict.message
        if verdict.verdict == "counter":
            escalate_to_talent(
                tx, room, terms, request_seq, "Your agent had not accepted these terms."
            )
        outcome, reason = "refused", verdict.message
    if is_write_job and offer is None:
        for side in room.sides:
            if rooms.get_pane(tx, room.id, side).goals[NEW_OFFER] == "met":
                set_goal(tx, room, side, NEW_OFFER, "blocked")
    return outcome, reason
