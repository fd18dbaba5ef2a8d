"""Schedules the agreement and comparison jobs for an offer version. They never block the offer."""

from zagent.actions.core.jobs import CompareContracts, DraftAgreement
from zagent.actions.core.model_selection import has_model
from zagent.actions.core.run_recording import record_skipped_run
from zagent.domain.agreements.template import AgreementFacts, build_template_sections
from zagent.domain.deals.offer import Offer, OfferVersion
from zagent.domain.rooms.rooms import Room
from zagent.store import agreements, rooms
from zagent.store.agreements import StoredAgreement
from zagent.store.core import jobs
from zagent.store.core.transaction import Transaction
from zagent.store.deals import offers

AGREEMENT_WRITER_ROLE = "agreement_writer"


def load_agreement_facts(tx: Transaction, offer: Offer) -> AgreementFacts:
    """Return the parties and terms of the current version of `offer`."""
    return build_agreement_facts(offer, offers.versions.get_or_raise(tx, offer.id, offer.version))


def build_agreement_facts(offer: Offer, version: OfferVersion) -> AgreementFacts:
    talent_details, brand_details = version.talent_details, version.brand_details
    is_amendment = offer.booked_at is not None and version.created_at > offer.booked_at
    return AgreementFacts(
        talent_name=version.talent_legal_name,
        brand_name=version.brand_legal_name,
        terms=version.terms,
        bills_on_delivery=None if version.bills_at_booking else True,
        amends_taxed_deal=True if is_amendment and version.terms.tax_percent is not None else None,
        talent_details=talent_details if talent_details.list_detail_lines() else None,
        brand_details=brand_details if brand_details.list_detail_lines() else None,
    )


def find_current_agreement(
    tx: Transaction, offer_id: str, facts: AgreementFacts
) -> StoredAgreement | None:
    """Return the stored agreement if it was written for `facts`."""
    stored_agreement = agreements.agreements.get(tx, offer_id)
    return (
        stored_agreement
        if stored_agreement
        and stored_agreement.facts.calculate_fingerprint() == facts.calculate_fingerprint()
        else None
    )


def ensure_current_agreement(tx: Transaction, offer: Offer) -> None:
    """Store the template's wording if the current version has none.

    A version's first stored wording is final, so nobody reads one text and signs another.
    """
    facts = load_agreement_facts(tx, offer)
    if not find_current_agreement(tx, offer.id, facts):
        agreements.save_agreement(tx, offer.id, facts, build_template_sections(facts), "template")


def enqueue_agreement_jobs(tx: Transaction, room: Room, offer: Offer) -> None:
    """Schedule both the agreement draft and the contract comparison for `offer`."""
    enqueue_agreement_draft(tx, room, offer)
    enqueue_comparison(tx, room)


def enqueue_agreement_draft(
    tx: Transaction, room: Room, offer: Offer, *, is_retry: bool = False
) -> None:
    """Enqueue the drafting job, or save the template agreement now if the room has no model."""
    if has_model(tx, room):
        jobs.enqueue_job(tx, DraftAgreement(room.id, offer.id, is_retry))
    else:
        save_template_agreement(tx, room, offer)


def save_template_agreement(tx: Transaction, room: Room, offer: Offer) -> None:
    ensure_current_agreement(tx, offer)
    record_skipped_run(
        tx, room, "visitor", AGREEMENT_WRITER_ROLE, "template", "No model is available."
    )


def enqueue_comparison(tx: Transaction, room: Room) -> None:
    """Enqueue a contract comparison if `room` has an offer and at least one asset."""
    if room.offer_id and any(rooms.get_pane(tx, room.id, side).asset_count for side in room.sides):
        jobs.enqueue_job(tx, CompareContracts(room.id))
