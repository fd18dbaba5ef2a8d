"""Finds banned brands and protected competitors that a brand names outside `client_name`.

A match shows only that a name was written, not who the work is for, so the talent decides. All text
here is for the host side only.
"""

from collections.abc import Collection, Iterable
from datetime import date

from zagent.domain.accounts.accounts import Account
from zagent.domain.commitments import (
    Commitment,
    derive_commitments,
    describe_commitment,
    list_overlapping_exclusivities,
)
from zagent.domain.mandates.breaches import Breach
from zagent.domain.mandates.mandate import Mandate
from zagent.domain.terms.brand_names import find_brand_names
from zagent.domain.terms.terms import Terms


def has_restricted_names(mandate: Mandate | None, commitments: Iterable[Commitment]) -> bool:
    """Return whether the brand's messages must be loaded for `list_mention_breaches`."""
    has_competitors = any(commitment.competitors for commitment in commitments)
    return has_competitors or bool(mandate and mandate.banned_brands)


def _list_free_texts(terms: Terms) -> list[str]:
    return [
        *filter(None, (terms.location, terms.territory, terms.non_cash_description)),
        *filter(None, (terms.billing_name, terms.billing_address, terms.sales_code)),
        *filter(None, (terms.category, *(terms.other_clauses or ()))),
        *(deliverable.format for deliverable in terms.deliverables or ()),
    ]


def list_mention_breaches(
    mandate: Mandate | None,
    commitments: Collection[Commitment],
    terms: Terms,
    brand: Account,
    today: date,
    brand_texts: Iterable[str],
) -> list[Breach]:
    """Return a breach for each restricted name in `brand_texts` or the free text of `terms`."""
    deal = derive_commitments(terms, brand.name, brand.id, today)
    restrictions = {
        name: f"which this excludes: {describe_commitment(commitment)}"
        for commitment in list_overlapping_exclusivities(deal, commitments)
        for name in commitment.competitors
    } | dict.fromkeys(mandate.banned_brands if mandate else (), "which you have banned")
    if not restrictions:
        return []
    # A party's name is checked by the ban or conflict itself, and the work cannot promote a
    # competitor that the same terms exclude.
    excluded_names = terms.exclusivity_competitors or () if terms.exclusivity_days else ()
    declared_names = find_brand_names(
        [brand.name, terms.client_name or "", *excluded_names], restrictions
    )
    texts = [brand.legal_details.legal_name, *brand_texts, *_list_free_texts(terms)]
    mentioned_names = find_brand_names(texts, restrictions)
    return [
        Breach(
            code="mentioned_brand",
            text=f"The brand has mentioned {name}, {restriction}. Check who the work is for.",
            subject=name,
        )
        for name, restriction in restrictions.items()
        if name in mentioned_names - declared_names
    ]
