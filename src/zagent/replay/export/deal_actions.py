"""Exports written offers, amendments, live work, sales reports and invoices as script steps."""

from collections.abc import Iterator
from datetime import UTC, datetime, time

from zagent.domain.billing.sales import PeriodSales
from zagent.domain.deals.offer import Offer, OfferVersion
from zagent.replay.export.formatting import ArgumentFormatter, StatementBlock
from zagent.replay.export.history import RoomHistory

_OPTIONS_BY_FORM_LABEL = {"Offer": "", "Signed elsewhere": " signed"}


def _export_written_offers(
    history: RoomHistory, formatter: ArgumentFormatter
) -> Iterator[StatementBlock]:
    versions_by_time = {version.created_at: version for version in history.versions}
    for message in history.messages:
        option = _OPTIONS_BY_FORM_LABEL.get(message.text.partition(":")[0])
        version = versions_by_time.get(message.created_at)
        if (message.side, message.kind) == ("host", "form") and version and option is not None:
            statement = f"@write-offer {formatter.format_json(version.terms)}{option}"
            yield StatementBlock(message.created_at, [statement])


def _list_amendments(history: RoomHistory, offer: Offer) -> list[OfferVersion]:
    return [
        version
        for version in history.versions
        if version.offer_id == offer.id and offer.booked_at and version.created_at > offer.booked_at
    ]


def _export_work(history: RoomHistory, offer: Offer) -> Iterator[StatementBlock]:
    """Yield the live items and sales reports. A link is left out, since it names the talent."""
    assert offer.booked_at
    # Only the day of a publication is stored, and an amendment may have added its item.
    terms_final_at = max(
        [offer.booked_at]
        + [entry.created_at for entry in history.approvals if entry.offer_id == offer.id]
    )
    for item in history.items:
        if item.live_on:
            live_at = max(terms_final_at, datetime.combine(item.live_on, time(), UTC))
            timestamp = min(live_at, offer.updated_at) if offer.status == "COMPLETED" else live_at
            yield StatementBlock(timestamp, [f"@live {item.format}"])
    for report in history.sales_reports:
        sales = PeriodSales.model_validate(report, from_attributes=True).model_dump_json()
        yield StatementBlock(report.created_at, [f"@sales {report.reported_by} {sales}"])


def _export_invoice_actions(history: RoomHistory) -> Iterator[StatementBlock]:
    """Yield sends and payments, unless the deal has a correction, which has no statement."""
    if any(invoice.status == "void" or invoice.credited_amount for invoice in history.invoices):
        return
    if any(payment.amount < 0 for payment in history.payments):
        return
    positions = {invoice.id: position for position, invoice in enumerate(history.invoices, 1)}
    for invoice in history.invoices:
        if invoice.sent_at:
            yield StatementBlock(invoice.sent_at, [f"@send-invoice {positions[invoice.id]}"])
    for payment in history.payments:
        statement = f"@payment {positions[payment.invoice_id]} {payment.amount}"
        yield StatementBlock(payment.created_at, [statement])


def export_offer_versions(
    history: RoomHistory, formatter: ArgumentFormatter
) -> Iterator[StatementBlock]:
    """Yield the offers that the talent's side wrote, and every amendment."""
    yield from _export_written_offers(history, formatter)
    for offer in history.offers:
        for version in _list_amendments(history, offer):
            # Only the talent's side can set the fee, and the desk would price it differently.
            statement = f"@amend host {formatter.format_json(version.terms)}"
            yield StatementBlock(version.created_at, [statement])


def export_fulfilment(history: RoomHistory) -> Iterator[StatementBlock]:
    """Yield the work and billing of the room's newest deal, unless it is cancelled."""
    offer = next(iter(history.offers), None)
    if offer and offer.booked_at and offer.status != "CANCELLED":
        yield from _export_work(history, offer)
        yield from _export_invoice_actions(history)
