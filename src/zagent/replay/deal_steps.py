"""Parsers for the statements about written offers, amendments, work, sales and invoices."""

from zagent.domain.billing.sales import PeriodSales
from zagent.domain.deals.deliverables import Publication
from zagent.domain.terms.formats import normalize_format
from zagent.replay.builder import ScriptBuilder
from zagent.replay.script import ExpectedInvoice, ExpectedItem

EXPECT_SUBJECTS = ("amendment", "item", "items", "invoice", "invoices")


def parse_write_offer_statement(builder: ScriptBuilder) -> None:
    terms, builder.has_talent_answered = builder.parse_terms(), True
    builder.proposed_terms = terms.to_json()
    scanner = builder.scanner
    is_signed = scanner.has_more_on_line() and scanner.read_choice("an option", ("signed",))
    builder.add_step(value=bool(is_signed), terms=terms)


def parse_amend_statement(builder: ScriptBuilder) -> None:
    builder.add_step(builder.parse_side(), terms=builder.parse_terms())


def parse_live_statement(builder: ScriptBuilder) -> None:
    format_name = normalize_format(builder.scanner.read_word("a format"))
    url = builder.parse_text() if builder.scanner.has_more_on_line() else None
    builder.add_step(value=(format_name, builder.validate_model(Publication, {"url": url})))


def parse_sales_statement(builder: ScriptBuilder) -> None:
    side = builder.parse_side()
    builder.add_step(side, builder.validate_model(PeriodSales, builder.scanner.read_json_object()))


def parse_invoice_statement(builder: ScriptBuilder) -> None:
    """Parse `@send-invoice` or `@payment`."""
    position = builder.scanner.read_integer("an invoice's position", 1)
    amount = None
    if builder.verb == "payment":
        amount = builder.scanner.read_integer("an amount in minor units", 1)
    builder.add_step(value=(position, amount))


def parse_deal_expectation(builder: ScriptBuilder, subject: str) -> None:
    """Parse the arguments of `@expect` for one of `EXPECT_SUBJECTS`."""
    scanner = builder.scanner
    if subject == "amendment":
        scanner.usage = '@expect amendment {"fee": 300000}|none'
        is_absent = scanner.peek_word() and scanner.read_choice("an amendment", ("none",))
        builder.add_step(terms=None if is_absent else builder.parse_terms())
    elif subject in ("items", "invoices"):
        scanner.usage = f"@expect {subject} 2"
        builder.add_step(value=scanner.read_integer("a count"))
    else:
        scanner.usage = f'@expect {subject} 1 {{"due_on": "2027-03-31"}}'
        position = scanner.read_integer(f"an {subject}'s position", 1)
        model_type = ExpectedItem if subject == "item" else ExpectedInvoice
        fields = builder.validate_model(model_type, scanner.read_json_object())
        builder.add_step(value=(position, fields))
