from datetime import date

from hypothesis import given
from hypothesis import strategies as st

from zagent.domain.billing.schedule import calculate_net_amount, calculate_tax, derive_instalments
from zagent.domain.terms.terms import Terms


@given(st.integers(0, 10**13), st.integers(0, 100_000))
def test_the_net_amount_inverts_the_tax(net_amount, tax_thousandths):
    tax_percent = tax_thousandths / 1000
    gross_amount = net_amount + calculate_tax(net_amount, tax_percent)

    assert calculate_net_amount(gross_amount, tax_percent) == net_amount


@given(st.integers(1, 10**9), st.integers(2, 60), st.dates(date(2027, 1, 1), date(2030, 1, 1)))
def test_a_retainer_s_instalments_sum_to_the_fee_in_distinct_months(fee, months, starts_on):
    instalments = derive_instalments(
        Terms(fee=fee, retainer={"months": months}, starts_on=starts_on)
    )

    assert sum(instalment.amount for instalment in instalments) == fee
    assert len({f"{instalment.date:%Y-%m}" for instalment in instalments}) == min(fee, months)
