"""Tables and queries for decisions, drafts, dispatches and a guest's deferred effects."""

from collections.abc import Collection
from typing import Any

import sqlalchemy as sa

from zagent.domain.accounts.attribution import Attribution
from zagent.domain.core.values import Side
from zagent.domain.deals.drafts import Decision, DeferredEffect, Dispatch, Draft
from zagent.domain.deals.reply_drafts import PendingReply
from zagent.domain.rooms.rooms import Room
from zagent.domain.terms.terms import Terms
from zagent.store.core import counters
from zagent.store.core.columns import (
    Json,
    ModelJson,
    UtcDateTime,
    define_column,
    define_foreign_key,
    define_nullable_column,
    define_primary_key,
    metadata,
)
from zagent.store.core.rows import RowMapper
from zagent.store.core.transaction import Transaction


def _define_card_table(name: str, *columns: sa.Column[Any]) -> sa.Table:
    return sa.Table(
        name,
        metadata,
        define_primary_key(),
        define_foreign_key("room_id", "rooms"),
        define_column("side"),
        define_foreign_key("account_id", "accounts"),
        define_column("code", sa.Integer),
        define_column("kind"),
        define_column("text"),
        define_nullable_column("terms", ModelJson(Terms)),
        define_column("state"),
        define_nullable_column("answer"),
        define_column("created_at", UtcDateTime),
        *columns,
        sa.Index(None, "room_id", "state"),
        sa.Index(None, "account_id", "state"),
    )


decisions = RowMapper(
    _define_card_table(
        "decisions",
        define_column("data", Json),
        define_nullable_column("attribution", ModelJson(Attribution)),
    ),
    Decision,
)
drafts = RowMapper(
    _define_card_table(
        "drafts",
        define_column("shown_seq", sa.Integer),
        define_nullable_column("offer_version", sa.Integer),
        define_nullable_column("decision_id"),
        define_nullable_column("offer_id"),
        define_column("asset_ids", Json),
        define_nullable_column("dispatch_id"),
        define_column("rule_keys", Json, server_default="[]"),
        define_nullable_column("settle_from", sa.BigInteger),
        define_column("notice", server_default=""),
        define_nullable_column("reply", ModelJson(PendingReply)),
    ),
    Draft,
)
dispatches = RowMapper(
    sa.Table(
        "dispatches",
        metadata,
        define_primary_key(),
        define_foreign_key("room_id", "rooms"),
        define_column("to_side"),
        define_column("kind"),
        define_column("text"),
        define_column("state"),
        define_column("created_at", UtcDateTime),
        define_column("asset_ids", Json),
        define_nullable_column("delivered_seq", sa.Integer),
        define_nullable_column("attribution", ModelJson(Attribution)),
        sa.Index(None, "room_id", "id"),
        sa.Index(None, "room_id", "state", "id"),
    ),
    Dispatch,
)
deferred_effects = RowMapper(
    sa.Table(
        "deferred_effects",
        metadata,
        define_foreign_key("room_id", "rooms", primary_key=True),
        define_primary_key("position", sa.Integer),
        define_column("kind"),
        define_column("data", Json),
    ),
    DeferredEffect,
)

_DECISIONS = decisions.select_by("room_id", "state").order_by(decisions.c.code)
_DRAFTS = drafts.select_by("room_id", "side", "state").order_by(drafts.c.code)
# A released reply is the agent's own message, and passes nothing between the parties.
_RECENT_DISPATCHES = (
    dispatches.select_by("room_id")
    .where(dispatches.c.kind != "reply")
    .order_by(dispatches.c.id.desc())
    .limit(12)
)
_DISPATCHES_BY_STATE = dispatches.select_by("room_id", "state").order_by(dispatches.c.id)
_DEFERRED_EFFECTS = deferred_effects.select_by("room_id").order_by(deferred_effects.c.position)


def generate_reply_code(tx: Transaction, account_id: str) -> int:
    return counters.increment_counter(tx, f"code:{account_id}")


def list_open_decisions(tx: Transaction, room_id: str) -> list[Decision]:
    return decisions.fetch_all(tx, _DECISIONS, room_id=room_id, state="open")


def list_answered_decisions(tx: Transaction, room_id: str) -> list[Decision]:
    return decisions.fetch_all(tx, _DECISIONS, room_id=room_id, state="answered")


def list_open_decisions_for_accounts(
    tx: Transaction, account_ids: list[str] | sa.Select[Any]
) -> list[Decision]:
    conditions = decisions.c.account_id.in_(account_ids), decisions.c.state == "open"
    return decisions.fetch_all(
        tx, decisions.select.where(*conditions).order_by(decisions.c.id).limit(1000)
    )


def list_open_drafts(tx: Transaction, room_id: str, side: Side) -> list[Draft]:
    return drafts.fetch_all(tx, _DRAFTS, room_id=room_id, side=side, state="open")


def list_open_counter_drafts(tx: Transaction, room_ids: Collection[str]) -> list[Draft]:
    query = drafts.select_by("state", "kind").where(drafts.c.room_id.in_(room_ids))
    return drafts.fetch_all(tx, query, state="open", kind="counter")


def list_recent_dispatches(tx: Transaction, room_id: str) -> list[Dispatch]:
    return dispatches.fetch_all(tx, _RECENT_DISPATCHES, room_id=room_id)[::-1]


def list_dispatches_by_state(tx: Transaction, room_id: str, state: str) -> list[Dispatch]:
    return dispatches.fetch_all(tx, _DISPATCHES_BY_STATE, room_id=room_id, state=state)


def list_deferred_effects(tx: Transaction, room_id: str) -> list[DeferredEffect]:
    return deferred_effects.fetch_all(tx, _DEFERRED_EFFECTS, room_id=room_id)


def find_deferred_offer(tx: Transaction, room: Room) -> dict[str, Any] | None:
    effects = list_deferred_effects(tx, room.id) if room.guest else ()
    return next((effect.data for effect in effects if effect.kind == "offer"), None)


def defer_effect(tx: Transaction, room_id: str, kind: Any, data: dict[str, Any]) -> None:
    last_position_query = sa.select(sa.func.max(deferred_effects.c.position)).where(
        deferred_effects.c.room_id == room_id
    )
    deferred_effects.insert(
        tx,
        DeferredEffect(
            room_id, (tx.execute(last_position_query).get_scalar() or 0) + 1, kind, data
        ),
    )


def delete_deferred_effects(tx: Transaction, room_id: str, *kinds: str) -> None:
    conditions = deferred_effects.c.room_id == room_id, deferred_effects.c.kind.in_(kinds)
    tx.execute(deferred_effects.table.delete().where(*conditions))
