"""The agreement writer (AgreementAg). It receives only the offer's names and terms."""

from zagent.agents.caller import ModelCaller
from zagent.agents.calls import Request
from zagent.agents.grounding import DATA_RULE, render_block
from zagent.domain.agreements.template import AgreementFacts, Section, build_template_sections
from zagent.domain.agreements.validation import NEUTRAL_WORDS, list_draft_violations
from zagent.domain.core.values import Value

MAX_ATTEMPTS = 2

INSTRUCTIONS = f"""\
Write up a sponsorship offer as the sections of a plain-English agreement, for a lawyer to review.

{DATA_RULE}

<plain_draft> already states every term correctly. Improve its order and wording where that makes \
it read better, and otherwise keep it.
- State each term once, and list in each section the terms that it states. Keep together only \
the terms that <plain_draft> keeps together.
- Copy amounts, dates, periods and the parties' own wording exactly. Keep who does what, and \
each "may", "not" and "within".
- Copy the sections on a retainer, payment schedule, tax, sales commission, invoices, \
cancellation and governing law unchanged, heading included.
- Invent nothing: no governing law, venue, indemnity, termination, payment schedule or \
exclusivity that the offer does not hold. Never call the draft signed, binding or approved.
- The application adds the title, parties, disclaimer, numbering and signature blocks.
- Code rejects a section that uses any word besides those of its plain version and these: \
{" ".join(sorted(NEUTRAL_WORDS))}."""


class AgreementDraft(Value):
    """The agreement's sections, in order."""

    sections: tuple[Section, ...] = ()


async def draft_agreement(caller: ModelCaller, facts: AgreementFacts) -> tuple[Section, ...] | None:
    """Return sections that pass validation, or None. Raises `ModelError`."""
    template_block = render_block(
        "plain_draft", (section.to_json() for section in build_template_sections(facts))
    )
    # Code writes the parties' addresses and tax ids, so they are not sent to the model.
    public_facts = facts.model_copy(update={"talent_details": None, "brand_details": None})
    context = render_block("offer", [public_facts.to_json()]) + template_block
    task = "Write the sections."
    for _ in range(MAX_ATTEMPTS):
        output = await caller.complete_structured(
            Request(INSTRUCTIONS, context, task), AgreementDraft, attempts=1
        )
        if output is None:
            continue
        if not output.sections:
            break
        if not (violations := list_draft_violations(facts, output.sections)):
            return output.sections
        caller.set_outcome("rejected", " ".join(violations)[:2000])
        task = render_block("rejected_draft", (section.to_json() for section in output.sections))
        task += (
            render_block("faults", violations) + "Write the sections again, without these faults."
        )
    return None
