"""Runs a script's invoice statements in a transaction that is always rolled back.

A scripted offer is a demo and has no invoices. For each statement, the deal's history is replayed
through the real billing actions as if it were payable, so no receivable or invoice number remains.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any, NoReturn, cast

from zagent.actions.billing.instalments import create_invoices, draft_due_invoices
from zagent.actions.billing.invoicing import send_invoice
from zagent.actions.billing.issuing import load_current_parties
from zagent.actions.billing.progress import authorize_booking
from zagent.actions.billing.receipts import record_payment
from zagent.actions.billing.sales import add_sales_invoice
from zagent.actions.billing.steps import submit_fulfilment_step
from zagent.actions.core.authorization import Actor
from zagent.actions.core.events import DealAmended, emit_event
from zagent.actions.deals.offers import get_latest_offer
from zagent.domain.billing import fulfilment
from zagent.domain.billing.invoices import Invoice
from zagent.domain.core.errors import NotFoundError
from zagent.domain.core.values import Side
from zagent.domain.deals.offer import Offer, OfferVersion
from zagent.domain.rooms.rooms import Room
from zagent.replay.process import ReplayProcess
from zagent.replay.script import ExpectedInvoice, Step
from zagent.store.billing import payments
from zagent.store.billing.invoices import deal_billings, list_deal_invoices
from zagent.store.billing.sales import list_deal_sales_reports
from zagent.store.core.transaction import Transaction
from zagent.store.deals import offers

TimedStep = tuple[datetime, Step]
_Operation = tuple[datetime, Callable[[], object]]


class _RollbackError(Exception):
    def __init__(self, invoices: list[ExpectedInvoice]) -> None:
        self.invoices = invoices


@dataclass(frozen=True)
class _Simulation:
    tx: Transaction
    room: Room
    offer: Offer
    actors: dict[Side, Actor]

    def iter_stored_operations(self) -> Iterator[_Operation]:
        """Yield the booking, amendments, steps and sales reports that the demo recorded."""
        tx, offer = self.tx, self.offer
        assert offer.booked_at
        approvals = offers.list_approvals(tx, offer.id)
        versions = offers.list_offer_versions(tx, offer.id)
        booked_version = [entry for entry in versions if entry.created_at <= offer.booked_at][-1]
        yield offer.booked_at, partial(self._book_deal, booked_version)
        for version in versions[versions.index(booked_version) + 1 :]:
            times = {
                approval.side: approval.created_at
                for approval in approvals
                if approval.version == version.version
            }
            if len(times) == len(self.actors):
                yield max(times.values()), partial(self._amend_deal, version)
        for milestone in payments.list_milestones(tx, [offer.id]):
            if milestone.side:
                actor, step = self.actors[milestone.side], cast(fulfilment.Step, milestone.what)
                submit_step = partial(submit_fulfilment_step, tx, actor, offer.id)
                yield milestone.created_at, partial(submit_step, step, milestone.note)
        for report in list_deal_sales_reports(tx, offer.id):
            yield report.created_at, partial(add_sales_invoice, tx, offer, report)

    def _book_deal(self, version: OfferVersion) -> None:
        changes = {"version": version.version, "terms": version.terms, "status": "ACCEPTED"}
        offers.offers.update(self.tx, self.offer, is_demo=False, **changes)
        progress = fulfilment.Progress(version.terms.revisions)
        payments.save_progress(self.tx, self.offer.id, progress)
        create_invoices(self.tx, self.offer)

    def _amend_deal(self, version: OfferVersion) -> None:
        previous_terms = self.offer.terms
        offers.offers.update(self.tx, self.offer, version=version.version, terms=version.terms)
        emit_event(self.tx, DealAmended(self.room, self.offer, previous_terms))

    def apply_invoice_step(self, step: Step) -> None:
        position, amount = step.value
        deal_invoices = list_deal_invoices(self.tx, self.offer.id)
        if position > len(deal_invoices):
            raise NotFoundError("invoice")
        arguments = self.tx, self.actors["host"], deal_invoices[position - 1].id
        if step.verb == "payment":
            record_payment(*arguments, amount, f"replay-{step.line}")
        else:
            send_invoice(*arguments)

    def summarize_invoice(self, invoice: Invoice) -> ExpectedInvoice:
        parties = invoice.parties or load_current_parties(self.tx, invoice)
        values: dict[str, Any] = {
            "billing_name": parties.customer.legal_name,
            "billing_email": deal_billings.get_or_raise(self.tx, invoice.offer_id).billing_email,
            "po_number": parties.po_number or None,
        }
        for name in ExpectedInvoice.model_fields.keys() - values:
            values[name] = getattr(invoice, name)
        return ExpectedInvoice.model_construct(**values)


async def simulate_invoices(
    process: ReplayProcess, room_id: str, actors: dict[Side, Actor], steps: Sequence[TimedStep]
) -> list[ExpectedInvoice]:
    """Return the invoices that the room's newest deal would have after the invoice `steps`."""

    def simulate_and_roll_back(tx: Transaction) -> NoReturn:
        offer_id, now = get_latest_offer(tx, actors["host"], room_id).id, tx.now
        access, offer, _ = authorize_booking(tx, actors["host"], offer_id)
        assert offer.booked_at
        simulation = _Simulation(tx, access.room, offer, actors)
        operations = list(simulation.iter_stored_operations())
        operations += [
            (timestamp, partial(simulation.apply_invoice_step, step))
            for timestamp, step in steps
            if timestamp >= offer.booked_at
        ]
        for tx.now, run_operation in sorted(operations, key=lambda operation: operation[0]):
            draft_due_invoices(tx, offer)  # The timer would have run by now.
            run_operation()
        tx.now = now
        draft_due_invoices(tx, offer)
        deal_invoices = list_deal_invoices(tx, offer.id)
        raise _RollbackError([simulation.summarize_invoice(invoice) for invoice in deal_invoices])

    try:
        await process.write(simulate_and_roll_back)
    except _RollbackError as rollback:
        return rollback.invoices
