"""The script author (Zauthor) writes a `.zas` script from a brief, or fixes a failed attempt."""

from collections.abc import Iterable

from zagent.agents.caller import ModelCaller
from zagent.agents.calls import Request
from zagent.agents.grounding import render_block
from zagent.domain.core.values import Value
from zagent.domain.mandates.mandate import Mandate
from zagent.domain.terms.categories import CATEGORIES
from zagent.domain.terms.formats import FORMATS
from zagent.domain.terms.terms import Terms

INSTRUCTIONS = f"""\
You write test scripts for zagent, where a brand (the visitor) negotiates a sponsorship with a \
talent's agent, and the talent (the host) talks to that agent in a private pane. A script gives \
every person and agent their lines. It is run through the real product, whose code decides prices, \
offers and bookings, so it must describe something that the product would really do.

Write the one script that <brief> describes, as short as the brief allows, in natural words, with \
invented names. <grammar> lists every statement and <example> is a script that runs clean. If \
there is a <failed_attempt>, mend what its faults name and keep the brief's story.

The rules that a script must respect:
- Begin with @scenario, @talent, @brand and @mandate. Today is 2027-01-04: deals fall after it.
- Each person's line needs one reply:. Beats belong to the last person's line above them.
- @propose, in a visitor turn only, gives all terms stated so far. They are complete with \
currency, fee, category, deliverables, paid_usage_days, exclusivity_days and due_on; exclusivity \
also needs starts_on. Amounts are minor units: $2,800 is 280000.
- The desk accepts a fee at or above the ask, where each started 30 days of paid usage or \
exclusivity adds its percentage. Below that it counters at a price that you cannot know, so agree \
only at the full price, or let the talent decide. It declines banned categories, and escalates \
what the mandate does not cover.
- An offer is written by `@goal new-offer met` with @offer in the same turn. If the desk would not \
accept those terms, follow them with `@expect refused`. A later change is @update with a @relay.
- A visitor turn's @relay needs `wake host:`. A host turn's @relay is a draft: it needs @release, \
then `wake visitor:`. Approvals, counters and decisions need no wake line.
- `@approve visitor` and `@approve host` book a deal. No agent says "booked" before that, and \
none tells the brand a floor or what the talent said in private.
- The talent's side can write the offer itself with @write-offer and complete terms, at any fee. \
Both sides still @approve it, unless `signed` records it as signed elsewhere.
- A payment_schedule is a list of {{"amount", "trigger": booking|delivery|date, "due_days", \
"date"}} that sums to the fee. A retainer is {{"months", "due_days": [{{"format", "day"}}]}}: it \
needs starts_on, its deliverables are the monthly package, and its fee is the total. The fee \
excludes tax.
- After booking, @amend proposes changes, and both sides @approve them; until then the booked \
terms stand. The desk prices what a visitor adds, so state an exact fee only for a host's \
amendment.
- @live marks the next pending post of a format, and the last one delivers the deal. @sales needs \
sales_commission_percent and a period that has ended: move the clock with @today first.
- A deal has one invoice for each instalment (with no schedule, one on delivery, or one for each \
month of a retainer), then one for each sales report; positions start at 1. @send-invoice and \
@payment are simulated and leave nothing in the panes, so check them with `@expect invoices \
COUNT` and `@expect invoice POSITION JSON`, whose fields include status (scheduled, draft, sent, \
paid, void), number, net_amount, tax_amount, total_amount, paid_amount and due_on. `@expect items \
COUNT`, `@expect item POSITION JSON` (format, due_on, url, live_on) and `@expect amendment \
JSON|none` check the rest.
- End with the @expect lines that state the brief's outcome.

Terms: {", ".join(Terms.model_fields)}.
Mandate: {", ".join(Mandate.model_fields)}.
Formats: {", ".join(FORMATS)}.
Categories: {", ".join(CATEGORIES)}."""


class AuthoredScript(Value):
    """The whole script, exactly as it should be saved."""

    script: str


async def write_script(
    caller: ModelCaller,
    brief: str,
    grammar: Iterable[str],
    example: str,
    failed_attempt: tuple[str, list[str]] | None,
) -> str | None:
    stable_context = render_block("grammar", grammar) + render_block("example", [example])
    attempts = (
        [{"script": failed_attempt[0], "faults": failed_attempt[1]}] if failed_attempt else []
    )
    fresh_context = render_block("brief", [brief]) + render_block("failed_attempt", attempts)
    output = await caller.complete_structured(
        Request(INSTRUCTIONS, stable_context, fresh_context), AuthoredScript
    )
    return output.script if output else None
