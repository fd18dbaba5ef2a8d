"""Exports invoices and credit notes as CSV."""

import codecs
import io
import zipfile
from dataclasses import dataclass
from datetime import date

from zagent.actions.billing.payouts import authorize_issuer
from zagent.actions.core.authorization import Actor
from zagent.domain.billing.accounting import ExportOptions, ExportTable, build_export_tables
from zagent.gateways.sheets import write_csv
from zagent.store.core.transaction import Transaction
from zagent.store.queries.accounting import list_exported_documents


@dataclass(frozen=True)
class ExportFile:
    filename: str
    media_type: str
    content: bytes


def _write_table(table: ExportTable) -> bytes:
    content = write_csv(table.header, table.rows)
    # An importer could read the BOM as part of the first column's name.
    return content.removeprefix(codecs.BOM_UTF8) if table.is_for_import else content


def export_invoices(tx: Transaction, actor: Actor, options: ExportOptions) -> ExportFile:
    """Return a CSV file, or a ZIP archive if the format needs several files.

    An import file has one issuer's documents, because each issuer has its own books and numbers.
    """
    documents = list_exported_documents(
        tx,
        authorize_issuer(tx, actor).account,
        options.starts_on or date.min,
        options.ends_on or date.max,
        is_issuer_only=options.format != "spreadsheet",
    )
    tables = build_export_tables(documents, options, tx.now.date())
    if len(tables) == 1:
        return ExportFile(tables[0].filename, "text/csv", _write_table(tables[0]))
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for table in tables:
            archive.writestr(table.filename, _write_table(table))
    return ExportFile(f"{options.format}-invoices.zip", "application/zip", buffer.getvalue())
