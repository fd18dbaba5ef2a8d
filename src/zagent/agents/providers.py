"""Creates provider clients, and classifies their errors without exposing prompts or keys."""

import os
import sys
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, cast
from urllib.parse import urlsplit

import anyio
import httpx2
import orjson
from pydantic_ai import exceptions
from pydantic_ai.models import Model, ModelRequestParameters, infer_model
from pydantic_ai.providers import Provider, infer_provider, infer_provider_class
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition
lazy import anthropic
lazy import openai
lazy from google.genai.types import HttpRetryOptions

from zagent.agents.calls import ModelError, PermanentModelError, ToolSpec
from zagent.agents.delta_merging import enable_delta_merging
from zagent.agents.prices import has_list_price
from zagent.domain.core.errors import InvalidError
lazy from zagent.agents.openai_client import OrjsonOpenAI

# The version check would send a daily request to the library's vendor.
os.environ.setdefault("PYDANTIC_AI_NO_BANNER", "1")
os.environ.setdefault("PYDANTIC_AI_NO_VERSION_CHECK", "1")

MAX_OUTPUT_TOKENS = 8192

# The aiohttp transport costs half the CPU of the default, and returns all received events at once.
_AIOHTTP_PROVIDERS = ("anthropic", "openai", "openai-chat", "vercel")

# These OpenAI-compatible APIs reject a request that has the `store` field.
_HOSTS_WITHOUT_STORE = ("generativelanguage.googleapis.com", "api.mistral.ai")

# The clients build their parsers for these on first use.
_PARSED_TYPES = {
    "openai.types.chat": ("ChatCompletion", "ChatCompletionChunk"),
    "anthropic.types.beta": ("BetaMessage", "BetaRawMessageStartEvent"),
    "google.genai.types": ("GenerateContentConfig", "GenerateContentResponse"),
}

_ERROR_DESCRIPTIONS: tuple[tuple[type[Exception], str], ...] = (
    (TimeoutError, "did not answer in time"),
    (exceptions.ModelAuthenticationError, "refused the API key"),
    (exceptions.ModelNotFoundError, "is not a model that the provider knows"),
    (exceptions.ModelQuotaExceededError, "is out of quota"),
    (exceptions.ModelRateLimitError, "is rate limited"),
    (exceptions.ModelContextWindowExceededError, "has too small a context for this prompt"),
    (exceptions.ModelRequestRejectedError, "refused the request"),
    (exceptions.ModelConnectionError, "could not be reached, or cut its answer off"),
)


def create_model(name: str, setting_name: str, retry_count: int = 0) -> Model:
    """Create a client without connecting. If `name` is unusable, the error cites `setting_name`."""
    provider, _, model_name = name.partition(":")
    if not provider or not model_name.strip():
        raise InvalidError(
            f"{setting_name} is {name!r}. Write provider:model, such as openai-chat:NAME."
        )
    _unset_blank_provider_variables()
    is_customized = provider in (*_AIOHTTP_PROVIDERS, "google")
    try:
        model = infer_model(
            name,
            partial(_create_provider, retry_count=retry_count) if is_customized else infer_provider,
        )
    except (exceptions.UserError, ValueError, ImportError) as error:
        # The rest of the message describes the library's Python API, which operators cannot use.
        cause = str(error).split(" or pass ")[0]
        raise InvalidError(f"{setting_name} is {name!r}, which cannot be used. {cause}") from None
    # The per-request option would copy the client on each call.
    client = getattr(model, "client", None)
    if client is not None and hasattr(client, "max_retries"):
        client.max_retries = retry_count
    return model


def _unset_blank_provider_variables() -> None:
    """Treat a line such as `OPENAI_API_KEY=` as absent. The SDKs would use the blank value."""
    for name, value in os.environ.copy().items():
        if name.endswith(("_API_KEY", "_BASE_URL")) and not value.strip():
            os.environ.pop(name, None)


