import csv
import io
import zipfile
from concurrent.futures import ThreadPoolExecutor
from datetime import date

from hypothesis import given
from hypothesis import strategies as st

from tests.agencies.billing_helpers import (
    book_instalments,
    extract_pdf_text,
    get_statement_line,
    list_invoices,
    record_payment,
    record_transfer,
    represent_talent,
)
from tests.agencies.roster_helpers import create_agency
from tests.support.harness import MANDATE
from zagent.domain.billing.accounting import ExportOptions, build_export_tables
from zagent.domain.billing.statements import Month
from zagent.store.accounts import accounts
from zagent.store.queries.accounting import list_exported_documents


def parse_csv(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))


def test_payouts_never_exceed_what_is_held_and_balances_carry_over(create_harness, database_url):
    harness = create_harness(database_url=database_url)
    agency, talent = create_agency(harness), harness.create_talent()
    represent_talent(agency, talent, collects_payments=True)
    offer = book_instalments(harness.create_deal(talent), 300_000, tax_percent=10)
    record_payment(agency, *list_invoices(agency, offer), 110_000)

    error = record_transfer(agency, talent, 90_001, 422)
    assert error["detail"] == "$900.01 is more than the $900 that you hold for Mara Vale."
    assert "-$1" in record_transfer(agency, talent, -100, 422)["detail"]
    for fields in ({"currency": "EUR"}, {"kind": "commission"}, {"paid_on": "2027-01-05"}):
        record_transfer(agency, talent, 1, 422, **fields)
    payout = record_transfer(agency, talent, 20_000, client_id="first")
    assert record_transfer(agency, talent, 20_000, client_id="first") == payout
    record_transfer(agency, talent, 20_001, 409, client_id="first")

    def post_payout(client_id):
        body = {"amount": 40_000, "currency": "USD", "client_id": client_id}
        return agency.request("POST", "/statements/mara-vale/transfers", json=body).status_code

    with ThreadPoolExecutor(4) as executor:
        assert sorted(executor.map(post_payout, "abcd")) == [200, 422, 422, 422]
    january_line = {
        "talent": "mara-vale",
        "talent_name": "Mara Vale",
        "currency": "USD",
        "received_amount": 110_000,
        "tax_amount": 10_000,
        "commission_amount": 20_000,
        "net_amount": 80_000,
        "collected_amount": 110_000,
        "payout_amount": 60_000,
        "settled_commission_amount": 0,
        "opening_balance": 0,
        "closing_balance": 30_000,
    }
    harness.advance_time(days=28)
    reverse_path = f"/statements/mara-vale/transfers/{payout['id']}/reverse"
    reversal = agency.post(reverse_path)
    assert agency.post(reverse_path) == reversal
    agency.post(reverse_path.replace(payout["id"], reversal["id"]), status=409)

    assert get_statement_line(agency) == get_statement_line(talent) == january_line
    line = get_statement_line(talent, "2027-02")
    assert (line["opening_balance"], line["closing_balance"]) == (30_000, 50_000)
    assert agency.get("/statements", month="2026-12")["lines"] == []
    assert "2027-13" in agency.get("/statements", 422, month="2027-13")["detail"]
    pdf = agency.request("GET", "/statements/mara-vale/pdf?month=2027-01").content
    assert "Northlight holds $300 for Mara Vale" in extract_pdf_text(pdf)


