"""Calculates the cost of a response from the provider's reported cost or from list prices."""

from functools import lru_cache

from genai_prices import calc_price
from pydantic_ai.messages import ModelResponse
from pydantic_ai.usage import RequestUsage

# The price list lacks the Vercel gateway, so its models use the upstream provider's prices.
_PROVIDER_ALIASES = {"spacexai": "x-ai", "xai": "x-ai"}
_MODEL_ALIASES = {"gemini-3-flash": "gemini-3-flash-preview"}


def has_token_usage(response: ModelResponse) -> bool:
    """Return whether the server reported usage. Zero input tokens means that it did not."""
    return not response.usage.unmeasured_requests and response.usage.input_tokens > 0


def calculate_cost_usd(response: ModelResponse) -> float | None:
    """Return the cost, or None if the price or the token count is unknown."""
    if response.usage.cost is not None:
        return float(response.usage.cost)
    if not has_token_usage(response):
        return None
    if not has_list_price(response.provider_name, response.provider_url, response.model_name):
        return None
    return _calculate_list_cost(response)


@lru_cache(maxsize=64)
def has_list_price(provider: str | None, url: str | None, model_name: str | None) -> bool:
    """Cached, because the price library caches hits but repeats the search for misses."""
    usage = RequestUsage(input_tokens=1)
    sample = ModelResponse(
        [], usage=usage, model_name=model_name, provider_name=provider, provider_url=url
    )
    return _calculate_list_cost(sample) is not None


def _calculate_list_cost(response: ModelResponse) -> float | None:
    try:
        if response.provider_name != "vercel":
            return float(response.cost().total_price)
        provider, _, model_name = (response.model_name or "").partition("/")
        price = calc_price(
            response.usage,
            _MODEL_ALIASES.get(model_name, model_name),
            provider_id=_PROVIDER_ALIASES.get(provider, provider),
        )
    except LookupError, ValueError:
        return None
    return float(price.total_price)
