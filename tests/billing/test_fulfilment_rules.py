from dataclasses import replace
from typing import get_args

import pytest

from zagent.domain.billing.deal_balance import DealBalance, PayableInvoice
from zagent.domain.billing.fulfilment import (
    DisputeRuling,
    Progress,
    Step,
    apply_balance,
    apply_invoice_change,
    apply_ruling,
    apply_step,
    find_pending_step,
    list_allowed_steps,
)
from zagent.domain.core.errors import ConflictError, ForbiddenError

SIDES = ("host", "visitor")
INVOICE_IDS = ("deposit", "balance")


def simulate_invoices(state, next_state, action):
    """Return `next_state` with the balance that the actions give invoices of one unit each."""
    balance, payable = state.balance, state.balance.payable_invoices
    if not balance.has_invoices:
        return apply_balance(next_state, balance)
    is_payment = action in ("confirm-paid", "card-paid")
    if is_payment or (action == "refund" and state.claimed_invoice):
        balance = replace(
            balance,
            payable_invoices=tuple(invoice for invoice in payable if invoice != state.next_invoice),
            received_amount=balance.received_amount + 1,
            held_amount=balance.held_amount + (action == "card-paid"),
        )
    if action in ("card-clearing", "card-failed", "card-paid"):
        balance = replace(balance, clearing_amount=int(action == "card-clearing"))
    if next_state.outcome == "CANCELLED":
        is_returned = action == "confirm-refund" or (action, state.money) == (
            "release",
            "sent_back",
        )
        kept_amount = 0 if is_returned else balance.received_amount - balance.held_amount
        balance = replace(
            balance,
            payable_invoices=tuple(
                PayableInvoice(id, 1, "void") for id in INVOICE_IDS[kept_amount:]
            ),
            received_amount=kept_amount,
            refundable_amount=kept_amount,
            held_amount=0,
            clearing_amount=0,
            has_stripe_refund=balance.has_stripe_refund or bool(balance.held_amount),
        )
    elif next_state.can_release_held_payments and balance.held_amount:
        balance = replace(balance, held_amount=0, has_stripe_payment=True)
    return apply_balance(next_state, balance)


def iter_transitions(state):
    """Yield (actor, action, next state) for each transition from `state`."""
    transitions = [
        (side, step, apply_step(state, side, step))
        for side in SIDES
        for step in list_allowed_steps(state, side)
    ]
    transitions += [
        ("operator", ruling, apply_ruling(state, ruling))
        for ruling in get_args(DisputeRuling)
        if state.disputed_by and (ruling != "void" or state.is_payment_unconfirmed)
    ]
    card_events = {"clearing": ("card-paid", "card-failed")}.get(
        state.money, ("card-paid", "card-clearing") if state.is_payable else ()
    )
    transitions += [("stripe", event, apply_invoice_change(state)) for event in card_events]
    for actor, action, next_state in transitions:
        yield actor, action, simulate_invoices(state, next_state, action)


@pytest.fixture(scope="module")
def transitions_by_state():
    """Every reachable state with its transitions, so properties are checked exhaustively."""
    invoices = tuple(PayableInvoice(id, 1, "sent") for id in INVOICE_IDS)
    pending_states = [
        Progress(limit, balance=DealBalance(bool(invoice_count), invoices[:invoice_count]))
        for invoice_count in (0, 1, 2)
        for limit in (None, 1)
    ]
    graph = {}
    while pending_states:
        if (state := pending_states.pop()) not in graph:
            graph[state] = list(iter_transitions(state))
            pending_states += [next_state for *_, next_state in graph[state]]
    return graph


@pytest.fixture(scope="module")
def all_transitions(transitions_by_state):
    return [
        (state, *transition)
        for state, transitions in transitions_by_state.items()
        for transition in transitions
    ]


def test_every_step_can_be_reached(all_transitions):
    assert {action for _, _, action, _ in all_transitions} >= set(get_args(Step))


def test_only_the_brand_or_the_operator_accepts_work_and_only_that_releases_money(all_transitions):
    for state, actor, _, next_state in all_transitions:
        if state.work != next_state.work == "accepted":
            assert actor in ("visitor", "operator")
        if next_state.money == "released" or next_state.outcome == "COMPLETED":
            assert next_state.work == "accepted"


def test_nobody_cancels_alone_to_keep_the_other_sides_work_or_money(all_transitions):
    for state, actor, _, next_state in all_transitions:
        is_mutual = state.cancel_asked_by not in (None, actor)
        if (
            not state.outcome
            and next_state.outcome == "CANCELLED"
            and actor != "operator"
            and not is_mutual
        ):
            assert state.work == "awaited"
            assert state.money not in ("claimed", "paid") and not state.ever_claimed
            assert state.balance.received_amount == state.balance.held_amount
            assert actor == "host" or state.money in ("free", "unpaid")


def test_a_cancelled_deal_keeps_no_money(transitions_by_state):
    money_states = {state.money for state in transitions_by_state if state.outcome == "CANCELLED"}
    assert money_states == {
        "free",
        "unpaid",
        "claimed",
        "refunded",
        "owed_back",
        "sent_back",
        "returned",
    }


def test_only_the_operator_completes_a_deal_that_is_not_paid_in_full(all_transitions):
    for state, actor, _, next_state in all_transitions:
        if state.status != next_state.status and next_state.status in ("PAID", "COMPLETED"):
            assert actor == "operator" or not next_state.balance.unpaid_amount


def test_an_unconfirmed_payment_can_be_recorded_and_disputed_in_any_state(transitions_by_state):
    for state in transitions_by_state:
        if state.is_payment_unconfirmed and state.money != "clearing":
            assert "confirm-paid" in list_allowed_steps(state, "host")
            assert state.disputed_by or "dispute" in list_allowed_steps(state, "visitor")


def test_a_dispute_holds_the_money_until_it_is_ruled_on_or_withdrawn(all_transitions):
    for state, actor, action, next_state in all_transitions:
        if state.status == "DISPUTED" and actor != "operator" and action != "withdraw-dispute":
            assert next_state.status == "DISPUTED"
            assert next_state.balance.held_amount >= state.balance.held_amount


def test_an_outcome_is_final_and_a_free_deal_stays_free(all_transitions):
    for state, _, _, next_state in all_transitions:
        assert state.outcome in (None, next_state.outcome)
        assert (state.money == "free") == (next_state.money == "free")
        assert next_state.revisions_left is None or next_state.revisions_left >= 0


def test_an_unfinished_deal_always_waits_on_someone(transitions_by_state):
    for state in transitions_by_state:
        if state.is_active and state.money != "clearing":
            assert any(find_pending_step(state, side) for side in SIDES)


def test_a_step_that_is_not_open_is_refused(transitions_by_state):
    for state in transitions_by_state:
        for side in SIDES:
            for step in set(get_args(Step)) - set(list_allowed_steps(state, side)):
                with pytest.raises((ConflictError, ForbiddenError)):
                    apply_step(state, side, step)
