"""A simulated talent, brand and room in a temporary database, and snapshots of its state."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, Literal

from zagent.actions.accounts.accounts import create_account
from zagent.actions.conversations.messages import post_message
from zagent.actions.core.authorization import Actor
from zagent.actions.deals.proposals import submit_proposal
from zagent.actions.rooms.rooms import create_room
from zagent.agents.models import StubModelFactory
from zagent.domain.accounts.accounts import Account
from zagent.domain.core.runs import NO_MODEL, Run
from zagent.domain.deals.drafts import Decision, Draft
from zagent.domain.deals.offer import Offer
from zagent.domain.desk.verdicts import Round
from zagent.domain.mandates.mandate import Mandate
from zagent.domain.memory.audits import Audit
from zagent.domain.memory.entries import MemoryEntry
from zagent.domain.rooms.rooms import Message, Room
from zagent.domain.terms.terms import Terms
from zagent.replay.process import ReplayProcess, create_temporary_settings, start_process
from zagent.replay.simulation.talent import SimulatedTalent, create_talent_account
from zagent.settings import Settings
from zagent.store import mandates, rooms
from zagent.store.core import jobs
from zagent.store.core.columns import generate_id
from zagent.store.core.runs import list_room_runs
from zagent.store.core.transaction import Transaction
from zagent.store.deals import drafts, offers
from zagent.store.desk import list_rounds
from zagent.store.memory import audits, memory

RoomKind = Literal["deal", "home", "campaign"]
Participant = Literal["talent", "brand"]

_ACTION_INTERVAL = timedelta(seconds=1)
_NO_LIMIT = 2**31 - 1
# The turn limit already bounds the cost, and a daily spend limit would stop the agent mid-run. The
# long debounce lets Guard run only when a case triggers it.
_SIMULATION_OVERRIDES = {
    "account_usd_per_day": 1e6,
    "total_usd_per_day": 1e6,
    "guard_debounce_ms": 10**8,
}


@dataclass(frozen=True)
class RoomSnapshot:
    messages: list[Message]
    runs: list[Run]
    """Model calls only, oldest first."""
    rounds: list[Round]
    offer: Offer | None
    decisions: list[Decision]
    drafts: list[Draft]
    mandate: Mandate | None
    facts: list[MemoryEntry]
    audit: Audit | None
    errors: list[str]
    """Errors that end the conversation: a failed persona model call or a failed job."""

    @property
    def brand_pane(self) -> list[Message]:
        return [message for message in self.messages if message.side == "visitor"]


def calculate_total_cost(runs: Sequence[Run]) -> float | None:
    """Return the cost of `runs` in USD, or None if the price of any run is unknown."""
    costs = [run.cost_usd for run in runs]
    return None if None in costs else sum(cost or 0 for cost in costs)


def _calculate_first_token_ms(turn_runs: Sequence[Run]) -> float | None:
    """Return the time to a turn's first token, including earlier tool-only model calls."""
    elapsed_ms = 0.0
    for run in turn_runs:
        if run.first_token_ms is not None:
            return elapsed_ms + run.first_token_ms
        elapsed_ms += run.elapsed_ms
    return None


@dataclass
class SimulationSession:
    process: ReplayProcess
    talent: Account
    brand: Account
    room_id: str
    first_token_ms: list[float] = field(default_factory=list)

    def get_actor(self, participant: Participant) -> Actor:
        return Actor(self.talent if participant == "talent" else self.brand)

    async def run_action(self, action: Callable[[Transaction], object]) -> RoomSnapshot:
        """Run `action` and all the jobs that it enqueues, then return a snapshot."""
        self.process.clock.advance(_ACTION_INTERVAL)
        await self.process.write(action)
        await self.process.drain_jobs()
        return await self.load_snapshot()

    async def send_message(
        self, participant: Participant, text: str, **message_options: Any
    ) -> RoomSnapshot:
        previous_run_ids = {run.id for run in (await self.load_snapshot()).runs}
        actor = self.get_actor(participant)
        snapshot = await self.run_action(
            lambda tx: post_message(
                tx, actor, self.room_id, text, generate_id("c"), **message_options
            )
        )
        turn_runs = [
            run for run in snapshot.runs if run.role == "persona" and run.id not in previous_run_ids
        ]
        if (latency_ms := _calculate_first_token_ms(turn_runs)) is not None:
            self.first_token_ms.append(latency_ms)
        return snapshot

    async def submit_proposal(self, terms: Terms) -> RoomSnapshot:
        brand = self.get_actor("brand")
        return await self.run_action(
            lambda tx: submit_proposal(tx, brand, self.room_id, terms, generate_id("c"))
        )

    async def load_snapshot(self) -> RoomSnapshot:
        return await self.process.db.read(_load_room_snapshot, self.room_id)


def _load_room_snapshot(tx: Transaction, room_id: str) -> RoomSnapshot:
    room = rooms.lock_room(tx, room_id)
    runs = [run for run in list_room_runs(tx, room_id) if run.model != NO_MODEL]
    job_errors = [
        f"The job {job.kind} failed: {job.error}"
        for job in jobs.list_queued_jobs(tx)
        if job.failures
    ]
    model_errors = [
        run.error or "" for run in runs if run.role == "persona" and run.outcome == "error"
    ]
    return RoomSnapshot(
        messages=[
            message
            for side in room.sides
            for message in rooms.list_visible_messages(tx, room_id, side, _NO_LIMIT)
        ],
        runs=runs,
        rounds=list_rounds(tx, room),
        offer=offers.find_current_offer(tx, room),
        decisions=drafts.list_open_decisions(tx, room_id),
        drafts=drafts.list_open_drafts(tx, room_id, "host"),
        mandate=mandates.find_room_mandate(tx, room),
        facts=[
            entry for entry in memory.list_pane_entries(tx, room_id, "host") if entry.kind == "fact"
        ],
        audit=audits.find_latest_audit(tx, room_id),
        errors=[*model_errors, *job_errors],
    )


def get_or_create_private_room(tx: Transaction, owner: Account, kind: RoomKind) -> Room:
    return rooms.find_hosted_room(tx, owner.id, kind) or create_room(tx, kind, owner)


def _create_accounts_and_room(
    tx: Transaction, talent: SimulatedTalent, brand_name: str, kind: RoomKind
) -> tuple[Account, Account, Room]:
    # Retries from an earlier session must not run in this one.
    for job in jobs.list_queued_jobs(tx):
        jobs.jobs.delete(tx, job)
    host, brand = create_talent_account(tx, talent), create_account(tx, brand_name, "brand")
    if kind == "deal":
        return host, brand, create_room(tx, kind, host, brand)
    owner = host if kind == "home" else brand
    return host, brand, get_or_create_private_room(tx, owner, kind)


async def open_simulation_session(
    process: ReplayProcess, talent: SimulatedTalent, brand_name: str, kind: RoomKind = "deal"
) -> SimulationSession:
    host, visitor, room = await process.db.write(
        _create_accounts_and_room, talent, brand_name, kind
    )
    return SimulationSession(process, host, visitor, room.id)


@asynccontextmanager
async def start_simulation_process(
    settings: Settings, stub_model: StubModelFactory | None = None
) -> AsyncIterator[ReplayProcess]:
    """Start a process on a temporary database, with the daily spend limits lifted."""
    with create_temporary_settings(
        settings.model_copy(update=_SIMULATION_OVERRIDES)
    ) as temporary_settings:
        async with start_process(temporary_settings, stub_model) as process:
            yield process
