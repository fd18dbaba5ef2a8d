"""Provider-independent request and response types, with no slow imports."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Protocol

FailureKind = Literal["refused", "rejected", "incomplete"]
"""A content filter's refusal, an invalid or oversized request, or an unfinished response."""


@dataclass(frozen=True)
class File:
    """An image or PDF that is sent to the model unmodified."""

    media_type: str
    data: bytes


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    build_schema: Callable[[], dict[str, Any]]

    @cached_property
    def schema(self) -> dict[str, Any]:
        """Built on first use, because it takes milliseconds and a scripted model never reads it."""
        return self.build_schema()


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: str
    """The model's raw JSON text, which may be malformed."""


@dataclass(frozen=True)
class Response:
    model: str
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    """None if the price is unknown."""
    native: object = None
    """The client library's response, whose reasoning signatures follow-up requests include."""
    has_streamed_reasoning: bool = False
    """The streamed text was reasoning, so `text` must replace it."""


@dataclass(frozen=True)
class Step:
    """An earlier response in this turn, and the results of its tool calls."""

    response: Response
    results: tuple[str, ...]


@dataclass(frozen=True)
class Request:
    instructions: str
    stable_context: str
    """Context that rarely changes. The provider's cache point follows it."""
    fresh_context: str
    files: tuple[File, ...] = ()
    tools: tuple[ToolSpec, ...] = ()
    output: ToolSpec | None = None
    """If set, the model must respond by calling this tool."""
    steps: tuple[Step, ...] = ()
    is_reducible: bool = False
    """Whether a rejected request may be retried with truncated texts and without `files`."""


class ModelError(Exception):
    """A failed call, which is transient unless it is a `PermanentModelError`.

    The message has no prompt or key.
    """

    def __init__(self, message: str, billed_response: Response | None = None) -> None:
        super().__init__(message)
        self.billed_response = billed_response
        """The unusable response, if there was one. Only its usage and cost are valid."""


class PermanentModelError(ModelError):
    """A failure that the request caused, so the job must not be retried."""

    def __init__(
        self, message: str, kind: FailureKind, billed_response: Response | None = None
    ) -> None:
        super().__init__(message, billed_response)
        self.kind = kind


class Model(Protocol):
    @property
    def name(self) -> str: ...

    async def complete(
        self, request: Request, on_text: Callable[[str], None] | None = None
    ) -> Response:
        """Make one call, streaming text to `on_text` if it is set. Raises `ModelError`."""
