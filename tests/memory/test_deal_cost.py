import pytest

from benchmarks import deal_cost


@pytest.mark.parametrize(
    ("channel_type", "max_call_count", "max_uncached_bytes"),
    [(deal_cost.ChatChannel, 22, 145_000), (deal_cost.EmailChannel, 27, 270_000)],
)
def test_a_booked_deal_stays_within_its_model_budget(
    channel_type, max_call_count, max_uncached_bytes
):
    prompts = deal_cost.book_deal(channel_type)

    byte_counts = deal_cost.count_uncached_bytes(prompts, is_static_part_cached=False)
    assert len(prompts) <= max_call_count
    assert sum(byte_counts.values()) <= max_uncached_bytes
    # Only the persona needs the text of a quoted email after the turn that brought it.
    assert not any(b"Unsubscribe" in prompt.context for prompt in prompts if prompt.role == "guard")
