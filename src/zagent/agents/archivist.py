"""The archivist (Arvist) selects which pane facts are copied to account memory."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated

from pydantic import Field

from zagent.agents.caller import ModelCaller
from zagent.agents.calls import Request
from zagent.agents.grounding import DATA_RULE, render_block
from zagent.domain.core.values import Name, Value
from zagent.domain.memory.entries import AccountMemoryEntry, MemoryEntry

MAX_ACCOUNT_ENTRIES = 120

INSTRUCTIONS = f"""\
You decide what is remembered about one person beyond the conversation that they have just had. \
<standing> is what their account holds now, with the day on which each value last changed. \
<candidates> is what they have just said, and <taken_back> lists the paths that they withdrew.

{DATA_RULE}

In keep, list the paths of the candidates that will still be true and useful in other \
conversations months from now: who they are, their work and audience or product, their standing \
rules and preferences, how they like to be spoken to. What you leave out never leaves this \
conversation, so miss nothing lasting. Leave out what concerns one deal or one day, a position \
taken while haggling, a mood, anything about another party, and passwords or payment details. \
The application records closed deals and the mandate itself.

Keeping a candidate replaces the standing value at its path. Weigh the dates: a value that has \
stood for months should give way to a clear change of mind, and not to a one-off exception.

In drop, list the paths in <taken_back> that they no longer want remembered anywhere."""


class Selection(Value):
    """What the account keeps, and what it lets go."""

    keep: Annotated[tuple[Name, ...], Field(max_length=200)] = ()
    drop: Annotated[tuple[Name, ...], Field(max_length=200)] = ()


def _serialize_entry(entry: AccountMemoryEntry | MemoryEntry) -> dict[str, object]:
    return {"path": entry.path, "value": entry.value, "changed": f"{entry.changed_at:%Y-%m-%d}"}


async def select_account_facts(
    caller: ModelCaller,
    account_entries: Sequence[AccountMemoryEntry],
    pane_entries: Sequence[MemoryEntry],
    now: datetime,
) -> Selection | None:
    affected_paths = {entry.path for entry in pane_entries}
    entries_by_priority = sorted(
        account_entries, key=lambda entry: (entry.path in affected_paths, entry.version)
    )
    prompt_entries = sorted(
        entries_by_priority[-MAX_ACCOUNT_ENTRIES:], key=lambda entry: entry.version
    )
    fresh_context = (
        render_block(
            "candidates",
            (_serialize_entry(entry) for entry in pane_entries if entry.kind == "fact"),
        )
        + render_block(
            "taken_back", (entry.path for entry in pane_entries if entry.kind == "retracted")
        )
        + render_block("clock", [f"{now:%Y-%m-%d}"])
    )
    request = Request(
        INSTRUCTIONS, render_block("standing", map(_serialize_entry, prompt_entries)), fresh_context
    )
    return await caller.complete_structured(request, Selection)
