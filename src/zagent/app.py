"""The composition root: constructs the services and connects them."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from zagent.actions.conversations import turns
from zagent.actions.core.container import Services
from zagent.actions.core.jobs import (
    DistilMemory,
    DraftAgreement,
    GenerateReply,
    WriteOffer,
)
from zagent.actions.handlers.events import handle_event
from zagent.actions.handlers.jobs import JOB_HANDLERS, handle_job
from zagent.actions.memory.distil import find_reply_view
from zagent.agents.caller import OUTPUT_TOOL
from zagent.agents.memory_writer import MemoryPatch, NonTalentMemoryPatch
from zagent.agents.models import ModelRegistry, StubModelFactory
from zagent.agents.offer_writer import Extraction
from zagent.agents.persona_tools import Tool
from zagent.agents.schemas import build_tool_spec
from zagent.clock import Clock
from zagent.domain.core.money import format_money
from zagent.gateways.registry import Gateways
from zagent.settings import Settings
from zagent.store.core.database import Database
from zagent.store.core.jobs import JobRow
from zagent.store.core.schema import migrate_database
from zagent.store.core.transaction import Transaction
from zagent.store.core.worker import Worker
lazy from zagent.actions.channels.digest_settings import start_digest_schedule
lazy from zagent.actions.channels.mail.polling import start_polling
lazy from zagent.actions.operations.pruning import start_pruning_schedule
lazy from zagent.actions.operations.stopped_jobs import enqueue_stopped_job_reports
lazy from zagent.actions.operations.storage_checks import create_storage_identity


def warm_up_caches() -> None:
    """Preload the modules, validators and locale data that a deal's first turns need."""
    for job_type in (WriteOffer, DistilMemory, DraftAgreement):
        JOB_HANDLERS[job_type]()
    for output in (MemoryPatch, NonTalentMemoryPatch):
        output.model_rebuild()
    format_money(0, "USD")


def warm_up_tool_schemas() -> None:
    """Build the schemas that a deal's first turns send to a live model."""
    for tool in Tool.__subclasses__():
        if tool.__module__ == Tool.__module__:
            _ = build_tool_spec(tool.tool_name, tool).schema
    for output in (MemoryPatch, NonTalentMemoryPatch, Extraction):
        _ = build_tool_spec(OUTPUT_TOOL, output).schema


def build_services(
    settings: Settings, clock: Clock | None = None, model_stub: StubModelFactory | None = None
) -> Services:
    """Open and migrate the database, and build the services.

    Jobs run only within `run_services`.
    """
    db = Database(settings, clock or Clock(), handle_event)
    migrate_database(db.engine)
    return assemble_services(db, model_stub)


def assemble_services(db: Database, model_stub: StubModelFactory | None = None) -> Services:
    """Build a process's in-memory services around the open database `db`."""
    settings = db.settings

    async def run_job(job_row: JobRow) -> None:
        await handle_job(services, job_row)

    def load_turn(tx: Transaction, job_row: JobRow) -> turns.TurnInputs:
        return turns.load_reply_inputs(tx, services, job_row.to_job(GenerateReply))

    input_loaders = {GenerateReply.kind: load_turn, DistilMemory.kind: find_reply_view}
    models = ModelRegistry(settings, model_stub)
    worker = Worker(db, run_job, input_loaders, lambda *args: enqueue_stopped_job_reports(*args))
    services: Services = Services(settings, db.clock, db, worker, models, Gateways(settings))
    return services


@asynccontextmanager
async def run_services(services: Services, *, polling: bool = True) -> AsyncIterator[Services]:
    """Run the job worker for the duration of the context, then close the services.

    Without `polling`, it runs only the jobs that this process enqueues or drains.
    """
    is_shared = polling and services.db.is_postgres  # Only then can there be another machine.
    identity = create_storage_identity(services.settings) if is_shared else None
    await services.worker.start(polling=polling, identity=identity)
    if polling:
        await services.db.write(start_pruning_schedule)
    if polling and services.settings.imap_url:
        await services.db.write(start_polling)
    if polling and services.settings.smtp_url:
        await services.db.write(start_digest_schedule)
    try:
        yield services
    finally:
        services.db.signals.close()
        await services.worker.close()
        await services.models.close()
        await asyncio.to_thread(services.db.close)
