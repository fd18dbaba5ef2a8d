"""Compares the contracts in a room with its offer. Results are visible only to the talent."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

from zagent.actions.agreements.scheduling import enqueue_comparison, load_agreement_facts
from zagent.actions.assets.reading import load_asset_content
from zagent.actions.core.authorization import Actor, RoomAccess, authorize_room_row
from zagent.actions.core.container import Services
from zagent.actions.core.jobs import CompareContracts
from zagent.actions.core.model_selection import has_model, select_model
from zagent.actions.core.notifications import send_notification
from zagent.actions.core.rate_limits import consume_rate_limit
from zagent.actions.core.run_recording import record_caller_runs
from zagent.agents import contract_checker
from zagent.agents.caller import ModelCaller
from zagent.agents.calls import ModelError
from zagent.domain.agreements.contracts import (
    NOT_A_CONTRACT,
    Comparison,
    Outcome,
    format_comparison_headline,
    is_contract_candidate,
)
from zagent.domain.agreements.template import AgreementFacts
from zagent.domain.assets.assets import Asset
from zagent.domain.core.errors import ConflictError, NotFoundError
from zagent.domain.deals.offer import Offer
from zagent.domain.rooms.rooms import Room
from zagent.store import agreements, assets, rooms
from zagent.store.core import counters
from zagent.store.core.jobs import JobRow
from zagent.store.core.transaction import Transaction
from zagent.store.deals import offers

MAX_AUTOMATIC_CONTRACTS = 3
"""The number of newest contracts that are compared without a request from the talent."""
MAX_AUTOMATIC_COMPARISONS_PER_DAY = 10
"""Per room. Comparisons are charged to the talent, so this caps the cost a brand can cause."""
MAX_COMPARISON_REQUESTS_PER_HOUR = 20
NO_MODEL_NOTE = "No model is set. If it is a contract, read it against the offer before you sign."
MODEL_FAILURE_NOTE = (
    "The model gave no usable answer. Try again, or read it against the offer yourself."
)
SPEND_LIMIT_NOTE = "Today's limit for the model has been reached. Try again tomorrow."
IMAGE_FILE_NOTE = (
    "It is a picture or a scan, so its passages cannot be checked. Ask for the original file."
)
DAILY_LIMIT_NOTE = (
    "Many comparisons have been made here today. Start this one on the agreement page."
)
_MAX_SCANNED_FILES = 200


@dataclass(frozen=True)
class ContractCandidate:
    """A file that may be a contract, with the status of its comparison with the offer."""

    asset: Asset
    outcome: Outcome
    can_compare: bool
    stored: Comparison | None
    """The stored comparison, which may be for an earlier version of the offer."""


def _build_not_compared_outcome(reason: str) -> Outcome:
    return Outcome(status="not_compared", note=reason)


def _list_contract_candidates(tx: Transaction, room: Room, offer: Offer) -> list[ContractCandidate]:
    """Return the room's possible contracts with their comparison status, newest first."""
    comparisons = agreements.map_comparisons_by_asset(tx, offer.id)
    scan_ids = assets.list_scan_ids(tx, room.id)
    contracts = []
    remaining_automatic_count = MAX_AUTOMATIC_CONTRACTS
    for asset in filter(
        is_contract_candidate, assets.list_visible_assets(tx, room.id, "host", _MAX_SCANNED_FILES)
    ):
        comparison = comparisons.get(asset.id)
        if not comparison and (offer.is_finished or asset.deal != room.deal_start):
            continue
        read_error = IMAGE_FILE_NOTE if asset.id in scan_ids else asset.error
        can_compare = has_model(tx, room) and not read_error and not offer.is_finished
        was_compared = bool(comparison and comparison.outcome.status != "not_compared")
        is_likely_contract = was_compared or asset.summary is None or asset.summary.is_contract
        remaining_automatic_count -= is_likely_contract and can_compare
        if comparison and comparison.version == offer.version:
            outcome = comparison.outcome
        elif read_error:
            outcome = _build_not_compared_outcome(read_error)
        elif not can_compare:
            outcome = _build_not_compared_outcome(
                "This deal is over." if offer.is_finished else NO_MODEL_NOTE
            )
        elif not is_likely_contract:
            outcome = _build_not_compared_outcome(NOT_A_CONTRACT)
        elif remaining_automatic_count < 0:
            outcome = _build_not_compared_outcome("Newer contracts have been shared since.")
        else:
            outcome = Outcome(status="pending")
        contracts.append(ContractCandidate(asset, outcome, can_compare, comparison))
    return contracts


def _authorize_offer_host(tx: Transaction, actor: Actor, offer_id: str) -> tuple[RoomAccess, Offer]:
    access, offer = authorize_room_row(tx, actor, offers.offers, offer_id, "offer")
    if access.side != "host":
        raise NotFoundError("comparison")
    return access, offer


def list_comparisons(tx: Transaction, actor: Actor, offer_id: str) -> list[ContractCandidate]:
    access, offer = _authorize_offer_host(tx, actor, offer_id)
    return _list_contract_candidates(tx, access.room, offer)


def enqueue_pending_comparisons(tx: Transaction, actor: Actor, offer_id: str) -> None:
    """Enqueue the comparison job, for files that were shared before a model was configured."""
    enqueue_comparison(tx, _authorize_offer_host(tx, actor, offer_id)[0].room)


