"""A script checks invoices without creating any."""

import asyncio

import sqlalchemy as sa

from zagent.replay.library import load_script
from zagent.replay.parser import parse_script
from zagent.replay.process import create_temporary_settings, start_process
from zagent.replay.runner import ReplayOptions, run_script
from zagent.settings import Settings

BILLING_TABLES = ("invoices", "invoice_payments", "deal_billings", "number_sequences", "ledger")


def test_invoice_statements_report_mismatches_and_leave_no_rows():
    source = load_script("InvoiceWithTax").source
    endings = [
        '@expect invoice 1 {"number": "INV-0001"}\n@payment 1 300000\n@expect invoices 1',
        '@expect invoice 1 {"total_amount": 1}',
        "@payment 1 300001",
        "@send-invoice 2\n@expect error not_found\n@expect item 2 {}",
    ]

    def count_rows(tx):
        queries = (
            sa.select(sa.func.count()).select_from(sa.table(name)) for name in BILLING_TABLES
        )
        return sum(tx.execute(query).get_scalar() for query in queries)

    async def run_scripts(settings):
        async with start_process(settings) as process:
            scripts = [parse_script(source + ending) for ending in endings]
            results = [await run_script(process, script, ReplayOptions()) for script in scripts]
            return [" ".join(result.failures) for result in results], await process.read(count_rows)

    with create_temporary_settings(Settings()) as settings:
        failures, row_count = asyncio.run(run_scripts(settings))

    assert (failures[0], row_count) == ("", 0)
    assert "total_amount 1, and found 300000" in failures[1]
    assert "£3,000.01" in failures[2]
    assert "There is no item 2: the deal has 1." in failures[3]
