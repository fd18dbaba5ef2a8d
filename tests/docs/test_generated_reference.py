"""The generated pages in docs/reference/ match the code."""

from tools.generate_reference import render_pages


def test_generated_pages_are_current():
    for path, expected_text in render_pages().items():
        assert path.read_text("utf-8") == expected_text, f"{path.name} is stale. Run `make docs`."
