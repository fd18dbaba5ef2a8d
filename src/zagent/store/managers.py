"""Queries for the agency users who manage talents."""

import sqlalchemy as sa

from zagent.domain.accounts.accounts import Grant
from zagent.domain.accounts.users import User
from zagent.store.accounts import grants
from zagent.store.core.transaction import Transaction
from zagent.store.users import OWNERS_FIRST, memberships, users

MANAGER_ID = sa.func.coalesce(
    grants.c.manager_id,
    sa.select(memberships.c.user_id)
    .where(memberships.c.account_id == grants.c.agency_id)
    .order_by(*OWNERS_FIRST, memberships.c.user_id)
    .limit(1)
    .correlate(grants.table)
    .scalar_subquery(),
)
"""The manager of a row of `grants`: the assigned user, or else the agency's first owner."""

_IS_ACTIVE_FOR_TALENT = grants.c.talent_id == sa.bindparam("talent_id"), grants.c.status == "active"
_MANAGERS = (
    users.select.join_from(users.table, grants.table, users.c.id == MANAGER_ID)
    .where(*_IS_ACTIVE_FOR_TALENT)
    .order_by(users.c.id)
)
_USER_GRANT = (
    grants.select.join(memberships.table, memberships.c.account_id == grants.c.agency_id)
    .where(*_IS_ACTIVE_FOR_TALENT, memberships.c.user_id == sa.bindparam("user_id"))
    .order_by(
        sa.case((memberships.c.user_id == grants.c.manager_id, 0), else_=1), grants.c.agency_id
    )
    .limit(1)
)


def list_managers(tx: Transaction, talent_id: str) -> list[User]:
    """Return the talent's manager at each agency that has an active grant."""
    return users.fetch_all(tx, _MANAGERS, talent_id=talent_id)


def find_user_grant(tx: Transaction, talent_id: str, user_id: str) -> Grant | None:
    """Return the active grant through which an agency's member can act for the talent."""
    return grants.fetch_first(tx, _USER_GRANT, talent_id=talent_id, user_id=user_id)


def set_manager(tx: Transaction, agency_id: str, talent_id: str, user_id: str) -> None:
    # This changes no access, so it avoids the exclusive lock that `grants.update` takes.
    conditions = grants.c.agency_id == agency_id, grants.c.talent_id == talent_id
    tx.execute(grants.table.update().where(*conditions).values(manager_id=user_id))


def unassign_manager(tx: Transaction, agency_id: str, user_id: str) -> None:
    conditions = grants.c.agency_id == agency_id, grants.c.manager_id == user_id
    tx.execute(grants.table.update().where(*conditions).values(manager_id=None))


def list_user_talent_ids(tx: Transaction, agency_id: str, user_id: str) -> list[str]:
    """Return the talents on the agency's roster of whose accounts the user is a member."""
    query = (
        sa.select(grants.c.talent_id)
        .join_from(grants.table, memberships.table, memberships.c.account_id == grants.c.talent_id)
        .where(grants.c.agency_id == agency_id, grants.c.status == "active")
        .where(memberships.c.user_id == user_id)
    )
    return list(tx.execute(query.order_by(grants.c.talent_id)).list_scalars())
