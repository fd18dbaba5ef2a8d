"""Loads the text of an offer version's agreement, without its status or signatures."""

from dataclasses import dataclass

from zagent.actions.agreements.scheduling import build_agreement_facts, find_current_agreement
from zagent.domain.agreements.template import (
    Section,
    build_agreement_blocks,
    build_template_sections,
)
from zagent.domain.core.blocks import Block
from zagent.domain.core.errors import NotFoundError
from zagent.domain.deals.offer import Offer
from zagent.store.agreements import AgreementAuthor
from zagent.store.core.transaction import Transaction
from zagent.store.deals import offers


@dataclass(frozen=True)
class AgreementText:
    fingerprint: str
    written_by: AgreementAuthor
    blocks: list[Block]
    is_pending: bool = False
    """True if a model's draft can still replace `blocks`."""


def load_agreement_text(tx: Transaction, offer: Offer, version: int) -> AgreementText:
    """Return the text of a version that is not frozen. A model drafts only the current version."""
    offer_version = offers.versions.get(tx, offer.id, version)
    if offer_version is None:
        raise NotFoundError("offer version")
    facts = build_agreement_facts(offer, offer_version)
    is_current = version == offer.version
    stored_agreement = find_current_agreement(tx, offer.id, facts) if is_current else None
    sections = (
        [Section(**section_data) for section_data in stored_agreement.sections]
        if stored_agreement
        else build_template_sections(facts)
    )
    # `bills_at_booking` marks the versions that predate signatures, which keep their text.
    signs_by_approval = not offer_version.bills_at_booking
    return AgreementText(
        facts.calculate_fingerprint(),
        stored_agreement.written_by if stored_agreement else "template",
        build_agreement_blocks(facts, sections, signs_by_approval=signs_by_approval),
        is_pending=is_current and stored_agreement is None,
    )
