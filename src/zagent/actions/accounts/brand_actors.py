"""Actors for people on the brand's side whose email address has been verified."""

from zagent.actions.accounts.accounts import create_account
from zagent.actions.core.authorization import Actor
from zagent.actions.core.brand_people import load_brand_people
from zagent.domain.rooms.rooms import Room
from zagent.store.accounts import accounts
from zagent.store.core.transaction import Transaction
from zagent.store.users import find_user_by_email, list_user_accounts, users


def ensure_brand_actor(tx: Transaction, email: str, name: str) -> Actor:
    """Return the user of the verified `email` as their first brand account.

    If they have none, one named `name` is created.
    """
    user = find_user_by_email(tx, email)
    user_accounts = list_user_accounts(tx, user.id) if user else []
    brand = next((account for account in user_accounts if account.role == "brand"), None)
    brand = brand or create_account(tx, name, "brand", email)
    return Actor(brand, user=user or find_user_by_email(tx, email))


def ensure_contact_actor(tx: Transaction, room: Room) -> Actor:
    """Return the room's contact, for an email that their secret reply address authenticated.

    A contact who is not a member acts from an account of their own, never from the brand's.
    """
    contact = load_brand_people(tx, room).contact
    if contact and contact.kind == "cc" and contact.email:
        user = find_user_by_email(tx, contact.email)
        if user and (user_accounts := list_user_accounts(tx, user.id)):
            return Actor(user_accounts[0], user=user)
        return ensure_brand_actor(tx, contact.email, contact.name)
    user = users.get(tx, contact.id) if contact else None
    return Actor(accounts.get_or_raise(tx, room.get_account_id("visitor")), user=user)
