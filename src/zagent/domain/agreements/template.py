"""The agreement template, which states each discussed term of an offer and no others."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Annotated, Literal

from pydantic import Field

from zagent.domain.accounts.legal_details import LegalDetails, format_party
from zagent.domain.billing.schedule import calculate_tax, derive_instalments
from zagent.domain.core.blocks import (
    Block,
    Heading,
    Note,
    Paragraph,
    Parties,
    Party,
    Signatures,
    Signer,
    render_blocks_as_text,
)
from zagent.domain.core.money import format_money
from zagent.domain.core.text import format_count
from zagent.domain.core.values import Name, Text, Value
from zagent.domain.terms.terms import (
    BILLING_TERMS,
    Terms,
    describe_deliverables,
    describe_instalment,
    describe_month_count,
    describe_payment_days,
    describe_term,
    list_monthly_due_days,
)

TITLE = "Collaboration agreement"
DISCLAIMER = (
    "This draft was prepared automatically from the offer. It holds only the terms that the "
    "parties discussed, has not been reviewed by a lawyer and is not legal advice. "
    "Each party should have it reviewed before signing."
)
_SIGNABLE_DISCLAIMER = (
    "This agreement was prepared automatically from the offer. It holds only the terms that the "
    "parties discussed, has not been reviewed by a lawyer and is not legal advice. "
    "Each party signs it by approving the offer."
)
SIGNATURES_HEADING = Heading("Signatures")

# Terms share a section only if their figures cannot be confused.
HEADINGS: dict[str, tuple[str, ...]] = {
    "Client": ("client_name",),
    "Work": ("deliverables", "category"),
    "Retainer": ("retainer",),
    "Place and hours": ("location", "hours"),
    "Start date": ("starts_on",),
    "Due date": ("due_on",),
    "Revisions": ("revisions",),
    "Fee": ("fee", "currency", "payment_days"),
    "Payment schedule": ("payment_schedule",),
    "Tax": ("tax_percent",),
    "Sales commission": ("sales_commission_percent", "sales_code"),
    "Invoices": BILLING_TERMS,
    "Non-cash items": ("non_cash_description", "non_cash_value"),
    "Organic usage": ("organic_usage_days",),
    "Paid usage": ("paid_usage_days",),
    "Whitelisting": ("whitelisting_days",),
    "Perpetual use": ("perpetual_use",),
    "Territory": ("territory",),
    "Sharing with third parties": ("sharing",),
    "Likeness and AI use": ("likeness_ai_use",),
    "Exclusivity": ("exclusivity_days", "exclusivity_competitors"),
    "Tagging": ("brand_tagging",),
    "Ad disclosure": ("ad_disclosure",),
    "Link in bio": ("link_in_bio_days",),
    "Time kept live": ("keep_live_days",),
    "Cancellation": ("cancellation_fee_percent",),
    "Governing law": ("governing_law",),
    "Other terms": ("other_clauses",),
}
# A model may not rephrase these, so that offer, agreement and invoice state them identically.
VERBATIM_TERMS = frozenset(
    {
        "retainer",
        "payment_schedule",
        "tax_percent",
        "sales_commission_percent",
        "sales_code",
        "cancellation_fee_percent",
        "governing_law",
        *BILLING_TERMS,
    }
)

# For each term: the sentence for a value, and the sentence for an explicit "none".
_SENTENCE_TEMPLATES: dict[str, tuple[str, str]] = {
    "client_name": (
        "The Brand is buying the Work for this client (the “Client”): {}.",
        "The Brand is not buying the Work for a client.",
    ),
    "deliverables": ("The Talent will provide the following (the “Work”): {}.", ""),
    "category": ("The Work promotes the Brand in this category: {}.", ""),
    "location": ("The place for the Work is {}.", ""),
    "hours": ("Each in-person booking lasts {}.", ""),
    "starts_on": ("The engagement starts on {}.", ""),
    "due_on": ("The Talent will deliver the Work by {}.", ""),
    "revisions": ("The Brand may ask for up to {}.", "The fee includes no revisions."),
    "fee": ("The Brand will pay the Talent a fee of {}.", "The Brand will pay no cash fee."),
    "currency": ("All amounts are in {}.", ""),
    "payment_days": ("Payment is due within {} of booking.", "Payment is due on booking."),
    "payment_schedule": (
        "The fee is paid in these instalments:\n{}",
        "There is no deposit.",
    ),
    "retainer": ("The Talent will provide the Work each month for {}.", ""),
    "tax_percent": ("Tax of {} is added to each invoice.", "No tax is added to the fee."),
    "sales_commission_percent": (
        "The Brand will report the sales that result from the Work, and pay the Talent {} of them "
        "in addition to the fee.",
        "The Brand will pay no sales commission.",
    ),
    "sales_code": ("Sales are attributed by the code {}.", "There is no sales code."),
    "billing_name": ("Invoices are addressed to {}.", "Invoices are addressed to the Brand."),
    "billing_address": ("The billing address is {}.", "There is no separate billing address."),
    "billing_email": ("Invoices are sent to {}.", "Invoices are sent to the Brand’s contact."),
    "po_number": ("Each invoice quotes purchase order {}.", "There is no purchase order."),
    "cancellation_fee_percent": (
        "If the Brand cancels after booking, it will pay the Talent {} of the fee.",
        "No cancellation fee applies.",
    ),
    "governing_law": (
        "This agreement is governed by the law of {}.",
        "The parties have not chosen a governing law.",
    ),
    "non_cash_description": (
        "The Brand will give the Talent the following: {}",
        "No non-cash items are listed.",
    ),
    "non_cash_value": (
        "The non-cash items are valued at {}.",
        "No value is placed on non-cash items.",
    ),
    "organic_usage_days": (
        "The Brand may repost the Work on its own unpaid channels for {}.",
        "The Brand may not repost the Work on its own unpaid channels.",
    ),
    "paid_usage_days": (
        "The Brand may use the Work in paid advertising for {}.",
        "The Brand may not use the Work in paid advertising.",
    ),
    "whitelisting_days": (
        "The Brand may run advertising through the Talent’s accounts for {}.",
        "The Brand may not run advertising through the Talent’s accounts.",
    ),
    "perpetual_use": (
        "The Brand may use the Work in perpetuity.",
        "The Brand may not use the Work in perpetuity.",
    ),
    "territory": ("The territory for use of the Work is {}.", ""),
    "sharing": (
        "The Brand may sublicense the Work to third parties.",
        "The Brand may not sublicense the Work to third parties.",
    ),
    "likeness_ai_use": (
        "The Brand may use the Talent’s likeness, including with artificial intelligence.",
        "The Brand may not use the Talent’s likeness apart from the Work, "
        "or with artificial intelligence.",
    ),
    "exclusivity_days": (
        "For {}, the Talent will not promote a competing brand in the same category.",
        "No exclusivity applies.",
    ),
    "exclusivity_competitors": (
        "Only the following count as competing brands:\n{}",
        "The exclusivity covers the whole category.",
    ),
    "brand_tagging": (
        "The Talent will tag the Brand’s account in the Work.",
        "The Talent is not required to tag the Brand’s account.",
    ),
    "ad_disclosure": (
        "The Talent will disclose that the Work is advertising.",
        "The Brand requires no disclosure beyond what the law requires.",
    ),
    "link_in_bio_days": (
        "The Talent will keep the Brand’s link in their profile for {}.",
        "The Talent is not required to put a link in their profile.",
    ),
    "keep_live_days": (
        "The Talent will keep the Work published for at least {}.",
        "The Talent is not required to keep the Work published.",
    ),
    "other_clauses": ("The parties also agree to the following:\n{}", "There are no other terms."),
}
_NAMED_EXCLUSIVITY_TEMPLATE = "For {}, the Talent will not promote a competing brand."
_HIDDEN_DETAILS_NOTE = "(The address and tax ID are shown once the deal is booked.)"
# With a client, these terms concern the client's name and accounts. The buyer's duties remain.
_CLIENT_TERMS = ("category", "brand_tagging", "link_in_bio_days")
_LIST_TERMS = ("exclusivity_competitors", "other_clauses", "payment_schedule")


class AgreementFacts(Value):
    talent_name: Name
    brand_name: Name
    terms: Terms
    talent_details: LegalDetails | None = None
    """None without an address or tax id, so that the fingerprint covers only names and terms."""
    brand_details: LegalDetails | None = None
    bills_on_delivery: Literal[True] | None = None
    """None for a version with `bills_at_booking`, whose fingerprint does not include this field."""
    amends_taxed_deal: Literal[True] | None = None
    """True for an amendment with a tax term. Its total depends on the invoices already sent."""

    @property
    def contracting_name(self) -> str:
        """The company that contracts as the Brand."""
        return self.terms.billing_name or self.brand_name


class Section(Value):
    terms: Annotated[tuple[Name, ...], Field(max_length=30)] = Field(
        description="The names of the offer's terms that this section states."
    )
    heading: Name
    text: Text


def list_exact_phrases(terms: Terms, term_name: str) -> list[str]:
    """Return the figures and party-supplied text that a draft must copy verbatim."""
    value = getattr(terms, term_name)
    if not value or value is True:
        return []
    if term_name == "deliverables":
        return [describe_deliverables((deliverable,)) for deliverable in value]
    if term_name == "payment_schedule":
        return [describe_instalment(instalment, terms.currency) for instalment in value]
    if term_name == "retainer":
        return [f"{describe_month_count(value)} from the start date", *list_monthly_due_days(value)]
    if term_name in _LIST_TERMS:
        return [item for item in value if item]
    if unit := {"hours": "hour", "revisions": "revision"}.get(term_name):
        return [format_count(value, unit)]
    return [describe_term(terms, term_name)]


def _render_term_sentence(terms: Terms, term_name: str) -> str:
    value_template, none_sentence = _SENTENCE_TEMPLATES[term_name]
    if terms.client_name and term_name in _CLIENT_TERMS:
        value_template, none_sentence = (
            text.replace("the Brand", "the Client") for text in (value_template, none_sentence)
        )
    phrases = list_exact_phrases(terms, term_name)
    if not phrases and getattr(terms, term_name) is not True:
        return none_sentence
    if term_name in _LIST_TERMS:
        return value_template.format("\n".join(f"• {phrase}" for phrase in phrases))
    if term_name == "exclusivity_days" and terms.exclusivity_competitors:
        value_template = _NAMED_EXCLUSIVITY_TEMPLATE
    if term_name == "exclusivity_days" and terms.starts_on:
        return value_template.format(f"{phrases[0]} from the start date")
    sentence = value_template.format(", ".join(phrases))
    return sentence if sentence.endswith((".", "!", "?")) else f"{sentence}."


def _render_invoicing_sentence(terms: Terms) -> str:
    """State when a fee with no schedule is invoiced and due."""
    due_text = describe_payment_days(derive_instalments(terms)[0].due_days)
    if terms.retainer:
        return (
            "The fee is the total for all months, and is invoiced in equal parts at the start of "
            f"each month. Payment is due {due_text}."
        )
    return f"The fee is invoiced on delivery, and payment is due {due_text}."


def _render_tax_total(terms: Terms) -> str:
    tax = sum(calculate_tax(item.amount, terms.tax_percent) for item in derive_instalments(terms))
    tax_text, total_text = (
        format_money(amount, terms.currency) for amount in (tax, (terms.fee or 0) + tax)
    )
    return f"The tax on the fee is {tax_text}, and the total is {total_text}."


def render_template_text(facts: AgreementFacts, term_names: Sequence[str]) -> str:
    terms = facts.terms
    sentences = {name: _render_term_sentence(terms, name) for name in term_names}
    if facts.bills_on_delivery and terms.fee and not terms.payment_schedule:
        if ("fee" if terms.payment_days is None else "payment_days") in term_names:
            sentences["payment_days"] = _render_invoicing_sentence(terms)
    elif facts.bills_on_delivery and "payment_days" in term_names:
        sentences["payment_days"] = (
            f"Payment is due {describe_payment_days(terms.payment_days or 0)}."
        )
    if "tax_percent" in term_names and facts.amends_taxed_deal:
        sentences["tax_percent"] += " An invoice that was already sent keeps its tax rate."
    elif "tax_percent" in term_names and terms.tax_percent and terms.fee:
        sentences["tax_percent"] += f" {_render_tax_total(terms)}"
    return " ".join(sentences.values())


def _format_brand_party(facts: AgreementFacts) -> str:
    """Name the billed company. The account's details apply only if it is that company."""
    name, address = facts.contracting_name, facts.terms.billing_address
    if name.casefold() != facts.brand_name.casefold():
        return "\n".join(filter(None, (name, address, f"Represented by {facts.brand_name}")))
    details = facts.brand_details
    if address:
        details = (details or LegalDetails()).model_copy(update={"address": address})
    return format_party(name, details)


