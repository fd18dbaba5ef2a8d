import pytest
from pydantic_ai.messages import ModelResponse
from pydantic_ai.usage import RequestUsage

from zagent.agents.prices import calculate_cost_usd


def calculate_cost(provider, name, **usage):
    """Return the USD cost of 1,000 input and 100 output tokens on model `name`."""
    tokens = RequestUsage(input_tokens=1000, output_tokens=100, **usage)
    return calculate_cost_usd(
        ModelResponse([], usage=tokens, model_name=name, provider_name=provider)
    )


@pytest.mark.parametrize(
    ("gateway_id", "maker", "name"),
    [
        ("google/gemini-3-flash", "google", "gemini-3-flash-preview"),
        ("google/gemini-3.1-flash-lite", "google", "gemini-3.1-flash-lite"),
        ("spacexai/grok-4.7", "x-ai", "grok-4.7"),
    ],
)
def test_a_gateway_model_costs_what_its_maker_asks(gateway_id, maker, name):
    assert calculate_cost("vercel", gateway_id) == calculate_cost(maker, name) > 0


def test_an_unlisted_gateway_model_has_no_price():
    assert calculate_cost("vercel", "nobody/nothing") is None


def test_cached_tokens_cost_less():
    name = "claude-sonnet-4-5"

    assert calculate_cost("anthropic", name, cache_read_tokens=900) == pytest.approx(0.00207)