def request_comparison(
    tx: Transaction, actor: Actor, offer_id: str, asset_id: str
) -> ContractCandidate:
    """Enqueue a comparison of `asset_id`, as a retry or because the talent marks it a contract."""
    access, offer = _authorize_offer_host(tx, actor, offer_id)
    contract = next(
        (
            candidate
            for candidate in _list_contract_candidates(tx, access.room, offer)
            if candidate.asset.id == asset_id
        ),
        None,
    )
    if contract is None:
        raise NotFoundError("asset")
    if not contract.can_compare:
        raise ConflictError(f"This file cannot be compared. {contract.outcome.note}".strip())
    consume_rate_limit(
        tx,
        f"comparisons:{access.account.id}",
        MAX_COMPARISON_REQUESTS_PER_HOUR,
        "hour",
        "comparisons",
    )
    comparison = Comparison(offer.id, asset_id, offer.version, Outcome(status="pending"))
    agreements.save_comparison(tx, comparison)
    enqueue_comparison(tx, access.room)
    return ContractCandidate(contract.asset, comparison.outcome, True, comparison)


@dataclass(frozen=True)
class _ComparisonTask:
    asset: Asset
    offer: Offer
    facts: AgreementFacts
    caller: ModelCaller | None
    skip_reason: str
    """The note to store when `caller` is None."""


def _find_next_task(tx: Transaction, services: Services, room_id: str) -> _ComparisonTask | None:
    room = rooms.lock_room(tx, room_id)
    if offer := offers.find_current_offer(tx, room):
        for contract in _list_contract_candidates(tx, room, offer):
            if contract.outcome.status == "pending":
                was_requested = contract.stored and contract.stored.outcome.status == "pending"
                daily_counts = counters.get_counter_totals(
                    tx, [f"compared:{room_id}"], tx.now.toordinal()
                )
                is_within_daily_limit = (
                    was_requested or sum(daily_counts.values()) < MAX_AUTOMATIC_COMPARISONS_PER_DAY
                )
                caller = (
                    select_model(tx, services, room, "host", "contract_checker")
                    if is_within_daily_limit
                    else None
                )
                skip_reason = SPEND_LIMIT_NOTE if is_within_daily_limit else DAILY_LIMIT_NOTE
                return _ComparisonTask(
                    contract.asset, offer, load_agreement_facts(tx, offer), caller, skip_reason
                )
    return None


async def compare_next_contract(services: Services, job: CompareContracts, job_row: JobRow) -> None:
    """Compare one pending contract per job, so that a crash repeats at most one model call."""
    room_id = job.room_id
    if not (task := await services.db.read(_find_next_task, services, room_id)):
        await services.worker.finish(job_row, _notify_uncompared_files, room_id)
        return
    outcome = _build_not_compared_outcome(MODEL_FAILURE_NOTE if task.caller else task.skip_reason)
    if task.caller:
        content = await load_asset_content(services, task.asset)
        with suppress(ModelError):
            if model_comparison := await contract_checker.compare_contract(
                task.caller, content, task.facts
            ):
                verify = contract_checker.verify_findings
                outcome = await asyncio.to_thread(
                    verify, model_comparison, content.text, task.offer.terms
                )
    await services.worker.finish(job_row, _save_task_outcome, task, outcome)


def _save_task_outcome(tx: Transaction, task: _ComparisonTask, outcome: Outcome) -> None:
    """Record the runs, save `outcome` if the offer version matches, and enqueue the next job."""
    room = rooms.lock_room(tx, task.offer.room_id)
    offer = offers.offers.get_or_raise(tx, task.offer.id)
    is_current = offer.version == task.offer.version
    if task.caller:
        counters.increment_counter(tx, f"compared:{room.id}", 1, tx.now.toordinal())
        task.caller.set_outcome(outcome.status if is_current else "stale")
    record_caller_runs(tx, room, "host", task.caller)
    if is_current:
        _save_comparison_and_notify(tx, room, offer, task.asset, outcome)
    enqueue_comparison(tx, room)


def _notify_uncompared_files(tx: Transaction, room_id: str) -> None:
    """Notify the talent once of each brand file that cannot be compared.

    Otherwise the absence of a notification could be mistaken for a result with no differences.
    """
    room = rooms.lock_room(tx, room_id)
    if offer := offers.find_current_offer(tx, room):
        for contract in _list_contract_candidates(tx, room, offer):
            if (
                not contract.can_compare
                and not contract.stored
                and contract.asset.side == "visitor"
            ):
                _save_comparison_and_notify(tx, room, offer, contract.asset, contract.outcome)


def _save_comparison_and_notify(
    tx: Transaction, room: Room, offer: Offer, asset: Asset, outcome: Outcome
) -> None:
    agreements.save_comparison(tx, Comparison(offer.id, asset.id, offer.version, outcome))
    if outcome.note == NOT_A_CONTRACT:
        return
    if outcome.status == "compared":
        result_text = (
            f"was compared with offer version {offer.version}: "
            f"{format_comparison_headline(outcome).lower()}."
        )
        if outcome.findings:
            result_text += " Each is on the agreement page, with its passage."
    else:
        result_text = "was not compared with the offer."
    text = f"“{asset.name}” {result_text} {outcome.note}".strip()
    send_notification(tx, room, "host", text, offer=offer.id, href=f"/offers/{offer.id}/agreement")
