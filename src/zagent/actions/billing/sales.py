"""Sales reports, each of which drafts an invoice for the talent's share."""

from zagent.actions.billing.instalments import add_invoice, draft_due_invoices
from zagent.actions.billing.progress import authorize_booking, refresh_progress
from zagent.actions.billing.publications import announce_deal_change
from zagent.actions.core.authorization import Actor, RoomAccess, authorize_room_row
from zagent.actions.core.idempotency import run_idempotently
from zagent.actions.core.rate_limits import consume_turn_quota
from zagent.domain.billing.fulfilment import Progress
from zagent.domain.billing.invoices import Invoice
from zagent.domain.billing.sales import MAX_SALES_REPORTS, PeriodSales, SalesReport
from zagent.domain.commitments import describe_period
from zagent.domain.core.errors import ConflictError, ForbiddenError, InvalidError
from zagent.domain.core.money import calculate_share, format_money
from zagent.domain.deals.deliverables import TIME_ZONE_TOLERANCE
from zagent.domain.deals.offer import Offer
from zagent.domain.terms.schedule import DEFAULT_DUE_DAYS, Instalment
from zagent.domain.terms.terms import format_long_date
from zagent.store.billing.invoices import invoices
from zagent.store.billing.sales import list_deal_sales_reports, sales_reports
from zagent.store.core.columns import generate_id
from zagent.store.core.transaction import Transaction
from zagent.store.deals.deliverables import has_live_item


def find_sales_report_blocker(tx: Transaction, offer: Offer, progress: Progress) -> str | None:
    if not offer.terms.sales_commission_percent:
        return "This deal pays no share of sales."
    if progress.deleted_side:
        return "The other side has deleted their account, so sales cannot be reported."
    is_cancelled = progress.outcome == "CANCELLED"
    if is_cancelled and not has_live_item(tx, offer.id):
        return "This deal was cancelled before any work went live, so it earns no share of sales."
    return None


def report_sales(
    tx: Transaction, actor: Actor, offer_id: str, sales: PeriodSales, client_id: str
) -> SalesReport:
    """Store the sales of a period, for either side, and draft the invoice for the agreed share."""
    access, offer, progress = authorize_booking(tx, actor, offer_id, "recorded sales")
    access.require_permission("sign")

    def create_report() -> dict[str, str]:
        if reason := find_sales_report_blocker(tx, offer, progress):
            raise ConflictError(reason, code="no_sales_commission")
        _validate_period(tx, access, offer, sales)
        consume_turn_quota(tx, actor.account.id)
        return {"id": _insert_report(tx, access, offer, sales).id}

    request = "sales", offer.id, sales.to_json()
    report_id = run_idempotently(tx, access, client_id, request, create_report)["id"]
    if report := sales_reports.get(tx, report_id):
        return report
    raise ConflictError(
        "The report with this client_id was withdrawn. Send a new one.", code="client_id_reused"
    )


def _validate_period(tx: Transaction, access: RoomAccess, offer: Offer, sales: PeriodSales) -> None:
    today = access.room.get_current_date(tx.now)
    if sales.ends_on > today + TIME_ZONE_TOLERANCE:
        raise InvalidError(
            f"The last day, {format_long_date(sales.ends_on)}, is after today, "
            f"{format_long_date(today)}. Report a period once it has ended.",
            code="future_date",
        )
    reports = list_deal_sales_reports(tx, offer.id)
    for report in reports:
        if report.starts_on <= sales.ends_on and sales.starts_on <= report.ends_on:
            raise ConflictError(
                f"Sales {describe_period(sales.starts_on, sales.ends_on)} overlap those already "
                f"reported {describe_period(report.starts_on, report.ends_on)}.",
                code="period_overlap",
            )
    if len(reports) >= MAX_SALES_REPORTS:
        raise ConflictError(
            f"A deal has at most {MAX_SALES_REPORTS} sales reports.", code="too_many_reports"
        )


def _insert_report(
    tx: Transaction, access: RoomAccess, offer: Offer, sales: PeriodSales
) -> SalesReport:
    terms = offer.terms
    report = SalesReport(
        id=generate_id("sr"),
        offer_id=offer.id,
        room_id=offer.room_id,
        starts_on=sales.starts_on,
        ends_on=sales.ends_on,
        sales_amount=sales.sales_amount,
        share_amount=calculate_share(sales.sales_amount, terms.sales_commission_percent or 0),
        invoice_id=None,
        reported_by=access.side,
        attribution=access.attribution,
        created_at=tx.now,
    )
    share_text = format_money(report.share_amount, terms.currency)
    text = (
        f"reported {_describe_sales(offer, report)}. "
        f"The agreed {terms.sales_commission_percent:g}% is {share_text}."
    )
    announce_deal_change(tx, access, offer.id, text)
    if not offer.is_demo and (invoice := add_sales_invoice(tx, offer, report)):
        report.invoice_id = invoice.id
        refresh_progress(tx, access.room, offer)
    return sales_reports.insert(tx, report)


def _describe_sales(offer: Offer, report: SalesReport) -> str:
    code = f" with the code {offer.terms.sales_code}" if offer.terms.sales_code else ""
    return (
        f"{format_money(report.sales_amount, offer.terms.currency)} in sales{code} "
        f"{describe_period(report.starts_on, report.ends_on)}"
    )


def add_sales_invoice(tx: Transaction, offer: Offer, report: SalesReport) -> Invoice | None:
    """Draft the invoice for the share in `report`, unless that is zero."""
    if not report.share_amount:
        return None
    terms = offer.terms
    due_days = DEFAULT_DUE_DAYS if terms.payment_days is None else terms.payment_days
    instalment = Instalment(
        amount=report.share_amount, trigger="date", date=tx.now.date(), due_days=due_days
    )
    description = f"{terms.sales_commission_percent:g}% of {_describe_sales(offer, report)}"
    invoice = add_invoice(tx, offer, "sales_commission", description, instalment)
    draft_due_invoices(tx, offer)
    return invoice


def withdraw_sales_report(tx: Transaction, actor: Actor, report_id: str) -> SalesReport:
    """Delete a mistaken report and void its unsent invoice, so that its period is free again."""
    access, report = authorize_room_row(
        tx, actor, sales_reports, report_id, "sales report", "withdrew a sales report"
    )
    access.require_permission("approve")
    if access.side not in (report.reported_by, "host"):
        raise ForbiddenError("The talent's side recorded these sales. Ask them to withdraw them.")
    _, offer, _ = authorize_booking(tx, actor, report.offer_id)
    invoice = invoices.get_or_raise(tx, report.invoice_id) if report.invoice_id else None
    if invoice and invoice.status != "void":
        if invoice.is_issued:
            raise ConflictError(
                f"Invoice {invoice.number} bills these sales. The talent's side must credit it in "
                "full before the report can be withdrawn.",
                code="invoice_sent",
            )
        invoices.update(tx, invoice, status="void")
    sales_reports.delete(tx, report)
    text = f"withdrew the report of {_describe_sales(offer, report)}."
    announce_deal_change(tx, access, offer.id, text)
    refresh_progress(tx, access.room, offer)
    return report
