"""The offer writer and updater (Offer-Gen, Offer-Update) extract agreed terms with citations."""

from dataclasses import dataclass, replace

from pydantic import Field, ValidationError

from zagent.agents.caller import ModelCaller
from zagent.agents.calls import Request
from zagent.agents.grounding import DATA_RULE, MONEY_RULE, PAYMENT_TERMS_RULE, render_context
from zagent.domain.conversations.views import View
from zagent.domain.core.values import Name, Value
from zagent.domain.terms.formats import FORMATS
from zagent.domain.terms.terms import Terms

_EXTRACTION_RULES = f"""\
{DATA_RULE}

People will sign and pay on what you write, so precision beats completeness.
- Give a term only if the brand stated it or agreed to it. Where it changed, the latest agreed \
value holds. A question, a "what if" or a refused quote is not an agreement.
- Leave out what was not discussed. Use 0 or false only where "none" was said. Assume nothing \
from custom.
- For each term, cite the number n of the message that settles it. A term with no citation is \
dropped.
- The desk's terms in <DEAL_STAGE> are the last that it ruled on. If it accepted them, each one \
that the brand has not since changed is agreed, the category, currency, payment terms, tax and \
standard clauses included: copy it exactly, and cite the desk's last line, even if that line does \
not spell it out.
- Tagging the brand, ad disclosure, a link in bio and the time that work stays live have their own \
terms: use those, and other_clauses only for a condition, or the part of one, that they cannot \
express. Exclusivity against named brands is exclusivity_days with exclusivity_competitors.
- If the writer is an agency, PR firm or media buyer, client_name is the brand that the work \
promotes, and the category is that client's.
{PAYMENT_TERMS_RULE}
- An amount that you worked out cites the message that gave its share or monthly rate.
- The fee is cash only. Dates are YYYY-MM-DD, worked out from <clock>. Formats: \
{", ".join(FORMATS)}.

{MONEY_RULE}"""

WRITER_INSTRUCTIONS = f"""\
A brand and a talent's agent have finished negotiating. Write down the terms that they agreed.

{_EXTRACTION_RULES}"""

UPDATER_INSTRUCTIONS = f"""\
A brand and a talent's agent have gone on talking since the offer in <DEAL_STAGE> was written. \
Give only the terms that they have since agreed to change. Most often there are none. A term that \
you leave out stays as it is: to take one away, give 0, false, an empty list or an empty string. \
A payment schedule follows a new fee by itself.

{_EXTRACTION_RULES}"""


class Citation(Value):
    term: Name
    message: int


class Extraction(Value):
    """The agreed terms, and the message that settles each."""

    terms: Terms = Field(default_factory=Terms)
    citations: tuple[Citation, ...] = ()


@dataclass(frozen=True)
class CitedTerms:
    terms: Terms
    citations: dict[str, int]


def filter_cited_terms(extraction: Extraction, view: View) -> CitedTerms | None:
    """Keep the terms that cite a message of the current deal. Return None if they are invalid."""
    citable_seqs = {message.seq for message in view.messages if message.seq > view.deal_start}
    extracted_terms = extraction.terms.to_json()
    citations = {
        citation.term: citation.message
        for citation in extraction.citations
        if citation.message in citable_seqs and citation.term in extracted_terms
    }
    try:
        return CitedTerms(Terms(**{name: extracted_terms[name] for name in citations}), citations)
    except ValidationError:
        return None


async def extract_terms(caller: ModelCaller, view: View, instructions: str) -> CitedTerms | None:
    deal_messages = [message for message in view.messages if message.seq > view.deal_start]
    stable_context, fresh_context = render_context(
        replace(view, messages=deal_messages, memory=(), dispatches=())
    )
    extraction = await caller.complete_structured(
        Request(instructions, stable_context, fresh_context, is_reducible=True), Extraction
    )
    return filter_cited_terms(extraction, view) if extraction else None
