"""A model client built on pydantic-ai's direct API. Slow to import."""

import asyncio
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from pydantic_ai.direct import model_request, model_request_stream
from pydantic_ai.messages import (
    ModelResponse,
    ModelResponseStreamEvent,
    PartDeltaEvent,
    PartStartEvent,
    TextPart,
    TextPartDelta,
    ThinkingPart,
)

from zagent.agents import providers, wire
from zagent.agents.calls import FailureKind, ModelError, PermanentModelError, Request, Response
from zagent.agents.reasoning import ReasoningFilter
from zagent.domain.core.values import sanitize_text

BUFFERED_RESPONSE_COUNT = 50
"""How many responses are buffered after one in which an unmatched tag ended the reasoning."""

# Model families whose chat template can open the reasoning tag. Their first response is buffered.
_OPEN_TAG_MODEL_PATTERN = re.compile(
    r"deepseek|\br1\b|qwq|qwen-?3|glm|minimax|nemotron|kimi|think", re.IGNORECASE
)
_FAILURE_KIND_BY_FINISH_REASON: dict[str | None, FailureKind] = {
    "content_filter": "refused",
    "length": "incomplete",
    "error": "incomplete",
}


class LiveModel:
    """A model with an optional fallback. Create it once and use it from one event loop."""

    def __init__(
        self,
        name: str,
        *,
        fallback: str | None = None,
        timeout_seconds: float = 60,
        setting_name: str = "Z_AGENT_MODEL (or its _DEEP or _LIGHT)",
    ) -> None:
        self.name = name
        self._timeout_seconds = timeout_seconds
        self._routes = [_Route(name, setting_name, is_last=not fallback)]
        if fallback:
            self._routes.append(_Route(fallback, "Z_AGENT_MODEL_FALLBACK", is_last=True))

    async def complete(
        self, request: Request, on_text: Callable[[str], None] | None = None
    ) -> Response:
        get_time = asyncio.get_running_loop().time
        deadline = get_time() + self._timeout_seconds
        errors: list[ModelError] = []
        billed_response = None
        for route in self._routes:
            forwarder = _TextForwarder(on_text, is_buffering=route.remaining_buffered_count > 0)
            try:
                response = await route.complete(request, forwarder, deadline)
                return _add_usage(response, billed_response)
            except ModelError as error:
                errors.append(error)
                if error.billed_response:
                    billed_response = _add_usage(error.billed_response, billed_response)
            # Once text has been streamed, a fallback would restart the reply mid-sentence.
            if forwarder.has_emitted or get_time() >= deadline:
                break
        # The primary model's error decides, so that a broken fallback cannot cause endless retries.
        message = " ".join(map(str, errors))
        if isinstance(errors[0], PermanentModelError):
            raise PermanentModelError(message, errors[0].kind, billed_response)
        raise ModelError(message, billed_response)

    async def aclose(self) -> None:
        for route in self._routes:
            await providers.close_model(route.model)


def _add_usage(response: Response, failed_response: Response | None) -> Response:
    """Add the usage and cost of `failed_response`. A sum with an unknown term is unknown."""
    if failed_response is None:
        return response
    totals: dict[str, Any] = {}
    for name in ("input_tokens", "output_tokens", "cost_usd"):
        values = getattr(response, name), getattr(failed_response, name)
        totals[name] = None if None in values else sum(values)
    return replace(response, **totals)


class _TextForwarder:
    """Forwards text deltas to `on_text`, without reasoning."""

    def __init__(self, on_text: Callable[[str], None] | None, *, is_buffering: bool) -> None:
        self.on_text = on_text
        self.reasoning_filter = ReasoningFilter(is_buffering=is_buffering)
        self.has_emitted = False
        self.callback_error: Exception | None = None

    def handle_event(self, event: ModelResponseStreamEvent) -> None:
        if isinstance(event, PartDeltaEvent) and isinstance(event.delta, TextPartDelta):
            self.emit_text(self.reasoning_filter.feed(sanitize_text(event.delta.content_delta)))
        elif isinstance(event, PartStartEvent) and isinstance(event.part, TextPart):
            self.emit_text(self.reasoning_filter.feed(sanitize_text(event.part.content)))
        elif isinstance(event, PartStartEvent) and isinstance(event.part, ThinkingPart):
            self.reasoning_filter.is_buffering = False  # The reasoning arrives separately.

    def emit_text(self, text: str) -> None:
        if self.on_text and text:
            self.has_emitted = True
            try:
                self.on_text(text)
            except Exception as error:
                self.callback_error = error
                raise


class _Route:
    """One model in the fallback chain. Only the last one retries."""

    def __init__(self, name: str, setting_name: str, *, is_last: bool) -> None:
        self.name = name
        self.model, self._convert_tool = providers.split_schema_conversion(
            providers.create_model(name, setting_name, retry_count=1 if is_last else 0)
        )
        self.remaining_buffered_count = 1 if _OPEN_TAG_MODEL_PATTERN.search(name) else 0
        self._settings = providers.build_model_settings(self.model)
        self._is_last = is_last
        providers.warm_up_model(self.model)

    async def complete(
        self, request: Request, forwarder: _TextForwarder, deadline: float
    ) -> Response:
        try:
            native_response = await self._send_request(request, forwarder, deadline)
        except ModelError:
            raise
        except Exception as error:  # Clients raise arbitrary types on a malformed response.
            if forwarder.callback_error:
                raise forwarder.callback_error from None
            raise providers.classify_failure(self.name, error) from None
        response = wire.convert_response(self.name, native_response)
        if kind := _FAILURE_KIND_BY_FINISH_REASON.get(native_response.finish_reason):
            message = f"{self.name} stopped without an answer ({native_response.finish_reason})."
            raise PermanentModelError(message, kind, response)
        if forwarder.on_text is None:
            return response
        reasoning_filter = forwarder.reasoning_filter
        forwarder.emit_text(reasoning_filter.close())
        if reasoning_filter.has_unmatched_tag:
            self.remaining_buffered_count = BUFFERED_RESPONSE_COUNT
        elif self.remaining_buffered_count and response.text:
            self.remaining_buffered_count -= 1
        return replace(response, has_streamed_reasoning=reasoning_filter.has_emitted_reasoning)

    async def _send_request(
        self, request: Request, forwarder: _TextForwarder, deadline: float
    ) -> ModelResponse:
        messages = wire.to_messages(request)
        parameters = wire.to_parameters(request, self._convert_tool)
        if self._is_last and forwarder.on_text is None:
            async with asyncio.timeout_at(deadline):
                return await model_request(
                    self.model,
                    messages,
                    model_settings=self._settings,
                    model_request_parameters=parameters,
                )
        # Time out halfway if no event arrives, to leave time for the fallback.
        first_event_deadline = (asyncio.get_running_loop().time() + deadline) / 2
        async with (
            asyncio.timeout_at(deadline if self._is_last else first_event_deadline) as timeout,
            model_request_stream(
                self.model,
                messages,
                model_settings=self._settings,
                model_request_parameters=parameters,
            ) as stream,
        ):
            async for event in stream:
                if timeout.when() != deadline and not timeout.expired():
                    timeout.reschedule(deadline)
                forwarder.handle_event(event)
        native_response = stream.get()
        if native_response.finish_reason is None:
            raise ModelError(f"{self.name} cut its answer off.")
        return native_response
