"""Placeholder accounts for scripted and playground rooms."""

import hashlib

from zagent.actions.accounts.accounts import build_account
from zagent.domain.accounts.accounts import Account
from zagent.domain.core.values import Role
from zagent.store.accounts import accounts, find_account_by_handle
from zagent.store.core.transaction import Transaction


def get_or_create_placeholder_account(tx: Transaction, name: str, role: Role) -> Account:
    """Return a demo account that has no credentials, with a handle that no user can register."""
    handle = "script_" + hashlib.sha256(f"{role} {name}".encode()).hexdigest()[:16]
    if existing_account := find_account_by_handle(tx, handle):
        return existing_account
    account = build_account(tx, name, role, handle)
    account.is_demo = True
    return accounts.insert(tx, account)
