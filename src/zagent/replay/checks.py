"""Post-run invariants, checked against the script and the room's stored records."""

from collections.abc import Iterator
from dataclasses import dataclass

from zagent.domain.core.runs import NO_MODEL, Run
from zagent.domain.deals.drafts import DeferredEffect
from zagent.domain.deals.offer import Offer
from zagent.domain.memory.entries import get_source_room_id
from zagent.domain.rooms.rooms import Room
from zagent.domain.rooms.tape import MISSING_ENTRY_PREFIX, REQUIRED_TAPE_ROLES
from zagent.replay.expectations import Failure
from zagent.replay.script import Script
from zagent.store import rooms
from zagent.store.core import jobs
from zagent.store.core.jobs import JobRow
from zagent.store.core.runs import list_room_runs
from zagent.store.core.transaction import Transaction
from zagent.store.deals import drafts, offers
from zagent.store.memory import account_memory


@dataclass(frozen=True)
class ReplaySnapshot:
    room: Room
    runs: list[Run]
    offers: list[Offer]
    """Newest first."""
    deferred_effects: list[DeferredEffect]
    host_delivery_count: int
    jobs: list[JobRow]
    promoted_paths: list[str]
    """Paths of account memory entries whose source is this room."""

    @property
    def live_runs(self) -> list[Run]:
        return [
            run for run in self.runs if run.model != NO_MODEL and not run.model.startswith("mock:")
        ]

    @property
    def cost_usd(self) -> float | None:
        """The total cost, or None if the price of any live run is unknown."""
        if any(run.cost_usd is None for run in self.live_runs):
            return None
        return sum(run.cost_usd or 0 for run in self.runs)


def load_replay_snapshot(tx: Transaction, room_id: str) -> ReplaySnapshot:
    room = rooms.lock_room(tx, room_id)
    delivered_dispatches = (
        drafts.list_dispatches_by_state(tx, room_id, "delivered") if room.guest else []
    )
    account_facts = [
        entry
        for side in room.sides
        for entry in account_memory.list_account_facts(tx, room.get_account_id(side))
    ]
    return ReplaySnapshot(
        room,
        list_room_runs(tx, room_id),
        offers.list_room_offers(tx, room_id),
        drafts.list_deferred_effects(tx, room_id) if room.guest else [],
        sum(dispatch.to_side == "host" for dispatch in delivered_dispatches),
        jobs.list_queued_jobs(tx),
        [entry.path for entry in account_facts if get_source_room_id(entry.source) == room_id],
    )


def check_runs_and_jobs(snapshot: ReplaySnapshot) -> Iterator[Failure]:
    """Yield failed runs and jobs. Reports list these first, as they cause other failures."""
    for error in dict.fromkeys(run.error for run in snapshot.runs if run.error):
        if error.startswith(MISSING_ENTRY_PREFIX):
            yield 0, f"{error} Extend the script, or pass --live-fallback."
    for run in snapshot.runs:
        if run.outcome == "invalid":
            yield 0, f"The answer of {run.role}:{run.side} was not valid: {run.error}"
    for job in snapshot.jobs:
        # A job that is waiting for a scripted model is reported at its script line instead.
        if job.failures or (job.error and job.kind.startswith("mail.")):
            yield 0, f"The job {job.kind} failed: {job.error}"


def check_model_spending(snapshot: ReplaySnapshot, live_fallback: bool) -> Iterator[Failure]:
    """Yield a failure for each disallowed live model call, and for any scripted cost."""
    for role, side, model in dict.fromkeys(
        (run.role, run.side, run.model) for run in snapshot.live_runs
    ):
        if not (live_fallback and role in REQUIRED_TAPE_ROLES):
            yield 0, f"{role}:{side} was never routed through the script: it called {model}."
    if not snapshot.live_runs and snapshot.cost_usd:
        yield 0, f"Scripted runs cost ${snapshot.cost_usd:.4f}, and must cost nothing."


def check_account_memory_unchanged(snapshot: ReplaySnapshot) -> Iterator[Failure]:
    for path in snapshot.promoted_paths:
        yield 0, f"The script's {path} was written to an account's memory."


def _is_offer_implied(script: Script) -> bool:
    has_acceptance = any(
        step.value == "accept" for step in script.list_steps("decide", "expect verdict")
    )
    expects_offer_stage = any(
        step.value != "NEGOTIATING" for step in script.list_steps("expect stage")
    )
    offer_steps = script.list_steps(
        "write-offer", "approve", "reject", "counter", "expect offer", "expect status"
    )
    for turn in script.turns:
        has_acceptance |= bool(turn.extraction and not turn.extraction.expects_refusal)
        has_acceptance |= any(arguments.get("answer") == "accept" for _, arguments in turn.calls)
    return has_acceptance or expects_offer_stage or bool(offer_steps)


def check_offer_invariants(script: Script, snapshot: ReplaySnapshot) -> Iterator[Failure]:
    if snapshot.room.guest and snapshot.offers:
        yield 0, "An offer was written while the brand was a guest."
    elif snapshot.offers and not _is_offer_implied(script):
        yield 0, "An offer was written, and nothing in the script implies one."
    if snapshot.host_delivery_count:
        yield 0, "A message reached the talent while the brand was a guest."
    if not all(offer.is_demo for offer in snapshot.offers):
        yield 0, "A scripted offer is not marked as a demo."
