"""Converts requests and responses to and from pydantic-ai's message types."""

import json
from collections.abc import Callable
from dataclasses import replace

import orjson
from pydantic_ai.messages import (
    BinaryContent,
    CachePoint,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    ModelResponsePart,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserContent,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from zagent.agents.calls import Request, Response, Step, ToolCall, ToolSpec
from zagent.agents.prices import calculate_cost_usd, has_token_usage
from zagent.agents.reasoning import strip_reasoning
from zagent.domain.core.values import sanitize_text


def to_messages(request: Request) -> list[ModelMessage]:
    content: list[UserContent] = (
        [request.stable_context, CachePoint()] if request.stable_context else []
    )
    content += [BinaryContent(file.data, media_type=file.media_type) for file in request.files]
    if request.fresh_context:
        content.append(request.fresh_context)
    instructions = request.instructions or None
    if request.output:
        # Some models and servers cannot be forced to call a tool.
        instructions = f"{request.instructions}\n\nAnswer by calling `{request.output.name}`."
    messages: list[ModelMessage] = [
        ModelRequest([UserPromptPart(content)], instructions=instructions)
    ]
    for step in request.steps:
        messages.append(_to_history_response(step.response))
        if step.results:
            messages.append(ModelRequest(_to_tool_return_parts(step), instructions=instructions))
    return messages


def to_parameters(
    request: Request, convert_tool: Callable[[ToolSpec], ToolDefinition]
) -> ModelRequestParameters:
    tools = [convert_tool(tool) for tool in request.tools]
    if request.output is None:
        return ModelRequestParameters(function_tools=tools)
    return ModelRequestParameters(
        function_tools=tools,
        output_mode="tool",
        output_tools=[replace(convert_tool(request.output), kind="output")],
        allow_text_output=False,
    )


def convert_response(model_name: str, native_response: ModelResponse) -> Response:
    has_usage = has_token_usage(native_response)
    text = "".join(part.content for part in native_response.parts if isinstance(part, TextPart))
    return Response(
        model=model_name,
        text=strip_reasoning(sanitize_text(text)),
        calls=tuple(_to_tool_call(part) for part in native_response.tool_calls),
        input_tokens=native_response.usage.input_tokens if has_usage else None,
        output_tokens=native_response.usage.output_tokens if has_usage else None,
        cost_usd=calculate_cost_usd(native_response),
        native=native_response,
    )


def _to_tool_call(part: ToolCallPart) -> ToolCall:
    arguments_json = part.args if isinstance(part.args, str) else json.dumps(part.args or {})
    return ToolCall(
        sanitize_text(part.tool_call_id),
        sanitize_text(part.tool_name),
        sanitize_text(arguments_json or "{}"),
    )


def _to_tool_return_parts(step: Step) -> list[ToolReturnPart]:
    return [
        ToolReturnPart(call.name, result, call.id)
        for call, result in zip(step.response.calls, step.results, strict=True)
    ]


def _to_history_response(response: Response) -> ModelResponse:
    native_response = response.native
    if not isinstance(native_response, ModelResponse):
        text = [TextPart(response.text)] if response.text else []
        calls = [ToolCallPart(call.name, call.arguments, call.id) for call in response.calls]
        native_response = ModelResponse([*text, *calls])
    return replace(native_response, parts=[_sanitize_part(part) for part in native_response.parts])


def _sanitize_part(part: ModelResponsePart) -> ModelResponsePart:
    """Fix invalid text or arguments, because providers reject a history that contains them."""
    if isinstance(part, TextPart):
        return replace(part, content=sanitize_text(part.content))
    if not isinstance(part, ToolCallPart):
        return part
    call = _to_tool_call(part)
    try:
        arguments = orjson.loads(call.arguments)
    except orjson.JSONDecodeError:
        arguments = None
    if not isinstance(arguments, dict):
        arguments = {"malformed": call.arguments}
    return ToolCallPart(
        call.name,
        arguments,
        call.id,
        id=part.id,
        provider_name=part.provider_name,
        provider_details=part.provider_details,
    )
