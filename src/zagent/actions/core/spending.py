"""Daily model spend limits: per guest, per account and in total."""

import secrets

from zagent.domain.core.runs import Run
from zagent.domain.core.values import Side
from zagent.domain.rooms.rooms import Room
from zagent.store.core import counters
from zagent.store.core.transaction import Transaction

# Fallback token prices, for models whose price is unknown.
INPUT_TOKEN_MICRO_USD, OUTPUT_TOKEN_MICRO_USD = 3, 15
GUEST_BUDGET_FRACTION = 0.5
# The other party can trigger these roles, so each pair of parties has its own budget for them.
_INDIRECT_ROLES = ("wake", "guard", "contract_checker")
_CHARS_PER_TOKEN = 4
_MICRO_USD_PER_USD = 1_000_000
# The total is sharded, so that concurrent turns do not contend for one row lock.
_TOTAL_COUNTER_SHARDS = tuple(f"spend:all:{shard_index}" for shard_index in range(8))


def _get_day_ordinal(tx: Transaction) -> int:
    return tx.now.toordinal()


def _calculate_cost_micro_usd(run: Run) -> int:
    """Return the reported cost of `run`, or an estimate from its token counts."""
    if run.cost_usd is not None:
        return round(run.cost_usd * _MICRO_USD_PER_USD)
    if run.outcome == "error" and run.first_token_ms is None and not run.input_tokens:
        return 0
    input_token_count = run.input_tokens or len(str(run.input)) // _CHARS_PER_TOKEN
    output_token_count = run.output_tokens or len(str(run.output)) // _CHARS_PER_TOKEN
    return input_token_count * INPUT_TOKEN_MICRO_USD + output_token_count * OUTPUT_TOKEN_MICRO_USD


def charge_runs(tx: Transaction, payer_id: str | None, runs: list[Run]) -> None:
    """Add the cost of `runs` to today's total spend and to that of `payer_id`, if given."""
    if amount := sum(map(_calculate_cost_micro_usd, runs)):
        counter_names = [f"spend:{payer_id}"] if payer_id else []
        counters.increment_counters(
            tx,
            [*counter_names, secrets.choice(_TOTAL_COUNTER_SHARDS)],
            amount,
            _get_day_ordinal(tx),
        )


def get_total_usd_spent_today(tx: Transaction) -> float:
    return (
        sum(
            counters.get_counter_totals(
                tx, list(_TOTAL_COUNTER_SHARDS), _get_day_ordinal(tx)
            ).values()
        )
        / _MICRO_USD_PER_USD
    )


def has_model_budget(tx: Transaction, payer_id: str, is_guest: bool = False) -> bool:
    """Return whether both the payer's spend and the total spend are below today's limits.

    Guests stop at a fraction of the total limit, so that anonymous users cannot exhaust it.
    """
    settings, account_counter = tx.settings, f"spend:{payer_id}"
    spend_by_counter = counters.get_counter_totals(
        tx, [account_counter, *_TOTAL_COUNTER_SHARDS], _get_day_ordinal(tx)
    )
    account_limit = settings.guest_usd_per_day if is_guest else settings.account_usd_per_day
    total_limit = settings.total_usd_per_day * (GUEST_BUDGET_FRACTION if is_guest else 1)
    return (
        spend_by_counter.pop(account_counter, 0) < account_limit * _MICRO_USD_PER_USD
        and sum(spend_by_counter.values()) < total_limit * _MICRO_USD_PER_USD
    )


def _is_indirect_call(room: Room, role: str) -> bool:
    return role in _INDIRECT_ROLES and room.visitor_id is not None


def get_payer_id(room: Room, side: Side, role: str = "") -> str:
    """Return the key that is charged for a call of `role` that serves the pane of `side`."""
    if _is_indirect_call(room, role):
        return f"{room.host_id}:{room.visitor_id}"
    return room.get_account_id(side)


def has_pane_model_budget(tx: Transaction, room: Room, side: Side, role: str = "") -> bool:
    is_guest = room.guest and (side == room.sides[-1] or _is_indirect_call(room, role))
    return has_model_budget(tx, get_payer_id(room, side, role), is_guest)
