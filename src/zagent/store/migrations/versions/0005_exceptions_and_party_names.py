"""Store the rules that an exception covers, and the parties' names with each offer version."""

import json
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

_offers = sa.table(
    "offers",
    *map(sa.column, ("id", "talent_id", "brand_id", "version", "terms", "booked_at")),
    sa.column("excepted_rules", sa.JSON),
)
_versions = sa.table("offer_versions", *map(sa.column, ("offer_id", "talent_name", "brand_name")))
_approvals = sa.table(
    "approvals", sa.column("offer_id"), sa.column("version"), sa.column("exception", sa.Boolean)
)
_accounts = sa.table("accounts", sa.column("id"), sa.column("name"))
_agreements = sa.table("agreements", sa.column("offer_id"), sa.column("facts"))
_PRICE_RULE_CODES = (
    "no_mandate",
    "below_floor",
    "gift",
    "currency",
    "ask_me_above",
    "payment_days",
)


def upgrade() -> None:
    for table_name, column_name in (("offers", "excepted_rules"), ("drafts", "rule_keys")):
        op.add_column(
            table_name, sa.Column(column_name, sa.JSON(), nullable=False, server_default="[]")
        )
    op.add_column("offers", sa.Column("reported_rules", sa.JSON()))
    op.add_column("drafts", sa.Column("settle_from", sa.BigInteger()))
    op.add_column("drafts", sa.Column("notice", sa.Text(), nullable=False, server_default=""))
    for column_name in ("talent_name", "brand_name"):
        op.add_column(
            "offer_versions", sa.Column(column_name, sa.Text(), nullable=False, server_default="")
        )
    _fill_party_names(op.get_bind())
    _fill_excepted_rules(op.get_bind())


def _fill_party_names(connection: sa.Connection) -> None:
    """Use the names in the stored agreement, which the parties read, or else the current names."""
    for party in ("talent", "brand"):
        current_name = sa.select(_accounts.c.name).where(
            _offers.c.id == _versions.c.offer_id, _accounts.c.id == _offers.c[f"{party}_id"]
        )
        connection.execute(
            _versions.update().values({f"{party}_name": current_name.scalar_subquery()})
        )
    for offer_id, facts_json in connection.execute(sa.select(_agreements)).all():
        facts = json.loads(facts_json)
        names = {key: facts[key] for key in ("talent_name", "brand_name")}
        connection.execute(_versions.update().where(_versions.c.offer_id == offer_id).values(names))


def _list_price_rule_keys(terms: dict[str, Any]) -> list[str]:
    return [
        *(f"{code}:" for code in _PRICE_RULE_CODES),
        *(f"uncovered:{name}" for name, value in terms.items() if value),
        *(f"no_rate:{deliverable['format']}" for deliverable in terms.get("deliverables") or ()),
        *(f"clause:{clause.casefold()}" for clause in terms.get("other_clauses") or ()),
    ]


def _fill_excepted_rules(connection: sa.Connection) -> None:
    """Keep an approved exception for the price, rights and clauses of its terms.

    The rules that were shown are not on record, so a ban or a blackout must be excepted again.
    """
    has_exception = sa.exists().where(
        _approvals.c.offer_id == _offers.c.id,
        _approvals.c.version == _offers.c.version,
        _approvals.c.exception,
    )
    query = sa.select(_offers.c.id, _offers.c.terms).where(
        _offers.c.booked_at.is_(None), has_exception
    )
    for offer_id, terms_json in connection.execute(query).all():
        rule_keys = _list_price_rule_keys(json.loads(terms_json))
        update = _offers.update().where(_offers.c.id == offer_id)
        connection.execute(update.values(excepted_rules=rule_keys))
