"""The demo agency that `zagent serve --demo` creates: its members, roster and media kits."""

from datetime import timedelta

from zagent.actions.accounts.accounts import create_account
from zagent.actions.accounts.legal_details import set_legal_details
from zagent.actions.accounts.members import rename_user
from zagent.actions.accounts.users import add_membership, ensure_user
from zagent.actions.agencies.import_batches import apply_changes
from zagent.actions.agencies.importing import ReadingOptions, parse_roster_file, prepare_import
from zagent.actions.agencies.members import build_actor_for_talent
from zagent.actions.agencies.sharing import set_roster_page_settings
from zagent.actions.core.authorization import Actor
from zagent.actions.media_kits.media_kits import get_media_kit, set_media_kit
from zagent.actions.operations.demo_deals import backdate_transaction, create_demo_deals
from zagent.domain.accounts.accounts import Account
from zagent.domain.accounts.legal_details import LegalDetails
from zagent.domain.media_kits.media_kit import MediaKit
from zagent.domain.media_kits.rosters import RosterPageSettings
from zagent.store.accounts import accounts, find_account_by_handle, list_accounts_by_name
from zagent.store.core.transaction import Transaction
from zagent.store.users import find_owner

DEMO_AGENCY_NAME = "Demo Agency"
# Nobody has an email address, so there is nobody to notify.
_RATE_CARD = """\
Talent,Manager,Commission %,Headline,IG followers,IG engagement,YouTube subscribers,IG Reel,\
IG Reel floor,YouTube integration,YouTube integration floor,Paid usage %,Exclusivity %,\
Payment terms,Banned categories,Bio
Juno Okafor (demo),Robin,20%,Climbing coach,184K,4.6%,,$3200,$2400,,,25%,20%,Net 30,gambling,\
A made-up climbing coach who films short technique lessons.
Ilse Marrow (demo),Robin,20%,Weeknight cook,96K,5.2%,41K,$1800,$1400,$2600,$2000,25%,15%,Net 30,\
alcohol,A made-up cook with one pan and twenty minutes.
Tobias Wren (demo),Casey,15%,Repairs old electronics,,,320K,,,$5500,$4200,20%,10%,Net 45,crypto,\
A made-up engineer who repairs what others throw away.
"""
_KIT_DETAILS = (
    ("62% women, mostly aged 25 to 34, in the US", "instagram_reel", "Five knots in five days"),
    ("Home cooks aged 25 to 44, in the US and Canada", "instagram_reel", "A week of lunches"),
    ("Hobbyists aged 18 to 44, half in the US", "youtube_integration", "Reviving a 1984 radio"),
)


def ensure_demo_agency(tx: Transaction) -> Account:
    """Return the demo agency. Its roster and deals are created only with the account."""
    for account in list_accounts_by_name(tx, DEMO_AGENCY_NAME, "agency"):
        if account.is_demo and not account.deleted_at:
            return account
    with backdate_transaction(tx, timedelta(days=120)):
        agency = create_account(tx, DEMO_AGENCY_NAME, "agency", is_demo=True)
        actor = Actor(agency, user=find_owner(tx, agency.id))
        rename_user(tx, actor, "Robin Ashby")
        add_membership(tx, agency.id, ensure_user(tx, None, "Casey Lindqvist"), "member")
        actor = Actor(agency, user=find_owner(tx, agency.id))
    talents = _import_talents(tx, actor)
    for talent, details in zip(talents, _KIT_DETAILS, strict=True):
        _complete_talent(tx, build_actor_for_talent(actor, talent.handle), *details)
    introduction = "Three made-up creators, here so that you can look around."
    set_roster_page_settings(
        tx, actor, RosterPageSettings(is_published=True, introduction=introduction)
    )
    create_demo_deals(tx, actor, talents)
    return agency


def _import_talents(tx: Transaction, actor: Actor) -> list[Account]:
    roster = parse_roster_file("demo.csv", _RATE_CARD.encode(), ReadingOptions(currency="USD"))
    talents = []
    prepared = prepare_import(tx, actor, roster)
    apply_changes(tx, actor, prepared.changes)
    for change in prepared.plan.created:
        talent = find_account_by_handle(tx, change.values["handle"])
        assert talent
        accounts.update(tx, talent, is_demo=True)
        talents.append(talent)
    return talents


def _complete_talent(
    tx: Transaction, actor: Actor, audience: str, format_name: str, work_title: str
) -> None:
    package = {
        "name": "Launch",
        "deliverables": [{"format": format_name, "quantity": 2}],
        "paid_usage_days": 30,
        "publishes_price": True,
    }
    fields = {
        "audience": audience,
        "past_work": [{"title": work_title, "brand": "Fernhollow (demo)", "result": "210K views"}],
        "brands": ["Fernhollow (demo)", "Quillmoor (demo)"],
        "packages": [package],
    }
    set_media_kit(tx, actor, MediaKit.model_validate(dict(get_media_kit(tx, actor)) | fields))
    set_legal_details(tx, actor, LegalDetails(address="1 Example Street, Exampleton"))
