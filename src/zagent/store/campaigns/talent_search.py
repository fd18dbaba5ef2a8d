"""Searches talents by their public profile."""

from dataclasses import dataclass

import sqlalchemy as sa

from zagent.domain.accounts.accounts import Profile
from zagent.domain.accounts.handles import derive_handle
from zagent.store.accounts import IS_MANAGED, accounts
from zagent.store.core.paging import Page, paginate_query
from zagent.store.core.transaction import Transaction

MAX_WORDS = 8
_PAGE_SIZE = 24


@dataclass(frozen=True)
class TalentListing:
    """Only the public fields that the talent's z-link shows."""

    name: str
    handle: str
    profile: Profile
    is_demo: bool


def search_talents(
    tx: Transaction, search_text: str, page_number: int, *, include_demo_roster: bool = False
) -> Page[TalentListing]:
    """Return a page of talents whose name, handle or bio has each search word, sorted by name."""
    as_json = sa.cast if tx.is_postgres else sa.type_coerce
    bio = as_json(accounts.c.profile, sa.JSON)["bio"].as_string()
    text = accounts.c.name + " " + bio
    public_columns = accounts.c["name", "handle", "profile", "is_demo"]
    query = sa.select(*public_columns).where(
        accounts.c.role == "talent", accounts.c.deleted_at.is_(None)
    )
    # Excludes placeholder accounts.
    query = query.where(~accounts.c.handle.contains("_", autoescape=True))
    query = query.where(IS_MANAGED, accounts.c.is_published)
    if not include_demo_roster:
        query = query.where(~accounts.c.is_demo | accounts.c.claimed)
    for word in search_text.split()[:MAX_WORDS]:
        # SQLite ignores case for ASCII letters only.
        spellings = {word.lower()} if word.isascii() else {word, word.lower(), word.capitalize()}
        matches = [text.icontains(spelling, autoescape=True) for spelling in sorted(spellings)]
        if sum(map(str.isalnum, word)) > 1:
            matches.append(accounts.c.handle.contains(derive_handle(word)))
        query = query.where(sa.or_(*matches))
    page = paginate_query(
        tx, query.order_by(accounts.c.name, accounts.c.id), page_number, _PAGE_SIZE
    )
    return page.with_items(TalentListing(*row) for row in page.items)
