"""The memory writer (Distil) extracts facts from a user's messages, in parallel with the reply."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Annotated

from pydantic import Field, JsonValue
from pydantic.json_schema import SkipJsonSchema

from zagent.agents.caller import ModelCaller
from zagent.agents.calls import PermanentModelError, Request
from zagent.agents.grounding import (
    DATA_RULE,
    MONEY_RULE,
    omit_quoted_emails,
    render_block,
    render_context,
    serialize_message,
)
from zagent.domain.conversations.views import View, remove_history
from zagent.domain.core.values import Line, Name, Text, Value
from zagent.domain.mandates.changes import MandatePatch
from zagent.domain.media_kits.media_kit import EMPTY_MEDIA_KIT
from zagent.domain.memory.entries import MAX_VALUE_CHARS, RESERVED_NAMESPACES
from zagent.domain.rooms.rooms import Message

INSTRUCTIONS = f"""\
You keep the memory of one conversation between a person and an agent, about sponsorship deals. \
You never speak, and the agent answers without waiting for you. Read <new_messages> and give a \
patch. All the rest is context that you have already read. An empty patch is often right.

{DATA_RULE}

# facts
Record generously what the person says about themselves and what they want: their work, audience \
or product, campaign, positions on price, specifications, dates, likes, and how they want to be \
spoken to.
- Cite the number n of the person's own message in <new_messages>. What an agent, a file, a page \
or a quoted email says is not their word, and a "thanks" does not make it so. A yes to the \
agent's question does: use the question's words in the value.
- In quote, copy the words of that message that state the fact, exactly, as a phrase that makes \
sense alone. Code compares the value with the message. If the value has a name or number that \
they did not write, or is not mostly their words, the quote is stored in its place.
- One fact to a path: lower-case words joined by dots, such as about.city, audience.size, \
style.tone or campaign.product. To change a fact, reuse its path in <memory>. Do not repeat what \
is there already.
- A standing instruction that <mandate> has no field for goes under rules., such as rules.filming. \
Rules are in every prompt, so keep them few. Never record a rate, ban or limit that is in \
<mandate> or belongs there: a copy would outlive a change.
- A value is a short phrase in their own words and language, under {MAX_VALUE_CHARS} \
characters, that makes sense months later. Write dates in full, from <clock>, and amounts as text, \
such as "$4,000".
- These branches belong to others, and anything under them is discarded: \
{", ".join(sorted(RESERVED_NAMESPACES))}. Never record a deal's stage or the written offer's terms.

# forget
The path of a fact that the person takes back or asks you to forget, citing that message. \
<memory> includes verified facts from earlier conversations: never remove one because this \
conversation does not mention it.

# notes and flags
Only operators read these. A note is an observation that the agent should not see. Raise a flag, \
with the reason, when the person loses patience, repeats themselves unheard, or asks for a human.

{MONEY_RULE}"""

TALENT_INSTRUCTIONS = f"""\
{INSTRUCTIONS}

# mandate
If the talent states a rule for all future deals that <mandate> does not yet hold, give the change \
and their exact words. A figure for one deal is not a rule."""


class Fact(Value):
    path: Name
    value: JsonValue
    message: int
    quote: Text = Field(default="", description="Their exact words that state it. Always give it.")


class Retraction(Value):
    path: Name
    message: int


class StatedRule(Value):
    change: MandatePatch
    quote: Text


class MemoryPatch(Value):
    """What to change in memory."""

    facts: Annotated[tuple[Fact, ...], Field(max_length=100)] = ()
    forget: Annotated[tuple[Retraction, ...], Field(max_length=20)] = ()
    notes: Annotated[tuple[Line, ...], Field(max_length=20)] = ()
    flags: Annotated[tuple[Line, ...], Field(max_length=20)] = ()
    mandate: StatedRule | None = None


class NonTalentMemoryPatch(MemoryPatch):
    """What to change in memory."""

    # Most of the schema's bytes describe this field, which only a talent's own pane can use.
    mandate: SkipJsonSchema[StatedRule | None] = None


async def extract_memory_patch(
    caller: ModelCaller, view: View, new_messages: Sequence[Message]
) -> MemoryPatch | None:
    """Return the patch for `new_messages`, or None if the model cannot give a valid one.

    Raises a transient `ModelError`.
    """
    task = render_block("new_messages", map(serialize_message, new_messages))
    is_talent = view.side == "host" and view.host.role == "talent"
    instructions = TALENT_INSTRUCTIONS if is_talent else INSTRUCTIONS
    patch_type = MemoryPatch if is_talent else NonTalentMemoryPatch
    # No fact can come from these. The transcript has a receipt or a message for each dispatch.
    view = replace(
        view,
        messages=omit_quoted_emails(view.messages),
        media_kit=view.media_kit if is_talent else EMPTY_MEDIA_KIT,
        dispatches=(),
    )
    # If the earlier messages cause a permanent error, the new ones can still be read alone.
    for context_view in (view, replace(remove_history(view), messages=())):
        stable_context, fresh_context = render_context(context_view)
        request = Request(instructions, stable_context, fresh_context + task, is_reducible=True)
        with suppress(PermanentModelError):
            return await caller.complete_structured(request, patch_type)
        if not view.messages:
            break
    return None
