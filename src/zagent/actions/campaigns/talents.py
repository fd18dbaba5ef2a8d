"""Talent search, for brands."""

from zagent.actions.core.authorization import Actor, require_role
from zagent.domain.core.values import sanitize_text
from zagent.store.campaigns import talent_search
from zagent.store.campaigns.talent_search import TalentListing
from zagent.store.core.paging import Page
from zagent.store.core.transaction import Transaction


def search_talents(tx: Transaction, actor: Actor, query: str, page: int) -> Page[TalentListing]:
    require_role(actor, "brand")
    return talent_search.search_talents(
        tx, sanitize_text(query), page, include_demo_roster=actor.account.is_demo
    )
