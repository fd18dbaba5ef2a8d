"""An OpenAI client that serializes request bodies with orjson. Slow to import.

The SDK's `create` methods walk each request and response against its type annotations, in Python,
which costs more than the rest of the call. pydantic-ai's requests are already plain JSON values.
"""

from functools import cached_property
from typing import Any, override

import httpx2
import orjson
from openai import AsyncOpenAI, AsyncStream, BaseModel, NotGiven, Omit, RequestOptions
from openai.resources.chat import AsyncChat, AsyncCompletions
from openai.resources.responses import AsyncResponses
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import ValidationError

_OPTION_BY_ARGUMENT = {"extra_headers": "headers", "extra_query": "params", "timeout": "timeout"}


def _encode_arguments(arguments: dict[str, Any]) -> tuple[bytes, RequestOptions] | None:
    """Split `create`'s arguments into a body and options, or return None if they are not JSON."""
    body = {name: value for name, value in arguments.items() if type(value) not in (Omit, NotGiven)}
    options: Any = {"security": {"bearer_auth": True}}
    for argument, option in _OPTION_BY_ARGUMENT.items():
        if (value := body.pop(argument, None)) is not None:
            options[option] = value
    body.update(body.pop("extra_body", None) or {})
    try:
        return orjson.dumps(body), options
    except orjson.JSONEncodeError:
        return None


class _OrjsonResource:
    """A mixin that sends `create` through the client's `post`, with its retries and errors."""

    path: str
    response_type: type[BaseModel]
    stream_type: Any

    def __init__(self, client: AsyncOpenAI) -> None:
        super().__init__(client)  # type: ignore[call-arg]
        self.client = client
        # The SDK would join a relative path to the base URL on each call.
        self.url = f"{client.base_url}{self.path}"

    async def create(self, **arguments: Any) -> Any:
        if (encoded_arguments := _encode_arguments(arguments)) is None:
            return await super().create(**arguments)  # type: ignore[misc]
        content, options = encoded_arguments
        if arguments.get("stream"):
            return await self.client.post(
                self.url,
                content=content,
                options=options,
                cast_to=self.response_type,
                stream=True,
                stream_cls=self.stream_type,
            )
        response = await self.client.post(
            self.url, content=content, options=options, cast_to=httpx2.Response
        )
        try:
            return self.response_type.model_validate_json(response.content, strict=True)
        except ValidationError:
            # Compatible servers deviate from the schema, and pydantic-ai repairs their responses.
            return self.response_type.construct(**response.json())


class _Completions(_OrjsonResource, AsyncCompletions):
    path = "chat/completions"
    response_type = ChatCompletion
    stream_type = AsyncStream[ChatCompletionChunk]


class _Responses(_OrjsonResource, AsyncResponses):
    path = "responses"
    response_type = Response
    stream_type = AsyncStream[ResponseStreamEvent]


class _Chat(AsyncChat):
    def __init__(self, client: AsyncOpenAI) -> None:
        super().__init__(client)
        self.client = client

    @cached_property
    @override
    def completions(self) -> AsyncCompletions:
        return _Completions(self.client)


class OrjsonOpenAI(AsyncOpenAI):
    @cached_property
    @override
    def default_headers(self) -> dict[str, str | Omit]:
        """The SDK's headers without its telemetry. Each header is copied five times per call."""
        headers = super().default_headers
        return {name: value for name, value in headers.items() if "X-Stainless" not in name}

    @cached_property
    @override
    def chat(self) -> AsyncChat:
        return _Chat(self)

    @cached_property
    @override
    def responses(self) -> AsyncResponses:
        return _Responses(self)
