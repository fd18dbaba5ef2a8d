"""Random deals through the real actions and store, checked against `reference_accounts`.

`BILLING_EXAMPLES=300 pytest tests/billing/test_stateful_billing.py` runs more examples.
"""

import os
from collections import Counter, defaultdict
from datetime import timedelta
from itertools import count, pairwise
from random import Random

import pytest
from hypothesis import Phase, note, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from tests.billing.reference_accounts import (
    DECIMALS_BY_CURRENCY,
    ExpectedDeal,
    calculate_balance,
    calculate_billed_net,
    calculate_paid_net,
    calculate_percent,
    sum_column,
)
from tests.promises.in_process_app import InProcessApp
from tests.support.harness import START_TIME
from zagent.actions.accounts.accounts import create_account
from zagent.actions.agencies import consent, members
from zagent.actions.agreements.reading import get_agreement
from zagent.actions.billing import invoicing, receipts, sales, statements, transfers
from zagent.actions.billing.commission import find_deal_commission
from zagent.actions.billing.steps import submit_fulfilment_step
from zagent.actions.core.authorization import Actor, authorize_room
from zagent.actions.deals.amendments import amend_offer
from zagent.actions.deals.approvals import approve_offer
from zagent.actions.deals.offers import get_latest_offer
from zagent.actions.deals.written_offers import OfferOptions, write_offer
from zagent.actions.queries.billing import load_payment_overview
from zagent.actions.queries.invoices import load_invoice_detail
from zagent.actions.queries.receivables import load_receivables
from zagent.actions.rooms.rooms import create_room
from zagent.domain.accounts.commission import CommissionFields
from zagent.domain.billing.sales import PeriodSales
from zagent.domain.core.errors import ProblemError
from zagent.domain.terms.terms import Terms
from zagent.store.accounts import accounts

EXAMPLE_COUNT = int(os.environ.get("BILLING_EXAMPLES", "6"))
STEP_COUNT = 50
_TAX_PERCENTS = (0, 5, 7.7, 8.875, 20)
_MUTABLE_INVOICE_COLUMNS = (
    *("status", "paid_amount", "credited_net_amount", "credited_tax_amount"),
    *("sent_at", "emailed_to", "email_error"),
)
_ACTION_WEIGHTS = {
    "book_deal": 2,
    "send_invoice": 4,
    "record_payment": 6,
    "confirm_payment": 2,
    "reverse_payment": 2,
    "credit_invoice": 2,
    "amend_deal": 7,
    "report_sales": 4,
    "withdraw_sales": 2,
    "deliver_work": 5,
    "cancel_deal": 2,
    "refund_overpayment": 4,
    "record_transfer": 2,
    "advance_clock": 2,
}


def _create_claimed_account(tx, name, role):
    return accounts.update(tx, create_account(tx, name, role), claimed=True).id


