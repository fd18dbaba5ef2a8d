"""The invariants of stored invoices, shared by the kill run and the worst-case run."""

from collections import Counter, defaultdict

BILLING_TABLES = ("invoices", "credit_notes", "invoice_payments")


def _has_number_gap(issuer_numbers):
    sequences = defaultdict(list)
    for issuer_id, number in issuer_numbers:
        sequences[issuer_id].append(int(number.rpartition("-")[2]))
    return any(sorted(values) != list(range(1, len(values) + 1)) for values in sequences.values())


def _count_billed_amounts(invoices):
    billed_amounts = Counter()
    for row in invoices:
        if row.kind == "instalment" and row.status != "void":
            billed_amounts[row.offer_id] += row.net_amount - row.credited_net_amount
    return billed_amounts


def list_invoice_faults(rows, fees, sent_invoice_ids, receipts):
    """Return a description of each invariant that `rows` violate.

    `rows` maps "messages" and each of `BILLING_TABLES` to its rows. `fees` maps each booked deal's
    id to its fee. `sent_invoice_ids` and `receipts`, a list of (invoice id, amount), are what the
    users were told had succeeded.
    """
    invoices = {row.id: row for row in rows["invoices"]}
    payments = rows["invoice_payments"]
    send_counts = Counter(
        row.data["path"].removeprefix("/invoices/")
        for row in rows["messages"]
        if (row.side, row.kind) == ("visitor", "notice") and " sent invoice " in row.text
    )
    paid_amounts, billed_amounts = Counter(), _count_billed_amounts(invoices.values())
    for row in payments:
        paid_amounts[row.invoice_id] += row.amount
    has_fault = {
        "Invoice numbers have a gap or a duplicate.": _has_number_gap(
            (row.issuer_id, row.number) for row in invoices.values() if row.number
        ),
        "Credit note numbers have a gap or a duplicate.": _has_number_gap(
            (invoices[row.invoice_id].issuer_id, row.number) for row in rows["credit_notes"]
        ),
        "An invoice was not sent exactly once.": send_counts != Counter(set(sent_invoice_ids)),
        "A receipt was lost or duplicated.": Counter(receipts)
        != Counter((row.invoice_id, row.amount) for row in payments),
        "An invoice's paid amount is not the sum of its receipts.": any(
            row.paid_amount != paid_amounts[row.id] for row in invoices.values()
        ),
        "A deal's invoices, less its credit notes, do not sum to its fee.": any(
            billed_amounts[offer_id] != fee for offer_id, fee in fees.items()
        ),
    }
    return [description for description, is_violated in has_fault.items() if is_violated]
