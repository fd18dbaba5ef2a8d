"""The demo accounts and links that `zagent serve --demo` creates."""

from zagent.actions.accounts.accounts import create_account
from zagent.actions.accounts.credentials import OPERATOR_LINK_LIFETIME, issue_sign_in_link
from zagent.actions.mandates.mandates import store_mandate
from zagent.actions.operations.demo_agency import ensure_demo_agency
from zagent.domain.accounts.accounts import Account, Profile
from zagent.domain.core.values import Role
from zagent.domain.mandates.mandate import Mandate
from zagent.store.accounts import accounts, list_accounts_by_name
from zagent.store.core.transaction import Transaction

DEMO_MANDATE = {
    "currency": "USD",
    "rates": [
        {"format": "instagram_reel", "ask": 280_000, "floor": 200_000},
        {"format": "instagram_story", "ask": 60_000, "floor": 40_000},
        {"format": "tiktok_video", "ask": 240_000, "floor": 170_000},
    ],
    "paid_usage_percent_per_30_days": 25,
    "exclusivity_percent_per_30_days": 20,
    "banned_categories": ["gambling"],
    "max_payment_days": 30,
    "ask_me_above": 5_000_000,
}
_DEMO_PROFILE = Profile(
    bio="A made-up trail runner and film-maker, here so that you can try a deal from both sides.",
    boundaries=("No gambling brands",),
)


def get_or_create_demo_account(tx: Transaction, role: Role) -> Account:
    name = f"Demo {role.title()}"
    for account in list_accounts_by_name(tx, name, role):
        if account.is_demo and not account.deleted_at and not account.is_placeholder:
            return account
    account = create_account(tx, name, role, is_demo=True)
    if role == "talent":
        accounts.update(tx, account, profile=_DEMO_PROFILE)
        store_mandate(tx, account, Mandate.model_validate(DEMO_MANDATE), account.id, "form")
    return account


def build_playground_path(room_id: str | None) -> str:
    return "/z-agent/playground" + (f"?room={room_id}" if room_id else "")


def issue_demo_links(tx: Transaction, room_id: str | None) -> dict[str, str]:
    """Return the demo's URLs by label.

    `room_id` is the scripted room, or None if scripts are disabled.
    """

    def issue_link_for_role(role: Role, next_path: str | None = None) -> str:
        return issue_sign_in_link(
            tx, get_or_create_demo_account(tx, role).id, OPERATOR_LINK_LIFETIME, next=next_path
        )

    public_url, path = tx.settings.public_url, build_playground_path(room_id)
    links = {"Sign in as Demo Operator:": issue_link_for_role("operator", path)}
    if room_id:
        links["It opens this scripted room, where a whole deal plays with no model:"] = (
            public_url + path
        )
    z_link = f"{public_url}/z/{get_or_create_demo_account(tx, 'talent').handle}"
    agency_link = issue_sign_in_link(
        tx, ensure_demo_agency(tx).id, OPERATOR_LINK_LIFETIME, next="/dashboard"
    )
    return links | {
        "Sign in as Demo Agency, which has a roster and deals at each stage:": agency_link,
        "The talent's z-link, where a brand starts (use a private window):": z_link,
        "Sign in as Demo Brand:": issue_link_for_role("brand"),
        "Sign in as Demo Talent (use a private window):": issue_link_for_role("talent"),
    }
