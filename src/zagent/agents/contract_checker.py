"""Compares a contract with the offer. Each finding must quote the file."""

from typing import Any

from pydantic import Field

from zagent.agents.asset_readers import (
    MAX_FILE_CHARS,
    MAX_PASSAGE_CHARS,
    NOTATION_RULE,
    QUOTING_RULE,
    AssetContent,
    query_asset,
)
from zagent.agents.caller import ModelCaller
from zagent.agents.grounding import DATA_RULE, render_block
from zagent.domain.agreements.contracts import NOT_A_CONTRACT, ComparisonStatus, Finding, Outcome
from zagent.domain.agreements.template import AgreementFacts
from zagent.domain.assets.assets import SCANNED_PAGE_MARKER
from zagent.domain.assets.passages import PassageFinder
from zagent.domain.core.values import Line, Name, Prose, Value
from zagent.domain.terms.terms import Terms, describe_term, get_term_label

MAX_FINDINGS = 80

INSTRUCTIONS = f"""\
A talent has agreed an offer with a brand, and the brand has its own paperwork. Find every place \
where signing <file> would commit the talent to something other than <offer>. The talent is no \
lawyer, and will decide from your list.

{DATA_RULE}

{NOTATION_RULE}

Read all of the file, including definitions, schedules and exhibits, where terms often hide.
- A difference: the file settles a term that the offer also settles, but otherwise. Name the term.
- An added clause: the file gives a right or sets a duty that the offer does not. Look for \
ownership of the work, wider or longer usage, likeness and AI use, exclusivity, renewal, first \
refusal, approvals and reshoots, links in bio, time that posts must stay live, conditions on \
payment, clawbacks, termination, morals clauses, indemnity, confidentiality, assignment, governing \
law and arbitration.
- An exclusivity in the file that reaches past the offer's named competitors is a difference.
- One finding for each clause, the most costly to the talent first. Leave out what matches the \
offer, and wording that changes nothing.
- Say what the clause means for the talent in a sentence or two of plain English, with its \
figures. Give no advice, and no view on whether it is enforceable.
- {QUOTING_RULE} A finding whose passage is not found is dropped."""


class ModelFinding(Value):
    term: Name | None = Field(default=None, description="The term in <offer> that it changes.")
    title: Name = Field(description="The clause's subject, in two or three words.")
    says: Line
    passage: Prose


class ContractCheck(Value):
    """Where the file departs from the offer."""

    is_contract: bool = Field(
        default=False, description="The file sets out terms for the talent to sign or accept."
    )
    findings: tuple[ModelFinding, ...] = ()


async def compare_contract(
    caller: ModelCaller, content: AssetContent, facts: AgreementFacts
) -> ContractCheck | None:
    terms = {name: describe_term(facts.terms, name) for name in Terms.model_fields}
    offer: dict[str, Any] = {"talent": facts.talent_name, "brand": facts.brand_name, "terms": terms}
    task = render_block("offer", [offer]) + "Compare the file with the offer."
    # A check of a truncated contract would report that it has no other differences.
    return await query_asset(caller, INSTRUCTIONS, content, task, ContractCheck, is_reducible=False)


def _build_finding(model_finding: ModelFinding, passage: str, terms: Terms) -> Finding:
    """Build a `Finding`, taking the agreed value from `terms` and not from the model."""
    term = model_finding.term if model_finding.term in terms.to_json() else None
    return Finding(
        kind="difference" if term else "added",
        title=get_term_label(term) if term else model_finding.title,
        offer_says=describe_term(terms, term) if term else None,
        contract_says=model_finding.says,
        passage=passage if len(passage) <= MAX_PASSAGE_CHARS else f"{passage[:MAX_PASSAGE_CHARS]}…",
    )


def verify_findings(output: ContractCheck, text: str, terms: Terms) -> Outcome:
    """Keep only the findings whose passage occurs in `text`.

    This is CPU-bound for long text, so call it in a thread.
    """
    if not output.is_contract and not output.findings:
        return Outcome(status="not_compared", note=NOT_A_CONTRACT)
    finder = PassageFinder(text[:MAX_FILE_CHARS])
    model_findings = list(dict.fromkeys(output.findings))
    findings = [
        _build_finding(model_finding, passage, terms)
        for model_finding in model_findings[:MAX_FINDINGS]
        if (passage := finder.find(model_finding.passage))
    ]
    notes = []
    if dropped_count := len(model_findings) - len(findings):
        notes.append(
            f"{dropped_count} of the model's {len(model_findings)} points could not be traced to "
            "the file's "
            "words and left the list incomplete."
        )
    if len(text) > MAX_FILE_CHARS:
        notes.append(f"Only the first {MAX_FILE_CHARS:,} characters were compared.")
    if SCANNED_PAGE_MARKER in text:
        notes.append("Pages that are pictures could not be checked.")
    # If every finding was dropped, the contract must not appear to have no differences.
    status: ComparisonStatus = "not_compared" if dropped_count and not findings else "compared"
    findings.sort(key=lambda finding: finding.kind == "added")
    return Outcome(status=status, findings=tuple(findings), note=" ".join(notes))
