"""Seeded properties of the pure rules that price an amendment and reschedule its invoices."""

from datetime import date
from random import Random
from types import SimpleNamespace

from tests.support.harness import MANDATE, build_terms
from zagent.domain.billing.rescheduling import fit_schedule, plan_billing
from zagent.domain.desk.amendment_pricing import calculate_fee_increase
from zagent.domain.mandates.mandate import Mandate
from zagent.domain.mandates.pricing import calculate_price
from zagent.domain.terms.schedule import Instalment
from zagent.domain.terms.terms import Terms


def test_an_addition_costs_its_agreed_or_list_price_and_never_less_than_its_floor():
    rng = Random(16)
    for _ in range(500):
        rates = [{"format": "instagram_reel", "ask": 280_000, "floor": rng.randrange(280_000)}]
        mandate = Mandate.model_validate(MANDATE | {"rates": rates})
        fee, reel_count, days = rng.randrange(1, 10**6), rng.randint(1, 3), rng.randrange(200)
        booked = Terms.model_validate(build_terms(fee, reel_count, paid_usage_days=days))
        amended = Terms.model_validate(
            build_terms(
                fee, reel_count + rng.randrange(3), paid_usage_days=days + rng.randrange(99)
            )
        )
        old_price, new_price = (calculate_price(mandate, terms) for terms in (booked, amended))
        list_price = new_price.ask - old_price.ask

        increase = calculate_fee_increase(mandate, b"secret", booked, amended)

        assert increase in (list_price, -(-list_price * fee // old_price.ask))
        assert increase >= new_price.floor - old_price.floor


def test_a_removed_right_does_not_pay_for_an_added_one():
    booked = Terms.model_validate(build_terms(448_000, exclusivity_days=90))
    amended = booked.with_changes(exclusivity_days=0, paid_usage_days=30)

    assert calculate_fee_increase(Mandate(**MANDATE), b"secret", booked, amended) == 70_000


def _build_invoice(position, instalment, is_issued):
    return SimpleNamespace(
        kind="instalment",
        position=position,
        is_issued=is_issued,
        status="sent" if is_issued else "scheduled",
        trigger=instalment.trigger,
        trigger_on=instalment.date,
        net_amount=instalment.amount,
        credited_net_amount=0,
        balance=instalment.amount,
    )


def test_the_schedule_and_the_invoices_both_sum_to_the_amended_fee():
    rng = Random(16)
    triggers = [("booking", None), ("date", date(2027, 5, 1)), ("delivery", None)]
    for _ in range(1000):
        schedule = [
            Instalment(amount=rng.randint(1, 999), trigger=trigger, date=day)
            for trigger, day in rng.sample(triggers, rng.randint(1, 3))
        ]
        invoices = [_build_invoice(*item, rng.random() < 0.5) for item in enumerate(schedule)]
        booked_fee, fee = sum(item.amount for item in schedule), rng.randrange(3000)
        billed = sum(invoice.net_amount for invoice in invoices if invoice.is_issued)

        fitted = fit_schedule(schedule, fee, booked_fee, invoices)
        plan = plan_billing(fitted, booked_fee, invoices)

        assert sum(item.amount for item in fitted) == fee
        assert sum(item.amount for item in plan.unbilled_instalments) == max(fee - billed, 0)
        assert sum(amount for _, amount in plan.credits) == max(billed - fee, 0)
        for trigger, _ in triggers:
            amounts = [
                *((row, row.net_amount) for row in invoices if row.is_issued),
                *((row, -amount) for row, amount in plan.credits),
                *((item, item.amount) for item in plan.unbilled_instalments),
                *((item, -item.amount) for item in fitted),
            ]
            assert sum(amount for row, amount in amounts if row.trigger == trigger) == 0