def build_template_sections(facts: AgreementFacts) -> list[Section]:
    discussed_terms = facts.terms.to_json()
    return [
        Section(terms=term_names, heading=heading, text=render_template_text(facts, term_names))
        for heading, heading_terms in HEADINGS.items()
        if (term_names := tuple(name for name in heading_terms if name in discussed_terms))
    ]


def _build_party(role: str, party_text: str) -> Party:
    name, _, details = party_text.partition("\n")
    return Party(role, name, details)


def build_agreement_blocks(
    facts: AgreementFacts, sections: Sequence[Section], *, signs_by_approval: bool = False
) -> list[Block]:
    """Return the text, adding the fixed disclaimer, the parties and the fingerprint.

    With `signs_by_approval` the text is the same before and after signing. Otherwise it calls
    itself a draft, and has blank signature lines.
    """
    parties = [
        _build_party("The Talent", format_party(facts.talent_name, facts.talent_details)),
        _build_party("The Brand", _format_brand_party(facts)),
    ]
    if facts.terms.client_name:
        parties.append(Party("The Client", facts.terms.client_name))
    disclaimer = _SIGNABLE_DISCLAIMER if signs_by_approval else DISCLAIMER
    blocks: list[Block] = [Note(disclaimer), Heading("Parties"), Parties(tuple(parties))]
    for number, section in enumerate(sections, 1):
        blocks += [Heading(f"{number}. {section.heading}"), Paragraph(section.text)]
    if not signs_by_approval:
        signers = tuple(Signer(party.role, party.name) for party in parties[:2])
        blocks += [SIGNATURES_HEADING, Signatures(signers)]
    return [*blocks, Note(f"Fingerprint of the names and terms: {facts.calculate_fingerprint()}")]


def hide_talent_details(blocks: Iterable[Block]) -> list[Block]:
    """Return `blocks` without the talent's address and tax id."""
    return [
        Parties((replace(block.parties[0], details=_HIDDEN_DETAILS_NOTE), *block.parties[1:]))
        if isinstance(block, Parties) and block.parties[0].details
        else block
        for block in blocks
    ]


def format_agreement_text(blocks: Iterable[Block]) -> str:
    return f"{TITLE}\n\n{render_blocks_as_text(blocks)}"
