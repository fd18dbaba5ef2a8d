"""Wraps a model for one role and records each call as a `Run`."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from zagent.agents.calls import Model, ModelError, PermanentModelError, Request, Response, Step
from zagent.agents.reduction import STRING_LENGTH_LIMITS, reduce_request
from zagent.agents.schemas import build_tool_spec
from zagent.domain.core.errors import format_validation_error
from zagent.domain.core.runs import Run
from zagent.domain.core.values import Value

OUTPUT_TOOL = "answer"


def _serialize_request(request: Request) -> dict[str, Any]:
    return {
        "instructions": request.instructions,
        "stable": request.stable_context,
        "fresh": request.fresh_context,
        "tools": [tool.name for tool in request.tools],
        "files": [f"{file.media_type}, {len(file.data)} bytes" for file in request.files],
        "tool_results": [result for step in request.steps for result in step.results],
    }


def _record_usage(run: Run, response: Response) -> None:
    run.model, run.cost_usd = response.model, response.cost_usd
    run.input_tokens, run.output_tokens = response.input_tokens, response.output_tokens


class ModelCaller:
    def __init__(
        self, role: str, model: Model, consumed_tape_entries: tuple[str, int] | None = None
    ) -> None:
        self.role = role
        self.model = model
        self.runs: list[Run] = []
        self.consumed_tape_entries = consumed_tape_entries
        """The tape's agent key, and the entry count to advance by once the result is stored."""
        self._string_length_limit: int | None = None

    @property
    def is_scripted(self) -> bool:
        return self.model.name.startswith("mock:")

    async def complete(
        self, request: Request, on_text: Callable[[str], None] | None = None
    ) -> Response:
        """Call the model. Raises `PermanentModelError` only if the content caused it."""
        try:
            return await self._call_with_reduction(request, on_text)
        except PermanentModelError as error:
            if error.kind == "rejected":
                await self._require_valid_configuration(request)
            raise

    async def _require_valid_configuration(self, request: Request) -> None:
        """Raise a transient `ModelError` if `request` is also rejected without users' content.

        Providers also answer HTTP 400 to an unsupported parameter or an exhausted credit balance.
        """
        probe = Request(request.instructions, "", "Hi.", tools=request.tools, output=request.output)
        try:
            await self._call_model(probe, None)
        except PermanentModelError as error:
            if error.kind == "rejected":
                raise ModelError(f"{error} It also rejects an empty conversation.") from None

    async def _call_with_reduction(
        self, request: Request, on_text: Callable[[str], None] | None
    ) -> Response:
        """If the model rejects a reducible `request`, retry with ever smaller ones."""
        # Later steps start from the limit that the model has accepted.
        limit = self._string_length_limit if request.is_reducible else None
        smaller_limits = (item for item in STRING_LENGTH_LIMITS if limit is None or item < limit)
        attempt = reduce_request(request, limit) if limit else request
        while True:
            try:
                return await self._call_model(attempt, on_text)
            except PermanentModelError as error:
                has_streamed = self.runs[-1].first_token_ms is not None
                if error.kind != "rejected" or not request.is_reducible or has_streamed:
                    raise
                for smaller_limit in smaller_limits:
                    if (reduced_request := reduce_request(request, smaller_limit)) != attempt:
                        attempt, self._string_length_limit = reduced_request, smaller_limit
                        break
                else:
                    self._string_length_limit = None
                    raise

    async def _call_model(
        self, request: Request, on_text: Callable[[str], None] | None
    ) -> Response:
        run = Run(self.role, self.model.name, input=_serialize_request(request))
        self.runs.append(run)
        start_time = time.perf_counter()

        def handle_text(text: str) -> None:
            if run.first_token_ms is None:
                run.first_token_ms = (time.perf_counter() - start_time) * 1000
            if on_text:
                on_text(text)

        try:
            response = await self.model.complete(request, handle_text if on_text else None)
        except ModelError as error:
            run.outcome, run.error = "error", str(error)
            if error.billed_response:
                _record_usage(run, error.billed_response)
            self.consumed_tape_entries = None
            raise
        finally:
            run.elapsed_ms = (time.perf_counter() - start_time) * 1000
        _record_usage(run, response)
        run.output = {
            "text": response.text,
            "calls": [{"name": call.name, "arguments": call.arguments} for call in response.calls],
        }
        return response

    async def complete_structured[V: Value](
        self, request: Request, output_type: type[V], attempts: int = 2
    ) -> V | None:
        """Return the response as `output_type`, or None if all `attempts` are invalid.

        Each retry includes feedback on the previous response.
        """
        request = replace(request, output=build_tool_spec(OUTPUT_TOOL, output_type))
        for _ in range(attempts):
            response = await self.complete(request)
            try:
                return output_type.model_validate_json(
                    response.calls[0].arguments if response.calls else response.text
                )
            except ValidationError as error:
                error_message = format_validation_error(error)
            self.set_outcome("invalid", error_message)
            if response.calls:
                results = (f"Invalid: {error_message}. Answer again.",) * len(response.calls)
                request = replace(request, steps=(*request.steps, Step(response, results)))
            else:
                reminder = f"\nYour last answer was not a call of `{OUTPUT_TOOL}`. Call it now."
                request = replace(request, fresh_context=request.fresh_context + reminder)
        return None

    def set_outcome(self, outcome: str, error: str | None = None) -> None:
        """Set the outcome of the last run, unless that call failed."""
        if self.runs and self.runs[-1].outcome != "error":
            self.runs[-1].outcome = outcome
            self.runs[-1].error = error or self.runs[-1].error
