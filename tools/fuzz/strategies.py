"""Text strategies and checks that the targets share."""

import time
from collections.abc import Callable, Sequence

from hypothesis import strategies as st


def join_tokens(tokens: Sequence[str], max_size: int = 12) -> st.SearchStrategy[str]:
    """Concatenate a grammar's `tokens`, spaces and a few arbitrary characters."""

    # One draw per text is several times faster than one per token, and gives longer texts.
    def build_text(random, arbitrary_text):
        vocabulary = random.sample([*tokens, *arbitrary_text], min(len(tokens), max_size))
        parts = random.choices(vocabulary, k=random.randint(1, max_size))
        return "".join(part + random.choice(("", " ")) for part in parts)

    return st.builds(build_text, st.randoms(use_true_random=True), st.text(max_size=8))


def repeat_fragment(fragments: st.SearchStrategy[str], length: int) -> st.SearchStrategy[str]:
    """Repeat a fragment to `length` characters between two others, to expose superlinear time."""
    return st.tuples(fragments, fragments, fragments).map(lambda parts: _expand(parts, length))


def _expand(parts: tuple[str, str, str], length: int) -> str:
    prefix, body, suffix = parts
    return prefix + body * (length // max(len(body), 1)) + suffix


def assert_linear_time(parse: Callable, parts: tuple[str, str, str], length: int) -> None:
    """Repeat the middle of `parts` to `length` characters and to an eighth, and compare times."""

    def measure_seconds(length: int) -> float:
        text, start = _expand(parts, length), time.process_time()
        parse(text)
        return time.process_time() - start

    # A linear parser takes 8 times as long, and a quadratic one 64. Repetition filters out noise.
    assert any(
        (seconds := measure_seconds(length)) < 0.05 or seconds < 20 * measure_seconds(length // 8)
        for _ in range(3)
    ), f"Superlinear time: {seconds:.2f} s for {length:,} characters."
