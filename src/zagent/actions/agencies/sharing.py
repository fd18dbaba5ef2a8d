"""An agency's public roster page, and its shortlists for one brand."""

import secrets

from zagent.actions.agencies.members import authorize_agency
from zagent.actions.core.authorization import Actor
from zagent.domain.accounts.accounts import Account
from zagent.domain.core.errors import ConflictError, InvalidError, NotFoundError
from zagent.domain.media_kits.rosters import (
    MAX_SHORTLISTS,
    RosterPageSettings,
    Shortlist,
    ShortlistRequest,
    TalentCard,
)
from zagent.store.accounts import accounts, find_account_by_handle
from zagent.store.core.columns import generate_id
from zagent.store.core.paging import Page
from zagent.store.core.transaction import Transaction
from zagent.store.media_kits import rosters


def get_roster_page_settings(tx: Transaction, actor: Actor) -> RosterPageSettings:
    agency = authorize_agency(tx, actor, require_full_scope=False)
    return rosters.load_roster_page_settings(tx, agency.id)


def set_roster_page_settings(
    tx: Transaction, actor: Actor, settings: RosterPageSettings
) -> RosterPageSettings:
    rosters.save_roster_page_settings(tx, authorize_agency(tx, actor).id, settings)
    return settings


def load_roster_page(
    tx: Transaction, actor: Actor | None, handle: str, search: str, page_number: int
) -> tuple[Account, RosterPageSettings, Page[TalentCard]]:
    """Return the roster page of the agency with `handle`. Only it can see an unpublished one."""
    agency = find_account_by_handle(tx, handle)
    settings = rosters.load_roster_page_settings(tx, agency.id) if agency else RosterPageSettings()
    is_own = actor and agency and actor.account.id == agency.id and agency.role == "agency"
    if not (agency and (settings.is_published or is_own)):
        raise NotFoundError("roster")
    return agency, settings, rosters.paginate_talent_cards(tx, agency.id, search, page_number)


def list_shortlists(tx: Transaction, actor: Actor) -> list[Shortlist]:
    return rosters.list_shortlists(tx, authorize_agency(tx, actor).id)


def list_shortlist_candidates(tx: Transaction, actor: Actor) -> list[tuple[str, str, str]]:
    return rosters.list_public_talents(tx, authorize_agency(tx, actor).id)


def create_shortlist(tx: Transaction, actor: Actor, request: ShortlistRequest) -> Shortlist:
    agency = accounts.get_or_raise(tx, authorize_agency(tx, actor).id, lock=True)
    if len(rosters.list_shortlists(tx, agency.id)) >= MAX_SHORTLISTS:
        raise ConflictError(f"An agency may have {MAX_SHORTLISTS} shortlists. Revoke one first.")
    id_by_handle = {
        handle: talent_id for talent_id, handle, _ in rosters.list_public_talents(tx, agency.id)
    }
    handles = dict.fromkeys(handle.lower().removeprefix("@") for handle in request.talents)
    if unknown_handles := [handle for handle in handles if handle not in id_by_handle]:
        raise InvalidError(
            f"Not on your roster with a public profile: {', '.join(unknown_handles)}."
        )
    shortlist = Shortlist(
        generate_id("shl"),
        agency.id,
        secrets.token_urlsafe(18),
        request.brand_name,
        request.note,
        [id_by_handle[handle] for handle in handles],
        tx.now,
    )
    return rosters.shortlists.insert(tx, shortlist)


def revoke_shortlist(tx: Transaction, actor: Actor, shortlist_id: str) -> None:
    agency = authorize_agency(tx, actor)
    shortlist = rosters.shortlists.get(tx, shortlist_id)
    if shortlist is None or shortlist.agency_id != agency.id:
        raise NotFoundError("shortlist")
    rosters.shortlists.delete(tx, shortlist)


def load_shortlist_page(tx: Transaction, token: str) -> tuple[Account, Shortlist, list[TalentCard]]:
    """Return a shortlist with those of its talents whom the agency still represents."""
    shortlist = rosters.find_shortlist(tx, token)
    if shortlist is None:
        raise NotFoundError("shortlist")
    cards = rosters.list_talent_cards(tx, shortlist.agency_id, shortlist.talent_ids)
    return accounts.get_or_raise(tx, shortlist.agency_id), shortlist, cards
