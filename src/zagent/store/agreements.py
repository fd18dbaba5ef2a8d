"""Tables and queries for each offer's agreements and its contract comparisons."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import sqlalchemy as sa

from zagent.domain.agreements.contracts import Comparison, Outcome
from zagent.domain.agreements.signatures import Booking
from zagent.domain.agreements.template import AgreementFacts, Section
from zagent.store.core.columns import (
    Json,
    ModelJson,
    define_column,
    define_foreign_key,
    define_nullable_column,
    define_primary_key,
    metadata,
)
from zagent.store.core.rows import RowMapper
from zagent.store.core.transaction import Transaction

AgreementAuthor = Literal["model", "template"]


@dataclass(slots=True)
class StoredAgreement:
    offer_id: str
    facts: AgreementFacts
    sections: list[dict[str, Any]]
    written_by: AgreementAuthor


@dataclass(slots=True)
class FrozenAgreement:
    """A version's text from its first approval on. A template change does not affect it."""

    offer_id: str
    version: int
    fingerprint: str
    written_by: AgreementAuthor
    blocks: list[dict[str, Any]]
    signed_text: str
    """The input of `Approval.document_hash`."""
    booking: Booking | None = None
    pdf: bytes | None = None


frozen_agreements = RowMapper(
    sa.Table(
        "frozen_agreements",
        metadata,
        define_foreign_key("offer_id", "offers", primary_key=True),
        define_primary_key("version", sa.Integer),
        define_column("fingerprint"),
        define_column("written_by"),
        define_column("blocks", Json),
        define_column("signed_text"),
        define_nullable_column("booking", ModelJson(Booking)),
        define_nullable_column("pdf", sa.LargeBinary),
    ),
    FrozenAgreement,
)
agreements = RowMapper(
    sa.Table(
        "agreements",
        metadata,
        define_foreign_key("offer_id", "offers", primary_key=True),
        define_column("facts", ModelJson(AgreementFacts)),
        define_column("sections", Json),
        define_column("written_by"),
    ),
    StoredAgreement,
)
comparisons = RowMapper(
    sa.Table(
        "contract_comparisons",
        metadata,
        define_foreign_key("offer_id", "offers", primary_key=True),
        define_foreign_key("asset_id", "assets", primary_key=True, index=True),
        define_column("version", sa.Integer),
        define_column("outcome", ModelJson(Outcome)),
    ),
    Comparison,
)


def save_agreement(
    tx: Transaction,
    offer_id: str,
    facts: AgreementFacts,
    sections: Sequence[Section],
    written_by: AgreementAuthor,
) -> None:
    """Insert or replace the agreement of `offer_id`."""
    row = StoredAgreement(offer_id, facts, [section.to_json() for section in sections], written_by)
    agreements.delete(tx, row)
    agreements.insert(tx, row)


_BOOKED_VERSIONS = sa.select(frozen_agreements.c.version).where(
    frozen_agreements.c.offer_id == sa.bindparam("offer_id"),
    frozen_agreements.c.booking.is_not(None),
)


def list_booked_versions(tx: Transaction, offer_id: str) -> list[int]:
    return sorted(tx.execute(_BOOKED_VERSIONS, offer_id=offer_id).list_scalars())


def save_comparison(tx: Transaction, comparison: Comparison) -> None:
    comparisons.delete(tx, comparison)
    comparisons.insert(tx, comparison)


def map_comparisons_by_asset(tx: Transaction, offer_id: str) -> dict[str, Comparison]:
    offer_comparisons = comparisons.fetch_all(
        tx, comparisons.select_by("offer_id"), offer_id=offer_id
    )
    return {comparison.asset_id: comparison for comparison in offer_comparisons}