def _create_provider(name: str, retry_count: int) -> Provider[Any]:
    provider_class: Callable[..., Provider[Any]] = infer_provider_class(name)
    if name == "google":
        retry_options = HttpRetryOptions(attempts=retry_count + 1, initial_delay=0.5, jitter=0.25)
        return provider_class(retry_options=retry_options)
    http_client = (anthropic if name == "anthropic" else openai).DefaultAioHttpClient(
        limits=httpx2.Limits(max_connections=1000, keepalive_expiry=30),
        # `LiveModel` has its own deadline, and a read timer would be reset for each chunk.
        timeout=httpx2.Timeout(None, connect=5),
        event_hooks={"response": [enable_delta_merging]},
    )
    provider = provider_class(http_client=http_client)
    if name == "anthropic":
        return provider
    # The provider has resolved the key and the URL from the environment.
    client = OrjsonOpenAI(
        api_key=provider.client.api_key, base_url=provider.client.base_url, http_client=http_client
    )
    return provider_class(openai_client=client)


def build_model_settings(model: Model) -> ModelSettings:
    # The cache mark after the instructions lets all rooms share the cached tools and instructions.
    settings: Any = {"max_tokens": MAX_OUTPUT_TOKENS, "anthropic_cache_instructions": True}
    host = urlsplit(model.base_url or "").hostname
    if model.system == "openai" and host not in _HOSTS_WITHOUT_STORE:
        settings["openai_store"] = False
    return cast(ModelSettings, settings)


def warm_up_model(model: Model) -> None:
    """Run the libraries' lazy initialization now instead of during the first turn."""
    anyio.get_available_backends()  # Imports them.
    has_list_price(model.system, model.base_url, model.model_name)
    for module, names in _PARSED_TYPES.items():
        if module in sys.modules:
            for name in names:
                getattr(sys.modules[module], name).model_rebuild()


def split_schema_conversion(model: Model) -> tuple[Model, Callable[[ToolSpec], ToolDefinition]]:
    """Return a copy of `model` that sends tool schemas unchanged, and a cached converter for them.

    The library would otherwise convert every schema to the provider's dialect on every call.
    """

    @lru_cache(maxsize=256)
    def convert_schema(name: str, description: str, schema: bytes) -> ToolDefinition:
        tool = ToolDefinition(
            name=name, description=description, parameters_json_schema=orjson.loads(schema)
        )
        parameters = ModelRequestParameters(function_tools=[tool])
        return model.customize_request_parameters(parameters).function_tools[0]

    def convert_tool(tool: ToolSpec) -> ToolDefinition:
        return convert_schema(tool.name, tool.description, orjson.dumps(tool.schema))

    profile = {
        "json_schema_transformer": None,
        "openai_chat_streaming_requires_finish_reason": True,
    }
    model_class: Any = type(model)
    return model_class(model.model_name, provider=model.provider, profile=profile), convert_tool


async def close_model(model: Model) -> None:
    async with model:  # Exiting the context closes the provider's connections.
        pass
    if model.system in _AIOHTTP_PROVIDERS and model.provider:
        await model.provider.client.close()


def classify_failure(name: str, error: Exception) -> ModelError:
    """Convert a client's `error`, which is permanent only if the request's content caused it."""
    message = describe_failure(name, error)
    # The library counts these as rejections, but the same request succeeds after a settings change.
    if isinstance(error, exceptions.ModelAuthenticationError | exceptions.ModelNotFoundError):
        return ModelError(message)
    if isinstance(error, exceptions.ContentFilterError):
        return PermanentModelError(message, "refused")
    if isinstance(error, exceptions.ModelRequestRejectedError | exceptions.UserError):
        return PermanentModelError(message, "rejected")
    return ModelError(message)


def describe_failure(name: str, error: Exception) -> str:
    """Describe `error` without its message, which may include the request or the API key."""
    cause = next(
        (
            description
            for error_type, description in _ERROR_DESCRIPTIONS
            if isinstance(error, error_type)
        ),
        "failed",
    )
    status = getattr(error, "status_code", None)
    detail = f"HTTP {status}" if isinstance(status, int) else type(error).__name__
    return f"{name} {cause} ({detail})."