def test_receivables_are_sent_invoices_by_age_and_currency(create_harness, database_url):
    harness = create_harness(database_url=database_url)
    agency, talent = create_agency(harness), harness.create_talent()
    yen_talent = harness.create_talent("Aoi", MANDATE | {"currency": "JPY"})
    for person in (talent, yen_talent):
        represent_talent(agency, person)
    offer = book_instalments(harness.create_deal(talent), 100_000, 200_000, 50_000, 7_000)
    yen_offer = book_instalments(harness.create_deal(yen_talent), 300_000, currency="JPY")
    late, recent, paid, _ = list_invoices(talent, offer)
    record_payment(talent, late, 40_000)
    record_payment(talent, paid)
    harness.advance_time(days=1)
    for invoice in (recent, *list_invoices(agency, yen_offer)):
        agency.post(f"/invoices/{invoice['id']}/send", {})
    credit = {"net_amount": 5_000, "reason": "Late post", "client_id": "credit"}
    talent.post(f"/invoices/{recent['id']}/credit-notes", credit)

    harness.advance_time(days=6)
    assert talent.get("/receivables")["totals"][0]["amounts_by_age"]["not_due"] == 255_000
    harness.advance_time(days=31)

    receivables = agency.get("/receivables")
    assert {
        total["currency"]: list(total["amounts_by_age"].values()) for total in receivables["totals"]
    } == {"JPY": [0, 300_000, 0, 0, 0], "USD": [0, 195_000, 60_000, 0, 0]}
    rows = [(row["talent"], row["balance"], row["days_overdue"]) for row in receivables["invoices"]]
    assert rows == [("mara-vale", 60_000, 31), ("mara-vale", 195_000, 30), ("aoi", 300_000, 30)]
    brand_id = receivables["brands"][1]["brand_id"]
    assert len(agency.get("/receivables", brand_id=brand_id)["invoices"]) == 1
    talent.delete(f"/agencies/{agency.handle}")
    assert [row["talent"] for row in agency.get("/receivables")["invoices"]] == ["aoi"]


def test_exports_follow_each_importers_format_and_limits(harness):
    talent = harness.create_talent()
    deal = harness.create_deal(talent, harness.create_brand("=SUM(A1)"))
    offer = book_instalments(deal, 280_050, 1_000, tax_percent=20, po_number="@PO")
    invoice, _ = list_invoices(talent, offer)
    talent.post(f"/invoices/{invoice['id']}/send", {})
    credit = {"net_amount": 10_000, "reason": "Late post", "client_id": "credit"}
    talent.post(f"/invoices/{invoice['id']}/credit-notes", credit)

    def download_export(**params):
        return talent.request("GET", "/exports/invoices", params=params).raise_for_status().content

    xero = download_export(format="xero", date_format="dmy", tax_name="{rate}% (VAT on Income)")
    assert xero.startswith(b'"*ContactName"')
    names = [
        "*ContactName",
        "*InvoiceNumber",
        "Reference",
        "*DueDate",
        "*UnitAmount",
        "TaxAmount",
        "*TaxType",
    ]
    assert [[row[name] for name in names] for row in parse_csv(xero)] == [
        ["'=SUM(A1)", "INV-0001", "'@PO", "11/01/2027", "2800.5", "560.1", "20% (VAT on Income)"],
        ["'=SUM(A1)", "CN-0001", "'@PO", "04/01/2027", "-100", "-20", "20% (VAT on Income)"],
    ]
    archive = zipfile.ZipFile(io.BytesIO(download_export(format="quickbooks", date_format="mdy")))
    [row] = parse_csv(archive.read("quickbooks-invoices.csv"))
    assert (row["*DueDate"], row["*ItemAmount"]) == ("01/11/2027", "2800.5")
    assert parse_csv(archive.read("credit-notes-to-enter-manually.csv"))[0]["Total"] == "-120"
    assert parse_csv(download_export())[0]["Balance"] == "3240.6"
    assert parse_csv(download_export(format="xero", starts_on="2027-01-05")) == []
    talent.get("/exports/invoices", 422, starts_on="2027-02-01", ends_on="2027-01-01")

    account = harness.read(accounts.get, talent.id)
    document, _ = harness.read(
        list_exported_documents, account, date.min, date.max, is_issuer_only=True
    )
    for format_name, row_counts in ("xero", [500, 1]), ("quickbooks", [100] * 5 + [1]):
        options = ExportOptions(format=format_name)
        tables = build_export_tables([document] * 501, options, date.max)
        assert [len(table.rows) for table in tables] == row_counts
        assert len({table.filename for table in tables}) == len(tables)


@given(st.dates(date(2000, 1, 1), date(2099, 12, 31)))
def test_every_day_is_in_exactly_one_month(day):
    month = Month.from_text(None, day)

    assert month.starts_on <= day < month.next.starts_on
    assert month.next.previous == month == Month.from_text(str(month), date.min)
