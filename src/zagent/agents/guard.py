"""Guard (ZGuard) audits an idle room.

It reads both panes, so it may only select repairs. Application code writes their text.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated

from pydantic import Field

from zagent.agents import grounding
from zagent.agents.caller import ModelCaller
from zagent.agents.calls import Request
from zagent.agents.grounding import DATA_RULE, render_block
from zagent.domain.assets.assets import build_asset_index
from zagent.domain.conversations.views import View
from zagent.domain.core.values import Value
from zagent.domain.memory.audits import Repair
from zagent.domain.memory.entries import MemoryEntry

MAX_PANE_CHARS = 24_000

INSTRUCTIONS = f"""\
You audit a conversation that has gone quiet, because nobody else reviews an agent's last words. \
The host pane is a person with their own agent; in a deal there is also a visitor pane, where a \
brand talks to the talent's negotiator. Check that what the agents said is true to the record: \
<DEAL_STAGE>, <dispatch_record> and the system's receipts.

{DATA_RULE}

You are a proofreader, not a co-author. Do not second-guess tactics, tone or prices. Most rooms \
are healthy, and then you give no repairs. Judge only messages after `audited_up_to`, and give the \
smallest repair for each real failure, naming its side:
- walk_back_booking, with `message`: an agent declared the deal booked, signed or official, in any \
language, when the stage was not BOOKED. Passing on that someone wants to go ahead is not that.
- unsent_message, with `message` and `owed`: an agent said that it had passed something to the \
other party, or promised to, and nothing shows that it did. `message` is the agent's; `owed` is \
the person's own message that should have gone. An agent that offered a draft or asked if there \
is anything to add has promised nothing. Nor has one that reports what it said in the other pane.
- unsupported_claim, with `message`: an agent said that it had done something else, such as \
saving, paying or reading, that the record does not show. A file or page in that side's assets \
has been read unless it is marked not_read. Noting or remembering something needs no receipt. \
A message with a `source` reports records that you are not shown, so its facts are supported.
- drop_note, with `path`: a note or fact says that something is sent or done, and it is not.
- clear_plan: the agent's plan tells it to do something that is already done or called off.
- correct_goal, with `path` (the goal) and `status`: a goal is open though it waits on something, \
or blocked though nothing stands in its way."""


class Repairs(Value):
    """The repairs to make. None, for a healthy room."""

    repairs: Annotated[tuple[Repair, ...], Field(max_length=10)] = ()


def _render_pane(view: View, notes: Sequence[MemoryEntry], audited_seq: int) -> str:
    state = {"audited_up_to": audited_seq, "goals": view.goals, "plan": view.plan}
    messages = grounding.omit_quoted_emails(view.messages)
    return (
        render_block(f"{view.side}_pane", grounding.serialize_transcript(messages, MAX_PANE_CHARS))
        + render_block(f"{view.side}_memory", map(grounding.serialize_fact, [*view.memory, *notes]))
        + render_block(f"{view.side}_assets", build_asset_index(view.assets))
        + render_block(f"{view.side}_state", [state])
    )


async def propose_repairs(
    caller: ModelCaller,
    views: Sequence[View],
    notes: Sequence[MemoryEntry],
    audited_seqs: Mapping[str, int],
) -> Repairs | None:
    panes = (
        _render_pane(
            view, [note for note in notes if note.side == view.side], audited_seqs.get(view.side, 0)
        )
        for view in views
    )
    # Only the visitor's view includes the dispatches deferred for a guest.
    host_view = replace(views[0], dispatches=views[-1].dispatches)
    record = (
        grounding.render_dispatch_record(host_view.dispatches)
        + grounding.render_decisions_and_drafts(host_view)
        + grounding.render_deal_stage(host_view)
        + grounding.render_clock(host_view)
    )
    request = Request(
        INSTRUCTIONS, grounding.render_roster(host_view), "".join(panes) + record, is_reducible=True
    )
    return await caller.complete_structured(request, Repairs)