class BillingStateMachine(RuleBasedStateMachine):
    """One talent, agency and brand. An action returns a label if it changed something."""

    def __init__(self, label_counts):
        super().__init__()
        self.app, self.label_counts = InProcessApp(None), label_counts
        self.talent = self.app.write(_create_claimed_account, "Mara Vale", "talent")
        self.brand = self.app.write(_create_claimed_account, "Northwind", "brand")
        self.agency = self.app.write(_create_claimed_account, "Harbor", "agency")
        self.client_ids = map(str, count())
        self.deals, self.issued_invoices, self.statuses = [], {}, {}
        self.transferred_by_currency, self.months = Counter(), set()
        self.act = self.app.run_as_account
        self.act(self.agency, members.request_consent, "mara-vale", CommissionFields())

    def teardown(self):
        self.app.close()

    @property
    def today(self):
        return self.app.process.clock.now().date()

    @property
    def month(self):
        return f"{self.today:%Y-%m}"

    @initialize(seed=st.integers(0, 2**32))
    def start_run(self, seed):
        self.random = Random(seed)
        self.deal = None
        self.book_deal()

    @rule(seed=st.integers(0, 2**32))
    def run_action(self, seed):
        self.random.seed(self.random.getrandbits(64) + seed)
        label = None
        while not label:
            [name] = self.random.choices([*_ACTION_WEIGHTS], _ACTION_WEIGHTS.values())
            self.deal = self.random.choice([*self.deals[-2:], self.deals[-1]])
            label = getattr(self, name)()
        note(f"deal {self.deals.index(self.deal)}: {label}")
        self.label_counts[label] += 1
        self.app.wait_until_idle()

    def list_rows(self, table, deal=None):
        query = f"select * from {table} where offer_id = ? order by rowid"
        return self.app.query_rows(query, (deal or self.deal).id)

    def load_offer(self, deal=None):
        return self.app.query_rows("select * from offers where id = ?", (deal or self.deal).id)[0]

    def choose_row(self, table, predicate):
        rows = [row for row in self.list_rows(table) if predicate(row)]
        return self.random.choice(rows) if rows else None

    def choose_amount(self, limit):
        return self.random.choice([1, limit, limit, *self.random.choices(range(1, limit + 1), k=3)])

    def assert_rejected(self, code, account_id, action, *args):
        with pytest.raises(ProblemError) as raised:
            self.act(account_id, action, *args)
        assert raised.value.code == code

    def submit_step(self, account_id, step):
        self.act(account_id, submit_fulfilment_step, self.deal.id, step, next(self.client_ids))

    def is_open(self):
        return self.load_offer().status not in ("COMPLETED", "CANCELLED")

    def build_schedule(self, fee):
        boundaries = sorted({0, fee, *self.random.choices(range(fee), k=self.random.randint(1, 3))})
        schedule = []
        for start, end in pairwise(boundaries):
            trigger = self.random.choice(["booking", "delivery", "date"])
            day = self.today + timedelta(self.random.randint(1, 50)) if trigger == "date" else None
            schedule.append({"amount": end - start, "trigger": trigger, "date": day})
        return schedule

    def book_deal(self):
        choose = self.random.choice
        self.advance_clock(1)  # An agency's requests for a higher commission have a daily limit.
        commission = {
            "commission_percent": choose([0, 12.5, 17.3333, 20]),
            "collects_payments": choose([False, True]),
        }
        if not self.deals:
            self.act(self.talent, consent.grant_consent, "harbor", consent.Powers())
        self.act(self.agency, members.set_commission, "mara-vale", CommissionFields(**commission))
        self.act(self.talent, consent.grant_consent, "harbor", consent.Powers(**commission))
        fee = self.random.randint(3, choose([40, 9_999, 9_999_999]))
        agreed = {
            "currency": choose([*DECIMALS_BY_CURRENCY]),
            "fee": fee,
            "tax_percent": choose(_TAX_PERCENTS),
            "sales_commission_percent": choose([0, 2.5, 10]),
            "cancellation_fee_percent": choose([0, 33.3, 50, 100]),
        }
        timing = choose(
            [
                {},
                {"payment_schedule": self.build_schedule(fee)},
                {"payment_schedule": self.build_schedule(fee)},
                {"retainer": {"months": 3}, "starts_on": self.today + timedelta(choose([0, 9]))},
            ]
        )
        work = {"deliverables": [{"format": "instagram_reel", "quantity": 1}], "category": "tea"}
        work |= {"paid_usage_days": 0, "exclusivity_days": 0}
        due = {} if "retainer" in timing else {"due_on": self.today + timedelta(300)}
        terms = Terms.model_validate(agreed | timing | work | due)

        def book_offer(tx):
            talent, brand = (accounts.get_or_raise(tx, key) for key in (self.talent, self.brand))
            room = create_room(tx, "deal", talent, brand)
            write_offer(tx, authorize_room(tx, Actor(talent), room.id), terms, OfferOptions())
            offer = get_latest_offer(tx, Actor(talent), room.id)
            for account in (talent, brand):
                approve_offer(tx, Actor(account), offer.id, offer.version, True)
            return offer.id

        note(f"{agreed | timing | commission}")
        self.deal = ExpectedDeal(self.app.write(book_offer), *agreed.values(), *commission.values())
        self.deal.net_by_kind["instalment"] = fee
        self.deals.append(self.deal)
        return f"booked in {self.deal.currency}"

    def send_invoice(self):
        if invoice := self.choose_row("invoices", lambda row: row.status in ("scheduled", "draft")):
            self.act(self.talent, invoicing.send_invoice, invoice.id)
        return invoice and "sent"

    def record_payment(self):
        def calculate_limit(row):
            void_limit = row.net_amount + row.tax_amount - row.paid_amount
            return void_limit if row.status == "void" else calculate_balance(row)

        if not (invoice := self.choose_row("invoices", lambda row: calculate_limit(row) > 0)):
            return None
        limit, request = calculate_limit(invoice), (receipts.record_payment, invoice.id)
        self.assert_rejected("overpayment", self.talent, *request, limit + 1, "rejected")
        amount = self.choose_amount(limit)
        self.act(self.talent, *request, amount, next(self.client_ids))
        self.deal.cash_by_month[self.month] += amount
        return "paid after cancellation" if self.deal.is_cancelled else "paid"

    def confirm_payment(self):
        invoices = [row for row in self.list_rows("invoices") if calculate_balance(row) > 0]
        if not invoices:
            return None
        invoice = min(invoices, key=lambda row: ("sent", "draft", "scheduled").index(row.status))
        self.submit_step(self.brand, "mark-paid")
        self.submit_step(self.talent, "confirm-paid")
        self.deal.cash_by_month[self.month] += calculate_balance(invoice)
        return "marked and confirmed"

    def reverse_payment(self):
        overview = self.app.read_as_account(self.talent, load_payment_overview, self.deal.id)
        if not overview.reversible_payments:
            return None
        payment = self.random.choice(overview.reversible_payments)
        for _ in range(2):
            self.act(self.talent, receipts.reverse_payment, payment.invoice_id, payment.id)
        self.deal.cash_by_month[f"{payment.received_on:%Y-%m}"] -= payment.amount
        return "reversed"

    def credit_invoice(self):
        if not (invoice := self.choose_row("invoices", lambda row: row.status in ("sent", "paid"))):
            return None
        amount = self.choose_amount(calculate_billed_net(invoice))
        request = invoicing.CreditRequest(net_amount=amount, reason="Discount")
        self.act(self.talent, invoicing.credit_invoice, invoice.id, request, next(self.client_ids))
        self.deal.net_by_kind[invoice.kind] -= amount
        self.deal.has_manual_credit |= invoice.kind == "instalment"
        return "credited"

    def amend_deal(self):
        if not self.is_open():
            return None
        deal, offer = self.deal, self.load_offer()
        fee = self.random.choice(
            [deal.fee + 1, *(self.random.randint(3, deal.fee * factor) for factor in (1, 3))]
        )
        if fee == deal.fee:
            return None
        changes = {"fee": fee} | self.random.choice(
            [
                *[{}] * 3,
                {"payment_schedule": self.build_schedule(fee)},
                {"tax_percent": self.random.choice(_TAX_PERCENTS)},
            ]
        )
        is_billed = any(invoice.number for invoice in self.list_rows("invoices"))
        note(f"{changes}")
        request = deal.id, offer.version, Terms.model_validate(changes), next(self.client_ids)
        version = self.act(self.talent, amend_offer, *request).amendment.version
        for account_id in (self.talent, self.brand):
            self.act(account_id, approve_offer, deal.id, version, True)
        label = f"amended {'up' if fee > deal.fee else 'down'}, billed: {is_billed}"
        deal.net_by_kind["instalment"] = max(deal.net_by_kind["instalment"] + fee - deal.fee, 0)
        deal.is_amended = True
        deal.fee, deal.tax_percent = fee, changes.get("tax_percent", deal.tax_percent)
        return label

    def report_sales(self):
        deal, client_id = self.deal, next(self.client_ids)
        if not deal.sales_percent or (deal.is_cancelled and not deal.is_delivered):
            return None
        day = START_TIME.date() - timedelta(int(client_id))  # No two periods overlap.
        amount = self.random.randint(0, deal.fee * 5)
        period = PeriodSales(starts_on=day, ends_on=day, sales_amount=amount)
        self.act(self.brand, sales.report_sales, deal.id, period, client_id)
        deal.net_by_kind["sales_commission"] += calculate_percent(amount, deal.sales_percent)
        return "reported sales"

    def withdraw_sales(self):
        draft_ids = {row.id for row in self.list_rows("invoices") if row.status == "draft"}
        if report := self.choose_row("sales_reports", lambda row: row.invoice_id in draft_ids):
            self.act(self.brand, sales.withdraw_sales_report, report.id)
            self.deal.net_by_kind["sales_commission"] -= report.share_amount
        return report and "withdrew sales"

    def deliver_work(self):
        deal = self.deal
        if deal.is_accepted or not self.is_open():
            return None
        if deal.is_delivered:
            self.submit_step(self.brand, "complete")
            deal.is_accepted = True
            return "accepted"
        if "retainer" in self.load_offer().terms:
            self.advance_clock(72)  # A retainer cannot be delivered before its last month.
        self.submit_step(self.talent, "deliver")
        deal.is_delivered = True
        return "delivered"

    def cancel_deal(self):
        if not self.is_open():
            return None
        deal, (requester, other) = self.deal, self.random.sample([self.talent, self.brand], 2)
        if "cancel" in self.app.read_as_account(requester, load_payment_overview, deal.id).steps:
            self.submit_step(requester, "cancel")
        else:
            self.submit_step(requester, "request-cancellation")
            self.submit_step(other, "agree-cancellation")
        fee = calculate_percent(deal.fee, deal.cancellation_percent) * (requester == self.brand)
        sales_share = deal.net_by_kind["sales_commission"] if deal.is_delivered else 0
        deal.net_by_kind = Counter(cancellation_fee=fee, sales_commission=sales_share)
        deal.is_cancelled = True
        return "cancelled with a fee" if fee else "cancelled"

    def refund_overpayment(self):
        amount = -sum(min(calculate_balance(row), 0) for row in self.list_rows("invoices"))
        if amount:
            self.submit_step(self.talent, "mark-refunded")
            self.submit_step(self.brand, "confirm-refund")
            self.deal.cash_by_month[self.month] -= amount
        return amount and "refunded"

    def calculate_agency_balance(self, currency):
        """Return what the agency owes the talent."""
        return -self.transferred_by_currency[currency] + sum(
            deal.cash_by_month.total() * deal.is_collected
            - deal.calculate_commission(self.list_rows("invoices", deal))
            for deal in self.deals
            if deal.currency == currency
        )

    def record_transfer(self):
        currency = self.deal.currency
        if not (balance := self.calculate_agency_balance(currency)):
            return None
        kind, amount = "payout" if balance > 0 else "commission", self.choose_amount(abs(balance))
        transfer = transfers.NewTransfer(
            kind=kind, amount=amount, currency=currency, client_id=next(self.client_ids)
        )
        request = self.agency, transfers.record_transfer, "mara-vale"
        excessive_transfer = transfer.model_copy(update={"amount": abs(balance) + 1})
        self.assert_rejected("exceeds_balance", *request, excessive_transfer)
        self.act(*request, transfer)
        self.transferred_by_currency[currency] += amount if balance > 0 else -amount
        return f"transferred {kind}"

    def advance_clock(self, day_count=None):
        process = self.app.process
        end_time = process.clock.now() + timedelta(day_count or self.random.randint(1, 30))
        self.app.run(process.advance_clock_to(end_time))
        return "advanced the clock"

    @invariant()
    def check_records(self):
        clock = self.app.process.clock
        clock.set(clock.now() + timedelta(seconds=61))  # Resets the per-minute rate limits.
        self.months.add(self.month)
        for deal in self.deals[-2:]:  # No action applies to an older deal.
            self.check_deal(deal)
        self.check_numbers()
        self.app.run(self.app.process.read(self.check_views))

    def check_deal(self, deal):
        invoices, payments = (self.list_rows(t, deal) for t in ("invoices", "invoice_payments"))
        deal.check_invoices(invoices, self.list_rows("credit_notes", deal), payments, self.today)
        deal.check_money(invoices, payments, self.list_rows("ledger", deal))
        status = deal.derive_status(invoices, self.statuses.get(deal.id))
        assert self.load_offer(deal).status == status
        self.statuses[deal.id] = status
        for invoice in invoices:
            assert invoice.issuer_id == (self.agency if deal.is_collected else self.talent)
            if invoice.number or invoice.id in self.issued_invoices:
                content = invoice | dict.fromkeys(_MUTABLE_INVOICE_COLUMNS)
                assert self.issued_invoices.setdefault(invoice.id, content) == content

    def check_numbers(self):
        sequences = defaultdict(list)
        for row in self.app.query_rows(
            "select issuer_id, number from invoices where number is not null union all "
            "select issuer_id, c.number from credit_notes c join invoices i on i.id = invoice_id"
        ):
            prefix, _, suffix = row.number.rpartition("-")
            sequences[row.issuer_id, prefix].append(int(suffix))
        for numbers in sequences.values():
            assert sorted(numbers) == list(range(1, len(numbers) + 1))

    def check_views(self, tx):
        talent, agency, brand = (
            Actor(accounts.get_or_raise(tx, key)) for key in (self.talent, self.agency, self.brand)
        )
        self.check_brand_views(tx, brand, self.deal)
        expected_receivables = Counter()
        for invoice in self.app.query_rows("select * from invoices where status = 'sent'"):
            expected_receivables[invoice.currency] += calculate_balance(invoice)
        for actor in (talent, agency):
            totals = load_receivables(tx, actor).totals
            assert {total.currency: total.balance for total in totals} == expected_receivables
            self.check_statements(tx, actor)

    def check_brand_views(self, tx, brand, deal):
        invoices = self.list_rows("invoices", deal)
        agreement = get_agreement(tx, brand, deal.id)
        deal.check_agreement(self.load_offer(deal).terms, agreement.text, invoices)
        overview = load_payment_overview(tx, brand, deal.id)
        balances = [calculate_balance(invoice) for invoice in invoices]
        assert overview.total_amount == sum(balances) + deal.cash_by_month.total()
        assert overview.progress.balance.unpaid_amount == sum(max(b, 0) for b in balances)
        assert overview.progress.balance.refundable_amount == sum(max(-b, 0) for b in balances)
        details = [load_invoice_detail(tx, brand, invoice.id) for invoice in invoices]
        for invoice, detail in zip(invoices, details, strict=True):
            printed_amounts = deal.parse_amounts("{}", repr(detail.document).replace("\\xa0", " "))
            assert {invoice.net_amount, invoice.net_amount + invoice.tax_amount} <= {
                *printed_amounts
            }
        assert find_deal_commission(tx, brand, deal.id) is None
        view_text = repr((overview, details, agreement.text)).lower()
        assert "commission" not in view_text.replace("sales_commission", "").replace(
            "sales commission", ""
        )

    def check_statements(self, tx, actor):
        lines_by_month = {
            month: {
                line.currency: line
                for line in statements.load_statement_summary(tx, actor, month).lines
            }
            for month in sorted(self.months)
        }
        for currency in {deal.currency for deal in self.deals}:
            deals = [deal for deal in self.deals if deal.currency == currency]
            balance = tax = commission = 0
            for month, lines in lines_by_month.items():
                expected_cash = sum(deal.cash_by_month[month] for deal in deals)
                if not (line := lines.get(currency)):
                    assert (balance, expected_cash) == (0, 0)
                    continue
                assert (line.opening_balance, line.received_amount) == (balance, expected_cash)
                balance, tax = line.closing_balance, tax + line.tax_amount
                commission += line.commission_amount
            assert balance == self.calculate_agency_balance(currency)
            for deal in deals:
                invoices = self.list_rows("invoices", deal)
                tax -= sum_column(invoices, "paid_amount") - sum(map(calculate_paid_net, invoices))
                commission -= deal.calculate_commission(invoices)
            assert (tax, commission) == (0, 0)


@pytest.mark.timeout(EXAMPLE_COUNT * 20)
def test_offer_agreement_invoices_ledger_and_statements_agree_to_the_minor_unit():
    label_counts = Counter()
    options = settings(
        max_examples=EXAMPLE_COUNT, stateful_step_count=STEP_COUNT, phases=[Phase.generate]
    )

    run_state_machine_as_test(lambda: BillingStateMachine(label_counts), settings=options)

    expected_labels = [
        *(f"booked in {currency}" for currency in DECIMALS_BY_CURRENCY),
        *(f"amended {way}, billed: {flag}" for way in ("up", "down") for flag in (False, True)),
        *("sent", "paid", "reversed", "credited", "reported sales", "delivered", "refunded"),
        *("cancelled with a fee", "paid after cancellation"),
        *("transferred payout", "transferred commission"),
    ]
    assert [label for label in expected_labels if not label_counts[label]] == []
