"""Creating users and making them members of accounts."""

from zagent.domain.accounts.users import MemberRole, Membership, User
from zagent.store.core.columns import generate_id
from zagent.store.core.transaction import Transaction
from zagent.store.users import find_user_by_email, memberships, users


def ensure_user(tx: Transaction, email: str | None, name: str) -> User:
    """Return the user with `email`, creating one named `name` if there is none."""
    existing_user = find_user_by_email(tx, email) if email else None
    return existing_user or users.insert(tx, User(generate_id("us"), email, name, tx.now))


def add_membership(tx: Transaction, account_id: str, user: User, role: MemberRole) -> Membership:
    """Make `user` a member of the account. An existing membership keeps its role."""
    return memberships.get(tx, account_id, user.id) or memberships.insert(
        tx, Membership(account_id, user.id, role, tx.now)
    )
