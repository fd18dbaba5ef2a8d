"""The job in which a model drafts the wording of an offer's agreement."""

from contextlib import suppress

from zagent.actions.agreements.scheduling import (
    AGREEMENT_WRITER_ROLE,
    enqueue_agreement_draft,
    find_current_agreement,
    load_agreement_facts,
    save_template_agreement,
)
from zagent.actions.core.container import Services
from zagent.actions.core.jobs import DraftAgreement
from zagent.actions.core.model_selection import select_model
from zagent.actions.core.run_recording import record_caller_runs
from zagent.agents import agreement_writer
from zagent.agents.caller import ModelCaller
from zagent.agents.calls import ModelError
from zagent.domain.agreements.template import (
    AgreementFacts,
    Section,
    build_template_sections,
)
from zagent.store import agreements, rooms
from zagent.store.core.jobs import JobRow
from zagent.store.core.transaction import Transaction
from zagent.store.deals.offers import offers


async def draft_agreement(services: Services, job: DraftAgreement, job_row: JobRow) -> None:
    def load_draft_inputs(tx: Transaction) -> tuple[AgreementFacts, ModelCaller | None] | None:
        offer = offers.get_or_raise(tx, job.offer_id)
        if find_current_agreement(tx, offer.id, facts := load_agreement_facts(tx, offer)):
            return None
        return facts, select_model(
            tx, services, rooms.lock_room(tx, offer.room_id), "visitor", AGREEMENT_WRITER_ROLE
        )

    if not (draft_inputs := await services.db.read(load_draft_inputs)):
        return
    (facts, caller), sections = draft_inputs, None
    if caller:
        with suppress(ModelError):
            sections = await agreement_writer.draft_agreement(caller, facts)
    await services.worker.finish(job_row, _save_agreement_draft, job, facts, caller, sections)


def _save_agreement_draft(
    tx: Transaction,
    job: DraftAgreement,
    facts: AgreementFacts,
    caller: ModelCaller | None,
    sections: tuple[Section, ...] | None,
) -> None:
    """Save the model's `sections`, or the template if there are none.

    If `facts` became stale during the model call, the draft is discarded and retried once.
    """
    room = rooms.lock_room(tx, job.room_id)
    offer = offers.get_or_raise(tx, job.offer_id)
    if caller is None:
        save_template_agreement(tx, room, offer)
        return
    if load_agreement_facts(tx, offer) != facts:
        caller.set_outcome("stale")
        if not job.is_retry:
            enqueue_agreement_draft(tx, room, offer, is_retry=True)
    elif find_current_agreement(tx, offer.id, facts):
        caller.set_outcome("stale")  # The template was read or signed during the model call.
    elif sections:
        caller.set_outcome("written")
        agreements.save_agreement(tx, offer.id, facts, sections, "model")
    else:
        caller.set_outcome("template")
        agreements.save_agreement(tx, offer.id, facts, build_template_sections(facts), "template")
    record_caller_runs(tx, room, "visitor", caller)
